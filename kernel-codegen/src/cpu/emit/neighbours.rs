//! Finds the loads that are a constant distance apart, and so may share their work.

use kernel_ir::{Address, Kernel, ResourceId, Value};
use rustc_hash::FxHashMap;

use crate::analysis::Defs;

/// The loads whose indices differ only by constants.
pub struct Neighbours {
    defs: Defs,
    offsets: FxHashMap<(ResourceId, Value), Vec<i128>>,
}

impl Neighbours {
    pub fn of(kernel: &Kernel) -> Neighbours {
        let (defs, mut offsets) = (Defs::of(kernel), FxHashMap::<_, Vec<i128>>::default());
        kernel.body.walk(&mut |inst| {
            if let Some(at) = inst.op.as_load() {
                let (root, offset) = defs.offset(at.index);
                offsets.entry((at.resource, root)).or_default().push(offset);
            }
        });
        offsets.values_mut().for_each(|offsets| offsets.sort_unstable());
        Neighbours { defs, offsets }
    }

    /// Groups the neighbours of a load into runs of `columns` cells.
    pub fn run_of(&self, at: Address, columns: u32) -> Option<Run> {
        let (root, offset) = self.defs.offset(at.index);
        let offsets = self.offsets.get(&(at.resource, root))?;
        let behind = (offset - offsets[0]).rem_euclid(columns.into());
        let start = offset - behind;
        let [from, to] =
            [start, start + i128::from(columns)].map(|end| offsets.partition_point(|&at| at < end));
        Some(Run { key: (at.resource, root, start), behind: behind as u32, loads: (to - from) as u64 })
    }
}

/// Neighbours that lie close together.
pub struct Run {
    pub key: Key,
    /// How far the load is from the first column.
    pub behind: u32,
    pub loads: u64,
}

/// The resource, what the indices have in common, and the constant that gives the first column.
pub type Key = (ResourceId, Value, i128);
