//! The rules on operands and modifiers that the encodings' fields do not show.

use crate::{Format, GcnTarget, Instruction, Opcode, Operand, Type, flag};

/// Why an instruction has no encoding.
pub(crate) type Refusal = &'static str;

pub(crate) fn ensure(holds: bool, otherwise: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// The kinds of operand that a slot takes.
const OFF: u8 = 1;
const SCALAR: u8 = 2;
const VECTOR: u8 = 4;
const CONSTANT: u8 = 8;

impl Instruction {
    pub(crate) fn validate(&self, target: GcnTarget) -> Result<(), Refusal> {
        let info = self.opcode.info();
        ensure(self.opcode.exists(target), "the target has no such opcode")?;
        ensure(
            self.opcode.immediate_range(target).contains(&self.immediate),
            "the immediate is out of range",
        )?;
        for n in 0..self.dst.len() {
            match info.dst.get(n) {
                Some(ty) => check(target, self.dst[n], self.destination_kinds(*ty), ty.registers(target))?,
                None => check(target, self.dst[n], OFF, 1)?,
            }
        }
        for n in 0..self.src.len() {
            match info.src.get(n) {
                Some(ty) => {
                    check(target, self.src[n], self.source_kinds(n, *ty), self.source_registers(target, n))?
                }
                None => check(target, self.src[n], OFF, 1)?,
            }
        }
        self.check_modifiers(target)?;
        self.opcode.shape().map_or(Ok(()), |shape| self.check_matrix(target, shape))?;
        ensure(!self.is_exception(), "the opcode does not take these operands or modifiers")?;
        if self.opcode.is_valu() {
            let limit = match self.opcode {
                Opcode::VLshlrevB64 | Opcode::VLshrrevB64 | Opcode::VAshrrevI64 => 1,
                Opcode::VWritelaneB32 if self.src[1] == Operand::M0 => 2,
                _ => target.constant_bus_limit(),
            };
            ensure(
                constant_bus_reads(target, &[*self]) <= limit,
                "it reads too many scalar registers and literals",
            )?;
        }
        Ok(())
    }

    fn destination_kinds(&self, ty: Type) -> u8 {
        match self.opcode.info().format {
            Format::Global if self.opcode.is(flag::STORE) => VECTOR | OFF,
            Format::Valu if matches!(ty, Type::Mask | Type::Scalar) => SCALAR,
            Format::Valu | Format::Packed | Format::Lds | Format::Global | Format::Scratch => VECTOR,
            _ => SCALAR,
        }
    }

    fn source_kinds(&self, n: usize, ty: Type) -> u8 {
        match (self.opcode.info().format, n) {
            _ if self.is_literal_slot(n) => CONSTANT,
            (Format::Smem | Format::Global | Format::Scratch, 1) => SCALAR | OFF,
            (Format::Scratch, 0) => VECTOR | OFF,
            (Format::Lds | Format::Global | Format::Scratch, _) => VECTOR,
            (Format::Smem | Format::Sopk, _) => SCALAR,
            (Format::Valu | Format::Packed, _) => match ty {
                Type::Mask => SCALAR,
                Type::Scalar => SCALAR | CONSTANT,
                _ if self.opcode.is(flag::LANES) => VECTOR,
                _ if matches!(self.opcode.info().dst, [Type::Scalar]) => SCALAR | CONSTANT,
                _ => SCALAR | VECTOR | CONSTANT,
            },
            _ => SCALAR | CONSTANT,
        }
    }

    /// Whether source `n` has no field, and is always the literal.
    pub(crate) fn is_literal_slot(&self, n: usize) -> bool {
        self.opcode.is([0, flag::LITERAL_1, flag::LITERAL_2][n])
    }

    fn check_modifiers(&self, target: GcnTarget) -> Result<(), Refusal> {
        let (info, modifiers) = (self.opcode.info(), &self.modifiers);
        let (mut floats, mut halves) = (0, 0);
        if self.opcode.is_valu() {
            for (n, ty) in info.src.iter().enumerate() {
                floats |= (ty.is_float() as u8) << n;
                halves |= ((ty.is_half() && target.is_rdna() && matches!(self.src[n], Operand::Vgpr(_)))
                    as u8)
                    << n;
            }
            halves |= ((target.is_rdna() && matches!(info.dst, [Type::B16 | Type::F16])) as u8) << 3;
        }
        let packed = if matches!(info.format, Format::Packed) { floats } else { 0 };
        let absolute = if info.dst.len() == 2 { 0 } else { floats & !packed };
        let negated = if self.opcode.is(flag::MATRIX) { 0b11 } else { floats };
        let stray = modifiers.neg & !negated
            | modifiers.abs & !absolute
            | modifiers.op_sel & !(halves | packed)
            | (modifiers.neg_hi | modifiers.high_from_low) & !packed;
        ensure(stray == 0, "a modifier does not suit its operand's type")?;
        let varied = modifiers.long || modifiers.dpp.is_some() || modifiers.sdwa.is_some();
        ensure(matches!(info.format, Format::Valu) || !varied, "the opcode has only one form")?;
        let rounds = self.opcode.is_valu() && matches!(info.dst, [Type::F32 | Type::F64]);
        ensure(!modifiers.clamp || rounds || self.opcode.is(flag::SATURATES), "the opcode does not clamp")?;
        if let Some(sdwa) = modifiers.sdwa {
            ensure(
                sdwa.sext & floats == 0 && !self.opcode.is(flag::READS_DST),
                "SDWA does not suit the opcode",
            )?;
        }
        Ok(())
    }

    /// The rules of single opcodes.
    fn is_exception(&self) -> bool {
        let (src, modifiers) = (&self.src, &self.modifiers);
        let above = |n: usize, most: u64| match src[n] {
            Operand::Constant(bits) => bits > most && !Type::B32.is_inline(bits),
            operand => matches!(operand, Operand::Literal(_)),
        };
        match self.opcode {
            Opcode::SSetpcB64 => !matches!(src[0], Operand::Sgpr(_) | Operand::Vcc),
            Opcode::SWaitcntVscnt => src[0] != Operand::Null,
            Opcode::SBarrierSignal => src[0] != Operand::int(-1),
            Opcode::VReadlaneB32 | Opcode::VWritelaneB32 => above(1, 0),
            Opcode::VAlignbitB32 => above(2, 0xffff),
            Opcode::VDot2F32F16 => modifiers.op_sel | modifiers.high_from_low != 0,
            Opcode::VMulLoU32 | Opcode::VMulHiU32 | Opcode::VMulHiI32 => modifiers.dpp.is_some(),
            Opcode::VDivScaleF32 | Opcode::VDivFmasF32 | Opcode::VDivFixupF32 => modifiers.dpp.is_some(),
            Opcode::VPermlane16B32 | Opcode::VPermlanex16B32 => modifiers.dpp.is_some(),
            _ => match self.opcode.info().format {
                // A null address part is written `Off`.
                Format::Smem => {
                    src[1] == Operand::Null
                        || matches!(self.dst[0], Operand::Exec | Operand::ExecHi | Operand::M0)
                }
                Format::Global | Format::Scratch => matches!(src[1], Operand::Null | Operand::ExecHi),
                _ => false,
            },
        }
    }
}

fn check(target: GcnTarget, operand: Operand, kinds: u8, registers: u8) -> Result<(), Refusal> {
    let width = registers as u32;
    let (kind, fits) = match operand {
        Operand::Off => (OFF, true),
        Operand::Constant(_) | Operand::Literal(_) | Operand::Scc => (CONSTANT, true),
        Operand::Vgpr(n) => {
            (VECTOR, n as u32 + width <= 256 && (target.is_rdna() || width == 1 || n % 2 == 0))
        }
        Operand::Sgpr(n) => {
            let alignment = if width > 2 { 4 } else { registers };
            (SCALAR, n % alignment == 0 && n as u32 + width <= target.sgprs())
        }
        Operand::Vcc | Operand::Exec => (SCALAR, width <= 2),
        Operand::Null => (SCALAR, width <= 2 && target.is_rdna()),
        Operand::Ttmp(n) => (SCALAR, width == 1 && n < 16),
        Operand::VccHi | Operand::ExecHi | Operand::M0 => (SCALAR, width == 1),
    };
    ensure(kinds & kind != 0, "an operand is missing, extra or of the wrong kind")?;
    ensure(fits, "a register is misaligned or out of range")
}

/// How many different scalar registers and literals these vector instructions read.
pub(crate) fn constant_bus_reads(target: GcnTarget, instructions: &[Instruction]) -> usize {
    let mut seen = [(Operand::Off, 0); 8];
    let mut count = 0;
    let mut read = |operand: (Operand, u8)| {
        if !seen[..count].contains(&operand) {
            seen[count] = operand;
            count += 1;
        }
    };
    for instruction in instructions {
        for (n, ty) in instruction.opcode.info().src.iter().enumerate() {
            match instruction.src[n] {
                Operand::Vgpr(_) | Operand::Null => {}
                Operand::Constant(bits) if ty.is_inline(bits) && !instruction.is_literal_slot(n) => {}
                Operand::Constant(_) | Operand::Literal(_) => {
                    read((Operand::Literal(0), ty.registers(target)))
                }
                Operand::Vcc if matches!(ty, Type::Mask) => read((Operand::Vcc, 2)),
                register => read((register, ty.registers(target))),
            }
        }
        if instruction.opcode.is(flag::USES_VCC) {
            read((Operand::Vcc, 2));
        }
    }
    count
}
