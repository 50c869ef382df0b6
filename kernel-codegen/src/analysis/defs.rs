//! How each value is computed, in a form that is cheap to copy and match on.

use kernel_ir::{Axis, BinaryOp, Kernel, Op, Type, UnaryOp, Value};

/// The definition of a value, as far as analyses look into it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Def {
    Const(u64),
    Unary(UnaryOp, Value),
    Binary(BinaryOp, Value, Value),
    Select(Value, Value, Value),
    Cast(Value),
    /// The local index, divided by the first number, modulo the second.
    Item(u32, u32),
    Opaque,
}

impl Def {
    /// The definition of the result of `op` in a workgroup of this shape.
    pub fn of(op: &Op, workgroup: [u32; 3]) -> Def {
        let [x, y, z] = workgroup;
        match *op {
            Op::Const(bits) => Def::Const(bits),
            Op::Select(condition, a, b) => Def::Select(condition, a, b),
            Op::Cast(a) => Def::Cast(a),
            Op::LocalId(Axis::X) => Def::Item(1, x),
            Op::LocalId(Axis::Y) => Def::Item(x, y),
            Op::LocalId(Axis::Z) => Def::Item(x * y, z),
            Op::LocalIndex => Def::Item(1, x * y * z),
            Op::LaneId => Def::Item(1, kernel_ir::WAVE_SIZE.min(x * y * z)),
            Op::WaveId => Def::Item(kernel_ir::WAVE_SIZE, (x * y * z).div_ceil(kernel_ir::WAVE_SIZE)),
            _ => match (op.binary_parts(), op.unary_parts()) {
                (Some((op, (a, b))), _) => Def::Binary(op, a, b),
                (_, Some((op, (a,)))) => Def::Unary(op, a),
                _ => Def::Opaque,
            },
        }
    }
}

/// The [`Def`] and type of each value.
#[derive(Default)]
pub(crate) struct Defs(Vec<(Def, Type)>);

impl Defs {
    /// The definitions in a kernel.
    pub fn of(kernel: &Kernel) -> Defs {
        let mut defs = Defs(kernel.types.iter().map(|&ty| (Def::Opaque, ty)).collect());
        kernel.body.walk(&mut |inst| {
            if let [result] = inst.results[..] {
                defs.0[result.index()].0 = Def::of(&inst.op, kernel.workgroup);
            }
        });
        defs
    }

    /// Adds a value, with the next number.
    pub fn push(&mut self, def: Def, ty: Type) -> Value {
        self.0.push((def, ty));
        Value(self.0.len() as u32 - 1)
    }

    /// Notes a value that was made later. Any between stay opaque.
    pub fn note(&mut self, value: Value, def: Def, kernel: &Kernel) {
        self.0.extend(kernel.types[self.0.len()..].iter().map(|&ty| (Def::Opaque, ty)));
        self.0[value.index()].0 = def;
    }

    #[inline(always)]
    pub fn get(&self, value: Value) -> Def {
        self.0.as_slice()[value.index()].0
    }

    #[inline(always)]
    pub fn ty(&self, value: Value) -> Type {
        self.0.as_slice()[value.index()].1
    }

    /// The type of each value.
    pub fn types(&self) -> Vec<Type> {
        self.0.iter().map(|&(_, ty)| ty).collect()
    }

    /// The bits of a constant.
    #[inline(always)]
    pub fn bits(&self, value: Value) -> Option<u64> {
        if let Def::Const(bits) = self.get(value) { Some(bits) } else { None }
    }

    /// An integer constant as wrapping arithmetic sees it: one with its top bit set is negative.
    pub fn signed(&self, value: Value) -> Option<i128> {
        Some(self.ty(value).signed().integer(self.bits(value)?))
    }

    /// An integer as another plus a constant, which may be 0.
    pub fn offset(&self, value: Value) -> (Value, i128) {
        if let Def::Binary(BinaryOp::Add, base, b) = self.get(value)
            && let Some(offset) = self.signed(b)
        {
            return (base, offset);
        }
        (value, 0)
    }

    /// An integer as another times a constant, which may be 1.
    pub fn scale(&self, value: Value) -> (Value, i128) {
        match self.get(value) {
            Def::Binary(BinaryOp::Mul, a, b) if self.bits(b).is_some() => (a, self.signed(b).unwrap_or(1)),
            Def::Binary(BinaryOp::Shl, a, b) => match self.bits(b) {
                Some(amount) => (a, 1 << (amount % u64::from(self.ty(a).bits()))),
                None => (value, 1),
            },
            _ => (value, 1),
        }
    }

    /// How many low bits of an integer are surely clear.
    pub fn trailing_zeros(&self, value: Value) -> u32 {
        self.zeros_within(value, 6)
    }

    /// Whether an integer is surely a multiple of `factor`, unless it has wrapped round. Nothing is known of a
    /// value that is newer than these definitions.
    pub fn has_factor(&self, value: Value, factor: u32) -> bool {
        if value.index() >= self.0.len() {
            return false;
        }
        let divides = |number: i128| number % i128::from(factor) == 0;
        let (base, offset) = self.offset(value);
        match self.signed(value) {
            _ if factor.is_power_of_two() => self.trailing_zeros(value) >= factor.ilog2(),
            Some(number) => divides(number),
            None => divides(offset) && divides(self.scale(base).1),
        }
    }

    fn zeros_within(&self, value: Value, depth: u32) -> u32 {
        let zeros = |operand| if depth == 0 { 0 } else { self.zeros_within(operand, depth - 1) };
        let count = match self.get(value) {
            Def::Const(bits) => bits.trailing_zeros(),
            Def::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Or | BinaryOp::Xor, a, b)
            | Def::Select(_, a, b) => zeros(a).min(zeros(b)),
            Def::Binary(BinaryOp::Mul, a, b) => zeros(a) + zeros(b),
            Def::Binary(BinaryOp::And, a, b) => zeros(a).max(zeros(b)),
            Def::Binary(BinaryOp::Shl, a, _) => zeros(a) + self.scale(value).1.trailing_zeros(),
            Def::Cast(a) if self.ty(a).is_integer() => zeros(a),
            _ => 0,
        };
        count.min(self.ty(value).bits())
    }
}

/// How often each value is used.
pub(crate) fn use_counts(kernel: &Kernel) -> Vec<u32> {
    let mut counts = vec![0; kernel.types.len()];
    kernel.body.insts.iter().for_each(|inst| inst.for_each_use(&mut |value| counts[value.index()] += 1));
    counts
}
