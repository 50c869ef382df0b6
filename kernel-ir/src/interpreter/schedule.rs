//! Decides which wave runs next.
//!
//! The schedule gives a kernel no more than every device does: a spinning wave stalls its whole workgroup,
//! and no workgroup is started just because the others are waiting for it.

use std::ops::Range;

use super::memory::Memory;
use super::wave::State;
use super::{Error, Interpreter, Lanes, Wave, WorkItem};
use crate::abi::{self, FaultRecord, Header};
use crate::{Inst, Kernel, Value, WAVE_SIZE};

/// How many workgroups a seeded schedule interleaves.
pub const RESIDENT_WORKGROUPS: usize = 4;
/// The most steps in one turn of a seeded schedule.
const LONGEST_TURN: u64 = 64;

/// All that the waves of a launch share.
pub(super) struct Machine<'k> {
    pub kernel: &'k Kernel,
    pub settings: Interpreter<'k>,
    pub follows_instructions: bool,
    pub memory: Memory<'k>,
    pub workgroup_count: [u64; 3],
    /// By wave and axis.
    pub local_ids: Vec<[Lanes; 3]>,
    /// Counts the events that could end a spin: stores of a new value, and meetings of a workgroup.
    pub changes: u64,
    /// Set if faults are collected and do not end the run.
    pub faults: Option<Vec<FaultRecord>>,
    /// Scratch for a loop's carried values.
    pub carried: Vec<Lanes>,
    random: Option<Random>,
}

struct Workgroup<'k> {
    waves: Vec<Wave<'k>>,
    shared: Vec<u8>,
    /// While a wave spins: what ends the run if nothing changes, and the count of changes so far.
    stalled: Option<(Error, u64)>,
}

impl<'k> Machine<'k> {
    /// # Safety
    /// As for [`Interpreter::run_block`].
    pub unsafe fn new<'a: 'k>(settings: Interpreter<'a>, block: &'k [u8]) -> Self {
        let kernel = settings.kernel;
        // SAFETY: the slice has the size of a header, which any bits make.
        let header = unsafe { block[..size_of::<Header>()].as_ptr().cast::<Header>().read_unaligned() };
        let shape = kernel.workgroup.map(u64::from);
        let local_id =
            |wave: u32, lane: usize| abi::workgroup_id(u64::from(wave * WAVE_SIZE) + lane as u64, shape);
        let local_ids = |wave| [0, 1, 2].map(|axis| std::array::from_fn(|lane| local_id(wave, lane)[axis]));
        Machine {
            kernel,
            follows_instructions: settings
                .observer
                .as_ref()
                .is_some_and(|observer| observer.follows_instructions()),
            memory: Memory::new(kernel, block),
            workgroup_count: header.workgroup_count,
            local_ids: (0..kernel.wave_count()).map(local_ids).collect(),
            changes: 0,
            faults: None,
            carried: Vec::new(),
            random: settings.seed.map(Random),
            settings: Interpreter { observer: settings.observer.map(|observer| observer as _), ..settings },
        }
    }

    pub fn run(&mut self) -> Result<(), Error> {
        let total = self.workgroup_count.iter().fold(1, |total: u64, &count| total.saturating_mul(count));
        let Range { start, end } = self.settings.workgroups;
        let mut unstarted = order(start..end.min(total), self.random.as_mut());
        let room = if self.random.is_some() { RESIDENT_WORKGROUPS } else { 1 };
        let mut resident = Vec::new();
        for index in unstarted.by_ref().take(room) {
            let wave = |id| Wave::new(self.kernel, id, self.memory.local_bytes);
            let waves = (0..self.kernel.wave_count()).map(wave).collect();
            let mut workgroup = Workgroup { waves, shared: Vec::new(), stalled: None };
            self.start(&mut workgroup, index);
            resident.push(workgroup);
        }

        while !resident.is_empty() {
            let changes = self.changes;
            let can_run =
                |workgroup: &Workgroup| !matches!(workgroup.stalled, Some((_, since)) if since == changes);
            let (slot, outcome) = match self.pick(&resident, can_run) {
                Some(slot) => (slot, self.take_turn(&mut resident[slot])),
                None => (0, Err(resident[0].stalled.take().expect("every workgroup is stalled").0)),
            };
            match outcome {
                Ok(false) => continue,
                Ok(true) => {}
                // What a fault leaves undone can strand the other work-items or send them astray.
                Err(error)
                    if error != Error::Stopped && self.faults.as_ref().is_some_and(|all| !all.is_empty()) => {
                }
                Err(error) => return Err(error),
            }
            if let Some(observer) = &mut self.settings.observer {
                observer.workgroup_ended(resident[slot].waves[0].workgroup_index);
            }
            match unstarted.next() {
                Some(index) => self.start(&mut resident[slot], index),
                None => drop(resident.swap_remove(slot)),
            }
        }
        Ok(())
    }

    fn start(&mut self, workgroup: &mut Workgroup<'k>, index: u64) {
        let position = abi::workgroup_id(index, self.workgroup_count);
        workgroup.waves.iter_mut().for_each(|wave| wave.start(self.kernel, index, position));
        workgroup.shared.clone_from(&self.memory.fresh_shared);
        workgroup.stalled = None;
        if let Some(observer) = &mut self.settings.observer {
            observer.workgroup_started(index);
        }
    }

    /// The position of an item that passes `test`: the first, or with a seed the first from a random place.
    fn pick<T>(&mut self, items: &[T], test: impl Fn(&T) -> bool) -> Option<usize> {
        let first = self.random.as_mut().map_or(0, |random| random.below(items.len() as u64) as usize);
        (first..items.len()).chain(0..first).find(|&position| test(&items[position]))
    }

    /// Runs one wave for a while, or lets them all meet. Gives whether the workgroup has ended.
    fn take_turn(&mut self, workgroup: &mut Workgroup<'k>) -> Result<bool, Error> {
        let Workgroup { waves, shared, stalled } = workgroup;
        if let Some(position) = self.pick(waves, |wave| matches!(wave.state, State::Ready)) {
            let wave = &mut waves[position];
            let steps = self.random.as_mut().map_or(u64::MAX, |random| 1 + random.below(LONGEST_TURN));
            self.advance(wave, shared, steps)?;
            if let State::Spinning(inst) = wave.state {
                *stalled = Some((Error::Spin(inst.span, wave.first_active()), self.changes));
                wave.state = State::Ready;
            }
            return Ok(false);
        }

        let waits_at =
            |wave: &Wave<'k>| if let State::Waiting(inst) = wave.state { Some(inst) } else { None };
        let Some(inst) = waves.iter().find_map(waits_at) else { return Ok(true) };
        for wave in waves.iter_mut().filter(|wave| wave.alive != 0) {
            if !waits_at(wave).is_some_and(|other| std::ptr::eq(other, inst)) {
                return Err(self.divergent(wave, inst));
            }
            wave.state = State::Ready;
        }
        self.changes += 1;
        self.meet(waves, shared, inst).map(|()| false)
    }

    pub fn report_values(&mut self, wave: &Wave, inst: &Inst, values: &[Value]) {
        if let (true, Some(observer)) =
            (self.follows_instructions && wave.active != 0, &mut self.settings.observer)
        {
            values.iter().for_each(|&value| observer.defined(wave, inst, value));
        }
    }

    pub fn report_synchronisation(&mut self, wave: &Wave, inst: &Inst) {
        if let Some(observer) = &mut self.settings.observer {
            observer.synchronised(wave, inst);
        }
    }

    pub fn divergent(&self, wave: &Wave, inst: &Inst) -> Error {
        let absent = if wave.active == wave.alive { wave.alive } else { wave.alive & !wave.active };
        let item = wave.work_item(absent.trailing_zeros() as usize);
        self.invalid(item, inst, "divergent barrier or collective: others reach it without this work-item")
    }

    pub fn invalid(&self, item: WorkItem, inst: &Inst, rule: &str) -> Error {
        let (file, line) = self.kernel.source.location(inst.span);
        Error::Invalid(format!("invalid IR: {rule} ({file}:{line}, {item:?}, {:?})", inst.op))
    }
}

/// The indices in order, or shuffled. A stride that is coprime to their number needs no table.
fn order(indices: Range<u64>, random: Option<&mut Random>) -> impl Iterator<Item = u64> + use<> {
    let count = indices.end.saturating_sub(indices.start);
    let (mut first, mut stride) = (0, 1);
    if let (Some(random), 2..) = (random, count) {
        (first, stride) = (random.below(count), random.below(count));
        while greatest_common_divisor(stride, count) != 1 {
            stride += 1;
        }
    }
    let offset =
        move |turn: u64| (u128::from(first) + u128::from(turn) * u128::from(stride)) % u128::from(count);
    (0..count).map(move |turn| indices.start + offset(turn) as u64)
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// SplitMix64. A seed must name the same schedule whatever versions of other crates are in the build.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ mixed >> 31) % bound
    }
}
