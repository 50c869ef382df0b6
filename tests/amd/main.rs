//! What runs AMD code: the emulator on clang's output, the loader on damaged files, and the HIP path.

#[path = "../../benches/amd/clang.rs"]
mod clang;
#[path = "../../benches/corpus/kernels.rs"]
mod kernels;
#[path = "../../benches/amd/twin.rs"]
mod twin;
#[allow(dead_code)]
#[path = "../../benches/harness/workload.rs"]
mod workload;
#[path = "../../benches/corpus/workloads.rs"]
mod workloads;

mod corpus;
mod damage;
mod device;
mod hip;
mod matrices;
mod operations;
