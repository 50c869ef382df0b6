//! How a tile learns the total of the tiles before it.
//!
//! A look-back that stops at the first finished prefix would round floats differently from run to run. So tiles form
//! bands of a fixed size instead: a tile always combines the totals before it in its band with the prefix of the
//! band, which the last tile of the band before publishes.

use kernel_runtime::prelude::*;

use super::RUNS;
use crate::operator::{Op, combine, reduce_wave};

/// The tiles in a band: for each run of a tile, a wave waits for 32.
#[device]
const BAND: usize = 32 * RUNS;

/// Set in each word of a slot, beside 32 bits of the value. That takes no fence.
#[device]
const READY: u64 = 1 << 32;

#[device]
fn publish<T: Number>(slot: &mut [u64; 2], value: T) {
    let bits = cast::<u64>(value.to_bits());
    if local_index() == 0 {
        for word in 0..size_of::<T>() / 4 {
            atomic_store(&mut slot[word], READY | (bits >> (32 * word)) & (READY - 1));
        }
    }
}

#[device]
fn wait_for<T: Number>(slot: &[u64; 2]) -> T {
    loop {
        let (low, high) =
            (atomic_load(&slot[0]), if size_of::<T>() == 8 { atomic_load(&slot[1]) } else { READY });
        if low & high & READY != 0 {
            return T::from_bits(cast(high << 32 | low & (READY - 1)));
        }
    }
}

/// What a tile does before it waits for others.
#[device]
pub fn publish_total<T: Number>(slots: &mut [[u64; 2]], tile: usize, total: T) {
    if tile % BAND != BAND - 1 {
        publish(&mut slots[tile], total);
    }
}

/// Waits for part `number` of the tile's prefix. There is one for each run, and the whole wave calls this.
#[device]
pub fn prefix_part<T: Number>(op: Op, neutral: T, slots: &[[u64; 2]], tile: usize, number: usize) -> T {
    // The slot just before the band holds its prefix.
    let next = tile - tile % BAND + 32 * number + lane_id();
    reduce_wave(op, if (1..=tile).contains(&next) { wait_for(&slots[next - 1]) } else { neutral })
}

/// What a tile does once it has its prefix.
#[device]
pub fn publish_prefix<T: Number>(op: Op, slots: &mut [[u64; 2]], tile: usize, prefix: T, total: T) {
    if tile % BAND == BAND - 1 {
        publish(&mut slots[tile], combine(op, prefix, total));
    }
}
