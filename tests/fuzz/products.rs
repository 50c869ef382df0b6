//! Matrix products of random shapes, types and ways of staging, against plain arithmetic.

use fastrand::Rng;
use kernel_codegen::{gcn, passes, ptx};
use kernel_runtime::prelude::*;
use kernel_runtime::untyped::{Parts, RawArgument, Untyped};
use rayon::prelude::*;

use crate::seeds;

/// `C = A × B` for one kernel and its launch.
struct Case {
    text: String,
    factor: &'static str,
    /// The rows, columns and depth of the whole product, and of a workgroup's round.
    sizes: [usize; 3],
    round: [usize; 3],
    is_transposed: bool,
    /// What the strides are rounded up to.
    grain: usize,
}

fn generate(random: &mut Rng) -> Case {
    let mut pick = |choices: &[usize]| choices[random.usize(..choices.len())];
    let (factor, sum) = [("f16", "f32"), ("f16", "f32"), ("bf16", "f32"), ("i8", "i32")][pick(&[0, 1, 2, 3])];
    let (waves, is_by_waves) = (pick(&[1, 2, 3, 4, 4, 4, 8, 8, 12]), pick(&[0, 0, 0, 1]) == 1);
    let band = if is_by_waves { pick(&[16, 32]) } else { 16 };
    let (rows, columns) =
        (band * waves, 16 * pick(if is_by_waves { &[1, 2, 3] } else { &[1, 2, 3, 4, 5, 8, 12, 16] }));
    let depth = (16 * pick(&[1, 2, 3, 4, 6, 8][..if is_by_waves { 4 } else { 6 }]))
        .min((24_000 / (rows + columns)) / 16 * 16);
    let (is_transposed, stages, rounds) = (pick(&[0, 1]) == 1, pick(&[1, 2, 3, 4, 7]), pick(&[1, 2, 3, 5]));

    let left_box = format!("[[{factor}; {depth}]; {rows}]");
    let (right_box, right_at) = match is_transposed {
        true => (format!("[[{factor}; {depth}]; {columns}]"), format!("[column, {depth} * ROUND]")),
        false => (format!("[[{factor}; {columns}]; {depth}]"), format!("[{depth} * ROUND, column]")),
    };
    let origins = |round: &str| (format!("[row, {depth} * {round}]"), right_at.replace("ROUND", round));
    let multiply = |left: &str, right: &str, left_is_tile: bool| {
        if is_by_waves {
            let layout = if is_transposed {
                format!("{depth}, MatrixLayout::ColumnMajor")
            } else {
                format!("{columns}, MatrixLayout::RowMajor")
            };
            return format!(
                "sum.mma(&wave::Tile::<{factor}, {band}, {depth}>::load({left}[{band} * wave_id()..].as_flattened(), {depth}, \
                 MatrixLayout::RowMajor), &wave::Tile::load({right}.as_flattened(), {layout}));"
            );
        }
        let tile =
            format!("&workgroup::Tile::<{factor}, {rows}, {depth}>::load_from(a, {})", origins("round").0);
        format!(
            "sum.{}({}, {right});",
            if is_transposed { "mma_transposed" } else { "mma" },
            if left_is_tile { &tile } else { left }
        )
    };
    let (left_is_tile, (left, right)) = (pick(&[0, 0, 1]) == 1, origins("round"));
    let arrays = format!("let (l, r) = (shared::<{left_box}>(), shared::<{right_box}>());");
    let (before, body) = match pick(&[0, 1, 2, 2, 3, 3]) {
        0 => (arrays, format!("a.load(l, {left}); b.load(r, {right}); {}", multiply("l", "r", left_is_tile))),
        1 => (
            arrays + "let mut gate = workgroup::Barrier::new();",
            format!(
                "gate.load(l, a, {left}); gate.load(r, b, {right}); gate.arrive(); gate.wait(); {}",
                multiply("l", "r", left_is_tile)
            ),
        ),
        order => {
            let pushes_first = order == 2 && stages > 1;
            let ahead = stages - usize::from(pushes_first);
            let (next_left, next_right) = origins(&format!("(round + {ahead})"));
            let mut steps = [
                format!("l.push(a, {next_left}); r.push(b, {next_right});"),
                "l.release(); r.release();".into(),
            ];
            steps.rotate_left(usize::from(!pushes_first));
            (
                format!(
                    "let (mut l, mut r) = (workgroup::Pipeline::<{left_box}, {stages}>::new(), \
                     workgroup::Pipeline::<{right_box}, {stages}>::new());
                     for round in 0..{ahead} {{ l.push(a, {left}); r.push(b, {right}); }}"
                ),
                format!(
                    "l.wait(); r.wait(); {} {}",
                    multiply("l.front()", "r.front()", left_is_tile),
                    steps.concat()
                ),
            )
        }
    };
    let (tile, own_row) = match is_by_waves {
        true => (format!("wave::Tile::<{sum}, {band}, {columns}>"), format!("row + {band} * wave_id()")),
        false => (format!("workgroup::Tile::<{sum}, {rows}, {columns}>"), "row".into()),
    };
    let end = if pick(&[0, 1]) == 1 { rounds.to_string() } else { format!("a.shape()[1].div_ceil({depth})") };
    let text = format!(
        "#[kernel(workgroup = {}, cluster = {})]
        fn product(a: &TensorMap<{factor}, 2>, b: &TensorMap<{factor}, 2>, c: &mut TensorMap<{sum}, 2>) {{
            let (row, column) = ({rows} * workgroup_id().x, {columns} * workgroup_id().y);
            let mut sum = {tile}::splat(1 as {sum});
            {before}
            for round in 0..{end} {{ {body} }}
            sum.store_to(c, [{own_row}, column]);
        }}",
        32 * waves,
        pick(&[1, 1, 1, 2])
    );
    let grain = pick(&[1, 16, 16, 16]);
    let sizes = [
        random.usize(1..=rows + 20),
        random.usize(1..=columns + 20),
        random.usize((rounds - 1) * depth + 1..=rounds * depth),
    ];
    Case { text, factor, sizes, round: [rows, columns, depth], is_transposed, grain }
}

fn run(case: &Case, random: &mut Rng, kernel: Kernel<Untyped>, device: &Device) {
    let ([m, n, k], is_integer) = (case.sizes, case.factor == "i8");
    let shapes = [[m, k], if case.is_transposed { [n, k] } else { [k, n] }, [m, n]];
    let strides = shapes.map(|[_, columns]| columns.next_multiple_of(case.grain));
    let [a, b] =
        [0, 1].map(|side| Vec::from_iter((0..shapes[side][0] * strides[side]).map(|_| random.i8(-9..10))));
    let bytes = |cell: &i8| match case.factor {
        "f16" => f16::from(*cell).to_le_bytes().to_vec(),
        "bf16" => bf16::from(*cell).to_le_bytes().to_vec(),
        _ => cell.to_le_bytes().to_vec(),
    };
    let factors = [&a, &b].map(|cells| device.buffer(&Vec::from_iter(cells.iter().flat_map(bytes))).unwrap());
    let sums = device.zeros::<u32>(m * strides[2]).unwrap();
    let layout = |side: usize| RawArgument::value([shapes[side], [strides[side], 1]]);
    let [left, right] = factors.each_ref().map(RawArgument::buffer);
    let arguments = vec![left, layout(0), right, layout(1), RawArgument::buffer(&sums), layout(2)];
    let grid = Grid::workgroups((m.div_ceil(case.round[0]), n.div_ceil(case.round[1])));
    kernel.launch(grid, arguments).unwrap_or_else(|error| panic!("{error}\n{}", case.text));

    for (at, got) in sums.to_vec().unwrap().into_iter().enumerate() {
        let (row, column) = (at / strides[2], at % strides[2]);
        let right = |step: usize| {
            if case.is_transposed { b[column * strides[1] + step] } else { b[step * strides[1] + column] }
        };
        let terms = (0..k).map(|step| i32::from(a[row * strides[0] + step]) * i32::from(right(step)));
        let sum = if column < n { 1 + terms.sum::<i32>() } else { 0 };
        let got = if is_integer { f64::from(got as i32) } else { f32::from_bits(got).into() };
        assert_eq!(
            got,
            sum.into(),
            "row {row}, column {column} of {:?} on {}:\n{}",
            case.sizes,
            device.info().id,
            case.text
        );
    }
}

/// Runs the product of each seed on the devices, and with the code, that `compile` gives.
fn products(quick: u64, compile: impl Fn(&kernel_ir::Kernel, u64) -> Vec<(Device, Parts)> + Sync) {
    seeds(quick).into_par_iter().for_each(|seed| {
        let mut random = Rng::with_seed(seed);
        let case = generate(&mut random);
        let ir = kernel_front::compile_source(&case.text)
            .unwrap_or_else(|errors| panic!("{errors}\n{}", case.text))
            .remove(0);
        let mut optimised = ir.clone();
        passes::optimise(&mut optimised);
        for (device, parts) in passes::observe(|| compile(&optimised, seed)).0 {
            // SAFETY: the compiler made the parts from this IR, and the layouts lie within their buffers.
            run(&case, &mut random, unsafe { Kernel::from_parts(&ir, parts) }, &device);
        }
        println!("seed {seed} agrees");
    });
}

#[test]
fn products_are_right_on_the_checker_and_amd_emulators() {
    products(12, |kernel, seed| {
        let (program, target) = (gcn::Program::new(kernel), GcnTarget::ALL[seed as usize % 3]);
        let gcn = vec![(target, program.compile_checked(target).unwrap(), program.launch_plan())];
        vec![
            (Device::checker(), Parts::default()),
            (Device::amd_emulated(target), Parts { gcn, ..Parts::default() }),
        ]
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn products_are_right_on_cuda() {
    products(200, |kernel, _| {
        // With each text in turn as the newest there is.
        let texts = ptx::compile(kernel).texts;
        let up_to =
            |count| (Device::cuda(0).unwrap(), Parts { ptx: texts[..count].to_vec(), ..Parts::default() });
        (1..=texts.len()).map(up_to).collect()
    });
}
