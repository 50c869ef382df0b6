//! Gives equal values one number. Words are compared as polynomials, so `(y + 1) * w - w` is `y * w`.

use kernel_ir::{Inst, Kernel, Op, Type, Value};
use rustc_hash::FxHashMap;

/// Past these sizes a word is only equal to the same op on the same operands.
const MOST_TERMS: usize = 12;
const HIGHEST_DEGREE: usize = 3;

/// Equal numbers stand for equal bits.
pub(crate) type Number = u32;

/// Products of atoms, in order, each with a factor other than 0. It is taken modulo 2^32.
type Polynomial = Vec<(Vec<u32>, u32)>;

#[derive(Default)]
pub(crate) struct Numbering {
    polynomials: Vec<Polynomial>,
    numbers: FxHashMap<Polynomial, Number>,
    /// By an op on numbers, and the types of its result and its first operand.
    atoms: FxHashMap<(Op, Type, Option<Type>), u32>,
    /// How many atoms there are, those that equal nothing else included.
    count: u32,
}

impl Numbering {
    /// The number of each value, where `shifted`, which has no operands, gives `by` more than it does.
    ///
    /// Values from different calls can be compared, but a value that a loop carries is new in each.
    pub fn of_values(&mut self, kernel: &Kernel, shifted: &Op, by: u32) -> Vec<Option<Number>> {
        let mut numbers = vec![None; kernel.types.len()];
        kernel.body.walk(&mut |inst| {
            let is_fixed =
                |op: &Op| op.as_load().is_some_and(|at| !kernel.resource(at.resource).is_writable());
            if inst.op.is_pure() || is_fixed(&inst.op) {
                let mut number = self.of_result(kernel, inst, &mut numbers);
                if inst.op == *shifted && by != 0 {
                    let sum = [self.polynomials[number as usize].clone(), vec![(Vec::new(), by)]].concat();
                    number = self.intern(sum).expect("it has two terms");
                }
                numbers[inst.result().index()] = Some(number);
            }
        });
        numbers
    }

    fn of_result(&mut self, kernel: &Kernel, inst: &Inst, numbers: &mut [Option<Number>]) -> Number {
        let (mut op, ty, mut first) = (inst.op.clone(), kernel.ty(inst.result()), None);
        op.for_each_operand_mut(|operand| {
            first.get_or_insert(kernel.ty(*operand));
            *operand = Value(*numbers[operand.index()].get_or_insert_with(|| self.new_atom()));
        });
        let is_word = |ty| matches!(ty, Type::U32 | Type::I32);
        if is_word(ty)
            && first.is_none_or(is_word)
            && let Some(number) = self.expand(&op).and_then(|terms| self.intern(terms))
        {
            return number;
        }
        let key = (op, ty, first);
        if let Some(&known) = self.atoms.get(&key) {
            return known;
        }
        let number = self.new_atom();
        self.atoms.insert(key, number);
        number
    }

    fn new_atom(&mut self) -> Number {
        self.count += 1;
        self.intern(vec![(vec![self.count], 1)]).expect("it has one term")
    }

    /// The terms of an op on the numbers of words, in any order.
    fn expand(&self, op: &Op) -> Option<Polynomial> {
        let terms = |number: Value| self.polynomials[number.index()].iter();
        let times =
            |a, factor: u32| terms(a).map(move |(atoms, own)| (atoms.clone(), own.wrapping_mul(factor)));
        Some(match *op {
            Op::Const(bits) => vec![(Vec::new(), bits as u32)],
            Op::Cast(a) => times(a, 1).collect(),
            Op::Add(a, b) => times(a, 1).chain(times(b, 1)).collect(),
            Op::Sub(a, b) => times(a, 1).chain(times(b, u32::MAX)).collect(),
            Op::Shl(a, b) => match self.polynomials[b.index()][..] {
                [(ref atoms, amount)] if atoms.is_empty() => times(a, 1 << (amount % 32)).collect(),
                _ => return None,
            },
            Op::Mul(a, b) => terms(a)
                .flat_map(|(left, factor)| {
                    times(b, *factor).map(move |(right, both)| ([&left[..], &right].concat(), both))
                })
                .collect(),
            _ => return None,
        })
    }

    /// The number of a sum of terms, unless it is too large.
    fn intern(&mut self, mut terms: Polynomial) -> Option<Number> {
        terms.iter_mut().for_each(|(atoms, _)| atoms.sort_unstable());
        terms.sort_unstable();
        terms.dedup_by(|next, kept| {
            kept.1 = kept.1.wrapping_add(if next.0 == kept.0 { next.1 } else { 0 });
            next.0 == kept.0
        });
        terms.retain(|&(_, factor)| factor != 0);
        if terms.len() > MOST_TERMS || terms.iter().any(|(atoms, _)| atoms.len() > HIGHEST_DEGREE) {
            return None;
        }
        Some(*self.numbers.entry(terms).or_insert_with_key(|terms| {
            self.polynomials.push(terms.clone());
            self.polynomials.len() as Number - 1
        }))
    }
}
