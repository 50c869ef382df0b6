//! Tiles on the CPU, where each is a dense matrix in the workgroup's memory.
//!
//! Cell `c` of lane `l` is number `32 * c + l` of its matrix. So a loop over a lane's cells walks the matrix a
//! vector at a time, and loads, stores and products are routines that run once for a wave or workgroup.

use kernel_ir::BinaryOp::{Add, Div, Mul, Rem};
use kernel_ir::{
    AddrSpace, Address, Backing, Builder, Bulk, BulkKind, Factor, Inst, Kernel, Level, Native, Op, Product,
    Tile, Type, Value, WAVE_SIZE,
};

use super::tiles::Holding;
use super::window::Window;
use super::{Lowering, barrier, native, scratch};

/// Moves the local arrays that hold tiles into shared memory, wave after wave.
pub(super) fn share_tiles(kernel: &mut Kernel, holdings: &[Holding]) {
    let volume = kernel.workgroup_volume();
    for (resource, _) in
        kernel.resources.iter_mut().zip(holdings).filter(|(_, holding)| **holding != Holding::NoTiles)
    {
        let Backing::Local { bytes } = resource.backing else { unreachable!("tiles are in local arrays") };
        resource.backing = Backing::Shared { bytes: bytes * volume, zeroed: false };
    }
}

/// The scalars of type `ty` in one wave's part of such an array.
fn wave_cells(kernel: &Kernel, place: Address, ty: Type) -> u32 {
    kernel.resource_bytes(place.resource).unwrap_or(0) / kernel.wave_count() / ty.bytes()
}

/// Where lane 0 has the scalar at `place`: in the first wave, or at `level` Wave in this one.
fn first_lane(b: &mut Builder, place: Address, ty: Type, level: Level) -> Address {
    let mut index = b.binary_int(Mul, place.index, WAVE_SIZE);
    if level == Level::Wave {
        let wave = b.emit(Op::WaveId, Type::U64);
        let skipped = b.binary_int(Mul, wave, wave_cells(b.kernel, place, ty));
        index = b.binary(Add, index, skipped);
    }
    Address { index, ..place }
}

fn own_lane(b: &mut Builder, place: Address, ty: Type) -> Address {
    let (first, lane) = (first_lane(b, place, ty, Level::Wave), b.emit(Op::LaneId, Type::U64));
    Address { index: b.binary(Add, first.index, lane), ..place }
}

impl Lowering {
    fn holds_tiles(&self, place: Address) -> bool {
        self.holdings[place.resource.index()] != Holding::NoTiles
    }
}

/// Appends an ordinary instruction, which follows its array if that has moved.
pub(super) fn keep(lowering: &Lowering, b: &mut Builder, mut inst: Inst) {
    match inst.op {
        Op::LoadPrivate(at) if lowering.holds_tiles(at) => {
            inst.op = Op::LoadGroup(own_lane(b, at, b.ty(inst.result())))
        }
        Op::StorePrivate(at, value) if lowering.holds_tiles(at) => {
            inst.op = Op::StoreGroup(own_lane(b, at, b.ty(value)), value)
        }
        Op::Declare(array) if lowering.holdings[array.index()] != Holding::NoTiles => return,
        _ => {}
    }
    b.insts().push(inst);
}

/// A routine, between the barriers that say who runs it.
fn routine(b: &mut Builder, level: Level, op: Native, places: &[Address], operands: &[Value]) {
    barrier(b, level);
    native(b, op, places, operands, &[]);
    barrier(b, level);
}

pub(super) fn copy(b: &mut Builder, level: Level, dense: Address, window: &Window, stores: bool) {
    routine(
        b,
        level,
        Native::CopyBox { shape: window.shape(), stores },
        &[dense, window.place],
        &window.operands(),
    );
}

pub(super) fn tile_op(
    lowering: &Lowering,
    b: &mut Builder,
    Bulk { kind, places, operands }: &Bulk,
) -> Vec<Value> {
    match *kind {
        BulkKind::CellPosition(tile) => return position(b, tile, operands[0]).into(),
        BulkKind::LoadTile(tile) | BulkKind::StoreTile(tile) => {
            let mut window = lowering.window(places[1], &tile.shape(), operands);
            if lowering.holds_tiles(places[1]) {
                window.place = first_lane(b, places[1], tile.ty, Level::Wave);
                window
                    .axes
                    .iter_mut()
                    .for_each(|axis| axis.stride = b.binary_int(Mul, axis.stride, WAVE_SIZE));
            }
            let dense = first_lane(b, places[0], tile.ty, Level::Wave);
            copy(b, Level::Wave, dense, &window, matches!(kind, BulkKind::StoreTile(_)));
        }
        BulkKind::Multiply(product) => multiply(b, product, places),
        BulkKind::ReduceRows(tile, op) => {
            let (first, lane) =
                (first_lane(b, places[0], tile.ty, Level::Wave), b.emit(Op::LaneId, Type::U64));
            let row = b.binary_int(Rem, lane, tile.rows);
            let skipped = b.binary_int(Mul, row, tile.columns);
            let start = b.binary(Add, first.index, skipped);
            barrier(b, Level::Wave);
            let init = vec![b.load(Address { index: start, ..first }, tile.ty)];
            let bounds = [1, tile.columns, 1].map(|bound| b.int(Type::U64, bound));
            let total = b.for_loop(bounds, init, |b, column, total| {
                let index = b.binary(Add, start, column);
                let cell = b.load(Address { index, ..first }, tile.ty);
                vec![b.binary(op, total[0], cell)]
            });
            barrier(b, Level::Wave);
            return total;
        }
        BulkKind::SpreadRows(tile) => {
            // Waves run one after another, so they can all use the same cells.
            let (resource, lane) = (
                scratch(b.kernel, "rows", AddrSpace::Group, tile.ty, WAVE_SIZE),
                b.emit(Op::LaneId, Type::U64),
            );
            b.store(Address { resource, index: lane }, operands[0]);
            barrier(b, Level::Wave);
            let bounds = [0, tile.cells(), 1].map(|bound| b.int(Type::U64, bound));
            b.for_loop(bounds, Vec::new(), |b, cell, _| {
                let ([row, _], index) = (position(b, tile, cell), b.binary(Add, places[0].index, cell));
                let (value, own) = (
                    b.load(Address { resource, index: row }, tile.ty),
                    own_lane(b, Address { index, ..places[0] }, tile.ty),
                );
                b.store(own, value);
                Vec::new()
            });
            barrier(b, Level::Wave);
        }
        _ => unreachable!("{kind:?} is no op on a tile"),
    }
    Vec::new()
}

fn position(b: &mut Builder, tile: Tile, cell: Value) -> [Value; 2] {
    let (lane, first) = (b.emit(Op::LaneId, Type::U64), b.binary_int(Mul, cell, WAVE_SIZE));
    if tile.columns.is_multiple_of(WAVE_SIZE) {
        // The wave's cells are in one row, which keeps that uniform and the columns linear.
        let [row, column] = [Div, Rem].map(|op| b.binary_int(op, first, tile.columns));
        return [row, b.binary(Add, column, lane)];
    }
    let number = b.binary(Add, first, lane);
    [Div, Rem].map(|op| b.binary_int(op, number, tile.columns))
}

fn multiply(b: &mut Builder, product: Product, places: &[Address]) {
    let (level, sum) = (product.level(), product.sum);
    let matrices = [(Factor::Tile, sum.ty), (product.left, product.factor), (product.right, product.factor)];
    let (mut starts, mut steps) = (Vec::new(), Vec::new());
    for (&place, (kind, ty)) in places.iter().zip(matrices) {
        let is_tile = kind == Factor::Tile;
        starts.push(if is_tile { first_lane(b, place, ty, level) } else { place });
        steps.push(b.int(
            Type::U64,
            if is_tile { wave_cells(b.kernel, place, ty) } else { sum.rows * product.depth },
        ));
    }
    let bands = if level == Level::Wave { 1 } else { b.kernel.wave_count() };
    routine(b, level, Native::MultiplyArrays { product, bands }, &starts, &steps[..2]);
}
