//! Reductions and scans.

use super::*;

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

#[test]
fn wide_prefixes_cross_bands() -> Outcome {
    let (device, x) = (quick_device()?, anything::<u64>(2_700_001));
    let (input, out) = (device.buffer(&x)?, device.zeros(x.len())?);
    let expected = |combine: fn(u64, u64) -> u64| -> Vec<u64> {
        x.iter().scan(0, |total, &value| Some(std::mem::replace(total, combine(*total, value)))).collect()
    };
    exclusive_scan(Sum, &input, &out)?;
    assert_same("sums", &out.to_vec()?, &expected(u64::wrapping_add));
    exclusive_scan(Max, &input, &out)?;
    assert_same("maxima", &out.to_vec()?, &expected(std::cmp::max));
    Ok(())
}
