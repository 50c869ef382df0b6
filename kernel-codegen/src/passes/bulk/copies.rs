//! Copies of boxes, which a workgroup shares out among its work-items, and barrier objects.

use kernel_ir::BinaryOp::{Add, Div, Mul, Rem};
use kernel_ir::{
    AddrSpace, Address, Backing, Builder, Bulk, BulkKind, Kernel, Level, Native, Op, PtxTarget, Type, Value,
};

use super::window::{Cell, Window, all, in_words};
use super::{Device, Lowering, barrier, cpu, native, offset, scratch, start_of};
use crate::analysis::Defs;

/// What moves at a time, if all is aligned.
const CHUNK_BYTES: u32 = 16;
/// The most chunks that a work-item moves without a loop.
const MOST_AT_ONCE: u32 = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transfer {
    Load,
    /// A load that may go on until the work-item's next arrival at a gate is complete.
    Start,
    Store,
}

/// Saves zeroing the shared arrays whose first use, in the outermost block, is a box load that fills them.
pub(super) fn skip_zeroing(kernel: &mut Kernel, defs: &Defs) {
    let mut is_used = vec![false; kernel.resources.len()];
    for inst in &kernel.body.insts {
        if let Some(Bulk { kind: BulkKind::LoadBox(shape), places, .. }) = inst.op.as_bulk()
            && places[0].resource != places[1].resource
            && let Backing::Shared { bytes, zeroed } =
                &mut kernel.resources[places[0].resource.index()].backing
        {
            let fills = *bytes == shape.bytes() && defs.bits(places[0].index) == Some(0);
            *zeroed &= is_used[places[0].resource.index()] || !fills;
        }
        inst.walk(&mut |inst| inst.op.addresses().for_each(|place| is_used[place.resource.index()] = true));
    }
}

impl Lowering {
    /// Finds the gates and tensor maps that boxes outside pipelines need.
    pub(super) fn plan_boxes(&mut self, kernel: &mut Kernel, ops: &[Bulk]) {
        for bulk in ops {
            match bulk.kind {
                BulkKind::LoadBox(_) | BulkKind::StoreBox(_) => {
                    let Some(map) = self.tensor_map(kernel, bulk) else { continue };
                    self.demand(kernel, bulk, map);
                    if matches!(bulk.kind, BulkKind::LoadBox(_)) && self.load_gate.is_none() {
                        let gate = scratch(kernel, "gate", AddrSpace::Group, Type::U64, 2);
                        self.load_gate =
                            Some([gate, scratch(kernel, "phase", AddrSpace::Private, Type::U64, 1)]);
                    }
                }
                BulkKind::Arrive | BulkKind::Await if self.device.has(PtxTarget::Sm80) => {
                    self.gates
                        .extend(Some(bulk.places[0].resource).filter(|gate| !self.gates.contains(gate)));
                }
                _ => {}
            }
        }
    }

    /// A box load or store, after its first barrier.
    pub(super) fn transfer_box(&self, b: &mut Builder, bulk: &Bulk) {
        let (BulkKind::LoadBox(shape) | BulkKind::StoreBox(shape)) = &bulk.kind else {
            unreachable!("the caller looked")
        };
        let (dense, window) = (bulk.places[0], self.window(bulk.places[1], shape, &bulk.operands));
        match (self.demanded_map(b.kernel, bulk), &bulk.kind, self.load_gate) {
            (Some(map), BulkKind::LoadBox(_), Some([gate, phases])) => {
                let (gate, phases) = (start_of(b, gate), start_of(b, phases));
                let phase = b.load(phases, Type::U64);
                self.load_tensor(b, map, dense, &window, gate, phase);
                await_gate(b, gate, phase, false);
                let next = b.binary_int(Add, phase, 1);
                b.store(phases, next);
            }
            (Some(map), BulkKind::StoreBox(_), _) => self.store_tensor(b, map, dense, &window),
            (_, BulkKind::LoadBox(_), _) => self.copy(b, dense, &window, Transfer::Load),
            _ => self.copy(b, dense, &window, Transfer::Store),
        }
        barrier(b, Level::Workgroup);
    }

    /// An op of a barrier object. Without gates in hardware, a copy is over at once and the wait is a whole barrier.
    pub(super) fn use_gate(&self, b: &mut Builder, Bulk { kind, places, operands }: &Bulk) {
        match (kind, self.device.has(PtxTarget::Sm80)) {
            (BulkKind::StartBox(shape), _) => {
                self.copy(b, places[0], &self.window(places[1], shape, operands), Transfer::Start)
            }
            (BulkKind::Arrive, true) => _ = native(b, Native::ArriveAtGate, places, &[], &[]),
            (BulkKind::Await, true) => await_gate(b, places[0], operands[0], true),
            (BulkKind::Await, false) => barrier(b, Level::Workgroup),
            _ => {}
        }
    }

    /// Copies between a dense box and a window, in chunks if they are aligned and else cell by cell.
    pub(super) fn copy(&self, b: &mut Builder, dense: Address, window: &Window, transfer: Transfer) {
        if self.device == Device::Cpu {
            return cpu::copy(b, Level::Workgroup, dense, window, transfer == Transfer::Store);
        }
        let (line, count) = (window.axes.len() - 1, CHUNK_BYTES / window.ty.bytes());
        if !window.axes[line].size.is_multiple_of(count) {
            return self.copy_by(b, dense, window, transfer, 1);
        }
        let conditions = [self.has_runs(b, window, line, count), self.is_aligned(b, dense, window.ty, count)];
        let is_aligned = all(b, &conditions);
        let by = |count| {
            move |b: &mut Builder| {
                self.copy_by(b, dense, window, transfer, count);
                Vec::new()
            }
        };
        b.if_else(is_aligned, by(count), by(1));
    }

    /// Copies `count` cells at a time. A work-item's few chunks are all on their way before it needs one.
    pub(super) fn copy_by(
        &self,
        b: &mut Builder,
        dense: Address,
        window: &Window,
        transfer: Transfer,
        count: u32,
    ) {
        let (ty, volume, chunks) = (window.ty, b.kernel.workgroup_volume(), window.shape().cells() / count);
        let ends = |b: &mut Builder, number: Value| {
            let first = b.binary_int(Mul, number, count);
            let (mut rest, mut distances) = (first, Vec::new());
            for axis in window.axes.iter().rev() {
                distances.insert(0, b.binary_int(Rem, rest, axis.size));
                rest = b.binary_int(Div, rest, axis.size);
            }
            let near = Cell {
                address: Address { index: b.binary(Add, dense.index, first), ..dense },
                is_inside: None,
            };
            (near, window.cell(b, &distances), distances)
        };
        let copy_all = |b: &mut Builder, pairs: &[(Cell, Cell)]| {
            if transfer == Transfer::Start && count > 1 && self.device.has(PtxTarget::Sm80) {
                return pairs.iter().for_each(|&(near, far)| copy_async(b, near.address, far, ty));
            }
            let oriented = pairs
                .iter()
                .map(|&(near, far)| if transfer == Transfer::Store { (near, far) } else { (far, near) });
            let loaded: Vec<_> = oriented.map(|(from, to)| (from.load(b, ty, count), to)).collect();
            loaded.iter().for_each(|(values, to)| to.store(b, ty, count, values));
        };
        let index = b.emit(Op::LocalIndex, Type::U64);
        let Some((axis, step)) =
            even_step(window, volume * count).filter(|_| count > 1 && chunks <= MOST_AT_ONCE * volume)
        else {
            let bounds = [index, b.int(Type::U64, chunks), b.int(Type::U64, volume)];
            b.for_loop(bounds, Vec::new(), |b, number, _| {
                let (near, far, _) = ends(b, number);
                copy_all(b, &[(near, far)]);
                Vec::new()
            });
            return;
        };
        let (near, far, mut distances) = ends(b, index);
        let own = distances[axis];
        let pair = |round: u32| {
            distances[axis] = b.binary_int(Add, own, round * step);
            let skipped = b.binary_int(Mul, window.axes[axis].stride, round * step);
            let address = Address { index: b.binary(Add, far.address.index, skipped), ..far.address };
            let near = Cell { address: offset(b, near.address, round * volume * count), ..near };
            (near, Cell { address, ..window.cell(b, &distances) })
        };
        let pairs: Vec<(Cell, Cell)> = (0..chunks / volume).map(pair).collect();
        copy_all(b, &pairs);
    }
}

/// The box's first axis of any size, and how far along it `cells` cells lead, if the box is made of such steps.
fn even_step(window: &Window, cells: u32) -> Option<(usize, u32)> {
    let (axis, all) = (window.axes.iter().position(|axis| axis.size > 1)?, window.shape().cells());
    let inner = all / window.axes[axis].size;
    (all.is_multiple_of(cells) && cells.is_multiple_of(inner)).then_some((axis, cells / inner))
}

fn copy_async(b: &mut Builder, to: Address, from: Cell, ty: Type) {
    let (mut source, mut bytes) = (from.address, b.int(Type::U32, CHUNK_BYTES));
    if let Some(is_inside) = from.is_inside {
        let (start, none) = (b.int(Type::U64, 0), b.int(Type::U32, 0));
        (source.index, bytes) = (b.select(is_inside, source.index, start), b.select(is_inside, bytes, none));
    }
    let places = [to, source].map(|place| in_words(b, place, ty));
    native(b, Native::CopyAsync, &places, &[bytes], &[]);
}

/// The parity of the phase with this number.
pub(super) fn parity(b: &mut Builder, phase: Value) -> Value {
    let low = b.cast(phase, Type::U32);
    b.binary_int(Rem, low, 2)
}

pub(super) fn await_gate(b: &mut Builder, gate: Address, phase: Value, polls: bool) {
    let parity = parity(b, phase);
    native(b, Native::AwaitGate { polls }, &[gate], &[parity], &[]);
}
