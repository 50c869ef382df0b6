//! Workloads for the kernels that the compiler was not tuned on. `../README.md` tells how they were drawn.

mod kernels;

use crate::workload::Tolerance::{Exact, Relative};
use crate::workload::*;

pub const SET_ASIDE: [Recipe; 8] =
    recipes![curl3d invert3 box_muller ray_spheres erode relabel viterbi tridiagonal];

fn curl3d(args: &mut Arguments, size: Size) -> Result<Launch> {
    let n = (size.elements as f64 / 3.0).cbrt() as usize;
    let (cells, strides) = (n * n * n, [1, n, n * n]);
    let field = floats(3 * cells, 1, -1.0, 1.0);
    let curl = tabulate(3 * cells, |i| {
        let (axis, cell) = (i / cells, i % cells);
        let slope = |part: usize, along: usize| {
            let (at, step) = (part % 3 * cells + cell, strides[along % 3]);
            (field[at + step] - field[at - step]) / 2.0
        };
        let is_inside = strides.iter().all(|stride| (1..n - 1).contains(&(cell / stride % n)));
        if is_inside { slope(axis + 2, axis + 1) - slope(axis + 1, axis + 2) } else { 0.0 }
    });
    bind!(kernels::curl3d, [n, n, n], (args.input(field)?, args.output(curl, Relative(1e-6))?, args.size(n)))
}

fn invert3(args: &mut Arguments, size: Size) -> Result<Launch> {
    let n = size.elements / 9;
    let noise = floats(9 * n, 1, -1.0, 1.0);
    let matrices = tabulate(9 * n, |i| noise[i] + if i % 9 % 4 == 0 { 4.0 } else { 0.0 });
    // By Gauss and Jordan: the diagonal dominates, so no pivot is small.
    let inverses = tabulate_rows(9 * n, 9, |i, m: &mut [f32]| {
        m.copy_from_slice(&matrices[9 * i..][..9]);
        for p in 0..3 {
            let pivot = std::mem::replace(&mut m[4 * p], 1.0);
            (0..3).for_each(|c| m[3 * p + c] /= pivot);
            for r in (0..3).filter(|&r| r != p) {
                let factor = std::mem::take(&mut m[3 * r + p]);
                (0..3).for_each(|c| m[3 * r + c] -= factor * m[3 * p + c]);
            }
        }
    });
    bind!(
        kernels::invert3,
        [n],
        (args.input(matrices)?, args.output(inverses, Relative(1e-5))?, args.size(n))
    )
}

fn box_muller(args: &mut Arguments, size: Size) -> Result<Launch> {
    const SEED: u32 = 12345;
    let pairs = size.elements / 2;
    let normals = tabulate_rows(2 * pairs, 2, |i, pair: &mut [f32]| {
        let [u, v] = [0, 1].map(|k| f64::from(kernels::uniform(2 * i as u32 + k + SEED)));
        let (sine, cosine) = (std::f64::consts::TAU * v).sin_cos();
        pair.copy_from_slice(&[cosine, sine].map(|part| (part * (-2.0 * u.ln()).sqrt()) as f32));
    });
    bind!(
        kernels::box_muller,
        [pairs],
        (args.output(normals, Relative(1e-5))?, args.size(pairs), args.value(SEED))
    )
}

fn ray_spheres(args: &mut Arguments, Size { fractal_side: side, .. }: Size) -> Result<Launch> {
    const COUNT: usize = 50;
    // In whole numbers the test for a hit is exact, however a peer rounds.
    let spheres = random(COUNT, 1, |rng| {
        let [x, y, z, radius] = [side, side, side, side / 8].map(|most| rng.usize(1..most) as f32);
        kernels::Sphere { x, y, z, radius }
    });
    let depth = tabulate(side * side, |i| {
        let hit = |sphere: &kernels::Sphere| {
            let away = ((i % side) as f32 - sphere.x).powi(2) + ((i / side) as f32 - sphere.y).powi(2);
            (away < sphere.radius.powi(2)).then(|| sphere.z - (sphere.radius.powi(2) - away).sqrt())
        };
        spheres.iter().filter_map(hit).fold(1e6, f32::min)
    });
    let arguments =
        (args.input(spheres)?, args.output(depth, Relative(1e-7))?, args.size(side), args.size(COUNT));
    bind!(kernels::ray_spheres, [side, side], arguments)
}

fn erode(args: &mut Arguments, size: Size) -> Result<Launch> {
    let n = size.image_side / 2;
    let a = bytes(n * n, 1);
    let b = tabulate(n * n, |i| {
        let near = |position: usize| position.saturating_sub(3)..(position + 4).min(n);
        near(i / n).flat_map(|row| &a[row * n..][near(i % n)]).copied().min().unwrap_or(0)
    });
    bind!(
        kernels::erode,
        [n, n],
        (args.input(a)?, args.output(b, Exact)?, args.size(n), args.size(n), args.value(3))
    )
}

fn relabel(args: &mut Arguments, size: Size) -> Result<Launch> {
    let n = size.elements / 16;
    let starts = row_starts(n, 1..20);
    let (edges, labels) = (random(starts[n] as usize, 2, |rng| rng.u32(..n as u32)), words(n, 3));
    let next = tabulate(n, |v| {
        let neighbours = &edges[starts[v] as usize..starts[v + 1] as usize];
        neighbours.iter().map(|&other| labels[other as usize]).fold(labels[v], u32::min)
    });
    let (starts, edges, labels) = (args.input(starts)?, args.input(edges)?, args.input(labels)?);
    bind!(kernels::relabel, [n], (starts, edges, labels, args.output(next, Exact)?, args.size(n)))
}

fn viterbi(args: &mut Arguments, size: Size) -> Result<Launch> {
    const STEPS: usize = 40;
    let sequences = size.elements / 4000;
    let (moves, emissions) = (floats(32 * 32, 1, 0.0, 5.0), floats(20 * 32, 2, 0.0, 5.0));
    let symbols = random(sequences * STEPS, 3, |rng| rng.u8(..20));
    let costs = tabulate_rows(32 * sequences, 32, |sequence, costs: &mut [f32]| {
        for &symbol in &symbols[sequence * STEPS..][..STEPS] {
            let mut next = [f32::INFINITY; 32];
            for (cost, moves) in costs.iter().zip(moves.chunks(32)) {
                next.iter_mut().zip(moves).for_each(|(next, step)| *next = next.min(cost + step));
            }
            (0..32)
                .for_each(|state| costs[state] = next[state] + emissions[usize::from(symbol) * 32 + state]);
        }
    });
    let (moves, emissions, symbols) = (args.input(moves)?, args.input(emissions)?, args.input(symbols)?);
    bind!(
        kernels::viterbi,
        [32 * sequences],
        (moves, emissions, symbols, args.output(costs, Exact)?, args.size(STEPS))
    )
}

fn tridiagonal(args: &mut Arguments, size: Size) -> Result<Launch> {
    const UNKNOWNS: usize = 50;
    let systems = size.elements / 4 / UNKNOWNS;
    let cells = systems * UNKNOWNS;
    // The right side is made from a known solution.
    let [lower, upper, x] = [1, 2, 3].map(|seed| floats(cells, seed, -1.0, 1.0));
    let diagonal = floats(cells, 4, 3.0, 4.0);
    let right = tabulate(cells, |i| {
        let before = i.checked_sub(systems).map_or(0.0, |above| x[above]);
        lower[i] * before + diagonal[i] * x[i] + upper[i] * x.get(i + systems).unwrap_or(&0.0)
    });
    let (lower, diagonal, upper) = (args.input(lower)?, args.input(diagonal)?, args.input(upper)?);
    let (right, x) = (args.input(right)?, args.output(x, Relative(1e-5))?);
    bind!(
        kernels::tridiagonal,
        [systems],
        (lower, diagonal, upper, right, x, args.size(systems), args.size(UNKNOWNS))
    )
}
