//! Each algorithm against std or a plain loop, on the device that `KERNEL_DEVICE` picks. Short inputs also run on
//! the checker, which finds races, takes the GPUs' kernels, and must give the same bits.

use std::cmp::Ordering;
use std::f64::consts::TAU;

use fastrand::Rng;
use kernel_algorithms::random::{self, philox};
use kernel_algorithms::*;
use kernel_runtime::prelude::*;

type Outcome = Result<(), LaunchError>;

/// Around a wave, a workgroup, the runs, and the tiles of each algorithm for elements of either size.
const LENGTHS: [usize; 20] = [
    0, 1, 2, 31, 33, 255, 256, 257, 1024, 1025, 1281, 3072, 3073, 5120, 6000, 6145, 8191, 10_241, 12_001,
    20_481,
];

/// One past each of those edges.
const FEW_LENGTHS: [usize; 8] = [0, 1, 33, 257, 1281, 3073, 6145, 10_241];

/// Whether the default device is the checker or an emulator, which are hundreds of times slower.
fn is_simulated() -> bool {
    Device::best().is_ok_and(|device| !device.is_gpu() && device != Device::cpu())
}

fn lengths() -> impl Iterator<Item = usize> {
    (if is_simulated() { &FEW_LENGTHS[..] } else { &LENGTHS }).iter().copied()
}

/// The lengths that also run on the checker.
const CHECKED: [usize; 4] = [0, 1, 257, 10_241];

/// Calls a generic function for each of the types.
macro_rules! for_types {
    ($check:ident: $($ty:ty),*) => {{
        $($check::<$ty>()?;)*
        Ok(())
    }};
}

fn bits<T: Number>(x: &[T]) -> Vec<u64> {
    x.iter().map(|&value| cast(value.to_bits())).collect()
}

fn is_nan<T: Number>(value: T) -> bool {
    cast::<f64>(value).is_nan()
}

fn is_float<T: Number>() -> bool {
    cast::<T>(0.5) != T::ZERO
}

/// The bits, with all NaNs alike.
fn canonical<T: Number>(x: &[T]) -> Vec<u64> {
    x.iter().map(|&value| if is_nan(value) { u64::MAX } else { cast(value.to_bits()) }).collect()
}

/// Any bits, with many repeats, zeros of both signs, infinities and NaNs among them.
fn anything<T: Number>(len: usize) -> Vec<T> {
    let mut rng = Rng::with_seed(len as u64);
    let special = [0.0, -0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let mut draw = || match rng.u8(..8) {
        0 => cast(special[rng.usize(..special.len())]),
        _ => T::from_bits(cast(rng.u64(..))),
    };
    (0..len).map(|_| draw()).collect()
}

fn uniform<T: Number>(len: usize, seed: u64) -> Vec<T> {
    let mut rng = Rng::with_seed(seed);
    (0..len).map(|_| cast(2.0 * rng.f64() - 1.0)).collect()
}

/// The result on the default device, which for some lengths is compared with the checker's.
fn run<T: Number>(
    len: usize,
    job: impl Fn(&Device) -> Result<Vec<T>, LaunchError>,
) -> Result<Vec<T>, LaunchError> {
    let result = job(&Device::best()?)?;
    if CHECKED.contains(&len) {
        assert!(
            canonical(&result) == canonical(&job(&Device::checker())?),
            "the checker differs at length {len}"
        );
    }
    Ok(result)
}

#[track_caller]
fn assert_same<T: Number>(what: &str, got: &[T], expected: &[T]) {
    assert_eq!(got.len(), expected.len(), "{what}");
    if let Some(at) = canonical(got).iter().zip(canonical(expected)).position(|(&a, b)| a != b) {
        let (ty, len) = (std::any::type_name::<T>(), got.len());
        panic!("{what} of {ty}: element {at} of {len} is {:?}, not {:?}", got[at], expected[at]);
    }
}

/// The inclusive scan, the exclusive scan and the reduction, end to end.
fn folds<T: Word>(op: impl Operator + Copy, x: &[T]) -> Result<Vec<T>, LaunchError> {
    run(x.len(), |device| {
        let (n, input, out) = (x.len(), device.buffer(x)?, device.zeros(2 * x.len())?);
        inclusive_scan(op, &input, &out.slice(..n))?;
        exclusive_scan(op, &input, &out.slice(n..))?;
        Ok([out.to_vec()?, vec![reduce(op, &input)?]].concat())
    })
}

fn assert_folds<T: Word>(
    op: impl Operator + Copy,
    x: &[T],
    identity: f64,
    combine: fn(T, T) -> T,
) -> Outcome {
    let mut inclusive = x.to_vec();
    (1..x.len()).for_each(|i| inclusive[i] = combine(inclusive[i - 1], x[i]));
    let expected = [&inclusive, &[cast(identity)][..], &inclusive].concat();
    assert_same(std::any::type_name_of_val(&op), &folds(op, x)?, &expected);
    Ok(())
}

#[test]
fn integer_folds_wrap() -> Outcome {
    fn check<T: Word + Integer>() -> Outcome {
        lengths().try_for_each(|len| {
            let odd: Vec<T> = anything::<T>(len).into_iter().map(|value| value | T::ONE).collect();
            assert_folds(Sum, &odd, 0.0, T::wrapping_add)?;
            assert_folds(Product, &odd, 1.0, T::wrapping_mul)
        })
    }
    for_types!(check: u32, i32, u64, i64)
}

#[test]
fn extremes_skip_nans() -> Outcome {
    fn check<T: Word>() -> Outcome {
        let only_nans = vec![cast(f64::NAN); 40];
        // Sorted inputs make every element count.
        let mut rising = anything::<T>(if is_simulated() { 1500 } else { 12_000 });
        rising.sort_by(order);
        let falling = rising.iter().rev().copied().collect();
        lengths().map(anything::<T>).chain([only_nans, rising, falling]).try_for_each(|x| {
            assert_folds(Min, &x, f64::INFINITY, |a, b| a.min(b))?;
            assert_folds(Max, &x, f64::NEG_INFINITY, |a, b| a.max(b))
        })
    }
    for_types!(check: u32, i32, u64, i64, f32, f64)
}

#[test]
fn float_folds_are_exact_where_no_order_rounds() -> Outcome {
    fn check<T: Real>() -> Outcome {
        for len in lengths() {
            let mut whole: Vec<T> = uniform::<T>(len, 1).iter().map(|&x| (x * cast(100)).trunc()).collect();
            let signs: Vec<T> = whole.iter().map(|x| x.signum()).collect();
            assert_folds(Product, &signs, 1.0, |a, b| a * b)?;
            whole.iter_mut().skip(5000).take(1).for_each(|x| *x = T::NAN);
            assert_folds(Sum, &whole, 0.0, |a, b| a + b)?;
        }
        assert_folds(Sum, &[-T::ZERO; 70], 0.0, |a, b| a + b)
    }
    for_types!(check: f32, f64)
}

/// A device that is quick enough for millions of elements: the default one, or else the CPU.
fn quick_device() -> Result<Device, LaunchError> {
    if is_simulated() { Ok(Device::cpu()) } else { Device::best() }
}

#[test]
fn float_sums_are_accurate_and_repeatable() -> Outcome {
    folds(Sum, &uniform::<f32>(10_241, 2))?;
    // More than two bands of tiles, and several runs for each wave of the reduction.
    let x: Vec<f32> = uniform::<f32>(17_000_000, 3).iter().map(|x| x.abs()).collect();
    let scan_on = |device: Device| {
        let (input, out) = (device.buffer(&x)?, device.zeros(x.len())?);
        inclusive_scan(Sum, &input, &out)?;
        Ok::<_, LaunchError>((out.to_vec()?, reduce(Sum, &input)?))
    };
    let (scanned, total) = scan_on(quick_device()?)?;
    assert!((scanned.clone(), total) == scan_on(Device::cpu())?);
    let mut exact = 0.0;
    for (&value, &sum) in x.iter().zip(&scanned) {
        exact += f64::from(value);
        assert!((f64::from(sum) - exact).abs() <= exact * 1e-6, "{sum} for {exact}");
    }
    assert!((f64::from(total) - exact).abs() <= exact * 2e-7);
    Ok(())
}

/// `total_cmp`, or `cmp` for integers. A cast may change a NaN, so it starts from the bits.
fn order<T: Word>(a: &T, b: &T) -> Ordering {
    let [x, y] = [a, b].map(|value| cast::<u64>(value.to_bits()));
    match (is_float::<T>(), size_of::<T>()) {
        (true, 4) => f32::from_bits(x as u32).total_cmp(&f32::from_bits(y as u32)),
        (true, _) => f64::from_bits(x).total_cmp(&f64::from_bits(y)),
        (false, _) => a.partial_cmp(b).unwrap(),
    }
}

#[test]
fn sorts_are_stable() -> Outcome {
    fn check<K: Word, V: Word>(device: &Device, len: usize) -> Outcome {
        check_keys::<K, V>(device, anything(len))
    }
    fn check_keys<K: Word, V: Word>(device: &Device, keys: Vec<K>) -> Outcome {
        let len = keys.len();
        let mut pairs: Vec<(K, V)> = keys.iter().copied().zip((0..len).map(cast)).collect();
        let (alone, with_values) = (device.buffer(&keys)?, device.buffer(&keys)?);
        let values = device.buffer(&pairs.iter().map(|pair| pair.1).collect::<Vec<_>>())?;
        sort(&alone)?;
        sort_pairs(&with_values, &values)?;
        pairs.sort_by(|a, b| order(&a.0, &b.0));
        let (sorted_keys, sorted_values): (Vec<K>, Vec<V>) = pairs.into_iter().unzip();
        assert!(
            bits(&alone.to_vec()?) == bits(&sorted_keys)
                && bits(&with_values.to_vec()?) == bits(&sorted_keys)
        );
        assert_same("values", &values.to_vec()?, &sorted_values);
        Ok(())
    }
    let checks = [
        check::<u32, u32>,
        check::<i32, f64>,
        check::<f32, i32>,
        check::<u64, u32>,
        check::<i64, u64>,
        check::<f64, f32>,
    ];
    for check in checks {
        lengths().try_for_each(|len| check(&Device::best()?, len))?;
        check(&Device::checker(), 3073)?;
    }
    // A GPU skips the bytes in which all keys agree: here all, all but one, and every other one.
    for (device, mask) in
        [(Device::best()?, 0), (Device::checker(), 0xFF00), (Device::best()?, 0xFF_00FF_00FF)]
    {
        check_keys::<u64, u32>(&device, anything::<u64>(3000).iter().map(|key| key & mask).collect())?;
    }
    // More tiles than run at once.
    let device = quick_device()?;
    check::<f32, u32>(&device, if device.is_gpu() { 17_000_001 } else { 300_001 })
}

#[test]
fn compaction_keeps_the_order() -> Outcome {
    fn check<T: Number>() -> Outcome {
        for (len, density) in lengths().flat_map(|len| [(len, -1.0), (len, 0.3), (len, 1.0)]) {
            let x = anything::<T>(len);
            let keep: Vec<u8> =
                uniform::<f64>(len, 4).iter().map(|&u| if u < density { 0x82 } else { 0 }).collect();
            let kept = run(len, |device| compact(&device.buffer(&x)?, &device.buffer(&keep)?)?.to_vec())?;
            let expected: Vec<T> =
                x.iter().zip(&keep).filter(|(_, keep)| **keep != 0).map(|(&x, _)| x).collect();
            assert!(bits(&kept) == bits(&expected), "length {len}, density {density}");
        }
        Ok(())
    }
    for_types!(check: i8, f16, f32, usize)
}

#[test]
fn histograms_count_each_value_once() -> Outcome {
    fn check<T: Number>() -> Outcome {
        for (len, bins) in lengths().chain([70_000]).zip([1, 7, 5000].into_iter().cycle()) {
            let mut rng = Rng::with_seed(len as u64);
            let mut x: Vec<T> = (0..len).map(|_| cast(rng.i32(-30..130))).collect();
            x.iter_mut().step_by(9).for_each(|value| *value = cast(f64::NAN));
            let mut expected = vec![0; bins];
            let inside =
                x.iter().filter(|&&x| !is_nan(x)).map(|&x| cast::<i64>(x)).filter(|x| (-10..100).contains(x));
            inside.for_each(|x| expected[(x + 10) as usize * bins / 110] += 1);
            let counts = run(len, |device| histogram(&device.buffer(&x)?, -10.0..100.0, bins)?.to_vec())?;
            assert_same("counts", &counts, &expected);
        }
        Ok(())
    }
    for_types!(check: u8, u16, u32, i8, i16, i32, i64, f32, f64)
}

#[test]
fn transposes_move_every_element() -> Outcome {
    fn check<T: Number>() -> Outcome {
        for (rows, columns) in
            [(0, 5), (5, 0), (1, 1), (1, 257), (257, 1), (32, 32), (31, 33), (7, 1463), (100, 65)]
        {
            let x = anything::<T>(rows * columns);
            let got = run(x.len(), |device| {
                let out = device.zeros(x.len())?;
                transpose((rows, columns), &device.buffer(&x)?, &out)?;
                out.to_vec()
            })?;
            let expected: Vec<T> = (0..x.len()).map(|i| x[i % rows * columns + i / rows]).collect();
            assert!(bits(&got) == bits(&expected), "{rows} × {columns}");
        }
        Ok(())
    }
    for_types!(check: u8, bf16, f32, i64)
}

#[test]
fn products_have_the_bits_of_a_loop() -> Outcome {
    fn check<T: Real>() -> Outcome {
        for (m, k, n) in
            [(0, 3, 2), (2, 0, 3), (1, 1, 1), (1, 33, 257), (64, 16, 64), (65, 17, 63), (30, 100, 70)]
        {
            let (mut a, b) = (uniform::<T>(m * k, 5), uniform::<T>(k * n, 6));
            a.iter_mut().skip(40).step_by(301).for_each(|x| *x = T::NAN);
            let got = run(m * n, |device| {
                let out = device.buffer(&vec![T::ONE; m * n])?;
                matmul((m, k, n), &device.buffer(&a)?, &device.buffer(&b)?, &out)?;
                out.to_vec()
            })?;
            let element =
                |at: usize| (0..k).fold(T::ZERO, |sum, i| a[at / n * k + i].mul_add(b[i * n + at % n], sum));
            assert_same("product", &got, &(0..m * n).map(element).collect::<Vec<_>>());
        }
        Ok(())
    }
    for_types!(check: f32, f64)
}

/// One point of the transform, by the definition.
fn dft<T: Real>(x: &[[T; 2]], roots: &[(f64, f64)], k: usize) -> [f64; 2] {
    x.iter().enumerate().fold([0.0; 2], |[re, im], (j, point)| {
        let ((sin, cos), [a, b]) = (roots[j * k % x.len()], point.map(cast::<f64>));
        [re + a * cos - b * sin, im + a * sin + b * cos]
    })
}

#[test]
fn transforms_match_the_definition() -> Outcome {
    fn check<T: Real>() -> Outcome {
        // Every radix of a last round, and one, two and three passes.
        let powers = (0..=if is_simulated() { 13 } else { 17 }).map(|doublings| 1 << doublings);
        for len in powers.chain([0, 3, 12, 31, 257, 3000]) {
            let x = uniform::<T>(2 * len * if len < 1 << 14 { 3 } else { 1 }, 7);
            let x = x.as_chunks::<2>().0;
            for (transform, sign) in [(Fft::forward as fn(&_, &_) -> _, -1.0), (Fft::inverse, 1.0)] {
                let got = run(len, |device| {
                    let signals = device.buffer(x)?;
                    transform(&Fft::new(device, len)?, &signals)?;
                    Ok(signals.to_vec()?.into_flattened())
                })?;
                let roots: Vec<_> =
                    (0..len).map(|k| (sign * TAU * k as f64 / len as f64).sin_cos()).collect();
                // The reference's own error is the larger one in `f64`.
                let tolerance = (len as f64).sqrt() * 8.0 * cast::<f64>(T::EPSILON) + len as f64 * 2e-15;
                assert_eq!(got.len(), 2 * x.len());
                // All points of short signals, and some hundreds of long ones.
                for at in (0..x.len()).step_by((len / 512 * 2) | 1) {
                    let expected = dft(&x[at / len * len..][..len], &roots, at % len);
                    let error = |part: usize| (cast::<f64>(got[2 * at + part]) - expected[part]).abs();
                    assert!(error(0) <= tolerance && error(1) <= tolerance, "point {at} at length {len}");
                }
            }
        }
        Ok(())
    }
    for_types!(check: f32, f64)
}

#[test]
fn bad_arguments_are_errors() -> Outcome {
    let device = Device::best()?;
    let (four, five) = (device.zeros::<f32>(4)?, device.zeros::<f32>(5)?);
    let message = |outcome: Outcome| outcome.unwrap_err().to_string();
    assert_eq!(message(inclusive_scan(Sum, &four, &five)), "`out` must have 4 elements, but it has 5");
    assert_eq!(message(sort_pairs(&four, &five)), "`values` must have 4 elements, but it has 5");
    assert!(message(transpose((usize::MAX, 2), &four, &four)).starts_with("`x` must have"));
    assert!(message(matmul((2, 2, 2), &four, &five, &four)).starts_with("`b` must have"));
    assert!(matches!(inclusive_scan(Sum, &four, &four), Err(LaunchError::Overlap { .. })));
    assert!(compact(&four, &device.zeros(5)?).is_err());
    for (range, bins) in [(0.0..1.0, 0), (1.0..1.0, 4), (0.0..f64::INFINITY, 4), (f64::NAN..1.0, 4)] {
        assert!(histogram(&four, range, bins).is_err());
    }
    assert!(Fft::<f32>::new(&device, 4)?.forward(&device.zeros(6)?).is_err());
    assert!(matches!(Fft::<f32>::new(&device, usize::MAX / 3), Err(LaunchError::OutOfMemory { .. })));

    let keys = device.buffer(&[3_u32, 1, 2])?;
    assert!(sort_pairs(&keys, &keys).is_err());
    assert_eq!(keys.to_vec()?, [3, 1, 2]);
    Ok(())
}

/// The known answers that come with the authors' Random123 library.
#[test]
fn philox_gives_the_published_answers() {
    assert_eq!(philox([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
    assert_eq!(philox([u32::MAX; 4], [u32::MAX; 2]), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
    let digits_of_pi = philox([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0]);
    assert_eq!(digits_of_pi, [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]);
    let mut rng = random::Rng::new(5 << 32 | 4, 7 << 32 | 6);
    assert_eq!(
        [[(); 4]; 2].map(|block| block.map(|()| rng.u32())),
        [0, 1].map(|n| philox([n, 0, 6, 7], [4, 5]))
    );
}

#[device]
fn draws(stream: usize) -> [f64; 4] {
    let mut rng = random::Rng::new(9, stream as u64);
    [rng.f32() as f64, rng.f64(), rng.below(6) as f64, rng.normal() as f64]
}

#[kernel]
fn draw(out: &mut [[f64; 4]]) {
    out[global_index()] = draws(global_index());
}

#[test]
fn kernels_draw_the_hosts_numbers_with_the_right_moments() -> Outcome {
    let mut out = vec![[0.0; 4]; 16384];
    draw.launch(out.len(), (&mut out,))?;
    assert!(out.iter().enumerate().all(|(stream, row)| *row == draws(stream)));
    let n = out.len() as f64;
    for (column, (mean, variance)) in
        [(0.5, 1.0 / 12.0), (0.5, 1.0 / 12.0), (2.5, 35.0 / 12.0), (0.0, 1.0)].into_iter().enumerate()
    {
        let moment = |power| out.iter().map(|row| (row[column] - mean).powi(power)).sum::<f64>() / n;
        assert!(moment(1).abs() < 4.0 * (variance / n).sqrt(), "the mean of column {column}");
        assert!(
            (moment(2) / variance - 1.0).abs() < 4.0 * (2.0 / n).sqrt(),
            "the variance of column {column}"
        );
    }
    Ok(())
}
