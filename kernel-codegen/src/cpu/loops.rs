//! Brings every loop into the one form that the emitter has, a `While`, shaped to suit lanes.

use kernel_ir::BinaryOp::{Add, CmpLt, Mul, Sub};
use kernel_ir::{AddrSpace, Axis, Block, Builder, Inst, Kernel, Level, Op, Type, Value};
use rustc_hash::FxHashSet;

use super::facts::Facts;
use crate::analysis::loops::most_rounds;
use crate::analysis::{Def, Defs, Interval, Spread, Uniformity};
use crate::passes::{self, Optimisation, fired};

/// A loop that may run longer than this looks out for other threads' faults.
const UNPOLLED_TRIPS: u128 = 1 << 16;

/// Takes the checks out of loops whose length varies anyway, as over a sparse row. Any other would come to vary.
pub fn hoist_ragged_checks(kernel: &mut Kernel) {
    if !kernel.body.any(&|op| matches!(op, Op::For { .. })) {
        return;
    }
    passes::widen_counters(kernel);
    let (uniformity, defs) = (Uniformity::of(kernel), Defs::of(kernel));
    let is_ragged = |op: &Op| {
        matches!(*op, Op::For { end, step, .. }
            if uniformity.get(end) != Spread::Uniform && defs.bits(step) == Some(1))
    };
    if passes::hoist_checks(kernel, &is_ragged, true) {
        passes::tidy(kernel);
    }
}

pub fn lower(kernel: &mut Kernel, facts: &mut Facts) {
    let (defs, mut body, mut global_x) = (Defs::of(kernel), std::mem::take(&mut kernel.body), Vec::new());
    body.walk(&mut |inst| global_x.extend(matches!(inst.op, Op::GlobalId(Axis::X)).then(|| inst.result())));
    Lowering { b: Builder::new(kernel), facts, defs, global_x }.block(&mut body, true);
    kernel.body = body;
}

struct Lowering<'k> {
    b: Builder<'k>,
    facts: &'k mut Facts,
    defs: Defs,
    /// The values that are the global x id.
    global_x: Vec<Value>,
}

impl Lowering<'_> {
    fn is_uniform(&self, value: Value) -> bool {
        self.facts.is_uniform(value, Level::Workgroup)
    }

    /// `together` tells whether the whole workgroup runs the block or none of it.
    fn block(&mut self, block: &mut Block, together: bool) {
        self.b.open();
        for inst in std::mem::take(&mut block.insts) {
            self.inst(inst, together);
        }
        block.insts = self.b.close(Vec::new(), Vec::new()).insts;
    }

    fn inst(&mut self, mut inst: Inst, together: bool) {
        let together_inside = together
            && match inst.op {
                Op::If { condition, .. } => self.is_uniform(condition),
                Op::While { ref header, .. } => self.is_uniform(header.yields[0]),
                Op::For { start, end, step, .. } => {
                    [start, end, step].iter().all(|&bound| self.is_uniform(bound))
                }
                _ => true,
            };
        inst.op.blocks_mut().for_each(|block| self.block(block, together_inside));
        self.b.span = inst.span;
        if let Op::For { body, .. } | Op::While { body, .. } = &inst.op
            && !body.any(&|op| matches!(op, Op::Barrier(_)))
        {
            self.load_ahead(&mut inst);
        }
        match inst.op {
            Op::For { start, end, step, init, body } => {
                let polls = self.needs_poll([start, end, step], &body);
                let (start, body) =
                    if together { self.in_lockstep([start, end, step], body) } else { (start, body) };
                self.counted([start, end, step], init, body, polls, inst.results);
            }
            Op::While { init, header, mut body } => {
                let rounds = most_rounds(&header, &body, &self.defs, |value| self.facts.range(value));
                if rounds.is_none_or(|rounds| rounds > UNPOLLED_TRIPS) {
                    body.insts.push(Inst { op: Op::Poll, results: Vec::new(), span: inst.span });
                }
                self.finish(init, header, body, inst.results);
            }
            _ => self.b.insts().push(inst),
        }
    }

    /// Moves the loads that give the same in each round of a loop ahead of it. Their checks stay where they
    /// are, so each gets a guard instead.
    fn load_ahead(&mut self, repeat: &mut Inst) {
        let mut inside = FxHashSet::<Value>::default();
        repeat.walk(&mut |inst| {
            inside.extend(inst.results.iter().chain(inst.op.blocks().flat_map(|block| &block.params)))
        });
        let (Op::For { body, .. } | Op::While { body, .. }) = &mut repeat.op else { return };
        let is_fixed = |inst: &mut Inst| {
            let Op::LoadGlobal(at) = inst.op else { return false };
            !self.b.kernel.resource(at.resource).is_writable()
                && !inside.contains(&at.index)
                && !self.is_uniform(at.index)
        };
        for Inst { op, results, .. } in body.insts.extract_if(.., is_fixed).collect::<Vec<_>>() {
            fired(Optimisation::LoadedAhead);
            passes::load_if_inside(&mut self.b, op.as_load().expect("it is a load"), results[0]);
        }
    }

    /// An innermost loop that checks an index against its counter ends when the memory does.
    fn needs_poll(&self, [start, end, step]: [Value; 3], body: &Block) -> bool {
        let walks_memory =
            body.insts.iter().any(|inst| inst.op.address().is_some_and(|at| at.index == body.params[0]));
        self.facts.most_trips(start, end, step) > UNPOLLED_TRIPS && !walks_memory
    }

    /// The part of `value` that is left after the local x id is taken out, if that is uniform and nothing wraps.
    fn without_local_id(&mut self, value: Value) -> Option<Value> {
        let [width, ..] = self.b.kernel.workgroup;
        match self.defs.get(value) {
            Def::Item(1, period) if period == width => Some(self.b.int(Type::U64, 0)),
            _ if self.global_x.contains(&value) => {
                let workgroup = self.b.emit(Op::WorkgroupId(Axis::X), Type::U64);
                Some(self.b.binary_int(Mul, workgroup, width))
            }
            Def::Binary(Add, a, b) if self.facts.range(a).hi + self.facts.range(b).hi <= u64::MAX.into() => {
                let (uniform, other) = if self.is_uniform(a) { (a, b) } else { (b, a) };
                let rest = self.is_uniform(uniform).then(|| self.without_local_id(other))??;
                Some(self.b.binary(Add, uniform, rest))
            }
            _ => None,
        }
    }

    /// Makes the workgroup take each round of a strided loop together, so that memory is read in order.
    /// Returns the loop's start and body.
    fn in_lockstep(&mut self, [start, end, step]: [Value; 3], mut body: Block) -> (Value, Block) {
        let is_global = |op: &Op| {
            op.address().is_some_and(|at| self.b.kernel.resource(at.resource).space() == AddrSpace::Global)
        };
        let suits = self.b.ty(start) == Type::U64
            && !self.is_uniform(start)
            && self.is_uniform(end)
            && self.is_uniform(step)
            && body.any(&is_global)
            && !body.any(&|op| matches!(op, Op::Barrier(_)));
        let Some(first) = suits.then(|| self.without_local_id(start)).flatten() else { return (start, body) };
        fired(Optimisation::LoopInLockstep);
        self.facts.note_spread(first, Spread::Uniform);
        self.facts.note_range(first, Interval { lo: 0, hi: self.facts.range(start).hi });

        let (base, id) = (self.b.kernel.new_value(Type::U64), self.b.emit(Op::LocalId(Axis::X), Type::U64));
        self.facts.note_spread(base, Spread::Uniform);
        let counter = std::mem::replace(&mut body.params[0], base);
        let params = std::mem::take(&mut body.params);
        let results = self.b.values_like(&body.yields);
        for (&result, &param) in results.iter().zip(&params[1..]) {
            self.facts.note_range(result, self.facts.range(param));
            self.facts.note_spread(param, Spread::Varying);
        }
        self.b.open();
        let left = self.b.binary(Sub, end, base);
        let condition = self.b.binary(CmpLt, id, left);
        body.insts.insert(0, Inst { op: Op::Add(base, id), results: vec![counter], span: self.b.span });
        let otherwise = Block { yields: params[1..].to_vec(), ..Block::default() };
        self.b.define(Op::If { condition, then: body, otherwise }, results.clone());
        self.b.effect(Op::Barrier(Level::Workgroup));
        (first, self.b.close(params, results))
    }

    fn counted(
        &mut self,
        bounds: [Value; 3],
        init: Vec<Value>,
        mut body: Block,
        polls: bool,
        results: Vec<Value>,
    ) {
        let ([start, end, step], ty) = (bounds, self.b.ty(bounds[0]));
        let counter = body.params.remove(0);
        let carried = std::mem::take(&mut body.params);
        // Unlike the counter, the position also takes the value that ends the loop.
        let position = self.b.kernel.new_value(ty);
        self.facts.note_spread(position, self.facts.spread(start).max(self.facts.spread(step)));
        let furthest =
            (self.facts.range(end).hi - 1 + self.facts.range(step).hi).max(self.facts.range(start).hi);
        let (mut params, mut first) = (vec![position], vec![start]);

        self.b.open();
        self.b.define(Op::Cast(position), vec![counter]);
        self.b.insts().append(&mut body.insts);
        if polls {
            self.b.effect(Op::Poll);
        }
        let next = self.b.binary(Add, position, step);
        let mut yields = vec![next];
        let may_wrap = furthest > ty.max();
        if may_wrap {
            let left = self.b.binary(Sub, end, position);
            let [step, left] = [step, left].map(|value| self.b.cast(value, ty.unsigned()));
            yields.push(self.b.binary(CmpLt, step, left));
        }
        yields.append(&mut body.yields);
        let body = self.b.close(Vec::new(), yields);
        self.defs.note(next, Def::Binary(Add, position, step), self.b.kernel);

        if may_wrap {
            first.push(self.b.binary(CmpLt, start, end));
            params.push(self.b.kernel.new_value(Type::Bool));
            self.facts.note_spread(params[1], self.facts.spread(position).max(self.facts.spread(end)));
        } else {
            let range = Interval { lo: self.facts.range(start).lo, hi: furthest };
            [position, next].into_iter().for_each(|value| self.facts.note_range(value, range));
        }
        self.b.open();
        let goes_on = if may_wrap { params[1] } else { self.b.binary(CmpLt, position, end) };
        let header = self.b.close([params, carried.clone()].concat(), [vec![goes_on], carried].concat());
        self.finish([first, init].concat(), header, body, results);
    }

    /// Emits a `While`. A varying value that advances by uniform steps is carried as the uniform distance
    /// from its start, so that consecutive lanes are still seen to be consecutive.
    fn finish(&mut self, mut init: Vec<Value>, mut header: Block, mut body: Block, results: Vec<Value>) {
        for (slot, start) in init.iter_mut().enumerate() {
            let (value, ty) = (header.params[slot], self.b.ty(*start));
            let (op, step) = match self.defs.get(body.yields[slot]) {
                Def::Binary(Add, a, step) | Def::Binary(Add, step, a) if a == value => (Add, step),
                Def::Binary(Sub, a, step) if a == value => (Sub, step),
                _ => continue,
            };
            if !ty.is_integer() || self.is_uniform(*start) || !self.is_uniform(step) {
                continue;
            }
            fired(Optimisation::CounterLinear);
            let [distance, further] = [ty; 2].map(|ty| self.b.kernel.new_value(ty));
            let span = self.b.span;
            header.insts.insert(0, Inst { op: Op::Add(*start, distance), results: vec![value], span });
            body.insts.push(Inst { op: op.apply((distance, step)), results: vec![further], span });
            [distance, further].into_iter().for_each(|value| self.facts.note_spread(value, Spread::Uniform));
            (header.params[slot], body.yields[slot], *start) = (distance, further, self.b.int(ty, 0));
        }
        self.b.define(Op::While { init, header, body }, results);
    }
}
