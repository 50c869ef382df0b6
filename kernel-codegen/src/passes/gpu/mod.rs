//! The variants of a kernel that a GPU back end compiles.

mod batch;
mod collectives;
mod effort;
mod fuse;
mod guarded;
mod narrow;
mod needs;
mod nest;
mod own_cells;
mod pairs;
mod polls;
mod quads;
mod settle;
mod shared;
mod waves;
mod wide;

use fuse::{Fused, Shape};
use kernel_ir::plan::{Launch, LaunchPlan, Precondition};
use kernel_ir::{AddrSpace, Kernel, Op};

use super::{barriers, hoist_checks, locals, reduce_divisions, run, tidy, unroll};
use crate::analysis::Defs;
use crate::analysis::loops::is_loop;

/// What the plan needs to know of a GPU and its back end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GpuTraits {
    /// Whether to spend code on having more loads in flight: a block may run several workgroups, which takes
    /// more variants, and a loop may load for several rounds at once.
    pub fuses_workgroups: bool,
    /// Whether the back end takes [`Op::LoadWide`](kernel_ir::Op::LoadWide) and its store.
    pub wide_accesses: bool,
    /// Whether fast variants should assume that no buffer is larger than 4 GiB.
    pub short_offsets: bool,
}

/// The variants of a kernel, best first. The last is the general one, which runs any launch.
#[derive(Clone, Debug)]
pub struct GpuPlan {
    /// Two to four of them.
    pub variants: Vec<Variant>,
}

/// The program of one hardware thread, and how it is launched.
///
/// Ids are the hardware's: `kernel.workgroup` is the block's shape, and `WorkgroupId` is the block's id plus
/// the header's `first_workgroup`. `WorkgroupCount` is the header's. No shared memory is `zeroed`, and the
/// only op at the workgroup's level is the barrier.
///
/// A failed check records the fault and ends the thread, or its whole wave; the hardware's barriers do not
/// wait for those that have ended. Loops that could then spin for long have an
/// [`Op::Poll`](kernel_ir::Op::Poll).
#[derive(Clone, Debug)]
pub struct Variant {
    /// The program.
    pub kernel: Kernel,
    /// The block's shape and the precondition.
    pub launch: Launch,
    /// For each resource in shared memory, its byte offset there, which is a multiple of 16 if its size is.
    pub shared_offsets: Vec<u32>,
    /// Whether this is a fast variant. Then `first_workgroup` is 0, global ids fit a `u32`, and every index
    /// into a buffer is below 2^31.
    pub is_fast: bool,
}

impl GpuPlan {
    /// What the host needs to choose a variant and launch it.
    pub fn launch_plan(&self) -> LaunchPlan {
        LaunchPlan { variants: self.variants.iter().map(|variant| variant.launch.clone()).collect() }
    }
}

/// Plans a kernel that has been through [`optimise`](super::optimise).
pub fn gpu_plan(kernel: &Kernel, traits: &GpuTraits) -> GpuPlan {
    GpuPlanner::new(kernel).plan(traits, None)
}

/// Like [`gpu_plan`], but if the kernel can be fused at all then a block runs this many workgroups along x and
/// y, whatever the cost and the size of the grid. For testing, and for measuring the cost model.
pub fn gpu_plan_fusing(kernel: &Kernel, traits: &GpuTraits, workgroups: [u32; 2]) -> GpuPlan {
    GpuPlanner::new(kernel).plan(traits, Some(workgroups))
}

/// The part of planning that is the same for every GPU.
pub struct GpuPlanner {
    general: Variant,
    fast: Kernel,
    precondition: Precondition,
}

impl GpuPlanner {
    /// Starts on a kernel that has been through [`optimise`](super::optimise).
    pub fn new(kernel: &Kernel) -> GpuPlanner {
        let mut general = kernel.clone();
        prepare(&mut general);
        let mut fast = general.clone();
        let precondition = run("settle", &mut fast, settle::settle);
        tidy(&mut fast);
        // Without their checks, more loops are small enough.
        let defs = Defs::of(&fast);
        if fast.body.any(&|op| matches!(*op, Op::For { end, .. } if defs.bits(end).is_some())) {
            unroll(&mut fast);
        }
        if run("shape waves", &mut fast, waves::shape_waves) {
            tidy(&mut fast);
        }
        GpuPlanner { general: finish_general(general), fast, precondition }
    }

    /// The plan for one kind of GPU. The cost model chooses the workgroups of a block, unless `shape` does.
    pub fn plan(&self, traits: &GpuTraits, shape: Option<[u32; 2]>) -> GpuPlan {
        let mut precondition = self.precondition.clone();
        if traits.short_offsets {
            needs::short_buffers(&mut precondition, &self.fast);
        }
        let fused = if traits.fuses_workgroups { fuse::fuse(&self.fast, shape) } else { Vec::new() };
        let fused = fused.into_iter().map(|Fused { mut kernel, shape: Shape([x, y]), least_threads }| {
            let mut precondition = precondition.clone();
            needs::large_grid(&mut precondition, &kernel, [x, y, 1], least_threads);
            tidy(&mut kernel);
            finish_fast(kernel, traits, [x, y, 1], precondition)
        });
        let fast = finish_fast(self.fast.clone(), traits, [1; 3], precondition.clone());
        GpuPlan { variants: fused.chain([fast, self.general.clone()]).collect() }
    }
}

/// What all variants start from.
fn prepare(kernel: &mut Kernel) {
    if run("expand collectives", kernel, collectives::expand_collectives)
        | run("zero", kernel, shared::zero_shared)
    {
        unroll(kernel);
    }
    if run("split pairs", kernel, pairs::split_pairs) {
        tidy(kernel);
    }
    if run("copy own cells", kernel, own_cells::copy_own_cells) {
        run("promote locals", kernel, locals::promote_locals);
        tidy(kernel);
    }
    run("weaken barriers", kernel, |kernel| barriers::relax_barriers(kernel, true));
    if run("nest branches", kernel, nest::nest_branches) {
        tidy(kernel);
    }
}

fn finish_fast(
    mut kernel: Kernel,
    traits: &GpuTraits,
    workgroups: [u32; 3],
    mut precondition: Precondition,
) -> Variant {
    let mut widen = |kernel: &mut Kernel| {
        if traits.wide_accesses {
            run("widen accesses", kernel, |kernel| wide::widen_accesses(kernel, &mut precondition));
        }
    };
    let mut is_untidy = hoist_checks(&mut kernel, &|_| true, false);
    is_untidy |= traits.fuses_workgroups && run("lift indices", &mut kernel, guarded::lift_indices);
    if traits.fuses_workgroups && kernel.body.any(&is_loop) {
        if std::mem::take(&mut is_untidy) {
            tidy(&mut kernel);
        }
        if run("split loops", &mut kernel, quads::split_loops) {
            tidy(&mut kernel);
            widen(&mut kernel);
        }
    }
    if is_untidy | run("batch", &mut kernel, |kernel| batch::batch_loops(kernel, traits.fuses_workgroups)) {
        tidy(&mut kernel);
    }
    reduce_divisions(&mut kernel, &|_| true);
    widen(&mut kernel);
    Variant { is_fast: true, ..finish(kernel, workgroups, precondition) }
}

fn finish_general(mut kernel: Kernel) -> Variant {
    let indexes_array =
        |op: &Op| op.address().is_some_and(|at| kernel.resource(at.resource).space() != AddrSpace::Global);
    let narrows = kernel.body.any(&indexes_array);
    let hoisted = hoist_checks(&mut kernel, &|_| true, false);
    if narrows {
        run("narrow", &mut kernel, narrow::narrow_by_ranges);
    }
    if hoisted || narrows {
        tidy(&mut kernel);
    }
    reduce_divisions(&mut kernel, &|_| true);
    finish(kernel, [1; 3], Precondition::default())
}

fn finish(mut kernel: Kernel, workgroups: [u32; 3], precondition: Precondition) -> Variant {
    run("add polls", &mut kernel, polls::add_polls);
    let (shared_offsets, shared_bytes) = shared::lay_out(&kernel);
    let launch =
        Launch { threads: kernel.workgroup, workgroups, shared_bytes, precondition, ..Launch::default() };
    Variant { kernel, launch, shared_offsets, is_fast: false }
}
