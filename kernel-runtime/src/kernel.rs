//! Kernels as the host sees them.

use std::fmt;
use std::marker::PhantomData;

use kernel_ir::PtxTarget;

use crate::arguments::Arguments;
use crate::bindings::Bindings;
use crate::compiled::Compiled;
use crate::{Device, GcnTarget, Grid, LaunchError, launch};

/// A compiled kernel whose parameters have the types in the tuple `Parameters`.
///
/// `#[kernel] fn name(..)` becomes `fn name() -> Kernel<..>`, and both that function and its result are
/// [`Launchable`]. `Names` only serves error messages; [`erase`](Launchable::erase) drops it, which leaves a
/// type that you can write, such as `Kernel<(f32, &[f32], &mut [f32])>`.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// #[kernel(workgroup = 1)]
/// fn add_one(x: &mut [i32]) {
///     x[0] += 1;
/// }
///
/// #[kernel(workgroup = 1)]
/// fn negate(x: &mut [i32]) {
///     x[0] = -x[0];
/// }
///
/// let (steps, mut x): ([Kernel<(&mut [i32],)>; 2], _) = ([add_one.erase(), negate.erase()], [6]);
/// steps.iter().try_for_each(|step| step.launch(1, &mut x))?;
/// assert_eq!(x, [-7]);
/// # Ok::<(), LaunchError>(())
/// ```
pub struct Kernel<Parameters, Names = Parameters> {
    pub(crate) code: &'static Compiled,
    signature: PhantomData<fn() -> (Parameters, Names)>,
}

impl<Parameters, Names> Kernel<Parameters, Names> {
    /// # Safety
    /// `code` was compiled from a kernel with these parameters, laid out as they are on the host.
    #[doc(hidden)]
    #[inline]
    pub const unsafe fn new(code: &'static Compiled) -> Self {
        Kernel { code, signature: PhantomData }
    }
}

impl<Parameters, Names> Clone for Kernel<Parameters, Names> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Parameters, Names> Copy for Kernel<Parameters, Names> {}

impl<Parameters, Names> fmt::Debug for Kernel<Parameters, Names> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.code.name).finish()
    }
}

/// The methods of a `#[kernel]` function, and of a [`Kernel`].
#[diagnostic::on_unimplemented(message = "`{Self}` is not a kernel", note = "mark the function `#[kernel]`")]
pub trait Launchable {
    /// The types of the parameters, as a tuple.
    type Parameters;
    /// Types that are named after the parameters, for error messages.
    type Names;

    /// The kernel as a value.
    fn kernel(&self) -> Kernel<Self::Parameters, Self::Names>;

    /// Runs the kernel over `grid` and waits for it.
    ///
    /// It runs where its buffers live. With none, it runs on the device that `KERNEL_DEVICE` names, or else
    /// on the CPU. [`Arguments`] lists what it takes.
    #[inline]
    fn launch(
        &self,
        grid: impl Into<Grid>,
        arguments: impl Arguments<Self::Parameters, Self::Names>,
    ) -> Result<(), LaunchError> {
        bind_and_run(self.kernel(), None, grid.into(), arguments)
    }

    /// Picks the device for a launch. Host slices are copied there and back, if it has memory of its own.
    #[inline]
    fn on(&self, device: &Device) -> OnDevice<Self::Parameters, Self::Names> {
        OnDevice { kernel: self.kernel(), device: device.clone() }
    }

    /// The kernel as a value that is typed by its parameters alone, so that kernels fit in one array.
    #[inline]
    fn erase(&self) -> Kernel<Self::Parameters> {
        Kernel { code: self.kernel().code, signature: PhantomData }
    }

    /// The function's name, with its generic arguments if it has any.
    fn name(&self) -> &'static str {
        self.kernel().code.name
    }

    /// The size of a workgroup along each axis.
    fn workgroup_size(&self) -> [usize; 3] {
        self.kernel().code.workgroup.map(|size| size as usize)
    }

    /// The unoptimised IR, which has `Display` and serde.
    fn ir(&self) -> &'static kernel_ir::Kernel {
        self.kernel().code.ir()
    }

    /// The portable PTX, for sm_75 and up.
    fn ptx(&self) -> &'static str {
        self.ptx_for(PtxTarget::Sm75)
    }

    /// The PTX that a GPU of `target` is given: the portable text, unless the kernel gains from newer
    /// instructions.
    fn ptx_for(&self, target: PtxTarget) -> &'static str {
        self.kernel().code.ptx(target).map_or("", |code| code.image)
    }

    /// The AMD code object for `target`.
    ///
    /// # Panics
    /// If the cargo feature of that target is off.
    #[track_caller]
    fn gcn(&self, target: GcnTarget) -> &'static [u8] {
        match self.kernel().code.gcn(target) {
            Ok(code) => code.image,
            Err(reason) => panic!("{reason}"),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<Function: Fn() -> Kernel<Parameters, Names>, Parameters, Names> Launchable for Function {
    type Parameters = Parameters;
    type Names = Names;

    #[inline]
    fn kernel(&self) -> Kernel<Parameters, Names> {
        self()
    }
}

macro_rules! launchable_values {
    ($($kernel:ty),*) => {$(
        impl<Parameters, Names> Launchable for $kernel {
            type Parameters = Parameters;
            type Names = Names;

            #[inline]
            fn kernel(&self) -> Kernel<Parameters, Names> {
                Kernel { code: self.code, signature: PhantomData }
            }
        }
    )*};
}

launchable_values!(Kernel<Parameters, Names>, &Kernel<Parameters, Names>);

/// A kernel and the device that it will run on. See [`Launchable::on`].
pub struct OnDevice<Parameters, Names = Parameters> {
    kernel: Kernel<Parameters, Names>,
    device: Device,
}

impl<Parameters, Names> OnDevice<Parameters, Names> {
    /// Runs the kernel over `grid` and waits for it. Any buffers must be on the chosen device.
    #[inline]
    pub fn launch(
        &self,
        grid: impl Into<Grid>,
        arguments: impl Arguments<Parameters, Names>,
    ) -> Result<(), LaunchError> {
        bind_and_run(self.kernel, Some(&self.device), grid.into(), arguments)
    }
}

#[inline]
fn bind_and_run<Parameters, Names>(
    kernel: Kernel<Parameters, Names>,
    device: Option<&Device>,
    grid: Grid,
    mut arguments: impl Arguments<Parameters, Names>,
) -> Result<(), LaunchError> {
    let mut bindings = Bindings::new(kernel.code);
    arguments.bind(&mut bindings)?;
    launch::run(&mut bindings, device, grid)
}
