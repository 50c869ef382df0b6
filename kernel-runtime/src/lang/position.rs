//! Where a work-item is in the grid.

use super::kernel_only;

/// A position or a size along the three axes of the grid. An unused axis has position 0 and size 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Dim3 {
    /// The axis along which neighbouring lanes of a wave lie.
    pub x: usize,
    /// The second axis.
    pub y: usize,
    /// The third axis.
    pub z: usize,
}

macro_rules! positions {
    ($($(#[$doc:meta])* $name:ident -> $ty:ty;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name() -> $ty {
            kernel_only(stringify!($name))
        }
    )*};
}

positions! {
    /// The work-item's position in the grid.
    ///
    /// A grid is rounded up to whole workgroups, so this may lie past the size that the launch asked for.
    global_id -> Dim3;
    /// The work-item's position in its workgroup.
    local_id -> Dim3;
    /// The workgroup's position in the grid.
    workgroup_id -> Dim3;
    /// The number of work-items in a workgroup, as `#[kernel(workgroup = ..)]` gave it.
    workgroup_size -> Dim3;
    /// The number of workgroups in the grid.
    workgroup_count -> Dim3;
    /// The number of work-items in the grid: [`workgroup_count`] times [`workgroup_size`].
    global_size -> Dim3;
    /// The work-item's number in its workgroup, with x counting fastest.
    local_index -> usize;
    /// The workgroup's number in the grid, with x counting fastest.
    workgroup_index -> usize;
    /// [`workgroup_index`] times the number of work-items in a workgroup, plus [`local_index`].
    global_index -> usize;
    /// The work-item's number in its wave: [`local_index`] modulo 32.
    lane_id -> usize;
    /// The wave's number in its workgroup: [`local_index`] divided by 32.
    wave_id -> usize;
    /// The number of lanes in a full wave, which is 32 on every device.
    wave_size -> usize;
}

/// Where a workgroup is in its cluster, whose shape `#[kernel(cluster = ..)]` gives.
///
/// A grid is rounded up to whole clusters. Hopper runs the workgroups of one together, on neighbouring
/// multiprocessors. Without the option each workgroup is a cluster of its own.
pub mod cluster {
    use super::{Dim3, kernel_only};

    positions! {
        /// The workgroup's position in its cluster.
        index -> Dim3;
        /// The workgroup's number in its cluster, with x counting fastest.
        rank -> usize;
        /// The number of workgroups in a cluster.
        size -> Dim3;
        /// The cluster's position in the grid.
        id -> Dim3;
        /// The number of clusters in the grid.
        count -> Dim3;
    }
}
