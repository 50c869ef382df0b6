//! The NVIDIA back end: PTX text, which the driver assembles for the GPU at hand.
//!
//! PTX has unlimited registers, and the assembler allocates, schedules and reconverges. So after the shared
//! passes this is one walk over each variant's IR, a few instructions an op.

mod arithmetic;
mod control;
mod copies;
mod entry;
mod fault;
mod guards;
mod matrix;
mod memory;
mod operand;
mod wave;

use std::fmt::Write;

use kernel_ir::plan::{LaunchPlan, entry_name};
use kernel_ir::{AddrSpace, Backing, Kernel, Op, PtxTarget, Type};

use crate::passes::{self, Device, GpuPlan, GpuTraits};

/// What [`compile`] plans for.
pub const TRAITS: GpuTraits = GpuTraits { fuses_workgroups: true, wide_accesses: true, short_offsets: false };

/// A kernel's PTX.
#[derive(Clone, Debug)]
pub struct Ptx {
    /// The portable text, and then any that use newer instructions. Each has an entry point for each variant of
    /// its plan, by which the host picks and launches one.
    pub texts: Vec<(PtxTarget, String, LaunchPlan)>,
}

/// Compiles a kernel whose math has been expanded, and that has been through [`passes::optimise`].
pub fn compile(kernel: &Kernel) -> Ptx {
    if !kernel.needs_lowering() {
        return compile_plan(passes::gpu_plan(kernel, &TRAITS));
    }
    let (mut texts, mut fallback) = (Vec::new(), None);
    for target in PtxTarget::ALL {
        let mut kernel = kernel.clone();
        let demands = passes::lower_bulk(&mut kernel, Device::Nvidia(target));
        let mut plan =
            passes::gpu_plan(&kernel, &GpuTraits { fuses_workgroups: demands.cluster.is_none(), ..TRAITS });
        plan.variants.iter_mut().for_each(|variant| demands.apply(&mut variant.launch));
        // Tensors that the copy engine cannot take go the way of the target before.
        plan.variants.extend(fallback.take().filter(|_| !demands.tensor_maps.is_empty()));
        fallback = plan.variants.last().cloned();
        texts.push(module(plan, target));
    }
    texts.dedup_by(|newer, older| {
        newer.1.split_once("\n\n").map(|parts| parts.1) == older.1.split_once("\n\n").map(|parts| parts.1)
    });
    Ptx { texts }
}

/// Compiles the variants of a plan that was made for [`TRAITS`], of a kernel without bulk ops.
pub fn compile_plan(plan: GpuPlan) -> Ptx {
    let newer = gains_from_sm80(&plan).then(|| module(plan.clone(), PtxTarget::Sm80));
    Ptx { texts: [module(plan, PtxTarget::Sm75)].into_iter().chain(newer).collect() }
}

fn gains_from_sm80(plan: &GpuPlan) -> bool {
    let widened = |ty: Type| if ty.is_integer() && ty.bits() < 32 { Type::U32 } else { ty };
    let mut gains = false;
    for variant in &plan.variants {
        variant.kernel.body.walk(&mut |inst| {
            gains |= matches!(inst.op, Op::Collective { value, .. } if wave::is_redux(&inst.op, widened(variant.kernel.ty(value))));
        });
    }
    gains
}

/// The ops that the shared passes must expand for `target`.
fn lacks(target: PtxTarget, op: &Op, operand: Type, result: Type) -> bool {
    match op {
        Op::Collective { .. } => target < PtxTarget::Sm80 || !wave::is_redux(op, operand),
        Op::Cast(_) => operand == Type::BF16 || result == Type::BF16,
        Op::RotateLeft(..) => operand.bits() == 64,
        Op::Dot2 { .. } => true,
        _ => false,
    }
}

fn module(plan: GpuPlan, target: PtxTarget) -> (PtxTarget, String, LaunchPlan) {
    // The oldest version that has the instructions, so that old drivers load the text.
    let (version, launch_plan) = (["6.5", "7.1", "8.0"][target as usize], plan.launch_plan());
    let mut text = format!(".version {version}\n.target {}\n.address_size 64\n\n", target.name());
    for (number, file) in plan.variants[0].kernel.source.files.iter().enumerate() {
        _ = writeln!(text, ".file {} \"{}\"", number + 1, plain_text(file));
    }
    if plan.variants.iter().any(|variant| variant.launch.shared_bytes > PtxTarget::STATIC_SHARED_BYTES) {
        let align = plan.variants.iter().map(|variant| shared_align(&variant.kernel)).max().unwrap_or(16);
        _ = writeln!(text, ".extern .shared .align {align} .b8 shared_dynamic[];");
    }
    if plan.variants.iter().any(|variant| variant.kernel.body.any(&|op| *op == Op::Poll)) {
        text += fault::POLL;
    }
    let mut tables = Tables::default();
    let mut entries = String::new();
    for (index, mut variant) in plan.variants.into_iter().enumerate() {
        passes::widen_narrow(&mut variant.kernel);
        passes::expand(&mut variant.kernel, &|op, operand, result| lacks(target, op, operand, result));
        if variant.kernel.body.any(&|op| op.as_native().is_some()) {
            guards::add_roll_calls(&mut variant.kernel);
            guards::add_proxy_fences(&mut variant.kernel);
        }
        entries += &entry::emit(&variant, target, &entry_name(&variant.kernel.name, index), &mut tables);
    }
    tables.declare(&mut text);
    (target, text + &entries, launch_plan)
}

/// What the start of a kernel's shared memory must be aligned to.
fn shared_align(kernel: &Kernel) -> u32 {
    let shared = kernel.resources.iter().filter(|resource| resource.space() == AddrSpace::Group);
    shared.fold(16, |align, resource| align.max(resource.align))
}

/// The user's text as PTX can hold it in a string or a comment: ASCII, with nothing to escape.
fn plain_text(text: &str) -> String {
    let plain = |c| match c {
        '\\' => '/',
        ' '..='~' if c != '"' => c,
        _ => '_',
    };
    text.chars().map(plain).collect()
}

/// The constant tables of a module, which its entry points share.
///
/// They are in global memory: the constant bank is small, and serves a warp one address at a time.
#[derive(Default)]
struct Tables(Vec<Vec<u8>>);

impl Tables {
    /// The symbol of a table.
    fn symbol(&mut self, table: &Backing) -> String {
        let Backing::Table(bytes) = table else { unreachable!("{table:?} is no table") };
        let number = self.0.iter().position(|known| known == bytes).unwrap_or_else(|| {
            self.0.push(bytes.clone());
            self.0.len() - 1
        });
        format!("table_{number}")
    }

    fn declare(self, text: &mut String) {
        for (number, mut bytes) in self.0.into_iter().enumerate() {
            bytes.resize(bytes.len().max(1).next_multiple_of(8), 0);
            let words = bytes.as_chunks().0.iter().map(|&word| format!("{:#x}", u64::from_le_bytes(word)));
            let words = words.collect::<Vec<_>>();
            _ = writeln!(
                text,
                ".global .align 16 .b64 table_{number}[{}] = {{{}}};",
                words.len(),
                words.join(", ")
            );
        }
    }
}
