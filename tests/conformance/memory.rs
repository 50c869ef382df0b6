//! Buffers and shared memory: their edges, their limits, and races on them.

use kernel_runtime::prelude::*;

use crate::support::device;

#[cfg(unix)]
#[path = "../support/guarded.rs"]
mod guarded;

#[test]
fn all_48_kib_of_shared_memory_start_as_zeros() {
    #[kernel(workgroup = 192)]
    fn whole_shared(out: &mut [u64]) {
        let (cells, l) = (shared::<[[u64; 192]; 32]>(), local_id().x);
        let mut sum = 0;
        for row in cells.iter_mut() {
            sum += row[l];
            row[l] = global_id().x as u64;
        }
        barrier();
        // The collective needs room beyond the user's.
        out[global_id().x] = sum + cells[l % 32][191 - l] + workgroup::reduce(Max, sum);
    }
    // Later workgroups reuse the memory of earlier ones.
    let mut out = vec![0; 192 * 6];
    whole_shared.launch(out.len(), (&mut out,)).unwrap();
    assert_eq!(out, Vec::from_iter((0..192 * 6).map(|i| i / 192 * 192 + 191 - i % 192)));
}

#[test]
fn each_work_item_reads_and_writes_a_long_row() {
    #[kernel(workgroup = 24)]
    fn running_sums(a: &[u32], b: &mut [u32], rows: usize, cols: usize) {
        let (row, mut sum) = (global_id().x, 0u32);
        if row >= rows {
            return;
        }
        for pass in 1..=rows as u32 % 4 {
            for col in 0..cols {
                sum += a[row * cols + col] * pass;
                b[row * cols + col] = sum;
            }
        }
    }
    for (rows, cols) in [(35, 150), (50, 64), (18, 17), (33, 1)] {
        let (a, mut b) = (Vec::from_iter(0..(rows * cols) as u32), vec![0; rows * cols]);
        running_sums.launch(rows, (&a, &mut b, rows, cols)).unwrap();
        let last = rows as u32 % 4;
        let sums = a.chunks(cols).flat_map(|row| {
            let earlier = row.iter().sum::<u32>() * (1..last).sum::<u32>();
            (1..=cols).map(move |end| earlier + last * row[..end].iter().sum::<u32>())
        });
        assert_eq!(b, Vec::from_iter(sums), "{rows} rows of {cols}");
    }
}

#[test]
fn sixteen_kib_of_local_arrays() {
    #[kernel(workgroup = 33)]
    fn large_local(step: usize, out: &mut [u32]) {
        let (mut cells, i) = ([1u32; 4096], global_id().x);
        for k in 0..40 {
            cells[(i + k * step) % 4096] += k as u32;
        }
        out[i] = cells[(i + 39 * step) % 4096] * 100 + cells[(i + 1) % 4096];
    }
    let mut out = [0; 66];
    large_local.launch(66, (1024, &mut out)).unwrap();
    assert_eq!(out, [(1 + (3..40).step_by(4).sum::<u32>()) * 100 + 1; 66]);
}

/// Neighbouring bytes belong to different workgroups, which may run at once.
#[kernel(workgroup = 64)]
fn interleave(input: &[u8], bytes: &mut [u8], halves: &mut [u16]) {
    let i = workgroup_id().x / 3 * 64 + local_id().x;
    if i < input.len() && i % 3 == workgroup_id().x % 3 {
        bytes[i] = input[i] + 1;
        halves[input.len() - 1 - i] += input[i] as u16;
    }
}

#[test]
fn idle_lanes_store_nothing() {
    let input = Vec::from_iter((0..3001).map(|i| (i % 200) as u8));
    let (mut bytes, mut halves) = (vec![0; 3001], vec![1000; 3001]);
    interleave.launch(3 * 3008, (&input, &mut bytes, &mut halves)).unwrap();
    assert!(input.iter().zip(bytes).all(|(input, byte)| byte == input + 1));
    assert!(input.iter().rev().zip(halves).all(|(&input, half)| half == 1000 + u16::from(input)));
}

#[test]
fn vectors_at_any_offset_in_a_buffer() {
    #[kernel(workgroup = 32)]
    fn vectors(flat: &[f32], quads: &mut [[f32; 4]], triples: &mut [[u8; 3]], pairs: &mut [f32]) {
        let i = global_id().x;
        if i < quads.len() {
            let [a, b, c, d] = quads[i];
            quads[i] = [d + flat[4 * i], c + flat[4 * i + 1], b + flat[4 * i + 2], a + flat[4 * i + 3]];
            triples[i] = [triples[i][2], i as u8, triples[i][0]];
            (pairs[2 * i], pairs[2 * i + 1]) = (a, d);
        }
    }
    let (device, ramp) = (device(), Vec::from_iter((0..210).map(|k| k as f32)));
    for offset in 0..4 {
        let flat = device.buffer(&ramp).unwrap().slice(offset..);
        let pairs = device.zeros::<f32>(110).unwrap();
        let (mut quads, mut triples) = ([[1.0, 2.0, 3.0, 4.0]; 50], [[7, 8, 9]; 50]);
        vectors.launch(50, (&flat, &mut quads, &mut triples, &pairs.slice(offset..))).unwrap();
        assert_eq!(quads, std::array::from_fn(|i| [(4 * i + offset + 4) as f32; 4]));
        assert_eq!(triples, std::array::from_fn(|i| [9, i as u8, 7]));
        assert_eq!(
            pairs.to_vec().unwrap(),
            [vec![0.0; offset], [1.0, 4.0].repeat(50), vec![0.0; 10 - offset]].concat()
        );
    }
}

#[test]
fn stores_of_one_value_do_not_race() {
    #[kernel(workgroup = 64)]
    fn any_negative(x: &[i32], found: &mut [u32]) {
        let flag = shared::<u32>();
        if x[global_id().x] < 0 {
            *flag = 1;
        }
        barrier();
        if *flag == 1 {
            found[0] = 1;
        }
    }
    for (x, expected) in [(Vec::from_iter(-100..156), 1), (Vec::from_iter(0..256), 0)] {
        let mut found = [0];
        any_negative.launch(256, (&x, &mut found)).unwrap();
        assert_eq!(found, [expected]);
    }
}

#[test]
fn a_wave_barrier_orders_memory_within_the_wave() {
    #[kernel(workgroup = 96)]
    fn wave_rounds(out: &mut [usize]) {
        let (cells, l) = (shared::<[usize; 96]>(), local_id().x);
        cells[l] = l;
        // Each wave has its own number of rounds.
        for _ in 0..=wave_id() {
            wave::barrier();
            let next = cells[l / 32 * 32 + (l + 5) % 32];
            wave::barrier();
            cells[l] = next;
        }
        out[l] = cells[l];
    }
    let mut out = [0; 96];
    wave_rounds.launch(96, (&mut out,)).unwrap();
    assert_eq!(out, std::array::from_fn(|l| l / 32 * 32 + (l + 5 * (l / 32 + 1)) % 32));
}

#[cfg(unix)]
#[test]
fn a_partial_vector_stays_off_the_next_page() {
    use guarded::Guarded;

    for (len, touches_the_end) in
        [1, 15, 17, 63, 65, 130].into_iter().flat_map(|len| [(len, true), (len, false)])
    {
        let mut memory = [1, 1, 2].map(|size| Guarded::new(&vec![5; size * len], touches_the_end));
        let [input, bytes, halves] = memory.each_mut().map(Guarded::bytes);
        let halves: &mut [u16] = bytemuck::cast_slice_mut(halves);
        interleave.launch(3 * 192, (&*input, &mut *bytes, &mut *halves)).unwrap();
        assert!(bytes.iter().all(|&byte| byte == 6) && halves.iter().all(|&half| half == 0x050A));
        assert!(memory.iter_mut().all(Guarded::is_intact));
    }
}

/// A race may give any index, but the one that passed the test is the one used.
#[cfg(unix)]
#[test]
fn a_racing_index_cannot_leave_its_buffer() {
    use guarded::Guarded;

    #[kernel(workgroup = 64)]
    fn racing_index(rounds: usize, indices: &mut [usize], cells: &mut [u8]) {
        let (l, group) = (local_id().x, workgroup_id().x);
        for round in 0..rounds {
            let index = indices[l];
            if index < cells.len() {
                cells[index] = cells[index] % 100 + 1;
            }
            indices[l] = if (round + group) % 2 == 0 { l } else { cells.len() + l * 500 };
        }
    }
    let (mut indices, mut cells) = (Vec::from_iter(0..64), Guarded::new(&[0; 64], true));
    let rounds = if device().info().id == "cpu" { 2000 } else { 10 };
    let launched = racing_index.launch(64 * 64, (rounds, &mut indices, cells.bytes()));
    if device().info().id == "check" {
        return assert!(launched.unwrap_err().to_string().contains("race"));
    }
    launched.unwrap();
    assert!(cells.bytes().iter().all(|cell| (1..=100).contains(cell)) && cells.is_intact());
}
