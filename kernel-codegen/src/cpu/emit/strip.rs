//! Runs neighbouring workgroups as one *strip*, if the kernel cannot tell where one ends and the next starts.
//!
//! A strip's rows are long whatever the workgroup's shape is, so its vectors are full and memory is read in
//! order. They are cut into *tiles* at multiples of the tile's width from the grid's left edge. A tile is run,
//! whole, by the strip that holds its first column, so only the last tile of the grid's row needs a mask.

use kernel_ir::BinaryOp::{Add, CmpLt};
use kernel_ir::{AddrSpace, Axis, Inst, Kernel, Op, Type};

use super::arithmetic::Narrow;
use super::prefetch::TALL;
use super::shape::{Scalar, Shape};
use super::stretch::Items;
use super::tuning::{self, Cost};
use super::writer::emit;
use super::{Emitter, WORKGROUP_ID};
use crate::analysis::loops::is_loop;
use crate::cpu::program::Lifetime;
use crate::passes::Optimisation;

/// The most columns in a strip. Other threads' faults are noticed between strips, and between tiles that loop.
const MOST_COLUMNS: u32 = 2048;
/// Tiles of a single row are no wider than this or than the workgroup, so that a small grid is still shared out.
const SHARED_TILE: u32 = 64;

/// Whether the work-items share no memory and no barrier, and do not know their workgroup's place along x.
pub fn is_possible(kernel: &Kernel) -> bool {
    let tells = |op: &Op| match op {
        Op::LocalId(Axis::X) | Op::WorkgroupId(Axis::X) | Op::LocalIndex | Op::LaneId | Op::WaveId => true,
        _ => {
            op.group_level().is_some()
                || op.address().is_some_and(|at| kernel.resource(at.resource).space() == AddrSpace::Group)
        }
    };
    !kernel.body.any(&tells)
}

impl Emitter<'_> {
    /// Writes the kernel's only stretch for a strip, if that beats a workgroup at a time.
    pub(super) fn attempt_strip(&mut self, insts: &[Inst]) -> Option<(String, Cost)> {
        let (width, [columns, ..], volume) =
            (self.width, self.kernel.workgroup, self.kernel.workgroup_volume());
        let (rows, loops) = (volume / columns, insts.iter().any(|inst| inst.any(&is_loop)));
        let fits = columns.is_multiple_of(width) && volume >= SHARED_TILE;
        let is_possible = self.survey.may_strip
            && !self.survey.coordinates
            && self.program.stretches.len() == 1
            && self.kernel.resources.iter().zip(self.lifetimes).all(|(array, &lifetime)| {
                array.space() != AddrSpace::Private || lifetime == Lifetime::Stretch
            });
        // Hardware reads a few wide rows side by side faster than one after another.
        if !is_possible || width == 1 || fits && (rows == 1 || rows < TALL && columns >= SHARED_TILE) {
            return None;
        }
        let vectors = if rows > 1 { rows } else { columns.next_power_of_two().max(SHARED_TILE) / width };
        let copies = tuning::plan(self, insts, Some(vectors)).copies;
        let tile = if rows > 1 { width } else { width * copies };

        let (ty, [x, y]) = (Type::U64, [(); 2].map(|()| self.out.name()));
        self.out.open();
        let left = Scalar { zeros: tile.ilog2(), ..Scalar::named(self.out.evaluate(format_args!("{x}"))) };
        let top =
            if rows > 1 { Scalar::named(self.out.evaluate(format_args!("{y}"))) } else { Scalar::int(ty, 0) };
        let edge = Shape::Scalar(Scalar::named(self.hoist(format!("u64::wrapping_mul(count[0],{columns})"))));
        (self.items, self.masks) = (Vec::new(), Vec::new());
        for copy in 0..copies {
            let column = self.counting(left.clone(), if rows > 1 { 0 } else { copy * width });
            let row = self.scalar_with(Add, ty, &top, if rows > 1 { copy } else { 0 });
            let exists = match columns.is_multiple_of(tile) {
                true => Shape::truth(true),
                false => self.binary(CmpLt, ty, &column, &edge, Narrow::NEITHER),
            };
            self.items.push(Items::in_strip(column, row));
            self.masks.push(exists);
        }
        self.applied.push(Optimisation::StripRun);
        self.strip = Some(MOST_COLUMNS / columns);
        if loops {
            self.poll();
        }
        self.statements(insts);
        let (body, group) = (self.out.close(), WORKGROUP_ID[0]);
        if fits && (self.cost.needs_square || self.cost.lane_by_lane > 0.0) {
            self.start_again();
            return None;
        }
        self.out.open();
        emit!(
            self,
            "let mut {y}=0u64;while {y}<{rows}{{let mut {x}=({group}*{columns}+{})/{tile}*{tile};
while {x}<({group}+groups)*{columns}{{{body}{x}=u64::wrapping_add({x},{tile});}}{y}+={copies};}}",
            tile - 1
        );
        Some((self.out.close(), self.cost))
    }

    /// The flat index of the workgroup that lane `l` belongs to, and its local index there.
    pub(super) fn position_of_lane(&mut self, copy: usize) -> (String, String) {
        let Items { index, row, .. } = self.items[copy].clone();
        let (index, [columns, ..]) = (self.lane(&index, Type::U64), self.kernel.workgroup);
        let (workgroup, local) = match row.filter(|_| self.strip.is_some()) {
            Some((_, row)) => (
                format!("group-{}+{index}/{columns}", WORKGROUP_ID[0]),
                format!("({index}%{columns}+{}*{columns})", row.text),
            ),
            None => ("group".into(), index),
        };
        if !self.survey.is_turned {
            return (workgroup, local);
        }
        let rows = self.kernel.workgroup[1];
        (format!("turned({workgroup},count[0],count[1])"), format!("turned({local} as u64,{columns},{rows})"))
    }
}
