//! Makes the text of a random kernel, and a launch of it, from a seed.
//!
//! A kernel is valid, ends, and has one right result, because the generator keeps three books:
//! - Each variable and each point of control has a [`Level`], so barriers and collectives are never divergent.
//! - Between two barriers each array has one [`Mode`](memory::Mode) of use, so nothing races.
//! - Each index has a known bound. Buffers get their lengths last, and are as short as those bounds allow.

mod columns;
mod control;
mod expression;
mod grid;
mod group;
mod index;
mod items;
mod memory;
mod statement;
mod types;
mod walk;

use fastrand::Rng;

use items::Helper;
use memory::Array;
pub use types::Ty;

/// What to generate.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Leave out some barriers and let some stores collide. The kernel may then race, or be refused for it.
    pub racy: bool,
}

/// A kernel called `fuzz` with its `#[device]` items, and a launch.
#[derive(Clone)]
pub struct Case {
    pub seed: u64,
    pub text: String,
    pub workgroup: [usize; 3],
    pub workgroup_count: [usize; 3],
    pub parameters: Vec<Parameter>,
    /// Whether the work-items never cooperate, so that a plain loop can run them one after another.
    pub is_solitary: bool,
}

/// A parameter and its argument.
#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub kind: Kind,
    /// The type of the scalars in `bytes`.
    pub ty: Ty,
    pub element_bytes: usize,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Value,
    Input,
    Output,
}

/// Among which work-items a value or a path is the same.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Level {
    Uniform,
    Wave,
    Varying,
}

/// A variable, or a field of one.
#[derive(Clone)]
struct Variable {
    name: String,
    ty: Ty,
    level: Level,
    is_mutable: bool,
    /// The greatest value of an immutable `usize`, if it is known.
    max: Option<u64>,
    /// Set until something reads it.
    is_unread: bool,
}

/// The state of the function that is being written.
struct Function {
    lines: Vec<String>,
    depth: usize,
    variables: Vec<Variable>,
    arrays: Vec<Array>,
    /// The loops and labelled blocks around this point.
    frames: Vec<control::Frame>,
    control: Level,
    /// The weakest level at which a `return` is allowed.
    return_level: Level,
    /// What a helper returns; `None` in the kernel.
    result: Option<Ty>,
    /// How many more statements to write.
    budget: usize,
}

impl Function {
    fn new(control: Level, result: Option<Ty>, budget: usize) -> Function {
        let (lines, variables, arrays, frames) = Default::default();
        Function {
            lines,
            depth: 1,
            variables,
            arrays,
            frames,
            control,
            return_level: control,
            result,
            budget,
        }
    }
}

struct Generator {
    rng: Rng,
    options: Options,
    workgroup: [usize; 3],
    workgroup_count: [usize; 3],
    /// The few types that this kernel mostly uses, so that its values meet.
    palette: Vec<Ty>,
    is_solitary: bool,
    /// Whether the kernel never asks for its place within a workgroup along x.
    is_placeless: bool,
    may_fault: bool,
    /// The value of the parameter `n`, which is near the number of work-items.
    n: u64,
    names: usize,
    items: Vec<String>,
    helpers: Vec<Helper>,
    /// The `shared` calls, which must stand outside loops.
    allocations: Vec<String>,
    shared_bytes: usize,
    /// Each parameter as the signature has it.
    signature: Vec<String>,
    parameters: Vec<Parameter>,
    function: Function,
}

pub fn generate(seed: u64, options: Options) -> Case {
    let mut rng = Rng::with_seed(seed).fork();
    let is_grid = !options.racy && rng.u8(..5) == 0;
    let (workgroup, workgroup_count) = if is_grid { grid::shape(&mut rng) } else { shape(&mut rng) };
    let items = (workgroup.iter().chain(&workgroup_count).product::<usize>()) as u64;
    let budget = if rng.u8(..16) == 0 { rng.usize(12..32) } else { rng.usize(2..10) };
    let is_solitary = is_grid || !options.racy && rng.u8(..5) < 2;
    let mut generator = Generator {
        options,
        workgroup,
        workgroup_count,
        palette: (0..3).map(|_| Ty::random(&mut rng)).collect(),
        is_solitary,
        is_placeless: is_solitary && rng.bool(),
        may_fault: rng.u8(..6) == 0,
        n: if rng.bool() { items } else { rng.u64(items.div_ceil(2)..=items) },
        rng,
        names: 0,
        items: Vec::new(),
        helpers: Vec::new(),
        allocations: Vec::new(),
        shared_bytes: 0,
        signature: Vec::new(),
        parameters: Vec::new(),
        function: Function::new(Level::Uniform, None, budget),
    };
    if is_grid {
        generator.grid_kernel()
    } else {
        generator.any_kernel()
    }
    generator.finish(seed)
}

/// A workgroup's size and the number of workgroups.
fn shape(rng: &mut Rng) -> ([usize; 3], [usize; 3]) {
    let workgroup = match rng.u8(..20) {
        0..6 => [[16, 32, 64, 64, 128, 256][rng.usize(..6)], 1, 1],
        6..10 => [rng.usize(1..100), 1, 1],
        10 => [[96, 192, 250, 512, 1000, 1024][rng.usize(..6)], 1, 1],
        11..15 => [1 << rng.usize(1..7), 1 << rng.usize(1..3), 1],
        15 => [[8, 16][rng.usize(..2)], [8, 16][rng.usize(..2)], 1],
        16..18 => [rng.usize(1..20), rng.usize(1..8), 1],
        _ => [rng.usize(1..9), rng.usize(1..5), rng.usize(2..5)],
    };
    let most = (600 / workgroup.iter().product::<usize>()).clamp(2, 11);
    let count = match workgroup {
        [_, 1, 1] if rng.u8(..8) > 0 => [rng.usize(1..=most), 1, 1],
        [_, _, 1] => [rng.usize(1..=most.min(4)), rng.usize(1..3), 1],
        _ => [rng.usize(1..4), rng.usize(1..3), rng.usize(1..3)],
    };
    (workgroup, count)
}

impl Generator {
    fn any_kernel(&mut self) {
        self.device_items();
        self.value_parameters();
        self.position();
        self.line("let mut sum = 1u32;");
        self.buffers_and_shared_arrays();
        while self.function.budget > 0 {
            self.statement();
        }
        self.fold_unread(0);
        self.line("digest[i] = sum;");
        self.finish_buffers();
    }

    fn finish(self, seed: u64) -> Case {
        let [x, y, z] = self.workgroup;
        let mut lines = self.items;
        lines.push(format!("#[kernel(workgroup = ({x}, {y}, {z}))]"));
        lines.push(format!("fn fuzz({}) {{", self.signature.join(", ")));
        lines.extend(self.allocations.into_iter().chain(self.function.lines));
        Case {
            seed,
            text: lines.join("\n") + "\n}\n",
            workgroup: self.workgroup,
            workgroup_count: self.workgroup_count,
            parameters: self.parameters,
            is_solitary: self.is_solitary,
        }
    }

    fn value_parameters(&mut self) {
        let width = (self.workgroup[0] * self.workgroup_count[0]) as u64;
        for (name, value) in [("n", self.n), ("width", width), ("few", self.rng.u64(..6))] {
            self.parameter(name, Kind::Value, Ty::USIZE, "usize", 1, value.to_le_bytes().into());
            self.declare_index(name, Level::Uniform, value);
        }
        for _ in 0..self.rng.usize(..3) {
            let (name, ty) = (self.name("p"), self.ty());
            let bytes = ty.random_bytes(&mut self.rng, 1);
            self.parameter(&name, Kind::Value, ty, ty.name, 1, bytes);
            self.declare(&name, ty, Level::Uniform, false);
        }
    }

    /// Adds a parameter whose elements, of the type `element`, hold `scalars` scalars each.
    fn parameter(&mut self, name: &str, kind: Kind, ty: Ty, element: &str, scalars: usize, bytes: Vec<u8>) {
        self.signature.push(match kind {
            Kind::Value => format!("{name}: {element}"),
            Kind::Input => format!("{name}: &[{element}]"),
            Kind::Output => format!("{name}: &mut [{element}]"),
        });
        self.parameters.push(Parameter {
            name: name.into(),
            kind,
            ty,
            element_bytes: scalars * ty.bytes(),
            bytes,
        });
    }

    /// Declares `t` and `i`, which number the work-items of a workgroup and of the grid.
    fn position(&mut self) {
        let ([x, y, z], [_, rows, layers]) = (self.workgroup, self.workgroup_count);
        let t = match (y, z) {
            _ if self.is_placeless => format!("global_id().x * 3 % {}", self.volume()),
            _ if self.one_in(4) => "local_index()".into(),
            (1, 1) => "local_id().x".into(),
            (_, 1) => format!("local_id().y * {x} + local_id().x"),
            _ => "(local_id().z * workgroup_size().y + local_id().y) * workgroup_size().x + local_id().x"
                .into(),
        };
        let i = match (y * rows, z * layers) {
            _ if self.one_in(4) => "global_index()",
            (1, 1) => "global_id().x",
            (_, 1) => "global_id().y * width + global_id().x",
            _ => "(global_id().z * global_size().y + global_id().y) * global_size().x + global_id().x",
        };
        self.line(format!("let (t, i) = ({t}, {i});"));
        self.declare_index("t", Level::Varying, self.volume() - 1);
        self.declare_index("i", Level::Varying, self.work_items() - 1);
    }

    fn volume(&self) -> u64 {
        self.workgroup.iter().product::<usize>() as u64
    }

    fn workgroups(&self) -> u64 {
        self.workgroup_count.iter().product::<usize>() as u64
    }

    fn work_items(&self) -> u64 {
        self.volume() * self.workgroups()
    }

    fn in_kernel(&self) -> bool {
        self.function.result.is_none()
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// The position of a random one of `items` that passes `test`.
    fn find<T>(rng: &mut Rng, items: &[T], test: impl Fn(&T) -> bool) -> Option<usize> {
        rng.choice((0..items.len()).filter(|&position| test(&items[position])).collect::<Vec<_>>())
    }

    /// A number type.
    fn ty(&mut self) -> Ty {
        if self.one_in(8) {
            Ty::random(&mut self.rng)
        } else {
            self.palette[self.rng.usize(..self.palette.len())]
        }
    }

    /// A number type that passes `test`.
    fn ty_where(&mut self, test: impl Fn(Ty) -> bool) -> Ty {
        let favourite = self.ty();
        let others = std::iter::repeat_with(|| Ty::random(&mut self.rng));
        [favourite].into_iter().chain(others).find(|&ty| test(ty)).expect("the search has no end")
    }

    /// A level no stronger than that of control.
    fn level(&mut self) -> Level {
        let level = self.pick(&[
            Level::Uniform,
            Level::Uniform,
            Level::Wave,
            Level::Varying,
            Level::Varying,
            Level::Varying,
        ]);
        level.max(self.function.control)
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn declare(&mut self, name: &str, ty: Ty, level: Level, is_mutable: bool) {
        let variable = Variable { name: name.into(), ty, level, is_mutable, max: None, is_unread: true };
        self.function.variables.push(variable);
    }

    fn declare_index(&mut self, name: &str, level: Level, max: u64) {
        let (name, max) = (name.into(), Some(max));
        self.function.variables.push(Variable {
            name,
            ty: Ty::USIZE,
            level,
            is_mutable: false,
            max,
            is_unread: false,
        });
    }

    /// Writes a line, indented by the braces so far.
    fn line(&mut self, text: impl AsRef<str>) {
        let (text, function) = (text.as_ref(), &mut self.function);
        function.depth -= usize::from(text.starts_with('}'));
        function.lines.push("    ".repeat(function.depth) + text);
        function.depth += usize::from(text.ends_with('{'));
    }
}
