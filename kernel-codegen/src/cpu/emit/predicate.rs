//! Runs a short `if` on loaded data without a branch, when work-items run one at a time.
//!
//! Such a branch is often mispredicted. Instead its stores always run, into a spare cell if they should not.

use kernel_ir::{Block, Inst, Op, Value};

use super::Emitter;
use super::shape::Shape;
use super::writer::emit;
use crate::passes::Optimisation;

/// The longest arm that costs less than a mispredicted branch.
const MOST_PREDICATED: usize = 8;

impl Emitter<'_> {
    /// Writes `if condition { arm }`, and tells whether it did.
    pub(super) fn predicate(&mut self, condition: Value, arm: &Block) -> bool {
        let is_store = |inst: &Inst| inst.op.as_store().is_some();
        let suits = |inst: &Inst| inst.op.is_pure() || is_store(inst) || matches!(inst.op, Op::Check { .. });
        let Shape::Scalar(truth) = self.shape(condition, 0) else { return false };
        let is_worthwhile = self.width == 1
            && self.inner_loops > 0
            && arm.insts.len() <= MOST_PREDICATED
            && arm.insts.iter().all(suits)
            && arm.insts.iter().any(is_store)
            && self.follows_data(condition, 4);
        if !is_worthwhile || truth.constant.is_some() {
            return false;
        }
        self.applied.push(Optimisation::StorePredicated);
        let outer = std::mem::replace(&mut self.masks, vec![Shape::Scalar(truth.clone())]);
        for inst in &arm.insts {
            let Some((address, value)) = inst.op.as_store() else {
                self.inst(inst);
                continue;
            };
            let access = self.access(address, self.kernel.ty(value), 0);
            let [index, value] =
                [self.lane(&access.index, kernel_ir::Type::U64), self.lane(&self.shape(value, 0), access.ty)];
            emit!(self, "store_if({},{},{value});", truth.text, access.cell(access.ty, &index));
        }
        self.masks = outer;
        true
    }

    pub(super) fn follows_data(&self, value: Value, depth: u32) -> bool {
        let Some(op) = self.definitions[value.index()].as_ref().filter(|_| depth > 0) else { return false };
        let mut follows = op.as_load().is_some();
        op.for_each_operand(|operand| follows = follows || self.follows_data(operand, depth - 1));
        follows
    }
}
