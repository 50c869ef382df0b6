//! Identities of selects.

use kernel_ir::BinaryOp::*;
use kernel_ir::{Op, Type, UnaryOp, Value};

use super::Folder;
use crate::analysis::Def;

impl Folder<'_> {
    /// What a select from an outer scope chose, if this scope knows; and else `value`. An `Option`'s payload is
    /// such a select.
    pub(super) fn chosen(&self, value: Value) -> Value {
        let Def::Select(condition, a, b) = self.def(value) else { return value };
        self.facts
            .range(condition)
            .as_point()
            .map_or(value, |truth| self.chosen(if truth == 0 { b } else { a }))
    }

    /// A simpler value for a select, if there is one.
    pub(super) fn select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        match self.facts.range(condition).as_point() {
            Some(0) => return Some(b),
            Some(_) => return Some(a),
            None if a == b => return Some(a),
            None => {}
        }
        let constants = (self.facts.defs.bits(a), self.facts.defs.bits(b));
        Some(match (self.def(condition), constants) {
            (_, (Some(1), _)) if ty == Type::Bool => self.binary(Or, condition, b),
            (_, (_, Some(0))) if ty == Type::Bool => self.binary(And, condition, a),
            (_, (Some(_), _) | (_, Some(_))) if ty == Type::Bool => {
                let opposite = self.not(condition);
                if constants.0.is_some() {
                    self.binary(And, opposite, b)
                } else {
                    self.binary(Or, opposite, a)
                }
            }
            (Def::Unary(UnaryOp::Not, opposite), _) => self.pure(Op::Select(opposite, b, a), ty),
            (Def::Binary(CmpLt | CmpLe, x, y), _) if ty.is_integer() && (x, y) == (a, b) => {
                self.binary(Min, a, b)
            }
            (Def::Binary(CmpLt | CmpLe, x, y), _) if ty.is_integer() && (x, y) == (b, a) => {
                self.binary(Max, a, b)
            }
            _ => return self.merge_choices(condition, a, b),
        })
    }

    /// A choice between two choices of the same two values is one choice, by a choice of conditions.
    fn merge_choices(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let (Def::Select(first, x, y), Def::Select(second, p, q)) = (self.def(a), self.def(b)) else {
            return None;
        };
        let second = match (p, q) {
            pair if pair == (x, y) => second,
            pair if pair == (y, x) => self.not(second),
            _ => return None,
        };
        let picks_x = match (self.inversion(first, x, y, 3), self.inversion(second, x, y, 3)) {
            (Some(first), Some(second)) => {
                let inverts = self.pure(Op::Select(condition, first, second), Type::Bool);
                let is_less = self.binary(CmpLt, x, y);
                self.binary(Xor, is_less, inverts)
            }
            _ => self.pure(Op::Select(condition, first, second), Type::Bool),
        };
        Some(self.pure(Op::Select(picks_x, x, y), self.ty(x)))
    }

    /// The `k` for which `test` is `(x < y) ^ k`, unless the integers are equal and no choice matters.
    fn inversion(&mut self, test: Value, x: Value, y: Value, depth: u32) -> Option<Value> {
        let depth = depth.checked_sub(1)?;
        match self.def(test) {
            Def::Binary(CmpLt | CmpLe, a, b)
                if self.ty(x).is_integer() && [(x, y), (y, x)].contains(&(a, b)) =>
            {
                Some(self.constant(Type::Bool, (a == y).into()))
            }
            Def::Unary(UnaryOp::Not, a) => self.inversion(a, x, y, depth).map(|inverts| self.not(inverts)),
            Def::Binary(Xor, a, b) => [(a, b), (b, a)].into_iter().find_map(|(test, other)| {
                self.inversion(test, x, y, depth).map(|inverts| self.binary(Xor, inverts, other))
            }),
            _ => None,
        }
    }
}
