//! Which launches get which variant, and what the variants hold.

use super::Arg::Size;
use super::Optimisation::*;
use super::*;

/// A kernel over `x`, `out`, `w` and `h`, in which `i` and `j` are the global ids along x and y.
fn kernel(body: &str) -> Kernel {
    compile(&format!(
        "#[kernel(workgroup = (8, 4))] fn k(x: &[u32], out: &mut [u32], w: usize, h: usize) {{
            let (i, j) = (global_id().x, global_id().y);
            {body}
        }}"
    ))
}

const GRID: [u64; 3] = [5, 3, 1];

fn image(input: usize) -> [Arg; 4] {
    [words(input, 370), zeros(370), Size(37), Size(10)]
}

#[test]
fn a_precondition_is_tight() {
    for access in [
        "x[j * w + i]",
        "x[(h - 1 - j) * w + (w - 1 - i)]",
        "x[(j + 1).min(h - 1) * w + i.saturating_sub(1).max(i)]",
        "x[if i + 1 < w { j * w + i + 1 } else { 0 }]",
        "{ let left = i.wrapping_sub(1); if left < w - 1 { x[j * w + left + 1] } else { 0 } }",
        "x[(j as i32 * w as i32 + (i as i32 + 1).clamp(0, w as i32 - 1)) as usize]",
        "{ let flat = j * w + i; x[flat / w * w + flat % w] }",
        "{ let (mut at, mut sum) = (i, 0); for _ in 0..h { sum += x[at]; at += w; } sum }",
        "{ let (mut at, mut sum) = (i, 0); while at < w * h { sum += x[at]; at += w; } sum }",
    ] {
        let kernel = kernel(&format!("if i < w && j < h {{ out[j * w + i] = {access}; }}"));
        let fits = compare(&kernel, GRID, &image(370));
        assert!(
            fits.chosen().is_fast && checks(&fits.chosen().kernel) == 0,
            "{access}\n{}",
            fits.chosen().kernel
        );
        let short = compare(&kernel, GRID, &image(369));
        assert!(short.faults && !short.chosen().is_fast, "{access}");
    }
}

#[test]
fn arguments_that_would_wrap_get_the_general_variant() {
    let kernel = kernel("if i < 37 && j == 0 { out[i] = x[i * w + h]; }");
    for (w, h) in [(1 << 32, 0), (1, u64::MAX), (1 << 63, 0), (u64::MAX, 40), (1 << 31, 0)] {
        assert!(
            !compare(&kernel, GRID, &[words(370, 9), zeros(37), Size(w), Size(h)]).chosen().is_fast,
            "{w} {h}"
        );
    }
    let mut optimised = kernel.clone();
    optimise(&mut optimised);
    let plan = gpu_plan(&optimised, &EVERYTHING).launch_plan();
    for grid in [[1 << 28, 1, 1], [1, 65536, 1], [u64::MAX, u64::MAX, u64::MAX]] {
        let args = [words(370, 9), zeros(37), Size(1), Size(0)];
        assert_eq!(plan.choose(&block(&kernel, grid, &args)).0, plan.variants.len() - 1);
    }
}

#[test]
fn a_huge_seed_does_not_cost_the_fast_variant() {
    let kernel = kernel("if j == 0 && i < w { out[i] = ((h + i) >> 20) as u32 + x[(h + i) % 64]; }");
    assert!(
        compare(&kernel, GRID, &[words(64, 9), zeros(37), Size(37), Size(u64::MAX - 5)]).chosen().is_fast
    );
}

#[test]
fn loops_over_data_report_the_same_fault() {
    for step in [1, 3] {
        let kernel = kernel(&format!(
            "if j > 0 || i >= w {{ return; }}
            let (first, mut sum) = (x[i] as usize, 0);
            for at in (first..first + x[i + 1] as usize).step_by({step}) {{ sum += x[x[at] as usize] * x[at + 2]; }}
            out[i] = sum;"
        ));
        for (input, limit, faults) in [(100, 40, false), (60, 40, true), (45, 50, true)] {
            let compared = compare(&kernel, GRID, &[words(input, limit), zeros(37), Size(37), Size(1)]);
            compared.assert_fired(&[CheckHoisted, LoopBatched]);
            assert_eq!((compared.chosen().is_fast, compared.faults), (true, faults), "{step} {input}");
        }
    }
}

#[test]
fn loads_come_early_in_a_loop_with_collectives() {
    let kernel = kernel(
        "let mut sum = 0;
        for k in 0..42 { sum += wave::inclusive_scan(Sum, x[i + k]) * wave::broadcast(sum | 1, 3); }
        if i < w && j == 0 { out[i] = sum; }",
    );
    let compared = compare(&kernel, GRID, &[words(200, 99), zeros(37), Size(37), Size(1)]);
    compared.assert_fired(&[LoopBatched]);
}

#[test]
fn fused_workgroups_have_each_effect_once() {
    let kernel = kernel(
        "if i < w && j < h { out[j * w + i] += x[i]; }
        if i >= w && j == 0 { atomic_max(&mut out[371], i as u32); }
        atomic_add(&mut out[370], (i + j) as u32);",
    );
    let compared = compare(&kernel, GRID, &[words(37, 99), words(372, 9), Size(37), Size(10)]);
    compared.assert_fired(&[WorkgroupsFused, AtomicsCombined]);
    assert_eq!(compared.chosen().launch.workgroups, [4, 2, 1]);
}

#[test]
fn a_fused_workgroup_keeps_its_neighbouring_stores_together() {
    let kernel =
        kernel("if i < w && j < h { for k in 0..4 { out[4 * (j * w + i) + k] = (i * k + j) as u32; } }");
    let compared = compare(&kernel, GRID, &[zeros(1), zeros(4 * 370), Size(37), Size(10)]);
    assert_eq!(count(&compared.chosen().kernel, |op| matches!(op, Op::StoreWide(..))), 4 * 2);
}

#[test]
fn a_fused_workgroup_reads_what_it_stored() {
    let kernel = kernel(
        "if i < w && j < h {
            let at = 2 * (j * w + i);
            (out[at], out[at + 1]) = (i as u32, j as u32);
            out[at + 1] = out[at + h % 2] + 7;
        }",
    );
    compare(&kernel, GRID, &[zeros(1), words(742, 99), Size(37), Size(10)]).assert_fired(&[WorkgroupsFused]);
}

#[test]
fn fused_workgroups_share_the_tiles_that_they_agree_on() {
    let kernel = kernel(
        "let (columns, rows, t) = (shared::<[u32; 32]>(), shared::<[u32; 32]>(), local_index());
        (columns[t], rows[t]) = (x[i], x[j]);
        barrier();
        if i < w && j < h { out[j * w + i] = 1; }
        let product = columns[(t + 1) % 32] * rows[(t + 5) % 32];
        if i < w && j < h { out[j * w + i] += product; }",
    );
    let compared = compare(&kernel, GRID, &image(40));
    compared.assert_fired(&[AccessWidened, BarrierWeakened]);
    assert_eq!(compared.chosen().launch.shared_bytes, (4 + 2) * 32 * 4);
}

#[test]
fn workgroups_that_may_wait_or_part_ways_are_not_fused() {
    for body in [
        "fence(AtomicScope::Device); out[0] = 1;",
        "for _ in 0..workgroup_id().x { out[0] = 1; }",
        "if workgroup_id().x == 1 { out[0] = workgroup::reduce(Sum, 1u32); }",
        "out[out[i] as usize + 50] = 1;",
    ] {
        assert_eq!(compare(&kernel(body), GRID, &image(40)).chosen().launch.workgroups, [1; 3], "{body}");
    }
}

#[test]
fn fused_workgroups_keep_their_checks() {
    let kernel = kernel("if i < w && j < h { out[j * w + i] = x[x[j * w + i] as usize]; }");
    for (limit, faults) in [(370, false), (380, true)] {
        let compared = compare(&kernel, GRID, &[words(370, limit), zeros(370), Size(37), Size(10)]);
        assert_eq!((compared.chosen().launch.workgroups, compared.faults), ([4, 2, 1], faults));
    }
}

#[test]
fn neighbouring_rows_share_their_loads() {
    let loads = |column: &str| {
        let kernel = kernel(&format!("let at = (j + 1) * w + i; out[j * 40 + i] = {column};"));
        let compared = compare(&kernel, GRID, &[words(600, 99), zeros(480), Size(40), Size(12)]);
        count(&compared.chosen().kernel, |op| matches!(op, Op::LoadGlobal(_)))
    };
    assert_eq!(loads("x[at - w] + x[at] * x[at + w]"), 4 * (2 + 2));
    assert_eq!(loads("x[at - 1] + x[at] * x[at + 1]"), 4 * 2 * 3);
}

#[test]
fn a_row_has_wide_loads_if_its_length_allows() {
    let kernel = kernel(
        "let mut sum = 0; for k in 0..h { sum = 3 * sum + x[i * h + k]; } if j == 0 { out[i] = sum; }",
    );
    for length in [0, 3, 4, 9, 12, 40] {
        let compared =
            compare(&kernel, GRID, &[words(40 * length, 99), zeros(40), Size(0), Size(length as u64)]);
        compared.assert_fired(&[LoopSplit, RowAligned, AccessWidened]);
        assert!(compared.chosen().is_fast || length == 0);
    }
}

#[test]
fn checks_settle_in_reversed_loops_and_under_sums() {
    for body in [
        "let mut sum = 0; for k in (1..w).rev() { sum = 3 * sum + x[k]; } if j == 0 { out[i] = sum; }",
        "if i + h <= w && j == 0 { for k in 0..h { out[i] += x[i + k]; } }",
    ] {
        let compared = compare(&kernel(body), GRID, &[words(37, 99), zeros(40), Size(37), Size(10)]);
        assert!(compared.chosen().is_fast && checks(&compared.chosen().kernel) == 0, "{body}");
    }
}

#[test]
fn a_count_that_seldom_peaks_does_not_cost_the_fast_variant() {
    let kernel = kernel(
        "let mut rank = 0usize;
        for k in 0..300 { if x[k] == x[i] + 9 { rank += 1; } }
        if j == 0 { out[i] = x[i + 260 + rank]; }",
    );
    assert!(compare(&kernel, GRID, &[words(300, 9), zeros(40), Size(0), Size(0)]).chosen().is_fast);
}

#[test]
fn only_a_variant_that_can_fault_polls() {
    let kernel = kernel(
        "let mut v = x[i] + 1; while v != 1 { v = if v % 2 == 0 { v / 2 } else { 3 * v + 1 }; } out[0] = v;",
    );
    let variants = compare(&kernel, GRID, &image(40)).plan.variants;
    let polls = |variant: &Variant| count(&variant.kernel, |op| *op == Op::Poll);
    assert_eq!(variants.iter().map(polls).collect::<Vec<_>>(), [0, 1]);
}

#[test]
fn butterflies_run_in_registers() {
    for (leads, step) in [
        ("t & j == 0", "(s[t], s[t + j]) = (p + q, p - q + n as u32 * t as u32);"),
        ("t & j == 0 && t < 48", "(s[t], s[t ^ j]) = (q, 3 * p);"),
        ("t ^ j < t", "if (p <= q) != (t & 16 == 0) { (s[t], s[t ^ j]) = (q, p); }"),
    ] {
        let kernel = compile(&format!(
            "#[kernel(workgroup = 64)] fn k(x: &mut [u32], n: usize) {{
                let (s, t, mut j) = (shared::<[u32; 64]>(), local_id().x, 1);
                s[t] = x[global_id().x];
                while j < 64 {{
                    barrier();
                    if {leads} {{ let (p, q) = (s[t], s[t ^ j]); {step} }}
                    j *= 2;
                }}
                barrier();
                x[global_id().x] = s[t];
            }}"
        ));
        let compared = compare(&kernel, [5, 1, 1], &[words(320, 20), Size(3)]);
        compared.assert_fired(&[PairSplit, CellInRegister]);
        assert_eq!(barriers(&compared.chosen().kernel), 1, "{}", compared.chosen().kernel);
    }
}

#[test]
fn neighbouring_bytes_and_halves_move_as_words() {
    let kernel = compile(
        "#[kernel(workgroup = 8)] fn k(pixels: &[[i8; 4]], out: &mut [f16]) {
            let i = global_id().x;
            let [r, g, b, a] = pixels[i];
            out[2 * i + 1] = cast::<f16>(r as i32 - g as i32);
            out[2 * i] = cast::<f16>(b as i32 * a as i32);
        }",
    );
    let compared = compare(&kernel, [3, 1, 1], &[words(24, u32::MAX), zeros(24)]);
    assert_eq!(count(&compared.chosen().kernel, |op| op.address().is_some()), 2);
}

#[test]
fn pairs_of_bytes_move_as_halves() {
    let kernel = compile(
        "#[kernel(workgroup = 8)] fn k(x: &[i8], out: &mut [u8]) {
            let i = global_id().x;
            for k in 0..6 { out[6 * i + k] = (x[6 * i + 5 - k] >> 1) as u8; }
        }",
    );
    let compared = compare(&kernel, [3, 1, 1], &[words(36, u32::MAX), zeros(36)]);
    assert_eq!(count(&compared.chosen().kernel, |op| op.address().is_some()), 6);
}

/// A kernel that reads `x` at an index made from `u`, the global id as a float, and the float `scale`.
fn resampling(index: &str) -> Kernel {
    compile(&format!(
        "#[kernel(workgroup = 8)] fn k(x: &[u32], out: &mut [u32], n: usize, scale: f32) {{
            let i = global_id().x;
            if i >= n {{ return; }}
            let u = i as f32;
            let at = {index};
            out[i] = x[at] + 1000 * (at as f32) as u32;
        }}"
    ))
}

fn samples(len: usize, scale: f32) -> [Arg; 4] {
    [words(len, 999), zeros(37), Size(37), Arg::Word(scale.to_bits())]
}

#[test]
fn a_precondition_on_floats_is_tight() {
    for (index, scale, last) in [
        ("(u * scale) as usize", 0.625, 22),
        ("(u * scale + 40.0) as usize", -1.0, 40),
        ("(50.0 - u / scale).ceil() as usize", -8.0, 55),
        ("((u + 0.5) * scale - 0.5).floor().max(0.0) as i32 as usize", 0.5, 17),
        ("(i as f64 * scale as f64).round_ties_even() as isize as usize", 0.125, 4),
        ("((u - 30.0) * (u * scale - 2.0)).min(60.0) as u32 as usize", 1.0, 60),
    ] {
        let kernel = resampling(index);
        let fits = compare(&kernel, [5, 1, 1], &samples(last + 1, scale));
        assert_eq!(fits.chosen().launch.workgroups, [4, 1, 1], "{index}\n{}", fits.chosen().kernel);
        let short = compare(&kernel, [5, 1, 1], &samples(last, scale));
        assert!(short.faults && !short.chosen().is_fast, "{index}");
    }
}

#[test]
fn odd_scales_keep_their_results_and_faults() {
    let magnitudes =
        [0.0, 1e-45, 0.7, 3.0, 119_304_650.0, 4_294_967_296.0, 1e30, f32::MAX, f32::INFINITY, f32::NAN];
    for index in [
        "(u * scale) as usize",
        "(u * scale) as isize as usize",
        "((u * scale) as usize).min(39)",
        "((u * scale) as isize).clamp(-9, 9).wrapping_add(9) as usize",
        "(u * scale) as usize % 37",
        "((u - 5.0) / scale) as usize",
        "(((u - 5.0) * scale * scale).min(9.0).max(3.0) as usize).wrapping_sub(3)",
        "((u - 5.0) * (u - 9.0) * scale).trunc() as u8 as usize",
        "(scale / (u - 5.0)) as usize",
    ] {
        let kernel = resampling(index);
        for scale in magnitudes.into_iter().flat_map(|scale| [scale, -scale]) {
            compare(&kernel, [5, 1, 1], &samples(40, scale));
        }
    }
}

#[test]
fn an_index_that_a_float_test_guards_does_not_cost_the_fast_variant() {
    let kernel = resampling("{ let v = u * scale; if v < 20.0 { v.floor() as usize } else { 0 } }");
    assert!(compare(&kernel, [5, 1, 1], &samples(20, 3.0)).chosen().is_fast);
}

#[test]
fn a_body_reuses_the_loads_of_its_condition() {
    for (body, loads) in [
        ("if i < w && x[i] > 99 { out[j * w + i] = x[i]; }", 1),
        ("let big = i < w && x[i] > 99; if big { out[j * w + i] = x[i] + big as u32; }", 1),
        (
            "let big = i < w && x[i] > 99; if big { out[j * w + i] = x[i]; } if big { out[j * w + i] += 1; }",
            2,
        ),
        ("if i < w && x[i] > 99 { out[j * w + i] = x[i]; } else if i == 3 { out[j * w + i] = 7; }", 2),
    ] {
        let kernel = kernel(&format!("if j < h {{ {body} }}"));
        let general = compare(&kernel, GRID, &image(37)).plan.variants.pop().unwrap().kernel;
        assert_eq!(count(&general, |op| op.as_load().is_some()), loads, "{general}");
        assert!(compare(&kernel, GRID, &image(36)).faults, "{body}");
    }
}
