//! Kernels that are made at run time, for tests of the compiler.

use kernel_ir::plan::LaunchPlan;
use kernel_ir::{Backing, ParamKind, PtxTarget};

use crate::arguments::Arguments;
use crate::bindings::{Bindings, View};
use crate::compiled::{Compiled, GpuCode};
use crate::cpu::CpuCode;
use crate::{Buffer, Element, GcnTarget, Kernel, LaunchError, Plain};

/// The parameters of a kernel that takes a `Vec` of [`RawArgument`]s, which are checked against its IR.
pub enum Untyped {}

/// The code of a kernel, by device. What is left out is an error to launch.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Parts {
    pub cpu: Option<CpuCode>,
    /// The oldest target first.
    pub ptx: Vec<(PtxTarget, String, LaunchPlan)>,
    pub gcn: Vec<(GcnTarget, Vec<u8>, LaunchPlan)>,
}

impl Kernel<Untyped> {
    /// Makes a kernel, whose memory is never freed.
    ///
    /// # Safety
    /// `ir` keeps the IR's contract, and `parts` do what it says. Launches pass `bool`s and enums only
    /// values that they can have.
    #[doc(hidden)]
    pub unsafe fn from_parts(ir: &kernel_ir::Kernel, parts: Parts) -> Self {
        let ptx = parts.ptx.into_iter().map(|(target, text, plan)| {
            (target, GpuCode { image: &*text.leak(), plan: plan.to_bytes().leak() })
        });
        let gcn = parts.gcn.into_iter().map(|(target, object, plan)| {
            (target, GpuCode { image: &*object.leak(), plan: plan.to_bytes().leak() })
        });
        let code = Compiled::new(
            ir.name.clone().leak(),
            [ir.workgroup, ir.cluster()],
            ir.to_bytes().leak(),
            parts.cpu.unwrap_or(CpuCode::NONE),
            Vec::from_iter(ptx).leak(),
            Vec::from_iter(gcn).leak(),
        );
        // SAFETY: the caller vouches for the code, and `bind` checks the arguments against the IR.
        unsafe { Kernel::new(Box::leak(Box::new(code))) }
    }
}

impl<Parameters, Names> Kernel<Parameters, Names> {
    /// The same kernel, taking [`RawArgument`]s.
    ///
    /// # Safety
    /// Launches pass `bool`s and enums only values that they can have.
    #[doc(hidden)]
    pub unsafe fn untyped(self) -> Kernel<Untyped> {
        // SAFETY: `bind` checks the arguments against the IR.
        unsafe { Kernel::new(self.code) }
    }
}

/// An argument of which only the bytes count: the kernel sees as many of its elements as fit in them.
pub struct RawArgument<'a>(Raw<'a>);

enum Raw<'a> {
    Value(Vec<u8>),
    Slice { view: View<'a>, writable: bool },
}

#[allow(missing_docs)]
impl<'a> RawArgument<'a> {
    pub fn value<T: Plain>(value: T) -> Self {
        Self::value_bytes(crate::element::bytes_of(&[value]))
    }

    pub fn value_bytes(bytes: &[u8]) -> Self {
        RawArgument(Raw::Value(bytes.into()))
    }

    pub fn slice<T: Element>(slice: &'a [T]) -> Self {
        RawArgument(Raw::Slice { view: View::of_host(slice.as_ptr(), slice.len()), writable: false })
    }

    pub fn slice_mut<T: Element>(slice: &'a mut [T]) -> Self {
        RawArgument(Raw::Slice { view: View::of_host(slice.as_mut_ptr(), slice.len()), writable: true })
    }

    pub fn buffer<T: Element>(buffer: &'a Buffer<T>) -> Self {
        RawArgument(Raw::Slice { view: buffer.whole(), writable: true })
    }
}

// SAFETY: each argument is checked against its parameter.
unsafe impl Arguments<Untyped> for Vec<RawArgument<'_>> {
    fn bind<'a>(&'a mut self, bindings: &mut Bindings<'a>) -> Result<(), LaunchError> {
        let ir = bindings.code.ir();
        let refuse = |reason: String| Err(LaunchError::Argument(format!("kernel `{}` {reason}", ir.name)));
        if self.len() != ir.params.len() {
            return refuse(format!("takes {} arguments, but was given {}", ir.params.len(), self.len()));
        }
        for (position, (param, argument)) in ir.params.iter().zip(self).enumerate() {
            let resource = ir.resources.iter().find(
                |resource| matches!(resource.backing, Backing::Buffer { param, .. } if param as usize == position),
            );
            let (size, align, writes) = resource.map_or((1, 1, false), |resource| {
                (resource.element_bytes.max(1) as usize, resource.align.max(1), resource.is_writable())
            });
            match (param.kind, &argument.0) {
                (ParamKind::Value { bytes }, Raw::Value(value)) if value.len() == bytes as usize => {
                    bindings.value(value)
                }
                (
                    ParamKind::Buffer,
                    &Raw::Slice { view: View { address, bytes, allocation, .. }, writable },
                ) if (writable || !writes) && (bytes == 0 || address.is_multiple_of(align.into())) => {
                    bindings.slice(View { address, len: bytes / size, bytes, allocation }, writes)
                }
                _ => return refuse(format!("needs another kind, size or alignment for `{}`", param.name)),
            }
        }
        Ok(())
    }
}
