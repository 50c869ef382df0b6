//! Loads, stores and permutations. They move bits, so only the unsigned vectors have them.

use fearless_simd::prelude::*;

use super::Isa;
use super::isa::Cell;
use super::mask::Mask;
use super::vectors::{U32, U64, each};

// Every `unsafe` block passes the caller's promise on.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<S: Isa> U32<S> {
    inlined! {
        pub unsafe fn load<C: Cell>(at: *const C) -> Self {
            U32([unsafe { S::assumed().load(at) }])
        }

        pub unsafe fn store<C: Cell>(at: *mut C, a: Self) {
            unsafe { S::assumed().store(at, a.0[0]) }
        }

        pub unsafe fn load_some<C: Cell>(at: *const C, mask: Mask<S>) -> Self {
            U32([unsafe { S::assumed().load_masked(at, mask.0) }])
        }

        pub unsafe fn store_some<C: Cell>(at: *mut C, a: Self, mask: Mask<S>) {
            unsafe { S::assumed().store_masked(at, a.0[0], mask.0) }
        }

        /// Lane `from[l]` in each lane `l`.
        pub fn permute(a: Self, from: U32<S>) -> Self {
            U32([a.0[0].token().permute(a.0[0], from.0[0])])
        }

        /// Loads from `start + words`, where `start` need not be aligned.
        pub unsafe fn load_words(start: *const u32, words: usize) -> Self {
            unsafe { start.wrapping_add(words).cast::<Self>().read_unaligned() }
        }

        /// The even lanes of `a` and then those of `b`.
        pub fn evens(a: Self, b: Self) -> Self {
            U32([a.0[0].unzip_low(b.0[0])])
        }

        pub fn odds(a: Self, b: Self) -> Self {
            U32([a.0[0].unzip_high(b.0[0])])
        }

        /// The lanes of the low halves of `a` and `b`, in turn.
        pub fn zip_low(a: Self, b: Self) -> Self {
            U32([a.0[0].zip_low(b.0[0])])
        }

        pub fn zip_high(a: Self, b: Self) -> Self {
            U32([a.0[0].zip_high(b.0[0])])
        }

        /// Hides where the bits came from, so that a racing load is never repeated after a check.
        pub fn opaque(a: Self) -> Self {
            U32([a.0[0].token().opaque(a.0[0])])
        }
    }
}

// Every `unsafe` block passes the caller's promise on.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<S: Isa> U64<S> {
    inlined! {
        pub unsafe fn load(at: *const u64) -> Self {
            unsafe { at.cast::<Self>().read_unaligned() }
        }

        pub unsafe fn store(at: *mut u64, a: Self) {
            unsafe { at.cast::<Self>().write_unaligned(a) }
        }

        pub unsafe fn load_some(at: *const u64, mask: Mask<S>) -> Self {
            let (at, mask) = (([at, at.wrapping_add(S::WIDTH / 2)],), (mask.for_double(),));
            U64(each!(2, at, mask => unsafe { S::assumed().load_masked_wide(at, mask) }))
        }

        pub unsafe fn store_some(at: *mut u64, a: Self, mask: Mask<S>) {
            let (at, mask) = (([at, at.wrapping_add(S::WIDTH / 2)],), (mask.for_double(),));
            each!(2, at, a, mask => unsafe { S::assumed().store_masked_wide(at, a, mask) });
        }

        pub fn permute(a: Self, from: U32<S>) -> Self {
            let (low, high) = a.0[0].bitcast::<S::u32s>().deinterleave(a.0[1].bitcast::<S::u32s>());
            let (low, high) = (U32::permute(U32([low]), from), U32::permute(U32([high]), from));
            let (first, second) = low.0[0].interleave(high.0[0]);
            U64([first.bitcast(), second.bitcast()])
        }

        pub fn opaque(a: Self) -> Self {
            U64(each!(2, a => a.token().opaque(a.bitcast()).bitcast()))
        }
    }
}

macro_rules! masked {
    ($name:ident, $cell:ty $(, $generic:ident)?) => {
        // Every `unsafe` block passes the caller's promise on.
        #[allow(clippy::undocumented_unsafe_blocks)]
        impl<S: Isa> $name<S> {
            inlined! {
                /// A load under a mask that is usually full.
                pub unsafe fn load_masked$(<$generic: Cell>)?(at: *const $cell, mask: Mask<S>) -> Self {
                    unsafe { if !S::FREE_MASKS && Mask::all(mask) { Self::load(at) } else { Self::load_some(at, mask) } }
                }

                /// A store of cells as wide as the lanes, which bypasses the cache if `streams` and if it can.
                /// Nothing may touch the cells until [`finish_streams`](crate::cpu::generated::finish_streams).
                #[cfg(target_arch = "x86_64")]
                pub unsafe fn stream_if$(<$generic: Cell>)?(streams: bool, at: *mut $cell, a: Self) {
                    use std::arch::x86_64::__m128i;
                    // A `Vec` is aligned no better than this.
                    if !streams || !at.cast::<__m128i>().is_aligned() {
                        return unsafe { Self::store(at, a) };
                    }
                    for part in 0..size_of::<Self>() / 16 {
                        unsafe {
                            let (to, bits) = (at.cast::<__m128i>().add(part), (&raw const a).cast::<__m128i>().add(part).read());
                            std::arch::asm!("vmovntdq [{}], {}", in(reg) to, in(xmm_reg) bits, options(nostack, preserves_flags));
                        }
                    }
                }

                /// A store under a mask that is usually full.
                pub unsafe fn store_masked$(<$generic: Cell>)?(at: *mut $cell, a: Self, mask: Mask<S>) {
                    unsafe { if !S::FREE_MASKS && Mask::all(mask) { Self::store(at, a) } else { Self::store_some(at, a, mask) } }
                }
            }
        }
    };
}

masked!(U32, C, C);
masked!(U64, u64);
