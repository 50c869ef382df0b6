//! Tensor maps, pipelines, barrier objects and clusters.

use kernel_runtime::prelude::*;

use crate::support::{device, fault};

/// Where cell `at` of a box is in a strided tensor, if it is inside.
fn index_of<const A: usize>(
    [shape, strides]: [[usize; A]; 2],
    sizes: [usize; A],
    origin: [usize; A],
    mut at: usize,
) -> Option<usize> {
    (0..A).rev().try_fold(0, |index, axis| {
        let place = origin[axis].wrapping_add(at % sizes[axis]);
        at /= sizes[axis];
        (place < shape[axis]).then(|| index + place * strides[axis])
    })
}

const fn minus(distance: usize) -> usize {
    distance.wrapping_neg()
}

macro_rules! boxes {
    ($($test:ident $kernel:ident: $cell:ty, $array:ty, $axes:literal $sizes:expr, $cases:expr;)*) => {$(
        /// Loads a box, shows it, and stores it elsewhere.
        #[kernel(workgroup = 40)]
        fn $kernel(origins: [[usize; $axes]; 2], from: &TensorMap<$cell, $axes>, to: &mut TensorMap<$cell, $axes>, seen: &mut [$array]) {
            let staged = shared::<$array>();
            from.load(staged, origins[0]);
            if local_index() == 39 {
                seen[0] = *staged;
            }
            to.store(staged, origins[1]);
        }

        #[test]
        fn $test() {
            for (skipped, layout, origins) in $cases {
                let x = Vec::from_iter((0..4000).map(|at| cast::<$cell>(at % 250 + 1)));
                let (blank, cells) = (vec![<$cell>::MAX; x.len()], $sizes.iter().product());
                let buffers = [&x, &blank].map(|cells| device().buffer(cells).unwrap());
                let [shape, strides] = layout;
                let [from, to] = buffers.each_ref().map(|all| TensorMap::strided(&all.slice(skipped..), shape, strides).unwrap());
                let seen = device().zeros::<$array>(1).unwrap();
                $kernel.launch(40, (origins, &from, &to, &seen)).unwrap();

                let index = |side: usize, at| index_of(layout, $sizes, origins[side], at).map(|index| skipped + index);
                let loaded = Vec::from_iter((0..cells).map(|at| index(0, at).map_or(<$cell>::ZERO, |index| x[index])));
                assert_eq!(bytemuck::cast_vec::<$array, $cell>(seen.to_vec().unwrap()), loaded, "{layout:?} at {origins:?}");
                let mut stored = blank;
                (0..cells).for_each(|at| index(1, at).into_iter().for_each(|index| stored[index] = loaded[at]));
                assert_eq!(buffers[1].to_vec().unwrap(), stored, "{layout:?} at {origins:?}");
            }
        }
    )*};
}

// Each has cases that a copy engine takes, with boxes over every edge, and then ones that are not aligned for it.
boxes! {
    boxes_of_one_axis box_1: u8, [u8; 48], 1 [48], [
        (0, [[160], [1]], [[16], [128]]),
        (16, [[100], [1]], [[minus(16)], [64]]),
        (0, [[100], [1]], [[77], [minus(16)]]),
        (3, [[100], [2]], [[minus(5)], [60]]),
        (0, [[0], [1]], [[0], [0]]),
    ];
    boxes_of_two_axes box_2: f32, [[f32; 8]; 6], 2 [6, 8], [
        (0, [[10, 20], [20, 1]], [[2, 4], [3, 8]]),
        (4, [[10, 20], [24, 1]], [[minus(2), 16], [7, 16]]),
        (0, [[10, 19], [20, 1]], [[8, 12], [1, 12]]),
        (0, [[10, 20], [20, 1]], [[minus(1), minus(1)], [minus(3), minus(4)]]),
        (0, [[10, 20], [20, 1]], [[1 << 32, 0], [0, minus(1 << 32)]]),
        (1, [[10, 20], [21, 1]], [[7, 15], [0, 13]]),
        (0, [[20, 10], [1, 20]], [[16, 4], [1, 1]]),
    ];
    boxes_with_fewer_axes_than_their_tensor box_3: u64, [[u64; 4]; 3], 3 [1, 3, 4], [
        (0, [[3, 4, 6], [24, 6, 1]], [[2, 2, 4], [1, 0, 2]]),
        (0, [[3, 4, 6], [6, 18, 1]], [[1, 0, 0], [2, 3, 4]]),
        (0, [[3, 4, 5], [20, 5, 1]], [[3, 0, 0], [0, 1, 1]]),
    ];
    boxes_of_five_axes box_5: i16, [[[[[i16; 8]; 2]; 1]; 3]; 2], 5 [2, 3, 1, 2, 8], [
        (0, [[3, 4, 2, 3, 16], [384, 96, 48, 16, 1]], [[2, minus(1), 1, 2, 8], [0, 2, 0, 0, 8]]),
        (0, [[3, 4, 2, 3, 9], [1, 3, 12, 24, 72]], [[0, 2, 0, minus(1), 4], [2, 0, 1, 1, 0]]),
    ];
}

#[test]
fn an_impossible_tensor_map_is_an_error_when_it_is_made() {
    let buffer = device().zeros::<f32>(12).unwrap();
    let reason = |error: LaunchError| error.to_string().rsplit_once("] ").unwrap().1.to_owned();
    assert_eq!(
        reason(TensorMap::new(&buffer, [3, 5]).unwrap_err()),
        "needs 15 elements, but its buffer has 12"
    );
    assert_eq!(
        reason(TensorMap::strided(&buffer, [3, 3], [5, 1]).unwrap_err()),
        "needs 13 elements, but its buffer has 12"
    );
    assert_eq!(reason(TensorMap::new(&buffer, [1; 6]).unwrap_err()), "has 6 axes, and must have 1 to 5");
    assert_eq!(
        reason(TensorMap::strided(&buffer, [usize::MAX], [0]).unwrap_err()),
        "has an axis longer than `isize::MAX`"
    );
    assert!(
        TensorMap::strided(&buffer, [3, 2], [1 << 63, 1]).is_err()
            && TensorMap::new(&buffer, [1 << 32; 5]).is_err()
    );

    let map = TensorMap::new(&buffer, [3, 4]).unwrap();
    let overlap = box_2.launch(40, ([[0; 2]; 2], &map, &map, &mut [[[0.0; 8]; 6]]));
    assert!(matches!(overlap, Err(LaunchError::Overlap { .. })), "{overlap:?}");
}

/// Follows a script: 0 pushes the next rows of a tensor, 1 pushes those of a second one if `MIXED`, 2 hashes the
/// oldest stage, and 3 releases it.
#[kernel(for WIDTH in [4, 256], for MIXED in [false, true], workgroup = 48)]
fn scripted<const WIDTH: usize, const MIXED: bool>(
    script: &[u8],
    x: &TensorMap<u32, 2>,
    y: &[u32],
    hashes: &mut [u32],
) {
    // The wide stages take 40 KiB, so that no device has room for all seven.
    let mut stages = workgroup::Pipeline::<[[u32; WIDTH]; 40], 7>::new();
    let (mut row, mut hash) = (workgroup_index(), 0u32);
    for &step in script {
        match step {
            1 if MIXED => stages.push_slice(&y[row..]),
            0 | 1 => stages.push(x, [row, 0]),
            2 => {
                stages.wait();
                hash = hash * 31 + stages.front()[local_index() % 40][(local_index() * 7 + 3) % WIDTH];
            }
            _ => stages.release(),
        }
        row += 1;
    }
    hashes[global_index()] = hash + stages.len() as u32;
}

#[test]
fn a_pipeline_gives_its_stages_in_order_at_any_depth() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut script, mut held) = (vec![0, 1, 0, 0, 1, 0, 0], 7);
    while script.len() < 60 {
        let step = random.u8(if held == 0 {
            0..2
        } else if held == 7 {
            2..4
        } else {
            0..4
        });
        held += [1, 1, 0, -1][step as usize];
        script.push(step);
    }
    script.extend([2, 3, 0].repeat(usize::from(held > 0)));
    let (x, y) = (
        Vec::from_iter((0..90 * 256).map(|_| random.u32(..))),
        Vec::from_iter((0..150).map(|_| random.u32(..))),
    );
    let kernels = [
        (scripted::<4, false>.erase(), 4, false),
        (scripted::<4, true>.erase(), 4, true),
        (scripted::<256, false>.erase(), 256, false),
        (scripted::<256, true>.erase(), 256, true),
    ];
    for ((kernel, width, mixed), columns) in kernels.into_iter().flat_map(|case| [(case, 200), (case, 3)]) {
        let (map, mut hashes) =
            (TensorMap::new(&device().buffer(&x).unwrap(), [90, columns]).unwrap(), [0; 96]);
        kernel.launch(96, (&script, &map, &y, &mut hashes)).unwrap();
        for (item, got) in hashes.into_iter().enumerate() {
            let (line, column) = (item % 48 % 40, (item % 48 * 7 + 3) % width);
            let (mut queue, mut hash) = (std::collections::VecDeque::new(), 0u32);
            for (row, &step) in (item / 48..).zip(&script) {
                match step {
                    1 if mixed => queue.push_back(y.get(row + line * width + column).copied().unwrap_or(0)),
                    0 | 1 if row + line < 90 && column < columns => {
                        queue.push_back(x[(row + line) * columns + column])
                    }
                    0 | 1 => queue.push_back(0),
                    2 => hash = hash.wrapping_mul(31).wrapping_add(queue[0]),
                    _ => drop(queue.pop_front()),
                }
            }
            assert_eq!(
                got,
                hash.wrapping_add(queue.len() as u32),
                "item {item}: {width} wide, {columns} columns, {mixed}"
            );
        }
    }
}

#[test]
fn a_pipeline_that_is_misused_faults() {
    let map = TensorMap::new(&device().zeros::<u32>(16).unwrap(), [4, 4]).unwrap();
    let message = |script: &[u8], y: &[u32]| {
        fault(scripted::<4, true>.launch(48, (script, &map, y, &mut [0; 48]))).message
    };
    assert_eq!(message(&[0; 8], &[]), "the pipeline is full: release a stage before pushing another");
    assert_eq!(message(&[0, 3, 2], &[]), "the pipeline is empty: push a stage first");
    assert_eq!(message(&[3], &[]), "the pipeline is empty: push a stage first");
    assert_eq!(
        message(&[1], &[0; 161]),
        "copy out of bounds: the source's len is 161 but there is room for 160"
    );
}

/// Each round copies a line and passes a value round the workgroup, and works between arriving and waiting.
#[kernel(workgroup = 72)]
fn split(mistake: u32, x: &[u16], map: &TensorMap<u16, 2>, out: &mut [u32]) {
    let (line, square, ring) = (shared::<[u16; 72]>(), shared::<[[u16; 8]; 9]>(), shared::<[u32; 72]>());
    let (mut gate, t, mut value) = (workgroup::Barrier::new(), local_index(), local_index() as u32);
    for round in 0..x.len().div_ceil(70) {
        gate.copy(line, &x[70 * round..x.len().min(70 * round + 72)]);
        gate.load(square, map, [round, 8]);
        ring[t] = value;
        assert!(mistake != 1 || t != 40 || round != 1, "one is missing");
        if mistake != 2 {
            gate.arrive();
        }
        value *= 3;
        if mistake == 3 {
            gate.arrive();
        }
        gate.wait();
        value += ring[(t + 1) % 72] + u32::from(line[71 - t]) + u32::from(square[t % 9][t / 9]);
    }
    out[t] = value;
}

#[test]
fn a_barrier_object_orders_stores_and_copies() {
    let x = Vec::from_iter((0..300).map(|at| at * 199));
    let (map, mut out) = (TensorMap::new(&device().buffer(&x).unwrap(), [12, 24]).unwrap(), [0; 72]);
    let messages = [
        "one is missing",
        "nobody has arrived at this barrier: call `arrive` before `wait`",
        "the workgroup has already arrived at this barrier: `wait` comes next",
    ];
    for (mistake, message) in (1..).zip(messages) {
        assert_eq!(fault(split.launch(72, (mistake, &x, &map, &mut out))).message, message);
    }
    split.launch(72, (0, &x, &map, &mut out)).unwrap();
    let expected = (0..5).fold(std::array::from_fn(|t| t as u32), |values: [u32; 72], round| {
        std::array::from_fn(|t| {
            let (line, row) = (x.get(70 * round + 71 - t).map_or(0, |&cell| cell), round + t % 9);
            let square = if row < 12 { x[24 * row + 8 + t / 9] } else { 0 };
            values[t] * 3 + values[(t + 1) % 72] + u32::from(line) + u32::from(square)
        })
    });
    assert_eq!(out, expected);
}

#[kernel(workgroup = 4, cluster = (2, 3))]
fn clustered(out: &mut [[usize; 9]]) {
    let (index, id, count) = (cluster::index(), cluster::id(), cluster::count());
    if local_index() == 0 {
        out[workgroup_index()] =
            [cluster::rank(), index.x, index.y, id.x, id.y, id.z, count.x, count.y, cluster::size().y];
    }
}

#[test]
fn a_grid_is_made_of_whole_clusters() {
    let mut out = [[0; 9]; 48];
    clustered.launch((9, 4, 2), (&mut out,)).unwrap();
    for (at, got) in out.into_iter().enumerate() {
        let (x, y, z) = (at % 4, at / 4 % 6, at / 24);
        assert_eq!(got, [y % 3 * 2 + x % 2, x % 2, y % 3, x / 2, y / 3, z, 2, 2, 3]);
    }
}
