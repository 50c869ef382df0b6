//! Chooses which work-items of a workgroup share a wave, if the kernel cannot tell.
//!
//! A wave is mostly a piece of a row. Where x steps from one row of a buffer to the next, each lane then touches a
//! cache line of its own, and a narrower and taller patch of the workgroup touches far fewer.

use kernel_ir::BinaryOp::*;
use kernel_ir::{Axis, Builder, Kernel, Op, Type, Value, WAVE_SIZE};

use crate::analysis::{Footprint, knows_its_neighbours};
use crate::passes::rewrite::rewrite;
use crate::passes::trace::{Optimisation, fired};

/// The share of the sectors that a narrower patch must stay below.
const WORTHWHILE: f64 = 0.7;

/// Tells whether the waves changed their shape.
pub(super) fn shape_waves(kernel: &mut Kernel) -> bool {
    let [width, height, _] = kernel.workgroup;
    if height == 1 || tells_threads_apart(kernel) {
        return false;
    }
    let footprint = Footprint::of(kernel);
    let cost = |columns: u32| {
        // A wave that is too tall for the workgroup goes on in the next band.
        let rows = (WAVE_SIZE / columns).clamp(1, height);
        footprint.sectors([WAVE_SIZE / rows, rows])
    };
    let narrower =
        [16, 8, 4, 2, 1].into_iter().filter(|&columns| columns < width && width.is_multiple_of(columns));
    let best = narrower.min_by(|&a, &b| cost(a).total_cmp(&cost(b)));
    let Some(columns) = best.filter(|&columns| cost(columns) < WORTHWHILE * cost(width)) else {
        return false;
    };
    rewrite(kernel, |b, inst| {
        let (Op::LocalId(axis @ (Axis::X | Axis::Y)) | Op::GlobalId(axis @ (Axis::X | Axis::Y))) = inst.op
        else {
            return b.keep(inst);
        };
        let mut id = local_id(b, axis, columns);
        if inst.op == Op::GlobalId(axis) {
            // In a fast variant it fits.
            let workgroup = b.emit(Op::WorkgroupId(axis), Type::U32);
            let first = b.binary_int(Mul, workgroup, [width, height][axis as usize]);
            id = b.binary(Add, first, id);
        }
        b.define(Op::Cast(id), inst.results);
    });
    fired(Optimisation::WavesShaped);
    true
}

/// Whether it matters which thread runs which work-item. A fault or a print names the thread.
pub(super) fn tells_threads_apart(kernel: &Kernel) -> bool {
    knows_its_neighbours(kernel) || kernel.body.any(&|op| matches!(op, Op::Check { .. } | Op::Print { .. }))
}

/// A thread's local id when threads fill the workgroup in bands of `columns`, each from top to bottom.
fn local_id(b: &mut Builder, axis: Axis, columns: u32) -> Value {
    let [width, height, _] = b.kernel.workgroup;
    let [x, y] = [Axis::X, Axis::Y].map(|axis| b.emit(Op::LocalId(axis), Type::U32));
    let before = b.binary_int(Mul, y, width);
    let thread = b.binary(Add, before, x);
    if axis == Axis::Y {
        let row = b.binary_int(Div, thread, columns);
        return b.binary_int(Rem, row, height);
    }
    let (band, column) = (b.binary_int(Div, thread, columns * height), b.binary_int(Rem, thread, columns));
    let first = b.binary_int(Mul, band, columns);
    b.binary(Add, first, column)
}
