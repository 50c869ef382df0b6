//! The matrix product of a wave or a workgroup, blocked in registers.
//!
//! Both factors are widened to `f32`, a panel at a time. That is exact for `i8` too, whose sums over one panel stay
//! far below 2^24.

use std::mem::MaybeUninit;

/// The depth of a panel, the most rows of the left one and the most columns of the right. With these the right
/// panel takes 16 KiB and stays in L1.
const DEPTH: usize = 64;
const HEIGHT: usize = 128;
const WIDTH: usize = 64;

/// A vector of `f32`s, or one alone. The functions are `unsafe` because the CPU must have its instructions, and
/// because pointers must be valid for a vector.
#[allow(missing_docs, clippy::missing_safety_doc)]
pub trait Floats: Copy {
    const LANES: usize;
    unsafe fn splat(value: f32) -> Self;
    /// Widens `f16`s, given by their bits.
    unsafe fn load_f16(at: *const u16) -> Self;
    /// `a * b + c`. The product of two widened factors is exact, so it may be fused or not.
    fn multiply_add(a: Self, b: Self, c: Self) -> Self;
}

impl Floats for f32 {
    const LANES: usize = 1;

    #[inline(always)]
    unsafe fn splat(value: f32) -> f32 {
        value
    }

    #[inline(always)]
    unsafe fn load_f16(at: *const u16) -> f32 {
        // SAFETY: the same contract.
        super::scalar::from_f16(unsafe { at.read() })
    }

    #[inline(always)]
    fn multiply_add(a: f32, b: f32, c: f32) -> f32 {
        a * b + c
    }
}

/// A type that matrices are multiplied in.
#[allow(missing_docs, clippy::missing_safety_doc)]
pub trait Factor: Copy {
    const IS_INTEGER: bool = false;
    /// Widens `count` cells, which is a multiple of 16.
    unsafe fn widen<V: Floats>(to: *mut f32, from: *const Self, count: usize);
}

impl Factor for half::f16 {
    #[inline(always)]
    unsafe fn widen<V: Floats>(to: *mut f32, from: *const Self, count: usize) {
        for at in (0..count).step_by(V::LANES) {
            // SAFETY: the caller vouches for `count` cells on both sides, and for the CPU.
            unsafe { to.add(at).cast::<V>().write_unaligned(V::load_f16(from.add(at).cast())) };
        }
    }
}

impl Factor for half::bf16 {
    #[inline(always)]
    unsafe fn widen<V: Floats>(to: *mut f32, from: *const Self, count: usize) {
        for at in 0..count {
            // SAFETY: the caller vouches for `count` cells on both sides.
            unsafe { to.add(at).write(f32::from_bits(u32::from(from.add(at).read().to_bits()) << 16)) };
        }
    }
}

impl Factor for i8 {
    const IS_INTEGER: bool = true;

    #[inline(always)]
    unsafe fn widen<V: Floats>(to: *mut f32, from: *const Self, count: usize) {
        for at in 0..count {
            // SAFETY: the caller vouches for `count` cells on both sides.
            unsafe { to.add(at).write(from.add(at).read().into()) };
        }
    }
}

/// A dense matrix that comes in bands of rows.
#[derive(Clone, Copy)]
pub struct Banded<T> {
    /// The first cell.
    pub start: *mut T,
    /// The cells from one band to the next.
    pub step: usize,
}

/// The sizes of a product, which are all multiples of 16, and the order of its right factor.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Sizes {
    pub bands: usize,
    pub band_rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub is_transposed: bool,
}

#[repr(C, align(64))]
struct Panel<const CELLS: usize>([MaybeUninit<f32>; CELLS]);

/// Adds `left × right` to `sum`, whose cells are `f32`s or, for an integer factor, `i32`s. It keeps `ROWS` rows of
/// `VECTORS` vectors of sums in registers.
///
/// # Safety
/// The matrices have these sizes, and the CPU has `V`. `ROWS` divides 16, and `VECTORS` vectors divide both 64
/// and the columns.
#[inline(always)]
pub unsafe fn multiply<V: Floats, T: Factor, const ROWS: usize, const VECTORS: usize>(
    sum: Banded<f32>,
    left: Banded<T>,
    right: *const T,
    Sizes { bands, band_rows, columns, depth, is_transposed }: Sizes,
) {
    let mut panels =
        (Panel([MaybeUninit::uninit(); HEIGHT * DEPTH]), Panel([MaybeUninit::uninit(); DEPTH * WIDTH]));
    let (lefts, rights) = (panels.0.0.as_mut_ptr().cast::<f32>(), panels.1.0.as_mut_ptr().cast::<f32>());
    let offset = |row: usize, step: usize, width: usize| row / band_rows * step + row % band_rows * width;
    let runs =
        |all: usize, most: usize| (0..all).step_by(most).map(move |first| (first, most.min(all - first)));
    // SAFETY: every run lies within its matrix and fits its panel, whose cells are widened before they are read.
    unsafe {
        for (k, deep) in runs(depth, DEPTH) {
            for (top, high) in runs(bands * band_rows, HEIGHT) {
                for row in 0..high {
                    T::widen::<V>(
                        lefts.add(row * DEPTH),
                        left.start.add(offset(top + row, left.step, depth) + k),
                        deep,
                    );
                }
                for (first, wide) in runs(columns, WIDTH) {
                    if is_transposed {
                        let mut line = [0.0; DEPTH];
                        for column in 0..wide {
                            T::widen::<V>(line.as_mut_ptr(), right.add((first + column) * depth + k), deep);
                            (0..deep).for_each(|row| rights.add(row * WIDTH + column).write(line[row]));
                        }
                    } else {
                        for row in 0..deep {
                            T::widen::<V>(
                                rights.add(row * WIDTH),
                                right.add((k + row) * columns + first),
                                wide,
                            );
                        }
                    }
                    for row in (0..high).step_by(ROWS) {
                        for column in (0..wide).step_by(VECTORS * V::LANES) {
                            let sums = sum.start.add(offset(top + row, sum.step, columns) + first + column);
                            block::<V, T, ROWS, VECTORS>(
                                sums,
                                columns,
                                lefts.add(row * DEPTH),
                                rights.add(column),
                                deep,
                            );
                        }
                    }
                }
            }
        }
    }
}

/// # Safety
/// The pointers are to a block of sums whose rows are `columns` apart, and to its parts of the two panels.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "closures would lack the caller's instruction set")]
unsafe fn block<V: Floats, T: Factor, const ROWS: usize, const VECTORS: usize>(
    sums: *mut f32,
    columns: usize,
    lefts: *const f32,
    rights: *const f32,
    depth: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let mut totals = [[V::splat(0.0); VECTORS]; ROWS];
        for row in 0..if T::IS_INTEGER { 0 } else { ROWS } {
            totals[row] = sums.add(row * columns).cast::<[V; VECTORS]>().read_unaligned();
        }
        for k in 0..depth {
            let right = rights.add(k * WIDTH).cast::<[V; VECTORS]>().read();
            for row in 0..ROWS {
                let left = V::splat(lefts.add(row * DEPTH + k).read());
                for vector in 0..VECTORS {
                    totals[row][vector] = V::multiply_add(left, right[vector], totals[row][vector]);
                }
            }
        }
        for row in 0..ROWS {
            let (sums, totals) = (sums.add(row * columns), totals[row]);
            if !T::IS_INTEGER {
                sums.cast::<[V; VECTORS]>().write_unaligned(totals);
                continue;
            }
            for lane in 0..VECTORS * V::LANES {
                let (sum, total) =
                    (sums.add(lane).cast::<i32>(), totals.as_ptr().cast::<f32>().add(lane).read());
                sum.write(sum.read().wrapping_add(total.to_int_unchecked()));
            }
        }
    }
}
