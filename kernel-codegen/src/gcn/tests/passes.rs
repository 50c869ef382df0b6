//! The passes after selection. Each checker must notice when its pass's work is spoiled.

use kernel_gcn::Opcode;
use kernel_ir::{BinaryOp, Type, UnaryOp};

use super::{Case, input};
use crate::gcn::mir::{Arg, Function, Inst, Kind, Reg, SRC};
use crate::gcn::{GcnTarget, Mode, Program, allocate, check, delays, hazards, machine_code, prune, select};

/// Loads, transcendental results, and comparisons whose masks are reused in a loop.
fn program() -> Program {
    let case = Case::new(64, 1, |rows| {
        let b = &mut *rows.b;
        let bounds = [b.int(Type::U32, 0), rows.item, b.int(Type::U32, 1)];
        let start = input(b, rows.item, Type::F32);
        let result = b.for_loop(bounds, vec![start], |b, round, carried| {
            let divisor = input(b, round, Type::F32);
            let quotient = b.binary(BinaryOp::Div, carried[0], divisor);
            vec![b.unary(UnaryOp::Sqrt, quotient)]
        });
        rows.put("the last root".into(), result[0]);
    });
    case.program()
}

/// Whether `check` refuses the code without each of its instructions that have one of `opcodes`.
fn misses_each(function: &Function, opcodes: &[Opcode], check: fn(&Function) -> Result<(), String>) -> bool {
    let is_chosen =
        |at: &usize| matches!(function.code[*at].kind, Kind::Op(opcode) if opcodes.contains(&opcode));
    let mut chosen = (0..function.code.len()).filter(is_chosen).peekable();
    chosen.peek().is_some()
        && chosen.all(|at| {
            let mut spoiled = function.clone();
            spoiled.code.remove(at);
            check(&spoiled).is_err()
        })
}

#[test]
fn every_wait_and_every_remedy_is_needed() {
    let program = program();
    for target in GcnTarget::ALL {
        let (function, _) =
            machine_code(&program.plan.variants[0], &program.facts[0], target, Mode::Checked).unwrap();
        let waits = [Opcode::SWaitcnt, Opcode::SWaitLoadcnt, Opcode::SWaitKmcnt];
        assert!(misses_each(&function, &waits, check::waits), "{target}");
        assert!(misses_each(&function, &[Opcode::SNop, Opcode::SWaitcntDepctr], check::hazards), "{target}");
    }
}

/// What the pass puts between two instructions, without which the checker must refuse them.
fn remedy(target: GcnTarget, pair: [Inst; 2]) -> Option<(Kind, i32)> {
    let code = vec![pair[0], pair[1], Inst::bare(Opcode::SEndPgm, 0)];
    let mut function = Function { code, has_matrices: true, ..Function::new(target) };
    let is_safe = check::hazards(&function).is_ok();
    hazards::insert(&mut function);
    check::hazards(&function).unwrap();
    assert_eq!(is_safe, function.code.len() == 3, "{pair:?}");
    let added = function.code[1];
    if added.immediate > 0 {
        function.code[1].immediate -= 1;
        assert!(check::hazards(&function).is_err(), "{pair:?}");
    }
    (!is_safe).then_some((added.kind, added.immediate))
}

#[test]
fn matrix_instructions_get_the_gaps_that_llvm_gives_them() {
    let v = |number, width| Arg::Reg(Reg::vector(number, width));
    let mfma = |d, a, c| Inst::new(Opcode::VMfma4x4F16, v(d, 4), &[v(a, 2), v(30, 2), v(c, 4)]);
    let copy = |to, from| Inst::new(Opcode::VMovB32, v(to, 1), &[v(from, 1)]);
    let load = |to| Inst::new(Opcode::DsReadB32, v(to, 1), &[v(40, 1)]);
    let first = mfma(0, 20, 8);
    for (states, pair) in [
        (2, [copy(21, 40), first]),
        (0, [load(21), first]),
        (5, [first, copy(40, 3)]),
        (5, [first, load(3)]),
        (5, [first, mfma(12, 2, 12)]),
        (3, [first, mfma(12, 20, 2)]),
        (2, [first, mfma(0, 20, 0)]),
        (1, [first, copy(11, 40)]),
        (0, [first, copy(20, 40)]),
        (0, [first, mfma(8, 20, 12)]),
    ] {
        let nop = (states > 0).then_some((Kind::Op(Opcode::SNop), states - 1));
        assert_eq!(remedy(GcnTarget::Gfx942, pair), nop, "{pair:?}");
    }
    for (target, width) in [(GcnTarget::Gfx1100, 8), (GcnTarget::Gfx1201, 4)] {
        let wmma = |d, b| Inst::new(Opcode::VWmmaF16, v(d, 8), &[v(32, width), v(b, width), v(d, 8)]);
        assert_eq!(remedy(target, [wmma(0, 16), wmma(8, 0)]), Some((Kind::Op(Opcode::VNop), 0)));
        assert_eq!(remedy(target, [wmma(0, 16), wmma(0, 16)]), None);
    }
}

#[test]
fn delays_name_the_instruction_that_is_waited_for() {
    let v = |number| Arg::Reg(Reg::vector(number, 1));
    let code = vec![
        Inst::new(Opcode::VRcpF32, v(1), &[v(0)]),
        Inst::new(Opcode::VAddF32, v(2), &[v(0), v(0)]),
        Inst::new(Opcode::VAddF32, v(3), &[v(0), v(0)]),
        Inst::new(Opcode::VMulF32, v(4), &[v(2), v(0)]),
        Inst::new(Opcode::VMulF32, v(5), &[v(1), v(0)]),
    ];
    let mut function = Function { code, ..Function::new(GcnTarget::Gfx1201) };
    delays::insert(&mut function);
    // llvm-mc's encoding of `s_delay_alu instid0(VALU_DEP_2) | instskip(NEXT) | instid1(TRANS32_DEP_1)`.
    let delay = function.code[3];
    assert_eq!((function.code.len(), delay.kind, delay.immediate), (6, Kind::Op(Opcode::SDelayAlu), 0x292));
}

#[test]
fn a_value_in_another_register_is_missed() {
    let program = program();
    let mut before = select::select(&program.plan.variants[0], &program.facts[0], GcnTarget::Gfx1100);
    prune::prune(&mut before);
    let mut after = before.clone();
    allocate::allocate(&mut after, 64, false);
    check::allocation(&before, &after).unwrap();

    let mut spoiled_reads = 0;
    for (at, inst) in before.code.iter().enumerate() {
        if matches!(inst.args[SRC + 1], Arg::Reg(reg) if reg.is_virtual()) {
            let mut spoiled = after.clone();
            let Arg::Reg(reg) = &mut spoiled.code[at].args[SRC + 1] else { unreachable!() };
            reg.id += 2;
            assert!(check::allocation(&before, &spoiled).is_err(), "{inst:?}");
            spoiled_reads += 1;
        }
    }
    assert!(spoiled_reads > 10);
}
