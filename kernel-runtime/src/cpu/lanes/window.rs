//! Reads and writes the columns of a matrix by transposing a square of it, which costs about as much as two gathers.

use fearless_simd::prelude::*;

use super::super::scalar::{cold, prefetch};
use super::Isa;
use super::isa::Cell;
use super::mask::Mask;
use super::vectors::{U32, U64};

/// The width of the widest instruction set.
const MOST_LANES: usize = 16;
/// Rows up to this long stay transposed, for a loop that goes over them again.
const COLUMNS: usize = 64;
const BYTES_AHEAD: usize = 256;

/// Rows of memory, one for each lane. Lane `l`'s starts at cell `first + l * stride`, which wraps.
#[derive(Clone, Copy)]
pub struct Rows<C> {
    pub base: *const C,
    /// The number of cells at `base`. Any other reads as 0.
    pub len: u64,
    pub first: u64,
    pub stride: u64,
}

/// The squares that were last transposed. Generated code leaves 67 cache lines for it.
pub struct Window<S: Isa> {
    /// How many of the columns are filled.
    filled: u64,
    /// Where even rows start.
    first: u64,
    stride: u64,
    /// Where uneven rows start, and how many of their columns have been read.
    starts: U32<S>,
    read: u64,
    /// The rows that are to be stored, a bit for each.
    active: u32,
    columns: [U32<S>; COLUMNS],
}

// Every `unsafe` block passes the caller's promise on: that the window and the `len` cells are valid, and that
// the cells have not changed since the window was cleared.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<S: Isa> Window<S> {
    inlined! {
        pub unsafe fn clear(window: *mut Self) {
            const { assert!(size_of::<Self>() <= 67 * 64) };
            unsafe { (*window).filled = 0 }
        }

        /// The first cell of each row. A new square starts `behind` cells earlier, which is less than the width.
        pub unsafe fn column<C: Cell>(window: *mut Self, rows: Rows<C>, behind: u64) -> U32<S> {
            let window = unsafe { &mut *window };
            if rows.first.wrapping_sub(window.first) >= window.filled || rows.stride != window.stride {
                cold();
                let is_next = rows.first.wrapping_sub(window.first) == window.filled && rows.stride == window.stride;
                if !is_next || window.filled == COLUMNS as u64 {
                    (window.first, window.stride, window.filled) = (rows.first.wrapping_sub(behind), rows.stride, 0);
                }
                unsafe { window.fill_evenly(rows.base, rows.len) };
            }
            window.columns[rows.first.wrapping_sub(window.first) as usize % COLUMNS]
        }

        /// Like `column`, for cells of two words.
        pub unsafe fn wide_column(window: *mut Self, rows: Rows<u64>, behind: u64) -> U64<S> {
            let (base, len) = (rows.base.cast::<u32>(), 2 * rows.len);
            let words = Rows { base, len, first: rows.first.wrapping_mul(2), stride: rows.stride.wrapping_mul(2) };
            let low = unsafe { Self::column(window, words, 2 * behind) };
            let high = unsafe { Self::column(window, Rows { first: words.first | 1, ..words }, 1) };
            let (first, second) = low.0[0].interleave(high.0[0]);
            U64([first.bitcast(), second.bitcast()])
        }

        /// A gather, for indices below `len` that are usually each one more than last time.
        pub unsafe fn next_column<C: Cell>(window: *mut Self, base: *const C, len: u64, index: U64<S>, mask: Mask<S>) -> U32<S> {
            let (window, narrow) = (unsafe { &mut *window }, U64::narrow(index));
            let expected = U32::add(window.starts, unsafe { U32::splat(window.read as u32) });
            if window.read >= window.filled || Mask::any(Mask::and(mask, U32::cmp_ne(narrow, expected))) {
                cold();
                // A buffer whose indices may not fit in 32 bits never fills the window.
                let room = u32::try_from(len).unwrap_or(0).saturating_sub(S::WIDTH as u32);
                let starts = U32::select(mask, narrow, unsafe { U32::splat(0) });
                if !Mask::all(U32::cmp_lt(starts, unsafe { U32::splat(room) })) {
                    let index = U64::opaque(index);
                    let cell = |lane| unsafe { base.add(U64::lane(&index, lane) as usize).read() }.widen() as u32;
                    return U32::per_lane(Mask::opaque(mask), cell);
                }
                // A call would spill the registers of the loop round this, which is short.
                (window.starts, window.read, window.filled) = (starts, 0, 0);
                window.fill(#[inline(always)] |lane| unsafe { U32::load(base.add(U32::lane(&starts, lane) as usize)) });
            }
            window.read += 1;
            window.columns[(window.read - 1) as usize % COLUMNS]
        }

        /// Collects a column of the active rows, which reaches memory by the next `flush` at the latest.
        pub unsafe fn put<C: Cell>(window: *mut Self, rows: Rows<C>, column: U32<S>, mask: Mask<S>) {
            let window = unsafe { &mut *window };
            let is_next = rows.first == window.first.wrapping_add(window.filled) && rows.stride == window.stride;
            if !is_next || window.active != Mask::bits(mask) || window.filled == S::WIDTH as u64 {
                cold();
                unsafe { Self::flush(window, rows.base) };
                (window.first, window.stride, window.active) = (rows.first, rows.stride, Mask::bits(mask));
            }
            window.columns[window.filled as usize % COLUMNS] = column;
            window.filled += 1;
        }

        /// Appends a square.
        fn fill(&mut self, row: impl Fn(usize) -> U32<S>) {
            self.columns[self.filled as usize..][..S::WIDTH].copy_from_slice(&Self::transposed(row)[..S::WIDTH]);
            self.filled += S::WIDTH as u64;
        }

        fn transposed(row: impl Fn(usize) -> U32<S>) -> [U32<S>; MOST_LANES] {
            let (width, mut vectors) = (S::WIDTH, [row(0); MOST_LANES]);
            for (lane, vector) in vectors[..width].iter_mut().enumerate().skip(1) {
                *vector = row(lane);
            }
            for _ in 0..width.ilog2() {
                let before = vectors;
                for pair in 0..width / 2 {
                    vectors[2 * pair] = U32::zip_low(before[pair], before[pair + width / 2]);
                    vectors[2 * pair + 1] = U32::zip_high(before[pair], before[pair + width / 2]);
                }
            }
            vectors
        }
    }

    /// Stores the columns that `put` has collected.
    #[inline(never)]
    pub unsafe fn flush<C: Cell>(window: *mut Self, base: *const C) {
        let window = unsafe { &mut *window };
        let filled = std::mem::take(&mut window.filled);
        if filled == 0 {
            return;
        }
        unsafe { S::assumed() }.vectorize(
            #[inline(always)]
            || {
                let rows = Self::transposed(
                    #[inline(always)]
                    |column| window.columns[column],
                );
                let cells = unsafe { Mask::from_bits((1 << filled) - 1) };
                for (lane, &row) in (0..).zip(&rows[..S::WIDTH]) {
                    if window.active >> lane & 1 != 0 {
                        let start = base.wrapping_add(
                            window.first.wrapping_add(window.stride.wrapping_mul(lane)) as usize,
                        );
                        prefetch(start.wrapping_byte_add(BYTES_AHEAD));
                        unsafe { U32::store_masked(start.cast_mut(), row, cells) };
                    }
                }
            },
        );
    }

    #[inline(never)]
    unsafe fn fill_evenly<C: Cell>(&mut self, base: *const C, len: u64) {
        let (first, stride, room) =
            (self.first.wrapping_add(self.filled), self.stride, len.saturating_sub(S::WIDTH as u64 - 1));
        unsafe { S::assumed() }.vectorize(
            #[inline(always)]
            || {
                self.fill(
                    #[inline(always)]
                    |lane| {
                        let start = first.wrapping_add(stride.wrapping_mul(lane as u64));
                        let row = base.wrapping_add(start as usize);
                        // Hardware does not follow this many streams.
                        prefetch(row.wrapping_byte_add(BYTES_AHEAD));
                        unsafe {
                            if start < room {
                                U32::load(row)
                            } else {
                                U32::load(at_edge(base, len, start).as_ptr())
                            }
                        }
                    },
                )
            },
        );
    }
}

/// The cells from `start` on, with 0 for those that do not exist.
#[cold]
#[inline(never)]
unsafe fn at_edge<C: Cell>(base: *const C, len: u64, start: u64) -> [C; MOST_LANES] {
    std::array::from_fn(|column| match start.wrapping_add(column as u64) {
        // SAFETY: the caller vouches for `len` cells.
        index if index < len => unsafe { base.add(index as usize).read() },
        _ => C::default(),
    })
}
