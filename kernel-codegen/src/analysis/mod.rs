//! What can be known about a kernel without running it.

mod defs;
mod facts;
mod interval;
pub(crate) mod items;
pub(crate) mod loops;
mod ranges;
mod uniformity;

pub(crate) use defs::{Def, Defs, use_counts};
pub(crate) use facts::{Facts, Mark};
pub use interval::Interval;
pub use ranges::Ranges;
pub use uniformity::{Spread, Uniformity};
