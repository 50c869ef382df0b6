//! Branches and loops: jumps where the lanes agree, and EXEC masks where they may not.
//!
//! Masked code is skipped when it has no lane, so everything else may count on one being active.

use kernel_gcn::Opcode::*;
use kernel_ir::{BinaryOp, Block, Inst, Type, Value};

use super::Selector;
use super::condition::Test;
use super::integer::ZERO;
use crate::gcn::mir::{self, Arg, Bank, CELLS, Kind, Label, Reg};

/// The register in which the values of several paths meet.
#[derive(Clone, Copy)]
struct Variable {
    /// For a cell of a block of sums, a part of the block's register.
    reg: Reg,
    /// Whether it is a lane mask, of which a masked path may change only its own bits.
    is_merged: bool,
}

impl<'k> Selector<'k> {
    /// Adds a variable for the first of `values` that has none. Lanes set it at different times if it is
    /// `divergent`.
    fn add_variable(&mut self, variables: &mut Vec<Variable>, values: &[Value], divergent: bool) {
        let cell_of = |value: &Value| self.facts.cells.get(value.index()).copied().flatten();
        let value = values[variables.len()];
        let ty = self.ty(value);
        let reg = if let Some(cell) = cell_of(&value) {
            let is_sibling = |other: &Value| cell_of(other).is_some_and(|other| other.block == cell.block);
            let block = match values[..variables.len()].iter().rposition(is_sibling) {
                Some(at) => variables[at].reg,
                None => self.e.variable(Bank::Vector, CELLS),
            };
            Reg { offset: cell.at, width: 1, ..block }
        } else {
            let is_scalar = ty == Type::Bool || !divergent && ty.is_integer() && self.is_uniform(value);
            self.e.variable(if is_scalar { Bank::Scalar } else { Bank::Vector }, self.width(ty))
        };
        variables.push(Variable { reg, is_merged: divergent && ty == Type::Bool });
    }

    fn variables(&mut self, values: &[Value], divergent: bool) -> Vec<Variable> {
        let mut variables = Vec::new();
        values.iter().for_each(|_| self.add_variable(&mut variables, values, divergent));
        variables
    }

    /// All of a variable's register. The first cell of a block stands for the others, which have `None`.
    fn whole(&self, variable: &Variable) -> Option<Reg> {
        let width = self.e.function.virtuals[variable.reg.index()].width;
        (variable.reg.offset == 0).then_some(Reg { width, ..variable.reg })
    }

    pub(super) fn args(&self, values: &[Value]) -> Vec<Arg> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    /// Sets all `variables` at once. If it `merges`, masks keep the bits of inactive lanes.
    fn assign(&mut self, variables: &[Variable], sources: Vec<Arg>, merges: bool) {
        // Variables are made together, so their numbers are neighbours.
        let Some(last) = variables.iter().map(|variable| variable.reg.id).max() else { return };
        let mut moves = Vec::new();
        for (variable, &source) in variables.iter().zip(&sources) {
            let Some(whole) = self.whole(variable) else { continue };
            let mut source = if whole.is_vector() { source } else { self.e.scalar(source) };
            if whole != variable.reg {
                let mut cells = [Arg::None; CELLS as usize];
                for (cell, &source) in
                    variables.iter().zip(&sources).filter(|(cell, _)| cell.reg.id == whole.id)
                {
                    cells[usize::from(cell.reg.offset)] = source;
                }
                source = self.e.gather(&cells, 1).into();
            }
            if let Arg::Reg(reg) = source
                && (variables[0].reg.id..=last).contains(&reg.id)
                && reg != whole
            {
                source = self.e.tuple(reg.bank, &[source], reg.width).into();
            }
            moves.push((whole, source, variable.is_merged && merges));
        }
        for (whole, source, is_merged) in moves {
            if is_merged {
                self.merge(whole, source);
            } else {
                self.e.copy(whole, source);
            }
        }
    }

    /// Sets the active lanes' bits of `mask` to those of `source`.
    fn merge(&mut self, mask: Reg, source: Arg) {
        let (old, exec) = (mask.into(), self.e.exec().into());
        let (opcode, sources) = match source {
            ZERO => (SAndn2B32, [old, exec]),
            Arg::Const(_) => (SOrB32, [old, exec]),
            _ => (SOrB32, [self.mask_op(SAndn2B32, &[old, exec]), self.mask_op(SAndB32, &[source, exec])]),
        };
        self.e.put(mir::Inst::new(self.for_masks(opcode), old, &sources));
    }

    /// Gives merged masks a value, and marks the other variables as having none.
    fn clear(&mut self, variables: &[Variable]) {
        for variable in variables {
            let (kind, source) =
                if variable.is_merged { (Kind::Copy, ZERO) } else { (Kind::Undefined, Arg::None) };
            if let Some(whole) = self.whole(variable) {
                self.e.push(mir::Inst::define(kind, whole, source));
            }
        }
    }

    /// Makes `variables` stand for `values` from here on.
    fn join(&mut self, variables: &[Variable], values: &[Value]) {
        for (variable, value) in variables.iter().zip(values) {
            if variable.is_merged {
                self.e.redefine(variable.reg);
            } else if let Some(whole) = self.whole(variable) {
                self.e.join(whole);
            }
            self.values[value.index()] = variable.reg.into();
        }
    }

    fn tests(&self, condition: Value, wanted: bool) -> Vec<Test> {
        let mut tests = Vec::new();
        self.conjuncts(condition, wanted, &mut tests);
        tests
    }

    /// Opens a scope for the lanes that pass `tests`, which goes to `skip` if there are none. If it `saves`,
    /// gives EXEC as it was.
    pub(super) fn open_masked(&mut self, tests: &[Test], saves: bool, skip: Label) -> Arg {
        // A comparison that narrows EXEC cannot save it, but one copy serves all branches of a scope.
        let copies = saves && self.e.target.is_rdna() && matches!(tests[0], Test::Compare(_));
        let mut saved = if copies { self.e.saved_exec() } else { Arg::None };
        self.e.open(false, true);
        for &test in tests {
            let before = self.narrow(test, saves && saved.is_none());
            saved = if saved.is_none() { before } else { saved };
        }
        self.e.branch(SCbranchExecz, skip);
        saved
    }

    /// Puts down a label, and restores EXEC if it was `saved`.
    pub(super) fn rejoin(&mut self, label: Label, saved: Arg) {
        self.e.mark(Kind::Label, label);
        if !saved.is_none() {
            self.e.copy(self.e.exec(), saved);
        }
    }

    pub(super) fn branches(&mut self, condition: Value, arms: [&'k Block; 2], inst: &Inst, is_last: bool) {
        let divergent = !self.is_uniform(condition);
        let results = self.variables(&inst.results, divergent);
        let wanted = !arms[0].insts.is_empty();
        let [first, second] = if wanted { arms } else { [arms[1], arms[0]] };
        let has_second = !second.insts.is_empty();
        if has_second {
            self.clear(&results);
        } else {
            self.assign(&results, self.args(&second.yields), false);
        }

        let mut label = self.e.function.new_label();
        let mut saved = Arg::None;
        if divergent {
            saved = self.open_masked(&self.tests(condition, wanted), has_second || !is_last, label);
        } else {
            self.e.open(false, false);
            self.branch_unless(if wanted { self.test(condition) } else { !self.test(condition) }, label);
        }
        self.arm(first, &results, if divergent { !has_second } else { is_last });

        if has_second {
            let other = std::mem::replace(&mut label, self.e.function.new_label());
            self.e.open(false, divergent);
            if divergent {
                let exec = self.e.exec().into();
                self.e.mark(Kind::Label, other);
                self.e.put(mir::Inst::new(self.for_masks(SAndn2B32), exec, &[saved, exec]));
                self.e.branch(SCbranchExecz, label);
            } else {
                self.e.branch(SBranch, label);
                self.e.mark(Kind::Label, other);
            }
            self.arm(second, &results, divergent || is_last);
        }
        self.rejoin(label, if is_last { Arg::None } else { saved });
        self.join(&results, &inst.results);
    }

    /// Fills and closes the scope of one arm.
    fn arm(&mut self, block: &'k Block, results: &[Variable], is_last: bool) {
        self.block(block, is_last);
        self.assign(results, self.args(&block.yields), true);
        self.e.close();
    }

    /// Opens a loop's scope, and gives the label of its top.
    pub(super) fn open_loop(&mut self, divergent: bool) -> Label {
        let top = self.e.function.new_label();
        self.loop_depth = self.loop_depth.saturating_add(1);
        self.e.open(true, divergent);
        self.e.mark(Kind::LoopStart, 0);
        self.e.mark(Kind::Label, top);
        top
    }

    /// Closes a loop's scope and the one around it.
    pub(super) fn close_loop(&mut self) {
        self.e.mark(Kind::LoopEnd, 0);
        self.e.close();
        self.e.close();
        self.loop_depth -= 1;
    }

    pub(super) fn while_loop(
        &mut self,
        init: &[Value],
        header: &'k Block,
        body: &'k Block,
        inst: &Inst,
        is_last: bool,
    ) {
        let condition = header.yields[0];
        let divergent = !self.is_uniform(condition);
        let results = self.variables(&inst.results, divergent);
        // Lanes that leave take only the results along. One that is also carried should share its register.
        let mut carried = Vec::new();
        for param in &header.params {
            let is_result = divergent && self.ty(*param) != Type::Bool && header.yields.contains(param);
            self.add_variable(&mut carried, &header.params, is_result);
        }
        let saved = if divergent && !is_last { self.e.saved_exec() } else { Arg::None };
        self.clear(&results);
        self.assign(&carried, self.args(init), false);

        self.e.open(false, false);
        let (top, exit) = (self.open_loop(divergent), self.e.function.new_label());
        self.join(&carried, &header.params);
        self.block(header, false);
        self.assign(&results, self.args(&header.yields[1..]), true);
        if divergent {
            self.open_masked(&self.tests(condition, true), false, exit);
        } else {
            self.e.open(false, false);
            self.branch_unless(self.test(condition), exit);
        }
        self.e.mark(Kind::LoopTest, 0);
        self.arm(body, &carried, false);
        self.e.branch(SBranch, top);
        self.close_loop();
        self.rejoin(exit, saved);
        self.join(&results, &inst.results);
    }

    pub(super) fn for_loop(
        &mut self,
        bounds: [Value; 3],
        init: &[Value],
        body: &'k Block,
        inst: &'k Inst,
        is_last: bool,
    ) {
        let (counter, ty) = (body.params[0], self.ty(bounds[0]));
        let [start, end, step] = bounds.map(|bound| match self.is_uniform(bound) {
            true => self.e.scalar(self.get(bound)),
            false => self.get(bound),
        });
        let divergent = start.is_vector() || end.is_vector() || step.is_vector();
        let [starts, ends, steps] = bounds.map(|bound| self.facts.ranges.get(bound));
        self.definitions[counter.index()] = Some(inst);

        let bank = if start.is_vector() || step.is_vector() { Bank::Vector } else { Bank::Scalar };
        let mut carried = vec![Variable { reg: self.e.variable(bank, self.width(ty)), is_merged: false }];
        for result in &inst.results {
            self.add_variable(&mut carried, &body.params, divergent && self.facts.uses[result.index()] > 0);
        }
        self.assign(&carried[1..], self.args(init), false);

        let exit = self.e.function.new_label();
        let (enters, saves) =
            (Test::Compare(self.comparison(BinaryOp::CmpLt, ty, start, end)), divergent && !is_last);
        let mut saved = Arg::None;
        if starts.hi < ends.lo {
            saved = if saves { self.e.saved_exec() } else { saved };
            self.e.open(false, false);
        } else if divergent {
            saved = self.open_masked(&[enters], saves, exit);
        } else {
            self.e.open(false, false);
            self.branch_unless(enters, exit);
        }
        self.e.copy(carried[0].reg, start);

        let top = self.open_loop(divergent);
        self.join(&carried, &body.params);
        self.block(body, false);
        // Where the next count could wrap round, the distance to the end is compared instead.
        let wraps = ends.hi - 1 + steps.hi > ty.max();
        let left = wraps.then(|| self.integer(BinaryOp::Sub, ty, end, self.get(counter)));
        let next = self.integer(BinaryOp::Add, ty, self.get(counter), step);
        self.assign(&carried, [vec![next], self.args(&body.yields)].concat(), true);
        self.repeat(
            Test::Compare(match left {
                Some(left) => self.comparison(BinaryOp::CmpLt, ty.unsigned(), step, left),
                None => self.comparison(BinaryOp::CmpLt, ty, next, end),
            }),
            divergent,
            top,
        );
        self.rejoin(exit, saved);
        self.join(&carried[1..], &inst.results);
    }

    /// Ends a loop that goes round again for the lanes that pass `test`.
    pub(super) fn repeat(&mut self, test: Test, divergent: bool, top: Label) {
        if divergent {
            self.narrow(test, false);
            self.e.branch(SCbranchExecnz, top);
        } else {
            let (branch, _) = self.any(test);
            self.e.branch(branch, top);
        }
        self.close_loop();
    }
}
