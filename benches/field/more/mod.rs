//! Inputs for `kernels.rs`, and expected results from plain host Rust.

mod kernels;

use super::workloads::clamped;
use crate::workload::Tolerance::{Exact, Relative};
use crate::workload::*;

pub const MORE: [Recipe; 8] =
    recipes![base64 cuckoo yuyv_to_rgb bilateral eliminate philox triangle_normals merge_network];

fn base64(args: &mut Arguments, size: Size) -> Result<Launch> {
    let n = size.elements / 2;
    let alphabet: Vec<u8> = (b'A'..=b'Z').chain(b'a'..=b'z').chain(b'0'..=b'9').chain(*b"+/").collect();
    let data = bytes(3 * n, 1);
    let text = tabulate(4 * n, |letter| {
        let bit = |at: usize| usize::from(data[at / 8] >> (7 - at % 8) & 1);
        alphabet[(6 * letter..6 * letter + 6).fold(0, |number, at| 2 * number + bit(at))]
    });
    bind!(
        kernels::base64,
        [n],
        (args.input(data)?, args.input(alphabet)?, args.output(text, Exact)?, args.size(n))
    )
}

fn cuckoo(args: &mut Arguments, size: Size) -> Result<Launch> {
    let (n, slots) = (size.elements / 4, (size.elements / 32).next_power_of_two());
    // Half of the queries are among the keys, which fill a third of the slots.
    let (shift, stored) = (32 - slots.ilog2(), slots as u32 / 3);
    let key_of =
        |number: u32| (number + 1).wrapping_mul(0x2545_F491).rotate_left(11).wrapping_mul(0x6C07_8965);
    let (mut keys, mut values) = (vec![0; slots], vec![0; slots]);
    for number in 0..stored {
        let (mut key, mut value, mut slot) =
            (key_of(number), number, kernels::nests(key_of(number), shift)[0]);
        for evictions in 0.. {
            (key, value) =
                (std::mem::replace(&mut keys[slot], key), std::mem::replace(&mut values[slot], value));
            if key == 0 {
                break;
            }
            if evictions == 1000 {
                return Err("cuckoo: a key finds no slot".into());
            }
            slot = kernels::nests(key, shift).iter().sum::<usize>() - slot;
        }
    }
    let numbers = random(n, 1, |rng| rng.u32(..2 * stored));
    let queries = tabulate(n, |i| key_of(numbers[i]));
    let found = tabulate(n, |i| if numbers[i] < stored { numbers[i] } else { 0 });
    let (keys, values, queries) = (args.input(keys)?, args.input(values)?, args.input(queries)?);
    bind!(
        kernels::cuckoo,
        [n],
        (keys, values, queries, args.output(found, Exact)?, args.size(n), args.value(shift))
    )
}

fn yuyv_to_rgb(args: &mut Arguments, Size { image_side: n, .. }: Size) -> Result<Launch> {
    const CHROMA: [[i32; 2]; 3] = [[0, 409], [-100, -208], [516, 0]];
    let yuyv = bytes(2 * n * n, 1);
    let rgb = tabulate(3 * n * n, |i| {
        let (pixel, [blue, red]) = (i / 3, CHROMA[i % 3]);
        let [y, u, v] = [2 * pixel, pixel / 2 * 4 + 1, pixel / 2 * 4 + 3].map(|at| i32::from(yuyv[at]));
        (298 * (y - 16) + blue * (u - 128) + red * (v - 128) + 128).div_euclid(256).clamp(0, 255) as u8
    });
    let arguments = (args.input(yuyv)?, args.output(rgb, Exact)?, args.size(n / 2), args.size(n));
    bind!(kernels::yuyv_to_rgb, [n / 2, n], arguments)
}

fn bilateral(args: &mut Arguments, size: Size) -> Result<Launch> {
    const SPACE: f32 = 0.125;
    const TONE: f32 = 8.0;
    let n = size.image_side / 2;
    let a = floats(n * n, 1, 0.0, 1.0);
    let b = tabulate(n * n, |i| {
        let (sum, total) = (0..25).fold((0.0, 0.0), |(sum, total), k| {
            let (dx, dy) = (k % 5 - 2, k / 5 - 2);
            let value = clamped(&a, n, i, dx, dy);
            let weight = (-SPACE * (dx * dx + dy * dy) as f32 - TONE * (value - a[i]).powi(2)).exp();
            (sum + weight * value, total + weight)
        });
        sum / total
    });
    let (a, b) = (args.input(a)?, args.output(b, Relative(1e-5))?);
    let arguments = (a, b, args.size(n), args.size(n), args.value(2), args.value(SPACE), args.value(TONE));
    bind!(kernels::bilateral, [n, n], arguments)
}

fn eliminate(args: &mut Arguments, Size { image_side: n, .. }: Size) -> Result<Launch> {
    let (a, k) = (floats(n * n, 1, 1.0, 2.0), n / 10 + 1);
    let multipliers = tabulate(n, |row| a[row * n + k] / a[k * n + k]);
    let reduced = tabulate(n * n, |i| match (i / n, i % n) {
        (row, col) if row > k && col >= k => a[i] - multipliers[row] * a[k * n + col],
        _ => a[i],
    });
    let arguments =
        (args.input(multipliers)?, args.updated(a, reduced, Relative(1e-6))?, args.size(n), args.size(k));
    bind!(kernels::eliminate, [n - k, n - k - 1], arguments)
}

fn philox(args: &mut Arguments, size: Size) -> Result<Launch> {
    const SEED: u32 = 12345;
    let n = size.elements / 4;
    let out = tabulate_rows(4 * n, 4, |i, out: &mut [u32]| {
        let round = |c: [u32; 4], round: u32| {
            let (p, q) = (0xD251_1F53 * u64::from(c[0]), 0xCD9E_8D57 * u64::from(c[2]));
            let key = [SEED.wrapping_add(round.wrapping_mul(0x9E37_79B9)), round.wrapping_mul(0xBB67_AE85)];
            [(q >> 32) as u32 ^ c[1] ^ key[0], q as u32, (p >> 32) as u32 ^ c[3] ^ key[1], p as u32]
        };
        out.copy_from_slice(&(0..10).fold([i as u32, 0, 0, 0], round));
    });
    bind!(kernels::philox, [n], (args.output(out, Exact)?, args.size(n), args.value(SEED)))
}

fn triangle_normals(args: &mut Arguments, size: Size) -> Result<Launch> {
    // A height field, with two triangles for each square.
    let side = size.image_side / 3;
    let (n, heights) = (2 * (side - 1) * (side - 1), floats(side * side, 1, 0.0, 1.0));
    let points = tabulate(side * side, |i| [(i % side) as f32, (i / side) as f32, heights[i]]);
    let corners = tabulate(3 * n, |i| {
        let square = i / 6;
        (square + square / (side - 1) + [0, 1, side, 1, side + 1, side][i % 6]) as u32
    });
    let normals = tabulate_rows(3 * n, 3, |i, normal: &mut [f32]| {
        let edge = |to: usize, axis: usize| {
            points[corners[3 * i + to] as usize][axis % 3] - points[corners[3 * i] as usize][axis % 3]
        };
        let cross = [0, 1, 2].map(|k| edge(1, k + 1) * edge(2, k + 2) - edge(1, k + 2) * edge(2, k + 1));
        let length = cross.iter().map(|part| part * part).sum::<f32>().sqrt();
        normal.copy_from_slice(&cross.map(|part| part / length));
    });
    let vertices = args.input::<kernels::Vertex>(bytemuck::cast_vec(points))?;
    let arguments = (vertices, args.input(corners)?, args.output(normals, Relative(1e-3))?, args.size(n));
    bind!(kernels::triangle_normals, [n], arguments)
}

fn merge_network(args: &mut Arguments, size: Size) -> Result<Launch> {
    let n = size.elements / 2 / 512 * 512;
    let x = words(n, 1);
    let y = sorted_runs(&x, 512);
    bind!(kernels::merge_network, [n / 2], (args.input(x)?, args.output(y, Exact)?))
}
