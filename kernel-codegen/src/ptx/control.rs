//! Branches and loops.

use kernel_ir::{BinaryOp, Block, Inst, Op, Value};

use super::entry::{Entry, asm};
use super::operand::{Class, Operand, held};

impl<'a> Entry<'a> {
    pub(super) fn control(&mut self, inst: &'a Inst) -> Option<Operand> {
        match &inst.op {
            Op::If { condition, then, otherwise } => self.branch(inst, *condition, then, otherwise),
            Op::While { init, header, body } => self.while_loop(inst, init, header, body),
            Op::For { start, end, step, init, body } => {
                self.for_loop(inst, [*start, *end, *step], init, body)
            }
            _ if self.way_out.is_some() => self.exit(format_args!("")),
            _ => asm!(self, "ret"),
        }
        None
    }

    /// Gives each of `values` a register of its own, which may be assigned more than once.
    pub(super) fn variables(&mut self, values: &[Value]) -> Vec<Operand> {
        let variable = |&value: &Value| {
            let register = self.register(Class::of(self.ty(value)));
            self.set(value, register);
            register
        };
        values.iter().map(variable).collect()
    }

    /// Assigns all at once: a loop may yield one of its variables as the next value of another.
    fn assign(&mut self, variables: &[Operand], values: &[Value]) {
        let mut moves = Vec::with_capacity(variables.len());
        for (&variable, &value) in variables.iter().zip(values) {
            match self.get(value) {
                source if source == variable => {}
                source if variables.contains(&source) => moves.push((variable, self.copy(source))),
                source => moves.push((variable, source)),
            }
        }
        for (variable, source) in moves {
            asm!(self, "mov.{} {variable}, {source}", variable.class().bits());
        }
    }

    fn run(&mut self, block: &'a Block, variables: &[Operand]) {
        self.block(block);
        self.assign(variables, &block.yields);
    }

    fn branch(&mut self, inst: &Inst, condition: Value, then: &'a Block, otherwise: &'a Block) {
        let (condition, results) = (self.get(condition), self.variables(&inst.results));
        if self.needs_agreement(inst) {
            self.require_agreement(condition);
        }
        let is_empty = |block: &Block| block.insts.is_empty() && block.yields.is_empty();
        let (skip, first, second) =
            if is_empty(then) { ("", otherwise, then) } else { ("!", then, otherwise) };
        self.prepare_address(first);
        let middle = self.label();
        asm!(self, "@{skip}{condition} bra {middle}");
        self.run(first, &results);
        if is_empty(second) {
            return self.place(middle);
        }
        let end = self.label();
        asm!(self, "bra {end}");
        self.place(middle);
        self.run(second, &results);
        self.place(end);
    }

    fn while_loop(&mut self, inst: &Inst, init: &[Value], header: &'a Block, body: &'a Block) {
        let (carried, top, end) = (self.variables(&header.params), self.label(), self.label());
        self.note_accumulators(inst, &header.params, body);
        self.assign(&carried, init);
        self.place(top);
        self.block(header);
        let condition = self.get(header.yields[0]);
        if self.needs_agreement(inst) {
            self.require_agreement(condition);
        }
        asm!(self, "@!{condition} bra {end}");
        self.run(body, &carried);
        asm!(self, "bra {top}");
        self.place(end);
        for (&result, &value) in inst.results.iter().zip(&header.yields[1..]) {
            self.set(result, self.get(value));
        }
    }

    fn for_loop(&mut self, inst: &Inst, bounds: [Value; 3], init: &[Value], body: &'a Block) {
        let (ty, [start, end, step]) = (self.ty(bounds[0]), bounds.map(|value| self.get(value)));
        let is_constant = [start, end, step].iter().all(|bound| matches!(bound, Operand::Immediate(..)));
        let needs_agreement = !is_constant && self.needs_agreement(inst);
        let can_wrap = step != Operand::Immediate(ty, 1)
            && self.range(bounds[1]).hi - 1 + self.range(bounds[2]).hi > ty.max();

        let (variables, top, after) = (self.variables(&body.params), self.label(), self.label());
        self.note_accumulators(inst, &body.params, body);
        let (counter, carried) = (variables[0], &variables[1..]);
        self.assign(&variables, &[&bounds[..1], init].concat());
        let enters = self.binary(BinaryOp::CmpLt, counter, end, ty);
        if needs_agreement {
            self.require_agreement(enters);
        }
        asm!(self, "@!{enters} bra {after}");
        self.place(top);
        self.run(body, carried);
        self.locate(inst.span);
        // The distance to the end is positive, and always fits the unsigned type.
        let left = can_wrap.then(|| self.binary(BinaryOp::Sub, end, counter, ty));
        asm!(self, "add.{} {counter}, {counter}, {step}", held(ty));
        let repeats = match left {
            Some(left) => self.binary(BinaryOp::CmpLt, step, left, ty.unsigned()),
            None => self.binary(BinaryOp::CmpLt, counter, end, ty),
        };
        if needs_agreement {
            self.require_agreement(repeats);
        }
        asm!(self, "@{repeats} bra {top}");
        self.place(after);
        for (&result, &variable) in inst.results.iter().zip(carried) {
            self.set(result, variable);
        }
    }

    fn needs_agreement(&self, inst: &Inst) -> bool {
        self.lanes_can_disagree && inst.any(&|op| op.group_level().is_some())
    }
}
