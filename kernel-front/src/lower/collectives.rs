//! Barriers, and the functions of `wave::` and `workgroup::`.

use kernel_ir::{BinaryOp, GroupOperation, Level, Op, Type, WAVE_SIZE};

use super::Lowerer;
use super::value::{Leaf, Leaves};
use crate::types::Ty;

impl Lowerer<'_> {
    pub(super) fn collective(
        &mut self,
        level: Level,
        name: &str,
        types: &[Ty],
        arguments: &[Leaves],
    ) -> Leaves {
        let leaf = |index: usize| arguments[index].first().unwrap_or(&Leaf::Undefined);
        let operand = |this: &mut Self, index, ty| {
            let ty = this.scalar_type(ty);
            this.value(leaf(index), ty)
        };
        let operation = match name {
            "barrier" => {
                self.ir().effect(Op::Barrier(level));
                return Vec::new();
            }
            "ballot" | "match_any" => {
                let value = operand(self, 0, types.first().copied().unwrap_or(Ty::BOOL));
                let op = if name == "ballot" { Op::Ballot(value) } else { Op::MatchAny(value) };
                return vec![Leaf::Value(self.ir().emit(op, Type::U32))];
            }
            "any" | "all" => {
                let (combine, value) =
                    (if name == "any" { BinaryOp::Or } else { BinaryOp::And }, operand(self, 0, Ty::BOOL));
                let op = Op::Collective { level, operation: GroupOperation::Reduce, combine, value };
                return vec![Leaf::Value(self.ir().emit(op, Type::Bool))];
            }
            "reduce" => GroupOperation::Reduce,
            "inclusive_scan" => GroupOperation::InclusiveScan,
            "exclusive_scan" => GroupOperation::ExclusiveScan,
            "clustered_reduce" => GroupOperation::ClusteredReduce(self.cluster_size(leaf(2))),
            "partitioned_reduce" => GroupOperation::PartitionedReduce(operand(self, 2, types[2])),
            "partitioned_inclusive_scan" => {
                GroupOperation::PartitionedInclusiveScan(operand(self, 2, types[2]))
            }
            "partitioned_exclusive_scan" => {
                GroupOperation::PartitionedExclusiveScan(operand(self, 2, types[2]))
            }
            _ => return self.exchange(level, name, types[0], &arguments[0], leaf(1)),
        };
        let combine = self.combining(types[1]);
        let (value, ty) = (operand(self, 1, types[0]), self.scalar_type(types[0]));
        let (builder, wide) = (self.ir(), if ty.is_half() { Type::F32 } else { ty });
        let value = builder.cast(value, wide);
        let combined = builder.emit(Op::Collective { level, operation, combine, value }, wide);
        vec![Leaf::Value(builder.cast(combined, ty))]
    }

    /// The op that `Sum`, `Min` or one of their like stands for.
    pub(super) fn combining(&self, operator: Ty) -> BinaryOp {
        match self.program.builtin_name(operator) {
            "Product" => BinaryOp::Mul,
            "Min" => BinaryOp::Min,
            "Max" => BinaryOp::Max,
            "And" => BinaryOp::And,
            "Or" => BinaryOp::Or,
            "Xor" => BinaryOp::Xor,
            _ => BinaryOp::Add,
        }
    }

    fn cluster_size(&mut self, size: &Leaf) -> u32 {
        let size = self.fixed(size, "a cluster's size").unwrap_or(1);
        if !u64::from(WAVE_SIZE).is_multiple_of(size) {
            self.refuse(&format!("a cluster cannot have {size} lanes"), "its size is 1, 2, 4, 8, 16 or 32");
        }
        size as u32
    }

    /// A broadcast or a shuffle, of each scalar of a value.
    fn exchange(&mut self, level: Level, name: &str, ty: Ty, value: &[Leaf], operand: &Leaf) -> Leaves {
        let layout = self.program.layout(ty);
        if layout.has_references || layout.is_large() {
            let help = "send an index, or put the value in shared memory";
            self.refuse("references and values of more than 64 numbers cannot go to another work-item", help);
            return Vec::new();
        }
        let wave_size = Leaf::size(WAVE_SIZE.into());
        let source = match name {
            "broadcast" | "shuffle" => operand.clone(),
            _ => {
                let own = self.position("lane_id").remove(0);
                let op = if name == "shuffle_xor" {
                    BinaryOp::Xor
                } else if name == "shuffle_up" {
                    BinaryOp::Sub
                } else {
                    BinaryOp::Add
                };
                // A distance that leaves the wave must not wrap round into it.
                let distance = self.size_op(BinaryOp::Min, operand, &wave_size);
                self.size_op(op, &own, &distance)
            }
        };
        if name == "broadcast" {
            self.check_source(level, &source);
        }
        let source = self.value(&source, Type::U64);
        let scalars = value.iter().zip(self.scalar_types(ty)).map(|(leaf, ty)| {
            let (value, sent) = (self.value(leaf, ty), if ty == Type::Bool { Type::U32 } else { ty });
            let builder = self.ir();
            let value = builder.cast(value, sent);
            let op = if name == "broadcast" {
                Op::Broadcast { level, value, from: source }
            } else {
                Op::Shuffle { value, lane: source }
            };
            let received = builder.emit(op, sent);
            Leaf::Value(if ty == Type::Bool {
                builder.binary_int(BinaryOp::CmpNe, received, 0)
            } else {
                received
            })
        });
        scalars.collect()
    }

    /// Faults unless the wave or workgroup has a work-item `from`.
    fn check_source(&mut self, level: Level, from: &Leaf) {
        let (volume, full) = (u64::from(self.builder.kernel.workgroup_volume()), u64::from(WAVE_SIZE));
        let size = match level {
            Level::Workgroup => Leaf::size(volume),
            Level::Wave if volume.is_multiple_of(full) => Leaf::size(full),
            Level::Wave => {
                let wave = self.position("wave_id").remove(0);
                let left = self.multiply_add(&wave, &Leaf::size(full.wrapping_neg()), &Leaf::size(volume));
                self.size_op(BinaryOp::Min, &left, &Leaf::size(full))
            }
        };
        let exists = self.size_op(BinaryOp::CmpLt, from, &size);
        if exists.known() != Some(1) {
            let (exists, arguments) =
                (self.value(&exists, Type::Bool), [&size, from].map(|leaf| self.value(leaf, Type::U64)));
            self.ir().check(
                exists,
                "broadcast out of bounds: the group has {} work-items but the source is {}",
                &arguments,
            );
        }
    }
}
