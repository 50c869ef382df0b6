//! The CPU's scheduling: host slices beside the same loop in rayon, and all cores beside one.

use kernel_runtime::prelude::*;
use rayon::prelude::*;

use crate::harness::{Bench, race, wall_clock};
use crate::kernels::mandelbrot;
use crate::workload::Result;

#[kernel]
pub fn brighten(x: &[f32], y: &mut [f32]) {
    let i = global_id().x;
    if i < y.len() {
        y[i] = x[i] * 1.5 + 0.25;
    }
}

pub fn element_wise(bench: &Bench) -> Result<()> {
    if !bench.is_timed || bench.device.is_gpu() || !bench.wants("element-wise", "") {
        return Ok(());
    }
    println!("\n{:18}{:>12}{:>12}{:>12}   ratio to rayon", "element-wise, µs", "ours", "rayon", "one thread");
    for len in (2..=8).map(|power| 10usize.pow(power)) {
        let x: Vec<f32> = (0..len).map(|i| i as f32).collect();
        let [mut ours, mut parallel, mut serial] = [(); 3].map(|()| vec![0.0; len]);
        let one = |(y, x): (&mut f32, &f32)| *y = x * 1.5 + 0.25;
        let times = race(vec![
            wall_clock(|| Ok(brighten.launch(len, (&x, &mut ours))?)),
            wall_clock(|| {
                parallel.par_iter_mut().zip(&x).for_each(one);
                Ok(())
            }),
            wall_clock(|| {
                serial.iter_mut().zip(&x).for_each(one);
                Ok(())
            }),
        ])?;
        if ours != serial || parallel != serial {
            return Err("element-wise: the results differ".into());
        }
        let [ours, parallel, serial] = [0, 1, 2].map(|contestant| times[contestant] * 1e6);
        println!("{len:<18}{ours:12.2}{parallel:12.2}{serial:12.2}{:7.2}×", parallel / ours);
    }
    Ok(())
}

/// The fractal's workgroups take from one round to 256, so this also shows whether uneven work balances.
pub fn scaling(bench: &Bench) -> Result<()> {
    const SIDE: usize = 1000;
    if !bench.is_timed || bench.device.is_gpu() || !bench.wants("scaling", "") {
        return Ok(());
    }
    let (mut shared, mut alone) = (vec![0u32; SIDE * SIDE], vec![0u32; SIDE * SIDE]);
    let draw = |image: &mut [u32]| mandelbrot.launch((SIDE, SIDE), (image, SIDE, SIDE, 256));
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let times = race(vec![
        wall_clock(|| Ok(draw(&mut shared)?)),
        wall_clock(|| Ok(one_thread.install(|| draw(&mut alone))?)),
    ])?;
    if shared != alone {
        return Err("scaling: the images differ".into());
    }
    println!(
        "\nscaling: {} threads draw the fractal {:.2}× as fast as one",
        rayon::current_num_threads(),
        times[1] / times[0]
    );
    Ok(())
}
