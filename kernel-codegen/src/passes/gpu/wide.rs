//! Merges loads or stores of neighbouring scalars, whose first is provably aligned, into wide ones.
//!
//! Bytes and halves merge into a word or half of one, and words into a [`Op::LoadWide`] or its store.

use kernel_ir::plan::Precondition;
use kernel_ir::{Address, Backing, BinaryOp, Block, Builder, Inst, Kernel, Op, ResourceId, Type, Value};

use super::needs;
use crate::analysis::Defs;
use crate::analysis::items::accessed_type;
use crate::passes::trace::{Optimisation, fired};
use crate::passes::words::{cell_bits, pack};

const WIDEST_BYTES: u32 = 16;
/// How many accesses to one resource wait for their neighbours.
const WINDOW: usize = 64;

/// Widens accesses. The precondition gains that the buffers concerned are aligned.
pub(super) fn widen_accesses(kernel: &mut Kernel, precondition: &mut Precondition) {
    let (defs, mut body) = (Defs::of(kernel), std::mem::take(&mut kernel.body));
    let mut merger = Merger { alignments: vec![0; kernel.resources.len()], kernel, defs };
    merger.block(&mut body);
    let alignments = merger.alignments;
    kernel.body = body;
    for (resource, align) in kernel.resources.iter().zip(alignments).filter(|(_, align)| *align > 0) {
        if let Backing::Buffer { param, .. } = resource.backing {
            needs::aligned(precondition, kernel, param, align);
        }
    }
}

/// An access at `base + offset` that may still be merged with later ones.
#[derive(Clone, Copy)]
struct Candidate {
    position: usize,
    base: Option<Value>,
    offset: i128,
    ty: Type,
    writes: bool,
}

struct Merger<'k> {
    kernel: &'k mut Kernel,
    defs: Defs,
    /// The widest access to each resource.
    alignments: Vec<u32>,
}

impl Merger<'_> {
    fn block(&mut self, block: &mut Block) {
        let mut waiting: Vec<Vec<Candidate>> = vec![Vec::new(); self.kernel.resources.len()];
        let mut merged: Vec<Option<Vec<Inst>>> = vec![None; block.insts.len()];
        block.insts.iter_mut().flat_map(|inst| inst.op.blocks_mut()).for_each(|nested| self.block(nested));
        for (position, inst) in block.insts.iter().enumerate() {
            let address = match inst.op {
                Op::LoadGlobal(at) | Op::LoadGroup(at) | Op::StoreGlobal(at, _) | Op::StoreGroup(at, _) => at,
                Op::LoadPrivate(_) | Op::StorePrivate(..) | Op::LoadConstant(_) => continue,
                _ if !inst.any(&|op| !op.is_pure() && !matches!(op, Op::If { .. })) => continue,
                _ => {
                    self.flush_all(&mut waiting, &block.insts, &mut merged);
                    continue;
                }
            };
            let (base, offset) = match self.defs.bits(address.index) {
                Some(index) => (None, index.into()),
                None => (Some(self.defs.offset(address.index).0), self.defs.offset(address.index).1),
            };
            let ty = accessed_type(self.kernel, inst);
            let new = Candidate { position, base, offset, ty, writes: inst.results.is_empty() };
            // Loads move up to the first and stores down to the last, so a store waits only with its like.
            let conflicts = |old: &Candidate| {
                (old.writes || new.writes)
                    && ((old.writes, old.base, old.ty) != (new.writes, base, ty) || old.offset == offset)
            };
            let list = &mut waiting[address.resource.index()];
            if list.len() == WINDOW || list.iter().any(conflicts) {
                self.flush(address.resource, list, &block.insts, &mut merged);
            }
            list.push(new);
        }
        self.flush_all(&mut waiting, &block.insts, &mut merged);
        if merged.iter().any(Option::is_some) {
            let insts = std::mem::take(&mut block.insts).into_iter().zip(merged);
            insts.for_each(|(inst, merged)| block.insts.extend(merged.unwrap_or_else(|| vec![inst])));
        }
    }

    fn flush_all(
        &mut self,
        waiting: &mut [Vec<Candidate>],
        insts: &[Inst],
        merged: &mut [Option<Vec<Inst>>],
    ) {
        for (index, list) in waiting.iter_mut().enumerate().filter(|(_, list)| !list.is_empty()) {
            self.flush(ResourceId(index as u32), list, insts, merged);
        }
    }

    /// Merges the aligned runs in `list`, and empties it.
    fn flush(
        &mut self,
        resource: ResourceId,
        list: &mut Vec<Candidate>,
        insts: &[Inst],
        merged: &mut [Option<Vec<Inst>>],
    ) {
        list.sort_by_key(|access| (access.base, access.ty as u8, access.offset));
        let mut rest = &list[..];
        while let Some(first) = rest.first() {
            let is_run = |&count: &usize| {
                let bytes = count as u32 * first.ty.bytes();
                let follows = |(next, step): (&Candidate, i128)| {
                    (next.base, next.ty, next.offset) == (first.base, first.ty, first.offset + step)
                };
                bytes <= if first.ty.bytes() < 4 { 4 } else { WIDEST_BYTES }
                    && rest.get(..count).is_some_and(|run| run.iter().zip(0..).all(follows))
                    && first.offset % count as i128 == 0
                    && first.base.is_none_or(|base| self.defs.trailing_zeros(base) >= count.ilog2())
                    // A shared array is as aligned as its size.
                    && self.kernel.resource_bytes(resource).is_none_or(|size| size.is_multiple_of(bytes))
            };
            let (run, later) = rest.split_at([4, 2].into_iter().find(is_run).unwrap_or(1));
            if run.len() > 1 {
                self.merge(resource, run, insts, merged);
            }
            rest = later;
        }
        list.clear();
    }

    fn merge(
        &mut self,
        resource: ResourceId,
        run: &[Candidate],
        insts: &[Inst],
        merged: &mut [Option<Vec<Inst>>],
    ) {
        let (first, positions) = (run[0], run.iter().map(|access| access.position));
        let place = if first.writes { positions.clone().max() } else { positions.clone().min() }.unwrap_or(0);
        let mut b = Builder::new(self.kernel);
        b.span = insts[place].span;
        let mut index = insts[first.position].op.address().expect("it is an access").index;
        if place < first.position {
            // The first scalar's index may not have been computed yet.
            index = match first.base {
                Some(base) => b.binary_int(BinaryOp::Add, base, first.offset),
                None => b.int(b.ty(index), first.offset),
            };
        }
        let (address, members) =
            (Address { resource, index }, positions.clone().map(|position| &insts[position]));
        let values = members
            .map(|inst| inst.op.as_store().map_or_else(|| inst.result(), |(_, value)| value))
            .collect();
        match (first.ty.bytes() < 4, first.writes) {
            (true, _) => as_word(&mut b, address, values, first.writes),
            (false, true) => b.effect(Op::StoreWide(address, values)),
            (false, false) => b.define(Op::LoadWide(address), values),
        }
        let sequence = std::mem::take(b.insts());
        positions.for_each(|position| merged[position] = Some(Vec::new()));
        merged[place] = Some(sequence);
        let widest = &mut self.alignments[resource.index()];
        *widest = (run.len() as u32 * first.ty.bytes()).max(*widest);
        fired(Optimisation::AccessWidened);
    }
}

/// Stores the narrow `values` that fill a word or half of one, or loads and defines them, by one access.
fn as_word(b: &mut Builder, first: Address, values: Vec<Value>, writes: bool) {
    let (ty, align) = (b.ty(values[0]), &mut b.kernel.resources[first.resource.index()].align);
    let whole = if values.len() as u32 * ty.bytes() == 4 { Type::U32 } else { Type::U16 };
    *align = whole.bytes().max(*align);
    let address = Address { index: b.binary_int(BinaryOp::Shr, first.index, values.len().ilog2()), ..first };
    if writes {
        let word = pack(b, &values)[0];
        let word = b.cast(word, whole);
        return b.store(address, word);
    }
    let word = b.load(address, whole);
    let word = b.cast(word, Type::U32);
    for (number, value) in (0..).zip(values) {
        let bits = cell_bits(b, word, ty, number);
        b.define(Op::Bitcast(bits), vec![value]);
    }
}
