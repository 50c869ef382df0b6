//! Launching without waiting.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use crate::allocation::Memory;
use crate::arguments::QueueArguments;
use crate::backend::Stream;
use crate::bindings::Bindings;
use crate::sync::lock;
use crate::{Device, Grid, LaunchError, Launchable, launch};

/// Runs launches on one device in order, while the host goes on. Made by [`Device::queue`].
///
/// After a fault the later launches are skipped. Reading what they, or the faulting launch, would have
/// written gives the fault, until [`finish`](Self::finish) returns it. Dropping a queue waits for it.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// #[kernel(workgroup = 2)]
/// fn double(x: &mut [u32]) {
///     x[global_id().x] *= 2;
/// }
///
/// let device = Device::best()?;
/// let (queue, x) = (device.queue(), device.buffer(&[1, 3])?);
/// for _ in 0..10 {
///     queue.launch(double, 2, &x)?;
/// }
/// queue.finish()?;
/// assert_eq!(x.to_vec()?, [1024, 3072]);
/// # Ok::<(), LaunchError>(())
/// ```
pub struct Queue {
    device: Device,
    pub(crate) timeline: Arc<Timeline>,
}

impl Queue {
    pub(crate) fn new(device: &Device, stream: Box<dyn Stream>) -> Queue {
        Queue { device: device.clone(), timeline: Arc::new(Timeline { stream, orphans: Mutex::default() }) }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Adds a launch, and keeps its buffers alive until it is over. It takes only values and buffers.
    ///
    /// This waits only if the queue is very long, or if another thread or queue has yet to finish with memory
    /// that the launch conflicts on.
    #[inline]
    pub fn launch<K: Launchable>(
        &self,
        kernel: K,
        grid: impl Into<Grid>,
        arguments: impl QueueArguments<K::Parameters, K::Names>,
    ) -> Result<(), LaunchError> {
        let mut bindings = Bindings::new(kernel.kernel().code);
        arguments.bind(&mut bindings);
        launch::submit(&mut bindings, &self.device, &self.timeline, grid.into())
    }

    /// Waits for all launches, and returns the fault that stopped them, if any. The queue is then as new.
    pub fn finish(&self) -> Result<(), LaunchError> {
        self.timeline.finish()
    }

    /// Like [`finish`](Self::finish), for the launches so far, without blocking the task that awaits it. It
    /// works with any async runtime. If the future is dropped, a fault stays for the next `finish`.
    pub async fn finish_async(&self) -> Result<(), LaunchError> {
        let (timeline, signal) =
            (Arc::clone(&self.timeline), Arc::new(Mutex::new((None, Waker::noop().clone()))));
        let sender = Arc::clone(&signal);
        let waiter = std::thread::Builder::new().name("kernel wait".into()).spawn(move || {
            let succeeded = timeline.stream.wait(u64::MAX).is_ok();
            timeline.free_orphans();
            let (_, waker) = std::mem::replace(&mut *lock(&sender), (Some(succeeded), Waker::noop().clone()));
            waker.wake();
        });
        let succeeded = poll_fn(|context| {
            let (succeeded, waker) = &mut *lock(&signal);
            waker.clone_from(context.waker());
            succeeded.map_or(Poll::Pending, Poll::Ready)
        });
        // After a fault nothing more runs, so `finish` returns at once. Without a thread, it is all there is.
        if waiter.is_ok() && succeeded.await { Ok(()) } else { self.finish() }
    }

    /// The time that the device takes for the launches that `work` adds to this queue, which is then finished.
    ///
    /// A GPU measures from the call of `work` to the end of the last launch, and other devices add up the launches.
    pub fn time(
        &self,
        work: impl FnOnce(&Queue) -> Result<(), LaunchError>,
    ) -> Result<Duration, LaunchError> {
        let (mut work, mut submitted) = (Some(work), Ok(()));
        let elapsed =
            self.timeline.stream.time(&mut || submitted = work.take().map_or(Ok(()), |work| work(self)));
        submitted?;
        self.finish()?;
        elapsed
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // A fault stays with the buffers that it spoiled.
        _ = self.timeline.stream.wait(u64::MAX);
        self.timeline.free_orphans();
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Queue").field(&self.device).finish()
    }
}

/// The part of a queue that the buffers of its launches refer to.
pub(crate) struct Timeline {
    pub stream: Box<dyn Stream>,
    orphans: Mutex<Orphans>,
}

/// Memory whose buffers were dropped, each with the last launch that uses it.
#[derive(Default)]
struct Orphans {
    memory: VecDeque<(Arc<Memory>, u64)>,
    bytes: usize,
}

impl Orphans {
    /// A loop that queues launches on temporary buffers is held back at this much memory.
    const MOST_BYTES: usize = 256 << 20;

    fn weight(memory: &Memory) -> usize {
        memory.owned_bytes.max(4096)
    }
}

impl Timeline {
    pub fn finish(&self) -> Result<(), LaunchError> {
        let outcome = self.stream.finish();
        self.free_orphans();
        outcome
    }

    /// Holds `memory` until `launch` is over.
    pub fn keep_alive(&self, memory: Arc<Memory>, launch: u64) {
        if launch <= self.stream.progress().over {
            return;
        }
        let mut orphans = lock(&self.orphans);
        orphans.bytes += Orphans::weight(&memory);
        orphans.memory.push_back((memory, launch));
        let too_much = orphans.bytes > Orphans::MOST_BYTES;
        drop(orphans);
        if too_much {
            // A fault is for `finish` to report.
            _ = self.stream.wait(launch);
        }
        self.free_orphans();
    }

    fn free_orphans(&self) {
        let over = self.stream.progress().over;
        let mut orphans = lock(&self.orphans);
        while let Some((memory, _)) = orphans.memory.pop_front_if(|(_, launch)| *launch <= over) {
            orphans.bytes -= Orphans::weight(&memory);
        }
    }
}
