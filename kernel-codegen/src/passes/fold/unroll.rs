//! Unrolling loops in full, when the number of rounds has a small bound.

use kernel_ir::{AddrSpace, BinaryOp, Block, Native, Op, Value, eval};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Folder, Optimisation, UNSET, fired};
use crate::analysis::loops;
use crate::passes::locals::MOST_PROMOTED_BYTES;

/// The most instructions that unrolling adds to a kernel.
pub(super) const FUEL: usize = 3000;
/// The most instructions in an unrolled loop.
const PLAIN_BUDGET: usize = 200;
/// The same, where constant counters let an array into registers or settle who shares what at a barrier.
const REVEALING_BUDGET: usize = 1600;
/// The most rounds of a loop with barriers that get the larger budget: enough for a tree over any workgroup.
const MOST_GROUP_ROUNDS: usize = 11;
/// The most rounds that are unrolled under a test of whether they run.
const MOST_GUARDED_ROUNDS: usize = 4;

impl Folder<'_> {
    /// The most rounds worth unrolling of a loop with these old blocks.
    fn affordable_rounds(&self, blocks: &[&Block]) -> usize {
        if self.fuel == 0 {
            return 0;
        }
        let has = |test: &dyn Fn(&Op) -> bool| blocks.iter().any(|block| block.any(&test));
        // A product that runs on into the next round must find its sums in the same registers.
        if has(&|op| matches!(op.as_native(), Some(Native::MultiplyGroup { pending: 1.., .. }))) {
            return 0;
        }
        let is_small_local = |resource| {
            self.source.resource(resource).space() == AddrSpace::Private
                && self.source.resource_bytes(resource) <= Some(MOST_PROMOTED_BYTES)
        };
        let weight = blocks.iter().map(|block| self.weight(block)).sum::<usize>().max(1);
        let (plain, revealing) = (PLAIN_BUDGET / weight, REVEALING_BUDGET / weight);
        // The values that the counters of these loops decide.
        let (mut decided, mut reveals) = (FxHashSet::<Value>::default(), false);
        for block in
            blocks.iter().filter(|_| has(&|op| op.address().is_some_and(|at| is_small_local(at.resource))))
        {
            decided.extend(&block.params);
            block.walk(&mut |inst| {
                let mut is_decided = inst.op.is_pure() || inst.op.blocks().next().is_some();
                inst.op.for_each_operand(|old| is_decided &= decided.contains(&old) || !self.varies(old));
                reveals |= inst
                    .op
                    .address()
                    .is_some_and(|at| is_small_local(at.resource) && decided.contains(&at.index));
                decided.extend(inst.op.blocks().flat_map(|nested| &nested.params));
                decided.extend(inst.results.iter().filter(|_| is_decided));
            });
        }
        let rounds = if reveals {
            revealing
        } else if has(&|op| op.group_level().is_some()) {
            plain.max(revealing.min(MOST_GROUP_ROUNDS))
        } else {
            plain
        };
        rounds.min(self.fuel / weight)
    }

    /// The bits of an old value that is a constant. Those stand at the top, so they are renamed by now.
    fn old_constant(&self, old: Value) -> Option<u64> {
        let new = self.renamed[old.index()];
        if new == UNSET || !self.is_visible(new) { None } else { self.facts.defs.bits(new) }
    }

    fn varies(&self, old: Value) -> bool {
        self.old_constant(old).is_none()
    }

    /// The size of an old block once the short loops in it are unrolled.
    fn weight(&self, block: &Block) -> usize {
        let weight = |op: &Op| match op {
            Op::For { start, end, step, body, .. } => {
                let bounds = [start, end, step].map(|&old| self.old_constant(old));
                let rounds = loops::rounds(self.source.ty(*start), bounds).unwrap_or(2);
                self.weight(body).saturating_mul(rounds.min(16) as usize).min(FUEL)
            }
            _ => 1 + op.blocks().map(|block| self.weight(block)).sum::<usize>(),
        };
        block.insts.iter().map(|inst| weight(&inst.op)).sum()
    }

    fn spend(&mut self, rounds: usize, size: usize) {
        self.fuel = self.fuel.saturating_sub(rounds.saturating_sub(1) * size);
        fired(Optimisation::LoopUnrolled);
    }

    /// The results of a `For` with new bounds and an old body, if it is unrolled.
    pub(super) fn unroll_for(
        &mut self,
        bounds: [Value; 3],
        init: &[Value],
        body: &Block,
    ) -> Option<Vec<Value>> {
        let [start, end, step] = bounds;
        let (first, limit) = (self.facts.range(start), self.facts.range(end));
        let step = self.facts.range(step).as_point().filter(|&step| step > 0)?;
        let rounds_in = |span: i128| usize::try_from((span.max(0) + step - 1) / step).unwrap_or(usize::MAX);
        let (certain, most) = match (self.facts.defs.offset(start), self.facts.defs.offset(end)) {
            // `for j in i..i + 3`: the sum is below `i` if it wraps round, which only takes rounds away.
            ((a, 0), (b, span @ 0..)) if a == b && first.lo != first.hi => (0, rounds_in(span)),
            _ => (rounds_in(limit.lo - first.hi), rounds_in(limit.hi - first.lo)),
        };
        let last = (most.saturating_sub(1) as i128).saturating_mul(step);
        let may_wrap = certain < most && first.hi.saturating_add(last) > self.ty(start).max();
        if most > FUEL || most > 1 && (may_wrap || most - certain > MOST_GUARDED_ROUNDS) {
            return None;
        }
        if most > 1 && most > self.affordable_rounds(&[body]) {
            return None;
        }
        self.spend(most, body.size());
        let mut carried = self.get(init);
        for round in 0..most {
            let counter = self.binary_int(BinaryOp::Add, start, round as i128 * step);
            let run = |folder: &mut Self| {
                folder.bind(&body.params[..1], &[counter]);
                folder.bind(&body.params[1..], &carried);
                folder.inline(body)
            };
            carried = if round < certain {
                run(self)
            } else {
                let runs = self.binary(BinaryOp::CmpLt, counter, end);
                self.branch(runs, run, |_| carried.clone())
            };
        }
        Some(carried)
    }

    /// The results of an old `While`, if it is unrolled.
    pub(super) fn unroll_while(
        &mut self,
        init: &[Value],
        header: &Block,
        body: &Block,
    ) -> Option<Vec<Value>> {
        if self.fuel == 0 || init.iter().all(|&old| self.varies(old)) {
            return None;
        }
        let rounds = self.simulate(init, header, body, self.affordable_rounds(&[header, body]))?;
        self.spend(rounds.len(), header.size() + body.size());
        Some(self.while_rounds(&rounds, self.get(init), header, body))
    }

    /// Runs a `While` that ends after these rounds, of which those that are not certain need their test.
    fn while_rounds(
        &mut self,
        rounds: &[bool],
        mut carried: Vec<Value>,
        header: &Block,
        body: &Block,
    ) -> Vec<Value> {
        for (position, &is_certain) in rounds.iter().enumerate() {
            self.bind(&header.params, &carried);
            let mut yields = self.inline(header);
            if !is_certain {
                let go_on = |folder: &mut Self| {
                    let carried = folder.inline(body);
                    folder.while_rounds(&rounds[position + 1..], carried, header, body)
                };
                return self.branch(yields.remove(0), go_on, |_| yields);
            }
            carried = self.inline(body);
        }
        self.bind(&header.params, &carried);
        self.inline(header).split_off(1)
    }

    /// Whether each round of an old `While` is certain to run, if constants end it after at most `most`.
    fn simulate(&self, init: &[Value], header: &Block, body: &Block, most: usize) -> Option<Vec<bool>> {
        type Known = FxHashMap<Value, Option<u64>>;
        let get = |known: &Known, old| known.get(&old).copied().unwrap_or_else(|| self.old_constant(old));
        let run = |known: &mut Known, block: &Block| {
            for inst in &block.insts {
                for &result in &inst.results {
                    let operand = |old| Some((self.source.ty(old), get(known, old)?));
                    let is_exact = !matches!(inst.op, Op::Fast(..) | Op::Dot2 { .. });
                    let bits =
                        eval::arithmetic(&inst.op, self.source.ty(result), operand).filter(|_| is_exact);
                    let is_false = matches!(inst.op, Op::And(a, b) if [a, b].iter().any(|&old| get(known, old) == Some(0)));
                    known.insert(result, bits.or(is_false.then_some(0)));
                }
            }
        };
        let mut known = Known::default();
        let mut carried: Vec<_> = init.iter().map(|&old| self.old_constant(old)).collect();
        let mut rounds = Vec::new();
        while rounds.len() <= most
            && rounds.iter().filter(|&&is_certain: &&bool| !is_certain).count() <= MOST_GUARDED_ROUNDS
        {
            known.extend(header.params.iter().copied().zip(carried));
            run(&mut known, header);
            match get(&known, header.yields[0]) {
                Some(0) => return Some(rounds),
                goes_on => rounds.push(goes_on.is_some()),
            }
            run(&mut known, body);
            carried = body.yields.iter().map(|&old| get(&known, old)).collect();
        }
        None
    }
}
