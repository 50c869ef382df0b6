//! Brings loops into the form that other passes know: a `For` whose counter is an index.

use kernel_ir::{Block, Inst, Kernel, Op, Type, Value};

use super::rewrite::{Rewriter, rewrite, substitute};
use super::trace::{Optimisation, fired};
use crate::analysis::Ranges;
use crate::analysis::loops::Induction;

/// Converts the loops whose counters provably never wrap round.
pub(super) fn count_loops(kernel: &mut Kernel) {
    let counts = |op: &Op| match op {
        Op::While { header, body, .. } => {
            Induction::of(header, body, &kernel.types).is_some_and(|found| found.is_whole_test)
        }
        _ => false,
    };
    if !kernel.body.any(&counts) {
        return;
    }
    let ranges = Ranges::of(kernel);
    let types = kernel.types.clone();
    count_loops_where(kernel, |_, found| {
        let (end, step) = (ranges.get(found.end), ranges.get(found.step));
        step.lo > 0 && end.hi - 1 + step.hi <= types[found.end.index()].max()
    });
}

/// Converts the loops of which `is_safe`, given the counter, says that it grows and never wraps round.
/// Gives each new counter with the old one.
pub(super) fn count_loops_where(
    kernel: &mut Kernel,
    is_safe: impl Fn(Value, Induction) -> bool,
) -> Vec<(Value, Value)> {
    let (known, mut counters) = (kernel.types.len(), Vec::new());
    rewrite(kernel, |b, inst| match &inst.op {
        Op::While { header, body, .. } => match Induction::of(header, body, &b.kernel.types) {
            Some(found)
                if found.is_whole_test
                    && found.end.index().max(found.step.index()) < known
                    && is_safe(header.params[found.position], found) =>
            {
                let old = header.params[found.position];
                counters.push((convert(b, inst, found), old));
            }
            _ => b.keep(inst),
        },
        _ => b.keep(inst),
    });
    counters
}

/// The counter stays a carried value too, for the sake of its last value; that is usually dead.
fn convert(b: &mut Rewriter, inst: Inst, found: Induction) -> Value {
    let Op::While { init, header, mut body } = inst.op else {
        unreachable!("only a `While` has an induction")
    };
    let Block { params: carried, insts: mut test, yields } = header;
    let counter = b.values_like(&[found.end])[0];
    test[0].op = Op::Const(1);
    body.insts.splice(..0, test);
    substitute(&mut body, carried[found.position], counter);
    body.params = [&[counter], &carried[..]].concat();
    let last = b.values_like(&carried);
    b.define(
        Op::For { start: init[found.position], end: found.end, step: found.step, init, body },
        last.clone(),
    );
    for (&result, &yielded) in inst.results.iter().zip(&yields[1..]) {
        b.replace(result, carried.iter().position(|&param| param == yielded).map_or(yielded, |at| last[at]));
    }
    fired(Optimisation::LoopCounted);
    counter
}

/// Tells whether any loop changed.
pub(super) fn widen_counters(kernel: &mut Kernel) -> bool {
    let indexes_buffer = |kernel: &Kernel, body: &Block| {
        let is_index =
            |value| body.insts.iter().any(|inst| matches!(inst.op, Op::LoadGlobal(at) if at.index == value));
        kernel.ty(body.params[0]) == Type::U32
            && body.insts.iter().any(|inst| inst.op == Op::Cast(body.params[0]) && is_index(inst.result()))
    };
    if !kernel.body.any(&|op| matches!(op, Op::For { body, .. } if indexes_buffer(kernel, body))) {
        return false;
    }
    rewrite(kernel, |b, mut inst| {
        if let Op::For { start, end, step, body, .. } = &mut inst.op
            && indexes_buffer(b.kernel, body)
        {
            [start, end, step].into_iter().for_each(|bound| *bound = b.cast(*bound, Type::U64));
            let counter = b.kernel.new_value(Type::U64);
            let results = vec![std::mem::replace(&mut body.params[0], counter)];
            body.insts.insert(0, Inst { op: Op::Cast(counter), results, span: inst.span });
            fired(Optimisation::CounterWidened);
        }
        b.keep(inst);
    });
    true
}
