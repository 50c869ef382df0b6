//! Arithmetic and conversions.
//!
//! Every float instruction names its rounding: without `.rn`, the assembler may fuse a multiply and an add.

use kernel_ir::{BinaryOp, FastFunction, Op, PtxTarget, Type, UnaryOp, Value, eval};

use super::entry::{Entry, asm, def};
use super::operand::Class::{self, Half, Long, Predicate, Word};
use super::operand::{Operand, bits, exact, held};

impl Entry<'_> {
    pub(super) fn arithmetic(&mut self, op: &Op, ty: Type) -> Operand {
        let (class, suffix) = (Class::of(ty), held(ty));
        match *op {
            Op::MulAdd(a, b, c) => {
                let [a, b, c] = [a, b, c].map(|value| self.get(value));
                def!(self, class, "fma.rn.{suffix}", "{a}, {b}, {c}")
            }
            Op::Select(condition, a, b) => self.select(self.get(condition), self.get(a), self.get(b), ty),
            Op::Cast(a) => self.cast(a, ty),
            Op::Bitcast(a) if ty.bits() < 32 => self.convert_integer(self.get(a), Type::U32, ty),
            Op::Bitcast(a) => self.in_register(a),
            Op::Fast(function, a) => {
                let name = match function {
                    FastFunction::Rsqrt => "rsqrt",
                    FastFunction::Recip => "rcp",
                    FastFunction::Exp2 => "ex2",
                    FastFunction::Log2 => "lg2",
                    FastFunction::Sin => "sin",
                    FastFunction::Cos => "cos",
                };
                let a = self.get(a);
                def!(self, Word, "{name}.approx.ftz.f32", "{a}")
            }
            _ => match (op.as_unary(), op.as_binary()) {
                (Some((op, a)), _) => self.unary(op, a),
                (_, Some((op, a, b))) if op.is_shift() => self.shift(op, a, b),
                (_, Some((op, a, b))) => self.binary(op, self.get(a), self.get(b), self.ty(a)),
                _ => unreachable!("{op:?} was not expanded"),
            },
        }
    }

    pub(super) fn select(&mut self, condition: Operand, a: Operand, b: Operand, ty: Type) -> Operand {
        if ty != Type::Bool {
            let suffix = held(ty);
            return def!(self, Class::of(ty), "selp.{suffix}", "{a}, {b}, {condition}");
        }
        let otherwise = def!(self, Predicate, "not.pred", "{condition}");
        let first = def!(self, Predicate, "and.pred", "{condition}, {a}");
        let second = def!(self, Predicate, "and.pred", "{otherwise}, {b}");
        def!(self, Predicate, "or.pred", "{first}, {second}")
    }

    fn unary(&mut self, op: UnaryOp, value: Value) -> Operand {
        let (a, ty) = (self.in_register(value), self.ty(value));
        let (class, bits) = (Class::of(ty), bits(ty));
        let number = held(if ty.is_integer() { ty.signed() } else { ty });
        match op {
            UnaryOp::Neg => def!(self, class, "neg.{number}", "{a}"),
            UnaryOp::Abs => def!(self, class, "abs.{number}", "{a}"),
            UnaryOp::Not => def!(self, class, "not.{bits}", "{a}"),
            UnaryOp::Sqrt => def!(self, class, "sqrt.rn.{number}", "{a}"),
            UnaryOp::Floor => def!(self, class, "cvt.rmi.{number}.{number}", "{a}"),
            UnaryOp::Ceil => def!(self, class, "cvt.rpi.{number}.{number}", "{a}"),
            UnaryOp::Trunc => def!(self, class, "cvt.rzi.{number}.{number}", "{a}"),
            UnaryOp::RoundEven => def!(self, class, "cvt.rni.{number}.{number}", "{a}"),
            UnaryOp::CountOnes => def!(self, Word, "popc.{bits}", "{a}"),
            UnaryOp::LeadingZeros => def!(self, Word, "clz.{bits}", "{a}"),
            UnaryOp::ReverseBits => def!(self, class, "brev.{bits}", "{a}"),
            UnaryOp::TrailingZeros => {
                let reversed = def!(self, class, "brev.{bits}", "{a}");
                def!(self, Word, "clz.{bits}", "{reversed}")
            }
        }
    }

    /// Any operator but a shift.
    pub(super) fn binary(&mut self, op: BinaryOp, a: Operand, b: Operand, ty: Type) -> Operand {
        use BinaryOp::*;
        let (class, is_float) = (Class::of(op.result(ty)), ty.is_float());
        let suffix = if matches!(op, And | Or | Xor) { bits(ty) } else { held(ty) };
        let name = match op {
            Div if is_float && a == Operand::Immediate(ty, eval::from_f64(ty, 1.0)) => {
                return def!(self, class, "rcp.rn.{suffix}", "{b}");
            }
            Add if is_float => "add.rn",
            Sub if is_float => "sub.rn",
            Mul if is_float => "mul.rn",
            Div if is_float => "div.rn",
            CmpNe if is_float => "setp.neu",
            Add => "add",
            Sub => "sub",
            Mul => "mul.lo",
            MulHi => "mul.hi",
            Div => "div",
            Rem => "rem",
            Min => "min",
            Max => "max",
            And => "and",
            Or => "or",
            Xor => "xor",
            CmpEq => "setp.eq",
            CmpNe => "setp.ne",
            CmpLt => "setp.lt",
            CmpLe => "setp.le",
            Shl | Shr | RotateLeft => unreachable!("{op:?} takes an amount"),
        };
        if matches!(name, "div" | "rem") && matches!(b, Operand::Register(Long, _)) {
            return self.divide_long(name, a, b, suffix);
        }
        def!(self, class, "{name}.{suffix}", "{a}, {b}")
    }

    /// A 64-bit division is a long subroutine, and most that are on `usize` have small operands.
    fn divide_long(&mut self, name: &str, a: Operand, b: Operand, suffix: &str) -> Operand {
        let (result, long, end) = (self.register(Long), self.label(), self.label());
        let either = def!(self, Long, "or.b64", "{a}, {b}");
        let is_long = def!(self, Predicate, "setp.gt.u64", "{either}, {}", u32::MAX);
        asm!(self, "@{is_long} bra {long}");
        let [low_a, low_b] = [a, b].map(|long| self.convert_integer(long, Type::U64, Type::U32));
        let short = def!(self, Word, "{name}.u32", "{low_a}, {low_b}");
        asm!(self, "cvt.u64.u32 {result}, {short}");
        asm!(self, "bra {end}");
        self.place(long);
        asm!(self, "{name}.{suffix} {result}, {a}, {b}");
        self.place(end);
        result
    }

    /// PTX clamps a shift's amount, where the IR wraps it.
    fn shift(&mut self, op: BinaryOp, value: Value, amount: Value) -> Operand {
        let (a, ty) = (self.get(value), self.ty(value));
        let (class, bits, number) = (Class::of(ty), bits(ty), held(ty));
        let amount = match self.get(amount) {
            Operand::Immediate(_, amount) => Operand::word(amount as u32 % ty.bits()),
            amount => def!(self, Word, "and.b32", "{amount}, {}", ty.bits() - 1),
        };
        match op {
            BinaryOp::Shl => def!(self, class, "shl.{bits}", "{a}, {amount}"),
            BinaryOp::Shr => def!(self, class, "shr.{number}", "{a}, {amount}"),
            _ => def!(self, Word, "shf.l.wrap.b32", "{a}, {a}, {amount}"),
        }
    }

    fn cast(&mut self, value: Value, to: Type) -> Operand {
        let from = self.ty(value);
        if from.is_integer() && to.is_integer() {
            return self.convert_integer(self.get(value), from, to);
        }
        let (a, class, source, target) = (self.in_register(value), Class::of(to), held(from), held(to));
        match (from, to) {
            _ if from == to => a,
            (Type::Bool, _) => def!(self, class, "selp.{target}", "1, 0, {a}"),
            (Type::F16, _) => {
                let half = def!(self, Half, "cvt.u16.u32", "{a}");
                def!(self, Word, "cvt.f32.f16", "{half}")
            }
            // The form for a pair runs at four times the rate, and leaves zeros in the high half.
            (_, Type::F16) if self.target >= PtxTarget::Sm80 => {
                def!(self, Word, "cvt.rn.f16x2.f32", "0f00000000, {a}")
            }
            (_, Type::F16) => {
                let half = def!(self, Half, "cvt.rn.f16.f32", "{a}");
                def!(self, Word, "cvt.u32.u16", "{half}")
            }
            (Type::F32, Type::F64) => def!(self, Long, "cvt.f64.f32", "{a}"),
            (_, Type::F32 | Type::F64) => def!(self, class, "cvt.rn.{target}.{source}", "{a}"),
            _ => {
                let exact = exact(to);
                let saturated = def!(self, class, "cvt.rzi.{exact}.{source}", "{a}");
                if from == Type::F32 && class == Word {
                    return saturated;
                }
                // Where either side has 64 bits, a NaN converts to the top bit alone.
                let is_nan = def!(self, Predicate, "setp.nan.{source}", "{a}, {a}");
                self.select(is_nan, Operand::Immediate(to, 0), saturated, to)
            }
        }
    }

    /// Extends or truncates an integer. A half counts as a `u16`.
    pub(super) fn convert_integer(&mut self, a: Operand, from: Type, to: Type) -> Operand {
        if let Operand::Immediate(_, bits) = a
            && (to.is_integer() || to.is_half())
        {
            return Operand::Immediate(to, to.wrap(from.integer(bits & from.mask())));
        }
        let word = match (Class::of(from), Class::of(to)) {
            (Long, Long) => return a,
            (_, Long) if from.is_signed() => return def!(self, Long, "cvt.s64.s32", "{a}"),
            (_, Long) => return def!(self, Long, "cvt.u64.u32", "{a}"),
            (Long, _) => def!(self, Word, "cvt.u32.u64", "{a}"),
            _ => a,
        };
        let (held, exact) = (held(to), exact(to));
        if to.bits() == 32 { word } else { def!(self, Word, "cvt.{held}.{exact}", "{word}") }
    }

    /// The bits of a value, zero-extended to 64.
    pub(super) fn zero_extended(&mut self, value: Value) -> Operand {
        let ty = self.ty(value);
        match self.get(value) {
            Operand::Immediate(_, bits) => Operand::Immediate(Type::U64, bits),
            truth if ty == Type::Bool => def!(self, Long, "selp.u64", "1, 0, {truth}"),
            long if ty.bits() == 64 => long,
            word => {
                let exact = exact(ty.unsigned());
                def!(self, Long, "cvt.u64.{exact}", "{word}")
            }
        }
    }
}
