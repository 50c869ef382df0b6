//! Stores.

use kernel_ir::BinaryOp::And;
use kernel_ir::{Form, Type};

use super::Emitter;
use super::chunks::{Chunk, cover};
use super::memory::Access;
use super::shape::{Affine, Shape, vector_name};
use super::writer::{Text, emit};
use crate::passes::Optimisation;

impl Emitter<'_> {
    pub(super) fn store(&mut self, access: &Access, value: &Shape) {
        match &access.index {
            Shape::Scalar(index) => {
                let cell = access.cell(access.ty, &index.text);
                let any = self.any(std::slice::from_ref(&access.mask)).filter(|_| self.masks.len() > 1);
                let store = self.scoped(|this| match value {
                    Shape::Scalar(value) => format!("*{cell}={};", value.text),
                    _ => format!(
                        "let l=Mask::first({});*{cell}={};",
                        this.mask(&access.mask),
                        this.lane(value, access.ty)
                    ),
                });
                emit!(self, "{}{store}", any.map_or(String::new(), |any| format!("if {any}")));
            }
            Shape::Affine(index) => self.store_pattern(access, index, value),
            Shape::Vector(vector) if vector.guess.is_some() => {
                let guess = vector.guess.as_ref().expect("just tested");
                let usual =
                    self.scoped(|this| this.statement(|this| this.store(&access.at(&guess.shape), value)));
                let otherwise = self.rarely(|this| this.statement(|this| this.scatter(access, value)));
                emit!(self, "if {}{usual}else{otherwise}", guess.when);
            }
            _ if access.follows_ids && self.form == Form::Avx512 && access.ty.bytes() <= 4 && !self.cold => {
                self.applied.push(Optimisation::ScatterNear);
                let (index, bits) =
                    (self.vector(&access.index, Type::U64, Type::U64), self.bits(value, access.ty));
                let (pointer, cell, mask) =
                    (&access.place.pointer, access.ty.unsigned(), self.mask(&access.mask));
                let scattered = self.scoped(|this| this.statement(|this| this.scatter(access, value)));
                emit!(
                    self,
                    "if !U32::scatter_near({pointer} as *mut {cell},{index},{bits},{mask}){scattered}"
                );
            }
            _ => self.scatter(access, value),
        }
    }

    pub(super) fn scatter(&mut self, access: &Access, value: &Shape) {
        let (index, value) = (self.lane(&access.index, Type::U64), self.lane(value, access.ty));
        let cell = access.cell(access.ty, &index);
        emit!(self, "Mask::for_each({},#[inline(always)]|l|*{cell}={value});", self.lane_by_lane(access));
    }

    fn store_pattern(&mut self, access: &Access, index: &Affine, value: &Shape) {
        let (bits, name, is_own) =
            (access.bits(), vector_name(access.bits()), access.place.own_bytes.is_some());
        let masks_are_cheap = is_own || self.form == Form::Avx512;
        let suits = |chunk: &Chunk| {
            chunk.cells().count_ones() == chunk.lanes().count_ones() && chunk.lanes().count_ones() > 2
        };
        let chunks = cover(index, false, if masks_are_cheap { 4 } else { 1 })
            .filter(|chunks| chunks.iter().all(suits));
        let Some(chunks) = chunks else { return self.scatter(access, value) };
        let value = self.bits(value, access.ty);
        let value = self.flipped(value, bits, index);
        let value = self.out.bind(value);
        for chunk in &chunks {
            let mut from = vec![0; self.width as usize];
            chunk.served().for_each(|(lane, position)| from[position as usize] = lane.into());
            let from = (!chunk.is_in_order()).then(|| self.table(Type::U32, from));
            let value =
                from.as_ref().map_or(value.to_string(), |from| format!("{name}::permute({value},{from})"));
            let mask = self.cell_mask(&access.mask, index, chunk, from);
            let start: Text = self.chunk_start(access, index, chunk.row, chunk.start).into();
            match self.mask(&mask) {
                _ if mask.is_false() => {}
                _ if mask.is_true() => emit!(self, "{name}::store({start},{value});"),
                mask if is_own => emit!(
                    self,
                    "{name}::store({start},{name}::select({mask},{value},{name}::load({start})));"
                ),
                mask => emit!(self, "{name}::store_masked({start},{value},{mask});"),
            }
        }
    }

    /// Which of a chunk's cells the active lanes write. `from` gives each cell's lane, if that is another.
    fn cell_mask(&mut self, mask: &Shape, index: &Affine, chunk: &Chunk, from: Option<String>) -> Shape {
        let cells = Shape::bits(chunk.cells(), self.width);
        if mask.scalar().is_some() || from.is_none() && index.flip.is_none() {
            return self.logic(And, mask, &cells);
        }
        if let (Some(_), None) = (mask.constant_lane(Type::Bool, 0), &index.flip) {
            let active =
                chunk.served().filter(|&(lane, _)| mask.constant_lane(Type::Bool, lane as usize) == Some(1));
            return Shape::bits(active.fold(0, |bits, (_, position)| bits | 1 << position), self.width);
        }
        let flags = format!("U32::select({},U32::splat(!0),U32::splat(0))", self.mask(mask));
        let flags = self.flipped(flags, Type::U32, index);
        let flags = from.map_or(flags.clone(), |from| format!("U32::permute({flags},{from})"));
        let moved = self.out.bind(format!("I32::cmp_lt(I32::from_bits({flags}),I32::splat(0))"));
        self.logic(And, &Shape::opaque(moved, Type::Bool), &cells)
    }
}
