//! Copies between a dense box and a window of a strided tensor, for a whole wave or workgroup.

use std::ops::Range;

/// An axis of a box, and of the tensor that it lies over.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Axis {
    pub size: u64,
    pub origin: u64,
    pub extent: u64,
    pub stride: u64,
}

impl Axis {
    /// The box's cells that are inside the tensor. An extent is below 2^63, so those are in one run.
    #[inline(always)]
    fn inside(self) -> Range<u64> {
        let start = if self.origin < self.extent { 0 } else { self.origin.wrapping_neg().min(self.size) };
        start..start + self.extent.saturating_sub(self.origin.wrapping_add(start)).min(self.size - start)
    }
}

/// Fills `dense` from the window, with zeros for the cells outside the tensor; or if `STORES`, writes the cells
/// that are inside.
///
/// # Safety
/// `dense` holds the box, and each cell of the window that is inside is valid at `tensor`.
#[inline(always)]
pub unsafe fn copy_box<T: Copy, const STORES: bool, const AXES: usize>(
    dense: *mut T,
    tensor: *mut T,
    axes: [Axis; AXES],
) {
    let (line, outer) = (axes[AXES - 1], &axes[..AXES - 1]);
    let (Range { start, end }, width) = (line.inside(), line.size as usize);
    for row in 0..outer.iter().map(|axis| axis.size).product() {
        let (mut rest, mut first, mut is_inside) = (row, line.origin.wrapping_mul(line.stride), true);
        for axis in outer.iter().rev() {
            let at = axis.origin.wrapping_add(rest % axis.size);
            (rest, is_inside) = (rest / axis.size, is_inside && at < axis.extent);
            first = first.wrapping_add(at.wrapping_mul(axis.stride));
        }
        let (near, far) = (dense.wrapping_add(row as usize * width), tensor.wrapping_add(first as usize));
        // SAFETY: the caller vouches for the row, and for the window's cells from `start` to `end` if it is inside.
        unsafe {
            if is_inside && end - start == line.size && line.stride == 1 {
                let (from, to) = if STORES { (near, far) } else { (far, near) };
                to.copy_from_nonoverlapping(from, width);
                continue;
            }
            if !STORES {
                near.write_bytes(0, width);
            }
            for cell in if is_inside { start..end } else { 0..0 } {
                let (near, far) =
                    (near.add(cell as usize), far.wrapping_add(cell.wrapping_mul(line.stride) as usize));
                if STORES { far.write(near.read()) } else { near.write(far.read()) }
            }
        }
    }
}
