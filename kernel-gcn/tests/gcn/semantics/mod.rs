//! Every opcode against the pseudocode in AMD's ISA manuals.
//!
//! Expected results are worked out from the manuals or from an opcode's name, never from the opcode table's
//! flags. Each check tests one opcode on one target, and says whether it knew the opcode.

mod arithmetic;
mod control;
mod lanes;
mod matrix;
mod memory;

use kernel_gcn::{GcnTarget, Opcode};

#[test]
fn every_opcode_does_what_amd_documents() {
    let checks = [
        arithmetic::worked_examples,
        arithmetic::comparison,
        control::saveexec,
        control::branch,
        control::wait,
        control::other,
        lanes::movement,
        matrix::product,
        memory::load,
        memory::store,
        memory::atomic,
    ];
    let mut untested = Vec::new();
    for target in GcnTarget::ALL {
        for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.exists(target)) {
            if !checks.iter().any(|check| check(target, opcode)) {
                untested.push(format!("{target}: {}", name(opcode)));
            }
        }
    }
    assert!(untested.is_empty(), "no check knows these opcodes: {untested:#?}");
}

/// The opcode's mnemonic on the first target that has it.
fn name(opcode: Opcode) -> &'static str {
    opcode.mnemonic(GcnTarget::Gfx942)
}
