//! Launches on a GPU, in order.

use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kernel_ir::abi::PrintLog;

use super::api::Handle;
use super::dispatch::{Dispatch, MOST_BLOCKS, dispatches};
use super::lane::{Lane, address_of};
use super::{Gpu, Module, print_log, transfer};
use crate::LaunchError;
use crate::backend::{Direction, Launch, Progress, Stream};
use crate::compiled::Compiled;
use crate::sync::lock;

/// A sequence waits for the GPU rather than remember more launches than this.
const MOST_UNCHECKED: usize = 1 << 14;

/// The launches of one queue, or a single one. Its device must have been entered.
pub(super) struct Sequence<'a> {
    gpu: &'a Gpu,
    /// Taken on first use, since making a queue cannot fail.
    lane: Option<Lane<'a>>,
    /// The launches up to this one are over.
    over: u64,
    /// The kernels of the later ones. A launch's place here, from 1, is what it raises on a fault.
    unchecked: Vec<&'static Compiled>,
    failure: Option<(u64, LaunchError)>,
}

impl<'a> Sequence<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        Sequence { gpu, lane: None, over: 0, unchecked: Vec::new(), failure: None }
    }

    fn lane(&mut self) -> Result<&mut Lane<'a>, LaunchError> {
        let lane = self.lane.take().map_or_else(|| self.gpu.lane(), Ok)?;
        Ok(self.lane.insert(lane))
    }

    fn submitted(&self) -> u64 {
        self.over + self.unchecked.len() as u64
    }

    /// # Safety
    /// As for [`Stream::submit`].
    pub unsafe fn submit(&mut self, launch: &mut Launch) -> Result<u64, LaunchError> {
        if self.unchecked.len() == MOST_UNCHECKED {
            self.collect(false);
        }
        if self.failure.is_some() {
            self.over += 1;
            return Ok(self.over);
        }
        let module = self.gpu.module(launch.code)?;
        launch.block.header().launch = self.unchecked.len() as u64 + 1;
        let lane = self.lane()?;
        launch.block.header().fault = lane.record_address();
        // SAFETY: the caller's promise.
        let started = unsafe {
            if module.prints { run_printing(lane, &module, launch) } else { start(lane, &module, launch) }
        };
        self.unchecked.push(launch.code);
        if let Err(error) = started {
            // A part of the launch may be running, on buffers that the caller will think free.
            self.collect(false);
            return Err(error);
        }
        Ok(self.submitted())
    }

    /// Waits for all launches, unless the lane `is_idle`, and notes the one that failed.
    fn collect(&mut self, is_idle: bool) {
        let Some(lane) = self.lane.as_ref().filter(|_| !self.unchecked.is_empty()) else { return };
        self.failure = match lane.fault(is_idle) {
            Ok(None) => None,
            Ok(Some(record)) => {
                let place = (record.raised as usize).clamp(1, self.unchecked.len());
                let error =
                    lane.clear_fault().err().unwrap_or_else(|| self.unchecked[place - 1].fault(&record));
                Some((self.over + place as u64, error))
            }
            Err(error) => Some((self.over + 1, error)),
        };
        self.over = self.submitted();
        self.unchecked.clear();
    }

    pub fn finish(&mut self) -> Result<(), LaunchError> {
        self.collect(false);
        self.failure.take().map_or(Ok(()), |(_, error)| Err(error))
    }
}

/// Hands a launch to the driver.
///
/// # Safety
/// As for [`Stream::submit`], and the header is complete but for the first workgroup.
unsafe fn start(lane: &Lane, module: &Module, launch: &mut Launch) -> Result<(), LaunchError> {
    let mut unchecked_blocks = 0;
    for Dispatch { variant, blocks: [x, y, z], threads, first_workgroup, .. } in
        dispatches(&module.plan, launch)
    {
        // After a fault, even blocks that end at once would take hours over the largest grids.
        if unchecked_blocks >= MOST_BLOCKS {
            if lane.fault(false)?.is_some() {
                break;
            }
            unchecked_blocks = 0;
        }
        unchecked_blocks += u64::from(x * y * z);
        launch.block.header().first_workgroup = first_workgroup;
        let ((function, shared_bytes), [width, height, depth]) = (module.functions[variant], threads);
        let block = launch.block.bytes();
        let maps = module.plan.variants[variant].tensor_maps.iter();
        let maps: Result<Vec<_>, _> = maps.map(|map| lane.gpu.context.describe_tensor(map, block)).collect();
        let mut maps = maps.map_err(|status| lane.gpu.error(status))?;
        let mut parameters = [block.as_ptr().cast_mut().cast(), maps.as_mut_ptr().cast()];
        let (stream, parameters) = (lane.stream, parameters.as_mut_ptr());
        // SAFETY: the entry's parameters are the block and any maps, which the driver copies; the caller vouches
        // for them.
        lane.gpu.check(unsafe {
            (lane.gpu.api.launch)(
                function,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared_bytes,
                stream,
                parameters,
                null_mut(),
            )
        })?;
    }
    Ok(())
}

/// Runs a kernel that prints, waits for it, and shows its lines.
///
/// # Safety
/// As for [`start`].
unsafe fn run_printing(lane: &Lane, module: &Module, launch: &mut Launch) -> Result<(), LaunchError> {
    let (gpu, mut log) = (lane.gpu, print_log::EMPTY);
    let address = gpu.take_memory(print_log::BYTES)?.ok_or_else(|| gpu.out_of_memory(print_log::BYTES))?;
    launch.block.header().print_log = address;
    // SAFETY: the caller vouches for the launch. The copies stay within the log, which is all integers.
    let mut run = || unsafe {
        transfer::fill(lane, address, print_log::BYTES, &[u8::MAX])?;
        lane.copy(Direction::Upload, address, address_of(&log), size_of::<PrintLog>())?;
        start(lane, module, launch).and(lane.synchronize())?;
        lane.copy(Direction::Download, address_of(&raw mut log), address, size_of::<PrintLog>())?;
        let mut words = vec![0u64; log.used.min(log.capacity) as usize];
        if !words.is_empty() {
            let entries = address + size_of::<PrintLog>() as u64;
            lane.copy(Direction::Download, address_of(words.as_mut_ptr()), entries, words.len() * 8)?;
        }
        Ok(words)
    };
    let words = run();
    gpu.give_memory(address, print_log::BYTES);
    words.map(|words| print_log::show(launch.code, log, &words))
}

/// A queue's sequence.
pub(super) struct GpuStream {
    gpu: &'static Gpu,
    sequence: Mutex<Sequence<'static>>,
    /// Whether other code may have put work on the stream.
    is_shared: AtomicBool,
}

impl GpuStream {
    pub fn new(gpu: &'static Gpu) -> GpuStream {
        GpuStream { gpu, sequence: Mutex::new(Sequence::new(gpu)), is_shared: AtomicBool::new(false) }
    }

    /// Calls `then` once the launches up to `number` are over. Other threads can submit meanwhile.
    fn after<R>(&self, number: u64, then: impl FnOnce(&mut Sequence) -> R) -> R {
        let mut sequence = lock(&self.sequence);
        let submitted = sequence.submitted();
        if let Some(stream) = sequence.lane.as_ref().map(|lane| lane.stream)
            && (number.min(submitted) > sequence.over
                || number == u64::MAX && self.is_shared.load(Ordering::Relaxed))
        {
            drop(sequence);
            // If this fails then so does `collect`, which reports it.
            let _entered = self.gpu.enter();
            // SAFETY: the stream exists.
            let status = unsafe { (self.gpu.api.synchronize)(stream) };
            sequence = lock(&self.sequence);
            let is_idle = status == 0 && sequence.submitted() == submitted;
            sequence.collect(is_idle);
        }
        then(&mut sequence)
    }

    /// An event after the launches so far.
    fn mark(&self) -> Result<Event, LaunchError> {
        let (gpu, mut handle) = (self.gpu, 0);
        let _entered = gpu.enter()?;
        let stream = lock(&self.sequence).lane()?.stream;
        // SAFETY: the call gets a place for its answer.
        gpu.check(unsafe { (gpu.api.create_event)(&mut handle, 0) })?;
        let event = Event { gpu, handle };
        // SAFETY: the event and the stream exist.
        gpu.check(unsafe { (gpu.api.record_event)(handle, stream) })?;
        Ok(event)
    }
}

struct Event {
    gpu: &'static Gpu,
    handle: Handle,
}

impl Drop for Event {
    fn drop(&mut self) {
        let _entered = self.gpu.enter();
        // SAFETY: the event exists, and is not used again.
        unsafe { (self.gpu.api.destroy_event)(self.handle) };
    }
}

impl Stream for GpuStream {
    unsafe fn submit(&self, launch: &mut Launch) -> Result<u64, LaunchError> {
        let _entered = self.gpu.enter()?;
        // SAFETY: the caller's promise.
        unsafe { lock(&self.sequence).submit(launch) }
    }

    fn progress(&self) -> Progress {
        let sequence = lock(&self.sequence);
        Progress { over: sequence.over, failed: sequence.failure.as_ref().map(|(failed, _)| *failed) }
    }

    fn wait(&self, number: u64) -> Result<(), LaunchError> {
        self.after(number, |sequence| match &sequence.failure {
            Some((failed, error)) if *failed <= number => Err(error.clone()),
            _ => Ok(()),
        })
    }

    fn finish(&self) -> Result<(), LaunchError> {
        self.after(u64::MAX, |sequence| sequence.finish())
    }

    fn time(&self, work: &mut dyn FnMut()) -> Result<Duration, LaunchError> {
        let start = self.mark()?;
        work();
        let (end, mut milliseconds) = (self.mark()?, 0.0);
        let _entered = self.gpu.enter()?;
        lock(&self.sequence).lane()?.synchronize()?;
        // SAFETY: both events have happened.
        let status = unsafe { (self.gpu.api.elapsed_time)(&mut milliseconds, start.handle, end.handle) };
        self.gpu.check(status)?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3))
    }

    #[cfg(feature = "raw")]
    fn share(&self, theirs: Option<usize>) -> Option<Result<usize, LaunchError>> {
        self.is_shared.store(true, Ordering::Relaxed);
        Some(self.gpu.enter().and_then(|_entered| {
            let mut sequence = lock(&self.sequence);
            let lane = sequence.lane()?;
            lane.stream = theirs.unwrap_or(lane.stream);
            Ok(lane.stream)
        }))
    }
}
