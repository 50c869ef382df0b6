//! Shared memory on a GPU: zeroing it, and laying it out.

use kernel_ir::{Address, Backing, Builder, Kernel, Level, Op, ResourceId, Type};

use crate::analysis::items::accessed_type;

/// Starts the kernel with the stores that zero shared memory, and tells whether any needs them.
pub(super) fn zero_shared(kernel: &mut Kernel) -> bool {
    // Stores of the type that the kernel uses let later passes see which cells they are.
    let mut units = vec![None; kernel.resources.len()];
    kernel.body.walk(&mut |inst| {
        if let Some(address) = inst.op.address() {
            units[address.resource.index()] = Some(accessed_type(kernel, inst));
        }
        for place in inst.op.places() {
            units[place.resource.index()].get_or_insert(Type::U32);
        }
    });
    let mut arrays = Vec::new();
    for (index, (resource, unit)) in kernel.resources.iter_mut().zip(units).enumerate() {
        if let Backing::Shared { bytes, zeroed } = &mut resource.backing
            && let (true, Some(unit)) = (std::mem::take(zeroed), unit)
        {
            let unit = if bytes.is_multiple_of(unit.bytes()) { unit } else { Type::U8 };
            arrays.push((ResourceId(index as u32), unit, *bytes / unit.bytes()));
        }
    }
    if arrays.is_empty() {
        return false;
    }
    let (body, volume) = (std::mem::take(&mut kernel.body), kernel.workgroup_volume());
    let mut b = Builder::new(kernel);
    for (resource, unit, cells) in arrays {
        let bounds = [b.emit(Op::LocalIndex, Type::U64), b.int(Type::U64, cells), b.int(Type::U64, volume)];
        let zero = b.emit(Op::Const(0), unit);
        b.for_loop(bounds, Vec::new(), |b, index, _| {
            b.store(Address { resource, index }, zero);
            Vec::new()
        });
    }
    b.effect(Op::Barrier(Level::Workgroup));
    b.insts().extend(body.insts);
    b.finish();
    true
}

/// The size of each resource in a block's shared memory: 0 unless it is a shared array in use.
pub(super) fn shared_sizes(kernel: &Kernel) -> Vec<u32> {
    let mut sizes = vec![0; kernel.resources.len()];
    kernel.body.walk(&mut |inst| {
        for Address { resource, .. } in inst.op.addresses() {
            if let Backing::Shared { bytes, .. } = kernel.resource(resource).backing {
                sizes[resource.index()] = bytes;
            }
        }
    });
    sizes
}

/// The offset of each resource in shared memory, and the size of it all.
pub(super) fn lay_out(kernel: &Kernel) -> (Vec<u32>, u32) {
    let sizes = shared_sizes(kernel);
    // An array is as aligned as its size. The most aligned go first, so that only those that ask for more are padded.
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    let align = |index: usize| kernel.resources[index].align.max(1 << sizes[index].trailing_zeros().min(4));
    order.sort_by_key(|&index| std::cmp::Reverse(align(index)));
    let (mut offsets, mut end) = (vec![0; sizes.len()], 0u32);
    for index in order.into_iter().filter(|&index| sizes[index] > 0) {
        offsets[index] = end.next_multiple_of(align(index));
        end = offsets[index] + sizes[index];
    }
    (offsets, end)
}
