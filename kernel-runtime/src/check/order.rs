//! Happens-before: which earlier accesses are ordered before what a work-item does now.
//!
//! One clock serves the whole launch, and ticks at each event that orders anything. A barrier is then just
//! a time, so kernels without fences and ordered atomics need no vector clocks at all.

use kernel_ir::{Atomic, AtomicScope, Kernel, ResourceId, WAVE_SIZE};
use rustc_hash::FxHashMap;

use super::knowledge::Knowledge;
use super::shadow::Stamp;

const _: () = assert!(kernel_ir::interpreter::RESIDENT_WORKGROUPS <= Stamp::SLOTS);

pub(super) struct Order {
    pub clock: u64,
    /// The workgroups that are running, and the last one in each slot that is now free.
    pub slots: [Slot; Stamp::SLOTS],
    /// What an acquire learns from each atomic cell: by resource, slot if it is shared, and index.
    released: FxHashMap<(ResourceId, usize, u64), Released>,
    /// The workgroup's volume if the kernel has fences or ordered atomics, and else 0.
    synchronising_items: usize,
}

#[derive(Default)]
pub(super) struct Slot {
    /// The flat index of the workgroup that is running here.
    workgroup: Option<u64>,
    /// When it started, which also serves as its name.
    pub started: u64,
    /// The time of its last barrier, and of each wave's.
    pub barrier: u64,
    wave_barriers: [u64; 32],
    /// For each gate, the time at which the workgroup last arrived there, and all that it knew by then.
    arrivals: FxHashMap<ResourceId, (u64, Knowledge)>,
    items: Vec<Item>,
    /// The start and the flat index of every workgroup that has run here.
    tenants: Vec<(u64, u64)>,
}

#[derive(Clone, Default)]
struct Item {
    known: Knowledge,
    /// By scope: what its relaxed reads saw, for its next fence to acquire.
    seen: [Knowledge; 2],
    /// By scope: what its last fence lets its relaxed writes release.
    fenced: [Knowledge; 2],
}

#[derive(Default)]
struct Released {
    to_device: Knowledge,
    /// By slot: a workgroup's name, and what its work-items have released to each other.
    to_workgroup: [(u64, Knowledge); Stamp::SLOTS],
}

const WORKGROUP: usize = AtomicScope::Workgroup as usize;
const DEVICE: usize = AtomicScope::Device as usize;

/// The keys under which a work-item's accesses can be known: its own, its wave's and its workgroup's.
fn keys(workgroup: u64, item: u32) -> [u64; 3] {
    [item, 1024 + item / WAVE_SIZE, 2047].map(|who| workgroup << 11 | u64::from(who))
}

impl Order {
    pub fn new(kernel: &Kernel) -> Order {
        let synchronises = kernel.body.any(&|op| op.orders_by_atomics());
        Order {
            clock: 0,
            slots: Default::default(),
            released: FxHashMap::default(),
            synchronising_items: if synchronises { kernel.workgroup_volume() as usize } else { 0 },
        }
    }

    pub fn has_synchronising_atomics(&self) -> bool {
        self.synchronising_items != 0
    }

    pub fn start(&mut self, workgroup: u64) {
        self.clock += 1;
        let slot = self.slots.iter_mut().find(|slot| slot.workgroup.is_none()).expect("a slot is free");
        (slot.workgroup, slot.started, slot.barrier) = (Some(workgroup), self.clock, self.clock);
        slot.tenants.push((self.clock, workgroup));
        slot.items.clear();
        slot.items.resize(self.synchronising_items, Item::default());
    }

    pub fn end(&mut self, workgroup: u64) {
        self.slots[self.slot_of(workgroup)].workgroup = None;
    }

    pub fn slot_of(&self, workgroup: u64) -> usize {
        self.slots
            .iter()
            .position(|slot| slot.workgroup == Some(workgroup))
            .expect("the workgroup is running")
    }

    /// The start and the flat index of the workgroup that made an access.
    pub fn workgroup_of(&self, access: Stamp) -> (u64, u64) {
        let tenants = &self.slots[access.slot()].tenants;
        tenants[tenants.partition_point(|&(started, _)| started <= access.time()) - 1]
    }

    /// Whether the running workgroup of `now` also made the `earlier` access.
    #[inline(always)]
    pub fn is_same_workgroup(&self, earlier: Stamp, now: Stamp) -> bool {
        earlier.slot() == now.slot() && earlier.time() >= self.slots[now.slot()].started
    }

    #[inline(always)]
    pub fn happens_before(&self, earlier: Stamp, now: Stamp) -> bool {
        let (slot, time) = (&self.slots[now.slot()], earlier.time());
        self.is_same_workgroup(earlier, now)
            && (time < slot.barrier
                || earlier.item() == now.item()
                || earlier.wave() == now.wave() && time < slot.wave_barriers[now.wave() as usize])
            || self.synchronising_items != 0 && self.is_known(earlier, &slot.items[now.item() as usize].known)
    }

    fn is_known(&self, access: Stamp, known: &Knowledge) -> bool {
        keys(self.workgroup_of(access).0, access.item()).iter().any(|&key| access.time() < known.time(key))
    }

    /// A barrier of one wave, or of the whole workgroup.
    pub fn barrier(&mut self, slot: usize, wave: Option<u32>) {
        self.clock += 1;
        let Slot { barrier, wave_barriers, items, .. } = &mut self.slots[slot];
        let (time, items) = match wave {
            Some(wave) => {
                (&mut wave_barriers[wave as usize], items.chunks_mut(WAVE_SIZE as usize).nth(wave as usize))
            }
            None => (barrier, Some(&mut items[..])),
        };
        *time = self.clock;
        let (items, mut all) = (items.unwrap_or_default(), Knowledge::default());
        items.iter().for_each(|item| all.learn(&item.known));
        items.iter_mut().for_each(|item| item.known = all.clone());
    }

    /// The first half of a workgroup's barrier.
    pub fn arrive(&mut self, slot: usize, gate: ResourceId) {
        self.clock += 1;
        let (Slot { arrivals, items, .. }, mut all) = (&mut self.slots[slot], Knowledge::default());
        items.iter().for_each(|item| all.learn(&item.known));
        arrivals.insert(gate, (self.clock, all));
    }

    /// The second half, which orders only what came before the first.
    pub fn wait(&mut self, slot: usize, gate: ResourceId) {
        let Slot { barrier, arrivals, items, .. } = &mut self.slots[slot];
        let Some((time, all)) = arrivals.remove(&gate) else { return };
        *barrier = time.max(*barrier);
        items.iter_mut().for_each(|item| item.known.learn(&all));
    }

    /// All that happens before a work-item's next step.
    fn snapshot(&mut self, slot: usize, item: u32) -> Knowledge {
        self.clock += 1;
        let slot = &self.slots[slot];
        let times = [self.clock, slot.wave_barriers[(item / WAVE_SIZE) as usize], slot.barrier];
        let mut all = slot.items[item as usize].known.clone();
        for (key, time) in keys(slot.started, item).into_iter().zip(times) {
            if time > slot.started {
                all.learn(&Knowledge::of(key, time));
            }
        }
        all
    }

    pub fn fence(&mut self, slot: usize, item: u32, scope: AtomicScope) {
        let Item { known, seen, .. } = &mut self.slots[slot].items[item as usize];
        seen[..=scope as usize].iter().for_each(|seen| known.learn(seen));
        let all = self.snapshot(slot, item);
        self.slots[slot].items[item as usize].fenced[..=scope as usize].fill(all);
    }

    /// The reading half of an atomic op on cell `index`.
    pub fn read(&mut self, slot: usize, item: u32, atomic: Atomic, index: u64) {
        let Some(released) = self.released.get(&cell(slot, atomic, index)) else { return };
        let Slot { started, items, .. } = &mut self.slots[slot];
        let item = &mut items[item as usize];
        let mut receive = |scope: usize, knowledge| {
            if atomic.order.acquires() { &mut item.known } else { &mut item.seen[scope] }.learn(knowledge);
        };
        let (workgroup, to_workgroup) = &released.to_workgroup[slot];
        if workgroup == started {
            receive(WORKGROUP, to_workgroup);
        }
        if is_device_wide(atomic) {
            receive(DEVICE, &released.to_device);
        }
    }

    /// The writing half. An update passes on what was released before it; a store does not.
    pub fn write(&mut self, slot: usize, item: u32, atomic: Atomic, index: u64, is_update: bool) {
        let given = if atomic.order.releases() {
            let all = self.snapshot(slot, item);
            [all.clone(), all]
        } else {
            self.slots[slot].items[item as usize].fenced.clone()
        };
        let released = self.released.entry(cell(slot, atomic, index)).or_default();
        if !is_update {
            *released = Released::default();
        }
        let (started, to_workgroup) = (self.slots[slot].started, &mut released.to_workgroup[slot]);
        if to_workgroup.0 != started {
            *to_workgroup = (started, Knowledge::default());
        }
        to_workgroup.1.learn(&given[WORKGROUP]);
        if is_device_wide(atomic) {
            released.to_device.learn(&given[DEVICE]);
        }
    }

    /// A plain store to a cell that atomics also use: a later acquire reads this, and learns nothing.
    pub fn overwrite(&mut self, slot: usize, atomic: Atomic, index: u64) {
        self.released.remove(&cell(slot, atomic, index));
    }
}

fn cell(slot: usize, atomic: Atomic, index: u64) -> (ResourceId, usize, u64) {
    (atomic.address.resource, if atomic.space == kernel_ir::AddrSpace::Group { slot } else { 0 }, index)
}

fn is_device_wide(atomic: Atomic) -> bool {
    atomic.scope == AtomicScope::Device && atomic.space == kernel_ir::AddrSpace::Global
}
