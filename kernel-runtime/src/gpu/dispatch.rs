//! Turns a launch into the launches of the hardware, for the drivers and the emulator alike.

use kernel_ir::plan::LaunchPlan;

use crate::backend::Launch;
use crate::grid::Shape;

/// One launch of the hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dispatch {
    /// The variant's position in the plan.
    pub variant: usize,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    /// For the header.
    pub first_workgroup: [u64; 3],
}

/// The blocks of one dispatch along y and z, on both vendors' hardware.
const MOST_ROWS: u64 = 65_535;
/// The blocks of one dispatch in all. After a fault the rest of a dispatch still starts, and this many blocks
/// that end at once take some tens of milliseconds.
pub(crate) const MOST_BLOCKS: u64 = 1 << 26;

/// The dispatches that run a launch, in the order of their workgroups.
pub(crate) fn dispatches(plan: &LaunchPlan, launch: &Launch) -> impl Iterator<Item = Dispatch> + use<> {
    let Shape { count, first } = launch.shape;
    let (variant, chosen) = plan.choose(launch.block.bytes());
    let blocks = chosen.blocks(count);
    // Only the general variant adds `first_workgroup` to its ids.
    let (variant, blocks) = if first == [0; 3] && largest_piece(blocks, chosen.threads) == blocks {
        (variant, blocks)
    } else {
        (plan.variants.len() - 1, [0, 1, 2].map(|axis| count[axis] - first[axis]))
    };
    let kernel_ir::plan::Launch { threads, shared_bytes, cluster, .. } = plan.variants[variant];
    let (piece, cluster) = (largest_piece(blocks, threads), cluster.unwrap_or([1; 3]).map(u64::from));
    pieces(blocks, [0, 1, 2].map(|axis| (piece[axis] / cluster[axis]).max(1) * cluster[axis])).map(
        move |(start, blocks)| {
            let first_workgroup = [0, 1, 2].map(|axis| first[axis] + start[axis]);
            Dispatch { variant, blocks, threads, shared_bytes, first_workgroup }
        },
    )
}

/// The largest box of a grid that the hardware takes. It has several rows or planes only if they are whole,
/// so that workgroups start in order.
fn largest_piece(blocks: [u64; 3], threads: [u32; 3]) -> [u64; 3] {
    // HIP counts the threads along an axis in 32 bits.
    let x = blocks[0].min(MOST_BLOCKS).min(u64::from(u32::MAX / threads[0]));
    let y = if x == blocks[0] { blocks[1].min(MOST_ROWS).min(MOST_BLOCKS / x) } else { 1 };
    let z = if [x, y] == blocks[..2] { blocks[2].min(MOST_ROWS).min(MOST_BLOCKS / (x * y)) } else { 1 };
    [x, y, z]
}

/// The start and size of each box that tiles a grid.
fn pieces(blocks: [u64; 3], piece: [u64; 3]) -> impl Iterator<Item = ([u64; 3], [u32; 3])> {
    let count = [0, 1, 2].map(|axis| blocks[axis].div_ceil(piece[axis]));
    (0..count.iter().product()).map(move |index| {
        let position = kernel_ir::abi::workgroup_id(index, count);
        let start = [0, 1, 2].map(|axis| position[axis] * piece[axis]);
        (start, [0, 1, 2].map(|axis| piece[axis].min(blocks[axis] - start[axis]) as u32))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_a_grid_in_order_within_the_limits() {
        let grids =
            [[1, 1, 1], [1 << 33, 1, 1], [3, 200_000, 2], [2, 2, 70_000], [5_000_000, 3, 2], [9000, 9000, 3]];
        for (blocks, threads) in
            grids.into_iter().flat_map(|blocks| [(blocks, [1; 3]), (blocks, [1024, 1, 1])])
        {
            let mut covered = 0;
            for ([x, y, z], size) in pieces(blocks, largest_piece(blocks, threads)) {
                assert_eq!((z * blocks[1] + y) * blocks[0] + x, covered, "{blocks:?}");
                assert!(size[0].checked_mul(threads[0]).is_some() && size[1] < 65_536 && size[2] < 65_536);
                covered += size.map(u64::from).iter().product::<u64>();
            }
            assert_eq!(covered, blocks.iter().product());
        }
    }
}
