//! The printer, in the syntax of LLVM's assembler.

use std::fmt::{self, Display, Formatter};

use crate::layout::Encoding;
use crate::{
    Broadcast, Decoded, Dpp, DppControl, Dual, Format, GcnTarget, Instruction, Opcode, Operand, Sdwa, Type,
    flag,
};

const INLINE_FLOATS: [&str; 9] =
    ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494309189532"];
const SDWA_PARTS: [&str; 7] = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];

impl Instruction {
    /// The assembly text, which `llvm-mc` turns into the bytes that [`encode`](Self::encode) gives.
    pub fn display(&self, target: GcnTarget) -> impl Display {
        Text { instruction: *self, target }
    }
}

impl Decoded {
    /// The assembly text.
    pub fn display(&self, target: GcnTarget) -> impl Display {
        fmt::from_fn(move |f| match self {
            Decoded::Single(instruction) => instruction.display(target).fmt(f),
            Decoded::Dual(dual) => dual.fmt(f),
        })
    }
}

impl Display for Dual {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (half, separator) in self.halves().iter().zip(["", " :: "]) {
            let mut operands = Text { instruction: *half, target: self.target() }.operands();
            if half.opcode == Opcode::VCndmaskB32 {
                operands.pop();
            }
            let name = half.opcode.mnemonic(self.target()).replacen("v_", "v_dual_", 1);
            write!(f, "{separator}{name} {}", operands.join(", "))?;
        }
        Ok(())
    }
}

/// The name of `count` registers from `first`, or `off` if that is not a register.
pub(crate) fn register(first: Operand, count: u8) -> String {
    let range = |file: &str, first: u8| match count {
        1 => format!("{file}{first}"),
        _ => format!("{file}[{first}:{}]", first as u32 + count as u32 - 1),
    };
    let pair = |name: &str| if count == 1 { format!("{name}_lo") } else { name.into() };
    match first {
        Operand::Sgpr(n) => range("s", n),
        Operand::Vgpr(n) => range("v", n),
        Operand::Ttmp(n) => range("ttmp", n),
        Operand::Vcc => pair("vcc"),
        Operand::Exec => pair("exec"),
        Operand::VccHi => "vcc_hi".into(),
        Operand::ExecHi => "exec_hi".into(),
        Operand::M0 => "m0".into(),
        Operand::Null => "null".into(),
        Operand::Scc => "src_scc".into(),
        Operand::Off | Operand::Constant(_) | Operand::Literal(_) => "off".into(),
    }
}

struct Text {
    instruction: Instruction,
    target: GcnTarget,
}

impl Display for Text {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Instruction { opcode, modifiers, .. } = self.instruction;
        write!(f, "{}{}", opcode.mnemonic(self.target), self.suffix())?;
        let operands = self.operands();
        if !operands.is_empty() {
            write!(f, " {}", operands.join(", "))?;
        }
        self.offset(f)?;
        self.cache(f)?;
        self.selections(f)?;
        if modifiers.clamp {
            f.write_str(" clamp")?;
        }
        modifiers.dpp.map_or(Ok(()), |dpp| self.dpp(f, dpp))?;
        modifiers.sdwa.map_or(Ok(()), |sdwa| self.sdwa(f, sdwa))
    }
}

impl Text {
    fn suffix(&self) -> &'static str {
        let Instruction { opcode, modifiers, .. } = self.instruction;
        let short = self.instruction.is_short(self.target);
        let has_short = Encoding::short(self.target, opcode.code(self.target)).is_some();
        match () {
            _ if opcode.info().format != Format::Valu => "",
            _ if modifiers.sdwa.is_some() => "_sdwa",
            _ if modifiers.dpp.is_some() => {
                if short {
                    "_dpp"
                } else {
                    "_e64_dpp"
                }
            }
            _ if !has_short || opcode.is(flag::SHORT_ONLY) => "",
            _ if short => "_e32",
            _ => "_e64",
        }
    }

    fn operands(&self) -> Vec<String> {
        let Instruction { opcode, dst, src, immediate, modifiers } = self.instruction;
        let info = opcode.info();
        let present = info.dst.iter().zip(dst).filter(|(_, operand)| *operand != Operand::Off);
        let destination = |(&ty, operand): (&Type, _)| {
            self.operand(operand, ty, ty.registers(self.target), modifiers.op_sel & 8)
        };
        let mut operands: Vec<String> = present.map(destination).collect();
        let mut sources: Vec<String> = (0..info.src.len()).map(|n| self.source(n)).collect();
        match info.format {
            Format::Global | Format::Scratch if sources.len() == 3 => sources.swap(1, 2),
            Format::Smem if src[1] == Operand::Off => sources[1] = format!("{immediate:#x}"),
            Format::Sopk => sources.push(format!("{:#x}", immediate as u16)),
            Format::Sopp if opcode == Opcode::SWaitcnt => sources.push(self.wait_counts()),
            Format::Sopp if opcode.is(flag::IMMEDIATE) && immediate > 64 => {
                sources.push(format!("{immediate:#x}"))
            }
            Format::Sopp if opcode.is(flag::BRANCH | flag::IMMEDIATE) => sources.push(immediate.to_string()),
            _ => {}
        }
        operands.append(&mut sources);
        operands
    }

    /// The counts of an `s_waitcnt` by name, or its bits if names would not say it all.
    fn wait_counts(&self) -> String {
        let wait = self.instruction.wait(self.target).unwrap_or_default();
        if Instruction::waits(self.target, wait) != [self.instruction] {
            return format!("{:#x}", self.instruction.immediate);
        }
        let named = [("vmcnt", wait[0]), ("lgkmcnt", wait[2])].into_iter();
        named.filter_map(|(name, count)| Some(format!("{name}({})", count?))).collect::<Vec<_>>().join(" ")
    }

    fn source(&self, n: usize) -> String {
        let Instruction { opcode, src, modifiers, .. } = self.instruction;
        let (ty, bit) = (opcode.info().src[n], 1 << n);
        let registers = self.instruction.source_registers(self.target, n);
        let mut text = match src[n] {
            Operand::Constant(bits) if self.instruction.is_literal_slot(n) => format!("{bits:#x}"),
            operand => self.operand(operand, ty, registers, modifiers.op_sel & bit),
        };
        if modifiers.sdwa.is_some_and(|sdwa| sdwa.sext & bit != 0) {
            text = format!("sext({text})");
        }
        if modifiers.abs & bit != 0 {
            text = format!("|{text}|");
        }
        match src[n] {
            _ if modifiers.neg & bit == 0 || opcode.info().format == Format::Packed => text,
            Operand::Constant(_) | Operand::Literal(_) => format!("neg({text})"),
            _ => format!("-{text}"),
        }
    }

    fn operand(&self, operand: Operand, ty: Type, registers: u8, high: u8) -> String {
        match operand {
            Operand::Vgpr(n) if ty.is_half() && self.target.is_rdna() => {
                format!("v{n}.{}", if high == 0 { 'l' } else { 'h' })
            }
            Operand::Literal(value) => format!("lit({value:#x})"),
            Operand::Constant(bits) => match ty.inline_code(bits) {
                Some(code @ ..=192) => (code - 128).to_string(),
                Some(code @ ..=208) => format!("-{}", code - 192),
                Some(code) => INLINE_FLOATS[code as usize - 240].into(),
                None if ty == Type::F64 => format!("{:#x}", ty.literal(bits).map_or(bits, u64::from)),
                None => format!("{bits:#x}"),
            },
            _ => register(operand, registers),
        }
    }

    fn offset(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Instruction { opcode, src, immediate, .. } = self.instruction;
        let mut field =
            |name: &str, value: i32| if value == 0 { Ok(()) } else { write!(f, " {name}:{value}") };
        match opcode.info().format {
            Format::Lds if opcode.is(flag::TWO_ADDRESSES) => {
                field("offset0", immediate & 0xff).and(field("offset1", immediate >> 8))
            }
            Format::Packed => {
                let Broadcast { cbsz, abid } = Broadcast::of(&self.instruction);
                field("cbsz", cbsz.into()).and(field("abid", abid.into()))
            }
            Format::Smem if src[1] == Operand::Off => Ok(()),
            Format::Smem | Format::Lds | Format::Global | Format::Scratch => field("offset", immediate),
            _ => Ok(()),
        }
    }

    fn cache(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Instruction { opcode, dst, modifiers, .. } = self.instruction;
        let returns = opcode.is_vmem() && opcode.is(flag::STORE) && dst[0] != Operand::Off;
        let bits = modifiers.cache | returns as u8;
        let names = match self.target {
            GcnTarget::Gfx942 if opcode.is_vmem() => [" sc0", " nt", " sc1"],
            GcnTarget::Gfx1201 => [" th:TH_ATOMIC_RETURN", "", ""],
            _ => [" glc", " slc", " dlc"],
        };
        (0..3).filter(|n| bits >> n & 1 != 0).try_for_each(|n| f.write_str(names[n]))?;
        f.write_str(["", " scope:SCOPE_SE", " scope:SCOPE_DEV", " scope:SCOPE_SYS"][bits as usize >> 3 & 3])
    }

    /// The halves and signs of packed sources.
    fn selections(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Instruction { opcode, modifiers, .. } = self.instruction;
        if opcode.info().format != Format::Packed {
            return Ok(());
        }
        let lists = [
            ("op_sel", modifiers.op_sel, 0),
            ("op_sel_hi", modifiers.high_from_low, 1),
            ("neg_lo", modifiers.neg, 0),
            ("neg_hi", modifiers.neg_hi, 0),
        ];
        for (name, mask, default) in lists.into_iter().filter(|list| list.1 != 0) {
            let bits: Vec<_> =
                (0..opcode.info().src.len()).map(|n| (mask >> n & 1 ^ default).to_string()).collect();
            write!(f, " {name}:[{}]", bits.join(","))?;
        }
        Ok(())
    }

    fn dpp(&self, f: &mut Formatter<'_>, dpp: Dpp) -> fmt::Result {
        match dpp.control {
            DppControl::QuadPerm(n) => {
                write!(f, " quad_perm:[{},{},{},{}]", n & 3, n >> 2 & 3, n >> 4 & 3, n >> 6)
            }
            DppControl::RowShl(n) => write!(f, " row_shl:{n}"),
            DppControl::RowShr(n) => write!(f, " row_shr:{n}"),
            DppControl::RowRor(n) => write!(f, " row_ror:{n}"),
            DppControl::RowMirror => f.write_str(" row_mirror"),
            DppControl::RowHalfMirror => f.write_str(" row_half_mirror"),
            DppControl::WaveShr1 => f.write_str(" wave_shr:1"),
            DppControl::RowBcast15 => f.write_str(" row_bcast:15"),
            DppControl::RowBcast31 => f.write_str(" row_bcast:31"),
            DppControl::RowShare(n) if self.target.is_rdna() => write!(f, " row_share:{n}"),
            DppControl::RowShare(n) => write!(f, " row_newbcast:{n}"),
            DppControl::RowXmask(n) => write!(f, " row_xmask:{n}"),
        }?;
        write!(f, " row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask)?;
        f.write_str(if dpp.bound_ctrl { " bound_ctrl:1" } else { "" })
    }

    fn sdwa(&self, f: &mut Formatter<'_>, sdwa: Sdwa) -> fmt::Result {
        let info = self.instruction.opcode.info();
        let part = |selector: u8| SDWA_PARTS.get(selector as usize).unwrap_or(&"?");
        if !matches!(info.dst, [Type::Mask]) {
            write!(f, " dst_sel:{} dst_unused:UNUSED_PAD", part(sdwa.dst_sel))?;
        }
        (0..info.src.len().min(2)).try_for_each(|n| write!(f, " src{n}_sel:{}", part(sdwa.src_sel[n])))
    }
}
