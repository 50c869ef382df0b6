//! The Rust twins of `peers/more.cl`.

use kernel_runtime::prelude::*;

#[kernel]
pub fn base64(data: &[u8], alphabet: &[u8], text: &mut [u8], n: usize) {
    let i = global_id().x;
    if i >= n {
        return;
    }
    let bits = (data[3 * i] as u32) << 16 | (data[3 * i + 1] as u32) << 8 | data[3 * i + 2] as u32;
    for k in 0..4 {
        text[4 * i + k] = alphabet[(bits >> (18 - 6 * k) & 63) as usize];
    }
}

/// The two slots that a key may have.
#[device]
pub fn nests(key: u32, shift: u32) -> [usize; 2] {
    [
        (key.wrapping_mul(0x9E37_79B1) >> shift) as usize,
        ((key ^ key >> 15).wrapping_mul(0x85EB_CA6B) >> shift) as usize,
    ]
}

#[kernel]
pub fn cuckoo(keys: &[u32], values: &[u32], queries: &[u32], found: &mut [u32], n: usize, shift: u32) {
    let i = global_id().x;
    if i >= n {
        return;
    }
    let key = queries[i];
    let [first, second] = nests(key, shift);
    if keys[first] == key {
        found[i] = values[first];
    } else if keys[second] == key {
        found[i] = values[second];
    } else {
        found[i] = 0;
    }
}

#[kernel(workgroup = (32, 8))]
pub fn yuyv_to_rgb(yuyv: &[u8], rgb: &mut [u8], pairs: usize, h: usize) {
    let (x, y) = (global_id().x, global_id().y);
    if x >= pairs || y >= h {
        return;
    }
    let i = y * pairs + x;
    let (u, v) = (yuyv[4 * i + 1] as i32 - 128, yuyv[4 * i + 3] as i32 - 128);
    for k in 0..2 {
        let luma = 298 * (yuyv[4 * i + 2 * k] as i32 - 16) + 128;
        rgb[6 * i + 3 * k] = ((luma + 409 * v) >> 8).clamp(0, 255) as u8;
        rgb[6 * i + 3 * k + 1] = ((luma - 100 * u - 208 * v) >> 8).clamp(0, 255) as u8;
        rgb[6 * i + 3 * k + 2] = ((luma + 516 * u) >> 8).clamp(0, 255) as u8;
    }
}

#[kernel(workgroup = (16, 16))]
pub fn bilateral(a: &[f32], b: &mut [f32], w: usize, h: usize, radius: i32, space: f32, tone: f32) {
    let (x, y) = (global_id().x, global_id().y);
    if x >= w || y >= h {
        return;
    }
    let (centre, mut sum, mut total) = (a[y * w + x], 0.0, 0.0);
    for dy in -radius..=radius {
        for dx in -radius..=radius {
            let row = (y as isize + dy as isize).max(0).min(h as isize - 1) as usize;
            let column = (x as isize + dx as isize).max(0).min(w as isize - 1) as usize;
            let value = a[row * w + column];
            let step = value - centre;
            let weight = (-((dx * dx + dy * dy) as f32).mul_add(space, step * step * tone)).exp();
            sum = weight.mul_add(value, sum);
            total += weight;
        }
    }
    b[y * w + x] = sum / total;
}

#[kernel(workgroup = (16, 16))]
pub fn eliminate(multipliers: &[f32], a: &mut [f32], n: usize, k: usize) {
    let (col, row) = (k + global_id().x, k + 1 + global_id().y);
    if col < n && row < n {
        a[row * n + col] = (-multipliers[row]).mul_add(a[k * n + col], a[row * n + col]);
    }
}

#[kernel(workgroup = 128)]
pub fn philox(out: &mut [u32], n: usize, seed: u32) {
    let i = global_id().x;
    if i >= n {
        return;
    }
    let (mut c0, mut c1, mut c2, mut c3, mut k0, mut k1) = (i as u32, 0u32, 0u32, 0u32, seed, 0u32);
    for _ in 0..10 {
        let (high0, low0) = (c0.mul_hi(0xD251_1F53), c0.wrapping_mul(0xD251_1F53));
        let (high1, low1) = (c2.mul_hi(0xCD9E_8D57), c2.wrapping_mul(0xCD9E_8D57));
        (c0, c1, c2, c3) = (high1 ^ c1 ^ k0, low1, high0 ^ c3 ^ k1, low0);
        (k0, k1) = (k0.wrapping_add(0x9E37_79B9), k1.wrapping_add(0xBB67_AE85));
    }
    out[4 * i] = c0;
    out[4 * i + 1] = c1;
    out[4 * i + 2] = c2;
    out[4 * i + 3] = c3;
}

#[device]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Vertex {
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

// SAFETY: it is three floats.
unsafe impl bytemuck::Zeroable for Vertex {}
// SAFETY: likewise.
unsafe impl bytemuck::Pod for Vertex {}

#[kernel(workgroup = 128)]
pub fn triangle_normals(vertices: &[Vertex], corners: &[u32], normals: &mut [f32], n: usize) {
    let i = global_id().x;
    if i >= n {
        return;
    }
    let a = vertices[corners[3 * i] as usize];
    let (b, c) = (vertices[corners[3 * i + 1] as usize], vertices[corners[3 * i + 2] as usize]);
    let (ux, uy, uz, vx, vy, vz) = (b.x - a.x, b.y - a.y, b.z - a.z, c.x - a.x, c.y - a.y, c.z - a.z);
    let (x, y, z) = (uy.mul_add(vz, -(uz * vy)), uz.mul_add(vx, -(ux * vz)), ux.mul_add(vy, -(uy * vx)));
    let scale = fast::rsqrt(z.mul_add(z, x.mul_add(x, y * y)));
    normals[3 * i] = x * scale;
    normals[3 * i + 1] = y * scale;
    normals[3 * i + 2] = z * scale;
}

#[kernel]
pub fn merge_network(x: &[u32], y: &mut [u32]) {
    let keys = shared::<[u32; 512]>();
    let (t, base) = (local_id().x, workgroup_id().x * 512);
    keys[t] = x[base + t];
    keys[t + 256] = x[base + t + 256];
    let mut run = 1;
    while run < 512 {
        let mut stride = run;
        while stride > 0 {
            barrier();
            let position = 2 * t - (t & (stride - 1));
            if stride == run || (t & (run - 1)) >= stride {
                let low = if stride == run { position } else { position - stride };
                let (p, q) = (keys[low], keys[low + stride]);
                if p > q {
                    keys[low] = q;
                    keys[low + stride] = p;
                }
            }
            stride >>= 1;
        }
        run <<= 1;
    }
    barrier();
    y[base + t] = keys[t];
    y[base + t + 256] = keys[t + 256];
}
