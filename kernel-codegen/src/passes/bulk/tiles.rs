//! Tiles on a GPU, where a lane's cells end up in registers.

use kernel_ir::BinaryOp::{self, Add, And, CmpEq, Div, Mul, Rem, Shr, Xor};
use kernel_ir::{
    AddrSpace, Address, BLOCK, Builder, Bulk, BulkKind, Factor, Kernel, Level, Native, Op, Tile, Type, Value,
};

use super::layout::{CELLS, Layout};
use super::window::{Window, in_words};
use super::{Device, Lowering, Swizzle, barrier, native, offset, scratch};
use crate::passes::words::{pack, unpack};

/// The most cells that the slow way of storing a tile has code for, one by one.
const MOST_UNROLLED: u32 = 16;

/// How a local array holds its tiles.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holding {
    /// It has none.
    NoTiles,
    /// Cell by cell.
    Cells,
    /// As the words that a product takes on its left, since they are only loaded for that.
    Left,
    /// Likewise for its right, which takes them transposed.
    Right,
}

/// The holding of each resource.
pub(super) fn holdings(kernel: &Kernel, device: Device) -> Vec<Holding> {
    let mut holdings = vec![Holding::NoTiles; kernel.resources.len()];
    let (mut is_place, mut is_addressed) = (vec![false; holdings.len()], vec![false; holdings.len()]);
    kernel.body.walk(&mut |inst| {
        inst.op.address().into_iter().for_each(|address| is_addressed[address.resource.index()] = true);
        let Some(bulk) = inst.op.as_bulk() else { return };
        for (number, place) in bulk.places.iter().enumerate() {
            let id = place.resource.index();
            is_place[id] = kernel.resources[id].space() == AddrSpace::Private;
            let wanted = match (&bulk.kind, number) {
                (BulkKind::LoadTile(_), 0) => continue,
                (BulkKind::Multiply(product), 1) if product.left == Factor::Tile => Holding::Left,
                (BulkKind::Multiply(product), 2) if product.right == Factor::Tile => Holding::Right,
                _ => Holding::Cells,
            };
            holdings[id] =
                if [Holding::NoTiles, wanted].contains(&holdings[id]) { wanted } else { Holding::Cells };
        }
    });
    let settle = |(id, holding): (usize, Holding)| match holding {
        _ if !is_place[id] => Holding::NoTiles,
        Holding::Left | Holding::Right if device != Device::Cpu && !is_addressed[id] => holding,
        _ => Holding::Cells,
    };
    holdings.into_iter().enumerate().map(settle).collect()
}

/// The row and column at which each block of a matrix starts.
pub(super) fn corners(b: &mut Builder, rows: u32, columns: u32) -> Vec<[Value; 2]> {
    let steps = |side: u32| (0..side).step_by(BLOCK as usize);
    let all = steps(rows).flat_map(|row| steps(columns).map(move |column| [row, column]));
    all.map(|corner| corner.map(|at| b.int(Type::U64, at))).collect()
}

/// `count` scalars in a row of a local array.
pub(super) fn read(b: &mut Builder, place: Address, ty: Type, count: u32) -> Vec<Value> {
    let read = |cell| {
        let address = offset(b, place, cell);
        b.load(address, ty)
    };
    (0..count).map(read).collect()
}

pub(super) fn write(b: &mut Builder, place: Address, values: &[Value]) {
    for (cell, &value) in (0..).zip(values) {
        let address = offset(b, place, cell);
        b.store(address, value);
    }
}

impl Lowering {
    pub(super) fn tile_op(&self, b: &mut Builder, Bulk { kind, places, operands }: &Bulk) -> Vec<Value> {
        let layout = Layout::of(self.device);
        match *kind {
            BulkKind::CellPosition(tile) => return layout.position(b, tile, operands[0]).into(),
            BulkKind::ReduceRows(tile, op) => return vec![reduce_rows(b, layout, places[0], tile, op)],
            BulkKind::SpreadRows(tile) => spread_rows(b, layout, places[0], tile, operands[0]),
            BulkKind::LoadTile(tile) => {
                self.load_tile(b, places[0], self.window(places[1], &tile.shape(), operands))
            }
            BulkKind::StoreTile(tile) => {
                self.store_tile(b, places[0], tile, &self.window(places[1], &tile.shape(), operands));
                barrier(b, Level::Wave);
            }
            _ => unreachable!("{kind:?} is no op on a tile"),
        }
        Vec::new()
    }

    fn load_tile(&self, b: &mut Builder, tile: Address, mut window: Window) {
        let holding = self.holdings[tile.resource.index()];
        if holding == Holding::Right {
            window.axes.reverse();
        }
        let corners = corners(b, window.axes[0].size, window.axes[1].size);
        let words = self.load_blocks(b, &window, &corners);
        let (place, values) = match holding {
            Holding::Cells => (tile, unpack(b, &words, window.ty)),
            _ => (in_words(b, tile, window.ty), words),
        };
        write(b, place, &values);
    }

    /// The words of a factor's blocks, or of those of its transpose if it stands on the right.
    pub(super) fn factor_words(
        &self,
        b: &mut Builder,
        place: Address,
        tile: Tile,
        side: Holding,
    ) -> Vec<Value> {
        if self.holdings[place.resource.index()] == side {
            let place = in_words(b, place, tile.ty);
            return read(b, place, Type::U32, tile.cells() * tile.ty.bytes() / 4);
        }
        let mut cells = read(b, place, tile.ty, tile.cells());
        if side == Holding::Right {
            let blocks: Vec<&[Value]> = cells.chunks(CELLS as usize).collect();
            let across = (tile.columns / BLOCK) as usize;
            let by_column = (0..across).flat_map(|column| blocks.iter().skip(column).step_by(across));
            cells = by_column.flat_map(|block| Layout::of(self.device).transpose(b, block)).collect();
        }
        pack(b, &cells)
    }

    /// How many neighbours in a row of `window` a lane might move at once.
    fn run_of(&self, kernel: &Kernel, window: &Window) -> Option<u32> {
        let count = Layout::of(self.device).run().min(16 / window.ty.bytes());
        let has_words =
            matches!(kernel.resource(window.place.resource).space(), AddrSpace::Global | AddrSpace::Group);
        let may_be_by_rows = window.axes[1].is_dense || !window.axes[0].is_dense;
        (has_words && may_be_by_rows && count * window.ty.bytes() >= 4).then_some(count)
    }

    /// Where the work-item's cells of some blocks are in them, `count` at a time.
    fn own_cells(&self, b: &mut Builder, corners: &[[Value; 2]], count: u32) -> Vec<[Value; 2]> {
        let layout = Layout::of(self.device);
        let (lane, mut cells) = (layout.lane(b), Vec::new());
        for corner in corners {
            let first = [0, 1].map(|axis| b.binary(Add, lane[axis], corner[axis]));
            for within in (0..CELLS).step_by(count as usize).map(|cell| layout.cell(cell)) {
                cells.push([0, 1].map(|axis| b.binary_int(Add, first[axis], within[axis])));
            }
        }
        cells
    }

    /// The work-item's words of the blocks of a matrix that start at `corners`.
    pub(super) fn load_blocks(&self, b: &mut Builder, window: &Window, corners: &[[Value; 2]]) -> Vec<Value> {
        let by_runs = |b: &mut Builder, count: u32| {
            let cells = self.own_cells(b, corners, count);
            let loaded: Vec<Value> =
                cells.iter().flat_map(|at| window.cell(b, at).load(b, window.ty, count)).collect();
            if count == 1 { pack(b, &loaded) } else { loaded }
        };
        let has_matrix_loads = matches!(self.device, Device::Nvidia(_))
            && b.kernel.resource(window.place.resource).space() == AddrSpace::Group
            && window.ty.is_half()
            && window.is_whole;
        match (
            window.axes.iter().rposition(|axis| axis.is_dense).filter(|_| has_matrix_loads),
            self.run_of(b.kernel, window),
        ) {
            (Some(line), _) => {
                let is_aligned = self.has_runs(b, window, line, 8);
                let swizzle = self.swizzles[window.place.resource.index()];
                b.if_else(is_aligned, |b| load_matrices(b, window, swizzle, corners, line), |b| by_runs(b, 1))
            }
            (None, Some(count)) => {
                let is_aligned = self.has_runs(b, window, 1, count);
                b.if_else(is_aligned, |b| by_runs(b, count), |b| by_runs(b, 1))
            }
            (None, None) => by_runs(b, 1),
        }
    }

    fn store_tile(&self, b: &mut Builder, place: Address, tile: Tile, window: &Window) {
        let (cells, corners) = (read(b, place, tile.ty, tile.cells()), corners(b, tile.rows, tile.columns));
        let by_runs = |b: &mut Builder, count: u32| {
            let values = if count == 1 { cells.clone() } else { pack(b, &cells) };
            let each = values.len() * count as usize / cells.len();
            for (at, values) in self.own_cells(b, &corners, count).iter().zip(values.chunks(each)) {
                window.cell(b, at).store(b, tile.ty, count, values);
            }
            Vec::new()
        };
        let Some(count) = self.run_of(b.kernel, window) else { return drop(by_runs(b, 1)) };
        let slowly = |b: &mut Builder| {
            if tile.cells() <= MOST_UNROLLED {
                return by_runs(b, 1);
            }
            let resource = scratch(b.kernel, "cells", AddrSpace::Private, tile.ty, tile.cells());
            let bounds = [0, tile.cells(), 1].map(|bound| b.int(Type::U64, bound));
            write(b, Address { resource, index: bounds[0] }, &cells);
            b.for_loop(bounds, Vec::new(), |b, index, _| {
                let (at, cell) = (
                    Layout::of(self.device).position(b, tile, index),
                    b.load(Address { resource, index }, tile.ty),
                );
                window.cell(b, &at).store(b, tile.ty, 1, &[cell]);
                Vec::new()
            })
        };
        let is_aligned = self.has_runs(b, window, 1, count);
        b.if_else(is_aligned, |b| by_runs(b, count), slowly);
    }
}

/// Loads blocks by `ldmatrix`. Each lane points at eight cells along the axis `line`, in the quarter of the block
/// that its number over 8 gives.
fn load_matrices(
    b: &mut Builder,
    window: &Window,
    swizzle: Option<Swizzle>,
    corners: &[[Value; 2]],
    line: usize,
) -> Vec<Value> {
    let lane = b.emit(Op::LaneId, Type::U64);
    let lower = b.binary_int(Shr, lane, 4);
    let mut own = [b.binary_int(Mul, lower, 8), b.binary_int(And, lane, 8)];
    let across = b.binary_int(And, lane, 7);
    own[1 - line] = b.binary(Add, own[1 - line], across);
    let load = |corner: &[Value; 2]| {
        let is_by_blocks = swizzle.is_some() && window.is_factor;
        let at = if is_by_blocks { own } else { [0, 1].map(|axis| b.binary(Add, own[axis], corner[axis])) };
        let mut address = window.cell(b, &at).address;
        if let Some(swizzle) = swizzle {
            address.index = swizzle.redirect(b, address.index, 2);
            if is_by_blocks {
                address.index = swizzle.in_block(b, address.index, [corner[1 - line], corner[line]]);
            }
        }
        native(b, Native::LoadMatrices { transposed: line == 0 }, &[address], &[], &[Type::U32; 4])
    };
    corners.iter().flat_map(load).collect()
}

/// The row of each of lane 0's cells of a tile.
fn rows_of_cells(layout: Layout, tile: Tile) -> Vec<u32> {
    let row = |cell: u32| cell / CELLS / (tile.columns / BLOCK) * BLOCK + layout.cell(cell % CELLS)[0];
    (0..tile.cells()).map(row).collect()
}

fn reduce_rows(b: &mut Builder, layout: Layout, place: Address, tile: Tile, op: BinaryOp) -> Value {
    let (cells, rows) = (read(b, place, tile.ty, tile.cells()), rows_of_cells(layout, tile));
    let mut totals = std::collections::BTreeMap::new();
    for (row, cell) in rows.into_iter().zip(cells) {
        totals.entry(row).and_modify(|total| *total = b.binary(op, *total, cell)).or_insert(cell);
    }
    // A lane's rows are evenly spaced, and its own number decides which of those in between it has.
    let (lane, spacing) = (b.emit(Op::LaneId, Type::U64), tile.rows / totals.len() as u32);
    let (own_row, within) = (b.binary_int(Rem, lane, tile.rows), b.binary_int(Rem, lane, spacing));
    let (holder, wanted) = (layout.holder_of_row(b, within), b.binary_int(Div, own_row, spacing));
    let own = totals.into_iter().fold(None, |other, (row, mut total)| {
        for distance in layout.row_partners() {
            let lane = b.binary_int(Xor, lane, distance);
            let theirs = b.emit(Op::Shuffle { value: total, lane }, tile.ty);
            total = b.binary(op, total, theirs);
        }
        let found = b.emit(Op::Shuffle { value: total, lane: holder }, tile.ty);
        let is_it = b.binary_int(CmpEq, wanted, row / spacing);
        Some(b.select(is_it, found, other.unwrap_or(found)))
    });
    own.expect("a tile has rows")
}

fn spread_rows(b: &mut Builder, layout: Layout, place: Address, tile: Tile, value: Value) {
    let ([first, _], mut found) = (layout.lane(b), std::collections::BTreeMap::new());
    let fetch = |row: u32| {
        *found.entry(row).or_insert_with(|| {
            let lane = b.binary_int(Add, first, row);
            b.emit(Op::Shuffle { value, lane }, tile.ty)
        })
    };
    let cells: Vec<Value> = rows_of_cells(layout, tile).into_iter().map(fetch).collect();
    write(b, place, &cells);
}
