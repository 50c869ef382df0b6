//! The checker: a device that interprets kernels to find data races, and to trace and profile them.
//!
//! [`Device::checker`] takes its settings from the environment, and a [`Checker`] takes them from code.
//! `docs/debugging.md` shows both.

mod copies;
mod detector;
mod knowledge;
mod listing;
mod order;
mod profile;
mod race;
mod recording;
mod session;
mod settings;
mod shadow;
mod trace;

use std::sync::{Arc, LazyLock, Mutex};

pub use self::profile::{LineProfile, Profile, Requests};
pub(crate) use self::race::describe_races;
pub use self::race::{Race, RacingAccess};
#[doc(hidden)]
pub use self::recording::Recording;
use self::settings::Settings;
pub use self::trace::{Trace, TraceEvent};
use crate::backend::{Backend, Launch};
use crate::device::DeviceState;
use crate::sync::lock;
use crate::{Device, DeviceInfo, LaunchError};

/// Sets up a checker device, and collects its traces and profiles. What is not set here comes from the
/// environment, as for [`Device::checker`].
///
/// ```
/// # use kernel_runtime::prelude::*;
/// use kernel_runtime::check::Checker;
///
/// #[kernel(workgroup = 8)]
/// fn square(x: &mut [u32]) {
///     let i = global_id().x;
///     x[i] *= x[i];
/// }
///
/// let checker = Checker::new().seed(7).follow([5, 0, 0]);
/// square.on(&checker.device()).launch(8, &mut [3; 8])?;
/// assert!(checker.take_traces()[0].to_string().contains("write x[5] = 9"));
/// # Ok::<(), LaunchError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Checker {
    settings: Settings,
    traces: Arc<Mutex<Vec<Trace>>>,
    profiles: Arc<Mutex<Vec<Profile>>>,
}

impl Checker {
    /// A checker with nothing set.
    pub fn new() -> Checker {
        Checker::default()
    }

    /// Shuffles the order of workgroups and waves, as `KERNEL_SEED` does. The same seed repeats a run exactly.
    pub fn seed(mut self, seed: u64) -> Checker {
        self.settings.seed = Some(seed);
        self
    }

    /// Sets the most rounds that a work-item may run in all its loops together, as `KERNEL_LOOP_BUDGET` does.
    pub fn loop_budget(mut self, rounds: u64) -> Checker {
        self.settings.loop_budget = Some(rounds);
        self
    }

    /// Traces the work-item with this global id: its variables, accesses and barriers.
    pub fn follow(mut self, global_id: [usize; 3]) -> Checker {
        self.settings.follow = Some(global_id);
        self
    }

    /// Traces every access to one element of the buffer or shared array called `name`.
    pub fn watch(mut self, name: &str, index: usize) -> Checker {
        self.settings.watch = Some((name.into(), index));
        self
    }

    /// Profiles each launch.
    pub fn profile(mut self) -> Checker {
        self.settings.profile = true;
        self
    }

    /// A new device with these settings. Like every device, it stays open until the process ends.
    pub fn device(&self) -> Device {
        Device::new(Box::leak(Box::new(DeviceState::new(self.clone()))))
    }

    /// One trace for each launch since the last call, whether or not it failed.
    pub fn take_traces(&self) -> Vec<Trace> {
        std::mem::take(&mut lock(&self.traces))
    }

    /// One profile for each launch since the last call.
    pub fn take_profiles(&self) -> Vec<Profile> {
        std::mem::take(&mut lock(&self.profiles))
    }
}

/// The checker that only the environment sets up.
pub(crate) fn device() -> Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| Checker::new().device());
    DEVICE.clone()
}

impl Backend for Checker {
    fn info(&self) -> DeviceInfo {
        DeviceInfo::on_host("check", "the checking interpreter".into())
    }

    unsafe fn run(&self, launch: &mut Launch) -> Result<(), LaunchError> {
        let settings = self.settings.or_environment(|name| std::env::var_os(name))?;
        if let Some(directory) = std::env::var_os("KERNEL_RECORD").filter(|path| !path.is_empty()) {
            // SAFETY: the caller's promise.
            unsafe { Recording::of(launch) }.save(directory.as_ref())?;
        }
        // SAFETY: the caller's promise.
        let (outcome, trace, profile) = unsafe { session::run(launch, &settings) };
        // What the environment asked for has nobody to collect it.
        match trace {
            Some(trace) if self.settings.traces() => lock(&self.traces).push(trace),
            Some(trace) => eprint!("{trace}"),
            None => {}
        }
        match profile {
            Some(profile) if self.settings.profile => lock(&self.profiles).push(profile),
            Some(profile) => eprint!("{profile}"),
            None => {}
        }
        outcome
    }
}
