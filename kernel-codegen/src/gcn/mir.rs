//! The machine IR: one list of instructions, whose registers are virtual until they are allocated.
//!
//! The list keeps the structure of the kernel until [`layout`](super::layout): branches go forwards, but for
//! the last one between a [`Kind::LoopStart`] and its [`Kind::LoopEnd`]. Each dword of a virtual register has
//! one definition, unless the register is [`mutable`](Virtual::mutable). SCC and VCC are never live across a
//! label or a branch, other than the one into the fault handler.

use kernel_gcn::{Format, GcnTarget, Modifiers, Opcode, flag};

/// The numbers of physical registers. The scalar ones are the hardware's own.
pub mod physical {
    pub const VCC: u32 = 106;
    pub const TTMP: u32 = 108;
    pub const EXEC: u32 = 126;
    pub const VGPR: u32 = 256;
    /// The first spill slot. Each bank numbers its slots apart.
    pub const SLOT: u32 = 512;
}

/// The number of the first virtual register.
pub const FIRST_VIRTUAL: u32 = 1 << 24;

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    Scalar,
    Vector,
}

/// `width` dwords of a register, from dword `offset` on. A physical register's offset is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg {
    pub id: u32,
    pub bank: Bank,
    pub offset: u8,
    pub width: u8,
}

impl Reg {
    pub const fn scalar(id: u32, width: u8) -> Reg {
        Reg { id, bank: Bank::Scalar, offset: 0, width }
    }

    pub const fn vector(number: u32, width: u8) -> Reg {
        Reg { id: physical::VGPR + number, bank: Bank::Vector, offset: 0, width }
    }

    #[inline(always)]
    pub const fn is_virtual(self) -> bool {
        self.id >= FIRST_VIRTUAL
    }

    #[inline(always)]
    pub const fn is_vector(self) -> bool {
        matches!(self.bank, Bank::Vector)
    }

    /// A virtual register's position in [`Function::virtuals`].
    #[inline(always)]
    pub const fn index(self) -> usize {
        (self.id - FIRST_VIRTUAL) as usize
    }

    /// Some of the dwords.
    pub const fn part(self, offset: u8, width: u8) -> Reg {
        if self.is_virtual() {
            Reg { offset: self.offset + offset, width, ..self }
        } else {
            Reg { id: self.id + offset as u32, width, ..self }
        }
    }

    /// Whether two physical registers share a dword.
    #[inline(always)]
    pub const fn overlaps(self, other: Reg) -> bool {
        self.id < other.id + other.width as u32 && other.id < self.id + self.width as u32
    }
}

/// An operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arg {
    None,
    Reg(Reg),
    /// Bits, zero-extended from the operand's width.
    Const(u64),
    /// The distance to a byte of the tables from the end of the last `s_getpc_b64`.
    Table(u32),
}

impl Arg {
    /// A 32-bit constant.
    pub const fn int(value: i32) -> Arg {
        Arg::Const(value as u32 as u64)
    }

    #[inline(always)]
    pub const fn is_vector(self) -> bool {
        matches!(self, Arg::Reg(Reg { bank: Bank::Vector, .. }))
    }

    #[inline(always)]
    pub const fn is_none(self) -> bool {
        matches!(self, Arg::None)
    }
}

impl From<Reg> for Arg {
    fn from(reg: Reg) -> Arg {
        Arg::Reg(reg)
    }
}

/// A place in the code.
pub type Label = i32;

/// What an instruction is. All but the first are gone by the time that it is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A machine instruction. A branch has its label as the immediate.
    Op(Opcode),
    /// Copies a register or a constant of any width.
    Copy,
    /// A copy to or from a spill slot, which the allocator added.
    Spill,
    /// Defines the label in the immediate.
    Label,
    /// Where the definitions of a mutable register on several paths meet.
    Join,
    /// A register has no value yet, and every lane will give it one on one of two masked paths.
    Undefined,
    LoopStart,
    /// Follows the branch out of a loop that tests at its top.
    LoopTest,
    LoopEnd,
    /// Follows a branch round code that seldom runs and does not come back.
    Cold,
    /// Waits for all earlier accesses to the memories in the immediate: see [`drain`].
    Drain,
}

/// Bits of a [`Kind::Drain`].
pub mod drain {
    pub const SHARED: i32 = 1;
    pub const GLOBAL: i32 = 2;
}

/// An instruction, with operands in the order of the opcode table.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub kind: Kind,
    /// The two destinations, and then the three sources.
    pub args: [Arg; 5],
    pub immediate: i32,
    pub modifiers: Modifiers,
    /// Whether it issues together with the instruction before; until [`pair`](super::schedule::pair), a wish.
    pub is_dual: bool,
}

/// The position of the first source in [`Inst::args`].
pub const SRC: usize = 2;

/// The cells that a lane holds of a block of 16 × 16, and so the registers of a block of sums.
pub const CELLS: u8 = 8;

/// No modifiers.
pub const PLAIN: Modifiers = Modifiers {
    neg: 0,
    abs: 0,
    neg_hi: 0,
    op_sel: 0,
    high_from_low: 0,
    clamp: false,
    long: false,
    cache: 0,
    dpp: None,
    sdwa: None,
};

impl Inst {
    pub fn new(opcode: Opcode, dst: Arg, src: &[Arg]) -> Inst {
        let mut inst = Inst::mark(Kind::Op(opcode), 0);
        inst.args[0] = dst;
        inst.args[SRC..SRC + src.len()].copy_from_slice(src);
        inst
    }

    /// An instruction without operands.
    pub const fn mark(kind: Kind, immediate: i32) -> Inst {
        Inst { kind, args: [Arg::None; 5], immediate, modifiers: PLAIN, is_dual: false }
    }

    /// A machine instruction without operands, such as a branch.
    pub const fn bare(opcode: Opcode, immediate: i32) -> Inst {
        Inst::mark(Kind::Op(opcode), immediate)
    }

    /// A pseudo-instruction that defines `dst`.
    pub const fn define(kind: Kind, dst: Reg, src: Arg) -> Inst {
        Inst { args: [Arg::Reg(dst), Arg::None, src, Arg::None, Arg::None], ..Inst::mark(kind, 0) }
    }

    pub const fn with_immediate(self, immediate: i32) -> Inst {
        Inst { immediate, ..self }
    }

    /// Whether this is a machine instruction with any of these [`flag`]s.
    #[inline(always)]
    pub fn is(&self, flags: u32) -> bool {
        matches!(self.kind, Kind::Op(opcode) if opcode.is(flags))
    }

    #[inline(always)]
    pub fn format(&self) -> Option<Format> {
        if let Kind::Op(opcode) = self.kind { Some(opcode.info().format) } else { None }
    }

    /// Whether the next instruction can follow this one.
    pub fn falls_through(&self) -> bool {
        !matches!(self.kind, Kind::Op(Opcode::SBranch | Opcode::SEndPgm))
    }

    /// Whether the first destination is also read.
    pub fn reads_dst(&self) -> bool {
        self.is(flag::READS_DST) || matches!(self.modifiers.dpp, Some(dpp) if !dpp.bound_ctrl)
    }

    /// Whether one of the sources shares a dword with a physical register.
    pub fn reads(&self, reg: Reg) -> bool {
        let hit = |at: usize| matches!(self.args[at], Arg::Reg(other) if other.overlaps(reg));
        hit(SRC)
            || hit(SRC + 1)
            || hit(SRC + 2)
            || hit(0) && self.reads_dst()
            || reg.id >> 1 == physical::VCC >> 1 && self.is(flag::USES_VCC)
    }

    /// Whether one of the destinations shares a dword with a physical register.
    pub fn writes(&self, reg: Reg) -> bool {
        matches!(self.args[0], Arg::Reg(other) if other.overlaps(reg))
            || matches!(self.args[1], Arg::Reg(other) if other.overlaps(reg))
    }
}

/// A virtual register.
#[derive(Clone, Copy, Debug)]
pub struct Virtual {
    pub bank: Bank,
    pub width: u8,
    /// Whether it has several definitions.
    pub mutable: bool,
}

/// The code of one entry point.
#[derive(Clone, Debug)]
pub struct Function {
    pub target: GcnTarget,
    pub code: Vec<Inst>,
    pub virtuals: Vec<Virtual>,
    pub labels: Label,
    /// The vector registers from `v0` up that the code names itself.
    pub fixed_vgprs: u32,
    /// The scratch memory of a lane.
    pub private_bytes: u32,
    /// Whether it has matrix instructions.
    pub has_matrices: bool,
}

impl Function {
    /// A function without code.
    pub fn new(target: GcnTarget) -> Function {
        let (code, virtuals) = Default::default();
        Function { target, code, virtuals, labels: 0, fixed_vgprs: 1, private_bytes: 0, has_matrices: false }
    }

    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        self.labels - 1
    }
}

/// The dwords in a lane mask.
pub const fn mask_width(target: GcnTarget) -> u8 {
    if target.is_rdna() { 1 } else { 2 }
}

/// The conditional branch that is taken when `opcode` is not.
pub fn opposite(opcode: Opcode) -> Opcode {
    use Opcode::*;
    match opcode {
        SCbranchScc0 => SCbranchScc1,
        SCbranchScc1 => SCbranchScc0,
        SCbranchVccz => SCbranchVccnz,
        SCbranchVccnz => SCbranchVccz,
        SCbranchExecz => SCbranchExecnz,
        SCbranchExecnz => SCbranchExecz,
        _ => unreachable!("{opcode:?} is no conditional branch"),
    }
}
