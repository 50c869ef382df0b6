//! Loads, stores and atomics.

use std::fmt::{self, Write};

use kernel_ir::{
    AddrSpace, Address, Atomic, AtomicOp, AtomicOrder, AtomicScope, Backing, BinaryOp, Block, Inst, Op,
    PtxTarget, ResourceId, Type, Value,
};

use super::Tables;
use super::entry::{Entry, asm, def};
use super::operand::Class::{self, Long, Predicate, Word};
use super::operand::{Operand, bits, exact};
use crate::analysis::items::accessed_type;

/// The largest constant index that goes into an instruction's offset field.
const MOST_FOLDED: i64 = 1 << 19;

/// How many of the latest addresses are looked through for one to reuse.
const REMEMBERED: usize = 32;

/// A resource's address plus an index times a size.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Scaled {
    resource: ResourceId,
    index: Value,
    size: i64,
    is_signed: bool,
}

/// A register and a byte offset.
#[derive(Clone, Copy)]
pub(super) struct Place(Operand, i64);

impl Place {
    pub fn plus(self, bytes: i64) -> Place {
        Place(self.0, self.1 + bytes)
    }

    /// An address in shared memory, in a register.
    pub fn computed(self, entry: &mut Entry) -> Operand {
        def!(entry, Word, "add.u32", "{}, {}", self.0, self.1)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.1 == 0 { write!(f, "[{}]", self.0) } else { write!(f, "[{}+{}]", self.0, self.1) }
    }
}

fn scope_name(scope: AtomicScope) -> &'static str {
    if scope == AtomicScope::Workgroup { "cta" } else { "gpu" }
}

/// The order, scope and space of an atomic access that can acquire or release, as PTX spells them.
fn qualifiers(atomic: Atomic, can_acquire: bool, can_release: bool) -> String {
    let order = match (can_acquire && atomic.order.acquires(), can_release && atomic.order.releases()) {
        (false, false) => "relaxed",
        (true, false) => "acquire",
        (false, true) => "release",
        (true, true) => "acq_rel",
    };
    match atomic.space {
        AddrSpace::Group if order == "relaxed" => "relaxed.cta.shared".into(),
        AddrSpace::Group => format!("{order}.{}.shared", scope_name(atomic.scope)),
        _ => format!("{order}.{}.global", scope_name(atomic.scope)),
    }
}

pub(super) fn vector(operands: &[Operand]) -> String {
    format!("{{{}}}", operands.iter().map(Operand::to_string).collect::<Vec<_>>().join(", "))
}

impl Entry<'_> {
    /// Finds the address of each resource that the body uses, and gives the declarations that they need.
    pub(super) fn locate_resources(&mut self, tables: &mut Tables) -> String {
        let kernel = self.kernel;
        let mut is_used = vec![false; kernel.resources.len()];
        kernel.body.walk(&mut |inst| {
            for address in inst.op.addresses() {
                is_used[address.resource.index()] = true;
            }
        });
        let mut declarations = String::new();
        let shared_bytes = self.variant.launch.shared_bytes;
        let is_dynamic = shared_bytes > PtxTarget::STATIC_SHARED_BYTES;
        if !is_dynamic && kernel.resources.iter().any(|resource| resource.space() == AddrSpace::Group) {
            let (align, bytes) = (super::shared_align(kernel), shared_bytes.max(1));
            _ = writeln!(declarations, "\t.shared .align {align} .b8 shared_static[{bytes}];");
        }
        for (index, resource) in kernel.resources.iter().enumerate().filter(|&(index, _)| is_used[index]) {
            self.bases[index] = Some(match resource.backing {
                Backing::Buffer { param, .. } => self.pointer(kernel.param_offset(param)),
                Backing::Shared { .. } => {
                    let symbol = if is_dynamic { "shared_dynamic" } else { "shared_static" };
                    let start = def!(self, Word, "mov.u32", "{symbol}");
                    def!(self, Word, "add.u32", "{start}, {}", self.variant.shared_offsets[index])
                }
                Backing::Local { bytes } => {
                    let (align, bytes) = (resource.align.max(1), bytes.max(1));
                    _ = writeln!(declarations, "\t.local .align {align} .b8 local_{index}[{bytes}];");
                    def!(self, Long, "mov.u64", "local_{index}")
                }
                Backing::Argument { param } => {
                    let start = def!(self, Long, "mov.u64", "arguments");
                    def!(self, Long, "add.u64", "{start}, {}", kernel.param_offset(param))
                }
                Backing::Table(_) => def!(self, Long, "mov.u64", "{}", tables.symbol(&resource.backing)),
            });
        }
        declarations
    }

    /// Where the `ty` at `address` is. A constant in the index becomes the offset, so that neighbouring
    /// accesses share a register.
    pub(super) fn place_of(&mut self, address: Address, ty: Type) -> Place {
        let base = self.bases[address.resource.index()].expect("the resource is in use");
        let size = i64::from(ty.bytes());
        let small =
            |value| self.signed_constant(value).filter(|number| number.unsigned_abs() < MOST_FOLDED as u64);
        if let Some(index @ 0..) = small(address.index) {
            return Place(base, index * size);
        }
        // A 32-bit sum may wrap round, unless the index is known to be below 2^31.
        let is_buffer = self.kernel.resource(address.resource).space() == AddrSpace::Global;
        let can_split = self.ty(address.index) == Type::U64 || !is_buffer || self.variant.is_fast;
        let (index, constant) = match self.definition(address.index) {
            Some(&Op::Add(rest, constant)) if can_split => {
                small(constant).map_or((address.index, 0), |c| (rest, c))
            }
            _ => (address.index, 0),
        };
        // Less a positive constant, the index may be negative; less a negative one, it may pass 2^31.
        let key = Scaled { resource: address.resource, index, size, is_signed: can_split && constant >= 0 };
        if let Some(&(_, register)) = self.scaled.iter().rev().take(REMEMBERED).find(|known| known.0 == key) {
            return Place(register, constant * size);
        }
        let (index_type, index) = (self.ty(index), self.in_register(index));
        let register = if base.class() == Word {
            let index = self.convert_integer(index, index_type, Type::U32);
            def!(self, Word, "mad.lo.u32", "{index}, {size}, {base}")
        } else if index_type == Type::U64 {
            def!(self, Long, "mad.lo.u64", "{index}, {size}, {base}")
        } else {
            // The assembler makes one instruction of these two, and two of a `mad.wide`.
            let word = if key.is_signed { "s32" } else { "u32" };
            let bytes = def!(self, Long, "mul.wide.{word}", "{index}, {size}");
            def!(self, Long, "add.u64", "{base}, {bytes}")
        };
        self.scaled.push((key, register));
        Place(register, constant * size)
    }

    /// Works out the address of an arm's first instruction ahead of the branch, where its neighbours can share it.
    pub(super) fn prepare_address(&mut self, arm: &Block) {
        if let Some(inst) = arm.insts.first()
            && let Some(address) = inst.op.address()
        {
            self.place_of(address, accessed_type(self.kernel, inst));
        }
    }

    /// The state space of a plain access. What no launch writes may come through the incoherent cache.
    fn space(&self, address: Address) -> &'static str {
        match self.kernel.resource(address.resource).backing {
            Backing::Buffer { writable: true, .. } => "global",
            Backing::Buffer { .. } | Backing::Table(_) => "global.nc",
            Backing::Shared { .. } => "shared",
            Backing::Local { .. } => "local",
            Backing::Argument { .. } => "param",
        }
    }

    /// Writes a fence or any op with an address.
    pub(super) fn access(&mut self, inst: &Inst) -> Option<Operand> {
        if let Op::Fence(scope) = inst.op {
            asm!(self, "fence.acq_rel.{}", scope_name(scope));
            return None;
        }
        let address = inst.op.address()?;
        let ty = accessed_type(self.kernel, inst);
        let (place, space, suffix) = (self.place_of(address, ty), self.space(address), exact(ty));
        match inst.op {
            Op::LoadWide(_) => {
                let registers: Vec<_> = inst.results.iter().map(|_| self.register(Class::of(ty))).collect();
                inst.results
                    .iter()
                    .zip(&registers)
                    .for_each(|(&result, &register)| self.set(result, register));
                asm!(self, "ld.{space}.v{}.{suffix} {}, {place}", registers.len(), vector(&registers));
            }
            Op::StoreWide(_, ref values) => {
                let registers: Vec<_> = values.iter().map(|&value| self.in_register(value)).collect();
                asm!(self, "st.{space}.v{}.{suffix} {place}, {}", registers.len(), vector(&registers));
            }
            Op::AtomicLoad(atomic) => {
                let qualifiers = qualifiers(atomic, true, false);
                return Some(def!(self, Class::of(ty), "ld.{qualifiers}.{suffix}", "{place}"));
            }
            Op::AtomicStore(atomic, value) => {
                let value = self.in_register(value);
                asm!(self, "st.{}.{suffix} {place}, {value}", qualifiers(atomic, false, true));
            }
            Op::AtomicCompareExchange { atomic, expected, new } => {
                let (expected, new) = (self.in_register(expected), self.in_register(new));
                return Some(self.compare_exchange(atomic, place, expected, new));
            }
            _ => {
                if let Some((op, (atomic, value))) = inst.op.atomic_parts() {
                    return Some(self.read_modify_write(op, atomic, place, value));
                }
                let Some((_, value)) = inst.op.as_store() else {
                    return Some(def!(self, Class::of(ty), "ld.{space}.{suffix}", "{place}"));
                };
                let value = self.in_register(value);
                asm!(self, "st.{space}.{suffix} {place}, {value}");
            }
        }
        None
    }

    fn compare_exchange(&mut self, atomic: Atomic, place: Place, expected: Operand, new: Operand) -> Operand {
        let (qualifiers, bits) = (qualifiers(atomic, true, true), new.class().bits());
        def!(self, new.class(), "atom.{qualifiers}.cas.{bits}", "{place}, {expected}, {new}")
    }

    fn read_modify_write(&mut self, op: AtomicOp, atomic: Atomic, place: Place, value: Value) -> Operand {
        let (ty, value) = (self.ty(value), self.in_register(value));
        let (name, suffix) = match op {
            AtomicOp::AtomicMin if ty.is_float() => {
                return self.exchange_loop(BinaryOp::Min, atomic, place, value, ty);
            }
            AtomicOp::AtomicMax if ty.is_float() => {
                return self.exchange_loop(BinaryOp::Max, atomic, place, value, ty);
            }
            AtomicOp::AtomicAdd => ("add", exact(if ty.is_float() { ty } else { ty.unsigned() })),
            AtomicOp::AtomicMin => ("min", exact(ty)),
            AtomicOp::AtomicMax => ("max", exact(ty)),
            AtomicOp::AtomicAnd => ("and", bits(ty)),
            AtomicOp::AtomicOr => ("or", bits(ty)),
            AtomicOp::AtomicXor => ("xor", bits(ty)),
            AtomicOp::AtomicSwap => ("exch", bits(ty)),
        };
        let qualifiers = qualifiers(atomic, true, true);
        def!(self, Class::of(ty), "atom.{qualifiers}.{name}.{suffix}", "{place}, {value}")
    }

    /// A float's minimum or maximum, for which the hardware has no atomic.
    fn exchange_loop(
        &mut self,
        op: BinaryOp,
        atomic: Atomic,
        place: Place,
        value: Operand,
        ty: Type,
    ) -> Operand {
        let (relaxed, bits) = (qualifiers(atomic, false, false), bits(ty));
        let (old, retry, end) =
            (def!(self, Class::of(ty), "ld.{relaxed}.{bits}", "{place}"), self.label(), self.label());
        self.place(retry);
        let new = self.binary(op, old, value, ty);
        if atomic.order == AtomicOrder::Relaxed {
            let is_same = def!(self, Predicate, "setp.eq.{bits}", "{new}, {old}");
            asm!(self, "@{is_same} bra {end}");
        }
        let found = self.compare_exchange(atomic, place, old, new);
        let has_changed = def!(self, Predicate, "setp.ne.{bits}", "{found}, {old}");
        asm!(self, "mov.{bits} {old}, {found}");
        asm!(self, "@{has_changed} bra {retry}");
        self.place(end);
        old
    }
}
