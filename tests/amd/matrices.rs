//! The emulator on what clang makes of the matrix builtins, against AMD's published layouts.

#[path = "../../kernel-gcn/tests/gcn/layouts.rs"]
mod layouts;

use kernel_gcn::emulator::Module;
use kernel_gcn::{Broadcast, GcnTarget};
use layouts::Product;

use crate::clang::{self, Argument};

/// A kernel that calls a builtin on operands of the types `Factor` and `Sum`.
const KERNEL: &str = "
    #define LOAD(T, name, words) \
        union { T value; uint word[sizeof(T) / 4]; } name; \
        for (int n = 0; n < sizeof(T) / 4; n++) name.word[n] = words[n * GROUP_X + get_local_id(0)];
    __kernel void product(global uint* as, global uint* bs, global uint* cs) {
        LOAD(Factor, a, as) LOAD(Factor, b, bs) LOAD(Sum, c, cs)
        c.value = CALL(a.value, b.value, c.value);
        for (int n = 0; n < sizeof(Sum) / 4; n++) cs[n * GROUP_X + get_local_id(0)] = c.word[n];
    }";

/// The mnemonic, the call, and the type of A and B.
fn builtins(target: GcnTarget) -> &'static [[&'static str; 3]] {
    match target {
        GcnTarget::Gfx942 => &[
            ["v_mfma_f32_4x4x4_16b_f16", "mfma_f32_4x4x4f16(a, b, c, 2, 3, 0)", "half4"],
            ["v_mfma_f32_4x4x4_16b_bf16", "mfma_f32_4x4x4bf16_1k(a, b, c, 2, 3, 0)", "short4"],
            ["v_mfma_i32_4x4x4_16b_i8", "mfma_i32_4x4x4i8(a, b, c, 2, 3, 0)", "int"],
            ["v_mfma_f32_16x16x16_f16", "mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)", "half4"],
            ["v_mfma_f32_16x16x16_bf16", "mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0)", "short4"],
            ["v_mfma_i32_16x16x32_i8", "mfma_i32_16x16x32_i8(a, b, c, 0, 0, 0)", "long"],
        ],
        GcnTarget::Gfx1100 => &[
            ["v_wmma_f32_16x16x16_f16", "wmma_f32_16x16x16_f16_w32(a, b, c)", "half16"],
            ["v_wmma_f32_16x16x16_bf16", "wmma_f32_16x16x16_bf16_w32(a, b, c)", "short16"],
            ["v_wmma_i32_16x16x16_iu8", "wmma_i32_16x16x16_iu8_w32(1, a, 0, b, c, 0)", "int4"],
        ],
        GcnTarget::Gfx1201 => &[
            ["v_wmma_f32_16x16x16_f16", "wmma_f32_16x16x16_f16_w32_gfx12(a, b, c)", "half8"],
            ["v_wmma_f32_16x16x16_bf16", "wmma_f32_16x16x16_bf16_w32_gfx12(a, b, c)", "short8"],
            ["v_wmma_i32_16x16x16_iu8", "wmma_i32_16x16x16_iu8_w32_gfx12(1, a, 0, b, c, 0)", "int2"],
        ],
    }
}

#[test]
#[ignore = "needs clang-22 and lld-22"]
fn clangs_matrix_products_have_amds_layouts() {
    for target in GcnTarget::ALL {
        let group = [target.wave_size(), 1, 1];
        for &[name, call, factor] in builtins(target) {
            let (cell, cells) = (if name.ends_with('8') { "int" } else { "float" }, 256 / group[0]);
            let source = format!(
                "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
                #define CALL(a, b, c) __builtin_amdgcn_{call}
                typedef {factor} Factor; typedef {cell}{cells} Sum; {KERNEL}"
            );
            let module = Module::load(&clang::compile(target, &source, group, &[]).unwrap()).unwrap();
            assert!(module.object().disassembly().contains(name), "{target}: {call} is no {name}");

            let broadcast =
                if name.contains("_16b_") { Broadcast { cbsz: 2, abid: 3 } } else { Broadcast::default() };
            let Product { sources, result } =
                Product::new(target, name, broadcast, [true, !name.ends_with("iu8")]);
            let mut arguments = sources.map(Argument::Buffer);
            clang::run(&module, "product", [1; 3], group, &mut arguments).unwrap();
            assert!(matches!(&arguments[2], Argument::Buffer(found) if *found == result), "{target}: {call}");
        }
    }
}
