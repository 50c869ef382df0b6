//! Conversions between vector types. The code generator composes Rust's casts from these steps.

use fearless_simd::prelude::*;

use super::Isa;
use super::mask::Mask;
use super::vectors::*;

macro_rules! sizes {
    ($($single:ident $double:ident),*) => {$(
        impl<S: Isa> $single<S> {
            inlined! {
                pub fn widen(a: Self) -> $double<S> {
                    $double(a.0[0].widen().into())
                }
            }
        }

        impl<S: Isa> $double<S> {
            inlined! {
                pub fn narrow(a: Self) -> $single<S> {
                    $single([a.0[0].narrow(a.0[1])])
                }
            }
        }
    )*};
}

sizes!(U32 U64, I32 I64, F32 F64);

macro_rules! bits {
    ($count:tt, $bits:ident: $($name:ident)*) => {$(
        impl<S: Isa> $name<S> {
            inlined! {
                pub fn to_bits(a: Self) -> $bits<S> {
                    $bits(each!($count, a => a.bitcast()))
                }

                pub fn from_bits(a: $bits<S>) -> Self {
                    Self(each!($count, a => a.bitcast()))
                }
            }
        }
    )*};
}

bits!(1, U32: I32 F32);
bits!(2, U64: I64 F64);

macro_rules! floats {
    ($count:tt, $float:ident: $($integer:ident)*) => {$(
        impl<S: Isa> $integer<S> {
            inlined! {
                pub fn to_float(a: Self) -> $float<S> {
                    $float(each!($count, a => a.to_float()))
                }

                /// Saturates, and gives 0 for a NaN.
                pub fn from_float(a: $float<S>) -> Self {
                    Self(each!($count, a => a.to_int_precise()))
                }
            }
        }
    )*};
}

floats!(1, F32: U32 I32);
floats!(2, F64: U64 I64);

macro_rules! double_to_single {
    ($($integer:ident)*) => {$(
        impl<S: Isa> $integer<S> {
            inlined! {
                /// Going through `f64` would round twice.
                pub fn to_f32(a: Self) -> F32<S> {
                    if Mask::all(Self::is_small(a)) {
                        return I32::to_float(I32([Self::narrow(a).0[0].bitcast()]));
                    }
                    let bits = Self::zip(a, a, #[inline(always)] |a, _| (a as f32).to_bits().into());
                    F32([Self::narrow(bits).0[0].bitcast()])
                }
            }
        }
    )*};
}

double_to_single!(U64 I64);

impl<S: Isa> F32<S> {
    inlined! {
        pub fn from_f16(a: U32<S>) -> Self {
            F32([a.0[0].token().f16_to_f32(a.0[0])])
        }

        pub fn to_f16(a: Self) -> U32<S> {
            U32([a.0[0].token().f32_to_f16(a.0[0])])
        }
    }
}

impl<S: Isa> crate::cpu::product::Floats for F32<S> {
    const LANES: usize = S::WIDTH;

    inlined! {
        unsafe fn splat(value: f32) -> Self {
            // SAFETY: the same contract.
            unsafe { F32::splat(value) }
        }

        unsafe fn load_f16(at: *const u16) -> Self {
            // SAFETY: the same contract.
            F32::from_f16(U32([unsafe { S::assumed().load(at) }]))
        }

        fn multiply_add(a: Self, b: Self, c: Self) -> Self {
            F32::mul_add(a, b, c)
        }
    }
}
