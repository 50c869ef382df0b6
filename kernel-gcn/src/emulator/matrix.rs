//! MFMA and WMMA: which lanes hold each cell, and the products.
//!
//! AMD does not say how a sum is rounded on the way. Here it is taken in `f64`, and rounded once.

use half::{bf16, f16};

use super::Violation;
use super::wave::{LANES, Wave};
use crate::matrix::{Element, Shape};
use crate::{Broadcast, GcnTarget, Instruction, Operand, Type};

/// The most registers in an operand.
const WIDEST: usize = 8;

/// An operand's registers.
struct Source {
    words: [[u32; LANES]; WIDEST],
    /// The lanes in which all are written.
    written: u64,
}

impl Shape {
    /// The lane that holds cell `k` of a row of A or a column of B, and the cell's place among the lane's.
    fn factor_cell(&self, target: GcnTarget, block: usize, line: usize, k: usize) -> (usize, usize) {
        let lines = self.size * self.blocks;
        let run = match target {
            GcnTarget::Gfx942 => self.depth * lines / LANES,
            GcnTarget::Gfx1100 => return (line, k),
            GcnTarget::Gfx1201 if self.element == Element::Byte => 8,
            GcnTarget::Gfx1201 => 4,
        };
        // Runs of cells are dealt out in turn to the groups of lanes.
        let groups = target.wave_size() as usize / lines;
        (k / run % groups * lines + block * self.size + line, k / run / groups * run + k % run)
    }

    /// The lane and the register that hold a cell of C or D.
    fn sum_cell(&self, target: GcnTarget, block: usize, row: usize, column: usize) -> (usize, usize) {
        let (group, register) = match target {
            GcnTarget::Gfx942 => (row / 4, row % 4),
            GcnTarget::Gfx1100 => (row % 2, row / 2),
            GcnTarget::Gfx1201 => (row / 8, row % 8),
        };
        (16 * group + block * self.size + column, register)
    }
}

impl Source {
    fn number(&self, element: Element, is_signed: bool, (lane, at): (usize, usize)) -> f64 {
        let half = || (self.words[at / 2][lane] >> (at % 2 * 16)) as u16;
        let byte = || (self.words[at / 4][lane] >> (at % 4 * 8)) as u8;
        match element {
            Element::F16 => f16::from_bits(half()).to_f64(),
            Element::Bf16 => bf16::from_bits(half()).to_f64(),
            Element::Byte if is_signed => (byte() as i8).into(),
            Element::Byte => byte().into(),
        }
    }
}

/// The rows of A or the columns of B, block after block.
struct Lines {
    cells: Vec<f64>,
    /// The lanes that hold each line.
    lanes: Vec<u64>,
}

impl Wave {
    /// An MFMA takes no notice of EXEC. It is still only an active lane's result that must not come from an
    /// unwritten register: such a result in another lane counts as unwritten itself.
    pub fn matrix_operation(&mut self, instruction: &Instruction, shape: Shape) -> Result<(), Violation> {
        let (target, exec) = (self.target, self.exec());
        let all = u64::MAX >> (LANES - self.size());
        if target.is_rdna() && exec != all {
            return Err(Violation::PartialWave);
        }
        let sources =
            [self.source(instruction, 0)?, self.source(instruction, 1)?, self.source(instruction, 2)?];
        if target == GcnTarget::Gfx1100 {
            (0..3).try_for_each(|n| self.require(instruction, n, all))?;
            let differs = |source: &Source| source.words.iter().any(|word| word[..16] != word[16..32]);
            if sources[..2].iter().any(differs) {
                return Err(Violation::UnequalHalves);
            }
        }
        let [rows, columns] = [0, 1].map(|n| {
            let is_signed = !target.is_rdna() || instruction.modifiers.neg >> n & 1 != 0;
            lines(target, shape, &sources[n], is_signed)
        });

        let Broadcast { cbsz, abid } = Broadcast::of(instruction);
        let Shape { size, depth, .. } = shape;
        let (mut sums, mut needed, mut unknown) = (sources[2].words, [0, 0, exec], !sources[2].written);
        for at in 0..shape.blocks * size * size {
            let (block, i, j) = (at / size / size, at / size % size, at % size);
            let (row, column) = ((block >> cbsz << cbsz | abid as usize) * size + i, block * size + j);
            let (lane, register) = shape.sum_cell(target, block, i, j);
            let (a, b) = (&rows.cells[row * depth..][..depth], &columns.cells[column * depth..][..depth]);
            let product: f64 = a.iter().zip(b).map(|(a, b)| a * b).sum();
            let sum = &mut sums[register][lane];
            *sum = match shape.element {
                Element::Byte => sum.wrapping_add_signed(product as i32),
                _ => ((f64::from(f32::from_bits(*sum)) + product) as f32).to_bits(),
            };
            for (n, lanes) in [rows.lanes[row], columns.lanes[column]].into_iter().enumerate() {
                needed[n] |= if exec >> lane & 1 != 0 { lanes } else { 0 };
                unknown |= u64::from(lanes & !sources[n].written != 0) << lane;
            }
        }
        (0..3).try_for_each(|n| self.require(instruction, n, needed[n]))?;
        let Operand::Vgpr(first) = instruction.dst[0] else { unreachable!("the decoder takes no other") };
        for n in 0..instruction.opcode.info().dst[0].registers(target) {
            *self.vector_mut(first + n, all) = sums[n as usize];
            self.forget(first + n, unknown);
        }
        Ok(())
    }

    fn source(&self, instruction: &Instruction, n: usize) -> Result<Source, Violation> {
        let Operand::Vgpr(first) = instruction.src[n] else {
            let word = self.scalar(instruction.src[n], Type::B32)? as u32;
            return Ok(Source { words: [[word; LANES]; WIDEST], written: u64::MAX });
        };
        let mut source = Source { words: [[0; LANES]; WIDEST], written: u64::MAX };
        for at in 0..instruction.source_registers(self.target, n) {
            source.words[at as usize] = *self.vector(first + at, 0)?;
            source.written &= self.written(first + at);
        }
        Ok(source)
    }

    /// Requires that `lanes` of source `n` are written.
    fn require(&self, instruction: &Instruction, n: usize, lanes: u64) -> Result<(), Violation> {
        let Operand::Vgpr(first) = instruction.src[n] else { return Ok(()) };
        (0..instruction.source_registers(self.target, n))
            .try_for_each(|at| self.vector(first + at, lanes).map(drop))
    }
}

fn lines(target: GcnTarget, shape: Shape, source: &Source, is_signed: bool) -> Lines {
    let count = shape.blocks * shape.size;
    let mut lines = Lines { cells: Vec::with_capacity(count * shape.depth), lanes: vec![0; count] };
    for line in 0..count {
        for k in 0..shape.depth {
            let cell = shape.factor_cell(target, line / shape.size, line % shape.size, k);
            lines.cells.push(source.number(shape.element, is_signed, cell));
            lines.lanes[line] |= 1 << cell.0;
        }
    }
    lines
}
