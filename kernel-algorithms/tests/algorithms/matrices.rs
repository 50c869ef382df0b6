//! Transposes and products.

use super::*;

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
