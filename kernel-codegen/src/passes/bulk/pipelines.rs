//! Pipelines.
//!
//! With room for all its stages, a pipeline starts each copy when it is pushed. With fewer, a push only notes the
//! copy in a ring, and each wait first starts those that there is room for by then.

use kernel_ir::BinaryOp::{Add, CmpEq, Div, Min, Mul, Rem};
use kernel_ir::{
    AddrSpace, Address, Backing, BoxShape, Builder, Bulk, BulkKind, Kernel, Level, Native, Op, PtxTarget,
    ResourceId, Type, Value,
};

use super::copies::{Transfer, await_gate};
use super::tensor_maps::as_leader;
use super::tiles::{read, write};
use super::{Device, Lowering, barrier, native, offset, scratch, start_of};

/// The shared memory that a block can have on every GPU that runs the text: 8.6 and 12.0 have the least.
const SM80_SHARED_BYTES: u32 = 99 << 10;
const SM90_SHARED_BYTES: u32 = 227 << 10;
/// What gates and padding may take besides the arrays; and what each of a workgroup's collectives may.
const SLACK_BYTES: u32 = 3 << 10;
const COLLECTIVE_BYTES: u32 = 8 << 10;

pub(super) struct Pipeline {
    requested: u32,
    depth: u32,
    /// A pair of `u64`s for each stage, if the hardware has gates.
    gates: Option<ResourceId>,
    sources: Vec<Source>,
    /// The ring, and the variable that counts the copies that have been started from it.
    deferred: Option<[ResourceId; 2]>,
}

/// What some pushes have in common.
#[derive(PartialEq)]
struct Source {
    buffer: ResourceId,
    shape: BoxShape,
    /// For the index and each of the window's operands, the op that gives it if that can run anywhere.
    fixed: Vec<Option<Op>>,
    map: Option<u32>,
}

impl Pipeline {
    pub fn is_eager(&self) -> bool {
        self.deferred.is_none()
    }

    fn has_maps(&self) -> bool {
        self.sources.iter().any(|source| source.map.is_some())
    }

    /// The size of an entry of the ring: a source's number and its operands.
    fn entry(&self) -> u32 {
        1 + self.sources.iter().map(|source| source.fixed.len() as u32).max().unwrap_or(0)
    }

    /// The gate of the push with this number, and its phase.
    fn gate(&self, b: &mut Builder, number: Value) -> Option<(Address, Value)> {
        let [phase, slot] = [Div, Rem].map(|op| b.binary_int(op, number, self.depth));
        Some((Address { resource: self.gates?, index: b.binary_int(Mul, slot, 2) }, phase))
    }

    fn entry_of(&self, b: &mut Builder, resource: ResourceId, number: Value) -> Address {
        let slot = b.binary_int(Rem, number, self.requested);
        Address { resource, index: b.binary_int(Mul, slot, self.entry()) }
    }
}

/// The index and the window's operands of a push.
fn arguments(push: &Bulk) -> Vec<Value> {
    [&[push.places[1].index], &push.operands[2..]].concat()
}

impl Lowering {
    /// Gives each pipeline its depth, and shrinks its array to that.
    pub(super) fn plan_pipelines(&mut self, kernel: &mut Kernel, ops: &[Bulk]) {
        let mut requests = std::collections::BTreeMap::new();
        for bulk in ops {
            if let BulkKind::PushStage { depth, .. }
            | BulkKind::AwaitStage { depth }
            | BulkKind::StageSlot { depth } = bulk.kind
            {
                let stages = bulk.places[0].resource;
                requests.insert(stages, (depth, kernel.resource_bytes(stages).unwrap_or(0) / depth));
            }
        }
        let room = self.room_for_stages(kernel, |id| requests.contains_key(&id));
        let fits = |most: &u32| {
            requests.values().map(|&(depth, bytes)| depth.min(*most) * bytes).sum::<u32>() <= room
        };
        let most =
            (1..=requests.values().map(|request| request.0).max().unwrap_or(0)).rfind(fits).unwrap_or(1);

        for (&stages, &(requested, bytes)) in &requests {
            let depth = requested.min(most);
            kernel.resources[stages.index()].backing =
                Backing::Shared { bytes: depth * bytes, zeroed: false };
            let is_push = |bulk: &&Bulk| {
                matches!(bulk.kind, BulkKind::PushStage { .. }) && bulk.places[0].resource == stages
            };
            let pushes: Vec<&Bulk> = ops.iter().filter(is_push).collect();
            // The engine's gates count one arrival and the others all work-items', so a pipeline has one kind.
            let maps: Option<Vec<_>> = pushes.iter().map(|push| self.tensor_map(kernel, push)).collect();
            let maps: Option<Vec<u32>> = maps.and_then(|maps| {
                pushes.iter().zip(maps).map(|(push, map)| self.demand(kernel, push, map)).collect()
            });
            let mut pipeline =
                Pipeline { requested, depth, gates: None, sources: Vec::new(), deferred: None };
            for (number, push) in pushes.into_iter().enumerate() {
                let source = self.source(push, maps.as_ref().map(|maps| maps[number]));
                pipeline.sources.extend(Some(source).filter(|source| !pipeline.sources.contains(source)));
            }
            if self.device.has(PtxTarget::Sm80) {
                pipeline.gates = Some(scratch(kernel, "gates", AddrSpace::Group, Type::U64, 2 * depth));
            }
            if depth < requested {
                let arrays = [("ring", requested * pipeline.entry()), ("started", 1)];
                pipeline.deferred = Some(
                    arrays.map(|(name, cells)| scratch(kernel, name, AddrSpace::Private, Type::U64, cells)),
                );
            }
            self.pipelines.insert(stages, pipeline);
        }
    }

    /// The shared memory that is left for stages. It is none where more than one would gain nothing.
    fn room_for_stages(&self, kernel: &Kernel, is_pipeline: impl Fn(ResourceId) -> bool) -> u32 {
        let capacity = match self.device {
            Device::Nvidia(PtxTarget::Sm90a) => SM90_SHARED_BYTES,
            Device::Nvidia(PtxTarget::Sm80) => SM80_SHARED_BYTES,
            _ => return 0,
        };
        let mut taken = SLACK_BYTES;
        for (id, resource) in (0..).map(ResourceId).zip(&kernel.resources) {
            if let (Backing::Shared { bytes, .. }, false) = (&resource.backing, is_pipeline(id)) {
                taken += bytes.next_multiple_of(resource.align.max(128));
            }
        }
        kernel.body.walk(&mut |inst| {
            let is_collective = matches!(inst.op, Op::Collective { .. } | Op::Broadcast { .. });
            taken += if is_collective && inst.op.group_level() == Some(Level::Workgroup) {
                COLLECTIVE_BYTES
            } else {
                0
            };
        });
        capacity.saturating_sub(taken)
    }

    fn source(&self, push: &Bulk, map: Option<u32>) -> Source {
        let BulkKind::PushStage { shape, .. } = &push.kind else { unreachable!("the caller looked") };
        // Origins differ from push to push, even where they are constants.
        let fixed =
            |(number, value): (usize, Value)| self.fixed.get(&value).filter(|_| number % 3 != 1).cloned();
        let fixed = arguments(push).into_iter().enumerate().map(fixed).collect();
        Source { buffer: push.places[1].resource, shape: shape.clone(), fixed, map }
    }

    /// Starts the kernel by readying every gate and counter.
    pub(super) fn open_gates(&self, b: &mut Builder) {
        let volume = b.kernel.workgroup_volume();
        let mut gates: Vec<_> = self.gates.iter().map(|&gate| (gate, 1, volume, false)).collect();
        let mut counters = Vec::from_iter(self.load_gate.map(|[_, phases]| phases));
        gates.extend(self.load_gate.map(|[gate, _]| (gate, 1, 1, true)));
        for pipeline in self.pipelines.values() {
            let arrivals = if pipeline.has_maps() { 1 } else { volume };
            gates.extend(pipeline.gates.map(|gates| (gates, pipeline.depth, arrivals, pipeline.has_maps())));
            counters.extend(pipeline.deferred.map(|[_, started]| started));
        }
        let zero = b.int(Type::U64, 0);
        counters.into_iter().for_each(|resource| b.store(Address { resource, index: zero }, zero));
        if gates.is_empty() {
            return;
        }
        as_leader(b, |b| {
            for &(resource, count, arrivals, has_maps) in &gates {
                for slot in 0..count {
                    let gate = offset(b, Address { resource, index: zero }, 2 * slot);
                    native(b, Native::InitGate { arrivals, has_maps }, &[gate], &[], &[]);
                }
            }
            if gates.iter().any(|&(.., has_maps)| has_maps) {
                native(b, Native::ProxyFence { is_global: false }, &[], &[], &[]);
            }
        });
        barrier(b, Level::Workgroup);
    }

    /// Lowers a push, and tells whether the workgroup has been through a barrier since it last read any stage.
    pub(super) fn push_stage(&self, b: &mut Builder, push: &Bulk, is_synchronised: bool) -> bool {
        let (pipeline, arguments) = (&self.pipelines[&push.places[0].resource], arguments(push));
        let own = self.source(push, self.demanded_map(b.kernel, push).filter(|_| pipeline.has_maps()));
        if let Some([ring, _]) = pipeline.deferred {
            let number =
                pipeline.sources.iter().position(|source| *source == own).expect("each push has its source");
            let (entry, number) =
                (pipeline.entry_of(b, ring, push.operands[0]), b.int(Type::U64, number as u64));
            write(b, entry, &[&[number], &noted(&own, arguments)[..]].concat());
            return is_synchronised;
        }
        if !is_synchronised {
            barrier(b, Level::Workgroup);
        }
        self.start_copy(b, push.places[0], &own, &arguments, push.operands[0]);
        true
    }

    /// Starts the copy of the push with this `number`, into a stage that nobody reads any more.
    fn start_copy(
        &self,
        b: &mut Builder,
        stages: Address,
        source: &Source,
        arguments: &[Value],
        number: Value,
    ) {
        let pipeline = &self.pipelines[&stages.resource];
        let slot = b.binary_int(Rem, number, pipeline.depth);
        let stage = Address { index: b.binary_int(Mul, slot, source.shape.cells()), ..stages };
        let window = self.window(
            Address { resource: source.buffer, index: arguments[0] },
            &source.shape,
            &arguments[1..],
        );
        match (pipeline.gate(b, number), source.map) {
            (Some((gate, phase)), Some(map)) => self.load_tensor(b, map, stage, &window, gate, phase),
            (gate, _) => {
                self.copy(b, stage, &window, Transfer::Start);
                gate.into_iter().for_each(|(gate, _)| _ = native(b, Native::ArriveAtGate, &[gate], &[], &[]));
            }
        }
    }

    pub(super) fn await_stage(&self, b: &mut Builder, Bulk { places, operands, .. }: &Bulk) {
        let (pipeline, pushed, released) = (&self.pipelines[&places[0].resource], operands[0], operands[1]);
        if let Some([ring, started]) = pipeline.deferred {
            barrier(b, Level::Workgroup);
            let start = |b: &mut Builder, number: Value| {
                let entry = pipeline.entry_of(b, ring, number);
                self.start_noted(b, places[0], entry, number);
                Vec::new()
            };
            if pipeline.depth == 1 {
                start(b, released);
            } else {
                let (started, room) = (start_of(b, started), b.binary_int(Add, released, pipeline.depth));
                let bounds = [b.load(started, Type::U64), b.binary(Min, pushed, room), b.int(Type::U64, 1)];
                b.for_loop(bounds, Vec::new(), |b, number, _| start(b, number));
                b.store(started, bounds[1]);
            }
        }
        match pipeline.gate(b, released) {
            Some((gate, phase)) => await_gate(b, gate, phase, false),
            None => barrier(b, Level::Workgroup),
        }
    }

    /// Starts the copy that an entry of the ring describes.
    fn start_noted(&self, b: &mut Builder, stages: Address, entry: Address, number: Value) {
        let sources = &self.pipelines[&stages.resource].sources;
        for (index, source) in sources.iter().enumerate() {
            let count = source.fixed.iter().filter(|op| op.is_none()).count() as u32;
            let mut noted = read(b, entry, Type::U64, 1 + count).into_iter();
            let own = noted.next().expect("an entry starts with its source");
            let is_it =
                if sources.len() == 1 { b.bool(true) } else { b.binary_int(CmpEq, own, index as u64) };
            b.when(is_it, |b| {
                let argument =
                    |op: &Option<Op>| op.clone().map(|op| b.emit(op, Type::U64)).or_else(|| noted.next());
                let arguments: Vec<Value> = source.fixed.iter().filter_map(argument).collect();
                self.start_copy(b, stages, source, &arguments, number);
            });
        }
    }

    pub(super) fn stage_slot(&self, b: &mut Builder, Bulk { places, operands, .. }: &Bulk) -> Value {
        b.binary_int(Rem, operands[0], self.pipelines[&places[0].resource].depth)
    }
}

/// The arguments of a push that its source does not have.
fn noted(source: &Source, arguments: Vec<Value>) -> Vec<Value> {
    arguments.into_iter().zip(&source.fixed).filter(|(_, op)| op.is_none()).map(|(value, _)| value).collect()
}
