//! Folding branches and loops.

use kernel_ir::{Block, Inst, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::{Folder, Optimisation, fired};
use crate::analysis::{Interval, loops};

/// The most ops, in both arms together, that are run needlessly to save a branch.
const MOST_SPECULATED: usize = 8;

/// An arm of a branch, and the ranges of its yields at its end.
struct Arm(Block, Vec<Interval>);

impl Folder<'_> {
    pub(super) fn control(&mut self, inst: &Inst) {
        let results = match &inst.op {
            Op::If { condition, then, otherwise } => {
                let condition = self.renamed[condition.index()];
                self.branch(condition, |folder| folder.inline(then), |folder| folder.inline(otherwise))
            }
            Op::While { init, header, body } => match self.unroll_while(init, header, body) {
                Some(results) => results,
                None => self.while_loop(inst, self.get(init), header, body),
            },
            Op::For { start, end, step, init, body } => {
                let bounds = [start, end, step].map(|value| self.renamed[value.index()]);
                match self.unroll_for(bounds, init, body) {
                    Some(results) => results,
                    None => self.for_loop(inst, bounds, self.get(init), body),
                }
            }
            op => unreachable!("{op:?} has no blocks"),
        };
        self.bind(&inst.results, &results);
    }

    /// Builds an `If`, or whatever does its work more simply.
    pub(super) fn branch(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(truth) = self.facts.range(condition).as_point() {
            fired(Optimisation::BranchRemoved);
            return if truth == 1 { then(self) } else { otherwise(self) };
        }
        let Arm(mut then, first) = self.arm(condition, true, then);
        let Arm(mut otherwise, second) = self.arm(condition, false, otherwise);
        let is_flat = self.is_cheap(&then, &otherwise);
        if is_flat {
            fired(Optimisation::BranchFlattened);
            self.speculate(&mut then);
            self.speculate(&mut otherwise);
        }
        let pairs = std::mem::take(&mut then.yields).into_iter().zip(std::mem::take(&mut otherwise.yields));
        // Each result is a choice between two values at hand, or else the `If` defines it.
        let pairs: Vec<_> = pairs.collect();
        let is_at_hand = |folder: &Self, (a, b): (Value, Value)| {
            is_flat || a == b || folder.ty(a) == Type::Bool && folder.is_visible(a) && folder.is_visible(b)
        };
        (then.yields, otherwise.yields) =
            pairs.iter().filter(|&&pair| !is_at_hand(self, pair)).copied().unzip();
        let defined = if is_flat { Vec::new() } else { self.push_branch(condition, then, otherwise) };
        let mut defined = defined.into_iter();
        let choice = |(a, b)| {
            let Some(result) = (!is_at_hand(self, (a, b))).then(|| defined.next()).flatten() else {
                return (a, b);
            };
            // As `condition && result`, the flag of a short circuit tells later branches of the condition too.
            let is_known = |value| self.ty(value) == Type::Bool && self.facts.defs.bits(value).is_some();
            (if is_known(a) { a } else { result }, if is_known(b) { b } else { result })
        };
        let merged: Vec<_> = pairs.into_iter().map(choice).collect();
        let merge = |(position, (a, b))| {
            let result = self.pure(Op::Select(condition, a, b), self.ty(a));
            if self.ty(a).is_integer() {
                self.facts.narrow(result, Interval::union(first[position], second[position]));
            }
            result
        };
        merged.into_iter().enumerate().map(merge).collect()
    }

    /// Appends an `If`, unless it repeats an earlier one, and gives its results.
    fn push_branch(&mut self, condition: Value, then: Block, otherwise: Block) -> Vec<Value> {
        self.twin_results(condition, [&then, &otherwise]).unwrap_or_else(|| {
            let results: Vec<_> = then.yields.iter().map(|&value| self.opaque(self.ty(value))).collect();
            let scope = self.scopes.last().expect("a scope is open");
            self.branches.insert(condition, (scope.serial, scope.insts.len()));
            self.push(Op::If { condition, then, otherwise }, results.clone());
            results
        })
    }

    fn arm(&mut self, condition: Value, truth: bool, fill: impl FnOnce(&mut Self) -> Vec<Value>) -> Arm {
        self.open(false);
        self.facts.assume(condition, truth);
        let yields = fill(self);
        let ranges = yields.iter().map(|&value| self.facts.range(value)).collect();
        Arm(self.close(Vec::new(), yields), ranges)
    }

    fn is_cheap(&self, then: &Block, otherwise: &Block) -> bool {
        let is_slow = |op: &Op| matches!(op, Op::Div(..) | Op::Rem(..) | Op::Sqrt(_) | Op::Math(..));
        then.insts.len() + otherwise.insts.len() <= MOST_SPECULATED
            && then.insts.iter().chain(&otherwise.insts).all(|inst| inst.op.is_pure() && !is_slow(&inst.op))
    }

    /// Moves the pure instructions of a finished arm into the current scope.
    fn speculate(&mut self, arm: &mut Block) {
        let mut moved = FxHashMap::default();
        for Inst { mut op, results, .. } in arm.insts.drain(..) {
            op.for_each_operand_mut(|value| *value = *moved.get(value).unwrap_or(value));
            moved.insert(results[0], self.pure(op, self.ty(results[0])));
        }
        arm.yields.iter_mut().for_each(|value| *value = *moved.get(value).unwrap_or(value));
    }

    /// Declares a loop's carried values. One that the loop never changes is just its first value.
    fn carry(&mut self, params: &[Value], next: &[Value], init: &[Value]) -> Vec<Value> {
        let carried = self.declare(params);
        for ((param, next), &first) in params.iter().zip(next).zip(init) {
            if param == next {
                self.renamed[param.index()] = first;
            }
        }
        carried
    }

    fn while_loop(&mut self, inst: &Inst, init: Vec<Value>, header: &Block, body: &Block) -> Vec<Value> {
        self.memory.enter_loop(inst);
        self.open(true);
        let params = self.carry(&header.params, &body.yields, &init);
        for position in loops::shrinking(header, body, &self.source.types) {
            self.facts.narrow(params[position], Interval::new(0, self.facts.range(init[position]).hi));
        }
        let yields = self.inline(header);
        let Arm(body, _) = self.arm(yields[0], true, |folder| folder.inline(body));
        let header = self.close(params, yields.clone());
        let results = self.declare(&inst.results);
        self.push(Op::While { init, header, body }, results.clone());
        results
            .iter()
            .zip(&yields[1..])
            .map(|(&own, &last)| if self.is_visible(last) { last } else { own })
            .collect()
    }

    fn for_loop(&mut self, inst: &Inst, bounds: [Value; 3], init: Vec<Value>, body: &Block) -> Vec<Value> {
        let [start, end, step] = bounds;
        self.memory.enter_loop(inst);
        self.open(true);
        let mut params = self.declare(&body.params[..1]);
        params.extend(self.carry(&body.params[1..], &body.yields, &init));
        self.facts.count(params[0], bounds);
        let yields = self.inline(body);
        let body = self.close(params, yields);
        let results = self.declare(&inst.results);
        let unchanged = |position: usize| init[position] == body.yields[position];
        let simplest = (0..init.len()).map(|at| if unchanged(at) { init[at] } else { results[at] }).collect();
        self.push(Op::For { start, end, step, init, body }, results);
        simplest
    }
}
