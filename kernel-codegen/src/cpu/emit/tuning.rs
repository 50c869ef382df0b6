//! How a stretch's loop over vectors is shaped. Nothing here affects results.

use kernel_ir::{AddrSpace, Atomic, Inst, Level, Op, Type};

use super::Emitter;
use crate::cpu::program::size;

/// A kernel whose stretches, written out for every vector, stay below this size has no loops over vectors.
/// Its shared memory then has constant addresses, and LLVM keeps that in registers.
const MOST_UNROLLED: usize = 2400;
/// The largest that running vectors together may make a stretch, which bounds the time to compile it.
const MOST_JAMMED: usize = 900;

/// The largest stretch whose loop LLVM gets to analyse.
pub const MOST_ANALYSED: usize = 400;
/// The most vectors that run together.
pub const MOST_COPIES: u32 = 8;

/// Rough cycles for a vector of work-items, run in lanes and run one by one.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub vector: f32,
    pub scalar: f32,
    /// The part of `vector` that goes lane by lane.
    pub lane_by_lane: f32,
    /// Whether the rows of a workgroup read the same cache lines, and so should run soon after one another.
    pub needs_square: bool,
    /// The most loops around any code, and around a window for several vectors that not all rows share.
    pub deepest_loop: u32,
    pub deepest_window: u32,
}

pub struct Plan {
    /// How many vectors run together, so that each hides the others' latency.
    pub copies: u32,
    pub unrolled: bool,
}

/// Plans a stretch that has `vectors` vectors, if that is a constant.
pub fn plan(emitter: &Emitter, insts: &[Inst], vectors: Option<u32>) -> Plan {
    let Some(vectors) = vectors.filter(|_| emitter.width > 1) else {
        return Plan { copies: 1, unrolled: false };
    };
    let (mut loops, mut carried, mut slow, mut contends) = (false, 0, 0, false);
    insts.iter().for_each(|inst| {
        inst.walk(&mut |inst| match &inst.op {
            Op::While { header, .. } => {
                let varying =
                    header.params.iter().filter(|&&value| !emitter.facts.is_uniform(value, Level::Workgroup));
                let count = |lanes: &[Type]| {
                    varying.clone().filter(|&&value| lanes.contains(&emitter.lanes(value))).count()
                };
                // A few words are mostly counters and flags, whose work is quick.
                let words = count(&[Type::U32, Type::I32]).saturating_sub(4) / 2;
                let registers = count(&[Type::F32]) + 2 * count(&[Type::F64, Type::U64, Type::I64]) + words;
                (loops, carried) = (true, carried.max(registers));
            }
            Op::Mul(..) | Op::MulAdd(..) | Op::Div(..) | Op::Sqrt(_) | Op::Fast(..) => slow += 1,
            Op::Add(..) | Op::Sub(..) => slow += emitter.kernel.ty(inst.result()).is_float() as usize,
            op => {
                contends |= op.as_atomic().is_some_and(|Atomic { space, address, .. }| {
                    let is_one_cell = emitter.facts.is_uniform(address.index, Level::Workgroup);
                    space == AddrSpace::Global
                        && is_one_cell
                        && !emitter.tables.contains_key(&address.resource)
                })
            }
        })
    });
    // AVX2 has half as many registers, but its spills cost less than the latency would.
    const REGISTERS: usize = 32;
    let wanted = match (loops, slow) {
        (true, _) => REGISTERS / (2 * carried + 2).max(4),
        // The vectors then share one atomic.
        _ if contends && size(insts) < 48 => REGISTERS / 4,
        (false, 10..) if 5 * slow < size(insts) || size(insts) > 100 => 4,
        (false, 10..) => REGISTERS / 4,
        _ => 1,
    };
    let room = MOST_JAMMED.min(4 * MOST_JAMMED * size(insts) / emitter.size.max(1)) / size(insts);
    // An odd number would spoil the alignment of later vectors, unless there are none.
    let suits =
        |&copies: &u32| vectors.is_multiple_of(copies) && (copies.is_power_of_two() || copies == vectors);
    let copies = (1..=emitter.most_copies.min(wanted.min(room) as u32)).rfind(suits).unwrap_or(1);
    let exchanges = emitter.program.stretches.len() > 2 && emitter.program.is_straight();
    let whole = emitter.size * (emitter.kernel.workgroup_volume() / emitter.width) as usize;
    Plan {
        copies,
        unrolled: !loops && size(insts) < 32 && (exchanges && whole <= MOST_UNROLLED || vectors <= 2),
    }
}

impl Emitter<'_> {
    /// Counts an instruction, whose work on scalars is the same for all lanes if it `is_uniform`.
    pub(super) fn count(&mut self, is_uniform: bool) {
        let copies = self.masks.len() as f32;
        self.cost.vector += self.weight * copies * if is_uniform { 0.25 } else { 1.0 };
        self.cost.scalar += self.weight * copies * self.width as f32 * 0.25;
    }

    pub(super) fn count_lane_by_lane(&mut self) {
        let cycles = self.weight * self.width as f32 * 1.75;
        self.cost.vector += cycles;
        self.cost.lane_by_lane += cycles;
    }

    /// Counts a vector that is loaded and shuffled.
    pub(super) fn count_shuffled(&mut self, vectors: usize) {
        self.cost.vector += self.weight * vectors as f32 * 1.5;
    }

    /// Counts an atomic on a buffer that the lanes share, but that each work-item alone would have to run.
    pub(super) fn count_combined(&mut self, vectors: usize) {
        self.cost.scalar += self.weight * (vectors as u32 * self.width) as f32 * 8.0;
    }

    /// Counts an access's share of a transposition. Rows that are not even end at different times, with columns unread.
    pub(super) fn count_transposed(&mut self, copy: usize, is_even: bool) {
        self.cost.vector += self.weight * self.width as f32 * if is_even { 0.4 } else { 1.0 };
        let [row, height, _] = self.kernel.workgroup;
        let shared_by_rows = if height > 1 && self.strip.is_none() { row / self.width } else { 0 };
        if copy >= shared_by_rows.max(1) as usize {
            self.cost.deepest_window = self.cost.deepest_window.max(self.inner_loops);
        }
    }

    /// Counts a round of a loop whose next load waits for this one's, which only other lanes can hide.
    pub(super) fn count_chase(&mut self) {
        self.cost.scalar += self.weight * (self.masks.len() as u32 * self.width) as f32 * 8.0;
    }

    /// Counts a round of a loop that carries a float. One work-item at a time, each round waits for the last.
    pub(super) fn count_chain(&mut self) {
        self.cost.scalar += self.weight * (self.masks.len() as u32 * self.width) as f32 * 2.0;
    }
}
