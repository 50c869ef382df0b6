//! A wave's registers, and what is known of them: which are written, and which a load has yet to fill.

use std::collections::VecDeque;
use std::ops::BitOrAssign;

use super::{GARBAGE, Violation};
use crate::operand::FIRST_VGPR;
use crate::{Counter, Format, GcnTarget, Instruction, Operand, Type, Wait, flag};

/// The lanes of the widest wave.
pub(super) const LANES: usize = 64;
/// A value for each lane.
pub(super) type Lanes = [u64; LANES];

const EXEC: usize = 126;

/// The set bits of a lane mask.
pub(super) fn each(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// A set of registers, by operand code.
#[derive(Clone, Copy, Default)]
pub(super) struct Registers([u64; 8]);

impl Registers {
    pub fn insert(&mut self, target: GcnTarget, first: Operand, count: u8) {
        let first = first.register_code(target).filter(|_| first != Operand::Null);
        for code in first.into_iter().flat_map(|first| first..first + count as u32) {
            self.0[code as usize / 64] |= 1 << (code % 64);
        }
    }

    pub fn codes(&self) -> impl Iterator<Item = u32> {
        (0..self.0.len()).flat_map(|word| each(self.0[word]).map(move |bit| (64 * word + bit) as u32))
    }

    /// A register that both sets hold.
    fn common(&self, other: &Registers) -> Option<u32> {
        let both = |word: usize| self.0[word] & other.0[word];
        let word = (0..self.0.len()).find(|&word| both(word) != 0)?;
        Some(64 * word as u32 + both(word).trailing_zeros())
    }
}

impl BitOrAssign<&Registers> for Registers {
    fn bitor_assign(&mut self, other: &Registers) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }
}

/// The name of the register with an operand code.
pub(super) fn register_name(target: GcnTarget, code: u32) -> String {
    crate::print::register(Operand::from_code(target, Type::B32, code).unwrap_or_default(), 1)
}

/// The memory operations that no wait covers yet. They have taken effect, but nothing may rely on that.
#[derive(Default)]
pub(super) struct Outstanding {
    /// For each counter, oldest first, what each operation fills and whether it accesses LDS.
    queues: [VecDeque<(Registers, bool)>; 4],
    /// What scalar loads fill. They finish in any order, so only a wait for all covers them.
    scalar: Registers,
    all: Registers,
}

impl Outstanding {
    pub fn issue(
        &mut self,
        target: GcnTarget,
        counter: Counter,
        instruction: &Instruction,
        fills: &Registers,
    ) {
        let format = instruction.opcode.info().format;
        self.all |= fills;
        if format == Format::Smem {
            self.scalar |= fills;
            return;
        }
        let queue = &mut self.queues[counter as usize];
        queue.push_back((*fills, format == Format::Lds && !instruction.opcode.is(flag::LANES)));
        // The hardware stalls rather than overflow a counter.
        let finished = if queue.len() > counter.limit(target) as usize { queue.pop_front() } else { None };
        if finished.is_some_and(|(filled, _)| filled.codes().next().is_some()) {
            self.all = self.filled_except(None);
        }
    }

    pub fn wait(&mut self, target: GcnTarget, wait: Wait) {
        for (queue, count) in self.queues.iter_mut().zip(wait) {
            queue.drain(..count.map_or(0, |count| queue.len().saturating_sub(count.into())));
        }
        let scalar = if target == GcnTarget::Gfx1201 { Counter::Scalar } else { Counter::Lds };
        if wait[scalar as usize] == Some(0) {
            self.scalar = Registers::default();
        }
        self.all = self.filled_except(None);
    }

    fn filled_except(&self, counter: Option<Counter>) -> Registers {
        let mut filled = self.scalar;
        for other in Counter::ALL.into_iter().filter(|&other| Some(other) != counter) {
            self.queues[other as usize].iter().for_each(|(fills, _)| filled |= fills);
        }
        filled
    }

    /// A register that an instruction may not read or write yet. A load may overwrite what an earlier one
    /// of its own counter fills, since they finish in order.
    pub fn conflict(&self, reads: &Registers, writes: &Registers, counter: Option<Counter>) -> Option<u32> {
        let overwritten = self.all.common(writes).and_then(|_| self.filled_except(counter).common(writes));
        self.all.common(reads).or(overwritten)
    }

    pub fn accesses_lds(&self) -> bool {
        self.queues[Counter::Lds as usize].iter().any(|&(_, accesses)| accesses)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Running,
    AtBarrier,
    Ended,
}

pub(super) struct Wave {
    pub target: GcnTarget,
    pub state: State,
    /// The position of the next instruction.
    pub next: usize,
    /// Whether it has signalled a barrier that it has yet to wait on.
    pub signalled: bool,
    pub outstanding: Outstanding,
    /// Each lane's scratch memory in turn.
    pub scratch: Vec<u8>,
    pub scc: Option<bool>,
    strict: bool,
    /// By operand code.
    scalars: [Option<u32>; 128],
    vectors: Vec<[u32; LANES]>,
    /// The lanes of each vector register that are written.
    written: Vec<u64>,
}

impl Wave {
    pub fn new(target: GcnTarget, vgprs: u32, scratch_bytes: u32, strict: bool) -> Self {
        Wave {
            target,
            state: State::Running,
            next: 0,
            signalled: false,
            outstanding: Outstanding::default(),
            scratch: vec![GARBAGE; (scratch_bytes * target.wave_size()) as usize],
            scc: None,
            strict,
            scalars: [None; 128],
            vectors: vec![[u32::from_le_bytes([GARBAGE; 4]); LANES]; vgprs as usize],
            written: vec![0; vgprs as usize],
        }
    }

    /// How many lanes the wave has.
    pub fn size(&self) -> usize {
        self.target.wave_size() as usize
    }

    /// The registers in a lane mask.
    pub fn mask_registers(&self) -> u8 {
        Type::Mask.registers(self.target)
    }

    /// The active lanes.
    pub fn exec(&self) -> u64 {
        let half = |n: usize| self.scalars[EXEC + n].unwrap_or(0) as u64;
        if self.target.is_rdna() { half(0) } else { half(0) | half(1) << 32 }
    }

    #[cold]
    fn unwritten(&self, code: u32, lane: Option<usize>) -> Result<u32, Violation> {
        if !self.strict {
            return Ok(u32::from_le_bytes([GARBAGE; 4]));
        }
        let lane = lane.map(|lane| format!("lane {lane} of ")).unwrap_or_default();
        Err(Violation::Unwritten { register: lane + &register_name(self.target, code) })
    }

    /// The value of an operand of type `ty` that is not a vector register.
    pub fn scalar(&self, operand: Operand, ty: Type) -> Result<u64, Violation> {
        let code = operand.register_code(self.target).unwrap_or(0);
        let word = |code: u32| {
            self.scalars[code as usize].map_or_else(|| self.unwritten(code, None), Ok).map(u64::from)
        };
        match operand {
            Operand::Off | Operand::Null => Ok(0),
            Operand::Constant(bits) => Ok(bits),
            Operand::Literal(literal) => Ok(ty.literal_value(literal)),
            Operand::Scc => {
                self.scc.map_or_else(|| self.unwritten(code, None).map(|_| 1), |scc| Ok(scc.into()))
            }
            _ if ty.registers(self.target) == 1 => word(code),
            _ => Ok(word(code)? | word(code + 1)? << 32),
        }
    }

    /// Sets register `n` of a scalar operand.
    pub fn set_scalar_word(&mut self, operand: Operand, n: u8, word: u32) {
        if let Some(code) = operand.register_code(self.target).filter(|_| operand != Operand::Null) {
            self.scalars[code as usize + n as usize] = Some(word);
        }
    }

    pub fn set_scalar(&mut self, operand: Operand, registers: u8, value: u64) {
        (0..registers).for_each(|n| self.set_scalar_word(operand, n, (value >> (32 * n)) as u32));
    }

    /// A vector register, of which only `lanes` need be written.
    pub fn vector(&self, register: u8, lanes: u64) -> Result<&[u32; LANES], Violation> {
        if let Some(lane) = each(lanes & !self.written[register as usize]).next() {
            self.unwritten(FIRST_VGPR + register as u32, Some(lane))?;
        }
        Ok(&self.vectors[register as usize])
    }

    /// A vector register, of which the caller writes `lanes`.
    pub fn vector_mut(&mut self, register: u8, lanes: u64) -> &mut [u32; LANES] {
        self.written[register as usize] |= lanes;
        &mut self.vectors[register as usize]
    }

    /// The lanes of a vector register that are written.
    pub fn written(&self, register: u8) -> u64 {
        self.written[register as usize]
    }

    /// Makes `lanes` of a vector register count as unwritten.
    pub fn forget(&mut self, register: u8, lanes: u64) {
        self.written[register as usize] &= !lanes;
    }

    /// Reads an operand of one or two registers, of which only `lanes` need be written.
    pub fn read(&self, operand: Operand, ty: Type, lanes: u64, values: &mut Lanes) -> Result<(), Violation> {
        let values = &mut values[..self.size()];
        let Operand::Vgpr(first) = operand else {
            values.fill(self.scalar(operand, ty)?);
            return Ok(());
        };
        values.iter_mut().zip(self.vector(first, lanes)?).for_each(|(value, &low)| *value = low.into());
        if ty.registers(self.target) == 2 {
            let highs = self.vector(first + 1, lanes)?;
            values.iter_mut().zip(highs).for_each(|(value, &high)| *value |= (high as u64) << 32);
        }
        Ok(())
    }

    /// Writes `lanes` of an operand of one or two vector registers.
    pub fn write(&mut self, operand: Operand, registers: u8, lanes: u64, values: &Lanes) {
        let Operand::Vgpr(first) = operand else { return };
        for n in 0..registers {
            let words = self.vector_mut(first + n, lanes);
            each(lanes).for_each(|lane| words[lane] = (values[lane] >> (32 * n)) as u32);
        }
    }
}
