//! Takes the bounds checks of `x[base + counter]` out of a loop.
//!
//! The loop is cut short at the first round in which one would fail, and that round's checks follow it. So
//! the fault is the one that the loop would have had, and no code is copied.

use kernel_ir::BinaryOp::*;
use kernel_ir::{Block, Builder, Inst, Kernel, Op, Value};

use crate::analysis::loops::is_outside;
use crate::analysis::{Def, Defs};
use crate::passes::rewrite::rewrite;
use crate::passes::trace::{Optimisation, fired};

/// With a step this small and a length below half the type's range, the first index past the end has not
/// wrapped round.
const LARGEST_STEP: u64 = 1 << 20;
/// The most checks taken from one loop, since each is paid for ahead of it.
const MOST_HOISTED: usize = 16;

pub(super) fn hoist_checks(kernel: &mut Kernel, chosen: &dyn Fn(&Op) -> bool, keeps_ranges: bool) -> bool {
    let is_check = |inst: &Inst| matches!(inst.op, Op::Check { .. });
    if !kernel.body.any(&|op| matches!(op, Op::For { body, .. } if body.insts.iter().any(is_check))) {
        return false;
    }
    let (defs, mut is_len) = (Defs::of(kernel), vec![false; kernel.types.len()]);
    kernel.body.walk(&mut |inst| {
        if let Op::Len(_) | Op::Const(..=0x7fff_ffff) = inst.op {
            is_len[inst.result().index()] = true;
        }
    });
    let mut changed = false;
    rewrite(kernel, |b, mut inst| {
        let is_chosen = matches!(inst.op, Op::For { .. }) && chosen(&inst.op);
        let Op::For { start, end, step, body, .. } = &mut inst.op else { return b.keep(inst) };
        let is_plain = is_chosen
            && b.ty(*start).is_unsigned()
            && b.ty(*start).bits() >= 32
            && defs.bits(*step).is_some_and(|step| step <= LARGEST_STEP)
            && !body.any(&|op| op.group_level().is_some());
        let checks = if is_plain { take_checks(&defs, &is_len, body) } else { Vec::new() };
        if checks.is_empty() {
            return b.keep(inst);
        }
        let (start, step) = (*start, *step);
        let span = distance(b, start, *end);
        let safe = checks.iter().fold(span, |safe, check| {
            let first = check.index(b, start);
            let room = distance(b, first, check.len);
            b.binary(Min, safe, room)
        });
        let stop = b.binary(Add, start, safe);
        *end = if keeps_ranges { b.binary(Min, stop, *end) } else { stop };
        b.keep(inst);
        last_round(b, checks, [start, step], safe, span);
        changed = true;
    });
    changed
}

/// `to - from`, or 0 if that is negative.
fn distance(b: &mut Builder, from: Value, to: Value) -> Value {
    let nearer = b.binary(Min, from, to);
    b.binary(Sub, to, nearer)
}

/// A check that `counter + base + offset < len`.
struct Hoisted {
    inst: Inst,
    old_index: Value,
    base: Option<Value>,
    offset: i128,
    len: Value,
}

impl Hoisted {
    fn index(&self, b: &mut Builder, counter: Value) -> Value {
        let sum = self.base.map_or(counter, |base| b.binary(Add, counter, base));
        b.binary_int(Add, sum, self.offset)
    }
}

/// Removes the body's first checks, up to anything else that could fault or be seen.
fn take_checks(defs: &Defs, is_len: &[bool], body: &mut Block) -> Vec<Hoisted> {
    let (counter, mut checks, mut position) = (body.params[0], Vec::new(), 0);
    while let Some(inst) = body.insts.get(position).filter(|_| checks.len() < MOST_HOISTED) {
        let Op::Check { condition, arguments, .. } = &inst.op else {
            if inst.any(&|op| matches!(op, Op::Check { .. } | Op::Print { .. } | Op::While { .. })) {
                break;
            }
            position += 1;
            continue;
        };
        let Def::Binary(CmpLt, old_index, len) = defs.get(*condition) else { break };
        let (sum, offset) = defs.offset(old_index);
        let base = match defs.get(sum) {
            _ if sum == counter => None,
            Def::Binary(Add, a, b) if a == counter && is_outside(body, b) => Some(b),
            Def::Binary(Add, a, b) if b == counter && is_outside(body, a) => Some(a),
            _ => break,
        };
        if !is_len[len.index()]
            || !is_outside(body, len)
            || arguments.iter().any(|&shown| shown != old_index && shown != len)
        {
            break;
        }
        checks.push(Hoisted { inst: body.insts.remove(position), old_index, base, offset, len });
        fired(Optimisation::CheckHoisted);
    }
    checks
}

/// Runs the checks of the first round at least `safe` from the start, if there is one within `span`.
fn last_round(b: &mut Builder, checks: Vec<Hoisted>, [start, step]: [Value; 2], safe: Value, span: Value) {
    let (excess, skipped) = (b.binary(Rem, safe, step), b.binary(Sub, span, safe));
    let shortfall = b.binary(Sub, step, excess);
    let padding = b.binary(Rem, shortfall, step);
    let is_reached = b.binary(CmpLt, padding, skipped);
    b.when(is_reached, |b| {
        let stop = b.binary(Add, start, safe);
        let counter = b.binary(Add, stop, padding);
        for check in checks {
            let index = check.index(b, counter);
            let (holds, mut inst) = (b.binary(CmpLt, index, check.len), check.inst);
            if let Op::Check { condition, arguments, .. } = &mut inst.op {
                *condition = holds;
                arguments
                    .iter_mut()
                    .filter(|shown| **shown == check.old_index)
                    .for_each(|shown| *shown = index);
            }
            b.insts().push(inst);
        }
    });
}
