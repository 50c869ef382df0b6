//! Computes the index of a guarded load ahead of its guard, where the neighbouring loads of a stencil can share it.

use kernel_ir::{Kernel, Op};

use crate::passes::rewrite::rewrite;
use crate::passes::trace::{Optimisation, fired};

/// The largest arm that the hardware would run under a predicate anyway.
const LARGEST_ARM: usize = 10;

/// Tells whether anything moved.
pub(super) fn lift_indices(kernel: &mut Kernel) -> bool {
    let lifted = |op: &Op| {
        let Op::If { then, .. } = op else { return 0 };
        let is_sum =
            |op: &Op| matches!(op, Op::Add(..) | Op::Sub(..) | Op::Mul(..) | Op::Shl(..) | Op::Cast(_));
        let count = then.insts.iter().take_while(|inst| is_sum(&inst.op)).count();
        let is_load = then.insts.get(count).is_some_and(|inst| matches!(inst.op, Op::LoadGlobal(_)));
        if is_load && then.insts.len() <= LARGEST_ARM && !then.any(&Op::has_effect) { count } else { 0 }
    };
    if !kernel.body.any(&|op| lifted(op) > 0) {
        return false;
    }
    rewrite(kernel, |b, mut inst| {
        if let (count @ 1.., Op::If { then, .. }) = (lifted(&inst.op), &mut inst.op) {
            b.insts().extend(then.insts.drain(..count));
            fired(Optimisation::IndexLifted);
        }
        b.keep(inst);
    });
    true
}
