//! The sizes of launches.

use super::*;

/// Counts the work-items, and keeps the largest ids and the grid's size.
#[kernel(workgroup = (4, 2))]
fn survey(out: &mut [u64]) {
    let (id, size) = (global_id(), global_size());
    atomic_add(&mut out[0], 1);
    atomic_max(&mut out[1], id.x as u64);
    atomic_max(&mut out[2], id.y as u64);
    atomic_max(&mut out[3], id.z as u64);
    atomic_max(&mut out[4], (size.x * size.y * size.z) as u64);
}

fn surveyed(grid: impl Into<Grid>) -> Result<[u64; 5], LaunchError> {
    let mut out = [0; 5];
    survey.on(&device()).launch(grid, &mut out).map(|()| out)
}

#[test]
fn work_items_round_up_to_whole_workgroups() -> Outcome {
    assert_eq!(surveyed(1)?, [8, 3, 1, 0, 8]);
    assert_eq!(surveyed((5, 3))?, [32, 7, 3, 0, 32]);
    assert_eq!(surveyed((8, 2, 3))?, [48, 7, 1, 2, 48]);
    assert_eq!(surveyed(Grid::workgroups(3))?, [24, 11, 1, 0, 24]);
    assert_eq!(surveyed(Grid::workgroups((1, 3, 2)))?, [48, 3, 5, 1, 48]);
    Ok(())
}

#[test]
fn an_empty_grid_does_nothing() -> Outcome {
    for grid in [0.into(), (5, 0).into(), (usize::MAX, usize::MAX, 0).into(), Grid::workgroups((0, 9))] {
        assert_eq!(surveyed(grid)?, [0; 5]);
    }
    Ok(())
}

#[test]
fn a_grid_that_overflows_is_refused() {
    for grid in
        [usize::MAX.into(), (1 << 32, 1 << 32).into(), Grid::workgroups(1 << 61), (1, 1, 1 << 61).into()]
    {
        assert!(matches!(surveyed(grid), Err(LaunchError::GridTooLarge { .. })), "{grid:?}");
    }
}

#[test]
fn ids_reach_the_end_of_the_largest_grids() -> Outcome {
    let end_of = |x, y, z| surveyed(Grid::from((x, y, z)).only_last(512));
    assert_eq!(end_of(1 << 62, 2, 1)?, [512 * 8, (1 << 62) - 1, 1, 0, 1 << 63]);
    assert_eq!(end_of(8, 1 << 40, 1 << 20)?, [16, 7, (1 << 40) - 1, (1 << 20) - 1, 1 << 63]);
    Ok(())
}

#[test]
fn grids_past_the_hardware_limits_run() -> Outcome {
    #[kernel(workgroup = 1)]
    fn mark(out: &mut [u8]) {
        out[workgroup_index()] += 1;
    }

    for grid in [(1, 65_537, 1), (1, 1, 65_537)] {
        let mut out = vec![0; 65_537];
        mark.on(&device()).launch(grid, &mut out)?;
        assert!(out.iter().all(|&count| count == 1));
    }
    Ok(())
}

#[test]
fn a_fault_stops_a_grid_that_would_never_end() {
    #[kernel(workgroup = (4, 2))]
    fn fails_once() {
        let id = global_id();
        assert!(id.x != 6 || id.y != 1 || id.z != 0, "here");
    }

    let error = fails_once.on(&device()).launch((1 << 40, 1 << 20), ()).unwrap_err();
    let fault = error.fault().expect("it is a fault");
    assert_eq!((fault.global_id, fault.local_id, fault.workgroup_id), ([6, 1, 0], [2, 1, 0], [1, 0, 0]));
}
