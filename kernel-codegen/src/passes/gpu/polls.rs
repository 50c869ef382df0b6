//! Makes long loops notice that another work-item has faulted.

use kernel_ir::{BinaryOp, Block, Inst, Kernel, Native, Op, Type, Value};

use crate::analysis::loops::{is_loop, most_rounds};
use crate::analysis::{Def, Defs, Ranges};
use crate::passes::rewrite::{Rewriter, rewrite};

/// A loop polls once in this many rounds, since all polls of a launch queue up at one address.
const ROUNDS_A_POLL: u32 = 1024;
/// No box has more cells than this.
const MOST_COPY_ROUNDS: u32 = 1 << 16;

/// Adds polls to the loops that may run long, in a kernel that can fault.
pub(super) fn add_polls(kernel: &mut Kernel) {
    if !kernel.body.any(&|op| matches!(op, Op::Check { .. })) || !kernel.body.any(&is_loop) {
        return;
    }
    let (ranges, defs) = (Ranges::of(kernel), Defs::of(kernel));
    // Nobody may leave in the middle of a box's copy, or the others would wait at its gate for ever.
    let has_gates = kernel.body.any(&|op| matches!(op.as_native(), Some(Native::InitGate { .. })));
    let most_unpolled = if has_gates { MOST_COPY_ROUNDS } else { ROUNDS_A_POLL };
    rewrite(kernel, |b, mut inst| {
        match &mut inst.op {
            Op::For { start, end, step, init, body } => {
                let rounds = (ranges.get(*end).hi - ranges.get(*start).lo) / ranges.get(*step).lo.max(1);
                if rounds > most_unpolled.into() && !walks_a_buffer(&defs, body) {
                    let ticks = tick(b, init, body);
                    body.params.push(ticks);
                    inst.results.push(b.kernel.new_value(Type::U32));
                }
            }
            Op::While { init, header, body } => {
                let rounds = most_rounds(header, body, &defs, |value| ranges.get(value));
                if rounds.is_none_or(|rounds| rounds > most_unpolled.into()) {
                    header.params.push(tick(b, init, body));
                }
            }
            _ => {}
        }
        b.keep(inst);
    });
}

/// Whether an innermost loop's counter indexes a buffer, which bounds its rounds.
fn walks_a_buffer(defs: &Defs, body: &Block) -> bool {
    let counter = body.params[0];
    let is_walk = |inst: &Inst| match inst.op {
        Op::LoadGlobal(address) | Op::StoreGlobal(address, _) => {
            let (index, _) = defs.offset(address.index);
            index == counter
                || matches!(defs.get(index), Def::Binary(BinaryOp::Add, a, b) if a == counter || b == counter)
        }
        _ => false,
    };
    body.insts.iter().any(is_walk) && !body.any(&is_loop)
}

/// Ends a loop's body with a count of its rounds and a poll. Gives the count, for the caller to declare.
fn tick(b: &mut Rewriter, init: &mut Vec<Value>, body: &mut Block) -> Value {
    let ticks = b.kernel.new_value(Type::U32);
    init.push(b.int(Type::U32, 0));
    let ending = b.block(Vec::new(), |b, _| {
        let next = b.binary_int(BinaryOp::Add, ticks, 1);
        let phase = b.binary_int(BinaryOp::And, next, ROUNDS_A_POLL - 1);
        let is_due = b.binary_int(BinaryOp::CmpEq, phase, 0);
        b.when(is_due, |b| b.effect(Op::Poll));
        vec![next]
    });
    body.insts.extend(ending.insts);
    body.yields.extend(ending.yields);
    ticks
}
