//! Copies that a workgroup makes together, between buffers and its shared memory.
//!
//! All its work-items make each call together, with the same arguments.

#![allow(unused_variables, clippy::new_without_default)]

use std::marker::PhantomData;

use super::{Number, kernel_only};
use crate::{Element, TensorMap};

/// A box of a tensor, as shared memory holds it: an array of `T`, nested up to five deep.
///
/// The innermost array lies along the tensor's last axis. A box with fewer axes than its tensor has size 1 along
/// the first ones.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a box of `{T}`",
    note = "a box is an array of the source's numbers, such as `[[{T}; 64]; 32]`"
)]
pub trait BoxOf<T>: Element + sealed::Cells<T> {}

mod sealed {
    pub trait Cells<T> {}
}

macro_rules! boxes {
    ($($($size:ident)* => $array:ty;)*) => {$(
        impl<T: Number + Element, $(const $size: usize),*> sealed::Cells<T> for $array {}
        impl<T: Number + Element, $(const $size: usize),*> BoxOf<T> for $array {}
    )*};
}

boxes! {
    A => [T; A];
    A B => [[T; A]; B];
    A B C => [[[T; A]; B]; C];
    A B C D => [[[[T; A]; B]; C]; D];
    A B C D E => [[[[[T; A]; B]; C]; D]; E];
}

/// Inside a kernel. An origin that has wrapped round below zero counts as negative, so `x - 1` reaches a halo.
impl<T: Number, const A: usize> TensorMap<T, A> {
    /// Fills a shared array with the box at `origin`, and with zeros where that is past an edge. There is a
    /// [`barrier`](super::barrier) on each side of the copy.
    pub fn load(&self, to: &mut impl BoxOf<T>, origin: [usize; A]) {
        kernel_only("TensorMap::load")
    }

    /// Writes a shared array to the box at `origin`, as far as that is inside the tensor. There is a
    /// [`barrier`](super::barrier) on each side of the copy.
    pub fn store(&mut self, from: &impl BoxOf<T>, origin: [usize; A]) {
        kernel_only("TensorMap::store")
    }
}

/// A queue of up to `N` stages in shared memory, which fill while the workgroup computes.
///
/// One stage counts against the limit on shared memory. The depth is a request: a device without the room, or
/// without asynchronous copies, starts them later and gives the same results. Their source is a parameter that
/// the kernel cannot write. No call orders any other memory.
pub struct Pipeline<Stage, const N: usize>(PhantomData<Stage>);

impl<Stage: Element, const N: usize> Pipeline<Stage, N> {
    /// An empty pipeline. Like [`shared`](super::shared), it cannot be made inside a loop.
    pub fn new() -> Self {
        kernel_only("Pipeline::new")
    }

    /// Starts to fill a new stage, as [`TensorMap::load`] would. It is a fault if there are `N` already.
    pub fn push<T, const A: usize>(&mut self, map: &TensorMap<T, A>, origin: [usize; A])
    where
        Stage: BoxOf<T>,
    {
        kernel_only("Pipeline::push")
    }

    /// Starts to fill a new stage with `from` and then zeros. It is a fault if `from` does not fit.
    pub fn push_slice<T>(&mut self, from: &[T])
    where
        Stage: BoxOf<T>,
    {
        kernel_only("Pipeline::push_slice")
    }

    /// Waits until the oldest stage is full. It is a fault if there is none.
    pub fn wait(&mut self) {
        kernel_only("Pipeline::wait")
    }

    /// The oldest stage. Reading it before [`wait`](Self::wait) is a data race, which the checker finds.
    pub fn front(&self) -> &Stage {
        kernel_only("Pipeline::front")
    }

    /// Drops the oldest stage, which makes room for another.
    pub fn release(&mut self) {
        kernel_only("Pipeline::release")
    }

    /// The number of stages that have been pushed and not released.
    pub fn len(&self) -> usize {
        kernel_only("Pipeline::len")
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        kernel_only("Pipeline::is_empty")
    }
}

/// A barrier in two halves, with work to do in between, which can also wait for copies.
///
/// [`arrive`](Self::arrive) and [`wait`](Self::wait) alternate, and copies start before the first; anything else
/// is a fault.
pub struct Barrier(());

impl Barrier {
    /// A barrier that nobody has arrived at. Like [`shared`](super::shared), it cannot be made inside a loop.
    pub fn new() -> Self {
        kernel_only("Barrier::new")
    }

    /// After a [`barrier`](super::barrier), starts to fill a shared array as [`TensorMap::load`] would. Touching
    /// it before the next [`wait`](Self::wait) is a data race, which the checker finds.
    pub fn load<S: BoxOf<T>, T, const A: usize>(
        &mut self,
        to: &mut S,
        map: &TensorMap<T, A>,
        origin: [usize; A],
    ) {
        kernel_only("Barrier::load")
    }

    /// Likewise with `from` and then zeros. It is a fault if `from` does not fit.
    pub fn copy<S: BoxOf<T>, T>(&mut self, to: &mut S, from: &[T]) {
        kernel_only("Barrier::copy")
    }

    /// Says that this work-item has done what the others will wait for, and goes on.
    pub fn arrive(&mut self) {
        kernel_only("Barrier::arrive")
    }

    /// Waits until all have arrived and the copies have landed. What any work-item stored before it arrived, all
    /// see after this.
    pub fn wait(&mut self) {
        kernel_only("Barrier::wait")
    }
}
