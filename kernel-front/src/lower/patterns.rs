//! Matching patterns and binding their variables.

use kernel_ir::{BinaryOp, Type};

use super::Lowerer;
use super::flow::Flow;
use super::memory::Place;
use super::storage::Home;
use super::value::{Leaf, Leaves};
use crate::tree::{Binding, Expr, Pattern, PatternKind};
use crate::types::{Head, Ty};

impl Lowerer<'_> {
    /// Binds a pattern that cannot fail to a value.
    pub(super) fn bind(&mut self, pattern: &Pattern, value: Leaves) {
        self.at(pattern.site);
        match &pattern.kind {
            PatternKind::Wild => {}
            PatternKind::Bind(binding, None) if !binding.by_reference => {
                self.name_shared_memory(&value, binding);
                let place = self.define(value, pattern.ty, variable_name(binding), binding.is_mutable);
                self.call.variables.insert(binding.id, place.pointer);
            }
            _ => {
                let place = self.define(value, pattern.ty, "", true);
                self.matches(pattern, &place);
            }
        }
    }

    /// Shared memory is called after the first variable that refers to it.
    fn name_shared_memory(&mut self, value: &[Leaf], binding: &Binding) {
        let [Leaf::Pointer(pointer), ..] = value else { return };
        let Some(storage) = pointer.fixed().map(|id| self.storage(id)) else { return };
        if matches!(storage.home, Home::Shared | Home::Stages) && storage.name.is_empty() {
            storage.name.clone_from(&binding.name);
        }
    }

    /// The place that patterns are matched against. A scalar is loaded once, unless one of them borrows it.
    pub(super) fn scrutinee<'t>(
        &mut self,
        value: &Expr,
        mut patterns: impl Iterator<Item = &'t Pattern>,
    ) -> Flow<Place> {
        let is_borrow = |pattern: &Pattern| matches!(&pattern.kind, PatternKind::Bind(binding, _) if binding.by_reference);
        let is_borrowed = patterns.any(|pattern| pattern.any(&mut { is_borrow }));
        if is_borrowed || !matches!(self.program.types.head(value.ty), Head::Scalar(_)) {
            return self.place(value, is_borrowed && !value.is_place());
        }
        let leaves = self.expr(value)?;
        Ok(self.define(leaves, value.ty, "", true))
    }

    /// Brings a pattern's variables into scope, without values.
    pub(super) fn declare_variables(&mut self, pattern: &Pattern) {
        pattern.any(&mut |pattern| {
            if let PatternKind::Bind(binding, _) = &pattern.kind
                && !self.call.variables.contains_key(&binding.id)
            {
                let (key, ty) = (self.key(), self.bound_type(binding, pattern.ty));
                self.at(pattern.site);
                let place = self.declare(key, ty, variable_name(binding));
                self.call.variables.insert(binding.id, place.pointer);
            }
            false
        });
    }

    fn bound_type(&mut self, binding: &Binding, matched: Ty) -> Ty {
        if binding.by_reference { self.program.types.reference(matched) } else { matched }
    }

    /// Whether `place` matches. If so, the pattern's variables have their values.
    pub(super) fn matches(&mut self, pattern: &Pattern, place: &Place) -> Leaf {
        self.declare_variables(pattern);
        self.test(pattern, place)
    }

    fn test(&mut self, pattern: &Pattern, place: &Place) -> Leaf {
        self.at(pattern.site);
        match &pattern.kind {
            PatternKind::Wild => Leaf::TRUE,
            PatternKind::Bind(binding, inner) => {
                let value = if binding.by_reference { place.clone().reference() } else { self.read(place) };
                self.name_shared_memory(&value, binding);
                let variable = Place::new(
                    self.call.variables[&binding.id].clone(),
                    self.bound_type(binding, pattern.ty),
                );
                self.write(&variable, &value);
                inner.as_ref().map_or(Leaf::TRUE, |inner| self.test(inner, place))
            }
            PatternKind::Deref(inner) => {
                let target = self.follow(place);
                self.test(inner, &target)
            }
            PatternKind::Fields(fields) => fields.iter().fold(Leaf::TRUE, |all, (index, field)| {
                let part = self.field(place, *index);
                let holds = self.test(field, &part);
                self.both(&all, &holds)
            }),
            PatternKind::Optional(content) => self.optional(content.as_deref(), place),
            PatternKind::Elements { first, rest, last } => self.elements(first, rest.as_deref(), last, place),
            PatternKind::Compare(tests) => tests.iter().fold(Leaf::TRUE, |all, (operator, constant)| {
                let Ok(other) = self.place(constant, false) else { return all };
                self.at(pattern.site);
                let holds = match self.program.discriminants(place.ty) {
                    // A variant is matched by its tag, whatever the enum's `PartialEq` says.
                    Some(discriminants) => {
                        let (a, b) = (self.read_scalar(place), self.read_scalar(&other));
                        self.op(BinaryOp::CmpEq, discriminants.tag, &a, &b)
                    }
                    None => self.compare(*operator, place, &other),
                };
                self.both(&all, &holds)
            }),
            PatternKind::Or(cases) => self.any_of(cases, place),
        }
    }

    /// `condition && test()`.
    fn provided(&mut self, condition: &Leaf, test: impl FnOnce(&mut Self) -> Leaf) -> Leaf {
        let holds = self.branch(condition, |this| Ok(vec![test(this)]), |_| Ok(vec![Leaf::FALSE]));
        holds.unwrap_or_default().pop().unwrap_or(Leaf::FALSE)
    }

    fn optional(&mut self, content: Option<&Pattern>, place: &Place) -> Leaf {
        let (tag, value) = (self.field(place, 0), self.field(place, 1));
        let is_some = self.read_scalar(&tag);
        let Some(content) = content else { return self.not(&is_some, Type::Bool) };
        // The content of a `None` may be copied, but a reference in it must not be followed.
        let follows = |pattern: &Pattern| matches!(pattern.kind, PatternKind::Deref(_));
        if content.any(&mut { follows }) || self.program.layout(content.ty).is_large() {
            return self.provided(&is_some, |this| this.test(content, &value));
        }
        let holds = self.test(content, &value);
        self.both(&is_some, &holds)
    }

    fn elements(
        &mut self,
        first: &[Pattern],
        rest: Option<&Pattern>,
        last: &[Pattern],
        place: &Place,
    ) -> Leaf {
        let (len, count) = (self.len(place), Leaf::size((first.len() + last.len()) as u64));
        let test = |this: &mut Self| {
            let mut all = Leaf::TRUE;
            for (index, pattern) in first.iter().chain(last).enumerate() {
                let from_end = Leaf::size((first.len() + last.len() - index) as u64);
                let index = if index < first.len() {
                    Leaf::size(index as u64)
                } else {
                    this.size_op(BinaryOp::Sub, &len, &from_end)
                };
                let element = this.element(place, &index);
                let holds = this.test(pattern, &element);
                all = this.both(&all, &holds);
            }
            if let Some(rest) = rest {
                let len = place.len.as_ref().map(|len| this.size_op(BinaryOp::Sub, len, &count));
                let pointer = this.element(place, &Leaf::size(first.len() as u64)).pointer;
                this.test(rest, &Place { pointer, len, ty: rest.ty });
            }
            all
        };
        if place.len.is_none() {
            return test(self);
        }
        let fits = self.size_op(if rest.is_some() { BinaryOp::CmpLe } else { BinaryOp::CmpEq }, &count, &len);
        self.provided(&fits, test)
    }

    fn any_of(&mut self, cases: &[Pattern], place: &Place) -> Leaf {
        let binds = cases[0].any(&mut |pattern| matches!(pattern.kind, PatternKind::Bind(..)));
        let first = self.test(&cases[0], place);
        cases[1..].iter().fold(first, |any, case| {
            // A later alternative must not overwrite the variables of an earlier one that matched.
            let holds = if binds {
                let is_open = self.not(&any, Type::Bool);
                self.provided(&is_open, |this| this.test(case, place))
            } else {
                self.test(case, place)
            };
            self.op(BinaryOp::Or, Type::Bool, &any, &holds)
        })
    }
}

/// The compiler's own variables have no name, but are no temporaries either.
fn variable_name(binding: &Binding) -> &str {
    if binding.name.is_empty() { "value" } else { &binding.name }
}
