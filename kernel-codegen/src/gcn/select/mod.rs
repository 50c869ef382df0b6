//! Instruction selection: one walk over a variant's IR.
//!
//! A value is a constant or a register of one or two dwords. It is scalar when its operands are and the scalar
//! unit can compute it. A `bool` is a lane mask, whose bits for inactive lanes mean nothing. A value of 8 or 16
//! bits is extended to 32 as its type would be.
//!
//! Each op is translated where it stands. A user that can fold an op into itself looks through to the
//! operands, and [`prune`](super::prune) then removes the translation that nothing reads.

mod address;
mod atomic;
mod cast;
mod condition;
mod control;
mod divide;
mod emit;
mod facts;
mod float;
mod inputs;
mod integer;
mod matrix;
mod memory;
mod report;
mod sums;
mod wave;

use emit::Emitter;
pub use facts::{Facts, Tables};
use kernel_gcn::{GcnTarget, Opcode};
use kernel_ir::{BinaryOp, Block, Inst, Kernel, Level, Op, Type, Value, WAVE_SIZE};

use super::mir::{self, Arg, Function, Kind, Label, Reg, mask_width};
use crate::analysis::Spread;
use crate::passes::Variant;

/// Whether an op with these types of first operand and result has to be expanded before selection.
pub fn lacks(op: &Op, operand: Type, result: Type, threads: u32) -> bool {
    match *op {
        Op::Collective { operation, .. } => !wave::has_network(operation, operand, threads),
        Op::MatchAny(_) | Op::Rem(..) => true,
        Op::Cast(_) => operand == Type::BF16 || result == Type::BF16,
        Op::Div(..) | Op::Abs(_) => operand.is_signed(),
        Op::Dot2 { .. } => false,
        _ => operand.bits() == 64,
    }
}

/// Selects the instructions of a variant that has been through [`lacks`]' expansion.
pub fn select(variant: &Variant, facts: &Facts, target: GcnTarget) -> Function {
    let kernel = &variant.kernel;
    let mut e = Emitter::new(target);
    e.function.private_bytes = facts.private_bytes;
    let mut selector = Selector {
        exit: e.function.new_label(),
        e,
        kernel,
        facts,
        is_fast: variant.is_fast,
        values: vec![Arg::None; kernel.types.len()],
        definitions: vec![None; kernel.types.len()],
        loop_depth: 0,
        arguments: Vec::new(),
        tables: Arg::None,
        stores: Vec::new(),
        handlers: Vec::new(),
        lender: Arg::None,
        factors: Vec::new(),
    };
    selector.prologue();
    if !facts.cells.is_empty() {
        selector.prepare_products();
    }
    selector.block(&kernel.body, true);
    selector.e.mark(Kind::Label, selector.exit);
    selector.e.push(mir::Inst::bare(Opcode::SEndPgm, 0));
    selector.fault_handlers();
    selector.e.finish()
}

struct Selector<'k> {
    e: Emitter,
    kernel: &'k Kernel,
    facts: &'k Facts,
    is_fast: bool,
    /// Where each value is, once it has been selected.
    values: Vec<Arg>,
    /// The op that defines each value of the blocks entered so far, if it has no other result.
    definitions: Vec<Option<&'k Inst>>,
    loop_depth: u8,
    /// The pieces of the argument block that the prologue loads, with their first dwords.
    arguments: Vec<(u32, Reg)>,
    /// The address of the tables.
    tables: Arg,
    /// Stores to neighbouring addresses that wait to go out as one.
    stores: Vec<memory::Access<'k>>,
    /// The fault handlers that checks jump to, by the widths of their arguments.
    handlers: Vec<(Vec<u8>, Label)>,
    /// The address of the lane that lends each its words of a product's B.
    lender: Arg,
    /// The factors of recent products, the latest last.
    factors: Vec<matrix::Factor<'k>>,
    exit: Label,
}

impl<'k> Selector<'k> {
    #[inline(always)]
    fn get(&self, value: Value) -> Arg {
        self.values[value.index()]
    }

    #[inline(always)]
    fn ty(&self, value: Value) -> Type {
        self.kernel.ty(value)
    }

    fn width(&self, ty: Type) -> u8 {
        match ty {
            Type::Bool => mask_width(self.e.target),
            Type::U64 | Type::I64 | Type::F64 => 2,
            _ => 1,
        }
    }

    fn definition(&self, value: Value) -> Option<&'k Op> {
        Some(&self.definitions[value.index()]?.op)
    }

    /// The op behind a value, if folding it into its only user moves no work into a loop.
    fn foldable(&self, value: Value) -> Option<&'k Op> {
        let at = value.index();
        if self.facts.uses[at] == 1 && self.facts.loop_depths[at] == self.loop_depth {
            self.definition(value)
        } else {
            None
        }
    }

    fn constant(&self, value: Value) -> Option<u64> {
        if let Some(&Op::Const(bits)) = self.definition(value) { Some(bits) } else { None }
    }

    /// Whether an integer always lies in `0..limit`.
    fn is_below(&self, value: Value, limit: i128) -> bool {
        let range = self.facts.ranges.get(value);
        range.lo >= 0 && range.hi < limit
    }

    /// Whether a hardware wave holds two of the kernel's.
    fn has_two_waves(&self) -> bool {
        !self.e.target.is_rdna() && self.kernel.workgroup_volume() > WAVE_SIZE
    }

    /// Whether the active lanes of a hardware wave agree on a value.
    fn is_uniform(&self, value: Value) -> bool {
        match self.facts.uniformity.get(value) {
            Spread::Uniform => true,
            Spread::WaveUniform => !self.has_two_waves(),
            Spread::Varying => false,
        }
    }

    /// Selects a block. If it `is_last`, what follows sets EXEC anew or ends the wave.
    fn block(&mut self, block: &'k Block, is_last: bool) {
        for inst in &block.insts {
            if let [result] = inst.results[..] {
                self.definitions[result.index()] = Some(inst);
            }
        }
        let mut rest = &block.insts[..];
        while let [inst, after @ ..] = rest {
            let ends = matches!(after, [] | [Inst { op: Op::Ret(_), .. }]) && block.yields.is_empty();
            // A load may have been issued early, with the arithmetic of its address.
            if !matches!(inst.results[..], [result, ..] if !self.get(result).is_none()) {
                self.inst(rest, is_last && ends);
            }
            rest = after;
        }
        self.flush_stores();
    }

    /// Selects `rest[0]`.
    fn inst(&mut self, rest: &'k [Inst], is_last: bool) {
        let inst = &rest[0];
        if let Some(result) = self.pure(inst) {
            self.values[inst.result().index()] = result;
            return;
        }
        match &inst.op {
            Op::StoreGlobal(address, value)
            | Op::StoreGroup(address, value)
            | Op::StorePrivate(address, value) => {
                return self.store(*address, std::slice::from_ref(value));
            }
            Op::StoreWide(address, values) => return self.store(*address, values),
            _ => self.flush_stores(),
        }
        match &inst.op {
            Op::If { condition, then, otherwise } => {
                self.branches(*condition, [then, otherwise], inst, is_last)
            }
            Op::While { init, header, body } => self.while_loop(init, header, body, inst, is_last),
            Op::For { start, end, step, init, body } => {
                self.for_loop([*start, *end, *step], init, body, inst, is_last)
            }
            Op::Check { condition, message, arguments } => {
                self.check(*condition, inst.span, *message, arguments)
            }
            Op::Print { message, arguments } => self.print(*message, arguments),
            Op::Poll => self.poll(),
            Op::Barrier(Level::Workgroup) => self.barrier(),
            Op::Fence(scope) => self.fence(*scope),
            // A wave's accesses to each memory take effect in order.
            Op::Barrier(Level::Wave) | Op::Declare(_) | Op::Ret(_) => {}
            Op::LoadWide(_) => self.loads(rest),
            op if op.as_load().is_some() => self.loads(rest),
            op @ Op::Bulk(_) => {
                self.product(sums::as_product(op).expect("other bulk ops have been lowered"), &inst.results)
            }
            op => {
                let result = match op.as_atomic() {
                    Some(atomic) => self.atomic(inst, atomic),
                    None => self.across_lanes(op),
                };
                if let [value] = inst.results[..] {
                    self.values[value.index()] = result;
                }
            }
        }
    }

    /// The result of an op that depends on its operands and the work-item alone.
    fn pure(&mut self, inst: &Inst) -> Option<Arg> {
        let &[result] = &inst.results[..] else { return None };
        let ty = self.ty(result);
        Some(match inst.op {
            Op::Const(bits) if ty == Type::Bool => self.truth(bits != 0),
            Op::Const(bits) if ty.bits() < 32 => Arg::int(ty.integer(bits) as i32),
            Op::Const(bits) => Arg::Const(bits),
            Op::Checking => self.truth(false),
            Op::Cast(a) => self.cast(a, ty),
            Op::Bitcast(a) => self.reinterpret(self.get(a), self.ty(a), ty),
            Op::Select(condition, a, b) => self.choose(condition, a, b),
            Op::MulAdd(a, b, c) => self.mul_add([a, b, c], ty),
            Op::Fast(function, a) => self.fast(function, a),
            Op::Dot2 { a, b, sum } => self.dot2(a, b, sum),
            ref op => match op.as_binary() {
                Some((op, ..)) if op.is_comparison() => self.comparison_mask(&inst.op),
                Some((op, a, b)) if ty == Type::Bool => self.logic(op, a, b),
                Some((op, a, b)) if ty.is_float() => self.float_binary(op, a, b),
                Some((op, a, b)) => self.integer_binary(op, a, b),
                None => match op.as_unary() {
                    Some((_, a)) if ty == Type::Bool => self.negation(a),
                    Some((op, a)) if ty.is_float() => self.float_unary(op, a),
                    Some((op, a)) => self.integer_unary(op, self.ty(a), self.get(a)),
                    None => return self.input(op, ty),
                },
            },
        })
    }

    /// `a op b` of numbers that no IR value stands for. Floats are taken to be quiet.
    fn combine(&mut self, op: BinaryOp, ty: Type, a: Arg, b: Arg) -> Arg {
        if ty.is_float() { self.e.op(float::opcode(op, ty), &[a, b]) } else { self.integer(op, ty, a, b) }
    }
}
