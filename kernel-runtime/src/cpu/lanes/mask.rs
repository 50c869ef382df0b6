//! A `bool` for each lane.

use fearless_simd::prelude::*;

use super::Isa;

#[derive(Clone, Copy)]
pub struct Mask<S: Isa>(pub(super) S::mask32s);

impl<S: Isa> Mask<S> {
    inlined! {
        pub unsafe fn splat(truth: bool) -> Self {
            // SAFETY: the same contract.
            Mask(SimdMask::splat(unsafe { S::assumed() }, truth))
        }

        /// Lane 0 is the lowest bit.
        pub unsafe fn from_bits(bits: u32) -> Self {
            // SAFETY: the same contract.
            Mask(SimdMask::from_bitmask(unsafe { S::assumed() }, bits.into()))
        }

        pub fn bits(a: Self) -> u32 {
            a.0.to_bitmask() as u32
        }

        pub fn and(a: Self, b: Self) -> Self {
            Mask(a.0 & b.0)
        }

        pub fn or(a: Self, b: Self) -> Self {
            Mask(a.0 | b.0)
        }

        pub fn xor(a: Self, b: Self) -> Self {
            Mask(a.0 ^ b.0)
        }

        pub fn not(a: Self) -> Self {
            Mask(!a.0)
        }

        pub fn select(mask: Self, a: Self, b: Self) -> Self {
            Mask(mask.0.select(a.0, b.0))
        }

        pub fn any(a: Self) -> bool {
            a.0.any_true()
        }

        pub fn all(a: Self) -> bool {
            a.0.all_true()
        }

        pub fn lane(a: Self, lane: usize) -> bool {
            Self::bits(a) >> lane & 1 != 0
        }

        /// The lowest set lane of a mask that has one.
        pub fn first(a: Self) -> usize {
            Self::bits(a).trailing_zeros() as usize % S::WIDTH
        }

        /// Visits the set lanes, the lowest first.
        pub fn for_each(a: Self, mut visit: impl FnMut(usize)) {
            let mut bits = Self::bits(a);
            while bits != 0 {
                visit(bits.trailing_zeros() as usize % S::WIDTH);
                bits &= bits - 1;
            }
        }

        /// Hides a constant mask, so that a loop over its lanes is not unrolled.
        pub fn opaque(a: Self) -> Self {
            std::hint::black_box(a)
        }

        /// Keeps LLVM from packing the masks of several vectors into one, which costs more than all their work.
        pub fn apart(a: Self) -> Self {
            Mask(a.0.token().opaque_mask(a.0))
        }

        /// The mask of each register of a 32-bit vector.
        pub(super) fn for_single(self) -> [S::mask32s; 1] {
            [self.0]
        }

        /// The mask of each register of a 64-bit vector.
        pub(super) fn for_double(self) -> [S::mask64s; 2] {
            self.0.widen().into()
        }

        pub(super) fn of_single([mask]: [S::mask32s; 1]) -> Self {
            Mask(mask)
        }

        pub(super) fn of_double([low, high]: [S::mask64s; 2]) -> Self {
            Mask(low.narrow(high))
        }
    }
}
