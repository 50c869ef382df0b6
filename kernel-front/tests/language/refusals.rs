//! What is refused, and that each mistake is reported once.

use kernel_front::compile_source;

/// Checks that the errors' first lines hold `expected`, one each and in order.
#[track_caller]
fn refused(text: &str, expected: &[&str]) {
    let errors = compile_source(text).err().unwrap_or_else(|| panic!("this compiles: {text}"));
    let fits = errors.0.len() == expected.len()
        && errors.0.iter().zip(expected).all(|(e, part)| e.message.contains(part));
    assert!(fits, "expected {expected:?}, found\n{errors}");
}

fn kernel(body: &str) -> String {
    format!("#[kernel] fn k(x: usize, out: &mut [u32]) {{ {body} }}")
}

#[test]
fn unsupported_rust() {
    for (body, error) in [
        ("let f = |a: u32| a; out[0] = f(1);", "a closure"),
        ("let v = vec![1]; out[0] = v[0] + v.len();", "`vec!`"),
        ("let v: Vec<u32> = Default::default(); v.push(1);", "`Vec`"),
        ("let b = Box::new(1); out[0] = *b;", "`Box::new`"),
        ("out[0] = out.iter().map(|v| v + 1).sum();", "`map`"),
        ("fn inner() {} inner();", "an item"),
        ("#[cfg(test)] let a = 1;", "`#[cfg]`"),
        ("unsafe { }", "`unsafe`"),
        ("let s = \"text\";", "a string"),
        ("let a = 1u128;", "`u128`"),
        ("out[0] = helper(1);", "`helper` is not a `#[device]` item"),
        ("let f = barrier;", "only be called"),
        ("println!(\"{x:x$}\");", "the format"),
        ("println!(\"{:?}\", Some(x));", "cannot format"),
        ("for _ in 0..2 { shared::<u32>(); }", "inside a loop"),
        ("while *shared::<u32>() == 1 {}", "inside a loop"),
        ("let mut a = 0u32; atomic_add(&mut a, 1);", "a buffer or in shared memory"),
        ("wave::clustered_reduce(Sum, x, x);", "must be a constant"),
        ("wave::clustered_reduce(Sum, x, 3);", "3 lanes"),
    ] {
        refused(&kernel(body), &[error]);
    }
    refused(&kernel("let a = || 1; let b = 'c'; out[0] = missing;"), &["closure", "`char`", "`missing`"]);
}

#[test]
fn type_mistakes_are_left_to_rustc() {
    for body in [
        "out[0] = x;",
        "out[0] = 1.0;",
        "let a = x.sqrt();",
        "let a = x.field;",
        "let a = None;",
        "x[0];",
        "*x;",
        "let (a, b) = x;",
        "if x {}",
        "barrier(1);",
        "x = 1;",
        "let a = -true;",
        "let a = 1.5 << 1;",
        "break;",
        "let a = (x, x) as u32;",
        "for _ in x {}",
        "let a = [x] + 1;",
        "x();",
        "let [a] = [x, x];",
    ] {
        let errors = compile_source(&kernel(body)).err().unwrap_or_else(|| panic!("this compiles: {body}"));
        assert!(errors.0.iter().all(|error| error.is_mistake), "{body}\n{errors}");
    }
}

#[test]
fn recursion() {
    let helpers = "#[device] fn a(n: usize) -> usize { b(n) } #[device] fn b(n: usize) -> usize { a(n) }";
    refused(&(kernel("a(x);") + helpers), &["`a` is recursive"]);
    refused(&(kernel("let a = A;") + "#[device] const A: u32 = A + 1;"), &["depends on itself"]);
    refused(&(kernel("let a: A = 1;") + "#[device] type A = [A; 2];"), &["nested", "mismatched"]);
}

#[test]
fn signatures() {
    refused("#[kernel] fn k() -> u32 { 1 }", &["cannot return"]);
    refused(
        "#[kernel] fn k(a: &u32, b: &[bool], c: (u8, u8)) {}",
        &["a reference to", "`bool`", "`(u8, u8)`"],
    );
    refused("#[device] struct S(u8); #[kernel] fn k() { S(1) + S(2); }", &["no `add` for `S`"]);
    refused("#[kernel] fn k<T>(a: T) {}", &["not listed"]);
    refused(
        "#[device] #[repr(C)] struct S { a: u8, b: u32 } #[kernel] fn k(a: &[S]) {}",
        &["3 bytes of padding after `a`"],
    );
    refused("#[device] struct S { a: u32 } #[kernel] fn k(a: S) {}", &["`S` cannot be"]);
    refused("#[device] enum E { A(u32) } #[kernel] fn k(a: E) {}", &["cannot have fields"]);
}

/// Each limit is met exactly, and then passed by the least amount.
#[test]
fn limits() {
    let params = |count: usize| (0..count).map(|k| format!("a{k}: u8,")).collect::<String>();
    type Text<'a> = &'a dyn Fn(usize) -> String;
    let cases: [(Text, usize, &str); 7] = [
        (&|n| format!("#[kernel(workgroup = (1, {n}))] fn k() {{}}"), 1024, "1025 work-items"),
        (&|n| kernel(&format!("shared::<[u8; {n}]>()[x] = 1;")), 49152, "49153 bytes of shared memory"),
        (&|n| kernel(&format!("let mut a = [0u8; {n}]; a[x] = 1;")), 16384, "16385 bytes of local arrays"),
        (&|n| format!("#[kernel] fn k(a: [u8; {n}]) {{}}"), 2048, "2049 bytes"),
        (&|n| format!("#[kernel] fn k({}) {{}}", params(n)), 32, "33 parameters"),
        (&|n| kernel(&("if x > 1 {".repeat(n - 1) + &"}".repeat(n - 1))), 128, "129 deep"),
        (&|n| kernel(&format!("let mut v = x; {}", "v += x;".repeat(n - 2))), 50_000, "50001 operations"),
    ];
    // As much stack as rustc gives a macro.
    std::thread::scope(|scope| {
        let texts: Vec<_> =
            cases.iter().map(|(text, limit, error)| (text(*limit), text(limit + 1), *error)).collect();
        let check = move || {
            for (within, past, error) in texts {
                compile_source(&within).unwrap();
                refused(&past, &[error]);
            }
        };
        std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, check).unwrap();
    });
}

#[test]
fn endless_work_is_cut_short() {
    let doubling: String = (0..40)
        .map(|k| format!("#[device] fn step{k}(v: usize) -> usize {{ step{0}(v) + step{0}(v) }}", k + 1))
        .collect();
    refused(
        &(kernel("step0(x);") + &doubling + "#[device] fn step40(v: usize) -> usize { v }"),
        &["the limit is 50000"],
    );
    refused(&(kernel("let a = A;") + "#[device] const A: u32 = loop {};"), &["steps"]);
    refused(&kernel(&format!("x{};", " + x".repeat(100_000))), &["links"]);
    refused(&kernel("let a = [[0u64; 1 << 40]; 1 << 40];"), &["local arrays"]);
}

/// A kernel of 64 work-items with `tile`, `gate`, `stages` and a shared `square` at hand.
fn with_tiles(body: &str) -> String {
    format!(
        "#[kernel(workgroup = 64)]
        fn k(x: &[f16], map: &TensorMap<f16, 2>, line: &TensorMap<f16, 1>, out: &mut [f16], to: &mut TensorMap<f16, 2>) {{
            let (mut tile, by_rows) = (wave::Tile::<f16, 16, 16>::splat(f16::ONE), MatrixLayout::RowMajor);
            let (mut gate, square) = (workgroup::Barrier::new(), shared::<[[f16; 16]; 16]>());
            let mut stages = workgroup::Pipeline::<[[f16; 16]; 16], 2>::new();
            {body}
        }}"
    )
}

#[test]
fn tiles_and_copies_that_cannot_be() {
    for (body, error) in [
        ("wave::Tile::<f32, 8, 16>::splat(0.0);", "a wave's tile cannot be 8 × 16"),
        ("wave::Tile::<f32, 128, 64>::splat(0.0);", "a wave's tile cannot be 128 × 64"),
        ("wave::Tile::<f32, 0, 16>::load(&[0.0], 0, by_rows);", "a wave's tile cannot be 0 × 16"),
        ("workgroup::Tile::<f32, 64, 16>::splat(0.0);", "a workgroup's tile cannot be 64 × 16"),
        ("tile.cast::<f64>();", "a tile cannot hold `f64`"),
        ("tile.cast::<i32>().mma(&tile, &tile);", "products of `f16` cannot be summed as `i32`"),
        ("tile.reduce_rows(Sum);", "no values by row"),
        ("wave::Tile::<f32, 48, 16>::from_rows(0.0);", "no values by row"),
        ("wave::Tile::<f16, 16, 16>::load_from(line, [0]);", "two axes or more"),
        (
            "let mut own = [f16::ZERO; 256]; tile.store(&mut own, 16, by_rows);",
            "cannot be stored to a local array",
        ),
        (
            "let mut own = *square; workgroup::Tile::<f32, 32, 16>::splat(0.0).mma(shared::<[[f16; 16]; 32]>(), &own);",
            "a factor cannot be in a local",
        ),
        (
            "workgroup::Tile::<f32, 32, 16>::splat(0.0).mma(shared::<[[f16; 8]; 32]>(), shared::<[[f16; 16]; 8]>());",
            "a depth of 8",
        ),
        ("let mut own = [f16::ZERO; 8]; map.load(&mut own, [0, 0]);", "a box cannot be in a local array"),
        ("line.load(square, [0]);", "is not a box of a tensor with 1 axes"),
        ("stages.push(to, [0, 0]);", "a source that the kernel cannot write"),
        ("gate.copy(square, out);", "a source that the kernel cannot write"),
        ("for _ in 0..2 { workgroup::Barrier::new(); }", "inside a loop"),
        ("workgroup::Pipeline::<[u8; 1], 17>::new();", "17 stages"),
        ("workgroup::Pipeline::<[f16; 24577], 2>::new().push_slice(x);", "49154 bytes of shared memory"),
    ] {
        refused(&with_tiles(body), &[error]);
    }
    refused("#[kernel(workgroup = 48)] fn k() { wave::Tile::<f32, 16, 16>::splat(0.0); }", &["whole waves"]);
    refused("#[kernel(cluster = (3, 3))] fn k() {}", &["this cluster has 9 workgroups"]);
    refused("#[kernel] fn k(map: TensorMap<f32, 2>) {}", &["by reference"]);
    refused("#[kernel] fn k(map: &TensorMap<f32, 6>) {}", &["6 axes"]);
    compile_source(&with_tiles("workgroup::Pipeline::<[f16; 24576], 16>::new().push_slice(x);")).unwrap();
}

#[test]
fn tiles_and_copies_under_divergence() {
    for (call, kind, is_of_a_wave) in [
        ("tile.fill(f16::ZERO)", "tile operation", true),
        ("tile = wave::Tile::load(x, 16, by_rows)", "tile operation", true),
        ("tile.store(out, 16, by_rows)", "tile operation", true),
        ("tile.cast::<f32>().mma(&tile, &tile)", "tile operation", true),
        ("workgroup::Tile::<f32, 32, 16>::splat(0.0)", "tile operation", false),
        ("map.load(square, [0, 0])", "copy", false),
        ("to.store(square, [0, 0])", "copy", false),
        ("gate.copy(square, x)", "copy", false),
        ("stages.push(map, [0, 0])", "copy", false),
        ("stages.wait()", "wait", false),
        ("stages.release()", "wait", false),
        ("gate.wait()", "wait", false),
        ("gate.arrive()", "barrier", false),
    ] {
        let under = |condition: &str| with_tiles(&format!("if {condition} {{ {call}; }}"));
        refused(&under("lane_id() == 0"), &[&format!("divergent {kind}")]);
        assert_eq!(compile_source(&under("wave_id() == 1")).is_ok(), is_of_a_wave, "{call}");
        compile_source(&under("workgroup_id().x == 1")).unwrap();
    }
    for body in ["tile.store(&mut out[lane_id()..], 16, by_rows);", "stages.push(map, [wave_id(), 0]);"] {
        refused(&with_tiles(body), &["disagree on the arguments"]);
    }
    let loaded = "let cell = wave::Tile::<f16, 16, 16>::load(x, 16, by_rows).cells()[0];";
    refused(
        &with_tiles(&format!("{loaded} if cell > f16::ZERO {{ wave::barrier(); }}")),
        &["divergent barrier"],
    );
    compile_source(&with_tiles("if lane_id() == 0 { tile.cells_mut()[0] = f16::ZERO; }")).unwrap();
}
