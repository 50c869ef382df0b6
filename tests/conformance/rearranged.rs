//! Plain kernels whose work-items, rounds or arithmetic a back end rearranges.

use kernel_runtime::prelude::*;

use crate::support::{assert_same, device, fault, pairs};

/// The side of a square grid that is ragged, and on a GPU large enough for a thread to run several workgroups.
fn side() -> usize {
    if device().is_gpu() { 2043 } else { 43 }
}

fn cells(count: usize) -> Vec<u32> {
    (0..count as u32).map(|i| i.wrapping_mul(0x9E37_79B1) >> 12).collect()
}

#[test]
fn a_kernel_whose_x_runs_down_a_column_keeps_its_ids() {
    #[kernel(workgroup = (8, 16, 2))]
    fn by_columns(input: &[u32], out: &mut [u32], rows: usize, columns: usize) {
        let Dim3 { x, y, z } = global_id();
        if x < rows && y < columns {
            let place = local_id().x + 10 * workgroup_id().y + 1000 * workgroup_count().x;
            out[(z * rows + x) * columns + y] = input[(z * rows + x) * columns + y] + place as u32;
        }
    }
    let (rows, columns) = (21, 70);
    let (input, mut out) = (cells(4 * rows * columns), vec![0; 4 * rows * columns]);
    by_columns.launch((rows, columns, 4), (&input, &mut out, rows, columns)).unwrap();
    for (i, (got, cell)) in out.iter().zip(&input).enumerate() {
        assert_eq!(*got, cell + (i / columns % rows % 8 + 10 * (i % columns / 16) + 3000) as u32, "cell {i}");
    }
    let fault = fault(by_columns.launch((rows, columns, 4), (&input[1..], &mut out, rows, columns)));
    assert_eq!((fault.workgroup_id, fault.local_id), ([2, 4, 1], [4, 5, 1]));
}

#[test]
fn a_gather_blames_the_work_item_whose_place_is_wrong() {
    #[kernel(workgroup = (32, 4))]
    fn gather(table: &[u32], places: &[u32], out: &mut [u32], n: usize) {
        let (x, y) = (global_id().x, global_id().y);
        if x < n && y < n {
            out[y * n + x] = table[places[y * n + x] as usize];
        }
    }
    let (n, table) = (side(), cells(1 << 20));
    let (mut places, mut out) = (cells(n * n), vec![0; n * n]);
    gather.launch((n, n), (&table, &places, &mut out, n)).unwrap();
    assert!(out.iter().zip(&places).all(|(&got, &place)| got == table[place as usize]));
    for (x, y) in [(0, 0), (n / 3, n / 2), (37, n - 6), (n - 1, n - 1)] {
        let place = std::mem::replace(&mut places[y * n + x], 1 << 20);
        assert_eq!(fault(gather.launch((n, n), (&table, &places, &mut out, n))).global_id, [x, y, 0]);
        places[y * n + x] = place;
    }
}

#[device]
fn blurred(image: &[u32], n: usize, x: usize, y: usize) -> u32 {
    let mut sum = 0u32;
    for dy in -2..=2 {
        for dx in -1..=1 {
            let row = (y as isize + dy).max(0).min(n as isize - 1) as usize;
            sum = sum
                .wrapping_mul(3)
                .wrapping_add(image[row * n + (x as isize + dx).max(0).min(n as isize - 1) as usize]);
        }
    }
    sum
}

#[test]
fn each_cell_of_a_stencil_is_updated_once() {
    #[kernel(workgroup = (16, 8))]
    fn add_blurred(image: &[u32], out: &mut [u32], n: usize) {
        let (x, y) = (global_id().x, global_id().y);
        if x < n && y < n {
            out[y * n + x] ^= blurred(image, n, x, y);
        }
    }
    let n = side();
    let (image, mut out) = (cells(n * n), vec![5; n * n]);
    add_blurred.launch((n, n), (&image, &mut out, n)).unwrap();
    assert!(out.iter().enumerate().all(|(i, &got)| got == 5 ^ blurred(&image, n, i % n, i / n)));
}

#[test]
fn rows_of_any_length_are_updated_in_order() {
    #[kernel(workgroup = 32)]
    fn running_sums(weights: &[u32], rows: &mut [u32], totals: &mut [u32], length: usize) {
        let row = global_id().x;
        for k in 0..length {
            totals[row] += rows[row * length + k] ^ weights[k];
            rows[row * length + k] = totals[row];
        }
    }
    for length in [0, 1, 3, 4, 7, 8, 20, 33] {
        let (weights, mut rows, mut totals) = (cells(length), cells(64 * length), vec![9; 64]);
        let (mut expected_rows, mut expected_totals) = (rows.clone(), totals.clone());
        for (i, cell) in expected_rows.iter_mut().enumerate() {
            expected_totals[i / length] += *cell ^ weights[i % length];
            *cell = expected_totals[i / length];
        }
        running_sums.launch(64, (&weights, &mut rows, &mut totals, length)).unwrap();
        assert_eq!((rows, totals), (expected_rows, expected_totals), "rows of {length}");
    }
}

#[kernel(workgroup = 32, for T in [u32, i32, u64, i64])]
fn divide_all<T: Integer>(dividends: &[T], out: &mut [[T; 2]], divisor: T) {
    let i = global_id().x;
    out[i] = [dividends[i] / divisor, dividends[i] % divisor];
}

#[test]
fn a_divisor_that_all_share_is_exact_around_its_multiples() {
    macro_rules! check {
        ($($ty:ty)*) => {$(
            for divisor in [1i64, 3, 7, 49, -5, 1_000_003, 0x7fff_ffff, 0xffff_fffb, (1 << 48) + 1, i64::MAX] {
                let divisor = divisor as $ty;
                // Each wave has dividends of one size.
                let near = |i: usize| {
                    let size = [100i64, -100, 1 << 31, -1 << 31, 1 << 32, 1 << 49, 1 << 53, i64::MAX][i / 32];
                    let multiple = ((size - size.signum() * (i as i64 % 32 / 3 + 2)) as $ty) / divisor * divisor;
                    multiple.wrapping_add((i % 3) as $ty).wrapping_sub(1)
                };
                let (dividends, mut out): (Vec<$ty>, _) = ((0..256).map(near).collect(), [[0; 2]; 256]);
                if divisor.wrapping_add(1) != 0 {
                    divide_all::<$ty>.launch(256, (&dividends, &mut out, divisor)).unwrap();
                    for (dividend, got) in dividends.into_iter().zip(out) {
                        assert_eq!(got, [dividend / divisor, dividend % divisor], "{dividend} by {divisor}");
                    }
                }
            }
        )*};
    }
    check!(u32 i32 u64 i64);
}

#[kernel(workgroup = 32, for T in [f32, f64])]
fn extremes<T: Float>(pairs: &[[T; 2]], out: &mut [[T; 3]], other: T) {
    let i = global_id().x;
    if i < pairs.len() {
        let [a, b] = pairs[i];
        out[i] = [a.min(b), a.max(b).max(other), a.min(other).min(b)];
    }
}

#[test]
fn min_and_max_skip_signalling_nans() {
    macro_rules! check {
        ($($ty:ty)*) => {$(
            let signalling = <$ty>::from_bits(<$ty>::INFINITY.to_bits() + 1);
            let (inputs, mut out) = (pairs(&[signalling, -signalling, <$ty>::NAN, -2.0, 1.5]), [[0.0; 3]; 25]);
            extremes::<$ty>.launch(25, (&inputs, &mut out, signalling)).unwrap();
            for (pair, got) in inputs.into_iter().zip(out) {
                let numbers = pair.into_iter().filter(|value| !value.is_nan());
                let [least, most] = [<$ty>::min, <$ty>::max].map(|pick| numbers.clone().reduce(pick).unwrap_or(<$ty>::NAN));
                assert_same(got, [least, most, least], pair);
            }
        )*};
    }
    check!(f32 f64);
}
