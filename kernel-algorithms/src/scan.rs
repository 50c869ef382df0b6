//! Prefix scans in one pass over memory.
//!
//! Each workgroup takes the next tile, publishes its total, and waits for the totals before it. A look-back that
//! stops at the first finished prefix would round floats differently from run to run. So tiles form bands of a
//! fixed size instead: a tile always combines the totals before it in its band with the prefix of the band, which
//! the last tile of the band before publishes.
//!
//! A scanned tile waits in shared memory, and leaves while the workgroup's next tile comes in. So memory is read and
//! written at once, as in a copy.

use kernel_runtime::prelude::*;

use crate::operator::{Op, combine, identity, neutral, reduce_wave, scan_wave};
use crate::tiles::{next_tile, put, take};
use crate::{Operator, Word, expect_len};

#[device]
const WAVES: usize = 8;

/// The words of a wave's run of a tile.
#[device]
const WORDS: usize = 40 * 32;

/// The elements of a wave's run.
#[device]
fn run_len<T: Number>() -> usize {
    WORDS * 4 / size_of::<T>()
}

/// The tiles in a band: one for each work-item to wait for.
#[device]
const BAND: usize = 32 * WAVES;

/// The most tiles that one workgroup takes.
#[device]
const MOST_TILES: usize = 12;

/// Set in both words of a slot, each of which holds half of the value. That takes no fence.
#[device]
const READY: u64 = 1 << 32;

#[device]
fn publish<T: Number>(slot: &mut [u64; 2], value: T) {
    let bits = cast::<u64>(value.to_bits());
    atomic_store(&mut slot[0], READY | bits & (READY - 1));
    if size_of::<T>() == 8 {
        atomic_store(&mut slot[1], READY | bits >> 32);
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

/// Scans the run of `x` from `start` into `held`, and gives its total. What was held goes to `out`, after `before`.
#[device]
fn exchange_run<T: Number>(
    op: Op,
    neutral: T,
    (x, start): (&[T], usize),
    held: &mut [u32; WORDS],
    (before, out): (T, &mut [T]),
) -> T {
    let (len, mut carry) = (run_len::<T>(), neutral);
    for row in (0..len).step_by(32) {
        // What lies past the end only counts towards other results past the end.
        let at = row + lane_id();
        let scanned = scan_wave(op, x[(start + at).min(x.len() - 1)]);
        release(op, held, at, before, out);
        put(held, len, at, combine(op, carry, scanned));
        carry = combine(op, carry, wave::broadcast(scanned, 31));
    }
    carry
}

#[device]
fn release<T: Number>(op: Op, held: &[u32; WORDS], at: usize, before: T, out: &mut [T]) {
    let result = combine(op, before, take(held, run_len::<T>(), at));
    if at < out.len() {
        out[at] = result;
    }
}

/// Publishes a tile's total, which is that of its waves' runs, and gives the total of all before this wave's run.
#[device]
fn look_back<T: Number>(
    op: Op,
    neutral: T,
    run_total: T,
    tile: usize,
    slots: &mut [[u64; 2]],
    [totals, earlier]: &mut [[T; WAVES]; 2],
) -> T {
    let (t, wave) = (local_index(), wave_id());
    if lane_id() == 0 {
        totals[wave] = run_total;
    }
    barrier();
    let (mut before_run, mut total) = (neutral, neutral);
    for other in 0..WAVES {
        before_run = if other == wave { total } else { before_run };
        total = combine(op, total, totals[other]);
    }
    let (place, ends_band) = (tile % BAND, tile % BAND == BAND - 1);
    if t == 0 && !ends_band {
        publish(&mut slots[tile], total);
    }
    barrier();

    // The slot just before the band holds its prefix.
    let awaited = t <= place && tile - place + t > 0;
    let part = reduce_wave(op, if awaited { wait_for(&slots[tile - place + t - 1]) } else { neutral });
    if lane_id() == 0 {
        earlier[wave] = part;
    }
    barrier();
    let mut prefix = neutral;
    for other in 0..WAVES {
        prefix = combine(op, prefix, earlier[other]);
    }
    if t == 0 && ends_band {
        publish(&mut slots[tile], combine(op, prefix, total));
    }
    combine(op, prefix, before_run)
}

/// Stores the inclusive scan to `out`, moved up by `shift`. The gap that this leaves gets `identity`. There is a slot
/// for each tile, and a last one for the tickets.
#[kernel(workgroup = BAND, for T in [u32, i32, u64, i64, f32, f64])]
fn scan_tiles<T: Number>(
    op: Op,
    [identity, neutral]: [T; 2],
    shift: usize,
    x: &[T],
    out: &mut [T],
    slots: &mut [[u64; 2]],
) {
    let (held, totals) = (&mut shared::<[[u32; WORDS]; WAVES]>()[wave_id()], shared::<[[T; WAVES]; 2]>());
    if global_index() < shift {
        out[0] = identity;
    }
    let (tiles, end) = (slots.len() - 1, out.len());
    let (mut before, mut target) = (neutral, end);
    for _ in 0..MOST_TILES {
        let tile = next_tile(&mut slots[tiles][0]);
        if tile >= tiles {
            break;
        }
        let start = (tile * WAVES + wave_id()) * run_len::<T>();
        let (from, to) = ((x, start), (before, &mut out[target..]));
        let total = match op {
            // The usual operator gets a loop with nothing to decide.
            Op::Sum => exchange_run(Op::Sum, neutral, from, held, to),
            _ => exchange_run(op, neutral, from, held, to),
        };
        (before, target) = (look_back(op, neutral, total, tile, slots, totals), end.min(start + shift));
    }
    for row in (0..run_len::<T>()).step_by(32) {
        release(op, held, row + lane_id(), before, &mut out[target..]);
    }
}

fn scan<T: Word>(op: Op, shift: usize, x: &Buffer<T>, out: &Buffer<T>) -> Result<(), LaunchError> {
    expect_len("out", out.len(), x.len() as u128)?;
    let tiles = x.len().div_ceil(WAVES * run_len::<T>());
    let slots = x.device().zeros::<[u64; 2]>(tiles + 1)?;
    let units: [T; 2] = [identity(op), neutral(op)];
    // With workgroups to spare, the whole device is at work until the tiles run out.
    let spare = if x.device().is_gpu() { 1024 } else { 64 };
    let grid = Grid::workgroups(tiles.min(tiles.div_ceil(MOST_TILES) + spare));
    scan_tiles::<T>.launch(grid, (op, units, shift, x, out, &slots))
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
