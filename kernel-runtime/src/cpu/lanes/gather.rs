//! Loads and stores at an index for each lane. A `len` is the number of cells at the `base`.

use fearless_simd::u32x4;

use super::super::scalar::cold;
use super::Isa;
use super::isa::Cell;
use super::mask::Mask;
use super::vectors::{U32, U64};

// Every `unsafe` block passes the caller's promise on.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<S: Isa> U32<S> {
    inlined! {
        /// Loads from `base + index`.
        pub unsafe fn gather<C: Cell>(base: *const C, index: U32<S>, mask: Mask<S>) -> Self {
            // The hardware's indices are signed.
            let (middle, signed) = (base.cast::<u32>().wrapping_add(1 << 31), index.0[0] ^ (1 << 31));
            if size_of::<C>() == 4 && let Some(lanes) = unsafe { S::assumed().gather::<4>(middle, signed, mask.0) } {
                return U32([lanes]);
            }
            Self::per_lane(mask, #[inline(always)] |lane| unsafe { read(base, U32::lane(&index, lane).into()) as u32 })
        }

        /// Like `gather`, if `len` suits. A narrow cell comes with its neighbours, as a word that lies within `len`.
        unsafe fn gather_within<C: Cell>(base: *const C, len: u64, index: U32<S>, mask: Mask<S>) -> Option<Self> {
            let cell = size_of::<C>() as u32;
            if cell == 4 || !S::GATHERS {
                return (len <= u32::MAX.into()).then(#[inline(always)] || unsafe { Self::gather(base, index, mask) });
            }
            let last_word = i32::try_from(len * u64::from(cell)).ok().filter(|&bytes| bytes >= 4)? - 4;
            unsafe {
                let byte = U32::shl_by(index, cell.ilog2());
                let start = U32::min(byte, U32::splat(last_word as u32));
                let words = U32([S::assumed().gather::<1>(base.cast(), start.0[0], mask.0)?]);
                let shifted = U32::shr(words, U32::shl_by(U32::sub(byte, start), 3));
                Some(U32::and(shifted, U32::splat(u32::MAX >> (32 - 8 * cell))))
            }
        }

        /// The four words from each active lane's index on, a vector for each, if they all exist.
        pub unsafe fn gather_quads(base: *const u32, len: u64, index: U64<S>, mask: Mask<S>) -> Option<[Self; 4]> {
            let room = u32::try_from(len).ok()?.checked_sub(3).filter(|&room| room > 0)?;
            let (zero, room) = unsafe { (U32::splat(0), U64::splat(room.into())) };
            if Mask::any(Mask::and(mask, U64::cmp_le(room, index))) {
                return None;
            }
            let (index, mut quads) = (U32::opaque(U32::select(mask, U64::narrow(index), zero)), [zero; 4]);
            for lane in 0..S::WIDTH {
                let (from, to) = (base.wrapping_add(U32::lane(&index, lane) as usize), (&raw mut quads).cast::<u32x4<S>>());
                unsafe { to.add(lane).write(from.cast::<u32x4<S>>().read_unaligned()) };
            }
            let [a, b, c, d] = quads;
            let (even, odd) = ([U32::evens(a, b), U32::evens(c, d)], [U32::odds(a, b), U32::odds(c, d)]);
            Some([U32::evens(even[0], even[1]), U32::evens(odd[0], odd[1]), U32::odds(even[0], even[1]), U32::odds(odd[0], odd[1])])
        }

        /// Like `gather`, for indices within the first 256 bytes.
        pub unsafe fn look_up<C: Cell>(base: *const C, len: u64, index: U32<S>, mask: Mask<S>) -> Self {
            let bytes = (len * size_of::<C>() as u64).min(256) as usize;
            unsafe { S::assumed().look_up(base, bytes, index.0[0]).map_or_else(#[inline(always)] || Self::gather(base, index, mask), #[inline(always)] |lanes| U32([lanes])) }
        }

        /// Stores at indices that often ascend within two vectors from the first lane's, and tells whether they do.
        pub unsafe fn scatter_near<C: Cell>(base: *mut C, index: U64<S>, a: Self, mask: Mask<S>) -> bool {
            let Some((first, distance)) = (unsafe { nearby(index) }) else { return false };
            let Some(parts) = (unsafe { S::assumed() }).spread(a.0[0], distance.0[0], mask.0) else { return false };
            for (number, (lanes, cells)) in parts.into_iter().enumerate() {
                let start = base.wrapping_add(first as usize).wrapping_add(number * S::WIDTH);
                unsafe { Self::store_some(start, U32([lanes]), Mask(cells)) };
            }
            true
        }
    }
}

// Every `unsafe` block passes the caller's promise on.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<S: Isa> U64<S> {
    inlined! {
        pub unsafe fn gather(base: *const u64, index: U32<S>, mask: Mask<S>) -> Self {
            Self::per_lane(mask, #[inline(always)] |lane| unsafe { read(base, U32::lane(&index, lane).into()) })
        }

        unsafe fn gather_within(base: *const u64, len: u64, index: U32<S>, mask: Mask<S>) -> Option<Self> {
            (len <= u32::MAX.into()).then(#[inline(always)] || unsafe { Self::gather(base, index, mask) })
        }
    }
}

#[inline(always)]
unsafe fn read<C: Cell>(base: *const C, index: u64) -> u64 {
    // SAFETY: the caller vouches for the cell.
    unsafe { base.wrapping_add(index as usize).read() }.widen()
}

inlined! {
    /// The first lane's index and each lane's distance from it, if all are within two vectors.
    unsafe fn nearby<S: Isa>(index: U64<S>) -> Option<(u64, U32<S>)> {
        let first = index.0[0][0];
        // SAFETY: the caller vouches for the CPU.
        let (distance, reach) = unsafe { (U64::sub(index, U64::splat(first)), U64::splat(2 * S::WIDTH as u64)) };
        Mask::all(U64::cmp_lt(distance, reach)).then_some((first, U64::narrow(distance)))
    }
}

macro_rules! gathers {
    ($name:ident, $cell:ty $(, $generic:ident)?) => {
        // Every `unsafe` block passes the caller's promise on.
        #[allow(clippy::undocumented_unsafe_blocks)]
        impl<S: Isa> $name<S> {
            inlined! {
                /// Like `gather`, for any indices below `len`.
                pub unsafe fn gather_far$(<$generic: Cell>)?(base: *const $cell, len: u64, index: U64<S>, mask: Mask<S>) -> Self {
                    if let Some(lanes) = unsafe { Self::gather_within(base, len, U64::narrow(index), mask) } {
                        return lanes;
                    }
                    cold();
                    let index = U64::opaque(index);
                    Self::per_lane(Mask::opaque(mask), #[inline(always)] |lane| Cell::truncate(unsafe { read(base, U64::lane(&index, lane)) }))
                }

                /// Like `gather_far`, for indices that are often within two vectors from the first lane's.
                pub unsafe fn gather_near$(<$generic: Cell>)?(base: *const $cell, len: u64, index: U64<S>, mask: Mask<S>) -> Self {
                    let width = S::WIDTH as u32;
                    unsafe {
                        let Some((first, distance)) = nearby(index).filter(|&(first, _)| first < len.saturating_sub(2 * u64::from(width) - 1)) else {
                            return Self::gather_far(base, len, index, mask);
                        };
                        let (start, within) = (base.add(first as usize), U32::and(distance, U32::splat(width - 1)));
                        let [low, high] = [Self::load(start), Self::load(start.add(S::WIDTH))];
                        Self::select(U32::cmp_lt(distance, U32::splat(width)), Self::permute(low, within), Self::permute(high, within))
                    }
                }
            }
        }
    };
}

gathers!(U32, C, C);
gathers!(U64, u64);
