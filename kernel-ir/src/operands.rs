//! What an op reads, contains and touches: the questions that every pass asks.

use crate::{AddrSpace, Address, Atomic, Block, GroupOperation, Level, Op, Value};

/// One match serves `&Op` and `&mut Op`.
macro_rules! each_operand {
    ($op:expr, $visit:expr $(, $mutable:tt)?) => {{
        use {GroupOperation::*, Op::*};
        let mut visit = $visit;
        match $op {
            Const(_) | KernargLoad { .. } | Len(_) | GlobalId(_) | LocalId(_) | WorkgroupId(_)
            | WorkgroupCount(_) | LocalIndex | LaneId | WaveId | WaveSize | Declare(_) | Fence(_)
            | Barrier(_) | Checking | Poll => {}
            Neg(a) | Not(a) | Abs(a) | Sqrt(a) | Floor(a) | Ceil(a) | Trunc(a) | RoundEven(a) | CountOnes(a)
            | LeadingZeros(a) | TrailingZeros(a) | ReverseBits(a) | Cast(a) | Bitcast(a) | Fast(_, a)
            | Ballot(a) | MatchAny(a) | If { condition: a, .. } => visit(a),
            Add(a, b) | Sub(a, b) | Mul(a, b) | MulHi(a, b) | Div(a, b) | Rem(a, b) | Min(a, b) | Max(a, b)
            | And(a, b) | Or(a, b) | Xor(a, b) | Shl(a, b) | Shr(a, b) | RotateLeft(a, b) | CmpEq(a, b)
            | CmpNe(a, b) | CmpLt(a, b) | CmpLe(a, b) | Broadcast { value: a, from: b, .. }
            | Shuffle { value: a, lane: b } | Blame(a, b) => {
                visit(a);
                visit(b);
            }
            MulAdd(a, b, c) | Select(a, b, c) => [a, b, c].into_iter().for_each(visit),
            Dot2 { a: [a0, a1], b: [b0, b1], sum } => [a0, a1, b0, b1, sum].into_iter().for_each(visit),
            LoadGlobal(address) | LoadGroup(address) | LoadPrivate(address) | LoadConstant(address)
            | LoadWide(address) | AtomicLoad(Atomic { address, .. }) => visit(&$($mutable)? address.index),
            StoreWide(address, values) => {
                visit(&$($mutable)? address.index);
                values.into_iter().for_each(visit);
            }
            StoreGlobal(address, value) | StoreGroup(address, value) | StorePrivate(address, value)
            | AtomicAdd(Atomic { address, .. }, value) | AtomicMin(Atomic { address, .. }, value)
            | AtomicMax(Atomic { address, .. }, value) | AtomicAnd(Atomic { address, .. }, value)
            | AtomicOr(Atomic { address, .. }, value) | AtomicXor(Atomic { address, .. }, value)
            | AtomicSwap(Atomic { address, .. }, value) | AtomicStore(Atomic { address, .. }, value) => {
                visit(&$($mutable)? address.index);
                visit(value);
            }
            AtomicCompareExchange { atomic, expected, new } => {
                [&$($mutable)? atomic.address.index, expected, new].into_iter().for_each(visit)
            }
            Collective { operation, value, .. } => {
                visit(value);
                if let PartitionedReduce(key) | PartitionedInclusiveScan(key) | PartitionedExclusiveScan(key) =
                    operation
                {
                    visit(key);
                }
            }
            Check { condition, arguments, .. } => {
                visit(condition);
                arguments.into_iter().for_each(visit);
            }
            Math(_, values) | Print { arguments: values, .. } | While { init: values, .. } | Ret(values) => {
                values.into_iter().for_each(visit)
            }
            Bulk(bulk) => {
                (&$($mutable)? bulk.places).into_iter().for_each(|place| visit(&$($mutable)? place.index));
                (&$($mutable)? bulk.operands).into_iter().for_each(visit)
            }
            For { start, end, step, init, .. } => [start, end, step].into_iter().chain(init).for_each(visit),
        }
    }};
}

macro_rules! blocks {
    ($op:expr) => {
        match $op {
            Op::If { then: first, otherwise: second, .. } | Op::While { header: first, body: second, .. } => {
                Blocks(Some(first), Some(second))
            }
            Op::For { body, .. } => Blocks(Some(body), None),
            _ => Blocks(None, None),
        }
    };
}

/// Cheaper than std's adaptors in an unoptimised macro, which asks this of every op.
struct Blocks<B>(Option<B>, Option<B>);

impl<B> Iterator for Blocks<B> {
    type Item = B;

    fn next(&mut self) -> Option<B> {
        self.0.take().or_else(|| self.1.take())
    }
}

impl Op {
    /// Visits the op's own operands, but nothing in its blocks.
    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        each_operand!(self, |value: &Value| visit(*value))
    }

    /// Visits the op's own operands in order to replace them.
    pub fn for_each_operand_mut(&mut self, visit: impl FnMut(&mut Value)) {
        each_operand!(self, visit, mut)
    }

    /// The blocks nested in the op, in order.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        blocks!(self)
    }

    /// The blocks nested in the op, in order.
    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        blocks!(self)
    }

    /// A plain load from `space`.
    pub fn load(space: AddrSpace, address: Address) -> Op {
        match space {
            AddrSpace::Global => Op::LoadGlobal(address),
            AddrSpace::Group => Op::LoadGroup(address),
            AddrSpace::Private => Op::LoadPrivate(address),
            AddrSpace::Constant => Op::LoadConstant(address),
        }
    }

    /// A plain store to `space`, which is not the constant one.
    pub fn store(space: AddrSpace, address: Address, value: Value) -> Op {
        match space {
            AddrSpace::Global => Op::StoreGlobal(address, value),
            AddrSpace::Group => Op::StoreGroup(address, value),
            AddrSpace::Private => Op::StorePrivate(address, value),
            AddrSpace::Constant => unreachable!("constant memory is read-only"),
        }
    }

    /// The address of a plain load.
    pub fn as_load(&self) -> Option<Address> {
        match *self {
            Op::LoadGlobal(at) | Op::LoadGroup(at) | Op::LoadPrivate(at) | Op::LoadConstant(at) => Some(at),
            _ => None,
        }
    }

    /// The address and value of a plain store.
    pub fn as_store(&self) -> Option<(Address, Value)> {
        match *self {
            Op::StoreGlobal(at, value) | Op::StoreGroup(at, value) | Op::StorePrivate(at, value) => {
                Some((at, value))
            }
            _ => None,
        }
    }

    /// The place and ordering of any atomic op.
    pub fn as_atomic(&self) -> Option<Atomic> {
        match *self {
            Op::AtomicLoad(atomic)
            | Op::AtomicStore(atomic, _)
            | Op::AtomicCompareExchange { atomic, .. } => Some(atomic),
            _ => self.atomic_parts().map(|(_, (atomic, _))| atomic),
        }
    }

    /// The address of any load, store or atomic op.
    pub fn address(&self) -> Option<Address> {
        use Op::*;
        match *self {
            LoadGlobal(at) | LoadGroup(at) | LoadPrivate(at) | LoadConstant(at) | LoadWide(at) => Some(at),
            AtomicLoad(atomic) => Some(atomic.address),
            _ => self.written(),
        }
    }

    /// Its [`address`](Self::address), or a bulk op's [`places`](Self::places).
    #[inline]
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.address().into_iter().chain(self.places().iter().copied())
    }

    /// The address that a store or an atomic op may change.
    pub fn written(&self) -> Option<Address> {
        use Op::*;
        match *self {
            StoreGlobal(at, _) | StoreGroup(at, _) | StorePrivate(at, _) | StoreWide(at, _) => Some(at),
            AtomicLoad(_) => None,
            _ => Some(self.as_atomic()?.address),
        }
    }

    /// The work-items that must reach the op together, if it is a barrier or a collective.
    pub fn group_level(&self) -> Option<Level> {
        match *self {
            Op::Barrier(level) | Op::Collective { level, .. } | Op::Broadcast { level, .. } => Some(level),
            Op::Shuffle { .. } | Op::Ballot(_) | Op::MatchAny(_) => Some(Level::Wave),
            Op::Bulk(ref bulk) => bulk.kind.group_level(),
            _ => None,
        }
    }

    /// Whether the op is a fence or an atomic that is not relaxed.
    pub fn orders_by_atomics(&self) -> bool {
        matches!(self, Op::Fence(_))
            || self.as_atomic().is_some_and(|atomic| atomic.order != crate::AtomicOrder::Relaxed)
    }

    /// Whether the op must stay even when its results are unused. Nested blocks do not count.
    pub fn has_effect(&self) -> bool {
        use Op::*;
        matches!(self, Declare(_) | Fence(_) | Barrier(_) | Check { .. } | Print { .. } | Ret(_))
            || matches!(self, Poll | Blame(..) | AtomicLoad(_))
            || self.written().is_some()
            || matches!(self, Bulk(bulk) if bulk.kind.has_effect())
    }

    /// Whether the result depends on the operands and the work-item alone, so that the op may run anywhere.
    pub fn is_pure(&self) -> bool {
        !(self.has_effect()
            || self.as_load().is_some()
            || self.group_level().is_some()
            || matches!(
                self,
                Op::LoadWide(_) | Op::Bulk(_) | Op::If { .. } | Op::While { .. } | Op::For { .. }
            ))
    }
}
