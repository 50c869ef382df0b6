//! Every name that a kernel's body can call. The prelude exports them all.
//!
//! Inside a kernel each is a built-in, and the Rust here is what rustc checks the body against. On the host,
//! where a `#[device]` helper is an ordinary function, arithmetic and atomics work as usual; whatever needs a
//! work-item or its workgroup panics.

mod atomics;
mod collectives;
mod copies;
pub mod fast;
pub mod math;
mod methods;
mod numbers;
mod position;
mod tiles;

pub use atomics::*;
pub use collectives::{And, Combine, Max, Min, Or, Product, Sum, Xor, wave, workgroup};
pub use copies::BoxOf;
pub use half::{bf16, f16};
pub use kernel_ir::{AtomicOrder, AtomicScope};
pub use methods::{Erf, HalfMethods, MulHi};
pub use numbers::{Atomic, Float, Integer, Number, cast};
pub use position::*;
pub use tiles::MatrixLayout;

use crate::Element;
pub use crate::TensorMap;

/// Memory that the work-items of one workgroup share. It is all zeros when the workgroup starts.
///
/// Each call, after helpers are inlined, is an allocation of its own, so a call inside a loop is a compile
/// error. A workgroup has 48 KiB in all. Put a [`barrier`] between one work-item's store and another's load.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// #[kernel(workgroup = 4)]
/// fn reverse(x: &mut [u32]) {
///     let (cells, t) = (shared::<[u32; 4]>(), local_index());
///     cells[t] = x[t];
///     barrier();
///     x[t] = cells[3 - t];
/// }
///
/// let mut x = [1, 2, 3, 4];
/// reverse.launch(4, &mut x)?;
/// assert_eq!(x, [4, 3, 2, 1]);
/// # Ok::<(), LaunchError>(())
/// ```
#[track_caller]
pub fn shared<'workgroup, T: Element>() -> &'workgroup mut T {
    kernel_only("shared")
}

/// Waits for the whole workgroup. What any of its work-items stored before, to shared memory or to a buffer,
/// all of them see after.
///
/// All work-items of the workgroup must reach it together; a kernel where they might not does not compile.
#[track_caller]
pub fn barrier() {
    kernel_only("barrier")
}

#[cold]
#[track_caller]
fn kernel_only(name: &str) -> ! {
    panic!("`{name}` was called on the host, but it has a meaning only in a kernel that was launched")
}
