//! The IR after the shared passes, and each variant of the GPU plans, on the interpreter.

use std::sync::Mutex;

use kernel_codegen::passes::{self, Counts, GpuPlan, GpuTraits, Optimisation, Variant};
use kernel_ir::Kernel;
use kernel_ir::interpreter::Interpreter;

use crate::claims::Claims;
use crate::reference::{Reference, interpreter};
use crate::{Verdict, fuzz, seeds, stage};

/// Enough kernels for every optimisation to fire.
const SAMPLE: u64 = 1000;

#[test]
fn passes_keep_the_meaning() {
    let total = Mutex::new(Counts::new());
    let seeds = seeds(SAMPLE);
    fuzz(seeds.clone(), |reference| {
        let (verdict, counts) = passes::observe(|| check(reference));
        let mut total = total.lock().expect("no thread panics with the lock");
        counts.into_iter().for_each(|(optimisation, count)| *total.entry(optimisation).or_default() += count);
        verdict
    });
    let total = total.into_inner().expect("no thread panics with the lock");
    for optimisation in Optimisation::OF_PASSES {
        println!("{:>9} {optimisation:?}", total.get(optimisation).unwrap_or(&0));
    }
    let unseen: Vec<_> =
        Optimisation::OF_PASSES.iter().filter(|optimisation| !total.contains_key(optimisation)).collect();
    assert!(
        unseen.is_empty() || seeds.count() < SAMPLE as usize,
        "the generator never brings about {unseen:?}"
    );
}

fn check(reference: &Reference) -> Verdict {
    let seed = reference.case.seed;
    // A shuffled schedule shows a race, whether the generator or a pass made it.
    let run = |kernel: &Kernel| {
        let mut claims = Claims::new(kernel);
        let shuffled = Interpreter { seed: Some(seed), observer: Some(&mut claims), ..interpreter(kernel) };
        let outcome = reference.interpret([shuffled]);
        let verdict = claims.refuted.map_or(Ok(()), Err).and_then(|()| reference.check(outcome?));
        verdict.map_err(|detail| format!("{detail}\n{kernel}"))
    };
    stage("unoptimised IR", || run(&reference.expanded))?;
    let optimised = reference.optimised()?;
    stage("optimised IR", || run(&optimised))?;
    let traits = GpuTraits {
        fuses_workgroups: seed % 4 != 3,
        wide_accesses: seed % 8 != 7,
        short_offsets: seed % 2 == 1,
    };
    stage("GPU plan", || {
        let (plan, block) = (gpu_plan(&optimised, &traits, seed), reference.block());
        let mut usable = plan.variants.iter().filter(|variant| variant.launch.precondition.holds(&block));
        usable.try_for_each(|variant| {
            let verdict = run_variant(reference, variant);
            verdict
                .map_err(|detail| format!("{detail}\n{traits:?}\n{:?}\n{}", variant.launch, variant.kernel))
        })
    })
}

/// Some seeds force workgroups to be fused, which the cost model would not do on grids as small as these.
pub fn gpu_plan(optimised: &Kernel, traits: &GpuTraits, seed: u64) -> GpuPlan {
    match [[2, 1], [4, 1], [2, 2], [3, 1], [1, 2]].get(seed as usize % 7) {
        Some(&workgroups) if traits.fuses_workgroups => {
            passes::gpu_plan_fusing(optimised, traits, workgroups)
        }
        _ => passes::gpu_plan(optimised, traits),
    }
}

fn run_variant(reference: &Reference, variant: &Variant) -> Result<(), String> {
    // The blocks are a corner of the grid of workgroups, so they run a row at a time.
    let [width, height, _] = reference.workgroup_count();
    let [blocks, rows, layers] = variant.launch.blocks(reference.workgroup_count());
    let row = |row| {
        let first = (row / rows * height + row % rows) * width;
        Interpreter {
            seed: Some(reference.case.seed),
            workgroups: first..first + blocks,
            ..interpreter(&variant.kernel)
        }
    };
    reference.check(reference.interpret((0..rows * layers).map(row))?)
}
