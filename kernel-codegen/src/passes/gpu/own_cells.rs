//! Keeps a copy of a shared cell in a register of the only work-item that writes it.
//!
//! Its owner then never loads it, and the other lanes of its wave can get it by a shuffle. A store that nobody
//! loads before the next is dropped.

use kernel_ir::{Address, Backing, BinaryOp, Builder, Inst, Kernel, Op, Resource, Type, Value, WAVE_SIZE};

use crate::analysis::items::{Access, ItemValues};
use crate::passes::rewrite::rewrite;
use crate::passes::trace::{Optimisation, fired};

const NOBODY: u32 = u32::MAX;

/// Gives such arrays a local array of one cell, and tells whether there were any.
pub(super) fn copy_own_cells(kernel: &mut Kernel) -> bool {
    if !kernel.body.any(&|op| matches!(op, Op::LoadGroup(_)))
        || kernel.body.any(&|op| !op.places().is_empty())
    {
        return false;
    }
    let mut values = ItemValues::new(kernel);
    let mut arrays: Vec<Array> = kernel.resources.iter().map(|_| Array::default()).collect();
    let everyone = values.everyone();
    for outermost in &kernel.body.insts {
        values.each_access(outermost, &everyone, &mut |inst, access| {
            let is_by_all = std::ptr::eq(inst, outermost);
            arrays[access.address.resource.index()].note(inst, access, is_by_all, everyone.len());
        });
    }
    // For each load that a register can serve, the exclusive or of that register's lane and the loader's.
    let (mut copies, mut distances) = (vec![None; arrays.len()], vec![None; kernel.types.len()]);
    let body = std::mem::take(&mut kernel.body);
    let mut b = Builder::new(kernel);
    for (array, copy) in arrays.iter().zip(&mut copies) {
        let (Some(ty), false) = (array.ty, array.is_contended) else { continue };
        for load in &array.loads {
            distances[load.result.index()] = array.distance(load);
            if distances[load.result.index()].is_some() && copy.is_none() {
                *copy = Some(declare_copy(&mut b, ty));
            }
        }
    }
    b.insts().extend(body.insts);
    b.finish();
    if copies.iter().all(Option::is_none) {
        return false;
    }
    rewrite(kernel, |b, mut inst| {
        match (&inst.op, inst.op.address().and_then(|address| *copies.get(address.resource.index())?)) {
            (&Op::StoreGroup(_, value), Some(copy)) => b.store(copy, value),
            (Op::LoadGroup(_), Some(copy)) => match distances[inst.result().index()] {
                Some(0) => inst.op = Op::LoadPrivate(copy),
                Some(distance) => {
                    let (ty, own) = (b.ty(inst.result()), b.emit(Op::LaneId, Type::U32));
                    inst.op = Op::Shuffle {
                        value: b.load(copy, ty),
                        lane: b.binary_int(BinaryOp::Xor, own, distance),
                    };
                }
                None => {}
            },
            _ => {}
        }
        b.keep(inst);
    });
    drop_unread_stores(kernel, copies.iter().map(Option::is_some).collect());
    true
}

fn declare_copy(b: &mut Builder, ty: Type) -> Address {
    let (bytes, name) = (ty.bytes(), "own_cell".into());
    let resource = b.kernel.add_resource(Resource {
        name,
        element_bytes: bytes,
        align: bytes,
        backing: Backing::Local { bytes },
    });
    let (copy, zero) = (Address { resource, index: b.int(Type::U32, 0) }, b.emit(Op::Const(0), ty));
    b.store(copy, zero);
    fired(Optimisation::CellInRegister);
    copy
}

/// Drops the outermost stores that are overwritten before any load, to arrays with one writer a cell.
fn drop_unread_stores(kernel: &mut Kernel, has_owners: Vec<bool>) {
    let mut is_unread = has_owners.clone();
    let insts = &mut kernel.body.insts;
    insts.reverse();
    insts.retain(|inst| {
        if let Op::StoreGroup(address, _) = inst.op {
            let array = address.resource.index();
            return !std::mem::replace(&mut is_unread[array], has_owners[array]);
        }
        inst.walk(&mut |inst| {
            if let Op::LoadGroup(address) = inst.op {
                is_unread[address.resource.index()] = false;
            }
        });
        true
    });
    insts.reverse();
}

#[derive(Default)]
struct Array {
    ty: Option<Type>,
    /// Whether a cell may have two writers, or a work-item two cells.
    is_contended: bool,
    /// The cell that each work-item writes, and the work-item that writes each cell.
    cells: Vec<u32>,
    owners: Vec<u32>,
    loads: Vec<Load>,
}

struct Load {
    result: Value,
    cells: Vec<(u32, usize)>,
    is_by_all: bool,
}

impl Array {
    fn note(&mut self, inst: &Inst, access: Access, is_by_all: bool, volume: usize) {
        self.is_contended |= *self.ty.get_or_insert(access.ty) != access.ty;
        match (&inst.op, access.cells) {
            _ if self.is_contended => {}
            (Op::LoadGroup(_), cells) => {
                self.loads.extend(cells.map(|cells| Load { result: inst.result(), cells, is_by_all }))
            }
            (Op::StoreGroup(..), Some(cells)) => {
                self.cells.resize(volume, NOBODY);
                for (item, cell) in cells {
                    if self.owners.len() <= cell {
                        self.owners.resize(cell + volume, NOBODY);
                    }
                    let (own, owner) = (&mut self.cells[item as usize], &mut self.owners[cell]);
                    self.is_contended |= *own != cell as u32 && (*own != NOBODY || *owner != NOBODY);
                    (*own, *owner) = (cell as u32, item);
                }
            }
            _ => self.is_contended = true,
        }
    }

    /// The exclusive or of each loader and its cell's owner, if that is one number and a register can serve.
    fn distance(&self, load: &Load) -> Option<u32> {
        let distance =
            |&(item, cell): &(u32, usize)| self.owners.get(cell).map_or(NOBODY, |owner| owner ^ item);
        let first = distance(load.cells.first()?);
        let can_shuffle = load.is_by_all && first < WAVE_SIZE;
        ((first == 0 || can_shuffle) && load.cells.iter().all(|cell| distance(cell) == first))
            .then_some(first)
    }
}
