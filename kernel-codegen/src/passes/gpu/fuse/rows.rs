//! Lets a thread run neighbouring rows of the grid, in place of one row of each workgroup.
//!
//! The rows of a stencil then share most of their loads. Only a kernel that knows its place by global ids alone can
//! be run so.

use kernel_ir::{Axis, Block, Kernel, Op, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Number, Numbering};
use crate::passes::gpu::waves::tells_threads_apart;
use crate::passes::trace::{Optimisation, fired};

const ROW: Op = Op::GlobalId(Axis::Y);

/// For each value, whether the row above computes it too; `None` if no load is shared so, or rows cannot move.
pub(super) fn shared_values(kernel: &Kernel) -> Option<Vec<bool>> {
    let knows_workgroup = |op: &Op| matches!(op, Op::LocalId(Axis::Y) | Op::WorkgroupId(Axis::Y));
    if !kernel.body.any(&|op| *op == ROW) || kernel.body.any(&knows_workgroup) || tells_threads_apart(kernel)
    {
        return None;
    }
    let mut numbering = Numbering::default();
    let [above, own] = [0, 1].map(|rows| numbering.of_values(kernel, &ROW, rows));
    let (mut is_shared, mut shares_load) = (vec![false; kernel.types.len()], false);
    // Only what is in one block runs together.
    let mut visit = |block: &Block| {
        let results = || {
            block.insts.iter().flat_map(|inst| inst.results.iter().map(move |result| (inst, result.index())))
        };
        let known: FxHashSet<Number> = results().filter_map(|(_, result)| above[result]).collect();
        for (inst, result) in results() {
            is_shared[result] = own[result].is_some_and(|number| known.contains(&number));
            shares_load |= is_shared[result] && own[result] != above[result] && inst.op.as_load().is_some();
        }
    };
    visit(&kernel.body);
    kernel.body.walk(&mut |inst| inst.op.blocks().for_each(&mut visit));
    shares_load.then_some(is_shared)
}

/// Makes equal words of the fused kernel one value, so that folding finds the loads that they share.
pub(super) fn share_words(kernel: &mut Kernel) {
    fn share(block: &mut Block, words: &[Option<Number>], visible: &mut FxHashMap<Number, Value>) {
        let mut added = Vec::new();
        for inst in &mut block.insts {
            inst.op.blocks_mut().for_each(|nested| share(nested, words, visible));
            let Some(number) = inst.results.first().and_then(|result| words[result.index()]) else {
                continue;
            };
            match visible.get(&number) {
                Some(&earlier) => inst.op = Op::Cast(earlier),
                None => {
                    visible.insert(number, inst.result());
                    added.push(number);
                }
            }
        }
        added.iter().for_each(|number| _ = visible.remove(number));
    }
    let mut words = Numbering::default().of_values(kernel, &ROW, 0);
    for (number, ty) in words.iter_mut().zip(&kernel.types) {
        number.take_if(|_| !matches!(ty, Type::U32 | Type::I32));
    }
    share(&mut kernel.body, &words, &mut FxHashMap::default());
    fired(Optimisation::RowsShared);
}
