//! Lowers the typed tree to IR, inlining every call.
//!
//! A variable is a run of cells that hold SSA values or constants, and a reference is a set of variables and an
//! offset, so that neither needs memory. Three things cannot be told before the code that decides them is
//! lowered: which cells a loop assigns, which arrays are indexed at run time, and where a reference that a loop
//! or an array holds may point. So lowering assumes the least, notes in a [`Plan`] what it finds, and starts
//! over until the plan holds. That takes one pass without loops, and usually two or three with them.

mod atomics;
mod collectives;
mod constant;
mod control;
mod copies;
mod entry;
mod expressions;
mod flow;
mod intrinsics;
mod iterators;
mod layout;
mod loops;
mod memory;
mod messages;
mod operators;
mod patterns;
mod storage;
mod tiles;
mod value;

use std::collections::BTreeMap;
use std::rc::Rc;

use kernel_ir::{Builder, Kernel, ResourceId, SpanId, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::Program;
use crate::tree::{Function, Instance, NodeId};
use crate::types::Ty;
use crate::{Diagnostic, Site};
pub use constant::little_endian;
use flow::{Exited, Flow};
pub use layout::Layout;
use storage::{Cell, Storage, StorageId};
use value::{Leaf, Leaves, Pointer, Shape};

/// Each pass but the last learns something, and a reference can be handed on only so often in a real kernel.
const MOST_PASSES: usize = 200;

/// IR, and the tokens behind each of its spans.
pub struct Lowered {
    pub kernel: Kernel,
    pub sites: Vec<Site>,
}

/// What one pass leaves to the next. Its keys number the loops and variables in the order that they are met.
#[derive(Default)]
struct Plan {
    storages: Vec<Storage>,
    allocated: FxHashMap<(u32, Ty), StorageId>,
    tables: FxHashMap<(Rc<[u8]>, Ty), StorageId>,
    constants: FxHashMap<Instance, Pointer>,
    /// The storage that each cell is part of.
    owners: Vec<StorageId>,
    /// What each loop assigns.
    loops: FxHashMap<u32, BTreeMap<Cell, Shape>>,
    /// The references of each type that a storage in memory holds.
    held: FxHashMap<(StorageId, Ty), Shape>,
    has_changed: bool,
}

/// One inlined call.
#[derive(Default)]
struct Call {
    variables: FxHashMap<NodeId, Pointer>,
    /// An entry of [`kernel_ir::Source::functions`].
    function: u32,
    caller: Option<SpanId>,
    is_builtin: bool,
}

struct Lowerer<'a> {
    program: &'a mut Program,
    plan: &'a mut Plan,
    builder: Builder<'a>,
    call: Call,
    cluster: [u32; 3],
    /// The calls that are being inlined.
    stack: Vec<Instance>,

    cells: Vec<Leaf>,
    /// Each cell that was set, and what it held before.
    journal: Vec<(Cell, Leaf)>,
    /// The storages in scope, the newest last.
    variables: Vec<StorageId>,
    temporaries: Vec<StorageId>,
    /// The local arrays that may still be read, the newest last, and the memory of those that cannot.
    arrays: Vec<StorageId>,
    spare: Vec<(Ty, ResourceId)>,

    frames: Vec<flow::Frame>,
    labels: Vec<flow::Label>,
    exits: Vec<flow::Taken>,
    /// Of the branches around this point.
    conditions: Vec<Value>,
    loop_depth: usize,
    nesting: usize,

    /// What is being lowered. It gets a span when an op is first emitted for it.
    site: Site,
    has_span: bool,
    sites: Vec<Site>,
    names: Vec<(Value, Cell)>,

    next_key: u32,
    steps: usize,
    errors: Vec<Diagnostic>,
    /// Whether something that was needed was refused, which the program has reported.
    has_failed: bool,
    has_given_up: bool,
}

impl Program {
    /// Runs `lower` until its plan holds. `None` if there are errors.
    fn lower<T>(
        &mut self,
        name: &str,
        workgroup: [u32; 3],
        site: Site,
        lower: impl Fn(&mut Lowerer) -> Flow<T>,
    ) -> Option<(Lowered, T)> {
        let mut plan = Plan::default();
        for _ in 0..MOST_PASSES {
            plan.has_changed = false;
            plan.storages.iter_mut().for_each(|storage| (storage.resource, storage.is_live) = (None, false));
            let mut kernel = Kernel::new(name, workgroup);
            kernel.source.functions.push(name.split('<').next().unwrap_or(name).into());
            let mut lowerer = Lowerer::new(self, &mut plan, &mut kernel, site);
            lowerer.ir();
            let result = lower(&mut lowerer);
            if lowerer.plan.has_changed && !lowerer.has_given_up {
                continue;
            }
            let (true, Ok(result)) = (lowerer.errors.is_empty() && !lowerer.has_failed, result) else {
                let errors = lowerer.errors;
                self.errors.extend(errors);
                return None;
            };
            lowerer.name_values();
            let Lowerer { builder, sites, .. } = lowerer;
            builder.finish();
            return Some((Lowered { kernel, sites }, result));
        }
        let message = "references are handed on through too many variables for the compiler to follow";
        self.errors.push(Diagnostic::new(site, message, "keep indices in their place"));
        None
    }
}

impl<'a> Lowerer<'a> {
    fn new(program: &'a mut Program, plan: &'a mut Plan, kernel: &'a mut Kernel, site: Site) -> Self {
        Lowerer {
            cells: vec![Leaf::Undefined; plan.owners.len()],
            program,
            plan,
            builder: Builder::new(kernel),
            call: Call::default(),
            cluster: [1; 3],
            stack: Vec::new(),
            journal: Vec::new(),
            variables: Vec::new(),
            temporaries: Vec::new(),
            arrays: Vec::new(),
            spare: Vec::new(),
            frames: Vec::new(),
            labels: Vec::new(),
            exits: Vec::new(),
            conditions: Vec::new(),
            loop_depth: 0,
            nesting: 0,
            site,
            has_span: false,
            sites: Vec::new(),
            names: Vec::new(),
            next_key: 0,
            steps: 0,
            errors: Vec::new(),
            has_failed: false,
            has_given_up: false,
        }
    }

    /// The next key of the plan. Whether one is drawn must not depend on what the plan says.
    fn key(&mut self) -> u32 {
        self.next_key += 1;
        self.next_key
    }

    /// Sets where the next ops come from. Those of the library come from its call.
    fn at(&mut self, site: Site) {
        if !self.call.is_builtin {
            (self.site, self.has_span) = (site, false);
        }
    }

    /// The builder, with its span up to date.
    fn ir(&mut self) -> &mut Builder<'a> {
        if !self.has_span {
            (self.builder.span, self.has_span) = (self.own_span(), true);
        }
        &mut self.builder
    }

    /// A span of this place that no other op has.
    fn own_span(&mut self) -> SpanId {
        let Call { function, caller, .. } = self.call;
        self.builder.kernel.source.spans.push(kernel_ir::Span { function, caller, ..Default::default() });
        self.sites.push(self.site);
        SpanId(self.sites.len() as u32 - 1)
    }

    /// Reports what is wrong at this place, with the calls that led to it.
    fn refuse(&mut self, message: &str, help: &str) {
        let mut error = Diagnostic::new(self.site, message, help);
        let span = self.ir().span;
        let calls = crate::finding::Note::calls(&self.builder.kernel.source, span);
        error.notes.extend(calls.map(|note| (self.sites[note.span.index()], note.message)));
        self.errors.push(error);
    }

    fn give_up<T>(&mut self, error: Diagnostic) -> Flow<T> {
        if !std::mem::replace(&mut self.has_given_up, true) {
            self.errors.push(error);
        }
        Err(Exited)
    }

    fn call(&mut self, instance: &Instance, arguments: Vec<Leaves>, result: Ty) -> Flow {
        let (instance, def) = (self.program.resolved(instance), self.program.def(instance.def));
        if def.unit.is_some() || !matches!(&def.item, syn::Item::Fn(item) if item.block.stmts.is_empty()) {
            let layout = self.program.layout(result);
            let inline = |this: &mut Self| this.scoped(|this| this.inline(&instance, arguments, result));
            return if layout.is_large() { inline(self) } else { self.recycling(inline) };
        }
        let mut value = self.intrinsic(&def.name, &instance.arguments, &arguments);
        value.resize(self.program.layout(result).width(), Leaf::Undefined);
        Ok(value)
    }

    fn inline(&mut self, instance: &Instance, arguments: Vec<Leaves>, result: Ty) -> Flow {
        let Some(function) = self.program.function(instance) else {
            self.has_failed = true;
            return Ok(self.undefined(result));
        };
        if self.stack.contains(instance) {
            let help = "calls are inlined; write a loop, with an array for its stack if it needs one";
            self.refuse(&format!("`{}` is recursive, which a kernel cannot be", function.name), help);
            return Ok(self.undefined(result));
        }
        let mut call = Call { variables: FxHashMap::default(), is_builtin: function.is_builtin, ..self.call };
        if !function.is_builtin {
            call.caller = Some(self.ir().span);
            let functions = &mut self.builder.kernel.source.functions;
            call.function = functions.iter().position(|name| *name == function.name).unwrap_or_else(|| {
                functions.push(function.name.clone());
                functions.len() - 1
            }) as u32;
        }
        let (outer, site) = (std::mem::replace(&mut self.call, call), self.site);
        self.stack.push(instance.clone());
        let value = self.body(&function, arguments);
        self.stack.pop();
        self.call = outer;
        if !function.is_builtin {
            (self.site, self.has_span) = (site, false);
        }
        value
    }

    fn body(&mut self, function: &Function, arguments: Vec<Leaves>) -> Flow {
        self.labelled(function.label, function.body.ty, |this| {
            let variables = this.variables.len();
            function.params.iter().zip(arguments).for_each(|(param, argument)| this.bind(param, argument));
            let value = this.expr(&function.body);
            this.end_variables(variables);
            value
        })
    }

    /// Gives each value the name of the first variable that held it.
    fn name_values(&mut self) {
        let mut named = FxHashSet::default();
        for (value, cell) in std::mem::take(&mut self.names) {
            if let Some(name) = (!named.contains(&value)).then(|| self.cell_name(cell)).flatten() {
                named.insert(value);
                self.builder.kernel.source.names.push((value, name));
            }
        }
    }
}
