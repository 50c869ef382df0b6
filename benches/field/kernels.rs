//! The Rust twins of `peers/field.cl`.

use kernel_runtime::prelude::*;

#[kernel(workgroup = (16, 16))]
pub fn box_blur(a: &[f32], b: &mut [f32], w: usize, h: usize) {
    let (x, y) = (global_id().x, global_id().y);
    if x >= w || y >= h {
        return;
    }
    let mut sum = 0.0;
    for dy in -2..=2 {
        for dx in -2..=2 {
            let row = (y as isize + dy).max(0).min(h as isize - 1) as usize;
            let column = (x as isize + dx).max(0).min(w as isize - 1) as usize;
            sum += a[row * w + column];
        }
    }
    b[y * w + x] = sum * 0.04;
}

#[kernel]
pub fn alpha_blend(top: &[u8], bottom: &[u8], out: &mut [u8], pixels: usize) {
    let i = global_id().x;
    if i >= pixels {
        return;
    }
    let alpha = top[4 * i + 3] as u32;
    for c in 0..3 {
        out[4 * i + c] =
            ((top[4 * i + c] as u32 * alpha + bottom[4 * i + c] as u32 * (255 - alpha)) / 255) as u8;
    }
    out[4 * i + 3] = 255;
}

#[kernel(workgroup = (32, 8))]
pub fn bilinear(a: &[f32], b: &mut [f32], from: usize, to: usize, scale: f32) {
    let (x, y) = (global_id().x, global_id().y);
    if x >= to || y >= to {
        return;
    }
    let (u, v) = (x as f32 * scale, y as f32 * scale);
    let (x0, y0) = (u as usize, v as usize);
    let (x1, y1) = ((x0 + 1).min(from - 1), (y0 + 1).min(from - 1));
    let (s, t) = (u - x0 as f32, v - y0 as f32);
    let upper = a[y0 * from + x0].mul_add(1.0 - s, a[y0 * from + x1] * s);
    let lower = a[y1 * from + x0].mul_add(1.0 - s, a[y1 * from + x1] * s);
    b[y * to + x] = upper.mul_add(1.0 - t, lower * t);
}

#[kernel(workgroup = (8, 8))]
pub fn life(a: &[u8], b: &mut [u8], n: usize) {
    let (x, y) = (global_id().x, global_id().y);
    if x >= n || y >= n {
        return;
    }
    let (left, right) = ((x + n - 1) % n, (x + 1) % n);
    let (up, down, row) = ((y + n - 1) % n * n, (y + 1) % n * n, y * n);
    let above = a[up + left] + a[up + x] + a[up + right];
    let around = above + a[row + left] + a[row + right] + a[down + left] + a[down + x] + a[down + right];
    b[row + x] = (around == 3 || (around == 2 && a[row + x] == 1)) as u8;
}

#[kernel(workgroup = 64)]
pub fn edit_distance(words: &[u8], query: &[u8], distances: &mut [u32], n: usize, letters: usize) {
    let i = global_id().x;
    if i >= n {
        return;
    }
    let mut row = [0u32; 17];
    for j in 0..=16 {
        row[j] = j as u32;
    }
    for k in 0..letters {
        let mut diagonal = row[0];
        row[0] = k as u32 + 1;
        for j in 1..=16 {
            let best =
                (row[j].min(row[j - 1]) + 1).min(diagonal + (words[16 * i + j - 1] != query[k]) as u32);
            diagonal = row[j];
            row[j] = best;
        }
    }
    distances[i] = row[16];
}

#[kernel(workgroup = (16, 16))]
pub fn floyd_warshall(a: &[u32], b: &mut [u32], n: usize, k: usize) {
    let (x, y) = (global_id().x, global_id().y);
    if x < n && y < n {
        b[y * n + x] = a[y * n + x].min(a[y * n + k] + a[k * n + x]);
    }
}

#[kernel(workgroup = 100)]
pub fn column_sums(a: &[f32], sums: &mut [f32], rows: usize, cols: usize) {
    let c = global_id().x;
    if c >= cols {
        return;
    }
    let mut sum = 0.0;
    for r in 0..rows {
        sum += a[r * cols + c];
    }
    sums[c] = sum;
}

#[kernel(workgroup = 128)]
pub fn monte_carlo(hits: &mut [u32], n: usize, darts: u32) {
    let i = global_id().x;
    if i >= n {
        return;
    }
    let (mut state, mut inside) = ((i as u32).wrapping_mul(2_654_435_761).wrapping_add(1), 0);
    for _ in 0..darts {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        let (x, y) = ((state >> 20) as f32, (state & 4095) as f32);
        if x.mul_add(x, y * y) < 16_777_216.0 {
            inside += 1;
        }
    }
    atomic_add(&mut hits[0], inside);
}

#[kernel]
pub fn hash_lookup(keys: &[u32], values: &[u32], queries: &[u32], found: &mut [u32], n: usize, mask: usize) {
    let i = global_id().x;
    if i >= n {
        return;
    }
    let key = queries[i];
    let mut slot = (key.wrapping_mul(2_654_435_761) >> 4) as usize & mask;
    while keys[slot] != key && keys[slot] != 0 {
        slot = (slot + 1) & mask;
    }
    found[i] = if keys[slot] == key { values[slot] } else { 0 };
}

#[kernel]
pub fn bfs_step(starts: &[u32], edges: &[u32], frontier: &[u8], seen: &[u8], next: &mut [u8], n: usize) {
    let v = global_id().x;
    if v >= n || frontier[v] == 0 {
        return;
    }
    for e in starts[v] as usize..starts[v + 1] as usize {
        if seen[edges[e] as usize] == 0 {
            next[edges[e] as usize] = 1;
        }
    }
}

#[kernel(workgroup = 64)]
pub fn sort8(x: &[u32], y: &mut [u32], n: usize) {
    let i = global_id().x;
    if i >= n {
        return;
    }
    let mut v = [0; 8];
    for j in 0..8 {
        v[j] = x[8 * i + j];
    }
    for pass in 0..8 {
        for j in (pass % 2..7).step_by(2) {
            (v[j], v[j + 1]) = (v[j].min(v[j + 1]), v[j].max(v[j + 1]));
        }
    }
    for j in 0..8 {
        y[8 * i + j] = v[j];
    }
}

#[kernel(workgroup = 24)]
pub fn odd_even_sort(x: &[u32], y: &mut [u32]) {
    let keys = shared::<[u32; 48]>();
    let (t, base) = (local_id().x, workgroup_id().x * 48);
    keys[t] = x[base + t];
    keys[t + 24] = x[base + t + 24];
    barrier();
    for pass in 0..48 {
        let j = 2 * t + pass % 2;
        if j < 47 && keys[j] > keys[j + 1] {
            keys.swap(j, j + 1);
        }
        barrier();
    }
    y[base + t] = keys[t];
    y[base + t + 24] = keys[t + 24];
}

#[kernel(workgroup = 96)]
pub fn dot_f64(a: &[f64], b: &[f64], dots: &mut [f64], cols: usize) {
    let part = shared::<[f64; 96]>();
    let (t, row) = (local_id().x, workgroup_id().x * cols);
    let mut sum = 0.0;
    for j in (t..cols).step_by(96) {
        sum = a[row + j].mul_add(b[row + j], sum);
    }
    part[t] = sum;
    barrier();
    let mut s = 1;
    while s < 96 {
        if t % (2 * s) == 0 && t + s < 96 {
            part[t] += part[t + s];
        }
        barrier();
        s *= 2;
    }
    if t == 0 {
        dots[workgroup_id().x] = part[0];
    }
}

#[kernel(workgroup = 128)]
pub fn conv1d(x: &[f32], taps: &[f32], y: &mut [f32], n: usize) {
    let window = shared::<[f32; 128 + 30]>();
    let (t, i) = (local_id().x, global_id().x);
    window[t] = if i < n { x[i] } else { 0.0 };
    if t < 30 {
        window[t + 128] = if i + 128 < n { x[i + 128] } else { 0.0 };
    }
    barrier();
    let mut sum = 0.0;
    for k in 0..31 {
        sum = window[t + k].mul_add(taps[k], sum);
    }
    if i < n {
        y[i] = sum;
    }
}

#[kernel]
pub fn binary_search(sorted: &[u32], queries: &[u32], ranks: &mut [u32], len: usize, n: usize) {
    let i = global_id().x;
    if i >= n {
        return;
    }
    let (mut low, mut high, key) = (0, len, queries[i]);
    while low < high {
        let middle = (low + high) / 2;
        if sorted[middle] < key {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    ranks[i] = low as u32;
}

#[kernel]
pub fn walsh(x: &[i32], y: &mut [i32]) {
    let v = shared::<[i32; 512]>();
    let (t, base) = (local_id().x, workgroup_id().x * 512);
    v[t] = x[base + t];
    v[t + 256] = x[base + t + 256];
    let mut s = 256;
    while s > 0 {
        barrier();
        let j = 2 * t - (t & (s - 1));
        (v[j], v[j + s]) = (v[j] + v[j + s], v[j] - v[j + s]);
        s >>= 1;
    }
    barrier();
    y[base + t] = v[t];
    y[base + t + 256] = v[t + 256];
}

#[kernel(workgroup = (32, 4))]
pub fn sobel(a: &[u8], b: &mut [u8], w: usize, h: usize) {
    let (x, y) = (global_id().x, global_id().y);
    if x >= w || y >= h {
        return;
    }
    let (left, right) = (x.saturating_sub(1), (x + 1).min(w - 1));
    let (up, row, down) = (y.saturating_sub(1) * w, y * w, (y + 1).min(h - 1) * w);
    let gx = weighted(a[up + right], a[row + right], a[down + right])
        - weighted(a[up + left], a[row + left], a[down + left]);
    let gy = weighted(a[down + left], a[down + x], a[down + right])
        - weighted(a[up + left], a[up + x], a[up + right]);
    b[row + x] = ((gx.abs() + gy.abs()) / 4).min(255) as u8;
}

#[device]
fn weighted(before: u8, middle: u8, after: u8) -> i32 {
    before as i32 + 2 * middle as i32 + after as i32
}

#[kernel]
pub fn rgb_to_gray(rgb: &[u8], gray: &mut [u8], n: usize) {
    let i = global_id().x;
    if i < n {
        gray[i] =
            ((77 * rgb[3 * i] as u32 + 150 * rgb[3 * i + 1] as u32 + 29 * rgb[3 * i + 2] as u32) >> 8) as u8;
    }
}

#[kernel(workgroup = (16, 8))]
pub fn median3(a: &[f32], b: &mut [f32], w: usize, h: usize) {
    let (x, y) = (global_id().x, global_id().y);
    if x < 1 || y < 1 || x >= w - 1 || y >= h - 1 {
        return;
    }
    let mut v = [0.0f32; 9];
    for k in 0..9 {
        v[k] = a[(y + k / 3 - 1) * w + x + k % 3 - 1];
    }
    for j in 0..5 {
        for k in j + 1..9 {
            (v[j], v[k]) = (v[j].min(v[k]), v[j].max(v[k]));
        }
    }
    b[y * w + x] = v[4];
}

#[device]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Particle {
    pub position: [f32; 3],
    pub velocity: [f32; 3],
}

// SAFETY: it is six floats.
unsafe impl bytemuck::Zeroable for Particle {}
// SAFETY: likewise.
unsafe impl bytemuck::Pod for Particle {}

#[kernel(workgroup = 128)]
pub fn particles(before: &[Particle], positions: &mut [f32], n: usize, dt: f32) {
    let i = global_id().x;
    if i >= n {
        return;
    }
    let Particle { position: [x, y, z], velocity: [vx, vy, vz] } = before[i];
    let y = dt.mul_add(-9.81, vy).mul_add(dt, y);
    positions[3 * i] = vx.mul_add(dt, x);
    positions[3 * i + 1] = if y < 0.0 { -0.5 * y } else { y };
    positions[3 * i + 2] = vz.mul_add(dt, z);
}

#[kernel(workgroup = (8, 8, 4))]
pub fn heat3d(a: &[f32], b: &mut [f32], n: usize) {
    let Dim3 { x, y, z } = global_id();
    if x < 1 || y < 1 || z < 1 || x >= n - 1 || y >= n - 1 || z >= n - 1 {
        return;
    }
    let i = (z * n + y) * n + x;
    b[i] = (a[i - 1] + a[i + 1] + a[i - n] + a[i + n] + a[i - n * n] + a[i + n * n]).mul_add(0.1, 0.4 * a[i]);
}

#[kernel(workgroup = (16, 16))]
pub fn matmul_naive(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    let (col, row) = (global_id().x, global_id().y);
    if row >= n || col >= n {
        return;
    }
    let mut sum = 0.0;
    for k in 0..n {
        sum = a[row * n + k].mul_add(b[k * n + col], sum);
    }
    c[row * n + col] = sum;
}

#[kernel(workgroup = 32)]
pub fn gemv_rows(a: &[f32], x: &[f32], y: &mut [f32], rows: usize, cols: usize) {
    let r = global_id().x;
    if r >= rows {
        return;
    }
    let mut sum = 0.0;
    for c in 0..cols {
        sum = a[r * cols + c].mul_add(x[c], sum);
    }
    y[r] = sum;
}

#[kernel(workgroup = 50)]
pub fn lennard_jones(pos: &[f64], energy: &mut [f64], n: usize) {
    let i = global_id().x;
    if i >= n {
        return;
    }
    let (x, y, z, mut sum) = (pos[3 * i], pos[3 * i + 1], pos[3 * i + 2], 0.0);
    for j in 0..n {
        let (dx, dy, dz) = (pos[3 * j] - x, pos[3 * j + 1] - y, pos[3 * j + 2] - z);
        let square = dx.mul_add(dx, dy.mul_add(dy, dz * dz));
        if j != i && square < 6.25 {
            let sixth = 1.0 / (square * square * square);
            sum = (4.0 * sixth).mul_add(sixth - 1.0, sum);
        }
    }
    energy[i] = sum;
}
