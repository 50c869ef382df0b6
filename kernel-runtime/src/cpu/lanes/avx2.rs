//! AVX2, with the rest of x86-64-v3.

use std::arch::asm;
use std::arch::x86_64::*;

use fearless_simd::Avx2;
use fearless_simd::prelude::*;

use super::isa::{Cell, Isa, load_each, store_each};

aliases!(Avx2);

#[inline]
#[target_feature(enable = "avx2")]
fn opaque(mut register: __m256i) -> __m256i {
    // SAFETY: the template is a comment.
    unsafe { asm!("/* {0} */", inout(ymm_reg) register, options(pure, nomem, nostack, preserves_flags)) };
    register
}

/// The low 16 bits of each lane.
#[inline]
#[target_feature(enable = "avx2")]
fn low_halves(lanes: __m256i) -> __m128i {
    let lanes = _mm256_and_si256(lanes, _mm256_set1_epi32(0xffff));
    _mm_packus_epi32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256::<1>(lanes))
}

// In every `unsafe` block, `self` proves that the CPU has the instructions, and the caller vouches for the cells.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Isa for Avx2 {
    const GATHERS: bool = true;

    inlined! {
        unsafe fn assumed() -> Self {
            unsafe { Avx2::assume_supported() }
        }

        fn opaque(self, lanes: Self::u32s) -> Self::u32s {
            unsafe { opaque(lanes.into()) }.simd_into(self)
        }

        fn permute(self, lanes: Self::u32s, from: Self::u32s) -> Self::u32s {
            unsafe { _mm256_permutevar8x32_epi32(lanes.into(), from.into()) }.simd_into(self)
        }

        fn f16_to_f32(self, halves: Self::u32s) -> Self::f32s {
            unsafe { _mm256_cvtph_ps(low_halves(halves.into())) }.simd_into(self)
        }

        fn f32_to_f16(self, singles: Self::f32s) -> Self::u32s {
            unsafe { _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(singles.into())) }
                .simd_into(self)
        }

        fn estimate_rsqrt(self, lanes: Self::f32s) -> Self::f32s {
            unsafe { _mm256_rsqrt_ps(lanes.into()) }.simd_into(self)
        }

        fn estimate_recip(self, lanes: Self::f32s) -> Self::f32s {
            unsafe { _mm256_rcp_ps(lanes.into()) }.simd_into(self)
        }

        unsafe fn load<C: Cell>(self, at: *const C) -> Self::u32s {
            let lanes = unsafe {
                match size_of::<C>() {
                    1 => _mm256_cvtepu8_epi32(_mm_loadl_epi64(at.cast())),
                    2 => _mm256_cvtepu16_epi32(_mm_loadu_si128(at.cast())),
                    _ => _mm256_loadu_si256(at.cast()),
                }
            };
            lanes.simd_into(self)
        }

        unsafe fn store<C: Cell>(self, at: *mut C, lanes: Self::u32s) {
            unsafe {
                match size_of::<C>() {
                    1 => {
                        let halves = low_halves((lanes & 0xff).into());
                        _mm_storeu_si64(at.cast(), _mm_packus_epi16(halves, halves))
                    }
                    2 => _mm_storeu_si128(at.cast(), low_halves(lanes.into())),
                    _ => _mm256_storeu_si256(at.cast(), lanes.into()),
                }
            }
        }

        unsafe fn load_masked<C: Cell>(self, at: *const C, mask: Self::mask32s) -> Self::u32s {
            match size_of::<C>() {
                4 => unsafe { _mm256_maskload_epi32(at.cast(), mask.to_vector().into()) }.simd_into(self),
                _ => unsafe { load_each(self, at, mask.to_bitmask()) },
            }
        }

        unsafe fn store_masked<C: Cell>(self, at: *mut C, lanes: Self::u32s, mask: Self::mask32s) {
            match size_of::<C>() {
                4 => unsafe { _mm256_maskstore_epi32(at.cast(), mask.to_vector().into(), lanes.into()) },
                _ => unsafe { store_each(at, lanes, mask.to_bitmask()) },
            }
        }

        unsafe fn load_masked_wide(self, at: *const u64, mask: Self::mask64s) -> Self::u64s {
            unsafe { _mm256_maskload_epi64(at.cast(), mask.to_vector().into()) }.simd_into(self)
        }

        unsafe fn store_masked_wide(self, at: *mut u64, lanes: Self::u64s, mask: Self::mask64s) {
            unsafe { _mm256_maskstore_epi64(at.cast(), mask.to_vector().into(), lanes.into()) }
        }

        unsafe fn gather<const SCALE: i32>(self, base: *const u32, index: Self::u32s, mask: Self::mask32s) -> Option<Self::u32s> {
            let (mask, index) = (mask.to_vector().into(), index.into());
            let lanes = unsafe { _mm256_mask_i32gather_epi32::<SCALE>(_mm256_setzero_si256(), base.cast(), index, mask) };
            Some(lanes.simd_into(self))
        }
    }
}
