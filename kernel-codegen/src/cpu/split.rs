//! Splits a kernel at its barriers into stretches, each of which becomes a loop over vectors of work-items.
//!
//! Control flow that holds a barrier is uniform, so it runs once for the whole group, as does every other
//! instruction that can. Wave barriers are treated alike, one level down, inside a loop over waves. A
//! varying value that outlives its stretch is recomputed where it is used, or kept in a *slot*: a local
//! array of one cell. Either way a stretch defines the value again under the same name.

use kernel_ir::{
    AddrSpace, Address, Backing, Inst, Kernel, Level, Op, Resource, ResourceId, SpanId, Type, Value,
};

use super::facts::Facts;
use super::program::{Program, Region, Step};
use crate::passes::{Optimisation, fired};

/// The most operations that are repeated in a later stretch to save a slot.
const MOST_RECOMPUTED: u32 = 12;

pub fn split(kernel: &mut Kernel, facts: &Facts) -> Program {
    let mut insts = std::mem::take(&mut kernel.body.insts);
    insts.retain(|inst| !matches!(inst.op, Op::Ret(_)));
    let zeros = [Type::U64, Type::U32].map(|ty| kernel.new_value(ty));
    insts.splice(..0, zeros.map(|zero| Inst { op: Op::Const(0), results: vec![zero], span: SpanId(0) }));
    let mut splitter = Splitter {
        values: vec![State::default(); kernel.types.len()],
        kernel,
        facts,
        zeros,
        program: Program { body: Region::default(), stretches: Vec::new(), slots: Vec::new() },
        steps: Vec::new(),
        open: None,
        wave_end: None,
    };
    splitter.workgroup(insts);
    splitter.program.body = splitter.end_region(Vec::new(), Vec::new());
    splitter.program
}

/// Where a value can be had.
#[derive(Clone, Default)]
enum Home {
    /// Only inside the instruction that defines it.
    #[default]
    Nested,
    /// In a scalar of the workgroup.
    Once,
    /// In a scalar of the wave, until this stretch ends the loop over waves.
    OncePerWave(usize),
    /// By running this again, at this cost.
    Recomputed(Box<Inst>, u32),
    /// In this stretch.
    Stretch(usize),
    /// In its slot.
    Slot,
}

#[derive(Clone, Default)]
struct State {
    home: Home,
    slot: Option<ResourceId>,
    /// The last stretch that defined it.
    present_in: Option<usize>,
}

/// The stretch that is being filled. Scalar steps still go ahead of it.
struct Open {
    stretch: usize,
    /// A barrier has ended it, so only moves between slots may still join.
    sealed: bool,
    /// It holds something that no check or load may overtake.
    guards: bool,
    written: Vec<ResourceId>,
}

struct Splitter<'k> {
    kernel: &'k mut Kernel,
    facts: &'k Facts,
    values: Vec<State>,
    zeros: [Value; 2],
    program: Program,
    steps: Vec<Step>,
    open: Option<Open>,
    /// Inside a loop over waves, its last stretch.
    wave_end: Option<usize>,
}

fn is_id(op: &Op) -> bool {
    matches!(op, Op::GlobalId(_) | Op::LocalId(_) | Op::LocalIndex | Op::LaneId | Op::WaveId)
}

impl Splitter<'_> {
    fn level(&self) -> Level {
        if self.wave_end.is_some() { Level::Wave } else { Level::Workgroup }
    }

    fn fresh(&mut self, ty: Type) -> Value {
        self.values.push(State::default());
        self.kernel.new_value(ty)
    }

    fn is_scalar(&self, value: Value) -> bool {
        match self.values[value.index()].home {
            Home::Once => true,
            Home::OncePerWave(end) => self.wave_end == Some(end),
            _ => false,
        }
    }

    fn declare_scalars(&mut self, values: &[Value]) {
        for value in values {
            self.values[value.index()].home = self.wave_end.map_or(Home::Once, Home::OncePerWave);
        }
    }

    fn workgroup(&mut self, insts: Vec<Inst>) {
        let mut segment = Vec::new();
        for inst in insts {
            if inst.any(&|op| matches!(op, Op::Barrier(Level::Workgroup))) {
                self.segment(std::mem::take(&mut segment));
                self.synchronising(inst);
            } else {
                segment.push(inst);
            }
        }
        self.segment(segment);
    }

    /// Places instructions that hold no workgroup barrier.
    fn segment(&mut self, insts: Vec<Inst>) {
        if !insts.iter().any(|inst| inst.any(&|op| matches!(op, Op::Barrier(_)))) {
            return insts.into_iter().for_each(|inst| self.plain(inst));
        }
        let rest: Vec<Inst> = insts.into_iter().filter_map(|inst| self.place_outside(inst)).collect();
        let outer = self.start_region();
        let end = self.new_stretch();
        self.wave_end = Some(end);
        self.wave(rest);
        self.flush();
        self.steps.push(Step::Stretch(end));
        self.wave_end = None;
        let waves = self.end_region(outer, Vec::new());
        self.steps.push(Step::Waves(waves));
    }

    fn wave(&mut self, insts: Vec<Inst>) {
        for inst in insts {
            if inst.any(&|op| matches!(op, Op::Barrier(_))) {
                self.synchronising(inst)
            } else {
                self.plain(inst)
            }
        }
    }

    fn start_region(&mut self) -> Vec<Step> {
        self.flush();
        std::mem::take(&mut self.steps)
    }

    fn end_region(&mut self, outer: Vec<Step>, yields: Vec<Value>) -> Region {
        self.flush();
        Region { params: Vec::new(), steps: std::mem::replace(&mut self.steps, outer), yields }
    }

    fn fill(&mut self, insts: Vec<Inst>) {
        if self.wave_end.is_some() { self.wave(insts) } else { self.workgroup(insts) }
    }

    /// Places a barrier, or control flow that holds one.
    fn synchronising(&mut self, inst: Inst) {
        match inst.op {
            Op::If { condition, then, otherwise } => {
                let condition = self.scalar(condition);
                let results = self.declare(&inst.results);
                let [then, otherwise] = [then, otherwise].map(|arm| {
                    let outer = self.start_region();
                    self.fill(arm.insts);
                    let yields = self.assign(&inst.results, &arm.yields);
                    self.end_region(outer, yields)
                });
                self.steps.push(Step::If { condition, then, otherwise, results });
            }
            Op::While { init, header, body } => {
                let params = self.declare(&header.params);
                let init = self.assign(&header.params, &init);
                let outer = self.start_region();
                self.fill(header.insts);
                let (mut yields, mut results) = (vec![self.scalar(header.yields[0])], Vec::new());
                for (&result, &value) in inst.results.iter().zip(&header.yields[1..]) {
                    if self.is_scalar(value) {
                        self.declare_scalars(&[result]);
                        results.push(result);
                        yields.push(value);
                    } else {
                        self.share_slot(result, value);
                    }
                }
                let header_region = Region { params, ..self.end_region(Vec::new(), yields) };
                self.fill(body.insts);
                let yields = self.assign(&header.params, &body.yields);
                let body = self.end_region(outer, yields);
                self.steps.push(Step::While { init, header: header_region, body, results });
            }
            _ => self.open.iter_mut().for_each(|open| open.sealed = true),
        }
    }

    /// Gives a home to the values that uniform control flow defines, and returns the scalars among them.
    fn declare(&mut self, values: &[Value]) -> Vec<Value> {
        let (scalars, varying): (Vec<Value>, Vec<Value>) =
            values.iter().partition(|&&value| self.facts.is_uniform(value, self.level()));
        self.declare_scalars(&scalars);
        for value in varying {
            self.new_slot(value);
            self.values[value.index()].home = Home::Slot;
        }
        scalars
    }

    /// Moves `sources` into the slots of `targets`, all at once, and returns the sources of the scalars.
    fn assign(&mut self, targets: &[Value], sources: &[Value]) -> Vec<Value> {
        let pairs = targets.iter().copied().zip(sources.iter().copied());
        let (scalars, mut moves): (Vec<_>, Vec<_>) = pairs.partition(|&(target, _)| self.is_scalar(target));
        let scalars = scalars.into_iter().map(|(_, source)| self.scalar(source)).collect();
        moves.retain(|(target, source)| target != source);
        moves.iter().for_each(|&(_, source)| self.bring(source));
        for (target, source) in moves {
            let (stretch, slot) = (self.stretch(), self.slot(target));
            self.save(stretch, source, slot);
        }
        scalars
    }

    /// A loop's result stays where the last run of the header left it.
    fn share_slot(&mut self, result: Value, value: Value) {
        let slot = self.slot(value);
        self.values[result.index()] = State { home: Home::Slot, slot: Some(slot), present_in: None };
    }

    /// Runs a pure instruction once or notes it for recomputing; gives back any that a stretch must run.
    fn place_outside(&mut self, inst: Inst) -> Option<Inst> {
        if !inst.op.is_pure() {
            return Some(inst);
        }
        let is_slow = matches!(inst.op, Op::Div(..) | Op::Rem(..) | Op::Sqrt(_));
        let (mut cost, mut varies) = (if is_slow { 4 } else { 1 }, is_id(&inst.op));
        inst.op.for_each_operand(|operand| match self.values[operand.index()].home {
            _ if self.is_scalar(operand) => {}
            Home::Recomputed(_, more) => (cost, varies) = (cost + more, true),
            _ => (cost, varies) = (MOST_RECOMPUTED + 1, true),
        });
        let result = inst.result();
        if !varies {
            self.once(inst);
        } else if cost <= MOST_RECOMPUTED {
            self.values[result.index()].home = Home::Recomputed(Box::new(inst), cost);
        } else {
            return Some(inst);
        }
        None
    }

    fn once(&mut self, inst: Inst) {
        self.declare_scalars(&inst.results);
        self.steps.push(Step::Once(inst));
    }

    /// Places an instruction that holds no barrier.
    fn plain(&mut self, mut inst: Inst) {
        if inst.op.as_bulk().is_some() {
            // It stands between two barriers, and all of their group give it the same operands.
            inst.op.for_each_operand_mut(|operand| *operand = self.scalar(*operand));
            self.flush();
            return self.once(inst);
        }
        let Some(inst) = self.place_outside(inst) else { return };
        let sealed = self.open.as_ref().is_some_and(|open| open.sealed);
        let runs_once = self.is_same_for_all(&inst);
        if runs_once && self.may_overtake(&inst) {
            return self.once(inst);
        }
        if sealed {
            self.flush();
            if runs_once {
                return self.once(inst);
            }
        }
        inst.for_each_use(&mut |value| self.bring(value));
        let stretch = self.stretch();
        let open = self.open.as_mut().expect("a stretch was just opened");
        inst.walk(&mut |Inst { op, .. }| {
            open.guards |=
                matches!(op, Op::Check { .. } | Op::Print { .. } | Op::While { .. } | Op::Fence(_));
            open.guards |= op.as_atomic().is_some();
            open.written.extend(op.written().map(|at| at.resource).filter(|id| !open.written.contains(id)));
        });
        for result in &inst.results {
            self.values[result.index()] =
                State { home: Home::Stretch(stretch), slot: None, present_in: Some(stretch) };
        }
        self.program.stretches[stretch].push(inst);
    }

    fn is_same_for_all(&self, inst: &Inst) -> bool {
        let is_per_item = |op: &Op| match op {
            Op::Check { .. } | Op::Poll => false,
            _ => op.has_effect() || is_id(op) || matches!(op, Op::LoadPrivate(_)),
        };
        let mut same = !inst.any(&is_per_item);
        if same {
            inst.for_each_use(&mut |value| {
                same &= self.is_scalar(value) || matches!(self.values[value.index()].home, Home::Nested);
            });
        }
        same
    }

    fn may_overtake(&self, inst: &Inst) -> bool {
        let Some(open) = &self.open else { return true };
        let is_stale = |op: &Op| op.as_load().is_some_and(|at| open.written.contains(&at.resource));
        matches!(inst.op, Op::Poll) || !open.guards && !inst.any(&is_stale)
    }

    fn new_stretch(&mut self) -> usize {
        self.program.stretches.push(Vec::new());
        self.program.stretches.len() - 1
    }

    /// The open stretch.
    fn stretch(&mut self) -> usize {
        if self.open.is_none() {
            self.open =
                Some(Open { stretch: self.new_stretch(), sealed: false, guards: false, written: Vec::new() });
        }
        self.open.as_ref().map_or(0, |open| open.stretch)
    }

    fn flush(&mut self) {
        self.steps.extend(self.open.take().map(|open| Step::Stretch(open.stretch)));
    }

    /// Makes a value usable in the open stretch.
    fn bring(&mut self, value: Value) {
        if self.is_scalar(value) || matches!(self.values[value.index()].home, Home::Nested) {
            return;
        }
        let stretch = self.stretch();
        if self.values[value.index()].present_in.replace(stretch) == Some(stretch) {
            return;
        }
        let insts = if let Home::Recomputed(inst, _) = self.values[value.index()].home.clone() {
            if stretch > 0 {
                fired(Optimisation::Recomputed);
            }
            inst.op.for_each_operand(|operand| self.bring(operand));
            vec![*inst]
        } else {
            let slot = self.slot(value);
            self.restore(slot, value)
        };
        self.program.stretches[stretch].extend(insts);
    }

    /// A scalar with the value that the group's first work-item has.
    fn scalar(&mut self, value: Value) -> Value {
        if self.is_scalar(value) {
            return value;
        }
        let scalar = self.fresh(self.kernel.ty(value));
        if let Home::Recomputed(mut inst, _) = self.values[value.index()].home.clone() {
            inst.op.for_each_operand_mut(|operand| *operand = self.scalar(*operand));
            self.once(Inst { results: vec![scalar], ..*inst });
        } else {
            let slot = self.slot(value);
            self.flush();
            self.restore(slot, scalar).into_iter().for_each(|inst| self.once(inst));
        }
        scalar
    }

    fn new_slot(&mut self, value: Value) -> ResourceId {
        let ty = self.kernel.ty(value);
        let bytes = if ty == Type::Bool || self.facts.is_narrow(value, ty) { 4 } else { ty.bytes() };
        let resource = Resource {
            name: String::new(),
            element_bytes: bytes,
            align: bytes,
            backing: Backing::Local { bytes },
        };
        let slot = self.kernel.add_resource(resource);
        self.program.slots.push((slot, self.facts.spread(value)));
        self.values[value.index()].slot = Some(slot);
        slot
    }

    /// The slot that holds a value from its definition on.
    fn slot(&mut self, value: Value) -> ResourceId {
        let (stretch, slot) = match self.values[value.index()] {
            State { home: Home::Recomputed(..), .. } => {
                // It has no place of definition, so this slot serves only what follows here.
                self.bring(value);
                (self.stretch(), self.new_slot(value))
            }
            State { slot: Some(slot), .. } => return slot,
            State { home: Home::Stretch(stretch) | Home::OncePerWave(stretch), .. } => {
                (stretch, self.new_slot(value))
            }
            _ => unreachable!("{value} needs no slot"),
        };
        self.save(stretch, value, slot);
        slot
    }

    /// The type in which `slot` holds a value of type `ty`.
    fn stored_type(&self, slot: ResourceId, ty: Type) -> Type {
        if self.kernel.resource(slot).element_bytes == ty.bytes() { ty } else { Type::U32 }
    }

    fn save(&mut self, stretch: usize, value: Value, slot: ResourceId) {
        let stored = self.fresh(self.stored_type(slot, self.kernel.ty(value)));
        let store = Op::store(AddrSpace::Private, Address { resource: slot, index: self.zeros[0] }, stored);
        self.program.stretches[stretch].extend([plumbing(Op::Cast(value), &[stored]), plumbing(store, &[])]);
    }

    fn restore(&mut self, slot: ResourceId, value: Value) -> Vec<Inst> {
        let ty = self.kernel.ty(value);
        let stored = self.fresh(self.stored_type(slot, ty));
        let load = Op::LoadPrivate(Address { resource: slot, index: self.zeros[0] });
        let back = if ty == Type::Bool { Op::CmpNe(stored, self.zeros[1]) } else { Op::Cast(stored) };
        vec![plumbing(load, &[stored]), plumbing(back, &[value])]
    }
}

fn plumbing(op: Op, results: &[Value]) -> Inst {
    Inst { op, results: results.to_vec(), span: SpanId(0) }
}
