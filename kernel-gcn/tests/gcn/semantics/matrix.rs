//! MFMA and WMMA.

use kernel_gcn::Opcode::*;
use kernel_gcn::Operand::*;
use kernel_gcn::emulator::{Error, Violation};
use kernel_gcn::*;

use super::name;
use crate::layouts::Product;
use crate::machine::{MEMORY, OFFSET, Program, registers};

const SOURCES: [Operand; 3] = [Vgpr(8), Vgpr(16), Vgpr(24)];
const RESULT: Operand = Vgpr(32);
/// Each operand has this many words of the memory, and the result comes last.
const ROOM: usize = 256;

/// A program that has loaded the sources in the lanes of `mask`, and has just those active.
fn loaded(target: GcnTarget, product: &Product, mask: u64) -> Program {
    let (mut program, lanes) = (Program::new(target), target.wave_size() as usize);
    program.set_mask(Exec, mask);
    for (n, words) in product.sources.iter().enumerate() {
        program.memory[n * ROOM..][..words.len()].copy_from_slice(words);
        for (at, register) in registers(SOURCES[n], (words.len() / lanes) as u8).into_iter().enumerate() {
            let load = Instruction::new(GlobalLoadDword, &[register], &[OFFSET, MEMORY]);
            program.push(load.with_immediate(4 * (n * ROOM + at * lanes) as i32));
        }
    }
    program.wait();
    program
}

/// Runs `instruction`, and stores the result of the lanes in `mask`.
fn result(program: &mut Program, instruction: Instruction, mask: u64) -> Result<Vec<u32>, Violation> {
    let lanes = program.target.wave_size() as usize;
    program.push(instruction).set_mask(Exec, mask);
    for (at, register) in registers(RESULT, (ROOM / lanes) as u8).into_iter().enumerate() {
        program.store(3 * ROOM + at * lanes, register);
    }
    match program.run() {
        Ok(_) => Ok(program.memory[3 * ROOM..].to_vec()),
        Err(Error::Execution { violation, .. }) => Err(violation),
        Err(error) => panic!("{error}"),
    }
}

fn plain(target: GcnTarget, opcode: Opcode) -> (Product, Instruction) {
    (
        Product::new(target, name(opcode), Broadcast::default(), [true; 2]),
        Instruction::new(opcode, &[RESULT], &SOURCES),
    )
}

pub fn product(target: GcnTarget, opcode: Opcode) -> bool {
    let name = name(opcode);
    if !name.starts_with("v_mfma") && !name.starts_with("v_wmma") {
        return false;
    }
    let broadcasts = [(0, 0), (2, 1), (3, 6), (4, 15)].map(|(cbsz, abid)| Broadcast { cbsz, abid });
    for &broadcast in &broadcasts[..if name.contains("_16b_") { 4 } else { 1 }] {
        for neg in if name.ends_with("iu8") { 0..4 } else { 0..1 } {
            let signed = [0, 1].map(|n| !name.ends_with("iu8") || neg >> n & 1 != 0);
            let product = Product::new(target, name, broadcast, signed);
            let instruction = Instruction::new(opcode, &[RESULT], &SOURCES)
                .with_immediate(broadcast.immediate())
                .with_modifiers(Modifiers { neg, ..Modifiers::default() });
            let found = result(&mut loaded(target, &product, !0), instruction, !0);
            assert_eq!(found, Ok(product.result), "{}", instruction.display(target));
        }
    }
    true
}

#[test]
fn a_constant_fills_all_of_c() {
    for (target, opcode) in GcnTarget::ALL.into_iter().zip([VMfma16x16F16, VWmmaF16, VWmmaF16]) {
        let (product, mut instruction) = plain(target, opcode);
        instruction.src[2] = Operand::float(2.0);
        let cells = product.result.iter().zip(&product.sources[2]);
        let expected = cells.map(|(&d, &c)| (f32::from_bits(d) - f32::from_bits(c) + 2.0).to_bits());
        assert_eq!(result(&mut loaded(target, &product, !0), instruction, !0), Ok(expected.collect()));
    }
}

#[test]
fn an_mfma_ignores_exec() {
    let (product, instruction) = plain(GcnTarget::Gfx942, VMfma16x16F16);
    for mask in [0, 0xffff_ffff] {
        let program = &mut loaded(GcnTarget::Gfx942, &product, !0);
        assert_eq!(result(program.set_mask(Exec, mask), instruction, !0).as_ref(), Ok(&product.result));
    }
}

#[test]
fn no_result_that_is_used_may_come_from_an_unwritten_lane() {
    let (target, low) = (GcnTarget::Gfx942, 0xffff_ffff);
    let run = |opcode, stored| {
        let (product, instruction) = plain(target, opcode);
        result(&mut loaded(target, &product, low), instruction, stored).map(drop)
    };
    let unwritten = |register: &str| Err(Violation::Unwritten { register: register.into() });
    assert_eq!(run(VMfma16x16F16, low), unwritten("lane 32 of v8"));
    assert_eq!(run(VMfma4x4F16, low), Ok(()));
    assert_eq!(run(VMfma4x4F16, !0), unwritten("lane 32 of v32"));
}

#[test]
fn a_wmma_needs_every_lane() {
    for target in [GcnTarget::Gfx1100, GcnTarget::Gfx1201] {
        let (product, instruction) = plain(target, VWmmaBf16);
        let program = &mut loaded(target, &product, !0);
        assert_eq!(result(program.set_mask(Exec, !4), instruction, !0), Err(Violation::PartialWave));
    }
}

#[test]
fn gfx1100_needs_the_factors_in_both_halves_of_the_wave() {
    for n in [0, 1] {
        let (mut product, instruction) = plain(GcnTarget::Gfx1100, VWmmaF16);
        product.sources[n][ROOM - 1] ^= 1;
        let found = result(&mut loaded(GcnTarget::Gfx1100, &product, !0), instruction, !0);
        assert_eq!(found, Err(Violation::UnequalHalves));
    }
}

#[test]
fn a_wmma_must_not_overwrite_what_it_has_yet_to_read() {
    let encodes = |dst| Instruction::new(VWmmaF16, &[Vgpr(dst)], &SOURCES).size(GcnTarget::Gfx1201).is_ok();
    assert_eq!((0..=32).filter(|&dst| encodes(dst)).collect::<Vec<_>>(), [0, 24, 32]);
}
