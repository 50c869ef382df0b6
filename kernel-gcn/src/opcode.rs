//! What the opcode table says of each opcode.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::table::{NO, TABLE};
use crate::{GcnTarget, Opcode, Type};

/// A family of encodings. It also fixes the order of an [`Instruction`](crate::Instruction)'s operands,
/// which is that of the assembly text unless stated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Scalar, with one source.
    Sop1,
    /// Scalar, with two sources.
    Sop2,
    /// Scalar, with a register and a 16-bit immediate.
    Sopk,
    /// A scalar comparison.
    Sopc,
    /// Program control, with a 16-bit immediate. That of a branch counts words from the next instruction.
    Sopp,
    /// A scalar load. Sources: the base address, and an offset register or `Off`.
    Smem,
    /// VOP1, VOP2, VOPC and VOP3. Carries, select masks and comparison results are explicit operands; the
    /// short form needs them to be `Vcc`.
    Valu,
    /// VOP3P.
    Packed,
    /// LDS. Sources: the address, then the data.
    Lds,
    /// Global memory. Sources: the vector address, the scalar base or `Off`, then the data.
    Global,
    /// Scratch memory. Sources: the vector offset or `Off`, the scalar offset or `Off`, then the data.
    Scratch,
    /// Cache control before gfx1201.
    Buffer,
}

/// Facts about an opcode, as bits for [`Opcode::is`].
pub mod flag {
    /// The first two sources may swap.
    pub const COMMUTES: u32 = 1 << 0;
    /// Reads SCC.
    pub const USES_SCC: u32 = 1 << 1;
    /// Writes SCC.
    pub const SETS_SCC: u32 = 1 << 2;
    /// Reads VCC without naming it.
    pub const USES_VCC: u32 = 1 << 3;
    /// A scalar instruction that reads EXEC without naming it, as all vector instructions do.
    pub const USES_EXEC: u32 = 1 << 4;
    /// Writes EXEC without naming it.
    pub const SETS_EXEC: u32 = 1 << 5;
    /// Also reads its first destination, or keeps a part of it.
    pub const READS_DST: u32 = 1 << 6;
    /// Runs on the transcendental unit.
    pub const TRANSCENDENTAL: u32 = 1 << 7;
    /// A dot product, which has hazards of its own on gfx942.
    pub const DOT: u32 = 1 << 8;
    /// Moves data between lanes.
    pub const LANES: u32 = 1 << 9;
    /// Reads memory. Atomics both load and store.
    pub const LOAD: u32 = 1 << 10;
    /// Writes memory.
    pub const STORE: u32 = 1 << 11;
    /// An LDS access whose immediate is `offset0 | offset1 << 8`, in elements.
    pub const TWO_ADDRESSES: u32 = 1 << 12;
    /// A relative branch.
    pub const BRANCH: u32 = 1 << 13;
    /// Another [`Sopp`](super::Format::Sopp) opcode whose immediate has a meaning.
    pub const IMMEDIATE: u32 = 1 << 14;
    /// Has no VOP3 form.
    pub const SHORT_ONLY: u32 = 1 << 15;
    /// Source 1 is always the literal.
    pub const LITERAL_1: u32 = 1 << 16;
    /// Source 2 is always the literal.
    pub const LITERAL_2: u32 = 1 << 17;
    /// A comparison that holds when the first source is less.
    pub const LT: u32 = 1 << 18;
    /// A comparison that holds when the sources are equal.
    pub const EQ: u32 = 1 << 19;
    /// A comparison that holds when the first source is greater.
    pub const GT: u32 = 1 << 20;
    /// A comparison that holds when a source is a NaN.
    pub const NAN: u32 = 1 << 21;
    /// An integer opcode that takes `clamp`.
    pub const SATURATES: u32 = 1 << 22;
    /// A product of matrices that the whole wave holds. An MFMA (gfx942) ignores EXEC, and has a
    /// [`Broadcast`](crate::Broadcast) as its immediate. A WMMA (RDNA) needs every lane active.
    pub const MATRIX: u32 = 1 << 23;
    /// The outcomes of a comparison.
    pub const OUTCOMES: u32 = LT | EQ | GT | NAN;
}

/// A row of the opcode table.
#[derive(Debug)]
pub struct OpcodeInfo {
    /// The family of encodings.
    pub format: Format,
    /// The destinations' types.
    pub dst: &'static [Type],
    /// The sources' types.
    pub src: &'static [Type],
    /// The [`flag`]s.
    pub flags: u32,
    /// The number on each target. [`Format::Valu`] opcodes have the number of their VOP3 form.
    pub(crate) codes: [u16; 3],
    /// The mnemonic on each target, with spaces between. The last one serves the later targets.
    pub(crate) mnemonics: &'static str,
}

impl Opcode {
    /// The opcode's row in the table.
    pub fn info(self) -> &'static OpcodeInfo {
        &TABLE[self as usize]
    }

    /// Whether the opcode has any of these [`flag`]s.
    pub fn is(self, flags: u32) -> bool {
        TABLE[self as usize].flags & flags != 0
    }

    /// Whether `target` has the opcode.
    pub fn exists(self, target: GcnTarget) -> bool {
        TABLE[self as usize].codes[target as usize] != NO
    }

    /// Whether this is a vector ALU opcode.
    pub fn is_valu(self) -> bool {
        matches!(self.info().format, Format::Valu | Format::Packed)
    }

    /// Whether this is a scalar ALU opcode.
    pub fn is_salu(self) -> bool {
        matches!(self.info().format, Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc)
    }

    /// Whether this is a vector memory opcode: global, scratch or cache control.
    pub fn is_vmem(self) -> bool {
        matches!(self.info().format, Format::Global | Format::Scratch | Format::Buffer)
    }

    /// The name in LLVM's assembly, without a suffix such as `_e32`.
    pub fn mnemonic(self, target: GcnTarget) -> &'static str {
        self.info().mnemonics.split(' ').take(target as usize + 1).last().unwrap_or_default()
    }

    /// The values that [`Instruction::immediate`](crate::Instruction::immediate) may have.
    pub fn immediate_range(self, target: GcnTarget) -> RangeInclusive<i32> {
        let newest = target == GcnTarget::Gfx1201;
        match self.info().format {
            Format::Sopp if self.is(flag::BRANCH) => -0x8000..=0x7fff,
            Format::Sopp if self.is(flag::IMMEDIATE) => 0..=0xffff,
            Format::Sopk if matches!(self.info().src, [Type::B32]) => 0..=0xffff,
            Format::Sopk => -0x8000..=0x7fff,
            Format::Packed if self.is(flag::MATRIX) && !target.is_rdna() => 0..=0x7f,
            Format::Lds => 0..=0xffff,
            Format::Smem => 0..=if newest { 0x7f_ffff } else { 0xf_ffff },
            Format::Global | Format::Scratch if self.is(flag::LOAD | flag::STORE) => {
                if newest {
                    -0x80_0000..=0x7f_ffff
                } else {
                    -0x1000..=0xfff
                }
            }
            _ => 0..=0,
        }
    }

    /// The opcode with a number in a format.
    pub(crate) fn from_code(target: GcnTarget, format: Format, code: u32) -> Option<Opcode> {
        static BY_CODE: LazyLock<FxHashMap<(GcnTarget, Format, u32), Opcode>> = LazyLock::new(|| {
            let on = |target| Opcode::ALL.iter().filter(move |opcode| opcode.exists(target));
            let key = |target, opcode: Opcode| (target, opcode.info().format, opcode.code(target));
            let entries = |target| on(target).map(move |&opcode| (key(target, opcode), opcode));
            GcnTarget::ALL.into_iter().flat_map(entries).collect()
        });
        BY_CODE.get(&(target, format, code)).copied()
    }

    pub(crate) fn code(self, target: GcnTarget) -> u32 {
        self.info().codes[target as usize] as u32
    }
}

// By hand, as the first mnemonic: a derive over so many variants would slow every user's build.
impl Serialize for Opcode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.mnemonic(GcnTarget::Gfx942))
    }
}

impl<'de> Deserialize<'de> for Opcode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let found = Opcode::ALL.iter().find(|opcode| opcode.mnemonic(GcnTarget::Gfx942) == name);
        found.copied().ok_or_else(|| de::Error::custom(format_args!("unknown opcode `{name}`")))
    }
}
