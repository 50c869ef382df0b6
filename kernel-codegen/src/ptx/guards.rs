//! Adds the barriers and fences that keep the native instructions safe.
//!
//! A thread that faults just ends, but the tensor cores need every lane of their waves, and a gate every arrival.
//! So in a kernel with those, each barrier is also a roll call, at which all end if any is missing.

use kernel_ir::{AddrSpace, Block, Bulk, BulkKind, Inst, Kernel, Level, Native, Op, ResourceId};

use crate::analysis::loops::is_loop;
use crate::analysis::{Spread, Uniformity};

/// The widest group whose barriers must be roll calls.
pub(super) fn roll_call_level(kernel: &Kernel) -> Option<Level> {
    let mut level = None;
    kernel.body.walk(&mut |inst| match inst.op.as_native() {
        Some(Native::InitGate { .. } | Native::StoreTensor(_)) => level = Some(Level::Workgroup),
        Some(_) => level = level.max(inst.op.group_level()),
        None => {}
    });
    level.filter(|_| kernel.body.any(&|op| matches!(op, Op::Check { .. })))
}

/// Puts a roll call ahead of each instruction on tensor cores whose group may have lost a member since the last.
pub(super) fn add_roll_calls(kernel: &mut Kernel) {
    if roll_call_level(kernel).is_some() {
        // As a block starts, only some of its waves may see that another has faulted.
        Caller { uniformity: Uniformity::of(kernel) }.block(
            &mut kernel.body,
            Spread::Uniform,
            Spread::WaveUniform,
            true,
        );
    }
}

struct Caller {
    uniformity: Uniformity,
}

fn needs_everyone(op: &Op) -> Option<Level> {
    op.as_native().and(op.group_level())
}

impl Caller {
    /// Walks a block under `control`. `alive` and the result say who agree on not having ended.
    fn block(&self, block: &mut Block, control: Spread, mut alive: Spread, adds: bool) -> Spread {
        let mut position = 0;
        while position < block.insts.len() {
            let (span, inst) = (block.insts[position].span, &mut block.insts[position]);
            let spread = |value| self.uniformity.get(value).max(control);
            let within = |level| if level == Level::Wave { Spread::WaveUniform } else { Spread::Uniform };
            let mut call = needs_everyone(&inst.op)
                .filter(|&level| alive > within(level))
                .map(|level| (position, level));
            alive = match inst.op {
                Op::Barrier(level) => alive.min(within(level)),
                Op::Check { condition, .. } => alive.max(spread(condition)),
                // Polls are rare, so it is cheaper to follow each by a roll call than to have one in every round.
                Op::Poll if control == Spread::Uniform => {
                    call = Some((position + 1, Level::Workgroup));
                    alive
                }
                Op::Poll => alive.max(control),
                _ if inst.op.as_native() == Some(&Native::AwaitGate { polls: true }) => Spread::Varying,
                _ if inst.op.blocks().next().is_some() => self.control(inst, control, alive, adds),
                _ => alive,
            };
            if let Some((at, level)) = call {
                alive = alive.min(within(level));
                if adds {
                    block.insts.insert(at, Inst { op: Op::Barrier(level), results: Vec::new(), span });
                    position += 1;
                }
            }
            position += 1;
        }
        alive
    }

    fn control(&self, inst: &mut Inst, control: Spread, alive: Spread, adds: bool) -> Spread {
        let tests = match &inst.op {
            Op::If { condition, .. } => vec![*condition],
            Op::While { header, .. } => vec![header.yields[0]],
            Op::For { start, end, step, .. } => vec![*start, *end, *step],
            op => unreachable!("{op:?} has no blocks"),
        };
        let control = tests.into_iter().fold(control, |control, test| control.max(self.uniformity.get(test)));
        if !is_loop(&inst.op) {
            return inst
                .op
                .blocks_mut()
                .map(|arm| self.block(arm, control, alive, adds))
                .max()
                .unwrap_or(alive);
        }
        // What a round loses does not depend on what was lost before it, so one dry round finds the worst.
        let mut round = |alive, adds| {
            let step = |(now, worst): (Spread, Spread), block| {
                let now = self.block(block, control, now, adds);
                (now, worst.max(now))
            };
            inst.op.blocks_mut().fold((alive, alive), step).1
        };
        let worst = round(alive, false);
        if adds { round(worst, true) } else { worst }
    }
}

/// Fences the memory that both plain accesses and the copy engine or `wgmma` use: on the writers' side of each
/// barrier, and ahead of each such instruction.
pub(super) fn add_proxy_fences(kernel: &mut Kernel) {
    let is_proxied = |op: &Op| {
        matches!(
            op.as_native(),
            Some(Native::LoadTensor(_) | Native::StoreTensor(_) | Native::MultiplyGroup { .. })
        )
    };
    let (mut proxied, mut written) = (Vec::<ResourceId>::new(), Vec::new());
    kernel.body.walk(&mut |inst| match &inst.op {
        op if is_proxied(op) => proxied.extend(op.places().iter().map(|place| place.resource)),
        op => written.extend(op.written().or_else(|| op.as_bulk()?.written()).map(|place| place.resource)),
    });
    proxied.retain(|resource| written.contains(resource));
    if proxied.is_empty() {
        return;
    }
    let is_global = proxied.iter().any(|&resource| kernel.resource(resource).space() == AddrSpace::Global);
    let fence = Bulk::op(BulkKind::Native(Native::ProxyFence { is_global }), &[], &[]);
    let publishes =
        |op: &Op| *op == Op::Barrier(Level::Workgroup) || op.as_native() == Some(&Native::ArriveAtGate);
    let uses_them =
        |op: &Op| is_proxied(op) && op.places().iter().any(|place| proxied.contains(&place.resource));
    put_before(&mut kernel.body, &fence, &|op| publishes(op) || uses_them(op));
}

fn put_before(block: &mut Block, new: &Op, test: &dyn Fn(&Op) -> bool) {
    for mut inst in std::mem::take(&mut block.insts) {
        inst.op.blocks_mut().for_each(|nested| put_before(nested, new, test));
        if test(&inst.op) {
            block.insts.push(Inst { op: new.clone(), results: Vec::new(), span: inst.span });
        }
        block.insts.push(inst);
    }
}
