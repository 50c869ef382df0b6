//! Features that have no twin among the peers' kernels: atomics, half floats and wave operations.

use kernel_runtime::prelude::*;

use crate::harness::{Bench, race};
use crate::workload::Tolerance::Exact;
use crate::workload::*;

const BINS: usize = 1024;

mod kernels {
    use kernel_runtime::prelude::*;

    #[kernel]
    pub fn atomic_count(keys: &[u32], bins: &mut [u32], n: usize) {
        let i = global_id().x;
        if i < n {
            atomic_add(&mut bins[keys[i] as usize], 1);
        }
    }

    #[kernel]
    pub fn atomic_float(keys: &[u32], bins: &mut [f32], n: usize) {
        let i = global_id().x;
        if i < n {
            atomic_add(&mut bins[keys[i] as usize], 1.0);
        }
    }

    /// Each work-item draws a ticket from one counter, and marks the cell of that number.
    #[kernel]
    pub fn atomic_ticket(next: &mut [u32], drawn: &mut [u8], n: usize) {
        if global_id().x < n {
            drawn[atomic_add(&mut next[0], 1) as usize % n] = 1;
        }
    }

    #[kernel(for T in [f16, bf16])]
    pub fn doubled<T: Number>(x: &[T], y: &mut [f32], n: usize) {
        let i = global_id().x;
        if i < n {
            y[i] = cast(x[i] + x[i]);
        }
    }

    #[kernel]
    pub fn wave_reduce(x: &[u32], y: &mut [u32]) {
        y[global_id().x] = wave::reduce(Sum, x[global_id().x]);
    }

    #[kernel]
    pub fn wave_shuffle(x: &[u32], y: &mut [u32]) {
        y[global_id().x] = wave::shuffle_xor(x[global_id().x], 17);
    }
}

const FEATURES: [Recipe; 7] =
    recipes![atomic_count atomic_float atomic_ticket f16_map bf16_map wave_reduce wave_shuffle];

pub fn features(bench: &Bench) -> Result<()> {
    let rows: Vec<_> = FEATURES.into_iter().filter(|(name, _)| bench.wants("features", name)).collect();
    if !rows.is_empty() && bench.is_timed {
        println!("\n{:26}{:>12}{:>16}", "features", "ours", "ns a work-item");
    }
    for recipe in rows {
        let workload = Workload::checked(recipe, &bench.device, bench.size)?;
        if bench.is_timed {
            let (time, items) = (race(vec![bench.ours(&workload)])?[0], workload.launch.items[0]);
            println!("{:26}{:12.3}{:16.3}", workload.name, time * 1e3, time * 1e9 / items as f64);
        }
    }
    Ok(())
}

/// Random keys, and how often each occurs.
fn counted_keys(n: usize) -> (Vec<u32>, Vec<u32>) {
    let (keys, mut counts) = (random(n, 1, |rng| rng.u32(..BINS as u32)), vec![0; BINS]);
    keys.iter().for_each(|&key| counts[key as usize] += 1);
    (keys, counts)
}

fn atomic_count(args: &mut Arguments, Size { elements: n, .. }: Size) -> Result<Launch> {
    let (keys, counts) = counted_keys(n);
    bind!(kernels::atomic_count, [n], (args.input(keys)?, args.output(counts, Exact)?, args.size(n)))
}

fn atomic_float(args: &mut Arguments, Size { elements: n, .. }: Size) -> Result<Launch> {
    let (keys, counts) = counted_keys(n);
    let counts = tabulate(BINS, |bin| counts[bin] as f32);
    bind!(kernels::atomic_float, [n], (args.input(keys)?, args.output(counts, Exact)?, args.size(n)))
}

fn atomic_ticket(args: &mut Arguments, Size { elements: n, .. }: Size) -> Result<Launch> {
    bind!(
        kernels::atomic_ticket,
        [n],
        (args.input(vec![0u32])?, args.output(vec![1u8; n], Exact)?, args.size(n))
    )
}

fn f16_map(args: &mut Arguments, Size { elements: n, .. }: Size) -> Result<Launch> {
    let x = random(n, 1, |rng| f16::from_f32(rng.f32()).to_bits());
    let y = tabulate(n, |i| 2.0 * f16::from_bits(x[i]).to_f32());
    bind!(kernels::doubled::<f16>, [n], (args.input(x)?.cast::<f16>()?, args.output(y, Exact)?, args.size(n)))
}

fn bf16_map(args: &mut Arguments, Size { elements: n, .. }: Size) -> Result<Launch> {
    let x = random(n, 1, |rng| bf16::from_f32(rng.f32()).to_bits());
    let y = tabulate(n, |i| 2.0 * bf16::from_bits(x[i]).to_f32());
    bind!(
        kernels::doubled::<bf16>,
        [n],
        (args.input(x)?.cast::<bf16>()?, args.output(y, Exact)?, args.size(n))
    )
}

fn wave_reduce(args: &mut Arguments, size: Size) -> Result<Launch> {
    let n = size.elements / 256 * 256;
    let x = random(n, 1, |rng| rng.u32(..1000));
    let y = tabulate_rows(n, 32, |wave, sums| sums.fill(x[32 * wave..][..32].iter().sum::<u32>()));
    bind!(kernels::wave_reduce, [n], (args.input(x)?, args.output(y, Exact)?))
}

fn wave_shuffle(args: &mut Arguments, size: Size) -> Result<Launch> {
    let n = size.elements / 256 * 256;
    let x = words(n, 1);
    let y = tabulate(n, |i| x[i ^ 17]);
    bind!(kernels::wave_shuffle, [n], (args.input(x)?, args.output(y, Exact)?))
}
