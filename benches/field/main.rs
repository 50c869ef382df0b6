//! Kernels unlike the corpus: 32 that the compiler is tuned on, and 8 that are set aside.

#[allow(dead_code, reason = "the rest is for the corpus")]
#[path = "../harness/mod.rs"]
mod harness;
mod kernels;
mod more;
mod set_aside;
#[allow(dead_code, reason = "the rest is for the corpus")]
#[path = "../harness/workload.rs"]
mod workload;
mod workloads;

fn main() -> std::process::ExitCode {
    harness::Bench::main(&["field.cl", "more.cl", "set_aside.cl"], |bench| {
        bench.table("field", &[&workloads::FIELD[..], &more::MORE].concat())?;
        // They stay a fair sample only while nobody tunes by them.
        if bench.is_named("set-aside") { bench.table("set-aside", &set_aside::SET_ASIDE) } else { Ok(()) }
    })
}
