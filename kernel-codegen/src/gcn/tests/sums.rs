//! Random programs that pass blocks of sums through branches and loops, whole or not. The interpreter runs the
//! same program with each product spelt out.

use fastrand::Rng;
use kernel_ir::BinaryOp::*;
use kernel_ir::Type::*;
use kernel_ir::*;

use super::{Case, Program, input, random_cells};

const BLOCKS: usize = 3;

/// Gives a product's results from its operands.
type Multiply = fn(&mut Builder, &[Value]) -> Vec<Value>;

fn native(b: &mut Builder, operands: &[Value]) -> Vec<Value> {
    let results = b.values_like(&operands[4..]);
    b.define(Bulk::op(BulkKind::Native(Native::MultiplyBlock(I8)), &[], operands), results.clone());
    results
}

fn spelt_out(b: &mut Builder, operands: &[Value]) -> Vec<Value> {
    let row = |b: &mut Builder, words: &[Value], number: Value| {
        let mut cells = Vec::new();
        for (first, value) in
            [0, 16].into_iter().flat_map(|first| words.iter().map(move |&word| (first, word)))
        {
            let lane = b.binary_int(Add, number, first);
            let word = b.emit(Op::Shuffle { value, lane }, U32);
            for shift in [0, 8, 16, 24] {
                let shifted = b.binary_int(Shr, word, shift);
                let byte = b.cast(shifted, I8);
                cells.push(b.cast(byte, I32));
            }
        }
        cells
    };
    let lane = b.emit(Op::LaneId, U32);
    let (own, half) = (b.binary_int(Rem, lane, 16), b.binary_int(Div, lane, 16));
    let (left, first_column) = (row(b, &operands[..2], own), b.binary_int(Mul, half, 8));
    let cell = |(&addend, at): (&Value, u32)| {
        let column = b.binary_int(Add, first_column, at);
        row(b, &operands[2..4], column).into_iter().zip(&left).fold(addend, |sum, (right, &left)| {
            let product = b.binary(Mul, left, right);
            b.binary(Add, sum, product)
        })
    };
    operands[4..].iter().zip(0..).map(cell).collect()
}

/// Changes `cells` by a few random steps.
fn steps(
    b: &mut Builder,
    rng: &mut Rng,
    multiply: Multiply,
    depth: u32,
    mut cells: Vec<Value>,
) -> Vec<Value> {
    for _ in 0..rng.usize(1..4) {
        let [to, from] = [(); 2].map(|()| 8 * rng.usize(..BLOCKS));
        let seed = b.emit(if rng.bool() { Op::WaveId } else { Op::WorkgroupId(Axis::X) }, U32);
        let [zero, one] = [0, 1].map(|number| b.int(U32, number));
        let inner = |mut rng: Rng| {
            move |b: &mut Builder, cells: &[Value]| steps(b, &mut rng, multiply, depth - 1, cells.into())
        };
        let (mut first, mut second) = (inner(rng.fork()), inner(rng.fork()));
        match rng.u8(..if depth > 0 { 12 } else { 7 }) {
            0..4 => {
                let starts = [(); 2].map(|()| rng.usize(..4) + 8 * rng.usize(..BLOCKS));
                let words = starts.iter().flat_map(|&start| &cells[start..start + 2]);
                let mut operands: Vec<Value> = words.map(|&cell| b.bitcast(cell, U32)).collect();
                operands.extend(&cells[from..from + 8]);
                cells[to..to + 8].copy_from_slice(&multiply(b, &operands));
            }
            4 => (0..8).for_each(|at| cells[to + at] = b.binary(Xor, cells[to + at], cells[from + 7 - at])),
            5 => cells.swap(to + rng.usize(..8), from + rng.usize(..8)),
            6 => cells.rotate_left(8),
            7..9 => {
                let holds = b.binary(CmpEq, seed, one);
                cells = b.if_else(
                    holds,
                    |b| first(b, &cells),
                    |b| if to > from { second(b, &cells) } else { cells.clone() },
                );
            }
            9..11 => cells = b.for_loop([zero, seed, one], cells, |b, _, cells| first(b, cells)),
            _ => {
                cells.push(zero);
                let header = |b: &mut Builder, values: &[Value]| b.binary(CmpLt, values[8 * BLOCKS], seed);
                cells = b.while_loop(cells, header, |b, values| {
                    [first(b, &values[..8 * BLOCKS]), vec![b.binary(Add, values[8 * BLOCKS], one)]].concat()
                });
                cells.pop();
            }
        }
    }
    cells
}

#[test]
fn blocks_pass_through_random_branches_and_loops() {
    for seed in 0..30 {
        let [case, reference] = [native, spelt_out].map(|multiply| {
            Case::new([96, 32][seed as usize % 2], 3, |rows| {
                let load = |at: u32| {
                    let index = rows.b.binary_int(Add, rows.item, at);
                    input(rows.b, index, I32)
                };
                let cells = (0..8 * BLOCKS as u32).map(load).collect();
                for cell in steps(rows.b, &mut Rng::with_seed(seed), multiply, 2, cells) {
                    rows.put(format!("a cell of program {seed}"), cell);
                }
            })
        });
        let compile = if seed % 3 == 2 { Program::compile_cramped } else { Program::compile_checked };
        case.agrees_with(&reference, compile, 3, &random_cells(400));
    }
}
