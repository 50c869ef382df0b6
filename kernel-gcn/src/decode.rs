//! The decoder. It accepts exactly what the encoder makes: each result is encoded again and compared.

use std::fmt;

use crate::layout::{DPP, Encoding, SDWA, Slot, Slots, no_scalar_address};
use crate::operand::{FIRST_VGPR, LITERAL};
use crate::{Dpp, DppControl, Dual, GcnTarget, Instruction, Opcode, Operand, Sdwa, Type, dual, flag};

/// What the hardware issues at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decoded {
    /// One operation.
    Single(Instruction),
    /// Two.
    Dual(Dual),
}

impl Decoded {
    /// The one or two operations.
    pub fn instructions(&self) -> &[Instruction] {
        match self {
            Decoded::Single(instruction) => std::slice::from_ref(instruction),
            Decoded::Dual(dual) => dual.halves(),
        }
    }
}

/// Bytes that are not an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError {
    /// They end too soon.
    Truncated,
    /// The instruction that starts with this word has an opcode, operand or modifier that is not known.
    Unknown(u32),
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            DecodeError::Truncated => f.write_str("the code ends inside an instruction"),
            DecodeError::Unknown(word) => write!(f, "unknown instruction {word:#010x}"),
        }
    }
}

impl std::error::Error for DecodeError {}

/// The instruction at the start of `code`, and its size in bytes.
pub fn decode(target: GcnTarget, code: &[u8]) -> Result<(Decoded, usize), DecodeError> {
    let mut padded = [0; 16];
    let present = code.len().min(padded.len());
    padded[..present].copy_from_slice(&code[..present]);
    let bits = u128::from_le_bytes(padded);
    let unknown = if present < 4 { DecodeError::Truncated } else { DecodeError::Unknown(bits as u32) };
    let marked = |(marker, mask)| bits as u32 & mask == marker;

    let (decoded, words) = if target.is_rdna() && marked(dual::MARKER) {
        let dual = Dual::decode(target, bits).ok_or(unknown)?;
        (Decoded::Dual(dual), dual.words())
    } else {
        let encoding = Encoding::ALL.into_iter().find(|encoding| marked(encoding.layout(target).marker));
        let instruction = single(target, encoding.ok_or(unknown)?, bits).ok_or(unknown)?;
        (Decoded::Single(instruction), instruction.words(target))
    };
    let words = words.map_err(|_| unknown)?;
    let size = 4 * words.count;
    if size > present {
        return Err(DecodeError::Truncated);
    }
    if words.bits.to_le_bytes()[..size] == padded[..size] { Ok((decoded, size)) } else { Err(unknown) }
}

fn single(target: GcnTarget, mut encoding: Encoding, bits: u128) -> Option<Instruction> {
    let code = encoding.layout(target).unpack(bits)[Slot::Op as usize] + encoding.first_code(target);
    let opcode = Opcode::from_code(target, encoding.format(), code)?;
    let info = opcode.info();
    if encoding == Encoding::Vop3 && info.dst.len() == 2 {
        encoding = Encoding::Vop3b;
    } else if opcode.is(flag::MATRIX) && !target.is_rdna() {
        encoding = Encoding::Mfma;
    }
    let layout = encoding.layout(target);
    let mut slots = layout.unpack(bits);
    let extension = (bits >> (32 * layout.words)) as u32;

    let mut instruction = Instruction::new(opcode, &[], &[]);
    let unused = layout.room(Slot::Immediate).leading_zeros() % 32;
    let immediate = slots[Slot::Immediate as usize];
    let signed = *opcode.immediate_range(target).start() < 0;
    instruction.immediate = if signed { (immediate as i32) << unused >> unused } else { immediate as i32 };
    let modifiers = &mut instruction.modifiers;
    [modifiers.neg, modifiers.abs, modifiers.neg_hi, modifiers.op_sel, modifiers.cache] =
        [Slot::Neg, Slot::Abs, Slot::NegHi, Slot::OpSel, Slot::Cache].map(|slot| slots[slot as usize] as u8);
    modifiers.clamp = slots[Slot::Clamp as usize] != 0;
    if encoding == Encoding::Vop3p {
        modifiers.high_from_low = !slots[Slot::OpSelHi as usize] as u8 & 7;
    }

    if opcode.is_valu() {
        instruction.complete_vector_codes(target, encoding, &mut slots, extension)?;
    } else if encoding == Encoding::Sopk {
        slots[Slot::Src0 as usize] = slots[Slot::Dst0 as usize];
    } else if encoding == Encoding::Smem && !target.is_rdna() && slots[Slot::Mode as usize] == 0 {
        slots[Slot::Src1 as usize] = std::mem::take(&mut instruction.immediate) as u32 & 0x7f;
    } else if opcode.is_vmem() || encoding == Encoding::Lds {
        for slot in [Slot::Dst0, Slot::Src0, Slot::Src2] {
            slots[slot as usize] += FIRST_VGPR;
        }
        slots[Slot::Src1 as usize] += if encoding == Encoding::Lds { FIRST_VGPR } else { 0 };
    }
    for (n, slot) in [Slot::Dst0, Slot::Dst1].into_iter().enumerate().take(info.dst.len()) {
        instruction.dst[n] = Operand::from_code(target, info.dst[n], slots[slot as usize])?;
    }
    let sources = [Slot::Src0, Slot::Src1, Slot::Src2].map(|slot| slots[slot as usize]);
    instruction.set_sources(target, sources, extension)?;
    instruction.drop_absent_operands(target, encoding, &slots);
    instruction.modifiers.long = !encoding.is_short() && instruction.is_short(target);
    Some(instruction)
}

impl Instruction {
    /// Makes whole 9-bit codes of a vector instruction's operand fields, and reads its DPP or SDWA word.
    fn complete_vector_codes(
        &mut self,
        target: GcnTarget,
        encoding: Encoding,
        slots: &mut Slots,
        word: u32,
    ) -> Option<()> {
        let (info, modifiers) = (self.opcode.info(), &mut self.modifiers);
        let bit = |at: u32| (word >> at & 1) as u8;
        if !matches!(info.dst, [Type::Mask | Type::Scalar]) {
            slots[Slot::Dst0 as usize] += FIRST_VGPR;
        }
        if encoding.is_short() {
            let vcc = Operand::Vcc.register_code(target)?;
            slots[Slot::Src1 as usize] += FIRST_VGPR;
            slots[Slot::Src2 as usize] = vcc;
            slots[if encoding == Encoding::Vopc { Slot::Dst0 } else { Slot::Dst1 } as usize] = vcc;
        }
        if slots[Slot::Src0 as usize] == DPP {
            let control = DppControl::from_code(target, word >> 8 & 0x1ff)?;
            let (row_mask, bank_mask) = ((word >> 28) as u8, (word >> 24) as u8 & 15);
            modifiers.dpp = Some(Dpp { control, row_mask, bank_mask, bound_ctrl: bit(19) != 0 });
            modifiers.neg |= bit(20) | bit(22) << 1;
            modifiers.abs |= bit(21) | bit(23) << 1;
            slots[Slot::Src0 as usize] = FIRST_VGPR + (word & 0xff);
        } else if slots[Slot::Src0 as usize] == SDWA && encoding.is_short() {
            let selector = |at: u32| (word >> at & 7) as u8;
            let dst_sel = if encoding == Encoding::Vopc { 6 } else { selector(8) };
            let src_sel = [selector(16), if info.src.len() > 1 { selector(24) } else { 6 }];
            modifiers.sdwa = Some(Sdwa { src_sel, sext: bit(19) | bit(27) << 1, dst_sel });
            (modifiers.neg, modifiers.abs) = (bit(20) | bit(28) << 1, bit(21) | bit(29) << 1);
            if encoding != Encoding::Vopc {
                modifiers.clamp = bit(13) != 0;
            } else if bit(15) != 0 {
                slots[Slot::Dst0 as usize] = word >> 8 & 0x7f;
            }
            slots[Slot::Src0 as usize] = FIRST_VGPR * (1 - bit(23) as u32) + (word & 0xff);
            slots[Slot::Src1 as usize] -= FIRST_VGPR * bit(31) as u32;
        }
        if encoding.is_short() && target.is_rdna() {
            let halves = [
                (info.src.first(), Slot::Src0, 1),
                (info.src.get(1), Slot::Src1, 2),
                (info.dst.first(), Slot::Dst0, 8),
            ];
            for (ty, slot, high) in halves {
                if ty.is_some_and(|ty| ty.is_half()) && slots[slot as usize] >= FIRST_VGPR + 128 {
                    slots[slot as usize] -= 128;
                    modifiers.op_sel |= high;
                }
            }
        }
        Some(())
    }

    /// Sets the sources from the codes in their fields.
    pub(crate) fn set_sources(&mut self, target: GcnTarget, mut codes: [u32; 3], literal: u32) -> Option<()> {
        codes[self.second_field()] = codes[1];
        for (n, &ty) in self.opcode.info().src.iter().enumerate() {
            let bits = ty.literal_value(literal);
            self.src[n] = match codes[n] {
                _ if self.is_literal_slot(n) => Operand::Constant(bits),
                LITERAL if ty.is_inline(bits) || ty.literal(bits) != Some(literal) => {
                    Operand::Literal(literal)
                }
                LITERAL => Operand::Constant(bits),
                code => Operand::from_code(target, ty, code)?,
            };
        }
        Some(())
    }

    fn drop_absent_operands(&mut self, target: GcnTarget, encoding: Encoding, slots: &Slots) {
        let mode = slots[Slot::Mode as usize];
        let no_scalar = match encoding {
            Encoding::Smem if !target.is_rdna() => mode == 1,
            Encoding::Smem | Encoding::Global | Encoding::Scratch => {
                slots[Slot::Src1 as usize] == no_scalar_address(target)
            }
            _ => false,
        };
        if no_scalar {
            self.src[1] = Operand::Off;
        }
        if encoding == Encoding::Scratch && mode == 0 {
            self.src[0] = Operand::Off;
        }
        if encoding == Encoding::Global && self.opcode.is(flag::STORE) && self.opcode.is(flag::LOAD) {
            if self.modifiers.cache & 1 == 0 {
                self.dst[0] = Operand::Off;
            }
            self.modifiers.cache &= !1;
        }
    }
}
