//! What a release stored, every later one must read. The samples are never written again.

use std::array::from_fn;

use kernel_ir::interpreter::{Argument, Interpreter};
use kernel_ir::{DecodeError, FORMAT_VERSION, Kernel};

const BYTES: &[u8] = include_bytes!("stored/version-1.bin");
const TILES: &[u8] = include_bytes!("stored/version-1-tiles.bin");
const JSON: &str = include_str!("stored/version-1.json");

#[test]
fn version_1_reads_whole_and_still_runs() {
    let kernel = Kernel::from_bytes(BYTES).unwrap();
    assert_eq!(serde_json::from_str::<Kernel>(JSON).unwrap(), kernel);
    assert_eq!(kernel.to_bytes(), BYTES);

    // The kernel of `stored/sample.rs.txt`.
    let (x, mut out, mut total) = ([1u32, 6, 27, 3], [0f32; 4], [0u32]);
    let arguments = &mut [
        Argument::input(&x),
        Argument::output(&mut out),
        Argument::output(&mut total),
        Argument::value(0.5f32),
    ];
    Interpreter::new(&kernel).run([1, 1, 1], arguments).unwrap();
    let steps = [0, 8, 111, 7];
    assert_eq!(total, [steps.iter().sum::<u32>()]);
    assert_eq!(out, [7.0 + 3.0, 111.0 + 5.0, 8.0 + 7.0, 0.0 + 11.0].map(|sum| sum * 0.5));
}

#[test]
fn version_1_with_every_bulk_op_reads_whole_and_still_runs() {
    let kernel = Kernel::from_bytes(TILES).unwrap();
    assert_eq!(kernel.to_bytes(), TILES);
    assert_eq!(serde_json::from_str::<Kernel>(include_str!("stored/version-1-tiles.json")).unwrap(), kernel);

    // The kernel of `stored/tiles.rs.txt`.
    let (x, line): ([i8; 256], [i8; 256]) = (from_fn(|at| (at % 7) as i8), from_fn(|at| (at % 11) as i8 - 5));
    let (mut out, mut rows, layout) =
        ([0i32; 256], [0i32; 64], [16u64, 16, 16, 1].map(u64::to_le_bytes).concat());
    let arguments = &mut [
        Argument::input(&x),
        Argument::Value(layout.clone()),
        Argument::input(&line),
        Argument::output(&mut out),
        Argument::Value(layout),
        Argument::output(&mut rows),
    ];
    Interpreter::new(&kernel).run([2, 1, 1], arguments).unwrap();
    let term = |i: usize, j: usize, k: usize| {
        i32::from(x[16 * i + k]) * i32::from(line[16 * j + k] + line[16 * k + j])
    };
    let sums: [i32; 256] =
        from_fn(|at| (at / 16) as i32 + (0..16).map(|k| term(at / 16, at % 16, k)).sum::<i32>());
    assert_eq!((out, rows), (sums, from_fn(|item| sums[item % 16 * 16..][..16].iter().sum())));
}

#[test]
fn an_unknown_version_is_an_error() {
    let next = FORMAT_VERSION + 1;
    let bytes = [&[next as u8], &BYTES[1..]].concat();
    assert_eq!(Kernel::from_bytes(&bytes), Err(DecodeError::UnknownVersion(next)));
    let json = JSON.replacen("\"version\":1", &format!("\"version\":{next}"), 1);
    let error = serde_json::from_str::<Kernel>(&json).unwrap_err().to_string();
    assert!(error.contains(&format!("format version {next}")), "{error}");
}

#[test]
fn damaged_bytes_never_panic() {
    for sample in [BYTES, TILES] {
        for len in 0..sample.len() {
            assert!(Kernel::from_bytes(&sample[..len]).is_err(), "{len} bytes were read as a kernel");
        }
        let mut rng = fastrand::Rng::with_seed(1);
        let refused = (0..2000).filter(|_| {
            let mut bytes = sample.to_vec();
            bytes[rng.usize(1..sample.len())] = rng.u8(..);
            Kernel::from_bytes(&bytes).map(|kernel| kernel.to_string()).is_err()
        });
        assert!(refused.count() > 500);
    }
}
