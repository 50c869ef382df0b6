//! The fast Fourier transform: Stockham's for powers of two, and Bluestein's convolution for other lengths.

mod stockham;

use std::f64::consts::FRAC_PI_2;

use kernel_runtime::prelude::*;
use stockham::Stockham;

use crate::Real;

#[device]
fn times<T: Float>(a: [T; 2], b: [T; 2]) -> [T; 2] {
    [a[0].mul_add(b[0], -(a[1] * b[1])), a[0].mul_add(b[1], a[1] * b[0])]
}

/// Multiplies the start of each signal by `factors`, or by their conjugates if `sign` is −1, and pads or cuts it
/// from `from_len` to `to_len` points.
#[kernel(for T in [f32, f64])]
fn modulate<T: Float>(
    from_len: usize,
    to_len: usize,
    sign: T,
    factors: &[[T; 2]],
    x: &[[T; 2]],
    out: &mut [[T; 2]],
) {
    let Dim3 { x: i, y: signal, .. } = global_id();
    if i < to_len {
        out[signal * to_len + i] = match factors.get(i) {
            Some(&[re, im]) => times(x[signal * from_len + i], [re, im * sign]),
            None => [T::ZERO; 2],
        };
    }
}

/// e^(−2πi · k / n). The math library makes it the same on every host, and whole quarter turns are exact.
fn root<T: Real>(k: u128, n: u128) -> [T; 2] {
    let quarters = (8 * k + n) / (2 * n);
    let rest = (4 * k) as i128 - (quarters * n) as i128;
    let (sin, cos) = math::sin_cos(FRAC_PI_2 * (rest as f64 / n as f64));
    [[cos, -sin], [-sin, -cos], [-cos, sin], [sin, cos]][quarters as usize % 4].map(cast)
}

/// A plan for discrete Fourier transforms of one length on one device. A complex number is `[re, im]`.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// let device = Device::best()?;
/// let signal = device.buffer(&[[0.0_f32, 0.0], [1.0, 0.0], [0.0, 0.0], [0.0, 0.0]])?;
/// kernel_algorithms::Fft::new(&device, 4)?.forward(&signal)?;
/// assert_eq!(signal.to_vec()?, [[1.0, 0.0], [0.0, -1.0], [-1.0, 0.0], [0.0, 1.0]]);
/// # Ok::<(), LaunchError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Fft<T> {
    len: usize,
    /// The power of two that is really transformed.
    padded: usize,
    stockham: Stockham<T>,
    convolution: Option<Convolution<T>>,
}

/// As jk = (j² + k² − (k − j)²) / 2, a transform is a convolution with a chirp, between two products with one.
#[derive(Clone, Debug)]
struct Convolution<T> {
    chirp: Buffer<[T; 2]>,
    /// The transform of the conjugate chirp, over the padded length.
    spectrum: Buffer<[T; 2]>,
}

impl<T: Real> Fft<T> {
    /// Plans transforms of `len` points. A length that is not a power of two takes four to eight times as long.
    pub fn new(device: &Device, len: usize) -> Result<Self, LaunchError> {
        let least = if len.is_power_of_two() { len } else { len.saturating_mul(2) };
        let padded = least.checked_next_power_of_two().unwrap_or(usize::MAX);
        // Asking the device first makes an absurd length an error, before any table is computed.
        let spectrum = device.zeros::<[T; 2]>(padded)?;
        let mut plan = Fft { len, padded, stockham: Stockham::new(device, padded)?, convolution: None };
        if len != padded && len != 0 {
            let n = len as u128;
            let chirp: Vec<[T; 2]> = (0..n).map(|k| root(k * k % (2 * n), 2 * n)).collect();
            let scale = cast::<T>(padded).recip();
            let tap = |i: usize| {
                chirp.get(i.min(padded - i)).map_or([T::ZERO; 2], |&[re, im]| [re * scale, -im * scale])
            };
            spectrum.write(&(0..padded).map(tap).collect::<Vec<_>>())?;
            plan.stockham.transform(T::ONE, &spectrum)?;
            plan.convolution = Some(Convolution { chirp: device.buffer(&chirp)?, spectrum });
        }
        Ok(plan)
    }

    /// Replaces each run of `len` points in `signals` by its transform: `X[k] = Σ x[j] · e^(−2πi · jk / len)`.
    pub fn forward(&self, signals: &Buffer<[T; 2]>) -> Result<(), LaunchError> {
        self.transform(T::ONE, signals)
    }

    /// The same with the opposite sign. It is not scaled: after [`forward`](Self::forward) it gives `len` times the
    /// signal.
    pub fn inverse(&self, signals: &Buffer<[T; 2]>) -> Result<(), LaunchError> {
        self.transform(-T::ONE, signals)
    }

    fn transform(&self, sign: T, signals: &Buffer<[T; 2]>) -> Result<(), LaunchError> {
        let (len, padded, device) = (self.len, self.padded, signals.device());
        if !signals.len().is_multiple_of(len) {
            let reason = format!("{} points are not a whole number of signals of {len}", signals.len());
            return Err(LaunchError::Argument(reason));
        }
        let Some(Convolution { chirp, spectrum }) = &self.convolution else {
            return self.stockham.transform(sign, signals);
        };
        let count = signals.len() / len;
        let (first, second) = (device.zeros(count * padded)?, device.zeros(count * padded)?);
        modulate::<T>.launch((padded, count), (len, padded, sign, chirp, signals, &first))?;
        self.stockham.transform(sign, &first)?;
        modulate::<T>.launch((padded, count), (padded, padded, sign, spectrum, &first, &second))?;
        self.stockham.transform(-sign, &second)?;
        modulate::<T>.launch((len, count), (padded, len, sign, chirp, &second, signals))
    }
}
