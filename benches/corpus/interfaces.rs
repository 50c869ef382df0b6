//! One map through each way of launching it, and each way of moving data.

use kernel_runtime::prelude::*;

use crate::harness::{Bench, Contestant, race, wall_clock};
use crate::threads::brighten;
use crate::workload::{Result, floats};

pub fn interfaces(bench: &Bench) -> Result<()> {
    if !bench.is_timed || !bench.wants("interfaces", "") {
        return Ok(());
    }
    let (len, device, checker) = (bench.size.elements, &bench.device, Device::checker());
    let x = floats(len, 1, 0.0, 1.0);
    let expected: Vec<f32> = x.iter().map(|x| x * 1.5 + 0.25).collect();
    let (input, queue) = (device.buffer(&x)?, device.queue());
    let zeros = || device.zeros::<f32>(len);
    let [waited, queued, written, copied, filled] = [zeros()?, zeros()?, zeros()?, zeros()?, zeros()?];
    let (mut on_host, mut read) = (vec![0.0; len], vec![0.0; len]);
    // The checker keeps a record of each cell, so it gets only a part.
    let part = len.min(1 << 16);
    let (checked_input, checked) = (checker.buffer(&x[..part])?, checker.zeros::<f32>(part)?);
    // A copy within a GPU has ended only once something reads its result.
    let settle = |buffer: &Buffer<f32>| Ok(buffer.slice(0..1).to_vec().map(drop)?);

    let rows: Vec<(&str, usize, Contestant)> = vec![
        ("map on host slices", len, wall_clock(|| Ok(brighten.launch(len, (&x, &mut on_host))?))),
        ("map on buffers", len, wall_clock(|| Ok(brighten.launch(len, (&input, &waited))?))),
        (
            "map through a queue",
            len,
            wall_clock(|| {
                Ok(queue.launch(brighten, len, (&input, &queued)).and_then(|()| queue.finish())?)
            }),
        ),
        ("map on the checker", part, wall_clock(|| Ok(brighten.launch(part, (&checked_input, &checked))?))),
        ("Buffer::write", len, wall_clock(|| Ok(written.write(&expected)?))),
        ("Buffer::read", len, wall_clock(|| Ok(waited.read(&mut read)?))),
        ("Buffer::copy_from", len, wall_clock(|| copied.copy_from(&waited).map(|()| settle(&copied))?)),
        ("Buffer::fill", len, wall_clock(|| filled.fill(2.5).map(|()| settle(&filled))?)),
    ];
    let (labels, contestants): (Vec<_>, Vec<_>) =
        rows.into_iter().map(|(name, elements, contestant)| ((name, elements), contestant)).unzip();
    let times = race(contestants)?;

    let results = [on_host, read, queued.to_vec()?, written.to_vec()?, copied.to_vec()?];
    if results.iter().any(|result| *result != expected)
        || checked.to_vec()? != expected[..part]
        || filled.to_vec()?.iter().any(|&value| value != 2.5)
    {
        return Err("interfaces: a result is wrong".into());
    }
    println!("\n{:26}{:>12}{:>16}", "interfaces", "ours", "ns an element");
    for ((name, elements), time) in labels.into_iter().zip(times) {
        println!("{name:26}{:12.3}{:16.3}", time * 1e3, time * 1e9 / elements as f64);
    }
    Ok(())
}
