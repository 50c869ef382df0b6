//! The operations.

use serde::{Deserialize, Serialize};

use crate::{BinaryOp, Block, Bulk, MathFunction, MessageId, ResourceId, Value};

/// One operation. Unless stated, it has one result, and its operands and result have one type.
///
/// Ids, counts and lengths are `u64` as the front end makes them; a pass may make them `u32`, which
/// gives the low bits. An index or a lane number is likewise a `u64` or a `u32`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// The result's bits, zero-extended.
    Const(u64),
    /// The scalar at a byte offset in a value parameter. Passes also read a buffer's address so.
    KernargLoad { param: u32, offset: u32 },
    /// The number of elements in a buffer parameter.
    Len(ResourceId),

    /// The workgroup's id times its size, plus the local id.
    GlobalId(Axis),
    /// The work-item's position in its workgroup.
    LocalId(Axis),
    /// The workgroup's position in the grid.
    WorkgroupId(Axis),
    /// The number of workgroups in the grid.
    WorkgroupCount(Axis),
    /// The work-item's number in its workgroup, x fastest.
    LocalIndex,
    /// The local index modulo the wave size.
    LaneId,
    /// The local index divided by the wave size.
    WaveId,
    /// Always [`WAVE_SIZE`](crate::WAVE_SIZE).
    WaveSize,

    /// Negation of an integer or a float.
    Neg(Value),
    /// The complement of an integer or a `bool`.
    Not(Value),
    /// The magnitude of a signed integer (wrapping) or a float.
    Abs(Value),
    /// The correctly rounded square root.
    Sqrt(Value),
    /// Rounds a float down.
    Floor(Value),
    /// Rounds a float up.
    Ceil(Value),
    /// Rounds a float towards zero.
    Trunc(Value),
    /// Rounds a float to the nearest integer, ties to even.
    RoundEven(Value),
    /// The number of set bits, as a `u32`.
    CountOnes(Value),
    /// The number of clear bits above the highest set one, as a `u32`.
    LeadingZeros(Value),
    /// The number of clear bits below the lowest set one, as a `u32`.
    TrailingZeros(Value),
    /// An integer's bits in reverse order.
    ReverseBits(Value),

    /// The sum.
    Add(Value, Value),
    /// The difference.
    Sub(Value, Value),
    /// The product.
    Mul(Value, Value),
    /// The high half of the full product of two integers.
    MulHi(Value, Value),
    /// The quotient: towards zero for integers, correctly rounded for floats.
    Div(Value, Value),
    /// The remainder of an integer division. That of floats is a [`MathFunction`].
    Rem(Value, Value),
    /// The lesser operand. A NaN gives the other one, and −0 is less than +0.
    Min(Value, Value),
    /// The greater operand, by the rules of [`Op::Min`].
    Max(Value, Value),
    /// Bitwise and, of integers or `bool`s.
    And(Value, Value),
    /// Bitwise or, of integers or `bool`s.
    Or(Value, Value),
    /// Bitwise exclusive or, of integers or `bool`s.
    Xor(Value, Value),
    /// Shifts left by a `u32` amount, taken modulo the type's width.
    Shl(Value, Value),
    /// Shifts right likewise: arithmetically if the type is signed.
    Shr(Value, Value),
    /// Rotates left likewise.
    RotateLeft(Value, Value),
    /// `a == b` of two numbers, as a `bool`. `bool`s are compared with the bitwise ops.
    CmpEq(Value, Value),
    /// `a != b`, which holds for a NaN.
    CmpNe(Value, Value),
    /// `a < b`.
    CmpLt(Value, Value),
    /// `a <= b`.
    CmpLe(Value, Value),

    /// `a * b + c` of floats, rounded once.
    MulAdd(Value, Value, Value),
    /// The second operand if the first, a `bool`, holds; else the third.
    Select(Value, Value, Value),
    /// Rust's `as` to the result's type, which is not `bool`. A `bool` casts only to an integer, and a half
    /// only to and from `f32`.
    Cast(Value),
    /// The same bits as another number type of the same size.
    Bitcast(Value),
    /// A function of the math library. Back ends never see one: it is inlined first.
    Math(MathFunction, Vec<Value>),
    /// The hardware's approximation of a function of an `f32`.
    Fast(FastFunction, Value),
    /// `a[0] * b[0] + a[1] * b[1] + sum` with `f16` factors, as an `f32` that is rounded as the hardware likes.
    Dot2 { a: [Value; 2], b: [Value; 2], sum: Value },

    /// Loads a number from a buffer.
    LoadGlobal(Address),
    /// Stores a number to a writable buffer. No result.
    StoreGlobal(Address, Value),
    /// Loads a number from shared memory.
    LoadGroup(Address),
    /// Stores a number to shared memory. No result.
    StoreGroup(Address, Value),
    /// Loads a number from a local array.
    LoadPrivate(Address),
    /// Stores a number to a local array. No result.
    StorePrivate(Address, Value),
    /// Loads a number from a table or a value parameter.
    LoadConstant(Address),
    /// Starts a local array's life anew: each cell is stored to before it is next loaded. No result.
    Declare(ResourceId),

    /// Adds, and gives the old value. Like all atomics, on 32- and 64-bit integers and floats.
    AtomicAdd(Atomic, Value),
    /// Takes the minimum as [`Op::Min`] does, and gives the old value.
    AtomicMin(Atomic, Value),
    /// Takes the maximum as [`Op::Max`] does, and gives the old value.
    AtomicMax(Atomic, Value),
    /// Bitwise and of integers; gives the old value.
    AtomicAnd(Atomic, Value),
    /// Bitwise or of integers; gives the old value.
    AtomicOr(Atomic, Value),
    /// Bitwise exclusive or of integers; gives the old value.
    AtomicXor(Atomic, Value),
    /// Stores, and gives the old value.
    AtomicSwap(Atomic, Value),
    /// Stores `new` if the cell has the bits of `expected`, and gives the old value. Never fails spuriously.
    AtomicCompareExchange { atomic: Atomic, expected: Value, new: Value },
    /// Loads, from a writable or a read-only buffer or from shared memory.
    AtomicLoad(Atomic),
    /// Stores. No result.
    AtomicStore(Atomic, Value),
    /// An acquire and release fence. No result.
    Fence(AtomicScope),

    /// Waits for the wave or workgroup, and orders shared and global memory within it. No result.
    Barrier(Level),
    /// Combines the values of a wave or workgroup. `combine` is `Add`, `Mul`, `Min`, `Max`, `And`, `Or` or
    /// `Xor`; the last three also take `bool`s, which makes the votes.
    Collective { level: Level, operation: GroupOperation, combine: BinaryOp, value: Value },
    /// The number that work-item `from` of the wave or workgroup has. `from` is uniform at that level, and
    /// names a work-item that exists.
    Broadcast { level: Level, value: Value, from: Value },
    /// The number that `lane` of this wave has, or the work-item's own if there is no such lane.
    Shuffle { value: Value, lane: Value },
    /// A `u32` with a bit set for each lane of the wave whose `bool` holds.
    Ballot(Value),
    /// A `u32` with a bit set for each lane of the wave whose integer equals this lane's.
    MatchAny(Value),

    /// Faults with a message unless `condition` holds. No result.
    Check { condition: Value, message: MessageId, arguments: Vec<Value> },
    /// Prints a message. No result.
    Print { message: MessageId, arguments: Vec<Value> },
    /// A `bool` that holds on the checker alone; `debug_assert!` runs under it.
    Checking,

    /// Runs one of two blocks without parameters. The results are what it yields.
    If { condition: Value, then: Block, otherwise: Block },
    /// A loop whose carried values are the parameters of `header`, at first `init`.
    ///
    /// The header yields a `bool` and then the results. If the `bool` is false the loop ends with those
    /// results; else `body` runs, and yields the next carried values.
    While { init: Vec<Value>, header: Block, body: Block },
    /// Runs `body` for the integers `start`, `start + step` and so on below `end`, never wrapping round.
    /// `step` is positive.
    ///
    /// The body's parameters are that integer and then the carried values, at first `init`. It yields the
    /// next carried values, and the last ones are the results.
    For { start: Value, end: Value, step: Value, init: Vec<Value>, body: Block },
    /// Ends the body. Only a routine of the math library returns values. No result.
    Ret(Vec<Value>),

    /// Loads 2 or 4 neighbouring scalars of 4 or 8 bytes, at most 16 bytes in all, from a buffer or shared
    /// memory. The first is aligned to the size of them all. Only the GPU plan makes this op.
    LoadWide(Address),
    /// Stores them likewise. No result. Only the GPU plan makes this op.
    StoreWide(Address, Vec<Value>),
    /// Reads the launch's fault flag afresh, and ends the work-item if it is raised. No result. Only the back
    /// ends' own passes make this op.
    Poll,

    /// An op on a tile, a box or a pipeline. Its kind gives its results.
    Bulk(Box<Bulk>),

    /// Names, by two uniform `u32`s, the x and y of the workgroup that the [`Op::Check`] after it reports. No result.
    /// Only the GPU plan makes this op, for a thread that runs several workgroups.
    Blame(Value, Value),
}

/// An axis of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Axis {
    X,
    Y,
    Z,
}

impl Axis {
    /// The axes in order; `axis as usize` is the position in it.
    pub const ALL: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];
}

/// The scalar at `index` times its own size, in bytes from the start of `resource`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Address {
    pub resource: ResourceId,
    pub index: Value,
}

/// The kinds of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AddrSpace {
    /// Buffers.
    Global,
    /// A workgroup's shared memory.
    Group,
    /// A work-item's local arrays.
    Private,
    /// Tables and value parameters.
    Constant,
}

/// Where an atomic op acts, in global or shared memory, and what it orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Atomic {
    pub space: AddrSpace,
    pub address: Address,
    pub scope: AtomicScope,
    pub order: AtomicOrder,
}

/// The work-items among which an atomic op is atomic, or a fence orders memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AtomicScope {
    /// Those of one workgroup.
    Workgroup,
    /// All of the launch.
    Device,
}

/// The order that an atomic op gives other accesses. A load ignores its release half and a store its
/// acquire half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AtomicOrder {
    /// None.
    Relaxed,
    /// Later accesses stay after it.
    Acquire,
    /// Earlier accesses stay before it.
    Release,
    /// Both.
    AcqRel,
}

impl AtomicOrder {
    /// Whether later accesses stay after the op.
    pub fn acquires(self) -> bool {
        matches!(self, AtomicOrder::Acquire | AtomicOrder::AcqRel)
    }

    /// Whether earlier accesses stay before the op.
    pub fn releases(self) -> bool {
        matches!(self, AtomicOrder::Release | AtomicOrder::AcqRel)
    }
}

/// The work-items that take part in a barrier or a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    /// One wave.
    Wave,
    /// The whole workgroup.
    Workgroup,
}

/// What a collective computes, and in which order it combines. `v[i]` is the value of the `i`th work-item
/// of the wave or workgroup, and `∘` the combining operator.
///
/// The clustered and partitioned forms exist only for waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum GroupOperation {
    /// For `step` = 512, 256, …, 1: `v[i] = v[i] ∘ v[i + step]` for each `i < step` whose partner exists.
    /// Every work-item gets `v[0]`.
    Reduce,
    /// In each wave, for `step` = 1, 2, …, 16: `v[i] = v[i - step] ∘ v[i]` in all lanes from `step` up at
    /// once. In a workgroup, each wave after the first then takes `p ∘ v[i]`, where `p` is the final result
    /// of the last lane of the wave before.
    InclusiveScan,
    /// The inclusive scan's result of the work-item before, and the operator's
    /// [identity](crate::eval::identity) for the first.
    ExclusiveScan,
    /// [`Reduce`](Self::Reduce) over each aligned run of this many lanes, a power of two up to 32.
    ClusteredReduce(u32),
    /// Combines from the lowest lane up, one at a time, the lanes whose integer key equals this lane's.
    PartitionedReduce(Value),
    /// Likewise, up to and including this lane.
    PartitionedInclusiveScan(Value),
    /// Likewise, up to the lane before this one; the identity if there is none.
    PartitionedExclusiveScan(Value),
}

/// The functions that hardware approximates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum FastFunction {
    Rsqrt,
    Recip,
    Exp2,
    Log2,
    Sin,
    Cos,
}
