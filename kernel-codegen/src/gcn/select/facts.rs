//! The analysis that comes before selection, and is shared by the targets.

use kernel_ir::{Backing, Block, Op};

use super::{inputs, sums};
use crate::analysis::{Ranges, Uniformity};
use crate::passes::Variant;

/// The constant tables of a code object, which its entry points share.
#[derive(Default)]
pub struct Tables {
    pub bytes: Vec<u8>,
    offsets: Vec<usize>,
}

impl Tables {
    fn offset(&mut self, table: &[u8]) -> u32 {
        let known = self.offsets.iter().copied().find(|&offset| self.bytes[offset..].starts_with(table));
        known.unwrap_or_else(|| {
            let offset = self.bytes.len();
            self.offsets.push(offset);
            self.bytes.extend(table);
            self.bytes.resize((offset + table.len().max(1)).next_multiple_of(16), 0);
            offset
        }) as u32
    }
}

/// What selection needs to know of a variant, whatever the target.
pub struct Facts {
    pub(super) uniformity: Uniformity,
    pub(super) ranges: Ranges,
    /// How often each value is used.
    pub(super) uses: Vec<u32>,
    /// How many loops each value is defined in.
    pub(super) loop_depths: Vec<u8>,
    /// Where each resource starts in its memory: shared, scratch, the argument block or the tables.
    pub(super) offsets: Vec<u32>,
    pub(super) private_bytes: u32,
    pub(super) has_tables: bool,
    /// The dwords of the argument block that the code reads, in order.
    pub(super) arguments: Vec<u32>,
    /// Whether a barrier has to order global memory: some buffer is written, and accessed more than once.
    pub(super) shares_global: bool,
    /// See [`sums::cells`].
    pub(super) cells: Vec<Option<sums::Cell>>,
}

impl Facts {
    /// Analyses a variant, and adds the tables that it reads to `tables`.
    pub fn of(variant: &Variant, tables: &mut Tables) -> Facts {
        let kernel = &variant.kernel;
        let mut facts = Facts {
            uniformity: Uniformity::of(kernel),
            ranges: Ranges::of(kernel),
            uses: vec![0; kernel.types.len()],
            loop_depths: vec![0; kernel.types.len()],
            offsets: variant.shared_offsets.clone(),
            private_bytes: 0,
            has_tables: false,
            arguments: inputs::read_dwords(variant),
            shares_global: false,
            cells: sums::cells(kernel),
        };
        let mut accesses = vec![(0, false); kernel.resources.len()];
        facts.count(&kernel.body, 0, &mut accesses);
        for (at, resource) in kernel.resources.iter().enumerate() {
            match &resource.backing {
                _ if accesses[at].0 == 0 => {}
                Backing::Shared { .. } => {}
                Backing::Buffer { .. } => facts.shares_global |= matches!(accesses[at], (2.., true)),
                Backing::Argument { param } => facts.offsets[at] = kernel.param_offset(*param) as u32,
                Backing::Local { bytes } => {
                    facts.offsets[at] = facts.private_bytes;
                    facts.private_bytes += bytes.next_multiple_of(16);
                }
                Backing::Table(bytes) => (facts.offsets[at], facts.has_tables) = (tables.offset(bytes), true),
            }
        }
        facts
    }

    fn count(&mut self, block: &Block, depth: u8, accesses: &mut [(u32, bool)]) {
        for inst in &block.insts {
            inst.op.for_each_operand(|value| self.uses[value.index()] += 1);
            for result in &inst.results {
                self.loop_depths[result.index()] = depth;
            }
            if let Some(address) = inst.op.address() {
                let (count, is_written) = &mut accesses[address.resource.index()];
                *count += 1 + u32::from(depth);
                *is_written |= inst.op.written().is_some();
            }
            let inner = depth.saturating_add(u8::from(!matches!(inst.op, Op::If { .. })));
            inst.op.blocks().for_each(|block| self.count(block, inner, accesses));
        }
        for value in &block.yields {
            self.uses[value.index()] += 1;
        }
    }
}
