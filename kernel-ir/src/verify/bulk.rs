//! The rules of [bulk ops](crate::Bulk).

use super::is_index;
use crate::*;

/// The most cells of a box, and the longest side of a tile: far more than the language allows, but no product of
/// them overflows.
const MOST_CELLS: u64 = 1 << 20;
const LONGEST_SIDE: u32 = 1 << 10;

/// What a place may be in.
#[derive(Clone, Copy)]
enum Memory {
    Any,
    Tile,
    Shared,
    /// Anything that all work-items can reach.
    Common,
    ReadOnlyBuffer,
}

struct Signature {
    places: Vec<Memory>,
    operands: Vec<Type>,
    results: Vec<Type>,
}

/// Whether `bulk` is well formed. The types of its places' indices come first among the `operands`.
pub(super) fn is_valid(kernel: &Kernel, bulk: &Bulk, operands: &[Type], results: &[Type]) -> bool {
    let (indices, operands) = operands.split_at(bulk.places.len());
    let resources: Option<Vec<&Resource>> =
        bulk.places.iter().map(|place| kernel.resources.get(place.resource.index())).collect();
    let Some(resources) = resources.filter(|_| indices.iter().all(|&index| is_index(index))) else {
        return false;
    };
    if matches!(bulk.kind, BulkKind::Native(_)) {
        return true;
    }
    let Some(signature) = signature(kernel, &bulk.kind) else { return false };
    let fits = |(position, (resource, memory)): (usize, (&&Resource, &Memory))| {
        let is_there = match (memory, resource.space()) {
            (Memory::Any, _) | (Memory::Tile, AddrSpace::Private) | (Memory::Shared, AddrSpace::Group) => {
                true
            }
            (Memory::Common, space) => space != AddrSpace::Private,
            (Memory::ReadOnlyBuffer, AddrSpace::Global) => !resource.is_writable(),
            _ => false,
        };
        is_there
            && bulk.kind.unit(position).bytes() <= resource.align
            && (bulk.kind.written_place() != Some(position) || resource.is_writable())
    };
    resources.len() == signature.places.len()
        && resources.iter().zip(&signature.places).enumerate().all(fits)
        && operands == signature.operands
        && results == signature.results
}

fn signature(kernel: &Kernel, kind: &BulkKind) -> Option<Signature> {
    use {BulkKind::*, Memory::*, Type::U64};
    let is_side = |side: u32| (BLOCK..=LONGEST_SIDE).contains(&side) && side.is_multiple_of(BLOCK);
    let is_tile = |tile: &crate::Tile| {
        is_side(tile.rows)
            && is_side(tile.columns)
            && tile.ty != Type::Bool
            && kernel.workgroup_volume().is_multiple_of(WAVE_SIZE)
    };
    let has_row_ops = |tile: &crate::Tile| {
        is_tile(tile) && tile.rows <= WAVE_SIZE && matches!(tile.ty, Type::F32 | Type::I32)
    };
    let is_box = |shape: &BoxShape| {
        let cells = shape.sizes.iter().fold(1, |cells: u64, &size| cells.saturating_mul(size.into()));
        (1..=MAX_AXES).contains(&shape.sizes.len())
            && (1..=MOST_CELLS).contains(&cells)
            && shape.ty != Type::Bool
    };
    let window = |shape: &BoxShape| 3 * shape.sizes.len();
    let takes = |places: &[Memory], count| Signature {
        places: places.into(),
        operands: vec![U64; count],
        results: Vec::new(),
    };
    Some(match kind {
        Cluster(shape) if !shape.contains(&0) => takes(&[], 0),
        Together(_) => takes(&[], 0),
        CellPosition(tile) if is_tile(tile) => Signature { results: vec![U64; 2], ..takes(&[], 1) },
        LoadTile(tile) if is_tile(tile) => takes(&[Tile, Any], 6),
        StoreTile(tile) if is_tile(tile) => takes(&[Tile, Common], 6),
        ReduceRows(tile, op) if has_row_ops(tile) && super::combines(*op, tile.ty) => {
            Signature { results: vec![tile.ty], ..takes(&[Tile], 0) }
        }
        SpreadRows(tile) if has_row_ops(tile) => Signature { operands: vec![tile.ty], ..takes(&[Tile], 0) },
        Multiply(product @ Product { sum, factor, depth, left, right })
            if is_tile(sum)
                && is_side(*depth)
                && Product::sum_type(*factor) == Some(sum.ty)
                && (*left == Factor::Tile
                    || *left == Factor::Rows && product.level() == Level::Workgroup) =>
        {
            let [left, right] =
                [left, right].map(|factor| if *factor == Factor::Tile { Tile } else { Common });
            takes(&[Tile, left, right], 0)
        }
        LoadBox(shape) | StoreBox(shape) if is_box(shape) => takes(&[Shared, Common], window(shape)),
        StartBox(shape) if is_box(shape) => takes(&[Shared, ReadOnlyBuffer, Shared], window(shape)),
        Arrive | ReleaseStage => takes(&[Shared], 0),
        Await => takes(&[Shared], 1),
        PushStage { depth: 1.., shape } if is_box(shape) => {
            takes(&[Shared, ReadOnlyBuffer], 2 + window(shape))
        }
        AwaitStage { depth: 1.. } => takes(&[Shared], 2),
        StageSlot { depth: 1.. } => Signature { results: vec![U64], ..takes(&[Shared], 1) },
        _ => return None,
    })
}
