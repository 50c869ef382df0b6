//! Finds data races: pairs of conflicting accesses to one cell that nothing orders.

use std::ops::ControlFlow;

use kernel_ir::interpreter::{Access, Wave};
use kernel_ir::{
    AddrSpace, Atomic, AtomicScope, BulkKind, Inst, Kernel, Level, Op, ResourceId, SpanId, Type, WAVE_SIZE,
    for_lanes,
};
use rustc_hash::FxHashMap;

use super::copies::InFlight;
use super::order::Order;
use super::shadow::{Cell, Kind, Shadow, Stamp};

/// The most distinct races that one launch reports.
const MAX_RACES: usize = 5;
/// How many more accesses of waves are checked after the first race, in search of others.
const GRACE_ACCESSES: u32 = 20_000;

/// Two accesses that race, in the order in which they ran.
pub(super) struct Collision {
    pub resource: ResourceId,
    /// The cell's offset in bytes.
    pub offset: u64,
    pub parties: [Party; 2],
    /// Whether the first is an asynchronous copy that nobody had waited for.
    pub is_early: bool,
}

pub(super) struct Party {
    pub span: SpanId,
    pub kind: Kind,
    /// The workgroup's flat index.
    pub workgroup: u64,
    pub local_index: u32,
}

/// How the kernel uses a buffer or shared array.
#[derive(Clone, Default)]
struct Usage {
    is_written: bool,
    /// Whether some access is not atomic among all who can reach the memory.
    is_exposed: bool,
    /// Any one of its atomic ops.
    atomic: Option<Atomic>,
    /// The size of the smallest scalar accessed, which is the size of a cell.
    grain: u64,
    /// One for a buffer; for shared memory, one for each slot.
    shadows: [Shadow; Stamp::SLOTS],
}

pub(super) struct Detector<'k> {
    kernel: &'k Kernel,
    pub order: Order,
    /// By slot.
    in_flight: [InFlight; Stamp::SLOTS],
    /// By resource.
    usages: Vec<Usage>,
    /// Numbers the spans of accesses, to fit them into stamps.
    sites: Vec<SpanId>,
    site_numbers: FxHashMap<SpanId, u16>,
    grace: u32,
    pub collisions: Vec<Collision>,
}

impl<'k> Detector<'k> {
    pub fn new(kernel: &'k Kernel) -> Self {
        let mut usages = vec![Usage { grain: 8, ..Usage::default() }; kernel.resources.len()];
        let (mut sites, mut site_numbers) = (Vec::new(), FxHashMap::default());
        kernel.body.walk(&mut |inst| {
            let mut note = |resource: ResourceId, ty: Type, writes: bool| {
                if !matches!(kernel.resource(resource).space(), AddrSpace::Global | AddrSpace::Group) {
                    return;
                }
                let (usage, atomic) = (&mut usages[resource.index()], inst.op.as_atomic());
                usage.grain = usage.grain.min(ty.bytes().into());
                usage.is_written |= writes;
                usage.is_exposed |= atomic.is_none_or(is_narrow);
                usage.atomic = usage.atomic.or(atomic);
                site_numbers.entry(inst.span).or_insert_with(|| {
                    sites.push(inst.span);
                    u16::try_from(sites.len() - 1).expect("a kernel has at most 50,000 operations")
                });
            };
            if let Some(address) = inst.op.address() {
                let mut scalar = inst.results.first().copied();
                inst.op.for_each_operand(|value| scalar = inst.results.first().copied().or(Some(value)));
                note(
                    address.resource,
                    scalar.map_or(Type::U8, |value| kernel.ty(value)),
                    inst.op.written().is_some(),
                );
            } else if let Some(bulk) = inst.op.as_bulk() {
                // A pipeline orders its own stages, so a read of one can only be too early.
                let written =
                    bulk.kind.written_place().filter(|_| !matches!(bulk.kind, BulkKind::PushStage { .. }));
                for (number, place) in bulk.places.iter().enumerate() {
                    note(place.resource, bulk.kind.unit(number), written == Some(number));
                }
            }
        });
        let order = Order::new(kernel);
        let (in_flight, collisions) = Default::default();
        Detector { kernel, order, in_flight, usages, sites, site_numbers, grace: GRACE_ACCESSES, collisions }
    }

    pub fn start(&mut self, workgroup: u64) {
        self.order.start(workgroup);
        self.in_flight[self.order.slot_of(workgroup)] = InFlight::default();
    }

    /// Whether the launch has had more barriers and releases than stamps can tell apart.
    fn is_out_of_time(&self) -> bool {
        self.order.clock > Stamp::LAST_TIME - u64::from(WAVE_SIZE)
    }

    #[cold]
    fn report(&mut self, access: &Access, lane: usize, parties: [Party; 2], is_early: bool) {
        let (resource, source) = (access.resource, &self.kernel.source);
        let lines = parties.each_ref().map(|party| source.location(party.span));
        let is_repeat = |known: &Collision| {
            let [a, b] = known.parties.each_ref().map(|party| source.location(party.span));
            known.resource == resource && (lines == [a, b] || lines == [b, a])
        };
        if self.collisions.len() < MAX_RACES && !self.collisions.iter().any(is_repeat) {
            let offset = access.indices[lane] * u64::from(access.ty.bytes());
            self.collisions.push(Collision { resource, offset, parties, is_early });
        }
    }

    fn party(&self, stamp: Stamp) -> Party {
        let (span, workgroup) = (self.sites[stamp.site()], self.order.workgroup_of(stamp).1);
        Party { span, kind: stamp.kind(), workgroup, local_index: stamp.item() }
    }

    /// Reports an access to what an asynchronous copy is still filling, and tells whether this is one.
    fn is_early(&mut self, wave: &Wave, access: &Access, slot: usize) -> bool {
        let Some((lane, copy)) = self.in_flight[slot].disturbed_by(wave, access) else { return false };
        let party = |span, writes, local_index| {
            let kind = if writes { Kind::Write } else { Kind::Read };
            Party { span, kind, workgroup: wave.workgroup_index, local_index }
        };
        let toucher = party(access.inst.span, access.wrote != 0, wave.work_item(lane).local_index);
        self.report(access, lane, [party(copy, true, 0), toucher], true);
        true
    }

    /// Checks the accesses of some `lanes`, which all read or all write, and remembers them.
    fn check(&mut self, wave: &Wave, access: &Access, slot: usize, lanes: u32) {
        let kind = match (access.atomic.map(is_narrow), access.wrote & lanes != 0) {
            (None, false) => Kind::Read,
            (None, true) => Kind::Write,
            (Some(false), false) => Kind::AtomicRead,
            (Some(false), true) => Kind::AtomicWrite,
            (Some(true), false) => Kind::NarrowRead,
            (Some(true), true) => Kind::NarrowWrite,
        };
        let site = self.site_numbers[&access.inst.span];
        let first_lane = Stamp::new(self.order.clock, site, kind, slot, wave.id * WAVE_SIZE);
        // Only its own workgroup sees shared memory, so there a barrier settles all that came before it.
        let is_shared = self.kernel.resource(access.resource).space() == AddrSpace::Group;
        let (shadow, settled) = if is_shared { (slot, self.order.slots[slot].barrier) } else { (0, 0) };
        let usage = &mut self.usages[access.resource.index()];
        let cells_per_scalar = u64::from(access.ty.bytes()) / usage.grain;
        let (shadow, count) = (&mut usage.shadows[shadow], access.resource_bytes / usage.grain);

        let mut rivals = Vec::new();
        for_lanes!(lane in lanes => {
            let now = Stamp(first_lane.0 + lane as u64);
            let cell = shadow.cell(access.indices[lane] * cells_per_scalar, count);
            let changes = access.before[lane] != access.after[lane];
            if let Some(rival) = visit(&self.order, cell, now, changes, settled) {
                rivals.push((lane, [rival, now]));
            }
        });
        for (lane, stamps) in rivals {
            self.report(access, lane, stamps.map(|stamp| self.party(stamp)), false);
        }
    }

    /// Checks an access, and says whether to look for more races.
    pub fn accessed(&mut self, wave: &Wave, access: &Access) -> ControlFlow<()> {
        let slot = self.order.slot_of(wave.workgroup_index);
        let (is_early, usage) = (self.is_early(wave, access, slot), &self.usages[access.resource.index()]);
        let can_race = usage.is_written && usage.is_exposed && !is_early;
        match usage.atomic.filter(|_| self.order.has_synchronising_atomics()) {
            // One lane's release may be the next one's acquire, so they go one at a time.
            Some(some_atomic) => for_lanes!(lane in wave.active => {
                let (item, wrote) = (wave.work_item(lane).local_index, access.wrote >> lane & 1 != 0);
                let offset = access.indices[lane] * u64::from(access.ty.bytes());
                let reads = !access.inst.results.is_empty();
                if let (Some(atomic), true) = (access.atomic, reads) {
                    self.order.read(slot, item, atomic, offset);
                }
                if can_race {
                    self.check(wave, access, slot, 1 << lane);
                }
                match access.atomic {
                    Some(atomic) if wrote => self.order.write(slot, item, atomic, offset, reads),
                    None if wrote => self.order.overwrite(slot, some_atomic, offset),
                    _ => {}
                }
            }),
            None if can_race => {
                for lanes in [access.wrote, wave.active & !access.wrote] {
                    if lanes != 0 {
                        self.check(wave, access, slot, lanes);
                    }
                }
            }
            None => {}
        }
        self.grace -= u32::from(!self.collisions.is_empty());
        if self.grace == 0 || self.collisions.len() == MAX_RACES || self.is_out_of_time() {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    pub fn synchronised(&mut self, wave: &Wave, inst: &Inst) {
        let slot = self.order.slot_of(wave.workgroup_index);
        match inst.op {
            Op::Fence(scope) => {
                for_lanes!(lane in wave.active => self.order.fence(slot, wave.work_item(lane).local_index, scope));
            }
            Op::Barrier(Level::Wave) => self.order.barrier(slot, Some(wave.id)),
            Op::Bulk(ref bulk) => {
                self.in_flight[slot].note(wave, bulk, inst.span);
                match (&bulk.kind, bulk.kind.barrier()) {
                    (BulkKind::Arrive, _) => self.order.arrive(slot, bulk.places[0].resource),
                    (BulkKind::Await, _) => self.order.wait(slot, bulk.places[0].resource),
                    (_, Some(level)) => self.order.barrier(slot, (level == Level::Wave).then_some(wave.id)),
                    _ => {}
                }
            }
            _ => self.order.barrier(slot, None),
        }
    }
}

fn is_narrow(atomic: Atomic) -> bool {
    atomic.scope == AtomicScope::Workgroup && atomic.space == AddrSpace::Global
}

/// Adds an access to a cell, and gives an earlier one that it races with.
///
/// An access stands in for the earlier ones of its kind that happen before it. Of unordered ones a cell keeps
/// the two that are farthest apart, since a barrier that orders both orders all. Where atomics order just
/// some, or many kinds meet, a cell may forget the one access that races. It never invents a race.
#[inline(always)]
fn visit(order: &Order, cell: &mut Cell, now: Stamp, changes: bool, settled: u64) -> Option<Stamp> {
    let kind = now.kind();
    let (mut kept, mut count, mut rival) = ([0; 5], 0, None);
    let (mut peers, mut peer_count) = ([0; 4], 0);
    let mut position = 0;
    while position < 4 && cell[position] != 0 {
        let mut earlier = Stamp(cell[position]);
        position += 1;
        if earlier.time() < settled {
            continue;
        }
        let is_ordered = order.happens_before(earlier, now);
        if matches!(kind, Kind::Write) && changes {
            match earlier.kind() {
                Kind::Write => earlier = earlier.with_kind(Kind::OldWrite),
                // The write that is now becoming old stands in for it.
                Kind::OldWrite if is_ordered => continue,
                _ => {}
            }
        }
        if earlier.kind() as u8 == kind as u8 {
            if is_ordered {
                continue;
            }
            peers[peer_count] = count;
            peer_count += 1;
        }
        if !is_ordered && conflict(order, earlier, now) {
            rival = Some(earlier);
        }
        kept[count] = earlier.0;
        count += 1;
    }

    if peer_count >= 2 {
        let (first, second) = (Stamp(kept[peers[0]]), Stamp(kept[peers[1]]));
        if distance(order, first, now, now) > distance(order, first, second, now) {
            kept[peers[1]] = now.0;
        }
    } else {
        kept[count] = now.0;
        if count == 4 {
            let lost = least_useful(order, kept.map(Stamp), now);
            kept.copy_within(lost + 1.., lost);
        }
    }
    *cell = [kept[0], kept[1], kept[2], kept[3]];
    rival
}

/// Which of a full cell's four accesses to forget: the oldest, but rather one that is ordered before the new
/// one, and above all not the last of its kind.
#[cold]
fn least_useful(order: &Order, stamps: [Stamp; 5], now: Stamp) -> usize {
    let usefulness = |&position: &usize| {
        let stamp = stamps[position];
        let is_last = stamps.iter().filter(|other| other.kind() == stamp.kind()).count() == 1;
        (is_last, !order.happens_before(stamp, now))
    };
    (0..4).min_by_key(usefulness).unwrap_or(0)
}

/// Whether two accesses race unless something orders them.
#[inline(always)]
fn conflict(order: &Order, earlier: Stamp, now: Stamp) -> bool {
    match (earlier.kind(), now.kind()) {
        (Kind::Write, Kind::Write) => false,
        (a, b) if !a.writes() && !b.writes() => false,
        (a, b) if a.is_atomic() && b.is_atomic() => {
            (a.is_narrow() || b.is_narrow()) && !order.is_same_workgroup(earlier, now)
        }
        _ => true,
    }
}

/// 0 within a wave, 1 within the workgroup of `now`, and else 2.
#[inline(always)]
fn distance(order: &Order, a: Stamp, b: Stamp, now: Stamp) -> u8 {
    match (order.is_same_workgroup(a, now), order.is_same_workgroup(b, now)) {
        (true, true) => u8::from(a.wave() != b.wave()),
        // Two strangers may be of one workgroup, and `now` is as far from either as any can be.
        (false, false) => 1,
        _ => 2,
    }
}
