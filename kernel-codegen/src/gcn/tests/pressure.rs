//! Kernels that outgrow the registers, or the reach of a branch.

use kernel_gcn::Opcode;
use kernel_ir::BinaryOp::*;
use kernel_ir::Type::*;
use kernel_ir::*;

use super::{Case, Program, Rows, input, random_cells};

/// Carries `count` values round a loop that mixes each with its neighbour, and whose length depends on `seed`.
fn carry(rows: &mut Rows, seed: Value, ty: Type, count: u32) {
    let b = &mut *rows.b;
    let load = |at| {
        let index = b.binary_int(Add, seed, at);
        let number = input(b, index, if ty == Bool { I32 } else { ty });
        if ty == Bool { b.binary_int(CmpLt, number, 0) } else { number }
    };
    let init = (0..count).map(load).collect();
    let bounds = [b.int(U32, 0), b.binary_int(And, seed, 3), b.int(U32, 1)];
    let results = b.for_loop(bounds, init, |b, _, carried| {
        let neighbours = carried.iter().zip(carried.iter().cycle().skip(1));
        neighbours.map(|(&own, &next)| b.binary(if ty == Bool { Xor } else { Sub }, own, next)).collect()
    });
    for (at, result) in results.into_iter().enumerate() {
        rows.put(format!("carried {ty:?} {at}"), result);
    }
}

fn uses(modules: &[kernel_gcn::emulator::Module], opcode: Opcode) -> bool {
    modules.iter().all(|module| {
        module.object().entries[0]
            .code
            .iter()
            .any(|located| located.decoded.instructions()[0].opcode == opcode)
    })
}

#[test]
fn vector_registers_spill_to_scratch() {
    for (threads, ty, count) in [(64, U32, 300), (1024, U64, 140), (32, U64, 700)] {
        let case = Case::new(threads, 1, |rows| carry(rows, rows.item, ty, count));
        assert!(uses(&case.agrees(1, &random_cells((threads + count) as usize)), Opcode::ScratchStoreDword));
    }
}

#[test]
fn scalar_registers_spill_to_lanes_and_on_to_scratch() {
    for (ty, is_uniform) in [(U64, true), (Bool, false)] {
        let case = Case::new(64, 4, |rows| {
            let seed = if is_uniform { rows.b.emit(Op::WorkgroupId(Axis::X), U32) } else { rows.item };
            carry(rows, seed, ty, 130)
        });
        assert!(uses(&case.agrees(4, &random_cells(400)), Opcode::VWritelaneB32));
        case.agrees_with(&case, Program::compile_cramped, 4, &random_cells(400));
    }
}

#[test]
fn thousands_of_conditions_go_on_to_scratch() {
    let case = Case::new(4, 1, |rows| carry(rows, rows.item, Bool, 2100));
    // The checker of allocations would take minutes.
    assert!(uses(
        &case.agrees_with(&case, Program::compile, 1, &random_cells(2104)),
        Opcode::ScratchStoreDword
    ));
}

#[test]
fn masks_nest_as_deep_as_the_language_allows() {
    fn nest(b: &mut Builder, value: Value, depth: u32) -> Value {
        if depth == 0 {
            return value;
        }
        let bits = b.binary_int(And, value, 0x7f0);
        let goes_on = b.binary_int(CmpNe, bits, 0);
        let deeper = |b: &mut Builder| {
            let index = b.binary_int(And, value, 63);
            let (other, next) = (input(b, index, U32), b.binary_int(Mul, value, 0x9e37_79b1u32));
            let next = b.binary(Xor, next, other);
            let inner = nest(b, next, depth - 1);
            vec![b.binary_int(Add, inner, depth)]
        };
        b.if_else(goes_on, deeper, |_| vec![value])[0]
    }
    let case = Case::new(64, 1, |rows| {
        let value = input(rows.b, rows.item, U32);
        let result = nest(rows.b, value, 127);
        rows.put("the innermost value".into(), result);
    });
    case.agrees(1, &random_cells(64));
}

#[test]
fn branches_cross_long_code() {
    let case = Case::new(32, 1, |rows| {
        let b = &mut *rows.b;
        let (start, bounds) =
            (input(b, rows.item, F32), [b.int(U32, 0), b.binary_int(And, rows.item, 3), b.int(U32, 1)]);
        let result = b.for_loop(bounds, vec![start], |b, _, carried| {
            vec![(0..2100).fold(carried[0], |value, _| b.binary(Div, start, value))]
        });
        rows.put("the last quotient".into(), result[0]);
    });
    for module in case.agrees(1, &random_cells(32)) {
        let code = &module.object().entries[0].code;
        assert!(code[code.len() - 1].address - code[0].address > 128 << 10);
    }
}
