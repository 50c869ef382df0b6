//! Merges strided stores, such as those of a struct's fields, into whole vectors.
//!
//! A strided store is held back until something might see it. A check may overtake it, since what the
//! buffers hold after a fault is unspecified.

use kernel_ir::{Inst, Op, Type};

use super::Emitter;
use super::memory::Access;
use super::shape::{Affine, Shape, vector_name};
use super::writer::{Text, emit};
use crate::passes::Optimisation;

/// The most stores that are merged: each vector written takes a shuffle from each.
const MOST_FIELDS: i64 = 15;

/// A store that has been held back.
pub struct Held {
    copy: usize,
    access: Access,
    index: Affine,
    value: Shape,
}

impl Held {
    /// Whether an access by the same work-items is to other cells of the same array of records.
    fn is_sibling(&self, access: &Access) -> bool {
        let is_apart =
            |index: &Affine| index.offsets.iter().all(|offset| !self.index.offsets.contains(offset));
        let same_array =
            self.access.place.pointer == access.place.pointer && self.access.ty.bytes() == access.ty.bytes();
        same_array
            && matches!(&access.index, Shape::Affine(index) if index.is_fixed() && index.base == self.index.base && is_apart(index))
    }
}

impl Emitter<'_> {
    /// Releases the held stores if `inst` is anything but arithmetic, a check or a plain access.
    pub(super) fn release_before(&mut self, inst: &Inst) {
        let op = &inst.op;
        let is_plain = op.is_pure() || op.as_load().is_some() || op.as_store().is_some();
        if !is_plain && !matches!(op, Op::Check { .. }) {
            self.release();
        }
    }

    /// Releases the held stores if `access` might touch their cells.
    pub(super) fn release_for(&mut self, access: &Access, copy: usize) {
        let conflicts = |held: &Held| {
            held.copy == copy && held.access.place.pointer == access.place.pointer && !held.is_sibling(access)
        };
        if self.held.iter().any(conflicts) {
            self.release();
        }
    }

    pub(super) fn store_or_hold(&mut self, access: Access, value: Shape, copy: usize) {
        self.release_for(&access, copy);
        let is_strided = |index: &Affine| match index.stride() {
            Some(2..=MOST_FIELDS) => true,
            // These take only a few rounds of zips.
            Some(16 | 32) => access.ty.bytes() <= 4,
            _ => false,
        };
        match access.index.clone() {
            Shape::Affine(index) if is_strided(&index) => self.held.push(Held { copy, access, index, value }),
            _ => self.store(&access, &value),
        }
    }

    pub(super) fn release(&mut self) {
        let mut held = std::mem::take(&mut self.held);
        while let Some(first) = held.first() {
            let (copy, pointer) = (first.copy, first.access.place.pointer.clone());
            let mut fields: Vec<Held> = held
                .extract_if(.., |held| held.copy == copy && held.access.place.pointer == pointer)
                .collect();
            fields.sort_by_key(|field| field.index.offsets[0]);
            let (count, start) = (fields.len() as i64, fields[0].index.offsets[0]);
            let tiles = (0..).zip(&fields).all(|(position, field)| {
                field.index.offsets[..2] == [start + position, start + position + count]
            });
            let Access { mask, .. } = &fields[0].access;
            match (tiles, mask.is_true()) {
                (true, true) => self.store_interleaved(&fields),
                (true, false) => {
                    let merged = self.scoped(|this| this.statement(|this| this.store_interleaved(&fields)));
                    let scatter = |this: &mut Self| {
                        fields.iter().for_each(|field| this.scatter(&field.access, &field.value))
                    };
                    let scattered = self.rarely(|this| this.statement(scatter));
                    emit!(self, "if Mask::all({}){merged}else{scattered}", self.mask(mask));
                }
                _ => fields.iter().for_each(|field| self.store(&field.access, &field.value)),
            }
        }
    }

    /// Stores all lanes of fields that together fill consecutive cells.
    fn store_interleaved(&mut self, fields: &[Held]) {
        self.applied.push(Optimisation::StoresInterleaved);
        let access = Access { mask: Shape::truth(true), ..fields[0].access.clone() };
        let mut values: Vec<String> =
            fields.iter().map(|field| self.bits(&field.value, field.access.ty)).collect();
        // Narrow fields are first packed into words, if they fill them.
        let per_word = (4 / access.ty.bytes()).max(1) as usize;
        let packed = if values.len().is_multiple_of(per_word) { per_word } else { 1 };
        if packed > 1 {
            let (bits, mask) = (access.ty.bits(), access.ty.mask());
            let join = |high: String, low: String| {
                format!("U32::or(U32::shl_by({high},{bits}),U32::and({low},U32::splat({mask})))")
            };
            values =
                values.chunks(packed).filter_map(|word| word.iter().cloned().rev().reduce(join)).collect();
        }
        let values: Vec<Text> = values.into_iter().map(|value| self.out.bind(value)).collect();
        let (name, cells) = (vector_name(access.bits()), i64::from(self.width) * packed as i64);
        for (number, vector) in (0..).zip(self.interleaved(values, access.bits())) {
            let start =
                self.chunk_start(&access, &fields[0].index, 0, fields[0].index.offsets[0] + number * cells);
            let start = if packed > 1 { format!("{start} as *mut u32") } else { start };
            emit!(self, "{name}::store({start},{vector});");
        }
    }

    /// Vectors that hold the first lane of each of `values`, then the second, and so on.
    fn interleaved(&mut self, mut values: Vec<Text>, lanes: Type) -> Vec<Text> {
        let (name, width, count) = (vector_name(lanes), i64::from(self.width), values.len());
        if lanes == Type::U32 && count.is_power_of_two() {
            for _ in 0..count.ilog2() {
                let (low, high) = values.split_at(count / 2);
                let zips = low
                    .iter()
                    .zip(high)
                    .flat_map(|(a, b)| ["low", "high"].map(|half| format!("U32::zip_{half}({a},{b})")));
                values = zips.map(|zip| self.out.bind(zip)).collect();
            }
            return values;
        }
        let count = count as i64;
        let vector = |first: i64| {
            let records = self.table(Type::U32, (first..first + width).map(|cell| cell / count));
            let mut merged = format!("{name}::permute({},{records})", values[0]);
            for (field, value) in (0..).zip(&values).skip(1) {
                let cells = (0..width)
                    .filter(|cell| (first + cell) % count == field)
                    .fold(0, |bits, cell| bits | 1u32 << cell);
                if cells == 0 {
                    continue;
                }
                merged = format!(
                    "{name}::select(Mask::from_bits({cells}),{name}::permute({value},{records}),{merged})"
                );
            }
            merged.into()
        };
        (0..count).map(|number| number * width).map(vector).collect()
    }
}
