//! Barriers and collectives, once everyone who takes part has arrived.

use super::arithmetic::combine;
use super::schedule::Machine;
use super::{Error, Wave};
use crate::{GroupOperation, Inst, Op, Value, WAVE_SIZE, eval};

const LANES: usize = WAVE_SIZE as usize;

impl Machine<'_> {
    /// Runs `inst` for one wave or for all waves of a workgroup.
    pub(super) fn meet(&mut self, waves: &mut [Wave], shared: &mut [u8], inst: &Inst) -> Result<(), Error> {
        let gather = |value: Value| -> Vec<u64> {
            waves
                .iter()
                .flat_map(|wave| &wave.lanes(value)[..wave.present.count_ones() as usize])
                .copied()
                .collect()
        };
        let results = match inst.op {
            Op::Collective { operation, combine: operator, value, .. } => {
                let ty = self.kernel.ty(value);
                let operator = Operator {
                    apply: &|a, b| combine(operator, ty, a, b),
                    identity: eval::identity(operator, ty),
                };
                operator.collective(operation, gather(value), gather)
            }
            Op::Broadcast { value, from, .. } => {
                let (values, mut sources) = (gather(value), Vec::new());
                for wave in waves.iter() {
                    for_lanes!(lane in wave.alive => sources.push(wave.lanes(from)[lane]));
                }
                sources.dedup();
                match sources[..] {
                    [source] if source < values.len() as u64 => vec![values[source as usize]; values.len()],
                    _ => {
                        return Err(self.invalid(
                            waves[0].work_item(0),
                            inst,
                            "a broadcast has no single source",
                        ));
                    }
                }
            }
            Op::Shuffle { value, lane } => {
                let values = gather(value);
                gather(lane)
                    .iter()
                    .zip(&values)
                    .map(|(&lane, own)| *values.get(lane as usize).unwrap_or(own))
                    .collect()
            }
            Op::Bulk(_) => return self.bulk(waves, shared, inst),
            Op::Ballot(condition) => vec![waves[0].holds(condition).into(); LANES],
            Op::MatchAny(key) => {
                let keys = gather(key);
                keys.iter().map(|key| lanes_with(&keys, *key).map(|lane| 1 << lane).sum()).collect()
            }
            _ => {
                self.report_synchronisation(&waves[0], inst);
                return Ok(());
            }
        };
        for (wave, results) in waves.iter_mut().zip(results.chunks(LANES)) {
            // The lanes that a short wave lacks repeat its first, so that a uniform result looks uniform.
            let mut lanes = [results[0]; LANES];
            lanes[..results.len()].copy_from_slice(results);
            wave.values[inst.result().index()] = lanes;
            self.report_values(wave, inst, &inst.results);
        }
        Ok(())
    }
}

fn lanes_with(keys: &[u64], key: u64) -> impl Iterator<Item = usize> {
    (0..keys.len()).filter(move |&lane| keys[lane] == key)
}

/// A combining operator on one type. Its methods follow the orders that [`GroupOperation`] states.
struct Operator<'a> {
    apply: &'a dyn Fn(u64, u64) -> u64,
    identity: u64,
}

impl Operator<'_> {
    fn collective(
        &self,
        operation: GroupOperation,
        mut values: Vec<u64>,
        gather: impl Fn(Value) -> Vec<u64>,
    ) -> Vec<u64> {
        match operation {
            GroupOperation::Reduce => self.reduce(&mut values),
            GroupOperation::ClusteredReduce(size) => {
                values.chunks_mut(size as usize).for_each(|cluster| self.reduce(cluster));
            }
            GroupOperation::InclusiveScan => self.scan(&mut values),
            GroupOperation::ExclusiveScan => {
                self.scan(&mut values);
                values.rotate_right(1);
                values[0] = self.identity;
            }
            GroupOperation::PartitionedReduce(key) => return self.partitioned(&values, &gather(key), LANES),
            GroupOperation::PartitionedInclusiveScan(key) => {
                return self.partitioned(&values, &gather(key), 1);
            }
            GroupOperation::PartitionedExclusiveScan(key) => {
                return self.partitioned(&values, &gather(key), 0);
            }
        }
        values
    }

    fn reduce(&self, values: &mut [u64]) {
        let mut step = values.len().next_power_of_two() / 2;
        while step > 0 {
            for i in 0..step.min(values.len() - step) {
                values[i] = (self.apply)(values[i], values[i + step]);
            }
            step /= 2;
        }
        values.fill(values[0]);
    }

    fn scan(&self, values: &mut [u64]) {
        let mut prefix = None;
        for wave in values.chunks_mut(LANES) {
            for step in [1, 2, 4, 8, 16] {
                for i in (step..wave.len()).rev() {
                    wave[i] = (self.apply)(wave[i - step], wave[i]);
                }
            }
            if let Some(prefix) = prefix {
                wave.iter_mut().for_each(|value| *value = (self.apply)(prefix, *value));
            }
            prefix = wave.last().copied();
        }
    }

    /// For each lane, combines the lanes below `lane + reach` that have its key.
    fn partitioned(&self, values: &[u64], keys: &[u64], reach: usize) -> Vec<u64> {
        let result = |lane: usize| {
            let members = lanes_with(keys, keys[lane]).filter(|&member| member < lane + reach);
            members.map(|member| values[member]).reduce(self.apply).unwrap_or(self.identity)
        };
        (0..values.len()).map(result).collect()
    }
}
