//! Where each encoding keeps its fields. The encoder packs them by these lists, and the decoder unpacks.

use crate::{Format, GcnTarget};

/// A value in an instruction. Operands are 9-bit codes, of which a narrower field holds the low bits.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    Op,
    Dst0,
    Dst1,
    Src0,
    Src1,
    Src2,
    Immediate,
    Neg,
    Abs,
    NegHi,
    OpSel,
    OpSelHi,
    Clamp,
    Cache,
    /// Which of the address's optional parts are there.
    Mode,
}

/// The value of each [`Slot`].
pub(crate) type Slots = [u32; Slot::Mode as usize + 1];

/// `(slot, at, width, from)`: `width` bits of the instruction from `at` hold those of `slot` from `from`.
type Field = (Slot, u32, u32, u32);

/// An encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Sop1,
    Sopc,
    Sopp,
    Sopk,
    Sop2,
    Smem,
    Vop1,
    Vopc,
    Vop2,
    Vop3p,
    Vop3,
    /// VOP3 with a second, scalar destination.
    Vop3b,
    /// VOP3P with a broadcast in place of the modifiers.
    Mfma,
    Lds,
    Global,
    Scratch,
    Buffer,
}

pub(crate) struct Layout {
    /// The bits of the first word that name the encoding, and their mask.
    pub marker: (u32, u32),
    pub words: usize,
    fields: &'static [Field],
}

impl Encoding {
    /// In the order to try them: the markers of some are special cases of later ones.
    pub const ALL: [Encoding; 15] = {
        use Encoding::*;
        [Sop1, Sopc, Sopp, Sopk, Sop2, Smem, Vop1, Vopc, Vop2, Vop3p, Vop3, Lds, Global, Scratch, Buffer]
    };

    pub fn format(self) -> Format {
        match self {
            Encoding::Sop1 => Format::Sop1,
            Encoding::Sopc => Format::Sopc,
            Encoding::Sopp => Format::Sopp,
            Encoding::Sopk => Format::Sopk,
            Encoding::Sop2 => Format::Sop2,
            Encoding::Smem => Format::Smem,
            Encoding::Vop1 | Encoding::Vopc | Encoding::Vop2 | Encoding::Vop3 | Encoding::Vop3b => {
                Format::Valu
            }
            Encoding::Vop3p | Encoding::Mfma => Format::Packed,
            Encoding::Lds => Format::Lds,
            Encoding::Global => Format::Global,
            Encoding::Scratch => Format::Scratch,
            Encoding::Buffer => Format::Buffer,
        }
    }

    /// What the table adds to the opcode field: the short vector encodings are ranges of VOP3's numbers.
    pub fn first_code(self, target: GcnTarget) -> u32 {
        match self {
            Encoding::Vop2 => 0x100,
            Encoding::Vop1 if target.is_rdna() => 0x180,
            Encoding::Vop1 => 0x140,
            _ => 0,
        }
    }

    /// The short encoding of the vector opcode with this number.
    pub fn short(target: GcnTarget, code: u32) -> Option<Encoding> {
        match code {
            0..0x100 => Some(Encoding::Vopc),
            0x100..0x140 => Some(Encoding::Vop2),
            _ => (code < Encoding::Vop1.first_code(target) + 0x80).then_some(Encoding::Vop1),
        }
    }

    /// Whether this is a vector encoding of one word.
    pub fn is_short(self) -> bool {
        matches!(self, Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc)
    }

    #[rustfmt::skip]
    pub fn layout(self, target: GcnTarget) -> Layout {
        use GcnTarget::*;
        use Slot::*;
        let vop3 = (if target.is_rdna() { 0xd400_0000 } else { 0xd000_0000 }, 0xfc00_0000);
        let segment = if matches!(self, Encoding::Global) { 2 } else { 1 };
        let (marker, words, fields): (_, _, &[Field]) = match (self, target) {
            (Encoding::Sop1, _) => ((0xbe80_0000, 0xff80_0000), 1, &[(Src0, 0, 8, 0), (Op, 8, 8, 0), (Dst0, 16, 7, 0)]),
            (Encoding::Sopc, _) => ((0xbf00_0000, 0xff80_0000), 1, &[(Src0, 0, 8, 0), (Src1, 8, 8, 0), (Op, 16, 7, 0)]),
            (Encoding::Sopp, _) => ((0xbf80_0000, 0xff80_0000), 1, &[(Immediate, 0, 16, 0), (Op, 16, 7, 0)]),
            (Encoding::Sopk, _) => ((0xb000_0000, 0xf000_0000), 1, &[
                (Immediate, 0, 16, 0), (Dst0, 16, 7, 0), (Op, 23, 5, 0),
            ]),
            (Encoding::Sop2, _) => ((0x8000_0000, 0xc000_0000), 1, &[
                (Src0, 0, 8, 0), (Src1, 8, 8, 0), (Dst0, 16, 7, 0), (Op, 23, 7, 0),
            ]),
            (Encoding::Smem, Gfx942) => ((0xc000_0000, 0xfc00_0000), 2, &[
                (Src0, 0, 6, 1), (Dst0, 6, 7, 0), (Mode, 14, 1, 1), (Cache, 16, 1, 0), (Mode, 17, 1, 0),
                (Op, 18, 8, 0), (Immediate, 32, 21, 0), (Src1, 57, 7, 0),
            ]),
            (Encoding::Smem, Gfx1100) => ((0xf400_0000, 0xfc00_0000), 2, &[
                (Src0, 0, 6, 1), (Dst0, 6, 7, 0), (Cache, 13, 1, 2), (Cache, 14, 1, 0), (Op, 18, 8, 0),
                (Immediate, 32, 21, 0), (Src1, 57, 7, 0),
            ]),
            (Encoding::Smem, Gfx1201) => ((0xf400_0000, 0xfc00_0000), 2, &[
                (Src0, 0, 6, 1), (Dst0, 6, 7, 0), (Op, 13, 6, 0), (Cache, 21, 2, 3), (Immediate, 32, 24, 0),
                (Src1, 57, 7, 0),
            ]),
            (Encoding::Vop1, _) => ((0x7e00_0000, 0xfe00_0000), 1, &[(Src0, 0, 9, 0), (Op, 9, 8, 0), (Dst0, 17, 8, 0)]),
            (Encoding::Vopc, _) => ((0x7c00_0000, 0xfe00_0000), 1, &[(Src0, 0, 9, 0), (Src1, 9, 8, 0), (Op, 17, 8, 0)]),
            (Encoding::Vop2, _) => ((0, 0x8000_0000), 1, &[
                (Src0, 0, 9, 0), (Src1, 9, 8, 0), (Dst0, 17, 8, 0), (Op, 25, 6, 0),
            ]),
            (Encoding::Vop3, _) => (vop3, 2, &[
                (Dst0, 0, 8, 0), (Abs, 8, 3, 0), (OpSel, 11, 4, 0), (Clamp, 15, 1, 0), (Op, 16, 10, 0),
                (Src0, 32, 9, 0), (Src1, 41, 9, 0), (Src2, 50, 9, 0), (Neg, 61, 3, 0),
            ]),
            (Encoding::Vop3b, _) => (vop3, 2, &[
                (Dst0, 0, 8, 0), (Dst1, 8, 7, 0), (Clamp, 15, 1, 0), (Op, 16, 10, 0),
                (Src0, 32, 9, 0), (Src1, 41, 9, 0), (Src2, 50, 9, 0), (Neg, 61, 3, 0),
            ]),
            (Encoding::Vop3p, _) => ((if target.is_rdna() { 0xcc00_0000 } else { 0xd380_0000 }, 0xff80_0000), 2, &[
                (Dst0, 0, 8, 0), (NegHi, 8, 3, 0), (OpSel, 11, 3, 0), (OpSelHi, 14, 1, 2), (Clamp, 15, 1, 0),
                (Op, 16, 7, 0), (Src0, 32, 9, 0), (Src1, 41, 9, 0), (Src2, 50, 9, 0), (OpSelHi, 59, 2, 0),
                (Neg, 61, 3, 0),
            ]),
            (Encoding::Mfma, _) => ((0xd380_0000, 0xff80_0000), 2, &[
                (Dst0, 0, 8, 0), (Immediate, 8, 7, 0), (Op, 16, 7, 0), (Src0, 32, 9, 0), (Src1, 41, 9, 0),
                (Src2, 50, 9, 0),
            ]),
            (Encoding::Lds, Gfx942) => ((0xd800_0000, 0xfc00_0000), 2, &[
                (Immediate, 0, 16, 0), (Op, 17, 8, 0), (Src0, 32, 8, 0), (Src1, 40, 8, 0), (Src2, 48, 8, 0),
                (Dst0, 56, 8, 0),
            ]),
            (Encoding::Lds, _) => ((0xd800_0000, 0xfc00_0000), 2, &[
                (Immediate, 0, 16, 0), (Op, 18, 8, 0), (Src0, 32, 8, 0), (Src1, 40, 8, 0), (Src2, 48, 8, 0),
                (Dst0, 56, 8, 0),
            ]),
            (Encoding::Global | Encoding::Scratch, Gfx942) => ((0xdc00_0000 | segment << 14, 0xfc00_c000), 2, &[
                (Immediate, 0, 13, 0), (Mode, 13, 1, 0), (Cache, 16, 2, 0), (Op, 18, 7, 0), (Cache, 25, 1, 2),
                (Src0, 32, 8, 0), (Src2, 40, 8, 0), (Src1, 48, 7, 0), (Dst0, 56, 8, 0),
            ]),
            (Encoding::Global | Encoding::Scratch, Gfx1100) => ((0xdc00_0000 | segment << 16, 0xfc03_0000), 2, &[
                (Immediate, 0, 13, 0), (Cache, 13, 1, 2), (Cache, 14, 2, 0), (Op, 18, 7, 0),
                (Src0, 32, 8, 0), (Src2, 40, 8, 0), (Src1, 48, 7, 0), (Mode, 55, 1, 0), (Dst0, 56, 8, 0),
            ]),
            (Encoding::Global | Encoding::Scratch, Gfx1201) => ((0xec00_0000 | segment << 24, 0xff00_0000), 3, &[
                (Src1, 0, 7, 0), (Op, 14, 8, 0), (Dst0, 32, 8, 0), (Mode, 49, 1, 0), (Cache, 50, 2, 3),
                (Cache, 52, 1, 0), (Src2, 55, 8, 0), (Src0, 64, 8, 0), (Immediate, 72, 24, 0),
            ]),
            (Encoding::Buffer, Gfx942) => ((0xe000_0000, 0xfc00_0000), 2, &[
                (Cache, 14, 1, 0), (Cache, 15, 1, 2), (Op, 18, 7, 0),
            ]),
            (Encoding::Buffer, _) => ((0xe000_0000, 0xfc00_0000), 2, &[(Op, 18, 8, 0)]),
        };
        Layout { marker, words, fields }
    }
}

impl Layout {
    pub fn pack(&self, slots: &Slots) -> u128 {
        let mut bits = self.marker.0 as u128;
        for &(slot, at, width, from) in self.fields {
            bits |= ((slots[slot as usize] >> from & ((1 << width) - 1)) as u128) << at;
        }
        bits
    }

    pub fn unpack(&self, bits: u128) -> Slots {
        let mut slots = Slots::default();
        for &(slot, at, width, from) in self.fields {
            slots[slot as usize] |= ((bits >> at) as u32 & ((1 << width) - 1)) << from;
        }
        slots
    }

    /// The bits of `slot` that the encoding has room for.
    pub fn room(&self, slot: Slot) -> u32 {
        self.unpack(u128::MAX)[slot as usize]
    }
}

/// The code of source 0 that announces an SDWA word.
pub(crate) const SDWA: u32 = 249;
/// The code of source 0 that announces a DPP word.
pub(crate) const DPP: u32 = 250;

/// The code of an absent scalar address.
pub(crate) fn no_scalar_address(target: GcnTarget) -> u32 {
    if target.is_rdna() { 124 } else { 127 }
}
