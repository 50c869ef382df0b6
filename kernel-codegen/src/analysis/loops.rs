//! The shapes of loops.

use kernel_ir::{Block, Op, Type, Value};

use super::{Defs, Interval};

/// The rounds that a loop with unknown bounds is taken to run.
pub(crate) const LIKELY_ROUNDS: f64 = 32.0;

/// The op at the top level of a `While` that defines `value`.
pub(crate) fn defining<'a>(header: &'a Block, body: &'a Block, value: Value) -> Option<&'a Op> {
    let mut insts = body.insts.iter().rev().chain(&header.insts);
    insts.find(|inst| inst.results.contains(&value)).map(|inst| &inst.op)
}

/// Whether a value that is visible at the top level of `block` is defined outside it.
pub(crate) fn is_outside(block: &Block, value: Value) -> bool {
    !block.params.contains(&value) && block.insts.iter().all(|inst| !inst.results.contains(&value))
}

/// The positions of the unsigned carried values of a `While` that each round shifts right.
pub(crate) fn shrinking(header: &Block, body: &Block, types: &[Type]) -> Vec<usize> {
    let shifted = |inst: &kernel_ir::Inst| match inst.op {
        Op::Shr(a, _) if types[a.index()].is_unsigned() => {
            let position = header.params.iter().position(|&param| param == a)?;
            (body.yields[position] == inst.result()).then_some(position)
        }
        _ => None,
    };
    body.insts.iter().filter_map(shifted).collect()
}

/// A carried value of a `While` that must stay below `end`, and grows by `step` each round.
#[derive(Clone, Copy)]
pub(crate) struct Induction {
    /// Its position among the carried values.
    pub position: usize,
    /// Defined outside the loop, as `step` is.
    pub end: Value,
    pub step: Value,
    /// Whether the header does nothing but this test, so that the loop is a `For` if `step` is positive and
    /// the sum never wraps round.
    pub is_whole_test: bool,
}

impl Induction {
    /// Finds one in the loop's condition, which may be a conjunction.
    pub fn of(header: &Block, body: &Block, types: &[Type]) -> Option<Induction> {
        let is_outer = |value| is_outside(header, value) && is_outside(body, value);
        let mut tests = vec![header.yields[0]];
        for _ in 0..8 {
            match defining(header, body, tests.pop()?) {
                Some(&Op::And(a, b)) => tests.extend([a, b]),
                Some(&Op::CmpLt(counter, end)) if types[end.index()].is_integer() && is_outer(end) => {
                    let Some(position) = header.params.iter().position(|&param| param == counter) else {
                        continue;
                    };
                    let Some(&Op::Add(a, b)) = defining(header, body, body.yields[position]) else {
                        continue;
                    };
                    let step = if a == counter { b } else { a };
                    if (a == counter || b == counter) && is_outer(step) {
                        let is_whole_test = header.insts.len() == 1
                            && header.insts[0].op == Op::CmpLt(counter, end)
                            && !header.yields[1..].contains(&header.yields[0]);
                        return Some(Induction { position, end, step, is_whole_test });
                    }
                }
                _ => {}
            }
        }
        None
    }
}

/// The rounds of a `For` over `ty`, if the bits of its start, end and step are known.
pub(crate) fn rounds(ty: Type, bounds: [Option<u64>; 3]) -> Option<u64> {
    let [Some(start), Some(end), Some(step @ 1..)] = bounds else { return None };
    Some(((ty.integer(end) - ty.integer(start)).max(0) as u64).div_ceil(step))
}

/// The most rounds of a `While`, if each moves a carried value along a short range by the same step.
pub(crate) fn most_rounds(
    header: &Block,
    body: &Block,
    defs: &Defs,
    range: impl Fn(Value) -> Interval,
) -> Option<u128> {
    let rounds = |(&param, &next): (&Value, &Value)| {
        let ((from, step), Interval { lo, hi }) = (defs.offset(next), range(param));
        // Then it cannot wrap round and come back.
        let is_short = hi - lo + step.abs() <= defs.ty(param).mask().into();
        (from == param && is_short).then(|| ((hi - lo) as u128).checked_div(step.unsigned_abs()))?
    };
    header.params.iter().zip(&body.yields).filter_map(rounds).min()
}

/// Whether the op is a loop.
pub(crate) fn is_loop(op: &Op) -> bool {
    matches!(op, Op::While { .. } | Op::For { .. })
}

/// Whether work-items may signal to each other through global memory, print, or run bulk ops. Then barriers
/// stay, and workgroups are not fused.
pub(crate) fn coordinates(body: &Block) -> bool {
    body.any(&|op| match op {
        Op::Fence(_) | Op::Print { .. } | Op::AtomicLoad(_) | Op::Bulk(_) => true,
        Op::While { .. } => op.blocks().any(|block| block.any(&|op| op.as_atomic().is_some_and(is_global))),
        _ => op.as_atomic().is_some_and(|atomic| atomic.order != kernel_ir::AtomicOrder::Relaxed),
    })
}

fn is_global(atomic: kernel_ir::Atomic) -> bool {
    atomic.space == kernel_ir::AddrSpace::Global
}
