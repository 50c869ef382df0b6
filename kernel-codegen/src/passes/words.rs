//! Packs narrow cells into words, and takes them out again.

use kernel_ir::BinaryOp::{Or, Shl, Shr};
use kernel_ir::{Builder, Type, Value};

/// Cells as little-endian `u32`s.
pub(super) fn pack(b: &mut Builder, cells: &[Value]) -> Vec<Value> {
    let ty = b.ty(cells[0]);
    let word = |cells: &[Value]| {
        let fields = cells.iter().zip((0..).step_by(ty.bits() as usize));
        fields.fold(b.int(Type::U32, 0), |word, (&cell, shift)| {
            let bits = b.bitcast(cell, ty.unsigned());
            let bits = b.cast(bits, Type::U32);
            let field = b.binary_int(Shl, bits, shift);
            b.binary(Or, word, field)
        })
    };
    cells.chunks(4 / ty.bytes() as usize).map(word).collect()
}

/// The cells of type `ty` that words hold.
pub(super) fn unpack(b: &mut Builder, words: &[Value], ty: Type) -> Vec<Value> {
    let cells = words.iter().flat_map(|&word| (0..4 / ty.bytes()).map(move |number| (word, number)));
    let cell = |(word, number)| {
        let bits = cell_bits(b, word, ty, number);
        b.bitcast(bits, ty)
    };
    cells.map(cell).collect()
}

/// The bits of one of a word's cells of type `ty`.
pub(super) fn cell_bits(b: &mut Builder, word: Value, ty: Type, number: u32) -> Value {
    let field = b.binary_int(Shr, word, number * ty.bits());
    b.cast(field, ty.unsigned())
}
