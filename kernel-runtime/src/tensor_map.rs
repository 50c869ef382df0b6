//! A strided tensor in a buffer, as a kernel's argument.

use kernel_ir::MAX_AXES;

use crate::bindings::Bindings;
use crate::element::bytes_of;
use crate::{Buffer, Element, LaunchError};

/// A tensor of one to five axes that lies in a [`Buffer`], for a kernel to load and store by boxes.
///
/// The host makes one and passes `&map` for a parameter of type `&TensorMap<T, A>`, or of type
/// `&mut TensorMap<T, A>` if the kernel writes it. Hopper's copy engine moves the boxes if the last stride is 1,
/// and the start, the other strides and each box's first cell are multiples of 16 bytes; any other map is slower,
/// and gives the same results.
///
/// ```
/// use kernel_runtime::prelude::*;
///
/// let buffer = Device::cpu().zeros::<f32>(12)?;
/// assert_eq!(TensorMap::new(&buffer, [3, 4])?.shape(), [3, 4]);
/// let transposed = TensorMap::strided(&buffer, [4, 3], [1, 4])?;
/// assert!(TensorMap::new(&buffer, [4, 4]).is_err());
/// # Ok::<(), LaunchError>(())
/// ```
#[derive(Debug)]
pub struct TensorMap<T, const A: usize> {
    /// The part that the tensor spans.
    buffer: Buffer<T>,
    /// The shape and the strides, as a kernel takes them.
    layout: [[usize; A]; 2],
}

impl<T: Element, const A: usize> TensorMap<T, A> {
    /// The dense tensor at the start of `buffer`. Its last axis varies fastest.
    pub fn new(buffer: &Buffer<T>, shape: [usize; A]) -> Result<Self, LaunchError> {
        let stride =
            |axis: usize| shape[axis + 1..].iter().fold(1, |cells: usize, &size| cells.saturating_mul(size));
        TensorMap::strided(buffer, shape, std::array::from_fn(stride))
    }

    /// The tensor whose cell `[i, j, ..]` is `buffer[i * strides[0] + j * strides[1] + ..]`.
    ///
    /// It is an error if a cell lies past the buffer's end.
    pub fn strided(buffer: &Buffer<T>, shape: [usize; A], strides: [usize; A]) -> Result<Self, LaunchError> {
        let refuse = |reason: String| {
            Err(LaunchError::Argument(format!(
                "a tensor map of shape {shape:?} and strides {strides:?} {reason}"
            )))
        };
        if !(1..=MAX_AXES).contains(&A) {
            return refuse(format!("has {A} axes, and must have 1 to {MAX_AXES}"));
        }
        // An origin past this counts as negative.
        if shape.iter().any(|&size| size > isize::MAX as usize) {
            return refuse("has an axis longer than `isize::MAX`".into());
        }
        let reach = |end: u128, (&size, &stride): (&usize, &usize)| {
            end.saturating_add((size as u128 - 1) * stride as u128)
        };
        let end = if shape.contains(&0) { 0 } else { shape.iter().zip(&strides).fold(1, reach) };
        if end > buffer.len() as u128 {
            return refuse(format!("needs {end} elements, but its buffer has {}", buffer.len()));
        }
        Ok(TensorMap { buffer: buffer.slice(..end as usize), layout: [shape, strides] })
    }

    /// The size of each axis. A kernel can ask too.
    pub fn shape(&self) -> [usize; A] {
        self.layout[0]
    }

    /// Binds the two parameters that a tensor map is in the IR.
    pub(crate) fn bind<'a>(&'a self, bindings: &mut Bindings<'a>, writable: bool) {
        bindings.slice(self.buffer.whole(), writable);
        bindings.value(bytes_of(&self.layout));
    }
}
