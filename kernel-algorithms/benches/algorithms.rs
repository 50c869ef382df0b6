//! The algorithms beside a parallel copy, rayon and rustfft on the CPU, and beside CUB and cuFFT on an NVIDIA GPU.
//!
//! `KERNEL_DEVICE` picks the device. Times are medians of the wall time of whole calls, in milliseconds.

use std::collections::HashMap;
use std::error::Error;
use std::process::Command;
use std::time::Instant;

use kernel_algorithms::{Fft, inclusive_scan, reduce, sort, sort_pairs};
use kernel_runtime::prelude::*;
use rayon::prelude::*;
use rustfft::FftPlanner;
use rustfft::num_complex::Complex;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const RUNS: usize = 9;
const FFT_LEN: usize = 4096;

fn milliseconds(job: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    job().map(|()| start.elapsed().as_secs_f64() * 1e3)
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The median time of `run`, each time on what `prepare` gave.
fn time<T>(mut prepare: impl FnMut() -> Result<T>, mut run: impl FnMut(&mut T) -> Result<()>) -> Result<f64> {
    let once = |_| prepare().and_then(|mut input| milliseconds(|| run(&mut input)));
    (0..RUNS).map(once).collect::<Result<_>>().map(median)
}

/// The median times of jobs that take turns, so that a change in the machine's load reaches them all.
fn time_in_turns<const N: usize>(mut jobs: [&mut dyn FnMut() -> Result<()>; N]) -> Result<[f64; N]> {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..5 * RUNS {
        for (job, times) in jobs.iter_mut().zip(&mut times) {
            times.push(milliseconds(job)?);
        }
    }
    Ok(times.map(median))
}

/// The times of NVIDIA's libraries by row, from `nvidia.cu`.
fn nvidia_times(len: usize, points: usize) -> Result<HashMap<String, f64>> {
    let program = std::env::temp_dir().join(format!("kernel-algorithms-peer-{}", std::process::id()));
    let source = program.with_extension("cu");
    std::fs::write(&source, include_str!("nvidia.cu"))?;
    let built = Command::new("nvcc")
        .args(["-O3", "-arch=native", "-lcufft", "-o"])
        .args([&program, &source])
        .status();
    std::fs::remove_file(source)?;
    if !built.map_err(|error| format!("cannot run nvcc: {error}"))?.success() {
        return Err("nvcc failed".into());
    }
    let output = Command::new(&program).args([len, points, FFT_LEN, RUNS].map(|n| n.to_string())).output();
    std::fs::remove_file(program)?;
    let output = output?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let text = String::from_utf8(output.stdout)?;
    text.lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(row, time)| Ok((row.into(), time.parse()?)))
        .collect()
}

fn main() -> Result<()> {
    let device = Device::best()?;
    let len: usize = if device.is_gpu() { 1 << 28 } else { 1 << 24 };
    let points = len / 4;
    let nvidia = device.info().id.starts_with("cuda").then(|| nvidia_times(len, points)).transpose()?;
    println!("{}: {len} u32, and {} signals of {FFT_LEN} f32 points", device.name(), points / FFT_LEN);
    let row = |name: &str, ours: f64, [cpu_peer, gpu_peer]: [&str; 2], on_cpu: f64| {
        let (peer, theirs) = nvidia.as_ref().map_or((cpu_peer, on_cpu), |times| (gpu_peer, times[name]));
        println!("{name:8}{ours:9.3}   {peer:18}{theirs:9.3}{:8.2}×", theirs / ours);
    };

    let mut rng = fastrand::Rng::with_seed(1);
    let x: Vec<u32> = (0..len).map(|_| rng.u32(..)).collect();
    let (input, out, mut host) = (device.buffer(&x)?, device.zeros::<u32>(len)?, x.clone());
    let mut sum = 0u32;
    inclusive_scan(Sum, &input, &out)?;
    for (&value, scanned) in x.iter().zip(out.to_vec()?) {
        sum = sum.wrapping_add(value);
        assert_eq!(scanned, sum);
    }
    assert_eq!(reduce(Sum, &input)?, sum);
    let share = len.div_ceil(rayon::current_num_threads());
    // A GPU has other peers.
    let on_host = if device.is_gpu() { 0 } else { len };
    let [copy, reduced, scanned] = time_in_turns([
        &mut || {
            let shares = host[..on_host].par_chunks_mut(share).zip(x.par_chunks(share));
            shares.for_each(|(to, from)| to.copy_from_slice(from));
            Ok(())
        },
        &mut || Ok(reduce(Sum, &input).map(drop)?),
        &mut || Ok(inclusive_scan(Sum, &input, &out)?),
    ])?;
    row("reduce", reduced, ["memory floor", "CUB"], copy / 2.0);
    row("scan", scanned, ["memory floor", "CUB"], copy);

    let rayon = time(
        || Ok(x.clone()),
        |keys| {
            keys.par_sort_unstable();
            std::mem::swap(keys, &mut host);
            Ok(())
        },
    )?;
    let ours = time(|| Ok(out.copy_from(&input)?), |()| Ok(sort(&out)?))?;
    assert!(out.to_vec()? == host);
    row("sort", ours, ["par_sort_unstable", "CUB"], rayon);

    // Each value is its key's complement, so that the check needs no stable sort.
    let complements: Vec<u32> = x.iter().map(|key| !key).collect();
    let values = device.buffer(&complements)?;
    let rayon = time(
        || Ok(x[..on_host].iter().map(|&key| (key, !key)).collect::<Vec<_>>()),
        |pairs| {
            pairs.par_sort_by_key(|pair| pair.0);
            Ok(())
        },
    )?;
    let ours = time(
        || Ok(out.copy_from(&input).and(values.write(&complements))?),
        |()| Ok(sort_pairs(&out, &values)?),
    )?;
    assert!(out.to_vec()? == host && values.to_vec()?.iter().zip(&host).all(|(value, key)| *value == !key));
    row("pairs", ours, ["par_sort_by_key", "CUB"], rayon);

    let signals: Vec<Complex<f32>> =
        (0..points).map(|_| Complex::new(rng.f32() - 0.5, rng.f32() - 0.5)).collect();
    let pairs: Vec<[f32; 2]> = signals.iter().map(|point| [point.re, point.im]).collect();
    let (plan, peer_plan) = (Fft::new(&device, FFT_LEN)?, FftPlanner::new().plan_fft_forward(FFT_LEN));
    let (buffer, mut expected) = (device.buffer(&pairs)?, Vec::new());
    let rustfft = time(
        || Ok(signals.clone()),
        |signals| {
            signals.par_chunks_mut(16 * FFT_LEN).for_each(|some| peer_plan.process(some));
            std::mem::swap(signals, &mut expected);
            Ok(())
        },
    )?;
    let ours = time(|| Ok(buffer.write(&pairs)?), |()| Ok(plan.forward(&buffer)?))?;
    let near =
        |(&[re, im], expected): (&[f32; 2], &Complex<f32>)| (Complex::new(re, im) - expected).norm() < 1e-4;
    assert!(buffer.to_vec()?.iter().zip(&expected).all(near));
    row("fft", ours, ["rustfft", "cuFFT"], rustfft);
    Ok(())
}
