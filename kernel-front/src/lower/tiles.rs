//! The intrinsics of matrix tiles.

use kernel_ir::{AddrSpace, BLOCK, BinaryOp, BulkKind, Factor, Level, Product, Tile, Type, WAVE_SIZE};

use super::Lowerer;
use super::copies::Window;
use super::value::{Leaf, Leaves};
use crate::limits::{TILE_CELLS, TILE_SIDE};
use crate::types::{Head, Ty};

/// A tile type, as each wave holds it.
#[derive(Clone, Copy)]
struct Held {
    tile: Tile,
    level: Level,
}

impl Lowerer<'_> {
    /// Lowers the intrinsic `tile_name`, whose first generic argument is the tile's type.
    pub(super) fn tile(&mut self, name: &str, types: &[Ty], arguments: &[Leaves]) -> Leaves {
        let held = self.held(types[0]);
        match (name, held) {
            ("new", _) => {
                let key = self.key();
                self.declare(key, types[0], "").reference()
            }
            ("moved", _) => arguments[0].clone(),
            (_, None) => Vec::new(),
            ("together", Some(held)) => self.bulk(BulkKind::Together(held.level), &[], &[], &[]),
            ("position", Some(held)) => {
                let cell = self.value(&arguments[1][0], Type::U64);
                let mut position =
                    self.bulk(BulkKind::CellPosition(held.tile), &[], &[cell], &[Type::U64; 2]);
                position[0] = self.in_band(held, &position[0]);
                position
            }
            ("spread", Some(held)) if self.has_row_ops(held) => {
                let value = self.value(&arguments[1][0], held.tile.ty);
                self.bulk(BulkKind::SpreadRows(held.tile), &[&arguments[0][0]], &[value], &[])
            }
            ("load" | "store", Some(held)) => self.transfer_tile(held, name == "store", arguments),
            _ => Vec::new(),
        }
    }

    /// The tile that `ty` is, unless that is refused.
    fn held(&mut self, ty: Ty) -> Option<Held> {
        let types = &self.program.types;
        let &[cell, rows, columns, is_wide] = &types.arguments(ty)[..] else { return None };
        let [rows, columns, is_wide] = [rows, columns, is_wide].map(|argument| types.constant(argument));
        let (rows, columns, is_wide) = (rows?, columns?, is_wide? == 1);
        let cell = types.as_scalar(cell).map(|scalar| scalar.ir);
        let volume = u64::from(self.builder.kernel.workgroup_volume());
        let (block, wave) = (u64::from(BLOCK), u64::from(WAVE_SIZE));
        let is_side = |side: u64| (block..=TILE_SIDE).contains(&side) && side.is_multiple_of(block);
        let (message, help) = match cell {
            _ if !volume.is_multiple_of(wave) => (
                format!("tiles need a workgroup of whole waves, and this one has {volume} work-items"),
                format!(
                    "give it a multiple of {wave}, as in `#[kernel(workgroup = {})]`",
                    volume.next_multiple_of(wave)
                ),
            ),
            Some(ty @ (Type::F16 | Type::BF16 | Type::I8 | Type::F32 | Type::I32)) => {
                let band = volume / wave * block;
                if is_wide && rows == band && is_side(columns) {
                    return Some(Held {
                        tile: Tile { ty, rows: BLOCK, columns: columns as u32 },
                        level: Level::Workgroup,
                    });
                } else if !is_wide && is_side(rows) && is_side(columns) && rows * columns <= TILE_CELLS {
                    return Some(Held {
                        tile: Tile { ty, rows: rows as u32, columns: columns as u32 },
                        level: Level::Wave,
                    });
                }
                let supported = match is_wide {
                    true => format!(
                        "it has {block} rows for each wave, so {band} here, and 16, 32, 48 and so on up to {TILE_SIDE} columns"
                    ),
                    false => format!(
                        "each side is 16, 32, 48 and so on up to {TILE_SIDE}, with at most {TILE_CELLS} cells in all: \
                         16 × 16 to 16 × 256, 32 × 128 or 64 × 64"
                    ),
                };
                let holder = if is_wide { "workgroup" } else { "wave" };
                (format!("a {holder}'s tile cannot be {rows} × {columns}"), supported)
            }
            _ => (
                format!("a tile cannot hold `{}`", self.program.show(types.inner(ty))),
                "it holds factors of `f16`, `bf16` or `i8`, or their sums, `f32` or `i32`".into(),
            ),
        };
        self.refuse(&message, &help);
        None
    }

    /// A row of the wave's part of a tile, as a row of the whole.
    fn in_band(&mut self, held: Held, row: &Leaf) -> Leaf {
        if held.level == Level::Wave {
            return row.clone();
        }
        let wave = self.position("wave_id").remove(0);
        self.multiply_add(&wave, &Leaf::size(BLOCK.into()), row)
    }

    fn has_row_ops(&mut self, Held { tile, .. }: Held) -> bool {
        let has_them = tile.rows <= WAVE_SIZE && matches!(tile.ty, Type::F32 | Type::I32);
        if !has_them {
            self.refuse(
                "this tile has no values by row",
                "`reduce_rows` and `from_rows` take tiles of `f32` or `i32` with 16 or 32 rows to a wave",
            );
        }
        has_them
    }

    fn transfer_tile(&mut self, held: Held, stores: bool, arguments: &[Leaves]) -> Leaves {
        let mut window = Window::new(&arguments[1], &arguments[2]);
        let Some(outer) = window.axes.len().checked_sub(2) else {
            self.refuse(
                "a tile needs a tensor map of two axes or more",
                "give the map a first axis of size 1",
            );
            return Vec::new();
        };
        // The outer axes pick one matrix, which has no rows if it is outside the tensor.
        let (mut offset, mut is_inside) = (Leaf::size(0), Leaf::TRUE);
        for [origin, extent, stride] in window.axes.drain(..outer).collect::<Vec<_>>() {
            let is_within = self.size_op(BinaryOp::CmpLt, &origin, &extent);
            (offset, is_inside) =
                (self.multiply_add(&origin, &stride, &offset), self.both(&is_inside, &is_within));
        }
        window.axes[0][1] = self.select(&is_inside, Type::U64, &window.axes[0][1], &Leaf::size(0));
        let mut memory = self.advanced(&window.data.pointer(), &offset, held.tile.ty.bytes().into());
        let band = self.in_band(held, &Leaf::size(0));
        if window.axes[0][1].known().is_some() && window.axes[0][0].known() == Some(0) {
            // A whole matrix, of which each wave's band is whole too.
            let start = self.size_op(BinaryOp::Mul, &band, &window.axes[0][2]);
            memory = self.advanced(&memory, &start, held.tile.ty.bytes().into());
        } else {
            window.axes[0][0] = self.size_op(BinaryOp::Add, &window.axes[0][0], &band);
        }
        let (memory, operands) = (Leaf::Pointer(memory), self.window_operands(&window));
        if stores
            && !self.require_space(&memory, "a tile cannot be stored to", |space| space != AddrSpace::Private)
        {
            return Vec::new();
        }
        let kind = if stores { BulkKind::StoreTile(held.tile) } else { BulkKind::LoadTile(held.tile) };
        self.bulk(kind, &[&arguments[0][0], &memory], &operands, &[])
    }

    /// The tile type whose generic arguments start `types`.
    fn held_by(&mut self, types: &[Ty], level: Level) -> Option<Held> {
        let is_wide = self.program.types.make(Head::Const((level == Level::Workgroup).into()), &[]);
        let ty = self.program.builtin_type("Tile", &[types[0], types[1], types[2], is_wide]);
        self.held(ty)
    }

    pub(super) fn reduce_rows(&mut self, types: &[Ty], arguments: &[Leaves]) -> Leaves {
        let ty = self.program.builtin_type("Tile", &types[..4]);
        let Some(held) = self.held(ty).filter(|&held| self.has_row_ops(held)) else { return Vec::new() };
        let kind = BulkKind::ReduceRows(held.tile, self.combining(types[4]));
        self.bulk(kind, &[&arguments[0][0]], &[], &[held.tile.ty])
    }

    /// `mma`, whose generic arguments are the sum's three, the factors' type, the depth and perhaps the left
    /// factor's own type.
    pub(super) fn multiply(&mut self, right: Factor, types: &[Ty], arguments: &[Leaves]) -> Leaves {
        let level = if right == Factor::Tile { Level::Wave } else { Level::Workgroup };
        let Some(Held { tile: sum, .. }) = self.held_by(types, level) else { return Vec::new() };
        let (factor, depth) =
            (self.scalar_type(types[3]), self.program.types.constant(types[4]).unwrap_or(0));
        if Product::sum_type(factor) != Some(sum.ty) {
            let message = format!("products of `{factor}` cannot be summed as `{}`", sum.ty);
            self.refuse(&message, "multiply `f16` or `bf16` into `f32`, or `i8` into `i32`");
            return Vec::new();
        }
        if !(BLOCK.into()..=TILE_SIDE).contains(&depth) || !depth.is_multiple_of(BLOCK.into()) {
            let help = format!("the depth of a product is 16, 32, 48 and so on up to {TILE_SIDE}");
            self.refuse(&format!("matrices with a depth of {depth} cannot be multiplied"), &help);
            return Vec::new();
        }
        let is_array = types.get(5).is_some_and(|&left| self.program.types.head(left) == Head::Array);
        let left = if is_array { Factor::Rows } else { Factor::Tile };
        for (factor, argument) in [left, right].into_iter().zip(&arguments[1..]) {
            let is_common = |space| space != AddrSpace::Private;
            if factor != Factor::Tile && !self.require_space(&argument[0], "a factor cannot be in", is_common)
            {
                return Vec::new();
            }
        }
        let kind = BulkKind::Multiply(Product { sum, factor, depth: depth as u32, left, right });
        self.bulk(kind, &[&arguments[0][0], &arguments[1][0], &arguments[2][0]], &[], &[])
    }
}
