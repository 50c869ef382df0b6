//! Runs several rounds of an innermost loop at a time, with their loads issued first.
//!
//! A thread waits at the first use of a load, so a rolled loop has one round's loads in flight. Here the loads
//! of all the batch's rounds come first, each under the test that its round runs and that the checks ahead of
//! it pass. The rounds follow in order, checks included.

use kernel_ir::BinaryOp::*;
use kernel_ir::{Address, Axis, Block, Builder, Inst, Kernel, Level, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::effort;
use crate::analysis::loops::{self, is_loop, is_outside};
use crate::analysis::{Defs, Slopes, Spread, Uniformity};
use crate::passes::rewrite::{duplicate, rewrite, substitute};
use crate::passes::trace::{Optimisation, fired};

/// The most instructions in all of a kernel's batches.
const KERNEL_BUDGET: usize = 1200;
/// The most words that a block loads early, each of which holds a register.
const MOST_WORDS_IN_BLOCK: usize = 12 << 10;

/// The most that a batch may hold.
struct Limits {
    instructions: usize,
    words: usize,
    /// If the last batch may be partly empty; and if it never is.
    rounds: usize,
    even_rounds: usize,
}

const USUAL: Limits = Limits { instructions: 260, words: 12, rounds: 4, even_rounds: 8 };
/// Where each lane walks a run of its own, it must use up a cache line before the others' lines evict it.
const SEPARATE_RUNS: Limits = Limits { instructions: 700, words: 48, rounds: 16, even_rounds: 16 };
/// The same for rows of one length, which may be short.
const SEPARATE_ROWS: Limits = Limits { instructions: 400, words: 32, rounds: 8, even_rounds: 8 };

/// Batches the loops that load from buffers, if `early_loads`, and those whose rounds divide evenly. Tells
/// whether there were any.
pub(super) fn batch_loops(kernel: &mut Kernel, early_loads: bool) -> bool {
    if !kernel.body.any(&|op| matches!(op, Op::For { .. })) {
        return false;
    }
    let (defs, uniformity, mut budget) = (Defs::of(kernel), Uniformity::of(kernel), KERNEL_BUDGET);
    let slopes = Slopes::along(Axis::X, kernel, &defs);
    rewrite(kernel, |b, inst| {
        let Op::For { start, end, step, body, .. } = &inst.op else { return b.keep(inst) };
        let size = effort::size(b.kernel, body);
        if 2 * size > SEPARATE_RUNS.instructions || !is_possible(b.ty(*start), body) {
            return b.keep(inst);
        }
        let words = if early_loads { early_words(b.kernel, body) } else { 0 };
        let total = loops::rounds(b.ty(*start), [start, end, step].map(|&bound| defs.bits(bound)));
        if (words == 0 || total.is_none()) && body.any(&|op| op.group_level().is_some()) {
            return b.keep(inst);
        }
        let most = match defs.bits(*step) {
            Some(1) if words > 0 && uniformity.get(*start) == Spread::Varying => SEPARATE_RUNS,
            Some(1) if words > 0 && body.insts.iter().any(|inst| slopes.crosses_rows(b.kernel, inst)) => {
                SEPARATE_ROWS
            }
            _ => USUAL,
        };
        let suits = |&rounds: &usize| {
            let is_even = total.is_some_and(|total| total.is_multiple_of(rounds as u64));
            rounds * size <= most.instructions.min(budget)
                && rounds * words <= most.words.min(most_words(b.kernel))
                && if is_even { rounds <= most.even_rounds } else { words > 0 && rounds <= most.rounds }
        };
        let Some(rounds) = [16, 8, 4, 2].into_iter().find(suits) else { return b.keep(inst) };
        budget -= rounds * size;
        batch(b, inst, rounds);
    });
    budget < KERNEL_BUDGET
}

/// Whether the rounds of a `For` with this type of counter can run several at a time.
pub(super) fn is_possible(counter: Type, body: &Block) -> bool {
    let prevents =
        |op: &Op| is_loop(op) || op.group_level() == Some(Level::Workgroup) || matches!(op, Op::Barrier(_));
    counter.is_unsigned() && !body.any(&prevents)
}

/// How many numbers a round can load ahead of its turn.
pub(super) fn early_words(kernel: &Kernel, body: &Block) -> usize {
    let early = body
        .insts
        .iter()
        .zip(stages(kernel, body))
        .filter(|(inst, stage)| stage.is_some() && is_load(&inst.op));
    early.map(|(inst, _)| inst.results.len()).sum()
}

/// The most that a thread of this kernel may load early.
pub(super) fn most_words(kernel: &Kernel) -> usize {
    MOST_WORDS_IN_BLOCK / kernel.workgroup_volume() as usize
}

fn is_load(op: &Op) -> bool {
    matches!(op, Op::LoadGlobal(_) | Op::LoadWide(_))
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
            Op::LoadGlobal(at) | Op::LoadWide(at)
                if !kernel.resource(at.resource).is_writable() || is_own_cell(body, inst, at) =>
            {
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
        is_load_later |= is_load(&inst.op);
        match inst.op {
            Op::Check { condition, .. } if is_load_later => needed.push(condition),
            ref op if is_load(op) || inst.results.iter().any(|result| needed.contains(result)) => {
                op.for_each_operand(|value| needed.push(value));
            }
            _ => *stage = None,
        }
    }
    stages
}

/// Whether a load from a writable buffer sees no store of this round or an earlier one: the loop touches only one cell
/// of the buffer a round, a new one each time, and loads it first.
fn is_own_cell(body: &Block, load: &Inst, cell: Address) -> bool {
    let counter = body.params[0];
    let advances = |inst: &Inst| match inst.op {
        Op::Add(a, b) if inst.result() == cell.index => {
            [(a, b), (b, a)].iter().any(|&(own, base)| own == counter && is_outside(body, base))
        }
        _ => false,
    };
    let touches = |op: &Op| op.address().is_some_and(|at| at.resource == cell.resource);
    // Through any of these, another work-item's store may be meant for a later round.
    let prevents = |op: &Op| {
        op.as_atomic().is_some()
            || op.group_level().is_some()
            || matches!(op, Op::Fence(_) | Op::Bulk(_))
            || touches(op) && op.as_load().or(op.as_store().map(|(at, _)| at)) != Some(cell)
    };
    (cell.index == counter || body.insts.iter().any(advances))
        && body.insts.iter().find(|inst| inst.any(&touches)).is_some_and(|first| std::ptr::eq(first, load))
        && !body.any(&prevents)
}

/// One round of a batch.
struct Round {
    body: Block,
    runs: Value,
    /// Whether it runs and its checks so far pass.
    is_safe: Value,
}

fn batch(b: &mut Builder, inst: Inst, count: usize) {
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
            let runs = if position == 0 { b.bool(true) } else { b.binary(CmpLt, distance, left) };
            (b.binary(Add, params[0], distance), runs)
        };
        let rounds: Vec<_> = distances[..count].iter().enumerate().map(round).collect();
        run_rounds(b, &body, &rounds, &params[1..])
    });
    b.define(Op::For { start, end, step: distances[count], init, body }, inst.results);
    fired(Optimisation::LoopBatched);
}

/// Runs the body of a `For` for each pair of a counter and whether its round runs. Gives the carried values.
pub(super) fn run_rounds(
    b: &mut Builder,
    body: &Block,
    rounds: &[(Value, Value)],
    carried: &[Value],
) -> Vec<Value> {
    let stages = stages(b.kernel, body);
    let round = |&(counter, runs): &(Value, Value)| {
        let mut body = duplicate(b.kernel, body);
        let own = body.params[0];
        substitute(&mut body, own, counter);
        Round { body, runs, is_safe: runs }
    };
    let mut rounds: Vec<Round> = rounds.iter().map(round).collect();
    for stage in 0..=stages.iter().flatten().copied().max().unwrap_or(0) {
        rounds.iter_mut().for_each(|round| run_early(b, round, &stages, stage));
    }
    rounds.into_iter().fold(carried.to_vec(), |carried, round| run_rest(b, round, &stages, carried))
}

fn run_early(b: &mut Builder, round: &mut Round, stages: &[Option<u32>], stage: u32) {
    for (inst, _) in round.body.insts.iter().zip(stages).filter(|(_, own)| **own == Some(stage)) {
        b.span = inst.span;
        match inst.op {
            Op::Check { condition, .. } => round.is_safe = b.binary(And, round.is_safe, condition),
            ref op if is_load(op) => {
                let (loaded, zero) =
                    (b.values_like(&inst.results), b.emit(Op::Const(0), b.ty(inst.results[0])));
                let insts = vec![Inst { results: loaded.clone(), ..inst.clone() }];
                let otherwise = Block { yields: vec![zero; loaded.len()], ..Block::default() };
                let then = Block { insts, yields: loaded, ..Block::default() };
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
