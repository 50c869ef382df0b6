//! Each test compiles Rust text, and compares what the passes make of it with the interpreter's run of the
//! unoptimised IR.

mod arithmetic;
mod corpus;
mod gpu;
mod optimise;
mod random;

use std::mem::offset_of;

use kernel_ir::abi::{BufferArgument, FaultRecord, Header};
use kernel_ir::interpreter::{Argument, Interpreter, Observer, Wave};
use kernel_ir::{Backing, Inst, Kernel, Op, Value};

use super::*;
use crate::analysis::{Ranges, Spread, Uniformity};

const EVERYTHING: GpuTraits = GpuTraits { fuses_workgroups: true, wide_accesses: true, short_offsets: true };

#[derive(Clone, Debug, PartialEq)]
enum Arg {
    Buffer(Vec<u32>),
    Size(u64),
    Word(u32),
}

/// `count` random words below `limit`.
fn words(count: usize, limit: u32) -> Arg {
    let mut random = fastrand::Rng::with_seed(count as u64 + u64::from(limit));
    Arg::Buffer((0..count).map(|_| random.u32(..limit)).collect())
}

/// `count` random floats from 1 to 2.
fn floats(count: usize) -> Arg {
    let mut random = fastrand::Rng::with_seed(count as u64);
    Arg::Buffer((0..count).map(|_| (1.0 + random.f32()).to_bits()).collect())
}

fn zeros(count: usize) -> Arg {
    Arg::Buffer(vec![0; count])
}

fn compile_all(source: &str) -> Vec<Kernel> {
    let kernels = kernel_front::compile_source(source).unwrap_or_else(|error| panic!("{error:?}\n{source}"));
    kernels.iter().map(kernel_front::expand_math).collect()
}

fn compile(source: &str) -> Kernel {
    compile_all(source).remove(0)
}

fn count(kernel: &Kernel, test: impl Fn(&Op) -> bool) -> usize {
    let mut count = 0;
    kernel.body.walk(&mut |inst| count += usize::from(test(&inst.op)));
    count
}

fn checks(kernel: &Kernel) -> usize {
    count(kernel, |op| matches!(op, Op::Check { .. }))
}

fn barriers(kernel: &Kernel) -> usize {
    count(kernel, |op| *op == Op::Barrier(kernel_ir::Level::Workgroup))
}

/// Checks what the analyses claim of each value, as it is defined.
struct Claims<'k>(&'k Kernel, Ranges, Uniformity);

impl Observer for Claims<'_> {
    fn defined(&mut self, wave: &Wave, _: &Inst, value: Value) {
        let (ty, range, mut first) = (self.0.ty(value), self.1.get(value), None);
        kernel_ir::for_lanes!(lane in wave.active => {
            let bits = wave.lanes(value)[lane];
            assert!((range.lo..=range.hi).contains(&ty.integer(bits)), "{value} is {bits}, not {range:?}\n{}", self.0);
            assert!(*first.get_or_insert(bits) == bits || self.2.get(value) == Spread::Varying, "{value}\n{}", self.0);
        });
    }
}

/// The arguments after a run, or else the faults.
fn outcome(kernel: &Kernel, grid: [u64; 3], args: &[Arg]) -> Result<Vec<Arg>, Vec<FaultRecord>> {
    let mut args = args.to_vec();
    let mut arguments: Vec<Argument> = (args.iter_mut())
        .map(|arg| match arg {
            Arg::Buffer(words) => Argument::output(words),
            Arg::Size(number) => Argument::value(*number),
            Arg::Word(bits) => Argument::value(*bits),
        })
        .collect();
    let mut claims = Claims(kernel, Ranges::of(kernel), Uniformity::of(kernel));
    let interpreter = Interpreter { seed: Some(7), observer: Some(&mut claims), ..Interpreter::new(kernel) };
    let mut faults =
        interpreter.possible_faults(grid, &mut arguments).unwrap_or_else(|error| panic!("{error}\n{kernel}"));
    faults.sort_by_key(|fault| (fault.workgroup, fault.local_index));
    if faults.is_empty() { Ok(args) } else { Err(faults) }
}

/// An argument block with everything but the buffers' addresses.
fn block(kernel: &Kernel, grid: [u64; 3], args: &[Arg]) -> Vec<u8> {
    let mut block = vec![0; kernel.block_bytes()];
    let mut put = |offset: usize, number: u64| block[offset..][..8].copy_from_slice(&number.to_le_bytes());
    (0..3).for_each(|axis| put(offset_of!(Header, workgroup_count) + 8 * axis, grid[axis]));
    for (param, arg) in (0..).zip(args) {
        let is_backed =
            |backing: &Backing| matches!(*backing, Backing::Buffer { param: own, .. } if own == param);
        let element = kernel.resources.iter().find(|resource| is_backed(&resource.backing));
        match *arg {
            Arg::Buffer(ref words) => put(
                kernel.param_offset(param) + offset_of!(BufferArgument, len),
                4 * words.len() as u64 / element.map_or(4, |resource| u64::from(resource.element_bytes)),
            ),
            Arg::Size(number) => put(kernel.param_offset(param), number),
            Arg::Word(bits) => put(kernel.param_offset(param), bits.into()),
        }
    }
    block
}

/// What the passes made of a kernel, all of which agreed with it.
struct Compared {
    optimised: Kernel,
    /// Fusing 4 by 2, if it can.
    plan: GpuPlan,
    /// The variant that the launch gets.
    chosen: usize,
    fired: Counts,
    faults: bool,
}

impl Compared {
    fn chosen(&self) -> &Variant {
        &self.plan.variants[self.chosen]
    }

    #[track_caller]
    fn assert_fired(&self, optimisations: &[Optimisation]) {
        for optimisation in optimisations {
            assert!(self.fired.contains_key(optimisation), "no {optimisation:?}\n{}", self.chosen().kernel);
        }
    }
}

/// Runs a kernel as it is, optimised, and as each GPU variant that admits the launch.
fn compare(kernel: &Kernel, grid: [u64; 3], args: &[Arg]) -> Compared {
    let expected = outcome(kernel, grid, args);
    let agree = |form: &Kernel| {
        assert!(outcome(form, grid, args) == expected, "this differs:\n{form}\nfrom:\n{kernel}")
    };
    let ((optimised, plan), fired) = observe(|| {
        let mut optimised = kernel.clone();
        optimise(&mut optimised);
        let plan = gpu_plan_fusing(&optimised, &EVERYTHING, [4, 2]);
        (optimised, plan)
    });
    agree(&optimised);
    let block = block(kernel, grid, args);
    // The interpreter runs a fused variant's block for each workgroup; those past the last repeat its work.
    for variant in plan.variants.iter().filter(|variant| variant.launch.precondition.holds(&block)) {
        let mut lowered = variant.kernel.clone();
        widen_narrow(&mut lowered);
        expand(&mut lowered, &|op, _, _| op.group_level().is_some());
        match (outcome(&lowered, grid, args), &expected) {
            // A thread that runs several workgroups ends at the first fault of any.
            (Err(faults), Err(possible)) if variant.launch.workgroups != [1; 3] => {
                assert!(faults.iter().all(|fault| possible.contains(fault)), "{faults:?}\n{lowered}")
            }
            _ => agree(&lowered),
        }
    }
    Compared {
        optimised,
        chosen: plan.launch_plan().choose(&block).0,
        plan,
        fired,
        faults: expected.is_err(),
    }
}
