//! Atomics. A workgroup has one thread, so only those on buffers need the CPU's own.

use std::ops::Range;

use kernel_ir::BinaryOp::{self, Add, And, Or, Xor};
use kernel_ir::{AddrSpace, Atomic, AtomicOrder, Op, Type, Value, eval};

use super::arithmetic::Narrow;
use super::control::{Carry, carry_of};
use super::memory::Access;
use super::shape::{Scalar, Shape, vector_name};
use super::storage::Place;
use super::writer::{Text, emit};
use super::{Emitter, scalar};
use crate::cpu::tally::Tally;
use crate::passes::{Optimisation, fired};

/// What an atomic op does to its cell.
#[derive(Clone, Copy)]
enum Update {
    Combine(BinaryOp),
    Swap,
    CompareExchange,
    Load,
    Store,
}

/// A thread's table for a [`Tally`].
#[derive(Clone)]
pub struct Table {
    place: Place,
    /// Whether this batch of workgroups uses it.
    in_use: Text,
}

impl Emitter<'_> {
    /// Sets a tally's table up, and returns the statement that merges it into the buffer.
    pub(super) fn open_tally(&mut self, tally: &Tally) -> String {
        let Tally { resource, ty, cells, bounded, .. } = *tally;
        fired(Optimisation::Tallied);
        let op = tally.op.combine().expect("a tally's operator combines");
        let (place, buffer) =
            (self.allocate(u64::from(cells * ty.bytes()), ty.bytes()), self.place(resource, 1));
        let (len, size) = (self.len(resource), self.kernel.resource(resource).element_bytes / ty.bytes());
        let limit = if bounded { cells.into() } else { u64::MAX };
        let reach = self.hoist(format!("u64::min({len}*{size},{limit})"));
        // Clearing and merging the table must cost less than the atomics that it saves.
        let items = self.kernel.workgroup_volume();
        let in_use =
            self.hoist(format!("{reach}<={cells}&&{reach}<=u64::saturating_mul(end-first,{})", 8 * items));
        let access = |place| Access {
            place,
            index: Shape::int(Type::U64, 0),
            ty,
            mask: Shape::truth(true),
            certain: true,
            follows_ids: false,
            highest: 0,
        };
        let (own, shared) = (access(place.clone()).cell(ty, "i"), access(buffer).cell(ty, "i"));
        let identity = scalar::literal(ty, eval::identity(op, ty));
        self.frame.prologue += &format!("if {in_use}{{for i in 0..{reach}{{*{own}={identity}}}}}\n");
        let merge = locked(Update::Combine(op), ty, &shared, &["total".into()], AtomicOrder::Relaxed);
        let statement = format!(
            "if {in_use}{{for i in 0..{reach}{{let total=*{own};if total!={identity}{{{merge};}}}}}}"
        );
        self.tables.insert(resource, Table { place, in_use });
        statement
    }

    /// Writes an integer update if each vector's lanes agree on the cell, and so can combine their operands first.
    /// Returns the old values, which are none unless `is_used`.
    pub(super) fn atomic_for_all(
        &mut self,
        op: &Op,
        atomic: Atomic,
        ty: Type,
        is_used: bool,
    ) -> Option<Vec<Shape>> {
        let (op, (_, value)) = op.atomic_parts().filter(|_| self.width > 1 && ty.is_integer())?;
        let (op, copies) = (op.combine().filter(|_| atomic.space != AddrSpace::Private)?, self.masks.len());
        let together = match carry_of(&self.shapes_of(atomic.address.index)) {
            Carry::Shared => copies,
            Carry::Scalars => 1,
            Carry::Vectors => return None,
        };
        let combine = |first| self.combine(op, atomic, value, is_used, first..first + together);
        Some((0..copies).step_by(together).flat_map(combine).collect())
    }

    fn combine(
        &mut self,
        op: BinaryOp,
        atomic: Atomic,
        value: Value,
        is_used: bool,
        copies: Range<usize>,
    ) -> Vec<Shape> {
        let (ty, masks) = (self.kernel.ty(value), self.masks[copies.clone()].to_vec());
        self.applied.push(Optimisation::LanesCombined);
        let (name, total) = (vector_name(ty), self.out.name());
        emit!(self, "let mut {total}={};", scalar::literal(ty, eval::identity(op, ty)));
        let mut befores = Vec::new();
        for (copy, mask) in copies.clone().zip(&masks) {
            let (operand, mask) = (self.shape(value, copy), self.mask(mask));
            if op == Add && !is_used {
                let values = self.vector(&operand, ty, ty);
                let sum = format!("{name}::sum({name}::select({mask},{values},{name}::splat(0)))");
                emit!(self, "{total}={ty}::wrapping_add({total},{sum});");
            } else {
                let step = format!(
                    "let(a,b)=({total},{});{total}={};a",
                    self.lane(&operand, ty),
                    scalar::binary(op, ty, "a", "b")
                );
                befores.push(
                    self.out
                        .evaluate(format_args!("{name}::per_lane({mask},#[inline(always)]|l|{{{step}}})")),
                );
            }
        }
        let access = self.access(atomic.address, ty, copies.start);
        if access.place.own_bytes.is_none() {
            self.count_combined(copies.len());
        }
        // What is left is the update of one work-item.
        let any = self.any(&masks).unwrap_or("true".into());
        let width = std::mem::replace(&mut self.width, 1);
        let update = self.scoped(|this| {
            let operands = [Shape::Scalar(Scalar::named(total))];
            let old = this.tally_or_update(Update::Combine(op), &access, &operands, atomic, is_used);
            old.map_or("0".into(), |old| this.lane(&old, ty))
        });
        self.width = width;
        let old = Shape::Scalar(Scalar::named(self.out.evaluate(format_args!("if {any}{update}else{{0}}"))));
        let olds = befores.into_iter().filter(|_| is_used);
        olds.map(|before| self.binary(op, ty, &old, &Shape::opaque(before, ty), Narrow::NEITHER)).collect()
    }

    /// Returns the old values, if `is_used`.
    pub(super) fn atomic(
        &mut self,
        op: &Op,
        atomic: Atomic,
        ty: Type,
        is_used: bool,
        copy: usize,
    ) -> Option<Shape> {
        let (update, operands) = match *op {
            Op::AtomicCompareExchange { expected, new, .. } => (Update::CompareExchange, vec![expected, new]),
            Op::AtomicLoad(_) => (Update::Load, Vec::new()),
            Op::AtomicStore(_, value) => (Update::Store, vec![value]),
            _ => op
                .atomic_parts()
                .map(|(op, (_, value))| (op.combine().map_or(Update::Swap, Update::Combine), vec![value]))?,
        };
        let operands: Vec<Shape> = operands.iter().map(|&value| self.shape(value, copy)).collect();
        let access = self.access(atomic.address, ty, copy);
        self.tally_or_update(update, &access, &operands, atomic, is_used)
    }

    fn tally_or_update(
        &mut self,
        update: Update,
        access: &Access,
        operands: &[Shape],
        atomic: Atomic,
        is_used: bool,
    ) -> Option<Shape> {
        let Some(Table { place, in_use }) = self.tables.get(&atomic.address.resource).cloned() else {
            return self.update(update, access, operands, atomic.order, is_used);
        };
        let [direct, tallied] = [access.place.clone(), place].map(|place| {
            self.out.open();
            self.update(update, &Access { place, ..access.clone() }, operands, atomic.order, false);
            self.out.close()
        });
        emit!(self, "if {in_use}{{{tallied}}}else{{{direct}}}");
        None
    }

    fn update(
        &mut self,
        update: Update,
        access: &Access,
        operands: &[Shape],
        order: AtomicOrder,
        is_used: bool,
    ) -> Option<Shape> {
        let (ty, is_own) = (access.ty, access.place.own_bytes.is_some());
        let apply = |index: &str, operands: &[String]| {
            let cell = access.cell(ty, index);
            if is_own {
                plain(update, ty, &cell, operands)
            } else {
                locked(update, ty, &cell, operands, order)
            }
        };
        if self.width == 1 {
            let operands: Vec<String> = operands.iter().map(|shape| self.lane(shape, ty)).collect();
            let text = apply(&self.lane(&access.index, Type::U64), &operands);
            return Some(Shape::Scalar(Scalar::named(self.out.evaluate(format_args!("{text}")))));
        }
        match (update, &access.index) {
            (Update::Combine(op), Shape::Affine(index)) if is_own && index.counts_up() => {
                let old = self.load(access);
                let new = self.binary(op, ty, &old, &operands[0], Narrow::NEITHER);
                self.store(access, &new);
                Some(old)
            }
            _ => {
                let operands: Vec<String> = operands.iter().map(|shape| self.lane(shape, ty)).collect();
                let (text, mask) =
                    (apply(&self.lane(&access.index, Type::U64), &operands), self.lane_by_lane(access));
                if !is_used {
                    emit!(self, "Mask::for_each({mask},#[inline(always)]|l|{{{text};}});");
                    return None;
                }
                let olds = format_args!("{}::per_lane({mask},#[inline(always)]|l|{text})", vector_name(ty));
                Some(Shape::opaque(self.out.evaluate(olds), ty))
            }
        }
    }
}

/// An update of a cell that no other thread uses.
fn plain(update: Update, ty: Type, cell: &str, operands: &[String]) -> String {
    let bits = |text: &str| scalar::bitcast(ty, ty.unsigned(), text);
    let new = match update {
        Update::Load => return format!("(*{cell})"),
        Update::Combine(op) => scalar::binary(op, ty, "old", "new"),
        Update::Swap | Update::Store => "new".into(),
        Update::CompareExchange => format!("if {}=={}{{new}}else{{old}}", bits("old"), bits(&operands[0])),
    };
    format!("({{let(cell,new)=({cell},{});let old=*cell;*cell={new};old}})", operands[operands.len() - 1])
}

/// An update of a cell in a buffer.
fn locked(update: Update, ty: Type, cell: &str, operands: &[String], order: AtomicOrder) -> String {
    let unsigned = ty.unsigned();
    let bits = |text: &str| scalar::bitcast(ty, unsigned, text);
    let atomic = format!("Atomic{}::from_ptr({cell} as *mut {unsigned})", vector_name(unsigned));
    let acquire = if order.acquires() { "Acquire" } else { "Relaxed" };
    let release = if order.releases() { "Release" } else { "Relaxed" };
    let old = match update {
        Update::Load => format!("{atomic}.load({acquire})"),
        Update::Store => return format!("{atomic}.store({},{release})", bits(&operands[0])),
        Update::Swap => format!("{atomic}.swap({},{order:?})", bits(&operands[0])),
        Update::CompareExchange => {
            let (expected, new) = (bits(&operands[0]), bits(&operands[1]));
            format!(
                "{atomic}.compare_exchange({expected},{new},{order:?},{acquire}).unwrap_or_else(|old|old)"
            )
        }
        Update::Combine(op @ (Add | And | Or | Xor)) if ty.is_integer() => {
            format!("{atomic}.fetch_{}({},{order:?})", scalar::binary_names(op).0, bits(&operands[0]))
        }
        Update::Combine(op) => {
            let (old, new) =
                (scalar::bitcast(unsigned, ty, "old"), bits(&scalar::binary(op, ty, "old", "new")));
            let change = format!("|old|{{let(old,new)=({old},{});{new}}}", operands[0]);
            format!("update_{unsigned}({cell} as *mut {unsigned},{order:?},{change})")
        }
    };
    scalar::bitcast(unsigned, ty, &old)
}
