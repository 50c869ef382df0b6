//! The differential fuzzer: random race-free kernels must give the interpreter's results everywhere.
//!
//! ```sh
//! cargo test --release --test fuzz                                      # a quick run
//! FUZZ_SEEDS=0..5000 cargo test --release --test fuzz cpu -- --nocapture
//! FUZZ_SEEDS=1234 cargo test --release --test fuzz amd                  # one seed, shrunk if it fails
//! FUZZ_SEEDS=0..1000 cargo test --release --test fuzz cuda -- --ignored
//! ```
//!
//! `FUZZ_RUSTFLAGS` replaces `-Copt-level=3` in the builds of the CPU forms. `-Cno-prepopulate-passes` makes them
//! several times quicker, and then tests our code alone, without what LLVM makes of it.

mod claims;
#[cfg(unix)]
mod cpu;
mod devices;
mod generator;
mod passes;
mod products;
mod reference;
mod shrink;

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use rayon::prelude::*;

use generator::{Case, Options, generate};
use reference::Reference;

/// How many failures of a run are shown with their kernels.
const SHOWN: usize = 3;

/// What went wrong, and where.
#[derive(Clone)]
struct Failure {
    stage: String,
    detail: String,
}

type Verdict<T = ()> = Result<T, Failure>;

/// Runs `work` as the named stage. Its error or its panic is the failure.
fn stage<T>(name: &str, work: impl FnOnce() -> Result<T, String>) -> Verdict<T> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message =
            payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        Err(format!("panicked: {}", message.unwrap_or_default()))
    });
    outcome.map_err(|detail| Failure { stage: name.into(), detail })
}

/// The seeds in `FUZZ_SEEDS`, or else the first `quick` of them.
fn seeds(quick: u64) -> Range<u64> {
    let Ok(text) = std::env::var("FUZZ_SEEDS") else { return 0..quick };
    let number = |text: &str| text.parse::<u64>().expect("FUZZ_SEEDS is a seed or a range such as 0..100");
    text.split_once("..")
        .map_or_else(|| number(&text)..number(&text) + 1, |(start, end)| number(start)..number(end))
}

fn case(seed: u64) -> Case {
    generate(seed, Options::default())
}

/// Runs `check` on the kernel of each seed.
fn fuzz(seeds: Range<u64>, check: impl Fn(&Reference) -> Verdict + Sync) {
    let judge = |case: &Case| check(&Reference::new(case.clone())?);
    let failures = seeds.clone().into_par_iter().filter_map(|seed| Some((seed, judge(&case(seed)).err()?)));
    report(seeds, failures.collect(), judge);
}

/// Fails the test if any seed failed. A lone seed is first shrunk, as far as `judge` finds the same fault.
fn report(seeds: Range<u64>, failures: Vec<(u64, Failure)>, judge: impl Fn(&Case) -> Verdict) {
    for (shown, (seed, failure)) in failures.iter().enumerate() {
        let (mut case, mut failure) = (case(*seed), failure.clone());
        if seeds.end - seeds.start == 1 {
            shrink::shrink(&mut case, &mut failure, &judge);
        }
        let Failure { stage, detail } = failure;
        if shown < SHOWN {
            println!("seed {seed}, {stage}: {detail}\n\n{}", reference::describe(&case));
        } else {
            println!("seed {seed}, {stage}: {}", detail.lines().next().unwrap_or_default());
        }
    }
    assert!(
        failures.is_empty(),
        "{} of the seeds {seeds:?} failed; FUZZ_SEEDS=SEED shrinks one",
        failures.len()
    );
    println!("the seeds {seeds:?} agree");
}
