//! The scan for GPUs, whose cache is too small for all the tiles that wait for their prefix.
//!
//! Each wave scans a run into shared memory. The run leaves while the workgroup's next tile comes in.

use kernel_runtime::prelude::*;

use super::slots::{prefix_part, publish_prefix, publish_total};
use super::{RUNS, WORDS, run_len, scan_row};
use crate::operator::{Op, combine, reduce_wave};
use crate::tiles::{next_tile, put, take};

/// The most tiles that one workgroup takes.
#[device]
const MOST_TURNS: usize = 12;

/// The workgroups for this many tiles. With some to spare, the whole device is at work until the tiles run out.
pub fn workgroups(tiles: usize) -> usize {
    tiles.min(tiles.div_ceil(MOST_TURNS) + 1024)
}

#[device]
fn release<T: Number>(op: Op, held: &[u32; WORDS], at: usize, before: T, out: &mut [T]) {
    let result = combine(op, before, take(held, run_len::<T>(), at));
    if at < out.len() {
        out[at] = result;
    }
}

/// Scans the run of `x` from `start` into `held`, and gives its total. What was held goes to `out`, after `before`.
#[device]
fn exchange_run<T: Number>(
    op: Op,
    neutral: T,
    (x, start): (&[T], usize),
    held: &mut [u32; WORDS],
    (before, out): (T, &mut [T]),
) -> T {
    let (len, mut carry, mut total) = (run_len::<T>(), neutral, neutral);
    for row in (0..len).step_by(32) {
        let at = row + lane_id();
        let value = x[(start + at).min(x.len() - 1)];
        release(op, held, at, before, out);
        put(held, len, at, scan_row(op, &mut carry, value));
        total = combine(op, total, value);
    }
    reduce_wave(op, total)
}

/// Combines a value from each wave: those before this one, and all.
#[device]
fn across_waves<T: Number>(op: Op, neutral: T, value: T, cells: &mut [T; RUNS]) -> (T, T) {
    if lane_id() == 0 {
        cells[wave_id()] = value;
    }
    barrier();
    let (mut before, mut total) = (neutral, neutral);
    for other in 0..RUNS {
        before = if other == wave_id() { total } else { before };
        total = combine(op, total, cells[other]);
    }
    (before, total)
}

#[kernel(workgroup = 32 * RUNS, for T in [u32, i32, u64, i64, f32, f64])]
pub fn scan_tiles<T: Number>(
    op: Op,
    [identity, neutral]: [T; 2],
    shift: usize,
    x: &[T],
    out: &mut [T],
    slots: &mut [[u64; 2]],
) {
    let (held, [totals, parts]) =
        (&mut shared::<[[u32; WORDS]; RUNS]>()[wave_id()], shared::<[[T; RUNS]; 2]>());
    if global_index() < shift {
        out[0] = identity;
    }
    let (tiles, end) = (slots.len() - 1, out.len());
    let (mut before, mut target) = (neutral, end);
    for _ in 0..MOST_TURNS {
        let tile = next_tile(&mut slots[tiles][0]);
        if tile >= tiles {
            break;
        }
        let start = (tile * RUNS + wave_id()) * run_len::<T>();
        let (from, to) = ((x, start), (before, &mut out[target..]));
        let run_total = match op {
            // The usual operator gets a loop with nothing to decide.
            Op::Sum => exchange_run(Op::Sum, neutral, from, held, to),
            _ => exchange_run(op, neutral, from, held, to),
        };
        let (before_run, total) = across_waves(op, neutral, run_total, totals);
        publish_total(slots, tile, total);
        // No work-item may wait for other workgroups before its own has published.
        barrier();
        let (_, prefix) = across_waves(op, neutral, prefix_part(op, neutral, slots, tile, wave_id()), parts);
        publish_prefix(op, slots, tile, prefix, total);
        (before, target) = (combine(op, prefix, before_run), end.min(start + shift));
    }
    for row in (0..run_len::<T>()).step_by(32) {
        release(op, held, row + lane_id(), before, &mut out[target..]);
    }
}
