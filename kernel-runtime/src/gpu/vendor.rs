//! What differs between the vendors' drivers, and how a device is found and opened.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Mutex, OnceLock};

use kernel_ir::plan::{LaunchPlan, TensorMap};

use super::Gpu;
use super::api::{Api, Handle, NO_DEVICE, NOT_SUPPORTED, Status, c_text};
use super::tensor_maps::Descriptor;
use crate::compiled::Compiled;
use crate::device::DeviceState;
use crate::sync::lock;
use crate::{Device, DeviceInfo, LaunchError};

/// A vendor's driver, loaded.
pub(super) trait Driver: Send + Sync {
    fn api(&self) -> &Api;

    /// The driver's words for a status.
    fn describe(&self, status: Status) -> String;

    /// Opens a device, or says why it is not supported.
    fn open(&'static self, ordinal: c_int, device: c_int) -> Result<Box<dyn Context>, String>;

    /// Makes sure that a newly opened device computes correctly.
    fn self_test(&self, _: &Device) -> Result<(), String> {
        Ok(())
    }

    fn check(&self, status: Status) -> Result<(), String> {
        if status == 0 { Ok(()) } else { Err(self.describe(status)) }
    }
}

/// One open device.
pub(super) trait Context: Send + Sync {
    /// Directs this thread's calls to the device. Gives what `leave` must restore, if anything.
    fn enter(&self) -> Result<Option<Handle>, Status>;

    fn leave(&self, previous: Handle);

    /// Loads a kernel's code for this device, which has been entered, as a module.
    fn load(&self, code: &Compiled) -> Result<(Handle, LaunchPlan), LoadError>;

    /// Readies an entry point that has this much shared memory, and gives how much its launches ask for.
    fn reserve_shared(&self, _function: Handle, _bytes: u32) -> Result<u32, Status> {
        Ok(0)
    }

    /// Describes a tensor of the launch whose argument block is `block`. Only NVIDIA's plans have any.
    fn describe_tensor(&self, _map: &TensorMap, _block: &[u8]) -> Result<Descriptor, Status> {
        Err(NOT_SUPPORTED)
    }

    /// Whether faulting code sets the [doorbell](kernel_ir::abi::DOORBELL_OFFSET).
    fn rings_doorbell(&self) -> bool;
}

pub(super) enum LoadError {
    /// The kernel was not compiled for this device.
    NoCode(String),
    /// The driver refused the code.
    Refused(String),
}

struct Started {
    driver: Box<dyn Driver>,
    device_count: usize,
}

/// A vendor, and those of its devices that have been asked for.
pub(crate) struct Vendor {
    id: &'static str,
    load: fn() -> Result<Box<dyn Driver>, String>,
    started: OnceLock<Result<Started, String>>,
    devices: Mutex<BTreeMap<usize, Device>>,
}

impl Vendor {
    pub(super) const fn new(id: &'static str, load: fn() -> Result<Box<dyn Driver>, String>) -> Vendor {
        Vendor { id, load, started: OnceLock::new(), devices: Mutex::new(BTreeMap::new()) }
    }

    fn start(&'static self) -> Result<&'static Started, String> {
        let start = || {
            let (driver, mut count) = ((self.load)()?, 0);
            // SAFETY: these calls need nothing but a place for the count.
            let status = match unsafe { (driver.api().init)(0) } {
                // SAFETY: as above.
                0 => unsafe { (driver.api().device_count)(&mut count) },
                failure => failure,
            };
            if status != NO_DEVICE {
                driver.check(status).map_err(|reason| format!("the driver does not start: {reason}"))?;
            }
            Ok(Started { driver, device_count: count.max(0) as usize })
        };
        self.started.get_or_init(start).as_ref().map_err(String::clone)
    }

    /// Every device that opens.
    pub fn devices(&'static self) -> impl Iterator<Item = Device> {
        (0..self.start().map_or(0, |started| started.device_count))
            .filter_map(|ordinal| self.device(ordinal).ok())
    }

    pub fn device(&'static self, ordinal: usize) -> Result<Device, LaunchError> {
        let mut devices = lock(&self.devices);
        if let Some(device) = devices.get(&ordinal) {
            return Ok(device.clone());
        }
        let id = format!("{}:{ordinal}", self.id);
        let device = self
            .open(ordinal, id.clone())
            .map_err(|reason| LaunchError::Unavailable { device: id, reason })?;
        devices.insert(ordinal, device.clone());
        Ok(device)
    }

    fn open(&'static self, ordinal: usize, id: String) -> Result<Device, String> {
        let started = self.start()?;
        let (driver, count) = (&*started.driver, started.device_count);
        match count {
            0 => return Err("the driver is installed, but finds no device".into()),
            1 if ordinal > 0 => return Err("there is only one device, with the number 0".into()),
            _ if ordinal >= count => return Err(format!("the devices have the numbers 0 to {}", count - 1)),
            _ => {}
        }
        let (api, mut device, mut name, mut memory) = (driver.api(), 0, [0u8; 256], 0);
        // SAFETY: each call gets a place for its answer.
        unsafe {
            driver.check((api.device)(&mut device, ordinal as c_int))?;
            driver.check((api.device_name)(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
            driver.check((api.device_memory)(&mut memory, device))?;
        }
        let info = DeviceInfo { id, name: c_text(&name), memory: Some(memory as u64) };
        let context =
            driver.open(ordinal as c_int, device).map_err(|reason| format!("{}: {reason}", info.name))?;
        let device = Device::new(Box::leak(Box::new(DeviceState::new(Gpu::new(driver, context, info)))));
        driver.self_test(&device)?;
        Ok(device)
    }
}
