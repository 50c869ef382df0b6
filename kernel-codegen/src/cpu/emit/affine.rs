//! Integer arithmetic on lane patterns, which costs a scalar instruction and keeps accesses contiguous.
//!
//! Sums and products are exact in wrapping arithmetic. Other operations are exact if the lanes lie in one
//! aligned block, and else give a [`Guess`] that a scalar test confirms at run time.

use kernel_ir::BinaryOp::{self, *};
use kernel_ir::{Type, eval};

use super::Emitter;
use super::shape::{Affine, Guess, OFFSET_LIMIT, Scalar, Shape, both};
use super::writer::Text;

/// A pattern, and the condition under which it is right if it is not always.
pub type Pattern = (Shape, Option<Text>);

impl Emitter<'_> {
    fn as_affine(&self, shape: &Shape) -> Option<Affine> {
        match shape {
            Shape::Scalar(scalar) => Some(Affine::new(scalar.clone(), (0..self.width).map(|_| 0))),
            Shape::Affine(affine) => Some(affine.clone()),
            _ => None,
        }
    }

    /// The simplest shape of a pattern, unless its offsets have grown too large.
    pub(super) fn settle(&mut self, ty: Type, affine: Affine) -> Option<Shape> {
        let (low, high) = affine.extent();
        if low == high && affine.is_fixed() {
            return Some(Shape::Scalar(self.scalar_with(Add, ty, &affine.base, low)));
        }
        let rows = affine.rows.iter().flat_map(|(_, rows)| rows.iter());
        (-low < OFFSET_LIMIT && high < OFFSET_LIMIT && rows.max().is_none_or(|&row| row < OFFSET_LIMIT))
            .then_some(Shape::Affine(affine))
    }

    /// The same lanes, with `amount` moved from the offsets to the base.
    fn rebased(&mut self, ty: Type, affine: &Affine, amount: i64) -> Affine {
        let base = self.scalar_with(Add, ty, &affine.base, amount);
        Affine { base, offsets: affine.offsets.iter().map(|at| at - amount).collect(), ..affine.clone() }
    }

    /// The same lanes, with 0 as the least offset.
    pub(super) fn grounded(&mut self, ty: Type, affine: &Affine) -> Affine {
        self.rebased(ty, affine, affine.extent().0)
    }

    /// The same lanes as a base and offsets with no bit in common, and the mask of the offsets' bits.
    fn aligned(&mut self, ty: Type, affine: &Affine) -> Option<(Affine, u64)> {
        let (low, high) = affine.extent();
        let bits = 64 - (low ^ high).leading_zeros();
        (affine.is_fixed() && bits <= affine.base.zeros && bits < 31)
            .then(|| (self.rebased(ty, affine, low >> bits << bits), (1 << bits) - 1))
    }

    /// The pattern of `a op b`, given the operands' patterns.
    pub(super) fn pattern_binary(&mut self, op: BinaryOp, ty: Type, a: &Shape, b: &Shape) -> Option<Pattern> {
        let ((a, a_when), (b, b_when)) = (a.pattern()?, b.pattern()?);
        let (shape, when) = match (a, b) {
            (Shape::Scalar(a), Shape::Scalar(b)) => (Shape::Scalar(self.scalar_binary(op, ty, a, b)), None),
            _ if matches!(op, Add | Sub) => {
                (self.sum(op, ty, &self.as_affine(a)?, &self.as_affine(b)?)?, None)
            }
            (Shape::Affine(a), Shape::Scalar(b)) => self.with_scalar(op, ty, a, b)?,
            (Shape::Scalar(a), Shape::Affine(b)) if op.is_commutative() => self.with_scalar(op, ty, b, a)?,
            (Shape::Affine(a), Shape::Affine(b)) if op.is_comparison() => {
                (self.compare_aligned(op, ty, a, b)?, None)
            }
            _ => return None,
        };
        Some((shape, both(both(a_when, b_when).as_ref(), when.as_ref())))
    }

    fn sum(&mut self, op: BinaryOp, ty: Type, a: &Affine, b: &Affine) -> Option<Shape> {
        let is_flat = |affine: &Affine| affine.is_fixed() && affine.extent() == (0, 0);
        let flip = match (&a.flip, &b.flip) {
            (None, None) => None,
            (flip, None) if is_flat(b) => flip.clone(),
            (None, flip) if is_flat(a) && op == Add => flip.clone(),
            _ => return None,
        };
        let rows = match (&a.rows, &b.rows) {
            (rows, None) => rows.clone(),
            (None, rows) if op == Add => rows.clone(),
            _ => return None,
        };
        // A small constant joins the offsets, so that neighbouring accesses share a base and its alignment.
        let signed = |scalar: &Scalar| scalar.constant.map(|bits| ty.signed().integer(bits) as i64);
        let small = signed(&b.base).filter(|number| flip.is_none() && number.unsigned_abs() < 1 << 20);
        let base =
            if small.is_some() { a.base.clone() } else { self.scalar_binary(op, ty, &a.base, &b.base) };
        let sign = if op == Add { 1 } else { -1 };
        let offsets =
            a.offsets.iter().zip(&*b.offsets).map(|(a, b)| a + sign * (b + small.unwrap_or(0))).collect();
        self.settle(ty, Affine { base, offsets, rows, flip })
    }

    fn scaled(&mut self, ty: Type, a: &Affine, factor: &Scalar) -> Option<Shape> {
        let number = factor.constant.map(|bits| ty.signed().integer(bits) as i64);
        let affine = match number.filter(|number| number.unsigned_abs() < OFFSET_LIMIT as u64) {
            _ if a.flip.is_some() => return None,
            Some(number) => Affine {
                base: self.scalar_binary(Mul, ty, &a.base, factor),
                offsets: a.offsets.iter().map(|at| at * number).collect(),
                rows: a
                    .rows
                    .clone()
                    .map(|(stride, rows)| (self.scalar_binary(Mul, ty, &stride, factor), rows)),
                flip: None,
            },
            None if a.rows.is_some() => return None,
            None => {
                let Affine { base, offsets: rows, .. } = self.grounded(ty, a);
                let flat = Affine::new(self.scalar_binary(Mul, ty, &base, factor), rows.iter().map(|_| 0));
                Affine { rows: Some((factor.clone(), rows)), ..flat }
            }
        };
        self.settle(ty, affine)
    }

    fn with_scalar(&mut self, op: BinaryOp, ty: Type, a: &Affine, b: &Scalar) -> Option<Pattern> {
        let exact = match op {
            Mul => self.scaled(ty, a, b),
            Shl => {
                let one = Scalar::int(ty, 1);
                let factor = self.scalar_binary(Shl, ty, &one, b);
                self.scaled(ty, a, &factor)
            }
            _ => self.within_block(op, ty, a, b),
        };
        exact
            .map(|shape| (shape, None))
            .or_else(|| self.guess(op, ty, a, b).map(|Guess { when, shape }| (shape, Some(when))))
    }

    /// Operations that treat an aligned base and its offsets apart.
    fn within_block(&mut self, op: BinaryOp, ty: Type, a: &Affine, b: &Scalar) -> Option<Shape> {
        if let (And, Some(mask @ ..0x1000_0000)) = (op, b.constant)
            && a.is_fixed()
            && 64 - mask.leading_zeros() <= a.base.zeros
        {
            // The base has none of these bits.
            return self
                .settle(ty, Affine::new(Scalar::int(ty, 0), a.offsets.iter().map(|at| at & mask as i64)));
        }
        let (a, low) = self.aligned(ty, a)?;
        let whole_blocks = b.zeros >= low.count_ones();
        let each = |bits| a.offsets.iter().map(move |&at| eval::binary(op, ty, at as u64, bits) as i64);
        let affine = match (op, b.constant) {
            (And | Or | Xor, Some(bits)) => Affine::new(
                self.scalar_binary(op, ty, &a.base, &Scalar::constant(ty, bits & !low)),
                each(bits & low),
            ),
            (Shr, Some(amount)) => Affine::new(self.scalar_binary(op, ty, &a.base, b), each(amount)),
            (Xor, None) if a.counts_up() && low + 1 == self.width.into() => {
                let (high, flip) = (self.scalar_with(And, ty, b, !low), self.scalar_with(And, ty, b, low));
                let flip = Some(self.scalar_cast(ty, Type::U32, &flip).text);
                Affine { base: self.scalar_binary(Xor, ty, &a.base, &high), flip, ..a }
            }
            (Rem, _) if whole_blocks && ty.is_unsigned() => {
                Affine { base: self.scalar_binary(op, ty, &a.base, b), ..a }
            }
            (Div, _) if whole_blocks && ty.is_unsigned() => {
                return Some(Shape::Scalar(self.scalar_binary(op, ty, &a.base, b)));
            }
            (CmpLt, _) if whole_blocks => return Some(Shape::Scalar(self.scalar_binary(op, ty, &a.base, b))),
            _ => return None,
        };
        self.settle(ty, affine)
    }

    fn compare_aligned(&mut self, op: BinaryOp, ty: Type, a: &Affine, b: &Affine) -> Option<Shape> {
        let ((a, _), (b, _)) = (self.aligned(ty, a)?, self.aligned(ty, b)?);
        if a.base == b.base {
            let holds =
                |lane: usize| eval::binary(op, Type::I64, a.offsets[lane] as u64, b.offsets[lane] as u64);
            let bits = (0..a.offsets.len()).fold(0, |bits, lane| bits | (holds(lane) as u32) << lane);
            return Some(Shape::bits(bits, self.width));
        }
        (a.offsets == b.offsets).then(|| Shape::Scalar(self.scalar_binary(op, ty, &a.base, &b.base)))
    }

    /// What an operation gives when no lane is at an edge.
    fn guess(&mut self, op: BinaryOp, ty: Type, a: &Affine, b: &Scalar) -> Option<Guess> {
        let shape = Shape::Affine(a.clone());
        match op {
            Min => Some(Guess { when: self.all_below(ty, a, b, true), shape }),
            Max => Some(Guess { when: self.none_below(ty, a, b, false), shape }),
            _ if !ty.is_unsigned() && !matches!(op, And | Shr) => None,
            Div | Rem | And | Shr => {
                // The lanes stay in one period. A mask has a period if it is one less than a power of two.
                let (a, one) = (self.grounded(ty, a), Scalar::int(ty, 1));
                let (period, is_period) = match op {
                    And => {
                        let period = self.scalar_binary(Add, ty, b, &one);
                        let overlap = self.scalar_binary(And, ty, &period, b);
                        (period, self.scalar_with(CmpEq, ty, &overlap, 0))
                    }
                    Shr => (self.scalar_binary(Shl, ty, &one, b), Scalar::int(Type::Bool, 1)),
                    _ => (b.clone(), Scalar::int(Type::Bool, 1)),
                };
                let (_, span) = a.extent();
                let too_short =
                    period.constant.is_some_and(|period| ty.integer(period) < 2 * i128::from(span + 1));
                if too_short
                    || is_period.constant == Some(0)
                    || span >= 4 * i64::from(self.width)
                    || a.rows.is_some()
                {
                    return None;
                }
                let base = if matches!(op, Div | Rem) {
                    self.scalar_binary(Rem, ty, &a.base, b)
                } else {
                    let mask = self.scalar_binary(Sub, ty, &period, &one);
                    self.scalar_binary(And, ty, &a.base, &mask)
                };
                let within = Affine { base, ..a.clone() };
                let mut when = Some(self.all_below(ty, &within, &period, false));
                if matches!(op, Div | Rem) {
                    when = both(when.as_ref(), Some(&self.never_wraps(ty, &a)));
                }
                let when = both(when.as_ref(), is_period.constant.is_none().then_some(&is_period.text))?;
                let shape = match op {
                    Rem | And => Shape::Affine(within),
                    _ => Shape::Scalar(self.scalar_binary(op, ty, &a.base, b)),
                };
                Some(Guess { when, shape })
            }
            _ => None,
        }
    }

    /// The pattern of an integer cast.
    pub(super) fn pattern_cast(&mut self, from: Type, to: Type, a: &Shape) -> Option<Pattern> {
        let (a, when) = a.pattern().filter(|_| from.is_integer() && to.is_integer() && to.bytes() >= 4)?;
        let mut affine = match a {
            Shape::Scalar(a) => return Some((Shape::Scalar(self.scalar_cast(from, to, a)), when.cloned())),
            _ => self.as_affine(a)?,
        };
        let mut when = when.cloned();
        if to.bytes() > from.bytes() {
            if let Some((aligned, _)) = self.aligned(from, &affine) {
                affine = aligned;
            } else {
                affine = self.grounded(from, &affine);
                when = both(when.as_ref(), Some(&self.never_wraps(from, &affine)));
            }
        }
        affine.base = self.scalar_cast(from, to, &affine.base);
        // Where nothing wraps, the stride counts upwards.
        let unsigned = if to.bytes() > from.bytes() { from.unsigned() } else { from };
        affine.rows = affine.rows.map(|(stride, rows)| {
            let stride = self.scalar_cast(from, unsigned, &stride);
            (self.scalar_cast(unsigned, to, &stride), rows)
        });
        Some((Shape::Affine(affine), when))
    }

    /// The least lane and the distance from it to the greatest, as `u64`s, unless the lanes wrap.
    fn bounds(&mut self, ty: Type, a: &Affine) -> (String, String) {
        let (low, high) = a.extent();
        let span = match &a.rows {
            None => format!("{}u64", high - low),
            Some((stride, rows)) => {
                let (unsigned, last) = (ty.unsigned(), rows.iter().max().unwrap_or(&0));
                format!(
                    "u64::saturating_mul({} as {unsigned} as u64,{last}).saturating_add({})",
                    stride.text,
                    high - low
                )
            }
        };
        (ordinal(ty, &self.scalar_with(Add, ty, &a.base, low)), span)
    }

    pub(super) fn never_wraps(&mut self, ty: Type, a: &Affine) -> Text {
        self.all_below(ty, a, &Scalar::int(ty, ty.max()), false)
    }

    /// A condition under which every lane is below `limit`, or not above it if `inclusive`.
    pub(super) fn all_below(&mut self, ty: Type, a: &Affine, limit: &Scalar, inclusive: bool) -> Text {
        let ((least, span), mut limit) = (self.bounds(ty, a), ordinal(ty, limit));
        if inclusive {
            limit = format!("u64::saturating_add({limit},1)");
        }
        let room = self.out.bind(format!("u64::saturating_sub({limit},{span})"));
        format!("({least} < {room})").into()
    }

    /// A condition under which no lane is below `limit`, nor equal to it if `inclusive`.
    pub(super) fn none_below(&mut self, ty: Type, a: &Affine, limit: &Scalar, inclusive: bool) -> Text {
        let (least, _) = self.bounds(ty, a);
        let operator = if inclusive { ">" } else { ">=" };
        format!("({least} {operator} {}&&{})", ordinal(ty, limit), self.never_wraps(ty, a)).into()
    }

    /// A condition under which no lane equals `other`.
    pub(super) fn none_equal(&mut self, ty: Type, a: &Affine, other: &Scalar) -> Text {
        let (least, span) = self.bounds(ty, a);
        format!("(u64::wrapping_sub({},{least})&{} > {span})", ordinal(ty, other), ty.mask()).into()
    }
}

/// An integer's position among the values of its type, as a `u64`.
fn ordinal(ty: Type, a: &Scalar) -> String {
    match (ty, a.constant) {
        (_, Some(bits)) => format!("{}u64", ty.integer(bits) - ty.min()),
        (Type::U64, _) => a.text.to_string(),
        (Type::U32, _) => format!("({} as u64)", a.text),
        _ => format!("(({}^{ty}::MIN) as {} as u64)", a.text, ty.unsigned()),
    }
}
