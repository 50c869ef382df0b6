//! Reusing the value last loaded from or stored to an address.
//!
//! A load is only ever dropped, never repeated, so a racing index that passed its check stays the index used.

use kernel_ir::{AddrSpace, Address, Inst, Kernel, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::{Folder, Home, Optimisation, fired};

pub(super) struct Memory {
    /// For each resource, a number that grows whenever its cells may change.
    versions: Vec<u32>,
    /// The resources that other work-items can write.
    common: Vec<usize>,
    cells: FxHashMap<(Address, Type), Cell>,
}

#[derive(Clone, Copy)]
struct Cell {
    value: Value,
    version: u32,
    /// The scope of the access: the cell holds the value only on paths through it.
    scope: Home,
}

impl Memory {
    pub fn new(kernel: &Kernel) -> Memory {
        let is_common = |&index: &usize| {
            let resource = &kernel.resources[index];
            resource.is_writable() && resource.space() != AddrSpace::Private
        };
        let common = (0..kernel.resources.len()).filter(is_common).collect();
        Memory { versions: vec![0; kernel.resources.len()], common, cells: FxHashMap::default() }
    }

    /// Forgets what an earlier round of the loop may have changed.
    pub fn enter_loop(&mut self, inst: &Inst) {
        inst.walk(&mut |inst| self.clobber(&inst.op));
    }

    fn clobber(&mut self, op: &Op) {
        match op {
            Op::Declare(resource) => self.versions[resource.index()] += 1,
            Op::Bulk(bulk) if bulk.kind.has_effect() => {
                let places = bulk.places.iter().map(|place| place.resource.index());
                places.chain(self.common.iter().copied()).for_each(|resource| self.versions[resource] += 1);
            }
            // Even a relaxed atomic counts, since a fence in another work-item may pair with it.
            _ if matches!(op, Op::Barrier(_) | Op::Fence(_)) || op.as_atomic().is_some() => {
                self.common.iter().for_each(|&resource| self.versions[resource] += 1);
            }
            _ => {
                if let Some(address) = op.written() {
                    self.versions[address.resource.index()] += 1;
                }
            }
        }
    }
}

impl Folder<'_> {
    /// Appends an op that is neither pure nor control flow, and binds its old results.
    pub(super) fn effect(&mut self, op: Op, old: &[Value]) {
        if let Some(address) = op.as_load() {
            let ty = self.source.ty(old[0]);
            let value = self.recall(address, ty).unwrap_or_else(|| {
                let value = self.opaque(ty);
                self.push(op, vec![value]);
                self.remember(address, value);
                value
            });
            return self.bind(old, &[value]);
        }
        self.memory.clobber(&op);
        if let Some((address, value)) = op.as_store() {
            self.remember(address, value);
        }
        let results = self.declare(old);
        self.push(op, results);
    }

    fn recall(&mut self, address: Address, ty: Type) -> Option<Value> {
        if let kernel_ir::Backing::Table(bytes) = &self.source.resource(address.resource).backing
            && let Some(index) = self.facts.defs.bits(address.index)
        {
            let cell = bytes.chunks_exact(ty.bytes() as usize).nth(index.try_into().ok()?)?;
            fired(Optimisation::ConstantFolded);
            return Some(
                self.constant(ty, cell.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))),
            );
        }
        let Cell { value, version, scope } = *self.memory.cells.get(&(address, ty))?;
        let is_open = self.scopes.get(scope.depth).is_some_and(|open| open.serial == scope.serial);
        (is_open && version == self.memory.versions[address.resource.index()]).then(|| {
            fired(Optimisation::LoadShared);
            value
        })
    }

    fn remember(&mut self, address: Address, value: Value) {
        let depth = self.scopes.len() - 1;
        let scope = Home { depth, serial: self.scopes[depth].serial };
        let version = self.memory.versions[address.resource.index()];
        self.memory.cells.insert((address, self.ty(value)), Cell { value, version, scope });
    }
}
