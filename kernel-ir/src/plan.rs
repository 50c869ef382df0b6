//! How the host launches a kernel on a GPU: which of its compiled variants, and in what shape.

use serde::{Deserialize, Serialize};

use crate::{BinaryOp, DecodeError, Type, UnaryOp, eval};

/// The launches of a kernel's variants, best first. The last one has no precondition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LaunchPlan {
    /// One launch for each entry point, in the same order.
    pub variants: Vec<Launch>,
}

/// How one variant is launched. A block is the hardware's workgroup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The hardware threads of a block, along each axis.
    pub threads: [u32; 3],
    /// The workgroups that a block runs, along each axis.
    pub workgroups: [u32; 3],
    /// The shared memory of a block, in bytes.
    pub shared_bytes: u32,
    /// What the variant assumes of the arguments and the grid.
    pub precondition: Precondition,
    /// The blocks of a cluster along each axis, if the hardware runs them together.
    pub cluster: Option<[u32; 3]>,
    /// What the entry point takes after the argument block.
    pub tensor_maps: Vec<TensorMap>,
}

/// How the host describes a tensor to NVIDIA's copy engine. The precondition ensures that it can.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorMap {
    /// Where the address of the first cell is in the argument block.
    pub address_offset: u32,
    /// The size of a cell.
    pub cell_bytes: u32,
    /// The axes, innermost first.
    pub axes: Vec<TensorAxis>,
    /// The width in bytes of the swizzled rows that a box has in shared memory, or 0 if it is plain.
    pub swizzle_bytes: u32,
}

/// One axis of a [`TensorMap`]. Its terms are constants or arguments, and count cells.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct TensorAxis {
    pub extent: Term,
    pub stride: Term,
    pub box_size: u32,
}

/// Inequalities between integers that are computed from the argument block.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Precondition {
    /// Each term names only earlier ones, by position.
    pub terms: Vec<Term>,
    /// Pairs of terms, of which the first must not exceed the second.
    pub at_most: Vec<(u32, u32)>,
}

/// An integer of unlimited width. One that overflows an `i128` fails the precondition.
///
/// A float stands as its [`rank`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Term {
    Const(i128),
    /// The number at a byte offset in the argument block.
    Argument {
        offset: u32,
        ty: Type,
    },
    Add(u32, u32),
    Sub(u32, u32),
    Mul(u32, u32),
    /// The quotient, rounded down; a divisor below 1 counts as 1.
    Div(u32, u32),
    Min(u32, u32),
    Max(u32, u32),
    /// What the kernel's own arithmetic makes of operands of a type. A step with one operand ignores the second.
    Float(FloatStep, Type, u32, u32),
}

/// Arithmetic on floats, or a conversion to or from one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum FloatStep {
    Add,
    Sub,
    Mul,
    Div,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    Cast(Type),
}

/// An integer's value, or a float's place in the order of its type: both zeros are 0, and NaNs lie beyond the
/// infinities.
#[inline]
pub fn rank(ty: Type, bits: u64) -> i128 {
    if !ty.is_float() {
        return ty.integer(bits);
    }
    let magnitude = bits & ty.mask() >> 1;
    if magnitude == bits { magnitude.into() } else { -i128::from(magnitude) }
}

/// The bits of the value whose [`rank`] is nearest.
fn of_rank(ty: Type, rank: i128) -> u64 {
    if !ty.is_float() {
        return ty.wrap(rank.clamp(ty.min(), ty.max()));
    }
    let magnitude = rank.unsigned_abs().min((ty.mask() >> 1).into()) as u64;
    magnitude | u64::from(rank < 0) << (ty.bits() - 1)
}

impl FloatStep {
    /// The result's type, given the operands'.
    pub fn result(self, ty: Type) -> Type {
        if let FloatStep::Cast(to) = self { to } else { ty }
    }

    fn eval(self, ty: Type, a: i128, b: i128) -> i128 {
        let (a, b) = (of_rank(ty, a), of_rank(ty, b));
        let bits = match self {
            FloatStep::Add => eval::binary(BinaryOp::Add, ty, a, b),
            FloatStep::Sub => eval::binary(BinaryOp::Sub, ty, a, b),
            FloatStep::Mul => eval::binary(BinaryOp::Mul, ty, a, b),
            FloatStep::Div => eval::binary(BinaryOp::Div, ty, a, b),
            FloatStep::Floor => eval::unary(UnaryOp::Floor, ty, a),
            FloatStep::Ceil => eval::unary(UnaryOp::Ceil, ty, a),
            FloatStep::Trunc => eval::unary(UnaryOp::Trunc, ty, a),
            FloatStep::RoundEven => eval::unary(UnaryOp::RoundEven, ty, a),
            FloatStep::Cast(to) => eval::cast(ty, to, a),
        };
        rank(self.result(ty), bits)
    }
}

/// The symbol of a variant's entry point, such as `sum_f32_8_v0`. Profilers show it, and every assembler takes it.
pub fn entry_name(kernel: &str, variant: usize) -> String {
    let words = kernel.trim_start_matches("r#").split(|c: char| !c.is_ascii_alphanumeric());
    let mut name: String = words.filter(|word| !word.is_empty()).flat_map(|word| [word, "_"]).collect();
    name.truncate(200);
    let prefix = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "kernel_" };
    format!("{prefix}{name}v{variant}")
}

impl Term {
    /// The term's value, given those of earlier terms and the bits of arguments.
    #[inline]
    pub fn eval(self, term: impl Fn(u32) -> i128, argument: impl Fn(u32, Type) -> u64) -> Option<i128> {
        match self {
            Term::Const(number) => Some(number),
            Term::Argument { offset, ty } => Some(rank(ty, argument(offset, ty))),
            Term::Add(a, b) => term(a).checked_add(term(b)),
            Term::Sub(a, b) => term(a).checked_sub(term(b)),
            Term::Mul(a, b) => term(a).checked_mul(term(b)),
            Term::Div(a, b) => Some(term(a).div_euclid(term(b).max(1))),
            Term::Min(a, b) => Some(term(a).min(term(b))),
            Term::Max(a, b) => Some(term(a).max(term(b))),
            Term::Float(step, ty, a, b) => Some(step.eval(ty, term(a), term(b))),
        }
    }
}

/// The bits of the `ty` at a byte offset in an argument block.
#[inline]
pub fn argument(block: &[u8], offset: u32, ty: Type) -> u64 {
    let bytes = &block[offset as usize..][..ty.bytes() as usize];
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

impl Precondition {
    /// Appends a term, and gives its position.
    pub fn push(&mut self, term: Term) -> u32 {
        self.terms.push(term);
        self.terms.len() as u32 - 1
    }

    /// Adds that `term` is from `least` to `most`.
    pub fn require_within(&mut self, term: Term, least: i128, most: i128) {
        let [least, term, most] = [Term::Const(least), term, Term::Const(most)].map(|term| self.push(term));
        self.at_most.extend([(least, term), (term, most)]);
    }

    /// Adds that `term` is a multiple of `unit`.
    pub fn require_multiple(&mut self, term: Term, unit: u32) {
        let (term, unit) = (self.push(term), self.push(Term::Const(unit.into())));
        let units = self.push(Term::Div(term, unit));
        let rounded_down = self.push(Term::Mul(units, unit));
        self.at_most.push((term, rounded_down));
    }

    /// Whether it holds for an argument block with its workgroup counts, addresses and lengths filled in.
    pub fn holds(&self, block: &[u8]) -> bool {
        let mut values: Vec<i128> = Vec::with_capacity(self.terms.len());
        for term in &self.terms {
            match term.eval(|earlier| values[earlier as usize], |offset, ty| argument(block, offset, ty)) {
                Some(value) => values.push(value),
                None => return false,
            }
        }
        self.at_most.iter().all(|&(a, b)| values[a as usize] <= values[b as usize])
    }
}

impl Launch {
    /// The blocks that run a grid of `workgroup_count` workgroups.
    pub fn blocks(&self, workgroup_count: [u64; 3]) -> [u64; 3] {
        [0, 1, 2].map(|axis| workgroup_count[axis].div_ceil(self.workgroups[axis].into()))
    }
}

impl LaunchPlan {
    /// The best variant for an argument block, with its position.
    ///
    /// Only the last variant is ever chosen for a grid past the hardware's limits, and its blocks are
    /// workgroups.
    pub fn choose(&self, block: &[u8]) -> (usize, &Launch) {
        let mut variants = self.variants.iter().enumerate();
        variants.find(|(_, launch)| launch.precondition.holds(block)).expect("the last variant always fits")
    }

    /// The compact form that kernels embed.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("a plan has no part that postcard cannot write")
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<LaunchPlan, DecodeError> {
        postcard::from_bytes(bytes).map_err(|error| DecodeError::Malformed(error.to_string()))
    }
}
