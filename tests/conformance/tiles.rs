//! Matrix tiles. The factors hold small integers unless a test says otherwise, so every device's sums are exact.

use kernel_runtime::prelude::*;

use crate::support::{device, fault};

/// Integers from -8 to 8, or over all of `i8` if `T` is that.
fn small<T: Number>(count: usize, seed: u64) -> Vec<T> {
    let (mut random, range) =
        (fastrand::Rng::with_seed(seed), if size_of::<T>() == 1 { -128..=127 } else { -8..=8 });
    (0..count).map(|_| cast(random.i32(range.clone()))).collect()
}

/// The product of two matrices that are given cell by cell, row after row.
fn product<T: Number>(
    [rows, depth, columns]: [usize; 3],
    left: impl Fn(usize, usize) -> T,
    right: impl Fn(usize, usize) -> T,
) -> Vec<f64> {
    let cell =
        |row, column| (0..depth).map(|k| cast::<f64>(left(row, k)) * cast::<f64>(right(k, column))).sum();
    (0..rows * columns).map(|at| cell(at / columns, at % columns)).collect()
}

fn widened<T: Number>(cells: &[T]) -> Vec<f64> {
    cells.iter().map(|&cell| cast(cell)).collect()
}

/// The waves in `chosen` each write `wave_id() + A × B`, where A is 32 × 32 by rows and B is 32 × 48 by columns.
#[device]
fn wave_product<T: Number, S: Number>(chosen: u32, stride: usize, a: &[T], b: &[T], out: &mut [S]) {
    if chosen >> wave_id() & 1 == 1 {
        let mut sum = wave::Tile::<S, 32, 48>::splat(cast(wave_id()));
        let left = wave::Tile::<T, 32, 32>::load(&a[wave_id()..], stride, MatrixLayout::RowMajor);
        sum.mma(&left, &wave::Tile::load(b, stride, MatrixLayout::ColumnMajor));
        sum.store(&mut out[wave_id() * 32 * 48..], 48, MatrixLayout::RowMajor);
    }
}

macro_rules! wave_products {
    ($($test:ident $kernel:ident: $factor:ty => $sum:ty;)*) => {$(
        #[kernel(workgroup = 96)]
        fn $kernel(chosen: u32, stride: usize, a: &[$factor], b: &[$factor], out: &mut [$sum]) {
            wave_product(chosen, stride, a, b, out);
        }

        #[test]
        fn $test() {
            // Only the first wave's left factor is aligned, and only with the even stride.
            for (chosen, stride) in [(0b111, 32), (0b010, 48), (0b101, 33)] {
                let (a, b) = (small::<$factor>(32 * stride + 2, 1), small::<$factor>(48 * stride, 2));
                let mut out = vec![cast::<$sum>(-1); 3 * 32 * 48];
                $kernel.launch(96, (chosen, stride, &a, &b, &mut out)).unwrap();
                for (wave, got) in out.chunks(32 * 48).enumerate() {
                    let sums = product([32, 32, 48], |i, k| a[wave + i * stride + k], |k, j| b[j * stride + k]);
                    let expected = |sum: f64| if chosen >> wave & 1 == 1 { sum + wave as f64 } else { -1.0 };
                    assert_eq!(widened(got), Vec::from_iter(sums.into_iter().map(expected)), "wave {wave}, stride {stride}");
                }
            }
        }
    )*};
}

wave_products! {
    waves_multiply_f16 wave_f16: f16 => f32;
    waves_multiply_bf16 wave_bf16: bf16 => f32;
    waves_multiply_i8 wave_i8: i8 => i32;
}

#[test]
fn sums_of_any_floats_are_within_the_stated_bound() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut numbers = |count| {
        Vec::from_iter((0..count).map(|_| f16::from_f32((random.f32() - 0.5) * 2f32.powi(random.i32(-6..6)))))
    };
    let (a, b, mut out) = (numbers(32 * 32), numbers(48 * 32), vec![0.0; 32 * 48]);
    wave_f16.launch(96, (1, 32, &a, &b, &mut out)).unwrap();
    let exact = product([32, 32, 48], |i, k| a[i * 32 + k], |k, j| b[j * 32 + k]);
    let sizes =
        product([32, 32, 48], |i, k| a[i * 32 + k].to_f32().abs(), |k, j| b[j * 32 + k].to_f32().abs());
    for ((got, exact), size) in widened(&out).into_iter().zip(exact).zip(sizes) {
        assert!((got - exact).abs() <= 32.0 * size * 2f64.powi(-22), "{got} is too far from {exact}");
    }
}

#[test]
fn a_nan_stays_in_its_row_and_its_wave() {
    let (mut a, b, mut out) =
        (small::<f16>(32 * 32 + 2, 4), small::<f16>(48 * 32, 5), vec![0.0; 3 * 32 * 48]);
    a[0] = f16::NAN;
    wave_f16.launch(96, (0b111, 32, &a, &b, &mut out)).unwrap();
    assert!(out[..48].iter().all(|sum| sum.is_nan()) && out[48..].iter().all(|sum| sum.is_finite()));
}

#[test]
fn a_tile_out_of_bounds_is_a_fault() {
    let (a, b, mut out) = (small::<f16>(32 * 32 + 1, 1), small::<f16>(48 * 32, 2), vec![0.0; 3 * 32 * 48]);
    let mut message =
        |chosen, stride, len| fault(wave_f16.launch(96, (chosen, stride, &a, &b, &mut out[..len]))).message;
    let needs = |len, lines, width, stride| {
        format!(
            "tile out of bounds: the len is {len} but the tile has {lines} lines of {width} with stride {stride}"
        )
    };
    assert_eq!(message(0b111, 32, 3 * 32 * 48), needs(32 * 32 - 1, 32, 32, 32));
    assert_eq!(message(0b001, 32, 32 * 48 - 1), needs(32 * 48 - 1, 32, 48, 48));
    // The last line's start wraps round to 15.
    let stride = usize::MAX / 31 + 1;
    assert_eq!(message(0b001, stride, 32 * 48), needs(32 * 32 + 1, 32, 32, stride));
}

/// Multiplies two 16 × 16 corners of a shared matrix in all four pairs of layouts, and stores by columns.
#[kernel(workgroup = 64)]
fn from_shared(skipped: usize, x: &[f16], out: &mut [f32]) {
    let staged = shared::<[[f16; 40]; 32]>();
    for at in (local_index()..32 * 40).step_by(64) {
        staged[at / 40][at % 40] = x[at];
    }
    barrier();
    let (a, b) = (&staged.as_flattened()[skipped..], staged[16..].as_flattened());
    let (mut first, mut second) =
        (wave::Tile::<f32, 16, 16>::splat(0.0), wave::Tile::<f32, 16, 16>::splat(0.0));
    let layout = if wave_id() == 0 { MatrixLayout::RowMajor } else { MatrixLayout::ColumnMajor };
    let left = wave::Tile::<f16, 16, 16>::load(a, 40, MatrixLayout::RowMajor);
    first.mma(&left, &wave::Tile::load(b, 40, MatrixLayout::RowMajor));
    first.mma(
        &wave::Tile::<f16, 16, 16>::load(a, 40, MatrixLayout::ColumnMajor),
        &wave::Tile::load(b, 40, MatrixLayout::ColumnMajor),
    );
    second.mma(&left, &wave::Tile::load(b, 40, layout));
    first.store(&mut out[512 * wave_id()..], 16, MatrixLayout::ColumnMajor);
    second.store(&mut out[512 * wave_id() + 256..], 16, layout);
}

#[test]
fn tiles_load_from_shared_memory_in_either_layout_at_any_alignment() {
    let x = small::<f16>(32 * 40, 6);
    for skipped in [0, 8, 3] {
        let mut out = vec![0.0; 1024];
        from_shared.launch(64, (skipped, &x, &mut out)).unwrap();
        let (a, b) = (|i: usize, j: usize| x[skipped + 40 * i + j], |i: usize, j: usize| x[640 + 40 * i + j]);
        // By columns, each product reads as that of the transposes in reverse.
        let both = product([16; 3], |j, k| b(k, j), |k, i| a(i, k)).into_iter().zip(product([16; 3], b, a));
        let first: Vec<f64> = both.map(|(rows, columns)| rows + columns).collect();
        let expected = [first.clone(), product([16; 3], a, b), first, product([16; 3], b, |k, i| a(i, k))];
        assert_eq!(widened(&out), expected.concat(), "{skipped} skipped");
    }
}

#[device]
const RAMP: [i8; 47] = {
    let (mut ramp, mut k) = ([0; 47], 0);
    while k < ramp.len() {
        ramp[k] = k as i8 - 20;
        k += 1;
    }
    ramp
};

/// Works on tiles cell by cell and row by row, and multiplies one that it computed on the right.
#[kernel(workgroup = 32)]
fn mapped(x: &[i32], rows: &mut [[i32; 2]], out: &mut [i32]) {
    let mut tile = wave::Tile::<i32, 32, 32>::load(x, 32, MatrixLayout::RowMajor);
    rows[lane_id()] = [tile.reduce_rows(Sum), tile.reduce_rows(Max)];
    let tops = wave::Tile::<i32, 32, 32>::from_rows(tile.reduce_rows(Max));
    for k in 0..tile.cells().len() {
        let (row, column) = tile.position(k);
        tile.cells_mut()[k] = if column <= row { tops.cells()[k] - tile.cells()[k] } else { 0 };
    }
    let mut sum = wave::Tile::<i32, 16, 32>::splat(i32::MAX);
    sum.mma(&wave::Tile::<i8, 16, 32>::load(&RAMP, 1, MatrixLayout::RowMajor), &tile.cast());
    let local = [x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], 0, 0, 0, 0, 0, 0, 0, 1];
    wave::Tile::<i32, 16, 16>::load(&local, 0, MatrixLayout::RowMajor).store(
        &mut out[512..],
        16,
        MatrixLayout::RowMajor,
    );
    sum.store(out, 32, MatrixLayout::RowMajor);
}

#[test]
fn tiles_are_mapped_cast_and_reduced() {
    let (x, mut rows, mut out) = (small::<i32>(1024, 7), [[0; 2]; 32], vec![0; 768]);
    mapped.launch(32, (&x, &mut rows, &mut out)).unwrap();
    let expected = Vec::from_iter(x.chunks(32).map(|row| [row.iter().sum(), *row.iter().max().unwrap()]));
    assert_eq!(rows[..], expected);
    let masked = |k: usize, j: usize| if j <= k { expected[k][1] - x[32 * k + j] } else { 0 };
    let sums = product([16, 32, 32], |i, k| RAMP[i + k].into(), masked);
    assert_eq!(out[..512], Vec::from_iter(sums.into_iter().map(|sum| i32::MAX.wrapping_add(sum as i32))));
    assert_eq!(out[512..], [&x[..8], &[0; 7], &[1]].concat().repeat(16));
}

/// `(A × B) × Cᵀ` for 64 rows: the first product has both factors in memory, and the second a tile on the left.
#[device]
fn chained<T: Number, S: Number, const K: usize, const N: usize>(
    a: &[T],
    b: &[T],
    c: &[T],
    out: &mut TensorMap<S, 2>,
) {
    let (left, right, last) = (shared::<[[T; K]; 64]>(), shared::<[[T; N]; K]>(), shared::<[[T; N]; 16]>());
    for at in (local_index()..64 * K.max(N)).step_by(128) {
        if at < 64 * K {
            left[at / K][at % K] = a[at];
        }
        if at < 16 * N {
            last[at / N][at % N] = c[at];
        }
    }
    for at in (local_index()..K * N).step_by(128) {
        right[at / N][at % N] = b[at];
    }
    barrier();
    let mut first = workgroup::Tile::<S, 64, N>::splat(S::ZERO);
    first.mma(left, right);
    first.store_to(out, [0, 0]);
    for cell in first.cells_mut() {
        *cell = cast(cast::<i32>(*cell) % 8);
    }
    let mut second = workgroup::Tile::<S, 64, 16>::splat(S::ONE);
    second.mma_transposed(&first.cast::<T>(), last);
    second.store_to(out, [64, 0]);
}

macro_rules! workgroup_products {
    ($($test:ident $kernel:ident: $factor:ty => $sum:ty, $depth:literal x $columns:literal;)*) => {$(
        #[kernel(workgroup = 128)]
        fn $kernel(a: &[$factor], b: &[$factor], c: &[$factor], out: &mut TensorMap<$sum, 2>) {
            chained::<$factor, $sum, $depth, $columns>(a, b, c, out);
        }

        #[test]
        fn $test() {
            let [a, b, c] = [(64 * $depth, 1), ($depth * $columns, 2), (16 * $columns, 3)].map(|(count, seed)| small::<$factor>(count, seed));
            let out = device().zeros::<$sum>(128 * $columns).unwrap();
            $kernel.launch(128, (&a, &b, &c, &TensorMap::new(&out, [128, $columns]).unwrap())).unwrap();
            let first = product([64, $depth, $columns], |i, k| a[i * $depth + k], |k, j| b[k * $columns + j]);
            let second = product([64, $columns, 16], |i, k| first[i * $columns + k] % 8.0, |k, j| cast(c[j * $columns + k]));
            let padded = |row: &[f64]| Vec::from_iter((0..$columns).map(|j| row.get(j).map_or(0.0, |sum| sum + 1.0)));
            let expected = Vec::from_iter(first.iter().copied().chain(second.chunks(16).flat_map(padded)));
            assert_eq!(widened(&out.to_vec().unwrap()), expected);
        }
    )*};
}

// On NVIDIA these have rows of several panels of 128 bytes, and of 64 and of 32.
workgroup_products! {
    workgroups_multiply_f16 group_f16: f16 => f32, 128 x 64;
    workgroups_multiply_bf16 group_bf16: bf16 => f32, 48 x 32;
    workgroups_multiply_narrow_f16 group_narrow: f16 => f32, 32 x 48;
    workgroups_multiply_wide_f16 group_wide: f16 => f32, 16 x 128;
    workgroups_multiply_i8 group_i8: i8 => i32, 32 x 16;
}

/// Copies a tile between two tensors of matrices, adding to each cell where in the tile it is.
#[kernel(workgroup = 64)]
fn moved(source: [usize; 3], target: [usize; 3], from: &TensorMap<f16, 3>, to: &mut TensorMap<f16, 3>) {
    let mut tile = workgroup::Tile::<f16, 32, 48>::load_from(from, source);
    for k in 0..tile.cells().len() {
        let (row, column) = tile.position(k);
        tile.cells_mut()[k] += cast::<f16>(48 * row + column);
    }
    tile.store_to(to, target);
}

#[test]
fn tiles_of_a_tensor_are_zero_filled_and_clipped() {
    let minus = usize::wrapping_neg;
    let cases = [
        (64, [1, 0, 8], [0, 8, 16]),
        (40, [0, 20, minus(8)], [1, minus(4), 24]),
        (37, [1, minus(3), 1], [1, 30, minus(5)]),
        (40, [2, 0, 0], [0, 0, 0]),
        (40, [0, 0, 0], [minus(1), 0, 0]),
    ];
    for (width, source, target) in cases {
        let (shape, x) = ([2, 40, width], small::<f16>(80 * width, 8));
        let buffers = [&x, &vec![f16::MAX; x.len()]].map(|cells| device().buffer(cells).unwrap());
        let [from, to] = buffers.each_ref().map(|buffer| TensorMap::new(buffer, shape).unwrap());
        moved.launch(64, (source, target, &from, &to)).unwrap();
        let index = |[plane, row, column]: [usize; 3], at: usize| {
            let (row, column) = (row.wrapping_add(at / 48), column.wrapping_add(at % 48));
            (plane < 2 && row < 40 && column < width).then(|| (plane * 40 + row) * width + column)
        };
        let mut expected = vec![f16::MAX; x.len()];
        for at in 0..32 * 48 {
            let cell = index(source, at).map_or(f16::ZERO, |index| x[index]) + cast::<f16>(at);
            index(target, at).into_iter().for_each(|index| expected[index] = cell);
        }
        assert_eq!(buffers[1].to_vec().unwrap(), expected, "from {source:?} to {target:?}");
    }
}

/// A product over a pipeline, in which work-item `culprit` faults in round `round`: alone, or with its whole
/// workgroup, which lets one round's product run on into the next.
#[kernel(for ALONE in [false, true], workgroup = 128)]
fn interrupted<const ALONE: bool>(
    culprit: usize,
    round: usize,
    a: &TensorMap<f16, 2>,
    b: &TensorMap<f16, 2>,
    out: &mut [f32],
) {
    let mut lefts = workgroup::Pipeline::<[[f16; 16]; 64], 3>::new();
    let mut rights = workgroup::Pipeline::<[[f16; 16]; 16], 3>::new();
    let mut sum = workgroup::Tile::<f32, 64, 16>::splat(0.0);
    let rounds = a.shape()[1].div_ceil(16);
    for step in 0..2 {
        lefts.push(a, [0, 16 * step]);
        rights.push(b, [16 * step, 0]);
    }
    for step in 0..rounds {
        lefts.wait();
        rights.wait();
        let is_culprit = if ALONE { global_index() == culprit } else { workgroup_index() == culprit / 128 };
        assert!(!is_culprit || step != round, "in round {step}");
        sum.mma(lefts.front(), rights.front());
        lefts.push(a, [0, 16 * (step + 2)]);
        rights.push(b, [16 * (step + 2), 0]);
        lefts.release();
        rights.release();
    }
    sum.store(&mut out[1024 * workgroup_index()..], 16, MatrixLayout::RowMajor);
}

#[test]
fn a_fault_among_products_and_copies_ends_the_launch_and_nothing_more() {
    // A depth of 71 is not aligned for any copy engine.
    let kernels = [(interrupted::<true>.erase(), 1), (interrupted::<false>.erase(), 128)];
    for (depth, (interrupted, culprits)) in
        [72, 71].into_iter().flat_map(|depth| kernels.map(|kernel| (depth, kernel)))
    {
        let (a, b, mut out) =
            (small::<f16>(64 * depth, 9), small::<f16>(depth * 16, 10), vec![0.0; 3 * 1024]);
        let map = |cells: &[f16], shape| TensorMap::new(&device().buffer(cells).unwrap(), shape).unwrap();
        let (left, right) = (map(&a, [64, depth]), map(&b, [depth, 16]));
        for (culprit, round) in [(0, 0), (0, 2), (77, 1), (255, 4), (300, 3)] {
            let fault = fault(interrupted.launch(384, (culprit, round, &left, &right, &mut out)));
            assert_eq!(
                (fault.global_id[0] / culprits, fault.message),
                (culprit / culprits, format!("in round {round}"))
            );
        }
        interrupted.launch(384, (0, 5, &left, &right, &mut out)).unwrap();
        assert_eq!(
            widened(&out),
            product([64, depth, 16], |i, k| a[i * depth + k], |k, j| b[k * 16 + j]).repeat(3)
        );
    }
}
