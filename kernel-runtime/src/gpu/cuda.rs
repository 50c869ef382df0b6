//! NVIDIA's driver.

use std::ffi::{CStr, CString, c_char, c_int, c_uint};

use kernel_ir::PtxTarget;
use kernel_ir::plan::{LaunchPlan, TensorMap};

use super::api::{Api, Dialect, Handle, NOT_SUPPORTED, Status, c_text, open_library, symbol};
use super::tensor_maps::{self, Descriptor};
use super::vendor::{Context, Driver, LoadError, Vendor};
use crate::compiled::Compiled;

pub(crate) static CUDA: Vendor = Vendor::new("cuda", load);

const LIBRARIES: &[&str] = if cfg!(windows) {
    &["nvcuda.dll"]
} else if cfg!(target_vendor = "apple") {
    &[]
} else {
    &["libcuda.so.1", "libcuda.so"]
};

/// The first versions of CUDA that read the PTX for each target.
const OLDEST_VERSIONS: [c_int; PtxTarget::ALL.len()] = [11_000, 11_010, 12_000];
const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
const COMPUTE_CAPABILITY_MINOR: c_int = 76;
const JIT_ERROR_LOG_BUFFER: c_int = 5;
const JIT_ERROR_LOG_BUFFER_SIZE: c_int = 6;
const JIT_GENERATE_LINE_INFO: c_int = 13;
const FUNCTION_MAX_DYNAMIC_SHARED_BYTES: c_int = 8;

struct Cuda {
    api: Api,
    /// The newest text that the driver reads and `KERNEL_PTX` allows.
    newest: PtxTarget,
    encode_tensor_map: Option<tensor_maps::Encode>,
    error_string: unsafe extern "system" fn(Status, *mut *const c_char) -> Status,
    attribute: unsafe extern "system" fn(*mut c_int, c_int, c_int) -> Status,
    retain_context: unsafe extern "system" fn(*mut Handle, c_int) -> Status,
    current_context: unsafe extern "system" fn(*mut Handle) -> Status,
    set_context: unsafe extern "system" fn(Handle) -> Status,
    load_module:
        unsafe extern "system" fn(*mut Handle, *const c_char, c_uint, *mut c_int, *mut usize) -> Status,
    set_function_attribute: unsafe extern "system" fn(Handle, c_int, c_int) -> Status,
}

fn load() -> Result<Box<dyn Driver>, String> {
    let library = open_library("KERNEL_CUDA_LIBRARY", LIBRARIES).map_err(|reason| {
        format!("the NVIDIA driver was not found ({reason}); install it, or use Device::best() to fall back")
    })?;
    // SAFETY: this is NVIDIA's driver, and the signatures are those of cuda.h.
    unsafe {
        let mut version = 0;
        symbol::<unsafe extern "system" fn(*mut c_int) -> Status>(library, "cuDriverGetVersion")?(
            &mut version,
        );
        if (1..OLDEST_VERSIONS[0]).contains(&version) {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            return Err(format!(
                "the driver is for CUDA {major}.{minor}; update it to one for 11.0 or later"
            ));
        }
        Ok(Box::new(Cuda {
            api: Api::load(library, Dialect::Cuda)?,
            newest: newest_target(version)?,
            encode_tensor_map: symbol(library, "cuTensorMapEncodeTiled").ok(),
            error_string: symbol(library, "cuGetErrorString")?,
            attribute: symbol(library, "cuDeviceGetAttribute")?,
            retain_context: symbol(library, "cuDevicePrimaryCtxRetain")?,
            current_context: symbol(library, "cuCtxGetCurrent")?,
            set_context: symbol(library, "cuCtxSetCurrent")?,
            load_module: symbol(library, "cuModuleLoadDataEx")?,
            set_function_attribute: symbol(library, "cuFuncSetAttribute")?,
        }))
    }
}

fn newest_target(version: c_int) -> Result<PtxTarget, String> {
    let is_read = |target: &PtxTarget| OLDEST_VERSIONS[*target as usize] <= version;
    let newest = PtxTarget::ALL.into_iter().rfind(is_read).unwrap_or(PtxTarget::Sm75);
    let Some(name) = std::env::var_os("KERNEL_PTX").filter(|name| !name.is_empty()) else {
        return Ok(newest);
    };
    let allowed = PtxTarget::ALL.into_iter().find(|target| name == target.name());
    Ok(newest.min(allowed.ok_or_else(|| format!("KERNEL_PTX is {name:?}; use sm_75, sm_80 or sm_90a"))?))
}

impl Driver for Cuda {
    fn api(&self) -> &Api {
        &self.api
    }

    fn describe(&self, status: Status) -> String {
        let mut text = std::ptr::null();
        // SAFETY: the call gives a static C string, or null.
        let text = unsafe {
            (self.error_string)(status, &mut text);
            if text.is_null() { c"unknown" } else { CStr::from_ptr(text) }
        };
        format!("{} (CUDA error {status})", text.to_string_lossy())
    }

    fn open(&'static self, _: c_int, device: c_int) -> Result<Box<dyn Context>, String> {
        let (mut major, mut minor, mut handle) = (0, 0, 0);
        // SAFETY: each call gets a place for its answer.
        unsafe {
            self.check((self.attribute)(&mut major, COMPUTE_CAPABILITY_MAJOR, device))?;
            self.check((self.attribute)(&mut minor, COMPUTE_CAPABILITY_MINOR, device))?;
        }
        let target = PtxTarget::for_capability(major as u32, minor as u32).ok_or_else(|| {
            format!("its compute capability is {major}.{minor}, and kernels need 7.5 (Turing) or later")
        })?;
        // SAFETY: as above. The primary context is the one that CUDA's runtime and libraries use too.
        self.check(unsafe { (self.retain_context)(&mut handle, device) })?;
        Ok(Box::new(CudaContext { cuda: self, handle, target: target.min(self.newest) }))
    }
}

struct CudaContext {
    cuda: &'static Cuda,
    handle: Handle,
    target: PtxTarget,
}

impl Context for CudaContext {
    fn enter(&self) -> Result<Option<Handle>, Status> {
        let mut previous = 0;
        // SAFETY: the first call gets a place for its answer, and the context is never released.
        let status = unsafe {
            match (self.cuda.current_context)(&mut previous) {
                0 if previous != self.handle => (self.cuda.set_context)(self.handle),
                status => status,
            }
        };
        let must_restore = previous != 0 && previous != self.handle;
        if status == 0 { Ok(must_restore.then_some(previous)) } else { Err(status) }
    }

    fn leave(&self, previous: Handle) {
        // SAFETY: it was this thread's context a moment ago.
        unsafe { (self.cuda.set_context)(previous) };
    }

    fn load(&self, code: &Compiled) -> Result<(Handle, LaunchPlan), LoadError> {
        let ptx = code
            .ptx(self.target)
            .ok_or_else(|| LoadError::NoCode(format!("kernel `{}` has no PTX", code.name)))?;
        let text = CString::new(ptx.image).map_err(|error| LoadError::Refused(error.to_string()))?;
        let (mut module, mut log) = (0, [0u8; 2048]);
        let mut options = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE, JIT_GENERATE_LINE_INFO];
        let mut values = [log.as_mut_ptr().expose_provenance(), log.len(), 1];
        // SAFETY: the text ends in a NUL, each option has its value, and the log is as long as stated.
        let status = unsafe {
            let count = options.len() as c_uint;
            (self.cuda.load_module)(
                &mut module,
                text.as_ptr(),
                count,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        };
        self.cuda.check(status).map_err(|reason| LoadError::Refused(format!("{reason} {}", c_text(&log))))?;
        Ok((module, ptx.launch_plan()))
    }

    fn reserve_shared(&self, function: Handle, bytes: u32) -> Result<u32, Status> {
        if bytes <= PtxTarget::STATIC_SHARED_BYTES {
            return Ok(0);
        }
        // SAFETY: the function is loaded.
        match unsafe {
            (self.cuda.set_function_attribute)(function, FUNCTION_MAX_DYNAMIC_SHARED_BYTES, bytes as c_int)
        } {
            0 => Ok(bytes),
            status => Err(status),
        }
    }

    fn describe_tensor(&self, map: &TensorMap, block: &[u8]) -> Result<Descriptor, Status> {
        tensor_maps::encode(self.cuda.encode_tensor_map.ok_or(NOT_SUPPORTED)?, map, block)
    }

    fn rings_doorbell(&self) -> bool {
        true
    }
}
