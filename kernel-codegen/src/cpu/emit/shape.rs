//! What is known of a value across the lanes of one vector.

use std::rc::Rc;

use kernel_ir::Type;

use super::scalar::literal;
use super::writer::Text;

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// The same in every active lane.
    Scalar(Scalar),
    /// An integer of 32 or 64 bits that follows a known pattern.
    Affine(Affine),
    Vector(Vector),
    Mask(Mask),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    /// A name or a literal.
    pub text: Text,
    pub constant: Option<u64>,
    /// How many low bits are known to be zero.
    pub zeros: u32,
}

/// Lane `l` holds `base + offsets[l ^ flip] + stride * rows[l]`, wrapped into its type.
#[derive(Clone, Debug, PartialEq)]
pub struct Affine {
    pub base: Scalar,
    pub offsets: Rc<[i64]>,
    /// The stride, and the rows, of which the least is 0.
    pub rows: Option<(Scalar, Rc<[i64]>)>,
    /// A `u32` below the width. With one, the offsets count up from 0 and there are no rows.
    pub flip: Option<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    pub text: Text,
    /// The type of the lanes: `U32` for a 64-bit value that fits.
    pub lanes: Type,
    pub guess: Option<Rc<Guess>>,
}

/// The pattern that a vector has whenever a scalar condition holds, as a clamped index has away from an edge.
#[derive(Clone, Debug, PartialEq)]
pub struct Guess {
    pub when: Text,
    /// A scalar or affine.
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mask {
    pub text: Text,
    pub constant: Option<u32>,
    /// A scalar condition under which every lane is set.
    pub all: Option<Text>,
    /// A scalar condition under which none is.
    pub none: Option<Text>,
}

/// Offsets stay far below this, so that sums and spans of them never overflow.
pub const OFFSET_LIMIT: i64 = 1 << 28;

impl Scalar {
    pub fn named(text: Text) -> Scalar {
        Scalar { text, constant: None, zeros: 0 }
    }

    pub fn constant(ty: Type, bits: u64) -> Scalar {
        Scalar { text: literal(ty, bits).into(), constant: Some(bits), zeros: bits.trailing_zeros() }
    }

    pub fn int(ty: Type, number: impl Into<i128>) -> Scalar {
        Scalar::constant(ty, ty.wrap(number.into()))
    }
}

impl Affine {
    pub fn new(base: Scalar, offsets: impl IntoIterator<Item = i64>) -> Affine {
        Affine { base, offsets: offsets.into_iter().collect(), rows: None, flip: None }
    }

    /// Whether the pattern is all known when compiling.
    pub fn is_fixed(&self) -> bool {
        self.rows.is_none() && self.flip.is_none()
    }

    /// Whether each lane holds one more than the lane before, flips aside.
    pub fn counts_up(&self) -> bool {
        self.rows.is_none() && self.offsets.windows(2).all(|pair| pair[1] == pair[0] + 1)
    }

    /// The distance from each lane to the next, if that is a constant.
    pub fn stride(&self) -> Option<i64> {
        let stride = self.offsets[1] - self.offsets[0];
        (self.is_fixed() && self.offsets.windows(2).all(|pair| pair[1] - pair[0] == stride)).then_some(stride)
    }

    /// The least and the greatest offset.
    pub fn extent(&self) -> (i64, i64) {
        self.offsets.iter().fold((i64::MAX, i64::MIN), |(low, high), &at| (low.min(at), high.max(at)))
    }
}

impl Mask {
    pub fn named(text: Text) -> Mask {
        Mask { text, constant: None, all: None, none: None }
    }
}

impl Shape {
    pub fn int(ty: Type, number: impl Into<i128>) -> Shape {
        Shape::Scalar(Scalar::int(ty, number))
    }

    pub fn truth(truth: bool) -> Shape {
        Shape::int(Type::Bool, truth)
    }

    /// A value in lanes of type `lanes` about which nothing is known.
    pub fn opaque(text: Text, lanes: Type) -> Shape {
        if lanes == Type::Bool {
            Shape::Mask(Mask::named(text))
        } else {
            Shape::Vector(Vector { text, lanes, guess: None })
        }
    }

    /// Bit `l` of `bits` in each lane `l` of `width`.
    pub fn bits(bits: u32, width: u32) -> Shape {
        if bits == 0 || bits.count_ones() == width {
            return Shape::truth(bits != 0);
        }
        Shape::Mask(Mask { constant: Some(bits), ..Mask::named(format!("Mask::from_bits({bits})").into()) })
    }

    pub fn scalar(&self) -> Option<&Scalar> {
        if let Shape::Scalar(scalar) = self { Some(scalar) } else { None }
    }

    /// The bits that every lane has.
    pub fn constant(&self) -> Option<u64> {
        self.scalar()?.constant
    }

    pub fn is_true(&self) -> bool {
        self.constant() == Some(1)
    }

    pub fn is_false(&self) -> bool {
        self.constant() == Some(0)
    }

    /// The bits of one lane, if they are known.
    pub fn constant_lane(&self, ty: Type, lane: usize) -> Option<u64> {
        match self {
            Shape::Scalar(scalar) => scalar.constant,
            Shape::Affine(affine) if affine.is_fixed() => {
                Some(affine.base.constant?.wrapping_add_signed(affine.offsets[lane]) & ty.mask())
            }
            Shape::Mask(mask) => mask.constant.map(|bits| u64::from(bits >> lane & 1)),
            _ => None,
        }
    }

    /// The pattern that the value has, and the condition for that if there is one.
    pub fn pattern(&self) -> Option<(&Shape, Option<&Text>)> {
        match self {
            Shape::Scalar(_) | Shape::Affine(_) => Some((self, None)),
            Shape::Vector(vector) => vector.guess.as_ref().map(|guess| (&guess.shape, Some(&guess.when))),
            Shape::Mask(_) => None,
        }
    }

    /// Visits each expression that it holds.
    pub fn for_each_text(&self, visit: &mut dyn FnMut(&Text)) {
        match self {
            Shape::Scalar(scalar) => visit(&scalar.text),
            Shape::Affine(Affine { base, rows, flip, .. }) => {
                rows.iter().map(|(stride, _)| &stride.text).chain(flip).chain([&base.text]).for_each(visit)
            }
            Shape::Vector(Vector { text, guess, .. }) => {
                visit(text);
                if let Some(guess) = guess {
                    visit(&guess.when);
                    guess.shape.for_each_text(visit);
                }
            }
            Shape::Mask(Mask { text, all, none, .. }) => all.iter().chain(none).chain([text]).for_each(visit),
        }
    }

    /// A scalar condition under which this `bool` is `truth` in every lane.
    pub fn always(&self, truth: bool) -> Option<Text> {
        match self {
            Shape::Scalar(Scalar { constant: Some(bit), .. }) => {
                ((*bit != 0) == truth).then(|| "true".into())
            }
            Shape::Scalar(scalar) => {
                Some(if truth { scalar.text.clone() } else { format!("!{}", scalar.text).into() })
            }
            Shape::Mask(mask) => {
                if truth {
                    mask.all.clone()
                } else {
                    mask.none.clone()
                }
            }
            _ => None,
        }
    }
}

/// The conjunction of those conditions that there are.
pub fn both(a: Option<&Text>, b: Option<&Text>) -> Option<Text> {
    match (a, b) {
        (Some(a), Some(b)) if a != b => Some(format!("({a}&&{b})").into()),
        _ => a.or(b).cloned(),
    }
}

/// The type of the lanes that hold a `ty`.
pub fn lanes_of(ty: Type) -> Type {
    match ty {
        Type::U8 | Type::U16 | Type::F16 | Type::BF16 => Type::U32,
        Type::I8 | Type::I16 => Type::I32,
        _ => ty,
    }
}

/// The name of the vector type with these lanes.
pub fn vector_name(lanes: Type) -> &'static str {
    match lanes_of(lanes) {
        Type::Bool => "Mask",
        Type::U32 => "U32",
        Type::I32 => "I32",
        Type::F32 => "F32",
        Type::U64 => "U64",
        Type::I64 => "I64",
        _ => "F64",
    }
}
