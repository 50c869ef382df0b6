//! Inserts what the hardware needs between instructions that it does not interlock.
//!
//! | Target | Trigger | Remedy |
//! |---|---|---|
//! | gfx942 | the pairs in [`WaitStates::needed`] | `s_nop` |
//! | gfx942 | a run of memory instructions that could not be replayed | `s_nop` |
//! | gfx1100 | a vector instruction reads a recent transcendental result | `s_waitcnt_depctr` |
//! | gfx1201 | a scalar register that a vector instruction has read is rewritten and read | `s_wait_alu` |
//! | RDNA | a WMMA has the result of the one just before as a factor | `v_nop` |
//!
//! Selection avoids the rest: it makes no `v_permlane`, and on gfx942 no partial writes and no MFMA of more
//! than two passes, and it sets EXEC there only from the scalar unit.

use kernel_gcn::{Format, GcnTarget, Opcode, flag};

use super::flow::{self, History};
use super::mir::{Arg, Function, Inst, Kind, Reg, SRC, physical};

/// Runs the target's rules over code that has its waits.
pub fn insert(function: &mut Function) {
    if function.target.is_rdna() && function.has_matrices {
        flow::rewrite(function, LastProducts::default());
    }
    match function.target {
        GcnTarget::Gfx942 => flow::rewrite(function, WaitStates::default()),
        GcnTarget::Gfx1100 => flow::rewrite(function, Transcendentals::default()),
        GcnTarget::Gfx1201 => flow::rewrite(function, ScalarWrites::default()),
    }
}

fn opcode(inst: &Inst) -> Opcode {
    let Kind::Op(opcode) = inst.kind else { unreachable!("only machine instructions and labels are left") };
    opcode
}

/// The first of `rest`, with the next if that issues together with it: nothing can come between them.
pub fn issue(rest: &[Inst]) -> &[Inst] {
    &rest[..if rest.len() > 1 && rest[1].is_dual { 2 } else { 1 }]
}

/// Whether A or B of a matrix instruction overlaps `reg`.
fn has_factor(inst: &Inst, reg: Reg) -> bool {
    inst.args[SRC..SRC + 2].iter().any(|arg| matches!(arg, Arg::Reg(factor) if factor.overlaps(reg)))
}

/// Adds the entries of `other` to `known`, and tells whether any was new.
fn add_missing<T: Copy + PartialEq>(known: &mut Vec<T>, other: &[T]) -> bool {
    let before = known.len();
    for entry in other {
        if !known.contains(entry) {
            known.push(*entry);
        }
    }
    known.len() > before
}

/// What happened to a register.
#[derive(Clone, Copy, PartialEq)]
enum Event {
    Written,
    Loaded,
    Transcendental,
    Dot,
    /// An MFMA wrote it.
    Product,
    /// An MFMA added to it.
    Addend,
    /// It is the data of a store of more than 64 bits.
    Stored,
    /// A memory instruction of the current run reads or writes it.
    RunReads {
        scalar: bool,
    },
    RunWrites {
        scalar: bool,
    },
}

/// gfx942: recent events, with the wait states since.
#[derive(Clone, Default)]
struct WaitStates(Vec<(Reg, Event, u8)>);

impl WaitStates {
    /// The wait states that must lie between an event and `inst`.
    fn needed(reg: Reg, event: Event, inst: &Inst, opcode: Opcode) -> u8 {
        let reads_lane = matches!(opcode, Opcode::VReadlaneB32 | Opcode::VReadfirstlaneB32);
        let is_mfma = opcode.is(flag::MATRIX);
        match event {
            Event::RunReads { .. } | Event::RunWrites { .. } => 0,
            Event::Product if is_mfma => match inst.args[SRC + 2] {
                _ if has_factor(inst, reg) => 5,
                Arg::Reg(addend) if addend == reg => 2,
                _ => 3 * u8::from(inst.reads(reg)),
            },
            Event::Product => 5 * u8::from(inst.reads(reg) || inst.writes(reg)),
            Event::Addend => u8::from(!is_mfma && inst.writes(reg)),
            Event::Stored => 2 * u8::from(opcode.is_valu() && inst.writes(reg)),
            Event::Dot => 3 * u8::from(inst.reads(reg) || inst.writes(reg)),
            // A DPP instruction may keep some lanes of its destination.
            _ if inst.modifiers.dpp.is_some() => 2 * u8::from(inst.reads(reg) || inst.writes(reg)),
            _ if !inst.reads(reg) => 0,
            _ if is_mfma => 2 * u8::from(event != Event::Loaded),
            _ if reg.is_vector() => {
                let crosses_units = event == Event::Transcendental && !opcode.is(flag::TRANSCENDENTAL);
                u8::from(reads_lane || crosses_units && opcode.is_valu())
            }
            _ if opcode.is_vmem() => 5,
            _ if !opcode.is_valu() => 0,
            _ if opcode.is(flag::USES_VCC) && reg.id == physical::VCC => 4,
            _ if opcode.is(flag::LANES)
                && matches!(inst.args[SRC + 1], Arg::Reg(lane) if lane.overlaps(reg)) =>
            {
                4
            }
            _ => 2,
        }
    }

    /// Whether `inst` would leave the run of memory instructions that it joins unfit to be replayed.
    fn spoils_run(&self, inst: &Inst, scalar: bool) -> bool {
        let run = |wanted: Event| self.0.iter().filter(move |entry| entry.1 == wanted).map(|entry| entry.0);
        let (mut written, mut read) = (run(Event::RunWrites { scalar }), run(Event::RunReads { scalar }));
        written.clone().next().is_some()
            && (inst.is(flag::STORE)
                || matches!(inst.args[0], Arg::Reg(dst) if inst.reads(dst))
                || written.any(|reg| inst.reads(reg) || read.clone().any(|source| source.overlaps(reg)))
                || read.any(|reg| inst.writes(reg)))
    }

    /// Lets time pass. A run goes on only if `run` names its unit.
    fn pass(&mut self, states: u8, run: Option<bool>) {
        self.0.retain_mut(|(reg, event, since)| {
            let longest = match *event {
                Event::RunReads { scalar } | Event::RunWrites { scalar } => return run == Some(scalar),
                Event::Product => 5,
                Event::Dot => 3,
                Event::Addend => 1,
                _ if reg.is_vector() => 2,
                _ => 5,
            };
            *since += states;
            *since < longest
        });
    }
}

impl History for WaitStates {
    fn merge(&mut self, other: &Self) -> bool {
        let known = self.0.len();
        for &(reg, event, since) in &other.0 {
            if !self.0.iter().any(|mine| (mine.0, mine.1) == (reg, event) && mine.2 <= since) {
                self.0.push((reg, event, since));
            }
        }
        self.0.len() > known
    }

    fn step(&mut self, rest: &[Inst], out: &mut Vec<Inst>) {
        let (inst, opcode) = (&rest[0], opcode(&rest[0]));
        let run = match opcode.info().format {
            Format::Smem => Some(true),
            Format::Global | Format::Scratch | Format::Buffer => Some(false),
            _ => None,
        };
        let mut idle = u8::from(matches!(run, Some(scalar) if self.spoils_run(inst, scalar)));
        for &(reg, event, since) in &self.0 {
            idle = idle.max(Self::needed(reg, event, inst, opcode).saturating_sub(since));
        }
        if idle > 0 {
            out.push(Inst::bare(Opcode::SNop, i32::from(idle) - 1));
            self.pass(idle, None);
        }
        out.push(*inst);
        self.pass(1, run);

        let written = match opcode {
            _ if opcode.is(flag::TRANSCENDENTAL) => Event::Transcendental,
            _ if opcode.is(flag::DOT) => Event::Dot,
            _ if opcode.is(flag::MATRIX) => Event::Product,
            _ if opcode.is_valu() => Event::Written,
            _ => Event::Loaded,
        };
        if let (Event::Product, Arg::Reg(addend)) = (written, inst.args[SRC + 2]) {
            self.0.push((addend, Event::Addend, 0));
        }
        if let Some(scalar) = run {
            for (at, arg) in inst.args.iter().enumerate() {
                let Arg::Reg(reg) = *arg else { continue };
                self.0.push((
                    reg,
                    if at < SRC { Event::RunWrites { scalar } } else { Event::RunReads { scalar } },
                    0,
                ));
                if at == SRC + 2 && reg.width > 2 {
                    self.0.push((reg, Event::Stored, 0));
                }
            }
        }
        for arg in &inst.args[..SRC] {
            if let Arg::Reg(reg) = *arg
                && (reg.is_vector() || opcode.is_valu())
            {
                self.0.push((reg, written, 0));
            }
        }
    }
}

/// RDNA: the result of the last vector instruction, on each path where that was a WMMA.
#[derive(Clone, Default)]
struct LastProducts(Vec<Reg>);

impl History for LastProducts {
    fn merge(&mut self, other: &Self) -> bool {
        add_missing(&mut self.0, &other.0)
    }

    fn step(&mut self, rest: &[Inst], out: &mut Vec<Inst>) {
        let (inst, opcode) = (&rest[0], opcode(&rest[0]));
        if let (true, Arg::Reg(dst)) = (opcode.is(flag::MATRIX), inst.args[0]) {
            if self.0.iter().any(|&product| has_factor(inst, product)) {
                out.push(Inst::bare(Opcode::VNop, 0));
            }
            self.0 = vec![dst];
        } else if opcode.is_valu() {
            self.0.clear();
        }
        out.push(*inst);
    }
}

/// The immediate of `s_waitcnt_depctr` and `s_wait_alu` that waits for nothing; clearing a field waits for it.
const NO_DEPENDENCY: i32 = 0xff9f;
const VALU_VGPR_WRITES: i32 = 0xf000;
const VALU_SGPR_WRITES: i32 = 0x0e00;
const VALU_VCC_WRITES: i32 = 0x0002;
const SALU_WRITES: i32 = 0x0001;

/// gfx1100: recent transcendental results, with the vector and the transcendental instructions since.
#[derive(Clone, Default)]
struct Transcendentals(Vec<(Reg, u8, u8)>);

impl History for Transcendentals {
    fn merge(&mut self, other: &Self) -> bool {
        add_missing(&mut self.0, &other.0)
    }

    fn step(&mut self, rest: &[Inst], out: &mut Vec<Inst>) {
        let (inst, opcode) = (&rest[0], opcode(&rest[0]));
        let is_transcendental = opcode.is(flag::TRANSCENDENTAL);
        if self.0.is_empty() || inst.is_dual {
        } else if opcode.is_valu() {
            if self.0.iter().any(|entry| issue(rest).iter().any(|half| half.reads(entry.0))) {
                out.push(Inst::bare(Opcode::SWaitcntDepctr, NO_DEPENDENCY & !VALU_VGPR_WRITES));
                self.0.clear();
            }
            self.0.retain_mut(|(_, vector, transcendental)| {
                *vector += 1;
                *transcendental += u8::from(is_transcendental);
                *vector <= 5 && *transcendental <= 1
            });
        } else if opcode.is_vmem() || opcode.info().format == Format::Lds {
            self.0.clear();
        }
        if let (true, Arg::Reg(dst)) = (is_transcendental, inst.args[0]) {
            self.0.push((dst, 0, 0));
        }
        out.push(*inst);
    }
}

/// gfx1201: sets of scalar registers, as a bit for each.
#[derive(Clone, Copy, Default, PartialEq)]
struct ScalarWrites {
    /// Both halves of each pair that a vector instruction has ever read.
    exposed: u128,
    /// The exposed ones that the scalar unit has written since the last wait.
    by_salu: u128,
    /// Likewise for the vector unit.
    by_valu: u128,
}

const VCC_BITS: u128 = 3 << physical::VCC;
const EVEN_BITS: u128 = u128::MAX / 3;

fn scalar_bits(args: &[Arg]) -> u128 {
    let mut bits = 0;
    for arg in args {
        if let Arg::Reg(reg) = *arg
            && reg.id < physical::EXEC
        {
            bits |= ((1 << reg.width) - 1) << reg.id;
        }
    }
    if bits & VCC_BITS != 0 { bits | VCC_BITS } else { bits }
}

impl History for ScalarWrites {
    fn merge(&mut self, other: &Self) -> bool {
        let before = *self;
        self.exposed |= other.exposed;
        self.by_salu |= other.by_salu;
        self.by_valu |= other.by_valu;
        *self != before
    }

    fn step(&mut self, rest: &[Inst], out: &mut Vec<Inst>) {
        let (inst, opcode) = (&rest[0], opcode(&rest[0]));
        let is_valu = match opcode.info().format {
            Format::Valu | Format::Packed => true,
            Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc | Format::Sopp => false,
            format => {
                if let Format::Smem = format {
                    (self.by_salu, self.by_valu) = (0, 0);
                }
                return out.push(*inst);
            }
        };
        let mut read = if opcode.is(flag::USES_VCC) { VCC_BITS } else { 0 };
        for half in issue(rest) {
            read |= scalar_bits(&half.args[SRC..]);
        }
        let mut waits = 0;
        if read & self.by_salu != 0 {
            waits |= SALU_WRITES;
            self.by_salu = 0;
        }
        for (bits, field) in [(VCC_BITS, VALU_VCC_WRITES), (!VCC_BITS, VALU_SGPR_WRITES)] {
            // The scalar unit waits for the vector unit's writes by itself.
            if read & self.by_valu & bits != 0 {
                waits |= if is_valu { field } else { 0 };
                self.by_valu &= !bits;
            }
        }
        if waits != 0 {
            out.push(Inst::bare(Opcode::SWaitcntDepctr, NO_DEPENDENCY & !waits));
        }
        out.push(*inst);
        if is_valu {
            self.exposed |= ((read | read >> 1) & EVEN_BITS) * 3;
        }
        let written = scalar_bits(&inst.args[..SRC]) & self.exposed;
        *if is_valu { &mut self.by_valu } else { &mut self.by_salu } |= written;
    }
}
