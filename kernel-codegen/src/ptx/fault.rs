//! Checks and prints: what a kernel tells the host.
//!
//! A thread whose check fails fills in the fault record and exits. Barriers and shuffles do not wait for threads
//! that have exited, so nothing hangs; a `trap` would destroy the context and all its buffers.

use std::mem::offset_of;

use kernel_ir::abi::{DOORBELL_OFFSET, FaultRecord, Header, PrintLog};
use kernel_ir::{Axis, Inst, MessageId, Op, SpanId, Type, Value};

use super::entry::{Entry, Label, asm, def};
use super::operand::Class::{Long, Predicate, Word};
use super::operand::Operand;

/// In a kernel that can fault, one block in this many reads the flag from L2 as it starts.
const FRESH_READ_PERIOD: u32 = 64;
/// Those blocks are picked by multiples of this, 2^32 over the golden ratio. Short blocks go round the
/// multiprocessors in turn, so a fixed stride would miss most of them for ever.
const SCATTER: u32 = 0x9E37_79B9;

/// Reads the fault flag. The assembler takes a loop that has this load inline for one that waits, and then lets the
/// lanes that leave it run on alone, for the rest of the kernel.
pub(super) const POLL: &str = ".func (.reg .b32 raised) poll(.reg .b64 record)
{
\tld.relaxed.gpu.global.u32 raised, [record];
\tret;
}
";

/// A check, whose way out is written after the body.
pub(super) struct FaultSite {
    label: Label,
    span: SpanId,
    message: MessageId,
    arguments: Vec<Value>,
    has_pending_product: bool,
    blamed: Option<[Operand; 2]>,
}

/// The fault flag as a thread found it when it started.
#[derive(Clone, Copy)]
pub(super) struct StartingFlag {
    raised: Operand,
    /// Whether it came from L2, in a kernel that can fault.
    is_fresh: Option<Operand>,
}

/// Whether a thread that should not have started can run an op unnoticed, and soon.
fn is_harmless(op: &Op) -> bool {
    op.is_pure()
        || op.as_load().is_some()
        || matches!(op, Op::LoadWide(_) | Op::If { .. } | Op::Check { .. } | Op::Blame(..) | Op::Ret(_))
}

impl Entry<'_> {
    /// Reads whether the thread starts after a fault, of this launch or an earlier one of its queue.
    ///
    /// L1 starts each launch empty, so a cached load sees an earlier launch's fault. If every warp went to L2 for
    /// this one line, that would cost more than many kernels' work. So only a few blocks do, and on their way out
    /// they drop their multiprocessor's stale copy.
    pub(super) fn read_flag(&mut self) -> StartingFlag {
        let (record, raised) = (self.pointer(offset_of!(Header, fault)), self.register(Word));
        if !self.can_fault {
            asm!(self, "ld.global.nc.u32 {raised}, [{record}]");
            return StartingFlag { raised, is_fresh: None };
        }
        let block = def!(self, Word, "mov.u32", "%ctaid.x");
        let phase = def!(self, Word, "mul.lo.u32", "{block}, {SCATTER}");
        let is_fresh = def!(self, Predicate, "setp.lt.u32", "{phase}, {}", u32::MAX / FRESH_READ_PERIOD);
        asm!(self, "@{is_fresh} ld.relaxed.gpu.global.u32 {raised}, [{record}]");
        asm!(self, "@!{is_fresh} ld.global.ca.u32 {raised}, [{record}]");
        StartingFlag { raised, is_fresh: Some(is_fresh) }
    }

    /// Ends a thread that started after a fault.
    pub(super) fn skip_after_fault(&mut self, StartingFlag { raised, is_fresh }: StartingFlag) {
        let Some(is_fresh) = is_fresh else { return self.exit_if_raised(raised) };
        let (is_clear, start) = (def!(self, Predicate, "setp.eq.u32", "{raised}, 0"), self.label());
        asm!(self, "@{is_clear} bra {start}");
        asm!(self, "@{is_fresh} fence.acq_rel.gpu");
        asm!(self, "exit");
        self.place(start);
    }

    /// Tests the flag, if that is still to do and `rest[0]` needs it. Until then the first loads overlap with its own.
    /// Gives the flag that the arms of `rest[0]` must test in its place.
    pub(super) fn heed_flag(
        &mut self,
        untested: &mut Option<StartingFlag>,
        rest: &[Inst],
    ) -> Option<StartingFlag> {
        let has_effect = |inst: &Inst| inst.any(&|op| !is_harmless(op));
        let flag = untested.take_if(|_| has_effect(&rest[0]))?;
        if matches!(rest[0].op, Op::If { .. }) && !rest[1..].iter().any(has_effect) {
            return Some(flag);
        }
        self.skip_after_fault(flag);
        None
    }

    pub(super) fn poll(&mut self) {
        let record = self.pointer(offset_of!(Header, fault));
        let raised = self.register(Word);
        // A call would make the assembler wait for the tensor cores.
        if self.is_native {
            asm!(self, "ld.relaxed.gpu.global.u32 {raised}, [{record}]");
        } else {
            asm!(self, "call ({raised}), poll, ({record})");
        }
        self.exit_if_raised(raised);
    }

    fn exit_if_raised(&mut self, raised: Operand) {
        let is_raised = def!(self, Predicate, "setp.ne.u32", "{raised}, 0");
        self.exit(format_args!("@{is_raised} "));
    }

    pub(super) fn check(&mut self, condition: Value, span: SpanId, message: MessageId, arguments: &[Value]) {
        let (condition, label) = (self.get(condition), self.label());
        asm!(self, "@!{condition} bra {label}");
        let (arguments, has_pending_product) = (arguments.into(), self.has_pending_product);
        self.fault_sites.push(FaultSite {
            label,
            span,
            message,
            arguments,
            has_pending_product,
            blamed: self.blamed,
        });
    }

    /// Writes each check's way out, and the code that they share.
    pub(super) fn fault_paths(&mut self) {
        let sites = std::mem::take(&mut self.fault_sites);
        let Some(most) = sites.iter().map(|site| site.arguments.len()).max() else { return };
        let (span, message, report) = (self.register(Word), self.register(Word), self.label());
        let arguments: Vec<Operand> = (0..most).map(|_| self.register(Long)).collect();
        let blamed = self.blamed.map(|_| [Word; 2].map(|class| self.register(class)));
        for site in sites {
            self.place(site.label);
            self.locate(site.span);
            if site.has_pending_product {
                self.await_products();
            }
            asm!(self, "mov.u32 {span}, {}", site.span.0);
            asm!(self, "mov.u32 {message}, {}", site.message.0);
            for (position, register) in arguments.iter().enumerate() {
                let bits = site.arguments.get(position).map(|&value| self.zero_extended(value));
                asm!(self, "mov.b64 {register}, {}", bits.unwrap_or(Operand::Immediate(Type::U64, 0)));
            }
            for (register, id) in blamed.iter().flatten().zip(site.blamed.iter().flatten()) {
                asm!(self, "mov.u32 {register}, {id}");
            }
            asm!(self, "bra {report}");
        }
        self.place(report);
        self.report(span, message, &arguments, blamed);
    }

    fn report(
        &mut self,
        span: Operand,
        message: Operand,
        arguments: &[Operand],
        blamed: Option<[Operand; 2]>,
    ) {
        let (record, launch) =
            (self.pointer(offset_of!(Header, fault)), self.argument(Type::U32, offset_of!(Header, launch)));
        let earlier = def!(self, Word, "atom.relaxed.gpu.global.cas.b32", "[{record}], 0, {launch}");
        self.exit_if_raised(earlier);
        let local_index = self.position(&Op::LocalIndex);
        let mut fields = vec![
            (offset_of!(FaultRecord, span), span),
            (offset_of!(FaultRecord, message), message),
            (offset_of!(FaultRecord, local_index), self.copy(local_index)),
        ];
        for axis in Axis::ALL {
            let id = match blamed.and_then(|ids| ids.get(axis as usize).copied()) {
                Some(id) => self.convert_integer(id, Type::U32, Type::U64),
                None => self.workgroup_id(axis, Type::U64),
            };
            fields.push((offset_of!(FaultRecord, workgroup) + 8 * axis as usize, id));
        }
        fields.extend((offset_of!(FaultRecord, arguments)..).step_by(8).zip(arguments.iter().copied()));
        for (offset, register) in fields {
            asm!(self, "st.global.{} [{record}+{offset}], {register}", register.class().bits());
        }
        let doorbell = def!(self, Long, "ld.global.u64", "[{record}+{DOORBELL_OFFSET}]");
        asm!(self, "st.relaxed.sys.global.u32 [{doorbell}], {launch}");
        self.exit(format_args!(""));
    }

    pub(super) fn print(&mut self, message: MessageId, arguments: &[Value]) {
        let (log, words, full) =
            (self.pointer(offset_of!(Header, print_log)), 1 + arguments.len(), self.label());
        let start = def!(
            self,
            Long,
            "atom.relaxed.gpu.global.add.u64",
            "[{log}+{}], {words}",
            offset_of!(PrintLog, used)
        );
        let capacity = def!(self, Long, "ld.global.u64", "[{log}+{}]", offset_of!(PrintLog, capacity));
        let end = def!(self, Long, "add.u64", "{start}, {words}");
        let overflows = def!(self, Predicate, "setp.gt.u64", "{end}, {capacity}");
        asm!(self, "@{overflows} bra {full}");
        let entry = def!(self, Long, "mad.lo.u64", "{start}, 8, {log}");
        let head = Operand::Immediate(Type::U64, (arguments.len() as u64) << 32 | u64::from(message.0));
        for position in 0..words {
            let word = if position == 0 { head } else { self.zero_extended(arguments[position - 1]) };
            let word = self.copy(word);
            asm!(self, "st.global.u64 [{entry}+{}], {word}", size_of::<PrintLog>() + 8 * position);
        }
        self.place(full);
    }
}
