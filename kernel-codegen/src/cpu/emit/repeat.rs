//! Loops: real ones where the vectors in flight agree, and masked ones where they may not.

use kernel_ir::{Type, Value};

use super::Emitter;
use super::control::{Body, Carry, carry_of};
use super::shape::{Shape, vector_name};
use super::writer::{Text, emit, tuple};

impl Emitter<'_> {
    pub(super) fn repeat<B: Body>(&mut self, init: &[Value], header: &B, body: &B, results: &[Value]) {
        for (&param, &value) in header.params().iter().zip(init) {
            self.demote(param, carry_of(&self.shapes_of(value)));
        }
        let cost = self.cost;
        let (text, outcome) = loop {
            self.cost = cost;
            self.out.open();
            let outcome = self.try_repeat(init, header, body, results);
            let text = self.out.close();
            if let Some(outcome) = outcome {
                break (text, outcome);
            }
        };
        let names: Vec<Text> =
            results.iter().zip(outcome).flat_map(|(&result, carry)| self.variables(result, carry)).collect();
        emit!(self, "{}={{{text}}};", tuple(names));
    }

    /// Notes that `value` needs at least `carry`, and tells whether that is news.
    fn demote(&mut self, value: Value, carry: Carry) -> bool {
        let known = self.carries.entry(value).or_default();
        let news = carry > *known;
        if news {
            *known = carry;
        }
        news
    }

    fn carry(&self, value: Value) -> Carry {
        self.carries.get(&value).copied().unwrap_or_default()
    }

    /// The same shapes, with any masks kept from LLVM's attempts to pack them.
    fn apart(&mut self, shapes: &[Shape]) -> Vec<Shape> {
        let apart = |shape: &Shape| match shape {
            Shape::Mask(mask) if shapes.len() > 2 => {
                Shape::opaque(self.out.bind(format!("Mask::apart({})", mask.text)), Type::Bool)
            }
            _ => shape.clone(),
        };
        shapes.iter().map(apart).collect()
    }

    /// Whether `value` follows from a load at a place that `param` gives, as the next node of a tree does.
    fn is_chased(&self, param: Value, value: Value, has_loaded: bool, depth: u32) -> bool {
        let Some(op) = self.definitions[value.index()].as_ref().filter(|_| depth > 0) else {
            return value == param && has_loaded;
        };
        let (has_loaded, mut is_chased) = (has_loaded || op.as_load().is_some(), false);
        op.for_each_operand(|operand| {
            is_chased = is_chased || self.is_chased(param, operand, has_loaded, depth - 1)
        });
        is_chased
    }

    /// Declares a mutable variable for each of `first`.
    fn mutables(&mut self, first: Vec<String>) -> Vec<Text> {
        let names: Vec<Text> = first.iter().map(|_| self.out.name()).collect();
        emit!(self, "let{}={};", tuple(names.iter().map(|name| format!("mut {name}"))), tuple(first));
        names
    }

    /// Writes a loop as an expression and returns how its results are carried, unless a guess was wrong.
    ///
    /// Lanes that have left a divergent loop go on computing rubbish; only its results are blended.
    fn try_repeat<B: Body>(
        &mut self,
        init: &[Value],
        header: &B,
        body: &B,
        results: &[Value],
    ) -> Option<Vec<Carry>> {
        let (params, condition, outer) = (header.params(), header.yields()[0], self.masks.clone());
        let diverges = self.carry(condition) != Carry::Shared;
        let first = params
            .iter()
            .zip(init)
            .flat_map(|(&param, &value)| self.carried(param, &self.shapes_of(value), self.carry(param)));
        let first = first.collect();
        let state = self.mutables(first);
        let (mut live, mut outcome) = (Vec::new(), Vec::new());
        if diverges {
            let masks = outer.iter().map(|mask| self.mask(mask)).collect();
            live = self.mutables(masks);
            let blanks = results
                .iter()
                .flat_map(|&result| vec![self.blank(self.lanes(result)); outer.len()])
                .collect();
            outcome = self.mutables(blanks);
        }

        let (weight, was_ragged) = (self.weight, std::mem::replace(&mut self.in_ragged_loop, diverges));
        self.weight *= if diverges { 12.0 } else { 8.0 };
        self.out.open();
        let names: Vec<Text> =
            params.iter().flat_map(|&param| self.variables(param, self.carry(param))).collect();
        emit!(self, "{}={};", tuple(names), tuple(&state));
        if diverges {
            self.masks = live
                .iter()
                .map(|mask| Shape::opaque(self.out.evaluate(format_args!("{mask}")), Type::Bool))
                .collect();
        }
        header.emit(self);
        let conditions = self.shapes_of(condition);
        let mut wrong = !diverges && self.demote(condition, carry_of(&conditions));
        let mut carries = vec![Carry::Vectors; results.len()];
        if diverges {
            let values = results.iter().zip(&header.yields()[1..]);
            let lanes = values.flat_map(|pair| (0..outer.len()).map(move |copy| (pair, copy)));
            for (((&result, &value), copy), name) in lanes.zip(&outcome) {
                let (ty, lanes) = (self.kernel.ty(result), self.lanes(result));
                let (mask, now) =
                    (self.mask(&self.masks[copy].clone()), self.vector(&self.shape(value, copy), ty, lanes));
                emit!(self, "{name}={}::select({mask},{now},{name});", vector_name(lanes));
            }
            self.masks = self.restricted(&conditions);
            self.masks = self.apart(&self.masks.clone());
            let masks = self.masks.clone();
            let (goes_on, masks) =
                (self.any(&masks), masks.iter().map(|mask| self.mask(mask)).collect::<Vec<_>>());
            emit!(self, "if !{}{{break {}}}", goes_on.unwrap_or("true".into()), tuple(&outcome));
            emit!(self, "{}={};", tuple(&live), tuple(masks));
        } else if !wrong {
            let mut texts = Vec::new();
            for (slot, &value) in header.yields()[1..].iter().enumerate() {
                let shapes = self.shapes_of(value);
                carries[slot] = carry_of(&shapes);
                texts.extend(self.carried(results[slot], &shapes, carries[slot]));
            }
            emit!(
                self,
                "if {}{{break {}}}",
                conditions[0].always(false).unwrap_or("false".into()),
                tuple(texts)
            );
        }
        if !wrong {
            body.emit(self);
            let mut next = Vec::new();
            for (&param, &value) in params.iter().zip(body.yields()) {
                let shapes = self.shapes_of(value);
                wrong |= self.demote(param, carry_of(&shapes));
                let shapes = self.apart(&shapes);
                next.extend(self.carried(param, &shapes, self.carry(param)));
                if self.carry(param) == Carry::Vectors && self.is_chased(param, value, false, 8) {
                    self.count_chase();
                }
            }
            emit!(self, "{}={};", tuple(&state), tuple(next));
        }
        if !diverges && params.iter().any(|&param| self.kernel.ty(param).is_float()) {
            self.count_chain();
        }
        (self.masks, self.weight, self.in_ragged_loop) = (outer, weight, was_ragged);
        emit!(self, "loop{{{}}}", self.out.close());
        (!wrong).then_some(carries)
    }
}
