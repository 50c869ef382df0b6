//! Data-parallel kernels in Rust, for SIMD CPUs and for NVIDIA and AMD GPUs.
//!
//! Import the [`prelude`], mark a function `#[kernel]`, and [launch](Launchable::launch) it on host slices or
//! on the [`Buffer`]s of a [`Device`]. [`lang`] has the names that a kernel's body can call.
//!
//! ```
//! use kernel_runtime::prelude::*;
//!
//! #[kernel]
//! fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
//!     let i = global_id().x;
//!     if i < x.len() {
//!         y[i] += a * x[i];
//!     }
//! }
//!
//! let (x, mut y) = (vec![1.0; 1000], vec![0.5; 1000]);
//! saxpy.launch(x.len(), (2.0, &x, &mut y))?; // in place, on every core
//!
//! let device = Device::best()?; // a GPU if there is one
//! let args = (2.0, device.buffer(&x)?, device.buffer(&y)?);
//! saxpy.launch(x.len(), &args)?;
//! assert_eq!(args.2.to_vec()?, [4.5; 1000]);
//! # Ok::<(), LaunchError>(())
//! ```

#![warn(missing_docs)]

#[cfg(not(all(target_pointer_width = "64", target_endian = "little")))]
compile_error!("kernels share their data's layout with the host, which must be 64-bit and little-endian");

mod allocation;
#[doc(hidden)]
pub mod amd;
pub mod arguments;
mod backend;
mod bindings;
mod buffer;
pub mod check;
mod compiled;
mod confirm;
#[doc(hidden)]
pub mod cpu;
mod device;
mod dump;
mod element;
mod error;
mod gpu;
mod grid;
mod host_memory;
mod interop;
mod kernel;
pub mod lang;
mod launch;
mod queue;
mod sync;
mod tensor_map;
mod turn;
#[doc(hidden)]
pub mod untyped;
mod worker;

pub use buffer::Buffer;
pub use device::{Device, DeviceInfo};
pub use element::{Element, Plain};
pub use error::{Fault, LaunchError};
pub use grid::Grid;
pub use kernel::{Kernel, Launchable, OnDevice};
pub use kernel_gcn::GcnTarget;
pub use kernel_ir as ir;
pub use kernel_ir::PtxTarget;
pub use kernel_macros::{device, kernel};
pub use queue::Queue;
pub use tensor_map::TensorMap;

/// Everything that writing and launching kernels needs.
pub mod prelude {
    pub use kernel_macros::{device, kernel};

    pub use crate::lang::*;
    pub use crate::{
        Buffer, Device, Element, GcnTarget, Grid, Kernel, LaunchError, Launchable, PtxTarget, Queue,
    };
}

/// What the macros' output refers to.
#[doc(hidden)]
pub mod __private {
    pub use kernel_macros::{compile, resume};

    pub use crate::compiled::{Compiled, GpuCode};
    pub use crate::confirm::*;
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/language.md")]
struct LanguageReference;

#[cfg(doctest)]
#[doc = include_str!("../../docs/tiles.md")]
struct Tiles;

#[cfg(doctest)]
#[doc = include_str!("../../docs/tutorial.md")]
struct Tutorial;

#[cfg(doctest)]
#[doc = include_str!("../../docs/launching.md")]
struct Launching;
