//! Works out, for each work-item of the workgroup, the values that depend on nothing but its position.
//!
//! This says exactly which work-item touches which cell of shared memory, whatever form the index has.

use std::rc::Rc;

use kernel_ir::{Address, BinaryOp, Block, Inst, Kernel, Op, Type, UnaryOp, Value, eval};

use super::{Def, Defs};

/// How many definitions deep a value is followed.
const DEPTH: u32 = 24;
/// How many cells of tables and accesses are worked out for one kernel; past that, nothing more is known.
const WORK: usize = 400_000;

/// Work-items, by local index.
pub(crate) type Items = Rc<[u32]>;
type Table = Rc<[u64]>;

/// Values by work-item, worked out on demand.
pub(crate) struct ItemValues<'k> {
    kernel: &'k Kernel,
    pub defs: Defs,
    tables: Vec<Option<Option<Table>>>,
    /// The size of the scalars that each resource is accessed as, or 0 if there are several.
    scalar_bytes: Vec<Option<u32>>,
    work: usize,
}

/// An access to writable shared or global memory.
pub(crate) struct Access {
    pub address: Address,
    pub ty: Type,
    pub writes: bool,
    /// Each work-item that may make the access, with its cell; `None` if the cells are unknown.
    pub cells: Option<Vec<(u32, usize)>>,
}

impl Access {
    /// The exclusive or of each work-item's index and its cell's, if that is the same for all.
    pub fn distance(&self) -> Option<u32> {
        let (cells, distance) = (self.cells.as_ref()?, |&(item, cell): &(u32, usize)| item ^ cell as u32);
        Some(distance(cells.first()?)).filter(|&first| cells.iter().all(|cell| distance(cell) == first))
    }
}

/// The type of the scalars that a load, store or atomic op moves.
pub(crate) fn accessed_type(kernel: &Kernel, inst: &Inst) -> Type {
    let mut value = inst.results.first().copied();
    if value.is_none() {
        inst.op.for_each_operand(|operand| value = Some(operand));
    }
    kernel.ty(value.expect("an access moves a value"))
}

impl<'k> ItemValues<'k> {
    pub fn new(kernel: &'k Kernel) -> Self {
        let mut scalar_bytes = vec![None; kernel.resources.len()];
        kernel.body.walk(&mut |inst| {
            if let Some(address) = inst.op.address() {
                let (bytes, known) =
                    (accessed_type(kernel, inst).bytes(), &mut scalar_bytes[address.resource.index()]);
                let is_wide = matches!(inst.op, Op::LoadWide(_) | Op::StoreWide(..));
                *known = Some(if !is_wide && known.is_none_or(|known| known == bytes) { bytes } else { 0 });
            }
        });
        let tables = vec![None; kernel.types.len()];
        ItemValues { kernel, defs: Defs::of(kernel), tables, scalar_bytes, work: WORK }
    }

    pub fn everyone(&self) -> Items {
        (0..self.kernel.workgroup_volume()).collect()
    }

    /// The number of cells in a shared array whose scalars all have one size.
    pub fn cell_count(&self, resource: kernel_ir::ResourceId) -> Option<usize> {
        let bytes = self.kernel.resource_bytes(resource)?;
        Some(bytes.checked_div(self.scalar_bytes[resource.index()]?)? as usize)
    }

    /// Whether a value depends on nothing but the work-item's position.
    pub fn is_positional(&mut self, value: Value) -> bool {
        self.table(value, DEPTH).is_some()
    }

    fn spend(&mut self, cells: usize) -> Option<()> {
        self.work = self.work.checked_sub(cells)?;
        Some(())
    }

    fn table(&mut self, value: Value, depth: u32) -> Option<Table> {
        if let Some(known) = &self.tables[value.index()] {
            return known.clone();
        }
        let table = self.compute(value, depth.checked_sub(1)?);
        self.tables[value.index()] = Some(table.clone());
        table
    }

    fn compute(&mut self, value: Value, depth: u32) -> Option<Table> {
        let (volume, ty) = (self.kernel.workgroup_volume() as usize, self.defs.ty(value));
        let mut table = vec![0; volume];
        let cells = table.as_mut_slice();
        // Iterators cost several times the arithmetic in an unoptimised macro.
        macro_rules! fill {
            (|$item:ident| $bits:expr) => {{
                self.spend(volume)?;
                let mut $item = 0;
                while $item < volume {
                    cells[$item] = $bits;
                    $item += 1;
                }
            }};
        }
        match self.defs.get(value) {
            Def::Const(bits) => fill!(|item| bits),
            Def::Item(stride, count) => fill!(|item| (item as u32 / stride % count) as u64),
            Def::Unary(op, a) => {
                let (from, a) = (self.defs.ty(a), &*self.table(a, depth)?);
                fill!(|item| eval::unary(op, from, a[item]))
            }
            Def::Binary(op, a, b) => {
                let (from, a, b) = (self.defs.ty(a), &*self.table(a, depth)?, &*self.table(b, depth)?);
                fill!(|item| eval::binary(op, from, a[item], b[item]))
            }
            Def::Select(test, a, b) => {
                let (test, a, b) =
                    (&*self.table(test, depth)?, &*self.table(a, depth)?, &*self.table(b, depth)?);
                fill!(|item| if test[item] != 0 { a[item] } else { b[item] })
            }
            Def::Cast(a) => {
                let (from, a) = (self.defs.ty(a), &*self.table(a, depth)?);
                fill!(|item| eval::cast(from, ty, a[item]))
            }
            Def::Opaque => return None,
        }
        Some(table.into())
    }

    /// Those of `items` for which `condition` may be `truth`, and whether it surely is for them all.
    pub fn restrict(&mut self, items: &Items, condition: Value, truth: bool) -> (Items, bool) {
        self.restrict_within(items, condition, truth, 4)
    }

    fn restrict_within(&mut self, items: &Items, condition: Value, truth: bool, depth: u32) -> (Items, bool) {
        if let Some(table) = self.table(condition, DEPTH) {
            return (
                items.iter().copied().filter(|&item| (table[item as usize] != 0) == truth).collect(),
                true,
            );
        }
        let possible = match (self.defs.get(condition), truth) {
            _ if depth == 0 => items.clone(),
            (Def::Unary(UnaryOp::Not, a), _) => self.restrict_within(items, a, !truth, depth - 1).0,
            (Def::Binary(BinaryOp::And, a, b), true) | (Def::Binary(BinaryOp::Or, a, b), false) => {
                let first = self.restrict_within(items, a, truth, depth - 1).0;
                self.restrict_within(&first, b, truth, depth - 1).0
            }
            _ => items.clone(),
        };
        (possible, false)
    }

    /// What an instruction that `items` run does to memory that work-items can write for each other.
    pub fn access(&mut self, inst: &Inst, items: &Items) -> Option<Access> {
        let address =
            inst.op.address().filter(|_| !matches!(inst.op, Op::LoadPrivate(_) | Op::StorePrivate(..)))?;
        self.kernel.resource(address.resource).is_writable().then(|| Access {
            address,
            ty: accessed_type(self.kernel, inst),
            writes: inst.op.written().is_some(),
            cells: self.cells(address, items),
        })
    }

    fn cells(&mut self, address: Address, items: &[u32]) -> Option<Vec<(u32, usize)>> {
        let (count, indices) = (self.cell_count(address.resource)?, &*self.table(address.index, DEPTH)?);
        self.spend(items.len())?;
        let mut cells = Vec::with_capacity(items.len());
        for &item in items {
            // A work-item whose index is out of bounds has faulted, and does not get here.
            if indices[item as usize] < count as u64 {
                cells.push((item, indices[item as usize] as usize));
            }
        }
        Some(cells)
    }

    /// Visits the accesses of an instruction that `items` run, and those within it.
    pub fn each_access(&mut self, inst: &Inst, items: &Items, visit: &mut impl FnMut(&Inst, Access)) {
        if let Some(access) = self.access(inst, items) {
            return visit(inst, access);
        }
        for (position, block) in inst.op.blocks().enumerate() {
            if let Some(items) = self.entering(&inst.op, position, block, items) {
                block.insts.iter().for_each(|inst| self.each_access(inst, &items, visit));
            }
        }
    }

    /// Those of `items` that may run an op's block at `position`, unless it is empty.
    pub fn entering(&mut self, op: &Op, position: usize, block: &Block, items: &Items) -> Option<Items> {
        match *op {
            _ if block.insts.is_empty() => None,
            Op::If { condition, .. } => Some(self.restrict(items, condition, position == 0).0),
            _ => Some(items.clone()),
        }
    }
}
