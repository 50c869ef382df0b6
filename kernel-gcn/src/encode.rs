//! The encoder.

use std::fmt;

use crate::layout::{DPP, Encoding, SDWA, Slot, Slots, no_scalar_address};
use crate::operand::{FIRST_VGPR, LITERAL};
use crate::validate::{Refusal, ensure};
use crate::{Dpp, Format, GcnInstruction, GcnTarget, Instruction, Opcode, Operand, Sdwa, Type, flag};

/// An instruction that the target cannot encode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodeError {
    /// The instruction.
    pub instruction: Box<Instruction>,
    /// The target.
    pub target: GcnTarget,
    /// The rule that it breaks.
    pub reason: &'static str,
}

impl fmt::Display for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let EncodeError { instruction, target, reason } = self;
        write!(f, "cannot encode `{}` for {target}: {reason}", instruction.display(*target))
    }
}

impl std::error::Error for EncodeError {}

/// An encoded instruction.
pub(crate) struct Words {
    pub bits: u128,
    pub count: usize,
}

impl Words {
    pub fn push(&mut self, word: u32) {
        self.bits |= (word as u128) << (32 * self.count);
        self.count += 1;
    }

    pub fn append_to(&self, code: &mut Vec<u8>) {
        code.extend_from_slice(&self.bits.to_le_bytes()[..4 * self.count]);
    }
}

impl Opcode {
    /// Whether a vector opcode has a VOP1, VOP2 or VOPC encoding.
    pub fn has_short_form(self, target: GcnTarget) -> bool {
        matches!(self.info().format, Format::Valu) && Encoding::short(target, self.code(target)).is_some()
    }
}

impl GcnInstruction {
    /// The instruction's machine code.
    pub fn encode(self, target: GcnTarget) -> Result<Vec<u8>, EncodeError> {
        let mut code = Vec::new();
        Instruction::from(self).encode(target, &mut code)?;
        Ok(code)
    }
}

impl Instruction {
    /// Appends the machine code, in the shortest encoding that the operands and modifiers allow.
    pub fn encode(&self, target: GcnTarget, code: &mut Vec<u8>) -> Result<(), EncodeError> {
        self.words(target).map(|words| words.append_to(code)).map_err(|reason| self.error(target, reason))
    }

    /// The bytes that [`encode`](Self::encode) appends.
    pub fn size(&self, target: GcnTarget) -> Result<usize, EncodeError> {
        self.words(target).map(|words| 4 * words.count).map_err(|reason| self.error(target, reason))
    }

    /// Whether the instruction takes a VOP1, VOP2 or VOPC encoding.
    pub fn is_short(&self, target: GcnTarget) -> bool {
        self.encoding(target).is_short()
    }

    fn error(&self, target: GcnTarget, reason: Refusal) -> EncodeError {
        EncodeError { instruction: Box::new(*self), target, reason }
    }

    pub(crate) fn encoding(&self, target: GcnTarget) -> Encoding {
        let info = self.opcode.info();
        match info.format {
            Format::Sop1 => Encoding::Sop1,
            Format::Sop2 => Encoding::Sop2,
            Format::Sopk => Encoding::Sopk,
            Format::Sopc => Encoding::Sopc,
            Format::Sopp => Encoding::Sopp,
            Format::Smem => Encoding::Smem,
            Format::Packed if self.opcode.is(flag::MATRIX) && !target.is_rdna() => Encoding::Mfma,
            Format::Packed => Encoding::Vop3p,
            Format::Lds => Encoding::Lds,
            Format::Global => Encoding::Global,
            Format::Scratch => Encoding::Scratch,
            Format::Buffer => Encoding::Buffer,
            Format::Valu => match Encoding::short(target, self.opcode.code(target)) {
                Some(short) if self.fits_short_form(target) => short,
                _ if info.dst.len() == 2 => Encoding::Vop3b,
                _ => Encoding::Vop3,
            },
        }
    }

    fn fits_short_form(&self, target: GcnTarget) -> bool {
        let (info, modifiers) = (self.opcode.info(), &self.modifiers);
        if modifiers.sdwa.is_some() {
            return true;
        }
        // Masks have no field, and on RDNA the top bit of a half's register picks the half.
        let fits = |ty: Type, operand: Operand, high: u8| match operand {
            Operand::Vgpr(n) => n < 128 || !(ty.is_half() && target.is_rdna()),
            Operand::Vcc => high == 0,
            _ => high == 0 && !matches!(ty, Type::Mask),
        };
        let mut all = !modifiers.long && !modifiers.clamp;
        all &= modifiers.neg | modifiers.abs == 0 || modifiers.dpp.is_some();
        all &= info.src.len() < 2 || matches!(self.src[self.second_field()], Operand::Vgpr(_));
        for (n, &ty) in info.dst.iter().enumerate() {
            all &= fits(ty, self.dst[n], modifiers.op_sel & 8);
        }
        for (n, &ty) in info.src.iter().enumerate() {
            all &= fits(ty, self.src[n], modifiers.op_sel & 1 << n);
        }
        all
    }

    /// Which source the second source field holds.
    pub(crate) fn second_field(&self) -> usize {
        if self.opcode.is(flag::LITERAL_1) { 2 } else { 1 }
    }

    /// The 9-bit code of source `n`. Sets `literal` if the source needs it.
    pub(crate) fn source_code(
        &self,
        target: GcnTarget,
        n: usize,
        literal: &mut Option<u32>,
    ) -> Result<u32, Refusal> {
        let value = match self.src[n] {
            Operand::Literal(value) => value,
            Operand::Constant(bits) => {
                let ty = self.opcode.info().src[n];
                match ty.inline_code(bits) {
                    Some(code) if !self.is_literal_slot(n) => return Ok(code),
                    _ => ty.literal(bits).ok_or("a constant does not fit in a literal")?,
                }
            }
            register => return Ok(register.register_code(target).unwrap_or(0)),
        };
        ensure(*literal.get_or_insert(value) == value, "it has two different literals")?;
        Ok(LITERAL)
    }

    pub(crate) fn words(&self, target: GcnTarget) -> Result<Words, Refusal> {
        self.validate(target)?;
        let (encoding, modifiers) = (self.encoding(target), &self.modifiers);
        let layout = encoding.layout(target);
        let mut literal = None;
        let mut slots: Slots = [
            self.opcode.code(target) - encoding.first_code(target),
            self.dst[0].register_code(target).unwrap_or(0),
            self.dst[1].register_code(target).unwrap_or(0),
            self.source_code(target, 0, &mut literal)?,
            self.source_code(target, 1, &mut literal)?,
            self.source_code(target, 2, &mut literal)?,
            self.immediate as u32,
            modifiers.neg as u32,
            modifiers.abs as u32,
            modifiers.neg_hi as u32,
            modifiers.op_sel as u32,
            !modifiers.high_from_low as u32,
            modifiers.clamp as u32,
            modifiers.cache as u32,
            0,
        ];
        if self.opcode.is(flag::LITERAL_1) {
            slots[Slot::Src1 as usize] = slots[Slot::Src2 as usize];
        }
        if modifiers.cache != 0 {
            ensure(modifiers.cache as u32 & !layout.room(Slot::Cache) == 0, "it has no such cache bits")?;
        }
        match encoding {
            Encoding::Sopk => slots[Slot::Dst0 as usize] |= slots[Slot::Src0 as usize],
            Encoding::Smem => self.scalar_address(target, &mut slots),
            Encoding::Global | Encoding::Scratch => self.vector_address(target, &mut slots)?,
            Encoding::Vop3 | Encoding::Vop3b | Encoding::Vop3p => {
                ensure(!self.opcode.is(flag::SHORT_ONLY), "the opcode has no VOP3 form")?;
                let plain = literal.is_none() && modifiers.dpp.is_none() && modifiers.sdwa.is_none();
                ensure(target.is_rdna() || plain, "VOP3 takes no literal, DPP or SDWA on this target")?;
                if self.opcode.is(flag::SETS_EXEC) {
                    slots[Slot::Dst0 as usize] = Operand::Exec.register_code(target).unwrap_or(0);
                }
            }
            Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc => {
                for (bit, slot) in [(0, Slot::Src0), (1, Slot::Src1), (3, Slot::Dst0)] {
                    slots[slot as usize] |= (modifiers.op_sel as u32 >> bit & 1) << 7;
                }
            }
            _ => {}
        }
        let extension = match (modifiers.dpp, modifiers.sdwa, literal) {
            (None, None, literal) => literal,
            (Some(dpp), None, None) => Some(self.dpp_word(target, dpp, encoding, &mut slots)?),
            (None, Some(sdwa), None) => Some(self.sdwa_word(target, sdwa, encoding, &mut slots)?),
            _ => return Err("DPP, SDWA and a literal exclude each other"),
        };
        let mut words = Words { bits: layout.pack(&slots), count: layout.words };
        if let Some(word) = extension {
            words.push(word);
        }
        Ok(words)
    }

    fn scalar_address(&self, target: GcnTarget, slots: &mut Slots) {
        let register = slots[Slot::Src1 as usize];
        match (self.src[1], target.is_rdna()) {
            (Operand::Off, true) => slots[Slot::Src1 as usize] = no_scalar_address(target),
            (_, true) => {}
            (Operand::Off, false) => slots[Slot::Mode as usize] = 1,
            _ if self.immediate != 0 => slots[Slot::Mode as usize] = 3,
            _ => (slots[Slot::Immediate as usize], slots[Slot::Src1 as usize]) = (register, 0),
        }
    }

    fn vector_address(&self, target: GcnTarget, slots: &mut Slots) -> Result<(), Refusal> {
        if matches!(self.src[1], Operand::Off) {
            slots[Slot::Src1 as usize] = no_scalar_address(target);
        }
        let scratch = matches!(self.opcode.info().format, Format::Scratch);
        slots[Slot::Mode as usize] = (scratch && !matches!(self.src[0], Operand::Off)) as u32;
        let atomic = self.opcode.is(flag::LOAD) && self.opcode.is(flag::STORE);
        if atomic || matches!(target, GcnTarget::Gfx1201) {
            ensure(self.modifiers.cache & 1 == 0, "the lowest cache bit is the encoder's to set")?;
        }
        slots[Slot::Cache as usize] |= (atomic && !matches!(self.dst[0], Operand::Off)) as u32;
        Ok(())
    }

    /// Whether every operand is one register or a mask, as DPP and SDWA need.
    fn is_narrow(&self, target: GcnTarget) -> bool {
        let info = self.opcode.info();
        let narrow =
            |ty: &Type| matches!(ty, Type::Mask) || (ty.registers(target) == 1 && *ty != Type::Scalar);
        !info.src.is_empty() && info.dst.iter().chain(info.src).all(narrow)
    }

    fn dpp_word(
        &self,
        target: GcnTarget,
        dpp: Dpp,
        encoding: Encoding,
        slots: &mut Slots,
    ) -> Result<u32, Refusal> {
        let vector = |n: usize| matches!(self.src[n], Operand::Vgpr(_) | Operand::Off);
        let compares = matches!(encoding, Encoding::Vopc) && !target.is_rdna();
        ensure(
            self.is_narrow(target) && vector(0) && vector(1) && !compares,
            "DPP does not suit its operands",
        )?;
        let control = dpp.control.code(target).ok_or("the target has no such DPP pattern")?;
        ensure(dpp.row_mask < 16 && dpp.bank_mask < 16, "a DPP mask is too wide")?;
        let source = std::mem::replace(&mut slots[Slot::Src0 as usize], DPP) - FIRST_VGPR;
        let signs = if encoding.is_short() { self.sign_bits(0) << 20 | self.sign_bits(1) << 22 } else { 0 };
        let masks = (dpp.bank_mask as u32) << 24 | (dpp.row_mask as u32) << 28;
        Ok(source | control << 8 | (dpp.bound_ctrl as u32) << 19 | signs | masks)
    }

    fn sdwa_word(
        &self,
        target: GcnTarget,
        sdwa: Sdwa,
        encoding: Encoding,
        slots: &mut Slots,
    ) -> Result<u32, Refusal> {
        let (info, compares) = (self.opcode.info(), matches!(encoding, Encoding::Vopc));
        let masks_are_vcc =
            [self.dst[1], self.src[2]].iter().all(|mask| matches!(mask, Operand::Vcc | Operand::Off));
        ensure(
            !target.is_rdna() && self.is_narrow(target) && masks_are_vcc,
            "SDWA does not suit its operands",
        )?;
        ensure(
            sdwa.src_sel[0].max(sdwa.src_sel[1]).max(sdwa.dst_sel) <= 6,
            "an SDWA selector is out of range",
        )?;
        let mut word = match self.dst[0] {
            Operand::Vcc if compares => 0,
            _ if compares => (0x80 | slots[Slot::Dst0 as usize]) << 8,
            _ => (sdwa.dst_sel as u32) << 8 | (self.modifiers.clamp as u32) << 13,
        };
        for (n, slot) in [Slot::Src0, Slot::Src1].into_iter().enumerate().take(info.src.len()) {
            let scalar = (slots[slot as usize] < FIRST_VGPR) as u32;
            let part = sdwa.src_sel[n] as u32 | (sdwa.sext as u32 >> n & 1) << 3;
            word |= (part | self.sign_bits(n) << 4 | scalar << 7) << (16 + 8 * n);
        }
        Ok(word | std::mem::replace(&mut slots[Slot::Src0 as usize], SDWA) & 0xff)
    }

    /// The `neg` and `abs` bits of source `n`, as DPP and SDWA words hold them.
    fn sign_bits(&self, n: usize) -> u32 {
        (self.modifiers.neg as u32 >> n & 1) | (self.modifiers.abs as u32 >> n & 1) << 1
    }
}
