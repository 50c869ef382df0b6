//! Runs a code object's machine code on the CPU.
//!
//! The emulator is stricter than the hardware, so that a miscompilation is an [`Error`] rather than a rare
//! wrong result: see [`Violation`]. LDS, scratch and registers start as garbage, and the square roots are no
//! more exact than AMD promises. It does not model caches, wait states or time.
//!
//! A device address is the host's. Workgroups start in ascending order, each on one thread until it ends,
//! and its waves take turns; so a workgroup may spin on one that started earlier.

mod alu;
mod arithmetic;
mod error;
mod float;
mod lanes;
mod matrix;
mod memory;
mod program;
mod scalar;
mod transfer;
mod wave;
mod workgroup;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::thread;

pub use error::{Error, Violation};
pub use memory::Region;

use crate::loader::{CodeObject, Entry, LoadError};
use crate::{GcnTarget, Opcode};
use memory::{Aligned, Global};
use program::Step;
use workgroup::Workgroup;

/// What memory and registers hold before they are written.
const GARBAGE: u8 = 0xd7;

/// A code object that is ready to run.
pub struct Module {
    object: CodeObject,
    image: Aligned,
    programs: Vec<Vec<Step>>,
}

/// A launch.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch<'a> {
    /// The kernel's name.
    pub kernel: &'a str,
    /// The grid, in workgroups.
    pub workgroups: [u32; 3],
    /// The shape of a workgroup.
    pub workgroup_size: [u32; 3],
    /// The LDS beyond the kernel's fixed size.
    pub dynamic_lds_bytes: u32,
    /// The arguments. As with HIP, only the bytes that the metadata declares arrive.
    pub arguments: &'a [u8],
    /// The global memory that the kernel may access.
    pub regions: &'a [Region],
    /// Lets unwritten registers read as garbage. LLVM leaves values undefined where they cannot matter.
    pub allow_unwritten: bool,
    /// About how many instructions a workgroup may execute before it is taken to hang.
    pub budget: u64,
    /// No more workgroups start once this is not 0. A GPU runs out even a huge grid quickly; the emulator cannot.
    pub cancel: Option<&'a AtomicU32>,
}

impl<'a> Dispatch<'a> {
    /// A strict launch without dynamic LDS or a budget.
    pub fn new(
        kernel: &'a str,
        workgroups: [u32; 3],
        workgroup_size: [u32; 3],
        arguments: &'a [u8],
        regions: &'a [Region],
    ) -> Self {
        Dispatch {
            kernel,
            workgroups,
            workgroup_size,
            dynamic_lds_bytes: 0,
            arguments,
            regions,
            allow_unwritten: false,
            budget: u64::MAX,
            cancel: None,
        }
    }

    /// The work-items in a workgroup.
    fn volume(&self) -> u32 {
        self.workgroup_size.iter().fold(1, |volume, &size| size.saturating_mul(volume))
    }

    /// The hardware's and the driver's limits.
    fn check(&self, entry: &Entry) -> Result<(), String> {
        let Dispatch { workgroups: [x, y, z], workgroup_size: size, .. } = *self;
        let most = entry.metadata.max_workgroup_size;
        let declared = entry.metadata.arguments.iter().map(|argument| argument.offset + argument.size).max();
        if !(1..=most).contains(&self.volume()) {
            Err(format!("a workgroup of {size:?} is not 1 to {most} work-items"))
        } else if x.min(y).min(z) == 0 || x.checked_mul(size[0]).is_none() || y.max(z) > 1 << 16 {
            Err(format!("a grid of {:?} workgroups is empty or too large", [x, y, z]))
        } else if entry.descriptor.lds_bytes.saturating_add(self.dynamic_lds_bytes) > 64 << 10 {
            Err("it takes more than 64 KiB of LDS".into())
        } else if self.arguments.len() < declared.unwrap_or(0) as usize {
            Err(format!("{} bytes of arguments are too few", self.arguments.len()))
        } else {
            Ok(())
        }
    }
}

/// What a launch executed. A wave's instruction counts once, however many lanes are active.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statistics {
    /// The instructions, without `s_delay_alu`. A dual instruction is one.
    pub instructions: u64,
    /// The operations of each opcode, in the order of [`Opcode::ALL`].
    pub opcodes: Vec<u64>,
}

impl Default for Statistics {
    fn default() -> Self {
        Statistics { instructions: 0, opcodes: vec![0; Opcode::ALL.len()] }
    }
}

impl std::ops::AddAssign<&Statistics> for Statistics {
    fn add_assign(&mut self, other: &Statistics) {
        self.instructions += other.instructions;
        self.opcodes.iter_mut().zip(&other.opcodes).for_each(|(sum, count)| *sum += count);
    }
}

/// What the threads of a launch share.
struct Launch<'a> {
    target: GcnTarget,
    entry: &'a Entry,
    steps: &'a [Step],
    dispatch: &'a Dispatch<'a>,
    global: Global,
    image_address: u64,
    kernarg_address: u64,
    next_workgroup: AtomicU64,
    failed: AtomicBool,
}

impl Module {
    /// Loads an ELF file.
    pub fn load(file: &[u8]) -> Result<Self, LoadError> {
        CodeObject::load(file).map(Module::new)
    }

    /// Prepares a code object.
    pub fn new(object: CodeObject) -> Self {
        let programs = object.entries.iter().map(|entry| program::prepare(object.target, entry)).collect();
        Module { image: Aligned::new(&object.image), programs, object }
    }

    /// The code object.
    pub fn object(&self) -> &CodeObject {
        &self.object
    }

    /// Runs a launch on all cores, and waits for it.
    ///
    /// # Safety
    /// Until this returns, each region must be valid to read, and to write if it is writable; and nothing
    /// else may write a region, or read a writable one, except atomically.
    pub unsafe fn run(&self, dispatch: &Dispatch) -> Result<Statistics, Error> {
        let refuse = |reason| Error::Dispatch { kernel: dispatch.kernel.into(), reason };
        let index =
            self.object.find(dispatch.kernel).ok_or_else(|| refuse("there is no such kernel".into()))?;
        let entry = &self.object.entries[index];
        dispatch.check(entry).map_err(refuse)?;

        // The segment is aligned to 16 bytes, and compilers load up to the next such boundary.
        let mut kernarg = vec![GARBAGE; entry.metadata.kernarg_bytes.next_multiple_of(16) as usize];
        for argument in &entry.metadata.arguments {
            let range = argument.offset as usize..(argument.offset + argument.size) as usize;
            kernarg[range.clone()].copy_from_slice(&dispatch.arguments[range]);
        }
        let kernarg = Aligned::new(&kernarg);
        let regions = [dispatch.regions, &[self.image.region(), kernarg.region()]].concat();
        let launch = Launch {
            target: self.object.target,
            entry,
            steps: &self.programs[index],
            dispatch,
            // SAFETY: the caller vouches for its regions, and the two added here outlive `launch`.
            global: unsafe { Global::new(regions) },
            image_address: self.image.region().address,
            kernarg_address: kernarg.region().address,
            next_workgroup: AtomicU64::new(0),
            failed: AtomicBool::new(false),
        };
        launch.run()
    }
}

impl Launch<'_> {
    fn workgroups(&self) -> u64 {
        self.dispatch.workgroups.iter().map(|&count| count as u64).product()
    }

    fn run(&self) -> Result<Statistics, Error> {
        static CORES: LazyLock<u64> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, |n| n.get() as u64));
        // Threads of its own, since a workgroup that spins must not hold up a pool's other work. One that
        // cannot start only leaves more for the others.
        let shares: Vec<_> = thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, || self.drain()).ok();
            let others: Vec<_> = (1..self.workgroups().min(*CORES)).filter_map(spawn).collect();
            let own = self.drain();
            let join = |other: thread::ScopedJoinHandle<_>| {
                other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            others.into_iter().map(join).chain([own]).collect()
        });
        let mut statistics = Statistics::default();
        for share in shares {
            for (located, count) in self.entry.code.iter().zip(share?) {
                let operations = located.decoded.instructions();
                operations
                    .iter()
                    .for_each(|operation| statistics.opcodes[operation.opcode as usize] += count);
                statistics.instructions += if operations[0].opcode == Opcode::SDelayAlu { 0 } else { count };
            }
        }
        Ok(statistics)
    }

    /// Runs workgroups until none is left, and gives how often it executed each instruction.
    fn drain(&self) -> Result<Vec<u64>, Error> {
        let [width, height, _] = self.dispatch.workgroups.map(u64::from);
        let mut workgroup = Workgroup::new(self);
        loop {
            let index = self.next_workgroup.fetch_add(1, Relaxed);
            let cancelled = self.dispatch.cancel.is_some_and(|cancel| cancel.load(Relaxed) != 0);
            if index >= self.workgroups() || cancelled || self.failed.load(Relaxed) {
                return Ok(workgroup.counts);
            }
            let id = [index % width, index / width % height, index / width / height].map(|id| id as u32);
            workgroup.run(id).inspect_err(|_| self.failed.store(true, Relaxed))?;
        }
    }
}
