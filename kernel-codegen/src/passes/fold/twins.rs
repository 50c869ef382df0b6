//! Finds a branch that repeats an earlier one, as the range reductions of `x.sin()` and `x.cos()` do.

use kernel_ir::{Block, Op, Value};
use rustc_hash::FxHashMap;

use super::{Folder, Optimisation, fired};

impl Folder<'_> {
    /// The results of an earlier `If` of this scope that does the same as these arms, if those only compute.
    pub(super) fn twin_results(&self, condition: Value, arms: [&Block; 2]) -> Option<Vec<Value>> {
        let &(serial, position) = self.branches.get(&condition)?;
        let earlier = &self.scopes.iter().rfind(|scope| scope.serial == serial)?.insts[position];
        let acts =
            |op: &Op| !(op.is_pure() || matches!(op, Op::If { .. } | Op::Check { .. } | Op::LoadConstant(_)));
        let mut twins = FxHashMap::default();
        let is_twin = earlier
            .op
            .blocks()
            .zip(arms)
            .all(|(old, new)| !new.any(&acts) && self.is_same(old, new, &mut twins));
        is_twin.then(|| {
            fired(Optimisation::BranchShared);
            earlier.results.clone()
        })
    }

    /// Whether two blocks without loops differ only in the values that they define. `twins` maps those from new to old.
    fn is_same(&self, old: &Block, new: &Block, twins: &mut FxHashMap<Value, Value>) -> bool {
        let twin = |twins: &FxHashMap<Value, Value>, value: &Value| *twins.get(value).unwrap_or(value);
        old.insts.len() == new.insts.len()
            && old.insts.iter().zip(&new.insts).all(|(old, new)| {
                twins.extend(new.results.iter().copied().zip(old.results.iter().copied()));
                match (&old.op, &new.op) {
                    (Op::If { condition: first, .. }, Op::If { condition: second, .. }) => {
                        *first == twin(twins, second)
                            && old
                                .op
                                .blocks()
                                .zip(new.op.blocks())
                                .all(|(old, new)| self.is_same(old, new, twins))
                    }
                    _ => {
                        let mut op = new.op.clone();
                        op.for_each_operand_mut(|value| *value = twin(twins, value));
                        op == old.op
                            && old
                                .results
                                .iter()
                                .zip(&new.results)
                                .all(|(&old, &new)| self.ty(old) == self.ty(new))
                    }
                }
            })
            && old.yields.iter().copied().eq(new.yields.iter().map(|value| twin(twins, value)))
    }
}
