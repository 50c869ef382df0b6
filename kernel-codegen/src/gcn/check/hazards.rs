//! Checks each hazard by following its trigger until it has expired.

use kernel_gcn::{Format, GcnTarget, Opcode, Operand, flag};

use super::{Paths, Step, Verdict, registers, share};
use crate::gcn::mir::Function;

/// Checks finished code.
pub fn hazards(function: &Function) -> Result<(), String> {
    let paths = Paths::of(function);
    if function.target.is_rdna() {
        paths.steps().try_for_each(|(at, step)| product_use(&paths, at, step))?;
    }
    match function.target {
        GcnTarget::Gfx942 => paths.steps().try_for_each(|(at, step)| {
            wait_states(&paths, at, step)?;
            replay(&paths, at, step)
        }),
        GcnTarget::Gfx1100 => paths.steps().try_for_each(|(at, step)| transcendental_use(&paths, at, step)),
        GcnTarget::Gfx1201 => scalar_rewrites(&paths),
    }
}

/// Whether `first` writes a part of A or B of the matrix instruction `then`.
fn is_factor(first: &Step, then: &Step, target: GcnTarget) -> bool {
    let factor = |n: usize| registers(then.instruction.src[n], then.instruction.source_registers(target, n));
    share(&first.writes, &factor(0)) || share(&first.writes, &factor(1))
}

fn product_use(paths: &Paths, at: usize, first: &Step) -> Result<(), String> {
    if !first.instruction.opcode.is(flag::MATRIX) {
        return Ok(());
    }
    paths.follow("a product is a factor too soon", at, (), |step, ()| match step.instruction.opcode {
        opcode if opcode.is(flag::MATRIX) && is_factor(first, step, paths.target) => Verdict::Broken,
        opcode if opcode.is_valu() => Verdict::Safe,
        _ => Verdict::Continue(()),
    })
}

/// The wait states that gfx942 needs between two instructions. An MFMA is taken to be one of two passes.
fn distance(first: &Step, then: &Step) -> u8 {
    let (producer, consumer) = (first.instruction.opcode, then.instruction.opcode);
    let passed = || first.writes.iter().filter(|register| then.reads.contains(register));
    let passes_vector = passed().any(|register| matches!(register, Operand::Vgpr(_)));
    let passes_scalar = producer.is_valu() && passed().any(|register| !matches!(register, Operand::Vgpr(_)));
    let stored = match producer.info().src {
        [_, _, data] if producer.is_vmem() => {
            registers(first.instruction.src[2], data.registers(GcnTarget::Gfx942))
        }
        _ => Vec::new(),
    };
    let selects_lane = matches!(consumer, Opcode::VReadlaneB32 | Opcode::VWritelaneB32);
    let reads_lane = matches!(consumer, Opcode::VReadlaneB32 | Opcode::VReadfirstlaneB32);
    let is_transcendental = |opcode: Opcode| opcode.is(flag::TRANSCENDENTAL);
    let (multiplied, multiplies) = (producer.is(flag::MATRIX), consumer.is(flag::MATRIX));
    let rules = [
        (5, multiplied && !multiplies && (passes_vector || share(&first.writes, &then.writes))),
        (5, multiplied && multiplies && is_factor(first, then, GcnTarget::Gfx942)),
        (5, passes_scalar && consumer.is_vmem()),
        (4, passes_scalar && selects_lane && first.writes.contains(&then.instruction.src[1])),
        (
            4,
            passes_scalar
                && consumer.is(flag::USES_VCC)
                && consumer.is_valu()
                && first.writes.contains(&Operand::Vcc),
        ),
        (3, producer.is(flag::DOT) && (passes_vector || share(&first.writes, &then.writes))),
        (3, multiplied && passes_vector && first.instruction.dst[0] != then.instruction.src[2]),
        (2, passes_vector && producer.is_valu() && multiplies),
        (2, passes_scalar && consumer.is_valu()),
        (
            2,
            (passes_vector || share(&first.writes, &then.writes)) && then.instruction.modifiers.dpp.is_some(),
        ),
        (2, stored.len() > 2 && consumer.is_valu() && share(&stored, &then.writes)),
        (1, passes_vector && producer.is_valu() && reads_lane),
        (1, multiplied && !multiplies && share(&registers(first.instruction.src[2], 4), &then.writes)),
        (
            1,
            passes_vector
                && is_transcendental(producer)
                && consumer.is_valu()
                && !is_transcendental(consumer),
        ),
    ];
    rules.into_iter().find(|rule| rule.1).map_or(0, |rule| rule.0)
}

fn wait_states(paths: &Paths, at: usize, first: &Step) -> Result<(), String> {
    paths.follow("too few wait states", at, 0, |step, passed| match step.instruction {
        _ if passed >= 5 => Verdict::Safe,
        _ if passed < distance(first, step) => Verdict::Broken,
        nop if nop.opcode == Opcode::SNop => Verdict::Continue(passed + 1 + nop.immediate as u8),
        _ => Verdict::Continue(passed + 1),
    })
}

/// Adjacent memory instructions may be run again from the first, so none may spoil what another reads.
fn replay(paths: &Paths, at: usize, first: &Step) -> Result<(), String> {
    let unit = |step: &Step| {
        (step.instruction.opcode.is_vmem(), step.instruction.opcode.info().format == Format::Smem)
    };
    if unit(first) == (false, false) {
        return Ok(());
    }
    let loads = !first.writes.is_empty();
    paths.follow("a run of accesses cannot be replayed", at, loads, |step, has_loaded| {
        let spoils = [first, step]
            .iter()
            .any(|one| share(&one.writes, &first.reads) || share(&one.writes, &step.reads));
        match () {
            _ if unit(step) != unit(first) => Verdict::Safe,
            _ if has_loaded && (spoils || step.instruction.opcode.is(flag::STORE)) => Verdict::Broken,
            _ => Verdict::Continue(has_loaded || !step.writes.is_empty()),
        }
    })
}

/// Whether an instruction waits until the bits of its immediate from `shift` on, under `mask`, are zero.
fn waits_for(step: &Step, shift: u32, mask: i32) -> bool {
    step.instruction.opcode == Opcode::SWaitcntDepctr && step.instruction.immediate >> shift & mask == 0
}

fn transcendental_use(paths: &Paths, at: usize, first: &Step) -> Result<(), String> {
    if !first.instruction.opcode.is(flag::TRANSCENDENTAL) {
        return Ok(());
    }
    paths.follow("a transcendental result is read too soon", at, (0, 0), |step, (vector, transcendental)| {
        let opcode = step.instruction.opcode;
        let is_memory = opcode.is_vmem() || opcode.info().format == Format::Lds;
        match () {
            _ if vector - u8::from(step.is_dual) > 5
                || transcendental > 1
                || is_memory
                || waits_for(step, 12, 15) =>
            {
                Verdict::Safe
            }
            _ if !opcode.is_valu() => Verdict::Continue((vector, transcendental)),
            _ if share(&first.writes, &step.reads) => Verdict::Broken,
            _ => Verdict::Continue((
                vector + u8::from(!step.is_dual),
                transcendental + u8::from(opcode.is(flag::TRANSCENDENTAL)),
            )),
        }
    })
}

fn scalar_rewrites(paths: &Paths) -> Result<(), String> {
    let pair = |register: &Operand| match *register {
        Operand::Sgpr(number) => 1u64 << (number / 2),
        Operand::Vcc => 1 << 63,
        _ => 0,
    };
    // The pairs that a vector instruction has read on some path to the end of each step.
    let mut exposed = vec![0; paths.steps.len()];
    let mut work: Vec<(usize, u64)> = paths
        .steps()
        .filter(|(_, step)| step.instruction.opcode.is_valu())
        .map(|(at, step)| (at, step.reads.iter().fold(0, |pairs, register| pairs | pair(register))))
        .collect();
    while let Some((at, pairs)) = work.pop() {
        if pairs & !exposed[at] != 0 {
            exposed[at] |= pairs;
            work.extend(paths.successors[at].iter().map(|&next| (next, pairs)));
        }
    }
    for (at, first) in paths.steps() {
        let writer = first.instruction.opcode;
        for register in first.writes.iter().filter(|register| pair(register) & exposed[at] != 0) {
            let (shift, mask) = match register {
                _ if writer.is_salu() => (0, 1),
                _ if !writer.is_valu() => continue,
                Operand::Vcc => (1, 1),
                _ => (9, 7),
            };
            paths.follow("a rewritten scalar register is read too soon", at, (), |step, ()| {
                let reader = step.instruction.opcode;
                let is_alike = |read: &Operand| {
                    pair(read) != 0 && (*read == Operand::Vcc) == (*register == Operand::Vcc)
                };
                // The scalar unit waits for the vector unit's writes when it reads one of them.
                let interlocks = writer.is_valu() && !reader.is_valu() && step.reads.iter().any(is_alike);
                match () {
                    _ if waits_for(step, shift, mask) || reader.info().format == Format::Smem => {
                        Verdict::Safe
                    }
                    _ if reader.is_vmem() => Verdict::Continue(()),
                    _ if interlocks => Verdict::Safe,
                    _ if step.reads.contains(register) => Verdict::Broken,
                    _ => Verdict::Continue(()),
                }
            })?;
        }
    }
    Ok(())
}
