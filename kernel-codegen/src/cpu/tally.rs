//! Finds the buffers whose atomics a thread may combine before anyone sees them.
//!
//! If a kernel only ever applies one relaxed integer operator to a buffer and ignores the results, then no
//! work-item can tell when that happens. So a thread tallies in a table of its own, with no locked
//! instructions, and merges that into the buffer after a batch of workgroups.

use kernel_ir::{AddrSpace, AtomicOp, AtomicOrder, Kernel, ResourceId, Type};

use super::facts::Facts;
use crate::analysis::use_counts;

/// The largest table, in cells: it should stay in a core's own cache.
const MOST_CELLS: u32 = 1 << 16;

/// A buffer that is only tallied into.
#[derive(Clone, Copy)]
pub struct Tally {
    pub resource: ResourceId,
    pub op: AtomicOp,
    pub ty: Type,
    /// The size of the table.
    pub cells: u32,
    /// Whether every index is below `cells`, however long the buffer is.
    pub bounded: bool,
}

pub fn find(kernel: &Kernel, facts: &Facts) -> Vec<Tally> {
    let uses = use_counts(kernel);
    let mut tallies: Vec<Option<Tally>> = vec![None; kernel.resources.len()];
    let mut refused = vec![false; kernel.resources.len()];
    kernel.body.walk(&mut |inst| {
        inst.op.places().iter().for_each(|place| refused[place.resource.index()] = true);
        let Some(address) = inst.op.address() else { return };
        let id = address.resource.index();
        let update = inst.op.atomic_parts().filter(|&(op, (atomic, value))| {
            let commutes = op.combine().is_some() && kernel.ty(value).is_integer();
            let unseen = atomic.order == AtomicOrder::Relaxed && uses[inst.result().index()] == 0;
            commutes && unseen && atomic.space == AddrSpace::Global
        });
        let Some((op, (_, value))) = update else { return refused[id] = true };
        let (ty, highest) = (kernel.ty(value), facts.range(address.index).hi);
        let tally =
            tallies[id].get_or_insert(Tally { resource: address.resource, op, ty, cells: 1, bounded: true });
        refused[id] |= (tally.op, tally.ty) != (op, ty);
        tally.bounded &= highest < MOST_CELLS.into();
        tally.cells = tally.cells.max((highest + 1).clamp(1, MOST_CELLS.into()) as u32);
    });
    tallies.into_iter().flatten().filter(|tally| !refused[tally.resource.index()]).collect()
}
