//! Does in 32 bits what does not need 64.
//!
//! The low word of a sum or product follows from the low words of its operands, and the low word of a valid
//! index is the index. So each 64-bit integer gets a 32-bit twin, indices use the twins, and only the ops that
//! look at whole numbers need ranges. The 64-bit originals mostly die.

use kernel_ir::{AddrSpace, BinaryOp, Inst, Kernel, Op, Type, Value};

use crate::analysis::{Defs, Interval, Ranges};
use crate::passes::rewrite::{Rewriter, rewrite};
use crate::passes::trace::{Optimisation, fired};

fn is_long(ty: Type) -> bool {
    matches!(ty, Type::U64 | Type::I64)
}

/// The 32-bit integer type of the same signedness.
pub(super) fn word(ty: Type) -> Type {
    if ty.is_signed() { Type::I32 } else { Type::U32 }
}

/// Whether a range is within `word`, short of the least signed number, whose quotient by -1 is not.
pub(super) fn is_safely_within(range: Interval, word: Type) -> bool {
    range.fits(word) && range.lo > i32::MIN.into()
}

/// The 64-bit operands, or the result, of an op that can work in 32 bits only if they fit.
pub(super) fn must_fit(inst: &Inst, types: &[Type]) -> Option<Vec<Value>> {
    use Op::*;
    match inst.op {
        CmpEq(a, b)
        | CmpNe(a, b)
        | CmpLt(a, b)
        | CmpLe(a, b)
        | Div(a, b)
        | Rem(a, b)
        | Min(a, b)
        | Max(a, b) => is_long(types[a.index()]).then(|| vec![a, b]),
        Cast(a) if types[a.index()].is_float() => {
            is_long(types[inst.result().index()]).then(|| vec![inst.result()])
        }
        Shr(a, _) | Cast(a) => is_long(types[a.index()]).then(|| vec![a]),
        _ => None,
    }
}

/// Narrows by static ranges alone. Indices into buffers stay as they are.
pub(super) fn narrow_by_ranges(kernel: &mut Kernel) {
    let (ranges, mut fits) = (Ranges::of(kernel), vec![false; kernel.types.len()]);
    let fit = |values: &[Value]| {
        values.iter().all(|&value| is_safely_within(ranges.get(value), word(kernel.ty(value))))
    };
    kernel.body.walk(&mut |inst| match &inst.op {
        Op::For { start, end, step, body, .. } => fits[body.params[0].index()] = fit(&[*start, *end, *step]),
        _ => {
            if let Some(operands) = must_fit(inst, &kernel.types) {
                fits[inst.result().index()] = fit(&operands);
            }
        }
    });
    narrow(kernel, &fits, false);
}

/// `fits` holds for the result, or the counter, of each op whose 64-bit numbers fit 32 bits.
pub(super) fn narrow(kernel: &mut Kernel, fits: &[bool], has_short_buffers: bool) {
    let (defs, twins) = (Defs::of(kernel), vec![None; kernel.types.len()]);
    let mut narrower = Narrower { fits, has_short_buffers, defs, twins, compared: Vec::new() };
    rewrite(kernel, |b, inst| narrower.inst(b, inst));
}

struct Narrower<'a> {
    fits: &'a [bool],
    has_short_buffers: bool,
    defs: Defs,
    /// The low word of each 64-bit integer and signed sum, as a `u32`.
    twins: Vec<Option<Value>>,
    /// The latest narrowed comparisons, with their operands.
    compared: Vec<(Value, Vec<Value>)>,
}

impl Narrower<'_> {
    fn fits(&self, value: Value) -> bool {
        self.fits.get(value.index()) == Some(&true)
    }

    /// The low word of an integer, as a `ty`.
    fn low(&self, b: &mut Rewriter, value: Value, ty: Type) -> Value {
        b.cast(self.twins.get(value.index()).copied().flatten().unwrap_or(value), ty)
    }

    /// `op` on the low words of its 64-bit operands.
    fn lowered(&self, b: &mut Rewriter, op: &Op, ty: Type) -> Op {
        let mut op = op.clone();
        op.for_each_operand_mut(|value| {
            *value = if is_long(b.ty(*value)) { self.low(b, *value, ty) } else { *value }
        });
        op
    }

    fn inst(&mut self, b: &mut Rewriter, mut inst: Inst) {
        if let Some(address) = inst.op.address() {
            if self.has_short_buffers || b.kernel.resource(address.resource).space() != AddrSpace::Global {
                let mut index = Some(self.low(b, address.index, Type::U32));
                inst.op.for_each_operand_mut(|operand| *operand = index.take().unwrap_or(*operand));
            }
            return b.keep(inst);
        }
        match &mut inst.op {
            Op::Bulk(bulk) => {
                for place in &mut bulk.places {
                    if b.kernel.resource(place.resource).space() != AddrSpace::Global {
                        place.index = self.low(b, place.index, Type::U32);
                    }
                }
            }
            Op::For { start, end, step, body, .. } if is_long(b.ty(*start)) && self.fits(body.params[0]) => {
                let ty = word(b.ty(*start));
                [start, end, step].into_iter().for_each(|bound| *bound = self.low(b, *bound, ty));
                let counter = b.kernel.new_value(ty);
                let results = vec![std::mem::replace(&mut body.params[0], counter)];
                body.insts.insert(0, Inst { op: Op::Cast(counter), results, span: inst.span });
                fired(Optimisation::Narrowed);
            }
            // A message shows zero-extended bits, so a bounds check need not keep its 64-bit operands alive.
            Op::Check { condition, arguments, .. } => {
                if let Some((_, operands)) =
                    self.compared.iter().rev().take(8).find(|entry| entry.0 == *condition)
                {
                    for argument in arguments.iter_mut().filter(|argument| operands.contains(argument)) {
                        *argument = self.low(b, *argument, Type::U32);
                    }
                }
            }
            Op::Broadcast { from, .. } => *from = self.low(b, *from, Type::U32),
            Op::If { .. } | Op::While { .. } | Op::For { .. } => {}
            _ => {
                if let [result] = inst.results[..] {
                    return self.value(b, inst, result);
                }
            }
        }
        // The high word of a count that is known to be small need not be carried.
        let counts: Vec<_> = (0..inst.results.len())
            .filter(|&at| matches!(inst.op, Op::For { .. }) && self.fits(inst.results[at]))
            .collect();
        let renamed: Vec<_> = counts
            .into_iter()
            .map(|at| {
                let carried = b.values_like(&inst.results[at..=at])[0];
                (carried, std::mem::replace(&mut inst.results[at], carried))
            })
            .collect();
        b.keep(inst);
        for (carried, result) in renamed {
            let low = b.cast(carried, Type::U32);
            b.define(Op::Cast(low), vec![result]);
        }
    }

    fn value(&mut self, b: &mut Rewriter, mut inst: Inst, result: Value) {
        use Op::*;
        let ty = b.ty(result);
        let twin = match inst.op {
            Shl(_, amount) | Shr(_, amount) if self.defs.bits(amount).is_none_or(|amount| amount >= 32) => {
                None
            }
            Cast(a) if ty.is_integer() && is_long(b.ty(a)) && !is_long(ty) => {
                inst.op = Cast(self.low(b, a, Type::U32));
                None
            }
            Cast(a) if is_long(ty) && !b.ty(a).is_float() => Some(self.low(b, a, Type::U32)),
            _ if self.fits(result) => return self.whole(b, inst, result),
            // So that an index from signed sums keeps its constant outermost.
            Add(a, constant) if ty == Type::I32 && self.defs.bits(constant).is_some() => {
                let [a, constant] = [a, constant].map(|value| self.low(b, value, Type::U32));
                Some(b.binary(BinaryOp::Add, a, constant))
            }
            _ if !is_long(ty) => None,
            Const(bits) => Some(b.int(Type::U32, bits)),
            KernargLoad { .. }
            | Len(_)
            | GlobalId(_)
            | LocalId(_)
            | WorkgroupId(_)
            | WorkgroupCount(_)
            | LocalIndex
            | LaneId
            | WaveId
            | Neg(_)
            | Not(_)
            | Add(..)
            | Sub(..)
            | Mul(..)
            | And(..)
            | Or(..)
            | Xor(..)
            | Shl(..)
            | Select(..) => {
                let op = self.lowered(b, &inst.op, Type::U32);
                Some(b.emit(op, Type::U32))
            }
            _ => None,
        };
        self.twins[result.index()] = twin;
        b.keep(inst);
    }

    /// Rewrites an op whose 64-bit numbers fit.
    fn whole(&mut self, b: &mut Rewriter, inst: Inst, result: Value) {
        let Some(operands) = must_fit(&inst, &b.kernel.types) else { return b.keep(inst) };
        let ty = word(b.ty(operands[0]));
        let op = self.lowered(b, &inst.op, ty);
        fired(Optimisation::Narrowed);
        if !is_long(b.ty(result)) {
            self.compared.extend(ty.is_unsigned().then_some((result, operands)));
            return b.define(op, inst.results);
        }
        let narrow = b.emit(op, ty);
        self.twins[result.index()] = Some(b.cast(narrow, Type::U32));
        b.define(Op::Cast(narrow), inst.results);
    }
}
