//! Hooks for whatever watches a run: the checker, and tests of what the analyses claim.

use std::ops::ControlFlow;

use super::{Lanes, Wave};
use crate::{Atomic, Inst, ResourceId, Type, Value};

/// Receives the events of a run, in the order in which they happen.
#[allow(unused_variables)]
pub trait Observer {
    /// Whether to call [`defined`](Self::defined) and [`executing`](Self::executing). Asked once a run.
    fn follows_instructions(&self) -> bool {
        true
    }

    /// The workgroup with this flat index starts.
    fn workgroup_started(&mut self, workgroup: u64) {}

    /// All waves of the workgroup have ended.
    fn workgroup_ended(&mut self, workgroup: u64) {}

    /// The wave's active lanes are about to run `inst`.
    fn executing(&mut self, wave: &Wave, inst: &Inst) {}

    /// `value`, a result of `inst` or a parameter of its block, is now set in the wave's active lanes.
    fn defined(&mut self, wave: &Wave, inst: &Inst, value: Value) {}

    /// The wave's active lanes have accessed memory, from the lowest up. `Break` ends the run.
    fn accessed(&mut self, wave: &Wave, access: &Access) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// The wave has run `inst`, a fence or a wave's barrier. A workgroup's barrier is reported once, with
    /// any of its waves, when all have arrived. So is a bulk op that orders memory, starts a copy or waits for
    /// one; if it stands between two barriers, then before and after its accesses.
    fn synchronised(&mut self, wave: &Wave, inst: &Inst) {}
}

/// One load, store or atomic op of a wave. Only the entries of active lanes mean anything.
pub struct Access<'a> {
    /// The instruction.
    pub inst: &'a Inst,
    /// The memory.
    pub resource: ResourceId,
    /// Its size.
    pub resource_bytes: u64,
    /// The type of the scalars.
    pub ty: Type,
    /// Set for an atomic op.
    pub atomic: Option<Atomic>,
    /// The lanes that wrote; a compare-exchange that fails only reads.
    pub wrote: u32,
    /// The index of each lane's scalar.
    pub indices: &'a Lanes,
    /// What each lane found there.
    pub before: &'a Lanes,
    /// What each lane that wrote left there.
    pub after: &'a Lanes,
}
