use kernel_runtime::prelude::*;

#[kernel(workgroup = 64)]
fn guarded(n: usize, x: &[f16], out: &mut [f32]) {
    let factor = wave::Tile::<f16, 16, 16>::load(x, 16, MatrixLayout::RowMajor);
    let mut sum = wave::Tile::<f32, 16, 16>::splat(0.0);
    if global_id().x < n {
        sum.mma(&factor, &factor);
    }
    sum.store(&mut out[256 * local_index()..], 16, MatrixLayout::RowMajor);
}

#[kernel(workgroup = 64)]
fn first_wave_waits(x: &[u32], out: &mut [u32]) {
    let mut stages = workgroup::Pipeline::<[u32; 32], 2>::new();
    stages.push_slice(x);
    if wave_id() == 0 {
        stages.wait();
        out[lane_id()] = stages.front()[lane_id()];
    }
}

#[kernel(workgroup = 128)]
fn shapes() {
    let _ = wave::Tile::<f32, 8, 8>::splat(0.0);
    let _ = workgroup::Tile::<f32, 128, 128>::splat(0.0);
}

fn main() {}
