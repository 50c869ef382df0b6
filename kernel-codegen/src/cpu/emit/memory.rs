//! What loads and stores share. The index's shape picks a scalar, contiguous vectors with shuffles, or lane by lane.
//!
//! An inactive lane's index is rubbish. It reaches a buffer only for a load that is known to stay inside; the thread's own arrays are read and
//! blended whole, at an address that is clamped into them.

use kernel_ir::BinaryOp::{Add, Min, Mul};
use kernel_ir::{AddrSpace, Address, Op, Type, Value};

use super::Emitter;
use super::arithmetic::Narrow;
use super::scalar::rust_type;
use super::shape::{Affine, Shape, lanes_of, vector_name};
use super::storage::Place;
use super::writer::Text;
use crate::passes::Optimisation;

/// An access by one vector of work-items.
#[derive(Clone)]
pub struct Access {
    pub place: Place,
    /// A `u64`.
    pub index: Shape,
    pub ty: Type,
    pub mask: Shape,
    /// Whether some lane is known to use the index.
    pub certain: bool,
    /// Whether the index is computed from ids alone, so that neighbours are likely to be near each other.
    pub follows_ids: bool,
    /// The greatest index that an active lane may have.
    pub highest: i128,
}

impl Access {
    /// A pointer to the `ty` at `index`.
    pub fn cell(&self, ty: Type, index: &str) -> String {
        format!("({} as *mut {}).wrapping_add({index} as usize)", self.place.pointer, rust_type(ty))
    }

    /// The vector type that moves the bits.
    pub fn bits(&self) -> Type {
        lanes_of(self.ty).unsigned()
    }

    pub fn at(&self, index: &Shape) -> Access {
        Access { index: index.clone(), ..self.clone() }
    }
}

impl Emitter<'_> {
    pub(super) fn access(&mut self, address: Address, ty: Type, copy: usize) -> Access {
        let (index_ty, id) = (self.kernel.ty(address.index), address.resource);
        let (index, lanes) = (self.shape(address.index, copy), self.lanes(address.index));
        let mut index = self.cast(&index, index_ty, lanes, Type::U64, lanes);
        let place = if self.is_private(address) {
            // A cell's work-items are neighbours, so that a uniform index gives a contiguous access.
            let (items, item) = self.local_layout(id, copy);
            let narrow = Narrow { operands: false, result: true };
            index = self.binary(Mul, Type::U64, &index, &Shape::int(Type::U64, items), narrow);
            index = self.binary(Add, Type::U64, &item, &index, narrow);
            self.place(id, items)
        } else {
            self.place(id, 1)
        };
        let mask = self.masks[copy].clone();
        // Control gets here only if some lane of some vector is active.
        let is_common =
            self.shapes_of(address.index).iter().all(|other| *other == index) && index.scalar().is_some();
        let certain = self.masks.len() == 1 || is_common || self.any(std::slice::from_ref(&mask)).is_none();
        let follows_ids = matches!(index, Shape::Vector(_)) && self.follows_ids(address.index, copy, &mut 24);

        let highest = if self.is_private(address) { i128::MAX } else { self.facts.range(address.index).hi };
        Access { place, index, ty, mask, certain, follows_ids, highest }
    }

    pub(super) fn is_private(&self, address: Address) -> bool {
        self.kernel.resource(address.resource).space() == AddrSpace::Private
    }

    fn follows_ids(&self, value: Value, copy: usize, budget: &mut u32) -> bool {
        if !matches!(self.shape_ref(value, copy), Shape::Vector(_) | Shape::Mask(_)) {
            return true;
        }
        let scrambles = |op: &Op| matches!(op, Op::Xor(..)) || !op.is_pure();
        let Some(op) = self.definitions[value.index()].as_ref().filter(|op| *budget > 0 && !scrambles(op))
        else {
            return false;
        };
        *budget -= 1;
        let mut follows = true;
        op.for_each_operand(|operand| follows = follows && self.follows_ids(operand, copy, budget));
        follows
    }

    /// The number of cells in the memory of an access, if that is a buffer or an array.
    pub(super) fn cells(&mut self, access: &Access) -> Option<Text> {
        let cell = u64::from(access.ty.bytes());
        match (&access.place.buffer_bytes, access.place.fixed_bytes) {
            (Some(bytes), _) => Some(self.hoist(format!("{bytes}/{cell}"))),
            (_, bytes) => Some((bytes? / cell).to_string().into()),
        }
    }

    /// Evaluates `expression`, which may need statements, in a scope of its own.
    pub(super) fn scoped(&mut self, expression: impl FnOnce(&mut Self) -> String) -> String {
        self.out.open();
        let value = expression(self);
        format!("{{{}{value}}}", self.out.close())
    }

    /// Like [`scoped`](Self::scoped), for a path that seldom runs.
    pub(super) fn rarely(&mut self, expression: impl FnOnce(&mut Self) -> String) -> String {
        let outer = (self.cost, std::mem::replace(&mut self.cold, true));
        let text = self.scoped(expression);
        (self.cost, self.cold) = outer;
        text
    }

    /// The mask of a loop over the active lanes.
    pub(super) fn lane_by_lane(&mut self, access: &Access) -> String {
        self.count_lane_by_lane();
        let mask = self.mask(&access.mask);
        if self.cold && access.mask.is_true() { format!("Mask::opaque({mask})") } else { mask }
    }

    /// Adapts something that only writes statements to [`scoped`](Self::scoped).
    pub(super) fn statement(&mut self, write: impl FnOnce(&mut Self)) -> String {
        write(self);
        String::new()
    }

    /// A pointer to a chunk's first cell.
    pub(super) fn chunk_start(&mut self, access: &Access, index: &Affine, row: i64, offset: i64) -> String {
        let mut start = self.scalar_with(Add, Type::U64, &index.base, offset);
        if let Some((stride, _)) = &index.rows {
            let rows = self.scalar_with(Mul, Type::U64, stride, row);
            start = self.scalar_binary(Add, Type::U64, &start, &rows);
        }
        if let Some(bytes) = access.place.own_bytes.filter(|_| !access.mask.is_true()) {
            let (cells, width) = (bytes / u64::from(access.ty.bytes()), self.width);
            let shifted = self.scalar_with(Add, Type::U64, &start, width);
            let clamped = self.scalar_with(Min, Type::U64, &shifted, cells + u64::from(width));
            start = self.scalar_with(Add, Type::U64, &clamped, -i64::from(width));
        }
        access.cell(access.ty.unsigned(), &start.text)
    }

    /// The lanes in the order that a run-time flip gives them.
    pub(super) fn flipped(&mut self, vector: String, lanes: Type, index: &Affine) -> String {
        let Some(flip) = &index.flip else { return vector };
        self.applied.push(Optimisation::LanesFlipped);
        let order = self.table(Type::U32, 0..self.width.into());
        format!("{}::permute({vector},U32::xor({order},U32::splat({flip})))", vector_name(lanes))
    }
}
