//! Finds where each virtual register is live, and bundles those that copies connect.
//!
//! Instruction `n` reads at position `2n` and writes at `2n + 1`. A masked write leaves the other lanes alone,
//! so a register that one arm of a branch has filled need not be live in the other arm: a copy into a mutable
//! register occupies just its own position, and the value starts anew at the [`Kind::Join`].
//!
//! Each dword of a block of sums has a life of its own, so that arithmetic on its cells can be done in place.

use kernel_gcn::{Format, GcnTarget, Opcode, flag};

use super::mir::{Arg, Bank, CELLS, Function, Inst, Kind, Reg, SRC, Virtual};

/// Positions from `start` to `end`, both included.
#[derive(Clone, Copy)]
struct Segment {
    /// The dword of a block. Other registers live as a whole, on track 0.
    track: u8,
    start: u32,
    end: u32,
    /// If the segment is only a copy, its source. It then needs no room in a bundle that has the source.
    copy_of: Option<u32>,
}

/// The registers that get one place between them, from the first position of any to the last.
#[derive(Clone, Copy, Default)]
pub struct Bundle {
    pub start: u32,
    pub end: u32,
    /// What spilling it would cost: its accesses, with those in loops counted many times.
    pub weight: u32,
    /// Whether a vector ALU instruction reads it.
    pub feeds_valu: bool,
    /// The register whose place would give its definition a shorter form.
    pub hint: Option<Reg>,
    /// The register that is defined in the same dual issue, which needs one even and one odd destination.
    pub partner: Option<Reg>,
}

/// The bundles of a function.
pub struct Liveness {
    /// Each virtual register's bundle, by the index of its leader. One that the code never names ends at 0.
    pub bundles: Vec<Bundle>,
    leaders: Vec<u32>,
    segments: Vec<Vec<Segment>>,
}

/// A track of a bundle grows no further than this, which keeps the work linear.
const MOST_SEGMENTS: usize = 256;

impl Liveness {
    pub fn of(function: &Function) -> Liveness {
        let count = function.virtuals.len();
        let mut liveness = Liveness {
            bundles: vec![Bundle::default(); count],
            leaders: (0..count as u32).collect(),
            segments: vec![Vec::new(); count],
        };
        let mut copies = liveness.scan(function);
        copies.sort_by_key(|&(depth, ..)| std::cmp::Reverse(depth));
        for (_, dst, src) in copies {
            let tracks = if is_block(function.virtuals[dst]) { CELLS.into() } else { 1 };
            liveness.merge(dst, src, tracks * MOST_SEGMENTS);
        }
        liveness
    }

    /// The index of the bundle that a virtual register is in.
    pub fn leader(&self, mut index: usize) -> usize {
        while self.leaders[index] as usize != index {
            index = self.leaders[index] as usize;
        }
        index
    }

    /// Fills in the segments, and gives the copies between whole registers with their loop depths.
    fn scan(&mut self, function: &Function) -> Vec<(usize, usize, usize)> {
        let code = &function.code;
        let mut ends = loop_ends(code).into_iter();
        let mut loops: Vec<(u32, u32)> = Vec::new();
        let mut copies = Vec::new();
        for (at, inst) in code.iter().enumerate() {
            let position = 2 * at as u32;
            match inst.kind {
                Kind::LoopStart => loops.push((position, ends.next().expect("each loop ends"))),
                Kind::LoopEnd => drop(loops.pop()),
                Kind::Undefined => continue,
                _ => {}
            }
            let weight = 1 << (3 * loops.len().min(5));
            let feeds_valu = matches!(inst.kind, Kind::Op(opcode) if opcode.is_valu())
                || matches!(inst.kind, Kind::Copy) && inst.args[0].is_vector();
            let last_read = last_read(function, at);
            let mut copied = None;
            for arg in &inst.args[SRC..] {
                if let Arg::Reg(reg) = *arg
                    && reg.is_virtual()
                {
                    let (mut track, end) = tracks(function, reg);
                    while track < end {
                        self.extend(reg.index(), track, last_read, &loops);
                        track += 1;
                    }
                    let bundle = &mut self.bundles[reg.index()];
                    bundle.weight = bundle.weight.saturating_add(weight);
                    bundle.feeds_valu |= feeds_valu;
                    copied = Some(reg);
                }
            }
            for arg in &inst.args[..SRC] {
                let Arg::Reg(reg) = *arg else { continue };
                if !reg.is_virtual() {
                    continue;
                }
                let (index, whole) = (reg.index(), function.virtuals[reg.index()]);
                let mut copy_of = None;
                if let (Kind::Copy, Some(src)) = (inst.kind, copied)
                    && (src.bank, src.width) == (whole.bank, whole.width)
                    && src.width == function.virtuals[src.index()].width
                {
                    copies.push((loops.len(), index, src.index()));
                    copy_of = Some(src.index() as u32);
                }
                let is_fresh = (reg.width == whole.width || is_block(whole)) && !inst.reads_dst();
                let bundle = &mut self.bundles[index];
                bundle.weight = bundle.weight.saturating_add(weight);
                if self.segments[index].is_empty() {
                    bundle.start = position + 1;
                    bundle.hint = hint(inst);
                    if inst.is_dual
                        && let Arg::Reg(partner) = code[at - 1].args[0]
                    {
                        bundle.partner = partner.is_virtual().then_some(partner);
                    }
                }
                bundle.end = bundle.end.max(end_in(&loops, bundle.start, position + 1));
                let (mut track, end) = tracks(function, reg);
                while track < end {
                    match self.last_segment(index, track) {
                        Some(last) if !is_fresh || last.end > position => {
                            self.extend(index, track, position + 1, &loops)
                        }
                        _ => self.segments[index].push(Segment {
                            track,
                            start: position + 1,
                            end: position + 1,
                            copy_of,
                        }),
                    }
                    track += 1;
                }
            }
        }
        copies
    }

    fn last_segment(&mut self, index: usize, track: u8) -> Option<&mut Segment> {
        let segments = self.segments[index].as_mut_slice();
        let mut at = segments.len();
        while at > 0 {
            at -= 1;
            if segments[at].track == track {
                return Some(&mut segments[at]);
            }
        }
        None
    }

    /// Keeps a register's last definition alive up to `position`.
    fn extend(&mut self, index: usize, track: u8, position: u32, loops: &[(u32, u32)]) {
        let segment = self.last_segment(index, track).expect("a register is defined before it is used");
        let end = segment.end.max(end_in(loops, segment.start, position));
        (segment.end, segment.copy_of) = (end, None);
        self.bundles[index].end = self.bundles[index].end.max(end);
    }

    /// Puts two registers in one bundle, unless they would then clash.
    fn merge(&mut self, a: usize, b: usize, most_segments: usize) {
        let (a, b) = (self.leader(a), self.leader(b));
        if a == b || self.segments[a].len() + self.segments[b].len() > most_segments {
            return;
        }
        let is_inside = |source: u32| [a, b].contains(&self.leader(source as usize));
        let mut merged: Vec<Segment> = [&self.segments[a][..], &self.segments[b]].concat();
        merged.retain(|segment| !segment.copy_of.is_some_and(is_inside));
        merged.sort_by_key(|segment| u64::from(segment.track) << 32 | u64::from(segment.start));
        if merged.windows(2).any(|pair| pair[0].track == pair[1].track && pair[0].end >= pair[1].start) {
            return;
        }
        let (leader, other) = if self.bundles[a].start <= self.bundles[b].start { (a, b) } else { (b, a) };
        let joining = std::mem::take(&mut self.bundles[other]);
        let bundle = &mut self.bundles[leader];
        bundle.end = bundle.end.max(joining.end);
        bundle.weight = bundle.weight.saturating_add(joining.weight);
        bundle.feeds_valu |= joining.feeds_valu;
        self.segments[leader] = merged;
        self.leaders[other] = leader as u32;
    }
}

#[inline(always)]
fn is_block(register: Virtual) -> bool {
    register.width == CELLS && matches!(register.bank, Bank::Vector)
}

/// The first track of a register's dwords, and the one after the last.
#[inline(always)]
fn tracks(function: &Function, reg: Reg) -> (u8, u8) {
    if is_block(function.virtuals[reg.index()]) { (reg.offset, reg.offset + reg.width) } else { (0, 1) }
}

/// The position of each loop's end, in the order of their starts.
fn loop_ends(code: &[Inst]) -> Vec<u32> {
    let (mut ends, mut open) = (Vec::new(), Vec::new());
    for (at, inst) in code.iter().enumerate() {
        match inst.kind {
            Kind::LoopStart => {
                open.push(ends.len());
                ends.push(0);
            }
            Kind::LoopEnd => ends[open.pop().expect("a loop is open")] = 2 * at as u32,
            _ => {}
        }
    }
    ends
}

/// How long a value from `start` that is needed at `position` lives: through every loop that it enters.
fn end_in(loops: &[(u32, u32)], start: u32, position: u32) -> u32 {
    let (mut end, mut depth) = (position, loops.len());
    while depth > 0 && loops[depth - 1].0 > start {
        depth -= 1;
        end = loops[depth].1;
    }
    end
}

/// The position up to which the sources of instruction `at` must not be overwritten.
fn last_read(function: &Function, at: usize) -> u32 {
    let code = &function.code;
    let is_replayed = |inst: &Inst| {
        matches!(inst.format(), Some(Format::Smem | Format::Global | Format::Scratch)) && inst.is(flag::LOAD)
    };
    match function.target {
        // A run of loads may be replayed, and would otherwise need a gap.
        GcnTarget::Gfx942 if is_replayed(&code[at]) => {
            2 * (at + code[at + 1..].iter().take(32).take_while(|next| is_replayed(next)).count()) as u32 + 1
        }
        // This one writes its low half before it has read everything.
        GcnTarget::Gfx1100 if matches!(code[at].kind, Kind::Op(Opcode::VMadU64U32)) => 2 * at as u32 + 1,
        // So does a WMMA.
        GcnTarget::Gfx1100 | GcnTarget::Gfx1201 if function.has_matrices && code[at].is(flag::MATRIX) => {
            2 * at as u32 + 1
        }
        _ => 2 * at as u32,
    }
}

fn hint(inst: &Inst) -> Option<Reg> {
    match (inst.kind, inst.args[SRC + 2]) {
        (Kind::Op(Opcode::VFmaF32), Arg::Reg(addend)) if addend.is_vector() && addend.is_virtual() => {
            Some(addend)
        }
        _ => None,
    }
}
