//! Products of blocks, against plain arithmetic: the interpreter does not run them.

use half::{bf16, f16};
use kernel_gcn::Opcode;
use kernel_gcn::emulator::Module;
use kernel_ir::BinaryOp::*;
use kernel_ir::Type::*;
use kernel_ir::*;

use super::{Case, GcnTarget, Program, Rows, input};

/// The blocks of factors that each wave has in the input, each in four columns of it.
const FACTORS: u32 = 6;

/// A wave's block: its cells in the kernel, and what they should be in each wave.
#[derive(Clone)]
struct Sum {
    cells: Vec<Value>,
    expected: Vec<[[f64; 16]; 16]>,
}

struct Setup {
    ty: Type,
    threads: u32,
    /// The factors of each wave.
    factors: Vec<Vec<[[f64; 16]; 16]>>,
}

impl Setup {
    fn new(ty: Type, threads: u32) -> Setup {
        let mut rng = fastrand::Rng::with_seed(threads.into());
        let range = if ty == I8 { -128..128 } else { -9..10 };
        let mut block = |_| [[0; 16]; 16].map(|row| row.map(|_| rng.i32(range.clone()).into()));
        Setup {
            ty,
            threads,
            factors: (0..threads / 32).map(|_| (0..FACTORS).map(&mut block).collect()).collect(),
        }
    }

    fn sum_type(&self) -> Type {
        Product::sum_type(self.ty).unwrap()
    }

    fn input(&self) -> Vec<u64> {
        let bits = |number: f64| match self.ty {
            F16 => f16::from_f64(number).to_bits(),
            BF16 => bf16::from_f64(number).to_bits(),
            _ => (number as i8 as u8).into(),
        };
        let (threads, in_word) = (self.threads as usize, 4 / self.ty.bytes() as usize);
        let mut cells = vec![0; 4 * FACTORS as usize * threads];
        for (item, number) in
            (0..threads).flat_map(|item| (0..FACTORS as usize).map(move |number| (item, number)))
        {
            let row = &self.factors[item / 32][number][item % 16][item / 16 % 2 * 8..][..8];
            for (at, &cell) in row.iter().enumerate() {
                cells[(4 * number + at / in_word) * threads + item] |=
                    u64::from(bits(cell)) << (at % in_word * 32 / in_word);
            }
        }
        cells
    }

    /// A block whose cells are all `number`.
    fn filled(&self, b: &mut Builder, number: i32) -> Sum {
        let integer = b.int(I32, number);
        Sum {
            cells: vec![b.cast(integer, self.sum_type()); 8],
            expected: vec![[[number.into(); 16]; 16]; self.factors.len()],
        }
    }

    /// `cells` plus the product of two of the factors.
    fn multiply(&self, b: &mut Builder, cells: &[Value], factors: [u32; 2]) -> Vec<Value> {
        let item = b.emit(Op::LocalIndex, U32);
        let mut operands = Vec::new();
        for column in
            factors.into_iter().flat_map(|number| (0..2 * self.ty.bytes()).map(move |at| 4 * number + at))
        {
            let index = b.binary_int(Add, item, column * self.threads);
            operands.push(input(b, index, U32));
        }
        operands.extend(cells);
        let results: Vec<Value> = (0..8).map(|_| b.kernel.new_value(self.sum_type())).collect();
        b.define(Bulk::op(BulkKind::Native(Native::MultiplyBlock(self.ty)), &[], &operands), results.clone());
        results
    }

    /// What `sum` becomes if each wave adds that product as often as `times` says.
    fn after(&self, sum: &Sum, cells: &[Value], [a, b]: [u32; 2], times: impl Fn(usize) -> usize) -> Sum {
        let mut expected = sum.expected.clone();
        for (wave, (block, factors)) in expected.iter_mut().zip(&self.factors).enumerate() {
            for (i, j, k) in (0..4096 * times(wave)).map(|at| (at / 256 % 16, at / 16 % 16, at % 16)) {
                block[i][j] += factors[a as usize][i][k] * factors[b as usize][j][k];
            }
        }
        Sum { cells: cells.into(), expected }
    }

    /// Requires the blocks that `build` gives, of every entry point on every target, with and without spills.
    fn check(&self, build: impl FnOnce(&mut Rows) -> Vec<Sum>) -> Vec<Module> {
        let mut sums = Vec::new();
        let case = Case::new(self.threads, 1, |rows| {
            sums = build(rows);
            sums.iter().flat_map(|sum| &sum.cells).for_each(|&cell| rows.put(String::new(), cell));
        });
        let (program, input, threads) = (case.program(), self.input(), self.threads as usize);
        let mut modules = Vec::new();
        for (compile, target) in [Program::compile_checked, Program::compile_cramped]
            .into_iter()
            .flat_map(|compile| GcnTarget::ALL.map(|target| (compile, target)))
        {
            let module = Module::load(&compile(&program, target).unwrap()).unwrap();
            for entry in &module.object().entries {
                let (found, _) = case.run(&module, &entry.metadata.name, 1, &input, 8 * sums.len() * threads);
                for (at, &bits) in found.iter().enumerate() {
                    let (number, cell, item) = (at / threads / 8, at / threads % 8, at % threads);
                    let expected = sums[number].expected[item / 32][item % 16][item / 16 % 2 * 8 + cell];
                    let found: f64 =
                        if self.ty == I8 { (bits as i32).into() } else { f32::from_bits(bits as u32).into() };
                    assert!(
                        found == expected || found.is_nan() && expected.is_nan(),
                        "{target}, {:?}: cell {cell} of block {number} is {found} in item {item}, and not {expected}",
                        self.ty
                    );
                }
            }
            modules.push(module);
        }
        modules
    }
}

fn is_wave(b: &mut Builder, number: u32) -> Value {
    let wave = b.emit(Op::WaveId, U32);
    b.binary_int(CmpEq, wave, number)
}

#[test]
fn each_type_in_any_number_of_waves() {
    for (ty, threads) in [(F16, 32), (BF16, 64), (I8, 96)] {
        let setup = Setup::new(ty, threads);
        setup.check(|rows| {
            let zero = setup.filled(rows.b, 0);
            let first = setup.after(&zero, &setup.multiply(rows.b, &zero.cells, [0, 1]), [0, 1], |_| 1);
            let second = setup.after(&first, &setup.multiply(rows.b, &first.cells, [1, 1]), [1, 1], |_| 1);
            vec![first, second]
        });
    }
}

#[test]
fn a_wave_multiplies_alone_and_leaves_the_others_values() {
    for (ty, active) in [(F16, 1), (I8, 0), (BF16, 2)] {
        let setup = Setup::new(ty, 96);
        setup.check(|rows| {
            let (start, chosen) = (setup.filled(rows.b, 3), is_wave(rows.b, active));
            let is_active = |wave| usize::from(wave == active as usize);
            let cells =
                rows.b.if_else(chosen, |b| setup.multiply(b, &start.cells, [0, 1]), |_| start.cells.clone());
            let one_arm = setup.after(&start, &cells, [0, 1], is_active);
            let both = rows.b.if_else(
                chosen,
                |b| setup.multiply(b, &cells, [2, 3]),
                |b| setup.multiply(b, &cells, [4, 5]),
            );
            let first = setup.after(&one_arm, &both, [2, 3], is_active);
            vec![setup.after(&first, &both, [4, 5], |wave| 1 - is_active(wave))]
        });
    }
}

#[test]
fn waves_leave_a_loop_at_different_times() {
    let setup = Setup::new(F16, 128);
    setup.check(|rows| {
        let start = setup.filled(rows.b, -2);
        let bounds = [rows.b.int(U32, 0), rows.b.emit(Op::WaveId, U32), rows.b.int(U32, 1)];
        let cells =
            rows.b.for_loop(bounds, start.cells.clone(), |b, _, cells| setup.multiply(b, cells, [2, 0]));
        vec![setup.after(&start, &cells, [2, 0], |wave| wave)]
    });
}

#[test]
fn a_nan_or_an_infinity_stays_in_its_row_or_column_of_one_wave() {
    let mut setup = Setup::new(F16, 64);
    setup.factors[0][0][3][9] = f64::NAN;
    setup.factors[1][1][12][2] = f64::INFINITY;
    setup.check(|rows| {
        let start = setup.filled(rows.b, 1);
        vec![setup.after(&start, &setup.multiply(rows.b, &start.cells, [0, 1]), [0, 1], |_| 1)]
    });
}

#[test]
fn sums_stay_in_their_registers_round_a_loop() {
    let setup = Setup::new(F16, 64);
    let factors = |number: usize| [number as u32 / 2, 4 + number as u32 % 2];
    let modules = setup.check(|rows| {
        let (start, group) = (setup.filled(rows.b, 1), rows.b.emit(Op::WorkgroupId(Axis::X), U32));
        let bounds = [group, rows.b.int(U32, 2), rows.b.int(U32, 1)];
        let cells = rows.b.for_loop(bounds, start.cells.repeat(4), |b, _, cells| {
            let doubled: Vec<Value> = cells.iter().map(|&cell| b.binary(Add, cell, cell)).collect();
            doubled
                .chunks(8)
                .enumerate()
                .flat_map(|(at, cells)| setup.multiply(b, cells, factors(at)))
                .collect()
        });
        let end = setup.filled(rows.b, 4);
        cells.chunks(8).enumerate().map(|(at, cells)| setup.after(&end, cells, factors(at), |_| 3)).collect()
    });
    for module in &modules[..3] {
        let code = module.object().entries[0].code.iter().flat_map(|located| located.decoded.instructions());
        let is_move = |inst: &&kernel_gcn::Instruction| {
            matches!(
                (inst.opcode, inst.src[0]),
                (Opcode::VMovB32 | Opcode::VMovB64, kernel_gcn::Operand::Vgpr(_))
            )
        };
        assert_eq!(code.filter(is_move).count(), 0, "{}", module.object().disassembly());
    }
}
