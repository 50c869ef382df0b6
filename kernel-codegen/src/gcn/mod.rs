//! The AMD back end: loadable code objects for gfx942, gfx1100 and gfx1201. `docs/amd.md` describes it.

mod allocate;
mod assemble;
mod check;
mod delays;
mod descriptor;
mod elf;
mod flow;
mod hazards;
mod layout;
mod liveness;
mod mir;
mod prune;
mod schedule;
mod select;
#[cfg(test)]
mod tests;
mod waits;

use std::fmt;

use descriptor::Entry;
use kernel_gcn::EncodeError;
pub use kernel_gcn::GcnTarget;
use kernel_ir::Kernel;
use kernel_ir::plan::{LaunchPlan, entry_name};
use mir::{Arg, Function, physical};
use select::Facts;

use crate::passes::{self, GpuPlan, GpuTraits, Variant};

/// What the shared passes need to know of this back end.
pub const TRAITS: GpuTraits = GpuTraits { fuses_workgroups: false, wide_accesses: true, short_offsets: true };

/// The shared memory that a workgroup can have.
const MOST_SHARED_BYTES: u32 = 64 << 10;

/// Why a kernel has no code object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The kernel needs more of something than the hardware has.
    TooLarge(String),
    /// The back end broke one of its own rules.
    Bug(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Error::TooLarge(what) => write!(f, "the kernel is too large for AMD GPUs: {what}"),
            Error::Bug(what) => write!(f, "the AMD back end has a bug, and failed on this kernel: {what}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<EncodeError> for Error {
    fn from(error: EncodeError) -> Error {
        Error::Bug(error.to_string())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Plain,
    Checked,
    Cramped,
}

/// A kernel's variants, planned and analysed once for all targets.
pub struct Program {
    plan: GpuPlan,
    facts: Vec<Facts>,
    tables: Vec<u8>,
}

impl Program {
    /// Plans a kernel whose math has been expanded, and that has been through [`passes::optimise`].
    pub fn new(kernel: &Kernel) -> Program {
        let mut kernel = kernel.clone();
        passes::lower_bulk(&mut kernel, passes::Device::Amd);
        Program::from_plan(passes::gpu_plan(&kernel, &TRAITS))
    }

    /// Takes the variants of a plan that was made for [`TRAITS`].
    pub fn from_plan(mut plan: GpuPlan) -> Program {
        let (mut facts, mut tables) = (Vec::new(), select::Tables::default());
        for variant in &mut plan.variants {
            let threads = variant.kernel.workgroup_volume();
            passes::widen_narrow(&mut variant.kernel);
            passes::expand(&mut variant.kernel, &|op, operand, result| {
                select::lacks(op, operand, result, threads)
            });
            facts.push(Facts::of(variant, &mut tables));
        }
        Program { plan, facts, tables: tables.bytes }
    }

    /// How the host picks and launches an entry point.
    pub fn launch_plan(&self) -> LaunchPlan {
        self.plan.launch_plan()
    }

    /// The code object for `target`, with an entry point for each variant.
    pub fn compile(&self, target: GcnTarget) -> Result<Vec<u8>, Error> {
        self.build(target, Mode::Plain)
    }

    /// The same bytes, after independent checks of the register allocation, the waits and the hazards. Those
    /// take longer than the rest, and are meant for tests.
    pub fn compile_checked(&self, target: GcnTarget) -> Result<Vec<u8>, Error> {
        self.build(target, Mode::Checked)
    }

    /// Checked code that is short of registers, so that tests see spills in any kernel.
    pub fn compile_cramped(&self, target: GcnTarget) -> Result<Vec<u8>, Error> {
        self.build(target, Mode::Cramped)
    }

    fn build(&self, target: GcnTarget, mode: Mode) -> Result<Vec<u8>, Error> {
        let (mut text, mut entries) = (Vec::new(), Vec::new());
        for (index, (variant, facts)) in self.plan.variants.iter().zip(&self.facts).enumerate() {
            let (function, mut entry) = machine_code(variant, facts, target, mode)?;
            assemble::pad(target, &mut text, elf::CODE_ALIGN, 0)?;
            (entry.name, entry.offset) = (entry_name(&variant.kernel.name, index), text.len());
            assemble::assemble(&function, elf::table_distance(self.facts.len(), &self.tables), &mut text)?;
            entry.bytes = text.len() - entry.offset;
            entries.push(entry);
        }
        // The hardware fetches this far beyond the last instruction.
        let (line, prefetch) = if target.is_rdna() { (128, 384) } else { (64, 1024) };
        assemble::pad(target, &mut text, line, prefetch)?;
        Ok(elf::write(target, &entries, &self.tables, &text))
    }
}

/// The pipeline for one entry point.
fn machine_code(
    variant: &Variant,
    facts: &Facts,
    target: GcnTarget,
    mode: Mode,
) -> Result<(Function, Entry), Error> {
    let (kernel, shared_bytes) = (&variant.kernel, variant.launch.shared_bytes);
    if shared_bytes > MOST_SHARED_BYTES {
        let what =
            format!("it takes {shared_bytes} bytes of shared memory, and the limit is {MOST_SHARED_BYTES}");
        return Err(Error::TooLarge(what));
    }
    let mut function = select::select(variant, facts, target);
    prune::prune(&mut function);
    schedule::schedule(&mut function);
    let checks = mode != Mode::Plain;
    let unallocated = checks.then(|| function.clone());
    let spills = allocate::allocate(&mut function, kernel.workgroup_volume(), mode == Mode::Cramped);
    if let Some(unallocated) = unallocated {
        check::allocation(&unallocated, &function).map_err(Error::Bug)?;
    }
    layout::lay_out(&mut function, &spills);
    waits::insert(&mut function);
    schedule::pair(&mut function);
    hazards::insert(&mut function);
    delays::insert(&mut function);
    assemble::add_islands(&mut function);
    if checks {
        check::waits(&function).and_then(|()| check::hazards(&function)).map_err(Error::Bug)?;
    }

    let (sgprs, vgprs) = registers(&function);
    let entry = Entry {
        threads: kernel.workgroup,
        argument_bytes: kernel.block_bytes() as u32,
        shared_bytes,
        private_bytes: function.private_bytes,
        sgprs,
        vgprs,
        spilled_sgprs: spills.scalar_slots,
        spilled_vgprs: spills.vector_slots,
        ..Entry::default()
    };
    Ok((function, entry))
}

/// How many scalar and vector registers finished code needs.
fn registers(function: &Function) -> (u32, u32) {
    let (mut sgprs, mut vgprs) = (0, 1);
    for inst in &function.code {
        for arg in &inst.args {
            let Arg::Reg(reg) = *arg else { continue };
            match reg.id + reg.width as u32 {
                end @ ..=physical::VCC if end > sgprs => sgprs = end,
                end if end > physical::VGPR + vgprs => vgprs = end - physical::VGPR,
                _ => {}
            }
        }
    }
    (sgprs, vgprs)
}
