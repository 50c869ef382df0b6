//! Fourier transforms.

use std::f64::consts::TAU;

use super::*;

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
