//! Settles checks and the widths of integers once, at launch.
//!
//! Interval arithmetic over the arguments, the lengths and the grid bounds each index for the whole launch.
//! "That bound is below the length" joins the variant's precondition, and the check goes. A launch that
//! fails the precondition runs the general variant, which finds the fault if there is one.

mod bounds;
mod conditions;
mod floats;
mod linear;
mod terms;

use bounds::{Bounds, INDEX_LIMIT};
use kernel_ir::plan::Precondition;
use kernel_ir::{Axis, Block, Inst, Kernel, Op, ResourceId, Type, Value};
use terms::Needs;

use super::narrow::{self, must_fit};
use crate::analysis::Def;
use crate::analysis::items::accessed_type;
use crate::analysis::loops::Induction;
use crate::passes::counted::count_loops_where;
use crate::passes::rewrite::remove_checks;
use crate::passes::trace::{Optimisation, fired};

/// Removes the checks that a launch can guarantee and makes indices 32 bits wide. Gives what that assumes.
pub(super) fn settle(kernel: &mut Kernel) -> Precondition {
    let mut walk = Walk {
        bounds: Bounds::new(kernel),
        conditions: Vec::new(),
        learnt: Vec::new(),
        settled: Vec::new(),
        counts: vec![false; kernel.types.len()],
        fits: vec![false; kernel.types.len()],
        wishes: Vec::new(),
    };
    walk.limit_sizes();
    walk.block(&kernel.body);
    let Walk { bounds: Bounds { mut terms, .. }, settled, counts, mut fits, wishes, .. } = walk;
    // An argument that bounds no index or loop may well be a seed or a sentinel, and huge.
    let moderate = terms.arguments;
    for (result, needs) in wishes.into_iter().filter(|(_, needs)| needs.arguments & !moderate == 0) {
        terms.commit(needs);
        fits[result.index()] = true;
    }

    remove_checks(&mut kernel.body, &mut settled.into_iter());
    if counts.contains(&true) {
        for (counter, carried) in count_loops_where(kernel, |carried, _| counts[carried.index()]) {
            fits.resize(kernel.types.len(), false);
            fits[counter.index()] = fits[carried.index()];
        }
    }
    narrow::narrow(kernel, &fits, true);
    terms.precondition()
}

/// What holds in a part of the kernel.
#[derive(Clone, Copy)]
enum Premise {
    Condition(Value, bool),
    /// A `For`'s counter is below its end.
    Counter(Value, Value),
}

struct Walk<'k> {
    bounds: Bounds<'k>,
    /// What holds at this point. Most of it is never asked about, so it is learnt only when something is.
    conditions: Vec<Premise>,
    /// For each condition learnt, the facts before it.
    learnt: Vec<conditions::Mark>,
    /// The verdict on each check, in order.
    settled: Vec<bool>,
    /// The counters of the `While`s that are sure to count.
    counts: Vec<bool>,
    /// The results and counters of the ops and loops that can work in 32 bits.
    fits: Vec<bool>,
    /// More such results, at a price.
    wishes: Vec<(Value, Needs)>,
}

impl<'k> Walk<'k> {
    /// Limits the grid, and the buffers so that the low 32 bits of any valid index are the index.
    fn limit_sizes(&mut self) {
        let kernel = self.bounds.kernel;
        let mut scalar_bytes = vec![u32::MAX; kernel.resources.len()];
        kernel.body.walk(&mut |inst| {
            if let Some(address) = inst.op.address() {
                let least = &mut scalar_bytes[address.resource.index()];
                *least = accessed_type(kernel, inst).bytes().min(*least);
            }
            inst.op.places().iter().for_each(|place| scalar_bytes[place.resource.index()] = 1);
        });
        for (index, scalar) in scalar_bytes.into_iter().enumerate().filter(|&(_, bytes)| bytes != u32::MAX) {
            let most_bytes = INDEX_LIMIT * i128::from(scalar);
            let element_bytes = kernel.resources[index].element_bytes.max(1);
            self.bounds
                .len(ResourceId(index as u32), (most_bytes / i128::from(element_bytes)).min(INDEX_LIMIT));
        }
        for axis in Axis::ALL {
            self.bounds.count(axis);
        }
    }

    /// The bounds, under all the conditions that hold here.
    fn here(&mut self) -> &mut Bounds<'k> {
        while let Some(&premise) = self.conditions.get(self.learnt.len()) {
            self.learnt.push(self.bounds.conditions.mark());
            match premise {
                Premise::Condition(condition, truth) => self.bounds.learn(condition, truth),
                Premise::Counter(counter, end) => _ = self.bounds.learn_counter(counter, end),
            }
        }
        &mut self.bounds
    }

    fn block(&mut self, block: &Block) {
        block.insts.iter().for_each(|inst| self.inst(inst));
    }

    fn scoped(&mut self, condition: Option<Premise>, walk: impl FnOnce(&mut Self)) {
        let count = self.conditions.len();
        self.conditions.extend(condition);
        walk(self);
        self.conditions.truncate(count);
        if let Some(&mark) = self.learnt.get(count) {
            self.bounds.conditions.forget(mark);
            self.learnt.truncate(count);
        }
    }

    fn inst(&mut self, inst: &Inst) {
        match &inst.op {
            Op::Check { condition, .. } => {
                let needs = self.here().guarantee(*condition);
                self.settled.push(needs.is_some());
                match needs {
                    Some(needs) => {
                        self.bounds.terms.commit(needs);
                        fired(Optimisation::CheckSettled);
                    }
                    // An index from the data is within one buffer, but need not come near its end.
                    None if matches!(self.bounds.defs.get(*condition), Def::Binary(_, _, len) if self.bounds.is_len(len)) =>
                        {}
                    None => self.conditions.push(Premise::Condition(*condition, true)),
                }
            }
            Op::If { condition, then, otherwise } => {
                self.scoped(Some(Premise::Condition(*condition, true)), |walk| walk.block(then));
                self.scoped(Some(Premise::Condition(*condition, false)), |walk| walk.block(otherwise));
            }
            Op::For { start, end, step, body, .. } => {
                self.narrow_loop(body.params[0], [*start, *end, *step]);
                for &result in inst.results.iter().filter(|&&result| self.bounds.defs.ty(result) == Type::U64)
                {
                    self.fits[result.index()] = self.bounds.ranges.get(result).fits(Type::U32);
                }
                self.scoped(Some(Premise::Counter(body.params[0], *end)), |walk| walk.block(body));
            }
            Op::While { init, header, body } => {
                if let Some(found) = Induction::of(header, body, &self.bounds.kernel.types)
                    && found.is_whole_test
                    && let Some(bound) = self.here().induction(init[found.position], found)
                {
                    let counter = header.params[found.position];
                    self.bounds.terms.commit(bound.needs);
                    self.counts[counter.index()] = true;
                    self.narrow_loop(counter, [init[found.position], found.end, found.step]);
                }
                self.scoped(None, |walk| {
                    walk.block(header);
                    walk.scoped(Some(Premise::Condition(header.yields[0], true)), |walk| walk.block(body));
                });
            }
            _ => {
                if let Some(values) = must_fit(inst, &self.bounds.kernel.types)
                    && let Some(needs) = self.fit(&values)
                {
                    self.wishes.push((inst.result(), needs));
                }
            }
        }
    }

    fn narrow_loop(&mut self, counter: Value, bounds: [Value; 3]) {
        if self.bounds.defs.ty(counter).bits() == 64
            && let Some(needs) = self.fit(&bounds)
        {
            self.bounds.terms.commit(needs);
            self.fits[counter.index()] = true;
        }
    }

    /// What it takes for 64-bit integers to fit 32 bits.
    fn fit(&mut self, values: &[Value]) -> Option<Needs> {
        values.iter().try_fold(Needs::default(), |needs, &value| {
            let word: Type = narrow::word(self.bounds.defs.ty(value));
            if narrow::is_safely_within(self.bounds.ranges.get(value), word) {
                return Some(needs);
            }
            let bound = self.here().of(value);
            let bound = self.bounds.within(bound, word)?;
            let bound = self.bounds.at_least(bound, word.min() + i128::from(word.is_signed()))?;
            Some(self.bounds.terms.both(needs, bound.needs))
        })
    }
}
