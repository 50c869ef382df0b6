//! Tiles, tensor maps, pipelines, barrier objects and clusters. `lower/tiles.rs` and `lower/copies.rs` have the
//! intrinsics.

library! {
    /// What `kernel_runtime::lang` defines.
    runtime:
    "wave::Tile" { type Alias<T, const R: usize, const C: usize> = Tile<T, R, C, false>; }
    "workgroup::Tile" { type Alias<T, const R: usize, const C: usize> = Tile<T, R, C, true>; }
    "MatrixLayout" { #[derive(PartialEq)] enum MatrixLayout { RowMajor, ColumnMajor } }
    "TensorMap" { struct TensorMap<T, const A: usize> { data: &[T], shape: [usize; A], strides: [usize; A] } }
    "workgroup::Pipeline" {
        struct Pipeline<S, const N: usize> { stages: &[S; N], pushed: usize, released: usize, is_ready: bool }
    }
    "workgroup::Barrier" { struct Barrier { gate: &[u64; 1], phase: usize, has_arrived: bool } }

    "cluster::size" { fn f() -> Dim3 {} }
    "cluster::index" {
        fn f() -> Dim3 {
            let (id, size) = (workgroup_id(), cluster::size());
            Dim3 { x: id.x % size.x, y: id.y % size.y, z: id.z % size.z }
        }
    }
    "cluster::rank" {
        fn f() -> usize {
            let (index, size) = (cluster::index(), cluster::size());
            (index.z * size.y + index.y) * size.x + index.x
        }
    }
    "cluster::id" { fn f() -> Dim3 { in_clusters(workgroup_id()) } }
    "cluster::count" { fn f() -> Dim3 { in_clusters(workgroup_count()) } }
}

library! {
    /// Their methods and associated functions, whose first generic parameters are the type's.
    hidden:
    "in_clusters" {
        fn f(Dim3 { x, y, z }: Dim3) -> Dim3 {
            let size = cluster::size();
            Dim3 { x: x / size.x, y: y / size.y, z: z / size.z }
        }
    }

    "Tile" {
        struct Tile<T, const R: usize, const C: usize, const WIDE: bool> {
            cells: [T; if WIDE { C / 2 } else { R.saturating_mul(C) / 32 }],
        }
    }
    "tile_new" { fn f<X>() -> X {} }
    "tile_moved" { fn f<X>(tile: &mut X) -> X {} }
    "tile_together" { fn f<X>(tile: &X) {} }
    "tile_load" | "tile_store" {
        fn f<X, T, const A: usize>(tile: &X, tensor: TensorMap<T, A>, origin: [usize; A]) {}
    }
    "tile_spread" { fn f<X, T>(tile: &mut X, value: T) {} }
    "tile_matrix" {
        fn f<T>(data: &[T], shape: [usize; 2], stride: usize, layout: MatrixLayout) -> TensorMap<T, 2> {
            let (lines, width, strides) = match layout {
                MatrixLayout::RowMajor => (shape[0], shape[1], [stride, 1]),
                MatrixLayout::ColumnMajor => (shape[1], shape[0], [1, stride]),
            };
            let len = data.len();
            assert!(
                (stride <= len) & ((lines - 1) * stride + width <= len),
                "tile out of bounds: the len is {len} but the tile has {lines} lines of {width} with stride {stride}"
            );
            TensorMap { data, shape, strides }
        }
    }
    "Tile::splat" {
        fn f<T, const R: usize, const C: usize, const W: bool>(value: T) -> Tile<T, R, C, W> {
            let mut tile: Tile<T, R, C, W> = tile_new();
            tile.fill(value);
            tile_moved(&mut tile)
        }
    }
    "Tile::from_rows" {
        fn f<T, const R: usize, const C: usize, const W: bool>(value: T) -> Tile<T, R, C, W> {
            let mut tile: Tile<T, R, C, W> = tile_new();
            tile_spread(&mut tile, value);
            tile_moved(&mut tile)
        }
    }
    "Tile::load" {
        fn f<T, const R: usize, const C: usize, const W: bool>(
            from: &[T],
            stride: usize,
            layout: MatrixLayout,
        ) -> Tile<T, R, C, W> {
            let mut tile: Tile<T, R, C, W> = tile_new();
            tile_load(&tile, tile_matrix(from, [R, C], stride, layout), [0, 0]);
            tile_moved(&mut tile)
        }
    }
    "Tile::load_from" {
        fn f<T, const R: usize, const C: usize, const W: bool, const A: usize>(
            map: &TensorMap<T, A>,
            origin: [usize; A],
        ) -> Tile<T, R, C, W> {
            let mut tile: Tile<T, R, C, W> = tile_new();
            tile_load(&tile, *map, origin);
            tile_moved(&mut tile)
        }
    }
    "Tile.store" {
        fn f<T, const R: usize, const C: usize, const W: bool>(
            tile: &Tile<T, R, C, W>,
            to: &mut [T],
            stride: usize,
            layout: MatrixLayout,
        ) {
            tile_store(tile, tile_matrix(to, [R, C], stride, layout), [0, 0])
        }
    }
    "Tile.store_to" {
        fn f<T, const R: usize, const C: usize, const W: bool, const A: usize>(
            tile: &Tile<T, R, C, W>,
            map: &mut TensorMap<T, A>,
            origin: [usize; A],
        ) {
            tile_store(tile, *map, origin)
        }
    }
    "Tile.fill" {
        fn f<T, const R: usize, const C: usize, const W: bool>(tile: &mut Tile<T, R, C, W>, value: T) {
            tile_together(tile);
            tile.cells.fill(value);
        }
    }
    "Tile.cast" {
        fn f<T, const R: usize, const C: usize, const W: bool, U>(from: &Tile<T, R, C, W>) -> Tile<U, R, C, W> {
            let mut tile: Tile<U, R, C, W> = tile_new();
            tile_together(from);
            for (to, from) in tile.cells.iter_mut().zip(&from.cells) { *to = cast(*from); }
            tile_moved(&mut tile)
        }
    }
    "Tile.cells" | "Tile.cells_mut" {
        fn f<T, const R: usize, const C: usize, const W: bool>(tile: &Tile<T, R, C, W>) -> &[T] { &tile.cells }
    }
    "tile_position" { fn f<X>(tile: &X, cell: usize) -> (usize, usize) {} }
    "Tile.position" {
        fn f<T, const R: usize, const C: usize, const W: bool>(tile: &Tile<T, R, C, W>, cell: usize) -> (usize, usize) {
            let _ = &tile.cells[cell];
            tile_position(tile, cell)
        }
    }
    "Tile.reduce_rows" {
        fn f<T, const R: usize, const C: usize, const W: bool, O>(tile: &Tile<T, R, C, W>, op: O) -> T {}
    }
    "wave::Tile.mma" {
        fn f<T, const R: usize, const C: usize, U, const K: usize>(
            sum: &mut Tile<T, R, C, false>,
            left: &Tile<U, R, K, false>,
            right: &Tile<U, K, C, false>,
        ) {}
    }
    "workgroup::Tile.mma" {
        fn f<T, const R: usize, const C: usize, U, const K: usize, L>(
            sum: &mut Tile<T, R, C, true>,
            left: &L,
            right: &[[U; C]; K],
        ) {}
    }
    "workgroup::Tile.mma_transposed" {
        fn f<T, const R: usize, const C: usize, U, const K: usize, L>(
            sum: &mut Tile<T, R, C, true>,
            left: &L,
            right: &[[U; K]; C],
        ) {}
    }

    "TensorMap.shape" { fn f<T, const A: usize>(map: &TensorMap<T, A>) -> [usize; A] { map.shape } }
    "TensorMap.load" { fn f<T, const A: usize, S>(map: &TensorMap<T, A>, to: &mut S, origin: [usize; A]) { copy_load(to, *map, origin) } }
    "TensorMap.store" { fn f<T, const A: usize, S>(map: &mut TensorMap<T, A>, from: &S, origin: [usize; A]) { copy_store(from, *map, origin) } }
    "copy_load" | "copy_store" { fn f<S, T, const A: usize>(dense: &S, tensor: TensorMap<T, A>, origin: [usize; A]) {} }
    "copy_start" { fn f<S, T, const A: usize>(to: &S, tensor: TensorMap<T, A>, origin: [usize; A], gate: &[u64; 1]) {} }
    "copy_push" {
        fn f<S, T, const A: usize, const N: usize>(
            stages: &[S; N],
            tensor: TensorMap<T, A>,
            origin: [usize; A],
            counts: [usize; 2],
        ) {}
    }
    "copy_stages" { fn f<S, const N: usize>() -> &[S; N] {} }
    "copy_await_stage" { fn f<S, const N: usize>(stages: &[S; N], counts: [usize; 2]) {} }
    "copy_stage" { fn f<S, const N: usize>(stages: &[S; N], released: usize) -> &S {} }
    "copy_release" | "copy_arrive" { fn f<S, const N: usize>(stages: &[S; N]) {} }
    "copy_await" { fn f<S, const N: usize>(gate: &[S; N], phase: usize) {} }
    "copy_line" {
        fn f<S, T>(data: &[T]) -> TensorMap<T, 1> {
            let (len, room) = (data.len(), mem::size_of::<S>() / mem::size_of::<T>());
            assert!(len <= room, "copy out of bounds: the source's len is {len} but there is room for {room}");
            TensorMap { data, shape: [len], strides: [1] }
        }
    }

    "workgroup::Pipeline::new" {
        fn f<S, const N: usize>() -> workgroup::Pipeline<S, N> {
            workgroup::Pipeline { stages: copy_stages(), pushed: 0, released: 0, is_ready: false }
        }
    }
    "workgroup::Pipeline.len" {
        fn f<S, const N: usize>(pipeline: &workgroup::Pipeline<S, N>) -> usize { pipeline.pushed - pipeline.released }
    }
    "workgroup::Pipeline.is_empty" {
        fn f<S, const N: usize>(pipeline: &workgroup::Pipeline<S, N>) -> bool { pipeline.len() == 0 }
    }
    "workgroup::Pipeline.push" {
        fn f<S, const N: usize, T, const A: usize>(
            pipeline: &mut workgroup::Pipeline<S, N>,
            map: &TensorMap<T, A>,
            origin: [usize; A],
        ) {
            assert!(pipeline.len() < N, "the pipeline is full: release a stage before pushing another");
            copy_push(pipeline.stages, *map, origin, [pipeline.pushed, pipeline.released]);
            pipeline.pushed += 1;
        }
    }
    "workgroup::Pipeline.push_slice" {
        fn f<S, const N: usize, T>(pipeline: &mut workgroup::Pipeline<S, N>, from: &[T]) {
            pipeline.push(&copy_line::<S, T>(from), [0])
        }
    }
    "workgroup::Pipeline.wait" {
        fn f<S, const N: usize>(pipeline: &mut workgroup::Pipeline<S, N>) {
            assert!(!pipeline.is_empty(), "the pipeline is empty: push a stage first");
            if !pipeline.is_ready {
                copy_await_stage(pipeline.stages, [pipeline.pushed, pipeline.released]);
            }
            pipeline.is_ready = true;
        }
    }
    "workgroup::Pipeline.front" {
        fn f<S, const N: usize>(pipeline: &workgroup::Pipeline<S, N>) -> &S {
            assert!(!pipeline.is_empty(), "the pipeline is empty: push a stage first");
            copy_stage(pipeline.stages, pipeline.released)
        }
    }
    "workgroup::Pipeline.release" {
        fn f<S, const N: usize>(pipeline: &mut workgroup::Pipeline<S, N>) {
            pipeline.wait();
            copy_release(pipeline.stages);
            (pipeline.released, pipeline.is_ready) = (pipeline.released + 1, false);
        }
    }

    "workgroup::Barrier::new" {
        fn f() -> workgroup::Barrier { workgroup::Barrier { gate: copy_stages(), phase: 0, has_arrived: false } }
    }
    "workgroup::Barrier.load" {
        fn f<S, T, const A: usize>(barrier: &mut workgroup::Barrier, to: &mut S, map: &TensorMap<T, A>, origin: [usize; A]) {
            assert!(!barrier.has_arrived, "a copy cannot start between a barrier's `arrive` and its `wait`");
            copy_start(to, *map, origin, barrier.gate)
        }
    }
    "workgroup::Barrier.copy" {
        fn f<S, T>(barrier: &mut workgroup::Barrier, to: &mut S, from: &[T]) {
            barrier.load(to, &copy_line::<S, T>(from), [0])
        }
    }
    "workgroup::Barrier.arrive" {
        fn f(barrier: &mut workgroup::Barrier) {
            assert!(!barrier.has_arrived, "the workgroup has already arrived at this barrier: `wait` comes next");
            copy_arrive(barrier.gate);
            barrier.has_arrived = true;
        }
    }
    "workgroup::Barrier.wait" {
        fn f(barrier: &mut workgroup::Barrier) {
            assert!(barrier.has_arrived, "nobody has arrived at this barrier: call `arrive` before `wait`");
            copy_await(barrier.gate, barrier.phase);
            (barrier.phase, barrier.has_arrived) = (barrier.phase + 1, false);
        }
    }
}
