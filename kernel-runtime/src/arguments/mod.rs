//! What a launch takes for each kind of parameter.
//!
//! These traits appear in error messages, and in the bounds of host code that is generic over arguments. The
//! library implements them; their `Name` parameters only make rustc's errors name the kernel's parameter.

mod slices;
mod tuples;

pub use slices::{BufferHandle, Slice, SliceMut};

use crate::bindings::Bindings;
use crate::element::bytes_of;
use crate::{Buffer, Element, LaunchError, Plain, TensorMap};

/// All the arguments of a launch:
///
/// - a tuple with an [`Argument`] for each parameter, or a lone slice or buffer for a lone parameter;
/// - a reference to a tuple of values, buffers and references to buffers;
/// - a reference to an array of buffers.
///
/// # Safety
/// `bind` binds one argument of the right type for each parameter.
#[diagnostic::on_unimplemented(
    message = "the kernel takes the arguments `{Names}`, but was given `{Self}`",
    label = "expected one argument for each of `{Parameters}`",
    note = "pass a tuple, as in `(2.0, &x, &mut out)`, or a reference to a tuple or an array of buffers"
)]
pub unsafe trait Arguments<Parameters, Names = Parameters> {
    #[doc(hidden)]
    fn bind<'a>(&'a mut self, bindings: &mut Bindings<'a>) -> Result<(), LaunchError>;
}

/// [`Arguments`] that borrow no host memory, so that a [`Queue`](crate::Queue) can take them.
///
/// # Safety
/// `bind` binds one value or buffer of the right type for each parameter.
#[diagnostic::on_unimplemented(
    message = "the kernel takes the arguments `{Names}`, but was given `{Self}`",
    label = "expected a value or a buffer for each of `{Parameters}`",
    note = "pass a tuple, as in `(2.0, &x, &out)`, or a reference to a tuple or an array of buffers"
)]
pub unsafe trait QueueArguments<Parameters, Names = Parameters> {
    #[doc(hidden)]
    fn bind<'a>(&'a self, bindings: &mut Bindings<'a>);
}

/// An argument for one parameter.
///
/// | Parameter | Argument |
/// |---|---|
/// | a [`Plain`] value | that value |
/// | `&[T]` | `&` or `&mut` of a [`Slice`], or a [`Buffer<T>`] |
/// | `&mut [T]` | `&mut` of a [`SliceMut`], or a [`Buffer<T>`] or a reference to one |
/// | `&TensorMap<T, A>`, `&mut TensorMap<T, A>` | a reference to a [`TensorMap`] |
///
/// # Safety
/// `bind` binds one argument of that type, and a writable host slice only from a unique borrow.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not fit the kernel's parameter `{Name}`",
    label = "`{Name}` takes `{Parameter}`",
    note = "a value is passed as itself, `&[T]` as `&data` or `&buffer`, and `&mut [T]` as `&mut data` or `&buffer`"
)]
pub unsafe trait Argument<Parameter, Name = Parameter> {
    #[doc(hidden)]
    fn bind<'a>(&'a mut self, bindings: &mut Bindings<'a>) -> Result<(), LaunchError>;
}

/// An [`Argument`] that borrows no host memory: a value, a buffer or a reference to a buffer.
///
/// # Safety
/// `bind` binds one value or buffer of that type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not fit the kernel's parameter `{Name}` here",
    label = "`{Name}` takes `{Parameter}`",
    note = "a queue, and the `&(..)` form of arguments, take only values and buffers; `device.buffer(&data)?` makes one"
)]
pub unsafe trait QueueArgument<Parameter, Name = Parameter> {
    #[doc(hidden)]
    fn bind<'a>(&'a self, bindings: &mut Bindings<'a>);
}

/// The parameters of a kernel that did not compile. It takes anything, so that its launches add no errors.
#[doc(hidden)]
pub enum Refused {}

// SAFETY: no kernel has these parameters.
unsafe impl<A> Arguments<Refused> for A {
    fn bind<'a>(&'a mut self, _: &mut Bindings<'a>) -> Result<(), LaunchError> {
        Ok(())
    }
}

// SAFETY: likewise.
unsafe impl<A> QueueArguments<Refused> for A {
    fn bind<'a>(&'a self, _: &mut Bindings<'a>) {}
}

/// Implements one of the traits for a single argument.
macro_rules! bind {
    (Argument: [$($generics:tt)*] $argument:ty => $parameter:ty, |$this:ident, $to:ident| $bind:expr) => {
        #[diagnostic::do_not_recommend]
        // SAFETY: each use binds one argument of the parameter's type, and writes only through `view_mut`
        // or to a buffer.
        unsafe impl<Name, $($generics)*> Argument<$parameter, Name> for $argument {
            #[inline]
            fn bind<'a>(&'a mut self, $to: &mut Bindings<'a>) -> Result<(), LaunchError> {
                let $this = self;
                $bind;
                Ok(())
            }
        }
    };
    (QueueArgument: [$($generics:tt)*] $argument:ty => $parameter:ty, |$this:ident, $to:ident| $bind:expr) => {
        #[diagnostic::do_not_recommend]
        // SAFETY: each use binds one value or buffer of the parameter's type.
        unsafe impl<Name, $($generics)*> QueueArgument<$parameter, Name> for $argument {
            #[inline]
            fn bind<'a>(&'a self, $to: &mut Bindings<'a>) {
                let $this = self;
                $bind
            }
        }
    };
    (Both: $($rest:tt)*) => {
        bind!(Argument: $($rest)*);
        bind!(QueueArgument: $($rest)*);
    };
}

bind!(Both: [T: Plain] T => T, |value, to| to.value(bytes_of(std::slice::from_ref(value))));
bind!(Both: [T: Element] Buffer<T> => &[T], |buffer, to| to.slice(buffer.whole(), false));
bind!(Both: [T: Element] Buffer<T> => &mut [T], |buffer, to| to.slice(buffer.whole(), true));
bind!(Both: [T: Element, B: BufferHandle<T>] &B => &mut [T], |handle, to| to.slice(B::buffer(handle).whole(), true));
bind!(QueueArgument: [T: Element, B: BufferHandle<T>] &B => &[T], |handle, to| to.slice(B::buffer(handle).whole(), false));
bind!(QueueArgument: [T: Element] &mut Buffer<T> => &mut [T], |buffer, to| to.slice(buffer.whole(), true));
bind!(Argument: [T: Element, S: Slice<T> + ?Sized] &S => &[T], |slice, to| to.contiguous(S::view(slice), false)?);
bind!(Argument: [T: Element, S: Slice<T> + ?Sized] &mut S => &[T], |slice, to| to.contiguous(S::view(slice), false)?);
bind!(Argument: [T: Element, S: SliceMut<T> + ?Sized] &mut S => &mut [T], |slice, to| to.contiguous(S::view_mut(slice), true)?);
bind!(Both: [T: Element, const A: usize] &TensorMap<T, A> => &TensorMap<T, A>, |map, to| TensorMap::bind(map, to, false));
bind!(Both: [T: Element, const A: usize] &TensorMap<T, A> => &mut TensorMap<T, A>, |map, to| TensorMap::bind(map, to, true));
bind!(Both: [T: Element, const A: usize] &mut TensorMap<T, A> => &mut TensorMap<T, A>, |map, to| TensorMap::bind(map, to, true));
