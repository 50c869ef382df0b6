//! Arrays in a device's memory.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use crate::allocation::{Access, Allocation, Memory};
use crate::backend::Direction;
use crate::bindings::{View, overlap};
use crate::element::bytes_of;
use crate::{Device, Element, LaunchError, host_memory};

/// A handle to an array on a device, made by [`Device::buffer`] or [`Device::zeros`].
///
/// Clones and [slices](Self::slice) share the memory, which lives as long as any of them or a queued launch
/// needs it. Operations on a buffer take effect in the order they were submitted, across threads and queues.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// let buffer = Device::best()?.buffer(&[1_u32, 2, 3, 4])?;
/// buffer.slice(2..).fill(0)?;
/// assert_eq!(buffer.to_vec()?, [1, 2, 0, 0]);
/// assert_eq!(buffer.cast::<[u32; 2]>()?.to_vec()?, [[1, 2], [0, 0]]);
/// # Ok::<(), LaunchError>(())
/// ```
pub struct Buffer<T> {
    allocation: Arc<Allocation>,
    address: u64,
    len: usize,
    element: PhantomData<fn(T) -> T>,
}

impl<T> Buffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        self.allocation.device()
    }

    /// A handle to a part of the same memory.
    ///
    /// # Panics
    /// If the range is out of bounds, as indexing a slice does.
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Buffer<T> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        // Units take no memory, and give Rust's own check and message.
        let len = vec![(); self.len][start..end].len();
        self.part(self.address + (start * size_of::<T>()) as u64, len)
    }

    /// A handle to `len` elements at an address in the same allocation.
    fn part<U>(&self, address: u64, len: usize) -> Buffer<U> {
        Buffer { allocation: Arc::clone(&self.allocation), address, len, element: PhantomData }
    }

    #[inline]
    pub(crate) fn whole(&self) -> View<'_> {
        View { address: self.address, len: self.len, bytes: self.bytes(), allocation: Some(&self.allocation) }
    }

    #[inline]
    fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes() as u64
    }
}

impl<T: Element> Buffer<T> {
    pub(crate) fn from_memory(memory: Memory, len: usize) -> Self {
        let () = T::NO_PADDING;
        Buffer {
            address: memory.address,
            allocation: Arc::new(Allocation::new(memory)),
            len,
            element: PhantomData,
        }
    }

    pub(crate) fn zeros(device: &Device, len: usize) -> Result<Self, LaunchError> {
        Ok(Buffer::from_memory(Memory::new(device, len as u128 * size_of::<T>() as u128, true)?, len))
    }

    pub(crate) fn from_slice(device: &Device, data: &[T]) -> Result<Self, LaunchError> {
        let buffer = Buffer::from_memory(Memory::new(device, size_of_val(data) as u128, false)?, data.len());
        buffer.write(data)?;
        Ok(buffer)
    }

    /// A handle to the same bytes as elements of another type. They must be aligned for it, and make a whole
    /// number of them.
    pub fn cast<U: Element>(&self) -> Result<Buffer<U>, LaunchError> {
        let () = U::NO_PADDING;
        let len = count_in::<U>(self.bytes())?;
        if len > 0 && !self.address.is_multiple_of(align_of::<U>() as u64) {
            let (name, align) = (type_name::<U>(), align_of::<U>());
            return Err(LaunchError::Argument(format!(
                "the buffer does not start at a multiple of {align} bytes, as `{name}` needs"
            )));
        }
        Ok(self.part(self.address, len))
    }

    /// Copies the elements to the host.
    pub fn to_vec(&self) -> Result<Vec<T>, LaunchError> {
        let mut elements = Vec::<T>::new();
        if elements.try_reserve_exact(self.len).is_err() {
            return Err(LaunchError::OutOfMemory { device: "the host".into(), bytes: self.bytes() as u128 });
        }
        host_memory::prefer_huge_pages(elements.as_ptr().addr(), self.bytes());
        // SAFETY: the vector has room for the elements, and any bytes are elements.
        unsafe {
            self.download(elements.as_mut_ptr())?;
            elements.set_len(self.len);
        }
        Ok(elements)
    }

    /// Copies the elements into `out`, which has the same length.
    pub fn read(&self, out: &mut [T]) -> Result<(), LaunchError> {
        same_length(out.len(), self.len)?;
        // SAFETY: `out` has room for the elements.
        unsafe { self.download(out.as_mut_ptr()) }
    }

    /// Replaces the elements by `data`, which has the same length.
    pub fn write(&self, data: &[T]) -> Result<(), LaunchError> {
        same_length(self.len, data.len())?;
        let from = data.as_ptr().expose_provenance() as u64;
        // SAFETY: both sides have this size, and the buffer is ours for now.
        let upload =
            || unsafe { self.device().backend().copy(Direction::Upload, self.address, from, self.bytes()) };
        in_order([(self, Access::Overwrite)], upload)
    }

    /// Sets every element to `value`.
    pub fn fill(&self, value: T) -> Result<(), LaunchError> {
        let pattern = bytes_of(std::slice::from_ref(&value));
        // SAFETY: the buffer is a whole number of elements, and is ours for now.
        let fill = || unsafe { self.device().backend().fill(self.address, self.bytes(), pattern) };
        in_order([(self, Access::Overwrite)], fill)
    }

    /// Replaces the elements by those of `source`, which has the same length and device and does not overlap.
    pub fn copy_from(&self, source: &Buffer<T>) -> Result<(), LaunchError> {
        self.device().expect_same(source.device())?;
        same_length(self.len, source.len)?;
        if overlap(&self.addresses(), &source.addresses()) {
            let (call, writable, other) = ("copy_from".into(), "self".into(), "source".into());
            return Err(LaunchError::Overlap { call, writable, other });
        }
        let backend = self.device().backend();
        // SAFETY: both sides have this size, are apart, and are ours for now.
        let copy =
            || unsafe { backend.copy(Direction::WithinDevice, self.address, source.address, self.bytes()) };
        in_order([(source, Access::Read), (self, Access::Overwrite)], copy)
    }

    /// # Safety
    /// There is room for the elements at `to`.
    unsafe fn download(&self, to: *mut T) -> Result<(), LaunchError> {
        let to = to.expose_provenance() as u64;
        // SAFETY: the caller's promise, and nothing writes the buffer for now.
        let download =
            || unsafe { self.device().backend().copy(Direction::Download, to, self.address, self.bytes()) };
        in_order([(self, Access::Read)], download)
    }
}

/// Runs `operation` once all that was submitted before it is out of its way, unless the buffers are empty.
fn in_order<T, const N: usize>(
    uses: [(&Buffer<T>, Access); N],
    operation: impl FnOnce() -> Result<(), LaunchError>,
) -> Result<(), LaunchError> {
    let (first, _) = uses[0];
    if first.bytes() == 0 {
        return Ok(());
    }
    let claims = uses.map(|(buffer, access)| (&buffer.allocation.tickets, access != Access::Read));
    let _turn = first.device().turnstile().take(claims);
    for (buffer, access) in uses {
        buffer.allocation.settle(buffer.addresses(), access, None)?;
    }
    operation()
}

/// The number of `T`s that make up `bytes`.
pub(crate) fn count_in<T>(bytes: usize) -> Result<usize, LaunchError> {
    let size = size_of::<T>();
    bytes.checked_div(size).filter(|count| count * size == bytes).ok_or_else(|| {
        LaunchError::Argument(format!(
            "{bytes} bytes are not a whole number of `{}`, whose size is {size}",
            type_name::<T>()
        ))
    })
}

fn same_length(destination: usize, source: usize) -> Result<(), LaunchError> {
    if destination == source { Ok(()) } else { Err(LaunchError::LengthMismatch { destination, source }) }
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        self.part(self.address, self.len)
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Buffer<{}>(len {} on {})", type_name::<T>(), self.len, self.device().info().id)
    }
}
