//! The driver calls that CUDA and HIP share, loaded at run time.
//!
//! HIP's module API copies CUDA's driver API, so one table serves both. Each call has the same signature under
//! both its names, and device addresses are 64 bits either way.

use std::error::Error;
use std::ffi::{c_char, c_int, c_uint, c_void};

use libloading::Library;

/// What a call returns: 0 for success.
pub(super) type Status = c_int;
/// A context, stream, event, module or function.
pub(super) type Handle = usize;

pub(super) const OUT_OF_MEMORY: Status = 2;
pub(super) const NO_DEVICE: Status = 100;
pub(super) const NOT_SUPPORTED: Status = 801;
/// A stream that does not synchronise with the default one.
pub(super) const STREAM_NON_BLOCKING: c_uint = 1;
/// Pinned memory that every device can reach.
pub(super) const HOST_PORTABLE_AND_MAPPED: c_uint = 1 | 2;

/// Which name of each call to load.
#[derive(Clone, Copy)]
pub(super) enum Dialect {
    Cuda,
    Hip,
}

macro_rules! api {
    ($($field:ident: $cuda:ident | $hip:ident ($($argument:ty),*);)*) => {
        pub(super) struct Api {
            $(pub $field: unsafe extern "system" fn($($argument),*) -> Status,)*
        }

        impl Api {
            /// # Safety
            /// `library` is the driver of `dialect`.
            pub unsafe fn load(library: &'static Library, dialect: Dialect) -> Result<Api, String> {
                Ok(Api {$(
                    // SAFETY: the table has the signatures of the vendors' headers.
                    $field: unsafe { symbol(library, [stringify!($cuda), stringify!($hip)][dialect as usize])? },
                )*})
            }
        }
    };
}

api! {
    init: cuInit | hipInit (c_uint);
    device_count: cuDeviceGetCount | hipGetDeviceCount (*mut c_int);
    device: cuDeviceGet | hipDeviceGet (*mut c_int, c_int);
    device_name: cuDeviceGetName | hipDeviceGetName (*mut c_char, c_int, c_int);
    device_memory: cuDeviceTotalMem_v2 | hipDeviceTotalMem (*mut usize, c_int);

    allocate: cuMemAlloc_v2 | hipMalloc (*mut u64, usize);
    free: cuMemFree_v2 | hipFree (u64);
    allocate_pinned: cuMemHostAlloc | hipHostMalloc (*mut u64, usize, c_uint);
    upload: cuMemcpyHtoDAsync_v2 | hipMemcpyHtoDAsync (u64, u64, usize, Handle);
    download: cuMemcpyDtoHAsync_v2 | hipMemcpyDtoHAsync (u64, u64, usize, Handle);
    copy: cuMemcpyDtoDAsync_v2 | hipMemcpyDtoDAsync (u64, u64, usize, Handle);
    set_bytes: cuMemsetD8Async | hipMemsetD8Async (u64, u8, usize, Handle);
    set_words: cuMemsetD32Async | hipMemsetD32Async (u64, u32, usize, Handle);

    create_stream: cuStreamCreate | hipStreamCreateWithFlags (*mut Handle, c_uint);
    synchronize: cuStreamSynchronize | hipStreamSynchronize (Handle);
    create_event: cuEventCreate | hipEventCreateWithFlags (*mut Handle, c_uint);
    record_event: cuEventRecord | hipEventRecord (Handle, Handle);
    elapsed_time: cuEventElapsedTime | hipEventElapsedTime (*mut f32, Handle, Handle);
    destroy_event: cuEventDestroy_v2 | hipEventDestroy (Handle);

    function: cuModuleGetFunction | hipModuleGetFunction (*mut Handle, Handle, *const c_char);
    launch: cuLaunchKernel | hipModuleLaunchKernel
        (Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void);
}

/// Loads the library that `variable` names if it is set, or else the first of `names` that there is.
/// It is never unloaded.
pub(super) fn open_library(variable: &str, names: &[&str]) -> Result<&'static Library, String> {
    let chosen = std::env::var_os(variable).filter(|path| !path.is_empty());
    let mut failures = Vec::new();
    for name in chosen.map_or_else(|| names.iter().map(Into::into).collect(), |path| vec![path]) {
        // SAFETY: a driver's initialisers are safe to run at any time.
        match unsafe { Library::new(&name) } {
            Ok(library) => return Ok(Box::leak(Box::new(library))),
            Err(error) => {
                let (name, reason) = (name.to_string_lossy(), error.source().unwrap_or(&error).to_string());
                failures.push(if reason.contains(&*name) { reason } else { format!("{name}: {reason}") });
            }
        }
    }
    Err(if failures.is_empty() {
        "there is none for this operating system".into()
    } else {
        failures.join("; ")
    })
}

/// # Safety
/// `F` is the type of a pointer to the function `name`.
pub(super) unsafe fn symbol<F: Copy>(library: &'static Library, name: &str) -> Result<F, String> {
    // SAFETY: the caller's promise; the library stays loaded.
    let found = unsafe { library.get::<F>(name) };
    found
        .map(|function| *function)
        .map_err(|_| format!("the driver is too old: it has no `{name}`; update it"))
}

/// The text before the first NUL.
pub(super) fn c_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}
