//! Describes a launch's tensors to NVIDIA's copy engine.

use std::ffi::c_uint;

use kernel_ir::plan::{TensorMap, Term, argument};
use kernel_ir::{MAX_AXES, Type};

use super::api::Status;

/// A `CUtensorMap`.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
pub(super) struct Descriptor([u64; 16]);

/// `cuTensorMapEncodeTiled`: the result, the cell type, the rank, the address, the extents, the strides in bytes
/// of all axes but the first, the box, its steps, and the interleave, swizzle, L2 promotion and fill.
pub(super) type Encode = unsafe extern "system" fn(
    *mut Descriptor,
    c_uint,
    u32,
    u64,
    *const u64,
    *const u64,
    *const u32,
    *const u32,
    c_uint,
    c_uint,
    c_uint,
    c_uint,
) -> Status;

const L2_PROMOTION_128_BYTES: c_uint = 2;

/// The descriptor of `map` for the arguments in `block`, which meet the precondition that goes with it.
pub(super) fn encode(encode: Encode, map: &TensorMap, block: &[u8]) -> Result<Descriptor, Status> {
    let value = |term: Term| term.eval(|_| 0, |offset, ty| argument(block, offset, ty)).unwrap_or(0) as u64;
    let (mut extents, mut strides, mut sizes) = ([0; MAX_AXES], [0; MAX_AXES], [0; MAX_AXES]);
    for (index, axis) in map.axes.iter().enumerate() {
        (extents[index], sizes[index]) = (value(axis.extent), axis.box_size);
        strides[index] = value(axis.stride) * u64::from(map.cell_bytes);
    }
    // Unsigned integers of the cells' size, which are copied as they are and fill with zero bits.
    let cell = [0, 1, 2, 4][map.cell_bytes.ilog2() as usize];
    let swizzle = map.swizzle_bytes.checked_ilog2().map_or(0, |bits| bits - 4);
    let (mut descriptor, address) = (Descriptor([0; 16]), argument(block, map.address_offset, Type::U64));
    // SAFETY: each array has an entry for each axis, and the call only computes.
    let status = unsafe {
        encode(
            &mut descriptor,
            cell,
            map.axes.len() as u32,
            address,
            extents.as_ptr(),
            strides[1..].as_ptr(),
            sizes.as_ptr(),
            [1; MAX_AXES].as_ptr(),
            0,
            swizzle,
            L2_PROMOTION_128_BYTES,
            0,
        )
    };
    if status == 0 { Ok(descriptor) } else { Err(status) }
}
