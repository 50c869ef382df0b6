//! Vectors with one work-item a lane: all that generated code knows of SIMD.
//!
//! Arithmetic comes from `fearless_simd`, and [`Isa`] adds what that lacks. A 64-bit vector is two
//! registers, so that every type has the same number of lanes and there is one type of mask. Narrow numbers
//! live in 32-bit lanes. Each function means what the IR's op of that name means.
//!
//! # Safety
//!
//! A vector is proof that the CPU has its instructions. So a function that makes one from nothing is
//! `unsafe`, and needs such a CPU. A function that takes an address needs the cells of the active lanes to
//! be valid, and touches no others.

// The section above covers every function, and the IR's names need no documentation of their own.
#![allow(clippy::missing_safety_doc, clippy::should_implement_trait, missing_docs)]

/// Functions that an optimised build must inline, or they would lack their caller's instruction set. In a
/// debug build that would only give huge stack frames.
macro_rules! inlined {
    ($($function:item)*) => {
        $(#[cfg_attr(not(debug_assertions), inline(always))] #[cfg_attr(debug_assertions, inline)] $function)*
    };
}

/// Names the vector types of one instruction set.
macro_rules! aliases {
    ($isa:ty: $($name:ident)*) => {
        $(pub type $name = super::vectors::$name<$isa>;)*
        pub type Mask = super::mask::Mask<$isa>;
        pub type Window = super::window::Window<$isa>;
        pub use super::window::Rows;
    };
    ($isa:ty) => {
        aliases!($isa: U32 I32 F32 U64 I64 F64);
    };
}

mod convert;
mod fast;
mod gather;
mod isa;
mod mask;
mod memory;
mod vectors;
mod window;

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
#[cfg(target_arch = "aarch64")]
pub mod neon;

use isa::Isa;
