//! Arithmetic on one vector of work-items, in the cheapest shape that its operands allow.

use std::rc::Rc;

use kernel_ir::BinaryOp::{self, *};
use kernel_ir::{Inst, Op, Type, UnaryOp, Value, eval};

use super::affine::Pattern;
use super::shape::{Affine, Guess, Mask, Scalar, Shape, Vector, both, lanes_of, vector_name};
use super::vector::{extend, reinterpret, resize};
use super::writer::Text;
use super::{Emitter, scalar};

/// Which sides of an operation on 64-bit integers are known to fit in 32 bits.
#[derive(Clone, Copy)]
pub struct Narrow {
    pub operands: bool,
    pub result: bool,
}

impl Narrow {
    pub const BOTH: Narrow = Narrow { operands: true, result: true };
    pub const NEITHER: Narrow = Narrow { operands: false, result: false };
}

impl Emitter<'_> {
    /// The result of a pure instruction in one of the vectors in flight.
    pub(super) fn arithmetic(&mut self, inst: &Inst, copy: usize) -> Shape {
        let (result, lanes) = (self.kernel.ty(inst.result()), self.lanes(inst.result()));
        if let Some(shape) = self.fold(&inst.op, result, copy) {
            return shape;
        }
        let operand = |value: Value| (self.shape(value, copy), self.kernel.ty(value));
        match inst.op {
            Op::Select(condition, a, b) => {
                let is_erratic = self.width == 1 && self.inner_loops > 0 && self.follows_data(condition, 4);
                let [condition, a, b] = [condition, a, b].map(|value| operand(value).0);
                // LLVM would make a branch of it.
                if let (true, [Some(condition), Some(a), Some(b)]) =
                    (is_erratic, [&condition, &a, &b].map(Shape::scalar))
                {
                    return Shape::Scalar(self.name_scalar(format!(
                        "::core::hint::select_unpredictable({},{},{})",
                        condition.text, a.text, b.text
                    )));
                }
                self.select(&condition, &a, &b, result, lanes)
            }
            Op::Cast(a) => {
                let ((shape, from), narrow) = (operand(a), self.lanes(a));
                self.cast(&shape, from, narrow, result, lanes)
            }
            Op::Bitcast(a) => match operand(a) {
                (a, from) if from.is_integer() && result.is_integer() => {
                    self.cast(&a, from, lanes_of(from), result, lanes)
                }
                (Shape::Scalar(a), from) => {
                    Shape::Scalar(self.name_scalar(scalar::bitcast(from, result, &a.text)))
                }
                (a, from) => {
                    let text =
                        reinterpret(self.vector(&a, from, lanes_of(from)), lanes_of(from), lanes_of(result));
                    let text =
                        if from.is_signed() || result.is_signed() { extend(text, result) } else { text };
                    self.name_vector(text, lanes_of(result), lanes)
                }
            },
            Op::MulAdd(a, b, c) => {
                let operands = [a, b, c].map(|value| operand(value).0);
                self.call("mul_add", result, &operands, |texts| format!("{result}::mul_add({texts})"))
            }
            Op::Fast(function, a) => {
                let operands = [operand(a).0];
                self.call(scalar::fast_name(function), result, &operands, |a| scalar::fast(function, a))
            }
            ref op => {
                if let Some((op, a)) = op.as_unary() {
                    let (a, ty) = operand(a);
                    return self.unary(op, ty, &a, lanes);
                }
                let (op, a, b) = op.as_binary().unwrap_or_else(|| unreachable!("{op:?} is not arithmetic"));
                let operands = self.lanes(a) == Type::U32 && self.lanes(b) == Type::U32;
                let ((a, ty), (b, _)) = (operand(a), operand(b));
                self.binary(op, ty, &a, &b, Narrow { operands, result: lanes == Type::U32 })
            }
        }
    }

    /// Evaluates an integer operation whose operands are known in every lane.
    fn fold(&mut self, op: &Op, ty: Type, copy: usize) -> Option<Shape> {
        let (mut known, mut varies) = (true, false);
        op.for_each_operand(|value| {
            let shape = self.shape_ref(value, copy);
            known &= shape.constant_lane(self.kernel.ty(value), 0).is_some();
            varies |= shape.scalar().is_none();
        });
        let lane = |lane: usize| {
            eval::arithmetic(op, ty, |value| {
                let ty = self.kernel.ty(value);
                Some((ty, self.shape_ref(value, copy).constant_lane(ty, lane)?))
            })
        };
        match (known, varies) {
            (false, _) => None,
            (true, false) => Some(Shape::Scalar(Scalar::constant(ty, lane(0)?))),
            _ if ty == Type::Bool => {
                let bits =
                    (0..self.width).try_fold(0, |bits, at| Some(bits | (lane(at as usize)? as u32) << at))?;
                Some(Shape::bits(bits, self.width))
            }
            _ if ty.is_integer() && ty.bytes() >= 4 => {
                let number =
                    |at| Some(ty.signed().integer(lane(at)?).clamp(i32::MIN.into(), i32::MAX.into()) as i64);
                let offsets: Vec<i64> = (0..self.width as usize).map(number).collect::<Option<_>>()?;
                let exact = offsets.iter().all(|at| at.abs() < i32::MAX.into());
                exact.then(|| self.settle(ty, Affine::new(Scalar::int(ty, 0), offsets)))?
            }
            _ => None,
        }
    }

    /// Names a vector that was computed in `computed` lanes, and is kept in `lanes`.
    fn name_vector(&mut self, text: String, computed: Type, lanes: Type) -> Shape {
        Shape::opaque(self.out.bind(resize(text, computed, lanes)), lanes)
    }

    /// A float function whose operands and result have one type.
    fn call(&mut self, name: &str, ty: Type, operands: &[Shape], single: impl Fn(&str) -> String) -> Shape {
        if let Some(texts) =
            operands.iter().map(|shape| Some(&*shape.scalar()?.text)).collect::<Option<Vec<_>>>()
        {
            return Shape::Scalar(self.name_scalar(single(&texts.join(","))));
        }
        let texts: Vec<String> = operands.iter().map(|shape| self.vector(shape, ty, ty)).collect();
        self.name_vector(format!("{}::{name}({})", vector_name(ty), texts.join(",")), ty, ty)
    }

    /// The exact pattern if there is one; else the vector that `compute` gives, with any guess.
    fn with_pattern(
        &mut self,
        pattern: Option<Pattern>,
        lanes: Type,
        compute: impl FnOnce(&mut Self) -> String,
    ) -> Shape {
        match pattern {
            Some((shape, None)) => shape,
            Some((shape, Some(when))) => {
                let (text, when) = (compute(self), self.out.bind(when));
                Shape::Vector(Vector {
                    text: self.out.defer(text),
                    lanes,
                    guess: Some(Rc::new(Guess { when, shape })),
                })
            }
            None => {
                let text = compute(self);
                Shape::opaque(self.out.bind(text), lanes)
            }
        }
    }

    fn unary(&mut self, op: UnaryOp, ty: Type, a: &Shape, lanes: Type) -> Shape {
        match (op, a) {
            (UnaryOp::Not, _) if ty == Type::Bool => self.not(a),
            (_, Shape::Scalar(a)) => Shape::Scalar(self.name_scalar(scalar::unary(op, ty, &a.text))),
            (UnaryOp::Neg | UnaryOp::Not, Shape::Affine(_)) => {
                let from = Shape::int(ty, if op == UnaryOp::Neg { 0 } else { -1 });
                self.binary(Sub, ty, &from, a, Narrow { operands: false, result: lanes == Type::U32 })
            }
            _ => {
                let text =
                    format!("{}::{}({})", vector_name(ty), scalar::unary_name(op), self.vector(a, ty, ty));
                self.name_vector(text, ty, lanes)
            }
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, ty: Type, a: &Shape, b: &Shape, narrow: Narrow) -> Shape {
        if ty == Type::Bool {
            return self.logic(op, a, b);
        }
        if let (Shape::Scalar(a), Shape::Scalar(b)) = (a, b) {
            return Shape::Scalar(self.scalar_binary(op, ty, a, b));
        }
        // The low bits of these depend on the operands' low bits alone.
        let short_shift = b.constant().is_some_and(|amount| amount % 64 < 32);
        let in_32_bits = matches!(ty, Type::U64 | Type::I64)
            && match op {
                Add | Sub | Mul => narrow.result,
                And | Or | Xor => narrow.result || narrow.operands,
                Shl => narrow.result && short_shift,
                Shr => narrow.operands && short_shift,
                MulHi | RotateLeft => false,
                _ => narrow.operands,
            };
        let computed = if in_32_bits { Type::U32 } else { ty };
        let compute = |this: &mut Self| {
            let (name, (function, _)) = (vector_name(computed), scalar::binary_names(op));
            let left = this.vector(a, ty, computed);
            match b {
                Shape::Scalar(amount) if op.is_shift() => {
                    format!("{name}::{function}_by({left},{})", amount.text)
                }
                Shape::Scalar(divisor) if matches!(op, Div | Rem) && ty.is_integer() => {
                    let divisor = this.scalar_cast(ty, computed, divisor).text;
                    format!("{name}::{function}_by({left},{divisor})")
                }
                _ if matches!(op, Min | Max) && ty.is_float() => {
                    let right = this.vector(b, ty, computed);
                    let [left, right] = [(a, left), (b, right)].map(|(shape, text)| {
                        let is_quiet = shape
                            .constant()
                            .is_some_and(|bits| !f64::from_bits(eval::cast(ty, Type::F64, bits)).is_nan())
                            || this.quiet.contains(&*text);
                        if is_quiet {
                            text
                        } else {
                            this.out.bind(format!("{name}::quiet({text})")).to_string()
                        }
                    });
                    format!("{name}::{function}({left},{right})")
                }
                _ if op.is_shift() => {
                    format!(
                        "{name}::{function}({left},{})",
                        resize(this.vector(b, Type::U32, Type::U32), Type::U32, computed)
                    )
                }
                _ => format!("{name}::{function}({left},{})", this.vector(b, ty, computed)),
            }
        };
        if op.is_comparison() {
            return self.compare(op, ty, a, b, compute);
        }
        let lanes = if narrow.result && ty.bytes() == 8 { Type::U32 } else { ty };
        let pattern = ty.is_integer().then(|| self.pattern_binary(op, ty, a, b)).flatten();
        // A division is too slow to run just because one use wants all its lanes.
        let shortcut = pattern.clone().filter(|_| matches!(op, Div | Rem));
        let result = self.with_pattern(pattern, lanes, |this| {
            let text = resize(compute(this), computed, lanes);
            let Some((shape, Some(when))) = shortcut else { return text };
            let likely = this.vector(&shape, ty, lanes);
            this.out.bind(format!("if {when}{{{likely}}}else{{{text}}}")).to_string()
        });
        if let (Min | Max, true, Shape::Vector(vector)) = (op, ty.is_float(), &result) {
            self.quiet.insert(vector.text.clone());
        }
        result
    }

    fn compare(
        &mut self,
        op: BinaryOp,
        ty: Type,
        a: &Shape,
        b: &Shape,
        compute: impl FnOnce(&mut Self) -> String,
    ) -> Shape {
        let (mut all, mut none) = (None, None);
        if let Some(((a, a_when), (b, b_when))) = a.pattern().zip(b.pattern()).filter(|_| ty.is_integer()) {
            // With the pattern on the left, `n < a` is `!(a <= n)`, and `n <= a` is `!(a < n)`.
            let mirrored = a.scalar().is_some() && matches!(op, CmpLt | CmpLe);
            let (op, a, b) = match op {
                CmpLt if mirrored => (CmpLe, b, a),
                CmpLe if mirrored => (CmpLt, b, a),
                _ if a.scalar().is_some() => (op, b, a),
                _ => (op, a, b),
            };
            let when = both(a_when, b_when);
            (all, none) = match (self.pattern_binary(op, ty, a, b), a, b) {
                (Some((exact, None)), ..) if when.is_none() => {
                    return if mirrored { self.not(&exact) } else { exact };
                }
                (Some((exact, None)), ..) => (exact.always(true), exact.always(false)),
                (_, Shape::Affine(a), Shape::Scalar(b)) => match op {
                    CmpEq => (None, Some(self.none_equal(ty, a, b))),
                    CmpNe => (Some(self.none_equal(ty, a, b)), None),
                    _ => (
                        Some(self.all_below(ty, a, b, op == CmpLe)),
                        Some(self.none_below(ty, a, b, op == CmpLe)),
                    ),
                },
                _ => (None, None),
            };
            if mirrored {
                (all, none) = (none, all);
            }
            [all, none] = [all, none].map(|hint| hint.and_then(|hint| both(when.as_ref(), Some(&hint))));
        }
        let text = compute(self);
        self.name_mask(text, all, none)
    }

    /// A mask with a scalar shortcut is computed only where the shortcut fails.
    fn name_mask(&mut self, text: String, all: Option<Text>, none: Option<Text>) -> Shape {
        let text = if all.is_some() || none.is_some() { self.out.defer(text) } else { self.out.bind(text) };
        let [all, none] = [all, none].map(|hint| hint.map(|hint| self.out.defer(hint.to_string())));
        Shape::Mask(Mask { text, constant: None, all, none })
    }

    pub(super) fn not(&mut self, a: &Shape) -> Shape {
        match a {
            Shape::Scalar(a) => Shape::Scalar(self.scalar_with(Xor, Type::Bool, a, 1)),
            Shape::Mask(Mask { constant: Some(bits), .. }) => {
                Shape::bits(!bits & ((1 << self.width) - 1), self.width)
            }
            _ => {
                let text = format!("Mask::not({})", self.mask(a));
                self.name_mask(text, a.always(false), a.always(true))
            }
        }
    }

    pub(super) fn logic(&mut self, op: BinaryOp, a: &Shape, b: &Shape) -> Shape {
        let either = |a: Option<Text>, b: Option<Text>| match (a, b) {
            (Some(a), Some(b)) => Some(format!("({a}||{b})").into()),
            (a, b) => a.or(b),
        };
        let each = |a: Option<Text>, b: Option<Text>| a.zip(b).and_then(|(a, b)| both(Some(&a), Some(&b)));
        let (all, none) = match (op, a, b) {
            (_, Shape::Scalar(a), Shape::Scalar(b)) => {
                return Shape::Scalar(self.scalar_binary(op, Type::Bool, a, b));
            }
            (_, Shape::Mask(Mask { constant: Some(a), .. }), Shape::Mask(Mask { constant: Some(b), .. })) => {
                return Shape::bits(eval::binary(op, Type::U32, (*a).into(), (*b).into()) as u32, self.width);
            }
            _ if a.constant().is_some() => return self.logic(op, b, a),
            (Xor, ..) if b.is_true() => return self.not(a),
            _ if b.constant().is_some() => {
                return if b.is_true() == (op == And) { a.clone() } else { b.clone() };
            }
            (And, ..) => (each(a.always(true), b.always(true)), either(a.always(false), b.always(false))),
            (Or, ..) => (either(a.always(true), b.always(true)), each(a.always(false), b.always(false))),
            _ => (None, None),
        };
        let text = format!("Mask::{}({},{})", scalar::binary_names(op).0, self.mask(a), self.mask(b));
        self.name_mask(text, all, none)
    }

    pub(super) fn select(&mut self, condition: &Shape, a: &Shape, b: &Shape, ty: Type, lanes: Type) -> Shape {
        if let Some(truth) = condition.constant().or((a == b).then_some(1)) {
            return if truth != 0 { a.clone() } else { b.clone() };
        }
        if let Shape::Scalar(condition) = condition {
            let mut choose = |a: &Scalar, b: &Scalar| Scalar {
                zeros: a.zeros.min(b.zeros),
                ..self.name_scalar(format!("if {}{{{}}}else{{{}}}", condition.text, a.text, b.text))
            };
            match (a, b) {
                (Shape::Scalar(a), Shape::Scalar(b)) => return Shape::Scalar(choose(a, b)),
                (Shape::Affine(a), Shape::Affine(b))
                    if (&a.offsets, &a.rows, &a.flip) == (&b.offsets, &b.rows, &b.flip) =>
                {
                    return Shape::Affine(Affine { base: choose(&a.base, &b.base), ..a.clone() });
                }
                _ => {}
            }
        }
        if ty == Type::Bool && (a.constant().is_some() || b.constant().is_some()) {
            let (constant, other, inverted) =
                if b.constant().is_some() { (b, a, b.is_true()) } else { (a, b, a.is_false()) };
            let condition = if inverted { self.not(condition) } else { condition.clone() };
            return self.logic(if constant.is_true() { Or } else { And }, &condition, other);
        }
        // Of an index and its stand-in at an edge, the one that moves with the lanes is the usual one.
        let moves = |shape: &Shape| matches!(shape.pattern(), Some((Shape::Affine(_), _)));
        let is_plain = |shape: &Shape| matches!(shape, Shape::Affine(a) if a.counts_up() && a.base.zeros > 0);
        let takes_a = moves(a) && (!moves(b) || is_plain(a) || !is_plain(b));
        let pattern = (if takes_a { a } else { b })
            .pattern()
            .filter(|_| moves(a) || moves(b))
            .and_then(|(shape, when)| Some((shape.clone(), both(Some(&condition.always(takes_a)?), when))));
        self.with_pattern(pattern, lanes, |this| {
            let (a, b) = (this.vector(a, ty, lanes), this.vector(b, ty, lanes));
            match condition {
                Shape::Scalar(condition) => format!("(if {}{{{a}}}else{{{b}}})", condition.text),
                _ => format!("{}::select({},{a},{b})", vector_name(lanes), this.mask(condition)),
            }
        })
    }

    /// `a as to`. The operand fits in `narrow` lanes, and the result is wanted in `lanes`.
    pub(super) fn cast(&mut self, a: &Shape, from: Type, narrow: Type, to: Type, lanes: Type) -> Shape {
        match a {
            Shape::Scalar(a) => return Shape::Scalar(self.scalar_cast(from, to, a)),
            Shape::Affine(_) if from == to => return a.clone(),
            _ if from == Type::Bool => {
                return self.select(a, &Shape::int(to, 1), &Shape::int(to, 0), to, lanes);
            }
            _ => {}
        }
        let pattern = self.pattern_cast(from, to, a);
        self.with_pattern(pattern, lanes, |this| {
            let source = if to.is_integer() && from.is_integer() && lanes.bytes() == 4 && from.bytes() == 8 {
                Type::U32
            } else {
                narrow
            };
            let text = this.vector(a, from, source);
            match (from, to) {
                _ if from == to => resize(text, source, lanes),
                (Type::F16, _) => format!("F32::from_f16({text})"),
                (_, Type::F16) => format!("F32::to_f16({text})"),
                (Type::F32, Type::F64) => format!("F32::widen({text})"),
                (Type::F64, Type::F32) => format!("F64::narrow({text})"),
                (_, Type::F32) if source.bytes() == 8 => format!("{}::to_f32({text})", vector_name(source)),
                (_, Type::F32) => format!("{}::to_float({text})", vector_name(source)),
                (_, Type::F64) => {
                    let wide = if source.bytes() == 4 { Type::I64 } else { source };
                    format!("{}::to_float({})", vector_name(wide), resize(text, source, wide))
                }
                (Type::F32 | Type::F64, _) => float_to_integer(text, from, to, lanes),
                _ => extend(resize(text, source, lanes), to),
            }
        })
    }
}

/// Converts in lanes that hold both types, and then saturates to the integer's own range.
fn float_to_integer(mut text: String, from: Type, to: Type, lanes: Type) -> String {
    let float = if to.bytes() == 8 { Type::F64 } else { from };
    if float != from {
        text = format!("F32::widen({text})");
    }
    let integer =
        if to.bytes() < float.bytes() || to.is_signed() { float.signed() } else { float.unsigned() };
    let name = vector_name(integer);
    text = format!("{name}::from_float({text})");
    if to.bytes() < integer.bytes() {
        text = format!(
            "{name}::min({name}::max({text},{name}::splat({})),{name}::splat({}))",
            to.min(),
            to.max()
        );
    }
    resize(text, integer, lanes)
}
