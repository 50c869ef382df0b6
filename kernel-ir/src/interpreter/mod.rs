//! The interpreter, which defines what every op means.
//!
//! It runs a wave at a time, straight from the IR's tree, and takes its arithmetic from [`eval`](crate::eval).
//! It trusts nothing that the contract leaves to the front end and the passes: an access out of bounds and
//! a barrier that only some work-items reach are [`Error::Invalid`], and memory that "holds anything" is
//! filled with [`POISON`].
//!
//! ```
//! use kernel_ir::interpreter::{Argument, Interpreter};
//! use kernel_ir::*;
//!
//! let mut kernel = Kernel::new("iota", [2, 1, 1]);
//! kernel.params.push(Param { name: "out".into(), kind: ParamKind::Buffer });
//! let backing = Backing::Buffer { param: 0, writable: true };
//! let resource = kernel.add_resource(Resource { name: "out".into(), element_bytes: 8, align: 8, backing });
//! let mut builder = Builder::new(&mut kernel);
//! let index = builder.emit(Op::GlobalId(Axis::X), Type::U64);
//! builder.store(Address { resource, index }, index);
//! builder.finish();
//!
//! let mut out = [9u64; 4];
//! Interpreter::new(&kernel).run([2, 1, 1], &mut [Argument::output(&mut out)])?;
//! assert_eq!(out, [0, 1, 2, 3]);
//! # Ok::<(), interpreter::Error>(())
//! ```

/// Runs `$body` for each lane in `$mask`, from the lowest up. In an unoptimised build, which is where users
/// run the checker, an iterator would cost more than most bodies.
#[doc(hidden)]
#[macro_export]
macro_rules! for_lanes {
    ($lane:ident in $mask:expr => $body:expr) => {{
        let mut rest: u32 = $mask;
        while rest != 0 {
            let $lane = rest.trailing_zeros() as usize;
            rest &= rest - 1;
            $body;
        }
    }};
}

mod arguments;
mod arithmetic;
mod bulk;
mod collective;
mod control;
mod memory;
mod observer;
mod schedule;
#[cfg(test)]
mod tests;
mod wave;

use std::fmt;
use std::ops::Range;

pub use arguments::{Argument, Plain};
pub use observer::{Access, Observer};
pub use schedule::RESIDENT_WORKGROUPS;
pub use wave::Wave;

use crate::abi::{FaultRecord, PrintSink};
use crate::{Kernel, SpanId, WAVE_SIZE};

/// The bits of one value in each lane of a wave.
pub type Lanes = [u64; WAVE_SIZE as usize];

/// Each byte of shared memory that is not zeroed, and of a local array that has not been stored to.
pub const POISON: u8 = 0xA5;

/// The default of [`Interpreter::loop_budget`].
pub const DEFAULT_LOOP_BUDGET: u64 = 1 << 20;

/// A kernel and the way to run it. Set the fields with `Interpreter { seed, ..Interpreter::new(&kernel) }`.
pub struct Interpreter<'a> {
    /// The kernel.
    pub kernel: &'a Kernel,
    /// Without a seed, workgroups run one at a time in order, and so do their waves between barriers. With
    /// one, a few workgroups at a time start in a shuffled order, and their waves take turns at random.
    pub seed: Option<u64>,
    /// The most rounds that one wave may run, in all its loops together.
    pub loop_budget: u64,
    /// The value of [`Op::Checking`](crate::Op::Checking).
    pub checking: bool,
    /// The flat indices of the workgroups to run, as far as the grid has them.
    pub workgroups: Range<u64>,
    /// What receives the prints.
    pub print: Option<PrintSink<'a>>,
    /// What watches the run.
    pub observer: Option<&'a mut dyn Observer>,
}

impl<'a> Interpreter<'a> {
    /// Runs the whole grid in order, unobserved.
    pub fn new(kernel: &'a Kernel) -> Self {
        Interpreter {
            kernel,
            seed: None,
            loop_budget: DEFAULT_LOOP_BUDGET,
            checking: false,
            workgroups: 0..u64::MAX,
            print: None,
            observer: None,
        }
    }

    /// Verifies the kernel and runs a grid of `workgroups`, up to the first fault.
    ///
    /// # Panics
    /// If the arguments do not fit the parameters.
    pub fn run(self, workgroups: [u64; 3], arguments: &mut [Argument]) -> Result<(), Error> {
        let block = arguments::lay_out(self.kernel, workgroups, arguments)?;
        // SAFETY: `lay_out` verified the kernel, and the block points into `arguments`, which stay borrowed.
        unsafe { self.run_block(&block) }
    }

    /// Like [`run`](Self::run), but a fault stops only its own work-item. Gives the first fault of every
    /// work-item that has one, so a device may report any of them. Where faults depend on the order of
    /// atomics, these are the faults of this schedule.
    pub fn possible_faults(
        self,
        workgroups: [u64; 3],
        arguments: &mut [Argument],
    ) -> Result<Vec<FaultRecord>, Error> {
        let block = arguments::lay_out(self.kernel, workgroups, arguments)?;
        // SAFETY: as in `run`.
        let mut machine = unsafe { schedule::Machine::new(self, &block) };
        machine.faults = Some(Vec::new());
        machine.run()?;
        Ok(machine.faults.unwrap_or_default())
    }

    /// Runs the launch that an [argument block](crate::abi) describes, up to the first fault.
    ///
    /// # Safety
    /// The kernel passes [`Kernel::verify`]. Each buffer in `block` is host memory of its stated length,
    /// valid for reads, and for writes if the kernel may write it; nothing else writes to it meanwhile.
    pub unsafe fn run_block(self, block: &[u8]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { schedule::Machine::new(self, block) }.run()
    }
}

/// One work-item of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkItem {
    /// Its workgroup's position in the grid.
    pub workgroup: [u64; 3],
    /// Its number in the workgroup.
    pub local_index: u32,
}

/// Why a run ended early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// A check failed.
    Fault(Box<FaultRecord>),
    /// The loop at this span changes nothing from round to round, and no workgroup that has started can
    /// change what it reads.
    Spin(SpanId, WorkItem),
    /// The work-item used up the loop budget, and of the loops that it is in, this one has run longest.
    Budget(SpanId, WorkItem),
    /// The observer asked to stop.
    Stopped,
    /// The IR breaks its contract, so the front end or a pass is wrong.
    Invalid(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Error::Fault(record) => write!(f, "a check failed: {record:?}"),
            Error::Spin(span, item) => write!(f, "the loop at {span:?} can never end for {item:?}"),
            Error::Budget(span, item) => write!(f, "the loop at {span:?} used up the budget of {item:?}"),
            Error::Stopped => f.write_str("the observer stopped the run"),
            Error::Invalid(rule) => f.write_str(rule),
        }
    }
}

impl std::error::Error for Error {}
