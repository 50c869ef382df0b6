//! The graph of what depends on what, and the level of each node in it.
//!
//! A level only ever weakens, and there are three, so the fixed point takes time in step with the edges.

use std::collections::VecDeque;

use kernel_ir::{AddrSpace, Block, BulkKind, GroupOperation, Inst, Kernel, Level, Op, ResourceId, Value};

use super::Uniformity::{self, Uniform, Varying, WaveUniform};
use super::shape::Shape;

/// An entry of [`Graph::nodes`]. The first ones are the kernel's values, in order.
pub(super) type NodeId = usize;

#[derive(Clone, Copy)]
pub(super) struct Node<'k> {
    pub kind: Kind,
    /// The instruction that defines it.
    pub inst: Option<&'k Inst>,
    pub level: Uniformity,
    /// The input that gave it its level, on a shortest path from a source.
    pub cause: Option<NodeId>,
    /// The head of its list in `edges`.
    last_edge: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Value,
    /// The contents of a local array at one point of the program.
    Array(ResourceId),
    /// Which arm of a branch runs, or how many rounds of a loop.
    Decision,
}

/// A barrier or collective.
pub(super) struct Site<'k> {
    pub inst: &'k Inst,
    /// The decisions that lead to it, the outermost first.
    pub decisions: Vec<NodeId>,
}

pub(super) struct Graph<'k> {
    pub nodes: Vec<Node<'k>>,
    pub sites: Vec<Site<'k>>,
    /// Each is a node's user, and the node's edge before.
    edges: Vec<(NodeId, Option<usize>)>,
}

impl<'k> Graph<'k> {
    pub fn new(kernel: &'k Kernel) -> Self {
        let value = Node { kind: Kind::Value, inst: None, level: Uniform, cause: None, last_edge: None };
        let graph = Graph { nodes: vec![value; kernel.types.len()], sites: Vec::new(), edges: Vec::new() };
        let arrays = vec![None; kernel.resources.len()];
        let mut walker = Walker { kernel, graph, shape: Shape::new(kernel), arrays, decisions: Vec::new() };
        walker.block(&kernel.body);
        let mut graph = walker.graph;
        graph.spread(Varying);
        graph.spread(WaveUniform);
        graph
    }

    /// The path from a node back to the source of its level.
    pub fn chain(&self, node: NodeId) -> Vec<NodeId> {
        std::iter::successors(Some(node), |&node| self.nodes[node].cause).collect()
    }

    fn add(&mut self, kind: Kind, inst: &'k Inst) -> NodeId {
        self.nodes.push(Node { kind, inst: Some(inst), level: Uniform, cause: None, last_edge: None });
        self.nodes.len() - 1
    }

    fn depend(&mut self, user: NodeId, input: NodeId) {
        self.edges.push((user, self.nodes[input].last_edge));
        self.nodes[input].last_edge = Some(self.edges.len() - 1);
    }

    fn spread(&mut self, level: Uniformity) {
        let mut queue: VecDeque<NodeId> =
            (0..self.nodes.len()).filter(|&id| self.nodes[id].level == level).collect();
        while let Some(input) = queue.pop_front() {
            let mut edge = self.nodes[input].last_edge;
            while let Some(index) = edge {
                let user;
                (user, edge) = self.edges[index];
                if self.nodes[user].level < level {
                    (self.nodes[user].level, self.nodes[user].cause) = (level, Some(input));
                    queue.push_back(user);
                }
            }
        }
    }
}

struct Walker<'k> {
    kernel: &'k Kernel,
    graph: Graph<'k>,
    shape: Shape<'k>,
    /// By resource: the local array's contents here, if it has been stored to.
    arrays: Vec<Option<NodeId>>,
    decisions: Vec<NodeId>,
}

impl<'k> Walker<'k> {
    fn block(&mut self, block: &'k Block) {
        for inst in &block.insts {
            for result in &inst.results {
                self.graph.nodes[result.index()].inst = Some(inst);
            }
            match &inst.op {
                Op::If { condition, then, otherwise } => self.branch(inst, *condition, [then, otherwise]),
                Op::While { init, header, body } => {
                    self.repeat(
                        inst,
                        &header.yields[..1],
                        [init, &header.params, &body.yields, &header.yields[1..]],
                    );
                }
                &Op::For { start, end, step, ref init, ref body } => {
                    let (counter, carried) = (body.params[0].index(), &body.params[1..]);
                    self.graph.depend(counter, start.index());
                    self.graph.depend(counter, step.index());
                    self.repeat(inst, &[start, end, step], [init, carried, &body.yields, carried]);
                }
                Op::Declare(array) => self.arrays[array.index()] = None,
                Op::StorePrivate(address, value) => {
                    let before = self.arrays[address.resource.index()];
                    self.update(
                        inst,
                        address.resource,
                        [before, Some(address.index.index()), Some(value.index())],
                    );
                }
                _ => self.operation(inst),
            }
        }
    }

    fn operation(&mut self, inst: &'k Inst) {
        if inst.op.group_level().is_some() {
            self.graph.sites.push(Site { inst, decisions: self.decisions.clone() });
        }
        if let Op::Bulk(bulk) = &inst.op
            && !matches!(bulk.kind, BulkKind::StageSlot { .. })
        {
            // What a lane holds of a tile is its own.
            let tile = written_tile(self.kernel, &inst.op).map(|tile| self.update(inst, tile, []));
            for node in inst.results.iter().map(|result| result.index()).chain(tile) {
                self.graph.nodes[node].level = Varying;
            }
            return;
        }
        let Some(node) = inst.results.first().map(|result| result.index()) else { return };
        if let Some(level) = self.shape.level(inst).or_else(|| self.stated_level(&inst.op)) {
            self.graph.nodes[node].level = level;
            return;
        }
        inst.op.for_each_operand(|operand| self.graph.depend(node, operand.index()));
        if let Op::LoadPrivate(address) = inst.op
            && let Some(contents) = self.arrays[address.resource.index()]
        {
            self.graph.depend(node, contents);
        }
    }

    /// The level of an op's result, where that does not come from its operands.
    fn stated_level(&self, op: &Op) -> Option<Uniformity> {
        Some(match *op {
            Op::Collective { level, operation: GroupOperation::Reduce, .. } | Op::Broadcast { level, .. } => {
                if level == Level::Workgroup {
                    Uniform
                } else {
                    WaveUniform
                }
            }
            Op::Ballot(_) => WaveUniform,
            Op::Collective { .. } | Op::Shuffle { .. } | Op::MatchAny(_) | Op::LoadGroup(_) => Varying,
            Op::LoadGlobal(address) if self.kernel.resource(address.resource).is_writable() => Varying,
            _ => return op.as_atomic().map(|_| Varying),
        })
    }

    fn branch(&mut self, inst: &'k Inst, condition: Value, arms: [&'k Block; 2]) {
        let decision = self.decide(inst, &[condition]);
        let arrays = changed_arrays(self.kernel, inst);
        let before: Vec<_> = arrays.iter().map(|array| self.arrays[array.index()]).collect();
        let [first, second] = arms.map(|arm| {
            self.block(arm);
            let restore = |(array, &before): (&ResourceId, _)| {
                std::mem::replace(&mut self.arrays[array.index()], before)
            };
            arrays.iter().zip(&before).map(restore).collect::<Vec<_>>()
        });
        self.decisions.pop();

        for (position, &array) in arrays.iter().enumerate() {
            self.update(inst, array, [first[position], second[position], Some(decision)]);
        }
        for (position, result) in inst.results.iter().enumerate() {
            let [a, b] = arms.map(|arm| arm.yields[position]);
            self.graph.depend(result.index(), a.index());
            self.graph.depend(result.index(), b.index());
            if a != b && !self.shape.are_same_flag(a, b) {
                self.graph.depend(result.index(), decision);
            }
        }
    }

    /// A loop that `tests` end. It carries `params`, at first `init` and then `next`, and gives `last`.
    fn repeat(&mut self, inst: &'k Inst, tests: &[Value], [init, params, next, last]: [&[Value]; 4]) {
        let decision = self.decide(inst, tests);
        let arrays = changed_arrays(self.kernel, inst);
        let at_top: Vec<_> =
            arrays.iter().map(|&array| self.update(inst, array, [self.arrays[array.index()]])).collect();
        // The loop ends after a `While`'s header, and at the top of a `For`.
        let mut at_end = Vec::new();
        for block in inst.op.blocks() {
            at_end = arrays.iter().map(|array| self.arrays[array.index()]).collect();
            block.params.iter().for_each(|param| self.graph.nodes[param.index()].inst = Some(inst));
            self.block(block);
        }
        self.decisions.pop();

        for (position, &array) in arrays.iter().enumerate() {
            if let Some(at_foot) = self.arrays[array.index()] {
                self.graph.depend(at_top[position], at_foot);
            }
            self.update(inst, array, [at_end[position], Some(decision)]);
        }
        for ((param, init), next) in params.iter().zip(init).zip(next) {
            self.graph.depend(param.index(), init.index());
            self.graph.depend(param.index(), next.index());
        }
        for (result, last) in inst.results.iter().zip(last) {
            self.graph.depend(result.index(), last.index());
            self.graph.depend(result.index(), decision);
        }
    }

    /// Enters a branch or loop that `tests` steer.
    fn decide(&mut self, inst: &'k Inst, tests: &[Value]) -> NodeId {
        let decision = self.graph.add(Kind::Decision, inst);
        tests.iter().for_each(|test| self.graph.depend(decision, test.index()));
        self.decisions.push(decision);
        decision
    }

    /// Gives a local array new contents, which depend on `inputs`.
    fn update<const N: usize>(
        &mut self,
        inst: &'k Inst,
        array: ResourceId,
        inputs: [Option<NodeId>; N],
    ) -> NodeId {
        let contents = self.graph.add(Kind::Array(array), inst);
        inputs.into_iter().flatten().for_each(|input| self.graph.depend(contents, input));
        self.arrays[array.index()] = Some(contents);
        contents
    }
}

fn written_tile(kernel: &Kernel, op: &Op) -> Option<ResourceId> {
    let written = op.as_bulk()?.written()?.resource;
    (kernel.resource(written).space() == AddrSpace::Private).then_some(written)
}

/// The local arrays that are stored to anywhere in `inst`.
fn changed_arrays(kernel: &Kernel, inst: &Inst) -> Vec<ResourceId> {
    let mut arrays = Vec::new();
    inst.walk(&mut |inst| match inst.op {
        Op::StorePrivate(address, _) => arrays.push(address.resource),
        Op::Declare(array) => arrays.push(array),
        ref op => arrays.extend(written_tile(kernel, op)),
    });
    arrays.sort_unstable();
    arrays.dedup();
    arrays
}
