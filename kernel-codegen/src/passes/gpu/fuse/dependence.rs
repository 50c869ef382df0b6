//! Which of the fused axes each value and each array depends on.
//!
//! What depends on neither is computed or held once for the whole block. In a tiled matrix product, one tile
//! depends on x alone and the other on y alone, and that is where fusing gains most.

use kernel_ir::{AddrSpace, Axis, Block, Inst, Kernel, Op, ResourceId, Value};

/// A set of axes: bit 0 for x, bit 1 for y.
pub(super) type Axes = u8;

pub(super) struct Dependence {
    values: Vec<Axes>,
    arrays: Vec<Axes>,
    /// The axes whose ids the kernel reads.
    pub all: Axes,
    /// The arrays in which the workgroups at times touch different cells, or do not all take part.
    scattered: Vec<bool>,
    uses: Vec<u32>,
}

impl Dependence {
    /// `None` if the workgroups' loops, or their ways to a barrier or collective, may differ.
    pub fn of(kernel: &Kernel) -> Option<Dependence> {
        let reads = |axis| kernel.body.any(&|op| *op == Op::GlobalId(axis) || *op == Op::WorkgroupId(axis));
        let (arrays, all) = (vec![0; kernel.resources.len()], 1 | Axes::from(reads(Axis::Y)) << 1);
        let scattered = vec![false; arrays.len()];
        let uses = crate::analysis::use_counts(kernel);
        let found = Dependence { values: vec![0; kernel.types.len()], arrays, all, scattered, uses };
        let mut solver = Solver { kernel, found, stale: true };
        while std::mem::take(&mut solver.stale) {
            solver.block(&kernel.body, 0)?;
        }
        Some(solver.found)
    }

    #[inline(always)]
    pub fn value(&self, value: Value) -> Axes {
        self.values[value.index()]
    }

    pub fn array(&self, resource: ResourceId) -> Axes {
        self.arrays[resource.index()]
    }

    pub fn is_scattered(&self, resource: ResourceId) -> bool {
        self.scattered[resource.index()]
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.uses[value.index()] > 0
    }

    /// The axes along which an op without blocks is repeated, under conditions that depend on `guard`.
    pub fn op(&self, op: &Op, guard: Axes) -> Axes {
        let mut axes = match *op {
            Op::GlobalId(axis) | Op::WorkgroupId(axis) => (1 << axis as u8) & self.all,
            Op::Declare(resource) => self.array(resource),
            Op::Check { .. } => guard,
            // A load that any of the workgroups makes is safe for those that would load the same cell.
            Op::LoadGlobal(at) | Op::LoadGroup(at) | Op::LoadConstant(at) => self.array(at.resource),
            _ => op.address().map_or(0, |address| self.array(address.resource) | guard),
        };
        op.for_each_operand(|value| axes |= self.value(value));
        axes
    }
}

struct Solver<'k> {
    kernel: &'k Kernel,
    found: Dependence,
    /// Whether something grew after its uses were visited.
    stale: bool,
}

impl Solver<'_> {
    fn flow(&mut self, targets: &[Value], sources: &[Value], more: Axes) -> bool {
        let mut changed = false;
        for (target, &source) in targets.iter().zip(sources) {
            let axes = self.found.value(source) | more;
            changed |= axes & !self.found.value(*target) != 0;
            self.found.values[target.index()] |= axes;
        }
        changed
    }

    fn block(&mut self, block: &Block, guard: Axes) -> Option<()> {
        block.insts.iter().try_for_each(|inst| self.inst(inst, guard))
    }

    fn inst(&mut self, inst: &Inst, guard: Axes) -> Option<()> {
        match &inst.op {
            Op::If { condition, then, otherwise } => {
                let axes = self.found.value(*condition);
                for arm in [then, otherwise] {
                    self.block(arm, guard | axes)?;
                    self.flow(&inst.results, &arm.yields, axes);
                }
            }
            Op::For { start, end, step, init, body } => {
                [start, end, step].iter().all(|&&bound| self.found.value(bound) == 0).then_some(())?;
                self.flow(&body.params[1..], init, 0);
                self.block(body, guard)?;
                self.stale |= self.flow(&body.params[1..], &body.yields, 0);
                self.flow(&inst.results, &body.params[1..], 0);
            }
            Op::While { init, header, body } => {
                self.flow(&header.params, init, 0);
                self.block(header, guard)?;
                self.block(body, guard)?;
                (self.found.value(header.yields[0]) == 0).then_some(())?;
                self.stale |= self.flow(&header.params, &body.yields, 0);
                self.flow(&inst.results, &header.yields[1..], 0);
            }
            op if op.group_level().is_some() && guard != 0 => return None,
            op => {
                if let Some(address) = op.address() {
                    let (resource, at) = (self.kernel.resource(address.resource), address.resource.index());
                    let written = match resource.space() {
                        // Each workgroup has its own effect on a buffer, and its own view of one that changes.
                        AddrSpace::Global if resource.is_writable() => self.found.all,
                        _ if op.written().is_some() => self.found.op(op, guard),
                        _ => 0,
                    };
                    self.stale |= written & !self.found.arrays[at] != 0;
                    self.found.arrays[at] |= written;
                    self.found.scattered[at] |=
                        self.found.value(address.index) | guard != 0 || op.as_atomic().is_some();
                }
                let axes = self.found.op(op, guard);
                inst.results.iter().for_each(|result| self.found.values[result.index()] = axes);
            }
        }
        Some(())
    }
}
