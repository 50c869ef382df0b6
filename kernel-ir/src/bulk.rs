//! The ops on many cells at once: matrix tiles, boxes of tensors, and asynchronous copies.
//!
//! A **tile** is a matrix that a wave holds in a local array: each lane has a 32nd of its cells, in an order
//! that the device chooses.
//!
//! A **window** describes a box of a strided tensor by three `u64` operands for each axis, outermost first:
//! the box's origin, the tensor's extent and its stride. Cell `i` of an axis is inside if `origin + i`, wrapped
//! round, is below the extent. A cell that is inside on all axes is at the place's index plus the sum of
//! `(origin + i) * stride`, which must be in bounds. The others read as zero, and are not written.
//!
//! All who run such an op together give it the same places and operands, unless it says otherwise.

use serde::{Deserialize, Serialize};

use crate::{Address, BinaryOp, Kernel, Level, Native, Op, Type, Value, WAVE_SIZE};

/// The side of the square blocks that tiles are made of.
pub const BLOCK: u32 = 16;
/// The most axes of a box.
pub const MAX_AXES: usize = 5;

/// An op on many cells. Its kind says what its places and operands are.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Bulk {
    pub kind: BulkKind,
    /// The first cell of each piece of memory that it touches.
    pub places: Vec<Address>,
    pub operands: Vec<Value>,
}

/// What a [`Bulk`] op does. Brackets list its places.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BulkKind {
    /// Says, from the outermost block, that the grid is made of clusters of this many workgroups.
    Cluster([u32; 3]),

    /// Does nothing, but marks work on a tile's cells that the wave or workgroup must do together.
    Together(Level),
    /// Gives the row and the column, as `u64`s, of the work-item's cell whose number is the operand.
    CellPosition(Tile),
    /// `[tile, memory]`: fills the tile from a window of two axes.
    LoadTile(Tile),
    /// `[tile, memory]`: writes the tile to a window of two axes, between two barriers of the wave.
    StoreTile(Tile),
    /// `[tile]`: gives lane `l` the cells of row `l % rows` combined, in any order. There are 16 or 32 rows.
    ReduceRows(Tile, BinaryOp),
    /// `[tile]`: fills each row `r` with the operand of lane `r`. There are 16 or 32 rows.
    SpreadRows(Tile),
    /// `[sum, left, right]`: adds the product of two matrices to a tile.
    Multiply(Product),

    /// `[shared, memory]`: fills a dense box from a window, between two barriers.
    LoadBox(BoxShape),
    /// `[shared, buffer]`: writes a dense box to a window, between two barriers.
    StoreBox(BoxShape),
    /// `[shared, read-only buffer, gate]`: after a barrier, starts to fill a dense box from a window. Nobody
    /// may touch the box until the gate's next [`Await`](Self::Await). A gate is a shared `u64`.
    StartBox(BoxShape),
    /// `[gate]`: the first half of a barrier. It alternates with the second.
    Arrive,
    /// `[gate]`: the second half. What anyone did before arriving is ordered before what follows. The operand
    /// counts the gate's earlier waits, as a `u64`.
    Await,

    /// `[stages, read-only buffer]`: starts to fill a pipeline's next stage. The operands are the numbers of
    /// stages pushed and released so far, which differ by less than the depth, and then a window.
    ///
    /// The stages are a shared array of `depth` boxes, which nothing else writes.
    PushStage { depth: u32, shape: BoxShape },
    /// `[stages]`: waits, once, for the oldest stage that is not released. It takes the same two numbers.
    AwaitStage { depth: u32 },
    /// `[stages]`: gives that stage's position in the array, as a `u64`. It takes the number released.
    StageSlot { depth: u32 },
    /// `[stages]`: says that nobody will read that stage again.
    ReleaseStage,

    /// What a back end lowers the kinds above to. It never stands in stored IR.
    Native(Native),
}

/// The type and shape of a wave's tile. Its sides are multiples of [`BLOCK`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Tile {
    pub ty: Type,
    pub rows: u32,
    pub columns: u32,
}

/// The type and the sizes of a box, outermost first.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct BoxShape {
    pub ty: Type,
    pub sizes: Vec<u32>,
}

/// A matrix product. Floats are summed in any order, with at least the precision of an `f32`; integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Product {
    /// Each wave's tile of sums: `f32` for factors of `f16` or `bf16`, and `i32` for `i8`.
    pub sum: Tile,
    /// The type of both factors.
    pub factor: Type,
    /// The columns of the left factor, and the rows of the right.
    pub depth: u32,
    /// The left factor. In memory it has the rows of all the workgroup's waves, in order.
    pub left: Factor,
    /// The right factor. If it is in memory, the whole workgroup multiplies together.
    pub right: Factor,
}

/// Where a factor of a [`Product`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Factor {
    /// In a tile.
    Tile,
    /// In memory that all can reach, row after row.
    Rows,
    /// Likewise, column after column. Only a right factor can be.
    Columns,
}

impl Tile {
    /// The number of cells that a lane holds.
    pub const fn cells(self) -> u32 {
        self.rows * self.columns / WAVE_SIZE
    }

    /// The tile as a box.
    pub fn shape(self) -> BoxShape {
        BoxShape { ty: self.ty, sizes: vec![self.rows, self.columns] }
    }
}

impl BoxShape {
    /// The number of cells.
    pub fn cells(&self) -> u32 {
        self.sizes.iter().product()
    }

    /// The size of all cells.
    pub fn bytes(&self) -> u32 {
        self.cells() * self.ty.bytes()
    }
}

impl Product {
    /// Who multiplies together.
    pub fn level(self) -> Level {
        if self.right == Factor::Tile { Level::Wave } else { Level::Workgroup }
    }

    /// The type and shape of a wave's left factor, and of the right one.
    pub fn factors(self) -> [Tile; 2] {
        let Product { sum: Tile { rows, columns, .. }, factor: ty, depth, .. } = self;
        [Tile { ty, rows, columns: depth }, Tile { ty, rows: depth, columns }]
    }

    /// The type of the sums of factors of type `factor`, if such factors can be multiplied.
    pub fn sum_type(factor: Type) -> Option<Type> {
        match factor {
            Type::F16 | Type::BF16 => Some(Type::F32),
            Type::I8 => Some(Type::I32),
            _ => None,
        }
    }
}

impl BulkKind {
    /// The work-items that must reach the op together.
    pub fn group_level(&self) -> Option<Level> {
        use BulkKind::*;
        match self {
            Cluster(_) | CellPosition(_) | StageSlot { .. } => None,
            Together(level) => Some(*level),
            LoadTile(_) | StoreTile(_) | ReduceRows(..) | SpreadRows(_) => Some(Level::Wave),
            Multiply(product) => Some(product.level()),
            Native(native) => native.group_level(),
            _ => Some(Level::Workgroup),
        }
    }

    /// Whether the op must stay even when its results are unused.
    pub fn has_effect(&self) -> bool {
        match self {
            BulkKind::CellPosition(_) | BulkKind::ReduceRows(..) | BulkKind::StageSlot { .. } => false,
            BulkKind::Native(native) => native.has_effect(),
            _ => true,
        }
    }

    /// The barrier that the op starts with.
    pub fn barrier(&self) -> Option<Level> {
        match self {
            BulkKind::StoreTile(_) => Some(Level::Wave),
            BulkKind::LoadBox(_) | BulkKind::StoreBox(_) | BulkKind::StartBox(_) => Some(Level::Workgroup),
            _ => None,
        }
    }

    /// The type of the scalars that the index of place number `place` counts.
    pub fn unit(&self, place: usize) -> Type {
        use BulkKind::*;
        match self {
            LoadTile(tile) | StoreTile(tile) | ReduceRows(tile, _) | SpreadRows(tile) => tile.ty,
            Multiply(product) if place == 0 => product.sum.ty,
            Multiply(product) => product.factor,
            StartBox(_) if place == 2 => Type::U64,
            LoadBox(shape) | StoreBox(shape) | StartBox(shape) | PushStage { shape, .. } => shape.ty,
            Arrive | Await => Type::U64,
            Native(native) => native.unit(place),
            _ => Type::U8,
        }
    }

    /// The number of the place whose cells the op changes.
    pub fn written_place(&self) -> Option<usize> {
        use BulkKind::*;
        match self {
            LoadTile(_) | SpreadRows(_) | Multiply(_) | LoadBox(_) | StartBox(_) | PushStage { .. } => {
                Some(0)
            }
            StoreTile(_) | StoreBox(_) => Some(1),
            Native(native) => native.written_place(),
            _ => None,
        }
    }
}

impl Bulk {
    /// The op.
    pub fn op(kind: BulkKind, places: &[Address], operands: &[Value]) -> Op {
        Op::Bulk(Box::new(Bulk { kind, places: places.into(), operands: operands.into() }))
    }

    /// The place whose cells the op changes.
    pub fn written(&self) -> Option<Address> {
        self.kind.written_place().map(|place| self.places[place])
    }
}

impl Op {
    /// The op's parts, if it is a bulk op.
    #[inline]
    pub fn as_bulk(&self) -> Option<&Bulk> {
        if let Op::Bulk(bulk) = self { Some(bulk) } else { None }
    }

    /// The instruction, if the op is a back end's own.
    pub fn as_native(&self) -> Option<&Native> {
        if let BulkKind::Native(native) = &self.as_bulk()?.kind { Some(native) } else { None }
    }

    /// The places of a bulk op. Other ops have none, but may have an [`address`](Self::address).
    #[inline]
    pub fn places(&self) -> &[Address] {
        if let Op::Bulk(bulk) = self { &bulk.places } else { &[] }
    }
}

impl Kernel {
    /// The workgroups of a cluster along each axis.
    pub fn cluster(&self) -> [u32; 3] {
        let shape =
            |op: &Op| if let BulkKind::Cluster(shape) = op.as_bulk()?.kind { Some(shape) } else { None };
        self.body.insts.iter().find_map(|inst| shape(&inst.op)).unwrap_or([1; 3])
    }

    /// Whether the kernel has bulk ops that each back end must lower in its own way.
    pub fn needs_lowering(&self) -> bool {
        self.body.any(&|op| op.as_bulk().is_some() && op.as_native().is_none())
    }
}
