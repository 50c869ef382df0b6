//! What stops a launch.

use std::fmt;

/// Why a launch did not finish.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Error {
    /// The driver would have refused it.
    Dispatch { kernel: String, reason: String },
    /// A wave broke a rule, at the instruction with this address and text.
    Execution { violation: Violation, address: usize, instruction: String, workgroup: [u32; 3], wave: usize },
}

/// Something that correct code never does, though the hardware might let it pass.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Violation {
    /// It used a register that a load has yet to fill, with no wait since that covers the load.
    MissingWait { register: String },
    /// It reached a barrier with an LDS access that no wait covers.
    MissingWaitAtBarrier,
    /// It read a register, or an active lane of one, that nothing has written.
    Unwritten { register: String },
    /// It named a register beyond those that the descriptor allocates.
    Unallocated { register: String },
    /// It accessed memory outside every allocation, or wrote a read-only one.
    OutOfBounds { memory: &'static str, address: u64, bytes: usize, write: bool },
    /// An address is not a multiple of `alignment`.
    Misaligned { address: u64, alignment: usize },
    /// It went on to something that is not an instruction of the kernel.
    StrayJump,
    /// It trapped, or did something that the emulator does not model.
    Unsupported(&'static str),
    /// The workgroup used up its budget.
    Hang,
    /// It reached a WMMA with some lanes inactive.
    PartialWave,
    /// The two halves of a gfx1100 wave hold different factors of a WMMA.
    UnequalHalves,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Dispatch { kernel, reason } => write!(f, "cannot launch `{kernel}`: {reason}"),
            Error::Execution { violation, address, instruction, workgroup, wave } => {
                write!(
                    f,
                    "`{instruction}` at {address:#x}, in wave {wave} of workgroup {workgroup:?}: {violation}"
                )
            }
        }
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Violation::MissingWait { register } => {
                write!(f, "{register} is used before the wait for its load")
            }
            Violation::MissingWaitAtBarrier => {
                f.write_str("the barrier comes before the wait for an LDS access")
            }
            Violation::Unwritten { register } => write!(f, "{register} is read before it is written"),
            Violation::Unallocated { register } => write!(f, "the descriptor does not allocate {register}"),
            Violation::OutOfBounds { memory, address, bytes, write } => {
                let (access, allowed) = if *write { ("write", "writable ") } else { ("read", "") };
                write!(f, "a {access} of {bytes} bytes at {address:#x} is outside {allowed}{memory}")
            }
            Violation::Misaligned { address, alignment } => {
                write!(f, "{address:#x} is not a multiple of {alignment}")
            }
            Violation::StrayJump => f.write_str("the next instruction is not one of the kernel's"),
            Violation::Unsupported(what) => write!(f, "the emulator does not run {what}"),
            Violation::PartialWave => f.write_str("some lanes are inactive"),
            Violation::UnequalHalves => f.write_str("lanes 16 to 31 do not repeat A and B of lanes 0 to 15"),
            Violation::Hang => f.write_str("the workgroup used up its budget of instructions"),
        }
    }
}
