//! A profile by source line, of what makes a kernel slow on a GPU.

use std::collections::BTreeMap;
use std::fmt;

use kernel_ir::interpreter::{Access, Wave};
use kernel_ir::{AddrSpace, Inst, Kernel, Op, WAVE_SIZE, for_lanes};
use serde::{Deserialize, Serialize};

use super::listing::SourceFiles;

/// A GPU moves buffers in aligned sectors of this many bytes.
const SECTOR_BYTES: u64 = 32;
/// Shared memory is words of four bytes, dealt in turn to this many banks.
const BANKS: usize = 32;

/// What the waves of one launch did on each line. It prints as an annotated listing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The kernel's name.
    pub kernel: String,
    /// The lines that ran, by file and number.
    pub lines: Vec<LineProfile>,
}

/// What the waves did on one line, summed over the launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LineProfile {
    /// The source file.
    pub file: String,
    /// The line's number, from 1.
    pub line: u32,
    /// The operations run, each by one wave, before any optimisation.
    pub operations: u64,
    /// The lanes that sat them out.
    pub idle_lanes: u64,
    /// Loads from buffers. The cost is in transactions, each one sector of 32 bytes.
    pub global_loads: Requests,
    /// Stores to buffers, likewise.
    pub global_stores: Requests,
    /// Loads and stores of shared memory. The cost is in passes; a bank serves one word in each.
    pub shared: Requests,
    /// Atomic updates. The cost is in turns: the most lanes that update one cell.
    pub atomics: Requests,
}

/// Memory operations of one kind. One wave makes each request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requests {
    /// How many there were.
    pub count: u64,
    /// What they cost.
    pub cost: u64,
    /// What they would cost with the same data laid out best.
    pub ideal_cost: u64,
}

impl Requests {
    /// The mean cost of a request; 0 if there were none.
    pub fn cost_per_request(&self) -> f64 {
        self.cost as f64 / self.count.max(1) as f64
    }

    fn add(&mut self, other: Requests) {
        self.count += other.count;
        self.cost += other.cost;
        self.ideal_cost += other.ideal_cost;
    }
}

impl LineProfile {
    /// The share of lanes that were idle, from 0 to 1.
    pub fn idle_share(&self) -> f64 {
        self.idle_lanes as f64 / (self.operations * u64::from(WAVE_SIZE)).max(1) as f64
    }

    fn add(&mut self, other: &LineProfile) {
        self.operations += other.operations;
        self.idle_lanes += other.idle_lanes;
        self.global_loads.add(other.global_loads);
        self.global_stores.add(other.global_stores);
        self.shared.add(other.shared);
        self.atomics.add(other.atomics);
    }
}

impl Profile {
    /// The sum of all lines, with no file and line 0.
    pub fn total(&self) -> LineProfile {
        let mut total = LineProfile::default();
        self.lines.iter().for_each(|line| total.add(line));
        total
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "profile of `{}`: the mean cost of a wave's request, with `!` at twice the ideal or more",
            self.kernel
        )?;
        writeln!(f, "                    transactions    bank  atomic")?;
        writeln!(f, "operations  idle    load   store  passes   turns")?;
        let (mut sources, mut file) = (SourceFiles::default(), None);
        for line in &self.lines {
            if file.replace(&line.file) != Some(&line.file) {
                writeln!(f, "{:50}{}", "", line.file)?;
            }
            write!(f, "{:10} {:4.0}% ", line.operations, 100.0 * line.idle_share())?;
            for requests in [line.global_loads, line.global_stores, line.shared, line.atomics] {
                let mark = if requests.cost >= 2 * requests.ideal_cost { '!' } else { ' ' };
                match requests.count {
                    0 => write!(f, "{:8}", "")?,
                    _ => write!(f, "{:7.1}{mark}", requests.cost_per_request())?,
                }
            }
            writeln!(
                f,
                "{}",
                format!("{:5} | {}", line.line, sources.line(&line.file, line.line)).trim_end()
            )?;
        }
        Ok(())
    }
}

pub(super) struct Profiler<'k> {
    kernel: &'k Kernel,
    /// By span.
    counts: Vec<LineProfile>,
}

impl<'k> Profiler<'k> {
    pub fn new(kernel: &'k Kernel) -> Self {
        Profiler { kernel, counts: vec![LineProfile::default(); kernel.source.spans.len().max(1)] }
    }

    pub fn finish(self) -> Profile {
        let mut lines = BTreeMap::new();
        for (span, counts) in (0..).zip(&self.counts).filter(|(_, counts)| counts.operations > 0) {
            let (file, line) = self.kernel.source.location(kernel_ir::SpanId(span));
            let blank = || LineProfile { file: file.into(), line, ..LineProfile::default() };
            lines.entry((file, line)).or_insert_with(blank).add(counts);
        }
        Profile { kernel: self.kernel.name.clone(), lines: lines.into_values().collect() }
    }

    pub fn executing(&mut self, wave: &Wave, inst: &Inst) {
        if matches!(inst.op, Op::Const(_) | Op::Ret(_)) {
            return;
        }
        let counts = &mut self.counts[inst.span.index()];
        counts.operations += 1;
        counts.idle_lanes += u64::from(wave.active.count_zeros());
    }

    pub fn accessed(&mut self, wave: &Wave, access: &Access) {
        // How a tile or a box is spread over lanes and banks is up to each device.
        if access.inst.op.as_bulk().is_some() {
            return;
        }
        let (counts, size) = (&mut self.counts[access.inst.span.index()], u64::from(access.ty.bytes()));
        let request = |cost: usize, ideal_cost: usize| Requests {
            count: 1,
            cost: cost as u64,
            ideal_cost: ideal_cost as u64,
        };
        let mut offsets = Vec::with_capacity(WAVE_SIZE as usize);
        for_lanes!(lane in wave.active => offsets.push(access.indices[lane] * size));
        offsets.sort_unstable();
        if access.atomic.is_some() && access.wrote != 0 {
            let turns = offsets.chunk_by(|a, b| a == b).map(<[u64]>::len).max();
            counts.atomics.add(request(turns.unwrap_or(1), 1));
        }
        offsets.dedup();
        let distinct = |unit: u64| {
            let mut units: Vec<u64> =
                offsets.iter().flat_map(|offset| offset / unit..=(offset + size - 1) / unit).collect();
            units.dedup();
            units
        };
        match self.kernel.resource(access.resource).space() {
            AddrSpace::Global => {
                let ideal = (offsets.len() as u64 * size).div_ceil(SECTOR_BYTES) as usize;
                let requests =
                    if access.wrote == 0 { &mut counts.global_loads } else { &mut counts.global_stores };
                requests.add(request(distinct(SECTOR_BYTES).len(), ideal));
            }
            AddrSpace::Group => {
                let (words, mut banks) = (distinct(4), [0; BANKS]);
                words.iter().for_each(|&word| banks[word as usize % BANKS] += 1);
                counts.shared.add(request(banks.into_iter().max().unwrap_or(1), words.len().div_ceil(BANKS)));
            }
            AddrSpace::Private | AddrSpace::Constant => {}
        }
    }
}
