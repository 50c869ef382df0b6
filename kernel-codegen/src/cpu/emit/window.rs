//! Loads and stores down a column, as when each work-item has a row of its own.
//!
//! If the next columns will be wanted too, a square is transposed into a *window*, which later loads find by a
//! run-time test. Stores collect in one until they no longer continue it. So a wrong guess about what is wanted costs only time.

use kernel_ir::BinaryOp::{Add, Div, Mul, Rem};
use kernel_ir::{Address, Inst, ResourceId, Type};
use rustc_hash::FxHashMap;

use super::Emitter;
use super::drift::Motion;
use super::memory::Access;
use super::neighbours::{Key, Run};
use super::records::MOST_WORDS;
use super::shape::{Affine, Scalar, Shape};
use super::writer::{Text, emit};
use crate::passes::Optimisation;

/// The size of the runtime's `Window`, at most.
const WINDOW_BYTES: u32 = 67 * 64;
/// The most windows of a stretch. More would crowd the first-level cache.
const MOST_WINDOWS: usize = 16;
/// With fewer lanes than this, only a loop along even rows gains by a window.
const WIDE: u32 = 16;
/// The fewest loads that pay for a transposition.
const FEWEST_USES: u64 = 4;

/// The windows of the stretch that is being written.
#[derive(Default)]
pub struct Windows {
    /// How often the stretch names each resource, and whether it writes it.
    accesses: FxHashMap<ResourceId, (u32, bool)>,
    /// By the size of a cell as well, and by the vector in flight unless the rows of the workgroup share it.
    pointers: FxHashMap<(Key, u32, Option<usize>), Text>,
    /// What must run ahead of the stretch, and after it.
    pub setup: String,
    pub ending: String,
}

impl Windows {
    pub fn of(insts: &[Inst]) -> Windows {
        let mut accesses = FxHashMap::<ResourceId, (u32, bool)>::default();
        let mut note = |inst: &Inst| {
            if let Some(at) = inst.op.address() {
                let (count, is_written) = accesses.entry(at.resource).or_default();
                (*count, *is_written) = (*count + 1, *is_written || inst.op.written().is_some());
            }
        };
        insts.iter().for_each(|inst| inst.walk(&mut note));
        Windows { accesses, ..Windows::default() }
    }
}

impl Emitter<'_> {
    /// The bits that a load gives, if they are best taken from a window.
    pub(super) fn load_column(&mut self, access: &Access, at: Address, copy: usize) -> Option<String> {
        if self.width == 1
            || access.place.racy
            || self.is_private(at)
            || self.windows.accesses.get(&at.resource)?.1
        {
            return None;
        }
        if matches!(&access.index, Shape::Vector(index) if index.guess.is_none()) {
            return self.load_next_column(access, at, copy);
        }
        let cell = access.ty.bytes();
        let run = self.survey.neighbours.run_of(at, self.width / cell.div_ceil(4))?;
        let arguments = self.find_window(access, at, &run, copy)?;
        self.applied.push(Optimisation::ColumnTransposed);
        Some(format!("Window::{}column({arguments},{})", if cell == 8 { "wide_" } else { "" }, run.behind))
    }

    /// Writes a store as one into a window, if that is best and nothing could see the delay.
    pub(super) fn store_column(
        &mut self,
        access: &Access,
        at: Address,
        value: &Shape,
        copy: usize,
    ) -> Option<()> {
        if self.windows.accesses.get(&at.resource)?.0 > 1 || self.survey.coordinates || access.ty.bytes() > 4
        {
            return None;
        }
        let run = Run { key: (at.resource, at.index, 0), behind: 0, loads: 1 };
        let arguments = self.find_window(access, at, &run, copy)?;
        self.applied.push(Optimisation::ColumnStored);
        emit!(self, "Window::put({arguments},{},{});", self.bits(value, access.ty), self.mask(&access.mask));
        Some(())
    }

    /// The window and the rows of an access, if enough others will use that window.
    fn find_window(&mut self, access: &Access, at: Address, run: &Run, copy: usize) -> Option<String> {
        let (Shape::Affine(index), cell, width) = (&access.index, access.ty.bytes(), self.width) else {
            return None;
        };
        let stride = row_stride(index, cell).filter(|_| !self.is_private(at))?;
        let len = self.cells(access)?;
        let is_store = self.windows.accesses[&at.resource].1;
        let mut rounds = |motion| match self.drift(at.index, motion, copy).constant {
            Some(step @ 1..) if step == 1 || !is_store => (u64::from(width / cell.div_ceil(4)) / step).max(1),
            _ => 1,
        };
        let (in_loop, down_rows) = (rounds(Motion::InnerLoop), rounds(Motion::Rows));
        let [row, height, _] = self.kernel.workgroup;
        let is_square = width >= WIDE && self.wave.is_none() && row.is_multiple_of(width) && row <= 4 * width;
        let down_rows = if is_square && self.inner_loops == 0 { down_rows.min(height.into()) } else { 1 };
        if run.loads * in_loop.max(down_rows) < FEWEST_USES {
            return None;
        }
        if down_rows > 1 && self.strip.is_some() {
            self.cost.needs_square = true;
            return None;
        }

        let base = format!("{} as *const {}", access.place.pointer, access.ty.unsigned());
        let stored = is_store.then_some(&*base);
        let window = if down_rows == 1 {
            self.count_transposed(copy, true);
            self.window((run.key, cell, Some(copy)), 1, stored)?.to_string()
        } else {
            // Each vector of a row has its own.
            self.count_transposed(0, true);
            let windows = self.window((run.key, cell, None), row / width, stored)?;
            let Shape::Affine(items) = self.items[copy].index.clone() else { return None };
            let first = self.scalar_with(Add, Type::U64, &items.base, items.offsets[0]);
            let vector = self.scalar_with(Div, Type::U64, &first, width);
            let slot = self.scalar_with(Rem, Type::U64, &vector, row / width);
            format!("{windows}.add({} as usize)", self.scalar_with(Mul, Type::U64, &slot, WINDOW_BYTES).text)
        };
        let first = self.scalar_with(Add, Type::U64, &index.base, index.offsets[0]);
        Some(format!(
            "{window}.cast(),Rows{{base:{base},len:{len},first:{},stride:{}}}",
            first.text, stride.text
        ))
    }

    /// The bits that a load gives where each work-item walks on from a place of its own, as along a chain of probes.
    fn load_next_column(&mut self, access: &Access, at: Address, copy: usize) -> Option<String> {
        let cell = access.ty.bytes();
        if self.width < WIDE
            || cell > 4
            || access.place.buffer_bytes.is_none()
            || self.cold
            || self.drift(at.index, Motion::InnerLoop, copy).constant != Some(1)
        {
            return None;
        }
        let window = self.window(((at.resource, at.index, i128::MIN), cell, Some(copy)), 1, None)?;
        self.applied.push(Optimisation::RunTransposed);
        self.count_transposed(copy, false);
        Some(format!(
            "Window::next_column({window}.cast(),{} as *const {},{},{},{})",
            access.place.pointer,
            access.ty.unsigned(),
            self.cells(access)?,
            self.vector(&access.index, Type::U64, Type::U64),
            self.mask(&access.mask)
        ))
    }

    /// The address of `count` windows, unless there are too many. They may collect what is `stored` at a pointer.
    fn window(&mut self, key: (Key, u32, Option<usize>), count: u32, stored: Option<&str>) -> Option<Text> {
        if !self.windows.pointers.contains_key(&key) && self.windows.pointers.len() < MOST_WINDOWS {
            let pointer = self.allocate((count * WINDOW_BYTES).into(), 0).pointer;
            for number in 0..count {
                let window = format!("{pointer}.add({}).cast()", number * WINDOW_BYTES);
                self.windows.setup += &format!("Window::clear({window});");
                self.windows.ending.extend(stored.map(|base| format!("Window::flush({window},{base});")));
            }
            self.windows.pointers.insert(key, pointer);
        }
        self.windows.pointers.get(&key).cloned()
    }
}

/// The distance from each lane to the next, unless it is uneven or so short that shuffles serve.
fn row_stride(index: &Affine, cell: u32) -> Option<Scalar> {
    let Some((stride, rows)) = &index.rows else {
        let stride = index
            .stride()
            .filter(|stride| stride * i64::from(cell.min(4)) > 4 * MOST_WORDS || cell == 8 && *stride > 3)?;
        return Some(Scalar::int(Type::U64, stride));
    };
    let (low, high) = index.extent();
    (low == high && (0..).zip(rows.iter()).all(|(lane, &row)| lane == row)).then(|| stride.clone())
}
