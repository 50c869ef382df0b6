//! Unrolls the loops that walk a tile's cells, however long they are, so that a GPU can hold it in registers.

use kernel_ir::{AddrSpace, Block, Kernel, Op, Type, Value};
use rustc_hash::FxHashSet;

use crate::analysis::{Defs, loops};
use crate::passes::rewrite::{duplicate, rewrite};

/// The largest local array that a kernel with tiles keeps in registers.
pub(super) const MOST_BYTES: u32 = 2048;
/// The most cells that a lane has of one tile.
const MOST_ROUNDS: u64 = 128;
/// The most instructions that unrolling adds. Past that, tiles stay in memory.
const FUEL: usize = 30_000;

/// Tells whether it unrolled any.
pub(super) fn unroll(kernel: &mut Kernel) -> bool {
    let (defs, known, mut fuel) = (Defs::of(kernel), kernel.types.len(), FUEL);
    rewrite(kernel, |b, inst| {
        let Op::For { start, end, step, init, body } = &inst.op else { return b.keep(inst) };
        let bounds =
            [start, end, step].map(|&bound| (bound.index() < known).then(|| defs.bits(bound)).flatten());
        let rounds = loops::rounds(b.ty(*start), bounds).filter(|&rounds| rounds <= MOST_ROUNDS);
        let Some(rounds) =
            rounds.filter(|&rounds| rounds as usize * body.size() <= fuel && walks_cells(b.kernel, body))
        else {
            return b.keep(inst);
        };
        fuel -= rounds as usize * body.size();
        let (ty, mut carried) = (b.ty(*start), init.clone());
        for round in 0..rounds {
            let counter = b.int(ty, bounds[0].unwrap_or(0).wrapping_add(round * bounds[2].unwrap_or(1)));
            let copy = duplicate(b.kernel, body);
            for (&param, value) in copy.params.iter().zip([counter].into_iter().chain(carried)) {
                let same = if b.ty(value) == Type::Bool { Op::Or(value, value) } else { Op::Bitcast(value) };
                b.define(same, vec![param]);
            }
            b.insts().extend(copy.insts);
            carried = copy.yields;
        }
        inst.results.iter().zip(carried).for_each(|(&result, value)| b.replace(result, value));
    });
    fuel < FUEL
}

/// Whether an index into a small local array comes from the loop's counter.
fn walks_cells(kernel: &Kernel, body: &Block) -> bool {
    let (mut derived, mut walks) = (FxHashSet::<Value>::from_iter([body.params[0]]), false);
    body.walk(&mut |inst| {
        walks |= inst.op.addresses().any(|place| {
            kernel.resource(place.resource).space() == AddrSpace::Private
                && kernel.resource_bytes(place.resource) <= Some(MOST_BYTES)
                && derived.contains(&place.index)
        });
        if inst.op.is_pure() {
            let mut follows = false;
            inst.op.for_each_operand(|operand| follows |= derived.contains(&operand));
            derived.extend(inst.results.iter().filter(|_| follows));
        }
    });
    walks
}
