//! What the checker knows of asynchronous copies, split barriers and tiles.

use kernel_runtime::prelude::*;

use crate::findings::{races, schedules};

const PUSH_LINE: u32 = line!() + 5;
#[kernel(workgroup = 64)]
fn staged(waits: usize, x: &[u32], out: &mut [u32]) {
    let mut stages = workgroup::Pipeline::<[u32; 64], 2>::new();
    for round in 0..2 {
        stages.push_slice(&x[64 * round..][..64]);
    }
    for round in 0..2 {
        // A barrier is no wait.
        barrier();
        if round < waits {
            stages.wait();
        }
        out[local_index()] += stages.front()[63 - local_index()];
        stages.release();
    }
}

#[test]
fn reading_a_stage_before_its_wait_is_a_finding() {
    let run = |device: &Device, waits| staged.on(device).launch(64, (waits, &[1; 128], &mut [0; 64]));
    assert_eq!(
        run(&Device::checker(), 1).unwrap_err().to_string(),
        format!(
            "data race in kernel `staged` on shared `stages[127]`:\n  \
             written at {0}:{PUSH_LINE} by work-item (0, 0, 0) of workgroup (0, 0, 0)\n  \
             read at {0}:{1} by work-item (0, 0, 0) of workgroup (0, 0, 0)\n  \
             help: the write is a copy that may not have landed; call `wait()` before touching its cells",
            file!(),
            PUSH_LINE + 8
        )
    );
    for device in schedules() {
        assert!(races(run(&device, 0))[0].is_early);
        assert_eq!(races(run(&device, 2)), []);
    }
}

/// Right as it stands if `mistake` is 0.
#[kernel(workgroup = 64)]
fn halves(mistake: u32, x: &[u32], out: &mut [u32]) {
    let (copied, ring, t) = (shared::<[u32; 64]>(), shared::<[u32; 64]>(), local_index());
    let mut gate = workgroup::Barrier::new();
    gate.copy(copied, x);
    if mistake == 1 {
        gate.copy(copied, &x[1..]);
    }
    ring[t] = x[t];
    gate.arrive();
    match mistake {
        2 => out[t] = copied[t],
        3 => ring[t] += 1,
        4 => out[t] = ring[63 - t],
        _ => out[t] = ring[t],
    }
    gate.wait();
    out[t] += copied[63 - t] + ring[63 - t];
}

#[test]
fn a_barrier_object_orders_only_what_precedes_its_arrival_and_follows_its_wait() {
    for device in schedules() {
        let found = |mistake| {
            let races = races(halves.on(&device).launch(64, (mistake, &[5; 64], &mut [0; 64])));
            races.first().map(|race| (race.memory.clone(), race.is_early))
        };
        let (copied, ring) = (Some(("copied".into(), true)), Some(("ring".into(), false)));
        assert_eq!([0, 1, 2, 3, 4].map(found), [None, copied.clone(), copied, ring.clone(), ring]);
    }
}

#[kernel(workgroup = 64)]
fn through_a_tile(waits: bool, step: usize, out: &mut [f32]) {
    let own = &mut shared::<[[f32; 256]; 2]>()[wave_id()];
    for at in (lane_id()..256).step_by(32) {
        own[at] = (at + wave_id()) as f32;
    }
    if waits {
        wave::barrier();
    }
    let tile = wave::Tile::<f32, 16, 16>::load(own, 16, MatrixLayout::RowMajor);
    tile.store(&mut out[step * wave_id()..], 16, MatrixLayout::RowMajor);
}

#[test]
fn tiles_race_like_any_other_access() {
    for device in schedules() {
        let memory = |waits, step| {
            let races = races(through_a_tile.on(&device).launch(64, (waits, step, &mut [0.0; 512])));
            races.first().map(|race| race.is_shared)
        };
        assert_eq!(
            [memory(true, 256), memory(false, 256), memory(true, 255)],
            [None, Some(true), Some(false)]
        );
    }
}
