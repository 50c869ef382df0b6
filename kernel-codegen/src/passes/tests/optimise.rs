//! What `optimise` must find, and what it must leave.

use super::Optimisation::*;
use super::*;

/// Compares a kernel over `x`, `out` and `n`, in which `t` and `i` are the local and global ids.
fn body(workgroup: u32, body: &str) -> Compared {
    let kernel = compile(&format!(
        "#[kernel(workgroup = {workgroup})] fn k(x: &[u32], out: &mut [u32], n: usize) {{
            let (t, i) = (local_id().x, global_id().x);
            {body}
        }}"
    ));
    compare(
        &kernel,
        [5, 1, 1],
        &[words(5 * workgroup as usize, 40), zeros(5 * workgroup as usize), Arg::Size(37)],
    )
}

fn is_zeroed(kernel: &Kernel) -> bool {
    kernel.resources.iter().any(|resource| matches!(resource.backing, Backing::Shared { zeroed: true, .. }))
}

#[test]
fn conditions_and_earlier_checks_remove_checks() {
    for (text, left) in [
        ("if i < x.len() && i < out.len() { out[i] = x[i]; }", 0),
        ("if i >= x.len().min(out.len()) { return; } out[i] = x[i];", 0),
        ("out[i] = x[i]; out[i] += x[i];", 2),
        ("if i < out.len() && out[i] == 0 { out[i] = 1; }", 0),
        ("if i > 0 && i < x.len() { out[i] = x[i - 1]; }", 1),
        ("let mut sum = 0; for j in 0..x.len() { sum += x[j]; } out[i] = sum;", 1),
        ("out[i] = x[i * 7 % x.len()];", 2),
        ("if i <= x.len() { out[i] = x[i]; }", 2),
        ("if i < x.len() { out[i] = x[i + 1]; }", 2),
        ("if i < x.len() { out[i] = x[i - 1]; }", 2),
    ] {
        let optimised = body(32, text).optimised;
        assert_eq!(checks(&optimised), left, "{text}\n{optimised}");
    }
}

#[test]
fn a_counter_stays_uniform_past_a_break() {
    for (exit, result) in [
        ("if x[k] == i as u32 { break; }", "0"),
        ("if x[k] == i as u32 { break; }", "k"),
        ("if x[k] + t as u32 == 40 { return; } if x[k + 1] < t as u32 / 8 { break; }", "k"),
    ] {
        let text = format!(
            "let mut k = 0; while k < n {{ {exit} out[i] += 2; k += 1; }} out[i] += {result} as u32;"
        );
        let optimised = body(32, &text).optimised;
        let uniformity = Uniformity::of(&optimised);
        let is_scattered = |op: &Op| matches!(op, Op::LoadGlobal(at) if at.resource.0 == 0 && !uniformity.is_uniform(at.index));
        assert_eq!(count(&optimised, is_scattered), 0, "{optimised}");
    }
}

#[test]
fn a_cell_that_a_loop_updates_is_stored_once() {
    for (update, stores_in_loop) in
        [("out[i] += x[k];", 0), ("out[i] += x[k]; barrier();", 1), ("out[i] += out[k / 40 + i];", 1)]
    {
        let (optimised, mut stores) = (body(32, &format!("for k in t / 40..n {{ {update} }}")).optimised, 0);
        optimised.body.walk(&mut |inst| {
            stores += usize::from(is_loop(&inst.op) && inst.any(&|op| op.as_store().is_some()))
        });
        assert_eq!(stores, stores_in_loop, "{optimised}");
    }
}

#[test]
fn a_sine_and_a_cosine_reduce_their_angle_once() {
    let compared = body(
        32,
        "let angle = (x[i] * x[i] * 999) as f32; out[i] = (angle.sin() - 3.0 * angle.cos()).to_bits();",
    );
    assert_eq!(count(&compared.optimised, |op| matches!(op, Op::If { .. })), 1, "{}", compared.optimised);
}

#[test]
fn an_index_that_only_shrinks_needs_no_check() {
    let text = "let (mut a, mut k) = ([7u32; 40], t);
        while k > 0 && a[k - 1] != x[i] { a[k] = k as u32; k -= 1; }
        out[i] = a[k] + a[5];";
    let optimised = body(32, text).optimised;
    assert_eq!(checks(&optimised), 2, "{optimised}");
}

#[test]
fn an_option_that_was_tested_needs_no_select() {
    let optimised = body(32, "if let Some(value) = x.get(i + 3) { out[i] = *value; }").optimised;
    assert_eq!(count(&optimised, |op| matches!(op, Op::Select(..))), 0, "{optimised}");
}

#[test]
fn short_loops_unroll_and_free_their_arrays() {
    let compared = body(
        32,
        "let mut a = [0u32; 6];
        for k in 0..6 { a[k] = x[i] + k as u32; }
        for _ in 0..n { if a[0] % 2 == 0 { a[1] += a[5]; } a[0] += 1; }
        let mut pair = [a[0], a[1]];
        pair[t % 2] += 5;
        out[i] = pair[x[i] as usize % 2];",
    );
    compared.assert_fired(&[LoopUnrolled, LocalPromoted, BranchFlattened, LoadShared]);
    assert_eq!(count(&compared.optimised, |op| matches!(op, Op::LoadPrivate(_) | Op::StorePrivate(..))), 0);
}

#[test]
fn a_while_becomes_a_for_only_if_it_cannot_wrap() {
    let counted =
        body(32, "let mut j = t; while j < n { out[i] += (n * n) as u32; j += 1; } out[i] += j as u32;");
    counted.assert_fired(&[LoopCounted, Hoisted]);
    let wraps = body(32, "let mut j = 0u8; while j < x[i] as u8 + 215 { out[i] += 1; j += 7; }");
    assert_eq!(count(&wraps.optimised, |op| matches!(op, Op::While { .. })), 1);
}

#[test]
fn a_load_is_repeated_after_anything_that_may_change_it() {
    let compared = body(
        32,
        "let s = shared::<[u32; 32]>();
        s[t] = x[i];
        barrier();
        let before = s[31 - t];
        barrier();
        s[t] += 1;
        barrier();
        out[i] = before * s[31 - t];
        for _ in 0..n { out[i] += 1; }",
    );
    assert_eq!(barriers(&compared.optimised), 3);
}

#[test]
fn zeroing_stays_only_where_zeros_can_be_read() {
    for (text, stays) in [
        ("s[t] = x[i]; barrier(); out[i] = s[x[i] as usize];", false),
        ("if x[i] > 9 { s[t] = 1; } else { s[t] = 2; } barrier(); out[i] = s[63 - t];", false),
        ("for _ in 0..n { barrier(); s[t] = x[i]; barrier(); out[i] += s[t ^ 1]; }", false),
        ("if x[i] > 9 { s[t] = 1; } barrier(); out[i] = s[63 - t];", true),
        ("if t < 63 { s[t] = 1; } barrier(); out[i] = s[63 - t];", true),
        ("for _ in 37..n { s[t] = 1; barrier(); } out[i] = s[t];", true),
        ("atomic_add(&mut s[t], 1); out[i] = s[t];", true),
    ] {
        let optimised = body(64, &format!("let s = shared::<[u32; 64]>(); {text}")).optimised;
        assert_eq!(is_zeroed(&optimised), stays, "{text}");
    }
}

#[test]
fn barriers_stay_where_work_items_meet() {
    for (text, everywhere, on_gpu) in [
        ("s[t] = x[i]; barrier(); out[i] = s[t]; barrier();", 0, 0),
        ("s[t] = x[i]; barrier(); out[i] = s[t ^ 1];", 1, 0),
        ("s[t] = x[i]; barrier(); barrier(); out[i] = s[t ^ 32];", 1, 1),
        ("s[t] = x[i]; barrier(); out[i] = s[x[i] as usize];", 1, 1),
        ("out[i] = 1; barrier(); if t == 0 { out[i + 63] += 1; }", 1, 1),
    ] {
        let compared = body(64, &format!("let s = shared::<[u32; 64]>(); {text}"));
        assert_eq!(
            (barriers(&compared.optimised), barriers(&compared.chosen().kernel)),
            (everywhere, on_gpu),
            "{text}"
        );
    }
}

#[test]
fn collectives_keep_their_order_in_any_workgroup() {
    let mut text = String::from("let (v, key) = (1.0 / (x[i] as f32 + 0.3), x[i] % 3); let mut h = 0u32;");
    let mut mix = |call: String| text += &format!("h = h.rotate_left(5) ^ {call};");
    for level in ["wave", "workgroup"] {
        for operation in ["reduce", "inclusive_scan", "exclusive_scan"] {
            mix(format!("{level}::{operation}(Sum, v).to_bits()"));
            mix(format!("{level}::{operation}(Min, v).to_bits()"));
            mix(format!("{level}::{operation}(Max, x[i] as i8 - 50) as u32"));
            mix(format!("{level}::{operation}(Sum, x[i])"));
        }
        mix(format!("{level}::any(x[i] == 7) as u32 + 2 * {level}::all(x[i] != 9) as u32"));
        mix(format!("{level}::broadcast(x[i], 3)"));
    }
    for operation in ["reduce", "inclusive_scan", "exclusive_scan"] {
        mix(format!("wave::partitioned_{operation}(Sum, v, key).to_bits()"));
    }
    mix("wave::clustered_reduce(Sum, v, 8).to_bits()".into());
    for workgroup in [7, 45, 64, 165] {
        let compared = body(workgroup, &format!("{text} out[i] = h;"));
        let is_workgroups = |op: &Op| op.group_level() == Some(kernel_ir::Level::Workgroup);
        assert_eq!(count(&compared.chosen().kernel, is_workgroups), barriers(&compared.chosen().kernel));
    }
}
