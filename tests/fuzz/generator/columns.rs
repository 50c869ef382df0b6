//! Reads that cut across the lanes: columns of a tile, chains of probes, ragged rows, partners and records.

use super::index::Index;
use super::{Generator, Kind, Level, Ty};

impl Generator {
    /// A transposed read of a buffer, whose rows are a run-time distance apart.
    pub(super) fn transposed_read(&mut self) {
        let (name, ty) = (self.name("v"), self.ty());
        let [x, y] = [0, 1].map(|axis| (self.workgroup[axis] * self.workgroup_count[axis] - 1) as u64);
        let pitch = self.pitch(y + 1);
        let input = self.walked_buffer(Kind::Input, ty, x * pitch.max + y);
        self.line(format!("let {name} = {input}[global_id().x * {} + global_id().y];", pitch.text));
        self.declare(&name, ty, Level::Varying, false);
    }

    /// Writes a shared tile by rows and reads it by columns, or the other way round.
    pub(super) fn transposed_tile(&mut self) {
        let (name, tile, ty) = (self.name("v"), self.name("tile"), self.ty());
        let side = self.workgroup[0].max(self.workgroup[1] * self.workgroup[2]);
        let pitch = side + self.rng.usize(..2);
        if !self.allocate(&tile, &format!("[[{}; {pitch}]; {side}]", ty.name), side * pitch * ty.bytes()) {
            return;
        }
        let (row, value) =
            ("local_id().z * workgroup_size().y + local_id().y", self.value(ty, Level::Varying));
        let mut places = [format!("{tile}[{row}][local_id().x]"), format!("{tile}[local_id().x][{row}]")];
        self.rng.shuffle(&mut places);
        self.line(format!("{} = {value};", places[0]));
        self.barrier();
        self.line(format!("let {name} = {};", places[1]));
        self.declare(&name, ty, Level::Varying, false);
    }

    /// A search from a place of the work-item's own, which wraps round the end of a table.
    pub(super) fn probe(&mut self) {
        let (slot, tries, ty) = (self.name("v"), self.name("k"), self.ty_where(Ty::is_integer));
        let (len, home) = (self.pick(&[32, 64, 256]), self.index(Level::Varying, 2));
        let (table, most) = (self.walked_buffer(Kind::Input, ty, len - 1), self.pick(&[3, 20, 40]));
        self.line(format!(
            "let (mut {slot}, mut {tries}) = (({} * 29 + sum as usize) & {}, 0u32);",
            home.text,
            len - 1
        ));
        let (rarity, wrap) = (
            self.pick(&[1, 7, 31]),
            if self.rng.bool() { format!("& {}", len - 1) } else { format!("% {len}") },
        );
        self.line(format!(
            "while {table}[{slot}] & {rarity} != 0 && {tries} < {most} {{ {slot} = ({slot} + 1) {wrap}; {tries} += 1; }}"
        ));
        self.declare(&slot, Ty::USIZE, Level::Varying, false);
    }

    /// A walk along a row of a loaded length, which stores where the data says so.
    pub(super) fn ragged_row(&mut self) {
        let (k, longest, last) = (self.name("k"), self.pick(&[3, 7]), self.work_items() - 1);
        let lengths = self.walked_buffer(Kind::Input, Ty::U32, last);
        let keys = self.walked_buffer(Kind::Input, Ty::U32, last * longest + longest);
        let (flags, ty) = (self.walked_buffer(Kind::Input, Ty::U32, 63), self.ty());
        let (marks, mark) =
            (self.walked_buffer(Kind::Output, ty, last * longest + longest), ty.literal(&mut self.rng));
        let row = format!("i * {longest}..i * {longest} + ({lengths}[i] & {longest}) as usize");
        self.line(format!("for {k} in {row} {{ if {flags}[({keys}[{k}] & 63) as usize] & 1 == 0 {{ {marks}[{k}] = {mark}; }} }}"));
    }

    /// A read from the partner at a run-time distance.
    pub(super) fn butterfly(&mut self) {
        let (name, ty, least) = (self.name("v"), self.ty(), self.rng.u64(..30));
        let (distance, width) = (self.pitch(least), (self.workgroup[0] * self.workgroup_count[0]) as u64);
        let input = self.walked_buffer(Kind::Input, ty, (width - 1) | 31);
        self.line(format!("let {name} = {input}[global_id().x ^ {}];", distance.text));
        self.declare(&name, ty, Level::Varying, false);
    }

    /// Reads of neighbouring words at a loaded place.
    pub(super) fn scattered_record(&mut self) {
        let (place, fields, records) = (self.name("v"), self.rng.u64(2..7), self.pick(&[1, 8, 64]));
        let places = self.walked_buffer(Kind::Input, Ty::U32, self.work_items() - 1);
        let words = self.walked_buffer(Kind::Input, Ty::U32, records * fields - 1);
        self.line(format!("let {place} = {places}[i] as usize % {records} * {fields};"));
        for field in self.rng.u64(..2)..fields {
            self.line(format!("sum = sum * 5 + {words}[{place} + {field}];"));
        }
    }

    /// A new parameter that is `least` or a little more.
    pub(super) fn pitch(&mut self, least: u64) -> Index {
        let (name, value) = (self.name("pitch"), least + self.rng.u64(..3));
        self.parameter(&name, Kind::Value, Ty::USIZE, "usize", 1, value.to_le_bytes().into());
        Index::new(name, value)
    }
}
