//! AVX-512, as Ice Lake and Zen 4 have it.

use std::arch::asm;
use std::arch::x86_64::*;

use fearless_simd::Avx512;
use fearless_simd::prelude::*;

use super::isa::{Cell, Isa};

aliases!(Avx512);

/// What `vrange` picks, with its own sign.
const LESSER: i32 = 0b0100;
const GREATER: i32 = 0b0101;

#[inline]
#[target_feature(enable = "avx512f")]
fn opaque(mut register: __m512i) -> __m512i {
    // SAFETY: the template is a comment.
    unsafe { asm!("/* {0} */", inout(zmm_reg) register, options(pure, nomem, nostack, preserves_flags)) };
    register
}

#[inline]
#[target_feature(enable = "avx512f")]
fn opaque_mask(mut bits: u16) -> u16 {
    // SAFETY: the template is a comment.
    unsafe { asm!("/* {0} */", inout(kreg) bits, options(pure, nomem, nostack, preserves_flags)) };
    bits
}

/// The 64 bytes from `start` on of a table of `bytes`, with 0 past its end.
#[inline]
#[target_feature(enable = "avx512bw,bmi2")]
unsafe fn quarter<C>(table: *const C, bytes: usize, start: usize) -> __m512i {
    let valid = _bzhi_u64(u64::MAX, bytes.saturating_sub(start).min(64) as u32);
    // SAFETY: the caller vouches for the table.
    unsafe { _mm512_maskz_loadu_epi8(valid, table.cast::<i8>().wrapping_add(start)) }
}

// In every `unsafe` block, `self` proves that the CPU has the instructions, and the caller vouches for the cells.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Isa for Avx512 {
    const FREE_MASKS: bool = true;
    const GATHERS: bool = true;
    const COARSE_ESTIMATES: bool = false;

    inlined! {
        unsafe fn assumed() -> Self {
            unsafe { Avx512::assume_supported() }
        }

        fn opaque(self, lanes: Self::u32s) -> Self::u32s {
            unsafe { opaque(lanes.into()) }.simd_into(self)
        }

        fn opaque_mask(self, mask: Self::mask32s) -> Self::mask32s {
            SimdMask::from_bitmask(self, unsafe { opaque_mask(mask.to_bitmask() as u16) }.into())
        }

        fn permute(self, lanes: Self::u32s, from: Self::u32s) -> Self::u32s {
            unsafe { _mm512_permutexvar_epi32(from.into(), lanes.into()) }.simd_into(self)
        }

        fn f16_to_f32(self, halves: Self::u32s) -> Self::f32s {
            unsafe { _mm512_cvtph_ps(_mm512_cvtepi32_epi16(halves.into())) }.simd_into(self)
        }

        fn f32_to_f16(self, singles: Self::f32s) -> Self::u32s {
            const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
            unsafe { _mm512_cvtepu16_epi32(_mm512_cvtps_ph::<NEAREST>(singles.into())) }.simd_into(self)
        }

        fn estimate_rsqrt(self, lanes: Self::f32s) -> Self::f32s {
            unsafe { _mm512_rsqrt14_ps(lanes.into()) }.simd_into(self)
        }

        fn estimate_recip(self, lanes: Self::f32s) -> Self::f32s {
            unsafe { _mm512_rcp14_ps(lanes.into()) }.simd_into(self)
        }

        unsafe fn load<C: Cell>(self, at: *const C) -> Self::u32s {
            let lanes = unsafe {
                match size_of::<C>() {
                    1 => _mm512_cvtepu8_epi32(_mm_loadu_si128(at.cast())),
                    2 => _mm512_cvtepu16_epi32(_mm256_loadu_si256(at.cast())),
                    _ => _mm512_loadu_si512(at.cast()),
                }
            };
            lanes.simd_into(self)
        }

        unsafe fn store<C: Cell>(self, at: *mut C, lanes: Self::u32s) {
            unsafe {
                match size_of::<C>() {
                    1 => _mm_storeu_si128(at.cast(), _mm512_cvtepi32_epi8(lanes.into())),
                    2 => _mm256_storeu_si256(at.cast(), _mm512_cvtepi32_epi16(lanes.into())),
                    _ => _mm512_storeu_si512(at.cast(), lanes.into()),
                }
            }
        }

        unsafe fn load_masked<C: Cell>(self, at: *const C, mask: Self::mask32s) -> Self::u32s {
            let mask = mask.to_bitmask() as u16;
            let lanes = unsafe {
                match size_of::<C>() {
                    1 => _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(mask, at.cast())),
                    2 => _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(mask, at.cast())),
                    _ => _mm512_maskz_loadu_epi32(mask, at.cast()),
                }
            };
            lanes.simd_into(self)
        }

        unsafe fn store_masked<C: Cell>(self, at: *mut C, lanes: Self::u32s, mask: Self::mask32s) {
            let mask = mask.to_bitmask() as u16;
            unsafe {
                match size_of::<C>() {
                    1 => _mm_mask_storeu_epi8(at.cast(), mask, _mm512_cvtepi32_epi8(lanes.into())),
                    2 => _mm256_mask_storeu_epi16(at.cast(), mask, _mm512_cvtepi32_epi16(lanes.into())),
                    _ => _mm512_mask_storeu_epi32(at.cast(), mask, lanes.into()),
                }
            }
        }

        unsafe fn load_masked_wide(self, at: *const u64, mask: Self::mask64s) -> Self::u64s {
            unsafe { _mm512_maskz_loadu_epi64(mask.to_bitmask() as u8, at.cast()) }.simd_into(self)
        }

        unsafe fn store_masked_wide(self, at: *mut u64, lanes: Self::u64s, mask: Self::mask64s) {
            unsafe { _mm512_mask_storeu_epi64(at.cast(), mask.to_bitmask() as u8, lanes.into()) }
        }

        fn extreme(self, a: Self::f32s, b: Self::f32s, greater: bool) -> Option<Self::f32s> {
            let (a, b) = (a.into(), b.into());
            Some(unsafe { if greater { _mm512_range_ps::<GREATER>(a, b) } else { _mm512_range_ps::<LESSER>(a, b) } }.simd_into(self))
        }

        fn extreme_wide(self, a: Self::f64s, b: Self::f64s, greater: bool) -> Option<Self::f64s> {
            let (a, b) = (a.into(), b.into());
            Some(unsafe { if greater { _mm512_range_pd::<GREATER>(a, b) } else { _mm512_range_pd::<LESSER>(a, b) } }.simd_into(self))
        }

        unsafe fn look_up<C: Cell>(self, base: *const C, bytes: usize, index: Self::u32s) -> Option<Self::u32s> {
            let cell = size_of::<C>() as u32;
            let kept = u32::MAX >> (32 - 8 * cell);
            // The number of each byte that a lane wants. Those past the cell are dropped at the end.
            let wanted: __m512i = ((((index << cell.ilog2()) & 0xff) * 0x0101_0101) | (0x0302_0100 & kept)).into();
            let lanes: Self::u32s = unsafe {
                let low = _mm512_permutex2var_epi8(quarter(base, bytes, 0), wanted, quarter(base, bytes, 64));
                let high = _mm512_permutex2var_epi8(quarter(base, bytes, 128), wanted, quarter(base, bytes, 192));
                _mm512_mask_blend_epi8(_mm512_movepi8_mask(wanted), low, high).simd_into(self)
            };
            Some(lanes & kept)
        }

        fn spread(self, lanes: Self::u32s, positions: Self::u32s, mask: Self::mask32s) -> Option<[(Self::u32s, Self::mask32s); 2]> {
            let (positions, mask): (__m512i, _) = (positions.into(), mask.to_bitmask() as u16);
            unsafe {
                let next = _mm512_alignr_epi32::<1>(_mm512_set1_epi32(32), positions);
                if _mm512_cmplt_epu32_mask(positions, next) != u16::MAX {
                    return None;
                }
                let placed = _mm512_reduce_or_epi32(_mm512_maskz_sllv_epi32(mask, _mm512_set1_epi32(1), positions));
                let early = _mm512_cmplt_epu32_mask(positions, _mm512_set1_epi32(16));
                let (low, high) = (placed as u16, (placed >> 16) as u16);
                let low_lanes = _mm512_maskz_expand_epi32(low, _mm512_maskz_compress_epi32(mask, lanes.into()));
                let high_lanes = _mm512_maskz_expand_epi32(high, _mm512_maskz_compress_epi32(mask & !early, lanes.into()));
                Some([
                    (low_lanes.simd_into(self), SimdMask::from_bitmask(self, low.into())),
                    (high_lanes.simd_into(self), SimdMask::from_bitmask(self, high.into())),
                ])
            }
        }

        unsafe fn gather<const SCALE: i32>(self, base: *const u32, index: Self::u32s, mask: Self::mask32s) -> Option<Self::u32s> {
            let (mask, index) = (mask.to_bitmask() as u16, index.into());
            let lanes = unsafe { _mm512_mask_i32gather_epi32::<SCALE>(_mm512_setzero_si512(), mask, index, base.cast()) };
            Some(lanes.simd_into(self))
        }
    }
}
