//! A kernel after [splitting](super::split): scalar control flow around stretches.

use kernel_ir::{Block, Inst, Kernel, Op, ResourceId, Value};

use crate::analysis::Spread;

/// A split kernel.
pub struct Program {
    pub body: Region,
    pub stretches: Vec<Vec<Inst>>,
    /// The slots, and the work-items that agree on what each holds.
    pub slots: Vec<(ResourceId, Spread)>,
}

/// A block that runs once for a workgroup or wave. All its values are scalars.
#[derive(Default)]
pub struct Region {
    pub params: Vec<Value>,
    pub steps: Vec<Step>,
    pub yields: Vec<Value>,
}

pub enum Step {
    /// An instruction that the group's first work-item runs for all.
    Once(Inst),
    /// An entry of [`Program::stretches`], which every work-item runs.
    Stretch(usize),
    /// What each wave runs in turn.
    Waves(Region),
    If {
        condition: Value,
        then: Region,
        otherwise: Region,
        results: Vec<Value>,
    },
    While {
        init: Vec<Value>,
        header: Region,
        body: Region,
        results: Vec<Value>,
    },
}

impl Step {
    fn regions(&self) -> Vec<&Region> {
        match self {
            Step::Once(_) | Step::Stretch(_) => Vec::new(),
            Step::Waves(region) => vec![region],
            Step::If { then: first, otherwise: second, .. }
            | Step::While { header: first, body: second, .. } => {
                vec![first, second]
            }
        }
    }

    /// The instructions that it runs itself, and not through its regions.
    fn insts<'p>(&'p self, program: &'p Program) -> &'p [Inst] {
        match self {
            Step::Once(inst) => std::slice::from_ref(inst),
            Step::Stretch(stretch) => &program.stretches[*stretch],
            _ => &[],
        }
    }

    /// The number of instructions, at any depth.
    pub fn size(&self, program: &Program) -> usize {
        let inner = self.regions().into_iter().flat_map(|region| &region.steps);
        size(self.insts(program)) + inner.map(|step| step.size(program)).sum::<usize>()
    }

    /// Visits every use of a value, at any depth.
    pub fn for_each_use(&self, program: &Program, mut visit: &mut dyn FnMut(Value)) {
        match self {
            Step::If { condition, .. } => visit(*condition),
            Step::While { init, .. } => init.iter().copied().for_each(&mut visit),
            _ => self.insts(program).iter().for_each(|inst| inst.for_each_use(&mut visit)),
        }
        for region in self.regions() {
            region.steps.iter().for_each(|step| step.for_each_use(program, visit));
            region.yields.iter().copied().for_each(&mut visit);
        }
    }
}

impl Program {
    /// The number of instructions in the stretches.
    pub fn size(&self) -> usize {
        self.stretches.iter().map(|stretch| size(stretch)).sum()
    }

    /// Whether each barrier is reached at most once.
    pub fn is_straight(&self) -> bool {
        self.body.steps.iter().all(|step| matches!(step, Step::Once(_) | Step::Stretch(_)))
    }

    /// How often each value is used.
    pub fn use_counts(&self, kernel: &Kernel) -> Vec<u32> {
        let mut counts = vec![0; kernel.types.len()];
        self.body
            .steps
            .iter()
            .for_each(|step| step.for_each_use(self, &mut |value| counts[value.index()] += 1));
        counts
    }

    /// How many work-items need each local array at once.
    pub fn lifetimes(&self, kernel: &Kernel) -> Vec<Lifetime> {
        let mut uses = vec![Uses::default(); kernel.resources.len()];
        self.note_uses(&self.body, None, &mut uses);
        let mut lifetimes: Vec<Lifetime> = uses
            .iter()
            .map(|uses| if uses.outlives_stretch { Lifetime::Workgroup } else { Lifetime::Stretch })
            .collect();
        for (slot, _) in self.slots.iter().filter(|(slot, _)| !uses[slot.index()].outlives_wave) {
            lifetimes[slot.index()] = Lifetime::Wave;
        }
        lifetimes
    }

    fn note_uses(&self, region: &Region, waves: Option<*const Region>, uses: &mut [Uses]) {
        for step in &region.steps {
            let mut note = |inst: &Inst, stretch: Option<usize>| match (&inst.op, inst.op.address()) {
                (Op::Declare(id), _) => {
                    let uses = &mut uses[id.index()];
                    uses.outlives_stretch |= uses.declared_in.is_some_and(|first| Some(first) != stretch);
                    uses.declared_in = stretch;
                }
                (_, Some(at)) => {
                    let uses = &mut uses[at.resource.index()];
                    uses.outlives_stretch |= stretch.is_none() || uses.declared_in != stretch;
                    uses.outlives_wave |=
                        waves.is_none() || uses.waves.is_some_and(|first| Some(first) != waves);
                    uses.waves = waves;
                }
                _ => {}
            };
            match step {
                Step::Once(inst) => note(inst, None),
                &Step::Stretch(stretch) => {
                    self.stretches[stretch]
                        .iter()
                        .for_each(|inst| inst.walk(&mut |inst| note(inst, Some(stretch))));
                }
                Step::Waves(inner) => self.note_uses(inner, Some(inner), uses),
                Step::If { then: first, otherwise: second, .. }
                | Step::While { header: first, body: second, .. } => {
                    [first, second].into_iter().for_each(|inner| self.note_uses(inner, waves, uses));
                }
            }
        }
    }
}

/// What a local array's contents never outlive.
#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    /// One round of a stretch's loop over vectors.
    Stretch,
    /// One round of a loop over waves.
    Wave,
    Workgroup,
}

#[derive(Clone, Default)]
struct Uses {
    declared_in: Option<usize>,
    outlives_stretch: bool,
    /// The body of the loop over waves that last used it.
    waves: Option<*const Region>,
    outlives_wave: bool,
}

/// The number of instructions, at any depth.
pub fn size(insts: &[Inst]) -> usize {
    insts.iter().map(|inst| 1 + inst.op.blocks().map(Block::size).sum::<usize>()).sum()
}
