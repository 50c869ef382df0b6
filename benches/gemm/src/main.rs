//! Times the `gemm` example's kernel on the CPU beside the `gemm` crate, each on all cores.

#[path = "../../../examples/gemm/kernel.rs"]
mod kernel;

use std::time::Instant;

use kernel_runtime::prelude::*;

/// The crate's product of dense matrices, by rows.
fn peer<T: Number>([m, n, k]: [usize; 3], a: &[T], b: &[T], c: &mut [T]) {
    assert_eq!([a.len(), b.len(), c.len()], [m * k, k * n, m * n]);
    let (a, b, c, threads) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr(), gemm::Parallelism::Rayon(0));
    let (wide, deep) = (n as isize, k as isize);
    // SAFETY: the matrices have these sizes and strides.
    unsafe {
        gemm::gemm(
            m,
            n,
            k,
            c,
            1,
            wide,
            false,
            a,
            1,
            deep,
            b,
            1,
            wide,
            T::ZERO,
            T::ONE,
            false,
            false,
            false,
            threads,
        )
    }
}

fn main() -> Result<(), LaunchError> {
    println!(
        "| Size | Ours, GFLOP/s | `gemm` crate, `f16` | `gemm` crate, `f32` | Ours to the faster |\n|---|---|---|---|---|"
    );
    for size @ [m, n, k] in [[1024; 3], [1000, 750, 250], [2048; 3], [256; 3]] {
        let (device, mut random) = (Device::cpu(), fastrand::Rng::with_seed(1));
        let [a, b] =
            [m * k, k * n].map(|count| Vec::from_iter((0..count).map(|_| f16::from(random.i8(-4..=4)))));
        let [wide_a, wide_b] = [&a, &b].map(|cells| Vec::from_iter(cells.iter().map(|cell| cell.to_f32())));
        let (left, right) =
            (TensorMap::new(&device.buffer(&a)?, [m, k])?, TensorMap::new(&device.buffer(&b)?, [k, n])?);
        let (sums, mut halves, mut singles) =
            (device.zeros::<f32>(m * n)?, vec![f16::ZERO; m * n], vec![0.0; m * n]);
        let out = TensorMap::new(&sums, [m, n])?;

        // They take turns, so that a change in the machine's load falls on all three.
        let mut times = [const { Vec::new() }; 3];
        for turn in 0..3 * 21 {
            let start = Instant::now();
            match turn % 3 {
                0 => kernel::gemm.launch(kernel::grid(m, n), (&left, &right, &out))?,
                1 => peer(size, &a, &b, &mut halves),
                _ => peer(size, &wide_a, &wide_b, &mut singles),
            }
            times[turn % 3].push(start.elapsed());
        }
        assert!(sums.to_vec()? == singles, "the products differ");
        let [ours, half, single] = times.map(|mut times| {
            times.sort();
            2e-9 * (m * n * k) as f64 / times[times.len() / 2].as_secs_f64()
        });
        println!(
            "| {m} × {n} × {k} | {ours:.0} | {half:.0} | {single:.0} | {:.0}% |",
            100.0 * ours / half.max(single)
        );
    }
    Ok(())
}
