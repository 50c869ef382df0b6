//! Barriers, and the ops between the lanes of a wave, which is a warp.

use kernel_ir::{BinaryOp, GroupOperation, Level, Op, Type, Value, WAVE_SIZE};

use super::entry::{Entry, asm, def};
use super::operand::Class::{Long, Predicate, Word};
use super::operand::{Operand, bits, held};

/// Whether this is a reduction that sm_80 does in one instruction. On integers, its order does not show.
pub(super) fn is_redux(op: &Op, ty: Type) -> bool {
    matches!(ty, Type::U32 | Type::I32)
        && matches!(*op, Op::Collective { level: Level::Wave, operation: GroupOperation::Reduce, combine, .. }
            if combine != BinaryOp::Mul)
}

impl Entry<'_> {
    pub(super) fn group(&mut self, op: &Op, ty: Type) -> Option<Operand> {
        if let Op::Barrier(level) = *op {
            self.barrier(level);
            return None;
        }
        let members = self.members();
        Some(match *op {
            Op::Ballot(condition) => {
                let condition = self.get(condition);
                def!(self, Word, "vote.sync.ballot.b32", "{condition}, {members}")
            }
            Op::MatchAny(key) => {
                let (bits, key) = (bits(self.ty(key)), self.in_register(key));
                def!(self, Word, "match.any.sync.{bits}", "{key}, {members}")
            }
            Op::Collective { combine, value, .. } if is_redux(op, ty) => {
                let is_bitwise = matches!(combine, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor);
                let (name, value) = (format!("{combine:?}").to_lowercase(), self.in_register(value));
                let suffix = if is_bitwise { bits(ty) } else { held(ty) };
                def!(self, Word, "redux.sync.{name}.{suffix}", "{value}, {members}")
            }
            Op::Broadcast { level: Level::Wave, value, from } => {
                let lane = self.convert_integer(self.get(from), self.ty(from), Type::U32);
                self.shuffle("idx", value, lane, members)
            }
            Op::Shuffle { value, lane } => {
                let (mode, lane) =
                    self.relative_lane(lane).unwrap_or_else(|| ("idx", self.lane_or_own(lane)));
                self.shuffle(mode, value, lane, members)
            }
            _ => unreachable!("{op:?} was not expanded"),
        })
    }

    /// A barrier, which may also be a [roll call](super::guards).
    fn barrier(&mut self, level: Level) {
        if let Some(called) = self.roll_calls.map(|widest| widest.min(level)) {
            let is_here = def!(self, Predicate, "mov.pred", "1");
            let (present, all) = if called == Level::Wave {
                let members = self.members();
                (def!(self, Word, "vote.sync.ballot.b32", "{is_here}, {members}"), members)
            } else {
                (
                    def!(self, Word, "bar.red.popc.u32", "0, {is_here}"),
                    Operand::word(self.kernel.workgroup_volume()),
                )
            };
            let misses_one = def!(self, Predicate, "setp.ne.u32", "{present}, {all}");
            self.exit(format_args!("@{misses_one} "));
        }
        if level == Level::Wave {
            let members = self.members();
            asm!(self, "bar.warp.sync {members}");
        } else if self.roll_calls != Some(Level::Workgroup) {
            asm!(self, "bar.sync 0");
        }
    }

    /// The lanes of the block's last wave, if it is short.
    fn short_wave(&self) -> Option<u32> {
        Some(self.kernel.workgroup_volume() % WAVE_SIZE).filter(|&lanes| lanes != 0)
    }

    /// `full` in a whole wave, and what `short` makes of the number of lanes in a short one.
    fn by_wave(&mut self, full: u32, short: fn(u32) -> u32) -> Operand {
        match self.short_wave() {
            None => Operand::word(full),
            Some(lanes) if self.kernel.wave_count() == 1 => Operand::word(short(lanes)),
            Some(lanes) => {
                let (index, in_whole) =
                    (self.position(&Op::LocalIndex), self.kernel.workgroup_volume() - lanes);
                let is_whole = def!(self, Predicate, "setp.lt.u32", "{index}, {in_whole}");
                self.select(is_whole, Operand::word(full), Operand::word(short(lanes)), Type::U32)
            }
        }
    }

    /// The mask of the lanes that this wave has.
    fn members(&mut self) -> Operand {
        self.by_wave(u32::MAX, |lanes| (1 << lanes) - 1)
    }

    /// The mode and distance of a shuffle from a fixed distance. Past a warp's ends, those modes give a lane its
    /// own value, as the IR does.
    fn relative_lane(&self, lane: Value) -> Option<(&'static str, Operand)> {
        let (op, own, distance) = self.definition(lane)?.as_binary()?;
        let distance =
            self.signed_constant(distance).filter(|_| self.definition(own) == Some(&Op::LaneId))?;
        let mode = match (op, distance, self.short_wave()) {
            (BinaryOp::Sub, 0..32, _) | (BinaryOp::Add, -31..0, _) => "up",
            (BinaryOp::Add, 0..32, None) => "down",
            (BinaryOp::Xor, 0..32, None) => "bfly",
            _ => return None,
        };
        Some((mode, Operand::word(distance.unsigned_abs() as u32)))
    }

    /// `lane` as a word if this wave has it, and else the thread's own lane.
    fn lane_or_own(&mut self, lane: Value) -> Operand {
        let ty = self.ty(lane);
        let word = self.convert_integer(self.get(lane), ty, Type::U32);
        if self.range(lane).hi < self.short_wave().unwrap_or(WAVE_SIZE).into() {
            return word;
        }
        let (count, own) = (self.by_wave(WAVE_SIZE, |lanes| lanes), self.position(&Op::LaneId));
        let count = self.convert_integer(count, Type::U32, ty);
        let exists = self.binary(BinaryOp::CmpLt, self.get(lane), count, ty);
        self.select(exists, word, own, Type::U32)
    }

    fn shuffle(&mut self, mode: &str, value: Value, lane: Operand, members: Operand) -> Operand {
        let (value, bound) = (self.in_register(value), if mode == "up" { 0 } else { WAVE_SIZE - 1 });
        let shuffle = |entry: &mut Self, word| {
            def!(entry, Word, "shfl.sync.{mode}.b32", "{word}, {lane}, {bound}, {members}")
        };
        if value.class() == Word {
            return shuffle(self, value);
        }
        let (low, high) = (self.register(Word), self.register(Word));
        asm!(self, "mov.b64 {{{low}, {high}}}, {value}");
        let (low, high) = (shuffle(self, low), shuffle(self, high));
        def!(self, Long, "mov.b64", "{{{low}, {high}}}")
    }

    /// Ends the wave unless its lanes agree on a condition that should be uniform.
    ///
    /// They differ only after a fault, when some have shuffled from a lane that has ended. Were they to part, some
    /// could wait at a barrier for others that wait at a shuffle.
    pub(super) fn require_agreement(&mut self, condition: Operand) {
        let members = self.members();
        let agree = def!(self, Predicate, "vote.sync.uni.pred", "{condition}, {members}");
        self.exit(format_args!("@!{agree} "));
    }
}
