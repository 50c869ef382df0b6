//! Starts a workgroup's waves, gives them turns, and runs their control flow.

use std::sync::atomic::{Ordering, fence};

use super::program::{Action, Step};
use super::wave::{LANES, State, Wave, register_name};
use super::{Error, GARBAGE, Launch, Violation};
use crate::{GcnTarget, Opcode, Operand, Type};

/// The instructions in a wave's turn: one that spins must let the others run.
const TURN: u64 = 1024;
/// The `s_sendmsg` message that frees a wave's vector registers early.
const DEALLOCATE_VGPRS: i32 = 3;

pub(super) struct Workgroup<'a> {
    launch: &'a Launch<'a>,
    lds: Vec<u8>,
    /// How often each instruction ran, over all the workgroups so far.
    pub counts: Vec<u64>,
}

impl<'a> Workgroup<'a> {
    pub fn new(launch: &'a Launch<'a>) -> Self {
        let lds_bytes = launch.entry.descriptor.lds_bytes + launch.dispatch.dynamic_lds_bytes;
        Workgroup { launch, lds: vec![0; lds_bytes as usize], counts: vec![0; launch.steps.len()] }
    }

    pub fn run(&mut self, id: [u32; 3]) -> Result<(), Error> {
        let launch = self.launch;
        let count = launch.dispatch.volume().div_ceil(launch.target.wave_size());
        let mut waves: Vec<_> = (0..count).map(|index| (index as usize, self.start(id, index))).collect();
        // A missing barrier shows in one order or the other.
        if (id[0] ^ id[1] ^ id[2]) & 1 == 1 {
            waves.reverse();
        }
        self.lds.fill(GARBAGE);
        let mut budget = launch.dispatch.budget;
        while !waves.is_empty() && !launch.failed.load(Ordering::Relaxed) {
            for (index, wave) in &mut waves {
                self.turn(wave, &mut budget).map_err(|(at, violation)| {
                    let located = launch.entry.code[at];
                    let instruction = located.decoded.display(launch.target).to_string();
                    Error::Execution {
                        violation,
                        address: located.address,
                        instruction,
                        workgroup: id,
                        wave: *index,
                    }
                })?;
            }
            // A barrier does not wait for waves that have ended.
            waves.retain(|(_, wave)| wave.state != State::Ended);
            if waves.iter().all(|(_, wave)| wave.state == State::AtBarrier) {
                waves.iter_mut().for_each(|(_, wave)| wave.state = State::Running);
            }
        }
        Ok(())
    }

    /// A wave with the registers that the descriptor asks for.
    fn start(&self, id: [u32; 3], index: u32) -> Wave {
        let Launch { target, entry, dispatch, kernarg_address, .. } = *self.launch;
        let descriptor = &entry.descriptor;
        let mut wave =
            Wave::new(target, descriptor.vgprs, descriptor.scratch_bytes, !dispatch.allow_unwritten);
        let first = index * target.wave_size();
        let exec = u64::MAX >> (64 - (dispatch.volume() - first).min(target.wave_size()));
        wave.set_scalar(Operand::Exec, 2, exec);
        if descriptor.kernarg_pointer {
            wave.set_scalar(Operand::Sgpr(0), 2, kernarg_address);
        }

        let [x, y, z] = descriptor.workgroup_ids;
        if target != GcnTarget::Gfx1201 {
            let passed = id.into_iter().zip([x, y, z]).filter(|&(_, enabled)| enabled);
            passed.zip(0..).for_each(|((id, _), n)| {
                wave.set_scalar_word(Operand::Sgpr(descriptor.first_system_sgpr as u8), n, id)
            });
        } else {
            wave.set_scalar_word(Operand::Ttmp(9), 0, id[0]);
            if y || z {
                wave.set_scalar_word(Operand::Ttmp(7), 0, id[1] | if z { id[2] << 16 } else { 0 });
            }
        }

        let [width, height, _] = dispatch.workgroup_size;
        let packed: [u64; LANES] = std::array::from_fn(|lane| {
            let item = first + lane as u32;
            let ids = (item % width) | (item / width % height) << 10 | (item / width / height) << 20;
            (ids & ((1 << (10 * descriptor.workitem_ids)) - 1)).into()
        });
        wave.write(Operand::Vgpr(0), 1, exec, &packed);
        wave
    }

    /// Runs a wave until it stops or its turn ends. An error has the position of the instruction.
    fn turn(&mut self, wave: &mut Wave, budget: &mut u64) -> Result<(), (usize, Violation)> {
        for _ in 0..TURN {
            if wave.state != State::Running {
                return Ok(());
            }
            let at = wave.next;
            *budget = budget.checked_sub(1).ok_or((at, Violation::Hang))?;
            self.counts[at] += 1;
            wave.next += 1;
            self.execute(wave, &self.launch.steps[at]).map_err(|violation| (at, violation))?;
            if wave.next == self.launch.steps.len() && wave.state != State::Ended {
                return Err((at, Violation::StrayJump));
            }
        }
        Ok(())
    }

    fn execute(&mut self, wave: &mut Wave, step: &Step) -> Result<(), Violation> {
        let (target, instruction) = (wave.target, &step.instruction);
        let ieee = self.launch.entry.descriptor.ieee;
        if let Some(code) = wave.outstanding.conflict(&step.reads, &step.writes, step.counter) {
            return Err(Violation::MissingWait { register: register_name(target, code) });
        }
        match &step.action {
            Action::Scalar(function) => wave.scalar_operation(instruction, *function)?,
            Action::Vector(function) => wave.vector_operation(instruction, *function, ieee)?,
            Action::Pair(pair) => wave.vector_pair(pair, ieee)?,
            Action::Lanes => wave.lane_operation(instruction)?,
            Action::Matrix(shape) => wave.matrix_operation(instruction, *shape)?,
            Action::ScalarLoad => wave.scalar_load(instruction, &self.launch.global)?,
            Action::Transfer(transfer) => {
                wave.transfer(instruction, transfer, &self.launch.global, &mut self.lds)?
            }
            Action::Wait(wait) => {
                wave.outstanding.wait(target, *wait);
                // Waits are what orders a GPU's accesses, so they order the host's.
                fence(Ordering::AcqRel);
            }
            Action::Branch(to) if is_taken(wave, instruction.opcode)? => {
                wave.next = to.ok_or(Violation::StrayJump)?
            }
            Action::Branch(_) => {}
            Action::Control => self.control(wave, step)?,
            Action::Violate(violation) => return Err(violation.clone()),
        }
        if let Some(counter) = step.counter {
            wave.outstanding.issue(target, counter, instruction, &step.writes);
        }
        Ok(())
    }

    fn control(&self, wave: &mut Wave, step: &Step) -> Result<(), Violation> {
        let (Launch { entry, image_address, .. }, instruction) = (self.launch, &step.instruction);
        match instruction.opcode {
            Opcode::SEndPgm => wave.state = State::Ended,
            Opcode::SBarrier | Opcode::SBarrierSignal if wave.outstanding.accesses_lds() => {
                return Err(Violation::MissingWaitAtBarrier);
            }
            Opcode::SBarrier => wave.state = State::AtBarrier,
            Opcode::SBarrierSignal if !wave.signalled => wave.signalled = true,
            Opcode::SBarrierWait if wave.signalled => {
                (wave.signalled, wave.state) = (false, State::AtBarrier)
            }
            Opcode::SBarrierSignal | Opcode::SBarrierWait => {
                return Err(Violation::Unsupported("a barrier whose signal and wait do not alternate"));
            }
            Opcode::SGetpcB64 => {
                let located = &entry.code[wave.next - 1];
                wave.set_scalar(
                    instruction.dst[0],
                    2,
                    image_address + (located.address + located.size) as u64,
                );
            }
            Opcode::SSetpcB64 => {
                let address = wave.scalar(instruction.src[0], Type::B64)?.wrapping_sub(*image_address);
                wave.next = entry.instruction_at(address as usize).ok_or(Violation::StrayJump)?;
            }
            Opcode::SSleep => std::thread::yield_now(),
            Opcode::STrap => return Err(Violation::Unsupported("a trap")),
            Opcode::SCodeEnd => return Err(Violation::StrayJump),
            Opcode::SSendmsg if instruction.immediate != DEALLOCATE_VGPRS => {
                return Err(Violation::Unsupported("this message"));
            }
            Opcode::BufferWbl2 | Opcode::GlobalWb => fence(Ordering::SeqCst),
            // The rest is about time and caches.
            _ => {}
        }
        Ok(())
    }
}

fn is_taken(wave: &Wave, branch: Opcode) -> Result<bool, Violation> {
    Ok(match branch {
        Opcode::SCbranchScc0 => wave.scalar(Operand::Scc, Type::B32)? == 0,
        Opcode::SCbranchScc1 => wave.scalar(Operand::Scc, Type::B32)? != 0,
        Opcode::SCbranchVccz => wave.scalar(Operand::Vcc, Type::Mask)? == 0,
        Opcode::SCbranchVccnz => wave.scalar(Operand::Vcc, Type::Mask)? != 0,
        Opcode::SCbranchExecz => wave.exec() == 0,
        Opcode::SCbranchExecnz => wave.exec() != 0,
        _ => true,
    })
}
