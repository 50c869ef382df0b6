//! Spreads a launch's workgroups over the cores.
//!
//! The caller drains an ascending counter of workgroups, and rayon's threads join in if they are free. So a
//! launch never waits for a thread to become free, and every workgroup that has started is running.

use std::any::Any;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use kernel_ir::abi::{FaultRecord, PrintSink};

use super::launch::Launch;
use super::{CpuCode, Entry};

/// Waking a thread costs the caller microseconds and takes tens of them, so less work than this stays put.
const WORTH_SHARING: Duration = Duration::from_micros(25);
/// Up to this many steps are surely less work than that, and are not even timed.
const FEW_STEPS: u64 = 20_000;
/// From this many steps on, a launch is surely more.
const MANY_STEPS: u64 = 400_000;

/// Runs the workgroups whose flat indices are in `workgroups`, and waits for them.
///
/// Where a kernel cannot tell, some work-items at the edge of the range count to the neighbouring one. So calls for
/// parts of a grid must cover all of it.
///
/// # Safety
/// `entry` is a form of `code` that this CPU supports, and `arguments` an argument block for that kernel
/// whose buffers stay valid, with the writable ones overlapping no other, until this returns.
pub unsafe fn run(
    code: &CpuCode,
    entry: &Entry,
    arguments: *const u8,
    workgroups: Range<u64>,
    print: PrintSink,
) -> Result<(), Box<FaultRecord>> {
    let launch = Launch::new(arguments, print);
    let work = Work { entry, launch: &launch };
    let count = workgroups.end.saturating_sub(workgroups.start);
    match code.steps.map(|steps| count.saturating_mul(steps.into())) {
        _ if count <= 1 => work.run(workgroups),
        Some(..FEW_STEPS) => work.run(workgroups),
        Some(MANY_STEPS..) => work.share(workgroups),
        // One workgroup of a few may be most of the work, so it cannot be the probe.
        None if count < 4 * rayon::current_num_threads() as u64 => work.share(workgroups),
        _ => work.probe(workgroups),
    }
    launch.result()
}

#[derive(Clone, Copy)]
struct Work<'a> {
    entry: &'a Entry,
    launch: &'a Launch<'a>,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine(#[allow(dead_code)] [u8; 64]);

thread_local! {
    /// Kept between launches so that they allocate nothing; taken out while in use.
    static SCRATCH: Cell<Box<[MaybeUninit<CacheLine>]>> = Cell::default();
}

impl Work<'_> {
    fn run(self, workgroups: Range<u64>) {
        let run = |scratch| {
            // SAFETY: `run`'s caller vouches for the entry and the arguments; the scratch is as large as asked.
            unsafe { (self.entry.run)(self.launch, workgroups.start, workgroups.end, scratch) }
        };
        let lines = self.entry.scratch_bytes.div_ceil(size_of::<CacheLine>());
        if lines == 0 {
            return run(std::ptr::null_mut());
        }
        // The thread's storage is gone if this launch comes from a thread-local's destructor.
        let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
        if scratch.len() < lines {
            // Zeroed, since idle lanes read cells that nothing wrote.
            scratch = Box::new_zeroed_slice(lines);
        }
        run(scratch.as_mut_ptr().cast());
        _ = SCRATCH.try_with(|slot| slot.set(scratch));
    }

    /// Runs growing batches alone, until their pace says that the rest is worth sharing.
    fn probe(self, workgroups: Range<u64>) {
        let (started, mut next) = (Instant::now(), workgroups.start);
        let most = (workgroups.end - workgroups.start).div_ceil(4);
        let mut batch = most.div_ceil(16).min(4);
        while next < workgroups.end && !self.launch.stopped() {
            let end = next + batch.min(workgroups.end - next);
            self.run(next..end);
            (next, batch) = (end, batch.saturating_mul(4).min(most));
            let rest = (workgroups.end - next) as f64 / (next - workgroups.start) as f64;
            if started.elapsed().as_secs_f64() * rest > WORTH_SHARING.as_secs_f64() {
                return self.share(next..workgroups.end);
            }
        }
    }

    fn share(self, workgroups: Range<u64>) {
        let count = workgroups.end - workgroups.start;
        let threads = count.min(rayon::current_num_threads() as u64);
        if threads <= 1 {
            return self.run(workgroups);
        }
        let team = Arc::new(Team {
            // SAFETY: only the lifetime changes. A helper uses `work` only between entering and leaving the
            // team, and `disband` lets none enter and waits for all to leave before this function ends.
            work: unsafe { std::mem::transmute::<Work, Work<'static>>(self) },
            next: AtomicU64::new(workgroups.start),
            end: workgroups.end,
            threads,
            largest_batch: count.div_ceil(8 * threads),
            members: AtomicUsize::new(0),
            caller: thread::current(),
            panic: Mutex::new(None),
        });
        team.recruit(threads - 1);
        team.drain();
        team.disband();
    }
}

/// The threads of one launch. It outlives the launch if a recruit starts late.
struct Team {
    work: Work<'static>,
    next: AtomicU64,
    end: u64,
    threads: u64,
    largest_batch: u64,
    /// The number of helpers at work, plus `CLOSED` once no more may enter.
    members: AtomicUsize,
    caller: Thread,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

const CLOSED: usize = 1 << (usize::BITS - 1);

impl Team {
    /// Helpers recruit each other in a tree, so that the caller pays for one wake-up however many cores there are.
    fn recruit(self: &Arc<Self>, helpers: u64) {
        if helpers == 0 {
            return;
        }
        let team = Arc::clone(self);
        rayon::spawn(move || {
            if team.members.fetch_add(1, Ordering::Acquire) & CLOSED == 0 {
                team.recruit(helpers / 2);
                team.recruit((helpers - 1) / 2);
                team.drain();
            }
            if team.members.fetch_sub(1, Ordering::Release) == CLOSED + 1 {
                team.caller.unpark();
            }
        });
    }

    /// Batches shrink towards the end, so that uneven workgroups balance.
    fn claim(&self) -> Option<Range<u64>> {
        let end_of =
            |start: u64| start + ((self.end - start) / (2 * self.threads)).clamp(1, self.largest_batch);
        let advance = |start| (start < self.end).then(|| end_of(start));
        let start = self.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok()?;
        Some(start..end_of(start))
    }

    fn drain(&self) {
        let drain = || {
            while !self.work.launch.stopped()
                && let Some(batch) = self.claim()
            {
                self.work.run(batch);
            }
        };
        // Printing can panic, and the caller must not unwind while helpers use its stack.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(drain)) {
            self.work.launch.stop();
            *self.panic.lock().expect("nothing panics under the lock") = Some(panic);
        }
    }

    fn disband(&self) {
        self.members.fetch_or(CLOSED, Ordering::Relaxed);
        let started = Instant::now();
        while self.members.load(Ordering::Acquire) != CLOSED {
            if started.elapsed() < 4 * WORTH_SHARING { std::hint::spin_loop() } else { thread::park() }
        }
        if let Some(panic) = self.panic.lock().expect("nothing panics under the lock").take() {
            resume_unwind(panic);
        }
    }
}
