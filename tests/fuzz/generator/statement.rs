//! Blocks, and the statements that do not branch.

use super::memory::Mode;
use super::{Generator, Level, Ty};

/// How deep blocks nest, at most.
const MAX_DEPTH: usize = 5;

impl Generator {
    pub(super) fn statement(&mut self) {
        self.function.budget = self.function.budget.saturating_sub(1);
        let may_nest = self.function.depth < MAX_DEPTH && self.function.budget > 0;
        let may_cooperate = !self.is_solitary && self.function.control < Level::Varying;
        match self.rng.u8(..32) {
            0..4 if may_nest => self.branch(),
            4..8 if may_nest => self.repetition(),
            8..11 if self.exit() => {}
            11..20 if may_cooperate => self.cooperation(),
            20 => self.aggregate(),
            21 if self.may_fault => {
                let (a, b) = (self.condition(Level::Varying, 0), self.condition(Level::Varying, 0));
                self.line(format!("assert!({a} || {b}, \"sum is {{}}\", sum);"));
            }
            24..27 if self.in_kernel() && self.function.frames.is_empty() && self.signature.len() < 20 => {
                match self.rng.u8(..13) {
                    4 => self.strided_walk(),
                    5 => self.butterfly(),
                    6 => self.scattered_record(),
                    0 => self.transposed_read(),
                    1 if may_cooperate && self.function.control == Level::Uniform => self.transposed_tile(),
                    2 => self.probe(),
                    3 => self.ragged_row(),
                    _ => self.walk(),
                }
            }
            22 | 23 => self.binding(),
            _ if self.one_in(3) && self.assignment() => {}
            _ if self.one_in(4) => self.binding(),
            _ => self.memory_statement(),
        }
    }

    /// Writes a few statements in a scope of their own under `control`, between what `first` and `last` write.
    pub(super) fn block(
        &mut self,
        control: Level,
        first: impl FnOnce(&mut Self),
        last: impl FnOnce(&mut Self),
    ) {
        let (outer, modes) = (self.function.control, self.modes());
        let (variables, arrays) = (self.function.variables.len(), self.function.arrays.len());
        self.function.control = control.max(outer);
        first(self);
        for _ in 0..self.rng.usize(1..4).min(self.function.budget.max(1)) {
            self.statement();
        }
        self.fold_unread(variables);
        self.restore_modes(modes);
        last(self);
        self.function.variables.truncate(variables);
        self.function.arrays.truncate(arrays);
        self.function.control = outer;
    }

    /// Makes the variables from the `first` on count towards the result, if nothing else has.
    pub(super) fn fold_unread(&mut self, first: usize) {
        let variables = self.function.variables[first..].iter().filter(|variable| variable.is_unread);
        let words: Vec<_> = variables.map(|variable| word(&variable.name, variable.ty)).collect();
        words.iter().for_each(|word| self.line(format!("sum = sum * 31 + {word};")));
    }

    pub(super) fn binding(&mut self) {
        let (name, level) = (self.name("v"), self.level());
        if self.one_in(4) {
            let index = self.index(level, 2);
            self.line(format!("let {name} = {};", index.text));
            return self.declare_index(&name, level, index.max);
        }
        let ty = if self.one_in(8) { Ty::BOOL } else { self.ty() };
        let (value, is_mutable) = (self.value(ty, level), self.rng.bool());
        self.line(format!("let {}{name} = {value};", if is_mutable { "mut " } else { "" }));
        self.declare(&name, ty, level, is_mutable);
    }

    /// A local array, tuple, struct or `Option`.
    fn aggregate(&mut self) {
        let (name, ty, level) = (self.name("v"), self.ty(), self.level());
        match self.rng.u8(..5) {
            0 | 1 => {
                let len = self.pick(&[2, 3, 4, 9]);
                let elements = if len > 3 { format!("$; {len}") } else { vec!["$"; len].join(", ") };
                let value = self.fill(&elements, ty, level, 1);
                self.line(format!("let mut {name} = [{value}];"));
                self.declare_array(&name, ty, len as u64, Mode::Private, Level::Varying);
                self.declare(&format!("{name}[{}]", len - 1), ty, Level::Varying, true);
            }
            2 => {
                let template = format!("let {name} = if ? {{ Some($) }} else {{ None }};");
                let binding = self.fill(&template, ty, level, 2);
                self.line(binding);
                let otherwise = ty.literal(&mut self.rng);
                self.declare(&format!("{name}.unwrap_or({otherwise})"), ty, level, false);
            }
            // The fields have levels of their own.
            choice => {
                let (other, other_level) = (self.ty(), self.level());
                let (a, b) = (self.value(ty, level), self.value(other, other_level));
                let (value, fields) = if choice == 3 {
                    (format!("({a}, {b})"), ["0", "1"])
                } else {
                    let pair = name.to_uppercase();
                    self.items
                        .push(format!("#[device]\nstruct {pair} {{ a: {}, b: {} }}", ty.name, other.name));
                    (format!("{pair} {{ a: {a}, b: {b} }}"), ["a", "b"])
                };
                self.line(format!("let mut {name} = {value};"));
                self.declare(&format!("{name}.{}", fields[0]), ty, level, true);
                self.declare(&format!("{name}.{}", fields[1]), other, other_level, true);
            }
        }
    }

    /// Assigns to a variable, if there is one that control allows.
    pub(super) fn assignment(&mut self) -> bool {
        let (variables, control) = (&self.function.variables, self.function.control);
        let Some(position) = Self::find(&mut self.rng, variables, |v| v.is_mutable && v.level >= control)
        else {
            return false;
        };
        let target = variables[position].clone();
        let by_helper = if self.one_in(3) { self.call_to_update(&target) } else { None };
        let statement = by_helper.unwrap_or_else(|| {
            format!(
                "{} {} {};",
                target.name,
                self.assignment_operator(target.ty),
                self.value(target.ty, target.level)
            )
        });
        self.line(statement);
        true
    }

    pub(super) fn assignment_operator(&mut self, ty: Ty) -> &'static str {
        match ty {
            Ty::BOOL => self.pick(&["=", "^=", "|="]),
            _ if ty.is_integer() => self.pick(&["=", "=", "+=", "+=", "-=", "^=", "*="]),
            _ => self.pick(&["=", "=", "+=", "*="]),
        }
    }
}

/// A `u32` that depends on every bit of a value, but for those of a NaN.
fn word(value: &str, ty: Ty) -> String {
    let is_float = ty.ir.is_float() || ty.ir.is_half();
    let bits = if is_float {
        format!("(if {value}.is_nan() {{ 1 }} else {{ {value}.to_bits() }})")
    } else {
        value.into()
    };
    if ty.bytes() == 8 {
        format!("(({bits} as u64 ^ ({bits} as u64 >> 32)) as u32)")
    } else {
        format!("({bits} as u32)")
    }
}
