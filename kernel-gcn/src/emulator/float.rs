//! What each float opcode computes.

use std::f64::consts::TAU;

use half::f16;

use super::arithmetic::{Function, int};
use crate::{Opcode, Type};

/// Defines what `f32` and `f64` share, on their bits. `$scale` is the power of two by which the division
/// helpers scale, and `$spread` the difference of exponents from which a quotient is near overflow.
macro_rules! precision {
    ($module:ident, $float:ident, $bits:ident, scale: $scale:literal, spread: $spread:literal) => {
        mod $module {
            use super::super::arithmetic::Context;

            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            const BIAS: i32 = $float::MAX_EXP - 1;
            const QUIET: u64 = 1 << (FRACTION_BITS - 1);

            pub fn value(bits: u64) -> $float {
                $float::from_bits(bits as $bits)
            }

            pub fn bits(value: $float) -> u64 {
                value.to_bits() as u64
            }

            pub fn fma(a: u64, b: u64, c: u64, _: &mut Context) -> u64 {
                bits(value(a).mul_add(value(b), value(c)))
            }

            /// The biased exponent.
            fn exponent(value: $float) -> i32 {
                (bits(value.abs()) >> FRACTION_BITS) as i32
            }

            fn power_of_two(exponent: i32) -> $float {
                value(((exponent + BIAS) as u64) << FRACTION_BITS)
            }

            fn is_signalling(bits: u64) -> bool {
                value(bits).is_nan() && bits & QUIET == 0
            }

            /// The lesser operand, or the greater one. A NaN gives the other, and -0 is less than +0.
            pub fn extreme(a: u64, b: u64, greater: bool, context: &Context) -> u64 {
                match [a, b].into_iter().find(|&bits| is_signalling(bits)) {
                    Some(signalling) if context.ieee => signalling | QUIET,
                    _ if value(a).is_nan() => b,
                    _ if value(b).is_nan() || value(a).total_cmp(&value(b)).is_gt() == greater => a,
                    _ => b,
                }
            }

            /// Whether the bit of `classes` for the operand's class is set.
            pub fn class(a: u64, classes: u64, _: u64, context: &mut Context) -> u64 {
                let number = value(a);
                let size = number.is_infinite() as u32 * 3
                    + number.is_normal() as u32 * 2
                    + number.is_subnormal() as u32;
                let class = match () {
                    _ if number.is_nan() => !is_signalling(a) as u32,
                    _ if number.is_sign_negative() => 5 - size,
                    _ => 6 + size,
                };
                context.flagged(classes >> class & 1 != 0, 0)
            }

            /// A fraction from 0.5 up to 1, and the power of two that restores the number.
            pub fn frexp(a: u64) -> (u64, i32) {
                let lift = if value(a).is_subnormal() { $scale } else { 0 };
                let normal = value(a) * power_of_two(lift);
                if !normal.is_normal() {
                    return (a, 0);
                }
                let shift = exponent(normal) - (BIAS - 1);
                (bits(normal).wrapping_add_signed(-(shift as i64) << FRACTION_BITS), shift - lift)
            }

            pub fn ldexp(a: u64, shift: u64, _: u64, _: &mut Context) -> u64 {
                let (fraction, own) = frexp(a);
                let shift = own.saturating_add(shift as i32).clamp(4 - 2 * BIAS, 2 * BIAS);
                // The first product is exact, so only the second rounds.
                bits(value(fraction) * power_of_two(shift / 2) * power_of_two(shift - shift / 2))
            }

            pub fn fract(a: u64, _: u64, _: u64, _: &mut Context) -> u64 {
                let fraction = value(a) - value(a).floor();
                bits(if fraction == 1.0 { fraction.next_down() } else { fraction })
            }

            /// Scales the numerator or the denominator, whichever `a` is, so that no step of a division
            /// under- or overflows. Flags a quotient that must be scaled back.
            pub fn div_scale(a: u64, denominator: u64, numerator: u64, context: &mut Context) -> u64 {
                let (d, n) = (value(denominator), value(numerator));
                let tiny = |value: $float| value.abs() < $float::MIN_POSITIVE;
                let [d_shift, n_shift] = match () {
                    _ if d == 0.0 || n == 0.0 => return context.flagged(false, bits($float::NAN)),
                    _ if exponent(n) - exponent(d) >= $spread => [$scale, 0],
                    _ if tiny(d) => [$scale, $scale],
                    _ if tiny(1.0 / d) && tiny(n / d) => [-$scale, 0],
                    _ if tiny(1.0 / d) => [-$scale, -$scale],
                    _ if tiny(n / d) => [0, $scale],
                    _ if exponent(n) <= FRACTION_BITS as i32 + 1 => [$scale, $scale],
                    _ => [0, 0],
                };
                let shift = if a == denominator { d_shift } else { n_shift };
                context.flagged(d_shift != n_shift, bits(value(a) * power_of_two(shift)))
            }

            /// A fused multiply-add that also undoes `div_scale`, rounding once.
            pub fn div_fmas(a: u64, b: u64, c: u64, context: &mut Context) -> u64 {
                let [a, b, c] = [a, b, c].map(value);
                let sum = a.mul_add(b, c);
                if !context.carry {
                    return bits(sum);
                }
                let factor = power_of_two(if exponent(c) > BIAS { $scale } else { -$scale });
                // If `sum` lies halfway between two subnormal results, its own rounding error decides.
                let halfway = 2.0 * (sum - sum * factor / factor).abs() == value(1) / factor;
                let error = if halfway && factor < 1.0 { a.mul_add(b, c - sum) } else { 0.0 };
                let nudged = if error > 0.0 {
                    sum.next_up()
                } else if error < 0.0 {
                    sum.next_down()
                } else {
                    sum
                };
                bits(nudged * factor)
            }

            /// Gives a quotient its sign, and deals with zeros, infinities and NaNs.
            pub fn div_fixup(quotient: u64, denominator: u64, numerator: u64, _: &mut Context) -> u64 {
                let [q, d, n] = [quotient, denominator, numerator].map(value);
                let size = match () {
                    _ if d == 0.0 || n == 0.0 || !d.is_finite() || !n.is_finite() => return bits(n / d),
                    _ if exponent(n) - exponent(d) < -(BIAS + FRACTION_BITS as i32) => 0.0,
                    _ if !q.is_finite() => $float::INFINITY,
                    _ => q.abs(),
                };
                bits(if d.is_sign_negative() == n.is_sign_negative() { size } else { -size })
            }
        }
    };
}

precision!(b32, f32, u32, scale: 64, spread: 96);
precision!(b64, f64, u64, scale: 128, spread: 768);

pub(super) use b32::value as single;
use b64::value as double;

fn half(bits: u64) -> f32 {
    f16::from_bits(bits as u16).to_f32()
}

fn to_half(value: f32) -> u64 {
    f16::from_f32(value).to_bits().into()
}

/// A function of the transcendental unit, which flushes subnormals on the way in and out.
fn transcendental(a: u64, function: fn(f64) -> f64) -> u64 {
    let flush = |value: f32| if value.is_subnormal() { 0f32.copysign(value) } else { value };
    b32::bits(flush(function(flush(single(a)).into()) as f32))
}

/// Cuts a root to the bits of an `f32`. AMD promises no more of it, and code must refine it.
fn coarse(root: f64) -> f64 {
    if root.is_normal() { double(root.to_bits() >> 29 << 29) } else { root }
}

pub(super) fn clamp_to_unit(ty: Type, bits: u64) -> u64 {
    let clamp = |value: f64| if value > 0.0 { value.min(1.0) } else { 0.0 };
    if ty == Type::F64 { clamp(double(bits)).to_bits() } else { b32::bits(clamp(single(bits).into()) as f32) }
}

pub(super) fn function(opcode: Opcode) -> Option<Function> {
    use Opcode::*;
    Some(match opcode {
        SAddF32 | VAddF32 => |a, b, _, _| b32::bits(single(a) + single(b)),
        SSubF32 | VSubF32 => |a, b, _, _| b32::bits(single(a) - single(b)),
        VSubrevF32 => |a, b, _, _| b32::bits(single(b) - single(a)),
        SMulF32 | VMulF32 => |a, b, _, _| b32::bits(single(a) * single(b)),
        SFmacF32 | SFmaakF32 | SFmamkF32 | VFmaF32 | VFmacF32 | VFmaakF32 | VFmamkF32 => b32::fma,
        SMinF32 | VMinF32 => |a, b, _, x| b32::extreme(a, b, false, x),
        SMaxF32 | VMaxF32 => |a, b, _, x| b32::extreme(a, b, true, x),
        VMin3F32 => |a, b, c, x| b32::extreme(b32::extreme(a, b, false, x), c, false, x),
        VMax3F32 => |a, b, c, x| b32::extreme(b32::extreme(a, b, true, x), c, true, x),
        VMaxminF32 => |a, b, c, x| b32::extreme(b32::extreme(a, b, true, x), c, false, x),
        VMinmaxF32 => |a, b, c, x| b32::extreme(b32::extreme(a, b, false, x), c, true, x),
        SFloorF32 | VFloorF32 => |a, _, _, _| b32::bits(single(a).floor()),
        SCeilF32 | VCeilF32 => |a, _, _, _| b32::bits(single(a).ceil()),
        STruncF32 | VTruncF32 => |a, _, _, _| b32::bits(single(a).trunc()),
        SRndneF32 | VRndneF32 => |a, _, _, _| b32::bits(single(a).round_ties_even()),
        VFractF32 => b32::fract,
        VFrexpMantF32 => |a, _, _, _| b32::frexp(a).0,
        VFrexpExpI32F32 => |a, _, _, _| b32::frexp(a).1 as u64,
        VLdexpF32 => b32::ldexp,
        VCmpClassF32 | VCmpxClassF32 => b32::class,
        VDivScaleF32 => b32::div_scale,
        VDivFmasF32 => b32::div_fmas,
        VDivFixupF32 => b32::div_fixup,

        VRcpF32 | VRcpIflagF32 | VSRcpF32 => |a, _, _, _| transcendental(a, f64::recip),
        VRsqF32 | VSRsqF32 => |a, _, _, _| transcendental(a, |value| value.sqrt().recip()),
        VSqrtF32 | VSSqrtF32 => |a, _, _, _| transcendental(a, |value| coarse(value.sqrt())),
        VExpF32 | VSExpF32 => |a, _, _, _| transcendental(a, f64::exp2),
        VLogF32 | VSLogF32 => |a, _, _, _| transcendental(a, f64::log2),
        VSinF32 => |a, _, _, _| b32::bits((f64::from(single(a)).fract() * TAU).sin() as f32),
        VCosF32 => |a, _, _, _| b32::bits((f64::from(single(a)).fract() * TAU).cos() as f32),

        VAddF64 => |a, b, _, _| b64::bits(double(a) + double(b)),
        VMulF64 => |a, b, _, _| b64::bits(double(a) * double(b)),
        VFmaF64 | VFmacF64 => b64::fma,
        VMinF64 => |a, b, _, x| b64::extreme(a, b, false, x),
        VMaxF64 => |a, b, _, x| b64::extreme(a, b, true, x),
        VFloorF64 => |a, _, _, _| b64::bits(double(a).floor()),
        VCeilF64 => |a, _, _, _| b64::bits(double(a).ceil()),
        VTruncF64 => |a, _, _, _| b64::bits(double(a).trunc()),
        VRndneF64 => |a, _, _, _| b64::bits(double(a).round_ties_even()),
        VFractF64 => b64::fract,
        VFrexpMantF64 => |a, _, _, _| b64::frexp(a).0,
        VFrexpExpI32F64 => |a, _, _, _| b64::frexp(a).1 as u64,
        VLdexpF64 => b64::ldexp,
        VCmpClassF64 | VCmpxClassF64 => b64::class,
        VDivScaleF64 => b64::div_scale,
        VDivFmasF64 => b64::div_fmas,
        VDivFixupF64 => b64::div_fixup,
        VRcpF64 => |a, _, _, _| b64::bits(double(a).recip()),
        VRsqF64 => |a, _, _, _| b64::bits(coarse(double(a).sqrt().recip())),
        VSqrtF64 => |a, _, _, _| b64::bits(coarse(double(a).sqrt())),

        VAddF16 => |a, b, _, _| to_half(half(a) + half(b)),
        VSubF16 => |a, b, _, _| to_half(half(a) - half(b)),
        VMulF16 => |a, b, _, _| to_half(half(a) * half(b)),
        VDot2F32F16 | VDot2cF32F16 => {
            |a, b, c, _| b32::bits(single(c) + half(a) * half(b) + half(a >> 16) * half(b >> 16))
        }

        SCvtF32I32 | VCvtF32I32 => |a, _, _, _| b32::bits(int(a) as f32),
        SCvtF32U32 | VCvtF32U32 => |a, _, _, _| b32::bits(a as f32),
        SCvtI32F32 | VCvtI32F32 => |a, _, _, _| single(a) as i32 as u64,
        SCvtU32F32 | VCvtU32F32 => |a, _, _, _| (single(a) as u32).into(),
        VCvtF32Ubyte0 => |a, _, _, _| b32::bits((a as u8).into()),
        VCvtF32Ubyte1 => |a, _, _, _| b32::bits(((a >> 8) as u8).into()),
        VCvtF32Ubyte2 => |a, _, _, _| b32::bits(((a >> 16) as u8).into()),
        VCvtF32Ubyte3 => |a, _, _, _| b32::bits(((a >> 24) as u8).into()),
        VCvtF64I32 => |a, _, _, _| b64::bits(int(a) as f64),
        VCvtF64U32 => |a, _, _, _| b64::bits(a as f64),
        VCvtI32F64 => |a, _, _, _| double(a) as i32 as u64,
        VCvtU32F64 => |a, _, _, _| (double(a) as u32).into(),
        VCvtF32F64 => |a, _, _, _| b32::bits(double(a) as f32),
        VCvtF64F32 => |a, _, _, _| b64::bits(single(a).into()),
        SCvtF16F32 | VCvtF16F32 => |a, _, _, _| to_half(single(a)),
        SCvtF32F16 | VCvtF32F16 => |a, _, _, _| b32::bits(half(a)),
        _ => return None,
    })
}
