//! Which work-items share a value.

use kernel_ir::{Axis, Block, GroupOperation, Inst, Kernel, Level, Op, Type, Value, WAVE_SIZE};

/// The work-items that agree on a value, among those that execute its definition together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    /// The whole workgroup.
    Uniform,
    /// Each wave of [`WAVE_SIZE`].
    WaveUniform,
    /// None.
    Varying,
}

/// The [`Spread`] of each value.
///
/// Work-items that are in a loop together are in the same round. So the counter of a loop that they leave at
/// different times is uniform if its start and step are, but no result of that loop is. Loads from writable
/// memory vary, since a race may give each work-item another value.
pub struct Uniformity(Vec<Spread>);

impl Uniformity {
    /// Analyses a kernel.
    pub fn of(kernel: &Kernel) -> Uniformity {
        let (spreads, kinds) =
            (vec![Spread::Uniform; kernel.types.len()], vec![Kind::Other; kernel.types.len()]);
        let mut solver = Solver { kernel, spreads, kinds, stale: true };
        while std::mem::take(&mut solver.stale) {
            solver.block(&kernel.body);
        }
        Uniformity(solver.spreads)
    }

    /// The work-items that agree on `value`.
    pub fn get(&self, value: Value) -> Spread {
        self.0[value.index()]
    }

    /// Whether the whole workgroup agrees on `value`.
    pub fn is_uniform(&self, value: Value) -> bool {
        self.get(value) == Spread::Uniform
    }
}

/// What it takes to see that `local_index() / 32` or `local_index() < 64` is wave-uniform.
#[derive(Clone, Copy)]
enum Kind {
    /// The lane's number plus a wave-uniform multiple of the wave's size.
    Lane,
    Const(u64),
    Other,
}

struct Solver<'k> {
    kernel: &'k Kernel,
    spreads: Vec<Spread>,
    kinds: Vec<Kind>,
    /// Whether a carried value was raised after its uses were visited.
    stale: bool,
}

impl Solver<'_> {
    fn get(&self, value: Value) -> Spread {
        self.spreads[value.index()]
    }

    /// Raises each of `targets` to its source and to `floor`, and tells whether any changed.
    fn raise(&mut self, targets: &[Value], sources: &[Value], floor: Spread) -> bool {
        let mut changed = false;
        for (target, &source) in targets.iter().zip(sources) {
            let spread = self.get(source).max(floor);
            if spread > self.spreads[target.index()] {
                self.spreads[target.index()] = spread;
                changed = true;
            }
        }
        changed
    }

    fn block(&mut self, block: &Block) {
        for inst in &block.insts {
            self.inst(inst);
        }
    }

    fn inst(&mut self, inst: &Inst) {
        let none = Spread::Uniform;
        match &inst.op {
            Op::If { condition, then, otherwise } => {
                for arm in [then, otherwise] {
                    self.block(arm);
                    self.raise(&inst.results, &arm.yields, self.get(*condition));
                }
            }
            Op::While { init, header, body } => {
                self.raise(&header.params, init, none);
                self.block(header);
                self.block(body);
                self.stale |= self.raise(&header.params, &body.yields, none);
                self.raise(&inst.results, &header.yields[1..], self.get(header.yields[0]));
            }
            Op::For { start, end, step, init, body } => {
                self.raise(&body.params[..1], &[*start], self.get(*step));
                self.raise(&body.params[1..], init, none);
                self.block(body);
                self.stale |= self.raise(&body.params[1..], &body.yields, none);
                self.raise(&inst.results, &body.params[1..], self.get(body.params[0]).max(self.get(*end)));
            }
            op => {
                for result in &inst.results {
                    self.spreads[result.index()] = self.result(op);
                    self.kinds[result.index()] = self.kind(op, self.kernel.ty(*result));
                }
            }
        }
    }

    fn kind(&self, op: &Op, ty: Type) -> Kind {
        let [width, height, depth] = self.kernel.workgroup;
        match *op {
            Op::Const(bits) => Kind::Const(bits),
            Op::LocalIndex => Kind::Lane,
            Op::LocalId(Axis::X) if height * depth == 1 => Kind::Lane,
            Op::LocalId(Axis::X) | Op::GlobalId(Axis::X) if width.is_multiple_of(WAVE_SIZE) => Kind::Lane,
            Op::Cast(a) if ty.is_integer() && matches!(self.kinds[a.index()], Kind::Lane) => Kind::Lane,
            _ => Kind::Other,
        }
    }

    /// Whether the op's result depends on an id, but not on the lane's part of it.
    fn drops_lane(&self, op: &Op) -> bool {
        let (Op::Shr(a, b) | Op::And(a, b) | Op::CmpLt(a, b) | Op::CmpLe(a, b)) = *op else { return false };
        let size = u64::from(WAVE_SIZE);
        match (op, self.kinds[a.index()], self.kinds[b.index()]) {
            (Op::Shr(..), Kind::Lane, Kind::Const(amount)) => {
                amount % u64::from(self.kernel.ty(a).bits()) >= size.ilog2().into()
            }
            (Op::And(..) | Op::CmpLt(..), Kind::Lane, Kind::Const(bits))
            | (Op::CmpLe(..), Kind::Const(bits), Kind::Lane) => bits % size == 0,
            _ => false,
        }
    }

    fn result(&self, op: &Op) -> Spread {
        let within = |level| match level {
            Level::Workgroup => Spread::Uniform,
            Level::Wave => Spread::WaveUniform,
        };
        match *op {
            Op::GlobalId(axis) | Op::LocalId(axis) => self.axis(axis),
            Op::LocalIndex | Op::LaneId => Spread::Varying,
            Op::WaveId | Op::Ballot(_) => Spread::WaveUniform,
            _ if self.drops_lane(op) => Spread::WaveUniform,
            Op::Collective { level, operation: GroupOperation::Reduce, .. } | Op::Broadcast { level, .. } => {
                within(level)
            }
            Op::Collective { .. }
            | Op::Shuffle { .. }
            | Op::MatchAny(_)
            | Op::AtomicLoad(_)
            | Op::Bulk(_) => Spread::Varying,
            _ if op.address().is_some_and(|at| self.kernel.resource(at.resource).is_writable()) => {
                Spread::Varying
            }
            _ => {
                let mut spread = Spread::Uniform;
                op.for_each_operand(|operand| spread = spread.max(self.get(operand)));
                spread
            }
        }
    }

    fn axis(&self, axis: Axis) -> Spread {
        let stride: u32 = self.kernel.workgroup[..axis as usize].iter().product();
        match self.kernel.workgroup[axis as usize] {
            1 => Spread::Uniform,
            _ if stride.is_multiple_of(WAVE_SIZE) => Spread::WaveUniform,
            _ => Spread::Varying,
        }
    }
}
