//! What can go wrong on the host.

use std::fmt;
use std::path::PathBuf;

use kernel_ir::abi::FaultRecord;
use kernel_ir::{Kernel, SpanId};

use crate::check::{Race, describe_races};
use crate::cpu::FormError;

/// The error of every fallible host call. After any of them, the device and its buffers stay usable.
///
/// `Debug` prints the message too, so that `unwrap` and a `main` that returns it are readable.
#[derive(Clone)]
#[non_exhaustive]
pub enum LaunchError {
    /// The kernel did something that would panic in Rust.
    Fault(Box<Fault>),
    /// The checker found data races: the first few that differ in their lines or their memory.
    Races(Vec<Race>),
    /// A writable argument shares memory with another, or a copy's destination with its source.
    Overlap {
        /// The kernel, or `copy_from`.
        call: String,
        /// The writable parameter.
        writable: String,
        /// The other one.
        other: String,
    },
    /// One call involves two devices.
    MixedDevices {
        /// The device that was chosen, or that holds the first buffer.
        first: String,
        /// The device of a buffer that is not there.
        second: String,
    },
    /// The grid, rounded up to whole workgroups, has more than `usize::MAX` work-items.
    GridTooLarge {
        /// The kernel's name.
        kernel: String,
        /// The workgroups along each axis.
        workgroups: [usize; 3],
    },
    /// The two sides of a copy differ in length.
    LengthMismatch {
        /// The elements of the destination.
        destination: usize,
        /// The elements of the source.
        source: usize,
    },
    /// An argument is wrong in a way that its type does not show.
    Argument(String),
    /// An allocation failed.
    OutOfMemory {
        /// The device's name.
        device: String,
        /// The size that was asked for.
        bytes: u128,
    },
    /// `KERNEL_DEVICE` has this value, which names no device.
    UnknownDevice(String),
    /// The device is absent or unsupported, or this build has no code for it.
    Unavailable {
        /// The device's name.
        device: String,
        /// What was found, and what to do.
        reason: String,
    },
    /// `KERNEL_SIMD` asks for a form that cannot run.
    Simd(FormError),
    /// A driver or an emulator failed.
    Device {
        /// The device's name.
        device: String,
        /// What it said.
        reason: String,
    },
    /// A file could not be written under `KERNEL_DUMP`.
    Dump {
        /// The file or directory.
        path: PathBuf,
        /// What the system said.
        reason: String,
    },
}

impl LaunchError {
    /// The fault, if that is what this is.
    pub fn fault(&self) -> Option<&Fault> {
        match self {
            LaunchError::Fault(fault) => Some(fault),
            _ => None,
        }
    }
}

/// An index out of bounds, a bad division or a failed assertion in a kernel.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// #[kernel(workgroup = 4)]
/// fn clear(x: &mut [u32]) {
///     x[global_id().x] = 0;
/// }
///
/// let error = clear.launch(3, &mut [1, 2, 3]).unwrap_err();
/// assert_eq!(error.fault().map(|fault| fault.global_id), Some([3, 0, 0]));
/// # Ok::<(), LaunchError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The kernel's name.
    pub kernel: String,
    /// The source file of the failed check.
    pub file: String,
    /// Its line.
    pub line: u32,
    /// What Rust's panic would say.
    pub message: String,
    /// The work-item's position in the grid.
    pub global_id: [usize; 3],
    /// Its position in its workgroup.
    pub local_id: [usize; 3],
    /// The workgroup's position in the grid.
    pub workgroup_id: [usize; 3],
}

impl Fault {
    /// Spells out a record that `kernel` made.
    pub(crate) fn new(kernel: &Kernel, record: &FaultRecord) -> Fault {
        let (file, line) = kernel.source.location(SpanId(record.span));
        let message = kernel.messages.get(record.message as usize);
        let size = kernel.workgroup.map(|size| size as usize);
        let local_id =
            kernel_ir::abi::workgroup_id(record.local_index.into(), kernel.workgroup.map(u64::from));
        let (local_id, workgroup_id) =
            (local_id.map(|id| id as usize), record.workgroup.map(|id| id as usize));
        Fault {
            kernel: kernel.name.clone(),
            file: file.into(),
            line,
            message: message.map_or("a check failed".into(), |message| message.render(&record.arguments)),
            global_id: [0, 1, 2].map(|axis| workgroup_id[axis] * size[axis] + local_id[axis]),
            local_id,
            workgroup_id,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Fault { kernel, file, line, message, global_id: [x, y, z], .. } = self;
        write!(f, "kernel `{kernel}` faulted at {file}:{line} in work-item ({x}, {y}, {z}): {message}")
    }
}

impl fmt::Display for LaunchError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            LaunchError::Fault(fault) => fault.fmt(f),
            LaunchError::Races(races) => describe_races(races, f),
            LaunchError::Overlap { call, writable, other } => write!(
                f,
                "`{writable}` and `{other}` of `{call}` overlap, and `{writable}` is written; \
                 pass separate buffers, or slices that do not meet"
            ),
            LaunchError::MixedDevices { first, second } => write!(
                f,
                "one call involves two devices, {first} and {second}; \
                 move a buffer with `device.buffer(&other.to_vec()?)`"
            ),
            LaunchError::GridTooLarge { kernel, workgroups: [x, y, z] } => write!(
                f,
                "the grid of kernel `{kernel}` is too large: the work-items of {x} × {y} × {z} workgroups \
                 overflow `usize`"
            ),
            LaunchError::LengthMismatch { destination, source } => write!(
                f,
                "the source's length is {source} but the destination's is {destination}; \
                 use `slice` to copy a part"
            ),
            LaunchError::Argument(reason) => f.write_str(reason),
            LaunchError::OutOfMemory { device, bytes } => {
                write!(
                    f,
                    "{device} is out of memory: {bytes} bytes were asked for; drop buffers, or use smaller ones"
                )
            }
            LaunchError::UnknownDevice(name) => {
                write!(f, "KERNEL_DEVICE is {name:?}; use cpu, check, cuda, amd, gfx942, gfx1100 or gfx1201")
            }
            LaunchError::Unavailable { device, reason } => write!(f, "{device} is not available: {reason}"),
            LaunchError::Simd(error) => error.fmt(f),
            LaunchError::Device { device, reason } => write!(f, "{device} failed: {reason}"),
            LaunchError::Dump { path, reason } => {
                write!(f, "cannot write {} for KERNEL_DUMP: {reason}", path.display())
            }
        }
    }
}

impl fmt::Debug for LaunchError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for LaunchError {}
