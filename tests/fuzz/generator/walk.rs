//! Tight loops along a buffer, whose checks get hoisted and whose rounds get batched and unrolled.

use super::index::Index;
use super::{Generator, Kind, Level, Ty};

impl Generator {
    pub(super) fn walk(&mut self) {
        let (total, k, ty) = (self.name("v"), self.name("k"), self.ty());
        let (level, longest) = (self.level(), self.pick(&[6, 20, 40]));
        let rounds = match self.rng.u8(..3) {
            0 => Index::new(format!("{longest}usize"), longest),
            1 => self.index_below(longest, level, 1),
            _ => self.index_below(longest, Level::Uniform, 1),
        };
        let start = self.index_below(200, Level::Varying, 2);
        let counter = Index::new(&k, rounds.max.saturating_sub(1));
        let source = match self.rng.u8(..6) {
            0 => start.scaled_plus(rounds.max, &counter),
            4 | 5 => {
                let (pitch, row) = (
                    self.pitch(rounds.max),
                    Index::new("global_id().x", (self.workgroup[0] * self.workgroup_count[0]) as u64 - 1),
                );
                Index::new(format!("{} * {} + {k}", row.text, pitch.text), row.max * pitch.max + counter.max)
            }
            1 => counter.scaled_plus(self.pick(&[2, 33, 64]), &start),
            _ => start.scaled_plus(1, &counter),
        };
        let input = self.walked_buffer(Kind::Input, ty, source.max);
        let mut body =
            format!("{total} = {total} * {} + {input}[{}];", ty.literal(&mut self.rng), source.text);
        if self.one_in(2) {
            let mut own = Index::new("i", self.work_items() - 1).scaled_plus(rounds.max, &counter);
            if self.rng.bool() {
                let pitch = self.pitch(rounds.max);
                own = Index::new(
                    format!("i * {} + {k}", pitch.text),
                    (self.work_items() - 1) * pitch.max + counter.max,
                );
            }
            body += &format!(" {}[{}] = {total};", self.walked_buffer(Kind::Output, ty, own.max), own.text);
        }
        if self.one_in(5) {
            body += &format!(" if {total} > {} {{ break; }}", ty.literal(&mut self.rng));
        }
        let (end, step, first) = (rounds.text, self.pick(&[1, 1, 1, 2, 3]), self.value(ty, Level::Varying));
        self.line(format!("let mut {total} = {first};"));
        let repetition = match self.rng.u8(..6) {
            0 | 1 => format!("let mut {k} = 0usize; while {k} < {end} {{ {body} {k} += {step}; }}"),
            2 => format!("for {k} in (0..{end}).rev() {{ {body} }}"),
            3 => format!("for {k} in (few..{end}).step_by({step}) {{ {body} }}"),
            _ => format!("for {k} in 0..{end} {{ {body} }}"),
        };
        self.line(repetition);
        self.declare(&total, ty, Level::Varying, true);
    }

    /// A grid-stride loop.
    pub(super) fn strided_walk(&mut self) {
        let (k, width) = (self.name("k"), (self.workgroup[0] * self.workgroup_count[0]) as u64);
        let end = self.rng.u64(1..4 * width);
        let input = self.walked_buffer(Kind::Input, Ty::U32, end - 1);
        self.line(format!(
            "for {k} in (global_id().x..{end}).step_by(width) {{ sum = sum * 3 + {input}[{k}]; }}"
        ));
    }

    /// A new buffer that ends at the index `last`, or sooner if the kernel may fault.
    pub(super) fn walked_buffer(&mut self, kind: Kind, ty: Ty, last: u64) -> String {
        let (name, len) = (self.name("run"), self.shortened(last + 1));
        let bytes = ty.random_bytes(&mut self.rng, len as usize);
        self.parameter(&name, kind, ty, ty.name, 1, bytes);
        name
    }
}
