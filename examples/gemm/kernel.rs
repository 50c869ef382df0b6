//! `C = A × B`, with factors of `f16` and sums of `f32`, for matrices of any size.

use kernel_runtime::prelude::*;

/// A workgroup's part of C, and the depth that it adds in a round.
#[device]
const ROWS: usize = 128;
#[device]
const COLUMNS: usize = 256;
#[device]
const DEPTH: usize = 64;
#[device]
const STAGES: usize = 4;

#[kernel(workgroup = 2 * ROWS)]
pub fn gemm(a: &TensorMap<f16, 2>, b: &TensorMap<f16, 2>, c: &mut TensorMap<f32, 2>) {
    let (row, column) = (workgroup_id().x * ROWS, workgroup_id().y * COLUMNS);
    let mut lefts = workgroup::Pipeline::<[[f16; DEPTH]; ROWS], STAGES>::new();
    let mut rights = workgroup::Pipeline::<[[f16; COLUMNS]; DEPTH], STAGES>::new();
    let mut sum = workgroup::Tile::<f32, ROWS, COLUMNS>::splat(0.0);

    // Boxes are zero-filled past an edge and the store is clipped, so ragged sizes need no code.
    let rounds = a.shape()[1].div_ceil(DEPTH);
    for round in 0..rounds.min(STAGES - 1) {
        lefts.push(a, [row, round * DEPTH]);
        rights.push(b, [round * DEPTH, column]);
    }
    for round in 0..rounds {
        lefts.wait();
        rights.wait();
        sum.mma(lefts.front(), rights.front());
        // With the pushes between the product and the release, the product need not have finished.
        let ahead = round + STAGES - 1;
        if ahead < rounds {
            lefts.push(a, [row, ahead * DEPTH]);
            rights.push(b, [ahead * DEPTH, column]);
        }
        lefts.release();
        rights.release();
    }
    sum.store_to(c, [row, column]);
}

/// The grid for a product with this many rows and columns.
pub fn grid(rows: usize, columns: usize) -> Grid {
    Grid::workgroups((rows.div_ceil(ROWS), columns.div_ceil(COLUMNS)))
}
