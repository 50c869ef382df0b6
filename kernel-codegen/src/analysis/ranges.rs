//! The range of each integer value.

use kernel_ir::{BinaryOp, Block, Inst, Kernel, Op, Value};

use super::{Def, Facts, Interval};

/// An interval for each value, which holds for every work-item that executes the value's definition.
pub struct Ranges(Vec<Interval>);

impl Ranges {
    /// Analyses a kernel.
    pub fn of(kernel: &Kernel) -> Ranges {
        let ranges = kernel.types.iter().map(|&ty| Interval::of(ty)).collect();
        let mut walk = Walk { kernel, facts: Facts::of(kernel), ranges, bounds_carried: false };
        let start = walk.facts.mark();
        walk.block(&kernel.body);
        if walk.bounds_carried {
            walk.facts.forget(start);
            walk.block(&kernel.body);
        }
        Ranges(walk.ranges)
    }

    /// The interval that `value` lies in.
    pub fn get(&self, value: Value) -> Interval {
        self.0[value.index()]
    }
}

struct Walk<'k> {
    kernel: &'k Kernel,
    facts: Facts,
    ranges: Vec<Interval>,
    /// Whether a loop's end told more of a carried value than its body knew, so that a second walk gains.
    bounds_carried: bool,
}

impl Walk<'_> {
    fn define(&mut self, value: Value, range: Interval) {
        self.facts.narrow(value, range);
        self.ranges[value.index()] = self.facts.range(value);
    }

    /// Gives the ranges of the block's yields.
    fn block(&mut self, block: &Block) -> Vec<Interval> {
        for inst in &block.insts {
            self.inst(inst);
        }
        block.yields.iter().map(|&value| self.facts.range(value)).collect()
    }

    fn arm(&mut self, block: &Block, condition: Value, truth: bool) -> Vec<Interval> {
        let mark = self.facts.mark();
        self.facts.assume(condition, truth);
        let yields = self.block(block);
        self.facts.forget(mark);
        yields
    }

    /// Assumes what an earlier walk found of a loop's carried values, and gives the ranges of their first ones.
    fn enter(&mut self, params: &[Value], init: &[Value]) -> Vec<Interval> {
        params.iter().for_each(|&param| self.facts.narrow(param, self.ranges[param.index()]));
        init.iter().map(|&value| self.facts.range(value)).collect()
    }

    /// Bounds the carried values by their `first` ranges and, at the end of the body, by their `next` values.
    fn carry(&mut self, params: &[Value], first: Vec<Interval>, next: &[Value], most_rounds: Option<i128>) {
        for ((&param, first), &next) in params.iter().zip(first).zip(next) {
            if !self.kernel.ty(param).is_integer() {
                continue;
            }
            let mut range = first.union(self.facts.range(next));
            if self.facts.is_ordered(next, param, false, 2) {
                range.hi = first.hi;
            }
            let growth = self
                .growth(next, param, 4)
                .zip(most_rounds)
                .and_then(|(growth, rounds)| growth.checked_mul(rounds.max(0)));
            let sum = growth.and_then(|growth| Some(Interval::new(first.lo, first.hi.checked_add(growth)?)));
            range =
                sum.filter(|sum| sum.fits(self.kernel.ty(param))).map_or(range, |sum| range.intersect(sum));
            let known = &mut self.ranges[param.index()];
            // A counter that stays below some argument loses only the end of its range.
            self.bounds_carried |= range.hi < known.hi / 2;
            *known = known.intersect(range);
        }
    }

    /// The most that `value` adds to `param`, if it takes nothing away.
    fn growth(&self, value: Value, param: Value, depth: u32) -> Option<i128> {
        let growth = |value| self.growth(value, param, depth.checked_sub(1)?);
        match self.facts.defs.get(value) {
            _ if value == param => Some(0),
            Def::Select(_, a, b) => Some(growth(a)?.max(growth(b)?)),
            Def::Binary(BinaryOp::Add, a, b) => [(a, b), (b, a)].into_iter().find_map(|(sum, summand)| {
                let range = Some(self.facts.range(summand)).filter(|range| range.lo >= 0)?;
                Some(growth(sum)? + range.hi)
            }),
            _ => None,
        }
    }

    fn inst(&mut self, inst: &Inst) {
        let mark = self.facts.mark();
        match &inst.op {
            Op::Check { condition, .. } => self.facts.assume(*condition, true),
            Op::If { condition, then, otherwise } => {
                let (first, second) =
                    (self.arm(then, *condition, true), self.arm(otherwise, *condition, false));
                for (position, &result) in inst.results.iter().enumerate() {
                    self.define(result, first[position].union(second[position]));
                }
            }
            Op::While { init, header, body } => {
                let first = self.enter(&header.params, init);
                let last = self.block(header);
                self.facts.assume(header.yields[0], true);
                self.block(body);
                self.carry(&header.params, first, &body.yields, None);
                self.facts.forget(mark);
                inst.results.iter().zip(&last[1..]).for_each(|(&result, &range)| self.define(result, range));
            }
            Op::For { start, end, step, init, body } => {
                let (counter, carried) = (body.params[0], &body.params[1..]);
                let (first, span) =
                    (self.enter(carried, init), self.facts.range(*end).hi - self.facts.range(*start).lo);
                self.facts.count(counter, [*start, *end, *step]);
                self.define(counter, self.facts.range(counter));
                self.block(body);
                self.carry(carried, first, &body.yields, Some(span));
                self.facts.forget(mark);
                for (&result, param) in inst.results.iter().zip(carried) {
                    self.define(result, self.ranges[param.index()]);
                }
            }
            op => {
                if let [result] = inst.results[..] {
                    let (def, ty) = (self.facts.defs.get(result), self.kernel.ty(result));
                    self.define(result, self.facts.evaluate(op, def, ty, self.kernel));
                }
            }
        }
    }
}
