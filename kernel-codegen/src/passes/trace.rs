//! Watching the passes: verifying after each, dumping the IR, and counting what they do.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::LazyLock;

use kernel_ir::Kernel;

macro_rules! optimisations {
    ($($(#[$doc:meta])* $name:ident,)* ; $($(#[$cpu_doc:meta])* $cpu:ident,)*) => {
        /// A change that a pass or the CPU back end can make.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Optimisation {
            $($(#[$doc])* $name,)*
            $($(#[$cpu_doc])* $cpu,)*
        }

        impl Optimisation {
            /// Those of the shared passes and the GPU plan.
            pub const OF_PASSES: &[Optimisation] = &[$(Optimisation::$name),*];
            /// Those of the CPU back end.
            pub const OF_CPU: &[Optimisation] = &[$(Optimisation::$cpu),*];
        }
    };
}

optimisations! {
    /// An op was worked out at compile time.
    ConstantFolded,
    /// An op was replaced by simpler ones.
    Simplified,
    /// A division by a constant became shifts or a multiplication.
    DivisionReduced,
    /// An op was found to repeat an earlier one.
    ValueShared,
    /// A load was replaced by the value last loaded or stored there.
    LoadShared,
    /// An op moved out of a loop.
    Hoisted,
    /// A branch was found always to go one way.
    BranchRemoved,
    /// A branch was found to repeat an earlier one.
    BranchShared,
    /// A branch became selects.
    BranchFlattened,
    /// A check was found always to pass.
    CheckRemoved,
    /// A counter that a `break` skips got a twin that always advances.
    CounterSteadied,
    /// A `While` became a `For`.
    LoopCounted,
    /// A loop was unrolled in full.
    LoopUnrolled,
    /// A local array became values.
    LocalPromoted,
    /// A buffer's cell that a loop updates became a carried value.
    CellCarried,
    /// A shared array was found not to need zeroing.
    ZeroingRemoved,
    /// A barrier was found to order nothing.
    BarrierRemoved,
    /// A workgroup's barrier became a wave's.
    BarrierWeakened,
    /// A work-item keeps its own cell of a shared array in a register.
    CellInRegister,
    /// Both work-items of a butterfly's pair work out their own cell.
    PairSplit,
    /// A check became part of the launch's precondition.
    CheckSettled,
    /// A check moved ahead of its loop.
    CheckHoisted,
    /// A 64-bit comparison, division or loop became a 32-bit one.
    Narrowed,
    /// A wave is a narrower and taller patch of its workgroup.
    WavesShaped,
    /// The index of a guarded load is computed ahead of the guard.
    IndexLifted,
    /// A loop runs several rounds at a time.
    LoopBatched,
    /// A loop became one over four rounds at a time, and one over the rest.
    LoopSplit,
    /// The first of those runs only along aligned rows.
    RowAligned,
    /// A block runs several workgroups.
    WorkgroupsFused,
    /// A thread of such a block runs neighbouring rows, which share loads.
    RowsShared,
    /// Such a block has checks.
    ChecksFused,
    /// The atomics of several workgroups became one.
    AtomicsCombined,
    /// Neighbouring loads or stores became one.
    AccessWidened,
    ;
    /// The kernel's x and y were swapped.
    Turned,
    /// A workgroup takes each round of a strided loop together.
    LoopInLockstep,
    /// A load that a loop repeats moved ahead of it.
    LoadedAhead,
    /// A `u32` counter that indexes a buffer counts in 64 bits.
    CounterWidened,
    /// A varying counter is carried as its uniform distance from the start.
    CounterLinear,
    /// A value is computed again after a barrier, and needs no slot.
    Recomputed,
    /// A buffer's atomics go to a table of the thread's own.
    Tallied,
    /// The lanes combine their atomics on one cell.
    LanesCombined,
    /// Neighbouring workgroups run as one strip.
    StripRun,
    /// Vectors follow the rows of a workgroup whose width does not suit them.
    RowsPadded,
    /// Several vectors run together.
    VectorsJammed,
    /// A loop over vectors was written out.
    VectorsUnrolled,
    /// A loop over vectors stops at the last work-item that has work.
    VectorsLimited,
    /// A stretch runs one work-item at a time.
    StretchScalar,
    /// A branch has a copy without masks.
    BranchVersioned,
    /// A short branch on loaded data became stores that always run.
    StorePredicated,
    /// An index has a pattern away from the edges, which a scalar test confirms.
    PatternGuessed,
    /// An exchange with the lane `l ^ n` is a shuffle for any `n`.
    LanesFlipped,
    /// A load is shuffled from several vectors.
    LoadShuffled,
    /// A field is shuffled from whole records.
    FieldShuffled,
    /// The fields of scattered records are loaded together.
    FieldsGathered,
    /// A column is read from a transposed square.
    ColumnTransposed,
    /// Columns are collected, and stored as a transposed square.
    ColumnStored,
    /// Runs that start anywhere are read from a transposed square.
    RunTransposed,
    /// A gather tries two neighbouring vectors first.
    GatherNear,
    /// A scatter tries two neighbouring vectors first.
    ScatterNear,
    /// A gather from a small table is a shuffle.
    TableShuffled,
    /// Strided stores became whole vectors.
    StoresInterleaved,
    /// A large output bypasses the cache.
    Streamed,
    /// A tile's row or a long stride is prefetched.
    Prefetched,
    /// A loop down a column prefetches for the next vectors.
    ColumnPrefetched,
    /// A work-item's own run of a buffer is prefetched.
    RunPrefetched,
    /// Long code was cut into functions.
    Outlined,
}

/// How often each optimisation fired.
pub type Counts = BTreeMap<Optimisation, u64>;

thread_local! {
    static OBSERVED: Cell<bool> = const { Cell::new(false) };
    static COUNTS: RefCell<Counts> = const { RefCell::new(Counts::new()) };
}

/// Runs `work` with the verifier after every pass, and counts the optimisations that fire on this thread.
///
/// # Panics
/// If a pass makes invalid IR.
pub fn observe<T>(work: impl FnOnce() -> T) -> (T, Counts) {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            OBSERVED.set(self.0);
        }
    }
    let _restore = Restore(OBSERVED.replace(true));
    COUNTS.take();
    (work(), COUNTS.take())
}

/// Notes that an optimisation fired.
pub(crate) fn fired(optimisation: Optimisation) {
    if OBSERVED.get() {
        COUNTS.with_borrow_mut(|counts| *counts.entry(optimisation).or_default() += 1);
    }
}

/// Runs one pass. If `KERNEL_DUMP_PASSES` is the kernel's name, prints the IR after it.
pub(super) fn run<T>(name: &str, kernel: &mut Kernel, pass: impl FnOnce(&mut Kernel) -> T) -> T {
    static DUMPED: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("KERNEL_DUMP_PASSES").ok());
    let outcome = pass(kernel);
    if DUMPED.as_deref() == Some(&kernel.name) {
        eprintln!("// after {name}\n{kernel}");
    }
    if (cfg!(test) || OBSERVED.get())
        && let Err(error) = kernel.verify()
    {
        panic!("after {name}: {error}\n{kernel}");
    }
    outcome
}
