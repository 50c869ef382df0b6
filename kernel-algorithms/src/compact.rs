//! Compaction: each wave counts what its run keeps, and after a scan of the counts moves it.

use kernel_runtime::prelude::*;

use crate::{exclusive_scan, expect_len};

/// The rows of 32 elements in a run.
#[device]
const ROWS: usize = 32;

#[device]
const RUN: usize = 32 * ROWS;

#[kernel]
fn count_kept(keep: &[u8], counts: &mut [u64]) {
    let run = global_id().x / 32;
    let mut kept = 0;
    for row in 0..ROWS {
        let at = run * RUN + 32 * row + lane_id();
        kept += (at < keep.len() && keep[at] != 0) as u32;
    }
    let kept = wave::reduce(Sum, kept);
    if lane_id() == 0 && run < counts.len() {
        counts[run] = kept as u64;
    }
}

#[kernel(for T in [u8, u16, u32, u64])]
fn move_kept<T: Integer>(x: &[T], keep: &[u8], places: &[u64], out: &mut [T]) {
    let run = global_id().x / 32;
    if run < places.len() {
        let mut next = places[run] as usize;
        for row in 0..ROWS {
            let at = run * RUN + 32 * row + lane_id();
            let kept = at < keep.len() && keep[at] != 0;
            let keepers = wave::ballot(kept);
            if kept {
                out[next + (keepers & ((1 << lane_id()) - 1)).count_ones() as usize] = x[at];
            }
            next += keepers.count_ones() as usize;
        }
    }
}

/// The elements of `x` whose flag in `keep` is not zero, in their order.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// let device = Device::best()?;
/// let kept = kernel_algorithms::compact(&device.buffer(&[1.5, 2.5, 3.5])?, &device.buffer(&[1, 0, 1])?)?;
/// assert_eq!(kept.to_vec()?, [1.5, 3.5]);
/// # Ok::<(), LaunchError>(())
/// ```
pub fn compact<T: Number>(x: &Buffer<T>, keep: &Buffer<u8>) -> Result<Buffer<T>, LaunchError> {
    expect_len("keep", keep.len(), x.len() as u128)?;
    // One more place, which gets the total.
    let (device, runs) = (x.device(), x.len().div_ceil(RUN));
    let (counts, places) = (device.zeros(runs + 1)?, device.zeros(runs + 1)?);
    count_kept.launch(32 * runs, (keep, &counts))?;
    exclusive_scan(Sum, &counts, &places)?;
    let out = device.zeros::<T>(places.slice(runs..).to_vec()?[0] as usize)?;
    crate::with_bits!(T => B: move_kept::<B>.launch(32 * runs, (&x.cast::<B>()?, keep, &places, &out.cast::<B>()?)))?;
    Ok(out)
}
