//! Places, and reading and writing them.

use kernel_ir::{Address, BinaryOp, Op, Type, Value};

use super::layout::{Content, INDEX_OFFSET, Layout};
use super::storage::{Cell, Home, StorageId};
use super::value::{Leaf, Leaves, Pointer, Shape};
use super::{Lowerer, constant};
use crate::Diagnostic;
use crate::types::{Head, Ty};

/// Where a value of type `ty` lies.
#[derive(Clone)]
pub struct Place {
    pub pointer: Pointer,
    /// The length, if `ty` is a slice.
    pub len: Option<Leaf>,
    pub ty: Ty,
}

impl Place {
    pub fn new(pointer: Pointer, ty: Ty) -> Place {
        Place { pointer, len: None, ty }
    }

    /// What the leaves of a reference to a `ty` point at.
    pub fn behind(reference: &[Leaf], ty: Ty) -> Place {
        Place {
            pointer: reference.first().map(Leaf::pointer).unwrap_or_default(),
            len: reference.get(1).cloned(),
            ty,
        }
    }

    pub fn reference(self) -> Leaves {
        [Leaf::Pointer(self.pointer)].into_iter().chain(self.len).collect()
    }
}

impl Lowerer<'_> {
    pub(super) fn field(&mut self, place: &Place, index: usize) -> Place {
        let (offset, ty) = self.program.layout(place.ty).fields[index];
        Place::new(place.pointer.plus(offset), ty)
    }

    /// The number of elements in an array or a slice.
    pub(super) fn len(&self, place: &Place) -> Leaf {
        place.len.clone().unwrap_or_else(|| Leaf::size(self.program.types.array_len(place.ty).unwrap_or(0)))
    }

    /// An element that is known to exist.
    pub(super) fn element(&mut self, place: &Place, index: &Leaf) -> Place {
        let ty = self.program.types.inner(place.ty);
        let stride = self.program.layout(ty).size;
        Place::new(self.advanced(&place.pointer, index, stride), ty)
    }

    pub(super) fn checked_element(&mut self, place: &Place, index: &Leaf) -> Place {
        let len = self.len(place);
        let fits = index.known().zip(len.known()).map(|(index, len)| index < len);
        if fits != Some(true) {
            let (index, len) = (self.value(index, Type::U64), self.value(&len, Type::U64));
            let builder = self.ir();
            let condition = builder.binary(BinaryOp::CmpLt, index, len);
            builder.check(condition, "index out of bounds: the len is {} but the index is {}", &[len, index]);
        }
        let element = self.element(place, index);
        if fits == Some(false) { Place::new(Pointer::default(), element.ty) } else { element }
    }

    /// A field of a tuple or a struct, or an element of an array.
    pub(super) fn part(&mut self, place: &Place, index: usize) -> Place {
        match self.program.types.head(place.ty) {
            Head::Array => self.element(place, &Leaf::size(index as u64)),
            _ => self.field(place, index),
        }
    }

    pub(super) fn follow(&mut self, reference: &Place) -> Place {
        Place::behind(&self.read(reference), self.program.types.inner(reference.ty))
    }

    /// Runs `access` on whichever of its targets `pointer` points into.
    pub(super) fn dispatch(
        &mut self,
        pointer: &Pointer,
        access: &dyn Fn(&mut Self, StorageId) -> Leaves,
    ) -> Leaves {
        self.dispatch_among(&pointer.targets, pointer.selector, access)
    }

    fn dispatch_among(
        &mut self,
        targets: &[StorageId],
        selector: Option<Value>,
        access: &dyn Fn(&mut Self, StorageId) -> Leaves,
    ) -> Leaves {
        let (Some(selector), 2..) = (selector, targets.len()) else {
            return targets.first().map_or(Vec::new(), |&only| access(self, only));
        };
        let (low, high) = targets.split_at(targets.len() / 2);
        let is_low = Leaf::Value(self.ir().binary_int(BinaryOp::CmpLt, selector, high[0].0));
        let [low, high] = [low, high]
            .map(|half| move |this: &mut Self| Ok(this.dispatch_among(half, Some(selector), access)));
        self.branch(&is_low, low, high).unwrap_or_default()
    }

    pub(super) fn read(&mut self, place: &Place) -> Leaves {
        let layout = self.program.layout(place.ty);
        if layout.is_large() {
            let key = self.key();
            if place.pointer.targets.iter().all(|&id| self.storage(id).is_frozen) {
                return vec![Leaf::Pointer(place.pointer.clone())];
            }
            let copy = self.declare(key, place.ty, "");
            self.copy(&copy, place);
            return copy.reference();
        }
        let mut leaves = self.dispatch(&place.pointer, &|this, id| this.load(id, &place.pointer, &layout));
        leaves.resize(layout.slots.len(), Leaf::Undefined);
        leaves
    }

    /// A place that holds a scalar.
    pub(super) fn read_scalar(&mut self, place: &Place) -> Leaf {
        self.read(place).pop().unwrap_or(Leaf::Undefined)
    }

    pub(super) fn write(&mut self, place: &Place, value: &[Leaf]) {
        if !place.pointer.targets.is_empty()
            && place.pointer.targets.iter().all(|&id| self.storage(id).is_frozen)
        {
            return self
                .errors
                .push(Diagnostic::mistake(self.site, "this cannot be assigned to, as it is not mutable"));
        }
        let layout = self.program.layout(place.ty);
        if layout.is_large() {
            return self.copy(place, &Place::behind(value, place.ty));
        }
        self.dispatch(&place.pointer, &|this, id| {
            if !this.storage(id).is_frozen {
                this.store(id, &place.pointer, &layout, value);
            }
            Vec::new()
        });
    }

    fn copy(&mut self, to: &Place, from: &Place) {
        let layout = self.program.layout(to.ty);
        if !layout.is_large() {
            let value = self.read(from);
            self.write(to, &value);
        } else if layout.fields.is_empty() {
            self.for_each_element(to, |this, to, index| {
                let from = this.element(from, index);
                this.copy(to, &from);
            });
        } else {
            for index in 0..layout.fields.len() {
                let (to, from) = (self.field(to, index), self.field(from, index));
                self.copy(&to, &from);
            }
        }
    }

    /// A loop over a large array, whose body sets no cell.
    pub(super) fn for_each_element(&mut self, array: &Place, body: impl FnOnce(&mut Self, &Place, &Leaf)) {
        let [start, end, step] =
            [Leaf::size(0), self.len(array), Leaf::size(1)].map(|leaf| self.value(&leaf, Type::U64));
        let index = self.builder.kernel.new_value(Type::U64);
        self.builder.open();
        let element = self.element(array, &Leaf::Value(index));
        body(self, &element, &Leaf::Value(index));
        let body = self.builder.close(vec![index], Vec::new());
        self.ir().effect(Op::For { start, end, step, init: Vec::new(), body });
    }

    /// The first cell behind `pointer`, unless the storage is in memory. An index at run time puts it there.
    fn first_cell(&mut self, id: StorageId, pointer: &Pointer, layout: &Layout) -> Option<Option<Cell>> {
        let storage = self.storage(id);
        let Home::Cells(first) = storage.home else { return None };
        if pointer.index.is_some() {
            self.move_to_memory(id);
            return None;
        }
        let skipped = storage.layout.slots.partition_point(|slot| slot.offset < pointer.bytes);
        // Past the end only after a failed check.
        Some((skipped + layout.slots.len() <= storage.layout.slots.len()).then_some(first + skipped))
    }

    pub(super) fn address(&mut self, id: StorageId, pointer: &Pointer, ty: Type) -> Address {
        Address { resource: self.resource(id), index: self.index_in(pointer, ty.bytes().into()) }
    }

    fn load(&mut self, id: StorageId, pointer: &Pointer, layout: &Layout) -> Leaves {
        if let Some(first) = self.first_cell(id, pointer, layout) {
            if !self.storage(id).is_live && pointer.targets.len() == 1 && !layout.slots.is_empty() {
                let message = "this reads a temporary after the end of its scope";
                self.errors.push(Diagnostic::new(
                    self.site,
                    message,
                    "make the temporary a `#[device] const`",
                ));
            }
            return first.map_or(Vec::new(), |first| self.cells[first..first + layout.slots.len()].to_vec());
        }
        let slots = layout.slots.iter().map(|slot| match slot.content {
            Content::Scalar(ty) => self.load_scalar(id, &pointer.plus(slot.offset), ty),
            Content::Pointer(ty) => {
                let shape = self.plan.held.get(&(id, ty)).cloned().unwrap_or(Shape::Undefined);
                let parts = shape.types().map(|part| {
                    let leaf = self.load_scalar(id, &pointer.plus(slot.offset + part_offset(part)), part);
                    self.value(&leaf, part)
                });
                shape.rebuild(&mut parts.collect::<Vec<_>>().into_iter())
            }
        });
        slots.collect()
    }

    fn load_scalar(&mut self, id: StorageId, pointer: &Pointer, ty: Type) -> Leaf {
        let (storage, is_fixed) = (self.storage(id), pointer.index.is_none());
        let is_inside = pointer.bytes.saturating_add(ty.bytes().into()) <= storage.layout.size;
        match storage.home {
            Home::Table(_) | Home::Argument(_) if is_fixed && !is_inside => Leaf::Undefined,
            Home::Table(ref bytes) if is_fixed => Leaf::Known(
                ty,
                constant::little_endian(&bytes[pointer.bytes as usize..][..ty.bytes() as usize]),
            ),
            Home::Argument(param) if is_fixed => {
                Leaf::Value(self.ir().emit(Op::KernargLoad { param, offset: pointer.bytes as u32 }, ty))
            }
            _ => {
                let address = self.address(id, pointer, ty);
                let builder = self.ir();
                let value = builder.load(address, if ty == Type::Bool { Type::U8 } else { ty });
                Leaf::Value(if ty == Type::Bool {
                    builder.binary_int(BinaryOp::CmpNe, value, 0)
                } else {
                    value
                })
            }
        }
    }

    fn store(&mut self, id: StorageId, pointer: &Pointer, layout: &Layout, value: &[Leaf]) {
        if let Some(first) = self.first_cell(id, pointer, layout) {
            return first
                .into_iter()
                .flat_map(|first| first..)
                .zip(value)
                .for_each(|(cell, leaf)| self.set(cell, leaf.clone()));
        }
        for (slot, leaf) in layout.slots.iter().zip(value) {
            let mut parts = Vec::new();
            let is_pointer = matches!(slot.content, Content::Pointer(_));
            match slot.content {
                Content::Scalar(Type::Bool) => {
                    let byte = self.convert(leaf, Type::Bool, Type::U8);
                    parts.push(self.value(&byte, Type::U8));
                }
                Content::Scalar(ty) => parts.push(self.value(leaf, ty)),
                Content::Pointer(ty) => {
                    let known = self.plan.held.get(&(id, ty)).cloned().unwrap_or(Shape::Undefined);
                    let shape = known.join(&self.shape(leaf));
                    self.plan.has_changed |= shape != known;
                    self.flatten(leaf, &shape, &mut parts);
                    self.plan.held.insert((id, ty), shape);
                }
            }
            for part in parts {
                let ty = self.builder.ty(part);
                let address = self.address(
                    id,
                    &pointer.plus(slot.offset + if is_pointer { part_offset(ty) } else { 0 }),
                    ty,
                );
                self.ir().store(address, part);
            }
        }
    }
}

/// Where the selector or the index of a pointer lies in its slot.
fn part_offset(part: Type) -> u64 {
    if part == Type::U64 { INDEX_OFFSET } else { 0 }
}
