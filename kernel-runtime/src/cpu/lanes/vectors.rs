//! The vector types and their arithmetic.

use fearless_simd::prelude::*;

use super::Isa;
use super::mask::Mask;

/// Evaluates an expression for each register of some vectors, with their names bound to that register.
macro_rules! each {
    (1, $($vector:ident),* => $result:expr) => {
        [each!(@0, $($vector),* => $result)]
    };
    (2, $($vector:ident),* => $result:expr) => {
        [each!(@0, $($vector),* => $result), each!(@1, $($vector),* => $result)]
    };
    (@$register:tt, $($vector:ident),* => $result:expr) => {{
        $(let $vector = $vector.0[$register];)*
        $result
    }};
}
pub(super) use each;

/// Defines functions that work register by register.
macro_rules! per_register {
    ($count:tt; $($name:ident($($operand:ident),*) = $result:expr;)*) => {
        inlined! {$(
            pub fn $name($($operand: Self),*) -> Self {
                Self(each!($count, $($operand),* => $result))
            }
        )*}
    };
}

macro_rules! vector {
    ($name:ident, $scalar:ty, [$register:ident; $count:tt], $for_mask:ident, $of_mask:ident) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name<S: Isa>(pub(super) [S::$register; $count]);

        impl<S: Isa> $name<S> {
            per_register! { $count;
                add(a, b) = a + b;
                sub(a, b) = a - b;
                mul(a, b) = a * b;
                abs(a) = a.abs();
            }

            vector!(@compare $count, $of_mask, cmp_eq simd_eq, cmp_ne simd_ne, cmp_lt simd_lt, cmp_le simd_le);

            inlined! {
                pub unsafe fn splat(value: $scalar) -> Self {
                    // SAFETY: the same contract.
                    Self([SimdBase::splat(unsafe { S::assumed() }, value); $count])
                }

                pub unsafe fn new<const N: usize>(lanes: [$scalar; N]) -> Self {
                    const { assert!(size_of::<Self>() == N * size_of::<$scalar>()) };
                    // SAFETY: a vector is its lanes and a token of no size, for which the caller vouches.
                    unsafe { (&raw const lanes).cast::<Self>().read_unaligned() }
                }

                /// Reads from memory, since a run of loads is cheaper than a run of extractions. A path that
                /// seldom runs should read an `opaque` copy, or the vector goes to memory on the usual path too.
                pub fn lane(a: &Self, lane: usize) -> $scalar {
                    // SAFETY: a vector is its `WIDTH` lanes.
                    unsafe { std::ptr::from_ref(a).cast::<$scalar>().add(lane % S::WIDTH).read_volatile() }
                }

                /// What `value` gives for each active lane in turn; the others are 0.
                pub fn per_lane(mask: Mask<S>, mut value: impl FnMut(usize) -> $scalar) -> Self {
                    let mut result = Self([SimdBase::splat(mask.0.token(), 0 as $scalar); $count]);
                    let lanes = (&raw mut result).cast::<$scalar>();
                    // SAFETY: a vector is its `WIDTH` lanes, and a mask has no more.
                    Mask::for_each(mask, #[inline(always)] |lane| unsafe { lanes.add(lane).write(value(lane)) });
                    result
                }

                /// Applies a function that has no vector instruction everywhere; LLVM finds those that there are.
                pub fn zip(mut a: Self, b: Self, function: impl Fn($scalar, $scalar) -> $scalar) -> Self {
                    for register in 0..$count {
                        for lane in 0..S::WIDTH / $count {
                            a.0[register][lane] = function(a.0[register][lane], b.0[register][lane]);
                        }
                    }
                    a
                }

                pub fn select(mask: Mask<S>, a: Self, b: Self) -> Self {
                    let mask = (mask.$for_mask(),);
                    Self(each!($count, mask, a, b => mask.select(a, b)))
                }
            }
        }
    };
    (@compare $count:tt, $of_mask:ident, $($name:ident $method:ident),*) => {
        inlined! {$(
            pub fn $name(a: Self, b: Self) -> Mask<S> {
                Mask::$of_mask(each!($count, a, b => a.$method(b)))
            }
        )*}
    };
}

vector!(U32, u32, [u32s; 1], for_single, of_single);
vector!(I32, i32, [i32s; 1], for_single, of_single);
vector!(F32, f32, [f32s; 1], for_single, of_single);
vector!(U64, u64, [u64s; 2], for_double, of_double);
vector!(I64, i64, [i64s; 2], for_double, of_double);
vector!(F64, f64, [f64s; 2], for_double, of_double);

macro_rules! integer {
    ($name:ident, $scalar:ty, $count:tt) => {
        impl<S: Isa> $name<S> {
            per_register! { $count;
                min(a, b) = a.min(b);
                max(a, b) = a.max(b);
                and(a, b) = a & b;
                or(a, b) = a | b;
                xor(a, b) = a ^ b;
                not(a) = !a;
                neg(a) = !a + 1;
                shl(a, b) = a << (b & (<$scalar>::BITS as $scalar - 1));
                shr(a, b) = a >> (b & (<$scalar>::BITS as $scalar - 1));
                count_ones(a) = a.count_ones();
                trailing_zeros(a) = (!a & (a - 1)).count_ones();
                reverse_bits(a) = a.reverse_bits();
            }

            inlined! {
                pub fn shl_by(a: Self, amount: u32) -> Self {
                    Self(each!($count, a => a << (amount % <$scalar>::BITS)))
                }

                pub fn shr_by(a: Self, amount: u32) -> Self {
                    Self(each!($count, a => a >> (amount % <$scalar>::BITS)))
                }

                pub unsafe fn rem_by(a: Self, divisor: $scalar) -> Self {
                    // SAFETY: the same contract.
                    unsafe { Self::sub(a, Self::mul(Self::div_by(a, divisor), Self::splat(divisor))) }
                }

                pub fn sum(a: Self) -> $scalar {
                    each!($count, a => a.reduce_sum()).into_iter().fold(0, <$scalar>::wrapping_add)
                }

                pub fn leading_zeros(a: Self) -> Self {
                    Self::zip(a, a, #[inline(always)] |a, _| a.leading_zeros() as $scalar)
                }
            }
        }
    };
}

integer!(U32, u32, 1);
integer!(I32, i32, 1);
integer!(U64, u64, 2);
integer!(I64, i64, 2);

/// What differs between the 32-bit and the 64-bit integers of one signedness.
macro_rules! division {
    ($single:ident, $double:ident, $word:ty, $scalar:ty, $wider:ty) => {
        impl<S: Isa> $single<S> {
            inlined! {
                pub fn mul_hi(a: Self, b: Self) -> Self {
                    $double::narrow($double::shr_by($double(a.0[0].widening_mul(b.0[0]).into()), 32))
                }

                /// An `f64` quotient of such numbers is never rounded up to a whole number.
                pub fn div(a: Self, b: Self) -> Self {
                    let (a, b) = ($double::to_float(Self::widen(a)), $double::to_float(Self::widen(b)));
                    let quotient = F64::div(a, b);
                    $double::narrow($double(each!(2, quotient => quotient.to_int())))
                }

                pub fn rem(a: Self, b: Self) -> Self {
                    Self::sub(a, Self::mul(Self::div(a, b), b))
                }

                pub unsafe fn div_by(a: Self, divisor: $word) -> Self {
                    // SAFETY: the same contract.
                    $double::narrow(unsafe { $double::div_moderate(Self::widen(a), divisor as f64) })
                }
            }
        }

        impl<S: Isa> $double<S> {
            inlined! {
                /// For lanes of less than 2^49 in magnitude. With a half added, each quotient is further from a whole
                /// number than three roundings can move it.
                unsafe fn div_moderate(a: Self, divisor: f64) -> Self {
                    let a = Self::to_float(a);
                    // SAFETY: the same contract.
                    let (half, inverse) = unsafe { (F64::<S>::splat(0.5), F64::<S>::splat(1.0 / divisor)) };
                    Self(each!(2, a, half, inverse => ((a + half.copysign(a)) * inverse).to_int()))
                }

                pub unsafe fn div_by(a: Self, divisor: $scalar) -> Self {
                    let is_moderate = Mask::<S>::of_double(each!(2, a => (a >> 49).simd_eq(0)));
                    // SAFETY: the same contract.
                    unsafe { if Mask::all(is_moderate) { Self::div_moderate(a, divisor as f64) } else { Self::div(a, Self::splat(divisor)) } }
                }

                pub fn mul_hi(a: Self, b: Self) -> Self {
                    Self::zip(a, b, #[inline(always)] |a, b| ((a as $wider * b as $wider) >> 64) as $scalar)
                }

                pub fn div(a: Self, b: Self) -> Self {
                    let both = Self::or(a, b);
                    if Mask::all(Self::is_small(both)) {
                        return $single::widen($single::div(Self::narrow(a), Self::narrow(b)));
                    }
                    Self::zip(a, b, #[inline(always)] |a, b| a.checked_div(b).unwrap_or(0))
                }

                pub fn rem(a: Self, b: Self) -> Self {
                    Self::sub(a, Self::mul(Self::div(a, b), b))
                }

                /// The lanes in `0..2^31`, which every 32-bit integer holds.
                pub(super) fn is_small(a: Self) -> Mask<S> {
                    Mask::of_double(each!(2, a => (a & !0x7fff_ffff).simd_eq(0)))
                }
            }
        }
    };
}

division!(U32, U64, u32, u64, u128);
division!(I32, I64, i32, i64, i128);

/// The lesser or the greater of two registers that have been through `quiet`. Even the library's precise forms leave open zeros and signalling NaNs.
macro_rules! extreme {
    ($a:ident, $b:ident, $of_numbers:ident, $greater:literal, $beats:ident, $join:tt) => {
        match $a.token().$of_numbers($a, $b, $greater) {
            Some(number) => number,
            None => ($a.$beats($b) | $b.is_nan())
                .select($a, $a.simd_eq($b).select(SimdFloat::from_bits($a.to_bits() $join $b.to_bits()), $b)),
        }
    };
}

macro_rules! float {
    ($name:ident, $count:tt, $of_numbers:ident) => {
        impl<S: Isa> $name<S> {
            per_register! { $count;
                div(a, b) = a / b;
                neg(a) = -a;
                sqrt(a) = a.sqrt();
                floor(a) = a.floor();
                ceil(a) = a.ceil();
                trunc(a) = a.trunc();
                round_even(a) = a.round_ties_even();
                mul_add(a, b, c) = a.mul_add_precise(b, c);
                quiet(a) = a.token().$of_numbers(a, a, false).unwrap_or(a);
                min(a, b) = extreme!(a, b, $of_numbers, false, simd_lt, |);
                max(a, b) = extreme!(a, b, $of_numbers, true, simd_gt, &);
            }
        }
    };
}

float!(F32, 1, extreme);
float!(F64, 2, extreme_wide);
