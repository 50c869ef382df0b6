//! Removes what no effect depends on: ops, the results of branches, and carried values.

use kernel_ir::{AddrSpace, Block, Inst, Kernel, Op, Value};

const NONE: u32 = u32::MAX;

/// Removes dead code, and stores to shared and local arrays that are never read.
pub(super) fn remove_dead(kernel: &mut Kernel) {
    let mut graph = Graph {
        insts: Vec::new(),
        origins: vec![Origin::Result(NONE, 0); kernel.types.len()],
        writers: vec![Vec::new(); kernel.resources.len()],
        live_insts: Vec::new(),
        live_values: vec![false; kernel.types.len()],
        pending_insts: Vec::new(),
        pending_values: Vec::new(),
    };
    graph.index(kernel, &kernel.body, NONE);
    graph.propagate();
    let Graph { live_insts, live_values, .. } = graph;
    Sweep { live_insts, live_values, next: 0 }.block(&mut kernel.body);
}

/// Instructions are numbered in the order of a walk.
struct Graph<'k> {
    /// Each instruction, and the one that it is nested in.
    insts: Vec<(&'k Inst, u32)>,
    origins: Vec<Origin>,
    /// For each shared or local array, the stores that become live with its first live load.
    writers: Vec<Vec<u32>>,
    live_insts: Vec<bool>,
    live_values: Vec<bool>,
    pending_insts: Vec<u32>,
    pending_values: Vec<Value>,
}

/// An instruction, and a position among its results or its block's parameters.
#[derive(Clone, Copy)]
enum Origin {
    Result(u32, usize),
    Param(u32, usize),
}

impl<'k> Graph<'k> {
    fn index(&mut self, kernel: &Kernel, block: &'k Block, parent: u32) {
        for (position, param) in block.params.iter().enumerate() {
            self.origins[param.index()] = Origin::Param(parent, position);
        }
        for inst in &block.insts {
            let number = self.insts.len() as u32;
            self.insts.push((inst, parent));
            self.live_insts.push(false);
            let mut position = 0;
            while position < inst.results.len() {
                self.origins[inst.results[position].index()] = Origin::Result(number, position);
                position += 1;
            }
            match &inst.op {
                Op::If { .. } | Op::While { .. } | Op::For { .. } => {
                    inst.op.blocks().for_each(|nested| self.index(kernel, nested, number));
                }
                Op::Declare(resource) => self.writers[resource.index()].push(number),
                Op::StoreGroup(at, _) | Op::StorePrivate(at, _) | Op::StoreWide(at, _)
                    if kernel.resource(at.resource).space() != AddrSpace::Global =>
                {
                    self.writers[at.resource.index()].push(number);
                }
                op if op.has_effect() => self.pending_insts.push(number),
                _ => {}
            }
        }
    }

    fn propagate(&mut self) {
        loop {
            if let Some(value) = self.pending_values.pop() {
                if !std::mem::replace(&mut self.live_values[value.index()], true) {
                    self.need_value(value);
                }
            } else if let Some(number) = self.pending_insts.pop() {
                if number != NONE && !std::mem::replace(&mut self.live_insts[number as usize], true) {
                    self.need_inst(number);
                }
            } else {
                return;
            }
        }
    }

    fn need_inst(&mut self, number: u32) {
        let (inst, parent) = self.insts[number as usize];
        self.pending_insts.push(parent);
        match &inst.op {
            Op::While { header, .. } => self.pending_values.push(header.yields[0]),
            Op::For { start, end, step, .. } => self.pending_values.extend([start, end, step]),
            op => {
                op.for_each_operand(|value| self.pending_values.push(value));
                for address in op.addresses() {
                    self.pending_insts.append(&mut self.writers[address.resource.index()]);
                }
            }
        }
    }

    fn need_value(&mut self, value: Value) {
        let origin = self.origins[value.index()];
        let (Origin::Result(number, at) | Origin::Param(number, at)) = origin;
        let inst = self.insts[number as usize].0;
        self.pending_insts.push(number);
        let pending = &mut self.pending_values;
        match (&inst.op, origin) {
            (Op::If { then, otherwise, .. }, _) => pending.extend([then.yields[at], otherwise.yields[at]]),
            (Op::While { header, .. }, Origin::Result(..)) => pending.push(header.yields[at + 1]),
            (Op::While { init, body, .. }, _) => pending.extend([init[at], body.yields[at]]),
            (Op::For { body, .. }, Origin::Result(..)) => pending.push(body.params[at + 1]),
            (Op::For { init, body, .. }, _) if at > 0 => pending.extend([init[at - 1], body.yields[at - 1]]),
            _ => {}
        }
    }
}

struct Sweep {
    live_insts: Vec<bool>,
    live_values: Vec<bool>,
    next: usize,
}

impl Sweep {
    fn block(&mut self, block: &mut Block) {
        block.insts.retain_mut(|inst| {
            let is_live = self.live_insts[self.next];
            self.next += 1;
            if matches!(inst.op, Op::If { .. } | Op::While { .. } | Op::For { .. }) {
                inst.op.blocks_mut().for_each(|nested| self.block(nested));
                self.trim(inst);
            }
            is_live
        });
    }

    /// Drops the dead results and carried values of a branch or loop.
    fn trim(&self, Inst { op, results, .. }: &mut Inst) {
        // Each list loses the positions, after its first `skipped`, at which `deciding` is dead.
        let keep = |deciding: Vec<Value>, lists: &mut [(&mut Vec<Value>, usize)]| {
            for (list, skipped) in lists {
                let live = deciding.iter().map(|value| self.live_values[value.index()]);
                let mut verdicts = std::iter::repeat_n(true, *skipped).chain(live);
                list.retain(|_| verdicts.next() == Some(true));
            }
        };
        match op {
            Op::If { then, otherwise, .. } => {
                keep(results.clone(), &mut [(results, 0), (&mut then.yields, 0), (&mut otherwise.yields, 0)]);
            }
            Op::While { init, header, body } => {
                keep(results.clone(), &mut [(results, 0), (&mut header.yields, 1)]);
                keep(header.params.clone(), &mut [(&mut header.params, 0), (init, 0), (&mut body.yields, 0)]);
            }
            Op::For { init, body: Block { params, yields, .. }, .. } => {
                keep(params[1..].to_vec(), &mut [(params, 1), (init, 0), (yields, 0), (results, 0)]);
            }
            _ => {}
        }
    }
}
