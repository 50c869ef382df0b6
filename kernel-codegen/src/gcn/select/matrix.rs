//! Products of blocks: `C + A * transpose(B)`, where lane `16 * h + r` holds columns `8 * h..` of row `r` of each.
//!
//! The hardware gives a lane a part of a column of the result, so it gets B as its first factor and A as its
//! second. Only the factors move between lanes, and the sums stay where they are.
//!
//! | Target | Instructions | A lane's A | A lane's B |
//! |---|---|---|---|
//! | gfx1201 | one WMMA | as it is | as it is |
//! | gfx1100 | one WMMA | all of row `r` | all of row `r / 2 + 8 * (r % 2)` |
//! | gfx942 | eight MFMAs | its own half of row `r`, then the other | row `8 * h + r % 8`: its own half if `r < 8`, else the other |
//!
//! The MFMAs are those of sixteen blocks of 4 × 4, with one block's first factor lent to its row of 16 lanes.
//! So nothing passes between the two waves of a hardware wave. One of 16 × 16 would have to keep them apart by
//! factors of zero, which a NaN or an infinity gets past.

use kernel_gcn::Opcode::{self, *};
use kernel_gcn::{Broadcast, GcnTarget, Modifiers};
use kernel_ir::{Type, Value};

use super::Selector;
use super::emit::ScopeId;
use super::integer::ZERO;
use super::sums::Product;
use super::wave::{ROW, swizzle};
use crate::gcn::mir::{Arg, Bank, CELLS, Inst, PLAIN, Reg};

/// The factors that are kept for later products. Each keeps up to eight registers busy until then.
const MOST_KEPT: usize = 12;
/// Where MFMAs work while a wave is switched off. Nothing else is ever live there, but a failed check's arguments.
const UNMASKED: Reg = Reg::vector(2, CELLS);

#[derive(Clone, Copy, PartialEq)]
enum Side {
    A,
    B,
}

/// A factor in the form that the hardware takes.
pub struct Factor<'k> {
    side: Side,
    words: &'k [Value],
    scope: ScopeId,
    /// Only gfx942's A has a second tuple.
    tuples: [Reg; 2],
}

impl<'k> Selector<'k> {
    /// Works out the lane from which each takes its words of B.
    pub(super) fn prepare_products(&mut self) {
        self.e.function.has_matrices = true;
        let (lane, number) = (self.lane_id(), Arg::Const);
        let source = match self.e.target {
            GcnTarget::Gfx942 => {
                let (down, up) =
                    (self.e.op(VLshrrevB32, &[number(1), lane]), self.e.op(VLshlrevB32, &[number(1), lane]));
                let (row, flip) =
                    (self.e.op(VBfiB32, &[number(8), down, lane]), self.e.op(VAndB32, &[number(16), up]));
                self.e.op(VXorB32, &[row, flip])
            }
            GcnTarget::Gfx1100 => {
                let (odd, pair) = (
                    self.e.op(VAndB32, &[number(1), lane]),
                    self.e.op(VBfeU32, &[lane, number(1), number(3)]),
                );
                self.e.op(VLshlOrB32, &[odd, number(3), pair])
            }
            GcnTarget::Gfx1201 => return,
        };
        self.lender = self.lane_address(source);
    }

    pub(super) fn product(&mut self, Product { ty, a, b, addend }: Product<'k>, results: &[Value]) {
        let (a, [b, _]) = (self.factor(Side::A, a), self.factor(Side::B, b));
        let cells = self.args(addend);
        let addend = cells.iter().any(|&cell| cell != ZERO).then(|| self.e.gather(&cells, 1));
        // An MFMA writes every lane, and those of a wave that is switched off may hold any of its values.
        let is_masked = self.has_two_waves() && self.e.is_masked();
        let mut sum = if is_masked { UNMASKED } else { self.e.variable(Bank::Vector, CELLS) };
        let addend = addend.map(|addend| {
            if is_masked {
                return addend;
            }
            self.e.copy(sum, addend.into());
            sum
        });

        let of_type =
            |opcodes: [Opcode; 3]| opcodes[usize::from(ty == Type::BF16) + 2 * usize::from(ty == Type::I8)];
        if self.e.target.is_rdna() {
            let sources = [b.into(), a[0].into(), addend.map_or(ZERO, Arg::from)];
            let modifiers = Modifiers { neg: if ty == Type::I8 { 0b11 } else { 0 }, ..PLAIN };
            self.e.push(Inst {
                modifiers,
                ..Inst::new(of_type([VWmmaF16, VWmmaBf16, VWmmaIu8]), sum.into(), &sources)
            });
        } else {
            self.mfmas(of_type([VMfma4x4F16, VMfma4x4Bf16, VMfma4x4I8]), a, b, addend, sum);
        }

        if is_masked {
            self.e.function.fixed_vgprs = self.e.function.fixed_vgprs.max(2 + u32::from(CELLS));
            sum = self.e.tuple(Bank::Vector, &[UNMASKED.into()], CELLS);
        }
        for (result, at) in results.iter().zip(0..) {
            self.values[result.index()] = sum.part(at, 1).into();
        }
    }

    /// Each MFMA adds four terms to four cells of each lane. Those on the same cells lie apart, since they must.
    fn mfmas(&mut self, opcode: Opcode, a: [Reg; 2], b: Reg, mut addend: Option<Reg>, sum: Reg) {
        let width = b.width / 2;
        for (half, first) in [(0, 0), (0, width), (1, 0), (1, width)] {
            for quad in [0, 1] {
                let cells = |block: Reg| Arg::Reg(block.part(4 * quad, 4));
                let sources = [
                    b.part(first, width).into(),
                    a[usize::from(half)].part(first, width).into(),
                    addend.map_or(ZERO, cells),
                ];
                let broadcast = Broadcast { cbsz: 2, abid: 2 * half + quad };
                self.e.push(Inst::new(opcode, cells(sum), &sources).with_immediate(broadcast.immediate()));
            }
            addend = Some(sum);
        }
    }

    fn factor(&mut self, side: Side, words: &'k [Value]) -> [Reg; 2] {
        let is_same =
            |known: &Factor| known.side == side && known.words == words && self.e.is_open(known.scope);
        let factor = match self.factors.iter().position(is_same) {
            Some(at) => self.factors.remove(at),
            None => {
                Factor { side, words, scope: self.e.scope(), tuples: self.arrange(side, &self.args(words)) }
            }
        };
        if self.factors.len() == MOST_KEPT {
            self.factors.remove(0);
        }
        let tuples = factor.tuples;
        self.factors.push(factor);
        tuples
    }

    fn arrange(&mut self, side: Side, words: &[Arg]) -> [Reg; 2] {
        let lender = self.lender;
        match (self.e.target, side) {
            (GcnTarget::Gfx1201, _) => [self.e.gather(words, 1); 2],
            (GcnTarget::Gfx1100, Side::A) => {
                [self.fetched(words, &[0, ROW], |s, word, first| {
                    s.swizzled(word, swizzle(ROW - 1, first, 0))
                }); 2]
            }
            (GcnTarget::Gfx1100, Side::B) => {
                [self.fetched(words, &[0, ROW], |s, word, first| s.permuted(word, lender, first)); 2]
            }
            (GcnTarget::Gfx942, Side::A) => {
                let other = self
                    .fetched(words, &[ROW], |s, word, distance| s.swizzled(word, swizzle(31, 0, distance)));
                [self.e.gather(words, 1), other]
            }
            (GcnTarget::Gfx942, Side::B) => {
                [self.fetched(words, &[0], |s, word, first| s.permuted(word, lender, first)); 2]
            }
        }
    }

    /// A tuple of what `fetch` makes of all `words`, for each of `lanes` in turn.
    fn fetched(&mut self, words: &[Arg], lanes: &[u32], fetch: impl Fn(&mut Self, Arg, u32) -> Arg) -> Reg {
        let moves = lanes.iter().flat_map(|&lane| words.iter().map(move |&word| (word, lane)));
        let parts: Vec<Arg> = moves.map(|(word, lane)| fetch(self, word, lane)).collect();
        self.e.tuple(Bank::Vector, &parts, 1)
    }
}
