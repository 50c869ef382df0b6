//! Gives a counter that a `break` skips, as in `while k < n { if .. { break; } k += 1; }`, a twin that always advances.
//!
//! The two are equal in every round that runs, but only the twin is seen to be the same for all lanes.

use kernel_ir::BinaryOp::{self, Add, And, CmpEq, CmpLe, CmpLt, CmpNe, Or, Sub};
use kernel_ir::{Block, Builder, Inst, Kernel, Op, UnaryOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::rewrite::{rewrite, substitute};
use super::trace::{Optimisation, fired};
use crate::analysis::{Def, Defs};

/// How many definitions deep a flag or a counter is followed.
const DEPTH: u32 = 8;

/// Tells whether any loop has such a counter.
pub(super) fn steady_counters(kernel: &mut Kernel) -> bool {
    if !kernel.body.any(&|op| matches!(op, Op::While { .. })) {
        return false;
    }
    let (defs, mut changed) = (Defs::of(kernel), false);
    rewrite(kernel, |b, mut inst| {
        let Op::While { init, header, body } = &mut inst.op else { return b.keep(inst) };
        let round = Round::that_goes_on(&defs, header, body);
        let counter =
            |position| Some((position, round.step(header.params[position], body.yields[position])?));
        let (counters, stays): (Vec<_>, _) = ((0..init.len()).filter_map(counter).collect(), round.stays);
        for (position, step) in counters {
            add_twin(b, init, [header, body], position, step, &stays);
            changed = true;
        }
        b.keep(inst);
    });
    changed
}

/// What holds in a round that another follows.
struct Round<'a> {
    defs: &'a Defs,
    /// The conditions of the header's branches that run only if no exit was taken.
    stays: Vec<Value>,
    truths: Vec<(Value, bool)>,
    /// The `If` that gives each of its results, with their position.
    branches: FxHashMap<Value, (&'a Inst, usize)>,
    inside: FxHashSet<Value>,
}

impl<'a> Round<'a> {
    fn that_goes_on(defs: &'a Defs, header: &'a Block, body: &'a Block) -> Self {
        let (mut branches, mut inside) =
            (FxHashMap::default(), FxHashSet::from_iter(header.params.iter().copied()));
        let mut note = |inst: &'a Inst| {
            inside.extend(&inst.results);
            if let Op::If { .. } = inst.op {
                branches.extend(
                    inst.results.iter().enumerate().map(|(position, &result)| (result, (inst, position))),
                );
            }
        };
        [header, body].into_iter().for_each(|block| block.walk(&mut note));
        let mut round = Round { defs, stays: Vec::new(), truths: Vec::new(), branches, inside };
        let flags = round.cleared_by(header.yields[0], &header.params);
        for inst in &header.insts {
            if let Op::If { condition, .. } = inst.op
                && round.cleared_by(condition, &header.params) == flags
            {
                round.stays.push(condition);
            }
        }
        flags.into_iter().for_each(|position| round.assume(body.yields[position], false, DEPTH));
        round
    }

    /// The positions of the carried values that are false if a test of the header holds.
    fn cleared_by(&mut self, test: Value, params: &[Value]) -> Vec<usize> {
        self.assume(test, true, DEPTH);
        let truths = std::mem::take(&mut self.truths);
        (0..params.len()).filter(|&position| truths.contains(&(params[position], false))).collect()
    }

    fn assume(&mut self, value: Value, truth: bool, depth: u32) {
        self.truths.push((value, truth));
        let parts = match (self.defs.get(value), truth) {
            _ if depth == 0 => Vec::new(),
            (Def::Unary(UnaryOp::Not, a), _) => vec![(a, !truth)],
            (Def::Binary(And, a, b), true) | (Def::Binary(Or, a, b), false) => vec![(a, truth), (b, truth)],
            _ => Vec::from_iter(self.chosen(value).map(|chosen| (chosen, truth))),
        };
        parts.into_iter().for_each(|(part, truth)| self.assume(part, truth, depth - 1));
    }

    fn truth(&self, condition: Value) -> Option<bool> {
        let opposite = match self.defs.get(condition) {
            Def::Unary(UnaryOp::Not, a) => return self.truth(a).map(|truth| !truth),
            Def::Binary(CmpEq, a, b) => Some(Def::Binary(CmpNe, a, b)),
            Def::Binary(CmpNe, a, b) => Some(Def::Binary(CmpEq, a, b)),
            Def::Binary(CmpLt, a, b) if self.defs.ty(a).is_integer() => Some(Def::Binary(CmpLe, b, a)),
            Def::Binary(CmpLe, a, b) if self.defs.ty(a).is_integer() => Some(Def::Binary(CmpLt, b, a)),
            _ => None,
        };
        self.truths.iter().find_map(|&(known, truth)| match known == condition {
            true => Some(truth),
            false => (Some(self.defs.get(known)) == opposite).then_some(!truth),
        })
    }

    /// What a select or a branch gives, if its condition is known.
    fn chosen(&self, value: Value) -> Option<Value> {
        if let Def::Select(condition, a, b) = self.defs.get(value) {
            return Some(if self.truth(condition)? { a } else { b });
        }
        let &(Inst { op: Op::If { condition, then, otherwise }, .. }, position) =
            self.branches.get(&value)?
        else {
            return None;
        };
        Some(if self.truth(*condition)? { then } else { otherwise }.yields[position])
    }

    /// How an integer advances, if only an exit keeps it from doing so by a fixed step.
    fn step(&self, param: Value, next: Value) -> Option<(BinaryOp, Value)> {
        let next = std::iter::successors(self.chosen(next), |&value| self.chosen(value)).last()?;
        let (op, step) = match self.defs.get(next) {
            Def::Binary(op @ (Add | Sub), a, step) if a == param => (op, step),
            Def::Binary(Add, step, a) if a == param => (Add, step),
            _ => return None,
        };
        (self.defs.ty(param).is_integer() && !self.inside.contains(&step)).then_some((op, step))
    }
}

fn add_twin(
    b: &mut Builder,
    init: &mut Vec<Value>,
    [header, body]: [&mut Block; 2],
    position: usize,
    (op, step): (BinaryOp, Value),
    stays: &[Value],
) {
    let counter = header.params[position];
    let [twin, next] = [b.ty(counter); 2].map(|ty| b.kernel.new_value(ty));
    substitute(body, counter, twin);
    // After an exit the two differ, but the header's test is false whatever it compares.
    let only_tests =
        header.insts.iter().all(|inst| inst.op.is_pure() && !header.yields[1..].contains(&inst.result()));
    for inst in &mut header.insts {
        match &mut inst.op {
            Op::If { condition, then, .. } if stays.contains(condition) => substitute(then, counter, twin),
            op if only_tests => {
                op.for_each_operand_mut(|value| *value = if *value == counter { twin } else { *value })
            }
            _ => {}
        }
    }
    body.insts.push(Inst { op: op.apply((twin, step)), results: vec![next], span: b.span });
    init.push(init[position]);
    header.params.push(twin);
    body.yields.push(next);
    fired(Optimisation::CounterSteadied);
}
