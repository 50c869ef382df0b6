//! How many machine instructions an op stands for.

use kernel_ir::{Block, Inst, Kernel, Op};

/// Those of the op itself. Division and the square root are short routines, with a branch to a long one.
pub(super) fn instructions(kernel: &Kernel, inst: &Inst) -> usize {
    match inst.op {
        Op::Div(a, _) | Op::Rem(a, _) | Op::Sqrt(a) => kernel.ty(a).bits().max(32) as usize * 3 / 8,
        _ => 1,
    }
}

/// Those of a block, with all that is nested in it.
pub(super) fn size(kernel: &Kernel, block: &Block) -> usize {
    let mut size = 0;
    block.walk(&mut |inst| size += instructions(kernel, inst));
    size
}
