//! Every CPU form, and the kernel's own text as a plain loop, built by rustc in batches.
//!
//! Each run is a process of its own (`runner/main.rs`), so that a crash or a hang names its seed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use kernel_codegen::cpu::{self, CpuSource, Form, Limits};
use kernel_codegen::passes::{self, Counts, Optimisation};
use kernel_ir::abi::FaultRecord;
use kernel_ir::{MessageId, SpanId};
use rayon::prelude::*;

use crate::generator::{Case, Kind};
use crate::reference::Reference;
use crate::{Failure, Verdict, case, report, seeds, stage};

const BATCH: usize = 25;
/// What the runner's plain loop is called, in place of a form.
const PLAIN: &str = "plain";

static OPS: AtomicUsize = AtomicUsize::new(0);
static OPS_IN_LANES: AtomicUsize = AtomicUsize::new(0);
/// In how many kernels each optimisation fired.
static FIRED: Mutex<Counts> = Mutex::new(Counts::new());

#[test]
fn cpu_forms_and_plain_loops_agree() {
    let seeds = seeds(50);
    let is_sample = seeds.end - seeds.start >= BATCH as u64 && forms().len() > 1;
    let mut failures = run_seeds(seeds.clone().collect());
    // Some optimisations are only for the widest form.
    if is_sample && forms().contains(&Form::Avx512) {
        failures.extend(run_seeds(seeds_for_the_unseen(seeds.end)));
    }
    for (optimisation, kernels) in FIRED.lock().expect("no thread panics with the lock").iter() {
        println!("{kernels:>9} {optimisation:?}");
    }
    let (in_lanes, ops) = (OPS_IN_LANES.load(Relaxed), OPS.load(Relaxed));
    println!("{in_lanes} of {ops} operations in lanes, in the forms {:?}", forms());
    report(seeds, failures, |case| judge(std::slice::from_ref(case)).remove(0));
    assert!(!is_sample || in_lanes * 100 >= ops * 80, "too few operations run in lanes");
}

fn run_seeds(seeds: Vec<u64>) -> Vec<(u64, Failure)> {
    let cases: Vec<_> = seeds.iter().copied().map(case).collect();
    let verdicts: Vec<_> = cases.par_chunks(BATCH).flat_map_iter(judge).collect();
    seeds.into_iter().zip(verdicts).filter_map(|(seed, verdict)| Some((seed, verdict.err()?))).collect()
}

/// Seeds from `first` on that bring about each optimisation which has not fired yet.
fn seeds_for_the_unseen(first: u64) -> Vec<u64> {
    let mut unseen = Optimisation::OF_CPU.to_vec();
    unseen.retain(|optimisation| {
        !FIRED.lock().expect("no thread panics with the lock").contains_key(optimisation)
    });
    let mut found = Vec::new();
    for seed in first..first + 2000 {
        if unseen.is_empty() {
            return found;
        }
        let Ok(reference) = Reference::new(case(seed)) else { continue };
        let ((_, counts), before) = (emit(&reference), unseen.len());
        unseen.retain(|optimisation| !counts.contains_key(optimisation));
        found.extend((unseen.len() < before).then_some(seed));
    }
    panic!("the generator never brings about {unseen:?}")
}

/// Some seeds have limits so low that these small kernels pass them.
fn emit(reference: &Reference) -> (CpuSource, Counts) {
    let (seed, usual) = (reference.case.seed, Limits::default());
    let limits = Limits {
        longest_part: if seed % 7 == 0 { 4 } else { usual.longest_part },
        fewest_streamed_bytes: if seed % 3 == 0 { usual.fewest_streamed_bytes } else { 0 },
    };
    passes::observe(|| cpu::emit_within(&reference.expanded, &forms(), limits))
}

/// The forms that this CPU runs, the widest first.
fn forms() -> Vec<Form> {
    Form::ALL.into_iter().filter(|&form| kernel_runtime::cpu::is_supported(form)).collect()
}

fn judge(cases: &[Case]) -> Vec<Verdict> {
    let folder =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{}-{}", std::process::id(), cases[0].seed));
    fs::create_dir_all(&folder).expect("the target folder is writable");
    let compile = |case: &Case| {
        let reference = Reference::new(case.clone())?;
        Ok((stage("CPU back end", || Ok(module(&reference)))?, reference))
    };
    let compiled: Vec<Verdict<_>> = cases.iter().map(compile).collect();
    let all: Vec<_> = compiled.iter().flatten().collect();
    let together = build(&folder.join("all"), &all);
    let run = |kernel @ (_, reference): &(String, Reference)| {
        // One kernel that rustc refuses should not hide the others.
        let runner = match &together {
            Err(_) if all.len() > 1 => build(&folder.join("one"), &[kernel])?,
            _ => together.clone()?,
        };
        let mut names =
            forms().into_iter().map(Form::name).chain(reference.case.is_solitary.then_some(PLAIN));
        names.try_for_each(|name| stage(name, || run(&runner, reference, name)))
    };
    let verdicts =
        compiled.iter().map(|kernel| kernel.as_ref().map_err(Failure::clone).and_then(run)).collect();
    fs::remove_dir_all(&folder).expect("the target folder is writable");
    verdicts
}

/// The module that the runner expects for one kernel.
fn module(reference: &Reference) -> String {
    let (case, (source, counts)) = (&reference.case, emit(reference));
    for optimisation in counts.into_keys().filter(|optimisation| Optimisation::OF_CPU.contains(optimisation))
    {
        *FIRED.lock().expect("no thread panics with the lock").entry(optimisation).or_default() += 1;
    }
    OPS.fetch_add(source.ops, Relaxed);
    OPS_IN_LANES.fetch_add(source.ops_in_lanes, Relaxed);
    let is_ours = |line: &&str| line.starts_with("#[kernel") || line.starts_with("#[device");
    let text = case.text.lines().filter(|line| !is_ours(line)).collect::<Vec<_>>().join("\n");
    let offsets = (0..case.parameters.len()).map(|position| reference.kernel.param_offset(position as u32));
    let call =
        offsets.map(|offset| format!("Argument::at(block.add({offset}))")).collect::<Vec<_>>().join(", ");
    let (call, text) = if case.is_solitary { (format!("fuzz({call})"), text) } else { Default::default() };
    format!(
        "mod seed_{seed} {{
            pub mod forms {{ use kernel_runtime::cpu::generated::*; {forms} }}
            pub mod plain {{
                plain_prelude!();
                pub const WORKGROUP: [usize; 3] = {workgroup:?};
                pub unsafe fn work_item(block: *const u8) {{ {call} }}
                {text}
            }}
        }}\n",
        seed = case.seed,
        forms = source.text,
        workgroup = case.workgroup,
    )
}

fn build(runner: &Path, kernels: &[&(String, Reference)]) -> Verdict<PathBuf> {
    stage("rustc", || {
        let seeds = kernels.iter().map(|(_, reference)| format!("{0} seed_{0} ", reference.case.seed));
        let modules = kernels.iter().map(|(module, _)| module.as_str()).collect::<String>();
        let batch = runner.with_extension("rs");
        fs::write(&batch, format!("{modules}kernels! {{ {} }}", seeds.collect::<String>())).map_err(text)?;
        let runtime = runtime_library().map_err(text)?;
        let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz/runner/main.rs"))
            .env("FUZZ_BATCH", &batch);
        rustc.args(["--edition=2024", "--cap-lints=allow", "-Ccodegen-units=1", "-Cstrip=symbols"]);
        rustc.args(std::env::var("FUZZ_RUSTFLAGS").as_deref().unwrap_or("-Copt-level=3").split_whitespace());
        rustc.arg("-Cdebug-assertions=off").arg("-L").arg(runtime.parent().expect("it is in a folder"));
        rustc.arg("--extern").arg(format!("kernel_runtime={}", runtime.display())).arg("-o").arg(runner);
        output(&mut rustc).map(|_| runner.into())
    })
}

/// The runtime that Cargo built last, which lies beside this test.
fn runtime_library() -> std::io::Result<PathBuf> {
    let files = fs::read_dir(std::env::current_exe()?.with_file_name(""))?.flatten();
    let is_runtime = |name: &str| name.starts_with("libkernel_runtime-") && name.ends_with(".rlib");
    let libraries = files.filter(|file| file.file_name().to_str().is_some_and(is_runtime));
    let newest = libraries.max_by_key(|file| file.metadata().and_then(|metadata| metadata.modified()).ok());
    Ok(newest.ok_or(std::io::ErrorKind::NotFound)?.path())
}

fn run(runner: &Path, reference: &Reference, form: &str) -> Result<(), String> {
    let (case, mut results) = (&reference.case, reference.initial());
    let buffers = || (0..).zip(&case.parameters).filter(|(_, parameter)| parameter.kind != Kind::Value);
    let sized = |bytes: &[u8]| [&bytes.len().to_ne_bytes(), bytes].concat();
    let mut launch = sized(&reference.block());
    for (position, parameter) in buffers() {
        launch.extend(reference.kernel.param_offset(position).to_ne_bytes());
        launch.extend(sized(&parameter.bytes));
    }
    let input = runner.with_extension("launch");
    fs::write(&input, launch).map_err(text)?;
    let input = File::open(input).map_err(text)?;
    let reply = output(Command::new(runner).arg(case.seed.to_string()).arg(form).stdin(input))?;

    let mut rest = &reply[..];
    for (position, parameter) in buffers() {
        let bytes = rest.split_off(..parameter.bytes.len()).ok_or("the reply is short")?;
        results[position as usize] = bytes.into();
    }
    match bytemuck::pod_collect_to_vec::<u8, u64>(rest)[..] {
        [] => reference.check(Ok(results)),
        [span, message, local_index, x, y, z, ref arguments @ ..] => {
            let (span, message) = (SpanId(span as u32), MessageId(message as u32));
            reference.check(Err(reference.fault(&FaultRecord::new(
                span,
                message,
                [x, y, z],
                local_index as u32,
                arguments,
            ))))
        }
        // Rust's own panic tells only that there is a fault.
        _ if reference.has_faults() => Ok(()),
        _ => Err("an impossible fault: the plain loop panicked".into()),
    }
}

fn output(command: &mut Command) -> Result<Vec<u8>, String> {
    let output = command.output().map_err(text)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let errors: String = String::from_utf8_lossy(&output.stderr).chars().take(4000).collect();
    Err(format!("{}: {errors}", output.status))
}

fn text(error: std::io::Error) -> String {
    error.to_string()
}
