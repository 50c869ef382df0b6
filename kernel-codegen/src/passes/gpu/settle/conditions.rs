//! What conditions say of sums, and which conditions a launch can guarantee.

use std::ops::Range;

use kernel_ir::{BinaryOp, Op, UnaryOp, Value};

use super::bounds::Bounds;
use super::linear::{Linear, Summands};
use super::terms::{Expr, Needs};
use crate::analysis::Def;
use crate::analysis::loops::is_loop;

/// How many of the newest facts are tried on a sum.
const FACTS_TRIED: usize = 48;
/// How deep a condition is taken apart.
const DEPTH: u32 = 6;
/// The largest constant bound, such as that of a masked hash, that a buffer is expected to exceed.
const LARGEST_LIKELY_INDEX: i128 = 4096;

/// The sum of `summands` is at most `limit`, or at least, if `needs` hold.
pub(super) struct Fact {
    pub summands: Summands,
    pub limit: Expr,
    pub is_upper: bool,
    pub needs: Needs,
}

#[derive(Default)]
pub(super) struct Conditions {
    pub facts: Vec<Fact>,
    /// Differs for each list of facts.
    pub version: u32,
    versions: u32,
}

/// A point to wind the facts back to.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize, u32);

impl Conditions {
    pub fn mark(&self) -> Mark {
        Mark(self.facts.len(), self.version)
    }

    pub fn forget(&mut self, Mark(count, version): Mark) {
        self.facts.truncate(count);
        self.version = version;
    }

    /// The positions of the facts to try.
    pub fn recent(&self) -> Range<usize> {
        self.facts.len().saturating_sub(FACTS_TRIED)..self.facts.len()
    }

    fn push(&mut self, sum: &Linear, limit: Expr, is_upper: bool, needs: Needs) {
        self.facts.push(Fact {
            summands: sum.summands.clone(),
            limit: limit.plus(-sum.constant),
            is_upper,
            needs,
        });
        self.versions += 1;
        self.version = self.versions;
    }
}

/// A condition, with negations pushed inwards.
enum Claim {
    Both(Value, Value, bool),
    Either(Value, Value, bool),
    /// The first plus the gap is at most the second.
    Below(Value, Value, i128),
    Equal(Value, Value),
    Unequal(Value, Value),
}

impl Bounds<'_> {
    fn claim(&self, condition: Value, truth: bool) -> Option<Claim> {
        use BinaryOp::*;
        Some(match (self.defs.get(condition), truth) {
            (Def::Unary(UnaryOp::Not, a), _) => return self.claim(a, !truth),
            (Def::Binary(And, a, b), true) | (Def::Binary(Or, a, b), false) => Claim::Both(a, b, truth),
            (Def::Binary(And | Or, a, b), _) => Claim::Either(a, b, truth),
            (Def::Binary(op, a, b), _) if self.defs.ty(a).is_integer() => match (op, truth) {
                (CmpLt | CmpLe, true) => Claim::Below(a, b, (op == CmpLt).into()),
                (CmpLt | CmpLe, false) => Claim::Below(b, a, (op == CmpLe).into()),
                (CmpEq, true) | (CmpNe, false) => Claim::Equal(a, b),
                _ => Claim::Unequal(a, b),
            },
            _ => return None,
        })
    }

    /// Adds the facts that follow from `condition` being `truth`.
    pub fn learn(&mut self, condition: Value, truth: bool) {
        let mut pending = vec![(condition, truth, DEPTH)];
        while let Some((condition, truth, depth)) = pending.pop() {
            match self.claim(condition, truth) {
                Some(Claim::Both(a, b, truth)) if depth > 0 => {
                    pending.extend([b, a].map(|c| (c, truth, depth - 1)))
                }
                Some(Claim::Below(a, b, gap)) => drop(self.learn_below(a, b, gap)),
                Some(Claim::Equal(a, b)) => drop((self.learn_below(a, b, 0), self.learn_below(b, a, 0))),
                Some(Claim::Unequal(a, b)) => drop((self.learn_unequal(a, b), self.learn_unequal(b, a))),
                _ => {}
            }
        }
    }

    fn learn_below(&mut self, a: Value, b: Value, gap: i128) -> Option<()> {
        let ty = self.defs.ty(a);
        let (left, right) = (Linear::of(&self.defs, a), Linear::of(&self.defs, b));
        let (low, high, low_sum, high_sum) = (self.of(a), self.of(b), self.sum(&left)?, self.sum(&right)?);
        // Wrapping only raises a sum that cannot overflow, and only lowers one that cannot underflow.
        let no_overflow = self.terms.at_most(low_sum.hi, Expr::constant(ty.max()), low_sum.needs);
        let no_underflow = self.at_least(high_sum, ty.min()).map(|bound| bound.needs);
        if let Some(needs) = no_overflow.filter(|_| low.lo != low.hi) {
            let needs = self.terms.both(needs, high.needs);
            self.add_fact(&left, high.hi.plus(-gap), true, needs);
            // One unsigned test often stands for two: a sum a little below zero has wrapped to a huge number.
            let half = ty.max() / 2;
            if ty.is_unsigned()
                && self.terms.typical(low_sum.lo) < 0
                && let Some(needs) = self.terms.at_most(Expr::constant(-half), low_sum.lo, needs)
                && let Some(needs) = self.terms.at_most(high.hi, Expr::constant(half), needs)
            {
                self.conditions.push(&left, Expr::constant(0), false, needs);
            }
        }
        if let Some(needs) = no_underflow.filter(|_| high.lo != high.hi) {
            let needs = self.terms.both(needs, low.needs);
            self.add_fact(&right, low.lo.plus(gap), false, needs);
        }
        if !left.summands.is_empty() && !right.summands.is_empty() {
            let needs = self.terms.both(no_overflow?, no_underflow?);
            self.conditions.push(&right.minus(&left), Expr::constant(gap), false, needs);
        }
        Some(())
    }

    /// Adds a fact, and what it says of the summands that vary: `i + m <= n` bounds `i` as well.
    fn add_fact(&mut self, sum: &Linear, limit: Expr, is_upper: bool, needs: Needs) -> Option<()> {
        self.conditions.push(sum, limit, is_upper, needs);
        let is_fixed = |&(value, _): &(Value, i128)| {
            let bound = self.of(value);
            bound.lo == bound.hi
        };
        let (fixed, summands): (Summands, Summands) = sum.summands.iter().copied().partition(is_fixed);
        if !fixed.is_empty() && !summands.is_empty() {
            let fixed = self.sum(&Linear { summands: fixed, constant: sum.constant })?;
            let limit = self.terms.apply(
                super::terms::Operator::Sub,
                limit,
                if is_upper { fixed.lo } else { fixed.hi },
            )?;
            let needs = self.terms.both(needs, fixed.needs);
            self.conditions.push(&Linear { summands, constant: 0 }, limit, is_upper, needs);
        }
        Some(())
    }

    /// Adds that a `For`'s counter is below its end, which `x[end - 1 - counter]` needs if the end varies.
    pub fn learn_counter(&mut self, counter: Value, end: Value) -> Option<()> {
        let sum = Linear::of(&self.defs, end);
        let range = self.sum(&sum).filter(|range| range.lo != range.hi)?;
        let needs = self.at_least(range, self.defs.ty(end).min())?.needs;
        self.conditions.push(&sum.minus(&Linear::of(&self.defs, counter)), Expr::constant(1), false, needs);
        Some(())
    }

    /// If `b` is the same throughout the launch and at an end of the range of `a`, moves that end in.
    fn learn_unequal(&mut self, a: Value, b: Value) -> Option<()> {
        use super::terms::Operator::*;
        let (sum, excluded) = (Linear::of(&self.defs, a), self.of(b));
        let range = self.sum(&sum).filter(|range| range.lo != range.hi && excluded.lo == excluded.hi)?;
        let range = self.within(range, self.defs.ty(a))?;
        let (needs, excluded) = (self.terms.both(range.needs, excluded.needs), excluded.lo);
        let is_upper = self.terms.typical(excluded) >= self.terms.typical(range.hi);
        if !is_upper && self.terms.typical(excluded) > self.terms.typical(range.lo) {
            return None;
        }
        let (end, terms) = (if is_upper { range.hi } else { range.lo }, &mut self.terms);
        let (above, below) = (terms.apply(Sub, end, excluded)?, terms.apply(Sub, excluded, end)?);
        let distance = terms.apply(Max, above, below)?;
        // -1 if the end is the excluded number, and else 0.
        let step = terms.apply(Min, distance, Expr::constant(1))?.plus(-1);
        let limit = terms.apply(if is_upper { Add } else { Sub }, end, step)?;
        self.conditions.push(&sum, limit, is_upper, needs);
        Some(())
    }

    /// What a launch needs for `condition` to hold wherever it is tested, if a typical one has it.
    pub fn guarantee(&mut self, condition: Value) -> Option<Needs> {
        self.guarantee_within(condition, true, DEPTH)
    }

    fn guarantee_within(&mut self, condition: Value, truth: bool, depth: u32) -> Option<Needs> {
        let depth = depth.checked_sub(1)?;
        let (first, second) = match self.claim(condition, truth)? {
            Claim::Both(a, b, truth) => {
                (self.guarantee_within(a, truth, depth)?, self.guarantee_within(b, truth, depth)?)
            }
            Claim::Either(a, b, truth) => {
                return self
                    .guarantee_within(a, truth, depth)
                    .or_else(|| self.guarantee_within(b, truth, depth));
            }
            Claim::Below(a, b, gap) => return self.guarantee_below(a, b, gap),
            Claim::Equal(a, b) => (self.guarantee_below(a, b, 0)?, self.guarantee_below(b, a, 0)?),
            Claim::Unequal(a, b) => {
                return self.guarantee_below(b, a, 1).or_else(|| self.guarantee_below(a, b, 1));
            }
        };
        Some(self.terms.both(first, second))
    }

    /// Whether an integer follows from what a loop has gathered, which seldom reaches the end of its range.
    fn is_loose(&mut self, value: Value, depth: u32) -> bool {
        let Some(op) = self.origins[value.index()].map(|inst| &inst.op).filter(|_| depth > 0) else {
            return false;
        };
        if is_loop(op) {
            return self.deeper(|this| this.defined(value)).is_none();
        }
        let mut is_loose = false;
        if matches!(op, Op::Add(..) | Op::Sub(..) | Op::Mul(..) | Op::Shl(..) | Op::Cast(_)) {
            op.for_each_operand(|operand| is_loose = is_loose || self.is_loose(operand, depth - 1));
        }
        is_loose
    }

    fn guarantee_below(&mut self, a: Value, b: Value, gap: i128) -> Option<Needs> {
        let (low, high) = (self.of(a), self.of(b));
        let needs = self.terms.both(low.needs, high.needs);
        if self.is_len(b) && low.lo == low.hi {
            return Some(self.terms.insist(low.hi.plus(gap), high.lo, needs));
        }
        if self.is_len(b) && low.hi.as_constant() > Some(LARGEST_LIKELY_INDEX) {
            return None;
        }
        if self.is_len(b) && self.is_loose(a, DEPTH) {
            return None;
        }
        // A buffer is as long as its use demands, so any moderate index is likely to be within it.
        if self.is_len(b) && self.terms.typical(low.hi) < super::bounds::INDEX_LIMIT / 2 {
            return Some(self.terms.insist(low.hi.plus(gap), high.lo, needs));
        }
        self.terms.at_most(low.hi.plus(gap), high.lo, needs)
    }
}
