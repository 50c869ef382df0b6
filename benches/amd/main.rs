//! The quality of our AMD code beside clang 22's, on the corpus and the field at size `cpu-small`. Nothing is timed.
//!
//! `cargo bench --bench amd -- [WORD]...` keeps the targets, tables and kernels that the words name.

mod clang;
#[path = "../corpus"]
mod corpus {
    mod kernels;
    pub mod workloads;
}
#[path = "../field"]
mod field {
    mod kernels;
    pub mod more;
    pub mod set_aside;
    pub mod workloads;
}
mod twin;
#[allow(dead_code)]
#[path = "../harness/workload.rs"]
mod workload;

use kernel_gcn::loader::Metadata;
use kernel_runtime::amd::take_record;
use kernel_runtime::prelude::*;

use workload::{Recipe, Result, Size, Workload};

/// Lets clang fuse where the Rust twins write `mul_add`.
const FUSED: &[&str] = &["-ffp-contract=on"];

fn main() -> Result<()> {
    let words = std::env::args().skip(1).filter(|word| word != "--bench");
    let (targets, names): (Vec<_>, Vec<_>) = words.partition(|word| GcnTarget::from_name(word).is_some());
    let wanted =
        |words: &[String], name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let field = [&field::workloads::FIELD[..], &field::more::MORE, &field::set_aside::SET_ASIDE].concat();
    let mut tables = [("corpus", corpus::workloads::CORPUS.to_vec()), ("field", field)];
    for (title, recipes) in &mut tables {
        recipes.retain(|(name, _)| wanted(&names, name) || wanted(&names, title));
    }
    if tables.iter().all(|(_, recipes)| recipes.is_empty()) {
        return Err(format!("no kernel is named by {names:?}").into());
    }
    println!(
        "Instructions executed, without s_delay_alu; `fused` is our ratio to clang with -ffp-contract=on."
    );
    println!("In flight: the work-items for which one SIMD has registers. Pairs are ours/clang's.");
    for target in GcnTarget::ALL.into_iter().filter(|target| wanted(&targets, target.name())) {
        let mut tables = tables.iter().filter(|(_, recipes)| !recipes.is_empty());
        tables.try_for_each(|(_, recipes)| table(target, recipes))?;
    }
    Ok(())
}

fn table(target: GcnTarget, recipes: &[Recipe]) -> Result<()> {
    println!(
        "\n{target:16}{:>10}{:>10}   ratio   fused{:>9}{:>9}{:>11}",
        "ours", "clang", "spills", "VGPRs", "in flight"
    );
    let rows = recipes
        .iter()
        .map(|&recipe| row(target, recipe).map_err(|error| format!("{}: {error}", recipe.0).into()));
    let ratios = rows.collect::<Result<Vec<_>>>()?;
    let column = |n: usize| ratios.iter().map(move |ratios| ratios[n]);
    let mean = |n| (column(n).map(f64::ln).sum::<f64>() / ratios.len() as f64).exp();
    let worst = |n| column(n).fold(0.0, f64::max);
    println!("{:36}{:7.2}×{:7.2}×", "geometric mean", mean(0), mean(1));
    println!("{:36}{:7.2}×{:7.2}×", "worst", worst(0), worst(1));
    Ok(())
}

/// Prints a kernel's row, and gives its two ratios.
fn row(target: GcnTarget, recipe: Recipe) -> Result<[f64; 2]> {
    let workload = Workload::checked(recipe, &Device::amd_emulated(target), Size::named("cpu-small")?)?;
    let ours = take_record(target).ok_or("nothing ran")?;
    let (exact, theirs) = twin::run(target, &workload, clang::EXACT)?;
    let (fused, _) = twin::run(target, &workload, FUSED)?;

    let threads = |entry: &Metadata| {
        // Only gfx942's waves share their scalar registers.
        let by_sgprs = if target.is_rdna() { u32::MAX } else { 800 / entry.sgprs.max(1) };
        target.waves_per_simd(entry.vgprs).min(by_sgprs) * target.wave_size()
    };
    let items_per_block =
        ours.workgroups_per_block * workload.launch.workgroup.iter().product::<usize>() as u32;
    let in_flight = threads(&ours.entry) * items_per_block / ours.threads_per_block;
    let ratios =
        [&exact, &fused].map(|clang| ours.statistics.instructions as f64 / clang.instructions as f64);
    println!(
        "{:16}{:10}{:10}{:7.2}×{:7.2}×{:>9}{:>9}{:>11}",
        workload.name,
        ours.statistics.instructions,
        exact.instructions,
        ratios[0],
        ratios[1],
        format!("{}/{}", ours.entry.spills, theirs.spills),
        format!("{}/{}", ours.entry.vgprs, theirs.vgprs),
        format!("{in_flight}/{}", threads(&theirs)),
    );
    Ok(ratios)
}
