//! Which lane holds which cell of a block of 16 × 16.

use kernel_ir::BinaryOp::{Add, And, CmpEq, Div, Mul, Rem, Shl, Shr};
use kernel_ir::{BLOCK, Builder, Op, Tile, Type, Value, WAVE_SIZE};

use super::Device;
use crate::passes::words::{pack, unpack};

/// The cells of a block that one lane holds. A tile's blocks follow each other row by row.
pub(super) const CELLS: u32 = BLOCK * BLOCK / WAVE_SIZE;

/// For each bit of a cell's number and then of a lane's, the bit of `16 * row + column` that it is.
#[derive(Clone, Copy)]
pub(super) struct Layout([u32; 8]);

impl Layout {
    /// The one that the device's matrix instructions have for sums, and so for any factor: which column goes
    /// with which does not matter to a product, so long as both factors agree.
    pub fn of(device: Device) -> Layout {
        Layout(if device == Device::Amd { [0, 1, 2, 4, 5, 6, 7, 3] } else { [0, 3, 7, 1, 2, 4, 5, 6] })
    }

    /// How many of a lane's cells at a time are neighbours in a row.
    pub fn run(self) -> u32 {
        1 << (0..3).take_while(|&bit| self.0[bit as usize] == bit).count()
    }

    /// The row and column, in its block, of the cell that lane 0 has under this number. Other lanes add their own.
    pub fn cell(self, cell: u32) -> [u32; 2] {
        let position = moved(cell, &self.0[..3]);
        [position / BLOCK, position % BLOCK]
    }

    /// The row and column of the work-item's first cell.
    pub fn lane(self, b: &mut Builder) -> [Value; 2] {
        let lane = b.emit(Op::LaneId, Type::U64);
        split(b, lane, &self.0[3..])
    }

    /// The distances between lanes that hold cells of the same rows.
    pub fn row_partners(self) -> impl Iterator<Item = u32> {
        (0..5).filter(move |&bit| self.0[3 + bit] < 4).map(|bit| 1 << bit)
    }

    /// The row and column of the work-item's cell number `cell` of a tile.
    pub fn position(self, b: &mut Builder, tile: Tile, cell: Value) -> [Value; 2] {
        let block = b.binary_int(Div, cell, CELLS);
        let block = [Div, Rem].map(|op| b.binary_int(op, block, tile.columns / BLOCK));
        let (own, within) = (self.lane(b), split(b, cell, &self.0[..3]));
        [0, 1].map(|axis| {
            let corner = b.binary_int(Mul, block[axis], BLOCK);
            let shared = b.binary(Add, corner, within[axis]);
            b.binary(Add, own[axis], shared)
        })
    }

    /// The bits of `16 * row + column`, as those of a cell's number and a lane's.
    fn inverse(self) -> [u32; 8] {
        std::array::from_fn(|bit| self.0.iter().position(|&to| to == bit as u32).unwrap_or(0) as u32)
    }

    /// A lane that holds cells of `row`, which is below 16.
    pub fn holder_of_row(self, b: &mut Builder, row: Value) -> Value {
        let holder = move_bits(b, row, &self.inverse()[4..]);
        b.binary_int(Div, holder, CELLS)
    }

    /// A lane's cells of the transpose of a block, by shuffles.
    pub fn transpose(self, b: &mut Builder, cells: &[Value]) -> Vec<Value> {
        let (inverse, ty) = (self.inverse(), b.ty(cells[0]));
        let source = self.0.map(|bit| inverse[bit as usize ^ 4]);
        let lane = b.emit(Op::LaneId, Type::U64);
        let by_lane = move_bits(b, lane, &source[3..]);
        let words: Vec<Value> = cells.iter().map(|&cell| pack(b, &[cell])[0]).collect();
        let fetch = |cell: u32| {
            let holder = b.binary_int(Add, by_lane, moved(cell, &source[..3]));
            let [lane, wanted] = [Div, Rem].map(|op| b.binary_int(op, holder, CELLS));
            let is_wanted = |number: &u32| {
                (0..WAVE_SIZE).any(|lane| moved(cell + lane * CELLS, &source) % CELLS == *number)
            };
            let word = (0..CELLS).filter(is_wanted).fold(None, |other, number| {
                let found = b.emit(Op::Shuffle { value: words[number as usize], lane }, Type::U32);
                let is_it = b.binary_int(CmpEq, wanted, number);
                Some(b.select(is_it, found, other.unwrap_or(found)))
            });
            unpack(b, &[word.expect("some cell is wanted")], ty)[0]
        };
        (0..CELLS).map(fetch).collect()
    }
}

/// `number` with each bit `i` moved to `places[i]`.
fn moved(number: u32, places: &[u32]) -> u32 {
    places.iter().enumerate().map(|(bit, place)| (number >> bit & 1) << place).sum()
}

/// [`moved`], at run time. Bits that stay neighbours move together, and those whose place is past 31 are dropped.
fn move_bits(b: &mut Builder, number: Value, places: &[u32]) -> Value {
    let (mut result, mut bit) = (b.int(Type::U64, 0), 0);
    for run in places.chunk_by(|&low, &high| high == low + 1) {
        if run[0] < 32 {
            let low = b.binary_int(Shr, number, bit);
            let field = b.binary_int(And, low, (1 << run.len()) - 1);
            let placed = b.binary_int(Shl, field, run[0]);
            result = b.binary(Add, result, placed);
        }
        bit += run.len() as u32;
    }
    result
}

/// The row and the column that the bits of `number` make.
fn split(b: &mut Builder, number: Value, places: &[u32]) -> [Value; 2] {
    [4, 0].map(|first| {
        let own = |&place: &u32| if (first..first + 4).contains(&place) { place - first } else { 99 };
        move_bits(b, number, &Vec::from_iter(places.iter().map(own)))
    })
}
