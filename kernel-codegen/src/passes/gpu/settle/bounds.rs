//! The least and greatest number that a value takes in a whole launch, as terms of the arguments.

use std::mem::offset_of;

use kernel_ir::abi::{BufferArgument, Header};
use kernel_ir::{Axis, Backing, BinaryOp, Inst, Kernel, Op, ResourceId, Type, Value};

use super::conditions::Conditions;
use super::floats;
use super::linear::{Linear, split};
use super::terms::{Expr, Needs, Operator, Terms};
use crate::analysis::loops::{self, Induction};
use crate::analysis::{Def, Defs, Interval, Ranges};

/// What a fast variant's global ids and buffer indices stay below.
pub(super) const INDEX_LIMIT: i128 = 1 << 31;
/// The most blocks that one launch has along y or z.
const MOST_ROWS: i128 = 65535;
/// How many definitions deep a value is followed.
const DEPTH: u32 = 14;
/// How many values are bounded for one kernel; past that, only their static ranges are used.
const WORK: u32 = 20_000;

const TYPICAL_COUNT: i128 = 16;
const TYPICAL_VALUE: i128 = 256;
const TYPICAL_LEN: i128 = 1 << 26;

/// `lo <= value <= hi`, if `needs` hold.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub lo: Expr,
    pub hi: Expr,
    pub needs: Needs,
}

impl Bound {
    pub fn exactly((value, needs): (Expr, Needs)) -> Bound {
        Bound { lo: value, hi: value, needs }
    }

    pub fn flipped(self) -> Bound {
        Bound { lo: self.hi, hi: self.lo, ..self }
    }

    pub fn of(range: Interval) -> Bound {
        Bound { lo: Expr::constant(range.lo), hi: Expr::constant(range.hi), needs: Needs::default() }
    }
}

pub(super) struct Bounds<'k> {
    pub kernel: &'k Kernel,
    pub defs: Defs,
    pub ranges: Ranges,
    pub terms: Terms,
    pub conditions: Conditions,
    /// The instruction that defines each value, as its result or its block's parameter.
    pub origins: Vec<Option<&'k Inst>>,
    /// The floats that some comparison depends on.
    pub compared: Vec<bool>,
    /// Each value's bound, with the version of the conditions that it was worked out under.
    known: Vec<Option<(u32, Bound)>>,
    depth: u32,
    work: u32,
}

impl<'k> Bounds<'k> {
    pub fn new(kernel: &'k Kernel) -> Self {
        let mut origins = vec![None; kernel.types.len()];
        kernel.body.walk(&mut |inst| {
            let params = inst.op.blocks().next().map_or(&[][..], |block| &block.params);
            inst.results.iter().chain(params).for_each(|value| origins[value.index()] = Some(inst));
        });
        Bounds {
            compared: floats::compared(kernel, &origins),
            kernel,
            defs: Defs::of(kernel),
            ranges: Ranges::of(kernel),
            terms: Terms::new(),
            conditions: Conditions::default(),
            origins,
            known: vec![None; kernel.types.len()],
            depth: DEPTH,
            work: WORK,
        }
    }

    /// The number of workgroups along an axis, which the variant from now on needs to be moderate.
    pub fn count(&mut self, axis: Axis) -> Expr {
        let most = INDEX_LIMIT / i128::from(self.kernel.workgroup[axis as usize]) - 1;
        let range = Interval::new(0, if axis == Axis::X { most } else { MOST_ROWS });
        self.committed(offset_of!(Header, workgroup_count) + 8 * axis as usize, range, TYPICAL_COUNT)
    }

    /// The length of a buffer, which the variant from now on needs to be at most `most`.
    pub fn len(&mut self, resource: ResourceId, most: i128) -> Option<Expr> {
        let Backing::Buffer { param, .. } = self.kernel.resource(resource).backing else { return None };
        let offset = self.kernel.param_offset(param) + offset_of!(BufferArgument, len);
        Some(self.committed(offset, Interval::new(0, most), TYPICAL_LEN.min(most)))
    }

    pub fn is_len(&self, value: Value) -> bool {
        self.origins[value.index()].is_some_and(|inst| matches!(inst.op, Op::Len(_)))
    }

    fn committed(&mut self, offset: usize, range: Interval, typical: i128) -> Expr {
        let (value, needs) = self.terms.argument(offset, Type::U64, range, typical);
        self.terms.commit(needs);
        value
    }

    /// The bound of an integer under the current conditions.
    pub fn of(&mut self, value: Value) -> Bound {
        let (range, version) = (self.ranges.get(value), self.conditions.version);
        match self.known[value.index()] {
            Some((known, bound)) if known == version => return bound,
            _ if range.lo == range.hi || self.depth == 0 || self.work == 0 => return Bound::of(range),
            _ => {}
        }
        let sum = Linear::of(&self.defs, value);
        let bound = self.deeper(|this| match sum.summands[..] == [(value, 1)] {
            true => this.atom(value),
            false => this.sum(&sum).and_then(|bound| this.within(bound, this.defs.ty(value))),
        });
        let bound = bound.unwrap_or(Bound::of(range));
        self.known[value.index()] = Some((version, bound));
        bound
    }

    /// Follows a definition one level down, unless that is too deep or too much work.
    pub fn deeper(&mut self, follow: impl FnOnce(&mut Self) -> Option<Bound>) -> Option<Bound> {
        (self.depth, self.work) = (self.depth.checked_sub(1)?, self.work.checked_sub(1)?);
        let bound = follow(self);
        self.depth += 1;
        bound
    }

    /// `bound`, with the need for it to lie within `ty`.
    pub fn within(&mut self, bound: Bound, ty: Type) -> Option<Bound> {
        let needs = self.terms.at_most(Expr::constant(ty.min()), bound.lo, bound.needs)?;
        Some(Bound { needs: self.terms.at_most(bound.hi, Expr::constant(ty.max()), needs)?, ..bound })
    }

    /// The bound of an exact sum, which may lie outside any type.
    pub fn sum(&mut self, sum: &Linear) -> Option<Bound> {
        let bound = self.summands(&sum.summands)?;
        Some(Bound { lo: bound.lo.plus(sum.constant), hi: bound.hi.plus(sum.constant), ..bound })
    }

    fn summands(&mut self, summands: &[(Value, i128)]) -> Option<Bound> {
        let mut total = Bound::of(Interval::point(0));
        for &(value, factor) in summands {
            let bound = self.of(value);
            let scaled = self.times(bound, Bound::of(Interval::point(factor)))?;
            total = self.ends(Operator::Add, total, scaled)?;
        }
        self.apply_facts(summands, total, summands.len() > 1)
    }

    /// Tightens the bound of a sum by the facts about one summand, or about several.
    fn apply_facts(&mut self, summands: &[(Value, i128)], mut total: Bound, several: bool) -> Option<Bound> {
        for position in self.conditions.recent() {
            let fact = &self.conditions.facts[position];
            if (fact.summands.len() > 1) != several {
                continue;
            }
            let (limit, is_upper, needs) = (fact.limit, fact.is_upper, fact.needs);
            let (multiple, rest, limit) = match (split(summands, &fact.summands), &fact.summands[..]) {
                (Some((multiple, rest)), _) => (multiple, rest, limit),
                // `3 * i <= n` bounds `i`.
                (None, &[(value, factor @ 2..)]) if summands == [(value, 1)] => {
                    let rounded = limit.plus(if is_upper { 0 } else { factor - 1 });
                    (1, Vec::new(), self.terms.apply(Operator::Div, rounded, Expr::constant(factor))?)
                }
                _ => continue,
            };
            self.work = self.work.checked_sub(1)?;
            let rest = if rest.is_empty() { Bound::of(Interval::point(0)) } else { self.summands(&rest)? };
            let part = self.terms.apply(Operator::Mul, limit, Expr::constant(multiple))?;
            let (side, other, tighter) = match is_upper == (multiple > 0) {
                true => (&mut total.hi, rest.hi, Operator::Min),
                false => (&mut total.lo, rest.lo, Operator::Max),
            };
            let whole = self.terms.apply(Operator::Add, part, other)?;
            *side = self.terms.apply(tighter, *side, whole)?;
            let needs = self.terms.both(needs, rest.needs);
            total.needs = self.terms.both(total.needs, needs);
        }
        Some(total)
    }

    /// Applies an operator that grows with both operands.
    pub fn ends(&mut self, operator: Operator, a: Bound, b: Bound) -> Option<Bound> {
        let (lo, hi) = (self.terms.apply(operator, a.lo, b.lo)?, self.terms.apply(operator, a.hi, b.hi)?);
        Some(Bound { lo, hi, needs: self.terms.both(a.needs, b.needs) })
    }

    fn union(&mut self, a: Bound, b: Bound) -> Option<Bound> {
        let (lo, hi) =
            (self.terms.apply(Operator::Min, a.lo, b.lo)?, self.terms.apply(Operator::Max, a.hi, b.hi)?);
        Some(Bound { lo, hi, needs: self.terms.both(a.needs, b.needs) })
    }

    /// `bound`, with the need for it to start at `least` or above.
    pub fn at_least(&mut self, bound: Bound, least: i128) -> Option<Bound> {
        Some(Bound { needs: self.terms.at_most(Expr::constant(least), bound.lo, bound.needs)?, ..bound })
    }

    fn times(&mut self, a: Bound, b: Bound) -> Option<Bound> {
        if let (Some(factor), true) = (b.lo.as_constant(), b.lo == b.hi) {
            return self.ends(Operator::Mul, if factor < 0 { a.flipped() } else { a }, b);
        }
        if let (Some(a), Some(b)) = (self.at_least(a, 0), self.at_least(b, 0)) {
            return self.ends(Operator::Mul, a, b);
        }
        self.corners(Operator::Mul, a, b)
    }

    /// Applies an operator that, with either operand fixed, only grows or only falls with the other.
    pub fn corners(&mut self, operator: Operator, a: Bound, b: Bound) -> Option<Bound> {
        let [straight, crossed] = [a, a.flipped()].map(|a| {
            let ends = self.ends(operator, a, b)?;
            self.union(ends, ends.flipped())
        });
        self.union(straight?, crossed?)
    }

    fn quotient(&mut self, a: Bound, b: Bound) -> Option<Bound> {
        let (a, b) = (self.at_least(a, 0)?, self.at_least(b, 1)?);
        self.ends(Operator::Div, a, b.flipped())
    }

    /// The bound of a value that is no sum.
    fn atom(&mut self, value: Value) -> Option<Bound> {
        let defined = self.defined(value).and_then(|bound| self.within(bound, self.defs.ty(value)));
        self.apply_facts(&[(value, 1)], defined.unwrap_or(Bound::of(self.ranges.get(value))), false)
    }

    pub fn defined(&mut self, value: Value) -> Option<Bound> {
        let inst = self.origins[value.index()]?;
        let from_zero = |hi: Expr| Bound { hi: hi.plus(-1), ..Bound::of(Interval::point(0)) };
        match inst.op {
            Op::KernargLoad { param, offset } => {
                let ty = self.defs.ty(value);
                let word = Interval::of(if ty.is_signed() { Type::I32 } else { Type::U32 });
                let (offset, range) =
                    (self.kernel.param_offset(param) + offset as usize, word.intersect(Interval::of(ty)));
                Some(Bound::exactly(self.terms.argument(offset, ty, range, TYPICAL_VALUE.min(range.hi / 2))))
            }
            Op::Len(resource) => Some(Bound::exactly((self.len(resource, INDEX_LIMIT)?, Needs::default()))),
            Op::WorkgroupCount(axis) => Some(Bound::exactly((self.count(axis), Needs::default()))),
            Op::WorkgroupId(axis) => Some(from_zero(self.count(axis))),
            Op::GlobalId(axis) => {
                let (count, size) = (self.count(axis), self.kernel.workgroup[axis as usize]);
                Some(from_zero(self.terms.apply(Operator::Mul, count, Expr::constant(size.into()))?))
            }
            Op::Cast(a) if self.defs.ty(a).is_float() => self.converted(a, self.defs.ty(value)),
            Op::Select(condition, a, b) => self.either(condition, a, b),
            Op::If { condition, ref then, ref otherwise } => {
                let position = inst.results.iter().position(|&result| result == value)?;
                self.either(condition, then.yields[position], otherwise.yields[position])
            }
            Op::For { .. } => self.counted(inst, value),
            Op::While { ref init, ref header, ref body } => {
                let found = Induction::of(header, body, &self.kernel.types)?;
                (header.params[found.position] == value)
                    .then(|| self.induction(init[found.position], found))?
            }
            _ => match self.defs.get(value) {
                Def::Binary(op, a, b) => self.binary(op, a, b),
                _ => None,
            },
        }
    }

    fn either(&mut self, condition: Value, a: Value, b: Value) -> Option<Bound> {
        let [a, b] = [(a, true), (b, false)].map(|(value, truth)| {
            let mark = self.conditions.mark();
            self.learn(condition, truth);
            let bound = self.of(value);
            self.conditions.forget(mark);
            bound
        });
        self.union(a, b)
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Bound> {
        use BinaryOp::*;
        if !matches!(op, Mul | Div | Rem | Min | Max | And | Shr) {
            return None;
        }
        let (ty, x, y) = (self.defs.ty(a), self.of(a), self.of(b));
        match op {
            Mul => self.times(x, y),
            Min => self.ends(Operator::Min, x, y),
            Max => self.ends(Operator::Max, x, y),
            Div => self.quotient(x, y),
            Shr => self.quotient(x, Bound::of(Interval::point(1 << self.defs.bits(b)?.min(64)))),
            Rem => self.remainder(ty, x, y),
            _ => match self.defs.bits(b).and_then(|mask| mask.checked_add(1)) {
                Some(modulus) if modulus.is_power_of_two() => {
                    self.remainder(ty, x, Bound::of(Interval::point(modulus.into())))
                }
                _ => {
                    let (x, y) = (self.at_least(x, 0)?, self.at_least(y, 0)?);
                    Some(Bound { lo: Expr::constant(0), ..self.ends(Operator::Min, x, y)? })
                }
            },
        }
    }

    fn remainder(&mut self, ty: Type, a: Bound, b: Bound) -> Option<Bound> {
        let is_exact = a.lo == a.hi && b.lo == b.hi;
        // The dividend may be a hash, of which nothing should be asked.
        if ty.is_unsigned() && !is_exact && self.terms.typical(a.hi) >= self.terms.typical(b.hi) {
            return Some(Bound { lo: Expr::constant(0), hi: b.hi.plus(-1), ..self.at_least(b, 1)? });
        }
        let quotient = self.quotient(a, b)?;
        if is_exact {
            let multiple = self.terms.apply(Operator::Mul, quotient.lo, b.lo)?;
            return Some(Bound::exactly((self.terms.apply(Operator::Sub, a.lo, multiple)?, quotient.needs)));
        }
        let hi = self.terms.apply(Operator::Min, a.hi, b.hi.plus(-1))?;
        Some(Bound { lo: Expr::constant(0), hi, needs: quotient.needs })
    }

    /// The bound of a `For`'s counter, or of a carried value that each round adds the same to.
    fn counted(&mut self, inst: &Inst, value: Value) -> Option<Bound> {
        let Op::For { start, end, step, init, body } = &inst.op else { return None };
        let position = body.params.iter().position(|&param| param == value)?;
        let (start, end, step) = (self.of(*start), self.of(*end), self.of(*step));
        let needs = self.terms.both(start.needs, end.needs);
        if position == 0 && (start.lo != start.hi || step.lo != step.hi || step.lo == Expr::constant(1)) {
            return Some(Bound { lo: start.lo, hi: end.hi.plus(-1), needs });
        }
        let span = self.terms.apply(Operator::Sub, end.hi.plus(-1), start.lo)?;
        let rounds =
            Bound { lo: Expr::constant(0), hi: self.terms.apply(Operator::Div, span, step.lo)?, needs };
        let (first, increment) = match position.checked_sub(1).map(|at| (at, self.defs.get(body.yields[at])))
        {
            None => (start, step),
            Some((at, Def::Binary(BinaryOp::Add, a, b))) if a == value || b == value => {
                let increment = if a == value { b } else { a };
                loops::is_outside(body, increment).then(|| (self.of(init[at]), self.of(increment)))?
            }
            _ => return None,
        };
        let increment = self.at_least(increment, 0)?;
        let growth = self.ends(Operator::Mul, rounds, increment)?;
        let total = self.ends(Operator::Add, first, growth)?;
        Some(Bound { needs: self.terms.both(total.needs, step.needs), ..total })
    }

    /// The bound of a `While`'s counter, whose needs keep it from wrapping round.
    pub fn induction(&mut self, first: Value, found: Induction) -> Option<Bound> {
        let (first, end, step) = (self.of(first), self.of(found.end), self.of(found.step));
        let step = self.at_least(step, 1)?;
        let past = self.ends(Operator::Add, end, step)?;
        let last = Bound { lo: first.lo, hi: past.hi.plus(-1), ..past };
        let all = self.union(first, last)?;
        self.within(all, self.defs.ty(found.end))
    }
}
