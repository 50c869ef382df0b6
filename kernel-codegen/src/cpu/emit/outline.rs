//! Cuts long code into functions, since neither rustc nor LLVM takes linear time over one.
//!
//! A function is a closure, which finds its own arguments and inherits the instruction set. It returns `None`
//! once the launch has stopped.

use kernel_ir::{Inst, Value};
use rustc_hash::FxHashMap;

use super::Emitter;
use super::writer::{emit, names_from, tuple};
use crate::cpu::program::{self, Program, Step};
use crate::passes::{Optimisation, fired};

/// Code that would make no more parts than this stays whole.
const MOST_PARTS_WHOLE: usize = 3;
/// How many modules `kernel_runtime::cpu::generated::units` has.
const UNITS: u64 = 16;

/// An instruction of a block, or a step of a region.
pub trait Statement {
    fn size(&self, program: &Program) -> usize;
    fn results(&self) -> &[Value];
    fn uses(&self, program: &Program, visit: &mut dyn FnMut(Value));
    fn emit(&self, emitter: &mut Emitter);
}

impl Statement for Inst {
    fn size(&self, _: &Program) -> usize {
        program::size(std::slice::from_ref(self))
    }

    fn results(&self) -> &[Value] {
        &self.results
    }

    fn uses(&self, _: &Program, mut visit: &mut dyn FnMut(Value)) {
        self.for_each_use(&mut visit);
    }

    fn emit(&self, emitter: &mut Emitter) {
        emitter.inst(self);
    }
}

impl Statement for Step {
    fn size(&self, program: &Program) -> usize {
        Step::size(self, program)
    }

    fn results(&self) -> &[Value] {
        match self {
            Step::Once(Inst { results, .. }) | Step::If { results, .. } | Step::While { results, .. } => {
                results
            }
            Step::Stretch(_) | Step::Waves(_) => &[],
        }
    }

    fn uses(&self, program: &Program, visit: &mut dyn FnMut(Value)) {
        self.for_each_use(program, visit);
    }

    fn emit(&self, emitter: &mut Emitter) {
        emitter.step(self);
    }
}

impl Emitter<'_> {
    /// A call of `body` as a function of its own. The functions take turns among rustc's codegen units.
    pub(super) fn function_of(&mut self, body: &str) -> String {
        *self.unit = self.unit.wrapping_add(1);
        format!("units::unit{}::Unit::run(move||{{{body}}})", *self.unit % UNITS)
    }

    pub(super) fn statements<S: Statement>(&mut self, mut statements: &[S]) {
        let (longest, most_whole) =
            (self.survey.limits.longest_part, MOST_PARTS_WHOLE * self.survey.limits.longest_part);
        let measured = if self.size + self.program.body.steps.len() > most_whole { statements } else { &[] };
        let sizes: Vec<usize> = measured.iter().map(|statement| statement.size(self.program)).collect();
        // A long statement is cut inside, and so leaves little here.
        if sizes.iter().filter(|&&size| size <= most_whole).sum::<usize>() <= most_whole {
            statements.iter().for_each(|statement| statement.emit(self));
            return self.release();
        }
        let mut sizes = sizes.into_iter().peekable();
        while let Some(mut size) = sizes.next() {
            let mut count = 1;
            while let Some(more) = sizes.next_if(|more| size + more <= longest) {
                (size, count) = (size + more, count + 1);
            }
            self.outline(statements.split_off(..count).expect("each has a size"));
        }
    }

    fn outline<S: Statement>(&mut self, part: &[S]) {
        fired(Optimisation::Outlined);
        let mut own_uses = FxHashMap::<Value, u32>::default();
        let first_name = self.out.next_number();
        self.out.open();
        for statement in part {
            statement.emit(self);
            statement.uses(self.program, &mut |value| *own_uses.entry(value).or_default() += 1);
        }
        self.release();
        let mut names = Vec::new();
        for result in part.iter().flat_map(S::results) {
            // Its operands' variables end with the function.
            self.definitions[result.index()] = None;
            if self.uses[result.index()] > own_uses.get(result).copied().unwrap_or(0) {
                for shape in &self.shapes[result.index()] {
                    shape.for_each_text(&mut |text| names.extend(names_from(first_name, text)));
                }
            }
        }
        names.sort_unstable();
        names.dedup();
        let (names, body) = (tuple(names), self.out.close());
        let call = self.function_of(&format!("{body}Some({names})"));
        emit!(self, "let Some({names})={call} else{{return None}};");
    }
}
