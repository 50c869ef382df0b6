//! Plain kernels over a grid of cells, as most users write them. Few others are simple enough to have their work-items
//! moved between lanes, or their checks all settled.

use fastrand::Rng;

use super::{Generator, Kind, Ty};

/// A workgroup's size and the number of workgroups.
pub(super) fn shape(rng: &mut Rng) -> ([usize; 3], [usize; 3]) {
    let [x, y] = [[16, 4], [8, 8], [32, 2], [4, 16], [6, 5], [32, 1], [12, 4]][rng.usize(..7)];
    ([x, y, 1], [rng.usize(1..5), rng.usize(1..6), 1])
}

/// The sizes of the grid that the parameters `w` and `h` give, and the type of its cells.
#[derive(Clone, Copy)]
struct Grid {
    width: u64,
    height: u64,
    ty: Ty,
}

impl Generator {
    pub(super) fn grid_kernel(&mut self) {
        let [width, height] = [0, 1].map(|axis| {
            let items = (self.workgroup[axis] * self.workgroup_count[axis]) as u64;
            let size = if self.rng.bool() { items } else { self.rng.u64(items.div_ceil(2)..=items) };
            self.parameter(["w", "h"][axis], Kind::Value, Ty::USIZE, "usize", 1, size.to_le_bytes().into());
            size
        });
        let (grid, margin) = (Grid { width, height, ty: self.ty() }, self.rng.u64(..2));
        self.line("let (x, y) = (global_id().x, global_id().y);");
        self.line(format!(
            "if x < {margin} || y < {margin} || x + {margin} >= w || y + {margin} >= h {{ return; }}"
        ));
        let (cell, first) =
            (self.pick(&["y * w + x", "y * w + x", "x * h + y"]), grid.ty.literal(&mut self.rng));
        self.line(format!("let (cell, mut total) = ({cell}, {first});"));
        for _ in 0..self.rng.usize(1..3) {
            match self.rng.u8(..12) {
                0..4 => self.stencil(grid, margin),
                4..7 => self.row_loop(grid),
                7 => self.column_loop(grid),
                8 => self.gather(grid),
                9 => self.sparse_row(grid),
                10 => self.local_table(grid),
                _ => self.count_smaller(grid),
            }
        }
        let out = self.walked_buffer(Kind::Output, grid.ty, width * height - 1);
        self.line(format!("{out}[cell] = total;"));
    }

    /// A statement that makes `value` count towards the result.
    fn add(&mut self, ty: Ty, value: &str) -> String {
        format!("total = total * {} + {value};", ty.literal(&mut self.rng))
    }

    fn stencil(&mut self, Grid { width, height, ty }: Grid, margin: u64) {
        let (input, edges) = (self.walked_buffer(Kind::Input, ty, width * height - 1), self.rng.u8(..4));
        for (dx, dy) in [-1, 0, 1].into_iter().flat_map(|dy| [-1, 0, 1].map(|dx| (dx, dy))) {
            let (u, v) = (format!("(x as i32 + {dx})"), format!("(y as i32 + {dy})"));
            let value = match edges {
                _ if dx != 0 && self.rng.bool() => continue,
                0 if margin > 0 => format!("{input}[(y * w + x + w * {} + {}) - w - 1]", dy + 1, dx + 1),
                1 => format!("{input}[(y + h + {} - 1) % h * w + (x + w + {} - 1) % w]", dy + 1, dx + 1),
                2 => format!(
                    "if {u} >= 0 && {v} >= 0 && {u} < w as i32 && {v} < h as i32 {{ {input}[({v} * w as i32 + {u}) as usize] }} else {{ total }}"
                ),
                _ => format!(
                    "{input}[{v}.max(0).min(h as i32 - 1) as usize * w + {u}.max(0).min(w as i32 - 1) as usize]"
                ),
            };
            let statement = self.add(ty, &format!("({value})"));
            self.line(statement);
        }
    }

    /// A new parameter for the rounds of a loop, often a multiple of four.
    fn rounds(&mut self) -> (String, u64) {
        let (name, count) = (self.name("m"), self.pick(&[0, 1, 3, 4, 8, 9, 12, 20, 22]));
        self.parameter(&name, Kind::Value, Ty::USIZE, "usize", 1, u64::to_le_bytes(count).into());
        (name, count)
    }

    fn row_loop(&mut self, Grid { width, height, ty }: Grid) {
        let (m, count) = self.rounds();
        let (row, rows) = self.pick(&[("x", width), ("y", height), ("cell", width * height)]);
        let input = self.walked_buffer(Kind::Input, ty, (rows * count).max(1) - 1);
        let value = format!("{input}[{row} * {m} + k]");
        let mut body = self.add(ty, &value);
        if let Some(cells) = self.pick(&[None, Some(1), Some(count)]) {
            let out = self.walked_buffer(Kind::Output, ty, (width * height * cells).max(1) - 1);
            let index = if cells == count { format!("cell * {m} + k") } else { "cell".into() };
            body += &format!(" {out}[{index}] {} total;", self.pick(&["+=", "+=", "="]));
        }
        let range = self.pick(&["0..$", "0..$", "1..$", "(0..$).rev()", "x % 3..$"]).replace('$', &m);
        self.line(format!("for k in {range} {{ {body} }}"));
    }

    /// A walk down a column, which may stop early.
    fn column_loop(&mut self, Grid { width, ty, .. }: Grid) {
        let ((m, count), k) = (self.rounds(), self.name("k"));
        let [flags, input] =
            [Ty::U32, ty].map(|ty| self.walked_buffer(Kind::Input, ty, (width * count).max(1) - 1));
        let exits = ["", "if $ & 7 == 0 { break; }", "if $ > 1 << 31 { break; } if $ & 15 == 1 { return; }"];
        let exit = self.pick(&exits).replace('$', &format!("{flags}[{k} * w + x]"));
        let (test, body) = (
            self.pick(&["", "&& $ & 3 != 3"]).replace('$', &format!("{flags}[{k} * w + x]")),
            self.add(ty, &format!("{input}[{k} * w + x]")),
        );
        self.line(format!("let mut {k} = 0usize; while {k} < {m} {test} {{ {exit} {body} {k} += 1; }}"));
        if self.rng.bool() {
            let statement = self.add(ty, &super::types::convert(&k, Ty::USIZE, ty));
            self.line(statement);
        }
    }

    fn gather(&mut self, Grid { width, height, ty }: Grid) {
        let ((m, count), places) =
            (self.rounds(), self.walked_buffer(Kind::Input, Ty::U32, width * height - 1));
        let table = self.walked_buffer(Kind::Input, ty, count + 5000);
        let statement = self.add(ty, &format!("{table}[{places}[cell] as usize % 5001 + {m}]"));
        self.line(statement);
    }

    /// A loop between loaded bounds, which counts in 32 bits.
    fn sparse_row(&mut self, Grid { width, height, ty }: Grid) {
        let (bounds, input) = (
            self.walked_buffer(Kind::Input, Ty::U32, width * height - 1),
            self.walked_buffer(Kind::Input, ty, 29),
        );
        let body = self.add(ty, &format!("{input}[k as usize]"));
        self.line(format!("for k in {bounds}[cell] & 15..{bounds}[cell] % 31 {{ {body} }}"));
    }

    /// A short local array whose indices are loaded.
    fn local_table(&mut self, Grid { width, ty, .. }: Grid) {
        let ((m, count), table, len) = (self.rounds(), self.name("v"), self.pick(&[5, 8, 16]));
        let keys = self.walked_buffer(Kind::Input, Ty::U32, width * (count + 1) - 1);
        let [early, last] = ["k", &m].map(|row| format!("{table}[{keys}[{row} * w + x] as usize % {len}]"));
        let (step, statement) = (ty.literal(&mut self.rng), self.add(ty, &last));
        self.line(format!(
            "let mut {table} = [total; {len}]; for k in 0..{m} {{ {early} += {step}; }} {statement}"
        ));
    }

    /// An index that a loop counts up.
    fn count_smaller(&mut self, Grid { width, ty, .. }: Grid) {
        let (rank, keys) = (self.name("v"), self.walked_buffer(Kind::Input, Ty::U32, width.max(60) - 1));
        let input = self.walked_buffer(Kind::Input, ty, width + 59);
        let statement = self.add(ty, &format!("{input}[x + {rank}]"));
        self.line(format!("let mut {rank} = 0usize; for k in 0..60 {{ if {keys}[k] < {keys}[x] {{ {rank} += 1; }} }} {statement}"));
    }
}
