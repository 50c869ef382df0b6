//! What each integer opcode computes for one lane, or for the scalar unit.

use std::cmp::Ordering;

use super::float;
use crate::{Instruction, Opcode, Type, flag};

/// A function of up to three sources, each zero-extended. The caller cuts the result to its width.
pub(super) type Function = fn(u64, u64, u64, &mut Context) -> u64;

/// A function's other inputs and outputs.
pub(super) struct Context {
    pub lane: u32,
    /// SCC, or this lane's bit of the mask that the instruction reads.
    pub carry: bool,
    /// The new SCC, or this lane's bit of the mask that the instruction writes. If a function leaves it
    /// alone, SCC tells whether the result is not 0.
    pub flag: Option<bool>,
    pub ieee: bool,
    clamp: bool,
    /// The opcode's flags.
    outcomes: u32,
}

impl Context {
    pub fn new(instruction: &Instruction, ieee: bool) -> Self {
        let (clamp, outcomes) = (instruction.modifiers.clamp, instruction.opcode.info().flags);
        Context { lane: 0, carry: false, flag: None, ieee, clamp, outcomes }
    }

    /// Sets the flag, and passes the result on.
    pub fn flagged(&mut self, flag: bool, result: u64) -> u64 {
        self.flag = Some(flag);
        result
    }

    pub fn compared(&mut self, order: Option<Ordering>) -> u64 {
        let outcome = match order {
            Some(Ordering::Less) => flag::LT,
            Some(Ordering::Equal) => flag::EQ,
            Some(Ordering::Greater) => flag::GT,
            None => flag::NAN,
        };
        self.flagged(self.outcomes & outcome != 0, 0)
    }

    /// An exact sum as an integer from `min` to `max`: flags an overflow, and saturates if asked to.
    fn sum(&mut self, exact: i64, min: i64, max: i64) -> u64 {
        let saturated = exact.clamp(min, max);
        self.flagged(saturated != exact, if self.clamp { saturated } else { exact } as u64)
    }

    fn unsigned(&mut self, exact: i64) -> u64 {
        self.sum(exact, 0, u32::MAX.into())
    }

    fn signed(&mut self, exact: i64) -> u64 {
        self.sum(exact, i32::MIN.into(), i32::MAX.into())
    }
}

/// A 32-bit source as a signed number.
pub(super) fn int(bits: u64) -> i64 {
    (bits as i32).into()
}

fn int24(bits: u64) -> i64 {
    (bits << 40) as i64 >> 40
}

fn low_bits(width: u64) -> u64 {
    if width < 64 { (1 << width) - 1 } else { u64::MAX }
}

/// The low `width` bits, sign-extended.
fn signed_field(value: i64, width: u64) -> u64 {
    let unused = 64 - width.min(64);
    if width == 0 { 0 } else { (value << unused >> unused) as u64 }
}

/// A count of bits, or -1 if `value` has none set.
fn position(value: u64, count: u32) -> u64 {
    if value == 0 { u64::MAX } else { count.into() }
}

fn median(a: i64, b: i64, c: i64) -> u64 {
    a.min(b).max(a.max(b).min(c)) as u64
}

/// `v_perm_b32`: each byte of `selectors` picks a byte of `bytes`, a sign, or a constant.
fn permute(bytes: u64, selectors: u64) -> u64 {
    let pick = |selector: u8| match selector {
        0..8 => (bytes >> (8 * selector)) as u8,
        8..12 => (bytes >> (16 * (selector - 8) + 15) & 1) as u8 * 0xff,
        12 => 0,
        _ => 0xff,
    };
    u32::from_le_bytes((selectors as u32).to_le_bytes().map(pick)).into()
}

/// The function of a scalar or vector ALU opcode.
pub(super) fn function(opcode: Opcode) -> Option<Function> {
    if opcode.is(flag::OUTCOMES) {
        return Some(match opcode.info().src[0] {
            Type::I32 => |a, b, _, x| x.compared(int(a).partial_cmp(&int(b))),
            Type::I64 => |a, b, _, x| x.compared((a as i64).partial_cmp(&(b as i64))),
            Type::F32 => |a, b, _, x| x.compared(float::single(a).partial_cmp(&float::single(b))),
            Type::F64 => |a, b, _, x| x.compared(f64::from_bits(a).partial_cmp(&f64::from_bits(b))),
            _ => |a, b, _, x| x.compared(a.partial_cmp(&b)),
        });
    }
    sums(opcode).or_else(|| bitwise(opcode)).or_else(|| float::function(opcode))
}

/// Sums, products, minima and maxima.
fn sums(opcode: Opcode) -> Option<Function> {
    use Opcode::*;
    Some(match opcode {
        SAddU32 | SAddcU32 | VAddU32 | VAddCoU32 | VAddcCoU32 => {
            |a, b, _, x| x.unsigned((a + b + x.carry as u64) as i64)
        }
        SSubU32 | SSubbU32 | VSubU32 | VSubCoU32 | VSubbCoU32 => {
            |a, b, _, x| x.unsigned(a as i64 - b as i64 - x.carry as i64)
        }
        VSubrevU32 | VSubrevCoU32 | VSubbrevCoU32 => {
            |a, b, _, x| x.unsigned(b as i64 - a as i64 - x.carry as i64)
        }
        SAddI32 | SAddkI32 | VAddI32 => |a, b, _, x| x.signed(int(a) + int(b)),
        SSubI32 | VSubI32 => |a, b, _, x| x.signed(int(a) - int(b)),
        VAddU16 => |a, b, _, x| x.sum((a + b) as i64, 0, 0xffff),
        VSubU16 => |a, b, _, x| x.sum(a as i64 - b as i64, 0, 0xffff),
        SAddNcU64 => |a, b, _, _| a.wrapping_add(b),
        SSubNcU64 => |a, b, _, _| a.wrapping_sub(b),
        SLshl1AddU32 => |a, b, _, x| x.unsigned(((a << 1) + b) as i64),
        SLshl2AddU32 => |a, b, _, x| x.unsigned(((a << 2) + b) as i64),
        SLshl3AddU32 => |a, b, _, x| x.unsigned(((a << 3) + b) as i64),
        SLshl4AddU32 => |a, b, _, x| x.unsigned(((a << 4) + b) as i64),
        VAdd3U32 => |a, b, c, _| a + b + c,
        VXadU32 => |a, b, c, _| (a ^ b) + c,
        VLshlAddU32 => |a, b, c, _| (a << (b & 31)) + c,
        VAddLshlU32 => |a, b, c, _| (a + b) << (c & 31),
        // The hardware has only shifts of up to 4, and takes others as 0.
        VLshlAddU64 => |a, b, c, _| (a << if b & 7 > 4 { 0 } else { b & 7 }).wrapping_add(c),
        SAbsI32 => |a, _, _, _| int(a).unsigned_abs(),

        SMulI32 | SMulkI32 | SMulU64 | VMulLoU32 | VMulLoU16 => |a, b, _, _| a.wrapping_mul(b),
        SMulHiU32 | VMulHiU32 => |a, b, _, _| (a * b) >> 32,
        SMulHiI32 | VMulHiI32 => |a, b, _, _| ((int(a) * int(b)) >> 32) as u64,
        VMulU32U24 => |a, b, _, _| (a & 0xff_ffff) * (b & 0xff_ffff),
        VMulI32I24 => |a, b, _, _| (int24(a) * int24(b)) as u64,
        VMulHiU32U24 => |a, b, _, _| ((a & 0xff_ffff) * (b & 0xff_ffff)) >> 32,
        VMulHiI32I24 => |a, b, _, _| ((int24(a) * int24(b)) >> 32) as u64,
        VPkMulLoU16 => |a, b, _, _| (a * b) & 0xffff | ((a >> 16) * (b >> 16)) << 16,
        VMadU16 => |a, b, c, _| a * b + c,
        VMadU32U24 => |a, b, c, _| (a & 0xff_ffff) * (b & 0xff_ffff) + c,
        VMadI32I24 => |a, b, c, _| (int24(a) * int24(b) + int(c)) as u64,
        VMadU64U32 => |a, b, c, x| x.flagged((a * b).checked_add(c).is_none(), (a * b).wrapping_add(c)),
        VMadI64I32 => |a, b, c, x| {
            let exact = (int(a) * int(b)) as i128 + c as i64 as i128;
            x.flagged(exact < 0, exact as u64)
        },

        SMinU32 | VMinU32 => |a, b, _, x| x.flagged(a < b, a.min(b)),
        SMaxU32 | VMaxU32 => |a, b, _, x| x.flagged(a >= b, a.max(b)),
        SMinI32 | VMinI32 => |a, b, _, x| x.flagged(int(a) < int(b), int(a).min(int(b)) as u64),
        SMaxI32 | VMaxI32 => |a, b, _, x| x.flagged(int(a) >= int(b), int(a).max(int(b)) as u64),
        VMin3U32 => |a, b, c, _| a.min(b).min(c),
        VMax3U32 => |a, b, c, _| a.max(b).max(c),
        VMin3I32 => |a, b, c, _| int(a).min(int(b)).min(int(c)) as u64,
        VMax3I32 => |a, b, c, _| int(a).max(int(b)).max(int(c)) as u64,
        VMaxminI32 => |a, b, c, _| int(a).max(int(b)).min(int(c)) as u64,
        VMed3U32 => |a, b, c, _| median(a as i64, b as i64, c as i64),
        VMed3I32 => |a, b, c, _| median(int(a), int(b), int(c)),
        _ => return None,
    })
}

/// Moves, logic, shifts and bit fields.
fn bitwise(opcode: Opcode) -> Option<Function> {
    use Opcode::*;
    Some(match opcode {
        SMovB32 | SMovB64 | SMovkI32 | VMovB16 | VMovB32 | VMovB64 => |a, _, _, _| a,
        SCselectB32 | SCselectB64 => |a, b, _, x| if x.carry { a } else { b },
        VCndmaskB16 | VCndmaskB32 => |a, b, _, x| if x.carry { b } else { a },
        SSextI32I8 => |a, _, _, _| a as i8 as u64,
        SSextI32I16 => |a, _, _, _| a as i16 as u64,
        SPackLlB32B16 | VPackB32F16 => |a, b, _, _| a & 0xffff | b << 16,

        SNotB32 | SNotB64 | VNotB32 => |a, _, _, _| !a,
        SAndB32 | SAndB64 | SAndSaveexecB32 | SAndSaveexecB64 | VAndB16 | VAndB32 => |a, b, _, _| a & b,
        SOrB32 | SOrB64 | SOrSaveexecB32 | SOrSaveexecB64 | VOrB16 | VOrB32 => |a, b, _, _| a | b,
        SXorB32 | SXorB64 | SXorSaveexecB32 | SXorSaveexecB64 | VXorB16 | VXorB32 => |a, b, _, _| a ^ b,
        SAndn2B32 | SAndn2B64 | SAndn2SaveexecB32 | SAndn2SaveexecB64 => |a, b, _, _| a & !b,
        SAndn1SaveexecB32 | SAndn1SaveexecB64 => |a, b, _, _| !a & b,
        SOrn2B32 | SOrn2B64 => |a, b, _, _| a | !b,
        SNandB32 | SNandB64 => |a, b, _, _| !(a & b),
        SNorB32 | SNorB64 => |a, b, _, _| !(a | b),
        SXnorB32 | SXnorB64 | VXnorB32 => |a, b, _, _| !(a ^ b),
        VOr3B32 => |a, b, c, _| a | b | c,
        VXor3B32 => |a, b, c, _| a ^ b ^ c,
        VAndOrB32 => |a, b, c, _| a & b | c,
        VBfiB32 => |a, b, c, _| a & b | !a & c,

        SLshlB32 => |a, b, _, _| a << (b & 31),
        SLshrB32 => |a, b, _, _| a >> (b & 31),
        SAshrI32 => |a, b, _, _| (int(a) >> (b & 31)) as u64,
        SLshlB64 => |a, b, _, _| a << (b & 63),
        SLshrB64 => |a, b, _, _| a >> (b & 63),
        SAshrI64 => |a, b, _, _| (a as i64 >> (b & 63)) as u64,
        VLshlrevB16 => |a, b, _, _| b << (a & 15),
        VLshrrevB16 => |a, b, _, _| b >> (a & 15),
        VAshrrevI16 => |a, b, _, _| (b as i16 >> (a & 15)) as u64,
        VLshlrevB32 => |a, b, _, _| b << (a & 31),
        VLshrrevB32 => |a, b, _, _| b >> (a & 31),
        VAshrrevI32 => |a, b, _, _| (int(b) >> (a & 31)) as u64,
        VLshlrevB64 => |a, b, _, _| b << (a & 63),
        VLshrrevB64 => |a, b, _, _| b >> (a & 63),
        VAshrrevI64 => |a, b, _, _| (b as i64 >> (a & 63)) as u64,
        VLshlOrB32 => |a, b, c, _| a << (b & 31) | c,
        VAlignbitB32 => |a, b, c, _| (a << 32 | b) >> (c & 31),
        VPermB32 => |a, b, c, _| permute(a << 32 | b, c),

        SBfeU32 => |a, b, _, _| a >> (b & 31) & low_bits(b >> 16 & 127),
        SBfeU64 => |a, b, _, _| a >> (b & 63) & low_bits(b >> 16 & 127),
        SBfeI32 => |a, b, _, _| signed_field(int(a) >> (b & 31), b >> 16 & 127),
        SBfeI64 => |a, b, _, _| signed_field(a as i64 >> (b & 63), b >> 16 & 127),
        VBfeU32 => |a, b, c, _| a >> (b & 31) & low_bits(c & 31),
        VBfeI32 => |a, b, c, _| signed_field(int(a) >> (b & 31), c & 31),
        SBfmB32 | VBfmB32 => |a, b, _, _| low_bits(a & 31) << (b & 31),
        SBfmB64 => |a, b, _, _| low_bits(a & 63) << (b & 63),
        SBitset0B32 => |bit, old, _, _| old & !(1 << (bit & 31)),
        SBitset1B32 => |bit, old, _, _| old | 1 << (bit & 31),
        SBitcmp0B32 => |a, b, _, _| !a >> (b & 31) & 1,
        SBitcmp1B32 => |a, b, _, _| a >> (b & 31) & 1,

        SBrevB32 | VBfrevB32 => |a, _, _, _| a.reverse_bits() >> 32,
        SBrevB64 => |a, _, _, _| a.reverse_bits(),
        SBcnt1I32B32 | SBcnt1I32B64 => |a, _, _, _| a.count_ones().into(),
        VBcntU32B32 => |a, b, _, _| a.count_ones() as u64 + b,
        VMbcntLoU32B32 => |a, b, _, x| (a & low_bits(x.lane.into())).count_ones() as u64 + b,
        VMbcntHiU32B32 => |a, b, _, x| (a << 32 & low_bits(x.lane.into())).count_ones() as u64 + b,
        SFf1I32B32 | SFf1I32B64 | VFfblB32 => |a, _, _, _| position(a, a.trailing_zeros()),
        SFlbitI32B32 | VFfbhU32 => |a, _, _, _| position(a, (a as u32).leading_zeros()),
        SFlbitI32B64 => |a, _, _, _| position(a, a.leading_zeros()),
        SFlbitI32 | VFfbhI32 => |a, _, _, _| {
            let differing = (int(a) ^ int(a) >> 31) as u64;
            position(differing, (differing as u32).leading_zeros())
        },
        _ => return None,
    })
}
