//! What each instruction set provides beyond `fearless_simd`. The defaults go lane by lane.

use fearless_simd::prelude::*;

/// An unsigned integer as memory holds it.
pub trait Cell: Copy + Default {
    fn widen(self) -> u64;
    fn truncate(bits: u64) -> Self;
}

macro_rules! cells {
    ($($ty:ty)*) => {$(
        impl Cell for $ty {
            #[inline(always)]
            fn widen(self) -> u64 {
                self.into()
            }

            #[inline(always)]
            fn truncate(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}

cells!(u8 u16 u32 u64);

/// Loads the lanes of `V` whose bit is set, and zeroes the others.
#[inline(always)]
pub unsafe fn load_each<S: Simd, C: Cell, V: SimdBase<S, Element: Cell>>(
    simd: S,
    at: *const C,
    bits: u64,
) -> V {
    let mut lanes = V::splat(simd, V::Element::default());
    for lane in 0..V::LEN {
        if bits >> lane & 1 != 0 {
            // SAFETY: the caller vouches for the active lanes' cells.
            lanes[lane] = Cell::truncate(unsafe { at.wrapping_add(lane).read() }.widen());
        }
    }
    lanes
}

/// Stores the lanes whose bit is set.
#[inline(always)]
pub unsafe fn store_each<S: Simd, C: Cell, V: SimdBase<S, Element: Cell>>(at: *mut C, lanes: V, bits: u64) {
    for lane in 0..V::LEN {
        if bits >> lane & 1 != 0 {
            // SAFETY: the caller vouches for the active lanes' cells.
            unsafe { at.wrapping_add(lane).write(C::truncate(lanes[lane].widen())) }
        }
    }
}

pub trait Isa: Simd {
    /// The number of lanes.
    const WIDTH: usize = <Self::u32s as SimdBase<Self>>::LEN;
    /// Whether a masked access costs no more than a plain one.
    const FREE_MASKS: bool = false;
    /// Whether there is an instruction for a gather.
    const GATHERS: bool = false;
    /// Whether the estimates below need a Newton step to come within 2^-14.
    const COARSE_ESTIMATES: bool = true;

    unsafe fn assumed() -> Self;
    /// The same bits, from a source that the optimiser cannot see.
    fn opaque(self, lanes: Self::u32s) -> Self::u32s;
    /// Lane `from[l]` in each lane `l`.
    fn permute(self, lanes: Self::u32s, from: Self::u32s) -> Self::u32s;
    fn f16_to_f32(self, halves: Self::u32s) -> Self::f32s;
    fn f32_to_f16(self, singles: Self::f32s) -> Self::u32s;
    fn estimate_rsqrt(self, lanes: Self::f32s) -> Self::f32s;
    fn estimate_recip(self, lanes: Self::f32s) -> Self::f32s;
    /// Loads cells of up to 32 bits.
    unsafe fn load<C: Cell>(self, at: *const C) -> Self::u32s;
    unsafe fn store<C: Cell>(self, at: *mut C, lanes: Self::u32s);

    inlined! {
        /// Like `opaque`, where a mask is an integer.
        fn opaque_mask(self, mask: Self::mask32s) -> Self::mask32s {
            mask
        }

        unsafe fn load_masked<C: Cell>(self, at: *const C, mask: Self::mask32s) -> Self::u32s {
            // SAFETY: the same contract.
            unsafe { load_each(self, at, mask.to_bitmask()) }
        }

        unsafe fn store_masked<C: Cell>(self, at: *mut C, lanes: Self::u32s, mask: Self::mask32s) {
            // SAFETY: the same contract.
            unsafe { store_each(at, lanes, mask.to_bitmask()) }
        }

        unsafe fn load_masked_wide(self, at: *const u64, mask: Self::mask64s) -> Self::u64s {
            // SAFETY: the same contract.
            unsafe { load_each(self, at, mask.to_bitmask()) }
        }

        unsafe fn store_masked_wide(self, at: *mut u64, lanes: Self::u64s, mask: Self::mask64s) {
            // SAFETY: the same contract.
            unsafe { store_each(at, lanes, mask.to_bitmask()) }
        }

        /// The lesser or the `greater` number, with −0 below +0, if one instruction gives that. It skips a quiet
        /// NaN, but gives a signalling one back as a quiet one.
        fn extreme(self, _a: Self::f32s, _b: Self::f32s, _greater: bool) -> Option<Self::f32s> {
            None
        }

        fn extreme_wide(self, _a: Self::f64s, _b: Self::f64s, _greater: bool) -> Option<Self::f64s> {
            None
        }

        /// The cells at these indices of a table of at most 256 `bytes`, if a few shuffles give them.
        unsafe fn look_up<C: Cell>(self, _base: *const C, _bytes: usize, _index: Self::u32s) -> Option<Self::u32s> {
            None
        }

        /// The active lanes moved to their `positions` in two vectors, each with a mask of what was placed; if the
        /// positions ascend and there are instructions for it.
        fn spread(self, _lanes: Self::u32s, _positions: Self::u32s, _mask: Self::mask32s) -> Option<[(Self::u32s, Self::mask32s); 2]> {
            None
        }

        /// The hardware's gather at signed indices, each `SCALE` bytes apart, if it has one.
        unsafe fn gather<const SCALE: i32>(self, _base: *const u32, _index: Self::u32s, _mask: Self::mask32s) -> Option<Self::u32s> {
            None
        }
    }
}
