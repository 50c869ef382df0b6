//! Finds the values of loops and branches that are the cells of a block of sums.
//!
//! The IR has a value for each cell, and a matrix instruction wants them in neighbouring registers. So the eight
//! share one variable, which lets the block stay in place from round to round.

use kernel_ir::{Block, Kernel, Native, Op, Type, Value};

use crate::gcn::mir::CELLS;

/// A value's place in a block.
#[derive(Clone, Copy, PartialEq)]
pub struct Cell {
    /// What tells the block from others: one of its values.
    pub block: Value,
    pub at: u8,
}

/// The operands of a product of blocks.
pub struct Product<'k> {
    /// The type of the factors.
    pub ty: Type,
    pub a: &'k [Value],
    pub b: &'k [Value],
    pub addend: &'k [Value],
}

pub fn as_product(op: &Op) -> Option<Product<'_>> {
    let &Native::MultiplyBlock(ty) = op.as_native()? else { return None };
    let operands = &op.as_bulk()?.operands;
    let (factors, addend) = operands.split_at(operands.len() - usize::from(CELLS));
    let (a, b) = factors.split_at(factors.len() / 2);
    Some(Product { ty, a, b, addend })
}

/// The cell of each parameter and result that shares a variable. Empty if the kernel has no product.
pub fn cells(kernel: &Kernel) -> Vec<Option<Cell>> {
    if !kernel.body.any(&|op| as_product(op).is_some()) {
        return Vec::new();
    }
    let mut finder = Finder { seen: vec![None; kernel.types.len()], cells: vec![None; kernel.types.len()] };
    finder.block(&kernel.body);
    finder.cells
}

struct Finder {
    /// The block that each value was last seen in.
    seen: Vec<Option<Cell>>,
    cells: Vec<Option<Cell>>,
}

impl Finder {
    fn block(&mut self, block: &Block) {
        for inst in &block.insts {
            inst.op.blocks().for_each(|inner| self.block(inner));
            match &inst.op {
                Op::If { then, otherwise, .. } => {
                    self.share(&inst.results, &[&then.yields, &otherwise.yields])
                }
                Op::For { body, init, .. } => {
                    self.share(&body.params[1..], &[&body.yields, &body.params[1..], init]);
                    self.share(&inst.results, &[&body.params[1..]]);
                }
                Op::While { init, header, body } => {
                    self.share(&header.params, &[&body.yields, &header.params, init]);
                    self.share(&inst.results, &[&header.yields[1..]]);
                }
                op => {
                    let Some(Product { addend, .. }) = as_product(op) else { continue };
                    for cells in [addend, &inst.results] {
                        for (value, at) in cells.iter().zip(0..) {
                            self.seen[value.index()] = Some(Cell { block: cells[0], at });
                        }
                    }
                }
            }
        }
    }

    /// Makes a block of those `values` whose counterparts in one of `lists` are all the cells of one.
    fn share(&mut self, values: &[Value], lists: &[&[Value]]) {
        for list in lists {
            let mut members: Vec<(Cell, Value)> = (list.iter().zip(values))
                .filter(|(_, value)| self.cells[value.index()].is_none())
                .filter_map(|(other, &value)| Some((self.seen[other.index()]?, value)))
                .collect();
            members.sort_by_key(|(cell, _)| (cell.block, cell.at));
            for members in members.chunk_by(|a, b| a.0.block == b.0.block) {
                if members.iter().map(|(cell, _)| cell.at).eq(0..CELLS) {
                    for &(cell, value) in members {
                        self.cells[value.index()] = Some(Cell { block: members[0].1, ..cell });
                    }
                }
            }
        }
        for value in values {
            self.seen[value.index()] = self.cells[value.index()];
        }
    }
}
