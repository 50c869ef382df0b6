//! Cuts a loop in two: one that runs four rounds at a time with no tests between them, and one for the rest.
//!
//! A loop along a row then has neighbouring accesses, which become wide ones if the row is aligned. That mostly
//! depends on an argument, such as the row's length, so one test sends all rounds of other launches to the second
//! loop.

use kernel_ir::BinaryOp::*;
use kernel_ir::{Axis, Block, Builder, Inst, Kernel, Op, Value};

use super::{batch, effort};
use crate::analysis::loops::{self, is_outside};
use crate::analysis::{Def, Defs, Slope, Slopes};
use crate::passes::rewrite::{duplicate, rewrite, substitute};
use crate::passes::trace::{Optimisation, fired};

const ROUNDS: u32 = 4;
/// The most instructions in a body that is copied, and in all of a kernel's.
const MOST_INSTRUCTIONS: usize = 100;
const KERNEL_BUDGET: usize = 200;
/// The most words that a round may load, since those of all four are held at once.
const MOST_WORDS: usize = 12;
/// With a step this small, that of four rounds fits any counter.
const LARGEST_STEP: u64 = 1 << 20;
/// How many definitions deep an index is taken apart.
const DEPTH: u32 = 5;

/// Splits the innermost loops over buffers that gain by it, and tells whether there were any.
pub(super) fn split_loops(kernel: &mut Kernel) -> bool {
    if !kernel.body.any(&|op| matches!(op, Op::For { .. })) {
        return false;
    }
    let (rows, mut budget) = (Rows::of(kernel), KERNEL_BUDGET);
    let slopes = Slopes::along(Axis::X, kernel, &rows.defs);
    rewrite(kernel, |b, inst| {
        let Op::For { start, end, step, ref body, .. } = inst.op else { return b.keep(inst) };
        let (steepest, bits) = (slopes.get(start).max(slopes.get(end)), |bound| rows.defs.bits(bound));
        let size = effort::size(b.kernel, body);
        // Lanes that stop at different rounds would wait for each other in both loops.
        if steepest == Slope::Loaded
            || b.ty(start).bits() < 32
            || bits(step).is_none_or(|step| step > LARGEST_STEP)
            || size > MOST_INSTRUCTIONS.min(budget)
            || !batch::is_possible(b.ty(start), body)
            || body.any(&|op| op.group_level().is_some())
        {
            return b.keep(inst);
        }
        let words = batch::early_words(b.kernel, body);
        let alignment = (bits(step) == Some(1)).then(|| rows.alignment(start, body)).flatten();
        let is_counted = loops::rounds(b.ty(start), [start, end, step].map(bits)).is_some();
        // A loop that waits for memory anyway has time for its tests.
        let saves_tests = words > 0 && steepest == Slope::FLAT && !is_counted;
        if words > MOST_WORDS.min(batch::most_words(b.kernel) / ROUNDS as usize)
            || alignment.is_none() && !saves_tests
        {
            return b.keep(inst);
        }
        budget -= size;
        split(b, inst, alignment);
    });
    budget < KERNEL_BUDGET
}

/// What it takes for some of a loop's accesses to start at multiples of [`ROUNDS`].
#[derive(Default)]
struct Alignment {
    /// The values from outside the loop that their indices add to a multiple of the counter.
    summands: Vec<Value>,
    /// If these are all multiples, so are the summands and the loop's start.
    tested: Vec<Value>,
}

struct Rows {
    defs: Defs,
    /// The values that follow from the arguments alone.
    is_fixed: Vec<bool>,
}

impl Rows {
    fn of(kernel: &Kernel) -> Rows {
        let mut is_fixed = vec![false; kernel.types.len()];
        kernel.body.walk(&mut |inst| {
            let (mut operands, mut fixed) = (0, 0);
            inst.op.for_each_operand(|value| {
                (operands, fixed) = (operands + 1, fixed + u32::from(is_fixed[value.index()]));
            });
            if matches!(inst.op, Op::Const(_) | Op::KernargLoad { .. } | Op::Len(_))
                || operands > 0 && fixed == operands && inst.op.is_pure()
            {
                is_fixed[inst.result().index()] = true;
            }
        });
        Rows { defs: Defs::of(kernel), is_fixed }
    }

    /// `None` if no access of a loop with a step of 1 can be aligned.
    fn alignment(&self, start: Value, body: &Block) -> Option<Alignment> {
        let (mut found, mut has_any) =
            (Alignment { summands: Vec::new(), tested: self.tests(start, DEPTH)? }, false);
        for inst in &body.insts {
            let (Op::LoadGlobal(at) | Op::StoreGlobal(at, _)) = inst.op else { continue };
            let (index, mut summands) = (self.defs.offset(at.index).0, Vec::new());
            if let Some(1..=3) = self.take_apart(index, body, &mut summands, DEPTH)
                && let Some(tests) =
                    summands.iter().map(|&part| self.tests(part, DEPTH)).collect::<Option<Vec<_>>>()
            {
                has_any = true;
                found.summands.extend(summands);
                found.tested.extend(tests.concat());
            }
        }
        has_any.then_some(found)
    }

    /// The multiple of the counter that `value` is, plus multiples of `summands` from outside the loop.
    fn take_apart(&self, value: Value, body: &Block, summands: &mut Vec<Value>, depth: u32) -> Option<i128> {
        if is_outside(body, value) {
            summands.push(value);
            return Some(0);
        }
        let mut part = |value| self.take_apart(value, body, summands, depth.checked_sub(1)?);
        match (self.defs.get(value), self.defs.scale(value)) {
            _ if value == body.params[0] => Some(1),
            (Def::Binary(Add, a, b), _) => part(a)?.checked_add(part(b)?),
            (Def::Cast(a), _) if self.defs.ty(a).is_integer() => part(a),
            (_, (a, scale)) if a != value => part(a)?.checked_mul(scale),
            _ => None,
        }
    }

    /// Fixed values that make `value` a multiple of [`ROUNDS`] if they all are.
    fn tests(&self, value: Value, depth: u32) -> Option<Vec<Value>> {
        let part = |value| self.tests(value, depth.checked_sub(1)?);
        match self.defs.get(value) {
            _ if self.defs.has_factor(value, ROUNDS) => Some(Vec::new()),
            Def::Const(_) => None,
            _ if self.is_fixed[value.index()] => Some(vec![value]),
            Def::Binary(Add | Sub, a, b) => Some([part(a)?, part(b)?].concat()),
            Def::Binary(Mul, a, b) => part(a).or_else(|| part(b)),
            Def::Binary(Shl, a, _) => part(a),
            Def::Cast(a) if self.defs.ty(a).is_integer() => part(a),
            _ => None,
        }
    }
}

fn split(b: &mut Builder, inst: Inst, alignment: Option<Alignment>) {
    let Op::For { start, end, step, init, body } = inst.op else { unreachable!("only a `For` is split") };
    let (ty, stride, last) = (b.ty(start), b.binary_int(Mul, step, ROUNDS), b.binary(Max, start, end));
    let (span, zero, one) = (b.binary(Sub, last, start), b.int(ty, 0), b.int(ty, 1));
    let (mut quads, mut first, mut round) = (b.binary(Div, span, stride), start, duplicate(b.kernel, &body));
    if let Some(Alignment { summands, tested }) = alignment {
        for value in tested {
            let excess = b.binary_int(And, value, ROUNDS - 1);
            let is_aligned = b.binary_int(CmpEq, excess, 0);
            quads = b.select(is_aligned, quads, zero);
        }
        // This changes no value that is used, but shows its alignment to later passes.
        let mut aligned = |value| b.binary_int(And, value, -i128::from(ROUNDS));
        summands.into_iter().for_each(|summand| substitute(&mut round, summand, aligned(summand)));
        first = aligned(start);
        fired(Optimisation::RowAligned);
    }
    let init = b.for_loop([zero, quads, one], init, |b, quad, carried| {
        let (done, runs) = (b.binary(Mul, quad, stride), b.bool(true));
        let counter = b.binary(Add, first, done);
        let counter_of = |position: u32| {
            let distance = b.binary_int(Mul, step, position);
            (b.binary(Add, counter, distance), runs)
        };
        let rounds: Vec<_> = (0..ROUNDS).map(counter_of).collect();
        batch::run_rounds(b, &round, &rounds, carried)
    });
    let done = b.binary(Mul, quads, stride);
    let start = b.binary(Add, start, done);
    b.define(Op::For { start, end, step, init, body }, inst.results);
    fired(Optimisation::LoopSplit);
}
