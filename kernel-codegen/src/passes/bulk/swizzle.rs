//! Lays out the shared arrays that a workgroup multiplies from as NVIDIA's tensor cores and copy engine want them.
//!
//! Rows are cut into panels of up to 128 bytes, and within a panel the 16-byte pieces of a row change places from
//! row to row, so that a column of them is spread over all banks. Every access to such an array is redirected, so
//! the kernel cannot tell.

use kernel_ir::BinaryOp::{Add, And, Div, Mul, Rem, Shl, Shr, Xor};
use kernel_ir::{
    AddrSpace, Address, BLOCK, Builder, Bulk, BulkKind, Factor, Kernel, Native, Op, Product, Type, Value,
};

use super::Device;
use crate::analysis::Defs;
use crate::analysis::items::accessed_type;
use crate::passes::rewrite::rewrite;

/// The pattern repeats within this many bytes, counted from the start of shared memory.
const PERIOD: u32 = 1024;

/// The shape of the matrices of halves that an array is made of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Swizzle {
    pub rows: u32,
    pub columns: u32,
}

impl Swizzle {
    /// The bytes of a row that are in one panel: 32, 64 or 128.
    pub fn width(self) -> u32 {
        1 << (2 * self.columns).trailing_zeros().min(7)
    }

    /// The size of a panel.
    pub fn panel_bytes(self) -> u32 {
        self.rows * self.width()
    }

    /// Where the scalar of `size` bytes with this index goes.
    pub(super) fn redirect(self, b: &mut Builder, index: Value, size: u32) -> Value {
        let (row_bytes, width) = (2 * self.columns, self.width());
        let index = b.cast(index, Type::U32);
        let mut offset = b.binary_int(Mul, index, size);
        if row_bytes != width {
            let [line, column] = [Div, Rem].map(|op| b.binary_int(op, offset, row_bytes));
            let [matrix, row] = [Div, Rem].map(|op| b.binary_int(op, line, self.rows));
            let [panel, rest] = [Div, Rem].map(|op| b.binary_int(op, column, width));
            let terms = [(matrix, self.rows * row_bytes), (panel, self.panel_bytes()), (row, width)];
            offset = terms.into_iter().fold(rest, |sum, (count, bytes)| {
                let term = b.binary_int(Mul, count, bytes);
                b.binary(Add, sum, term)
            });
        }
        let line = b.binary_int(Shr, offset, 7);
        let turn = b.binary_int(And, line, width / 16 - 1);
        let pieces = b.binary_int(Shl, turn, 4);
        let offset = b.binary(Xor, offset, pieces);
        b.binary_int(Div, offset, size)
    }

    /// Where a half of a matrix's first block, which went to `index`, is in the block that starts at `row` and
    /// `column`. Blocks then differ by constants and a few exclusive ors, which they share.
    pub(super) fn in_block(self, b: &mut Builder, index: Value, corner: [Value; 2]) -> Value {
        let ([row, column], width) = (corner.map(|at| b.cast(at, Type::U32)), self.width() / 2);
        let [panel, within] = [Div, Rem].map(|op| b.binary_int(op, column, width));
        let (down, across) =
            (b.binary_int(Mul, row, width), b.binary_int(Mul, panel, self.panel_bytes() / 2));
        let turned = b.binary(Xor, index, within);
        [down, across].into_iter().fold(turned, |sum, term| b.binary(Add, sum, term))
    }

    /// Those of a product's two factors, as far as they are in memory.
    pub fn of_factors(kernel: &Kernel, product: Product) -> [Option<Swizzle>; 2] {
        let (depth, columns) = (product.depth, product.sum.columns);
        let left = (product.left != Factor::Tile)
            .then(|| Swizzle { rows: BLOCK * kernel.wave_count(), columns: depth });
        let right = match product.right {
            Factor::Tile => None,
            Factor::Rows => Some(Swizzle { rows: depth, columns }),
            Factor::Columns => Some(Swizzle { rows: columns, columns: depth }),
        };
        [left, right]
    }
}

/// For each resource, the one shape in which all products see it, if it is made of such matrices.
pub(super) fn choose(kernel: &mut Kernel, ops: &[Bulk], defs: &Defs, device: Device) -> Vec<Option<Swizzle>> {
    let mut verdicts: Vec<Option<Option<Swizzle>>> = vec![None; kernel.resources.len()];
    for bulk in ops.iter().filter(|_| matches!(device, Device::Nvidia(_))) {
        let BulkKind::Multiply(product) = bulk.kind else { continue };
        for (shape, place) in Swizzle::of_factors(kernel, product).into_iter().zip(&bulk.places[1..]) {
            let suits = |shape: &Swizzle| {
                let cells = shape.rows * shape.columns;
                product.factor.is_half()
                    && kernel.resource(place.resource).space() == AddrSpace::Group
                    && kernel
                        .resource_bytes(place.resource)
                        .is_some_and(|bytes| bytes.is_multiple_of(2 * cells))
                    && defs.has_factor(place.index, cells)
            };
            let (shape, verdict) = (shape.filter(suits), &mut verdicts[place.resource.index()]);
            *verdict = Some(shape.filter(|_| verdict.is_none_or(|earlier| earlier == shape)));
        }
    }
    let swizzles: Vec<_> = verdicts.into_iter().map(Option::flatten).collect();
    for (resource, _) in kernel.resources.iter_mut().zip(&swizzles).filter(|(_, swizzle)| swizzle.is_some()) {
        resource.align = PERIOD;
    }
    swizzles
}

/// Redirects every access to a swizzled array, but those of the tensor cores and the copy engine.
pub(super) fn apply(kernel: &mut Kernel, swizzles: &[Option<Swizzle>]) {
    if swizzles.iter().all(Option::is_none) {
        return;
    }
    let swizzle_of = |place: &Address| swizzles.get(place.resource.index()).copied().flatten();
    rewrite(kernel, |b, mut inst| {
        let access = match (&inst.op, inst.op.as_native()) {
            (Op::Bulk(bulk), Some(Native::CopyAsync)) => Some((bulk.places[0], bulk.kind.unit(0))),
            (op, _) => op.address().map(|address| (address, accessed_type(b.kernel, &inst))),
        };
        if let Some((place, ty)) = access
            && let Some(swizzle) = swizzle_of(&place)
        {
            // The place's index is the op's first operand.
            let mut index = Some(swizzle.redirect(b, place.index, ty.bytes()));
            inst.op.for_each_operand_mut(|operand| *operand = index.take().unwrap_or(*operand));
        }
        b.keep(inst);
    });
}
