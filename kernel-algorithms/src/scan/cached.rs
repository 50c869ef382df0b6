//! The scan for the CPU, where cores are slow to hear from each other, and each has a large cache.
//!
//! A workgroup is one wave, and takes a span of tiles at a time. It adds up one span while it reads the span before
//! again, from the cache, and scans that. By then the totals that it needs have long been published.

use kernel_runtime::prelude::*;

use super::slots::{prefix_part, publish_prefix, publish_total};
use super::{RUNS, run_len, scan_row};
use crate::operator::{Op, combine, reduce_wave};
use crate::tiles::next_tile;

/// The tiles of a span.
#[device]
const SPAN: usize = 2;

/// The workgroups for this many tiles: enough for every core.
pub fn workgroups(tiles: usize) -> usize {
    tiles.div_ceil(SPAN).min(256)
}

/// Gives the total of the run that `new` starts with, if that is whole. Meanwhile it scans the run that `old`
/// starts with into `out`, after `before`.
#[device]
fn exchange_run<T: Number>(op: Op, neutral: T, new: &[T], old: &[T], before: T, out: &mut [T]) -> T {
    let (len, mut carry, mut total) = (run_len::<T>(), neutral, neutral);
    if matches!(op, Op::Sum) && len <= new.len().min(out.len()) {
        // The usual case gets a loop with nothing to decide.
        let (new, old, out) = (&new[..len], &old[..len], &mut out[..len]);
        for row in 0..len / 32 {
            let at = 32 * row + lane_id();
            total += new[at];
            out[at] = before + scan_row(Op::Sum, &mut carry, old[at]);
        }
    } else {
        for row in 0..if len <= new.len() { len / 32 } else { 0 } {
            total = combine(op, total, new[32 * row + lane_id()]);
        }
        for row in 0..len.min(out.len()).div_ceil(32) {
            let at = 32 * row + lane_id();
            let result = combine(op, before, scan_row(op, &mut carry, old[at.min(old.len() - 1)]));
            if at < out.len() {
                out[at] = result;
            }
        }
    }
    reduce_wave(op, total)
}

#[kernel(workgroup = 32, for T in [u32, i32, u64, i64, f32, f64])]
pub fn scan_spans<T: Number>(
    op: Op,
    [identity, neutral]: [T; 2],
    shift: usize,
    x: &[T],
    out: &mut [T],
    slots: &mut [[u64; 2]],
) {
    // For each tile of the old span, the total of its first 0, 1, … runs.
    let totals = shared::<[[T; RUNS + 1]; SPAN]>();
    if global_index() < shift {
        out[0] = identity;
    }
    let (tiles, end) = (slots.len() - 1, x.len());
    // The first workgroups may run before other threads join in, so they take few spans.
    let (mut old, turns) = (tiles, 1_usize << (workgroup_index() / 4).min(48));
    for turn in 0..=turns {
        let new = if turn < turns { next_tile(&mut slots[tiles][0]) * SPAN } else { tiles };
        for tile in 0..SPAN.min(tiles.saturating_sub(old.min(new))) {
            let (old, new, totals) = (old + tile, new + tile, &mut totals[tile]);
            let (mut prefix, mut total) = (neutral, neutral);
            if old < tiles {
                for run in 0..RUNS {
                    prefix = combine(op, prefix, prefix_part(op, neutral, slots, old, run));
                }
                publish_prefix(op, slots, old, prefix, totals[RUNS]);
            }
            for run in 0..RUNS {
                let before = combine(op, prefix, totals[run]);
                barrier();
                totals[run] = total;
                let (old, new) = (
                    end.min((old * RUNS + run) * run_len::<T>()),
                    end.min((new * RUNS + run) * run_len::<T>()),
                );
                let out = &mut out[end.min(old + shift)..];
                total = combine(op, total, exchange_run(op, neutral, &x[new..], &x[old..], before, out));
            }
            totals[RUNS] = total;
            if new < tiles {
                publish_total(slots, new, total);
            }
            barrier();
        }
        if new >= tiles {
            break;
        }
        old = new;
    }
}
