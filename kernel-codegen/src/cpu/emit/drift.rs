//! Estimates how far an index moves from one time that an access runs to the next. No result depends on it.

use kernel_ir::BinaryOp::{Add, Mul, Shl, Sub};
use kernel_ir::{Axis, Block, Inst, Op, Type, Value};

use super::Emitter;
use super::shape::Scalar;
use crate::analysis::loops::{defining, is_outside};
use crate::cpu::program::{Region, Step};

/// How many operations of an index are looked at.
const DEPTH: u32 = 10;

/// What happens between the two times.
#[derive(Clone, Copy, PartialEq)]
pub enum Motion {
    /// A round of the workgroup's innermost loop, or outside such loops the step to the next workgroup.
    Workgroup,
    /// The step to the workgroup's next row.
    Rows,
    /// A round of the innermost loop within the stretch.
    InnerLoop,
}

/// The carried values of a loop that each round adds to, with what it adds.
pub type Counters = Vec<(Value, Scalar)>;

impl Emitter<'_> {
    /// The counters of a loop between stretches.
    pub(super) fn round_counters(&mut self, header: &Region, body: &Region) -> Counters {
        let insts =
            body.steps.iter().filter_map(|step| if let Step::Once(inst) = step { Some(inst) } else { None });
        self.counters(&header.params, &body.yields, insts)
    }

    /// The counters of a loop within a stretch, of those whose step is a constant.
    pub(super) fn inner_counters(&mut self, header: &Block, body: &Block) -> Counters {
        // A counter may wrap round, as a slot of a table does.
        let unwrapped = |&next: &Value| match defining(header, body, next) {
            Some(&(Op::And(a, b) | Op::Rem(a, b))) => {
                if is_outside(body, b) {
                    a
                } else {
                    b
                }
            }
            _ => next,
        };
        let next: Vec<Value> = body.yields.iter().map(unwrapped).collect();
        let is_constant =
            |step: Value| self.shapes[step.index()].first().is_some_and(|step| step.constant().is_some());
        let sums = body.insts.iter().filter(|inst| matches!(inst.op, Op::Add(_, step) if is_constant(step)));
        self.counters(&header.params, &next, sums.collect::<Vec<_>>().into_iter())
    }

    fn counters<'i>(
        &mut self,
        params: &[Value],
        next: &[Value],
        body: impl Iterator<Item = &'i Inst>,
    ) -> Counters {
        let counter = |inst: &Inst| {
            let Op::Add(from, step) = inst.op else { return None };
            let ty = Some(self.kernel.ty(step)).filter(|ty| ty.is_integer())?;
            params.iter().zip(next).find(|&(&param, &next)| param == from && next == inst.result())?;
            // A step that the loop itself computes has no shape yet.
            let amount = self.shapes[step.index()].first()?.scalar()?.clone();
            Some((from, self.scalar_cast(ty, Type::U64, &amount)))
        };
        body.filter_map(counter).collect()
    }

    pub(super) fn drift(&mut self, index: Value, motion: Motion, copy: usize) -> Scalar {
        self.drift_within(index, motion, copy, DEPTH)
    }

    fn drift_within(&mut self, value: Value, motion: Motion, copy: usize, depth: u32) -> Scalar {
        let (ty, none) = (Type::U64, Scalar::int(Type::U64, 0));
        let counters = match motion {
            Motion::Workgroup => &self.round[..],
            Motion::InnerLoop => &self.inner_round,
            Motion::Rows => &[],
        };
        if let Some((_, step)) = counters.iter().find(|(counter, _)| *counter == value) {
            return step.clone();
        }
        let next_workgroup = motion == Motion::Workgroup && counters.is_empty();
        let Some(op) = self.definitions[value.index()]
            .clone()
            .filter(|_| depth > 0 && self.kernel.ty(value).is_integer())
        else {
            return none;
        };
        let drift = |this: &mut Self, value| this.drift_within(value, motion, copy, depth - 1);
        let factor = |this: &mut Self, value: Value| {
            let factor = this.shape(value, copy).scalar()?.clone();
            Some(this.scalar_cast(this.kernel.ty(value), ty, &factor))
        };
        match op {
            Op::WorkgroupId(Axis::X) if next_workgroup => Scalar::int(ty, 1),
            Op::GlobalId(Axis::X) if next_workgroup => Scalar::int(ty, self.kernel.workgroup[0]),
            Op::LocalId(Axis::Y) | Op::GlobalId(Axis::Y) if motion == Motion::Rows => Scalar::int(ty, 1),
            Op::Cast(a) | Op::Bitcast(a) | Op::Rem(a, _) => drift(self, a),
            Op::Min(a, b) | Op::Max(a, b) | Op::Select(_, a, b) => {
                Some(drift(self, a)).filter(|a| a.constant != Some(0)).unwrap_or_else(|| drift(self, b))
            }
            Op::Add(a, b) | Op::Sub(a, b) => {
                let (a, b) = (drift(self, a), drift(self, b));
                self.scalar_binary(if matches!(op, Op::Add(..)) { Add } else { Sub }, ty, &a, &b)
            }
            Op::Mul(a, b) => [(a, b), (b, a)].into_iter().fold(none, |sum, (moving, other)| {
                let drift = drift(self, moving);
                let Some(other) = factor(self, other).filter(|_| drift.constant != Some(0)) else {
                    return sum;
                };
                let part = self.scalar_binary(Mul, ty, &drift, &other);
                self.scalar_binary(Add, ty, &sum, &part)
            }),
            Op::Shl(a, amount) => {
                let drift = drift(self, a);
                self.shape(amount, copy)
                    .constant()
                    .map_or(none, |amount| self.scalar_with(Shl, ty, &drift, amount))
            }
            _ => none,
        }
    }
}
