//! Prefetches for accesses that the hardware does not foresee: the rows of a tile, and long strides.

use kernel_ir::BinaryOp::{Add, Mul};
use kernel_ir::{Address, Block, Form, Inst, Op, Type, Value};

use super::Emitter;
use super::drift::Motion;
use super::memory::Access;
use super::shape::{Affine, Shape};
use crate::passes::Optimisation;

const CACHE_LINE: u64 = 64;
/// Hardware follows a few ascending streams, but not one for each row of a workgroup this tall.
pub const TALL: u32 = 8;

impl Emitter<'_> {
    pub(super) fn prefetch(&mut self, access: &Access, index: Value, copy: usize) {
        let Some((Shape::Affine(lanes), _)) = access.index.pattern() else { return };
        let (cell, [_, height, depth]) = (u64::from(access.ty.bytes()), self.kernel.workgroup);
        if access.place.buffer_bytes.is_none() || self.cold || !lanes.counts_up() {
            return;
        }
        // One prefetch serves a whole line, however many vectors and neighbouring accesses share it.
        let first = lanes.offsets[0];
        if first.rem_euclid(self.width.into()) != 0 || (first as u64).wrapping_mul(cell) % CACHE_LINE != 0 {
            return;
        }
        if self.inner_loops > 0 {
            return self.prefetch_column(access, lanes, index, copy);
        }
        if self.strip.is_some() {
            return;
        }
        let drift = self.drift(index, Motion::Workgroup, copy);
        let steps = match drift.constant.map(|cells| cells.saturating_mul(cell)) {
            Some(0) => return,
            Some(bytes) if height * depth < TALL && bytes <= u64::from(self.kernel.workgroup[0]) * cell => {
                return;
            }
            Some(bytes) => (4 * CACHE_LINE / bytes).max(2),
            None => 2,
        };
        self.applied.push(Optimisation::Prefetched);
        let ahead = self.scalar_with(Mul, Type::U64, &drift, steps);
        let ahead = self.scalar_with(Add, Type::U64, &ahead, first);
        let ahead = self.scalar_binary(Add, Type::U64, &lanes.base, &ahead);
        self.out.bind(format!("prefetch({})", access.cell(access.ty, &ahead.text)));
    }

    /// In a loop down the columns, prefetches each row for the vectors that come next: there are more streams than the
    /// hardware follows. The rows of a tall workgroup mostly share them, and keep them in the cache.
    fn prefetch_column(&mut self, access: &Access, lanes: &Affine, index: Value, copy: usize) {
        if (self.in_ragged_loop || self.kernel.workgroup[1] == 1)
            && self.drift(index, Motion::InnerLoop, copy).constant.is_none()
        {
            self.applied.push(Optimisation::ColumnPrefetched);
            let ahead = lanes.offsets[0]
                + (2 * i64::from(self.width) * self.masks.len() as i64)
                    .max(2 * CACHE_LINE as i64 / i64::from(access.ty.bytes()));
            let ahead = self.scalar_with(Add, Type::U64, &lanes.base, ahead);
            self.out.bind(format!("prefetch({})", access.cell(access.ty, &ahead.text)));
        }
    }

    /// Prefetches past a loop that walks one work-item's own run of a buffer, as over a sparse row. Each such
    /// loop ends in a mispredicted branch, which keeps the CPU from reading ahead by itself.
    pub(super) fn prefetch_runs(&mut self, header: &Block, body: &Block) {
        const BYTES_AHEAD: u32 = 2048;
        // This is how a counter with a varying start is carried.
        let (Some(position @ &Inst { op: Op::Add(start, distance), .. }), Some(counter)) =
            (header.insts.first(), body.insts.first())
        else {
            return;
        };
        if self.width > 1
            || self.form == Form::Scalar
            || !header.params.contains(&distance)
            || header.params.contains(&start)
            || counter.op != Op::Cast(position.result())
        {
            return;
        }
        for inst in &body.insts {
            let Op::LoadGlobal(at) = inst.op else { continue };
            if at.index == counter.result() {
                self.applied.push(Optimisation::RunPrefetched);
                let ty = self.kernel.ty(inst.result());
                let access = self.access(Address { index: start, ..at }, ty, 0);
                let ahead = format!(
                    "u64::wrapping_add({},{})",
                    self.lane(&access.index, Type::U64),
                    BYTES_AHEAD / ty.bytes()
                );
                self.out.bind(format!("prefetch({})", access.cell(ty, &ahead)));
            }
        }
    }
}
