//! Loads.

use kernel_ir::BinaryOp::Add;
use kernel_ir::{Address, Form, Type};

use super::Emitter;
use super::chunks::{Chunk, cover};
use super::drift::Motion;
use super::memory::Access;
use super::shape::{Affine, Scalar, Shape, vector_name};
use super::writer::Text;
use crate::analysis::Spread;
use crate::passes::Optimisation;

impl Emitter<'_> {
    pub(super) fn load_all(&mut self, address: Address, ty: Type) -> Vec<Shape> {
        let agreement = self.slots.get(&address.resource).copied().unwrap_or(Spread::Varying);
        let mut shapes: Vec<Shape> = Vec::new();
        let mut earlier: Vec<(usize, Access)> = Vec::new();
        for copy in 0..self.masks.len() {
            let mut access = self.access(address, ty, copy);
            self.release_for(&access, copy);
            self.prefetch(&access, address.index, copy);
            if self.strip.is_some()
                && self.inner_loops > 0
                && access.index.scalar().is_none()
                && access.place.buffer_bytes.is_some()
            {
                self.cost.needs_square |= self.drift(address.index, Motion::Rows, copy).constant == Some(0);
            }
            if agreement == Spread::Uniform || agreement == Spread::WaveUniform && self.keeps_waves_apart() {
                access.index = self.first_lane(&access.index);
            }
            let repeated = earlier.iter().find(|(_, previous)| {
                let same_lanes =
                    previous.mask.is_true() || access.index.scalar().is_some() && previous.certain;
                previous.index == access.index && same_lanes || agreement == Spread::Uniform
            });
            if let Some(&(first, _)) = repeated {
                shapes.push(shapes[first].clone());
                continue;
            }
            if let Some(bits) =
                self.gather_field(&access, address, copy).or_else(|| self.load_column(&access, address, copy))
            {
                let bits = self.out.evaluate(format_args!("{bits}"));
                shapes.push(self.loaded(bits, ty));
                // A column of even rows is read whole.
                if matches!(access.index, Shape::Affine(_)) {
                    access.mask = Shape::truth(true);
                }
            } else {
                shapes.push(self.load(&access));
            }
            earlier.push((copy, access));
        }
        shapes
    }

    fn first_lane(&mut self, index: &Shape) -> Shape {
        match index {
            Shape::Affine(index) => {
                Shape::Scalar(self.scalar_with(Add, Type::U64, &index.base, index.offsets[0]))
            }
            _ => index.clone(),
        }
    }

    pub(super) fn load(&mut self, access: &Access) -> Shape {
        if let Shape::Scalar(index) = &access.index {
            let text = self.read(access, access.ty, &index.text);
            return Shape::Scalar(Scalar::named(self.out.evaluate(format_args!("{text}"))));
        }
        let mut bits = self.load_bits(access);
        if access.place.racy {
            bits = format!("{}::opaque({bits})", vector_name(access.bits()));
        }
        let bits = self.out.evaluate(format_args!("{bits}"));
        self.loaded(bits, access.ty)
    }

    /// Reads the one cell that all active lanes want, as a `ty`.
    fn read(&mut self, access: &Access, ty: Type, index: &str) -> String {
        let cell = access.cell(ty, index);
        let read = if access.place.racy { format!("{cell}.read_volatile()") } else { format!("(*{cell})") };
        match self.any(std::slice::from_ref(&access.mask)).filter(|_| !access.certain) {
            Some(any) => format!("(if {any}{{{read}}}else{{{}}})", Scalar::constant(ty, 0).text),
            None => read,
        }
    }

    fn load_bits(&mut self, access: &Access) -> String {
        match &access.index {
            Shape::Scalar(index) => {
                let cell = self.read(access, access.ty.unsigned(), &index.text);
                format!("{}::splat({cell} as {})", vector_name(access.bits()), access.bits())
            }
            Shape::Affine(index) => self.load_pattern(access, index),
            Shape::Vector(vector) if vector.guess.is_some() => {
                let guess = vector.guess.as_ref().expect("just tested");
                self.applied.push(Optimisation::PatternGuessed);
                let usual = self.scoped(|this| this.load_bits(&access.at(&guess.shape)));
                format!("if {}{usual}else{}", guess.when, self.rarely(|this| this.gather(access)))
            }
            _ => self.gather(access),
        }
    }

    pub(super) fn gather(&mut self, access: &Access) -> String {
        if let Some(looked_up) = self.look_up(access) {
            return looked_up;
        }
        let (name, mask, cell) =
            (vector_name(access.bits()), self.lane_by_lane(access), access.ty.unsigned());
        let Shape::Vector(vector) = &access.index else {
            let index = self.lane(&access.index, Type::U64);
            let each = format!(
                "{name}::per_lane({mask},#[inline(always)]|l|*{} as {})",
                access.cell(cell, &index),
                access.bits()
            );
            let Shape::Affine(index @ Affine { rows: Some(_), .. }) = &access.index else { return each };
            if cell != Type::U32 || self.cold {
                return each;
            }
            // Lane by lane, rows that are a run-time distance apart would each take a register for their address.
            let index = self.grounded(Type::U64, index);
            let first = access.cell(cell, &index.base.text);
            let distances = Affine { base: Scalar::int(Type::U64, 0), ..index };
            let fits = self.all_below(Type::U64, &distances, &Scalar::int(Type::U64, u32::MAX), false);
            let distances = self.vector(&Shape::Affine(distances), Type::U64, Type::U32);
            return format!("if {fits}{{U32::gather({first},{distances},{mask})}}else{{cold();{each}}}");
        };
        let base = format!("{} as *mut {cell}", access.place.pointer);
        let is_near = access.follows_ids && !self.cold;
        let needs_len = access.place.buffer_bytes.is_some() && vector.lanes != Type::U32;
        let has_use_for_len = is_near || cell.bytes() < 4 && !self.cold;
        let Some(len) = self.cells(access).filter(|_| needs_len || has_use_for_len) else {
            return format!(
                "{name}::gather({base},{},{mask})",
                self.vector(&access.index, Type::U64, Type::U32)
            );
        };
        if is_near {
            self.applied.push(Optimisation::GatherNear);
        }
        let (reach, index) =
            (if is_near { "near" } else { "far" }, self.vector(&access.index, Type::U64, Type::U64));
        format!("{name}::gather_{reach}({base},{len},{index},{mask})")
    }

    /// A gather from a table that fits in four registers.
    fn look_up(&mut self, access: &Access) -> Option<String> {
        const TABLE_BYTES: i128 = 256;
        let cell = i128::from(access.ty.bytes());
        let is_small = access.highest < TABLE_BYTES / cell
            || access.place.fixed_bytes.is_some_and(|bytes| i128::from(bytes) <= TABLE_BYTES);
        if !is_small || self.form != Form::Avx512 || cell > 4 || self.cold {
            return None;
        }
        let (len, index) = (self.cells(access)?, self.vector(&access.index, Type::U64, Type::U32));
        self.applied.push(Optimisation::TableShuffled);
        self.count_shuffled(4);
        let (pointer, mask) = (&access.place.pointer, self.mask(&access.mask));
        Some(format!("U32::look_up({pointer} as *mut {},{len},{index},{mask})", access.ty.unsigned()))
    }

    fn load_pattern(&mut self, access: &Access, index: &Affine) -> String {
        let (name, is_own) = (vector_name(access.bits()), access.place.own_bytes.is_some());
        let is_full = is_own || access.mask.is_true();
        if !is_full && index.counts_up() && index.flip.is_none() {
            let start = self.chunk_start(access, index, 0, index.offsets[0]);
            let masked = format!("{name}::load_masked({start},{})", self.mask(&access.mask));
            let goes_lane_by_lane =
                self.form == Form::Neon || self.form == Form::Avx2 && access.ty.bytes() < 4;
            return match (goes_lane_by_lane && !self.cold).then(|| self.all_exist(access, index)).flatten() {
                Some(all_exist) => format!("if {all_exist}{{{name}::load({start})}}else{{{masked}}}"),
                None => masked,
            };
        }
        if let Some((is_inside, field)) = self.load_field(access, index) {
            return format!("if {is_inside}{{{field}}}else{}", self.rarely(|this| this.gather(access)));
        }
        // A load that straddles two recent stores stalls, and LLVM cannot forward them to it.
        let has_alignment =
            is_own && access.ty.bytes() == 4 && index.is_fixed() && index.base.zeros >= self.width.ilog2();
        let chunks = has_alignment.then(|| cover(index, true, 2)).flatten();
        let Some(chunks) = chunks.or_else(|| cover(index, false, self.width as usize / 2)) else {
            return self.gather(access);
        };
        if chunks.len() > 1 {
            self.count_shuffled(chunks.len());
            self.applied.push(Optimisation::LoadShuffled);
        }
        let shuffled = self.scoped(|this| {
            let mut merged = String::new();
            let is_active =
                |(lane, _): (u32, u32)| access.mask.constant_lane(Type::Bool, lane as usize) != Some(0);
            let is_needed = |chunk: &&Chunk| {
                access.mask.is_false() || index.flip.is_some() || chunk.served().any(is_active)
            };
            for chunk in chunks.iter().filter(is_needed) {
                let part = this.load_chunk(access, index, chunk);
                let lanes = chunk.lanes();
                merged = if merged.is_empty() {
                    part
                } else {
                    format!("{name}::select(Mask::from_bits({lanes}),{part},{merged})")
                };
            }
            this.flipped(merged, access.bits(), index)
        });
        if is_full {
            return shuffled;
        }
        format!(
            "if {}||Mask::all({}){shuffled}else{}",
            self.all_exist(access, index).unwrap_or("false".into()),
            self.mask(&access.mask),
            self.rarely(|this| this.gather(access))
        )
    }

    /// A condition under which even the inactive lanes' cells exist, and so may be read.
    fn all_exist(&mut self, access: &Access, index: &Affine) -> Option<Text> {
        let len = Scalar::named(self.cells(access)?);
        Some(self.all_below(Type::U64, index, &len, false))
    }

    fn load_chunk(&mut self, access: &Access, index: &Affine, chunk: &Chunk) -> String {
        let (bits, name) = (access.bits(), vector_name(access.bits()));
        if chunk.cells().is_power_of_two()
            && (access.place.own_bytes.is_none() || index.rows.is_some() || !index.counts_up())
        {
            let offset = chunk.start + i64::from(chunk.cells().ilog2());
            return format!(
                "{name}::splat(*{} as {bits})",
                self.chunk_start(access, index, chunk.row, offset)
            );
        }
        let start = self.chunk_start(access, index, chunk.row, chunk.start);
        let loaded = if access.place.own_bytes.is_some() || chunk.valid.count_ones() == self.width {
            format!("{name}::load({start})")
        } else {
            format!("{name}::load_some({start},Mask::from_bits({}))", chunk.valid)
        };
        if chunk.is_in_order() {
            return loaded;
        }
        let from = self.table(Type::U32, chunk.positions.iter().map(|position| position.unwrap_or(0).into()));
        format!("{name}::permute({loaded},{from})")
    }
}
