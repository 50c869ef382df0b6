//! The sort for the CPU, where scattering gains nothing from SIMD lanes, and so a workgroup is one work-item.
//!
//! A pass counts the digits of each chunk, scans the counts, and moves each chunk's elements to their places.

use kernel_runtime::prelude::*;

use super::{DIGITS, Pass, Sides, digit};
use crate::exclusive_scan;
use crate::tiles::{part, put, take};

/// The words that shared memory holds. A chunk fills them, so that its runs are long.
#[device]
const WORDS: usize = 12_000;

/// Where this workgroup's count of `digit` stands: a scan then puts digits in order, and chunks within a digit.
#[device]
fn cell(pass: Pass, digit: usize) -> usize {
    pass.nth_digit(digit) * workgroup_count().x + workgroup_index()
}

#[kernel(workgroup = 1, for K in [u32, u64])]
fn count_chunks<K: Integer>(pass: Pass, chunk: usize, keys: &[K], counts: &mut [u64]) {
    // With several tables, a digit that repeats does not wait for its own last count.
    let found = shared::<[[u32; DIGITS]; 4]>();
    let keys = part(keys, workgroup_index(), chunk);
    for four in 0..keys.len() / 4 {
        for table in 0..4 {
            found[table][digit(pass.shift, keys[4 * four + table])] += 1;
        }
    }
    for at in keys.len() / 4 * 4..keys.len() {
        found[0][digit(pass.shift, keys[at])] += 1;
    }
    for digit in 0..DIGITS {
        counts[cell(pass, digit)] =
            (found[0][digit] + found[1][digit] + found[2][digit] + found[3][digit]) as u64;
    }
}

#[kernel(workgroup = 1, for K in [u32, u64], for V in [u32, u64])]
fn move_chunks<K: Integer, V: Integer>(
    pass: Pass,
    chunk: usize,
    keys: &[K],
    places: &[u64],
    from: &[V],
    to: &mut [V],
) {
    let (sorted, ends) = (shared::<[u32; WORDS]>(), shared::<[u32; DIGITS]>());
    let (keys, from) = (part(keys, workgroup_index(), chunk), part(from, workgroup_index(), chunk));
    let mut before = 0;
    for digit in 0..DIGITS {
        ends[digit] = before;
        before += (places[cell(pass, digit) + 1] - places[cell(pass, digit)]) as u32;
    }
    for at in 0..keys.len().min(from.len()) {
        let digit = digit(pass.shift, keys[at]);
        let place = ends[digit];
        put(sorted, WORDS / 2, place as usize, from[at]);
        ends[digit] = place + 1;
    }
    let mut first = 0;
    for digit in 0..DIGITS {
        let run = &sorted[first..ends[digit] as usize];
        let target = &mut to[places[cell(pass, digit)] as usize..][..run.len()];
        for at in 0..run.len() {
            target[at] = take(sorted, WORDS / 2, first + at);
        }
        first += run.len();
    }
}

/// Runs `passes` over keys and values of type `V`, of which there may be none.
pub fn sort<K: Integer, V: Integer>(
    passes: impl Iterator<Item = Pass>,
    sides: &mut Sides<K>,
) -> Result<(), LaunchError> {
    let (device, chunk) = (sides.keys[0].device(), WORDS * 32 / K::BITS.max(V::BITS) as usize);
    let chunks = sides.keys[0].len().div_ceil(chunk);
    // With one more, each count is the gap between two places.
    let (cells, grid) = (DIGITS * chunks + 1, Grid::workgroups(chunks));
    let (counts, places) = (device.zeros::<u64>(cells)?, device.zeros::<u64>(cells)?);
    for pass in passes {
        let Sides { keys: [keys, moved_keys], values: [values, moved_values], .. } = &*sides;
        count_chunks::<K>.launch(grid, (pass, chunk, keys, &counts))?;
        exclusive_scan(Sum, &counts, &places)?;
        move_chunks::<K, K>.launch(grid, (pass, chunk, keys, &places, keys, moved_keys))?;
        if !values.is_empty() {
            let (values, moved_values) = (values.cast::<V>()?, moved_values.cast::<V>()?);
            move_chunks::<K, V>.launch(grid, (pass, chunk, keys, &places, values, moved_values))?;
        }
        sides.swap();
    }
    Ok(())
}
