//! Lets a block run several neighbouring workgroups: each thread runs the same work-item of them all.
//!
//! Their instructions are interleaved, so their loads are in flight together, one barrier serves them all, and
//! what they have in common is computed, loaded and held in shared memory once. Lanes stay where they were.
//!
//! Where the grid does not divide evenly, the last block steps back to run only workgroups that exist. Those
//! that the block before also runs write nothing to buffers. Since they may then read what their twins are
//! changing, a kernel that reads what it writes is fused only with no check left, so that any loaded value is harmless.

mod cost;
mod dependence;
mod jam;
mod rows;

use dependence::{Axes, Dependence};
use kernel_ir::{AddrSpace, Address, Block, Inst, Kernel, Op};

use super::effort;
use crate::analysis::loops;
use crate::passes::trace::{Optimisation, fired, run};

/// The workgroups of a block, along x and y.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Shape(pub [u32; 2]);

impl Shape {
    /// How many copies there are of what depends on `axes`.
    fn copies(self, axes: Axes) -> u32 {
        (if axes & 1 != 0 { self.0[0] } else { 1 }) * (if axes & 2 != 0 { self.0[1] } else { 1 })
    }
}

/// A fused kernel.
pub(super) struct Fused {
    pub kernel: Kernel,
    pub shape: Shape,
    /// The fewest threads with which a launch gains.
    pub least_threads: u64,
}

/// Fuses a fast variant, if it can be: in the shape given, or else in those that are worth it, largest first.
pub(super) fn fuse(kernel: &Kernel, shape: Option<[u32; 2]>) -> Vec<Fused> {
    // Local arrays that are still there are large or indexed at run time, and copies would only add to memory.
    // Wide accesses come from boxes and tiles, which are sized for a block already.
    let prevents = |op: &Op| matches!(op, Op::LoadPrivate(_) | Op::LoadWide(_) | Op::StoreWide(..));
    if kernel.body.any(&prevents) || loops::coordinates(&kernel.body) {
        return Vec::new();
    }
    let Some(dependence) = Dependence::of(kernel) else { return Vec::new() };
    let has_checks = kernel.body.any(&is_check);
    if has_checks && !checks_can_stay(kernel, &dependence) {
        return Vec::new();
    }
    let shared_by_rows = rows::shared_values(kernel);
    let shapes = match shape {
        Some([x, y]) => vec![(Shape([x, if dependence.all & 2 == 0 { 1 } else { y }]), 0)],
        None => cost::choose(kernel, &dependence, shared_by_rows.as_deref()),
    };
    let build = |(shape, least_threads): (Shape, u64)| {
        fired(Optimisation::WorkgroupsFused);
        if has_checks {
            fired(Optimisation::ChecksFused);
        }
        let mut fused = kernel.clone();
        let has_rows = shared_by_rows.is_some() && shape.0[1] > 1;
        run("fuse", &mut fused, |fused| jam::jam(kernel, &dependence, shape, has_rows, fused));
        if has_rows {
            run("share words", &mut fused, rows::share_words);
        }
        Fused { kernel: fused, shape, least_threads }
    };
    shapes.into_iter().map(build).collect()
}

/// The size of an arm beyond which it is skipped when no workgroup takes it.
const LARGEST_UNSKIPPED: usize = 6;

/// The position of a branch's empty arm, if the other is a long computation. Such arms mostly mend rare results, as
/// those of the math library do.
fn usual_arm(kernel: &Kernel, arms: [&Block; 2]) -> Option<usize> {
    // Ids are not among these, since folding puts them in the outermost block.
    let computes = |op: &Op| op.is_pure() || matches!(op, Op::If { .. } | Op::LoadConstant(_));
    let mends = |arm: &Block| effort::size(kernel, arm) > LARGEST_UNSKIPPED && !arm.any(&|op| !computes(op));
    (0..2).find(|&usual| arms[usual].insts.is_empty() && mends(arms[1 - usual]))
}

fn is_check(op: &Op) -> bool {
    matches!(op, Op::Check { .. })
}

/// Whether a workgroup's twin fails only where it would itself, and no loop has a check that may yet be hoisted.
fn checks_can_stay(kernel: &Kernel, dependence: &Dependence) -> bool {
    let mut can_stay = true;
    kernel.body.walk(&mut |inst| {
        let is_changing = |at: Address| {
            kernel.resource(at.resource).space() == AddrSpace::Global
                && kernel.resource(at.resource).is_writable()
        };
        let reads_output = inst.op.address().is_some_and(is_changing)
            && inst.results.iter().any(|&result| dependence.is_used(result));
        can_stay &= !(reads_output || loops::is_loop(&inst.op) && inst.any(&is_check));
    });
    can_stay
}

/// Whether the workgroups' atomics can become one, if nothing uses their results.
fn can_combine(kernel: &Kernel, dependence: &Dependence, inst: &Inst) -> bool {
    inst.op.atomic_parts().is_some_and(|(op, (atomic, value))| {
        atomic.space == AddrSpace::Global
            && op.combine().is_some()
            && kernel.ty(value).is_integer()
            && dependence.value(atomic.address.index) == 0
            && !dependence.is_used(inst.result())
    })
}
