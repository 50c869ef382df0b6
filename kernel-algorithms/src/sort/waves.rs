//! The sort for GPUs, which reads and writes the keys once a pass.
//!
//! One launch counts the digits of all passes. Then in each pass a workgroup takes the next tile, publishes the
//! tile's count of each digit, and adds up those of the tiles before it until it meets one that knows its place.

use kernel_runtime::prelude::*;

use super::{DIGITS, Pass, Sides, digit};
use crate::tiles::{get_or, next_tile, part, put, take};

#[device]
const WAVES: usize = DIGITS / 32;

/// The words of a tile's keys and values.
#[device]
const WORDS: usize = 24 * DIGITS;

/// The keys that a work-item has in flight while it counts.
#[device]
const BATCH: usize = 6;

/// The keys that a workgroup of `count_digits` takes.
#[device]
const CHUNK: usize = 128 * DIGITS;

/// A tile's state for a digit is a number below this, and a stamp above it. So passes need not clear the states.
#[device]
const STAMP: u64 = 1 << 56;

/// The rows of 32 elements that a wave takes, if an element has this many words.
#[device]
const fn rows(words: usize) -> usize {
    WORDS / DIGITS / words / BATCH * BATCH
}

#[kernel(workgroup = DIGITS, for K in [u32, u64])]
fn count_digits<K: Integer>(keys: &[K], counts: &mut [[u64; DIGITS]]) {
    let found = shared::<[[u32; DIGITS]; 8]>();
    let (t, keys) = (local_index(), part(keys, workgroup_index(), CHUNK));
    for at in (t..keys.len()).step_by(DIGITS) {
        let key = keys[at];
        for byte in 0..size_of::<K>() {
            atomic_add(&mut found[byte][digit(8 * byte as u32, key)], 1);
        }
    }
    barrier();
    for byte in 0..size_of::<K>() {
        atomic_add(&mut counts[byte][t], found[byte][t] as u64);
    }
}

/// Gives the lanes with this digit the next places from `next`, in their order. They meet in `peers`, which is
/// quicker than `match_any` or eight ballots when most digits differ.
#[device]
fn take_place(next: &mut u32, peers: &mut u32) -> usize {
    let own = 1 << lane_id();
    atomic_or(peers, own);
    wave::barrier();
    let (lanes, first) = (*peers, *next);
    let place = first + (lanes & (own - 1)).count_ones();
    wave::barrier();
    if lanes & !(own - 1) == own {
        (*next, *peers) = (place + 1, 0);
    }
    wave::barrier();
    place as usize
}

/// Where the elements of `tile` with this digit go. `stamp` marks a count, and the next one a place.
#[device]
fn look_back(states: &[[u64; DIGITS]], tile: usize, digit: usize, stamp: u64) -> u64 {
    let (mut row, mut place) = (tile, 0);
    loop {
        let state = atomic_load(&states[row][digit]);
        if state >= stamp {
            place += state % STAMP;
            if state >= stamp + STAMP {
                return place;
            }
            row -= 1;
        }
    }
}

/// Moves keys, and values of `V` words. `states` has a row for each tile, after one with the digits' first places.
#[kernel(workgroup = DIGITS, for K in [u32, u64], for V in [0, 1, 2])]
fn move_tiles<K: Integer, const V: usize>(
    pass: Pass,
    tickets: &mut [u64],
    states: &mut [[u64; DIGITS]],
    keys: &[K],
    values: &[u32],
    moved_keys: &mut [K],
    moved_values: &mut [u32],
) {
    // The tile in sorted order, with a plane of `len` cells for each word of an element.
    let sorted = shared::<[u32; WORDS]>();
    let (places, offsets) = (shared::<[[u32; DIGITS]; WAVES]>(), shared::<[usize; DIGITS]>());
    let (t, wave, lane) = (local_index(), wave_id(), lane_id());
    let (key_words, tile) = (size_of::<K>() / 4, next_tile(&mut tickets[0]));
    let rows = rows(key_words + V);
    let (len, first) = (rows * DIGITS, wave * rows * 32 + lane);
    let (keys, values) = (part(keys, tile, len), part(values, tile, len * V));
    // What lies past the end sorts last.
    let padding = cast::<K>(pass.nth_digit(DIGITS - 1)) << pass.shift;

    for batch in (0..rows).step_by(BATCH) {
        let mut some = [padding; BATCH];
        for row in 0..BATCH {
            some[row] = get_or(keys, first + 32 * (batch + row), padding);
        }
        for key in some {
            atomic_add(&mut places[wave][digit(pass.shift, key)], 1);
        }
    }
    barrier();

    // Each work-item turns the counts of one digit into places in the tile.
    let (own, stamp, mut count) = (pass.nth_digit(t), stamp(pass), 0);
    for other in 0..WAVES {
        count += places[other][own];
    }
    atomic_store(&mut states[tile + 1][own], stamp + count as u64);
    let start = workgroup::exclusive_scan(Sum, count);
    let mut place = start;
    for other in 0..WAVES {
        (places[other][own], place) = (place, place + places[other][own]);
    }
    barrier();

    // Each key comes from the cache again, a row ahead of its use.
    let (peers, mut next) = (&mut shared::<[[u32; DIGITS]; WAVES]>()[wave], get_or(keys, first, padding));
    for row in 0..rows {
        let at = first + 32 * row;
        let key = std::mem::replace(&mut next, get_or(keys, at + 32, padding));
        let digit = digit(pass.shift, key);
        let place = take_place(&mut places[wave][digit], &mut peers[digit]).min(len - 1);
        put(sorted, len, place, key);
        for word in 0..V {
            sorted[(key_words + word) * len + place] = get_or(values, V * at + word, 0);
        }
    }

    let target = look_back(states, tile, own, stamp);
    atomic_store(&mut states[tile + 1][own], stamp + STAMP + target + count as u64);
    offsets[own] = (target as usize).wrapping_sub(start as usize);
    barrier();

    for row in 0..rows {
        let place = row * DIGITS + t;
        let key = take::<K>(sorted, len, place);
        let target = offsets[digit(pass.shift, key)].wrapping_add(place);
        if place < keys.len() {
            moved_keys[target] = key;
            for word in 0..V {
                moved_values[V * target + word] = sorted[(key_words + word) * len + place];
            }
        }
    }
}

#[device]
fn stamp(pass: Pass) -> u64 {
    (pass.shift as u64 / 4 + 1) * STAMP
}

/// Runs `passes` over keys and values of `V` words.
pub fn sort<K: Integer, const V: usize>(
    passes: impl Iterator<Item = Pass>,
    sides: &mut Sides<K>,
) -> Result<(), LaunchError> {
    let (device, len) = (sides.keys[0].device().clone(), sides.keys[0].len());
    let mut counts = vec![[0; DIGITS]; size_of::<K>()];
    count_digits::<K>.launch(Grid::workgroups(len.div_ceil(CHUNK)), (&sides.keys[0], &mut counts))?;
    let tiles = len.div_ceil(rows(size_of::<K>() / 4 + V) * DIGITS);
    let (tickets, states) = (device.zeros::<u64>(counts.len())?, device.zeros(tiles + 1)?);
    for (byte, (pass, counts)) in passes.zip(counts).enumerate() {
        if counts.contains(&(len as u64)) {
            continue;
        }
        let (mut first_places, mut place) = ([0; DIGITS], stamp(pass) + STAMP);
        for digit in (0..DIGITS).map(|n| pass.nth_digit(n)) {
            (first_places[digit], place) = (place, place + counts[digit]);
        }
        states.slice(..1).write(&[first_places])?;
        let Sides { keys: [keys, moved_keys], values: [values, moved_values], .. } = &*sides;
        let arguments = (pass, tickets.slice(byte..), &states, keys, values, moved_keys, moved_values);
        move_tiles::<K, V>.launch(Grid::workgroups(tiles), arguments)?;
        sides.swap();
    }
    Ok(())
}
