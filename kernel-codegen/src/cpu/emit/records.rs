//! Loads one field of neighbouring records in a buffer, such as the green of pixels.
//!
//! Away from the buffer's ends, whole records are loaded whatever the mask is. The loads and the first
//! shuffles are then the same for each field, and LLVM shares them.

use kernel_ir::BinaryOp::Add;
use kernel_ir::Type;

use super::Emitter;
use super::memory::Access;
use super::shape::Affine;
use crate::passes::Optimisation;

/// The longest record, in 32-bit words.
pub const MOST_WORDS: i64 = 8;

impl Emitter<'_> {
    /// A condition, and the bits that the access loads if it holds.
    pub(super) fn load_field(&mut self, access: &Access, index: &Affine) -> Option<(String, String)> {
        let (buffer_bytes, cell) = (access.place.buffer_bytes.as_ref()?, i64::from(access.ty.bytes()));
        let stride =
            index.stride().filter(|&stride| cell <= 4 && stride > 1 && stride * cell <= 4 * MOST_WORDS)?;
        let (width, field) = (i64::from(self.width), index.offsets[0].rem_euclid(stride));
        let first = self.scalar_with(Add, Type::U64, &index.base, index.offsets[0] - field);
        let count = (stride * cell + 3) / 4;
        let room = self
            .hoist(format!("u64::saturating_sub({buffer_bytes}/{cell},{})", count * width * 4 / cell - 1));

        let start = access.cell(access.ty, &first.text);
        let vector = |number: i64| format!("U32::load_words({start} as *mut u32,{})", number * width);
        let vectors: Vec<String> = (0..count).map(vector).collect();
        let byte_of = |lane: i64| (lane * stride + field) * cell;
        let words = if stride * cell == 4 * count && (count as u64).is_power_of_two() {
            unzip(vectors, byte_of(0) / 4)
        } else {
            let from = self.table(Type::U32, (0..width).map(|lane| byte_of(lane) / 4 % width));
            let parts = (0..).zip(vectors).filter_map(|(number, vector)| {
                let lanes = (0..width)
                    .filter(|&lane| byte_of(lane) / 4 / width == number)
                    .fold(0u32, |bits, lane| bits | 1 << lane);
                (lanes != 0).then(|| (lanes, format!("U32::permute({vector},{from})")))
            });
            parts
                .reduce(|(_, rest), (lanes, part)| {
                    (0, format!("U32::select(Mask::from_bits({lanes}),{part},{rest})"))
                })?
                .1
        };
        let bits = match cell {
            4 => words,
            _ => {
                let shifts = self.table(Type::U32, (0..width).map(|lane| byte_of(lane) % 4 * 8));
                format!("U32::and(U32::shr({words},{shifts}),U32::splat({}))", access.ty.mask())
            }
        };
        self.applied.push(Optimisation::FieldShuffled);
        Some((format!("{} < {room}", first.text), bits))
    }
}

/// Word `word` of each record in `vectors`, whose number is the records' length and a power of two.
fn unzip(mut vectors: Vec<String>, mut word: i64) -> String {
    while vectors.len() > 1 {
        let half = if word % 2 == 0 { "evens" } else { "odds" };
        vectors = vectors.chunks(2).map(|pair| format!("U32::{half}({},{})", pair[0], pair[1])).collect();
        word /= 2;
    }
    vectors.remove(0)
}
