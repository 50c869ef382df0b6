//! Ops across the lanes of a wave. On gfx942 each half of a hardware wave is one.

use kernel_gcn::DppControl::{self, *};
use kernel_gcn::Opcode::*;
use kernel_gcn::{Dpp, Modifiers};
use kernel_ir::BinaryOp::{self, *};
use kernel_ir::{GroupOperation, Op, Type, Value, WAVE_SIZE, eval};

use super::integer::ZERO;
use super::{Selector, float, integer};
use crate::gcn::mir::{Arg, Bank, Inst, PLAIN};

/// The lanes of a row, within which DPP moves.
pub const ROW: u32 = 16;

/// Whether a collective has a fixed network of moves here. A float scan has none, since its order of
/// additions crosses the rows of 16 lanes at every step.
pub fn has_network(operation: GroupOperation, ty: Type, threads: u32) -> bool {
    let is_whole = threads.is_multiple_of(WAVE_SIZE) && ty != Type::Bool;
    match operation {
        GroupOperation::Reduce | GroupOperation::ClusteredReduce(_) => is_whole,
        GroupOperation::InclusiveScan => is_whole && ty.is_integer(),
        _ => false,
    }
}

/// The pattern of `ds_swizzle_b32` in which lane `i` of each 32 reads lane `(i & and | or) ^ xor`.
pub const fn swizzle(and: u32, or: u32, xor: u32) -> i32 {
    (and | or << 5 | xor << 10) as i32
}

fn dpp(control: DppControl) -> Modifiers {
    Modifiers { dpp: Some(Dpp::new(control, true)), ..PLAIN }
}

impl Selector<'_> {
    pub(super) fn across_lanes(&mut self, op: &Op) -> Arg {
        match *op {
            Op::Ballot(condition) => self.ballot(condition),
            Op::Broadcast { value, from, .. } if !self.has_two_waves() => {
                let lane = match self.e.scalar(self.low_word(from)) {
                    Arg::Const(lane) => Arg::Const(lane % u64::from(WAVE_SIZE)),
                    lane => lane,
                };
                self.each_word(self.get(value), |s, word| s.e.op(VReadlaneB32, &[word, lane]))
            }
            Op::Broadcast { value, from, .. } => self.permute(self.get(value), self.low_word(from)),
            Op::Shuffle { value, lane } => self.shuffle(value, lane),
            Op::Collective { operation, combine, value, .. } => {
                let ty = self.ty(value);
                let value = if ty.is_float() && matches!(combine, Min | Max) {
                    self.quiet(value)
                } else {
                    self.get(value)
                };
                let value = self.e.vector(value, self.width(ty));
                match operation {
                    GroupOperation::Reduce => self.reduce(combine, ty, value, WAVE_SIZE),
                    GroupOperation::ClusteredReduce(size) => self.reduce(combine, ty, value, size),
                    _ => self.scan(combine, ty, value),
                }
            }
            _ => unreachable!("the GPU plan leaves no {op:?}"),
        }
    }

    /// Moves a value a word at a time. What is not in a vector register is the same in every lane.
    fn each_word(&mut self, value: Arg, mut go: impl FnMut(&mut Self, Arg) -> Arg) -> Arg {
        match value {
            Arg::Reg(reg) if reg.is_vector() && reg.width == 1 => go(self, value),
            Arg::Reg(reg) if reg.is_vector() => {
                let [low, high] =
                    self.e.halves(value).map(|word| if word.is_vector() { go(self, word) } else { word });
                self.e.pair(low, high)
            }
            _ => value,
        }
    }

    /// The first lane of this wave within the hardware's.
    fn first_lane(&mut self) -> Arg {
        let index = self.local_index();
        self.e.shared(VAndB32, &[Arg::Const(WAVE_SIZE.into()), index])
    }

    fn ballot(&mut self, condition: Value) -> Arg {
        let lanes = self.mask_op(SAndB32, &[self.get(condition), self.e.exec().into()]);
        if self.e.target.is_rdna() {
            return lanes;
        }
        let first = if self.has_two_waves() { self.first_lane() } else { ZERO };
        let own = self.integer(Shr, Type::U64, lanes, first);
        self.e.half(own, 0)
    }

    fn shuffle(&mut self, value: Value, lane: Value) -> Arg {
        let (threads, ty) = (self.kernel.workgroup_volume(), self.ty(lane));
        let shortest = (threads - 1) % WAVE_SIZE + 1;
        if shortest == WAVE_SIZE
            && let Some(distance) = self.exchange_distance(lane)
        {
            return self.exchanged(self.get(value), distance);
        }
        let mut source = self.low_word(lane);
        if !self.is_below(lane, shortest.into()) {
            let mut count = Arg::Const(shortest.into());
            if threads > WAVE_SIZE && shortest < WAVE_SIZE {
                let index = self.local_index();
                let is_full = self.compare(CmpLt, Type::U32, index, Arg::Const((threads - shortest).into()));
                count = self.blend(is_full, Arg::Const(WAVE_SIZE.into()), count, 1);
            }
            let count = self.widen(count, ty);
            let (exists, own) = (self.compare(CmpLt, ty, self.get(lane), count), self.lane_id());
            source = self.blend(exists, source, own, 1);
        }
        self.permute(self.get(value), source)
    }

    /// `n`, if `lane` is each lane's own number xor `n`.
    fn exchange_distance(&self, lane: Value) -> Option<u32> {
        match *self.definition(lane)? {
            Op::Cast(inner) if matches!(self.ty(inner), Type::U32 | Type::U64) => {
                self.exchange_distance(inner)
            }
            Op::Xor(own, distance) if self.definition(own) == Some(&Op::LaneId) => self
                .constant(distance)
                .filter(|&distance| distance < WAVE_SIZE.into())
                .map(|distance| distance as u32),
            _ => None,
        }
    }

    /// The `value` of the lane whose number differs by xor `distance`.
    fn exchanged(&mut self, value: Arg, distance: u32) -> Arg {
        match self.exchange(distance) {
            Some(control) => self.moved(value, control),
            None => self.swizzled(value, swizzle(31, 0, distance)),
        }
    }

    /// The DPP pattern of such an exchange, if the target has one.
    fn exchange(&self, distance: u32) -> Option<DppControl> {
        match distance as u8 {
            distance @ ..4 => Some(QuadPerm(0b11_10_01_00 ^ (distance * 0b01_01_01_01))),
            8 => Some(RowRor(8)),
            distance @ ..16 if self.e.target.is_rdna() => Some(RowXmask(distance)),
            _ => None,
        }
    }

    /// The `value` of the lane that `control` names, or zero if there is none.
    fn moved(&mut self, value: Arg, control: DppControl) -> Arg {
        self.each_word(value, |s, word| s.e.op_with(VMovB32, &[word], dpp(control))[0])
    }

    /// The `value` of a `lane` that exists.
    fn permute(&mut self, value: Arg, lane: Arg) -> Arg {
        let address = self.lane_address(lane);
        self.permuted(value, address, 0)
    }

    /// What `ds_bpermute_b32` names a lane of this wave by.
    pub(super) fn lane_address(&mut self, lane: Arg) -> Arg {
        if self.has_two_waves() {
            let first = self.first_lane();
            self.e.shared(VAddLshlU32, &[lane, first, Arg::Const(2)])
        } else {
            self.e.shared(VLshlrevB32, &[Arg::Const(2), lane])
        }
    }

    /// The `value` of the lane that is `beyond` the one at `address`.
    pub(super) fn permuted(&mut self, value: Arg, address: Arg, beyond: u32) -> Arg {
        self.each_word(value, |s, word| {
            s.crossbar(
                Inst::new(DsBpermuteB32, Arg::None, &[address, word]).with_immediate(4 * beyond as i32),
            )
        })
    }

    /// The result of a move through the crossbar of shared memory.
    fn crossbar(&mut self, mut inst: Inst) -> Arg {
        inst.args[0] = self.e.fresh(Bank::Vector, 1).into();
        self.e.push(inst);
        inst.args[0]
    }

    pub(super) fn swizzled(&mut self, value: Arg, pattern: i32) -> Arg {
        self.each_word(value, |s, word| {
            s.crossbar(Inst::new(DsSwizzleB32, Arg::None, &[word]).with_immediate(pattern))
        })
    }

    /// Combines `value` with that of the lane that `control` names, or with zero if there is none.
    fn combine_with(&mut self, op: BinaryOp, ty: Type, value: Arg, control: DppControl) -> Arg {
        let opcode =
            if ty.is_float() { float::opcode(op, ty) } else { integer::opcodes(op, ty.is_signed()).1 };
        if ty.bits() == 32 && opcode != VMulLoU32 {
            return self.e.op_with(opcode, &[value, value], dpp(control))[0];
        }
        let other = self.moved(value, control);
        self.combine(op, ty, other, value)
    }

    /// A butterfly. Every operator commutes, so each lane gets what the first of its cluster does.
    fn reduce(&mut self, op: BinaryOp, ty: Type, mut value: Arg, size: u32) -> Arg {
        for step in [16, 8, 4, 2, 1].into_iter().filter(|&step| step < size) {
            value = match self.exchange(step) {
                Some(control) => self.combine_with(op, ty, value, control),
                // After the step of 8 a row's halves are equal, so a rotation is as good as an exchange.
                None if step == 4 && size >= ROW => self.combine_with(op, ty, value, RowRor(4)),
                None => {
                    let other = self.exchanged(value, step);
                    self.combine(op, ty, value, other)
                }
            };
        }
        value
    }

    /// Scans each row, and then adds the first row's total to the second.
    fn scan(&mut self, op: BinaryOp, ty: Type, mut value: Arg) -> Arg {
        let (lane, width) = (self.lane_id(), self.width(ty));
        let in_row = self.word_int(And, lane, ROW - 1);
        for step in [1, 2, 4, 8] {
            // The lanes without a source read zeros, which only a value in registers does.
            value = self.e.tuple(Bank::Vector, &[value], width).into();
            let combined = self.combine_with(op, ty, value, RowShr(step));
            value = if eval::identity(op, ty) == 0 {
                combined
            } else {
                let has_source = self.compare(CmpLe, Type::U32, Arg::Const(step.into()), in_row);
                self.blend(has_source, combined, value, width)
            };
        }
        let total = self.swizzled(value, swizzle(0, ROW - 1, 0));
        let is_second = self.compare(CmpLe, Type::U32, Arg::Const(ROW.into()), lane);
        let combined = self.combine(op, ty, total, value);
        self.blend(is_second, combined, value, width)
    }
}
