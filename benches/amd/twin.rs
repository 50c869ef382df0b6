//! A workload on clang's code.

use kernel_gcn::GcnTarget;
use kernel_gcn::emulator::{Module, Statistics};
use kernel_gcn::loader::Metadata;

use crate::clang::{self, Argument, Result};
use crate::workload::{PeerArgument, Workload};

const SOURCES: [&str; 4] = [
    include_str!("../peers/kernels.cl"),
    include_str!("../peers/field.cl"),
    include_str!("../peers/more.cl"),
    include_str!("../peers/set_aside.cl"),
];

/// A kernel's text, after the types that its file starts with.
fn source(name: &str) -> Option<String> {
    SOURCES.into_iter().find_map(|file| {
        let mut parts = file.split("\nKERNEL ");
        Some(format!(
            "{}\nKERNEL {}",
            parts.next()?,
            parts.find(|text| text.starts_with(&format!("{name}(")))?
        ))
    })
}

/// Compiles the workload's C twin, runs it, and checks its result.
pub fn run(target: GcnTarget, workload: &Workload, flags: &[&str]) -> Result<(Statistics, Metadata)> {
    let text = source(workload.name).ok_or("no such kernel")?;
    let size = workload.launch.workgroup.map(|size| size as u32);
    let module = Module::load(&clang::compile(target, &text, size, flags)?)?;

    let argument = |argument: &PeerArgument| match argument {
        PeerArgument::Value(bytes) => Argument::Value(*bytes),
        PeerArgument::Data(data) => Argument::Buffer(bytemuck::pod_collect_to_vec(data.bytes())),
        PeerArgument::Zeros { bytes } => Argument::Buffer(vec![0; bytes.div_ceil(4)]),
    };
    let mut arguments: Vec<_> = workload.arguments.list.iter().map(argument).collect();
    let workgroups = [0, 1, 2].map(|axis| (workload.launch.items[axis] as u32).div_ceil(size[axis]));
    let statistics = clang::run(&module, workload.name, workgroups, size, &mut arguments)?;

    let (position, expected) = workload.output();
    let Argument::Buffer(result) = &arguments[position] else {
        return Err("the result is not a buffer".into());
    };
    expected
        .check_peer(&bytemuck::cast_slice(result)[..expected.elements() * expected.element_bytes()], 1)?;
    Ok((statistics, module.object().entries[0].metadata.clone()))
}
