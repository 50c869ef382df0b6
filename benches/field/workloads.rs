//! Inputs for `kernels.rs`, and expected results from plain host Rust.

use rayon::prelude::*;

use super::kernels;
use crate::workload::Tolerance::{Exact, Relative};
use crate::workload::*;

pub const FIELD: [Recipe; 24] = recipes![
    box_blur alpha_blend bilinear life edit_distance floyd_warshall column_sums monte_carlo hash_lookup bfs_step sort8
    odd_even_sort dot_f64 conv1d binary_search walsh sobel rgb_to_gray median3 particles heat3d matmul_naive
    gemv_rows lennard_jones
];

/// The element `dx` and `dy` away from element `i` of a square image, or the nearest that it has.
pub fn clamped<T: Copy>(image: &[T], side: usize, i: usize, dx: isize, dy: isize) -> T {
    let moved = |position: usize, by| position.saturating_add_signed(by).min(side - 1);
    image[moved(i / side, dy) * side + moved(i % side, dx)]
}

fn box_blur(args: &mut Arguments, Size { image_side: n, .. }: Size) -> Result<Launch> {
    let a = floats(n * n, 1, 0.0, 1.0);
    let b = tabulate(n * n, |i| (0..25).map(|k| clamped(&a, n, i, k % 5 - 2, k / 5 - 2)).sum::<f32>() / 25.0);
    let arguments = (args.input(a)?, args.output(b, Relative(1e-6))?, args.size(n), args.size(n));
    bind!(kernels::box_blur, [n, n], arguments)
}

fn alpha_blend(args: &mut Arguments, Size { elements: n, .. }: Size) -> Result<Launch> {
    let (top, bottom) = (bytes(4 * n, 1), bytes(4 * n, 2));
    let out = tabulate(4 * n, |i| {
        let [alpha, top, bottom] = [top[i | 3], top[i], bottom[i]].map(i32::from);
        if i % 4 == 3 { 255 } else { (bottom + (alpha * (top - bottom)).div_euclid(255)) as u8 }
    });
    bind!(
        kernels::alpha_blend,
        [n],
        (args.input(top)?, args.input(bottom)?, args.output(out, Exact)?, args.size(n))
    )
}

fn bilinear(args: &mut Arguments, Size { image_side: to, .. }: Size) -> Result<Launch> {
    const SCALE: f32 = 0.625;
    let from = (to * 5).div_ceil(8);
    let a = floats(from * from, 1, 0.0, 1.0);
    let b = tabulate(to * to, |i| {
        let (u, v) = ((i % to) as f32 * SCALE, (i / to) as f32 * SCALE);
        let at = |dx, dy| clamped(&a, from, v as usize * from + u as usize, dx, dy);
        let mix = |p: f32, q: f32, share: f32| p + (q - p) * share.fract();
        mix(mix(at(0, 0), at(1, 0), u), mix(at(0, 1), at(1, 1), u), v)
    });
    let arguments =
        (args.input(a)?, args.output(b, Relative(1e-6))?, args.size(from), args.size(to), args.value(SCALE));
    bind!(kernels::bilinear, [to, to], arguments)
}

fn life(args: &mut Arguments, Size { image_side: n, .. }: Size) -> Result<Launch> {
    let a = random(n * n, 1, |rng| rng.u8(..2));
    let b = tabulate(n * n, |i| {
        let block: u8 = (0..9).map(|k| a[(i / n + n - 1 + k / 3) % n * n + (i + n - 1 + k % 3) % n]).sum();
        u8::from(block == 3 || block == 4 && a[i] == 1)
    });
    bind!(kernels::life, [n, n], (args.input(a)?, args.output(b, Exact)?, args.size(n)))
}

fn edit_distance(args: &mut Arguments, size: Size) -> Result<Launch> {
    const LETTERS: usize = 20;
    let n = size.elements / 16;
    let (words, query) = (random(16 * n, 1, |rng| rng.u8(..4)), random(LETTERS, 2, |rng| rng.u8(..4)));
    let distances = tabulate(n, |i| {
        let mut table = [[0u32; 17]; LETTERS + 1];
        for (k, j) in (0..=LETTERS).flat_map(|k| (0..=16).map(move |j| (k, j))) {
            table[k][j] = match (k, j) {
                (0, _) | (_, 0) => (k + j) as u32,
                _ if query[k - 1] == words[16 * i + j - 1] => table[k - 1][j - 1],
                _ => 1 + table[k - 1][j - 1].min(table[k - 1][j]).min(table[k][j - 1]),
            };
        }
        table[LETTERS][16]
    });
    let (words, query) = (args.input(words)?, args.input(query)?);
    bind!(
        kernels::edit_distance,
        [n],
        (words, query, args.output(distances, Exact)?, args.size(n), args.size(LETTERS))
    )
}

fn floyd_warshall(args: &mut Arguments, Size { image_side: n, .. }: Size) -> Result<Launch> {
    let (a, k) = (random(n * n, 1, |rng| rng.u32(..1000)), n / 3);
    let b = tabulate(n * n, |i| a[i].min(a[i - i % n + k] + a[k * n + i % n]));
    bind!(
        kernels::floyd_warshall,
        [n, n],
        (args.input(a)?, args.output(b, Exact)?, args.size(n), args.size(k))
    )
}

fn column_sums(args: &mut Arguments, size: Size) -> Result<Launch> {
    let (rows, cols) = (250, size.elements / 250);
    let a = floats(rows * cols, 1, 0.0, 1.0);
    let sums = tabulate(cols, |c| a[c..].iter().step_by(cols).sum::<f32>());
    let arguments = (args.input(a)?, args.output(sums, Relative(1e-6))?, args.size(rows), args.size(cols));
    bind!(kernels::column_sums, [cols], arguments)
}

fn monte_carlo(args: &mut Arguments, size: Size) -> Result<Launch> {
    const DARTS: u32 = 128;
    let n = size.elements / 16;
    let inside = |i: usize| {
        let next = |&state: &u32| {
            Some([13, -17, 5].iter().fold(state, |s, &by: &i32| s ^ if by > 0 { s << by } else { s >> -by }))
        };
        let states =
            std::iter::successors(Some((i as u32).wrapping_mul(2_654_435_761).wrapping_add(1)), next);
        states
            .skip(1)
            .take(DARTS as usize)
            .filter(|state| (state >> 20).pow(2) + (state & 4095).pow(2) < 1 << 24)
            .count()
    };
    let hits = vec![(0..n).into_par_iter().map(inside).sum::<usize>() as u32];
    bind!(kernels::monte_carlo, [n], (args.output(hits, Exact)?, args.size(n), args.value(DARTS)))
}

fn hash_lookup(args: &mut Arguments, size: Size) -> Result<Launch> {
    let (n, slots) = (size.elements / 4, (size.elements / 32).next_power_of_two());
    // Half of the queries are among the keys, which fill half of the slots.
    let key_of = |number: u32| (number + 1).wrapping_mul(0x9E37_79B1).rotate_left(13);
    let (mut keys, mut values) = (vec![0; slots], vec![0; slots]);
    for number in 0..slots as u32 / 2 {
        let home = (key_of(number).wrapping_mul(2_654_435_761) >> 4) as usize;
        let slot = (home..).map(|slot| slot % slots).find(|&slot| keys[slot] == 0).expect("there is room");
        (keys[slot], values[slot]) = (key_of(number), number);
    }
    let numbers = random(n, 1, |rng| rng.u32(..slots as u32));
    let queries = tabulate(n, |i| key_of(numbers[i]));
    let found = tabulate(n, |i| if (numbers[i] as usize) < slots / 2 { numbers[i] } else { 0 });
    let (keys, values, queries) = (args.input(keys)?, args.input(values)?, args.input(queries)?);
    bind!(
        kernels::hash_lookup,
        [n],
        (keys, values, queries, args.output(found, Exact)?, args.size(n), args.size(slots - 1))
    )
}

fn bfs_step(args: &mut Arguments, size: Size) -> Result<Launch> {
    let n = size.elements / 8;
    let starts = row_starts(n, 1..15);
    let edges = random(starts[n] as usize, 2, |rng| rng.u32(..n as u32));
    let (frontier, seen) = (random(n, 3, |rng| u8::from(rng.u8(..5) == 0)), random(n, 4, |rng| rng.u8(..2)));
    let mut next = vec![0u8; n];
    for v in (0..n).filter(|&v| frontier[v] == 1) {
        edges[starts[v] as usize..starts[v + 1] as usize]
            .iter()
            .for_each(|&to| next[to as usize] = 1 - seen[to as usize]);
    }
    let (starts, edges, frontier, seen) =
        (args.input(starts)?, args.input(edges)?, args.input(frontier)?, args.input(seen)?);
    bind!(kernels::bfs_step, [n], (starts, edges, frontier, seen, args.output(next, Exact)?, args.size(n)))
}

fn sort8(args: &mut Arguments, size: Size) -> Result<Launch> {
    let (n, x) = (size.elements / 8, words(size.elements / 8 * 8, 1));
    let y = sorted_runs(&x, 8);
    bind!(kernels::sort8, [n], (args.input(x)?, args.output(y, Exact)?, args.size(n)))
}

fn odd_even_sort(args: &mut Arguments, size: Size) -> Result<Launch> {
    let runs = size.elements / 4 / 48;
    let x = words(runs * 48, 1);
    let y = sorted_runs(&x, 48);
    bind!(kernels::odd_even_sort, [runs * 24], (args.input(x)?, args.output(y, Exact)?))
}

fn dot_f64(args: &mut Arguments, size: Size) -> Result<Launch> {
    const COLS: usize = 1000;
    let rows = size.elements / 2 / COLS;
    let [a, b] = [1, 2].map(|seed| random(rows * COLS, seed, |rng| rng.f64()));
    let dots = tabulate(rows, |row| (row * COLS..(row + 1) * COLS).map(|j| a[j] * b[j]).sum::<f64>());
    let arguments = (args.input(a)?, args.input(b)?, args.output(dots, Relative(1e-13))?, args.size(COLS));
    bind!(kernels::dot_f64, [rows * 96], arguments)
}

fn conv1d(args: &mut Arguments, Size { elements: n, .. }: Size) -> Result<Launch> {
    let (x, taps) = (floats(n, 1, 0.0, 1.0), floats(31, 2, 0.0, 1.0));
    let y = tabulate(n, |i| x[i..].iter().zip(&taps).map(|(x, tap)| x * tap).sum::<f32>());
    bind!(
        kernels::conv1d,
        [n],
        (args.input(x)?, args.input(taps)?, args.output(y, Relative(1e-6))?, args.size(n))
    )
}

fn binary_search(args: &mut Arguments, size: Size) -> Result<Launch> {
    let (n, len) = (size.elements / 4, size.elements / 64);
    let (mut sorted, queries) = (words(len, 1), words(n, 2));
    sorted.par_sort_unstable();
    let ranks = tabulate(n, |i| sorted.partition_point(|&key| key < queries[i]) as u32);
    let (sorted, queries) = (args.input(sorted)?, args.input(queries)?);
    bind!(
        kernels::binary_search,
        [n],
        (sorted, queries, args.output(ranks, Exact)?, args.size(len), args.size(n))
    )
}

fn walsh(args: &mut Arguments, size: Size) -> Result<Launch> {
    fn transform(values: &mut [i32]) {
        let (low, high) = values.split_at_mut(values.len() / 2);
        if !low.is_empty() {
            transform(low);
            transform(high);
            low.iter_mut().zip(high).for_each(|(p, q)| (*p, *q) = (*p + *q, *p - *q));
        }
    }
    let n = size.elements / 512 * 512;
    let x = random(n, 1, |rng| rng.i32(-1000..1000));
    let mut y = x.clone();
    y.par_chunks_mut(512).for_each(transform);
    bind!(kernels::walsh, [n / 2], (args.input(x)?, args.output(y, Exact)?))
}

fn sobel(args: &mut Arguments, Size { image_side: n, .. }: Size) -> Result<Launch> {
    let a = bytes(n * n, 1);
    let b = tabulate(n * n, |i| {
        let at = |dx, dy| i32::from(clamped(&a, n, i, dx, dy));
        let gx: i32 = [-1, 0, 0, 1].iter().map(|&k| at(1, k) - at(-1, k)).sum();
        let gy: i32 = [-1, 0, 0, 1].iter().map(|&k| at(k, 1) - at(k, -1)).sum();
        u8::try_from((gx.abs() + gy.abs()) / 4).unwrap_or(255)
    });
    bind!(kernels::sobel, [n, n], (args.input(a)?, args.output(b, Exact)?, args.size(n), args.size(n)))
}

fn rgb_to_gray(args: &mut Arguments, Size { elements: n, .. }: Size) -> Result<Launch> {
    let rgb = bytes(3 * n, 1);
    let weighted =
        |i: usize| rgb[3 * i..].iter().zip([77, 150, 29]).map(|(&byte, share)| u32::from(byte) * share);
    let gray = tabulate(n, |i| (weighted(i).sum::<u32>() / 256) as u8);
    bind!(kernels::rgb_to_gray, [n], (args.input(rgb)?, args.output(gray, Exact)?, args.size(n)))
}

fn median3(args: &mut Arguments, Size { image_side: n, .. }: Size) -> Result<Launch> {
    let a = floats(n * n, 1, 0.0, 1.0);
    let b = tabulate(n * n, |i| {
        let mut window = [0, 1, 2, 3, 4, 5, 6, 7, 8].map(|k| clamped(&a, n, i, k % 3 - 1, k / 3 - 1));
        window.sort_unstable_by(f32::total_cmp);
        if [i % n, i / n].iter().all(|position| (1..n - 1).contains(position)) { window[4] } else { 0.0 }
    });
    bind!(kernels::median3, [n, n], (args.input(a)?, args.output(b, Exact)?, args.size(n), args.size(n)))
}

fn particles(args: &mut Arguments, size: Size) -> Result<Launch> {
    const DT: f32 = 0.1;
    let n = size.elements / 4;
    let before: Vec<kernels::Particle> = bytemuck::cast_vec(floats(6 * n, 1, -1.0, 3.0));
    let positions = tabulate(3 * n, |k| {
        let (particle, axis) = (before[k / 3], k % 3);
        let moved = particle.position[axis]
            + DT * (particle.velocity[axis] - if axis == 1 { 9.81 * DT } else { 0.0 });
        if axis == 1 { moved.max(-moved / 2.0) } else { moved }
    });
    let arguments =
        (args.input(before)?, args.output(positions, Relative(1e-6))?, args.size(n), args.value(DT));
    bind!(kernels::particles, [n], arguments)
}

fn heat3d(args: &mut Arguments, size: Size) -> Result<Launch> {
    let n = (size.elements as f64).cbrt() as usize;
    let (a, strides) = (floats(n * n * n, 1, 0.0, 1.0), [1, n, n * n]);
    let b =
        tabulate(a.len(), |i| match strides.iter().all(|stride| (1..n - 1).contains(&(i / stride % n))) {
            true => {
                a[i] + 0.1
                    * strides.iter().map(|stride| a[i - stride] - 2.0 * a[i] + a[i + stride]).sum::<f32>()
            }
            false => 0.0,
        });
    bind!(kernels::heat3d, [n, n, n], (args.input(a)?, args.output(b, Relative(1e-6))?, args.size(n)))
}

fn matmul_naive(args: &mut Arguments, Size { matrix_side: n, .. }: Size) -> Result<Launch> {
    let (a, b) = (floats(n * n, 1, 0.0, 1.0), floats(n * n, 2, 0.0, 1.0));
    let c = product(&a, &b, n);
    bind!(
        kernels::matmul_naive,
        [n, n],
        (args.input(a)?, args.input(b)?, args.output(c, Relative(1e-5))?, args.size(n))
    )
}

fn gemv_rows(args: &mut Arguments, Size { image_side: n, .. }: Size) -> Result<Launch> {
    let (a, x) = (floats(n * n, 1, 0.0, 1.0), floats(n, 2, 0.0, 1.0));
    let y = tabulate(n, |row| a[row * n..].iter().zip(&x).map(|(a, x)| a * x).sum::<f32>());
    let arguments =
        (args.input(a)?, args.input(x)?, args.output(y, Relative(1e-5))?, args.size(n), args.size(n));
    bind!(kernels::gemv_rows, [n], arguments)
}

fn lennard_jones(args: &mut Arguments, size: Size) -> Result<Launch> {
    let n = size.bodies / 2;
    // A shaken lattice, so that no two atoms nearly meet.
    let (side, shake) = ((n as f64).cbrt().ceil() as usize, random(3 * n, 1, |rng| 0.2 * rng.f64()));
    let pos = tabulate(3 * n, |k| (k / 3 / side.pow(k as u32 % 3) % side) as f64 * 1.1 + shake[k]);
    let energy = tabulate(n, |i| {
        let square =
            |j: usize| (0..3).map(|axis| (pos[3 * j + axis] - pos[3 * i + axis]).powi(2)).sum::<f64>();
        let near = (0..n).map(square).filter(|&square| square > 0.0 && square < 6.25);
        near.map(|square| 4.0 * (square.powi(-6) - square.powi(-3))).sum::<f64>()
    });
    bind!(
        kernels::lennard_jones,
        [n],
        (args.input(pos)?, args.output(energy, Relative(1e-12))?, args.size(n))
    )
}
