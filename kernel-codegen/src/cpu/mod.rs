//! The CPU back end: Rust text that runs a whole workgroup with its work-items in SIMD lanes.
//!
//! Collectives become shared memory and barriers, and the kernel is [split](split) at its barriers into
//! stretches. Each stretch becomes a loop over vectors of work-items, and whatever is the same for the whole
//! workgroup stays outside those loops. All this is done once; [`emit`](mod@emit) then writes each form.

mod collectives;
mod emit;
mod facts;
mod loops;
mod program;
mod split;
mod tally;
mod turn;

use std::fmt::Write;

pub use kernel_ir::Form;
use kernel_ir::{Axis, Block, Kernel, Op, Type, Value};
use rustc_hash::FxHashSet;

use crate::analysis::Uniformity;
use crate::passes;
use facts::Facts;

/// The sizes at which the code changes its ways. Tests lower them, so that small kernels take those ways too.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The most instructions in a function that is cut from a longer one.
    pub longest_part: usize,
    /// The size from which an output bypasses the cache.
    pub fewest_streamed_bytes: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { longest_part: 250, fewest_streamed_bytes: 32 << 20 }
    }
}

/// A kernel's CPU code.
pub struct CpuSource {
    /// The items of a module that has imported `kernel_runtime::cpu::generated::*`. One of them is
    /// `pub const CODE: CpuCode`.
    pub text: String,
    /// How many operations the first form runs in lanes, or once for many lanes.
    pub ops_in_lanes: usize,
    /// How many operations it has in all.
    pub ops: usize,
}

/// Compiles a kernel, whose math has been expanded, in each of `forms`.
pub fn emit(kernel: &Kernel, forms: &[Form]) -> CpuSource {
    emit_within(kernel, forms, Limits::default())
}

/// Like [`emit()`], with other limits.
pub fn emit_within(kernel: &Kernel, forms: &[Form], limits: Limits) -> CpuSource {
    let mut kernel = kernel.clone();
    passes::optimise(&mut kernel);
    compile(kernel, forms, limits)
}

/// Like [`emit()`], for a kernel that has been through [`passes::optimise`].
pub fn emit_optimised(kernel: Kernel, forms: &[Form]) -> CpuSource {
    compile(kernel, forms, Limits::default())
}

fn compile(mut kernel: Kernel, forms: &[Form], limits: Limits) -> CpuSource {
    passes::lower_bulk(&mut kernel, passes::Device::Cpu);
    let is_turned = turn::turn(&mut kernel);
    let kept = index_divisions(&kernel);
    passes::reduce_divisions(&mut kernel, &|inst| !kept.contains(&inst.result()));
    passes::widen_narrow(&mut kernel);
    passes::expand(&mut kernel, &lacks);
    loops::hoist_ragged_checks(&mut kernel);
    let (uniformity, analysed) = (Uniformity::of(&kernel), kernel.types.len());
    collectives::expand(&mut kernel);
    let mut facts = Facts::new(&kernel, &uniformity, analysed);
    let steps = steps(&kernel.body, &facts);
    let tallies = tally::find(&kernel, &facts);
    loops::lower(&mut kernel, &mut facts);
    let survey = emit::Survey::of(&kernel, tallies, is_turned, limits);
    let program = split::split(&mut kernel, &facts);

    let mut module = emit::Module::new(&kernel, &facts, &program, &survey);
    let functions: Vec<emit::Function> = forms.iter().map(|&form| module.function(form)).collect();
    let mut text = module.finish();
    text += "pub const CODE:CpuCode=CpuCode{entries:&[";
    for (form, function) in forms.iter().zip(&functions) {
        let (name, bytes) = (form.name(), function.scratch_bytes);
        _ = write!(text, "Entry{{form:Form::{form:?},scratch_bytes:{bytes},run:{name}}},");
    }
    let vectors = kernel.workgroup_volume().div_ceil(forms[0].width());
    let steps = steps.and_then(|steps| steps.checked_mul(vectors));
    _ = writeln!(text, "],steps:{steps:?},report:{:?}}};", functions[0].report);
    let ops = program.size();
    CpuSource { text, ops_in_lanes: ops - functions[0].scalar_ops, ops }
}

fn lacks(op: &Op, operand: Type, result: Type) -> bool {
    match op {
        Op::Dot2 { .. } | Op::RotateLeft(..) => true,
        Op::Cast(_) => operand == Type::BF16 || result == Type::BF16,
        _ => false,
    }
}

/// The divisions that turn a flat id into a row and a column of some length. Left as they are, they keep
/// neighbouring work-items' accesses contiguous.
fn index_divisions(kernel: &Kernel) -> FxHashSet<Value> {
    let (mut from_ids, mut long, mut found) =
        (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
    kernel.body.walk(&mut |inst| {
        let set = match inst.op {
            Op::Const(32..) => &mut long,
            Op::GlobalId(Axis::X) | Op::LocalId(Axis::X) | Op::LocalIndex => &mut from_ids,
            Op::For { start, ref body, .. } if from_ids.contains(&start) => {
                from_ids.insert(body.params[0]);
                return;
            }
            Op::Cast(a) | Op::Add(a, _) | Op::Add(_, a) | Op::Sub(a, _) if from_ids.contains(&a) => {
                &mut from_ids
            }
            Op::Div(a, b) | Op::Rem(a, b) if from_ids.contains(&a) && long.contains(&b) => &mut found,
            _ => return,
        };
        set.insert(inst.result());
    });
    found
}

/// The most instructions that a work-item runs, if its loops have bounds.
fn steps(block: &Block, facts: &Facts) -> Option<u32> {
    /// A vector of contended atomics takes as long as hundreds of instructions.
    const ATOMIC: u32 = 100;
    block.insts.iter().try_fold(0u32, |sum, inst| {
        sum.checked_add(match &inst.op {
            Op::While { .. } => return None,
            Op::For { start, end, step, body, .. } => {
                steps(body, facts)?.checked_mul(facts.most_trips(*start, *end, *step).try_into().ok()?)?
            }
            Op::If { then, otherwise, .. } => steps(then, facts)?.checked_add(steps(otherwise, facts)?)?,
            Op::Bulk(_) => return None,
            op if op.as_atomic().is_some() => ATOMIC,
            op => !matches!(op, Op::Const(_)) as u32,
        })
    })
}
