//! Writes a split kernel as a Rust function for one form.
//!
//! Several vectors of work-items may be in flight at once, so a value has one [`Shape`] for each. Between
//! stretches there is one "vector" of one lane, the group's first work-item, and every shape is a scalar.
//! The width-1 form is the same throughout. The vector types are in `kernel-runtime/src/cpu/lanes`.

mod affine;
mod arithmetic;
mod atomics;
mod chunks;
mod control;
mod drift;
mod interleave;
mod load;
mod memory;
mod neighbours;
mod outline;
mod predicate;
mod prefetch;
mod records;
mod repeat;
mod report;
mod routines;
mod scalar;
mod shape;
mod storage;
mod store;
mod stream;
mod stretch;
mod strip;
mod tuning;
mod vector;
mod window;
mod writer;

use std::fmt::Write;
use std::hash::BuildHasher;
use std::mem::offset_of;

use kernel_ir::abi::BufferArgument;
use kernel_ir::{AtomicScope, Backing, Form, Inst, Kernel, Op, ResourceId, Type, Value, WAVE_SIZE};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Limits;
use super::facts::Facts;
use super::program::{Lifetime, Program, Step};
use super::tally::Tally;
use crate::analysis::Spread;
use crate::analysis::loops::coordinates;
use crate::passes::Optimisation;
use control::{Body, Carry};
use shape::{Mask, Scalar, Shape, lanes_of};
use storage::{Constants, Frame};
use stretch::Items;
use writer::{Text, Writer, emit};

/// The variables that hold the workgroup's position.
const WORKGROUP_ID: [&str; 3] = ["group_x", "group_y", "group_z"];
/// A kernel past this size gets no second copy of anything.
const MOST_DUPLICATED: usize = 1500;

/// What is found out about a kernel before it is split.
pub struct Survey {
    tallies: Vec<Tally>,
    neighbours: neighbours::Neighbours,
    /// Whether work-items may signal to each other.
    coordinates: bool,
    may_strip: bool,
    /// Whether the kernel's x is the launch's y, and the other way round.
    is_turned: bool,
    streamed: Vec<ResourceId>,
    limits: Limits,
}

impl Survey {
    pub fn of(kernel: &Kernel, tallies: Vec<Tally>, is_turned: bool, limits: Limits) -> Survey {
        Survey {
            tallies,
            is_turned,
            neighbours: neighbours::Neighbours::of(kernel),
            coordinates: coordinates(&kernel.body),
            may_strip: strip::is_possible(kernel),
            streamed: stream::candidates(kernel),
            limits,
        }
    }
}

/// The functions of one kernel.
pub struct Module<'k> {
    kernel: &'k Kernel,
    facts: &'k Facts,
    program: &'k Program,
    survey: &'k Survey,
    size: usize,
    uses: Vec<u32>,
    lifetimes: Vec<Lifetime>,
    slots: FxHashMap<ResourceId, Spread>,
    constants: Constants,
    unit: u64,
    text: String,
}

/// What is known of a function that was written.
pub struct Function {
    pub scratch_bytes: u64,
    /// The number of instructions in stretches that gave up lanes, and a line about each such stretch.
    pub scalar_ops: usize,
    pub report: String,
}

pub struct Emitter<'k> {
    kernel: &'k Kernel,
    facts: &'k Facts,
    program: &'k Program,
    survey: &'k Survey,
    form: Form,
    /// The number of instructions in all stretches.
    size: usize,
    /// How often each value is used.
    uses: &'k [u32],
    lifetimes: &'k [Lifetime],
    slots: &'k FxHashMap<ResourceId, Spread>,
    tables: FxHashMap<ResourceId, atomics::Table>,

    out: Writer,
    frame: Frame,
    constants: &'k mut Constants,
    /// Picks the codegen unit of the next function.
    unit: &'k mut u64,
    shapes: Vec<Vec<Shape>>,
    /// The ops that have been written, by result.
    definitions: Vec<Option<Op>>,
    carries: FxHashMap<Value, Carry>,
    /// The float vectors that hold no signalling NaN.
    quiet: FxHashSet<Text>,
    held: Vec<interleave::Held>,
    windows: window::Windows,

    /// Inside a loop over waves, the local index of the wave's first work-item.
    wave: Option<Scalar>,
    /// The most workgroups in a strip, if the kernel runs in strips.
    strip: Option<u32>,
    /// The counters of the innermost loop between stretches, and of the innermost within this one.
    round: drift::Counters,
    inner_round: drift::Counters,
    /// The number of loops around this code within its stretch.
    inner_loops: u32,
    /// Whether lanes may leave the innermost of them at different rounds.
    in_ragged_loop: bool,
    width: u32,
    most_copies: u32,
    /// For each vector in flight, its work-items and which of them are active. Some lane of some vector is.
    items: Vec<Items>,
    masks: Vec<Shape>,
    /// Whether this code should be small rather than fast.
    cold: bool,

    cost: tuning::Cost,
    /// The optimisations in this attempt at a stretch, which count only if it is kept.
    applied: Vec<Optimisation>,
    /// About how often the current instruction runs for a work-item.
    weight: f32,
    scalar_ops: usize,
    report: String,
}

impl<'k> Module<'k> {
    pub fn new(kernel: &'k Kernel, facts: &'k Facts, program: &'k Program, survey: &'k Survey) -> Self {
        Module {
            kernel,
            facts,
            program,
            survey,
            size: program.size(),
            uses: program.use_counts(kernel),
            lifetimes: program.lifetimes(kernel),
            slots: program.slots.iter().copied().collect(),
            constants: Constants::default(),
            unit: FxBuildHasher.hash_one(&kernel.name),
            text: String::new(),
        }
    }

    /// Writes the function that has the form's name.
    pub fn function(&mut self, form: Form) -> Function {
        let Module { kernel, facts, program, survey, size, .. } = *self;
        let mut emitter = Emitter {
            kernel,
            facts,
            program,
            survey,
            form,
            size,
            uses: &self.uses,
            lifetimes: &self.lifetimes,
            slots: &self.slots,
            tables: FxHashMap::default(),
            out: Writer::default(),
            frame: Frame::default(),
            constants: &mut self.constants,
            unit: &mut self.unit,
            shapes: vec![Vec::new(); kernel.types.len()],
            definitions: vec![None; kernel.types.len()],
            carries: FxHashMap::default(),
            quiet: FxHashSet::default(),
            held: Vec::new(),
            wave: None,
            windows: window::Windows::default(),
            strip: None,
            round: Vec::new(),
            inner_round: Vec::new(),
            inner_loops: 0,
            in_ragged_loop: false,
            width: 1,
            most_copies: 1,
            items: vec![Items::first_of(Scalar::int(Type::U64, 0))],
            masks: vec![Shape::truth(true)],
            cold: size > MOST_DUPLICATED,
            cost: tuning::Cost::default(),
            applied: Vec::new(),
            weight: 1.0,
            scalar_ops: 0,
            report: String::new(),
        };
        let merges: String = survey.tallies.iter().map(|tally| emitter.open_tally(tally)).collect();
        emitter.zero_shared();
        program.body.emit(&mut emitter);

        let (name, body, prologue) = (form.name(), emitter.out.close(), &emitter.frame.prologue);
        let (features, import) = match form {
            Form::Scalar => Default::default(),
            _ => {
                (format!("#[target_feature(enable={:?})]", form.target_features()), format!("use {name}::*;"))
            }
        };
        let [x, y, z] = WORKGROUP_ID;
        let groups = match emitter.strip {
            Some(most) => format!("u64::min(u64::min(end-group,count[0]-{x}),{most})"),
            None => "1".into(),
        };
        let turn = if survey.is_turned { "let count=[count[1],count[0],count[2]];" } else { "" };
        let call = emitter.function_of(&format!(
            "let count=launch.workgroup_count();{turn}
{prologue}let(mut next,mut group)=(workgroup_id(first,count),first);
while group<end{{
if launch.stopped(){{return None}}
let[{x},{y},{z}]=next;let groups={groups};
{{{body}}}
group+=groups;next[0]+=groups;
if next[0]==count[0]{{next=workgroup_id(group,count)}}
}}
{merges}Some(())"
        ));
        let fence = if emitter.frame.streams { "finish_streams()" } else { "" };
        _ = writeln!(
            self.text,
            "#[allow(unused,clippy::all,clippy::pedantic)]{features}
unsafe fn {name}(launch:&Launch,first:u64,end:u64,scratch:*mut u8){{{import}unsafe{{{call};{fence}}}}}"
        );
        Function {
            scratch_bytes: emitter.frame.scratch_bytes,
            scalar_ops: emitter.scalar_ops,
            report: emitter.report,
        }
    }

    pub fn finish(self) -> String {
        self.constants.text + &self.text
    }
}

impl Emitter<'_> {
    fn shape_ref(&self, value: Value, copy: usize) -> &Shape {
        let shapes = &self.shapes[value.index()];
        shapes.get(copy).unwrap_or(&shapes[0])
    }

    fn shape(&self, value: Value, copy: usize) -> Shape {
        self.shape_ref(value, copy).clone()
    }

    fn shapes_of(&self, value: Value) -> Vec<Shape> {
        (0..self.masks.len()).map(|copy| self.shape(value, copy)).collect()
    }

    /// Gives a value a shape for each vector in flight, or one for all.
    fn define(&mut self, value: Value, shapes: Vec<Shape>) {
        self.shapes[value.index()] = shapes;
    }

    /// The type of the lanes that hold a value.
    fn lanes(&self, value: Value) -> Type {
        let ty = self.kernel.ty(value);
        if self.facts.is_narrow(value, ty) { Type::U32 } else { lanes_of(ty) }
    }

    fn len(&mut self, buffer: ResourceId) -> Text {
        let Backing::Buffer { param, .. } = self.kernel.resource(buffer).backing else {
            unreachable!("only a buffer has a length")
        };
        self.argument(param, offset_of!(BufferArgument, len), "u64")
    }

    fn poll(&mut self) {
        self.out.push("if launch.stopped(){return None}");
    }

    fn zero_shared(&mut self) {
        for (id, resource) in (0..).zip(&self.kernel.resources) {
            if let Backing::Shared { bytes, zeroed: true } = resource.backing {
                emit!(self, "{}.write_bytes(0,{bytes});", self.place(ResourceId(id), 1).pointer);
            }
        }
    }

    fn step(&mut self, step: &Step) {
        match step {
            Step::Once(inst) => self.inst(inst),
            Step::Stretch(stretch) => self.stretch(&self.program.stretches[*stretch]),
            Step::If { condition, then, otherwise, results } => {
                self.uniform_branch(*condition, then, otherwise, results)
            }
            Step::While { init, header, body, results } => {
                let round = self.round_counters(header, body);
                let outer = std::mem::replace(&mut self.round, round);
                self.repeat(init, header, body, results);
                self.round = outer;
            }
            Step::Waves(region) => {
                let counter = self.out.name();
                self.out.open();
                let first =
                    Scalar { zeros: WAVE_SIZE.ilog2(), ..self.name_scalar(format!("{counter}*{WAVE_SIZE}")) };
                let outer = std::mem::replace(&mut self.items, vec![Items::first_of(first.clone())]);
                self.wave = Some(first);
                region.emit(self);
                (self.wave, self.items) = (None, outer);
                emit!(self, "for {counter} in 0..{}u64{{{}}}", self.kernel.wave_count(), self.out.close());
            }
        }
    }

    fn inst(&mut self, inst: &Inst) {
        self.release_before(inst);
        let copies = 0..self.masks.len();
        let ty = inst.results.first().map_or(Type::Bool, |&result| self.kernel.ty(result));
        let shapes = match &inst.op {
            Op::If { condition, then, otherwise } => {
                return self.branch(*condition, then, otherwise, &inst.results);
            }
            Op::While { init, header, body } => {
                self.prefetch_runs(header, body);
                let counters = self.inner_counters(header, body);
                let outer = std::mem::replace(&mut self.inner_round, counters);
                self.inner_loops += 1;
                self.cost.deepest_loop = self.cost.deepest_loop.max(self.inner_loops);
                self.repeat(init, header, body, &inst.results);
                self.inner_round = outer;
                return self.inner_loops -= 1;
            }
            Op::Declare(_) | Op::Fence(AtomicScope::Workgroup) => return,
            Op::Fence(AtomicScope::Device) => return self.out.push("fence(SeqCst);"),
            Op::Bulk(bulk) => return self.routine(bulk),
            Op::Poll => return self.poll(),
            Op::Check { .. } => {
                copies.for_each(|copy| self.check(inst, copy));
                Vec::new()
            }
            Op::Print { message, arguments } => {
                copies.for_each(|copy| self.print(message.0, arguments, copy));
                Vec::new()
            }
            &Op::KernargLoad { param, offset } => {
                vec![Shape::Scalar(Scalar::named(self.argument(
                    param,
                    offset as usize,
                    scalar::rust_type(ty),
                )))]
            }
            Op::WaveSize => vec![Shape::int(ty, WAVE_SIZE)],
            Op::Len(_) | Op::WorkgroupId(_) | Op::WorkgroupCount(_) => {
                let text = match inst.op {
                    Op::Len(buffer) => self.len(buffer),
                    Op::WorkgroupId(axis) => WORKGROUP_ID[axis as usize].into(),
                    Op::WorkgroupCount(axis) => self.hoist(format!("count[{}]", axis as usize)),
                    _ => unreachable!(),
                };
                vec![Shape::Scalar(self.scalar_cast(Type::U64, ty, &Scalar::named(text)))]
            }
            Op::GlobalId(_) | Op::LocalId(_) | Op::LocalIndex | Op::LaneId | Op::WaveId => {
                let lanes = self.lanes(inst.result());
                let id = |copy| {
                    let id = self.id(&inst.op, copy);
                    self.cast(&id, Type::U64, if lanes == Type::U32 { lanes } else { Type::U64 }, ty, lanes)
                };
                copies.map(id).collect()
            }
            op => match (op.as_load(), op.as_store(), op.as_atomic()) {
                (Some(address), ..) => self.load_all(address, ty),
                (_, Some((address, value)), _) => {
                    for copy in copies {
                        let access = self.access(address, self.kernel.ty(value), copy);
                        self.prefetch(&access, address.index, copy);
                        let value = self.shape(value, copy);
                        if !self.stream(&access, address, &value, copy)
                            && self.store_column(&access, address, &value, copy).is_none()
                        {
                            self.store_or_hold(access, value, copy);
                        }
                    }
                    Vec::new()
                }
                (.., Some(atomic)) => {
                    let ty = if let Op::AtomicStore(_, value) = op { self.kernel.ty(*value) } else { ty };
                    let is_used = inst.results.iter().any(|result| self.uses[result.index()] > 0);
                    match self.atomic_for_all(op, atomic, ty, is_used) {
                        Some(olds) => olds,
                        None => copies.flat_map(|copy| self.atomic(op, atomic, ty, is_used, copy)).collect(),
                    }
                }
                _ => copies.map(|copy| self.arithmetic(inst, copy)).collect(),
            },
        };
        self.count(!matches!(shapes.first(), Some(Shape::Vector(_) | Shape::Mask(Mask { all: None, .. }))));
        if let Some(&result) = inst.results.first() {
            self.define(result, shapes);
            if self.form != Form::Scalar {
                self.definitions[result.index()] = Some(inst.op.clone());
            }
        }
    }
}
