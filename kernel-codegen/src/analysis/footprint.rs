//! How much memory a patch of neighbouring work-items touches, for choosing which of them run together.

use kernel_ir::{AddrSpace, Axis, Block, Inst, Kernel, Op};

use super::loops::{LIKELY_ROUNDS, is_loop};
use super::{Defs, Slopes};

/// Whether it shows which work-items share a wave. Shared memory counts, since it is laid out for that.
pub(crate) fn knows_its_neighbours(kernel: &Kernel) -> bool {
    kernel.body.any(&|op| {
        matches!(op, Op::LocalIndex | Op::LaneId | Op::WaveId | Op::Bulk(_))
            || op.group_level().is_some()
            || op.address().is_some_and(|at| kernel.resource(at.resource).space() == AddrSpace::Group)
    })
}

pub(crate) struct Footprint<'k> {
    kernel: &'k Kernel,
    /// Along x and y.
    slopes: [Slopes; 2],
}

impl<'k> Footprint<'k> {
    pub fn of(kernel: &'k Kernel) -> Self {
        let defs = Defs::of(kernel);
        Footprint { kernel, slopes: [Axis::X, Axis::Y].map(|axis| Slopes::along(axis, kernel, &defs)) }
    }

    /// About how many sectors a patch of this width and height reads. One that it writes counts twice.
    pub fn sectors(&self, patch: [u32; 2]) -> f64 {
        self.within(&self.kernel.body, patch)
    }

    fn within(&self, block: &Block, patch: [u32; 2]) -> f64 {
        let of = |inst: &Inst| {
            let nested: f64 = inst.op.blocks().map(|nested| self.within(nested, patch)).sum();
            let along = |(slopes, items): (&Slopes, u32)| slopes.sectors(self.kernel, inst, items);
            let own: u32 = self.slopes.iter().zip(patch).map(along).product();
            nested * if is_loop(&inst.op) { LIKELY_ROUNDS } else { 1.0 }
                + f64::from(own) * if inst.op.written().is_some() { 2.0 } else { 1.0 }
        };
        block.insts.iter().map(of).sum()
    }
}
