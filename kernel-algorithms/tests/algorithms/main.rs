//! Each algorithm against std or a plain loop, on the device that `KERNEL_DEVICE` picks. Short inputs also run on
//! the checker, which finds races, takes the GPUs' kernels, and must give the same bits.

use std::cmp::Ordering;

use fastrand::Rng;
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

mod fft;
mod folds;
mod matrices;
mod rng;
mod sorting;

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

/// A device that is quick enough for millions of elements: the default one, or else the CPU.
fn quick_device() -> Result<Device, LaunchError> {
    if is_simulated() { Ok(Device::cpu()) } else { Device::best() }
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
