//! Seeds, traces and profiles.

use kernel_runtime::check::{Checker, Profile, Trace};
use kernel_runtime::prelude::*;

#[kernel(workgroup = 64)]
fn arrivals(next: &mut [u32], places: &mut [u32]) {
    places[global_id().x] = atomic_add(&mut next[0], 1);
}

#[test]
fn a_seed_shuffles_workgroups_and_waves_and_repeats_exactly() {
    let run = |seed, items: usize| {
        let mut places = vec![0u32; items];
        arrivals.on(&Checker::new().seed(seed).device()).launch(items, (&mut [0u32], &mut places)).unwrap();
        places
    };
    assert_eq!(run(1, 640), run(1, 640));
    assert_ne!(run(1, 640), run(2, 640));
    assert!((0..8).any(|seed| run(seed, 64)[0] == 32), "the second wave never went first");
}

const SUMS_LINE: u32 = line!() + 2;
#[kernel(workgroup = 4)]
fn sums(x: &[f32], out: &mut [f32]) {
    let i = global_id().x;
    let mut sum = 0.0;
    for k in 0..i {
        sum += x[k];
    }
    barrier();
    atomic_add(&mut out[i / 2], sum);
}

fn trace(checker: Checker) -> Trace {
    sums.on(&checker.device()).launch(4, (&[0.5f32, 2.0, 4.0], &mut [0.0f32; 2])).unwrap();
    checker.take_traces().remove(0)
}

#[test]
fn a_trace_follows_a_work_item() {
    let trace = trace(Checker::new().follow([2, 0, 0]));
    let events: Vec<_> =
        trace.events.iter().map(|event| format!("{}: {}", event.line - SUMS_LINE, event.text)).collect();
    let expected = [
        "0: x.len() = 3",
        "0: out.len() = 2",
        "1: i = 2",
        "3: k = 0",
        "3: sum = 0.0",
        "4: read x[0] = 0.5",
        "4: sum = 0.5",
        "3: k = 1",
        "4: read x[1] = 2.0",
        "4: sum = 2.5",
        "6: barrier",
        "7: atomic write out[1] = 2.5 (was 0.0)",
    ];
    assert_eq!(events, expected);
}

#[test]
fn a_trace_watches_a_cell() {
    let expected = format!(
        "trace of `sums`:\n{}:{}: atomic_add(&mut out[i / 2], sum);\n    \
         (2, 0, 0) atomic write out[1] = 2.5 (was 0.0)\n    (3, 0, 0) atomic write out[1] = 9.0 (was 2.5)\n",
        file!(),
        SUMS_LINE + 7
    );
    assert_eq!(trace(Checker::new().watch("out", 1)).to_string(), expected);
}

#[kernel(workgroup = (32, 32))]
fn naive_transpose(a: &[f32], b: &mut [f32], n: usize) {
    let (x, y) = (global_id().x, global_id().y);
    b[x * n + y] = a[y * n + x];
}

#[kernel(workgroup = (32, 32), for ROW in [32, 33])]
fn tiled_transpose<const ROW: usize>(a: &[f32], b: &mut [f32], n: usize) {
    let tile = shared::<[[f32; ROW]; 32]>();
    let (tx, ty) = (local_id().x, local_id().y);
    tile[ty][tx] = a[global_id().y * n + global_id().x];
    barrier();
    b[(workgroup_id().x * 32 + ty) * n + workgroup_id().y * 32 + tx] = tile[tx][ty];
}

fn profile(launch: impl FnOnce(&Device) -> Result<(), LaunchError>) -> Profile {
    let checker = Checker::new().profile();
    launch(&checker.device()).unwrap();
    checker.take_profiles().remove(0)
}

/// A row of 32 floats is 4 sectors and a column is 32. A column of a tile is in one bank, unless rows are padded.
#[test]
fn the_transposes_have_their_known_figures() {
    let figures = [naive_transpose.erase(), tiled_transpose::<32>.erase(), tiled_transpose::<33>.erase()]
        .map(|kernel| {
            let profile = profile(|device| {
                kernel.on(device).launch((64, 64), (&[0f32; 4096], &mut [0f32; 4096], 64usize))
            });
            println!("{profile}");
            let (total, passes) =
                (profile.total(), profile.lines.iter().map(|line| line.shared.cost_per_request()));
            assert_eq!((total.global_loads.count, total.idle_lanes), (4096 / 32, 0));
            [
                total.global_loads.cost_per_request(),
                total.global_stores.cost_per_request(),
                passes.fold(0.0, f64::max),
            ]
        });
    assert_eq!(figures, [[4.0, 32.0, 0.0], [4.0, 4.0, 32.0], [4.0, 4.0, 1.0]]);
}

#[kernel(workgroup = 32)]
fn crowded(out: &mut [u32]) {
    if lane_id() < 8 {
        atomic_add(&mut out[lane_id() % 2], 1);
    }
}

#[test]
fn a_profile_shows_idle_lanes_and_contention() {
    let profile = profile(|device| crowded.on(device).launch(64, (&mut [0u32; 2],)));
    let line = profile.lines.iter().find(|line| line.atomics.count > 0).unwrap();
    assert_eq!((line.idle_share(), line.atomics.count, line.atomics.cost_per_request()), (0.75, 2, 4.0));
    let listing = profile.to_string();
    let row = listing.lines().find(|row| row.ends_with("atomic_add(&mut out[lane_id() % 2], 1);")).unwrap();
    assert!(row.contains("75%") && row.contains("4.0!"), "{listing}");
    assert_eq!(serde_json::from_str::<Profile>(&serde_json::to_string(&profile).unwrap()).unwrap(), profile);
}
