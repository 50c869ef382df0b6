//! Register allocation: a linear scan over each bank's bundles.
//!
//! A bundle has one place for its whole life. If that is a spill slot, each access goes through a few
//! registers that are then set aside at the top of the bank.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use kernel_gcn::GcnTarget;

use super::descriptor::user_sgprs;
use super::liveness::Liveness;
use super::mir::{Arg, Bank, CELLS, Function, Inst, Kind, Reg, SRC, physical};

/// The registers that one instruction's spilled operands can need, in each bank.
const SPILL_TEMPORARIES: u32 = 16;
/// Likewise for a WMMA.
const MATRIX_TEMPORARIES: u32 = 4 * CELLS as u32;
/// The lanes of scratch memory that hold scalar slots. The mask of each is a literal on every target.
pub const SCRATCH_LANES: u32 = 16;

/// Where the spilled registers went.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spills {
    pub scalar_slots: u32,
    pub vector_slots: u32,
    /// The first of the vector registers whose lanes are scalar slots.
    pub lane_registers: u32,
    /// How many slots those hold. The rest lie in scratch memory, and pass through the next register.
    pub lane_slots: u32,
    /// Where the vector slots start in scratch memory. The scalar ones follow.
    pub scratch_offset: u32,
    /// A scalar register that is free for the offsets of slots. A lane mask's worth after it is free too.
    pub spare: u32,
}

/// Replaces every virtual register, for a workgroup of `threads`. Keeps every instruction, and adds only
/// [`Kind::Spill`]s.
pub fn allocate(function: &mut Function, threads: u32, is_cramped: bool) -> Spills {
    let target = function.target;
    let liveness = Liveness::of(function);
    let mut places = vec![0; function.virtuals.len()];

    let spare = match target {
        _ if is_cramped => 24 + SPILL_TEMPORARIES,
        // Any more would lower the occupancy.
        GcnTarget::Gfx942 => 92,
        _ => 104,
    };
    let first_id = user_sgprs(target);
    let ids = if target == GcnTarget::Gfx1201 { 0..0 } else { first_id..first_id + 3 };
    let scalars = Scan {
        function,
        liveness: &liveness,
        bank: Bank::Scalar,
        fixed: [0..2, ids],
        base: 0,
        temporaries: SPILL_TEMPORARIES,
    };
    let scalar_slots = scalars.run(spare, &mut places);

    let (available, lanes) = (vgpr_limit(target, threads), target.wave_size());
    let lane_slots = scalar_slots.min(lanes * if is_cramped { 1 } else { available / 4 });
    let scratch_rows = (scalar_slots - lane_slots).div_ceil(SCRATCH_LANES);
    let fixed = function.fixed_vgprs + lane_slots.div_ceil(lanes) + u32::from(scratch_rows > 0);
    let temporaries =
        if function.has_matrices && target.is_rdna() { MATRIX_TEMPORARIES } else { SPILL_TEMPORARIES };
    let limit = if is_cramped { (fixed + 4 + temporaries).next_multiple_of(2) } else { available };
    let vectors =
        Scan { bank: Bank::Vector, fixed: [0..fixed, 0..0], base: physical::VGPR, temporaries, ..scalars };
    let vector_slots = vectors.run(limit, &mut places);

    for index in 0..places.len() {
        places[index] = places[liveness.leader(index)];
    }
    rewrite(function, &places, [spare - SPILL_TEMPORARIES, physical::VGPR + limit - temporaries]);
    let (lane_registers, scratch_offset) = (function.fixed_vgprs, function.private_bytes.next_multiple_of(4));
    function.private_bytes = scratch_offset + 4 * (vector_slots + scratch_rows);
    Spills { scalar_slots, vector_slots, lane_registers, lane_slots, scratch_offset, spare }
}

/// The most vector registers that let a whole workgroup onto the four SIMDs that it may use.
fn vgpr_limit(target: GcnTarget, threads: u32) -> u32 {
    let waves = threads.div_ceil(target.wave_size()).div_ceil(4);
    (1..=32).rev().map(|blocks| 8 * blocks).find(|&vgprs| target.waves_per_simd(vgprs) >= waves).unwrap_or(8)
}

struct Scan<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    bank: Bank,
    /// The registers that are never free.
    fixed: [std::ops::Range<u32>; 2],
    /// The physical number of the bank's first register.
    base: u32,
    /// How many registers are set aside if anything spills.
    temporaries: u32,
}

impl Scan<'_> {
    /// Places the bank's bundles in `count` registers, and gives the number of slots that it also took.
    fn run(&self, count: u32, places: &mut [u32]) -> u32 {
        let bundles = &self.liveness.bundles;
        let mut order: Vec<u64> = Vec::new();
        for (index, reg) in self.function.virtuals.iter().enumerate() {
            if bundles[index].end > 0 && reg.bank as u8 == self.bank as u8 {
                order.push(u64::from(bundles[index].start) << 32 | index as u64);
            }
        }
        order.sort();
        if self.assign(&order, count, places, false).is_empty() {
            return 0;
        }
        let mut spilled = self.assign(&order, count - self.temporaries, places, true);
        spilled.sort_by_key(|&index| bundles[index].start);
        self.assign_slots(&spilled, places)
    }

    /// Gives the bundles that got no register. Stops at the first unless it `may_spill`.
    fn assign(&self, order: &[u64], count: u32, places: &mut [u32], may_spill: bool) -> Vec<usize> {
        let mut file = File { busy_until: vec![0; count as usize], owners: vec![usize::MAX; count as usize] };
        for number in self.fixed.iter().cloned().flatten() {
            file.busy_until[number as usize] = u32::MAX;
        }
        // gfx1201 has to wait when it rewrites a pair that a vector instruction has ever read. So such values
        // go round the upper registers, which cost no occupancy there, and the others keep to the lower ones.
        let rotates = self.bank == Bank::Scalar && self.function.target == GcnTarget::Gfx1201;
        let (upper, mut next) = (32, 32);
        let mut spilled = Vec::new();
        for &key in order {
            let index = key as u32 as usize;
            let (bundle, width) = (self.liveness.bundles[index], self.width(index));
            let step = self.alignment(width);
            let number_of = |reg: Reg| {
                (places[self.liveness.leader(reg.index())] + u32::from(reg.offset)).wrapping_sub(self.base)
                    as usize
            };
            let mut found = bundle
                .hint
                .map(number_of)
                .filter(|&number| width == 1 && file.is_free(number, 1, bundle.start));
            if let (None, Some(partner), 1) = (found, bundle.partner, width) {
                found = file.find(!number_of(partner) & 1, 2, width, bundle.start);
            } else if rotates && bundle.feeds_valu {
                let step = step.max(2);
                found = file.find(usize::next_multiple_of(next, step), step, width, bundle.start);
                found = found.or_else(|| file.find(upper, step, width, bundle.start));
                next = found.map_or(upper, |number| number + width);
            }
            found = found.or_else(|| file.find(0, step, width, bundle.start));
            if found.is_none() && may_spill {
                found = self.evict(&mut file, index, &mut spilled);
            }
            match found {
                Some(number) => {
                    places[index] = self.base + number as u32;
                    for at in number..number + width {
                        (file.busy_until[at], file.owners[at]) = (bundle.end, index);
                    }
                }
                None if may_spill => spilled.push(index),
                None => return vec![index],
            }
        }
        spilled
    }

    fn width(&self, index: usize) -> usize {
        self.function.virtuals[index].width.into()
    }

    fn alignment(&self, width: usize) -> usize {
        width.next_power_of_two().min(if matches!(self.bank, Bank::Scalar) { 4 } else { 2 })
    }

    /// Frees the registers that cost least to spill, if they cost less than bundle `index`.
    fn evict(&self, file: &mut File, index: usize, spilled: &mut Vec<usize>) -> Option<usize> {
        let (bundles, width) = (&self.liveness.bundles, self.width(index));
        let now = bundles[index].start;
        let cost = |index: usize| bundles[index].weight as f32 / (bundles[index].end - now + 1) as f32;
        let (mut best, mut least, mut number) = (None, cost(index), 0);
        while number + width <= file.owners.len() {
            let (mut total, mut at) = (0.0, number);
            while at < number + width {
                total += match file.busy_until[at] {
                    u32::MAX => f32::INFINITY,
                    end if end >= now => cost(file.owners[at]),
                    _ => 0.0,
                };
                at += 1;
            }
            if total < least {
                (best, least) = (Some(number), total);
            }
            number += self.alignment(width);
        }
        for at in best?..best? + width {
            if file.busy_until[at] >= now {
                let owner = file.owners[at];
                spilled.push(owner);
                for part in
                    at.saturating_sub(self.width(owner))..(at + self.width(owner)).min(file.owners.len())
                {
                    if file.owners[part] == owner {
                        file.busy_until[part] = 0;
                    }
                }
            }
        }
        best
    }

    /// Gives slots to bundles in the order of their starts, and returns how many it took.
    fn assign_slots(&self, spilled: &[usize], places: &mut [u32]) -> u32 {
        let mut by_width: [BinaryHeap<Reverse<(u32, u32)>>; 17] = Default::default();
        let mut count = 0;
        for &index in spilled {
            let (bundle, width) = (self.liveness.bundles[index], self.width(index));
            let taken = &mut by_width[width];
            let slot = match taken.peek() {
                Some(&Reverse((end, slot))) if end < bundle.start => {
                    taken.pop();
                    slot
                }
                _ => {
                    count += width as u32;
                    count - width as u32
                }
            };
            taken.push(Reverse((bundle.end, slot)));
            places[index] = physical::SLOT + slot;
        }
        count
    }
}

/// Each register's last occupant, and the position where that ends.
struct File {
    busy_until: Vec<u32>,
    owners: Vec<usize>,
}

impl File {
    #[inline(always)]
    fn is_free(&self, number: usize, width: usize, now: u32) -> bool {
        let busy_until = self.busy_until.as_slice();
        let mut at = number;
        while at < busy_until.len() && at < number + width && busy_until[at] < now {
            at += 1;
        }
        at == number + width
    }

    fn find(&self, from: usize, step: usize, width: usize, now: u32) -> Option<usize> {
        let mut number = from;
        while number < self.busy_until.len() {
            if self.is_free(number, width, now) {
                return Some(number);
            }
            number += step;
        }
        None
    }
}

/// Puts `places` into the code. `temporaries` has the first spill temporary of each bank.
fn rewrite(function: &mut Function, places: &[u32], temporaries: [u32; 2]) {
    let mut any_slot = false;
    for inst in &mut function.code {
        for arg in &mut inst.args {
            if let Arg::Reg(reg) = arg
                && reg.is_virtual()
            {
                (reg.id, reg.offset) = (places[reg.index()] + u32::from(reg.offset), 0);
                any_slot |= reg.id >= physical::SLOT;
            }
        }
    }
    if any_slot {
        for inst in std::mem::take(&mut function.code) {
            through_temporaries(inst, temporaries, &mut function.code);
        }
    }
}

fn through_temporaries(mut inst: Inst, mut next: [u32; 2], code: &mut Vec<Inst>) {
    let is_idle_copy = inst.kind == Kind::Copy && inst.args[0] == inst.args[SRC];
    if is_idle_copy || matches!(inst.kind, Kind::Join | Kind::Undefined) {
        return code.push(inst);
    }
    let (reads_dst, mut stores) = (inst.reads_dst(), Vec::new());
    let original = inst.args;
    for (at, &arg) in original.iter().enumerate() {
        let Arg::Reg(slot @ Reg { id: physical::SLOT.., .. }) = arg else { continue };
        // Two reads of one scalar register take one place on the constant bus, so they stay one.
        if let Some(twin) = (SRC..at).find(|&twin| original[twin] == arg) {
            inst.args[at] = inst.args[twin];
            continue;
        }
        let next = &mut next[slot.bank as usize];
        let temporary = Reg { id: next.next_multiple_of(slot.width.min(2).into()), ..slot };
        *next = temporary.id + u32::from(slot.width);
        inst.args[at] = temporary.into();
        if at >= SRC || at == 0 && reads_dst {
            code.push(Inst::define(Kind::Spill, temporary, arg));
        }
        if at < SRC {
            stores.push(Inst::define(Kind::Spill, slot, temporary.into()));
        }
    }
    code.push(inst);
    code.extend(stores);
}
