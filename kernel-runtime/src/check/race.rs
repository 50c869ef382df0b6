//! A data race, as users see it.

use std::fmt;

use kernel_ir::{AddrSpace, Kernel, abi};

use super::detector::{Collision, Party};

/// Two accesses to one cell, at least one of them a write, that nothing orders.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Race {
    /// The kernel's name.
    pub kernel: String,
    /// The name of the buffer or shared array.
    pub memory: String,
    /// Whether that is shared memory.
    pub is_shared: bool,
    /// The element's index. An array of arrays in shared memory counts as one flat array.
    pub index: usize,
    /// The two accesses, in the order in which the checker ran them.
    pub accesses: [RacingAccess; 2],
    /// Whether the first is an asynchronous copy, and the second came before the wait for it.
    pub is_early: bool,
    /// The seed of the schedule, if it had one.
    pub seed: Option<u64>,
}

/// One side of a [`Race`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RacingAccess {
    /// The source file.
    pub file: String,
    /// The line.
    pub line: u32,
    /// The file and line of each call that led there, the innermost first.
    pub calls: Vec<(String, u32)>,
    /// Whether it writes.
    pub writes: bool,
    /// Whether it is an atomic op.
    pub is_atomic: bool,
    /// The work-item's position in the grid.
    pub global_id: [usize; 3],
    /// Its workgroup's position in the grid.
    pub workgroup_id: [usize; 3],
}

impl Race {
    pub(super) fn new(
        kernel: &Kernel,
        workgroup_count: [u64; 3],
        seed: Option<u64>,
        collision: &Collision,
    ) -> Race {
        let (resource, source) = (kernel.resource(collision.resource), &kernel.source);
        let place = |span| {
            let (file, line) = source.location(span);
            (file.to_owned(), line)
        };
        let access = |party: &Party| {
            let (workgroup, (file, line)) =
                (abi::workgroup_id(party.workgroup, workgroup_count), place(party.span));
            RacingAccess {
                file,
                line,
                calls: source.call_stack(party.span).filter_map(|span| span.caller).map(place).collect(),
                writes: party.kind.writes(),
                is_atomic: party.kind.is_atomic(),
                global_id: super::trace::global_id(kernel, workgroup, party.local_index),
                workgroup_id: workgroup.map(|id| id as usize),
            }
        };
        Race {
            kernel: kernel.name.clone(),
            memory: resource.name.clone(),
            is_shared: resource.space() == AddrSpace::Group,
            index: (collision.offset / u64::from(resource.element_bytes)) as usize,
            accesses: collision.parties.each_ref().map(access),
            is_early: collision.is_early,
            seed,
        }
    }

    fn advice(&self) -> &'static str {
        let [first, second] = &self.accesses;
        match (first.workgroup_id == second.workgroup_id, first.is_atomic, second.is_atomic) {
            _ if self.is_early => {
                "the write is a copy that may not have landed; call `wait()` before touching its cells"
            }
            (_, true, true) => {
                "an atomic of `AtomicScope::Workgroup` is not atomic to other workgroups; use `AtomicScope::Device`"
            }
            (true, false, false) => "put `barrier()` between the two, or use an atomic",
            (true, ..) => {
                "an atomic is mixed with a plain access; make both atomic, or put `barrier()` between the two"
            }
            (false, false, false) => {
                "no barrier orders two workgroups; use an atomic, a release and an acquire of `AtomicScope::Device`, or a second launch"
            }
            (false, ..) => "an atomic is mixed with a plain access in another workgroup; make both atomic",
        }
    }
}

impl fmt::Display for Race {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Race { kernel, memory, index, .. } = self;
        let space = if self.is_shared { "shared " } else { "" };
        writeln!(f, "data race in kernel `{kernel}` on {space}`{memory}[{index}]`:")?;
        self.accesses.iter().try_for_each(|access| writeln!(f, "  {access}"))?;
        write!(f, "  help: {}", self.advice())
    }
}

impl fmt::Display for RacingAccess {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let RacingAccess { file, line, global_id: [x, y, z], workgroup_id: [i, j, k], .. } = self;
        let how = if self.is_atomic { "atomically " } else { "" };
        let what = if self.writes { "written" } else { "read" };
        write!(f, "{how}{what} at {file}:{line}")?;
        self.calls.iter().try_for_each(|(file, line)| write!(f, ", called from {file}:{line},"))?;
        write!(f, " by work-item ({x}, {y}, {z}) of workgroup ({i}, {j}, {k})")
    }
}

/// The text of [`LaunchError::Races`](crate::LaunchError::Races).
pub(crate) fn describe_races(races: &[Race], f: &mut fmt::Formatter) -> fmt::Result {
    f.write_str(&races.iter().map(Race::to_string).collect::<Vec<_>>().join("\n"))?;
    match races.first().and_then(|race| race.seed) {
        Some(seed) => write!(f, "\nKERNEL_SEED={seed} repeats this run"),
        None => Ok(()),
    }
}
