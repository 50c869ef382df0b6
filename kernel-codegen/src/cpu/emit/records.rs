//! Loads one field of records in a buffer, such as the green of pixels.
//!
//! Away from the buffer's ends, whole records are loaded whatever the mask is. The loads and the first
//! shuffles are then the same for each field, and LLVM shares them.

use kernel_ir::BinaryOp::Add;
use kernel_ir::{Address, Op, Type};

use super::Emitter;
use super::memory::Access;
use super::shape::{Affine, Shape};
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

    /// The bits of a gather whose neighbours want the next words, as those of a struct's fields do.
    pub(super) fn gather_field(&mut self, access: &Access, at: Address, copy: usize) -> Option<String> {
        let is_scattered =
            matches!(&access.index, Shape::Vector(index) if index.guess.is_none()) && !access.follows_ids;
        if !is_scattered
            || access.ty.bytes() != 4
            || access.place.racy
            || access.place.buffer_bytes.is_none()
            || self.cold
        {
            return None;
        }
        let run = self.survey.neighbours.run_of(at, 4).filter(|run| run.loads > 1)?;
        let (_, root, start) = run.key;
        // A root that is not the index's own operand may belong to another stretch.
        let has_root = root == at.index
            || matches!(self.definitions[at.index.index()], Some(Op::Add(a, _)) if a == root);
        if !has_root || self.kernel.ty(root) != Type::U64 {
            return None;
        }
        self.applied.push(Optimisation::FieldsGathered);
        self.count_shuffled(self.width as usize / run.loads.min(4) as usize);
        let (root, mask) =
            (self.vector(&self.shape(root, copy), Type::U64, Type::U64), self.mask(&access.mask));
        let (pointer, len, start) = (&access.place.pointer, self.cells(access)?, start as u64);
        let quads = self.out.bind(format!(
            "U32::gather_quads({pointer}.cast(),{len},U64::add({root},U64::splat({start})),{mask})"
        ));
        let alone = self.rarely(|this| this.gather(access));
        Some(format!("if let Some(quads)={quads}{{quads[{}]}}else{{cold();{alone}}}", run.behind))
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
