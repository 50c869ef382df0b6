//! The asynchronous copies that a workgroup has started and not yet waited for.

use std::ops::Range;

use kernel_ir::interpreter::{Access, Wave};
use kernel_ir::{Bulk, BulkKind, ResourceId, SpanId, for_lanes};

struct Copy {
    resource: ResourceId,
    bytes: Range<u64>,
    span: SpanId,
    /// What waits for it: a gate, or a pipeline and the stage's number.
    awaited_by: (ResourceId, u64),
}

#[derive(Default)]
pub(super) struct InFlight(Vec<Copy>);

impl InFlight {
    /// Notes an op that the whole workgroup of `wave` has reached.
    pub fn note(&mut self, wave: &Wave, Bulk { kind, places, operands }: &Bulk, span: SpanId) {
        let bits = |value| wave.lanes(value)[0];
        let (shape, slot, awaited_by) = match kind {
            BulkKind::StartBox(shape) => (shape, 0, (places[2].resource, 0)),
            BulkKind::PushStage { depth, shape } => {
                (shape, bits(operands[0]) % u64::from(*depth), (places[0].resource, bits(operands[0])))
            }
            BulkKind::Await => return self.0.retain(|copy| copy.awaited_by != (places[0].resource, 0)),
            BulkKind::AwaitStage { .. } => {
                return self.0.retain(|copy| copy.awaited_by != (places[0].resource, bits(operands[1])));
            }
            _ => return,
        };
        let size = u64::from(shape.bytes());
        let start = bits(places[0].index) * u64::from(shape.ty.bytes()) + slot * size;
        self.0.push(Copy { resource: places[0].resource, bytes: start..start + size, span, awaited_by });
    }

    /// A lane that touches a cell which is still being copied to, and where that copy started.
    pub fn disturbed_by(&self, wave: &Wave, access: &Access) -> Option<(usize, SpanId)> {
        // The interpreter makes a copy as soon as it has been noted.
        let is_newest = matches!(
            access.inst.op.as_bulk().map(|bulk| &bulk.kind),
            Some(BulkKind::StartBox(_) | BulkKind::PushStage { .. })
        );
        let others = &self.0[..self.0.len() - usize::from(is_newest)];
        for copy in others.iter().filter(|copy| copy.resource == access.resource) {
            for_lanes!(lane in wave.active => {
                if copy.bytes.contains(&(access.indices[lane] * u64::from(access.ty.bytes()))) {
                    return Some((lane, copy.span));
                }
            });
        }
        None
    }
}
