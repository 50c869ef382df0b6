//! The loop over vectors that runs one stretch, and the ids of the work-items in it.

use kernel_ir::BinaryOp::{self, Add, And, CmpLt, Div, Min, Mul, Rem, Shr};
use kernel_ir::{Axis, Form, Inst, Op, ResourceId, Type, Value, WAVE_SIZE};

use super::Emitter;
use super::arithmetic::Narrow;
use super::shape::{Affine, Scalar, Shape};
use super::tuning::{self, Cost};
use super::window::Windows;
use super::writer::emit;
use crate::cpu::program::{self, Lifetime};
use crate::passes::{Optimisation, fired};

/// The work-items in one vector.
#[derive(Clone)]
pub struct Items {
    /// Their local indices; in a strip, their global x ids.
    pub index: Shape,
    /// Their lane ids, inside a loop over waves.
    lane: Option<Shape>,
    /// Their x ids and their row in the workgroup, if a vector never leaves its row.
    pub row: Option<(Shape, Scalar)>,
}

impl Items {
    /// The first work-item of a wave or workgroup.
    pub fn first_of(index: Scalar) -> Items {
        Items { index: Shape::Scalar(index), lane: Some(Shape::int(Type::U64, 0)), row: None }
    }

    pub fn in_strip(column: Shape, row: Scalar) -> Items {
        Items { index: column.clone(), lane: None, row: Some((column, row)) }
    }
}

impl Emitter<'_> {
    pub(super) fn stretch(&mut self, insts: &[Inst]) {
        if insts.is_empty() {
            return;
        }
        let outer = (self.items.clone(), self.cold);
        let (width, volume) = (self.form.width(), self.kernel.workgroup_volume());
        self.windows = Windows::of(insts);
        let (mut text, cost) = self.attempt(insts, width, tuning::MOST_COPIES);
        let filled = if self.strip.is_some() { 1.0 } else { volume.min(width) as f32 / width as f32 };
        if filled * cost.scalar < cost.vector && self.form != Form::Scalar {
            (text, _) = self.attempt(insts, 1, 1);
            self.applied.push(Optimisation::StretchScalar);
            self.scalar_ops += program::size(insts);
            let lines =
                insts.iter().map(|inst| self.kernel.source.location(inst.span)).filter(|(_, line)| *line > 0);
            let (file, line) = lines.min().unwrap_or_default();
            let reason = match cost.scalar < cost.vector {
                true => "most of its work is gathers, scatters or atomics, which go lane by lane anyway",
                false => "the workgroup fills too little of a vector",
            };
            self.report += &format!("{file}:{line}: the stretch from here runs scalar: {reason}\n");
        } else if cost.deepest_window >= cost.deepest_loop.max(1) && self.masks.len() > 1 {
            // A square takes all the registers, and its rows many cache lines.
            (text, _) = self.attempt(insts, width, 1);
        } else if 2.0 * cost.lane_by_lane > cost.vector && self.masks.len() > 2 {
            // There is little latency left to hide, and more lanes would only crowd the cache.
            (text, _) = self.attempt(insts, width, 2);
        }
        (self.items, self.cold) = outer;
        (self.width, self.masks) = (1, vec![Shape::truth(true)]);
        self.applied.drain(..).for_each(fired);
        let Windows { setup, ending, .. } = std::mem::take(&mut self.windows);
        emit!(self, "{{{setup}{{{text}}}{ending}}}");
    }

    /// Whether vectors follow the rows of a workgroup whose width does not suit them.
    fn by_rows(&self) -> bool {
        let [row, ..] = self.kernel.workgroup;
        let is_odd = !row.is_multiple_of(self.width) && !self.width.is_multiple_of(row);
        self.wave.is_none() && is_odd && row < self.kernel.workgroup_volume() && 2 * row > self.width
    }

    pub(super) fn keeps_waves_apart(&self) -> bool {
        !self.by_rows()
    }

    /// Forgets the last attempt.
    pub(super) fn start_again(&mut self) {
        (self.cost, self.strip) = (Cost::default(), None);
        self.carries.clear();
        self.applied.clear();
    }

    /// Writes the stretch with `width` work-items a vector.
    fn attempt(&mut self, insts: &[Inst], width: u32, most_copies: u32) -> (String, Cost) {
        (self.width, self.most_copies) = (width, most_copies);
        self.start_again();
        if let Some(strip) = self.attempt_strip(insts) {
            return strip;
        }
        let (volume, row) = (self.kernel.workgroup_volume(), self.kernel.workgroup[0]);
        let group = if self.wave.is_some() { volume.min(WAVE_SIZE) } else { volume };
        // Positions count lanes, those that pad a row included.
        let extent = if self.by_rows() {
            volume / row * row.next_multiple_of(width)
        } else {
            group.next_multiple_of(width)
        };
        let mut end = Scalar::int(Type::U64, extent);
        if let Some(first) = self.wave.clone().filter(|_| !volume.is_multiple_of(group)) {
            let left = self.scalar_binary(BinaryOp::Sub, Type::U64, &Scalar::int(Type::U64, volume), &first);
            end = self.scalar_binary(Min, Type::U64, &end, &left);
        }
        let count = |end: &Scalar| end.constant.map(|end| (end as u32).div_ceil(width));
        // Vectors run together only if their number is known, which is worth more than stopping early.
        let runs_together = tuning::plan(self, insts, count(&end)).copies > 1;
        if let Some(limit) = self.limit(insts).filter(|limit| limit.constant.is_some() || !runs_together) {
            self.applied.push(Optimisation::VectorsLimited);
            end = self.scalar_binary(Min, Type::U64, &end, &limit);
        }
        let vectors = count(&end);
        let plan = tuning::plan(self, insts, vectors);
        let step = width * plan.copies;
        if plan.copies > 1 {
            self.applied.push(Optimisation::VectorsJammed);
        }

        self.out.open();
        if let Some(vectors) = vectors.filter(|&vectors| plan.unrolled || vectors <= plan.copies) {
            if vectors > plan.copies {
                self.applied.push(Optimisation::VectorsUnrolled);
            }
            for position in (0..vectors * width).step_by(step as usize) {
                self.vectors_at(&Scalar::int(Type::U64, position), plan.copies, insts);
            }
        } else {
            let counter = self.out.name();
            // LLVM's analysis of a loop's exits is far from linear, and each check is one.
            let read =
                if program::size(insts) > tuning::MOST_ANALYSED { "::core::hint::black_box" } else { "" };
            self.out.open();
            let position = Scalar {
                zeros: step.ilog2(),
                ..Scalar::named(self.out.evaluate(format_args!("{read}({counter})")))
            };
            self.vectors_at(&position, plan.copies, insts);
            let body = self.out.close();
            emit!(
                self,
                "let mut {counter}=0u64;while {counter}<{}{{{body}{counter}=u64::wrapping_add({counter},{step});}}",
                end.text
            );
        }
        (self.out.close(), self.cost)
    }

    /// How many work-items have anything to do, if the stretch is one `if` on their rank such as `t < step`.
    fn limit(&mut self, insts: &[Inst]) -> Option<Scalar> {
        let (Inst { op: Op::If { condition, otherwise, .. }, .. }, rest) = insts.split_last()? else {
            return None;
        };
        let definition = |value: Value| rest.iter().find(|inst| inst.results == [value]).map(|inst| &inst.op);
        let is_flat = self.kernel.workgroup[0] == self.kernel.workgroup_volume();
        let is_rank = |value| match definition(value) {
            Some(Op::LocalIndex) => self.wave.is_none() && !self.by_rows(),
            Some(Op::LocalId(Axis::X)) => self.wave.is_none() && is_flat,
            Some(Op::LaneId) => self.wave.is_some(),
            _ => false,
        };
        let (op, rank, bound) = definition(*condition)?.as_binary()?;
        let is_alone = otherwise.insts.is_empty() && rest.iter().all(|inst| inst.op.is_pure());
        if !is_alone || !is_rank(rank) || definition(bound).is_some() {
            return None;
        }
        let bound = self.shape(bound, 0).scalar()?.clone();
        match op {
            CmpLt => Some(bound),
            BinaryOp::CmpLe | BinaryOp::CmpEq => {
                bound.constant.map(|last| Scalar::int(Type::U64, last.saturating_add(1)))
            }
            _ => None,
        }
    }

    /// Runs the stretch for `copies` vectors from `position` on.
    fn vectors_at(&mut self, position: &Scalar, copies: u32, insts: &[Inst]) {
        let (ty, width) = (Type::U64, self.width);
        let (volume, row) = (self.kernel.workgroup_volume(), self.kernel.workgroup[0]);
        let first = self.wave.clone().unwrap_or(Scalar::int(ty, 0));
        let start = self.scalar_binary(Add, ty, &first, position);
        (self.items, self.masks) = (Vec::new(), Vec::new());
        for copy in 0..copies {
            let (items, rank, count) = if self.by_rows() {
                self.applied.push(Optimisation::RowsPadded);
                let start = self.scalar_with(Add, ty, &start, copy * width);
                let [number, x] =
                    [Div, Rem].map(|op| self.scalar_with(op, ty, &start, row.next_multiple_of(width)));
                let (before, x) = (self.scalar_with(Mul, ty, &number, row), self.counting(x, 0));
                let index = self.binary(Add, ty, &x, &Shape::Scalar(before), Narrow::BOTH);
                (Items { index, lane: None, row: Some((x.clone(), number)) }, x, row)
            } else {
                let index = self.counting(start.clone(), copy * width);
                let lane = self.wave.is_some().then(|| self.counting(position.clone(), copy * width));
                (Items { index: index.clone(), lane, row: None }, index, volume)
            };
            let exists = match &rank {
                _ if count.is_multiple_of(width) => Shape::truth(true),
                Shape::Affine(Affine { base: Scalar { constant: Some(base), .. }, offsets, .. }) => {
                    let lanes = offsets.iter().filter(|&&at| base + (at as u64) < count.into()).count();
                    Shape::bits((1 << lanes) - 1, width)
                }
                _ => self.binary(CmpLt, ty, &rank, &Shape::int(ty, count), Narrow::BOTH),
            };
            self.items.push(items);
            self.masks.push(exists);
        }
        self.statements(insts);
    }

    /// `base + first`, `base + first + 1` and so on.
    pub(super) fn counting(&mut self, base: Scalar, first: u32) -> Shape {
        let affine = Affine::new(base, (first..first + self.width).map(i64::from));
        self.settle(Type::U64, affine).expect("ids are small")
    }

    /// An id of the work-items in one vector, as a `u64`.
    pub(super) fn id(&mut self, op: &Op, copy: usize) -> Shape {
        let Items { index, lane, row } = self.items[copy].clone();
        let size = self.kernel.workgroup;
        match (op, row) {
            (Op::LaneId, _) => lane.unwrap_or_else(|| self.part(Rem, &index, WAVE_SIZE)),
            (Op::WaveId, _) => self.part(Div, &self.wave.clone().map_or(index, Shape::Scalar), WAVE_SIZE),
            (Op::GlobalId(Axis::X), _) if self.strip.is_some() => index,
            (&Op::GlobalId(axis), _) => {
                let local = self.id(&Op::LocalId(axis), copy);
                let workgroup = Scalar::named(super::WORKGROUP_ID[axis as usize].into());
                let before = self.scalar_with(Mul, Type::U64, &workgroup, size[axis as usize]);
                self.binary(Add, Type::U64, &local, &Shape::Scalar(before), Narrow::NEITHER)
            }
            (Op::LocalId(Axis::X), Some((x, _))) => x,
            (&Op::LocalId(axis), row) => {
                let (mut rest, mut from) = row.map_or((index, 0), |(_, number)| (Shape::Scalar(number), 1));
                while from < axis as usize {
                    (rest, from) = (self.part(Div, &rest, size[from]), from + 1);
                }
                if size[from + 1..].iter().all(|&size| size == 1) {
                    rest
                } else {
                    self.part(Rem, &rest, size[from])
                }
            }
            _ => index,
        }
    }

    /// The quotient or remainder of an id by a constant.
    fn part(&mut self, op: BinaryOp, id: &Shape, divisor: u32) -> Shape {
        let (op, operand) = match op {
            Div if divisor.is_power_of_two() => (Shr, Shape::int(Type::U32, divisor.ilog2())),
            Rem if divisor.is_power_of_two() => (And, Shape::int(Type::U64, divisor - 1)),
            _ => (op, Shape::int(Type::U64, divisor)),
        };
        self.binary(op, Type::U64, id, &operand, Narrow::BOTH)
    }

    /// For how many work-items a local array is laid out, and the positions of one vector among them.
    pub(super) fn local_layout(&mut self, id: ResourceId, copy: usize) -> (u32, Shape) {
        match self.lifetimes[id.index()] {
            Lifetime::Stretch => {
                let first = copy as u32 * self.width;
                (self.width * self.masks.len() as u32, self.counting(Scalar::int(Type::U64, 0), first))
            }
            Lifetime::Wave => (WAVE_SIZE, self.id(&Op::LaneId, copy)),
            Lifetime::Workgroup => (
                self.kernel.workgroup_volume().next_multiple_of(self.form.width()),
                self.items[copy].index.clone(),
            ),
        }
    }
}
