//! Finds the shared arrays whose cells are all written before they are read, which need no zeroing.
//!
//! A read of what another work-item wrote counts only on its place in the program: with no barrier between
//! the two it is a race, and may give any value.

use kernel_ir::{Backing, Block, Inst, Kernel, Level, Op, ResourceId};

use super::trace::{Optimisation, fired};
use crate::analysis::Ranges;
use crate::analysis::items::{Access, ItemValues, Items};

/// Clears `zeroed` where nothing can read the zeros.
pub(super) fn remove_zeroing(kernel: &mut Kernel) {
    let is_zeroed =
        |resource: &kernel_ir::Resource| matches!(resource.backing, Backing::Shared { zeroed: true, .. });
    if !kernel.resources.iter().any(is_zeroed) {
        return;
    }
    let values = ItemValues::new(kernel);
    let mut is_read_in_bulk = vec![false; kernel.resources.len()];
    kernel
        .body
        .walk(&mut |inst| inst.op.places().iter().for_each(|at| is_read_in_bulk[at.resource.index()] = true));
    let cells = |(index, resource)| {
        let count = values.cell_count(ResourceId(index as u32)).unwrap_or(0);
        Array {
            writers: vec![NOBODY; count],
            unwritten: count,
            reads_zeros: is_read_in_bulk[index],
            matters: is_zeroed(resource),
        }
    };
    let arrays = kernel.resources.iter().enumerate().map(cells).collect();
    let mut walk = Walk { kernel, values, ranges: None, arrays, log: Vec::new(), is_certain: true };
    walk.block(&kernel.body, &walk.values.everyone());
    for (array, resource) in walk.arrays.into_iter().zip(&mut kernel.resources) {
        if let Backing::Shared { zeroed: zeroed @ true, .. } = &mut resource.backing
            && !array.reads_zeros
        {
            *zeroed = false;
            fired(Optimisation::ZeroingRemoved);
        }
    }
}

const NOBODY: u32 = u32::MAX;
/// The writer of a cell that has been written whichever work-item asks.
const SOMEBODY: u32 = u32::MAX - 1;

struct Array {
    /// For each cell, the work-item that has written it if that work-item got here.
    writers: Vec<u32>,
    /// How many cells' writers are not [`SOMEBODY`].
    unwritten: usize,
    reads_zeros: bool,
    matters: bool,
}

/// A cell of an array was written by a work-item; its writer had been the last field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Write(usize, usize, u32, u32);

struct Walk<'k> {
    kernel: &'k Kernel,
    values: ItemValues<'k>,
    ranges: Option<Ranges>,
    arrays: Vec<Array>,
    log: Vec<Write>,
    /// Whether all the work-items that may be here are here, if any is.
    is_certain: bool,
}

impl Walk<'_> {
    fn is_open(&self, resource: ResourceId) -> bool {
        let array = &self.arrays[resource.index()];
        array.matters && !array.reads_zeros && (array.unwritten > 0 || array.writers.is_empty())
    }

    fn block(&mut self, block: &Block, items: &Items) {
        for inst in &block.insts {
            match inst.op.address() {
                Some(address) if self.is_open(address.resource) => {
                    match (self.values.access(inst, items), inst.op.as_store()) {
                        (Some(Access { cells: Some(cells), .. }), Some(_)) => {
                            cells
                                .iter()
                                .for_each(|&(item, cell)| self.write(address.resource.index(), cell, item));
                        }
                        (Some(access), None) => self.read(access),
                        _ => {}
                    }
                }
                Some(_) => {}
                None => self.control(inst, items),
            }
        }
    }

    fn write(&mut self, array: usize, cell: usize, item: u32) {
        let writer = &mut self.arrays[array].writers[cell];
        if *writer != SOMEBODY {
            self.log.push(Write(array, cell, item, *writer));
            *writer = if self.is_certain { SOMEBODY } else { item };
            self.arrays[array].unwritten -= usize::from(self.is_certain);
        }
    }

    fn read(&mut self, Access { address, cells, .. }: Access) {
        let array = &mut self.arrays[address.resource.index()];
        array.reads_zeros = match cells {
            Some(cells) => cells.iter().any(|&(item, cell)| ![SOMEBODY, item].contains(&array.writers[cell])),
            None => {
                let range = self.ranges.get_or_insert_with(|| Ranges::of(self.kernel)).get(address.index);
                let end = (range.hi + 1).min(array.writers.len() as i128);
                array.writers.is_empty()
                    || (range.lo..end).any(|cell| array.writers[cell as usize] != SOMEBODY)
            }
        };
    }

    fn control(&mut self, inst: &Inst, items: &Items) {
        if inst.op.blocks().next().is_none()
            || !inst.any(&|op| op.address().is_some_and(|at| self.is_open(at.resource)))
        {
            return;
        }
        let is_uniform = inst.any(&|op| op.group_level() == Some(Level::Workgroup));
        match &inst.op {
            Op::If { condition, then, otherwise } => {
                let (first, is_exact) = self.values.restrict(items, *condition, true);
                let (second, _) = self.values.restrict(items, *condition, false);
                if is_exact {
                    self.block(then, &first);
                    return self.block(otherwise, &second);
                }
                // Not all of `first` need run the arm, even when the workgroup takes it as one.
                let is_uniform = is_uniform && first.len() == items.len() && second.len() == items.len();
                let mut written = self.perhaps(then, &first, is_uniform);
                written.sort_unstable();
                for Write(array, cell, item, _) in self.perhaps(otherwise, &second, is_uniform) {
                    if written.binary_search_by_key(&(array, cell, item), |w| (w.0, w.1, w.2)).is_ok() {
                        self.write(array, cell, item);
                    }
                }
            }
            op => op.blocks().for_each(|block| drop(self.perhaps(block, items, is_uniform))),
        }
    }

    /// Walks a block that may not run, and gives its writes instead of keeping them.
    fn perhaps(&mut self, block: &Block, items: &Items, is_uniform: bool) -> Vec<Write> {
        let (start, was_certain) = (self.log.len(), self.is_certain);
        self.is_certain &= is_uniform;
        self.block(block, items);
        self.is_certain = was_certain;
        let writes = self.log.split_off(start);
        for &Write(array, cell, _, before) in writes.iter().rev() {
            let array = &mut self.arrays[array];
            array.unwritten += usize::from(std::mem::replace(&mut array.writers[cell], before) == SOMEBODY);
        }
        writes
    }
}
