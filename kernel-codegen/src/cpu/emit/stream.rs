//! Writes an output that is larger than any cache straight to memory, which saves reading it first.

use kernel_ir::{Address, Form, Kernel, ResourceId};

use super::Emitter;
use super::drift::Motion;
use super::memory::Access;
use super::shape::{Shape, vector_name};
use super::writer::emit;
use crate::passes::Optimisation;

/// The resources that only one instruction touches.
pub fn candidates(kernel: &Kernel) -> Vec<ResourceId> {
    let mut accesses = vec![0; kernel.resources.len()];
    kernel
        .body
        .walk(&mut |inst| inst.op.address().into_iter().for_each(|at| accesses[at.resource.index()] += 1));
    (0..accesses.len() as u32).map(ResourceId).filter(|id| accesses[id.index()] == 1).collect()
}

impl Emitter<'_> {
    /// Writes a store of whole vectors that follow each other in memory, and tells whether it was one.
    pub(super) fn stream(&mut self, access: &Access, at: Address, value: &Shape, copy: usize) -> bool {
        let (Shape::Affine(index), Some(bytes)) = (&access.index, &access.place.buffer_bytes) else {
            return false;
        };
        let [row, ..] = self.kernel.workgroup;
        let suits = matches!(self.form, Form::Avx512 | Form::Avx2)
            // Then nothing within the launch can miss a store that is still on its way.
            && !self.survey.coordinates
            && self.survey.streamed.contains(&at.resource)
            && access.mask.is_true()
            && access.ty.bytes() >= 4
            && index.counts_up()
            && index.is_fixed()
            && !self.cold
            && self.inner_loops == 0
            && self.program.is_straight()
            && (row == self.kernel.workgroup_volume() || self.strip.is_some());
        // Part of a cache line is far slower to stream than to store.
        if !suits || self.drift(at.index, Motion::Workgroup, copy).constant != Some(row.into()) {
            return false;
        }
        self.applied.push(Optimisation::Streamed);
        self.frame.streams = true;
        let is_large = self.hoist(format!("{bytes}>={}", self.survey.limits.fewest_streamed_bytes));
        let (start, value) =
            (self.chunk_start(access, index, 0, index.offsets[0]), self.bits(value, access.ty));
        emit!(self, "{}::stream_if({is_large},{start},{value});", vector_name(access.bits()));
        true
    }
}
