//! The Rust twins of `peers/set_aside.cl`.

use kernel_runtime::prelude::*;

#[kernel(workgroup = (32, 4, 2))]
pub fn curl3d(field: &[f32], curl: &mut [f32], n: usize) {
    let Dim3 { x, y, z } = global_id();
    if x < 1 || y < 1 || z < 1 || x >= n - 1 || y >= n - 1 || z >= n - 1 {
        return;
    }
    let (plane, u) = (n * n, (z * n + y) * n + x);
    let (v, w) = (u + plane * n, u + 2 * plane * n);
    curl[u] = 0.5 * ((field[w + n] - field[w - n]) - (field[v + plane] - field[v - plane]));
    curl[v] = 0.5 * ((field[u + plane] - field[u - plane]) - (field[w + 1] - field[w - 1]));
    curl[w] = 0.5 * ((field[v + 1] - field[v - 1]) - (field[u + n] - field[u - n]));
}

#[kernel(workgroup = 81)]
pub fn invert3(matrices: &[f32], inverses: &mut [f32], n: usize) {
    let i = global_id().x;
    if i >= n {
        return;
    }
    let (mut m, mut cofactors) = ([0.0f32; 9], [0.0f32; 9]);
    for k in 0..9 {
        m[k] = matrices[9 * i + k];
    }
    for r in 0..3 {
        for c in 0..3 {
            let (r1, r2, c1, c2) = ((r + 1) % 3, (r + 2) % 3, (c + 1) % 3, (c + 2) % 3);
            cofactors[3 * r + c] = m[3 * r1 + c1].mul_add(m[3 * r2 + c2], -(m[3 * r1 + c2] * m[3 * r2 + c1]));
        }
    }
    let scale = 1.0 / m[2].mul_add(cofactors[2], m[0].mul_add(cofactors[0], m[1] * cofactors[1]));
    for r in 0..3 {
        for c in 0..3 {
            inverses[9 * i + 3 * r + c] = cofactors[3 * c + r] * scale;
        }
    }
}

/// A number above 0 and at most 1.
#[device]
pub fn uniform(counter: u32) -> f32 {
    let state = counter.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
    let word = (state >> ((state >> 28) + 4) ^ state).wrapping_mul(277_803_737);
    (((word >> 22 ^ word) >> 8) + 1) as f32 * (1.0 / 16_777_216.0)
}

#[kernel]
pub fn box_muller(normals: &mut [f32], pairs: usize, seed: u32) {
    let i = global_id().x;
    if i >= pairs {
        return;
    }
    let counter = 2 * i as u32 + seed;
    let (radius, angle) =
        ((-2.0 * uniform(counter).ln()).sqrt(), std::f32::consts::TAU * uniform(counter + 1));
    normals[2 * i] = radius * angle.cos();
    normals[2 * i + 1] = radius * angle.sin();
}

#[device]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sphere {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub radius: f32,
}

// SAFETY: it is four floats.
unsafe impl bytemuck::Zeroable for Sphere {}
// SAFETY: likewise.
unsafe impl bytemuck::Pod for Sphere {}

#[kernel(workgroup = (16, 16))]
pub fn ray_spheres(spheres: &[Sphere], depth: &mut [f32], side: usize, count: usize) {
    let (x, y) = (global_id().x, global_id().y);
    if x >= side || y >= side {
        return;
    }
    let mut nearest = 1e6f32;
    for k in 0..count {
        let sphere = spheres[k];
        let (dx, dy) = (x as f32 - sphere.x, y as f32 - sphere.y);
        let inside = sphere.radius.mul_add(sphere.radius, -dx.mul_add(dx, dy * dy));
        if inside > 0.0 {
            let hit = sphere.z - inside.sqrt();
            if hit < nearest {
                nearest = hit;
            }
        }
    }
    depth[y * side + x] = nearest;
}

#[kernel(workgroup = (32, 8))]
pub fn erode(a: &[u8], b: &mut [u8], w: usize, h: usize, radius: i32) {
    let (x, y) = (global_id().x, global_id().y);
    if x >= w || y >= h {
        return;
    }
    let mut darkest = 255;
    for dy in -radius..=radius {
        for dx in -radius..=radius {
            let row = (y as isize + dy as isize).max(0).min(h as isize - 1) as usize;
            let column = (x as isize + dx as isize).max(0).min(w as isize - 1) as usize;
            darkest = a[row * w + column].min(darkest);
        }
    }
    b[y * w + x] = darkest;
}

#[kernel]
pub fn relabel(starts: &[u32], edges: &[u32], labels: &[u32], next: &mut [u32], n: usize) {
    let v = global_id().x;
    if v >= n {
        return;
    }
    let mut least = labels[v];
    for e in starts[v] as usize..starts[v + 1] as usize {
        least = least.min(labels[edges[e] as usize]);
    }
    next[v] = least;
}

#[kernel(workgroup = 32)]
pub fn viterbi(moves: &[f32], emissions: &[f32], symbols: &[u8], costs: &mut [f32], steps: usize) {
    let best = shared::<[f32; 32]>();
    let (state, sequence, mut cost) = (local_id().x, workgroup_id().x, 0.0f32);
    for t in 0..steps {
        best[state] = cost;
        barrier();
        cost = f32::INFINITY;
        for from in 0..32 {
            cost = cost.min(best[from] + moves[from * 32 + state]);
        }
        cost += emissions[symbols[sequence * steps + t] as usize * 32 + state];
        barrier();
    }
    costs[sequence * 32 + state] = cost;
}

#[kernel(workgroup = 64)]
pub fn tridiagonal(
    lower: &[f32],
    diagonal: &[f32],
    upper: &[f32],
    right: &[f32],
    x: &mut [f32],
    systems: usize,
    n: usize,
) {
    let s = global_id().x;
    if s >= systems {
        return;
    }
    let (mut c, mut d) = ([0.0f32; 64], [0.0f32; 64]);
    (c[0], d[0]) = (upper[s] / diagonal[s], right[s] / diagonal[s]);
    for k in 1..n {
        let i = k * systems + s;
        let pivot = (-lower[i]).mul_add(c[k - 1], diagonal[i]);
        (c[k], d[k]) = (upper[i] / pivot, (-lower[i]).mul_add(d[k - 1], right[i]) / pivot);
    }
    let mut next = 0.0;
    for k in (0..n).rev() {
        next = (-c[k]).mul_add(next, d[k]);
        x[k * systems + s] = next;
    }
}
