//! Prefix scans in one pass over memory, which read and write at once as a copy does.
//!
//! The elements form tiles of runs of rows of 32. A result combines the tile's prefix, the totals of the runs
//! before its own, and the scan of its run so far. The two kernels do so in the same order, and so give the same bits.
//!
//! Each stores the inclusive scan to `out`, moved up by `shift`, and fills the gap with `identity`. It has a slot
//! for each tile, and a last one for the tickets. What it reads past the end only counts towards results past the end.

mod cached;
mod held;
mod slots;

use kernel_runtime::prelude::*;

use crate::operator::{Op, combine, identity, neutral, scan_wave};
use crate::{Operator, Word, expect_len};

/// The runs of a tile.
#[device]
const RUNS: usize = 8;

/// The words of a run.
#[device]
const WORDS: usize = 40 * 32;

/// The elements of a run.
#[device]
fn run_len<T: Number>() -> usize {
    WORDS * 4 / size_of::<T>()
}

/// Scans a row after `carry`, which then takes it in.
#[device]
fn scan_row<T: Number>(op: Op, carry: &mut T, value: T) -> T {
    let (before, scanned) = (*carry, scan_wave(op, value));
    *carry = combine(op, before, wave::broadcast(scanned, 31));
    combine(op, before, scanned)
}

fn scan<T: Word>(op: Op, shift: usize, x: &Buffer<T>, out: &Buffer<T>) -> Result<(), LaunchError> {
    expect_len("out", out.len(), x.len() as u128)?;
    let (device, tiles) = (x.device(), x.len().div_ceil(RUNS * run_len::<T>()));
    let (kernel, workgroups) = if *device == Device::cpu() {
        (cached::scan_spans::<T>.erase(), cached::workgroups(tiles))
    } else {
        (held::scan_tiles::<T>.erase(), held::workgroups(tiles))
    };
    let grid = Grid::workgroups(workgroups);
    let units: [T; 2] = [identity(op), neutral(op)];
    kernel.launch(grid, (op, units, shift, x, out, device.zeros::<[u64; 2]>(tiles + 1)?))
}

/// Stores to each `out[i]` the combination of `x[..=i]`. The buffers have one length and do not overlap.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// let device = Device::best()?;
/// let (x, out) = (device.buffer(&[1_u32, 2, 3])?, device.zeros(3)?);
/// kernel_algorithms::inclusive_scan(Sum, &x, &out)?;
/// assert_eq!(out.to_vec()?, [1, 3, 6]);
/// # Ok::<(), LaunchError>(())
/// ```
pub fn inclusive_scan<T: Word, O: Operator>(
    _op: O,
    x: &Buffer<T>,
    out: &Buffer<T>,
) -> Result<(), LaunchError> {
    scan(O::OP, 0, x, out)
}

/// Stores to each `out[i]` the combination of `x[..i]`: the identity, and then the bits of [`inclusive_scan`].
pub fn exclusive_scan<T: Word, O: Operator>(
    _op: O,
    x: &Buffer<T>,
    out: &Buffer<T>,
) -> Result<(), LaunchError> {
    scan(O::OP, 1, x, out)
}
