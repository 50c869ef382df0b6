//! The places where kernels run.

use std::fmt;
use std::sync::LazyLock;

use crate::backend::{Backend, Cpu};
use crate::gpu::{CUDA, HIP};
use crate::turn::Turnstile;
use crate::{Buffer, Element, GcnTarget, LaunchError, Queue};

/// A handle to a CPU, a GPU, the checker or an emulator. Handles to the same device are equal.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// for device in Device::all() {
///     println!("{device} has {:?} bytes of its own", device.info().memory);
/// }
/// assert_eq!("cpu".parse::<Device>()?, Device::cpu());
/// # Ok::<(), LaunchError>(())
/// ```
#[derive(Clone)]
pub struct Device(&'static DeviceState<dyn Backend>);

/// A device, which stays open until the process ends.
pub(crate) struct DeviceState<B: ?Sized> {
    turnstile: Turnstile,
    backend: B,
}

impl<B> DeviceState<B> {
    pub const fn new(backend: B) -> Self {
        DeviceState { turnstile: Turnstile::new(), backend }
    }
}

/// What a device is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its name for `KERNEL_DEVICE`, such as `cpu` or `cuda:0`.
    pub id: String,
    /// Its name for people, such as `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// The size of its memory in bytes, if it has any of its own.
    pub memory: Option<u64>,
}

impl DeviceInfo {
    pub(crate) fn on_host(id: &str, name: String) -> DeviceInfo {
        DeviceInfo { id: id.into(), name, memory: None }
    }
}

/// The device that `KERNEL_DEVICE` names, if it is set. It is read once.
static FROM_ENVIRONMENT: LazyLock<Result<Option<Device>, LaunchError>> = LazyLock::new(|| {
    let name = std::env::var_os("KERNEL_DEVICE").filter(|name| !name.is_empty());
    name.map(|name| name.to_string_lossy().parse()).transpose()
});

impl Device {
    pub(crate) const fn new(state: &'static DeviceState<dyn Backend>) -> Device {
        Device(state)
    }

    /// This machine's cores and their SIMD lanes.
    #[inline]
    pub fn cpu() -> Device {
        static CPU: DeviceState<Cpu> = DeviceState::new(Cpu);
        Device::new(&CPU)
    }

    /// The interpreter, which is slow but finds data races and runs `debug_assert!`.
    pub fn checker() -> Device {
        crate::check::device()
    }

    /// An emulator that runs the machine code for an AMD GPU.
    pub fn amd_emulated(target: GcnTarget) -> Device {
        crate::amd::device(target)
    }

    /// The NVIDIA GPU with this number, counted from 0. It needs only the driver.
    pub fn cuda(ordinal: usize) -> Result<Device, LaunchError> {
        CUDA.device(ordinal)
    }

    /// The AMD GPU with this number, counted from 0. It needs the HIP runtime.
    pub fn amd(ordinal: usize) -> Result<Device, LaunchError> {
        HIP.device(ordinal)
    }

    /// The device that `KERNEL_DEVICE` names. If that is not set: the first GPU that opens, or else the CPU.
    pub fn best() -> Result<Device, LaunchError> {
        let gpu = || CUDA.devices().next().or_else(|| HIP.devices().next());
        Ok(FROM_ENVIRONMENT.clone()?.or_else(gpu).unwrap_or_else(Device::cpu))
    }

    /// Every GPU that opens, and then the CPU.
    pub fn all() -> Vec<Device> {
        CUDA.devices().chain(HIP.devices()).chain([Device::cpu()]).collect()
    }

    /// Where a launch without buffers runs.
    #[inline]
    pub(crate) fn for_host_slices() -> Result<Device, LaunchError> {
        Ok(FROM_ENVIRONMENT.clone()?.unwrap_or_else(Device::cpu))
    }

    /// Its names and the size of its memory.
    pub fn info(&self) -> DeviceInfo {
        self.backend().info()
    }

    /// Its name for people, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> String {
        self.info().name
    }

    /// Whether it is a real GPU, with memory of its own.
    pub fn is_gpu(&self) -> bool {
        !self.backend().shares_host_memory()
    }

    /// A new buffer that holds a copy of `data`.
    pub fn buffer<T: Element>(&self, data: &[T]) -> Result<Buffer<T>, LaunchError> {
        Buffer::from_slice(self, data)
    }

    /// A new buffer of `len` elements whose bytes are all zero.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>, LaunchError> {
        Buffer::zeros(self, len)
    }

    /// A new queue, for launching without waiting.
    pub fn queue(&self) -> Queue {
        Queue::new(self, self.backend().stream(self))
    }

    #[inline]
    pub(crate) fn backend(&self) -> &'static dyn Backend {
        &self.0.backend
    }

    #[inline]
    pub(crate) fn turnstile(&self) -> &'static Turnstile {
        &self.0.turnstile
    }

    #[inline]
    pub(crate) fn expect_same(&self, other: &Device) -> Result<(), LaunchError> {
        if self == other {
            return Ok(());
        }
        Err(LaunchError::MixedDevices { first: self.info().id, second: other.info().id })
    }
}

/// Opens a device by a name that `KERNEL_DEVICE` takes.
impl std::str::FromStr for Device {
    type Err = LaunchError;

    fn from_str(name: &str) -> Result<Device, LaunchError> {
        let unknown = || LaunchError::UnknownDevice(name.into());
        let (kind, ordinal) = match name.split_once(':') {
            Some((kind, ordinal)) => (kind, Some(ordinal.parse().map_err(|_| unknown())?)),
            None => (name, None),
        };
        match (kind, ordinal) {
            ("cuda", _) => Device::cuda(ordinal.unwrap_or(0)),
            ("amd", _) => Device::amd(ordinal.unwrap_or(0)),
            ("cpu", None) => Ok(Device::cpu()),
            ("check", None) => Ok(Device::checker()),
            _ => GcnTarget::from_name(name).map(Device::amd_emulated).ok_or_else(unknown),
        }
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Device) -> bool {
        std::ptr::addr_eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info().id).finish()
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let DeviceInfo { id, name, .. } = self.info();
        write!(f, "{id} ({name})")
    }
}
