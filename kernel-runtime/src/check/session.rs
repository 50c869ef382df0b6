//! One launch on the checker: the interpreter, what watches it, and the error that results.

use std::ops::ControlFlow;

use kernel_ir::abi::FaultRecord;
use kernel_ir::interpreter::{Access, DEFAULT_LOOP_BUDGET, Error, Interpreter, Observer, Wave, WorkItem};
use kernel_ir::{Inst, Kernel, MessageId, SpanId, Value};

use super::detector::Detector;
use super::profile::Profiler;
use super::settings::Settings;
use super::trace::Tracer;
use super::{Profile, Race, Trace};
use crate::LaunchError;
use crate::backend::Launch;
use crate::error::Fault;

/// # Safety
/// As for [`Backend::run`](crate::backend::Backend::run).
pub(super) unsafe fn run(
    launch: &Launch,
    settings: &Settings,
) -> (Result<(), LaunchError>, Option<Trace>, Option<Profile>) {
    let (code, kernel) = (launch.code, launch.code.ir());
    let mut watchers = Watchers {
        detector: Detector::new(kernel),
        tracer: settings.traces().then(|| Tracer::new(kernel, settings)),
        profiler: settings.profile.then(|| Profiler::new(kernel)),
    };
    let loop_budget = settings.loop_budget.unwrap_or(DEFAULT_LOOP_BUDGET);
    let interpreter = Interpreter {
        kernel,
        seed: settings.seed,
        loop_budget,
        checking: true,
        workgroups: launch.workgroups(),
        print: Some(&|message, arguments| code.print(message, arguments)),
        observer: Some(&mut watchers),
    };
    // SAFETY: a kernel embeds valid IR, and the caller vouches for the block.
    let outcome = unsafe { interpreter.run_block(launch.block.bytes()) };

    let Watchers { detector, tracer, profiler } = watchers;
    let race = |collision| Race::new(kernel, launch.shape.count, settings.seed, collision);
    let outcome = match outcome {
        // Whatever else went wrong came after the race, and may be its result.
        _ if !detector.collisions.is_empty() => {
            Err(LaunchError::Races(detector.collisions.iter().map(race).collect()))
        }
        outcome => outcome.map_err(|error| explain(kernel, error, loop_budget)),
    };
    (outcome, tracer.map(Tracer::finish), profiler.map(Profiler::finish))
}

fn explain(kernel: &Kernel, error: Error, loop_budget: u64) -> LaunchError {
    let fault = |span: SpanId, item: WorkItem, message: String| {
        let record = FaultRecord::new(span, MessageId(u32::MAX), item.workgroup, item.local_index, &[]);
        LaunchError::Fault(Box::new(Fault { message, ..Fault::new(kernel, &record) }))
    };
    let failure = |reason: String| LaunchError::Device { device: "check".into(), reason };
    match error {
        Error::Fault(record) => LaunchError::Fault(Box::new(Fault::new(kernel, &record))),
        Error::Spin(span, item) => fault(
            span,
            item,
            "this loop spins and can never end: its rounds change nothing, and no other running workgroup will \
             change what it reads; wait for work-items of the same workgroup with `barrier()`, and only for \
             workgroups that are known to have started, such as those with an earlier ticket"
                .into(),
        ),
        Error::Budget(span, item) => fault(
            span,
            item,
            format!(
                "this loop has not ended within the budget of {loop_budget} rounds; if it is meant to run longer, \
                 raise the budget with KERNEL_LOOP_BUDGET or `Checker::loop_budget`"
            ),
        ),
        Error::Stopped => failure("the launch has too many barriers and releases to check; use a smaller grid".into()),
        Error::Invalid(rule) => failure(format!("kernel `{}` has {rule}", kernel.name)),
    }
}

struct Watchers<'k> {
    detector: Detector<'k>,
    tracer: Option<Tracer<'k>>,
    profiler: Option<Profiler<'k>>,
}

impl Observer for Watchers<'_> {
    fn follows_instructions(&self) -> bool {
        self.tracer.is_some() || self.profiler.is_some()
    }

    fn workgroup_started(&mut self, workgroup: u64) {
        self.detector.start(workgroup);
    }

    fn workgroup_ended(&mut self, workgroup: u64) {
        self.detector.order.end(workgroup);
    }

    fn executing(&mut self, wave: &Wave, inst: &Inst) {
        if let Some(tracer) = &mut self.tracer {
            tracer.executing(wave, inst);
        }
        if let Some(profiler) = &mut self.profiler {
            profiler.executing(wave, inst);
        }
    }

    fn defined(&mut self, wave: &Wave, inst: &Inst, value: Value) {
        if let Some(tracer) = &mut self.tracer {
            tracer.defined(wave, inst, value);
        }
    }

    fn accessed(&mut self, wave: &Wave, access: &Access) -> ControlFlow<()> {
        if let Some(tracer) = &mut self.tracer {
            tracer.accessed(wave, access);
        }
        if let Some(profiler) = &mut self.profiler {
            profiler.accessed(wave, access);
        }
        self.detector.accessed(wave, access)
    }

    fn synchronised(&mut self, wave: &Wave, inst: &Inst) {
        self.detector.synchronised(wave, inst);
    }
}
