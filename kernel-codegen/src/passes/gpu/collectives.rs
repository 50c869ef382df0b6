//! A workgroup's collectives as those of waves, shared memory and barriers.
//!
//! Each takes two barriers. Before the first, work-items write inputs; between the two, one wave reads those
//! and writes outputs; after the second, all read outputs. So every collective can use the same two arrays.

use kernel_ir::BinaryOp::{self, *};
use kernel_ir::{
    Address, Backing, Builder, GroupOperation, Kernel, Level, Op, Resource, ResourceId, Type, Value,
    WAVE_SIZE, eval,
};
use rustc_hash::FxHashMap;

use crate::passes::rewrite::rewrite;

/// Expands the workgroup's collectives and broadcasts, and tells whether there were any.
pub(super) fn expand_collectives(kernel: &mut Kernel) -> bool {
    let is_wanted =
        |op: &Op| op.group_level() == Some(Level::Workgroup) && !matches!(op, Op::Barrier(_) | Op::Bulk(_));
    if !kernel.body.any(&is_wanted) {
        return false;
    }
    let mut arrays = FxHashMap::default();
    rewrite(kernel, |b, mut inst| {
        if let Op::Collective { level, .. } | Op::Broadcast { level, .. } = &mut inst.op
            && b.kernel.wave_count() == 1
        {
            *level = Level::Wave;
        }
        if !is_wanted(&inst.op) {
            return b.keep(inst);
        }
        let result = match inst.op {
            Op::Collective { operation, combine, value, .. } => {
                Expander::new(b, &mut arrays).collective(operation, combine, value)
            }
            Op::Broadcast { value, from, .. } => Expander::new(b, &mut arrays).broadcast(value, from),
            _ => unreachable!("no other op has a level"),
        };
        b.replace(inst.result(), result);
    });
    true
}

/// The scratch arrays, by their role and the size of their cells.
type Arrays = FxHashMap<(&'static str, u32), ResourceId>;

struct Expander<'a, 'k> {
    b: &'a mut Builder<'k>,
    arrays: &'a mut Arrays,
    item: Value,
    lane: Value,
    wave: Value,
    waves: u32,
}

impl<'a, 'k> Expander<'a, 'k> {
    fn new(b: &'a mut Builder<'k>, arrays: &'a mut Arrays) -> Self {
        let [item, lane, wave] = [Op::LocalIndex, Op::LaneId, Op::WaveId].map(|id| b.emit(id, Type::U32));
        Expander { waves: b.kernel.wave_count(), b, arrays, item, lane, wave }
    }

    /// The scratch array for `role`, with room for `cells` values of `ty`.
    fn array(&mut self, role: &'static str, ty: Type, cells: u32) -> ResourceId {
        let (size, kernel) = (ty.bytes(), &mut *self.b.kernel);
        let backing = Backing::Shared { bytes: 0, zeroed: false };
        let resource = || Resource { name: role.into(), element_bytes: size, align: size, backing };
        let id = *self.arrays.entry((role, size)).or_insert_with(|| kernel.add_resource(resource()));
        if let Backing::Shared { bytes, .. } = &mut kernel.resources[id.index()].backing {
            *bytes = (cells * size).max(*bytes);
        }
        id
    }

    fn store_if(&mut self, id: Value, wanted: Value, address: Address, value: Value) {
        let is_wanted = self.b.binary(CmpEq, id, wanted);
        self.b.when(is_wanted, |b| b.store(address, value));
    }

    /// Runs `work` in the first wave, between two barriers.
    fn in_first_wave(&mut self, work: impl FnOnce(&mut Builder)) {
        self.b.effect(Op::Barrier(Level::Workgroup));
        let is_first = self.b.binary_int(CmpEq, self.wave, 0);
        self.b.when(is_first, work);
        self.b.effect(Op::Barrier(Level::Workgroup));
    }

    fn broadcast(&mut self, value: Value, from: Value) -> Value {
        let (ty, from) = (self.b.ty(value), self.b.cast(from, Type::U32));
        let output = Address { resource: self.array("outputs", ty, 1), index: self.b.int(Type::U32, 0) };
        self.b.effect(Op::Barrier(Level::Workgroup));
        self.store_if(self.item, from, output, value);
        self.b.effect(Op::Barrier(Level::Workgroup));
        self.b.load(output, ty)
    }

    fn collective(&mut self, operation: GroupOperation, combine: BinaryOp, value: Value) -> Value {
        if self.b.ty(value) == Type::Bool {
            let number = self.b.cast(value, Type::U32);
            let result = self.collective(operation, combine, number);
            return self.b.binary_int(CmpNe, result, 0);
        }
        match operation {
            GroupOperation::Reduce => self.reduce(combine, value),
            _ => self.scan(combine, value, operation == GroupOperation::ExclusiveScan),
        }
    }

    fn reduce(&mut self, combine: BinaryOp, value: Value) -> Value {
        let (ty, lane, waves, volume) =
            (self.b.ty(value), self.lane, self.waves, self.b.kernel.workgroup_volume());
        let (zero, is_ordered) = (self.b.int(Type::U32, 0), rounds(combine, ty));
        let inputs = self.array("inputs", ty, if is_ordered { volume } else { waves });
        let output = Address { resource: self.array("outputs", ty, 1), index: zero };
        if is_ordered {
            self.b.store(Address { resource: inputs, index: self.item }, value);
        } else {
            let partial = in_wave(self.b, GroupOperation::Reduce, combine, value);
            self.store_if(lane, zero, Address { resource: inputs, index: self.wave }, partial);
        }
        self.in_first_wave(|b| {
            let partial = if is_ordered {
                column(b, combine, inputs, ty, lane)
            } else {
                gather(b, combine, inputs, ty, lane)
            };
            let (total, is_first) =
                (in_wave(b, GroupOperation::Reduce, combine, partial), b.binary(CmpEq, lane, zero));
            b.when(is_first, |b| b.store(output, total));
        });
        self.b.load(output, ty)
    }

    fn scan(&mut self, combine: BinaryOp, value: Value, is_exclusive: bool) -> Value {
        let (ty, lane, waves) = (self.b.ty(value), self.lane, self.waves);
        let (inputs, outputs) = (self.array("inputs", ty, waves), self.array("outputs", ty, waves));
        let own = in_wave(self.b, GroupOperation::InclusiveScan, combine, value);
        // The last wave may be short, but no wave needs its total.
        let last = self.b.int(Type::U32, WAVE_SIZE - 1);
        self.store_if(lane, last, Address { resource: inputs, index: self.wave }, own);
        self.in_first_wave(|b| {
            let prefix = if rounds(combine, ty) {
                sequential_prefix(b, combine, inputs, ty, lane)
            } else {
                let index = b.binary_int(Min, lane, waves - 2);
                let total = b.load(Address { resource: inputs, index }, ty);
                in_wave(b, GroupOperation::InclusiveScan, combine, total)
            };
            let is_needed = b.binary_int(CmpLt, lane, waves - 1);
            b.when(is_needed, |b| b.store(Address { resource: outputs, index: lane }, prefix));
        });
        let b = &mut *self.b;
        let (is_first_wave, at_least_one) =
            (b.binary_int(CmpEq, self.wave, 0), b.binary_int(Max, self.wave, 1));
        let index = b.binary_int(Sub, at_least_one, 1);
        let prefix = b.load(Address { resource: outputs, index }, ty);
        let combined = b.binary(combine, prefix, own);
        let inclusive = b.select(is_first_wave, own, combined);
        if !is_exclusive {
            return inclusive;
        }
        let (below, identity) =
            (b.binary_int(Sub, lane, 1), b.emit(Op::Const(eval::identity(combine, ty)), ty));
        let before = b.emit(Op::Shuffle { value: inclusive, lane: below }, ty);
        let (first, is_first_lane) =
            (b.select(is_first_wave, identity, prefix), b.binary_int(CmpEq, lane, 0));
        b.select(is_first_lane, first, before)
    }
}

/// Whether the order of combining shows in the result.
fn rounds(combine: BinaryOp, ty: Type) -> bool {
    ty.is_float() && matches!(combine, Add | Mul)
}

fn in_wave(b: &mut Builder, operation: GroupOperation, combine: BinaryOp, value: Value) -> Value {
    b.emit(Op::Collective { level: Level::Wave, operation, combine, value }, b.ty(value))
}

/// The partial result of the wave that has this lane's number, or something that changes no total.
fn gather(b: &mut Builder, combine: BinaryOp, resource: ResourceId, ty: Type, lane: Value) -> Value {
    let waves = b.kernel.wave_count();
    let index = b.binary_int(Min, lane, waves - 1);
    let partial = b.load(Address { resource, index }, ty);
    // A repeat is harmless to `Min` and `Max`, whose identity would not be if all values were NaN.
    if matches!(combine, Min | Max) {
        return partial;
    }
    let (exists, identity) =
        (b.binary_int(CmpLt, lane, waves), b.emit(Op::Const(eval::identity(combine, ty)), ty));
    b.select(exists, partial, identity)
}

/// The steps of the reduction's tree from 512 down to 32, which combine this lane's value of each wave.
fn column(b: &mut Builder, combine: BinaryOp, resource: ResourceId, ty: Type, lane: Value) -> Value {
    let (waves, volume) = (b.kernel.wave_count(), b.kernel.workgroup_volume());
    let load = |wave: u32| {
        let item = b.binary_int(Add, lane, wave * WAVE_SIZE);
        let index = b.binary_int(Min, item, volume - 1);
        (b.load(Address { resource, index }, ty), b.binary_int(CmpLt, item, volume))
    };
    let mut values: Vec<(Value, Value)> = (0..waves).map(load).collect();
    while values.len() > 1 {
        let partners = values.split_off(values.len().next_power_of_two() / 2);
        for ((own, _), (partner, exists)) in values.iter_mut().zip(partners) {
            let combined = b.binary(combine, *own, partner);
            *own = b.select(exists, combined, *own);
        }
    }
    values[0].0
}

/// The totals of the waves up to the one with this lane's number, combined one after another.
fn sequential_prefix(
    b: &mut Builder,
    combine: BinaryOp,
    resource: ResourceId,
    ty: Type,
    lane: Value,
) -> Value {
    let bounds = [1, b.kernel.wave_count() - 1, 1].map(|number| b.int(Type::U32, number));
    let index = b.int(Type::U32, 0);
    let first = b.load(Address { resource, index }, ty);
    b.for_loop(bounds, vec![first], |b, index, carried| {
        let total = b.load(Address { resource, index }, ty);
        let (combined, is_included) = (b.binary(combine, carried[0], total), b.binary(CmpLe, index, lane));
        vec![b.select(is_included, combined, carried[0])]
    })[0]
}
