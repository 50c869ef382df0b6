//! Has NVIDIA's assembler judge our PTX, for the oldest GPU that we support and for an H100.
//!
//! `ptxas` needs no GPU, and is in PyPI's `nvidia-cuda-nvcc`. It is taken from `PTXAS`, or else from the path.

#[allow(dead_code)]
#[path = "fuzz/generator/mod.rs"]
mod generator;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use kernel_codegen::{passes, ptx};
use kernel_ir::{Kernel, PtxTarget};
use rayon::prelude::*;

/// Assembles a file, and gives the report of each entry point's resources. A warning is a failure.
fn ptxas(file: &Path, gpu: &str) -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let cubin = scratch(&format!("{}.cubin", COUNT.fetch_add(1, Ordering::Relaxed)));
    let output = Command::new(std::env::var_os("PTXAS").unwrap_or("ptxas".into()))
        .args(["--verbose", "--generate-line-info", "--warning-as-error", "--gpu-name", gpu, "--output-file"])
        .args([&cubin, file])
        .output()
        .unwrap_or_else(|error| panic!("cannot run ptxas: {error}"));
    let report = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{} for {gpu}:\n{report}", file.display());
    std::fs::remove_file(cubin).unwrap();
    report
}

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("ptxas-{}-{name}", std::process::id()))
}

fn texts(kernel: &Kernel) -> Vec<(PtxTarget, String)> {
    let mut kernel = kernel_front::expand_math(kernel);
    passes::optimise(&mut kernel);
    ptx::compile(&kernel).texts.into_iter().map(|(target, text, _)| (target, text)).collect()
}

/// Assembles the text that each GPU would be given. A text that fails stays behind, as `name.GPU.ptx`.
fn assemble(name: &str, kernel: &Kernel) -> String {
    let texts = texts(kernel);
    let reports = [("sm_75", texts.first()), ("sm_90", texts.last())].map(|(gpu, text)| {
        let file = scratch(&format!("{name}.{gpu}.ptx"));
        std::fs::write(&file, &text.unwrap().1).unwrap();
        let report = ptxas(&file, gpu);
        std::fs::remove_file(file).unwrap();
        report
    });
    reports.concat()
}

fn compile(source: &str) -> Vec<Kernel> {
    kernel_front::compile_source(source).unwrap_or_else(|errors| panic!("{errors}"))
}

#[test]
#[ignore = "needs ptxas and KERNEL_BLOBS"]
fn every_dumped_kernel_assembles() {
    let root =
        std::env::var_os("KERNEL_BLOBS").expect("KERNEL_BLOBS names a directory that KERNEL_DUMP filled");
    let (mut pending, mut files) = (vec![PathBuf::from(root)], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "ptx") {
            files.push(path);
        }
    }
    assert!(!files.is_empty(), "KERNEL_BLOBS holds no PTX");
    files.par_iter().for_each(|file| {
        let text = std::fs::read_to_string(file).unwrap();
        let is_for = |target: &PtxTarget| text.contains(&format!("\n.target {}\n", target.name()));
        let target = PtxTarget::ALL.into_iter().find(is_for).expect("a text names its target");
        let report = ptxas(file, target.name());
        // It says so when it has to wait for a `wgmma` where we do not.
        assert!(!report.contains("wgmma"), "{}:\n{report}", file.display());
        if target != PtxTarget::Sm90a {
            ptxas(file, "sm_90");
        }
    });
}

#[test]
#[ignore = "needs ptxas"]
fn the_corpus_assembles_without_spills() {
    compile(include_str!("../benches/corpus/kernels.rs")).par_iter().for_each(|kernel| {
        let report = assemble(&kernel.name, kernel);
        let frames: Vec<&str> = report.lines().filter(|line| line.contains("spill")).map(str::trim).collect();
        let is_clean =
            |line: &&str| *line == "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads";
        assert!(!frames.is_empty() && frames.iter().all(is_clean), "{}:\n{report}", kernel.name);
    });
}

#[test]
#[ignore = "needs ptxas"]
fn random_kernels_assemble() {
    (0..40).into_par_iter().for_each(|seed| {
        let case = generator::generate(seed, generator::Options::default());
        assemble(&format!("seed-{seed}"), &compile(&case.text)[0]);
    });
}

/// A kernel with quotes, percent signs, line breaks and non-ASCII text wherever the user's words go.
fn awkward_kernel() -> Kernel {
    let source = r#"#[kernel] fn größe(数: &mut [u32]) { assert!(数[0] > 0, "\"%r1\";\n é"); println!("}}\n{}", 数[1]); }"#;
    let mut kernel = compile(source).remove(0);
    kernel.name += "::<\"\n%p0; exit; /*>";
    kernel.source.files.fill("C:\\dir \"é\"\n\t%s\0\\".into());
    kernel
}

#[test]
fn the_users_words_stay_in_strings_and_comments() {
    let (_, text) = texts(&awkward_kernel()).remove(0);
    assert!(text.bytes().all(|byte| byte.is_ascii_graphic() || b" \t\n".contains(&byte)), "{text}");
    assert!(text.contains("\n.file 1 \"C:/dir _____%s_/\"\n") && text.contains("\t.loc 1 1 "), "{text}");
    assert!(text.lines().filter(|line| line.contains("/*")).all(|line| line.starts_with("// ")), "{text}");
}

#[test]
#[ignore = "needs ptxas"]
fn awkward_words_assemble() {
    assemble("awkward", &awkward_kernel());
}
