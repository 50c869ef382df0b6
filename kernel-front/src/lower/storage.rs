//! What pointers point into: variables, temporaries, parameters, shared memory and tables.

use std::rc::Rc;

use kernel_ir::{Backing, Op, Resource, ResourceId};

use super::layout::Layout;
use super::memory::Place;
use super::value::{Leaf, Leaves, Pointer};
use super::{Lowerer, constant};
use crate::Site;
use crate::types::{Head, Ty};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StorageId(pub u32);

/// One leaf of a variable that is not in memory.
pub type Cell = usize;

pub struct Storage {
    /// Empty for what the user has not named.
    pub name: String,
    /// For a buffer, the element.
    pub ty: Ty,
    pub layout: Rc<Layout>,
    pub site: Site,
    pub home: Home,
    /// Whether it cannot change, so that a large value read from it needs no copy.
    pub is_frozen: bool,
    /// Whether it is in scope. Only then do its cells outlive a branch or a loop.
    pub is_live: bool,
    /// Made on first use.
    pub resource: Option<ResourceId>,
}

#[derive(Clone)]
pub enum Home {
    /// In cells, from this one on, until it is found to be indexed at run time.
    Cells(Cell),
    Local,
    Shared,
    /// The shared memory of a pipeline or a barrier object, which starts as anything.
    Stages,
    Buffer(u32),
    Argument(u32),
    Table(Rc<[u8]>),
}

impl Lowerer<'_> {
    pub(super) fn storage(&mut self, id: StorageId) -> &mut Storage {
        &mut self.plan.storages[id.0 as usize]
    }

    fn add_storage(&mut self, ty: Ty, home: Home) -> StorageId {
        let (layout, site, is_frozen) = (self.program.layout(ty), self.site, matches!(home, Home::Table(_)));
        let storage =
            Storage { name: String::new(), ty, layout, site, home, is_frozen, is_live: true, resource: None };
        self.plan.storages.push(storage);
        StorageId(self.plan.storages.len() as u32 - 1)
    }

    /// The storage that this point of the program has in every pass: `home`, or else this many cells.
    pub(super) fn allocate(&mut self, key: u32, ty: Ty, home: Result<Home, usize>) -> StorageId {
        let ty = self.program.types.resolve(ty);
        let id = self.plan.allocated.get(&(key, ty)).copied().unwrap_or_else(|| {
            let (first, count) = (self.plan.owners.len(), *home.as_ref().err().unwrap_or(&0));
            let id = self.add_storage(ty, home.unwrap_or(Home::Cells(first)));
            self.plan.owners.resize(first + count, id);
            self.cells.resize(first + count, Leaf::Undefined);
            self.plan.allocated.insert((key, ty), id);
            id
        });
        let storage = self.storage(id);
        (storage.is_live, storage.is_frozen) = (true, false);
        id
    }

    /// Storage of the work-item for a `ty`, without a value yet.
    pub(super) fn declare(&mut self, key: u32, ty: Ty, name: &str) -> Place {
        let layout = self.program.layout(ty);
        let id =
            self.allocate(key, ty, if layout.is_large() { Ok(Home::Local) } else { Err(layout.slots.len()) });
        self.adopt(id, name);
        if matches!(self.storage(id).home, Home::Local) {
            // Back ends hold a tile in the way that suits its uses, so tiles with other uses must not share it.
            let ty = self.plan.storages[id.0 as usize].ty;
            let spare = self.spare.iter().position(|spare| spare.0 == ty && !layout.has_tiles);
            self.storage(id).resource = spare.map(|at| self.spare.swap_remove(at).1);
            self.arrays.push(id);
        }
        self.renew(id);
        Place::new(Pointer::to(id), ty)
    }

    /// Gives a storage to the innermost scope.
    fn adopt(&mut self, id: StorageId, name: &str) {
        if name.is_empty() {
            return self.temporaries.push(id);
        }
        self.variables.push(id);
        if !self.call.is_builtin && self.storage(id).name != name {
            self.storage(id).name = name.into();
        }
    }

    /// Makes the next pass keep a variable in memory, where it can be addressed at run time.
    pub(super) fn move_to_memory(&mut self, id: StorageId) {
        if matches!(self.storage(id).home, Home::Cells(_)) {
            self.storage(id).home = Home::Local;
            self.plan.has_changed = true;
        }
    }

    /// Says that nothing in a local array is needed any more.
    pub(super) fn renew(&mut self, id: StorageId) {
        if matches!(self.storage(id).home, Home::Local) {
            let resource = self.resource(id);
            self.ir().effect(Op::Declare(resource));
        }
    }

    /// A variable, or without a name a temporary, that holds `value`.
    pub(super) fn define(&mut self, value: Leaves, ty: Ty, name: &str, is_mutable: bool) -> Place {
        let (key, layout, ty) = (self.key(), self.program.layout(ty), self.program.types.resolve(ty));
        if layout.is_large() {
            let pointer = value[0].pointer();
            if let Some(id) = pointer.fixed() {
                // What is not frozen was made for this value alone.
                let storage = self.storage(id);
                if !storage.is_frozen {
                    storage.is_frozen = !is_mutable;
                    self.adopt(id, name);
                    return Place::new(pointer, ty);
                } else if !is_mutable {
                    return Place::new(pointer, ty);
                }
            }
        } else if !is_mutable {
            // Rust lets a reference to a constant temporary outlive its function.
            let id = self.plan.allocated.get(&(key, ty)).copied();
            let wants_table =
                name.is_empty() || id.is_some_and(|id| matches!(self.storage(id).home, Home::Local));
            if let Some(bytes) = wants_table.then(|| constant::encode(&layout, &value)).flatten() {
                return self.table(bytes.into(), ty, name);
            }
        }
        let place = self.declare(key, ty, name);
        self.write(&place, &value);
        self.storage(place.pointer.targets[0]).is_frozen = !is_mutable;
        place
    }

    pub(super) fn table(&mut self, bytes: Rc<[u8]>, ty: Ty, name: &str) -> Place {
        let key = (bytes.clone(), self.program.types.resolve(ty));
        let id = self.plan.tables.get(&key).copied().unwrap_or_else(|| {
            let id = self.add_storage(key.1, Home::Table(bytes));
            self.storage(id).name = name.into();
            self.plan.tables.insert(key, id);
            id
        });
        Place::new(Pointer::to(id), ty)
    }

    pub(super) fn resource(&mut self, id: StorageId) -> ResourceId {
        let storage = &self.plan.storages[id.0 as usize];
        if let Some(resource) = storage.resource {
            return resource;
        }
        let bytes = storage.layout.size.min(u32::MAX.into()) as u32;
        let backing = match &storage.home {
            Home::Cells(_) | Home::Local => Backing::Local { bytes },
            Home::Shared => Backing::Shared { bytes, zeroed: true },
            Home::Stages => Backing::Shared { bytes, zeroed: false },
            Home::Buffer(param) => Backing::Buffer { param: *param, writable: !storage.is_frozen },
            Home::Argument(param) => Backing::Argument { param: *param },
            Home::Table(bytes) => Backing::Table(bytes.to_vec()),
        };
        let mut element = storage.ty;
        while !matches!(storage.home, Home::Buffer(_)) && self.program.types.head(element) == Head::Array {
            element = self.program.types.inner(element);
        }
        let name = match (&*storage.name, &storage.home) {
            ("", Home::Shared | Home::Stages) => "shared",
            ("", Home::Table(_)) => "table",
            ("", _) => "temporary",
            (name, _) => name,
        };
        let (element_bytes, align) =
            (self.program.layout(element).size as u32, storage.layout.scalar_align as u32);
        let resource =
            self.builder.kernel.add_resource(Resource { name: name.into(), element_bytes, align, backing });
        *self.storage(id).resource.insert(resource)
    }

    /// Ends the scope of the variables that were declared since `mark`.
    pub(super) fn end_variables(&mut self, mark: usize) {
        for id in self.variables.drain(mark..) {
            self.plan.storages[id.0 as usize].is_live = false;
        }
    }

    /// Runs `lower`, and ends the scope of all that it declares.
    pub(super) fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let (variables, temporaries) = (self.variables.len(), self.temporaries.len());
        let result = lower(self);
        self.end_variables(variables);
        for id in self.temporaries.drain(temporaries..) {
            self.plan.storages[id.0 as usize].is_live = false;
        }
        result
    }

    /// Runs `lower`, whose value holds no local array. Later ones then reuse the memory of those that it
    /// declares, unless an exit may have taken one along.
    pub(super) fn recycling<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let (arrays, exits) = (self.arrays.len(), self.exits.len());
        let result = lower(self);
        if self.exits.len() == exits {
            let storages = self.arrays.drain(arrays..).map(|id| &self.plan.storages[id.0 as usize]);
            self.spare.extend(storages.filter_map(|storage| Some((storage.ty, storage.resource?))));
        }
        result
    }

    pub(super) fn set(&mut self, cell: Cell, leaf: Leaf) {
        if let Leaf::Value(value) = leaf {
            self.names.push((value, cell));
        }
        let old = std::mem::replace(&mut self.cells[cell], leaf);
        self.journal.push((cell, old));
    }

    pub(super) fn is_live(&self, cell: Cell) -> bool {
        let owner = &self.plan.storages[self.plan.owners[cell].0 as usize];
        owner.is_live && matches!(owner.home, Home::Cells(_))
    }

    /// Takes back what was set since the journal had `mark` entries, and gives each live cell's last leaf.
    pub(super) fn undo(&mut self, mark: usize) -> Vec<(Cell, Leaf)> {
        let mut writes = Vec::new();
        for (cell, old) in self.journal.split_off(mark).into_iter().rev() {
            let new = std::mem::replace(&mut self.cells[cell], old);
            if self.is_live(cell) {
                writes.push((cell, new));
            }
        }
        writes.sort_by_key(|write| write.0);
        writes.dedup_by_key(|write| write.0);
        writes
    }

    /// The name of a cell, such as `ray.origin.x`; `None` if its variable has none.
    pub(super) fn cell_name(&mut self, cell: Cell) -> Option<String> {
        let owner = &self.plan.storages[self.plan.owners[cell].0 as usize];
        let (Home::Cells(first), false) = (&owner.home, owner.name.is_empty()) else { return None };
        let (mut name, mut ty, mut offset) =
            (owner.name.clone(), owner.ty, owner.layout.slots[cell - first].offset);
        loop {
            let (layout, inner) = (self.program.layout(ty), self.program.types.inner(ty));
            match self.program.types.head(ty) {
                Head::Reference => return Some(name + ".len()"),
                Head::Array => {
                    let stride = self.program.layout(inner).size;
                    name += &format!("[{}]", offset / stride);
                    (ty, offset) = (inner, offset % stride);
                }
                _ if layout.fields.is_empty() || self.program.builtin_name(ty) == "Option" => {
                    return Some(name);
                }
                _ => {
                    let index = layout.fields.iter().rposition(|field| field.0 <= offset)?;
                    name = format!("{name}.{}", self.program.fields(ty)[index].0);
                    (ty, offset) = (layout.fields[index].1, offset - layout.fields[index].0);
                }
            }
        }
    }
}
