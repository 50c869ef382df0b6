//! Branches: real ones where the vectors in flight agree, and masks where they may not.

use kernel_ir::BinaryOp::And;
use kernel_ir::{Block, Op, Value};

use super::Emitter;
use super::shape::{Mask, Scalar, Shape, both};
use super::writer::{Text, emit, tuple};
use crate::analysis::loops::is_loop;
use crate::cpu::program::Region;
use crate::passes::Optimisation;

/// A branch up to this size gets extra copies without masks, for when all lanes go one way.
const MOST_VERSIONED: usize = 64;

/// A block of a stretch, or a region between stretches.
pub trait Body {
    fn params(&self) -> &[Value];
    fn yields(&self) -> &[Value];
    fn emit(&self, emitter: &mut Emitter);
}

impl Body for Block {
    fn params(&self) -> &[Value] {
        &self.params
    }

    fn yields(&self) -> &[Value] {
        &self.yields
    }

    fn emit(&self, emitter: &mut Emitter) {
        emitter.statements(&self.insts);
    }
}

impl Body for Region {
    fn params(&self) -> &[Value] {
        &self.params
    }

    fn yields(&self) -> &[Value] {
        &self.yields
    }

    fn emit(&self, emitter: &mut Emitter) {
        emitter.statements(&self.steps);
    }
}

/// How a loop carries a value. A loop is written with the cheapest way first, and again if that was wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Carry {
    /// One scalar for all the vectors in flight.
    #[default]
    Shared,
    /// A scalar for each.
    Scalars,
    Vectors,
}

pub(super) fn carry_of(shapes: &[Shape]) -> Carry {
    match shapes.iter().all(|shape| shape.scalar().is_some()) {
        true if shapes.iter().all(|shape| *shape == shapes[0]) => Carry::Shared,
        true => Carry::Scalars,
        false => Carry::Vectors,
    }
}

impl Emitter<'_> {
    /// Writes a body under `masks`, and returns its statements and the shapes of its yields.
    fn under(&mut self, masks: Vec<Shape>, body: &impl Body) -> (String, Vec<Vec<Shape>>) {
        let outer = std::mem::replace(&mut self.masks, masks);
        self.out.open();
        body.emit(self);
        self.masks = outer;
        (self.out.close(), body.yields().iter().map(|&value| self.shapes_of(value)).collect())
    }

    /// The expressions that carry `shapes` as `value` is carried.
    pub(super) fn carried(&mut self, value: Value, shapes: &[Shape], carry: Carry) -> Vec<String> {
        let (ty, lanes) = (self.kernel.ty(value), self.lanes(value));
        let text = |shape: &Shape| match shape {
            Shape::Scalar(scalar) if carry < Carry::Vectors => scalar.text.to_string(),
            _ => self.vector(shape, ty, lanes),
        };
        shapes[..if carry == Carry::Shared { 1 } else { shapes.len() }].iter().map(text).collect()
    }

    /// Declares the variables of `value`, for the caller to assign.
    pub(super) fn variables(&mut self, value: Value, carry: Carry) -> Vec<Text> {
        let count = if carry == Carry::Shared { 1 } else { self.masks.len() };
        let names: Vec<Text> = (0..count).map(|_| self.out.declare()).collect();
        let lanes = self.lanes(value);
        let shape = |name: &Text| match carry {
            Carry::Vectors => Shape::opaque(name.clone(), lanes),
            _ => Shape::Scalar(Scalar::named(name.clone())),
        };
        self.define(value, names.iter().map(shape).collect());
        names
    }

    /// A condition that holds if any lane of any of `masks` is set; `None` if that is known.
    pub(super) fn any(&mut self, masks: &[Shape]) -> Option<String> {
        let (mut scalars, mut union) = (Vec::new(), None);
        for mask in masks.iter().filter(|mask| !mask.is_false()) {
            match mask {
                Shape::Scalar(scalar) if scalar.constant.is_none() => scalars.push(scalar.text.to_string()),
                Shape::Mask(mask) if mask.constant.is_none() => {
                    union = Some(
                        union.map_or(mask.text.to_string(), |rest| format!("Mask::or({rest},{})", mask.text)),
                    );
                }
                _ => return None,
            }
        }
        scalars.extend(union.map(|union| format!("Mask::any({union})")));
        Some(if scalars.is_empty() { "false".into() } else { format!("({})", scalars.join("||")) })
    }

    /// The current masks, restricted to `conditions`.
    pub(super) fn restricted(&mut self, conditions: &[Shape]) -> Vec<Shape> {
        let masks = self.masks.clone();
        let restrict = |(mask, condition): (Shape, &Shape)| match self.logic(And, &mask, condition) {
            Shape::Mask(mut both) if both.constant.is_none() => {
                let shortcut = condition.always(true).filter(|_| !self.cold && condition.scalar().is_none());
                both.text = match shortcut {
                    Some(all) => format!("if {all}{{{}}}else{{{}}}", self.mask(&mask), both.text).into(),
                    None => both.text,
                };
                Shape::Mask(Mask { text: self.out.bind(both.text.clone()), ..both })
            }
            shape => shape,
        };
        masks.into_iter().zip(conditions).map(restrict).collect()
    }

    pub(super) fn branch(&mut self, condition: Value, then: &Block, otherwise: &Block, results: &[Value]) {
        let conditions = self.shapes_of(condition);
        if carry_of(&conditions) == Carry::Shared {
            if results.is_empty() && otherwise.insts.is_empty() && self.predicate(condition, then) {
                return;
            }
            return self.uniform_branch(condition, then, otherwise, results);
        }
        self.count(true);
        let is_small = then.size() + otherwise.size() <= MOST_VERSIONED
            && !then.any(&is_loop)
            && !otherwise.any(&is_loop);
        let mut text = String::new();
        for (truth, arm) in [(true, then), (false, otherwise)] {
            let hints =
                conditions.iter().map(|condition| condition.always(truth)).collect::<Option<Vec<_>>>();
            let Some(hints) = hints.filter(|_| !self.cold && (is_small || arm.insts.is_empty())) else {
                continue;
            };
            self.applied.push(Optimisation::BranchVersioned);
            // The copy sheds the masks that it is under as well, if they too have shortcuts.
            let outer = self.masks.iter().map(|mask| mask.always(true)).collect::<Option<Vec<_>>>();
            let outer = outer.filter(|_| !arm.insts.is_empty() && !self.masks.iter().all(Shape::is_true));
            let masks =
                if outer.is_some() { vec![Shape::truth(true); self.masks.len()] } else { self.masks.clone() };
            let hints = hints.iter().chain(outer.iter().flatten());
            let hint = hints.fold(None, |all, hint| both(all.as_ref(), Some(hint))).unwrap_or_default();
            let (statements, yields) = self.under(masks, arm);
            text += &format!("if {hint}{{{statements}{}}}else ", self.as_vectors(results, &yields));
        }
        // What is left of a small branch is rare, and counts for nothing.
        let (cold, cost) = (self.cold, self.cost);
        self.cold |= is_small && !text.is_empty();
        self.out.open();
        let yields = self.masked_branch(&conditions, then, otherwise, results);
        text += &format!("{{{}{}}}", self.out.close(), self.as_vectors(results, &yields));
        if std::mem::replace(&mut self.cold, cold) && !cold && !otherwise.insts.is_empty() {
            self.cost = cost;
        }
        let names =
            results.iter().flat_map(|&result| self.variables(result, Carry::Vectors)).collect::<Vec<_>>();
        emit!(self, "{}={text};", tuple(names));
    }

    fn as_vectors(&mut self, results: &[Value], yields: &[Vec<Shape>]) -> String {
        let texts = results
            .iter()
            .zip(yields)
            .flat_map(|(&result, shapes)| self.carried(result, shapes, Carry::Vectors));
        tuple(texts.collect::<Vec<_>>())
    }

    /// Whether `op` accesses shared memory at an index that is known to be affine, which needs no active lane.
    fn is_own_pattern(&self, op: &Op, arm: &Block) -> bool {
        let (Op::LoadGroup(at) | Op::StoreGroup(at, _)) = op else { return false };
        let is_outside = !arm.insts.iter().any(|inst| inst.results.contains(&at.index));
        is_outside && self.shapes[at.index.index()].iter().all(|shape| matches!(shape, Shape::Affine(_)))
    }

    /// Runs each arm that has an active lane, and blends its yields over those before.
    fn masked_branch(
        &mut self,
        conditions: &[Shape],
        then: &Block,
        otherwise: &Block,
        results: &[Value],
    ) -> Vec<Vec<Shape>> {
        let opposites: Vec<Shape> = conditions.iter().map(|condition| self.not(condition)).collect();
        let mut arms = [(then, conditions), (otherwise, &opposites)];
        if otherwise.insts.is_empty() {
            arms.reverse();
        }
        let mut merged: Option<Vec<Vec<Shape>>> = None;
        for (arm, conditions) in arms {
            let masks = if arm.insts.is_empty() { conditions.to_vec() } else { self.restricted(conditions) };
            // A test of a mask that follows the data is often mispredicted, which costs more than a short arm.
            let follows_data =
                masks.iter().all(|mask| matches!(mask, Shape::Mask(Mask { none: None, constant: None, .. })));
            let is_harmless = |op: &Op| op.is_pure() || follows_data && self.is_own_pattern(op, arm);
            let is_cheap = arm.insts.len() <= 8 && arm.insts.iter().all(|inst| is_harmless(&inst.op));
            let guard = if is_cheap { None } else { self.any(&masks) };
            if guard.is_some() {
                self.out.open();
            }
            let outer = std::mem::replace(&mut self.masks, masks);
            arm.emit(self);
            self.masks = outer;
            let mut yields: Vec<Vec<Shape>> = arm.yields.iter().map(|&value| self.shapes_of(value)).collect();
            for (slot, earlier) in merged.iter().flatten().enumerate() {
                let (ty, lanes) = (self.kernel.ty(results[slot]), self.lanes(results[slot]));
                for (copy, condition) in conditions.iter().enumerate() {
                    yields[slot][copy] =
                        self.select(condition, &yields[slot][copy], &earlier[copy], ty, lanes);
                }
            }
            if let Some(guard) = guard {
                let (statements, taken) = (self.out.close(), self.as_vectors(results, &yields));
                let blank = |&result: &Value| vec![Shape::int(self.kernel.ty(result), 0); conditions.len()];
                let earlier = merged.unwrap_or_else(|| results.iter().map(blank).collect());
                let skipped = self.as_vectors(results, &earlier);
                let names: Vec<Text> =
                    results.iter().flat_map(|&result| self.variables(result, Carry::Vectors)).collect();
                emit!(self, "{}=if {guard}{{{statements}{taken}}}else{{{skipped}}};", tuple(names));
                yields = results.iter().map(|&result| self.shapes_of(result)).collect();
            }
            merged = Some(yields);
        }
        merged.unwrap_or_default()
    }

    pub(super) fn uniform_branch<B: Body>(
        &mut self,
        condition: Value,
        then: &B,
        otherwise: &B,
        results: &[Value],
    ) {
        let condition = self.shape(condition, 0);
        if let Some(truth) = condition.constant() {
            let arm = if truth != 0 { then } else { otherwise };
            arm.emit(self);
            return results
                .iter()
                .zip(arm.yields())
                .for_each(|(&result, &value)| self.define(result, self.shapes_of(value)));
        }
        let [(then, first), (otherwise, second)] =
            [then, otherwise].map(|arm| self.under(self.masks.clone(), arm));
        let (mut names, mut from_then, mut from_otherwise) = (Vec::new(), Vec::new(), Vec::new());
        for (slot, &result) in results.iter().enumerate() {
            let carries = [carry_of(&first[slot]), carry_of(&second[slot])];
            let carry = if carries[0] > carries[1] { carries[0] } else { carries[1] };
            from_then.extend(self.carried(result, &first[slot], carry));
            from_otherwise.extend(self.carried(result, &second[slot], carry));
            names.extend(self.variables(result, carry));
        }
        let (names, from_then, from_otherwise) = (tuple(names), tuple(from_then), tuple(from_otherwise));
        let condition = condition.always(true).unwrap_or_default();
        emit!(self, "{names}=if {condition}{{{then}{from_then}}}else{{{otherwise}{from_otherwise}}};");
    }
}
