//! Transforms whose length is a power of two, by Stockham's method.
//!
//! A *round* joins transforms 16 at a time, in a work-item's registers. A *pass* is one launch: a workgroup takes
//! some columns of points through up to three rounds, and exchanges the points through shared memory in between.
//! A signal of up to 4,096 points is one column.

use std::array::from_fn;

use kernel_runtime::prelude::*;

use super::{root, times};
use crate::Real;

#[device]
const GROUP: usize = 256;

/// The points of a workgroup.
#[device]
const TILE: usize = 16 * GROUP;

/// The shared cells for one point of each work-item. A spare one after each wave keeps writes in different banks.
#[device]
const ROW: usize = GROUP + GROUP / 32;

/// The longest column of a longer signal. There are then at least 16 side by side, which fill a cache line.
const MOST_STRIDED: usize = 256;

/// The cosines of 0 to 7 sixteenths of a turn.
#[device]
const COSINES: [f64; 8] = {
    let (near, middle, far) = (0.9238795325112867, std::f64::consts::FRAC_1_SQRT_2, 0.3826834323650898);
    [1.0, near, middle, far, 0.0, -far, -middle, -near]
};

/// The roots of 16 neighbouring work-items in one round: a row for each of their points but the first.
#[device]
type Roots<T> = [[[T; 2]; 16]; 15];

/// Where a pass has its columns in a buffer.
#[device]
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Layout {
    /// The distance between a column's points, which is also the number of columns side by side.
    stride: usize,
    /// Work-items take neighbouring cells in runs of this length: along a column, or across strided ones.
    run: usize,
    /// The distance between those runs.
    pitch: usize,
}

#[device]
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Pass {
    /// The points of a column.
    points: usize,
    from: Layout,
    /// Its stride is the length of the transforms that earlier passes made.
    to: Layout,
    /// How far each of a work-item's points is from its first: in the two buffers, and in each exchange.
    reads: [usize; 16],
    writes: [usize; 16],
    exchanges: [[u32; 16]; 2],
}

/// The work-item's run, and its place in that.
#[device]
fn run_and_place(layout: Layout) -> (usize, usize) {
    (local_index() >> layout.run.trailing_zeros(), local_index() & (layout.run - 1))
}

/// The cell of the work-item's first point.
#[device]
fn first_cell(points: usize, layout: Layout) -> usize {
    let column = workgroup_index() * (TILE >> points.max(16).trailing_zeros());
    let (beside, (run, place)) = (column & (layout.stride - 1), run_and_place(layout));
    (column - beside) * points + beside + run * layout.pitch + place
}

/// The shared cell where a column's point waits for the work-item that takes it into the next round.
#[device]
fn shared_cell(points: usize, to: Layout, column: usize, point: usize) -> u32 {
    let (items, item) = (points / 16, point & (points / 16 - 1));
    let taker = if to.stride == 1 { column * to.run + item } else { item * to.run + column };
    ((point >> items.trailing_zeros()) * ROW + taker + taker / 32) as u32
}

/// The number of different sets of roots in a round.
#[device]
fn table_width(pass: &Pass, round: usize) -> usize {
    pass.to.stride * (pass.points / 16).min(1 << (4 * round)).max(1)
}

/// Joins the transforms of `N` points in `points` two at a time.
#[device]
fn double<T: Float, const N: usize>(points: [[T; 2]; 16]) -> [[T; 2]; 16] {
    let mut joined = points;
    for i in 0..8 {
        let (k, a, b) = (i % N, points[i], points[i + 8]);
        let b = match 8 * k / N {
            0 => b,
            4 => [b[1], -b[0]],
            turn => times(b, [cast(COSINES[turn]), cast(-COSINES[turn.abs_diff(4)])]),
        };
        (joined[2 * i - k], joined[2 * i - k + N]) = ([a[0] + b[0], a[1] + b[1]], [a[0] - b[0], a[1] - b[1]]);
    }
    joined
}

/// Hands on the points after a round.
#[device]
fn exchange<T: Float>(pass: &Pass, round: usize, points: &mut [[T; 2]; 16], cells: &mut [T; 16 * ROW]) {
    let (t, layout) = (local_index(), if round == 0 { pass.from } else { pass.to });
    let (run, place) = run_and_place(layout);
    let (column, item) = if layout.stride == 1 { (run, place) } else { (place, run) };
    let first = shared_cell(pass.points, pass.to, column, 16 * item - 15 * (item & (15 * round)));
    for part in 0..2 {
        for j in 0..16 {
            cells[((first + pass.exchanges[round][j]) as usize).min(16 * ROW - 1)] = points[j][part];
        }
        barrier();
        for j in 0..16 {
            points[j][part] = cells[j * ROW + t + t / 32];
        }
        barrier();
    }
}

#[device]
fn store<T: Float>(pass: &Pass, first: usize, points: [[T; 2]; 16], out: &mut [[T; 2]]) {
    for j in 0..16 {
        if first + pass.writes[j] < out.len() {
            out[first + pass.writes[j]] = points[j];
        }
    }
}

/// Runs a pass from `x` to `out`, or in place if `out` is empty. `sign` is −1 for the inverse, which is the
/// conjugate of the conjugate's transform.
#[kernel(workgroup = GROUP, for T in [f32, f64])]
fn transform_columns<T: Float>(
    pass: Pass,
    sign: T,
    roots: &[Roots<T>],
    x: &mut [[T; 2]],
    out: &mut [[T; 2]],
) {
    let (from, to) = (first_cell(pass.points, pass.from), first_cell(pass.points, pass.to));
    let (cells, mut points) = (shared::<[T; 16 * ROW]>(), [[T::ZERO; 2]; 16]);
    for j in 0..16 {
        if from + pass.reads[j] < x.len() {
            points[j] = x[from + pass.reads[j]];
        }
    }
    for point in &mut points {
        point[1] *= sign;
    }

    let mut first_roots = 0;
    for round in 0..3 {
        let (width, radix) = (table_width(&pass, round), pass.points >> (4 * round));
        if width > 1 {
            let k = to & (width - 1);
            let roots = &roots[first_roots + k / 16];
            for j in 1..16 {
                points[j] = times(points[j], roots[j - 1][k % 16]);
            }
            first_roots += width.div_ceil(16);
        }
        points = double::<T, 1>(points);
        if radix > 2 {
            points = double::<T, 2>(points);
        }
        if radix > 4 {
            points = double::<T, 4>(points);
        }
        if radix > 8 {
            points = double::<T, 8>(points);
        }
        if radix <= 16 {
            break;
        }
        exchange(&pass, round % 2, &mut points, cells);
    }

    for point in &mut points {
        point[1] *= sign;
    }
    if out.is_empty() { store(&pass, to, points, x) } else { store(&pass, to, points, out) }
}

impl Pass {
    /// The pass that joins transforms of `done` points, `points` at a time, in signals of `len`.
    fn new(len: usize, done: usize, points: usize) -> Pass {
        let [from, to] = [len / points, done].map(|stride| match stride {
            1 => Layout { stride, run: points.div_ceil(16), pitch: points },
            _ => Layout { stride, run: TILE / points, pitch: stride },
        });
        // A last round of a smaller radix makes several transforms. A column of fewer than 16 points is taken
        // several times over.
        let joined = 1 << ((points.ilog2() - 1) / 4 * 4);
        let radix = points / joined;
        Pass {
            points,
            from,
            to,
            reads: from_fn(|j| j * points / 16 * from.stride),
            writes: from_fn(|j| (j / radix * points / 16 + j % radix * joined) * done),
            exchanges: [1, 16].map(|joined| from_fn(|j| shared_cell(points.max(16), to, 0, j * joined))),
        }
    }

    /// The roots of all its rounds.
    fn roots<T: Real>(&self) -> Vec<Roots<T>> {
        let mut roots = Vec::new();
        for round in 0..self.points.ilog2().div_ceil(4) as usize {
            let (width, radix) = (table_width(self, round), (self.points >> (4 * round)).min(16));
            let (transforms, len) = (16 / radix, (self.to.stride << (4 * round)) * radix);
            let root = |j: usize, k: usize| {
                root(((k + j % transforms * width) * (j / transforms)) as u128, len as u128)
            };
            let blocks = (0..width).step_by(16).filter(|_| width > 1);
            roots.extend(blocks.map(|first| from_fn(|row| from_fn(|k| root(row + 1, first + k)))));
        }
        roots
    }
}

/// The passes for one length, each with its roots.
#[derive(Clone, Debug)]
pub struct Stockham<T>(Vec<(Pass, Buffer<Roots<T>>)>);

impl<T: Real> Stockham<T> {
    pub fn new(device: &Device, len: usize) -> Result<Self, LaunchError> {
        let (most, mut done) = (if len <= TILE { TILE } else { MOST_STRIDED }, 1);
        let plan = |passes_left| {
            let pass = Pass::new(len, done, 1 << (len / done).ilog2().div_ceil(passes_left));
            done *= pass.points;
            Ok((pass, device.buffer(&pass.roots())?))
        };
        (1..=len.ilog2().div_ceil(most.ilog2())).rev().map(plan).collect::<Result<_, _>>().map(Stockham)
    }

    /// Transforms `signals` in place: forwards if `sign` is 1, and backwards if it is −1.
    pub fn transform(&self, sign: T, signals: &Buffer<[T; 2]>) -> Result<(), LaunchError> {
        let (passes, len) = (self.0.len(), signals.len());
        let spare = signals.device().zeros(if passes > 1 { len } else { 0 })?;
        let mut buffers = [signals, &spare];
        for (number, (pass, roots)) in self.0.iter().enumerate() {
            // The last pass writes the cells that it reads, so an odd one out need not move the signals.
            let out = buffers[1].slice(..if number < passes / 2 * 2 { len } else { 0 });
            let grid = len.div_ceil(pass.points.min(16));
            transform_columns::<T>.launch(grid, (*pass, sign, roots, buffers[0], out))?;
            buffers.reverse();
        }
        Ok(())
    }
}
