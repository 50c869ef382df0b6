//! Runs several rounds of an innermost loop at a time, with their loads issued first.
//!
//! A thread waits at the first use of a load, so a rolled loop has one round's loads in flight. Here the loads
//! of all the batch's rounds come first, each under the test that its round runs and that the checks ahead of
//! it pass. The rounds follow in order, checks included.

use kernel_ir::BinaryOp::*;
use kernel_ir::{Block, Builder, Inst, Kernel, Level, Op, Value};
use rustc_hash::FxHashMap;

use crate::analysis::loops::{self, is_loop};
use crate::analysis::{Defs, Spread, Uniformity};
use crate::passes::rewrite::{duplicate, rewrite, substitute};
use crate::passes::trace::{Optimisation, fired};

/// The most instructions in all of a kernel's batches.
const KERNEL_BUDGET: usize = 1200;
/// The most early loads in a block, each of which holds a register.
const MOST_LOADS_IN_BLOCK: usize = 12 << 10;

/// The most that a batch may hold.
struct Limits {
    instructions: usize,
    loads: usize,
    /// If the last batch may be partly empty; and if it never is.
    rounds: usize,
    even_rounds: usize,
}

const USUAL: Limits = Limits { instructions: 260, loads: 12, rounds: 4, even_rounds: 8 };
/// Where each lane walks a run of its own, it must use up a cache line before the others' lines evict it.
const SEPARATE_RUNS: Limits = Limits { instructions: 700, loads: 48, rounds: 16, even_rounds: 16 };

/// Batches the loops that load from buffers, if `early_loads`, and those whose rounds divide evenly. Tells
/// whether there were any.
pub(super) fn batch_loops(kernel: &mut Kernel, early_loads: bool) -> bool {
    if !kernel.body.any(&|op| matches!(op, Op::For { .. })) {
        return false;
    }
    let (defs, uniformity, mut budget) = (Defs::of(kernel), Uniformity::of(kernel), KERNEL_BUDGET);
    rewrite(kernel, |b, inst| {
        let Op::For { start, end, step, body, .. } = &inst.op else { return b.keep(inst) };
        let size = body.size();
        if !b.ty(*start).is_unsigned()
            || 2 * size > SEPARATE_RUNS.instructions
            || body.any(&|op| {
                is_loop(op) || op.group_level() == Some(Level::Workgroup) || matches!(op, Op::Barrier(_))
            })
        {
            return b.keep(inst);
        }
        let stages = stages(b.kernel, body);
        let is_early = |(inst, stage): &(&Inst, &Option<u32>)| stage.is_some() && inst.op.as_load().is_some();
        let loads = if early_loads { body.insts.iter().zip(&stages).filter(is_early).count() } else { 0 };
        let total = loops::rounds(b.ty(*start), [start, end, step].map(|&bound| defs.bits(bound)));
        if (loads == 0 || total.is_none()) && body.any(&|op| op.group_level().is_some()) {
            return b.keep(inst);
        }
        let has_runs = loads > 0 && defs.bits(*step) == Some(1) && uniformity.get(*start) == Spread::Varying;
        let most = if has_runs { SEPARATE_RUNS } else { USUAL };
        let suits = |&rounds: &usize| {
            let is_even = total.is_some_and(|total| total.is_multiple_of(rounds as u64));
            rounds * size <= most.instructions.min(budget)
                && rounds * loads
                    <= most.loads.min(MOST_LOADS_IN_BLOCK / b.kernel.workgroup_volume() as usize)
                && if is_even { rounds <= most.even_rounds } else { loads > 0 && rounds <= most.rounds }
        };
        let Some(rounds) = [16, 8, 4, 2].into_iter().find(suits) else { return b.keep(inst) };
        budget -= rounds * size;
        batch(b, inst, rounds, &stages);
    });
    budget < KERNEL_BUDGET
}

/// For each instruction that can run ahead of its round, how many loads it must wait for, one after another.
fn stages(kernel: &Kernel, body: &Block) -> Vec<Option<u32>> {
    let mut ready: FxHashMap<Value, Option<u32>> =
        body.params[1..].iter().map(|&carried| (carried, None)).collect();
    // The stage by which the checks so far are known to pass.
    let (mut checked, mut latest_load) = (Some(0), 0);
    let stage = |inst: &Inst| {
        let mut stage = Some(0);
        let after = |a: Option<u32>, b: Option<u32>| Some(a?.max(b?));
        inst.op.for_each_operand(|value| stage = after(stage, ready.get(&value).copied().unwrap_or(Some(0))));
        let (stage, latency) = match inst.op {
            Op::LoadGlobal(at) if !kernel.resource(at.resource).is_writable() => {
                let stage = after(stage, checked);
                latest_load = stage.unwrap_or(0).max(latest_load);
                (stage, 1)
            }
            Op::Check { .. } => {
                // A check must not withhold a load that comes before it.
                checked = after(stage, checked).map(|stage| stage.max(latest_load));
                (checked, 0)
            }
            _ if inst.any(&|op| matches!(op, Op::Check { .. })) => {
                checked = None;
                (None, 0)
            }
            ref op => (stage.filter(|_| op.is_pure()), 0),
        };
        ready.extend(inst.results.iter().map(|&result| (result, stage.map(|stage| stage + latency))));
        stage
    };
    let mut stages: Vec<_> = body.insts.iter().map(stage).collect();
    // Only what the loads need runs early.
    let (mut needed, mut is_load_later) = (Vec::new(), false);
    for (inst, stage) in body.insts.iter().zip(&mut stages).rev().filter(|(_, stage)| stage.is_some()) {
        is_load_later |= inst.op.as_load().is_some();
        match inst.op {
            Op::Check { condition, .. } if is_load_later => needed.push(condition),
            ref op if op.as_load().is_some() || inst.results.iter().any(|result| needed.contains(result)) => {
                op.for_each_operand(|value| needed.push(value));
            }
            _ => *stage = None,
        }
    }
    stages
}

/// One round of a batch.
struct Round {
    body: Block,
    runs: Value,
    /// Whether it runs and its checks so far pass.
    is_safe: Value,
}

fn batch(b: &mut Builder, inst: Inst, count: usize, stages: &[Option<u32>]) {
    let Op::For { start, end, step, init, body } = inst.op else { return };
    let ty = b.ty(start);
    // A distance that overflows is as good as the greatest: no round is that far from another.
    let mut times = |rounds: usize| {
        let (product, fits) = (
            b.binary_int(Mul, step, rounds as u64),
            b.binary_int(CmpLe, step, ty.max() / rounds.max(1) as i128),
        );
        let greatest = b.int(ty, ty.max());
        b.select(fits, product, greatest)
    };
    let distances: Vec<Value> = (0..=count).map(&mut times).collect();
    let params = b.values_like(&body.params);
    let body = b.block(params, |b, params| {
        let left = b.binary(Sub, end, params[0]);
        let round = |(position, &distance): (usize, &Value)| {
            let (mut body, counter) = (duplicate(b.kernel, &body), b.binary(Add, params[0], distance));
            let own = body.params[0];
            substitute(&mut body, own, counter);
            let runs = if position == 0 { b.bool(true) } else { b.binary(CmpLt, distance, left) };
            Round { body, runs, is_safe: runs }
        };
        let mut rounds: Vec<Round> = distances[..count].iter().enumerate().map(round).collect();
        for stage in 0..=stages.iter().flatten().copied().max().unwrap_or(0) {
            rounds.iter_mut().for_each(|round| run_early(b, round, stages, stage));
        }
        rounds.into_iter().fold(params[1..].to_vec(), |carried, round| run_rest(b, round, stages, carried))
    });
    b.define(Op::For { start, end, step: distances[count], init, body }, inst.results);
    fired(Optimisation::LoopBatched);
}

fn run_early(b: &mut Builder, round: &mut Round, stages: &[Option<u32>], stage: u32) {
    for (inst, _) in round.body.insts.iter().zip(stages).filter(|(_, own)| **own == Some(stage)) {
        b.span = inst.span;
        match inst.op {
            Op::Check { condition, .. } => round.is_safe = b.binary(And, round.is_safe, condition),
            Op::LoadGlobal(address) => {
                let ty = b.ty(inst.result());
                let then = b.block(Vec::new(), |b, _| vec![b.load(address, ty)]);
                let otherwise = Block { yields: vec![b.emit(Op::Const(0), ty)], ..Block::default() };
                b.define(Op::If { condition: round.is_safe, then, otherwise }, inst.results.clone());
            }
            _ => b.insts().push(inst.clone()),
        }
    }
}

fn run_rest(
    b: &mut Builder,
    Round { mut body, runs, .. }: Round,
    stages: &[Option<u32>],
    carried: Vec<Value>,
) -> Vec<Value> {
    let mut stages = stages.iter();
    body.insts.retain(|inst| stages.next() == Some(&None) || matches!(inst.op, Op::Check { .. }));
    for (&param, &value) in std::mem::take(&mut body.params)[1..].iter().zip(&carried) {
        b.define(Op::Select(runs, value, value), vec![param]);
    }
    let results = b.values_like(&carried);
    let otherwise = Block { yields: carried, ..Block::default() };
    b.define(Op::If { condition: runs, then: body, otherwise }, results.clone());
    results
}
