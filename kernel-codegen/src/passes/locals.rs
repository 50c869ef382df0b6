//! Turns small local arrays into values.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use kernel_ir::{AddrSpace, Address, BinaryOp, Block, Inst, Kernel, Op, ResourceId, Type, Value};

use super::rewrite::Rewriter;
use super::trace::{Optimisation, fired};
use crate::analysis::{Defs, Uniformity};

/// The largest array that is promoted.
pub(super) const MOST_PROMOTED_BYTES: u32 = 512;
/// The most cells of an array that is indexed at run time, where each access takes a select a cell.
const MOST_SELECTED_CELLS: u32 = 4;
/// The same where the index differs between lanes, so that memory would serve them one by one; and the most such
/// selects in a kernel.
const MOST_SCATTERED_CELLS: u32 = 16;
const MOST_SELECTS: u64 = 256;

/// Promotes the arrays whose indices are all constants, and the very short ones. Tells whether it did any.
pub(super) fn promote_locals(kernel: &mut Kernel) -> bool {
    promote_up_to(kernel, MOST_PROMOTED_BYTES)
}

/// The same, for arrays of up to `most_bytes`.
pub(super) fn promote_up_to(kernel: &mut Kernel, most_bytes: u32) -> bool {
    if !kernel.body.any(&|op| matches!(op, Op::LoadPrivate(_))) {
        return false;
    }
    let defs = Defs::of(kernel);
    let (arrays, types) = find_cells(kernel, &defs, most_bytes);
    if types.is_empty() {
        return false;
    }
    let body = std::mem::take(&mut kernel.body);
    let mut b = Rewriter::new(kernel);
    let zeros: Vec<Value> = types.iter().map(|&ty| b.emit(Op::Const(0), ty)).collect();
    let mut promoter = Promoter { b, defs, arrays, current: zeros.clone(), zeros };
    promoter.insts(body.insts);
    promoter.b.finish();
    true
}

/// For a promoted array, the number of the cell at each byte offset.
type Cells = BTreeMap<u64, usize>;

/// The cells of each resource, and the type of each cell.
fn find_cells(kernel: &Kernel, defs: &Defs, most_bytes: u32) -> (Vec<Option<Cells>>, Vec<Type>) {
    let small = |index| {
        let id = ResourceId(index as u32);
        let fits = kernel.resource_bytes(id) <= Some(most_bytes);
        (kernel.resource(id).space() == AddrSpace::Private && fits).then(BTreeMap::<u64, Type>::new)
    };
    let mut layouts: Vec<_> = (0..kernel.resources.len()).map(small).collect();
    let (uniformity, mut selects) = (LazyCell::new(|| Uniformity::of(kernel)), 0);
    kernel.body.walk(&mut |inst| {
        let (at, ty) = match inst.op {
            Op::LoadPrivate(at) => (at, kernel.ty(inst.result())),
            Op::StorePrivate(at, value) => (at, kernel.ty(value)),
            _ => return,
        };
        let Some(layout) = &mut layouts[at.resource.index()] else { return };
        let count = u64::from(kernel.resource_bytes(at.resource).unwrap_or(0) / ty.bytes());
        let mut indices = match defs.bits(at.index) {
            Some(index) => index..index.saturating_add(1).min(count),
            None => 0..count,
        };
        let cells = indices.end.saturating_sub(indices.start);
        let is_short = cells <= MOST_SELECTED_CELLS.into()
            || cells <= MOST_SCATTERED_CELLS.into() && !uniformity.is_uniform(at.index) && {
                selects += cells;
                selects <= MOST_SELECTS
            };
        if !(is_short
            && indices.all(|index| *layout.entry(index * u64::from(ty.bytes())).or_insert(ty) == ty))
        {
            layouts[at.resource.index()] = None;
        }
    });
    let mut types = Vec::new();
    let number = |layout: Option<BTreeMap<u64, Type>>| {
        let layout = layout.filter(|layout| !layout.is_empty())?;
        let mut neighbours = layout.iter().zip(layout.keys().skip(1));
        if neighbours.any(|((offset, ty), &next)| offset + u64::from(ty.bytes()) > next) {
            return None;
        }
        fired(Optimisation::LocalPromoted);
        let cells = layout.keys().copied().zip(types.len()..).collect();
        types.extend(layout.values());
        Some(cells)
    };
    (layouts.into_iter().map(number).collect(), types)
}

struct Promoter<'k> {
    b: Rewriter<'k>,
    defs: Defs,
    arrays: Vec<Option<Cells>>,
    /// The value of each cell.
    current: Vec<Value>,
    /// What a cell holds before it is stored to.
    zeros: Vec<Value>,
}

impl Promoter<'_> {
    /// The cells that an access may touch, each with its index; `None` if the array is not promoted.
    fn cells(&self, at: Address, ty: Type) -> Option<Vec<(u64, usize)>> {
        let (cells, size) = (self.arrays[at.resource.index()].as_ref()?, u64::from(ty.bytes()));
        let offsets = match self.defs.bits(at.index) {
            Some(index) => index.saturating_mul(size)..=index.saturating_mul(size),
            None => 0..=u64::MAX,
        };
        let typed = cells.range(offsets).filter(|(_, cell)| self.b.ty(self.zeros[**cell]) == ty);
        Some(typed.map(|(offset, &cell)| (offset / size, cell)).collect())
    }

    /// The cells that an instruction may change, in its blocks too.
    fn changed(&self, inst: &Inst) -> Vec<usize> {
        let mut changed = Vec::new();
        inst.walk(&mut |inst| {
            if let Op::StorePrivate(at, value) = inst.op {
                changed.extend(self.cells(at, self.b.ty(value)).iter().flatten().map(|&(_, cell)| cell));
            }
        });
        changed.sort_unstable();
        changed.dedup();
        changed
    }

    fn values(&self, cells: &[usize]) -> Vec<Value> {
        cells.iter().map(|&cell| self.current[cell]).collect()
    }

    fn set(&mut self, cells: &[usize], values: &[Value]) {
        cells.iter().zip(values).for_each(|(&cell, &value)| self.current[cell] = value);
    }

    /// Gives the cells new values, which a block or an instruction is to define.
    fn redefine(&mut self, cells: &[usize]) -> Vec<Value> {
        let old = self.values(cells);
        let new = self.b.values_like(&old);
        self.set(cells, &new);
        new
    }

    /// Rewrites a block so that it also yields `cells`.
    fn block(&mut self, block: &mut Block, cells: &[usize]) {
        self.b.open();
        self.insts(std::mem::take(&mut block.insts));
        self.b.close_into(block);
        block.yields.extend(self.values(cells));
    }

    fn insts(&mut self, insts: Vec<Inst>) {
        for mut inst in insts {
            // Cells are found by the index from before the pass.
            let access = match inst.op {
                Op::LoadPrivate(at) => self.cells(at, self.b.ty(inst.result())),
                Op::StorePrivate(at, value) => self.cells(at, self.b.ty(value)),
                _ => None,
            };
            self.b.enter(&mut inst);
            match (&inst.op, access) {
                (&Op::LoadPrivate(at), Some(cells)) => {
                    let ty = self.b.ty(inst.result());
                    let mut value = self.b.emit(Op::Const(0), ty);
                    for (position, &(index, cell)) in cells.iter().enumerate() {
                        value = self.choose(position == 0, at.index, index, self.current[cell], value);
                    }
                    self.b.replace(inst.result(), value);
                }
                (&Op::StorePrivate(at, value), Some(cells)) => {
                    for &(index, cell) in &cells {
                        self.current[cell] =
                            self.choose(cells.len() == 1, at.index, index, value, self.current[cell]);
                    }
                }
                (Op::Declare(id), _) if self.arrays[id.index()].is_some() => {
                    for &cell in self.arrays[id.index()].iter().flat_map(Cells::values) {
                        self.current[cell] = self.zeros[cell];
                    }
                }
                (Op::If { .. } | Op::While { .. } | Op::For { .. }, _) => self.control(inst),
                _ => self.b.keep(inst),
            }
        }
    }

    /// `hit` if `index` is `wanted` or `is_sure`, else `miss`.
    fn choose(&mut self, is_sure: bool, index: Value, wanted: u64, hit: Value, miss: Value) -> Value {
        if is_sure {
            return hit;
        }
        let is_hit = self.b.binary_int(BinaryOp::CmpEq, index, wanted);
        self.b.select(is_hit, hit, miss)
    }

    fn control(&mut self, mut inst: Inst) {
        let cells = self.changed(&inst);
        let before = self.current.clone();
        match &mut inst.op {
            Op::If { then, otherwise, .. } => {
                self.block(then, &cells);
                self.current.clone_from(&before);
                self.block(otherwise, &cells);
            }
            Op::While { init, header, body } => {
                init.extend(self.values(&cells));
                header.params.extend(self.redefine(&cells));
                self.block(header, &cells);
                self.block(body, &cells);
            }
            Op::For { init, body, .. } => {
                init.extend(self.values(&cells));
                body.params.extend(self.redefine(&cells));
                self.block(body, &cells);
            }
            _ => {}
        }
        self.current = before;
        inst.results.extend(self.redefine(&cells));
        self.b.keep(inst);
    }
}
