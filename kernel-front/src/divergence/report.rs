//! Explains a divergent barrier: what splits the work-items, why, and what to write instead.

use kernel_ir::{
    AddrSpace, BulkKind, Exit, ExitKind, GroupOperation, Inst, Kernel, Level, Op, SpanId, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Uniformity;
use super::graph::{Graph, Kind, NodeId, Site};
use crate::finding::{Finding, Note};

/// The most links of a chain that an error shows ahead of its source.
const MAX_LINKS: usize = 6;
/// The most findings in one kernel. Each costs a walk of the graph.
const MAX_FINDINGS: usize = 20;

pub(super) fn findings(kernel: &Kernel, graph: &Graph) -> Vec<Finding> {
    let mut reporter = Reporter { kernel, graph, names: FxHashMap::default() };
    let (mut findings, mut culprits, mut places) = (Vec::new(), FxHashSet::default(), FxHashSet::default());
    for Site { inst, decisions } in &graph.sites {
        let level = inst.op.group_level().expect("a site has a level");
        let source = agreed_operands(&inst.op).into_iter().map(Value::index);
        let is_too_weak = |&node: &NodeId| !graph.nodes[node].level.suffices_for(level);
        let Some(culprit) = decisions.iter().copied().chain(source).find(is_too_weak) else { continue };
        if !culprits.insert(culprit) || findings.len() == MAX_FINDINGS {
            continue;
        }
        if reporter.names.is_empty() {
            reporter
                .names
                .extend(kernel.source.names.iter().rev().map(|(value, name)| (value.index(), &**name)));
        }
        let (finding, blamed) = reporter.explain(inst, level, culprit);
        // One mistake gets one error, however many barriers it breaks and however often it is inlined.
        if places.insert(kernel.source.spans.get(blamed.index()).map(|at| (at.file, at.line, at.column))) {
            findings.push(finding);
        }
    }
    findings
}

/// The operands that all who take part must agree on.
fn agreed_operands(op: &Op) -> Vec<Value> {
    match op {
        Op::Broadcast { from, .. } => vec![*from],
        Op::Bulk(bulk) => {
            let operands =
                if matches!(bulk.kind, BulkKind::SpreadRows(_)) { &[][..] } else { &bulk.operands };
            bulk.places.iter().map(|place| &place.index).chain(operands).copied().collect()
        }
        _ => Vec::new(),
    }
}

/// What makes work-items differ at a barrier or collective.
#[derive(Clone, Copy)]
enum Split {
    Branch,
    Loop,
    Exit(ExitKind),
    /// They all get there, but disagree on whose value to broadcast, or on what to load, store or copy.
    Source,
}

struct Reporter<'k> {
    kernel: &'k Kernel,
    graph: &'k Graph<'k>,
    /// The first variable that each value was bound to.
    names: FxHashMap<NodeId, &'k str>,
}

impl Reporter<'_> {
    /// The finding, and the place that it blames.
    fn explain(&self, site: &Inst, level: Level, culprit: NodeId) -> (Finding, SpanId) {
        let (split, blamed, chain) = self.blame(site, culprit);
        let by_wave = self.graph.nodes[culprit].level == Uniformity::WaveUniform;
        let who = if by_wave { "waves" } else { "work-items" };
        let group = if level == Level::Wave { "wave" } else { "workgroup" };
        let (call, kind) = (call(&site.op), kind(&site.op));
        let is_bulk = site.op.as_bulk().is_some();

        let message = match split {
            Split::Source if is_bulk => {
                format!("the {who} of a {group} may disagree on the arguments of this `{call}`")
            }
            Split::Source => format!("the {who} of a {group} may disagree on the source of this `{call}`"),
            Split::Exit(ExitKind::Return) => format!("{who} that return early never reach this `{call}`"),
            Split::Loop | Split::Exit(ExitKind::Break) if self.is_loop(culprit) => {
                format!("some {who} of a {group} may reach this `{call}` more often than others")
            }
            _ => format!("only some {who} of a {group} may reach this `{call}`"),
        };
        let mut notes: Vec<Note> = Note::calls(&self.kernel.source, site.span).collect();
        let mut note = |text: String| notes.push(Note::new(blamed, text));
        match split {
            Split::Branch => note(format!("this condition differs between {who}")),
            Split::Loop => note(format!("this loop's number of rounds differs between {who}")),
            Split::Exit(ExitKind::Return) => note(format!("some {who} return here while others go on")),
            Split::Exit(ExitKind::Break) => note(format!("some {who} break here while others go on")),
            Split::Exit(ExitKind::Continue) => note(format!("some {who} skip the rest of the round here")),
            Split::Source => {}
        }
        // A variable or a source gets its note from the chain.
        if let (Split::Exit(_), &[condition, _, ..]) = (split, &chain[..])
            && self.name(condition).is_none()
            && self.inst(condition).op.is_pure()
        {
            notes.push(Note::new(self.inst(condition).span, format!("this condition differs between {who}")));
        }
        notes.extend(self.links(&chain, who));

        let mut help = match split {
            Split::Source if is_bulk => format!(
                "the whole {group} works on one place; compute it from what all agree on, such as `workgroup_id()`{}",
                if level == Level::Wave { " and `wave_id()`" } else { "" }
            ),
            _ => rewrite(split, &call, group, kind == "collective"),
        };
        if by_wave && matches!(site.op, Op::Barrier(_)) {
            help += "\nor, if the lanes of each wave need only wait for each other, call `wave::barrier()`";
        }
        if self.inst(chain[chain.len() - 1]).op.address().is_some() && !matches!(split, Split::Source) {
            help += &format!(
                "\nor, if all work-items read the same value, say so with `{group}::broadcast(value, 0)`"
            );
        }
        (Finding { message: format!("divergent {kind}: {message}"), span: site.span, notes, help }, blamed)
    }

    fn inst(&self, node: NodeId) -> &Inst {
        self.graph.nodes[node].inst.expect("a node that is not uniform has a definition")
    }

    fn is_loop(&self, node: NodeId) -> bool {
        matches!(self.inst(node).op, Op::While { .. } | Op::For { .. })
    }

    /// What the user wrote that splits the work-items, where, and the chain from there to the source.
    fn blame(&self, site: &Inst, culprit: NodeId) -> (Split, SpanId, Vec<NodeId>) {
        let mut chain = self.graph.chain(culprit);
        if self.graph.nodes[culprit].kind != Kind::Decision {
            return (Split::Source, site.span, chain);
        }
        let (span, is_loop) = (self.inst(culprit).span, self.is_loop(culprit));
        let exits = self.kernel.source.spans.get(span.index()).map_or(&[][..], |span| &span.exits);
        // In `if c { barrier(); return; }` the fault is the branch's.
        let skipping = || exits.iter().filter(|exit| is_loop || self.comes_before(exit, site));
        for (position, &node) in chain.iter().enumerate() {
            if let Some(exit) = skipping().find(|exit| exit.conditions.contains(&Value(node as u32))) {
                return (Split::Exit(exit.kind), exit.span, chain.split_off(position));
            }
        }
        chain.remove(0);
        match skipping().next() {
            _ if is_loop => (Split::Loop, span, chain),
            Some(exit) => (Split::Exit(exit.kind), exit.span, chain),
            None => (Split::Branch, span, chain),
        }
    }

    /// Whether an exit stands ahead of `site`, or of the call that leads to it, in the exit's function.
    fn comes_before(&self, exit: &Exit, site: &Inst) -> bool {
        let source = &self.kernel.source;
        let exit = &source.spans[exit.span.index()];
        let site = source.call_stack(site.span).find(|place| place.caller == exit.caller);
        site.is_none_or(|site| (exit.line, exit.column) <= (site.line, site.column))
    }

    fn name(&self, node: NodeId) -> Option<&str> {
        match self.graph.nodes[node].kind {
            Kind::Array(array) => Some(&self.kernel.resource(array).name),
            _ => self.names.get(&node).copied(),
        }
    }

    /// A note for each variable on a chain, and one for its source.
    fn links(&self, chain: &[NodeId], who: &str) -> Vec<Note> {
        let mut notes: Vec<Note> = Vec::new();
        for pair in chain.windows(2) {
            let (Some(name), inst) = (self.name(pair[0]), self.inst(pair[0])) else { continue };
            let is_decided = self.graph.nodes[pair[1]].kind == Kind::Decision;
            let how = match inst.op {
                Op::If { .. } if is_decided => format!("which only some {who} assign under this condition"),
                _ if is_decided => {
                    format!("which is assigned in this loop, and {who} leave it at different times")
                }
                // The variable only passes through a branch or loop here. Its assignment comes next.
                Op::If { .. } | Op::While { .. } | Op::For { .. } => continue,
                Op::StorePrivate(..) => "which is written here".into(),
                _ => "which is computed here".into(),
            };
            notes.push(Note::new(inst.span, format!("that depends on `{name}`, {how}")));
        }
        notes.dedup();
        if notes.len() > MAX_LINKS {
            let skipped = notes.drain(MAX_LINKS / 2..notes.len() - MAX_LINKS / 2).count();
            notes[MAX_LINKS / 2].message += &format!(" ({skipped} more in between)");
        }

        let source = chain[chain.len() - 1];
        let variable = self.name(source).map(|name| format!("`{name}`, ")).unwrap_or_default();
        let differs = match self.graph.nodes[source].level {
            _ if self.inst(source).op.address().is_some() => "may differ between work-items",
            Uniformity::WaveUniform => "is the same within a wave but differs between waves",
            _ => "differs between work-items",
        };
        let origin = self.origin(&self.inst(source).op);
        notes.push(Note::new(
            self.inst(source).span,
            format!("that depends on {variable}{origin}, which {differs}"),
        ));
        notes
    }

    /// What gives a value that is not uniform whatever its operands are.
    fn origin(&self, op: &Op) -> String {
        match (op, op.address().map(|address| self.kernel.resource(address.resource))) {
            (Op::GlobalId(_), _) => "the global id".into(),
            (Op::LocalId(_), _) => "the local id".into(),
            (Op::LocalIndex, _) => "the work-item's index".into(),
            (Op::LaneId, _) => "the lane's id".into(),
            (Op::WaveId, _) => "the wave's id".into(),
            (_, Some(memory)) if op.as_atomic().is_some() => {
                format!("the result of an atomic on `{}`", memory.name)
            }
            (_, Some(memory)) if memory.space() == AddrSpace::Group => {
                format!("a load from shared `{}`", memory.name)
            }
            (_, Some(memory)) => format!("a load from the writable buffer `{}`", memory.name),
            (Op::Bulk(_), _) => "the work-item's part of a tile".into(),
            _ if op.group_level().is_some() => format!("the result of `{}`", call(op)),
            _ => "a function of the work-item's position".into(),
        }
    }
}

fn kind(op: &Op) -> &'static str {
    use BulkKind::*;
    match op.as_bulk().map(|bulk| &bulk.kind) {
        None if matches!(op, Op::Barrier(_)) => "barrier",
        None => "collective",
        Some(Arrive) => "barrier",
        Some(Await | AwaitStage { .. } | ReleaseStage) => "wait",
        Some(LoadBox(_) | StoreBox(_) | StartBox(_) | PushStage { .. }) => "copy",
        Some(_) => "tile operation",
    }
}

fn bulk_call(kind: &BulkKind) -> &'static str {
    use BulkKind::*;
    match kind {
        LoadTile(_) => "Tile::load(..)",
        StoreTile(_) => "tile.store(..)",
        ReduceRows(..) => "tile.reduce_rows(..)",
        SpreadRows(_) => "Tile::from_rows(..)",
        Multiply(_) => "tile.mma(..)",
        LoadBox(_) => "map.load(..)",
        StoreBox(_) => "map.store(..)",
        StartBox(_) => "barrier.copy(..)",
        Arrive => "barrier.arrive()",
        Await => "barrier.wait()",
        PushStage { .. } => "pipeline.push(..)",
        AwaitStage { .. } => "pipeline.wait()",
        ReleaseStage => "pipeline.release()",
        _ => "tile.fill(..)",
    }
}

/// The function that a barrier or collective is written as.
fn call(op: &Op) -> String {
    let name = match op {
        Op::Bulk(bulk) => return bulk_call(&bulk.kind).into(),
        Op::Barrier(Level::Workgroup) => return "barrier()".into(),
        Op::Barrier(Level::Wave) => "barrier",
        Op::Broadcast { .. } => "broadcast",
        Op::Shuffle { .. } => "shuffle",
        Op::Ballot(_) => "ballot",
        Op::Collective { operation, .. } => match operation {
            GroupOperation::Reduce => "reduce",
            GroupOperation::InclusiveScan => "inclusive_scan",
            GroupOperation::ExclusiveScan => "exclusive_scan",
            GroupOperation::ClusteredReduce(_) => "clustered_reduce",
            GroupOperation::PartitionedReduce(_) => "partitioned_reduce",
            GroupOperation::PartitionedInclusiveScan(_) => "partitioned_inclusive_scan",
            GroupOperation::PartitionedExclusiveScan(_) => "partitioned_exclusive_scan",
        },
        _ => "match_any",
    };
    let group = if op.group_level() == Some(Level::Wave) { "wave" } else { "workgroup" };
    format!("{group}::{name}({})", if name == "barrier" { "" } else { ".." })
}

fn rewrite(split: Split, call: &str, group: &str, takes_value: bool) -> String {
    let around = |condition: &str| {
        if takes_value {
            format!(
                "    let value = if {condition} {{ .. }} else {{ /* a neutral value */ }};\n    let result = {call};\n    if {condition} {{ .. }}"
            )
        } else {
            format!(
                "    if {condition} {{ /* the work before */ }}\n    {call};\n    if {condition} {{ /* the work after */ }}"
            )
        }
    };
    match split {
        Split::Branch => format!("move it out of the branch:\n{}", around("condition")),
        Split::Exit(ExitKind::Return) => format!(
            "keep every work-item running, and skip only its work; `if i >= n {{ return; }}` becomes:\n    \
             let active = i < n;\n{}",
            around("active")
        ),
        Split::Exit(ExitKind::Continue) => {
            format!("move it above the `continue`, or skip only the work:\n{}", around("!skip"))
        }
        Split::Loop | Split::Exit(ExitKind::Break) => format!(
            "give every work-item the same number of rounds, and let those that are done sit them out:\n    \
             while {group}::any(!done) {{\n        if !done {{ .. }}\n        {call};\n    }}"
        ),
        Split::Source => format!(
            "pick one source for all, such as `{group}::reduce(Min, from)`; `wave::shuffle` takes one for each lane"
        ),
    }
}
