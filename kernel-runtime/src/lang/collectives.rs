//! Operations that the work-items of a wave or a workgroup carry out together.

use super::numbers::{Integer, Number};

/// An operator that a collective can combine values of type `T` with.
#[diagnostic::on_unimplemented(
    message = "a collective cannot combine `{T}` with `{Self}`",
    note = "`Sum`, `Product`, `Min` and `Max` take numbers; `And`, `Or` and `Xor` take integers and `bool`"
)]
pub trait Combine<T>: Copy + sealed::Operator {}

mod sealed {
    pub trait Operator {}
}

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident: $bound:ident $(, $also:ty)?;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name;

        impl sealed::Operator for $name {}
        impl<T: $bound> Combine<T> for $name {}
        $(impl Combine<$also> for $name {})?
    )*};
}

operators! {
    /// Combines by `+`, from 0. Integers wrap.
    Sum: Number;
    /// Combines by `*`, from 1. Integers wrap.
    Product: Number;
    /// Combines by `min`, from the greatest value, which is infinity for floats.
    Min: Number;
    /// Combines by `max`, from the least value, which is minus infinity for floats.
    Max: Number;
    /// Combines by `&`, from all bits set.
    And: Integer, bool;
    /// Combines by `|`, from 0.
    Or: Integer, bool;
    /// Combines by `^`, from 0.
    Xor: Integer, bool;
}

macro_rules! collectives {
    ($level:literal; $(
        $(#[$doc:meta])*
        $name:ident $(<$generic:ident $(: $bound:ident)?>)? ($($param:ident: $ty:ty),*) $(-> $result:ty)?;
    )*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name $(<$generic $(: $bound)?>)? ($($param: $ty),*) $(-> $result)? {
            let _ = ($($param,)*);
            crate::lang::kernel_only(concat!($level, "::", stringify!($name)))
        }
    )*};
}

macro_rules! at_both_levels {
    ($level:literal) => {
        collectives! {
            $level;
            #[doc = concat!("Combines the values of the whole ", $level, ", and gives all of it the result.")]
            ///
            /// The order is a tree, the same on every device: for `step` = 512, 256, …, 1, each value below
            /// `step` is combined with the one `step` above it.
            reduce<T>(op: impl Combine<T>, value: T) -> T;
            #[doc = concat!("Combines the values of the ", $level, " up to and including this work-item's.")]
            ///
            /// The order is the same on every device: in each wave, for `step` = 1, 2, …, 16, a value is
            /// combined with the one `step` below it; then each wave takes the last result of the one before.
            inclusive_scan<T>(op: impl Combine<T>, value: T) -> T;
            /// The [`inclusive_scan`] of the work-item before, and the identity of `op` for the first.
            exclusive_scan<T>(op: impl Combine<T>, value: T) -> T;
            #[doc = concat!("Whether `condition` holds anywhere in the ", $level, ".")]
            any(condition: bool) -> bool;
            #[doc = concat!("Whether `condition` holds everywhere in the ", $level, ".")]
            all(condition: bool) -> bool;
            #[doc = concat!("The value of work-item number `from` of the ", $level, ", which all must agree on.")]
            broadcast<T: Copy>(value: T, from: usize) -> T;
        }
    };
}

/// Collectives of a whole workgroup.
///
/// All of its work-items must reach a call together; a kernel where they might not does not compile. The
/// calls do not order memory: that takes a [`barrier`](crate::lang::barrier).
pub mod workgroup {
    use super::Combine;
    pub use crate::lang::copies::{Barrier, Pipeline};
    pub use crate::lang::tiles::workgroup::{LeftFactor, Tile};

    at_both_levels!("workgroup");
}

/// Collectives of a wave: 32 work-items with consecutive local indices. A workgroup's last wave may be short,
/// and then only the lanes that exist count.
///
/// All lanes of the wave must reach a call together; a kernel where they might not does not compile. Only
/// [`wave::barrier`] orders memory.
pub mod wave {
    use super::{Combine, Integer};
    pub use crate::lang::tiles::wave::Tile;

    at_both_levels!("wave");

    collectives! {
        "wave";
        /// Waits for the wave. What any of its lanes stored before, all of them see after.
        barrier();
        /// A [`reduce`] over each aligned run of `size` lanes. `size` is a constant power of two up to 32.
        clustered_reduce<T>(op: impl Combine<T>, value: T, size: usize) -> T;
        /// Combines the values of the lanes whose `key` equals this lane's, from the lowest lane up.
        partitioned_reduce<T>(op: impl Combine<T>, value: T, key: impl Integer) -> T;
        /// A [`partitioned_reduce`] over the lanes up to and including this one.
        partitioned_inclusive_scan<T>(op: impl Combine<T>, value: T, key: impl Integer) -> T;
        /// A [`partitioned_reduce`] over the lanes before this one; the identity of `op` if there is none.
        partitioned_exclusive_scan<T>(op: impl Combine<T>, value: T, key: impl Integer) -> T;
        /// A bit for each lane, set if its `condition` holds.
        ballot(condition: bool) -> u32;
        /// A bit for each lane, set if its `key` equals this lane's.
        match_any(key: impl Integer) -> u32;
        /// The value of `lane`, or this lane's own if there is no such lane.
        shuffle<T: Copy>(value: T, lane: usize) -> T;
        /// A [`shuffle`] from lane `lane_id() ^ mask`.
        shuffle_xor<T: Copy>(value: T, mask: usize) -> T;
        /// A [`shuffle`] from lane `lane_id() - distance`.
        shuffle_up<T: Copy>(value: T, distance: usize) -> T;
        /// A [`shuffle`] from lane `lane_id() + distance`.
        shuffle_down<T: Copy>(value: T, distance: usize) -> T;
    }
}
