//! Lowers tiles, boxes and pipelines for one kind of device, to ordinary ops and a few native ones.

mod cell_loops;
mod copies;
mod cpu;
mod layout;
mod pipelines;
mod products;
mod swizzle;
mod tensor_maps;
mod tiles;
mod window;

use kernel_ir::plan::{Launch, TensorMap};
use kernel_ir::{
    AddrSpace, Address, Backing, Builder, Bulk, BulkKind, Inst, Kernel, Level, Native, Op, PtxTarget,
    Resource, ResourceId, Type, Value,
};
use rustc_hash::FxHashMap;
pub(crate) use swizzle::Swizzle;

use super::{locals, optimise, run, tidy};
use crate::analysis::{Defs, Uniformity};

/// What bulk ops are lowered for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Device {
    Cpu,
    Amd,
    Nvidia(PtxTarget),
}

impl Device {
    fn has(self, target: PtxTarget) -> bool {
        matches!(self, Device::Nvidia(own) if own >= target)
    }
}

/// What the host must do for the lowered kernel, besides what its plan says.
#[derive(Clone, Debug, Default)]
pub struct Demands {
    /// The shape of the hardware's clusters.
    pub cluster: Option<[u32; 3]>,
    /// What [`Native::LoadTensor`] and its store name.
    pub tensor_maps: Vec<TensorMap>,
}

impl Demands {
    /// Adds them to the launch of a variant.
    pub fn apply(&self, launch: &mut Launch) {
        self.tensor_maps.iter().for_each(|map| tensor_maps::require(&mut launch.precondition, map));
        (launch.cluster, launch.tensor_maps) = (self.cluster, self.tensor_maps.clone());
    }
}

/// Lowers the bulk ops of a kernel that has been through [`optimise`], if it has any, and optimises the result.
pub fn lower_bulk(kernel: &mut Kernel, device: Device) -> Demands {
    if !kernel.needs_lowering() {
        return Demands::default();
    }
    if device != Device::Cpu && run("unroll cell loops", kernel, cell_loops::unroll) {
        tidy(kernel);
    }
    let demands = run("lower bulk ops", kernel, |kernel| {
        let lowering = Lowering::new(kernel, device);
        let body = std::mem::take(&mut kernel.body);
        let mut b = Builder::new(kernel);
        lowering.open_gates(&mut b);
        lowering.insts(&mut b, body.insts, false);
        b.finish();
        swizzle::apply(kernel, &lowering.swizzles);
        lowering.demands
    });
    tidy(kernel);
    if device != Device::Cpu {
        run("promote tiles", kernel, |kernel| locals::promote_up_to(kernel, cell_loops::MOST_BYTES));
    }
    optimise(kernel);
    demands
}

/// What is decided about a kernel before any op is lowered.
struct Lowering {
    device: Device,
    /// Of the values that the kernel had before.
    defs: Defs,
    uniformity: Uniformity,
    /// The ops of the constants and arguments.
    fixed: FxHashMap<Value, Op>,
    /// By resource.
    holdings: Vec<tiles::Holding>,
    swizzles: Vec<Option<Swizzle>>,
    pipelines: FxHashMap<ResourceId, pipelines::Pipeline>,
    /// The gates of barrier objects.
    gates: Vec<ResourceId>,
    /// The gate of the box loads that are waited for at once, and the variable that counts its phases.
    load_gate: Option<[ResourceId; 2]>,
    demands: Demands,
}

impl Lowering {
    fn new(kernel: &mut Kernel, device: Device) -> Lowering {
        let (mut fixed, mut ops) = (FxHashMap::default(), Vec::new());
        kernel.body.walk(&mut |inst| match &inst.op {
            Op::Const(_) | Op::KernargLoad { .. } => _ = fixed.insert(inst.result(), inst.op.clone()),
            Op::Bulk(bulk) => ops.push(Bulk::clone(bulk)),
            _ => {}
        });
        let defs = Defs::of(kernel);
        let cluster = Some(kernel.cluster()).filter(|&shape| shape != [1; 3] && device.has(PtxTarget::Sm90a));
        let mut lowering = Lowering {
            device,
            uniformity: Uniformity::of(kernel),
            fixed,
            holdings: tiles::holdings(kernel, device),
            swizzles: swizzle::choose(kernel, &ops, &defs, device),
            defs,
            pipelines: FxHashMap::default(),
            gates: Vec::new(),
            load_gate: None,
            demands: Demands { cluster, ..Demands::default() },
        };
        // On a GPU, neighbouring cells move as words.
        for place in ops.iter().flat_map(|bulk| &bulk.places).filter(|_| device != Device::Cpu) {
            let resource = &mut kernel.resources[place.resource.index()];
            resource.align = resource.align.max(if resource.space() == AddrSpace::Group { 16 } else { 4 });
        }
        copies::skip_zeroing(kernel, &lowering.defs);
        lowering.plan_pipelines(kernel, &ops);
        lowering.plan_boxes(kernel, &ops);
        if device == Device::Cpu {
            cpu::share_tiles(kernel, &lowering.holdings);
        }
        lowering
    }

    /// Lowers a block. If it `overlaps`, it is the body of a loop whose product may outlast its round.
    fn insts(&self, b: &mut Builder, insts: Vec<Inst>, overlaps: bool) {
        // Whether nobody has touched memory since the barrier that the last push began with.
        let mut is_synchronised = false;
        for mut inst in insts {
            let inner_overlaps = self.can_overlap(b.kernel, &inst);
            for block in inst.op.blocks_mut() {
                b.open();
                self.insts(b, std::mem::take(&mut block.insts), inner_overlaps);
                block.insts = b.close(Vec::new(), Vec::new()).insts;
            }
            b.span = inst.span;
            let was_synchronised = is_synchronised;
            is_synchronised &= match inst.op {
                Op::Check { condition, .. } => self.uniformity.is_uniform(condition),
                ref op => op.is_pure(),
            };
            match &inst.op {
                Op::Bulk(bulk) if matches!(bulk.kind, BulkKind::PushStage { .. }) => {
                    is_synchronised = self.push_stage(b, bulk, was_synchronised);
                }
                Op::Bulk(bulk) => {
                    let values = self.bulk(b, bulk, overlaps);
                    inst.results
                        .iter()
                        .zip(values)
                        .for_each(|(&result, value)| b.define(Op::Bitcast(value), vec![result]));
                }
                _ if self.device == Device::Cpu => cpu::keep(self, b, inst),
                _ => b.insts().push(inst),
            }
            if inner_overlaps {
                native(b, Native::AwaitProducts, &[], &[], &[]);
            }
        }
    }

    /// Builds what stands for a bulk op, and gives its results.
    fn bulk(&self, b: &mut Builder, bulk: &Bulk, overlaps: bool) -> Vec<Value> {
        use BulkKind::*;
        bulk.kind.barrier().into_iter().for_each(|level| barrier(b, level));
        match bulk.kind {
            Cluster(_) | Together(_) | ReleaseStage => {}
            LoadBox(_) | StoreBox(_) => self.transfer_box(b, bulk),
            StartBox(_) | Arrive | Await => self.use_gate(b, bulk),
            AwaitStage { .. } => self.await_stage(b, bulk),
            StageSlot { .. } => return vec![self.stage_slot(b, bulk)],
            _ if self.device == Device::Cpu => return cpu::tile_op(self, b, bulk),
            Multiply(product) => self.multiply(b, product, &bulk.places, overlaps),
            _ => return self.tile_op(b, bulk),
        }
        Vec::new()
    }

    /// The bits of a value that the kernel had as a constant.
    fn bits(&self, value: Value) -> Option<u64> {
        if let Some(&Op::Const(bits)) = self.fixed.get(&value) { Some(bits) } else { None }
    }
}

fn barrier(b: &mut Builder, level: Level) {
    b.effect(Op::Barrier(level));
}

/// Appends a native op, and gives its results.
fn native(
    b: &mut Builder,
    op: Native,
    places: &[Address],
    operands: &[Value],
    results: &[Type],
) -> Vec<Value> {
    let results: Vec<Value> = results.iter().map(|&ty| b.kernel.new_value(ty)).collect();
    b.define(Bulk::op(BulkKind::Native(op), places, operands), results.clone());
    results
}

/// A new array of `cells` scalars, for the workgroup or for each work-item.
fn scratch(kernel: &mut Kernel, name: &str, space: AddrSpace, ty: Type, cells: u32) -> ResourceId {
    let (size, bytes) = (ty.bytes(), cells * ty.bytes());
    let backing = if space == AddrSpace::Group {
        Backing::Shared { bytes, zeroed: false }
    } else {
        Backing::Local { bytes }
    };
    kernel.add_resource(Resource { name: name.into(), element_bytes: size, align: size, backing })
}

/// The place `cells` further on.
fn offset(b: &mut Builder, place: Address, cells: u32) -> Address {
    Address { index: b.binary_int(kernel_ir::BinaryOp::Add, place.index, cells), ..place }
}

/// The first scalar of a resource.
fn start_of(b: &mut Builder, resource: ResourceId) -> Address {
    Address { resource, index: b.int(Type::U64, 0) }
}
