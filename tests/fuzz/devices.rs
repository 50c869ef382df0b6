//! GPU code, made at run time and launched through the runtime.

use kernel_codegen::{gcn, ptx};
use kernel_ir::plan::{LaunchPlan, Precondition, Term};
use kernel_runtime::prelude::*;
use kernel_runtime::untyped::{Parts, RawArgument};

use crate::generator::Kind;
use crate::passes::gpu_plan;
use crate::reference::{Fault, Outcome, Reference};
use crate::{fuzz, seeds, stage};

const GUARD: u8 = 0xC3;

#[test]
fn amd_emulators_agree() {
    fuzz(seeds(300), |reference| {
        let optimised = reference.optimised()?;
        let program = stage("planning for AMD", || Ok(gcn::Program::new(&optimised)))?;
        // Each seed takes the code that users get on two targets, and a rarer path on the third.
        GcnTarget::ALL.into_iter().try_for_each(|target| {
            let turn = (reference.case.seed + target as u64) % 6;
            let (is_cramped, is_general) = (turn == 0, turn == 3);
            stage(&format!("{target:?}"), || {
                let object = if is_cramped {
                    program.compile_cramped(target)
                } else {
                    program.compile_checked(target)
                };
                let plan = if is_general { only_last(program.launch_plan()) } else { program.launch_plan() };
                let parts = Parts {
                    gcn: vec![(target, object.map_err(|error| error.to_string())?, plan)],
                    ..Parts::default()
                };
                reference.check(launch(reference, parts, &Device::amd_emulated(target))?)
            })
        })
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn cuda_agrees() {
    let device = Device::cuda(0).unwrap();
    fuzz(seeds(1000), |reference| {
        let optimised = reference.optimised()?;
        stage("CUDA", || {
            let compiled = ptx::compile_plan(gpu_plan(&optimised, &ptx::TRAITS, reference.case.seed));
            let parts = Parts { ptx: compiled.texts, ..Parts::default() };
            reference.check(launch(reference, parts, &device)?)
        })
    });
}

/// A plan whose variants, but for the general one, suit no launch.
fn only_last(mut plan: LaunchPlan) -> LaunchPlan {
    for launch in plan.variants.iter_mut().rev().skip(1) {
        launch.precondition =
            Precondition { terms: vec![Term::Const(1), Term::Const(0)], at_most: vec![(0, 1)] };
    }
    plan
}

/// Launches with guard cells around each buffer, which must not change even if the kernel faults.
fn launch(reference: &Reference, parts: Parts, device: &Device) -> Result<Outcome, String> {
    let (case, text) = (&reference.case, |error: LaunchError| error.to_string());
    // SAFETY: the compiler made the parts from this IR, and no parameter is a `bool` or an enum. A wrong
    // compiler is what this test looks for.
    let kernel = unsafe { Kernel::from_parts(&reference.kernel, parts) };
    let mut buffers = Vec::new();
    for (position, parameter) in case.parameters.iter().enumerate() {
        // Some buffers are aligned only to their scalars, which rules out wide accesses.
        let skew = if (case.seed + position as u64).is_multiple_of(16) { parameter.ty.bytes() } else { 0 };
        let guard = vec![GUARD; 256 + skew];
        let padded = device.buffer(&[&guard[..], &parameter.bytes, &guard].concat()).map_err(text)?;
        buffers.push((padded.slice(guard.len()..guard.len() + parameter.bytes.len()), padded, guard));
    }
    let arguments =
        case.parameters.iter().zip(&buffers).map(|(parameter, (buffer, ..))| match parameter.kind {
            Kind::Value => RawArgument::value_bytes(&parameter.bytes),
            _ => RawArgument::buffer(buffer),
        });
    let [x, y, z] = case.workgroup_count;
    let launched = kernel.launch(Grid::workgroups((x, y, z)), arguments.collect::<Vec<_>>());

    let mut results = Vec::new();
    for (parameter, (_, padded, guard)) in case.parameters.iter().zip(&buffers) {
        let bytes = padded.to_vec().map_err(text)?;
        match bytes.strip_prefix(&guard[..]).and_then(|rest| rest.strip_suffix(&guard[..])) {
            Some(result) if parameter.kind == Kind::Output || result == parameter.bytes => {
                results.push(result.into())
            }
            _ => return Err(format!("a stray write, in or beside `{}`", parameter.name)),
        }
    }
    match launched {
        Ok(()) => Ok(Ok(results)),
        Err(LaunchError::Fault(fault)) => {
            let ([x, y, z], [width, height, _]) = (fault.local_id, case.workgroup);
            let (workgroup, local_index) =
                (fault.workgroup_id.map(|id| id as u64), (z * height + y) * width + x);
            Ok(Err(Fault {
                workgroup,
                local_index: local_index as u32,
                line: fault.line,
                message: fault.message,
            }))
        }
        Err(error) => Err(text(error)),
    }
}
