//! Matrix products on a GPU: block by block, or on Hopper by the workgroup's `wgmma`.

use kernel_ir::BinaryOp::{Add, And, Mul, Shr};
use kernel_ir::{
    Address, BLOCK, Builder, BulkKind, Factor, Inst, Kernel, Native, Op, Product, PtxTarget, ResourceId,
    Type, Value,
};

use super::layout::{CELLS, Layout};
use super::swizzle::Swizzle;
use super::tiles::{Holding, read, write};
use super::window::Window;
use super::{Device, Lowering, native};
use crate::passes::words::unpack;

/// The waves that one `wgmma` spans.
const WARPGROUP: u32 = 4;
/// The registers of a multiprocessor, and those that a work-item needs besides a `wgmma`'s operands.
const REGISTERS: u32 = 1 << 16;
const SPARE_REGISTERS: u32 = 40;

impl Lowering {
    pub(super) fn multiply(&self, b: &mut Builder, product: Product, places: &[Address], overlaps: bool) {
        let (Product { sum, factor, depth, .. }, [left, right]) = (product, product.factors());
        let mut sums = read(b, places[0], sum.ty, sum.cells());
        let mut held =
            |kind, place, tile, side| (kind == Factor::Tile).then(|| self.factor_words(b, place, tile, side));
        let tiles = [
            held(product.left, places[1], left, Holding::Left),
            held(product.right, places[2], right, Holding::Right),
        ];
        if self.has_group_product(b.kernel, product, places) {
            sums.extend(tiles[0].iter().flatten());
            let sums = multiply_group(b, product, places, &sums, overlaps);
            return write(b, places[0], &sums);
        }

        // Both factors are taken as rows of `depth` cells.
        let strides = if product.right == Factor::Rows { [1, sum.columns] } else { [depth, 1] };
        let windows = [
            Window::factor(b, places[1], factor, [sum.rows, depth], [depth, 1]),
            Window::factor(b, places[2], factor, [sum.columns, depth], strides),
        ];
        let words = (CELLS * factor.bytes() / 4) as usize;
        let step = |b: &mut Builder, k: Value, number: usize, sums: &[Value]| {
            let block = |b: &mut Builder, side: usize, index: u32| match &tiles[side] {
                Some(all) => all[((index * depth / BLOCK) as usize + number) * words..][..words].to_vec(),
                None => {
                    let band =
                        if side == 0 { b.emit(Op::WaveId, Type::U64) } else { b.int(Type::U64, index) };
                    let row = b.binary_int(Mul, band, BLOCK);
                    self.load_blocks(b, &windows[side], &[[row, k]])
                }
            };
            let (mut sums, across) = (sums.to_vec(), sum.columns / BLOCK);
            let lefts: Vec<Vec<Value>> = (0..sum.rows / BLOCK).map(|row| block(b, 0, row)).collect();
            for column in 0..across {
                let right = block(b, 1, column);
                for (row, left) in (0..).zip(&lefts) {
                    let cells = &mut sums[((row * across + column) * CELLS) as usize..][..CELLS as usize];
                    let updated = self.multiply_block(b, factor, left, &right, cells);
                    cells.copy_from_slice(&updated);
                }
            }
            sums
        };
        if tiles.iter().all(Option::is_none) {
            let bounds = [0, depth / BLOCK, 1].map(|bound| b.int(Type::U64, bound));
            sums = b.for_loop(bounds, sums, |b, number, sums| {
                let k = b.binary_int(Mul, number, BLOCK);
                step(b, k, 0, sums)
            });
        } else {
            for number in 0..depth / BLOCK {
                let k = b.int(Type::U64, number * BLOCK);
                sums = step(b, k, number as usize, &sums);
            }
        }
        write(b, places[0], &sums);
    }

    fn multiply_block(
        &self,
        b: &mut Builder,
        ty: Type,
        left: &[Value],
        right: &[Value],
        sums: &[Value],
    ) -> Vec<Value> {
        if ty == Type::BF16 && self.device == Device::Nvidia(PtxTarget::Sm75) {
            return multiply_by_shuffles(b, Layout::of(self.device), ty, left, right, sums);
        }
        let results = [b.ty(sums[0]); CELLS as usize];
        native(b, Native::MultiplyBlock(ty), &[], &[left, right, sums].concat(), &results)
    }

    fn has_group_product(&self, kernel: &Kernel, product: Product, places: &[Address]) -> bool {
        let is_laid_out = |(shape, place): (Option<Swizzle>, &Address)| {
            shape.is_none() || shape == self.swizzles[place.resource.index()]
        };
        let operands = product.sum.cells() + if product.left == Factor::Tile { product.depth / 4 } else { 0 };
        self.device.has(PtxTarget::Sm90a)
            && product.factor.is_half()
            && product.right != Factor::Tile
            && kernel.wave_count().is_multiple_of(WARPGROUP)
            && operands + SPARE_REGISTERS <= (REGISTERS / kernel.workgroup_volume() / 8 * 8).min(255)
            && Swizzle::of_factors(kernel, product).into_iter().zip(&places[1..]).all(is_laid_out)
    }

    /// Whether `inst` is a loop whose one `wgmma` may still run while the next round waits for its stages.
    ///
    /// That takes factors in pipelines, whose pushes follow the product and precede the release of its stages,
    /// sums that nothing else in the loop touches, and no way for a work-item to end there alone.
    pub(super) fn can_overlap(&self, kernel: &Kernel, inst: &Inst) -> bool {
        let (Op::For { body, .. } | Op::While { body, .. }) = &inst.op else { return false };
        let product_of = |inst: &Inst| {
            if let BulkKind::Multiply(product) = inst.op.as_bulk()?.kind { Some(product) } else { None }
        };
        let Some((at, product)) =
            body.insts.iter().enumerate().find_map(|(at, inst)| Some((at, product_of(inst)?)))
        else {
            return false;
        };
        let (own, places) = (&body.insts[at], body.insts[at].op.places());
        let is_staged =
            |place: &Address| self.pipelines.get(&place.resource).is_some_and(|pipeline| pipeline.is_eager());
        if !self.has_group_product(kernel, product, places) || !places[1..].iter().all(is_staged) {
            return false;
        }
        let (mut is_alone, mut is_after) = (true, false);
        let mut released: [Vec<Value>; 2] = Default::default();
        inst.walk(&mut |other| {
            if std::ptr::eq(other, own) {
                return is_after = true;
            }
            let is_check = |op: &Op| matches!(op, Op::Check { .. });
            is_alone &= match &other.op {
                Op::Check { condition, .. } | Op::If { condition, .. } => {
                    self.uniformity.is_uniform(*condition) || !other.any(&is_check)
                }
                Op::For { .. } | Op::While { .. } => std::ptr::eq(other, inst),
                Op::Bulk(bulk) => bulk.kind != BulkKind::Await,
                _ => true,
            };
            let touches = |resource: ResourceId| {
                other.op == Op::Declare(resource)
                    || other.op.addresses().any(|place| place.resource == resource)
            };
            is_alone &= product_of(other).is_none() && !touches(places[0].resource);
            for (place, released) in places[1..].iter().zip(&mut released) {
                match other
                    .op
                    .as_bulk()
                    .filter(|_| touches(place.resource))
                    .map(|bulk| (&bulk.kind, &bulk.operands))
                {
                    Some((BulkKind::StageSlot { .. }, operands)) => released.push(operands[0]),
                    Some((BulkKind::PushStage { .. }, operands)) => {
                        is_alone &= is_after && !released.is_empty();
                        released.push(operands[1]);
                    }
                    _ => {}
                }
            }
        });
        is_alone && released.iter().all(|counts| counts.windows(2).all(|pair| pair[0] == pair[1]))
    }
}

fn multiply_group(
    b: &mut Builder,
    product: Product,
    places: &[Address],
    operands: &[Value],
    overlaps: bool,
) -> Vec<Value> {
    let mut factors = vec![places[2]];
    if let [Some(left), _] = Swizzle::of_factors(b.kernel, product) {
        let wave = b.emit(Op::WaveId, Type::U64);
        let warpgroup = b.binary_int(Shr, wave, WARPGROUP.ilog2());
        let skipped = b.binary_int(Mul, warpgroup, WARPGROUP * BLOCK * left.width() / 2);
        factors.insert(0, Address { index: b.binary(Add, places[1].index, skipped), ..places[1] });
    }
    let results = vec![product.sum.ty; product.sum.cells() as usize];
    native(b, Native::MultiplyGroup { product, pending: overlaps.into() }, &factors, operands, &results)
}

/// A block's product without tensor cores, in NVIDIA's layout: four lanes share a row of either factor, and take
/// turns to hand out their part.
fn multiply_by_shuffles(
    b: &mut Builder,
    layout: Layout,
    ty: Type,
    left: &[Value],
    right: &[Value],
    sums: &[Value],
) -> Vec<Value> {
    let lane = b.emit(Op::LaneId, Type::U64);
    let ([_, column], own) = (layout.lane(b), b.binary_int(And, lane, !3));
    let first = b.binary_int(Mul, column, 4);
    let bounds = [0, 4, 1].map(|bound| b.int(Type::U64, bound));
    b.for_loop(bounds, sums.into(), |b, turn, sums| {
        let mut fetch = |words: &[Value], holder: Value, further: u32| -> Vec<Value> {
            let lane = b.binary(Add, holder, turn);
            let lane = b.binary_int(Add, lane, further);
            let words: Vec<Value> =
                words.iter().map(|&value| b.emit(Op::Shuffle { value, lane }, Type::U32)).collect();
            unpack(b, &words, ty).into_iter().map(|cell| b.cast(cell, Type::F32)).collect()
        };
        let (lefts, rights) = (fetch(left, own, 0), [fetch(right, first, 0), fetch(right, first, 4)]);
        let update = |(cell, &sum): (u32, &Value)| {
            let [row, column] = layout.cell(cell).map(|at| at as usize);
            let terms = lefts[row / 2..][..4].iter().zip(&rights[column % 2][column / 8 * 4..]);
            terms.fold(sum, |sum, (&left, &right)| b.emit(Op::MulAdd(left, right, sum), Type::F32))
        };
        (0..).zip(sums).map(update).collect()
    })
}
