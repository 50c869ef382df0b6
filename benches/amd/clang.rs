//! Compiles OpenCL C with clang 22, and runs the result on the emulator.

use std::io::Write;
use std::process::{Command, Stdio};

use kernel_gcn::GcnTarget;
use kernel_gcn::emulator::{Dispatch, Module, Region, Statistics};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The flags that make clang do the arithmetic that the source says, as we do.
pub const EXACT: &[&str] = &["-ffp-contract=off"];

/// The code object of `source`, which follows `amd_prelude.h`.
pub fn compile(target: GcnTarget, source: &str, workgroup: [u32; 3], flags: &[&str]) -> Result<Vec<u8>> {
    let mut clang = Command::new("clang-22")
        .args([
            "-target",
            "amdgcn-amd-amdhsa",
            &format!("-mcpu={target}"),
            "-mcode-object-version=5",
            "-nogpulib",
        ])
        .args(["-x", "cl", "-cl-std=CL2.0", "-O3", "-cl-fp32-correctly-rounded-divide-sqrt", "-w"])
        .args(["X", "Y", "Z"].iter().zip(workgroup).map(|(axis, size)| format!("-DGROUP_{axis}={size}")))
        .args(["-include", concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/amd_prelude.h")])
        .args(flags)
        .args(["--ld-path=ld.lld-22", "-", "-o", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|error| format!("clang-22: {error}; install clang-22 and lld-22"))?;
    clang.stdin.take().expect("it is piped").write_all(source.as_bytes())?;
    let output = clang.wait_with_output()?;
    if output.status.success() { Ok(output.stdout) } else { Err("clang-22 failed".into()) }
}

/// An argument of an OpenCL kernel.
pub enum Argument {
    Value([u8; 4]),
    Buffer(Vec<u32>),
}

/// Runs a kernel that clang compiled.
pub fn run(
    module: &Module,
    kernel: &str,
    workgroups: [u32; 3],
    size: [u32; 3],
    arguments: &mut [Argument],
) -> Result<Statistics> {
    let (mut block, mut regions) = (Vec::new(), Vec::new());
    for argument in arguments {
        match argument {
            Argument::Value(bytes) => block.extend(*bytes),
            Argument::Buffer(words) => {
                let region = Region::of_mut(words);
                block.resize(block.len().next_multiple_of(8), 0);
                block.extend(region.address.to_le_bytes());
                regions.push(region);
            }
        }
    }
    let dispatch =
        Dispatch { allow_unwritten: true, ..Dispatch::new(kernel, workgroups, size, &block, &regions) };
    // SAFETY: the regions are the buffers, which stay borrowed.
    Ok(unsafe { module.run(&dispatch) }?)
}
