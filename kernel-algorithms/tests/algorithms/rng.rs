//! Random numbers.

use kernel_algorithms::random::{self, philox};

use super::*;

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
