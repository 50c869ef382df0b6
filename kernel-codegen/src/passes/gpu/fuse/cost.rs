//! Chooses how many workgroups a block runs along each axis.
//!
//! Fusing spreads over more workgroups whatever they share, and puts more loads in flight. It costs registers,
//! shared memory, code and blocks to fill the device with. The unit is roughly one issued instruction.

use kernel_ir::{Axis, Block, Kernel, Op, Value};

use super::dependence::{Axes, Dependence};
use super::{Shape, can_combine, usual_arm};
use crate::analysis::loops::{self, LIKELY_ROUNDS};
use crate::analysis::{Defs, Slopes};
use crate::passes::gpu::effort;
use crate::passes::gpu::shared::shared_sizes;

/// What starting a thread and waiting for its first loads cost, if it has few bytes in flight.
const THREAD_COST: f64 = 96.0;
/// The bytes in flight for each thread that are enough to keep memory busy.
const ENOUGH_BYTES: f64 = 32.0;
/// A branch that lanes may take or not, with their meeting after it.
const BRANCH_COST: f64 = 4.0;
/// A block with shorter rows than this uses only part of each cache line, which makes it this much dearer.
const SHORTEST_WHOLE_ROW: u32 = 16;
const SHORT_ROW_COST: f64 = 1.25;
/// How much cheaper a shape with twice the workgroups must be.
const WORTHWHILE: f64 = 0.9;

const MOST_ALONG_AXIS: u32 = 8;
const MOST_INSTRUCTIONS: f64 = 1600.0;
const MOST_SHARED_BYTES: u32 = 32 << 10;
/// The most live values in a thread, and in a block; addresses and temporaries need as many registers again.
const MOST_LIVE_VALUES: u32 = 72;
const MOST_LIVE_IN_BLOCK: u32 = 24 << 10;

/// The threads that fill a large GPU, and the share of them that suffices when fusing halves the work.
const FULL_DEVICE: u64 = 1 << 18;
const ENOUGH_WHEN_HALVED: u64 = FULL_DEVICE / 4;

/// A quantity for each set of axes, which fusing multiplies by the number of copies along those.
type ByAxes<T> = [T; 4];

/// The shapes that are worth a variant, largest first, each with the fewest threads that a launch must still have.
pub(super) fn choose(
    kernel: &Kernel,
    dependence: &Dependence,
    shared_by_rows: Option<&[bool]>,
) -> Vec<(Shape, u64)> {
    let mut profile = Profile::new(kernel, dependence, shared_by_rows);
    profile.block(&kernel.body, 0, 1.0);
    let live = live_values(kernel, dependence);
    let sizes = shared_sizes(kernel);
    let total = |shape: Shape, amounts: &ByAxes<f64>| {
        (0..4).map(|axes| amounts[axes as usize] * f64::from(shape.copies(axes))).sum::<f64>()
    };
    let work = |shape: Shape| total(shape, &profile.work) / f64::from(shape.copies(3));
    let cost = |shape: Shape| {
        let useful_copies = (ENOUGH_BYTES / profile.loaded_bytes.max(4.0)).max(1.0);
        let waste = if kernel.workgroup[0] * shape.0[0] < SHORTEST_WHOLE_ROW { SHORT_ROW_COST } else { 1.0 };
        waste * (work(shape) + THREAD_COST / f64::from(shape.copies(3)).min(useful_copies))
    };
    let fits = |shape: &Shape| {
        let array_bytes = |(index, bytes): (usize, &u32)| {
            bytes * shape.copies(dependence.array(kernel_ir::ResourceId(index as u32)))
        };
        let registers =
            |counts: &ByAxes<u32>| (0..4).map(|axes| counts[axes as usize] * shape.copies(axes)).sum::<u32>();
        let most_live = MOST_LIVE_VALUES.min(MOST_LIVE_IN_BLOCK / kernel.workgroup_volume());
        shape.copies(profile.row_walks) == 1
            && total(*shape, &profile.size) <= MOST_INSTRUCTIONS
            && sizes.iter().enumerate().map(array_bytes).sum::<u32>() <= MOST_SHARED_BYTES
            && live.iter().all(|counts| registers(counts) <= most_live)
    };
    // Of equals, a square shape touches the fewest cache lines. Lanes run along x, so copies along y read shared
    // memory as broadcasts, while those along x read buffers from one address with constant offsets.
    let bias = if sizes.iter().any(|&bytes| bytes > 0) { [3, 2] } else { [2, 3] };
    let double = |&best: &Shape| {
        let Shape([x, y]) = best;
        let doubled =
            [Shape([2 * x, y]), Shape([x, 2 * y])].into_iter().take(dependence.all.count_ones() as usize);
        let key = |&shape: &Shape| {
            cost(shape) * (1.0 + 0.01 * f64::from((bias[0] * shape.0[0]).max(bias[1] * shape.0[1])))
        };
        let allowed =
            doubled.filter(|shape| shape.0.iter().all(|&copies| copies <= MOST_ALONG_AXIS)).filter(fits);
        allowed
            .min_by(|a, b| key(a).total_cmp(&key(b)))
            .filter(|&shape| cost(shape) < WORTHWHILE * cost(best))
    };
    let shapes: Vec<Shape> = std::iter::successors(Some(Shape([1, 1])), double).collect();
    let is_halved = |shape| 2.0 * work(shape) < work(shapes[0]);
    match shapes[..] {
        // So much is shared that grids too small for the best shape still gain from a lesser one.
        [_, _, lesser, _, .., best] if is_halved(best) => {
            vec![(best, ENOUGH_WHEN_HALVED), (lesser, ENOUGH_WHEN_HALVED)]
        }
        [_, .., best] => vec![(best, if is_halved(best) { ENOUGH_WHEN_HALVED } else { FULL_DEVICE })],
        _ => Vec::new(),
    }
}

struct Profile<'a> {
    kernel: &'a Kernel,
    dependence: &'a Dependence,
    defs: Defs,
    slopes: Slopes,
    /// The values that a thread needs only once for its neighbouring rows.
    shared_by_rows: Option<&'a [bool]>,
    /// What a thread executes.
    work: ByAxes<f64>,
    /// The instructions in the code.
    size: ByAxes<f64>,
    /// What a work-item loads from buffers that differs between workgroups.
    loaded_bytes: f64,
    /// The axes of the accesses in loops for which each lane has a row of its own. One workgroup's rows already
    /// crowd the cache.
    row_walks: Axes,
}

impl<'a> Profile<'a> {
    fn new(kernel: &'a Kernel, dependence: &'a Dependence, shared_by_rows: Option<&'a [bool]>) -> Self {
        let defs = Defs::of(kernel);
        Profile {
            kernel,
            dependence,
            slopes: Slopes::along(Axis::X, kernel, &defs),
            defs,
            shared_by_rows,
            row_walks: 0,
            work: [0.0; 4],
            size: [0.0; 4],
            loaded_bytes: 0.0,
        }
    }

    fn block(&mut self, block: &Block, guard: Axes, rounds: f64) {
        for inst in &block.insts {
            let (op, mut axes) = (&inst.op, self.dependence.op(&inst.op, guard));
            if rounds > 1.0 && self.slopes.crosses_rows(self.kernel, inst) {
                self.row_walks |= axes;
            }
            if self
                .shared_by_rows
                .zip(inst.results.first())
                .is_some_and(|(shared, result)| shared[result.index()])
            {
                axes &= 1;
            }
            let size = effort::instructions(self.kernel, inst) as f64;
            let weight = match *op {
                Op::Const(_) => continue,
                Op::If { condition, ref then, ref otherwise } => {
                    let is_rare = usual_arm(self.kernel, [then, otherwise]).is_some();
                    // The workgroups share one branch round a rare arm.
                    self.work[0] += if is_rare { BRANCH_COST * rounds } else { 0.0 };
                    let (guard, rounds) =
                        (guard | self.dependence.value(condition), if is_rare { 0.0 } else { rounds });
                    op.blocks().for_each(|arm| self.block(arm, guard, rounds));
                    1.0
                }
                Op::For { start, end, step, ref body, .. } => {
                    let bounds = [start, end, step].map(|bound| self.defs.bits(bound));
                    let inner = loops::rounds(self.kernel.ty(start), bounds)
                        .map_or(LIKELY_ROUNDS, |known| known as f64);
                    self.block(body, guard, rounds * inner);
                    continue;
                }
                Op::While { .. } => {
                    op.blocks().for_each(|block| self.block(block, guard, rounds * LIKELY_ROUNDS));
                    continue;
                }
                Op::LoadGlobal(_) => {
                    let bytes = if axes == 0 { 0 } else { self.kernel.ty(inst.result()).bytes() };
                    self.loaded_bytes += f64::from(bytes) * rounds;
                    6.0
                }
                Op::StoreGlobal(..) | Op::Barrier(kernel_ir::Level::Workgroup) => 6.0,
                Op::LoadGroup(_) | Op::StoreGroup(..) | Op::Shuffle { .. } => 3.0,
                Op::Check { .. } => 2.0,
                Op::Collective { .. } => 20.0,
                // Every workgroup of the launch queues up for the same cells.
                _ if can_combine(self.kernel, self.dependence, inst) => {
                    axes = 0;
                    400.0
                }
                _ => size,
            };
            self.work[axes as usize] += weight * rounds;
            self.size[axes as usize] += if guard != 0 && op.address().is_some() { 2.0 } else { size };
        }
    }
}

/// The words that are live at each point where their number peaks, in the order of the text.
fn live_values(kernel: &Kernel, dependence: &Dependence) -> Vec<ByAxes<u32>> {
    enum Event {
        Defined(Value),
        Used(Value),
    }
    fn list(block: &Block, events: &mut Vec<Event>) {
        events.extend(block.params.iter().copied().map(Event::Defined));
        for inst in block.insts.iter().filter(|inst| !matches!(inst.op, Op::Const(_))) {
            inst.op.for_each_operand(|value| events.push(Event::Used(value)));
            inst.op.blocks().for_each(|nested| list(nested, events));
            events.extend(inst.results.iter().copied().map(Event::Defined));
        }
        events.extend(block.yields.iter().copied().map(Event::Used));
    }
    let mut events = Vec::new();
    list(&kernel.body, &mut events);
    let (mut is_live, mut counts, mut peaks) = (vec![false; kernel.types.len()], [0; 4], Vec::new());
    for event in events.iter().rev() {
        let (&(Event::Defined(value) | Event::Used(value)), is_use) =
            (event, matches!(event, Event::Used(_)));
        // What the workgroups share is mostly cheap to compute again, and takes no more room than unfused.
        let (axes, words) = (dependence.value(value) as usize, kernel.ty(value).bits() / 32);
        if axes != 0 && std::mem::replace(&mut is_live[value.index()], is_use) != is_use {
            if is_use {
                counts[axes] += words;
            } else {
                peaks.extend((peaks.last() != Some(&counts)).then_some(counts));
                counts[axes] -= words;
            }
        }
    }
    peaks.sort_unstable();
    peaks.dedup();
    peaks
}
