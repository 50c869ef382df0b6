//! The cells of a window: where each is, whether it is inside, and whether neighbours can move together.

use kernel_ir::BinaryOp::{Add, And, CmpEq, CmpLt, Mul, Shr};
use kernel_ir::{Address, Backing, BoxShape, Builder, Op, Type, Value};

use super::Lowering;

#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub size: u32,
    pub origin: Value,
    pub extent: Value,
    pub stride: Value,
    /// Whether the stride is known to be 1.
    pub is_dense: bool,
}

#[derive(Clone)]
pub(super) struct Window {
    pub place: Address,
    pub ty: Type,
    pub axes: Vec<Axis>,
    /// Whether every cell is known to be inside.
    pub is_whole: bool,
    /// Whether it is a product's factor, and so one of the matrices that a swizzled array is made of.
    pub is_factor: bool,
}

/// A cell of a window, and whether it is inside, unless that is certain.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub address: Address,
    pub is_inside: Option<Value>,
}

impl Window {
    /// A product's factor with these strides.
    pub fn factor(b: &mut Builder, place: Address, ty: Type, sizes: [u32; 2], strides: [u32; 2]) -> Window {
        let axis = |(size, stride): (u32, u32)| {
            let [origin, extent, step] = [0, size, stride].map(|number| b.int(Type::U64, number));
            Axis { size, origin, extent, stride: step, is_dense: stride == 1 }
        };
        Window {
            place,
            ty,
            axes: sizes.into_iter().zip(strides).map(axis).collect(),
            is_whole: true,
            is_factor: true,
        }
    }

    pub fn shape(&self) -> BoxShape {
        BoxShape { ty: self.ty, sizes: self.axes.iter().map(|axis| axis.size).collect() }
    }

    pub fn operands(&self) -> Vec<Value> {
        self.axes.iter().flat_map(|axis| [axis.origin, axis.extent, axis.stride]).collect()
    }

    /// The cell at these distances from the origin.
    pub fn cell(&self, b: &mut Builder, distances: &[Value]) -> Cell {
        let (mut index, mut is_inside) = (self.place.index, None);
        for (axis, &distance) in self.axes.iter().zip(distances) {
            let at = b.binary(Add, axis.origin, distance);
            let step = b.binary(Mul, at, axis.stride);
            index = b.binary(Add, index, step);
            if !self.is_whole {
                let is_within = b.binary(CmpLt, at, axis.extent);
                is_inside = Some(is_inside.map_or(is_within, |so_far| b.binary(And, so_far, is_within)));
            }
        }
        Cell { address: Address { index, ..self.place }, is_inside }
    }
}

impl Cell {
    /// The `count` cells of type `ty` from this one on: one as it is, and an aligned run as words.
    pub fn load(self, b: &mut Builder, ty: Type, count: u32) -> Vec<Value> {
        let load = |b: &mut Builder| {
            if count == 1 {
                return vec![b.load(self.address, ty)];
            }
            let (address, words) = (in_words(b, self.address, ty), count * ty.bytes() / 4);
            if words == 1 {
                return vec![b.load(address, Type::U32)];
            }
            let results: Vec<Value> = (0..words).map(|_| b.kernel.new_value(Type::U32)).collect();
            b.define(Op::LoadWide(address), results.clone());
            results
        };
        let Some(is_inside) = self.is_inside else { return load(b) };
        let (ty, values) = if count == 1 { (ty, 1) } else { (Type::U32, count * ty.bytes() / 4) };
        b.if_else(is_inside, load, |b| vec![b.emit(Op::Const(0), ty); values as usize])
    }

    /// Stores what [`load`](Self::load) gives.
    pub fn store(self, b: &mut Builder, ty: Type, count: u32, values: &[Value]) {
        let store = |b: &mut Builder| match (count, values) {
            (1, &[cell]) => b.store(self.address, cell),
            _ => {
                let address = in_words(b, self.address, ty);
                match values {
                    &[word] => b.store(address, word),
                    words => b.effect(Op::StoreWide(address, words.into())),
                }
            }
        };
        match self.is_inside {
            Some(is_inside) => b.when(is_inside, store),
            None => store(b),
        }
    }
}

/// The address of a `ty` that starts a word, as that word's.
pub(super) fn in_words(b: &mut Builder, address: Address, ty: Type) -> Address {
    let index = match ty.bytes() {
        8 => b.binary_int(Mul, address.index, 2),
        size => b.binary_int(Shr, address.index, (4 / size).ilog2()),
    };
    Address { index, ..address }
}

/// All of the `conditions`.
pub(super) fn all(b: &mut Builder, conditions: &[Value]) -> Value {
    conditions.iter().fold(b.bool(true), |so_far, &condition| b.binary(And, so_far, condition))
}

impl Lowering {
    pub(super) fn window(&self, place: Address, shape: &BoxShape, operands: &[Value]) -> Window {
        let axis = |(&size, &[origin, extent, stride]): (&u32, &[Value; 3])| Axis {
            size,
            origin,
            extent,
            stride,
            is_dense: self.bits(stride) == Some(1),
        };
        let axes: Vec<Axis> = shape.sizes.iter().zip(operands.as_chunks().0).map(axis).collect();
        let is_whole = |axis: &Axis| {
            self.bits(axis.origin) == Some(0) && self.bits(axis.extent) >= Some(axis.size.into())
        };
        Window { place, ty: shape.ty, is_whole: axes.iter().all(is_whole), is_factor: false, axes }
    }

    /// Whether `value` is a multiple of `unit`, a power of two.
    pub(super) fn is_multiple(&self, b: &mut Builder, value: Value, unit: u32) -> Value {
        if self.defs.has_factor(value, unit) {
            return b.bool(true);
        }
        let excess = b.binary_int(And, value, unit - 1);
        b.binary_int(CmpEq, excess, 0)
    }

    /// Whether `place` starts an aligned run of `count` cells of type `ty`.
    pub(super) fn is_aligned(&self, b: &mut Builder, place: Address, ty: Type, count: u32) -> Value {
        let is_start_aligned = match b.kernel.resource(place.resource).backing {
            Backing::Buffer { param, .. } => {
                let address = b.emit(Op::KernargLoad { param, offset: 0 }, Type::U64);
                self.is_multiple(b, address, count * ty.bytes())
            }
            ref other => b.bool(matches!(other, Backing::Shared { .. })),
        };
        let is_index_aligned = self.is_multiple(b, place.index, count);
        b.binary(And, is_start_aligned, is_index_aligned)
    }

    /// Whether the window is made of aligned runs of `count` cells along axis `line`, each inside or outside whole.
    pub(super) fn has_runs(&self, b: &mut Builder, window: &Window, line: usize, count: u32) -> Value {
        let mut conditions = vec![self.is_aligned(b, window.place, window.ty, count)];
        for (number, axis) in window.axes.iter().enumerate() {
            if number != line {
                conditions.push(self.is_multiple(b, axis.stride, count));
                continue;
            }
            conditions.push(b.binary_int(CmpEq, axis.stride, 1));
            if !window.is_whole {
                conditions.extend([axis.origin, axis.extent].map(|bound| self.is_multiple(b, bound, count)));
            }
        }
        all(b, &conditions)
    }
}
