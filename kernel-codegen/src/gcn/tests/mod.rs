//! Hand-built kernels that steer the back end into each of its forms, run on the emulator beside the interpreter.

mod arithmetic;
mod faults;
mod matrices;
mod memory;
mod passes;
mod pressure;
mod sums;
mod waves;

use kernel_gcn::emulator::{Dispatch, Module, Region};
use kernel_ir::abi::{FaultRecord, Header};
use kernel_ir::interpreter::{Argument, Interpreter};
use kernel_ir::*;

use super::{GcnTarget, Program};

const INPUT: ResourceId = ResourceId(0);
const OUTPUT: ResourceId = ResourceId(1);

type Compile = fn(&Program, GcnTarget) -> Result<Vec<u8>, super::Error>;

/// A kernel that reads numbers from cells of eight bytes, and gives each work-item a row of such cells.
struct Case {
    kernel: Kernel,
    /// What each column holds, and its type.
    columns: Vec<(String, Type)>,
}

struct Rows<'a, 'k> {
    b: &'a mut Builder<'k>,
    /// The work-item's number in the grid, as a `u32`.
    item: Value,
    items: u32,
    columns: Vec<(String, Type)>,
}

fn cell(b: &mut Builder, resource: ResourceId, index: Value, ty: Type) -> Address {
    Address { resource, index: b.binary_int(BinaryOp::Mul, index, 8 / ty.bytes()) }
}

fn input(b: &mut Builder, index: Value, ty: Type) -> Value {
    let address = cell(b, INPUT, index, ty);
    b.load(address, ty)
}

impl Rows<'_, '_> {
    fn put(&mut self, what: String, value: Value) {
        let value = if self.b.ty(value) == Type::Bool { self.b.cast(value, Type::U32) } else { value };
        let ty = self.b.ty(value);
        let index = self.b.binary_int(BinaryOp::Add, self.item, self.columns.len() as u32 * self.items);
        let address = cell(self.b, OUTPUT, index, ty);
        self.b.store(address, value);
        self.columns.push((what, ty));
    }
}

impl Case {
    fn new(threads: u32, groups: u32, fill: impl FnOnce(&mut Rows)) -> Case {
        let mut kernel = Kernel::new("case", [threads, 1, 1]);
        for (param, name) in ["input", "output"].into_iter().enumerate() {
            kernel.params.push(Param { name: name.into(), kind: ParamKind::Buffer });
            let backing = Backing::Buffer { param: param as u32, writable: param == 1 };
            kernel.add_resource(Resource { name: name.into(), element_bytes: 8, align: 8, backing });
        }
        let mut b = Builder::new(&mut kernel);
        let item = b.emit(Op::GlobalId(Axis::X), Type::U32);
        let mut rows = Rows { b: &mut b, item, items: threads * groups, columns: Vec::new() };
        fill(&mut rows);
        let columns = rows.columns;
        b.finish();
        Case { kernel, columns }
    }

    fn program(&self) -> Program {
        let mut optimised = self.kernel.clone();
        crate::passes::optimise(&mut optimised);
        Program::new(&optimised)
    }

    /// Requires the interpreter's results of every entry point on every target, and gives the code objects.
    fn agrees(&self, groups: u32, input: &[u64]) -> Vec<Module> {
        self.agrees_with(self, Program::compile_checked, groups, input)
    }

    /// Likewise, with the interpreter on another kernel.
    fn agrees_with(&self, reference: &Case, compile: Compile, groups: u32, input: &[u64]) -> Vec<Module> {
        let items = (self.kernel.workgroup_volume() * groups) as usize;
        let mut expected = vec![0u64; items * self.columns.len()];
        let arguments = &mut [Argument::input(input), Argument::output(&mut expected)];
        Interpreter::new(&reference.kernel).run([groups.into(), 1, 1], arguments).unwrap();
        let program = self.program();
        let modules = GcnTarget::ALL.map(|target| Module::load(&compile(&program, target).unwrap()).unwrap());
        for (module, entry) in
            modules.iter().flat_map(|module| module.object().entries.iter().map(move |entry| (module, entry)))
        {
            let (found, _) = self.run(module, &entry.metadata.name, groups, input, expected.len());
            for (at, (&found, &expected)) in found.iter().zip(&expected).enumerate() {
                let (what, ty) = &self.columns[at / items];
                let is_nan = |bits| !ty.is_integer() && eval::show(*ty, bits) == "NaN";
                assert!(
                    found == expected || is_nan(found) && is_nan(expected),
                    "{} on {}: {what} is {found:#x} for work-item {}, and not {expected:#x}",
                    entry.metadata.name,
                    module.object().target,
                    at % items,
                );
            }
        }
        modules.into()
    }

    fn run(
        &self,
        module: &Module,
        entry: &str,
        groups: u32,
        input: &[u64],
        cells: usize,
    ) -> (Vec<u64>, FaultRecord) {
        let (mut output, mut fault) = (vec![0u64; cells], [FaultRecord::default()]);
        let regions = [Region::of(input), Region::of_mut(&mut output), Region::of_mut(&mut fault)];
        let mut block = vec![0; size_of::<Header>() / 8];
        block[..3].copy_from_slice(&[groups.into(), 1, 1]);
        block[std::mem::offset_of!(Header, fault) / 8] = regions[2].address;
        block[std::mem::offset_of!(Header, launch) / 8] = 1;
        block.extend([regions[0].address, input.len() as u64, regions[1].address, cells as u64]);
        let block: Vec<u8> = block.into_iter().flat_map(u64::to_le_bytes).collect();
        let dispatch = Dispatch::new(entry, [groups, 1, 1], self.kernel.workgroup, &block, &regions);
        // SAFETY: the regions are this function's own borrows, and nothing else uses them during the run.
        unsafe { module.run(&dispatch) }
            .unwrap_or_else(|error| panic!("{}: {error}", module.object().target));
        (output, fault[0])
    }
}

fn random_cells(count: usize) -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| rng.u64(..)).collect()
}
