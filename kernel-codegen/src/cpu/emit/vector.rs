//! Turns any shape into a vector, a mask or a single lane.

use kernel_ir::Type;

use super::Emitter;
use super::scalar::{self, rust_type};
use super::shape::{Affine, Shape, lanes_of, vector_name};
use super::writer::Text;

/// The bits of a vector, as another type of the same size.
pub fn reinterpret(text: String, from: Type, to: Type) -> String {
    match (from.is_unsigned(), to.is_unsigned()) {
        _ if from == to => text,
        (false, true) => format!("{}::to_bits({text})", vector_name(from)),
        (true, _) => format!("{}::from_bits({text})", vector_name(to)),
        _ => reinterpret(reinterpret(text, from, from.unsigned()), from.unsigned(), to),
    }
}

/// Rust's `as` between integer lanes.
pub fn resize(text: String, from: Type, to: Type) -> String {
    let (name, signed) = (vector_name(from), from.is_signed());
    match (from.bytes(), to.bytes()) {
        (4, 8) => {
            reinterpret(format!("{name}::widen({text})"), if signed { Type::I64 } else { Type::U64 }, to)
        }
        (8, 4) => {
            reinterpret(format!("{name}::narrow({text})"), if signed { Type::I32 } else { Type::U32 }, to)
        }
        _ => reinterpret(text, from, to),
    }
}

impl Emitter<'_> {
    /// A value of type `ty` in lanes of type `lanes`: its own, or `U32` for the low bits of an integer.
    pub(super) fn vector(&mut self, shape: &Shape, ty: Type, lanes: Type) -> String {
        let name = vector_name(lanes);
        match shape {
            Shape::Scalar(a) if rust_type(ty) == lanes.name() => format!("{name}::splat({})", a.text),
            Shape::Scalar(a) => format!("{name}::splat({} as {lanes})", a.text),
            Shape::Affine(a) => self.spell_out(a, ty, lanes),
            Shape::Vector(a) => resize(a.text.to_string(), a.lanes, lanes),
            Shape::Mask(a) => a.text.to_string(),
        }
    }

    pub(super) fn mask(&mut self, shape: &Shape) -> String {
        self.vector(shape, Type::Bool, Type::Bool)
    }

    /// A vector of constants.
    pub(super) fn table(&mut self, lanes: Type, numbers: impl IntoIterator<Item = i64>) -> String {
        format!("{}::new({})", vector_name(lanes), self.constants.array(lanes, numbers))
    }

    fn spell_out(&mut self, a: &Affine, ty: Type, lanes: Type) -> String {
        let name = vector_name(lanes);
        if let (Some(base), true) = (a.base.constant, a.is_fixed()) {
            return self.table(lanes, a.offsets.iter().map(|at| at.wrapping_add_unsigned(base)));
        }
        let mut offsets = self.table(lanes, a.offsets.iter().copied());
        if let Some(flip) = &a.flip {
            offsets = format!("{name}::xor({offsets},{name}::splat({flip} as {lanes}))");
        }
        if let Some((stride, rows)) = &a.rows {
            let stride = self.vector(&Shape::Scalar(stride.clone()), ty, lanes);
            offsets = format!(
                "{name}::add({offsets},{name}::mul({stride},{}))",
                self.table(lanes, rows.iter().copied())
            );
        }
        format!("{name}::add({},{offsets})", self.vector(&Shape::Scalar(a.base.clone()), ty, lanes))
    }

    /// An expression for lane `l` of a value. A vector is first copied to memory, here.
    pub(super) fn lane(&mut self, shape: &Shape, ty: Type) -> String {
        match shape {
            Shape::Scalar(a) => a.text.to_string(),
            Shape::Affine(a) => {
                let position =
                    a.flip.as_ref().map_or("l".into(), |flip| format!("(l^{flip} as usize)%{}", self.width));
                let offset = format!("{}[{position}]", self.constants.array(ty, a.offsets.iter().copied()));
                let sum = format!("{ty}::wrapping_add({},{offset})", a.base.text);
                let Some((stride, rows)) = &a.rows else { return sum };
                let rows = self.constants.array(ty, rows.iter().copied());
                format!("{ty}::wrapping_add({sum},{ty}::wrapping_mul({},{rows}[l]))", stride.text)
            }
            Shape::Vector(a) => {
                let mut copy = a.text.to_string();
                if self.cold {
                    let bits = a.lanes.unsigned();
                    copy = format!("{}::opaque({})", vector_name(bits), reinterpret(copy, a.lanes, bits));
                    copy = reinterpret(copy, bits, a.lanes);
                }
                let copy = self.out.evaluate(format_args!("{copy}"));
                let storage = if ty.is_half() { Type::U16 } else { ty };
                scalar::cast(a.lanes, storage, &format!("{}::lane(&{copy},l)", vector_name(a.lanes)))
            }
            Shape::Mask(a) => format!("Mask::lane({},l)", a.text),
        }
    }

    /// A vector of zeros, for lanes that never ran.
    pub(super) fn blank(&mut self, lanes: Type) -> String {
        self.vector(&Shape::int(lanes, 0), lanes, lanes)
    }

    /// Names the result of a load, which gave the unsigned bits of a `ty`.
    pub(super) fn loaded(&mut self, bits: Text, ty: Type) -> Shape {
        let lanes = lanes_of(ty);
        let text = self.out.bind(reinterpret(bits.to_string(), lanes.unsigned(), lanes));
        Shape::opaque(if ty.is_signed() { self.out.bind(extend(text.to_string(), ty)) } else { text }, lanes)
    }

    /// The bits of a value, for a store.
    pub(super) fn bits(&mut self, shape: &Shape, ty: Type) -> String {
        let lanes = lanes_of(ty);
        reinterpret(self.vector(shape, ty, lanes), lanes, lanes.unsigned())
    }
}

/// Fills the upper bits of lanes whose low bits hold a `ty`.
pub fn extend(text: String, ty: Type) -> String {
    match 32u32.saturating_sub(ty.bits()) {
        0 => text,
        unused if ty.is_signed() => format!("I32::shr_by(I32::shl_by({text},{unused}),{unused})"),
        _ => format!("U32::and({text},U32::splat({}))", ty.mask()),
    }
}
