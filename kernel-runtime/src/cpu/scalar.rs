//! What generated code calls on single numbers, where Rust has no expression for it.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use kernel_ir::{BinaryOp, Type, eval};

/// Memory on the stack, aligned for any vector.
#[repr(align(64))]
pub struct Cells<const BYTES: usize>(pub [u8; BYTES]);

/// Tells the optimiser that a path seldom runs.
#[cold]
#[inline(always)]
pub fn cold() {}

/// Asks for the cache line at any address.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    // SAFETY: every x86-64 CPU has the instruction, and it never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast())
    };
    // SAFETY: the instruction never faults and changes nothing that a program can see.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{0}]", in(reg) _address, options(nostack, readonly, preserves_flags))
    };
}

/// Waits for the stores that bypassed the cache.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn finish_streams() {
    // SAFETY: every x86-64 CPU has the instruction.
    unsafe { std::arch::x86_64::_mm_sfence() }
}

/// The first lane whose index, `base` plus its offset, is not below `len`. There is one.
#[cold]
#[inline(never)]
pub fn first_outside(base: u64, offsets: &[u64], len: u64) -> usize {
    offsets.iter().position(|offset| base.wrapping_add(*offset) >= len).unwrap_or(0)
}

/// The flat index of a cell of `width` by `height` planes, once their x and y are swapped.
#[inline]
pub fn turned(index: u64, width: u64, height: u64) -> u64 {
    let (x, row) = (index % width, index / width);
    row % height + height * (x + width * (row / height))
}

/// Stores `value` if `condition` holds, without a branch.
///
/// # Safety
/// The cell is valid if the condition holds.
#[inline(always)]
pub unsafe fn store_if<T>(condition: bool, cell: *mut T, value: T) {
    let mut spare = std::mem::MaybeUninit::uninit();
    // SAFETY: the caller's promise. The store is volatile so that LLVM does not put the branch back.
    unsafe { std::hint::select_unpredictable(condition, cell, spare.as_mut_ptr()).write_volatile(value) }
}

macro_rules! floats {
    ($float:ty, $ty:ident, $min:ident, $max:ident) => {
        /// The lesser float, with −0 below +0.
        #[inline]
        pub fn $min(a: $float, b: $float) -> $float {
            <$float>::from_bits(
                eval::binary(BinaryOp::Min, Type::$ty, a.to_bits().into(), b.to_bits().into()) as _,
            )
        }

        /// The greater float, with −0 below +0.
        #[inline]
        pub fn $max(a: $float, b: $float) -> $float {
            <$float>::from_bits(
                eval::binary(BinaryOp::Max, Type::$ty, a.to_bits().into(), b.to_bits().into()) as _,
            )
        }
    };
}

floats!(f32, F32, min_f32, max_f32);
floats!(f64, F64, min_f64, max_f64);

/// The `f16` with these bits.
#[inline]
pub fn from_f16(bits: u16) -> f32 {
    half::f16::from_bits(bits).to_f32()
}

/// The bits of the nearest `f16`.
#[inline]
pub fn to_f16(single: f32) -> u16 {
    half::f16::from_f32(single).to_bits()
}

macro_rules! updates {
    ($($name:ident $bits:ty, $atomic:ty;)*) => {$(
        /// Replaces a cell atomically by a function of it, and gives the old bits.
        ///
        /// # Safety
        /// The cell is valid and aligned.
        #[inline]
        pub unsafe fn $name(cell: *mut $bits, order: Ordering, new: impl Fn($bits) -> $bits) -> $bits {
            // SAFETY: the caller's promise.
            let cell = unsafe { <$atomic>::from_ptr(cell) };
            // A relaxed update that changes nothing is a load, and leaves the cache line shared.
            let change = |old| Some(new(old)).filter(|&new| new != old || order != Ordering::Relaxed);
            let (Ok(old) | Err(old)) = cell.fetch_update(order, Ordering::Relaxed, change);
            old
        }
    )*};
}

updates! {
    update_u32 u32, AtomicU32;
    update_u64 u64, AtomicU64;
}
