//! Indices, in the patterns that optimisers treat specially.

use super::types::convert;
use super::{Generator, Level, Ty};

/// A `usize` expression and a bound on its value.
#[derive(Clone, PartialEq)]
pub(super) struct Index {
    pub text: String,
    pub max: u64,
}

impl Index {
    pub fn new(text: impl Into<String>, max: u64) -> Index {
        Index { text: text.into(), max }
    }

    /// `self * factor + other`.
    pub fn scaled_plus(&self, factor: u64, other: &Index) -> Index {
        let text = match factor {
            1 => format!("({} + {})", self.text, other.text),
            _ => format!("({} * {factor} + {})", self.text, other.text),
        };
        Index::new(text, self.max.saturating_mul(factor).saturating_add(other.max))
    }

    fn xor(&self, mask: u64) -> Index {
        let bits = (self.max | mask).leading_zeros();
        Index::new(format!("({} ^ {mask})", self.text), u64::MAX.checked_shr(bits).unwrap_or(0))
    }

    fn reversed(&self) -> Index {
        Index::new(format!("({} - {})", self.max, self.text), self.max)
    }
}

fn constant(value: u64) -> Index {
    Index::new(format!("{value}usize"), value)
}

impl Generator {
    pub(super) fn index(&mut self, level: Level, depth: u32) -> Index {
        if depth == 0 || self.one_in(4) {
            return self.simple_index(level);
        }
        let inner = self.index(level, depth - 1);
        let (a, max) = (&inner.text, inner.max);
        let small = self.pick(&[1, 1, 2, 2, 3, 4, 5, 8, 16, 17, 32]);
        match self.rng.u8(..22) {
            0 | 1 => inner.scaled_plus(1, &constant(small)),
            2..5 => inner.scaled_plus(1, &self.simple_index(level)),
            5 | 6 => inner.scaled_plus(small, &self.simple_index(level)),
            7 => Index::new(format!("({a} * {small})"), max.saturating_mul(small)),
            8 => inner.xor(small),
            9 => inner.reversed(),
            10 => Index::new(format!("({a} / {small})"), max / small),
            11 => Index::new(format!("({a} % {small})"), small - 1),
            12 => Index::new(format!("({a} & !{})", small - 1), max),
            13 => Index::new(format!("{a}.saturating_sub({small})"), max),
            14 => Index::new(format!("{a}.wrapping_sub({small})"), u64::MAX),
            15 => {
                let last = self.rng.u64(..=max.min(1000));
                Index::new(format!("(({a} as isize - {small}).clamp(0, {last}) as usize)"), last)
            }
            16 => {
                let len = max.min(1000) + 1;
                Index::new(format!("(({a} + {small}) % {len})"), len - 1)
            }
            // These wrap round in the middle of a vector.
            17 => Index::new(format!("(({a} as u8).wrapping_add({}) as usize)", self.rng.u8(200..)), 255),
            18 => Index::new(format!("(({a} as u32).wrapping_sub({small}) as usize)"), u32::MAX.into()),
            19 => {
                let (condition, other) = (self.condition(level, 0), self.simple_index(level));
                Index::new(
                    format!("(if {condition} {{ {a} }} else {{ {} }})", other.text),
                    max.max(other.max),
                )
            }
            _ => {
                let ty = self.ty();
                let value = convert(&self.expression(ty, level, 0), ty, Ty::USIZE);
                let mask = self.pick(&[3, 31, 255, u64::MAX]);
                Index::new(if mask == u64::MAX { value } else { format!("({value} & {mask})") }, mask)
            }
        }
    }

    fn simple_index(&mut self, level: Level) -> Index {
        let variables = &self.function.variables;
        let wanted = if self.rng.u8(..4) == 0 { Level::Uniform } else { level };
        let found = Self::find(&mut self.rng, variables, |v| v.max.is_some() && v.level == wanted)
            .or_else(|| Self::find(&mut self.rng, variables, |v| v.max.is_some() && v.level <= level))
            .and_then(|position| Some(Index::new(&variables[position].name, variables[position].max?)));
        match found {
            _ if self.in_kernel() && self.one_in(if level == Level::Wave { 2 } else { 4 }) => {
                self.position_call(level)
            }
            Some(variable) if !self.one_in(8) => variable,
            _ => constant(self.rng.u64(..9)),
        }
    }

    fn position_call(&mut self, level: Level) -> Index {
        let axis = self.pick(&[0, 0, 1, 1, 2]);
        let (size, count) = (self.workgroup[axis] as u64, self.workgroup_count[axis] as u64);
        let along = |function: &str, max| Index::new(format!("{function}().{}", ["x", "y", "z"][axis]), max);
        let last_wave = (self.volume() - 1) / 32;
        match (level, self.rng.u8(..6)) {
            (Level::Varying, _) if self.is_placeless => along("global_id", size * count - 1),
            _ if self.is_placeless => along("workgroup_count", count),
            (Level::Varying, 0 | 1) => along("local_id", size - 1),
            (Level::Varying, 2 | 3) => along("global_id", size * count - 1),
            (Level::Varying, 4) => Index::new("lane_id()", self.volume().min(32) - 1),
            (Level::Wave, 0 | 1) => Index::new("(local_index() / 32)", last_wave),
            (Level::Wave | Level::Varying, _) => Index::new("wave_id()", last_wave),
            (Level::Uniform, 0..3) => along("workgroup_id", count - 1),
            (Level::Uniform, 3) => along("workgroup_count", count),
            (Level::Uniform, _) => Index::new("workgroup_index()", self.workgroups() - 1),
        }
    }

    /// An index below `len`.
    pub(super) fn index_below(&mut self, len: u64, level: Level, depth: u32) -> Index {
        let index = self.index(level, depth);
        let text = match self.rng.u8(..3) {
            _ if index.max < len => return index,
            0 => format!("{}.min({})", index.text, len - 1),
            1 if len.is_power_of_two() => format!("({} & {})", index.text, len - 1),
            _ => format!("({} % {len})", index.text),
        };
        Index::new(text, len - 1)
    }

    /// A function of `id` that gives each of its values an index of its own, below `len`.
    pub(super) fn one_to_one(&mut self, id: &Index, len: u64) -> Index {
        let (a, count, small) = (&id.text, id.max + 1, self.pick(&[1, 2, 3, 4, 16, 32]));
        let mapped = match self.rng.u8(..12) {
            _ if self.options.racy && self.one_in(4) => Index::new(format!("({a} / 2)"), id.max),
            0 => id.scaled_plus(1, &constant(small)),
            1 => id.scaled_plus(small, &constant(small / 2)),
            2 => id.reversed(),
            3 => id.xor(small),
            4 => Index::new(format!("(({a} + {small}) % {count})"), id.max),
            5 => {
                let rows = count.div_ceil(small);
                Index::new(format!("({a} % {small} * {rows} + {a} / {small})"), small * rows - 1)
            }
            6 if !count.is_multiple_of(7) => Index::new(format!("({a} * 7 % {count})"), id.max),
            _ => id.clone(),
        };
        if mapped.max < len { mapped } else { id.clone() }
    }
}
