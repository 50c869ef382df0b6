//! `softmax(Q × Kᵀ / √WIDTH) × V` for each head, without ever storing the scores.

use kernel_runtime::prelude::*;

/// The size of a query, a key and a value.
#[device]
pub const WIDTH: usize = 64;
/// The queries of a workgroup, and the keys that it takes in a round.
#[device]
const QUERIES: usize = 64;
#[device]
const KEYS: usize = 128;

#[device]
type Sums<const COLUMNS: usize> = workgroup::Tile<f32, QUERIES, COLUMNS>;

/// Each tensor is `[heads, length, WIDTH]`.
#[kernel(workgroup = 2 * QUERIES)]
pub fn attention(
    q: &TensorMap<f16, 3>,
    k: &TensorMap<f16, 3>,
    v: &TensorMap<f16, 3>,
    out: &mut TensorMap<f16, 3>,
) {
    let (head, first, length) = (workgroup_id().y, workgroup_id().x * QUERIES, k.shape()[1]);
    let mut keys = workgroup::Pipeline::<[[f16; WIDTH]; KEYS], 2>::new();
    let mut values = workgroup::Pipeline::<[[f16; WIDTH]; KEYS], 2>::new();
    keys.push(k, [head, 0, 0]);
    values.push(v, [head, 0, 0]);
    let queries = shared::<[[f16; WIDTH]; QUERIES]>();
    q.load(queries, [head, first, 0]);

    // Each work-item follows the greatest score and the total weight of one query so far.
    let (mut top, mut total, mut sum) = (f32::NEG_INFINITY, 0.0, Sums::<WIDTH>::splat(0.0));
    let scale = 1.0 / (WIDTH as f32).sqrt();
    for round in 0..length.div_ceil(KEYS) {
        keys.push(k, [head, (round + 1) * KEYS, 0]);
        values.push(v, [head, (round + 1) * KEYS, 0]);
        let mut scores = Sums::<KEYS>::splat(0.0);
        keys.wait();
        scores.mma_transposed(queries, keys.front());
        keys.release();
        let real = length - round * KEYS;
        if real < KEYS {
            for cell in 0..scores.cells().len() {
                if scores.position(cell).1 >= real {
                    scores.cells_mut()[cell] = f32::NEG_INFINITY;
                }
            }
        }

        let new_top = top.max(scores.reduce_rows(Max) * scale);
        for (score, top) in scores.cells_mut().iter_mut().zip(Sums::<KEYS>::from_rows(new_top).cells()) {
            *score = fast::exp(score.mul_add(scale, -top));
        }
        let shrinkage = fast::exp(top - new_top);
        (top, total) = (new_top, total * shrinkage + scores.reduce_rows(Sum));
        scale_rows(&mut sum, shrinkage);
        values.wait();
        sum.mma(&scores.cast::<f16>(), values.front());
        values.release();
    }
    scale_rows(&mut sum, 1.0 / total);
    sum.cast::<f16>().store_to(out, [head, first, 0]);
}

#[device]
fn scale_rows(sum: &mut Sums<WIDTH>, factor: f32) {
    for (cell, factor) in sum.cells_mut().iter_mut().zip(Sums::<WIDTH>::from_rows(factor).cells()) {
        *cell *= factor;
    }
}

/// The grid for this many heads and queries.
pub fn grid(heads: usize, length: usize) -> Grid {
    Grid::workgroups((length.div_ceil(QUERIES), heads))
}
