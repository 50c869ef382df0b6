//! Operands, their types, and their codes in an instruction.

use serde::{Deserialize, Serialize};

use crate::GcnTarget;

/// A register or a constant. A wide operand names its first register; the opcode gives the width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operand {
    /// Left out: an unused slot, an absent base or offset, or the result of an atomic that returns nothing.
    #[default]
    Off,
    /// A scalar register. Pairs start at even numbers, and wider tuples at multiples of four.
    Sgpr(u8),
    /// A vector register. On gfx942 tuples start at even numbers.
    Vgpr(u8),
    /// `vcc`, or `vcc_lo` as a 32-bit operand.
    Vcc,
    /// `vcc_hi`.
    VccHi,
    /// `exec`, or `exec_lo` as a 32-bit operand.
    Exec,
    /// `exec_hi`.
    ExecHi,
    /// `m0`.
    M0,
    /// Reads as zero and discards writes. RDNA only.
    Null,
    /// The scalar condition, as a source of 0 or 1.
    Scc,
    /// A trap temporary. gfx1201 passes workgroup ids in numbers 7 and 9.
    Ttmp(u8),
    /// The bits of a value of the operand's [`Type`], zero-extended. The encoder makes it an inline constant
    /// if it can, else the instruction's one literal.
    Constant(u64),
    /// The instruction's literal even if its value could be inline, so that the size is known beforehand.
    Literal(u32),
}

/// What an opcode takes or gives in one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Type {
    /// Half a register. As a result it leaves the other half on RDNA, and clears it on gfx942.
    B16,
    F16,
    B32,
    I32,
    F32,
    /// Its literal is zero-extended.
    B64,
    /// Its literal is sign-extended.
    I64,
    /// Its literal is the high half.
    F64,
    B96,
    B128,
    B256,
    B512,
    F16x2,
    F32x2,
    /// 32 bits of a vector instruction that are never in a vector register.
    Scalar,
    /// A bit a lane, in scalar registers.
    Mask,
    /// A 32-bit offset in vector registers, or a 64-bit address if the scalar base is [`Operand::Off`].
    Address,
    /// A lane's share of a WMMA's factor: 16 halves on gfx1100, and 8 on gfx1201.
    Halves,
    /// As many bytes.
    Bytes,
}

/// The code of the first inline float, and their values in each width: ±0.5, ±1, ±2, ±4 and 1/2π.
const FIRST_FLOAT: u32 = 240;
const HALVES: [u64; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const SINGLES: [u64; 9] = [
    0x3f00_0000,
    0xbf00_0000,
    0x3f80_0000,
    0xbf80_0000,
    0x4000_0000,
    0xc000_0000,
    0x4080_0000,
    0xc080_0000,
    0x3e22_f983,
];
const DOUBLES: [u64; 9] = [
    0x3fe0 << 48,
    0xbfe0 << 48,
    0x3ff0 << 48,
    0xbff0 << 48,
    0x4000 << 48,
    0xc000 << 48,
    0x4010 << 48,
    0xc010 << 48,
    0x3fc4_5f30_6dc9_c882,
];

/// The operand code that stands for the literal after the instruction.
pub(crate) const LITERAL: u32 = 255;
/// The operand code of `v0`.
pub(crate) const FIRST_VGPR: u32 = 256;

impl Type {
    /// How many registers the operand spans. For an [`Address`](Type::Address) that depends on the
    /// instruction: see [`Instruction::source_registers`](crate::Instruction::source_registers).
    pub const fn registers(self, target: GcnTarget) -> u8 {
        match self {
            Type::B64 | Type::I64 | Type::F64 | Type::F32x2 => 2,
            Type::B96 => 3,
            Type::B128 => 4,
            Type::B256 => 8,
            Type::B512 => 16,
            Type::Mask if !target.is_rdna() => 2,
            Type::Halves if matches!(target, GcnTarget::Gfx1100) => 8,
            Type::Halves => 4,
            Type::Bytes => Type::Halves.registers(target) / 2,
            _ => 1,
        }
    }

    /// Whether the operand is half a register.
    pub const fn is_half(self) -> bool {
        matches!(self, Type::B16 | Type::F16)
    }

    /// Whether the `neg` and `abs` modifiers apply.
    pub const fn is_float(self) -> bool {
        matches!(self, Type::F16 | Type::F32 | Type::F64 | Type::F16x2 | Type::F32x2)
    }

    /// Whether a constant costs neither a literal nor a place on the constant bus.
    pub fn is_inline(self, bits: u64) -> bool {
        self.inline_code(bits).is_some()
    }

    /// The 32-bit literal that gives these bits, if there is one.
    pub fn literal(self, bits: u64) -> Option<u32> {
        let literal = if matches!(self, Type::F64) { bits >> 32 } else { bits } as u32;
        (self.literal_value(literal) == bits).then_some(literal)
    }

    pub(crate) fn literal_value(self, literal: u32) -> u64 {
        match self {
            Type::F64 => u64::from(literal) << 32,
            Type::I64 => literal as i32 as u64,
            _ => u64::from(literal) & self.constant_mask(),
        }
    }

    fn constant_mask(self) -> u64 {
        match self {
            Type::B16 | Type::F16 => 0xffff,
            Type::B64 | Type::I64 | Type::F64 | Type::Mask => u64::MAX,
            _ => 0xffff_ffff,
        }
    }

    pub(crate) fn inline_floats(self) -> &'static [u64] {
        match self {
            Type::B16 | Type::Mask => &[],
            Type::F16 | Type::F16x2 => &HALVES,
            Type::B64 | Type::I64 | Type::F64 => &DOUBLES,
            _ => &SINGLES,
        }
    }

    pub(crate) fn inline_code(self, bits: u64) -> Option<u32> {
        let mask = self.constant_mask();
        if bits <= 64 {
            Some(128 + bits as u32)
        } else if bits <= mask && mask - bits < 16 {
            Some(193 + (mask - bits) as u32)
        } else {
            self.inline_floats().iter().position(|&float| float == bits).map(|at| FIRST_FLOAT + at as u32)
        }
    }

    fn inline_value(self, code: u32) -> Option<u64> {
        match code {
            128..=192 => Some(u64::from(code - 128)),
            193..=208 => Some(self.constant_mask() - u64::from(code - 193)),
            _ => self.inline_floats().get(code.checked_sub(FIRST_FLOAT)? as usize).copied(),
        }
    }
}

impl Operand {
    /// A 32-bit integer constant.
    pub const fn int(value: i32) -> Self {
        Operand::Constant(value as u32 as u64)
    }

    /// A 32-bit float constant.
    pub const fn float(value: f32) -> Self {
        Operand::Constant(value.to_bits() as u64)
    }

    /// A register's 9-bit code.
    pub(crate) fn register_code(self, target: GcnTarget) -> Option<u32> {
        Some(match self {
            Operand::Sgpr(n) if (n as u32) < target.sgprs() => n as u32,
            Operand::Vgpr(n) => FIRST_VGPR + n as u32,
            Operand::Vcc => 106,
            Operand::VccHi => 107,
            Operand::Ttmp(n) if n < 16 => 108 + n as u32,
            Operand::M0 => 124 + target.is_rdna() as u32,
            Operand::Null if target.is_rdna() => 124,
            Operand::Exec => 126,
            Operand::ExecHi => 127,
            Operand::Scc => 253,
            _ => return None,
        })
    }

    /// The register or inline constant with a 9-bit code.
    pub(crate) fn from_code(target: GcnTarget, ty: Type, code: u32) -> Option<Self> {
        Some(match code {
            _ if code < target.sgprs() => Operand::Sgpr(code as u8),
            106 => Operand::Vcc,
            107 => Operand::VccHi,
            108..=123 => Operand::Ttmp(code as u8 - 108),
            124 if target.is_rdna() => Operand::Null,
            124 => Operand::M0,
            125 if target.is_rdna() => Operand::M0,
            126 => Operand::Exec,
            127 => Operand::ExecHi,
            253 => Operand::Scc,
            FIRST_VGPR.. => Operand::Vgpr((code - FIRST_VGPR) as u8),
            _ => Operand::Constant(ty.inline_value(code)?),
        })
    }
}
