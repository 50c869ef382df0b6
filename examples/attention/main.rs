//! Fused attention: two matrix products with a running softmax between them.

#[path = "../common/mod.rs"]
mod common;
mod kernel;

use kernel_runtime::prelude::*;

use common::{Options, Result, matrices};
use kernel::WIDTH;

const HELP: &str = "\
Usage: attention [OPTIONS]

Runs attention over random queries, keys and values of 64 f16s each, checks the result and prints the speed.

  --heads N   The number of heads [64 on a GPU, 4 on the CPU, 1 on an emulator]
  --length N  The number of tokens [4096 on a GPU, 1024 on the CPU, 150 on an emulator]";

fn run(mut options: Options) -> Result {
    let device = Device::best()?;
    let [heads, length] = matrices::by_device(&device, [[64, 4096], [4, 1024], [1, 150]]);
    let (heads, length) =
        (options.number("--heads", heads, 1..=1 << 16)?, options.number("--length", length, 1..=1 << 20)?);
    options.finish()?;

    let (shape, cells) = ([heads, length, WIDTH], heads * length * WIDTH);
    let out = device.zeros::<f16>(cells)?;
    let [q, k, v] = [
        matrices::random_halves(cells, 1)?,
        matrices::random_halves(cells, 2)?,
        matrices::random_halves(cells, 3)?,
    ];
    let map = |cells: &[f16]| TensorMap::new(&device.buffer(cells)?, shape);
    let arguments = (&map(&q)?, &map(&k)?, &map(&v)?, &TensorMap::new(&out, shape)?);
    let grid = kernel::grid(heads, length);
    let seconds = matrices::seconds(&device, |queue| queue.launch(kernel::attention, grid, &arguments))?;

    matrices::spot_check_near(&out.to_vec()?, |at| {
        let (query, head) = (&q[at / WIDTH * WIDTH..][..WIDTH], at / WIDTH / length * length * WIDTH);
        let (mut total, mut sum, mut size) = (0.0, 0.0, 0.0);
        for (key, value) in k[head..].chunks(WIDTH).zip(v[head..].chunks(WIDTH)).take(length) {
            let score: f64 = query.iter().zip(key).map(|(a, b)| a.to_f64() * b.to_f64()).sum();
            let weight = (score / (WIDTH as f64).sqrt()).exp();
            let term = weight * value[at % WIDTH].to_f64();
            (total, sum, size) = (total + weight, sum + term, size + term.abs());
        }
        // The weights and the result are each rounded to `f16`.
        (sum / total, size / total * 2f64.powi(-10) + 1e-7)
    })?;
    let operations = 4.0 * (cells * length) as f64;
    matrices::report(&device, &format!("{heads} heads of {length} × {WIDTH}"), operations, seconds);
    Ok(())
}

fn main() -> std::process::ExitCode {
    common::main(HELP, run)
}
