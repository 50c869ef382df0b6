//! Matrices that a wave or a workgroup holds in registers, for tensor cores to multiply.

use std::marker::PhantomData;

use super::{Combine, Number, kernel_only};
use crate::TensorMap;

/// How a matrix lies in a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixLayout {
    /// Row `r` starts at `r * stride`.
    RowMajor,
    /// Column `c` starts at `c * stride`.
    ColumnMajor,
}

/// Defines a tile type with all its methods but the products.
macro_rules! tile {
    ($(#[$doc:meta])* $own_row:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct Tile<T, const R: usize, const C: usize>(PhantomData<T>);

        #[allow(unused_variables)]
        impl<T: Number, const R: usize, const C: usize> Tile<T, R, C> {
            /// A tile with `value` in every cell.
            pub fn splat(value: T) -> Self {
                kernel_only("Tile::splat")
            }

            /// Puts `value` into every cell.
            pub fn fill(&mut self, value: T) {
                kernel_only("Tile::fill")
            }

            /// Reads the matrix at the start of `from`. One that does not fit in it is a fault.
            pub fn load(from: &[T], stride: usize, layout: MatrixLayout) -> Self {
                kernel_only("Tile::load")
            }

            /// Writes the matrix to the start of `to`, in a buffer or in shared memory. One that does not fit in it
            /// is a fault. Like [`wave::barrier`](crate::lang::wave::barrier), it orders the wave's accesses.
            pub fn store(&self, to: &mut [T], stride: usize, layout: MatrixLayout) {
                kernel_only("Tile::store")
            }

            /// Reads the matrix at `origin`, along a tensor's last two axes. Cells past an edge are zero.
            pub fn load_from<const A: usize>(map: &TensorMap<T, A>, origin: [usize; A]) -> Self {
                kernel_only("Tile::load_from")
            }

            /// Writes the matrix at `origin`, along a tensor's last two axes. Cells past an edge are left out.
            pub fn store_to<const A: usize>(&self, map: &mut TensorMap<T, A>, origin: [usize; A]) {
                kernel_only("Tile::store_to")
            }

            /// Each cell, converted as [`cast`](crate::lang::cast) does.
            pub fn cast<U: Number>(&self) -> Tile<U, R, C> {
                kernel_only("Tile::cast")
            }

            /// The cells that this work-item holds. Which those are depends on the device, but not on `T`.
            pub fn cells(&self) -> &[T] {
                kernel_only("Tile::cells")
            }

            /// The cells that this work-item holds, to map them one by one.
            pub fn cells_mut(&mut self) -> &mut [T] {
                kernel_only("Tile::cells_mut")
            }

            /// The row and the column of `cells()[cell]`.
            pub fn position(&self, cell: usize) -> (usize, usize) {
                kernel_only("Tile::position")
            }

            #[doc = concat!("Combines the cells of this work-item's own row, number `", $own_row, "`, in any order.")]
            ///
            /// It takes a tile of `f32` or `i32`, of which a wave holds 16 or 32 rows.
            pub fn reduce_rows(&self, op: impl Combine<T>) -> T {
                kernel_only("Tile::reduce_rows")
            }

            /// A tile whose rows are filled with the `value` of the first work-item that has each as its own, as
            /// in [`reduce_rows`](Self::reduce_rows).
            pub fn from_rows(value: T) -> Self {
                kernel_only("Tile::from_rows")
            }
        }
    };
}

pub mod wave {
    use super::*;

    tile! {
        /// A matrix of `R` rows and `C` columns that the lanes of a wave hold between them.
        ///
        /// Its cells are `f16`, `bf16`, `i8`, `f32` or `i32`. Each side is a multiple of 16 up to 256, with at
        /// most 4,096 cells in all. The workgroup has whole waves, and all lanes of one call a method together and
        /// with the same arguments; only `cells`, `cells_mut` and `position` are each lane's own business.
        "lane_id() % R"
    }

    #[allow(unused_variables)]
    impl<T: Number, const R: usize, const C: usize> Tile<T, R, C> {
        /// Adds `left × right`: `f16` or `bf16` into `f32`, or `i8` into `i32`.
        pub fn mma<U: Number, const K: usize>(&mut self, left: &Tile<U, R, K>, right: &Tile<U, K, C>) {
            kernel_only("Tile::mma")
        }
    }
}

pub mod workgroup {
    use super::*;

    tile! {
        /// A matrix of `R` rows and `C` columns that a whole workgroup holds, 16 rows to a wave.
        ///
        /// `C` is a multiple of 16 up to 256. It is like a [`wave::Tile`](crate::lang::wave::Tile), but takes its
        /// right factor from memory, which lets Hopper multiply by `wgmma`.
        "16 * wave_id() + lane_id() % 16"
    }

    /// What a workgroup's product takes on the left: `[[T; K]; R]` in memory, or a `Tile<T, R, K>`.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a matrix of `{T}` with {R} rows and {K} columns",
        note = "the left factor is a `[[{T}; {K}]; {R}]` or a `workgroup::Tile<{T}, {R}, {K}>`"
    )]
    pub trait LeftFactor<T, const R: usize, const K: usize>: sealed::Matrix {}

    mod sealed {
        pub trait Matrix {}
    }

    impl<T, const R: usize, const K: usize> sealed::Matrix for [[T; K]; R] {}
    impl<T, const R: usize, const K: usize> sealed::Matrix for Tile<T, R, K> {}
    impl<T, const R: usize, const K: usize> LeftFactor<T, R, K> for [[T; K]; R] {}
    impl<T, const R: usize, const K: usize> LeftFactor<T, R, K> for Tile<T, R, K> {}

    #[allow(unused_variables)]
    impl<T: Number, const R: usize, const C: usize> Tile<T, R, C> {
        /// Adds `left × right`: `f16` or `bf16` into `f32`, or `i8` into `i32`.
        pub fn mma<U: Number, const K: usize>(
            &mut self,
            left: &impl LeftFactor<U, R, K>,
            right: &[[U; C]; K],
        ) {
            kernel_only("Tile::mma")
        }

        /// Adds `left` times the transpose of `right`.
        pub fn mma_transposed<U: Number, const K: usize>(
            &mut self,
            left: &impl LeftFactor<U, R, K>,
            right: &[[U; K]; C],
        ) {
            kernel_only("Tile::mma_transposed")
        }
    }
}
