//! Works out once what each instruction of a kernel does and touches.

use super::Violation;
use super::arithmetic::{self, Function};
use super::transfer::Transfer;
use super::wave::{Registers, register_name};
use crate::loader::{Entry, Located};
use crate::matrix::Shape;
use crate::operand::FIRST_VGPR;
use crate::{Counter, Decoded, Format, GcnTarget, Instruction, Modifiers, Opcode, Operand, Type, Wait, flag};

pub(super) struct Step {
    pub instruction: Instruction,
    pub action: Action,
    pub reads: Registers,
    pub writes: Registers,
    pub counter: Option<Counter>,
}

pub(super) enum Action {
    Scalar(Function),
    Vector(Function),
    /// Two vector operations that read before either writes: a dual instruction, or a packed one's halves.
    Pair(Box<[(Instruction, Function); 2]>),
    Lanes,
    Matrix(Shape),
    ScalarLoad,
    Transfer(Transfer),
    Wait(Wait),
    /// To this position, if it is one.
    Branch(Option<usize>),
    Control,
    Violate(Violation),
}

pub(super) fn prepare(target: GcnTarget, entry: &Entry) -> Vec<Step> {
    entry.code.iter().map(|located| step(target, entry, located)).collect()
}

fn step(target: GcnTarget, entry: &Entry, located: &Located) -> Step {
    let instruction = located.decoded.instructions()[0];
    let pair = match located.decoded {
        Decoded::Dual(dual) => Some(*dual.halves()),
        Decoded::Single(instruction) => unpack(&instruction),
    };
    let (mut reads, mut writes) = (Registers::default(), Registers::default());
    for part in pair.as_ref().map_or(located.decoded.instructions(), |pair| pair) {
        collect_registers(target, part, &mut reads, &mut writes);
    }
    let unallocated = reads.codes().chain(writes.codes()).find(|&code| {
        (entry.descriptor.sgprs..target.sgprs()).contains(&code)
            || code >= FIRST_VGPR + entry.descriptor.vgprs
    });
    let action = match (unallocated, pair) {
        (Some(code), _) => {
            Some(Action::Violate(Violation::Unallocated { register: register_name(target, code) }))
        }
        (_, Some([x, y])) => (arithmetic::function(x.opcode).zip(arithmetic::function(y.opcode)))
            .map(|(first, second)| Action::Pair(Box::new([(x, first), (y, second)]))),
        _ if instruction.opcode.is(flag::BRANCH) => {
            Some(Action::Branch(located.branch_target().and_then(|address| entry.instruction_at(address))))
        }
        _ => action(target, &instruction),
    };
    let action = action.unwrap_or(Action::Violate(Violation::Unsupported("this opcode")));
    Step { instruction, action, reads, writes, counter: instruction.counter(target) }
}

fn action(target: GcnTarget, instruction: &Instruction) -> Option<Action> {
    use Opcode::*;
    let opcode = instruction.opcode;
    match opcode.info().format {
        _ if instruction.wait(target).is_some() => instruction.wait(target).map(Action::Wait),
        _ if matches!(opcode, SGetpcB64 | SSetpcB64 | SBarrierSignal | VNop | GlobalInv | GlobalWb) => {
            Some(Action::Control)
        }
        _ if opcode.is(flag::LANES) => Some(Action::Lanes),
        _ if opcode.is(flag::MATRIX) => opcode.shape().map(Action::Matrix),
        Format::Sopp | Format::Buffer => Some(Action::Control),
        Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc => {
            arithmetic::function(opcode).map(Action::Scalar)
        }
        Format::Valu | Format::Packed => arithmetic::function(opcode).map(Action::Vector),
        Format::Smem => Some(Action::ScalarLoad),
        Format::Lds | Format::Global | Format::Scratch => Transfer::of(opcode).map(Action::Transfer),
    }
}

fn collect_registers(
    target: GcnTarget,
    instruction: &Instruction,
    reads: &mut Registers,
    writes: &mut Registers,
) {
    let (opcode, info) = (instruction.opcode, instruction.opcode.info());
    for n in 0..info.src.len() {
        reads.insert(target, instruction.src[n], instruction.source_registers(target, n));
    }
    for (ty, &operand) in info.dst.iter().zip(&instruction.dst) {
        writes.insert(target, operand, ty.registers(target));
    }
    if opcode.is(flag::USES_VCC) {
        reads.insert(target, Operand::Vcc, Type::Mask.registers(target));
    }
}

/// The two halves of an operation on pairs of registers.
fn unpack(packed: &Instruction) -> Option<[Instruction; 2]> {
    let opcode = match packed.opcode {
        Opcode::VPkAddF32 => Opcode::VAddF32,
        Opcode::VPkMulF32 => Opcode::VMulF32,
        Opcode::VPkFmaF32 => Opcode::VFmaF32,
        Opcode::VPkMovB32 => Opcode::VMovB32,
        _ => return None,
    };
    let half = |operand: Operand, high: u8| match (operand, high & 1) {
        (_, 0) => operand,
        (Operand::Vgpr(n), _) => Operand::Vgpr(n + 1),
        (Operand::Sgpr(n), _) => Operand::Sgpr(n + 1),
        (Operand::Vcc, _) => Operand::VccHi,
        (Operand::Exec, _) => Operand::ExecHi,
        _ => Operand::Constant(0),
    };
    let Modifiers { op_sel, high_from_low, neg, neg_hi, clamp, .. } = packed.modifiers;
    Some([(0, op_sel, neg), (1, !high_from_low, neg_hi)].map(|(n, selects, neg)| {
        let src = match opcode {
            Opcode::VMovB32 => [half(packed.src[n as usize], op_sel >> n), Operand::Off, Operand::Off],
            _ => [0, 1, 2].map(|source| half(packed.src[source], selects >> source)),
        };
        let modifiers = Modifiers { neg, clamp, ..Modifiers::default() };
        Instruction::new(opcode, &[half(packed.dst[0], n)], &src).with_modifiers(modifiers)
    }))
}
