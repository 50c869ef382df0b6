//! Multiplies two matrices of `f16` on tensor cores, where there are any.

#[path = "../common/mod.rs"]
mod common;
mod kernel;

use kernel_runtime::prelude::*;

use common::{Options, Result, matrices};

const HELP: &str = "\
Usage: gemm [OPTIONS]

Multiplies random matrices of f16 into f32, checks the result and prints the speed.

  --m N, --n N, --k N  The rows, the columns and the depth [4096 on a GPU, 1024 on the CPU, less on an emulator]";

fn run(mut options: Options) -> Result {
    let device = Device::best()?;
    let [m, n, k] = matrices::by_device(&device, [[4096; 3], [1024; 3], [130, 70, 72]]);
    let (m, n) = (options.number("--m", m, 1..=1 << 20)?, options.number("--n", n, 1..=1 << 20)?);
    let k = options.number("--k", k, 1..=1 << 20)?;
    options.finish()?;

    let sums = device.zeros::<f32>(m * n)?;
    let (a, b) = (matrices::random_halves(m * k, 1)?, matrices::random_halves(k * n, 2)?);
    let (left, right) =
        (TensorMap::new(&device.buffer(&a)?, [m, k])?, TensorMap::new(&device.buffer(&b)?, [k, n])?);
    let arguments = (&left, &right, &TensorMap::new(&sums, [m, n])?);
    let seconds =
        matrices::seconds(&device, |queue| queue.launch(kernel::gemm, kernel::grid(m, n), &arguments))?;

    matrices::spot_check_near(&sums.to_vec()?, |at| {
        let terms = (0..k).map(|step| a[at / n * k + step].to_f64() * b[step * n + at % n].to_f64());
        (terms.clone().sum(), terms.map(f64::abs).sum::<f64>() * (k as f64).max(16.0).sqrt() * 2f64.powi(-22))
    })?;
    matrices::report(&device, &format!("{m} × {n} × {k}"), 2.0 * (m * n * k) as f64, seconds);
    Ok(())
}

fn main() -> std::process::ExitCode {
    common::main(HELP, run)
}
