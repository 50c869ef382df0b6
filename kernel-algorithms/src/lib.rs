//! Ready-made kernels: reductions, scans, sorting, compaction, histograms, matrices, the FFT and random numbers.
//!
//! Each function runs on the device that holds its buffers, takes any length, and waits. Results have the same
//! bits on every run and every device, floats included.
//!
//! ```
//! use kernel_algorithms::{reduce, sort};
//! use kernel_runtime::prelude::*;
//!
//! let x = Device::best()?.buffer(&[2.5_f32, -1.0, 0.5])?;
//! sort(&x)?;
//! assert_eq!(x.to_vec()?, [-1.0, 0.5, 2.5]);
//! assert_eq!(reduce(Sum, &x)?, 2.0);
//! # Ok::<(), LaunchError>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod compact;
mod fft;
mod histogram;
mod matrix;
mod operator;
pub mod random;
mod reduce;
mod scan;
mod sort;
mod tiles;

use kernel_runtime::prelude::*;

pub use compact::compact;
pub use fft::Fft;
pub use histogram::histogram;
pub use matrix::{matmul, transpose};
pub use operator::Operator;
pub use reduce::reduce;
pub use scan::{exclusive_scan, inclusive_scan};
pub use sort::{sort, sort_pairs};

/// A number of 32 or 64 bits: `u32`, `i32`, `u64`, `i64`, `f32` or `f64`.
pub trait Word: Number {}

impl Word for u32 {}
impl Word for i32 {}
impl Word for u64 {}
impl Word for i64 {}
impl Word for f32 {}
impl Word for f64 {}

/// `f32` or `f64`.
pub trait Real: Word + Float {}

impl Real for f32 {}
impl Real for f64 {}

fn is_float<T: Number>() -> bool {
    cast::<T>(0.5) != T::ZERO
}

fn expect_len(name: &str, len: usize, expected: u128) -> Result<(), LaunchError> {
    if len as u128 == expected {
        Ok(())
    } else {
        Err(LaunchError::Argument(format!("`{name}` must have {expected} elements, but it has {len}")))
    }
}

/// Evaluates `$body` with `$bits` as the unsigned integer of `$number`'s size, for kernels that only move data.
macro_rules! with_bits {
    ($number:ty => $bits:ident: $body:expr) => {
        match size_of::<$number>() {
            1 => $crate::with_bits!($bits = u8: $body),
            2 => $crate::with_bits!($bits = u16: $body),
            4 => $crate::with_bits!($bits = u32: $body),
            _ => $crate::with_bits!($bits = u64: $body),
        }
    };
    ($bits:ident = $ty:ty: $body:expr) => {{
        type $bits = $ty;
        $body
    }};
}

use with_bits;

#[cfg(doctest)]
#[doc = include_str!("../../docs/algorithms.md")]
struct Manual;
