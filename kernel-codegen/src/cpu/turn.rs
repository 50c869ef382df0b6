//! Swaps the x and y of a kernel whose x steps from one row of a buffer to the next, so that lanes run along the rows.

use kernel_ir::{Axis, Kernel, Op};

use crate::analysis::loops::coordinates;
use crate::analysis::{Footprint, knows_its_neighbours};
use crate::passes::{Optimisation, fired};

/// The lanes that the choice is made for.
const LANES: u32 = 16;
/// A flatter workgroup is no sign that the grid has rows enough to fill them.
const FEWEST_ROWS: u32 = 4;

/// Tells whether it did. Then the code must swap the grid's sizes, and the position in a fault.
pub fn turn(kernel: &mut Kernel) -> bool {
    if kernel.workgroup[1] < FEWEST_ROWS || knows_its_neighbours(kernel) || coordinates(&kernel.body) {
        return false;
    }
    let footprint = Footprint::of(kernel);
    if 2.0 * footprint.sectors([1, LANES]) >= footprint.sectors([LANES, 1]) {
        return false;
    }
    kernel.workgroup.swap(0, 1);
    kernel.body.walk_mut(&mut |inst| {
        if let Op::GlobalId(axis) | Op::LocalId(axis) | Op::WorkgroupId(axis) | Op::WorkgroupCount(axis) =
            &mut inst.op
        {
            *axis = [Axis::Y, Axis::X, Axis::Z][*axis as usize];
        }
    });
    fired(Optimisation::Turned);
    true
}
