//! Tiles, boxes and pipelines. A copy is made as soon as it starts; the checker knows when it may be read.

use super::arithmetic::combine;
use super::memory::Request;
use super::schedule::Machine;
use super::{Error, Lanes, Wave};
use crate::{Address, BoxShape, Bulk, BulkKind, Factor, Inst, Product, Tile, Type, Value, WAVE_SIZE, eval};

const LANES: usize = WAVE_SIZE as usize;

/// Where a lane's cell is in a tile, row after row. No device has this order, so a kernel that assumes one of
/// theirs goes wrong here too.
fn position(cell: usize, lane: usize) -> usize {
    cell * LANES + (LANES - 1 - lane)
}

/// One wave's part of a bulk op.
struct Part<'a, 'k, 'w> {
    machine: &'a mut Machine<'k>,
    wave: &'a mut Wave<'w>,
    shared: &'a mut [u8],
    inst: &'a Inst,
}

impl Machine<'_> {
    /// Runs a bulk op for a wave, or for all waves of a workgroup.
    pub(super) fn bulk(&mut self, waves: &mut [Wave], shared: &mut [u8], inst: &Inst) -> Result<(), Error> {
        use BulkKind::*;
        let bulk = inst.op.as_bulk().expect("the caller looked");
        let orders = matches!(bulk.kind, Arrive | Await | PushStage { .. } | AwaitStage { .. });
        if orders || bulk.kind.barrier().is_some() {
            self.report_synchronisation(&waves[0], inst);
        }
        for wave in waves.iter_mut().filter(|wave| wave.active != 0) {
            Part { machine: self, wave, shared, inst }.run(bulk)?;
            self.report_values(wave, inst, &inst.results);
        }
        if matches!(bulk.kind, StoreTile(_) | LoadBox(_) | StoreBox(_)) {
            self.report_synchronisation(&waves[0], inst);
        }
        Ok(())
    }
}

impl Part<'_, '_, '_> {
    fn run(&mut self, Bulk { kind, places, operands }: &Bulk) -> Result<(), Error> {
        use BulkKind::*;
        match *kind {
            CellPosition(Tile { columns, .. }) => {
                let (cells, columns) = (*self.wave.lanes(operands[0]), columns as usize);
                let at = |lane: usize| position(cells[lane] as u32 as usize, lane);
                self.give(0, |lane| (at(lane) / columns) as u64);
                self.give(1, |lane| (at(lane) % columns) as u64);
            }
            LoadTile(tile) => {
                let cells =
                    self.read(places[1], tile.ty, &self.window(places[1], &tile.shape(), operands)?)?;
                self.write_tile(places[0], tile, |at| cells[at])?;
            }
            StoreTile(tile) => {
                let (indices, cells) =
                    (self.window(places[1], &tile.shape(), operands)?, self.tile(places[0], tile)?);
                self.write(places[1], tile.ty, &indices, &cells)?;
            }
            ReduceRows(tile, op) => {
                let cells = self.tile(places[0], tile)?;
                let total = |row: &[u64]| row[1..].iter().fold(row[0], |a, &b| combine(op, tile.ty, a, b));
                let totals: Vec<u64> = cells.chunks(tile.columns as usize).map(total).collect();
                self.give(0, |lane| totals[lane % totals.len()]);
            }
            SpreadRows(tile) => {
                let rows = *self.wave.lanes(operands[0]);
                self.write_tile(places[0], tile, |at| rows[at / tile.columns as usize])?;
            }
            Multiply(product) => self.multiply(product, places)?,
            LoadBox(ref shape) | StartBox(ref shape) => self.copy(places, 0, shape, operands, false)?,
            StoreBox(ref shape) => self.copy(places, 0, shape, operands, true)?,
            PushStage { depth, ref shape } => {
                let slot = self.agreed(operands[0])? % u64::from(depth);
                self.copy(places, slot * u64::from(shape.cells()), shape, &operands[2..], false)?;
            }
            StageSlot { depth } => {
                let released = *self.wave.lanes(operands[0]);
                self.give(0, |lane| released[lane] % u64::from(depth));
            }
            Cluster(_) | Together(_) | Arrive | Await | AwaitStage { .. } | ReleaseStage => {}
            Native(_) => return Err(self.invalid("only a back end has this op")),
        }
        Ok(())
    }

    fn invalid(&self, rule: &str) -> Error {
        self.machine.invalid(self.wave.first_active(), self.inst, rule)
    }

    fn give(&mut self, result: usize, of: impl FnMut(usize) -> u64) {
        self.wave.values[self.inst.results[result].index()] = std::array::from_fn(of);
    }

    /// The bits that all lanes have.
    fn agreed(&self, value: Value) -> Result<u64, Error> {
        let lanes = self.wave.lanes(value);
        let first = lanes[self.wave.active.trailing_zeros() as usize];
        for_lanes!(lane in self.wave.active => if lanes[lane] != first {
            return Err(self.invalid("the lanes disagree on an operand"));
        });
        Ok(first)
    }

    /// The index of each cell of a window that is inside its tensor.
    fn window(
        &self,
        place: Address,
        shape: &BoxShape,
        operands: &[Value],
    ) -> Result<Vec<Option<u64>>, Error> {
        let mut indices = vec![Some(self.agreed(place.index)?)];
        for (&size, axis) in shape.sizes.iter().zip(operands.chunks(3)) {
            let (origin, extent, stride) =
                (self.agreed(axis[0])?, self.agreed(axis[1])?, self.agreed(axis[2])?);
            let along = |outer: Option<u64>| {
                (0..size.into()).map(move |step| {
                    let at = Some(origin.wrapping_add(step)).filter(|&at| at < extent)?;
                    Some(outer?.wrapping_add(at.wrapping_mul(stride)))
                })
            };
            indices = indices.into_iter().flat_map(along).collect();
        }
        Ok(indices)
    }

    /// The indices of `count` cells in a row, from `skipped` cells past a place.
    fn dense(&self, place: Address, skipped: u64, count: u32) -> Result<Vec<Option<u64>>, Error> {
        let first = self.agreed(place.index)?.wrapping_add(skipped);
        Ok((0..count.into()).map(|cell| Some(first.wrapping_add(cell))).collect())
    }

    /// Reads or writes cells, each by the lane that would hold it in a tile. Gives what they held.
    fn transfer(
        &mut self,
        place: Address,
        ty: Type,
        indices: &[Option<u64>],
        values: Option<&[u64]>,
    ) -> Result<Vec<u64>, Error> {
        let (active, mut found) = (self.wave.active, vec![0; indices.len()]);
        let width = self.wave.present.count_ones() as usize;
        for (round, run) in indices.chunks(width).enumerate() {
            let (mut request, mut operand) = (Lanes::default(), Lanes::default());
            self.wave.active = 0;
            for (step, index) in run.iter().enumerate() {
                let lane = width - 1 - step;
                self.wave.active |= u32::from(index.is_some()) << lane & active;
                request[lane] = index.unwrap_or(0);
                operand[lane] = values.map_or(0, |values| values[round * width + step]);
            }
            if self.wave.active != 0 {
                let (resource, operand) = (place.resource, values.map(|_| &operand));
                let request = Request { resource, ty, indices: &request, operand };
                let before = self.machine.access_cells(self.wave, self.shared, self.inst, request)?;
                (0..run.len()).for_each(|step| found[round * width + step] = before[width - 1 - step]);
            }
        }
        self.wave.active = active;
        Ok(found)
    }

    fn read(&mut self, place: Address, ty: Type, indices: &[Option<u64>]) -> Result<Vec<u64>, Error> {
        self.transfer(place, ty, indices, None)
    }

    fn write(
        &mut self,
        place: Address,
        ty: Type,
        indices: &[Option<u64>],
        values: &[u64],
    ) -> Result<(), Error> {
        self.transfer(place, ty, indices, Some(values)).map(drop)
    }

    /// The index, in its lane's own array, of each cell of a tile.
    fn own_indices(&self, place: Address, tile: Tile) -> Result<Vec<Option<u64>>, Error> {
        Ok(self.dense(place, 0, tile.cells())?.into_iter().flat_map(|index| [index; LANES]).collect())
    }

    /// A tile's cells, row after row.
    fn tile(&mut self, place: Address, tile: Tile) -> Result<Vec<u64>, Error> {
        self.read(place, tile.ty, &self.own_indices(place, tile)?)
    }

    fn write_tile(&mut self, place: Address, tile: Tile, cell: impl Fn(usize) -> u64) -> Result<(), Error> {
        let indices = self.own_indices(place, tile)?;
        self.write(place, tile.ty, &indices, &Vec::from_iter((0..indices.len()).map(cell)))
    }

    /// Copies this wave's share of a box, which is `skipped` cells past its place.
    fn copy(
        &mut self,
        places: &[Address],
        skipped: u64,
        shape: &BoxShape,
        window: &[Value],
        stores: bool,
    ) -> Result<(), Error> {
        let (dense, strided) =
            (self.dense(places[0], skipped, shape.cells())?, self.window(places[1], shape, window)?);
        let share = dense.len().div_ceil(self.machine.kernel.wave_count() as usize);
        let sides = [dense, strided]
            .map(|all| Vec::from_iter(all.into_iter().skip(share * self.wave.id as usize).take(share)));
        let [to, from] = if stores { [1, 0] } else { [0, 1] };
        let values = self.read(places[from], shape.ty, &sides[from])?;
        self.write(places[to], shape.ty, &sides[to], &values)
    }

    fn multiply(&mut self, product: Product, places: &[Address]) -> Result<(), Error> {
        let (Product { sum, factor, depth, .. }, [left, right]) = (product, product.factors());
        let wave = self.wave.id;
        let mut numbers = |place, tile: Tile, kind, band: u32| -> Result<Vec<f32>, Error> {
            let count = tile.rows * tile.columns;
            let cells = match kind {
                Factor::Tile => self.tile(place, tile)?,
                _ => self.read(place, factor, &self.dense(place, u64::from(band * count), count)?)?,
            };
            Ok(cells
                .into_iter()
                .map(|bits| f32::from_bits(eval::cast(factor, Type::F32, bits) as u32))
                .collect())
        };
        let (left, right) =
            (numbers(places[1], left, product.left, wave)?, numbers(places[2], right, product.right, 0)?);
        let (columns, depth) = (sum.columns as usize, depth as usize);
        let (down, across) = if product.right == Factor::Columns { (1, depth) } else { (columns, 1) };
        let before = self.tile(places[0], sum)?;
        self.write_tile(places[0], sum, |at| {
            let (row, column) = (&left[at / columns * depth..], &right[at % columns * across..]);
            let (mut float, mut integer, mut k) = (f32::from_bits(before[at] as u32), before[at] as i32, 0);
            while k < depth {
                let term = row[k] * column[k * down];
                (float, integer, k) = (float + term, integer.wrapping_add(term as i32), k + 1);
            }
            if sum.ty == Type::F32 { float.to_bits().into() } else { u64::from(integer as u32) }
        })
    }
}
