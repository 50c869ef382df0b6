//! Builds the fused kernel. A slot is one of the block's workgroups, numbered with x fastest.
//!
//! A branch on which the slots may disagree becomes a guard: its arithmetic runs for them all, and each of its
//! accesses is tested by itself.

use kernel_ir::BinaryOp::*;
use kernel_ir::{
    AddrSpace, Address, Axis, Backing, Block, Builder, Inst, Kernel, Op, ResourceId, Type, UnaryOp, Value,
    eval,
};
use rustc_hash::FxHashMap;

use super::dependence::{Axes, Dependence};
use super::{LARGEST_UNSKIPPED, Shape, can_combine, usual_arm};
use crate::analysis::Defs;
use crate::analysis::items::accessed_type;
use crate::analysis::loops::is_loop;
use crate::passes::trace::{Optimisation, fired};

/// Stores within this many bytes are neighbours.
const CACHE_LINE: u128 = 128;

/// Turns `kernel`, a copy of `source`, into the fused kernel. With `has_rows`, its slots along y are neighbouring rows.
pub(super) fn jam(
    source: &Kernel,
    dependence: &Dependence,
    shape: Shape,
    has_rows: bool,
    kernel: &mut Kernel,
) {
    kernel.types.clear();
    kernel.source.names.clear();
    for (index, resource) in kernel.resources.iter_mut().enumerate() {
        if let Backing::Shared { bytes, .. } = &mut resource.backing {
            *bytes *= shape.copies(dependence.array(ResourceId(index as u32)));
        }
    }
    let mut b = Builder::new(kernel);
    let grid = [Axis::X, Axis::Y].map(|axis| Position::new(&mut b, axis, shape.0[axis as usize]));
    // Twins that only compute and store, with nothing left to chance, store the same values.
    let is_repeatable = !source.body.any(&|op| match op {
        Op::LoadGlobal(address) => source.resource(address.resource).is_writable(),
        _ => op.as_atomic().is_some(),
    });
    let mut sizes = vec![Some(0); source.resources.len()];
    source.body.walk(&mut |inst| {
        if let Some(address) = inst.op.address() {
            let (size, bytes) = (&mut sizes[address.resource.index()], accessed_type(source, inst).bytes());
            *size = size.filter(|&size| size == 0 || size == bytes).map(|_| bytes);
        }
    });
    let (copies, defs) = (vec![Vec::new(); source.types.len()], Defs::of(source));
    let mut jammer = Jammer {
        b,
        source,
        defs,
        dependence,
        shape,
        grid,
        has_rows,
        is_repeatable,
        is_in_copy: false,
        depth: 0,
        sizes,
        copies,
    };
    jammer.insts(&source.body, &Guard::default());
    jammer.b.finish();
}

/// Where the block is along one axis, in workgroups.
struct Position {
    /// The first that it runs.
    first: Value,
    /// The first that no earlier block runs.
    own: Value,
}

impl Position {
    fn new(b: &mut Builder, axis: Axis, copies: u32) -> Position {
        let block = b.emit(Op::WorkgroupId(axis), Type::U32);
        if copies == 1 {
            return Position { first: block, own: block };
        }
        let (own, count) = (b.binary_int(Mul, block, copies), b.emit(Op::WorkgroupCount(axis), Type::U32));
        let last = b.binary_int(Sub, count, copies);
        Position { first: b.binary(Min, own, last), own }
    }
}

/// Whether each slot is active, as copies along some axes; empty if all are.
#[derive(Default)]
struct Guard {
    axes: Axes,
    copies: Vec<Value>,
}

struct Jammer<'a, 'k> {
    b: Builder<'k>,
    source: &'a Kernel,
    defs: Defs,
    dependence: &'a Dependence,
    shape: Shape,
    grid: [Position; 2],
    has_rows: bool,
    is_repeatable: bool,
    is_in_copy: bool,
    /// How many branches and loops are around the current instruction.
    depth: u32,
    /// The size of the scalars that each resource is accessed as, unless there are several.
    sizes: Vec<Option<u32>>,
    /// The copies of each old value.
    copies: Vec<Vec<Value>>,
}

impl Jammer<'_, '_> {
    /// A slot for each copy of what depends on `axes`.
    fn slots(&self, axes: Axes) -> Vec<[u32; 2]> {
        let width = self.shape.copies(axes & 1);
        (0..self.shape.copies(axes)).map(|copy| [copy % width, copy / width]).collect()
    }

    /// Which copy a slot has of what depends on `axes`.
    fn copy(&self, axes: Axes, [x, y]: [u32; 2]) -> usize {
        let (x, y) = (if axes & 1 != 0 { x } else { 0 }, if axes & 2 != 0 { y } else { 0 });
        (x + y * self.shape.copies(axes & 1)) as usize
    }

    fn get(&self, old: Value, slot: [u32; 2]) -> Value {
        self.copies[old.index()][self.copy(self.dependence.value(old), slot)]
    }

    fn active(&self, guard: &Guard, slot: [u32; 2]) -> Option<Value> {
        guard.copies.get(self.copy(guard.axes, slot)).copied()
    }

    /// Whether any slot is active that has the same copy of what depends on `axes`, unless all are.
    fn any_active(&mut self, guard: &Guard, axes: Axes, slot: [u32; 2]) -> Option<Value> {
        let common = axes & guard.axes;
        let alike = self
            .slots(guard.axes)
            .into_iter()
            .filter(|&other| self.copy(common, other) == self.copy(common, slot));
        let active: Vec<Value> = alike.filter_map(|other| self.active(guard, other)).collect();
        active.into_iter().reduce(|any, active| self.b.binary(Or, any, active))
    }

    fn and(&mut self, a: Option<Value>, b: Value) -> Value {
        a.map_or(b, |a| self.b.binary(And, a, b))
    }

    /// The copies of `sources`, as many of each as its target has.
    fn spread(&self, sources: &[Value], targets: &[Value]) -> Vec<Value> {
        let copies = |(&source, &target)| {
            self.slots(self.dependence.value(target)).into_iter().map(move |slot| (source, slot))
        };
        sources.iter().zip(targets).flat_map(copies).map(|(source, slot)| self.get(source, slot)).collect()
    }

    /// Makes the copies of old values, for a block or an instruction to define.
    fn declare(&mut self, old: &[Value]) -> Vec<Value> {
        let mut all = Vec::new();
        for &value in old {
            let count = self.shape.copies(self.dependence.value(value));
            self.copies[value.index()] =
                (0..count).map(|_| self.b.kernel.new_value(self.source.ty(value))).collect();
            all.extend(&self.copies[value.index()]);
        }
        all
    }

    fn insts(&mut self, block: &Block, guard: &Guard) {
        let mut stores: Vec<&Inst> = Vec::new();
        for inst in &block.insts {
            if stores.first().is_some_and(|first| !self.may_delay(first, inst, guard)) {
                self.stores(&std::mem::take(&mut stores), guard);
            }
            self.b.span = inst.span;
            match &inst.op {
                Op::StoreGlobal(..) => stores.push(inst),
                Op::If { condition, then, otherwise } if self.dependence.value(*condition) != 0 => {
                    self.guarded(inst, *condition, [then, otherwise], guard);
                }
                Op::If { .. } | Op::While { .. } | Op::For { .. } => self.control(inst, guard),
                Op::Check { .. } => self.check(inst, guard),
                _ if can_combine(self.source, self.dependence, inst) => self.combined(inst, guard),
                _ => self.plain(inst, guard),
            }
        }
        self.stores(&stores, guard);
    }

    /// Whether `next` cannot tell if `store` has happened yet, or is a store to a neighbouring cell.
    fn may_delay(&self, store: &Inst, next: &Inst, guard: &Guard) -> bool {
        match (&store.op, &next.op) {
            (&Op::StoreGlobal(first, value), &Op::StoreGlobal(second, _)) => {
                let [(base, from), (other, to)] = [first, second].map(|at| self.defs.offset(at.index));
                (first.resource, base) == (second.resource, other)
                    && from.abs_diff(to) * u128::from(self.source.ty(value).bytes()) < CACHE_LINE
                    && self.dependence.op(&store.op, guard.axes) == self.dependence.op(&next.op, guard.axes)
            }
            (_, Op::LoadGlobal(at)) => !self.source.resource(at.resource).is_writable(),
            (_, op) => op.is_pure() || matches!(op, Op::LoadConstant(_)),
        }
    }

    /// Makes neighbouring stores a slot at a time. With other slots' in between, they are up to four times slower.
    fn stores(&mut self, stores: &[&Inst], guard: &Guard) {
        let Some(first) = stores.first() else { return };
        let axes = self.dependence.op(&first.op, guard.axes);
        for slot in self.slots(axes) {
            self.b.span = first.span;
            let active = self.may_access(&first.op, guard, axes, slot);
            let mut insts = Vec::from_iter(stores.iter().map(|&store| store.clone()));
            for store in &mut insts {
                store.op.for_each_operand_mut(|value| *value = self.get(*value, slot));
            }
            match active {
                Some(active) => _ = self.only_if(active, Block { insts, ..Block::default() }),
                None => self.b.insts().extend(insts),
            }
        }
    }

    /// A block whose yields go to `targets`.
    fn block(&mut self, block: &Block, targets: &[Value], guard: &Guard) -> Block {
        let params = self.declare(&block.params);
        self.b.open();
        self.depth += 1;
        self.insts(block, guard);
        self.depth -= 1;
        self.b.close(params, self.spread(&block.yields, targets))
    }

    /// A branch or loop on which all slots agree.
    fn control(&mut self, inst: &Inst, guard: &Guard) {
        let (results, first) = (&inst.results[..], [0, 0]);
        let op = match &inst.op {
            Op::If { condition, then, otherwise } => Op::If {
                condition: self.get(*condition, first),
                then: self.block(then, results, guard),
                otherwise: self.block(otherwise, results, guard),
            },
            Op::While { init, header, body } => Op::While {
                init: self.spread(init, &header.params),
                header: self.block(header, &[&header.yields[..1], results].concat(), guard),
                body: self.block(body, &header.params, guard),
            },
            Op::For { start, end, step, init, body } => {
                let [start, end, step] = [start, end, step].map(|&bound| self.get(bound, first));
                Op::For {
                    start,
                    end,
                    step,
                    init: self.spread(init, results),
                    body: self.block(body, results, guard),
                }
            }
            op => unreachable!("{op:?} has no blocks"),
        };
        let results = self.declare(results);
        self.b.span = inst.span;
        self.b.define(op, results);
    }

    /// A branch on which the slots may disagree.
    fn guarded(&mut self, inst: &Inst, condition: Value, arms: [&Block; 2], outer: &Guard) {
        let axes = outer.axes | self.dependence.value(condition);
        let guards = [true, false].map(|truth| {
            let slots = self.slots(axes);
            let is_active = |slot| {
                let holds = self.get(condition, slot);
                let holds = if truth { holds } else { self.b.unary(UnaryOp::Not, holds) };
                self.and(self.active(outer, slot), holds)
            };
            Guard { axes, copies: slots.into_iter().map(is_active).collect() }
        });
        let is_per_slot = |result: &Value| self.dependence.value(*result) == axes;
        if let Some(usual) = usual_arm(self.source, arms).filter(|_| inst.results.iter().all(is_per_slot)) {
            return self.seldom(inst, arms[1 - usual], &arms[usual].yields, &guards[1 - usual]);
        }
        let [taken, not_taken] = [0, 1].map(|arm| self.arm(arms[arm], &inst.results, &guards[arm]));
        let mut pairs = taken.into_iter().zip(not_taken);
        for &result in &inst.results {
            let slots = self.slots(self.dependence.value(result)).into_iter().zip(&mut pairs);
            self.copies[result.index()] =
                slots.map(|(slot, (a, b))| self.b.select(self.get(condition, slot), a, b)).collect();
        }
    }

    /// Runs a branch's only arm for each active slot by itself, behind one test for all. The others keep `usual`.
    fn seldom(&mut self, branch: &Inst, arm: &Block, usual: &[Value], guard: &Guard) {
        let any = self.any_active(guard, 0, [0, 0]).expect("an arm has a guard");
        self.b.open();
        let mut mended = Vec::new();
        for (slot, &condition) in self.slots(guard.axes).into_iter().zip(&guard.copies) {
            let then = self.alone(arm, slot, &mut FxHashMap::default());
            let otherwise = Block {
                yields: usual.iter().map(|&value| self.get(value, slot)).collect(),
                ..Block::default()
            };
            let results = self.b.values_like(&then.yields);
            mended.push(results.clone());
            self.b.define(Op::If { condition, then, otherwise }, results);
        }
        let yields = (0..usual.len())
            .flat_map(|position| mended.iter().map(move |results| results[position]))
            .collect();
        let (then, yields) = (self.b.close(Vec::new(), yields), self.spread(usual, &branch.results));
        let results = self.declare(&branch.results);
        self.b.define(
            Op::If { condition: any, then, otherwise: Block { yields, ..Block::default() } },
            results,
        );
    }

    /// One slot's copy of a block that only computes. `own` has the copies of what it defines.
    fn alone(&mut self, block: &Block, slot: [u32; 2], own: &mut FxHashMap<Value, Value>) -> Block {
        let copy = |this: &Self, own: &FxHashMap<_, _>, old: Value| {
            own.get(&old).copied().unwrap_or_else(|| this.get(old, slot))
        };
        let mut insts = block.insts.clone();
        for inst in &mut insts {
            inst.op.for_each_operand_mut(|value| *value = copy(self, own, *value));
            inst.op.blocks_mut().for_each(|nested| *nested = self.alone(nested, slot, own));
            for result in &mut inst.results {
                let new = self.b.kernel.new_value(self.source.ty(*result));
                own.insert(std::mem::replace(result, new), new);
            }
        }
        Block {
            insts,
            yields: block.yields.iter().map(|&value| copy(self, own, value)).collect(),
            ..Block::default()
        }
    }

    /// Runs an arm under a guard, and gives its yields, which mean nothing in inactive slots.
    ///
    /// A guard on loads is mostly a test for the edge of the data, which all slots pass. So the outermost such
    /// arm gets a copy for that case. A wave at the edge would run both copies in turn, so if there is a loop its
    /// lanes vote, which they can do only outside all branches.
    fn arm(&mut self, arm: &Block, targets: &[Value], guard: &Guard) -> Vec<Value> {
        let repeats = arm.any(&is_loop);
        if self.is_in_copy || !arm.any(&|op| matches!(op, Op::LoadGlobal(_))) || repeats && self.depth > 0 {
            return self.partial_arm(arm, targets, guard);
        }
        let mut all =
            guard.copies[1..].iter().fold(guard.copies[0], |all, &active| self.b.binary(And, all, active));
        if repeats {
            let lacks_one = self.b.unary(UnaryOp::Not, all);
            let lanes = self.b.emit(Op::Ballot(lacks_one), Type::U32);
            all = self.b.binary_int(CmpEq, lanes, 0);
        }
        self.is_in_copy = true;
        let then = self.block(arm, targets, &Guard::default());
        self.b.open();
        let yields = self.partial_arm(arm, targets, guard);
        self.is_in_copy = false;
        let (otherwise, results) = (self.b.close(Vec::new(), yields), self.b.values_like(&then.yields));
        self.b.define(Op::If { condition: all, then, otherwise }, results.clone());
        results
    }

    fn partial_arm(&mut self, arm: &Block, targets: &[Value], guard: &Guard) -> Vec<Value> {
        // A loop may never end for a work-item that would not have entered it.
        if arm.size() <= LARGEST_UNSKIPPED && !arm.any(&is_loop) {
            self.depth += 1;
            self.insts(arm, guard);
            self.depth -= 1;
            return self.spread(&arm.yields, targets);
        }
        let any = self.any_active(guard, 0, [0, 0]).expect("an arm has a guard");
        let then = self.block(arm, targets, guard);
        self.only_if(any, then)
    }

    /// Runs a block if `condition` holds, and gives its yields, or else zeros.
    fn only_if(&mut self, condition: Value, then: Block) -> Vec<Value> {
        let zeros = then.yields.iter().map(|&value| self.b.emit(Op::Const(0), self.b.ty(value))).collect();
        let results = self.b.values_like(&then.yields);
        self.b.define(
            Op::If { condition, then, otherwise: Block { yields: zeros, ..Block::default() } },
            results.clone(),
        );
        results
    }

    fn workgroup_id(&mut self, axis: Axis, slot: [u32; 2]) -> Value {
        self.b.binary_int(Add, self.grid[axis as usize].first, slot[axis as usize])
    }

    fn global_id(&mut self, axis: Axis, slot: [u32; 2]) -> Value {
        let (size, local) = (self.source.workgroup[axis as usize], self.b.emit(Op::LocalId(axis), Type::U32));
        let (local_step, slot_step) =
            if self.has_rows && axis == Axis::Y { (self.shape.0[1], 1) } else { (1, size) };
        let (start, offset) = (
            self.b.binary_int(Mul, self.grid[axis as usize].first, size),
            self.b.binary_int(Mul, local, local_step),
        );
        let first = self.b.binary(Add, start, offset);
        self.b.binary_int(Add, first, slot[axis as usize] * slot_step)
    }

    /// Whether a slot is to make an access, unless it always is.
    fn may_access(&mut self, op: &Op, guard: &Guard, axes: Axes, slot: [u32; 2]) -> Option<Value> {
        let mut active = self.any_active(guard, axes, slot);
        let writes_buffer =
            op.written().is_some_and(|at| self.source.resource(at.resource).space() == AddrSpace::Global);
        for axis in [Axis::X, Axis::Y] {
            if writes_buffer && !self.is_repeatable && self.shape.0[axis as usize] > 1 {
                let (mut own, mut id) = (self.grid[axis as usize].own, self.workgroup_id(axis, slot));
                if self.has_rows && axis == Axis::Y {
                    (own, id) =
                        (self.b.binary_int(Mul, own, self.source.workgroup[1]), self.global_id(axis, slot));
                }
                let is_own = self.b.binary(CmpLe, own, id);
                active = Some(self.and(active, is_own));
            }
        }
        active
    }

    fn plain(&mut self, inst: &Inst, guard: &Guard) {
        let ty = inst.results.first().map(|&result| self.source.ty(result));
        let (axes, mut copies) = (self.dependence.op(&inst.op, guard.axes), Vec::new());
        for slot in self.slots(axes) {
            let mut op = inst.op.clone();
            op.for_each_operand_mut(|value| *value = self.get(*value, slot));
            match (&op, op.address()) {
                (&Op::GlobalId(axis), _) if axis != Axis::Z => op = Op::Cast(self.global_id(axis, slot)),
                (&Op::WorkgroupId(axis), _) if axis != Axis::Z => {
                    op = Op::Cast(self.workgroup_id(axis, slot))
                }
                (_, Some(address)) => {
                    let mut index = Some(self.index(address, accessed_type(self.source, inst), slot));
                    op.for_each_operand_mut(|operand| *operand = index.take().unwrap_or(*operand));
                }
                _ => {}
            }
            let active = op.address().and_then(|_| self.may_access(&op, guard, axes, slot));
            let results = Vec::from_iter(ty.map(|ty| self.b.kernel.new_value(ty)));
            let new = Inst { op, results: results.clone(), span: inst.span };
            copies.extend(match active {
                Some(active) => {
                    self.only_if(active, Block { insts: vec![new], yields: results, ..Block::default() })
                }
                None => {
                    self.b.insts().push(new);
                    results
                }
            });
        }
        if let Some(result) = inst.results.first() {
            self.copies[result.index()] = copies;
        }
    }

    fn check(&mut self, inst: &Inst, guard: &Guard) {
        for slot in self.slots(self.dependence.op(&inst.op, guard.axes)) {
            let mut op = inst.op.clone();
            op.for_each_operand_mut(|value| *value = self.get(*value, slot));
            if let (Op::Check { condition, .. }, Some(active)) = (&mut op, self.active(guard, slot)) {
                let is_idle = self.b.unary(UnaryOp::Not, active);
                *condition = self.b.binary(Or, is_idle, *condition);
            }
            let [x, y] = [Axis::X, Axis::Y].map(|axis| self.workgroup_id(axis, slot));
            self.b.effect(Op::Blame(x, y));
            self.b.effect(op);
        }
    }

    /// Where a slot's cell is. Copies that are always accessed together lie side by side, 16 bytes at a time.
    fn index(&mut self, Address { resource, index }: Address, ty: Type, slot: [u32; 2]) -> Value {
        let Backing::Shared { bytes, .. } = self.source.resource(resource).backing else { return index };
        let axes = self.dependence.array(resource);
        let together = match self.sizes[resource.index()] {
            Some(size @ 4..) if !self.dependence.is_scattered(resource) => {
                1 << self.shape.copies(axes).trailing_zeros().min((16 / size).ilog2())
            }
            _ => 1,
        };
        let (copy, cells) = (self.copy(axes, slot) as u32, bytes / ty.bytes());
        let first = self.b.binary_int(Mul, index, together);
        self.b.binary_int(Add, first, copy / together * together * cells + copy % together)
    }

    /// One atomic op for all slots.
    fn combined(&mut self, inst: &Inst, guard: &Guard) {
        let Some((op, (mut atomic, value))) = inst.op.atomic_parts() else { return };
        let (ty, Some(combine)) = (self.source.ty(value), op.combine()) else { return };
        let identity = self.b.emit(Op::Const(eval::identity(combine, ty)), ty);
        let (mut total, mut any) = (identity, self.b.bool(false));
        for slot in self.slots(self.dependence.all) {
            let active = self
                .may_access(&inst.op, guard, self.dependence.all, slot)
                .unwrap_or_else(|| self.b.bool(true));
            let share = self.b.select(active, self.get(value, slot), identity);
            (total, any) = (self.b.binary(combine, total, share), self.b.binary(Or, any, active));
        }
        atomic.address.index = self.get(atomic.address.index, [0, 0]);
        self.b.when(any, |b| _ = b.emit(op.apply((atomic, total)), ty));
        fired(Optimisation::AtomicsCombined);
    }
}
