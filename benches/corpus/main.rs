//! The corpus beside the peers; then single features, the interfaces and the cost of a launch.

mod features;
#[allow(dead_code, reason = "a part is for the other benchmark")]
#[path = "../harness/mod.rs"]
mod harness;
mod interfaces;
mod kernels;
mod primitives;
mod threads;
#[path = "../harness/workload.rs"]
mod workload;
mod workloads;

use std::process::ExitCode;
use std::time::Instant;

use kernel_runtime::prelude::*;

use harness::{Bench, race, wall_clock};
use primitives::{COLLECTIVES, MATH, tick};
use workload::{Result, Workload};
use workloads::CORPUS;

fn main() -> ExitCode {
    let start = Instant::now();
    Bench::main(&["kernels.cl", "math.cl"], |bench| {
        // First, so that it sees the device start.
        latency(bench, start)?;
        bench.table("corpus", &CORPUS)?;
        bench.table("math", MATH)?;
        collectives(bench)?;
        features::features(bench)?;
        interfaces::interfaces(bench)?;
        threads::element_wise(bench)?;
        threads::scaling(bench)
    })
}

fn latency(bench: &Bench, start: Instant) -> Result<()> {
    const BATCH: u32 = 1000;
    if !bench.is_timed || !bench.wants("latency", "") {
        return Ok(());
    }
    let (counts, queue) = (bench.device.zeros::<u32>(32)?, bench.device.queue());
    tick.launch(32, (&counts,))?;
    if counts.to_vec()? != [1; 32] {
        return Err("latency: the first launch gave a wrong result".into());
    }
    let first_result = start.elapsed().as_secs_f64();
    let times = race(vec![
        wall_clock(|| Ok((0..BATCH).try_for_each(|_| tick.launch(32, (&counts,)))?)),
        wall_clock(|| {
            (0..BATCH).try_for_each(|_| queue.launch(tick, 32, (&counts,)))?;
            Ok(queue.finish()?)
        }),
    ])?;
    println!("\nlatency of one workgroup");
    println!("{:26}{:10.3} ms", "start to first result", first_result * 1e3);
    for (name, time) in ["launch and wait", "queued launch"].iter().zip(times) {
        println!("{name:26}{:10.3} µs", time * 1e6 / f64::from(BATCH));
    }
    Ok(())
}

fn collectives(bench: &Bench) -> Result<()> {
    let rows: Vec<_> = COLLECTIVES
        .iter()
        .filter(|(_, (name, _))| bench.is_timed && bench.wants("collectives", name))
        .collect();
    if !rows.is_empty() {
        println!("\n{:26}{:>12}{:>12}   ratio", "collectives", "collective", "barriers");
    }
    for &(twin, recipe) in rows {
        let twin = *CORPUS.iter().find(|(name, _)| *name == twin).expect("the twin is in the corpus");
        let collective = Workload::checked(recipe, &bench.device, bench.size)?;
        let barriers = Workload::checked(twin, &bench.device, bench.size)?;
        let times = race(vec![bench.ours(&collective), bench.ours(&barriers)])?;
        println!(
            "{:26}{:12.3}{:12.3}{:7.2}×",
            collective.name,
            times[0] * 1e3,
            times[1] * 1e3,
            times[1] / times[0]
        );
    }
    Ok(())
}
