//! The shapes of the matrix instructions, and the rules on their operands.
//!
//! Each computes `D = C + A * B` from the sources A, B and C, on one or more independent blocks.

use crate::validate::{Refusal, ensure};
use crate::{GcnTarget, Instruction, Opcode, Operand};

/// What the cells of A and B are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Element {
    F16,
    Bf16,
    /// Signed in an MFMA. In a WMMA the source's `neg` bit says whether it is.
    Byte,
}

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub element: Element,
    pub blocks: usize,
    /// The rows of A and the columns of B.
    #[cfg_attr(not(feature = "emulator"), expect(dead_code))]
    pub size: usize,
    /// The columns of A and the rows of B.
    #[cfg_attr(not(feature = "emulator"), expect(dead_code))]
    pub depth: usize,
}

impl Opcode {
    pub(crate) fn shape(self) -> Option<Shape> {
        use Opcode::*;
        let (element, blocks, size, depth) = match self {
            VMfma4x4F16 => (Element::F16, 16, 4, 4),
            VMfma4x4Bf16 => (Element::Bf16, 16, 4, 4),
            VMfma4x4I8 => (Element::Byte, 16, 4, 4),
            VMfma16x16F16 | VWmmaF16 => (Element::F16, 1, 16, 16),
            VMfma16x16Bf16 | VWmmaBf16 => (Element::Bf16, 1, 16, 16),
            VMfma16x16I8 => (Element::Byte, 1, 16, 32),
            VWmmaIu8 => (Element::Byte, 1, 16, 16),
            _ => return None,
        };
        Some(Shape { element, blocks, size, depth })
    }
}

/// The immediate of an MFMA: each run of `1 << cbsz` blocks takes its A from block `abid` of the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Broadcast {
    pub cbsz: u8,
    pub abid: u8,
}

impl Broadcast {
    /// The value of [`Instruction::immediate`].
    pub const fn immediate(self) -> i32 {
        self.cbsz as i32 | (self.abid as i32) << 3
    }

    pub(crate) fn of(instruction: &Instruction) -> Broadcast {
        Broadcast { cbsz: instruction.immediate as u8 & 7, abid: instruction.immediate as u8 >> 3 }
    }
}

impl Instruction {
    pub(crate) fn check_matrix(&self, target: GcnTarget, shape: Shape) -> Result<(), Refusal> {
        let info = self.opcode.info();
        let Broadcast { cbsz, abid } = Broadcast::of(self);
        ensure(1 << cbsz <= shape.blocks && abid >> cbsz == 0, "it broadcasts a block that it lacks")?;
        let signs = if target.is_rdna() && shape.element == Element::Byte { 0b11 } else { 0 };
        ensure(self.modifiers.neg & !signs == 0, "a modifier does not suit its operand's type")?;
        let is_source = |n: usize| match self.src[n] {
            Operand::Constant(bits) => n == 2 && info.src[n].is_inline(bits),
            operand => matches!(operand, Operand::Vgpr(_)),
        };
        ensure((0..3).all(is_source), "a matrix is not in vector registers")?;
        // A result of eight registers is partly written before the sources have all been read.
        let is_spoiled = |n: usize| match (self.dst[0], self.src[n]) {
            (Operand::Vgpr(dst), Operand::Vgpr(src)) if n < 2 || dst != src => {
                if dst <= src {
                    src - dst < 8
                } else {
                    dst - src < info.src[n].registers(target)
                }
            }
            _ => false,
        };
        ensure(!target.is_rdna() || !(0..3).any(is_spoiled), "the result overlaps A, B or a part of C")
    }
}
