//! Estimates how an integer changes from one work-item to its neighbour. No result depends on it.

use kernel_ir::{AddrSpace, Axis, Block, Inst, Kernel, Op, Value, WAVE_SIZE};

use super::Defs;
use super::items::accessed_type;

/// How a value differs between neighbours, from the least to the most scattered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Slope {
    /// Mostly by this much, up or down.
    By(u64),
    /// By a distance that is not known when compiling, such as the length of a row.
    Far,
    /// By what each has loaded.
    Loaded,
}

impl Slope {
    pub const FLAT: Slope = Slope::By(0);

    fn times(self, factor: u64) -> Slope {
        if let Slope::By(step) = self { Slope::By(step.saturating_mul(factor)) } else { self }
    }
}

/// The [`Slope`] of each value along one axis of the workgroup.
pub(crate) struct Slopes(Vec<Slope>);

impl Slopes {
    pub fn along(axis: Axis, kernel: &Kernel, defs: &Defs) -> Slopes {
        let mut slopes = Slopes(vec![Slope::FLAT; kernel.types.len()]);
        slopes.block(axis, defs, &kernel.body);
        slopes
    }

    /// A value that is newer than the analysis counts as flat.
    pub fn get(&self, value: Value) -> Slope {
        self.0.get(value.index()).copied().unwrap_or(Slope::FLAT)
    }

    /// How many sectors of a buffer an instruction touches for this many neighbours.
    pub fn sectors(&self, kernel: &Kernel, inst: &Inst, neighbours: u32) -> u32 {
        const SECTOR_BYTES: u64 = 32;
        let address =
            inst.op.address().filter(|at| kernel.resource(at.resource).space() == AddrSpace::Global);
        address.map_or(0, |at| match self.get(at.index) {
            Slope::By(cells) => {
                let bytes =
                    cells.saturating_mul(accessed_type(kernel, inst).bytes().into()).min(SECTOR_BYTES);
                (bytes * u64::from(neighbours)).div_ceil(SECTOR_BYTES).max(1) as u32
            }
            _ => neighbours,
        })
    }

    /// Whether an instruction accesses a buffer so that each neighbour has a row, and cache lines, of its own.
    pub fn crosses_rows(&self, kernel: &Kernel, inst: &Inst) -> bool {
        self.sectors(kernel, inst, WAVE_SIZE) == WAVE_SIZE
            && inst.op.address().is_some_and(|at| self.get(at.index) != Slope::Loaded)
    }

    fn flow(&mut self, targets: &[Value], sources: &[Value]) {
        for (&target, &source) in targets.iter().zip(sources) {
            self.0[target.index()] = self.get(target).max(self.get(source));
        }
    }

    fn block(&mut self, axis: Axis, defs: &Defs, block: &Block) {
        for inst in &block.insts {
            match &inst.op {
                Op::For { start, init, body, .. } => {
                    self.flow(&body.params, &[&[*start], &init[..]].concat())
                }
                Op::While { init, header, .. } => self.flow(&header.params, init),
                Op::If { .. } => {}
                op => {
                    for &result in &inst.results {
                        self.0[result.index()] = self.of(axis, defs, op, result);
                    }
                    continue;
                }
            }
            for (position, nested) in inst.op.blocks().enumerate() {
                self.block(axis, defs, nested);
                match inst.op {
                    Op::While { .. } if position == 0 => self.flow(&inst.results, &nested.yields[1..]),
                    Op::While { .. } => {}
                    _ => self.flow(&inst.results, &nested.yields),
                }
            }
        }
    }

    fn of(&self, axis: Axis, defs: &Defs, op: &Op, result: Value) -> Slope {
        let mut steepest = Slope::FLAT;
        op.for_each_operand(|operand| steepest = steepest.max(self.get(operand)));
        match *op {
            Op::GlobalId(own) | Op::LocalId(own) => Slope::By((own == axis).into()),
            Op::LocalIndex | Op::LaneId if axis == Axis::X => Slope::By(1),
            Op::LocalIndex | Op::LaneId => Slope::Far,
            _ if steepest == Slope::FLAT => steepest,
            _ if !op.is_pure() => Slope::Loaded,
            Op::Select(_, a, b) => self.get(a).max(self.get(b)),
            // A flat id over a row's length is mostly the neighbour's too.
            Op::Div(a, _) | Op::Shr(a, _) if self.get(a) == Slope::By(1) && defs.ty(a).is_integer() => {
                Slope::FLAT
            }
            Op::Mul(..) | Op::Shl(..) if defs.ty(result).is_integer() => match defs.scale(result) {
                (factor, _) if factor == result => steepest.max(Slope::Far),
                (_, scale) => steepest.times(scale.unsigned_abs() as u64),
            },
            _ => steepest,
        }
    }
}
