//! Asynchronous copies and their gates, which are `mbarrier`s.

use kernel_ir::{Address, Bulk, BulkKind, Inst, Native, Op, PtxTarget, Type};

use super::entry::{Entry, asm, def};
use super::memory::{Place, vector};
use super::operand::Class::{Long, Predicate, Word};
use super::operand::Operand;

/// The size of a tensor map's descriptor.
pub(super) const DESCRIPTOR_BYTES: usize = 128;
/// Where a tensor map's gate notes the parity of its last phase with a load, plus one.
const NOTE: i64 = 8;

impl Entry<'_> {
    pub(super) fn native(&mut self, inst: &Inst) {
        let Some(Bulk { kind: BulkKind::Native(native), places, operands }) = inst.op.as_bulk() else {
            unreachable!("{:?} was not lowered", inst.op)
        };
        let mut place = |number: usize| self.place_of(places[number], native.unit(number));
        match *native {
            Native::MultiplyBlock(ty) => self.multiply_block(ty, operands, &inst.results),
            Native::LoadMatrices { transposed } => self.load_matrices(places[0], transposed, &inst.results),
            Native::MultiplyGroup { product, pending } => {
                self.multiply_group(product, pending, places, operands, &inst.results)
            }
            Native::AwaitProducts => {
                self.await_products();
                self.has_pending_product = false;
            }
            Native::ProxyFence { is_global: true } => asm!(self, "fence.proxy.async"),
            Native::ProxyFence { is_global: false } => asm!(self, "fence.proxy.async.shared::cta"),
            Native::CopyAsync => {
                let (to, from, bytes) = (place(0), place(1), self.in_register(operands[0]));
                asm!(self, "cp.async.cg.shared.global {to}, {from}, 16, {bytes}");
            }
            Native::InitGate { arrivals, has_maps } => {
                let gate = place(0);
                asm!(self, "mbarrier.init.shared.b64 {gate}, {arrivals}");
                if has_maps {
                    asm!(self, "st.shared.u32 {}, 0", gate.plus(NOTE));
                }
            }
            Native::ArriveAtGate => {
                let gate = place(0);
                asm!(self, "cp.async.mbarrier.arrive.shared.b64 {gate}");
                def!(self, Long, "mbarrier.arrive.shared.b64", "{gate}");
            }
            Native::AwaitGate { polls } => {
                let (gate, parity) = (place(0), self.in_register(operands[0]));
                self.await_gate(gate, parity, polls);
            }
            Native::ExpectBytes(bytes) => {
                let (gate, parity) = (place(0), self.get(operands[0]));
                let note = def!(self, Word, "add.u32", "{parity}, 1");
                asm!(self, "st.shared.u32 {}, {note}", gate.plus(NOTE));
                def!(self, Long, "mbarrier.arrive.expect_tx.shared.b64", "{gate}, {bytes}");
            }
            Native::LoadTensor(map) => {
                let (to, gate, axes) = (place(0), place(1), operands.len());
                let tensor = self.tensor(map, inst);
                asm!(
                    self,
                    "cp.async.bulk.tensor.{axes}d.shared::cluster.global.mbarrier::complete_tx::bytes {to}, {tensor}, {gate}"
                );
            }
            Native::StoreTensor(map) => {
                let (from, axes) = (place(0), operands.len());
                let tensor = self.tensor(map, inst);
                asm!(self, "cp.async.bulk.tensor.{axes}d.global.shared::cta.bulk_group {tensor}, {from}");
                asm!(self, "cp.async.bulk.commit_group");
                asm!(self, "cp.async.bulk.wait_group 0");
                asm!(self, "fence.proxy.async");
            }
            Native::CopyBox { .. } | Native::MultiplyArrays { .. } => unreachable!("{native:?} is the CPU's"),
        }
    }

    /// A tensor map and the origin in it that are the operands of `inst`.
    fn tensor(&mut self, map: u32, inst: &Inst) -> String {
        let origin = inst.op.as_bulk().map_or(&[][..], |bulk| &bulk.operands);
        let origin: Vec<Operand> = origin.iter().map(|&at| self.in_register(at)).collect();
        let maps = def!(self, Long, "mov.u64", "tensor_maps");
        let maps = def!(self, Long, "cvta.param.u64", "{maps}");
        let map = def!(self, Long, "add.u64", "{maps}, {}", map as usize * DESCRIPTOR_BYTES);
        format!("[{map}, {}]", vector(&origin))
    }

    fn await_gate(&mut self, gate: Place, parity: Operand, polls: bool) {
        let (again, end) = (self.label(), self.label());
        let test = if self.target == PtxTarget::Sm90a { "try_wait" } else { "test_wait" };
        self.place(again);
        let is_over = def!(self, Predicate, "mbarrier.{test}.parity.shared.b64", "{gate}, {parity}");
        asm!(self, "@{is_over} bra {end}");
        if polls && self.can_fault {
            self.poll();
        }
        asm!(self, "bra {again}");
        self.place(end);
    }

    /// Whether a thread may have copies under way when it ends.
    pub(super) fn must_drain(&self) -> bool {
        self.kernel.body.any(&|op| matches!(op.as_native(), Some(Native::CopyAsync | Native::LoadTensor(_))))
    }

    /// Waits for those, since the block's shared memory goes to another once its threads have ended.
    ///
    /// Lanes come here one by one, so nothing here may wait for the rest of the warp.
    pub(super) fn drain(&mut self) {
        let (mut gates, mut has_copies) = (Vec::<Address>::new(), false);
        self.kernel.body.walk(&mut |inst| match inst.op.as_native() {
            Some(Native::InitGate { has_maps: true, .. }) => gates.push(inst.op.places()[0]),
            Some(Native::CopyAsync) => has_copies = true,
            _ => {}
        });
        if has_copies {
            asm!(self, "cp.async.wait_all");
        }
        let index = self.position(&Op::LocalIndex);
        let follows = def!(self, Predicate, "setp.ne.u32", "{index}, 0");
        asm!(self, "@{follows} exit");
        for gate in gates {
            let (gate, next) = (self.place_of(gate, Type::U64), self.label());
            let note = def!(self, Word, "ld.shared.u32", "{}", gate.plus(NOTE));
            let is_unused = def!(self, Predicate, "setp.eq.u32", "{note}, 0");
            asm!(self, "@{is_unused} bra {next}");
            let parity = def!(self, Word, "sub.u32", "{note}, 1");
            self.await_gate(gate, parity, false);
            self.place(next);
        }
        asm!(self, "exit");
    }
}
