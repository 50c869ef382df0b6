//! The passes that all back ends share.
//!
//! Each gives IR with the same results and possible faults, and none repeats a load, so a racing index that
//! passed its check is still the index used.

mod accumulators;
mod barriers;
mod breaks;
mod bulk;
mod counted;
mod dead;
mod expand;
mod fold;
mod gpu;
mod hoist_checks;
mod locals;
mod positional;
mod rewrite;
#[cfg(test)]
mod tests;
mod trace;
mod widen;
mod words;
mod zeroing;

pub(crate) use accumulators::load_if_inside;
pub(crate) use bulk::Swizzle;
pub use bulk::{Demands, Device, lower_bulk};
pub use expand::Lacks;
pub use gpu::{GpuPlan, GpuPlanner, GpuTraits, Variant, gpu_plan, gpu_plan_fusing};
use kernel_ir::{Inst, Kernel, Op};
pub(crate) use trace::fired;
use trace::run;
pub use trace::{Counts, Optimisation, observe};

use crate::analysis::Ranges;
use crate::analysis::loops::is_loop;

/// The optimisations that suit every target.
///
/// Afterwards [`Op::Checking`](kernel_ir::Op::Checking) is gone, constants stand in the outermost block and
/// on the right of commutative ops, and `x - 3` is an `Add`. A kernel with bulk ops gets the rest from
/// [`lower_bulk`], since what suits its tiles depends on the device.
pub fn optimise(kernel: &mut Kernel) {
    tidy(kernel);
    if kernel.needs_lowering() {
        run("count loops", kernel, counted::count_loops);
        return;
    }
    if run("promote locals", kernel, locals::promote_locals) {
        tidy(kernel);
    }
    if kernel.body.any(&is_loop) {
        if run("steady counters", kernel, breaks::steady_counters) {
            run("remove dead", kernel, dead::remove_dead);
        }
        run("count loops", kernel, counted::count_loops);
        unroll(kernel);
        if run("promote locals", kernel, locals::promote_locals)
            | run("carry cells", kernel, accumulators::carry_cells)
            | run("remove carried checks", kernel, remove_carried_checks)
        {
            tidy(kernel);
        }
    }
    if run("remove positional checks", kernel, positional::remove_positional_checks) {
        run("remove dead", kernel, dead::remove_dead);
    }
    run("remove zeroing", kernel, zeroing::remove_zeroing);
    run("remove barriers", kernel, |kernel| barriers::relax_barriers(kernel, false));
}

/// Removes the checks that pass for all that a `While` may carry, which folding learns too late. Tells whether
/// there were any.
fn remove_carried_checks(kernel: &mut Kernel) -> bool {
    let is_check = |op: &Op| matches!(op, Op::Check { .. });
    if !kernel.body.any(&|op| matches!(op, Op::While { .. }) && op.blocks().any(|block| block.any(&is_check)))
    {
        return false;
    }
    let (ranges, mut verdicts) = (Ranges::of(kernel), Vec::new());
    kernel.body.walk(&mut |inst| {
        if let Op::Check { condition, .. } = inst.op {
            verdicts.push(ranges.get(condition).lo == 1);
        }
    });
    rewrite::remove_checks(&mut kernel.body, &mut verdicts.iter().copied());
    verdicts.contains(&true)
}

/// Folds constants, shares equal values, hoists out of loops and removes dead code.
pub fn tidy(kernel: &mut Kernel) {
    run("fold", kernel, fold::fold);
    run("remove dead", kernel, dead::remove_dead);
}

/// Like [`tidy`], and unrolls the loops that are worth it.
fn unroll(kernel: &mut Kernel) {
    run("unroll", kernel, fold::fold_and_unroll);
    run("remove dead", kernel, dead::remove_dead);
}

/// Counts in 64 bits each loop whose `u32` counter indexes a buffer, so that later passes see it as the index.
pub(crate) fn widen_counters(kernel: &mut Kernel) {
    if run("widen counters", kernel, counted::widen_counters) {
        tidy(kernel);
    }
}

/// Takes bounds checks out of each `chosen` counted loop, and tells whether there were any.
///
/// With `keeps_ranges`, it spends an instruction so that as much is known of each counter as before.
pub(crate) fn hoist_checks(kernel: &mut Kernel, chosen: &dyn Fn(&Op) -> bool, keeps_ranges: bool) -> bool {
    run("hoist checks", kernel, |kernel| hoist_checks::hoist_checks(kernel, chosen, keeps_ranges))
}

/// Moves all work on 8- and 16-bit values to 32 bits.
///
/// Afterwards such values are only the results of constants, loads, casts and bitcasts, and the operands of
/// stores, casts, bitcasts and [`Op::Dot2`](kernel_ir::Op::Dot2).
pub fn widen_narrow(kernel: &mut Kernel) {
    if run("widen", kernel, widen::widen) {
        tidy(kernel);
    }
}

/// Replaces the ops that a back end `lacks`, of those that have an expansion.
///
/// These are a wave's collectives and `MatchAny`; `Dot2` and the casts of `bf16`; an integer's `Abs`, `Rem`,
/// signed `Div` and `RotateLeft`; and the 64-bit `MulHi`, `ReverseBits` and bit counts. Run it after
/// [`widen_narrow`].
pub fn expand(kernel: &mut Kernel, lacks: Lacks) {
    while run("expand", kernel, |kernel| expand::expand_once(kernel, lacks)) {
        tidy(kernel);
    }
}

/// Multiplies by the reciprocal in place of each `chosen` division by a constant. [`gpu_plan`] does so for all.
///
/// [`optimise`] does not, since it hides the range of a remainder, and is much cheaper once the dividend is
/// known to fit 32 bits.
pub fn reduce_divisions(kernel: &mut Kernel, chosen: &dyn Fn(&Inst) -> bool) {
    if kernel.body.any(&|op| matches!(*op, Op::Div(a, _) | Op::Rem(a, _) if kernel.ty(a).is_integer())) {
        run("use reciprocals", kernel, |kernel| fold::fold_and_use_reciprocals(kernel, chosen));
        run("remove dead", kernel, dead::remove_dead);
    }
}
