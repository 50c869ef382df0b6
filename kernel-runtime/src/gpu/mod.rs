//! Real GPUs. One back end serves both vendors' drivers; [`vendor`] has what differs.
//!
//! Whatever is not on a queue waits for its own work, and queues wait for each other on the host. So streams
//! never depend on one another, and freed memory is idle.

mod api;
mod cuda;
pub(crate) mod dispatch;
mod hip;
mod lane;
mod pool;
pub(crate) mod print_log;
mod self_test;
mod stream;
mod tensor_maps;
mod transfer;
mod vendor;

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex};

use api::{Api, Handle, OUT_OF_MEMORY, Status};
pub(crate) use cuda::CUDA;
pub(crate) use hip::HIP;
use kernel_ir::plan::{LaunchPlan, entry_name};
use lane::Parts;
use pool::{Pool, block_size};
use stream::{GpuStream, Sequence};
use vendor::{Context, Driver, LoadError};

use crate::backend::{Backend, Direction, Launch, Stream};
use crate::compiled::Compiled;
use crate::sync::lock;
use crate::{Device, DeviceInfo, LaunchError};

struct Gpu {
    driver: &'static dyn Driver,
    api: &'static Api,
    context: Box<dyn Context>,
    info: DeviceInfo,
    pool: Mutex<Pool>,
    idle_lanes: Mutex<Vec<Parts>>,
    /// By the address of the kernel's `Compiled`.
    modules: Mutex<HashMap<usize, Arc<Module>>>,
}

/// A kernel's code on one device. It stays loaded.
struct Module {
    plan: LaunchPlan,
    /// For each variant, its entry point and the shared memory that its launches ask for.
    functions: Vec<(Handle, u32)>,
    prints: bool,
}

/// Directs this thread's driver calls to one device, and then back to where other code had them.
struct Entered<'a>(&'a dyn Context, Option<Handle>);

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        if let Some(previous) = self.1 {
            self.0.leave(previous);
        }
    }
}

impl Gpu {
    fn new(driver: &'static dyn Driver, context: Box<dyn Context>, info: DeviceInfo) -> Gpu {
        let pool = Mutex::new(Pool::new(info.memory.unwrap_or(0)));
        let (idle_lanes, modules) = Default::default();
        Gpu { driver, api: driver.api(), context, info, pool, idle_lanes, modules }
    }

    /// Every method of [`Backend`] and [`Stream`] starts with this.
    fn enter(&self) -> Result<Entered<'_>, LaunchError> {
        Ok(Entered(&*self.context, self.context.enter().map_err(|status| self.error(status))?))
    }

    #[cold]
    fn error(&self, status: Status) -> LaunchError {
        LaunchError::Device { device: self.info.id.clone(), reason: self.driver.describe(status) }
    }

    fn check(&self, status: Status) -> Result<(), LaunchError> {
        if status == 0 { Ok(()) } else { Err(self.error(status)) }
    }

    fn out_of_memory(&self, bytes: usize) -> LaunchError {
        LaunchError::OutOfMemory { device: self.info.id.clone(), bytes: bytes as u128 }
    }

    /// A block from the pool, or else from the driver.
    fn take_memory(&self, bytes: usize) -> Result<Option<u64>, LaunchError> {
        let (bytes, mut address) = (block_size(bytes), 0);
        if let Some(address) = lock(&self.pool).take(bytes) {
            return Ok(Some(address));
        }
        if self.info.memory.is_some_and(|total| bytes as u64 > total) {
            return Ok(None);
        }
        // SAFETY: the call gets a place for its answer.
        let mut allocate = || unsafe { (self.api.allocate)(&mut address, bytes) };
        let mut status = allocate();
        if status == OUT_OF_MEMORY {
            let idle = lock(&self.pool).shrink_to(0);
            self.release(idle);
            status = allocate();
        }
        if status == OUT_OF_MEMORY { Ok(None) } else { self.check(status).map(|()| Some(address)) }
    }

    fn give_memory(&self, address: u64, bytes: usize) {
        let surplus = lock(&self.pool).give(address, block_size(bytes));
        self.release(surplus);
    }

    fn release(&self, blocks: Vec<u64>) {
        for address in blocks {
            // SAFETY: the block came from the driver, and is idle. If the call fails, it is only lost.
            unsafe { (self.api.free)(address) };
        }
    }

    fn module(&self, code: &'static Compiled) -> Result<Arc<Module>, LaunchError> {
        let key = std::ptr::from_ref(code).addr();
        if let Some(module) = lock(&self.modules).get(&key) {
            return Ok(Arc::clone(module));
        }
        // Loading may compile for a long time, so it holds no lock. Two threads that race both load.
        let module = Arc::new(self.load(code)?);
        Ok(Arc::clone(lock(&self.modules).entry(key).or_insert(module)))
    }

    fn load(&self, code: &Compiled) -> Result<Module, LaunchError> {
        let device = self.info.id.clone();
        let (module, plan) = self.context.load(code).map_err(|error| match error {
            LoadError::NoCode(reason) => LaunchError::Unavailable { device, reason },
            LoadError::Refused(reason) => LaunchError::Device {
                device,
                reason: format!("kernel `{}` did not load: {}", code.name, reason.trim()),
            },
        })?;
        let mut functions = Vec::new();
        for (variant, launch) in plan.variants.iter().enumerate() {
            let (name, mut function) = (CString::new(entry_name(code.name, variant)).unwrap_or_default(), 0);
            // SAFETY: the module is loaded, and the name ends in a NUL.
            self.check(unsafe { (self.api.function)(&mut function, module, name.as_ptr()) })?;
            let shared_bytes = self.context.reserve_shared(function, launch.shared_bytes);
            functions.push((function, shared_bytes.map_err(|status| self.error(status))?));
        }
        Ok(Module { plan, functions, prints: code.prints() })
    }
}

impl Backend for Gpu {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn shares_host_memory(&self) -> bool {
        false
    }

    unsafe fn run(&self, launch: &mut Launch) -> Result<(), LaunchError> {
        let _entered = self.enter()?;
        let mut sequence = Sequence::new(self);
        // SAFETY: the caller vouches for the launch, which is over when this returns.
        unsafe { sequence.submit(launch)? };
        sequence.finish()
    }

    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Option<u64>, LaunchError> {
        let _entered = self.enter()?;
        let address = self.take_memory(bytes)?;
        if let Some(address) = address.filter(|_| zeroed) {
            // SAFETY: the block is ours, and this large.
            unsafe { self.fill(address, bytes, &[0]) }.inspect_err(|_| self.give_memory(address, bytes))?;
        }
        Ok(address)
    }

    unsafe fn free(&self, address: u64, bytes: usize) {
        if let Ok(_entered) = self.enter() {
            self.give_memory(address, bytes);
        }
    }

    unsafe fn copy(&self, direction: Direction, to: u64, from: u64, bytes: usize) -> Result<(), LaunchError> {
        let _entered = self.enter()?;
        // SAFETY: the caller's promise.
        unsafe { transfer::copy(self, direction, to, from, bytes) }
    }

    unsafe fn fill(&self, to: u64, bytes: usize, pattern: &[u8]) -> Result<(), LaunchError> {
        let _entered = self.enter()?;
        // SAFETY: the caller's promise.
        unsafe { transfer::fill(&self.lane()?, to, bytes, pattern) }
    }

    fn stream(&'static self, _: &Device) -> Box<dyn Stream> {
        Box::new(GpuStream::new(self))
    }
}
