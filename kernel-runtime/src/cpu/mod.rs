//! Runs the code that the macro generated for the CPU.

mod boxes;
mod form;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod lanes;
mod launch;
mod product;
mod scalar;
mod schedule;
#[doc(hidden)]
pub mod units;

pub use form::{FormError, is_supported};
pub use kernel_ir::Form;
pub use schedule::run;

/// What generated code imports.
pub mod generated {
    pub use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
    pub use std::sync::atomic::{AtomicU32, AtomicU64, fence};

    pub use half::{bf16 as Bf16, f16 as F16};
    pub use kernel_ir::abi::workgroup_id;

    pub use super::boxes::{Axis, copy_box};
    #[cfg(target_arch = "aarch64")]
    pub use super::lanes::neon;
    #[cfg(target_arch = "x86_64")]
    pub use super::lanes::{avx2, avx512};
    pub use super::launch::Launch;
    pub use super::product::{Banded, Sizes, multiply};
    pub use super::scalar::*;
    pub use super::{CpuCode, Entry, Form, units};
}

/// A kernel, compiled for the CPU.
#[derive(Clone, Copy)]
pub struct CpuCode {
    /// Its forms, the fastest first.
    pub entries: &'static [Entry],
    /// About how many vector instructions a workgroup runs, unless a loop's count is unknown.
    pub steps: Option<u32>,
    /// The stretches that run scalar and why, a line each, for `KERNEL_DUMP`.
    pub report: &'static str,
}

impl CpuCode {
    /// No code at all.
    pub const NONE: CpuCode = CpuCode { entries: &[], steps: None, report: "" };
}

/// One form of a kernel.
#[derive(Clone, Copy)]
pub struct Entry {
    /// The instruction set that `run` needs.
    pub form: Form,
    /// The size of the memory that `run` takes, for what is too large for the stack.
    pub scratch_bytes: usize,
    /// Runs the workgroups with flat indices from the first number up to the second, or until a fault.
    pub run: unsafe fn(&launch::Launch, u64, u64, *mut u8),
}
