//! Which cell each lane's registers hold, as AMD's matrix instruction calculator gives it, and the product in
//! plain arithmetic. The emulator works in the other direction, from cells to registers.

use fastrand::Rng;
use half::{bf16, f16};
use kernel_gcn::{Broadcast, GcnTarget};

/// A matrix instruction on random small integers. Operands are in order of register, and then of lane.
pub struct Product {
    pub sources: [Vec<u32>; 3],
    pub result: Vec<u32>,
}

/// The block, the row of A or the column of B, and the place along it, of a lane's cell `at`.
fn factor_cell(target: GcnTarget, name: &str, lane: usize, at: usize) -> [usize; 3] {
    match target {
        GcnTarget::Gfx942 if name.contains("4x4x4") => [lane / 4, lane % 4, at],
        GcnTarget::Gfx1100 => [0, lane % 16, at],
        _ if name.ends_with('8') => [0, lane % 16, 8 * (lane / 16) + at],
        _ => [0, lane % 16, 8 * (at / 4) + 4 * (lane / 16) + at % 4],
    }
}

/// The block, row and column of a lane's `register` of C or D.
fn sum_cell(target: GcnTarget, name: &str, lane: usize, register: usize) -> [usize; 3] {
    match target {
        GcnTarget::Gfx942 if name.contains("4x4x4") => [lane / 4, register, lane % 4],
        GcnTarget::Gfx942 => [0, 4 * (lane / 16) + register, lane % 16],
        GcnTarget::Gfx1100 => [0, 2 * register + lane / 16, lane % 16],
        GcnTarget::Gfx1201 => [0, 8 * (lane / 16) + register, lane % 16],
    }
}

impl Product {
    /// For the instruction with this mnemonic. `signed` says whether bytes of A and of B are.
    pub fn new(target: GcnTarget, name: &str, broadcast: Broadcast, signed: [bool; 2]) -> Product {
        let (lanes, is_integer) = (target.wave_size() as usize, name.ends_with('8'));
        let depth: usize = name.split('x').nth(2).unwrap().split('_').next().unwrap().parse().unwrap();
        let lane_cells = match target {
            _ if depth == 4 => 4,
            GcnTarget::Gfx942 => depth / 4,
            GcnTarget::Gfx1100 => 16,
            GcnTarget::Gfx1201 => 8,
        };
        let rng = &mut Rng::with_seed(depth as u64);
        let [a, b] = signed.map(|signed| {
            let range = if signed { -128..128 } else { 0..256 };
            (0..16 * 16 * depth).map(|_| rng.i32(range.clone())).collect::<Vec<_>>()
        });
        let cell = |matrix: &[i32], [block, line, k]: [usize; 3]| matrix[(16 * block + line) * depth + k];

        let in_word = if is_integer { 4 } else { 2 };
        let bits = |number: i32| match name.rsplit('_').next() {
            Some("f16") => f16::from_f32(number as f32).to_bits().into(),
            Some("bf16") => bf16::from_f32(number as f32).to_bits().into(),
            _ => u32::from(number as u8),
        };
        let registers = |matrix: &[i32]| {
            let mut words = vec![0; lane_cells / in_word * lanes];
            for (lane, at) in (0..lanes).flat_map(|lane| (0..lane_cells).map(move |at| (lane, at))) {
                let number = cell(matrix, factor_cell(target, name, lane, at));
                words[at / in_word * lanes + lane] |= bits(number) << (at % in_word * 32 / in_word);
            }
            words
        };

        let (mut addends, mut result) = (Vec::new(), Vec::new());
        let word = |number: i32| if is_integer { number as u32 } else { (number as f32).to_bits() };
        for at in 0..256 {
            let [block, i, j] = sum_cell(target, name, at % lanes, at / lanes);
            let lender = block - block % (1 << broadcast.cbsz) + usize::from(broadcast.abid);
            let product: i32 = (0..depth).map(|k| cell(&a, [lender, i, k]) * cell(&b, [block, j, k])).sum();
            let addend = if is_integer { rng.i32(..) } else { rng.i32(-1000..1000) };
            addends.push(word(addend));
            result.push(word(addend.wrapping_add(product)));
        }
        Product { sources: [registers(&a), registers(&b), addends], result }
    }
}
