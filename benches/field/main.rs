//! 24 kernels unlike the corpus.

#[allow(dead_code, reason = "the rest is for the corpus")]
#[path = "../harness/mod.rs"]
mod harness;
mod kernels;
#[allow(dead_code, reason = "the rest is for the corpus")]
#[path = "../harness/workload.rs"]
mod workload;
mod workloads;

fn main() -> std::process::ExitCode {
    harness::Bench::main(&["field.cl"], |bench| bench.table("field", &workloads::FIELD))
}
