//! What a variant may need of a launch, besides the bounds that [`settle`](super::settle) works out.

use std::mem::offset_of;

use kernel_ir::abi::{BufferArgument, Header};
use kernel_ir::plan::{Precondition, Term};
use kernel_ir::{Backing, Kernel, Type};

fn argument(precondition: &mut Precondition, offset: usize) -> u32 {
    precondition.push(Term::Argument { offset: offset as u32, ty: Type::U64 })
}

fn constant(precondition: &mut Precondition, number: u64) -> u32 {
    precondition.push(Term::Const(number.into()))
}

/// No buffer is larger than 4 GiB.
pub(super) fn short_buffers(precondition: &mut Precondition, kernel: &Kernel) {
    for resource in &kernel.resources {
        if let Backing::Buffer { param, .. } = resource.backing {
            let len = argument(precondition, kernel.param_offset(param) + offset_of!(BufferArgument, len));
            let most = constant(precondition, (1 << 32) / u64::from(resource.element_bytes.max(1)));
            precondition.at_most.push((len, most));
        }
    }
}

/// The address of the buffer `param` is a multiple of `bytes`.
pub(super) fn aligned(precondition: &mut Precondition, kernel: &Kernel, param: u32, bytes: u32) {
    let offset = (kernel.param_offset(param) + offset_of!(BufferArgument, address)) as u32;
    precondition.require_multiple(Term::Argument { offset, ty: Type::U64 }, bytes);
}

/// The grid holds a whole block of `workgroups` along each axis, and its blocks have `least_threads` in all.
pub(super) fn large_grid(
    precondition: &mut Precondition,
    kernel: &Kernel,
    workgroups: [u32; 3],
    least_threads: u64,
) {
    let mut items = constant(precondition, kernel.workgroup_volume().into());
    for (axis, least) in workgroups.into_iter().enumerate() {
        let count = argument(precondition, offset_of!(Header, workgroup_count) + 8 * axis);
        let least = constant(precondition, least.into());
        precondition.at_most.push((least, count));
        items = precondition.push(Term::Mul(items, count));
    }
    let least = constant(precondition, least_threads * u64::from(workgroups.iter().product::<u32>()));
    precondition.at_most.push((least, items));
}
