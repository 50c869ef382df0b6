//! Refuses kernels in which two work-items of one workgroup provably race.
//!
//! Every launch has a first workgroup, and its ids are known. So the analysis runs that workgroup, with all
//! data unknown, and records each access whose address and reachability ids and constants decide. Whatever it
//! cannot follow it skips, and takes to order memory if it might.
//!
//! It assumes one thing of a launch: that its sizes are not tiny. A loop up to a parameter runs two rounds,
//! and the first two work-items along each axis pass a guard such as `i < n`. Without that, no kernel with a guard or a loop
//! over tiles would have a provable race.

mod history;
mod report;
#[cfg(test)]
mod tests;
mod values;

use kernel_ir::{Block, BulkKind, Inst, Kernel, Level, Op, Value};

use self::history::{History, Race};
use self::values::{Abstract, Trust, Values};
use crate::finding::Finding;

/// The most steps, each one op for one work-item, that a kernel gets.
const WORK_BUDGET: usize = 250_000;
/// How many rounds a loop is taken to run if a parameter bounds it.
const ASSUMED_ROUNDS: u32 = 2;

/// The first provable race on each buffer and shared array. The kernel has passed the divergence check.
pub fn check(kernel: &Kernel) -> Vec<Finding> {
    let everyone: Vec<usize> = (0..kernel.workgroup_volume() as usize).collect();
    let mut run =
        Run { kernel, values: Values::new(kernel), history: History::new(kernel), loops: Vec::new() };
    match run.block(&kernel.body, &everyone, Trust::Certain) {
        Err(Stop::Fault) => Vec::new(),
        Ok(()) | Err(Stop::Budget) => {
            run.history.races.iter().map(|race: &Race| report::finding(kernel, race)).collect()
        }
    }
}

enum Stop {
    Budget,
    /// The launch that is assumed fails a check, so it proves nothing.
    Fault,
}

/// A loop that is being run, and the times on the [`History`]'s clock at which it and its round began.
#[derive(Clone, Copy)]
struct Loop<'k> {
    inst: &'k Inst,
    began: u32,
    round_began: u32,
}

struct Run<'k> {
    kernel: &'k Kernel,
    values: Values<'k>,
    history: History<'k>,
    loops: Vec<Loop<'k>>,
}

impl<'k> Run<'k> {
    /// Runs a block for the `active` work-items, which `trust` says are the ones that get there.
    fn block(&mut self, block: &'k Block, active: &[usize], trust: Trust) -> Result<(), Stop> {
        for inst in &block.insts {
            if self.values.work + self.history.work > WORK_BUDGET {
                return Err(Stop::Budget);
            }
            match &inst.op {
                Op::If { condition, then, otherwise } => {
                    self.branch(inst, *condition, [then, otherwise], active, trust)?
                }
                Op::While { .. } | Op::For { .. } => self.repeat(inst, active, trust)?,
                Op::Check { condition, .. } => {
                    if self.values.known(*condition).is_some_and(|holds| !holds.is_true_for(active)) {
                        return Err(Stop::Fault);
                    }
                }
                Op::Barrier(Level::Wave) if trust == Trust::Certain => self.history.order_waves_of(active),
                op => {
                    // An ordered atomic may order the accesses on either side of it, and itself with both.
                    self.order(op);
                    if self.is_watched(op) {
                        self.history.record(inst, &self.values, active, trust, &self.loops);
                        self.order(op);
                    }
                    self.values.evaluate(inst, active);
                }
            }
        }
        Ok(())
    }

    /// Whether the op accesses memory that work-items can race on.
    fn is_watched(&self, op: &Op) -> bool {
        let is_writable = |address: kernel_ir::Address| self.kernel.resource(address.resource).is_writable();
        !matches!(op, Op::LoadPrivate(_) | Op::StorePrivate(..)) && op.address().is_some_and(is_writable)
    }

    /// Takes the op to order all that it might.
    fn order(&mut self, op: &Op) {
        match op {
            Op::Barrier(Level::Wave) => self.history.order_each_wave(),
            Op::Barrier(_) => self.history.order_all(),
            Op::Bulk(bulk) if bulk.kind.barrier() == Some(Level::Wave) => self.history.order_each_wave(),
            Op::Bulk(bulk) if bulk.kind.barrier().is_some() || bulk.kind == BulkKind::Await => {
                self.history.order_all()
            }
            _ if op.orders_by_atomics() => self.history.order_all(),
            _ => {}
        }
    }

    /// Passes over code that may or may not run.
    fn skip(&mut self, block: &Block) {
        block.walk(&mut |inst| {
            self.values.work += 1;
            self.order(&inst.op);
        });
    }

    fn give_up(&mut self, inst: &Inst) {
        inst.op.blocks().for_each(|block| self.skip(block));
        inst.results.iter().for_each(|&result| self.values.set(result, Abstract::Unknown));
    }

    fn branch(
        &mut self,
        inst: &'k Inst,
        condition: Value,
        arms: [&'k Block; 2],
        active: &[usize],
        trust: Trust,
    ) -> Result<(), Stop> {
        let Some(holds) = self.values.known(condition).cloned() else {
            self.give_up(inst);
            return Ok(());
        };
        let mut results = vec![None; inst.results.len()];
        for (arm, takers) in arms.into_iter().zip(self.values.split(&holds, active)) {
            if !takers.is_empty() {
                self.block(arm, &takers, trust.max(holds.trust))?;
                self.values.merge(&mut results, &arm.yields, &takers, holds.trust);
            } else if holds.trust != Trust::Certain {
                self.skip(arm);
            }
        }
        self.values.set_merged(&inst.results, results);
        Ok(())
    }

    fn repeat(&mut self, inst: &'k Inst, active: &[usize], trust: Trust) -> Result<(), Stop> {
        let mut is_relevant = false;
        inst.walk(&mut |inst| {
            self.values.work += 1;
            is_relevant |= self.is_watched(&inst.op);
        });
        let began = self.history.clock;
        self.loops.push(Loop { inst, began, round_began: began });
        if !is_relevant || !self.rounds(inst, active.to_vec(), trust)? {
            self.give_up(inst);
        }
        self.loops.pop();
        Ok(())
    }

    /// Runs a loop for as long as it can be followed, and gives whether that was to its end.
    fn rounds(&mut self, inst: &'k Inst, mut active: Vec<usize>, mut trust: Trust) -> Result<bool, Stop> {
        let (init, carried, last, body) = match &inst.op {
            Op::While { init, header, body } => (init, &header.params[..], &header.yields[1..], body),
            Op::For { start, init, body, .. } => {
                self.values.copy(&body.params[..1], &[*start]);
                (init, &body.params[1..], &body.params[1..], body)
            }
            _ => unreachable!("only loops have rounds"),
        };
        self.values.copy(carried, init);
        let mut results = vec![None; inst.results.len()];
        let mut assumed_rounds = 0;
        loop {
            self.loops.last_mut().expect("the loop is on the stack").round_began = self.history.clock;
            let goes_on = match &inst.op {
                Op::While { header, .. } => {
                    self.block(header, &active, trust)?;
                    self.values.known(header.yields[0]).cloned()
                }
                Op::For { end, .. } => self.values.is_below(body.params[0], *end, &active),
                _ => None,
            };
            let Some(goes_on) = goes_on else { return Ok(false) };
            let [staying, leaving] = self.values.split(&goes_on, &active);
            if goes_on.trust != Trust::Certain {
                assumed_rounds += 1;
                if assumed_rounds > ASSUMED_ROUNDS || !leaving.is_empty() {
                    return Ok(false);
                }
                if !goes_on.is_uniform() {
                    trust = trust.max(Trust::Guarded);
                }
            }
            if !leaving.is_empty() {
                self.values.merge(&mut results, last, &leaving, Trust::Certain);
            }
            if staying.is_empty() {
                self.values.set_merged(&inst.results, results);
                return Ok(true);
            }
            active = staying;
            self.block(body, &active, trust)?;
            self.values.copy(carried, &body.yields);
            if let Op::For { step, .. } = inst.op
                && !self.values.step(body.params[0], step, &active)
            {
                return Ok(false);
            }
        }
    }
}
