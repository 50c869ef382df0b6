//! Carries a buffer's cell through a loop as a value, if the loop keeps updating it, as in `c[i] += a[k] * b[k]`.

use kernel_ir::BinaryOp::{CmpLt, Mul};
use kernel_ir::{Address, Block, Builder, Inst, Kernel, Op, Type, Value};

use super::rewrite::rewrite;
use super::trace::{Optimisation, fired};
use crate::analysis::items::accessed_type;
use crate::analysis::loops::is_outside;

/// Tells whether there were any such cells.
pub(super) fn carry_cells(kernel: &mut Kernel) -> bool {
    if !kernel.body.any(&|op| matches!(op, Op::For { body, .. } if updated_cell(kernel, body).is_some())) {
        return false;
    }
    rewrite(kernel, |b, mut inst| {
        let Op::For { start, end, init, body, .. } = &mut inst.op else { return b.keep(inst) };
        let mut stores = Vec::new();
        while let Some((address, ty)) = updated_cell(b.kernel, body) {
            let [first, param, last] = [ty; 3].map(|ty| b.kernel.new_value(ty));
            load_if_inside(b, address, first);
            init.push(first);
            carry(body, address, param);
            inst.results.push(last);
            stores.push((address, last));
            fired(Optimisation::CellCarried);
        }
        let has_run = (!stores.is_empty()).then(|| b.binary(CmpLt, *start, *end));
        b.keep(inst);
        if let Some(has_run) = has_run {
            b.when(has_run, |b| stores.into_iter().for_each(|(address, last)| b.store(address, last)));
        }
    });
    true
}

/// Defines `result` as the cell of a buffer, or as 0 if there is no such cell. It serves a load ahead of its check.
pub(crate) fn load_if_inside(b: &mut Builder, at: Address, result: Value) {
    let ty = b.ty(result);
    let (len, index) = (b.emit(Op::Len(at.resource), Type::U64), b.cast(at.index, Type::U64));
    let cells = b.binary_int(Mul, len, b.kernel.resource(at.resource).element_bytes / ty.bytes());
    let condition = b.binary(CmpLt, index, cells);
    let [then, otherwise] =
        [Op::LoadGlobal(at), Op::Const(0)].map(|op| b.block(Vec::new(), |b, _| vec![b.emit(op, ty)]));
    b.define(Op::If { condition, then, otherwise }, vec![result]);
}

/// A cell that each round stores to, in a buffer of which the loop touches nothing else.
fn updated_cell(kernel: &Kernel, body: &Block) -> Option<(Address, Type)> {
    let stored = |inst: &Inst| match inst.op {
        Op::StoreGlobal(address, value) if is_outside(body, address.index) => {
            Some((address, kernel.ty(value)))
        }
        _ => None,
    };
    let is_alone = |&(address, ty): &(Address, Type)| {
        // Through any of these, another work-item may see the cell between two rounds.
        let prevents = |op: &Op| {
            op.group_level().is_some()
                || op.as_atomic().is_some()
                || matches!(op, Op::Fence(_) | Op::Bulk(_))
                || op.address().is_some_and(|at| at.resource == address.resource)
        };
        body.insts.iter().all(|inst| match inst.op {
            Op::LoadGlobal(at) | Op::StoreGlobal(at, _) if at == address => accessed_type(kernel, inst) == ty,
            _ => !inst.any(&prevents),
        })
    };
    body.insts.iter().filter_map(stored).find(is_alone)
}

/// Replaces a body's accesses to the cell by a new carried value, `param`.
fn carry(body: &mut Block, address: Address, param: Value) {
    let mut current = param;
    body.insts.retain_mut(|inst| {
        match inst.op {
            Op::LoadGlobal(at) if at == address => inst.op = Op::Bitcast(current),
            Op::StoreGlobal(at, value) if at == address => {
                current = value;
                return false;
            }
            _ => {}
        }
        true
    });
    body.params.push(param);
    body.yields.push(current);
}
