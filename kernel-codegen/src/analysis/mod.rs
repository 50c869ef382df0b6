//! What can be known about a kernel without running it.

mod defs;
mod facts;
mod footprint;
mod interval;
pub(crate) mod items;
pub(crate) mod loops;
mod numbering;
mod ranges;
mod slopes;
mod uniformity;

pub(crate) use defs::{Def, Defs, use_counts};
pub(crate) use facts::{Facts, Mark};
pub(crate) use footprint::{Footprint, knows_its_neighbours};
pub use interval::Interval;
pub(crate) use numbering::{Number, Numbering};
pub use ranges::Ranges;
pub(crate) use slopes::{Slope, Slopes};
pub use uniformity::{Spread, Uniformity};
