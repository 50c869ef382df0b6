//! Sorts, compaction and histograms.

use super::*;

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
