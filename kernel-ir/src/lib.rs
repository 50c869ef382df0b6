//! The IR of `#[kernel]` functions, its interpreter and the launch ABI.
//!
//! # The contract
//!
//! A [`Kernel`] is the program of one work-item, in structured SSA without exits.
//!
//! **Values** are scalars of one [`Type`]. Each is defined once, as the result of an [`Inst`] or the
//! parameter of a [`Block`], and is visible from there to the end of that block, nested blocks included.
//! A value leaves a block only through the block's yields. The one exception is the header of an
//! [`Op::While`], whose values the loop's body sees too.
//!
//! **Control flow** is [`Op::If`], [`Op::While`] and [`Op::For`]. There is no `break`, `continue` or
//! `return`: the front end turns them into branches and flags. [`Op::Ret`] ends the kernel's body and
//! stands nowhere else. So the set of active work-items changes only on entering or leaving a block.
//!
//! **Arithmetic** is total and has no effects; [`eval`] defines it bit for bit. Integers wrap, shifts mask
//! their amount, casts saturate, and floats round to nearest even, keep subnormals and are never fused
//! unless the op is [`Op::MulAdd`]. A NaN's sign and payload, the result of an integer division by zero
//! or of `MIN / -1`, and the last bits of [`Op::Fast`] and [`Op::Dot2`] are unspecified, but nothing
//! traps. `f16` and `bf16` are storage types: they can be moved, selected, bit-cast, and cast to and from
//! `f32`.
//!
//! **Memory** is an [`Address`]: a [`Resource`] and an index counted in scalars of the type accessed.
//! There are no pointers. Distinct resources never overlap, unless both are read-only. An access does not
//! check its index: it must be in bounds for every work-item that gets there, which the front end ensures
//! with an [`Op::Check`] ahead of it. So an access never moves above a check or out of a branch without
//! a proof. A data race gives unspecified values and nothing worse: a racing load may give any value, but
//! only one, and an index that passed its check is the index used.
//!
//! **Faults** are effects, not exits. A work-item whose check fails records the fault and has no more
//! effects; the launch then ends promptly, whatever the others are waiting for.
//!
//! **Groups.** Work-items are numbered with x fastest, and each run of [`WAVE_SIZE`] is a wave (the last
//! may be short). An op with a [`Level`] is reached by all work-items of that wave or workgroup or by
//! none; the front end refuses anything else. Only barriers, fences and ordered atomics order memory.
//! [`GroupOperation`] gives the order in which collectives combine values.
//!
//! **Tiles, boxes and pipelines** are [`Bulk`] ops, which touch many cells at several places. Each back end
//! lowers them to the ops above and a few [`Native`] ones.
//!
//! **Source information** and messages are tables that passes only append to, so an id that compiled
//! code reports means the same in the unoptimised IR that the kernel embeds.

pub mod abi;
mod builder;
mod bulk;
pub mod eval;
mod form;
pub mod interpreter;
mod kernel;
pub mod math;
mod message;
mod native;
mod op;
mod operands;
mod operators;
pub mod plan;
mod print;
mod ptx_target;
mod serial;
mod source;
mod types;
mod verify;

pub use builder::Builder;
pub use bulk::*;
pub use form::Form;
pub use kernel::*;
pub use math::MathFunction;
pub use message::*;
pub use native::Native;
pub use op::*;
pub use operators::*;
pub use ptx_target::PtxTarget;
pub use serial::{DecodeError, FORMAT_VERSION};
pub use source::*;
pub use types::*;
pub use verify::VerifyError;

/// The number of lanes in a full wave, on every device.
pub const WAVE_SIZE: u32 = 32;
