//! What a kernel may not exceed. The limits on its parameters are in [`kernel_ir::abi`].

use crate::{Diagnostic, Site};

pub const WORK_ITEMS: u64 = 1024;
pub const SHARED_BYTES: u64 = 48 * 1024;
pub const LOCAL_BYTES: u64 = 16 * 1024;
pub const CONSTANT_BYTES: u64 = 16 * 1024 * 1024;
/// The longest side of a tile, and the most cells of one that a wave holds: 128 to a lane.
pub const TILE_SIDE: u64 = 256;
pub const TILE_CELLS: u64 = 4096;
pub const STAGES: u64 = 16;
/// The workgroups of a cluster: what every GPU with clusters can run together.
pub const CLUSTER: u64 = 8;
pub const NESTING: usize = 128;
/// The operators, calls, fields and `else`s that one expression may chain.
pub const EXPRESSION_LINKS: usize = 1024;
pub const OPERATIONS: usize = 50_000;
/// The operations that evaluating one constant may run.
pub const CONSTANT_STEPS: u64 = 4_000_000;
/// How deep the compiler follows expressions, of which one level of nesting may hold several.
pub const RECURSION: usize = 4 * NESTING;

pub fn too_deep(site: impl Into<Site>) -> Diagnostic {
    Diagnostic::new(
        site,
        format!("this is nested at least {} deep, and the limit is {NESTING}", NESTING + 1),
        "name inner parts with `let`, or flatten the branches and calls around it",
    )
}
