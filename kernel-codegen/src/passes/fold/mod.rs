//! Rebuilds a kernel in one forward walk that folds constants, simplifies, shares equal values and loads,
//! hoists out of loops, removes checks and branches by range, and unrolls.
//!
//! These feed each other, so one walk does what separate passes would need rounds for. Values are numbered
//! anew; what falls out of use is left for [`dead`](super::dead).

mod algebra;
mod control;
mod division;
mod memory;
mod select;
mod twins;
mod unroll;

use kernel_ir::{BinaryOp, Block, Inst, Kernel, Op, SpanId, Type, Value, eval};
use rustc_hash::FxHashMap;

use super::trace::{Optimisation, fired};
use crate::analysis::{Def, Facts, Interval, Mark};

/// Folds a kernel, and leaves its loops rolled.
pub(super) fn fold(kernel: &mut Kernel) {
    fold_with(kernel, 0, &|_| false);
}

/// Folds a kernel, and unrolls the loops that are worth it.
pub(super) fn fold_and_unroll(kernel: &mut Kernel) {
    fold_with(kernel, unroll::FUEL, &|_| false);
}

/// Folds a kernel, and multiplies in place of each `chosen` division by a constant.
pub(super) fn fold_and_use_reciprocals(kernel: &mut Kernel, chosen: &dyn Fn(&Inst) -> bool) {
    fold_with(kernel, 0, chosen);
}

fn fold_with(kernel: &mut Kernel, fuel: usize, wants_reciprocal: &dyn Fn(&Inst) -> bool) {
    let body = std::mem::take(&mut kernel.body);
    let mut folder = Folder {
        source: kernel,
        renamed: vec![UNSET; kernel.types.len()],
        facts: Facts::default(),
        homes: Vec::new(),
        scopes: Vec::new(),
        opened: 0,
        constants: FxHashMap::default(),
        computed: FxHashMap::default(),
        branches: FxHashMap::default(),
        memory: memory::Memory::new(kernel),
        span: SpanId(0),
        fuel,
        wants_reciprocal,
        uses_reciprocal: false,
    };
    folder.open(false);
    folder.inline(&body);
    let body = folder.close(Vec::new(), Vec::new());
    let Folder { facts, renamed, .. } = folder;
    (kernel.body, kernel.types) = (body, facts.defs.types());
    kernel.source.names.retain_mut(|(value, _)| {
        *value = renamed[value.index()];
        *value != UNSET && facts.defs.bits(*value).is_none()
    });
}

const UNSET: Value = Value(u32::MAX);

struct Folder<'k> {
    /// The kernel with its old types, and without its body.
    source: &'k Kernel,
    /// The new value of each old one. Everything else here is in new values.
    renamed: Vec<Value>,
    facts: Facts,
    /// The scope that defines each value.
    homes: Vec<Home>,
    /// The blocks being built, outermost first.
    scopes: Vec<Scope>,
    /// How many scopes there have been.
    opened: u32,
    constants: FxHashMap<u128, Value>,
    /// The latest result of each pure op, which may have gone out of scope.
    computed: FxHashMap<(Op, Type), Value>,
    /// The latest `If` on each condition: the serial of its scope, and its position there.
    branches: FxHashMap<Value, (u32, usize)>,
    memory: memory::Memory,
    span: SpanId,
    /// How many more instructions unrolling may add.
    fuel: usize,
    wants_reciprocal: &'k dyn Fn(&Inst) -> bool,
    /// Its answer for the division at hand.
    uses_reciprocal: bool,
}

struct Scope {
    insts: Vec<Inst>,
    serial: u32,
    repeats: bool,
    mark: Mark,
}

#[derive(Clone, Copy)]
struct Home {
    depth: usize,
    serial: u32,
}

impl Folder<'_> {
    fn open(&mut self, repeats: bool) {
        self.opened += 1;
        self.scopes.push(Scope { insts: Vec::new(), serial: self.opened, repeats, mark: self.facts.mark() });
    }

    fn close(&mut self, params: Vec<Value>, yields: Vec<Value>) -> Block {
        let scope = self.scopes.pop().expect("a scope is open");
        self.facts.forget(scope.mark);
        Block { params, insts: scope.insts, yields }
    }

    fn is_visible(&self, value: Value) -> bool {
        let home = self.homes[value.index()];
        home.depth < self.scopes.len() && self.scopes[home.depth].serial == home.serial
    }

    #[inline(always)]
    fn ty(&self, value: Value) -> Type {
        self.facts.defs.ty(value)
    }

    #[inline(always)]
    fn def(&self, value: Value) -> Def {
        self.facts.defs.get(value)
    }

    fn value_at(&mut self, depth: usize, def: Def, ty: Type, range: Interval) -> Value {
        self.homes.push(Home { depth, serial: self.scopes[depth].serial });
        self.facts.push(def, ty, range)
    }

    /// A value of the current scope, of which nothing is known.
    fn opaque(&mut self, ty: Type) -> Value {
        self.value_at(self.scopes.len() - 1, Def::Opaque, ty, Interval::of(ty))
    }

    /// Opaque new values for old ones.
    fn declare(&mut self, old: &[Value]) -> Vec<Value> {
        let new: Vec<Value> = old.iter().map(|&value| self.opaque(self.source.ty(value))).collect();
        self.bind(old, &new);
        new
    }

    fn bind(&mut self, old: &[Value], new: &[Value]) {
        for (old, &new) in old.iter().zip(new) {
            self.renamed[old.index()] = new;
        }
    }

    fn get(&self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|value| self.renamed[value.index()]).collect()
    }

    fn push(&mut self, op: Op, results: Vec<Value>) {
        let depth = self.scopes.len() - 1;
        self.scopes[depth].insts.push(Inst { op, results, span: self.span });
    }

    /// Copies an old block's instructions into the current scope, and gives its yields.
    fn inline(&mut self, block: &Block) -> Vec<Value> {
        let span = self.span;
        for inst in &block.insts {
            self.span = inst.span;
            self.inst(inst);
        }
        self.span = span;
        self.get(&block.yields)
    }

    fn inst(&mut self, inst: &Inst) {
        let mut op = match inst.op {
            Op::If { .. } | Op::While { .. } | Op::For { .. } => return self.control(inst),
            Op::Const(bits) => {
                let old = inst.result();
                return self.renamed[old.index()] = self.constant(self.source.ty(old), bits);
            }
            _ => inst.op.clone(),
        };
        self.uses_reciprocal = matches!(op, Op::Div(..) | Op::Rem(..)) && (self.wants_reciprocal)(inst);
        op.for_each_operand_mut(|value| *value = self.chosen(self.renamed[value.index()]));
        if op.is_pure() {
            let old = inst.result();
            self.renamed[old.index()] = self.pure(op, self.source.ty(old));
        } else if let Op::Check { condition, .. } = op {
            if self.facts.range(condition).lo == 1 {
                return fired(Optimisation::CheckRemoved);
            }
            self.push(op, Vec::new());
            self.facts.assume(condition, true);
        } else {
            self.effect(op, &inst.results);
        }
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let key = (ty as u128) << 64 | bits as u128;
        if let Some(&known) = self.constants.get(&key) {
            return known;
        }
        let value = self.value_at(0, Def::Const(bits), ty, Interval::point(ty.integer(bits)));
        self.scopes[0].insts.push(Inst { op: Op::Const(bits), results: vec![value], span: self.span });
        self.constants.insert(key, value);
        value
    }

    fn int(&mut self, ty: Type, number: i128) -> Value {
        self.constant(ty, ty.wrap(number))
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.pure(op.apply((a, b)), op.result(self.ty(a)))
    }

    fn binary_int(&mut self, op: BinaryOp, a: Value, number: i128) -> Value {
        let b = self.int(if op.is_shift() { Type::U32 } else { self.ty(a) }, number);
        self.binary(op, a, b)
    }

    /// The value of a pure op.
    fn pure(&mut self, op: Op, ty: Type) -> Value {
        let (mut depth, mut operands, mut constants) = (0, 0, 0);
        op.for_each_operand(|value| {
            let home = self.homes[value.index()].depth;
            depth = if home > depth { home } else { depth };
            operands += 1;
            constants += self.facts.defs.bits(value).is_some() as u32;
        });
        // The hardware's approximations are the hardware's to work out.
        if operands > 0 && constants == operands && !matches!(op, Op::Fast(..) | Op::Dot2 { .. }) {
            let operand = |value| Some((self.ty(value), self.facts.defs.bits(value)?));
            if let Some(bits) = eval::arithmetic(&op, ty, operand) {
                fired(Optimisation::ConstantFolded);
                return self.constant(ty, bits);
            }
        }
        let def = Def::of(&op, self.source.workgroup);
        let range = self.facts.evaluate(&op, def, ty, self.source);
        if range.lo == range.hi {
            fired(Optimisation::ConstantFolded);
            return self.int(ty, range.lo);
        }
        let value = match self.simplify(&op, def, ty) {
            Some(simpler) => simpler,
            None if operands == 0 => self.place(op, def, ty, 0, range),
            None => {
                let mut target = depth;
                while target + 1 < self.scopes.len() && !self.scopes[target + 1].repeats {
                    target += 1;
                }
                self.place(op, def, ty, target, Interval::of(ty))
            }
        };
        // The range may rest on conditions that the value's home is outside of, so it is a fact of this scope.
        self.facts.narrow(value, range);
        match self.facts.range(value).as_point() {
            Some(number) => self.int(ty, number),
            None => value,
        }
    }

    /// Appends a pure op to the scope at `depth`, unless its result is at hand.
    fn place(&mut self, op: Op, def: Def, ty: Type, depth: usize, range: Interval) -> Value {
        let key = (op, ty);
        if let Some(&known) = self.computed.get(&key)
            && self.is_visible(known)
        {
            fired(Optimisation::ValueShared);
            return known;
        }
        if self.scopes.get(depth + 1).is_some_and(|scope| scope.repeats) {
            fired(Optimisation::Hoisted);
        }
        let value = self.value_at(depth, def, ty, range);
        self.scopes[depth].insts.push(Inst { op: key.0.clone(), results: vec![value], span: self.span });
        self.computed.insert(key, value);
        value
    }
}
