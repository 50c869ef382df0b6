//! A wave's state, and the step that runs one instruction for it.

use super::control::Frame;
use super::schedule::Machine;
use super::{Error, Lanes, POISON, WorkItem};
use crate::abi::FaultRecord;
use crate::{Axis, Inst, Kernel, Level, MessageId, Op, Value, WAVE_SIZE};

/// Up to 32 work-items that run in step.
pub struct Wave<'k> {
    /// Its workgroup's flat index.
    pub workgroup_index: u64,
    /// Its workgroup's position in the grid.
    pub workgroup: [u64; 3],
    /// Its number in the workgroup.
    pub id: u32,
    /// A bit for each lane that runs the current block.
    pub active: u32,
    /// A bit for each lane that exists.
    pub present: u32,
    /// Those of them that have not faulted.
    pub(super) alive: u32,
    pub(super) values: Vec<Lanes>,
    pub(super) locals: Vec<u8>,
    /// The blocks that it is in, the innermost last.
    pub(super) frames: Vec<Frame<'k>>,
    pub(super) rounds: u64,
    /// The workgroup that a fault is reported for.
    blamed: [u64; 3],
    pub(super) state: State<'k>,
}

#[derive(Clone, Copy)]
pub(super) enum State<'k> {
    Ready,
    /// At a barrier or collective of the workgroup.
    Waiting(&'k Inst),
    /// In a loop whose rounds are all alike until memory changes.
    Spinning(&'k Inst),
    Ended,
}

impl<'k> Wave<'k> {
    pub(super) fn new(kernel: &Kernel, id: u32, local_bytes: usize) -> Self {
        let lanes = (kernel.workgroup_volume() - id * WAVE_SIZE).min(WAVE_SIZE);
        Wave {
            workgroup_index: 0,
            workgroup: [0; 3],
            id,
            active: 0,
            present: u32::MAX >> (WAVE_SIZE - lanes),
            alive: 0,
            values: vec![Lanes::default(); kernel.types.len()],
            locals: vec![0; local_bytes * lanes as usize],
            frames: Vec::new(),
            rounds: 0,
            blamed: [0; 3],
            state: State::Ended,
        }
    }

    /// Puts the wave at the start of the kernel, in another workgroup.
    pub(super) fn start(&mut self, kernel: &'k Kernel, index: u64, workgroup: [u64; 3]) {
        (self.workgroup_index, self.workgroup, self.blamed) = (index, workgroup, workgroup);
        (self.active, self.alive, self.rounds, self.state) = (self.present, self.present, 0, State::Ready);
        self.locals.fill(POISON);
        self.frames.clear();
        self.frames.push(Frame::body(&kernel.body));
    }

    /// The bits of a value in scope. Only those of active lanes mean anything.
    #[inline(always)]
    pub fn lanes(&self, value: Value) -> &Lanes {
        &self.values[value.0 as usize]
    }

    /// The work-item in `lane`.
    pub fn work_item(&self, lane: usize) -> WorkItem {
        WorkItem { workgroup: self.workgroup, local_index: self.id * WAVE_SIZE + lane as u32 }
    }

    pub(super) fn first_active(&self) -> WorkItem {
        self.work_item(self.active.trailing_zeros() as usize)
    }

    /// The active lanes in which a `bool` holds.
    pub(super) fn holds(&self, condition: Value) -> u32 {
        let bits = self.lanes(condition);
        if super::arithmetic::is_uniform(bits) {
            return if bits[0] == 0 { 0 } else { self.active };
        }
        let mut mask = 0;
        for_lanes!(lane in self.active => mask |= (bits[lane] as u32) << lane);
        mask
    }

    fn gather(&self, values: &[Value], lane: usize) -> Vec<u64> {
        values.iter().map(|&value| self.lanes(value)[lane]).collect()
    }
}

impl<'k> Machine<'k> {
    /// Runs a ready wave until it waits, spins or ends, but for at most `steps` steps.
    pub(super) fn advance(
        &mut self,
        wave: &mut Wave<'k>,
        shared: &mut [u8],
        mut steps: u64,
    ) -> Result<(), Error> {
        while steps > 0 && matches!(wave.state, State::Ready) {
            steps -= 1;
            let frame = wave.frames.last_mut().expect("a ready wave is in a block");
            match frame.rest {
                [inst, rest @ ..] if wave.active != 0 => {
                    frame.rest = rest;
                    self.execute(wave, shared, inst)?;
                }
                _ => self.end_block(wave)?,
            }
        }
        Ok(())
    }

    fn execute(&mut self, wave: &mut Wave<'k>, shared: &mut [u8], inst: &'k Inst) -> Result<(), Error> {
        if let (true, Some(observer)) = (self.follows_instructions, &mut self.settings.observer) {
            observer.executing(wave, inst);
        }
        let first = u64::from(wave.id * WAVE_SIZE);
        let result = match inst.op {
            Op::Const(bits) => [bits; _],
            Op::KernargLoad { param, offset } => {
                [self.memory.argument(param, offset, self.kernel.ty(inst.result())); _]
            }
            Op::Len(resource) => self.id(inst, self.memory.len(resource), &[0; _]),
            Op::GlobalId(axis) => {
                let start = wave.workgroup[axis as usize] * u64::from(self.kernel.workgroup[axis as usize]);
                self.id(inst, start, self.local_ids(wave, axis))
            }
            Op::LocalId(axis) => self.id(inst, 0, self.local_ids(wave, axis)),
            Op::WorkgroupId(axis) => self.id(inst, wave.workgroup[axis as usize], &[0; _]),
            Op::WorkgroupCount(axis) => self.id(inst, self.workgroup_count[axis as usize], &[0; _]),
            Op::LocalIndex => std::array::from_fn(|lane| first + lane as u64),
            Op::LaneId => std::array::from_fn(|lane| lane as u64),
            Op::WaveId => [wave.id.into(); _],
            Op::WaveSize => [WAVE_SIZE.into(); _],
            Op::Checking => [self.settings.checking.into(); _],

            Op::If { .. } | Op::While { .. } | Op::For { .. } => {
                self.enter(wave, inst);
                return Ok(());
            }
            Op::Ret(_) | Op::Poll => return Ok(()),
            Op::Blame(x, y) => {
                let lane = wave.active.trailing_zeros() as usize;
                wave.blamed = [wave.lanes(x)[lane], wave.lanes(y)[lane], wave.workgroup[2]];
                return Ok(());
            }
            Op::Check { condition, message, ref arguments } => {
                return self.check(wave, inst, condition, message, arguments);
            }
            Op::Print { message, ref arguments } => {
                if let Some(print) = self.settings.print {
                    for_lanes!(lane in wave.active => print(message, &wave.gather(arguments, lane)));
                }
                return Ok(());
            }
            Op::Declare(resource) => {
                self.memory.declare(wave, resource);
                return Ok(());
            }
            Op::Fence(_) => {
                self.report_synchronisation(wave, inst);
                return Ok(());
            }
            Op::Barrier(_)
            | Op::Collective { .. }
            | Op::Broadcast { .. }
            | Op::Shuffle { .. }
            | Op::Ballot(_)
            | Op::MatchAny(_)
            | Op::Bulk(_) => return self.arrive(wave, shared, inst),

            _ => match super::arithmetic::evaluate(self.kernel, wave, inst) {
                Some(result) => result,
                None => return self.access(wave, shared, inst),
            },
        };
        wave.values[inst.result().index()] = result;
        self.report_values(wave, inst, &inst.results);
        Ok(())
    }

    fn local_ids(&self, wave: &Wave, axis: Axis) -> &Lanes {
        &self.local_ids[wave.id as usize][axis as usize]
    }

    /// `start + offsets`, in the type of the op's result.
    fn id(&self, inst: &Inst, start: u64, offsets: &Lanes) -> Lanes {
        let mask = self.kernel.ty(inst.result()).mask();
        offsets.map(|offset| start.wrapping_add(offset) & mask)
    }

    fn arrive(&mut self, wave: &mut Wave<'k>, shared: &mut [u8], inst: &'k Inst) -> Result<(), Error> {
        if wave.active != wave.alive && inst.op.group_level().is_some() {
            return Err(self.divergent(wave, inst));
        }
        if inst.op.group_level() == Some(Level::Workgroup) {
            wave.state = State::Waiting(inst);
            return Ok(());
        }
        self.meet(std::slice::from_mut(wave), shared, inst)
    }

    fn check(
        &mut self,
        wave: &mut Wave,
        inst: &Inst,
        condition: Value,
        message: MessageId,
        arguments: &[Value],
    ) -> Result<(), Error> {
        let failed = wave.active & !wave.holds(condition);
        for_lanes!(lane in failed => {
            let (local_index, bits) = (wave.work_item(lane).local_index, wave.gather(arguments, lane));
            let record = FaultRecord::new(inst.span, message, wave.blamed, local_index, &bits);
            match &mut self.faults {
                Some(faults) => faults.push(record),
                None => return Err(Error::Fault(Box::new(record))),
            }
        });
        wave.active &= !failed;
        wave.alive &= !failed;
        Ok(())
    }
}
