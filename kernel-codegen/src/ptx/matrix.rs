//! The tensor cores: `mma.sync`, `ldmatrix` and `wgmma`.
//!
//! A lane's eight cells of a block are in two rows, and in each of those in the block's left and right half. The
//! instructions take blocks eight columns wide.

use kernel_ir::{Address, Block, Factor, Inst, Native, Product, PtxTarget, Type, Value};
use rustc_hash::FxHashMap;

use super::entry::{Entry, asm, def};
use super::memory::vector;
use super::operand::Class::{Long, Word};
use super::operand::Operand;
use crate::passes::Swizzle;

/// The cells of a block's left and right half, in the order of an instruction's sums.
const HALVES: [[usize; 4]; 2] = [[0, 1, 4, 5], [2, 3, 6, 7]];
/// The words of a block of halves, in the order of an instruction's left factor.
const LEFT_WORDS: [usize; 4] = [0, 2, 1, 3];

fn picked(operands: &[Operand], positions: &[usize]) -> String {
    vector(&Vec::from_iter(positions.iter().map(|&position| operands[position])))
}

impl Entry<'_> {
    /// Notes the values that a loop carries only for one `wgmma` to add to. It may still be doing so when the
    /// round ends, so they must not be moved.
    pub(super) fn note_accumulators(&mut self, repeat: &Inst, carried: &[Value], body: &Block) {
        let is_product = |inst: &&Inst| matches!(inst.op.as_native(), Some(Native::MultiplyGroup { .. }));
        let Some(product) = body.insts.iter().find(is_product) else { return };
        self.has_pending_product |=
            matches!(product.op.as_native(), Some(Native::MultiplyGroup { pending: 1.., .. }));
        let mut uses = FxHashMap::<Value, u32>::default();
        let mut count = |value| *uses.entry(value).or_default() += 1;
        repeat.op.blocks().flat_map(|block| &block.insts).for_each(|inst| inst.for_each_use(&mut count));
        body.yields.iter().copied().for_each(count);
        product.op.for_each_operand(|sum| {
            self.updated_in_place.extend(Some(sum).filter(|sum| uses[sum] == 1 && carried.contains(sum)))
        });
    }

    /// A warp must do this before it gives up its registers, and as one. So a loop leaves a product running only
    /// if its lanes cannot end there apart.
    pub(super) fn await_products(&mut self) {
        asm!(self, "wgmma.wait_group.sync.aligned 0");
    }

    /// Gives the results registers of their own, which start as `sums` and are then updated in place.
    fn accumulators(&mut self, sums: &[Value], results: &[Value]) -> Vec<Operand> {
        let accumulator = |(&sum, &result)| {
            let register =
                if self.updated_in_place.contains(&sum) { self.get(sum) } else { self.copy(self.get(sum)) };
            self.set(result, register);
            register
        };
        sums.iter().zip(results).map(accumulator).collect()
    }

    pub(super) fn multiply_block(&mut self, ty: Type, operands: &[Value], results: &[Value]) {
        let (factors, sums) = operands.split_at(operands.len() - results.len());
        let factors: Vec<Operand> = factors.iter().map(|&word| self.in_register(word)).collect();
        let ((left, right), sums) = (factors.split_at(factors.len() / 2), self.accumulators(sums, results));
        let types = if ty == Type::I8 { "s32.s8.s8.s32".into() } else { format!("f32.{ty}.{ty}.f32") };
        let is_turing = self.target == PtxTarget::Sm75;
        let mut mma = |shape: &str, cells: &[usize], a: &[usize], b: &[usize]| {
            let (sums, a, b) = (picked(&sums, cells), picked(left, a), picked(right, b));
            asm!(self, "mma.sync.aligned.{shape}.row.col.{types} {sums}, {a}, {b}, {sums}");
        };
        for (half, cells) in HALVES.iter().enumerate() {
            match (ty, is_turing) {
                (Type::I8, false) => mma("m16n8k16", cells, &[0, 1], &[half]),
                (Type::I8, true) => {
                    (0..2).for_each(|row| mma("m8n8k16", &cells[2 * row..][..2], &[row], &[half]))
                }
                (_, false) => mma("m16n8k16", cells, &LEFT_WORDS, &[2 * half, 2 * half + 1]),
                (_, true) => (0..2).for_each(|k| mma("m16n8k8", cells, &[k, 2 + k], &[2 * half + k])),
            }
        }
    }

    pub(super) fn load_matrices(&mut self, address: Address, transposed: bool, results: &[Value]) {
        let (place, words) = (self.place_of(address, Type::U16), self.variables(results));
        let transposed = if transposed { ".trans" } else { "" };
        asm!(self, "ldmatrix.sync.aligned.m8n8.x4{transposed}.shared.b16 {}, {place}", vector(&words));
    }

    /// The `wgmma` descriptor of the swizzled matrix at `address`. Its sizes count 16 bytes, as the address does.
    fn descriptor(&mut self, address: Address, swizzle: Swizzle) -> Operand {
        let start = self.place_of(address, Type::U16).computed(self);
        let start = def!(self, Word, "bfe.u32", "{start}, 4, 14");
        let low = def!(self, Word, "or.b32", "{start}, {}", (swizzle.panel_bytes() / 16) << 16);
        let (eight_rows, mode) = (8 * swizzle.width() / 16, 8 - swizzle.width().ilog2());
        def!(self, Long, "mov.b64", "{{{low}, {}}}", mode << 30 | eight_rows)
    }

    pub(super) fn multiply_group(
        &mut self,
        product: Product,
        pending: u32,
        places: &[Address],
        operands: &[Value],
        results: &[Value],
    ) {
        let (sums, words) = operands.split_at(results.len());
        let words: Vec<Operand> = words.iter().map(|&word| self.in_register(word)).collect();
        let sums = self.accumulators(sums, results);
        let order = (0..sums.len())
            .step_by(8)
            .flat_map(|block| HALVES.as_flattened().iter().map(move |cell| block + cell));
        let sums = picked(&sums, &Vec::from_iter(order));
        let [left, right] = Swizzle::of_factors(self.kernel, product);
        let right = right.map(|swizzle| (self.descriptor(places[places.len() - 1], swizzle), swizzle));
        let left = left.map(|swizzle| (self.descriptor(places[0], swizzle), swizzle));

        let is_by_rows = product.right == Factor::Rows;
        let mut factors = Vec::new();
        for step in 0..product.depth / 16 {
            let mut moved = |(descriptor, swizzle): (Operand, Swizzle), is_down: bool| {
                let (along, width) = (32 * step, swizzle.width());
                let bytes = if is_down {
                    16 * step * width
                } else {
                    along / width * swizzle.panel_bytes() + along % width
                };
                def!(self, Long, "add.u64", "{descriptor}, {}", bytes / 16).to_string()
            };
            let in_registers = || picked(&words[4 * step as usize..], &LEFT_WORDS);
            let left = left.map_or_else(in_registers, |matrix| moved(matrix, false));
            factors.push((left, moved(right.expect("the right factor is in memory"), is_by_rows)));
        }
        let (ty, columns) = (product.factor, product.sum.columns);
        let transposes = format!("{}{}", if left.is_some() { "0, " } else { "" }, u8::from(is_by_rows));
        asm!(self, "wgmma.fence.sync.aligned");
        for (left, right) in factors {
            asm!(
                self,
                "wgmma.mma_async.sync.aligned.m64n{columns}k16.f32.{ty}.{ty} {sums}, {left}, {right}, 1, 1, 1, {transposes}"
            );
        }
        asm!(self, "wgmma.commit_group.sync.aligned");
        asm!(self, "wgmma.wait_group.sync.aligned {pending}");
        self.has_pending_product = pending > 0;
    }
}
