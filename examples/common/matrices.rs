//! What the examples on matrices share: their sizes, data, timing and checks.

use kernel_runtime::prelude::*;

use super::Result;

/// The first of `sizes` on a GPU, the second on the CPU, and the third on the checker or an emulator.
pub fn by_device<T>(device: &Device, [gpu, cpu, emulated]: [T; 3]) -> T {
    match &*device.info().id {
        "cpu" => cpu,
        id if id.contains(':') => gpu,
        _ => emulated,
    }
}

/// Numbers from -1 to 1.
pub fn random_halves(count: usize, seed: u64) -> Result<Vec<f16>> {
    let (mut random, mut halves) = (fastrand::Rng::with_seed(seed), Vec::new());
    halves.try_reserve_exact(count).map_err(|_| format!("there is no room for {count} numbers"))?;
    halves.extend((0..count).map(|_| f16::from_f32(2.0 * random.f32() - 1.0)));
    Ok(halves)
}

/// The time of one launch: the median of seven batches that each take some milliseconds, unless one is slow.
pub fn seconds(
    device: &Device,
    launch: impl Fn(&Queue) -> std::result::Result<(), LaunchError>,
) -> Result<f64> {
    let queue = device.queue();
    let batch = |count: usize| -> Result<f64> {
        Ok(queue.time(|queue| (0..count).try_for_each(|_| launch(queue)))?.as_secs_f64() / count as f64)
    };
    let first = batch(1)?;
    if by_device(device, [false, first > 1.0, true]) {
        return Ok(first);
    }
    let count = (0.005 / batch(1)?).clamp(1.0, 100.0) as usize;
    let mut times = (0..7).map(|_| batch(count)).collect::<Result<Vec<f64>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[3])
}

/// Compares some elements of `results`, the last among them, with the value and tolerance that the host gives.
pub fn spot_check_near<T: Number>(results: &[T], on_host: impl Fn(usize) -> (f64, f64)) -> Result {
    let spots = (0..results.len()).rev().step_by((results.len() / 500) | 1);
    for at in spots.clone() {
        let (got, (expected, tolerance)) = (cast::<f64>(results[at]), on_host(at));
        if got.is_nan() || (got - expected).abs() > tolerance {
            return Err(format!("element {at} is {got}, but {expected} on the host").into());
        }
    }
    println!("{} spot checks match the host's result in f64", spots.count());
    Ok(())
}

pub fn report(device: &Device, size: &str, operations: f64, seconds: f64) {
    println!(
        "{size} on {}: {:.4} ms, {:.1} GFLOP/s",
        device.info().name,
        1e3 * seconds,
        1e-9 * operations / seconds
    );
}
