//! The operators of reductions and scans. One kernel serves all four, which keeps the build short.

use kernel_runtime::prelude::*;

/// What [`reduce`](crate::reduce) and the scans combine with: the prelude's `Sum`, `Product`, `Min` or `Max`.
///
/// Integers wrap. `Min` and `Max` skip NaNs, and put −0 below +0.
pub trait Operator {
    #[doc(hidden)]
    const OP: Op;
}

impl Operator for Sum {
    const OP: Op = Op::Sum;
}

impl Operator for Product {
    const OP: Op = Op::Product;
}

impl Operator for Min {
    const OP: Op = Op::Min;
}

impl Operator for Max {
    const OP: Op = Op::Max;
}

#[device]
#[derive(Clone, Copy)]
pub enum Op {
    Sum,
    Product,
    Min,
    Max,
}

/// The result for no elements.
pub fn identity<T: Number>(op: Op) -> T {
    cast(match op {
        Op::Sum => 0.0,
        Op::Product => 1.0,
        Op::Min => f64::INFINITY,
        Op::Max => f64::NEG_INFINITY,
    })
}

/// A value that leaves any other as it is, which among floats the identities do not: 0 + −0 is 0, and the
/// minimum of ∞ and a NaN is ∞.
pub fn neutral<T: Number>(op: Op) -> T {
    match op {
        Op::Sum => cast(-0.0),
        Op::Min | Op::Max if crate::is_float::<T>() => cast(f64::NAN),
        _ => identity(op),
    }
}

#[device]
pub fn combine<T: Number>(op: Op, a: T, b: T) -> T {
    match op {
        Op::Sum => a + b,
        Op::Product => a * b,
        Op::Min => a.min(b),
        Op::Max => a.max(b),
    }
}

#[device]
pub fn reduce_wave<T: Number>(op: Op, value: T) -> T {
    match op {
        Op::Sum => wave::reduce(Sum, value),
        Op::Product => wave::reduce(Product, value),
        Op::Min => wave::reduce(Min, value),
        Op::Max => wave::reduce(Max, value),
    }
}

#[device]
pub fn scan_wave<T: Number>(op: Op, value: T) -> T {
    match op {
        Op::Sum => wave::inclusive_scan(Sum, value),
        Op::Product => wave::inclusive_scan(Product, value),
        Op::Min => wave::inclusive_scan(Min, value),
        Op::Max => wave::inclusive_scan(Max, value),
    }
}
