//! Reduction, as a tree whose shape depends on the length alone.

use kernel_runtime::prelude::*;

use crate::operator::{Op, combine, identity, neutral, reduce_wave};
use crate::{Operator, Word};

#[device]
const WAVES: usize = 8;

/// Enough to fill a GPU twice over, and few enough totals for one workgroup to combine.
const MOST_WORKGROUPS: usize = 2048;

/// The elements that a wave combines before it adds them to its total.
#[device]
const RUN: usize = 32 * 32;

/// The rows of 32 elements that a GPU's wave has in flight.
#[device]
const BATCH: usize = 8;

#[device]
fn combine_batch<T: Number>(op: Op, [a, b, c, d, e, f, g, h]: [T; BATCH]) -> T {
    match op {
        Op::Sum => ((a + b) + (c + d)) + ((e + f) + (g + h)),
        Op::Product => ((a * b) * (c * d)) * ((e * f) * (g * h)),
        Op::Min => a.min(b).min(c.min(d)).min(e.min(f).min(g.min(h))),
        Op::Max => a.max(b).max(c.max(d)).max(e.max(f).max(g.max(h))),
    }
}

/// Combines this lane's share of the `RUN` elements from `start` on, or of as many as there are.
#[device]
fn reduce_run<T: Number>(op: Op, neutral: T, x: &[T], start: usize) -> T {
    let mut total = neutral;
    if start + RUN <= x.len() {
        let run = &x[start..][..RUN];
        for first in (0..RUN).step_by(32 * BATCH) {
            let mut batch = [neutral; BATCH];
            for row in 0..BATCH {
                batch[row] = run[first + 32 * row + lane_id()];
            }
            total = combine(op, total, combine_batch(op, batch));
        }
    } else {
        for at in (start + lane_id()..x.len()).step_by(32) {
            total = combine(op, total, x[at]);
        }
    }
    total
}

/// Each workgroup combines `runs` runs for each of its waves.
#[kernel(workgroup = 32 * WAVES, for T in [u32, i32, u64, i64, f32, f64])]
fn reduce_parts<T: Number>(op: Op, neutral: T, runs: usize, x: &[T], totals: &mut [T]) {
    let (wave_totals, mut total) = (shared::<[T; WAVES]>(), neutral);
    for round in 0..runs {
        let run = (workgroup_index() * runs + round) * WAVES + wave_id();
        total = combine(op, total, reduce_run(op, neutral, x, run * RUN));
    }
    total = reduce_wave(op, total);
    if lane_id() == 0 {
        wave_totals[wave_id()] = total;
    }
    barrier();
    if local_index() == 0 {
        for wave in 1..WAVES {
            total = combine(op, total, wave_totals[wave]);
        }
        totals[workgroup_index()] = total;
    }
}

/// Combines all elements of `x`. With none, the result is the identity: 0, 1, or the greatest or least value.
///
/// A float sum is pairwise for the most part, so its error grows with the logarithm of the length.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// let x = Device::best()?.buffer(&[3, -8, 5])?;
/// assert_eq!(kernel_algorithms::reduce(Max, &x)?, 5);
/// # Ok::<(), LaunchError>(())
/// ```
pub fn reduce<T: Word, O: Operator>(_op: O, x: &Buffer<T>) -> Result<T, LaunchError> {
    if x.is_empty() {
        return Ok(identity(O::OP));
    }
    let runs = x.len().div_ceil(MOST_WORKGROUPS * WAVES * RUN);
    let mut totals = vec![T::ZERO; x.len().div_ceil(runs * WAVES * RUN)];
    let (op, neutral, mut total) = (O::OP, neutral::<T>(O::OP), [T::ZERO]);
    reduce_parts::<T>.launch(Grid::workgroups(totals.len()), (op, neutral, runs, x, &mut totals))?;
    reduce_parts::<T>.on(&Device::cpu()).launch(1, (op, neutral, 1, &totals, &mut total))?;
    Ok(total[0])
}
