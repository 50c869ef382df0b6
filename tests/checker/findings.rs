//! What the checker reports, and what it lets pass.

use kernel_runtime::check::{Checker, Race};
use kernel_runtime::prelude::*;

pub fn races(outcome: Result<(), LaunchError>) -> Vec<Race> {
    match outcome {
        Ok(()) => Vec::new(),
        Err(LaunchError::Races(races)) => races,
        Err(error) => panic!("{error}"),
    }
}

/// The checker in order, and under a few seeds.
pub fn schedules() -> impl Iterator<Item = Device> {
    [Device::checker()].into_iter().chain((0..4).map(|seed| Checker::new().seed(seed).device()))
}

const SCATTER_LINE: u32 = line!() + 3;
#[kernel(workgroup = 4)]
fn scatter(to: &[u32], values: &[u32], out: &mut [u32]) {
    out[to[global_id().x] as usize] = values[global_id().x];
}

#[test]
fn a_race_names_its_cell_lines_and_work_items() {
    let run = |to: [u32; 8], values: [u32; 8]| {
        scatter.on(&Device::checker()).launch(8, (&to, &values, &mut [9u32; 8]))
    };
    let (distinct, twice) = ([0, 1, 2, 3, 4, 5, 6, 7], [0, 1, 2, 3, 4, 5, 2, 7]);
    assert_eq!(
        run(twice, distinct).unwrap_err().to_string(),
        format!(
            "data race in kernel `scatter` on `out[2]`:\n  \
             written at {0}:{SCATTER_LINE} by work-item (2, 0, 0) of workgroup (0, 0, 0)\n  \
             written at {0}:{SCATTER_LINE} by work-item (6, 0, 0) of workgroup (1, 0, 0)\n  \
             help: no barrier orders two workgroups; use an atomic, a release and an acquire of \
             `AtomicScope::Device`, or a second launch",
            file!()
        )
    );
    assert_eq!(races(run([0, 0, 2, 3, 4, 5, 6, 7], distinct)).len(), 1, "two lanes of one wave race");
    assert_eq!(races(run(distinct, distinct)), []);
    assert_eq!(races(run(twice, twice)), [], "stores of one value do not race");
}

#[device]
#[derive(Clone, Copy)]
#[repr(C)]
struct Pixel {
    weight: u16,
    red: u8,
    green: u8,
}

#[kernel(workgroup = 3)]
fn fields(pixels: &mut [Pixel], red_writer: usize) {
    let t = local_id().x;
    if t == 0 {
        pixels[1].weight += 1;
    }
    if t == 1 || t == red_writer {
        pixels[1].red += 1;
    }
    if t == 2 {
        pixels[1].green += 1;
    }
}

#[test]
fn the_fields_of_an_element_are_apart() {
    let mut pixels = [Pixel { weight: 0, red: 0, green: 0 }; 2];
    let mut run =
        |red_writer: usize| races(fields.on(&Device::checker()).launch(3, (&mut pixels, red_writer)));
    assert_eq!(run(1), []);
    assert_eq!(run(2)[0].index, 1);
}

/// The last workgroup to finish adds up what all have written.
#[kernel(workgroup = 40)]
fn last_adds_up(parts: &mut [u32], done: &mut [u32], total: &mut [u32], mistake: u32) {
    let scope_is_narrow = mistake == 1;
    parts[global_id().x] = 1;
    if mistake != 2 {
        barrier();
    }
    let mut before = 0;
    if local_id().x == 0 {
        before = match mistake {
            _ if scope_is_narrow => {
                atomic_add_with(&mut done[0], 1, AtomicOrder::AcqRel, AtomicScope::Workgroup)
            }
            3 => atomic_add_with(&mut done[0], 1, AtomicOrder::Release, AtomicScope::Device),
            4 => atomic_add_with(&mut done[0], 1, AtomicOrder::Acquire, AtomicScope::Device),
            _ => {
                fence(AtomicScope::Device);
                let before = atomic_add(&mut done[0], 1);
                fence(AtomicScope::Device);
                before
            }
        };
    }
    let is_last = workgroup::broadcast(before, 0) as usize == workgroup_count().x - 1;
    if mistake != 5 {
        barrier();
    }
    if is_last {
        for i in (local_id().x..parts.len()).step_by(40) {
            atomic_add(&mut total[0], parts[i]);
        }
    }
}

#[test]
fn every_link_of_a_hand_over_is_needed() {
    for device in schedules() {
        for mistake in 0..=5u32 {
            let mut total = [0u32];
            let found = races(
                last_adds_up.on(&device).launch(400, (&mut [0u32; 400], &mut [0u32], &mut total, mistake)),
            );
            assert_eq!(found.is_empty(), mistake == 0, "mistake {mistake}: {found:?}");
            assert!(mistake != 0 || total == [400]);
        }
    }
}

/// Each workgroup waits for the sum of those before it: by ticket, or trusting the order of ids.
#[kernel(workgroup = 2)]
fn chain(sums: &mut [u32], state: &mut [u32], by_ticket: bool) {
    if local_id().x == 0 {
        let place = if by_ticket { atomic_add(&mut state[0], 1) as usize } else { workgroup_id().x };
        while atomic_load_with(&state[1], AtomicOrder::Acquire, AtomicScope::Device) as usize != place {}
        sums[place + 1] = sums[place] + 2;
        atomic_store_with(&mut state[1], place as u32 + 1, AtomicOrder::Release, AtomicScope::Device);
    }
}

#[test]
fn only_a_workgroup_that_has_started_can_be_waited_for() {
    let run = |device: &Device, by_ticket: bool| {
        let mut sums = [0u32; 101];
        chain.on(device).launch(200, (&mut sums, &mut [0u32; 2], by_ticket)).map(|()| sums[100])
    };
    schedules().for_each(|device| assert_eq!(run(&device, true).unwrap(), 200));
    let error = run(&Checker::new().seed(1).device(), false).unwrap_err();
    assert!(error.to_string().contains("spins and can never end"), "{error}");
}

const LOCK_LINE: u32 = line!() + 3;
#[kernel(workgroup = 2)]
fn lock_in_a_wave(lock: &mut [u32]) {
    while atomic_compare_exchange(&mut lock[0], 0, 1) != 0 {}
    atomic_store(&mut lock[0], 0);
}

#[test]
fn a_spin_on_the_same_workgroup_can_never_end() {
    let error = lock_in_a_wave.on(&Device::checker()).launch(2, (&mut [0u32],)).unwrap_err();
    let fault = error.fault().unwrap();
    assert!(
        fault.message.contains("spins") && (fault.line, fault.global_id) == (LOCK_LINE, [1, 0, 0]),
        "{error}"
    );
}

const COUNT_LINE: u32 = line!() + 5;
#[kernel(workgroup = 1)]
fn count_to(out: &mut [u32], end: u32) {
    for _ in 0..3 {
        out[0] = 0;
        while out[0] != end {
            out[0] += 2;
        }
    }
}

#[test]
fn an_endless_loop_ends_at_the_budget() {
    let run = |budget, end: u32| {
        count_to.on(&Checker::new().loop_budget(budget).device()).launch(1, (&mut [0u32], end))
    };
    let error = run(1000, 7).unwrap_err();
    assert!(
        error.fault().unwrap().line == COUNT_LINE && error.to_string().contains("1000 rounds"),
        "{error}"
    );
    assert!(run(1000, 1000).is_err() && run(2000, 1000).is_ok());
}

#[kernel]
fn many_races(out: &mut [u32], n: usize) {
    let i = global_id().x % n;
    out[i] += 1;
    out[n + i] += 1;
    atomic_add(&mut out[2 * n], 1);
}

#[test]
fn a_million_races_give_the_first_few_distinct_ones() {
    let mut out = [0u32; 7];
    let found = races(many_races.on(&Device::checker()).launch(1 << 40, (&mut out, 3usize)));
    assert_eq!(found.iter().map(|race| race.index).collect::<Vec<_>>(), [0, 3]);
}

#[kernel(workgroup = 1)]
fn sanity(n: u32) {
    debug_assert!(n < 5, "{} is too many", n);
}

#[test]
fn debug_assertions_run_on_the_checker_alone() {
    assert_eq!(
        sanity.on(&Device::checker()).launch(1, (7u32,)).unwrap_err().fault().unwrap().message,
        "7 is too many"
    );
    sanity.on(&Device::cpu()).launch(1, (7u32,)).unwrap();
}
