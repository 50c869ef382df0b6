//! One entry point: its registers, its frame, and the walk over its instructions.

use std::cell::OnceCell;
use std::fmt::{self, Write};
use std::mem::offset_of;

use kernel_ir::abi::{BufferArgument, Header};
use kernel_ir::{Axis, Backing, Block, Inst, Kernel, Level, Op, PtxTarget, SpanId, Type, Value, WAVE_SIZE};
use rustc_hash::FxHashSet;

use super::copies::DESCRIPTOR_BYTES;
use super::fault::{FaultSite, StartingFlag};
use super::memory::Scaled;
use super::operand::{Class, Operand, exact};
use super::{Tables, guards, plain_text};
use crate::analysis::{Interval, Ranges};
use crate::passes::Variant;

/// Appends an instruction.
macro_rules! asm {
    ($entry:expr, $($text:tt)*) => {
        $entry.instruction(format_args!($($text)*))
    };
}

/// Appends an instruction whose first operand is a new register, which it gives: `def!(e, Word, "add.u32", "{a}, 1")`.
macro_rules! def {
    ($entry:expr, $class:expr, $opcode:literal, $($operands:tt)*) => {
        $entry.define($class, format_args!($opcode), format_args!($($operands)*))
    };
}

pub(super) use {asm, def};

/// An entry point that is being written.
pub(super) struct Entry<'a> {
    pub variant: &'a Variant,
    pub kernel: &'a Kernel,
    pub target: PtxTarget,
    text: String,
    /// The registers in use, by class.
    registers: [u32; Class::ALL.len()],
    labels: u32,
    /// Where each value is.
    operands: Vec<Operand>,
    /// The op that gives each value, unless it is a block's parameter.
    definitions: Vec<Option<&'a Op>>,
    ranges: OnceCell<Ranges>,
    /// The address of each resource that the body uses.
    pub bases: Vec<Option<Operand>>,
    /// The addresses that the enclosing blocks have worked out.
    pub scaled: Vec<(Scaled, Operand)>,
    /// The source line that the last `.loc` named.
    line: Option<(u32, u32)>,
    pub fault_sites: Vec<FaultSite>,
    /// The x and y of the workgroup that the next check is for, in a block that runs several.
    pub blamed: Option<[Operand; 2]>,
    /// The fault flag, if the next block must test it before it has any effect.
    untested_flag: Option<StartingFlag>,
    /// Whether a lane can end at a check while others go on to read its registers.
    pub lanes_can_disagree: bool,
    pub can_fault: bool,
    /// Whether it has instructions for tiles or copies.
    pub is_native: bool,
    /// Whether this is a loop in which a `wgmma` may be running.
    pub has_pending_product: bool,
    pub updated_in_place: FxHashSet<Value>,
    /// The widest group whose barriers are roll calls.
    pub roll_calls: Option<Level>,
    /// Where a thread goes to end, if it must first wait for work that is under way.
    pub way_out: Option<Label>,
    /// Likewise, for a warp whose product may be running.
    product_way_out: Option<Label>,
}

#[derive(Clone, Copy)]
pub(super) struct Label(u32);

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "$L{}", self.0)
    }
}

/// The text of the entry point `name`.
pub(super) fn emit(variant: &Variant, target: PtxTarget, name: &str, tables: &mut Tables) -> String {
    let kernel = &variant.kernel;
    let has_checks = kernel.body.any(&|op| matches!(op, Op::Check { .. }));
    let has_shuffles = || kernel.body.any(&|op| matches!(op, Op::Shuffle { .. } | Op::Broadcast { .. }));
    let mut entry = Entry {
        variant,
        kernel,
        target,
        text: String::new(),
        registers: [0; _],
        labels: 0,
        operands: vec![Operand::word(0); kernel.types.len()],
        definitions: vec![None; kernel.types.len()],
        ranges: OnceCell::new(),
        bases: vec![None; kernel.resources.len()],
        scaled: Vec::new(),
        line: None,
        fault_sites: Vec::new(),
        blamed: None,
        untested_flag: None,
        lanes_can_disagree: has_checks && has_shuffles(),
        can_fault: has_checks,
        is_native: kernel.body.any(&|op| op.as_native().is_some()),
        has_pending_product: false,
        updated_in_place: FxHashSet::default(),
        roll_calls: guards::roll_call_level(kernel),
        way_out: None,
        product_way_out: None,
    };
    let declarations = entry.locate_resources(tables);
    let flag = entry.read_flag();
    // The roll calls ahead of native instructions count on threads having ended by now.
    if entry.is_native {
        entry.skip_after_fault(flag);
    } else {
        entry.untested_flag = Some(flag);
    }
    entry.way_out = entry.must_drain().then(|| entry.label());
    entry.block(&kernel.body);
    entry.fault_paths();
    if let Some(way_out) = entry.product_way_out {
        entry.place(way_out);
        entry.await_products();
        entry.exit(format_args!(""));
    }
    if let Some(way_out) = entry.way_out.take() {
        entry.place(way_out);
        entry.drain();
    }

    let [x, y, z] = kernel.workgroup;
    let kind = if variant.is_fast { "a fast variant" } else { "the general variant" };
    let mut text = format!("\n// {}: {kind}\n", plain_text(&kernel.name));
    _ = write!(text, ".visible .entry {name}(.param .align 8 .b8 arguments[{}]", kernel.block_bytes());
    if let bytes @ 1.. = variant.launch.tensor_maps.len() * DESCRIPTOR_BYTES {
        _ = write!(text, ", .param .align 64 .b8 tensor_maps[{bytes}]");
    }
    text += ")\n";
    if let Some([x, y, z]) = variant.launch.cluster {
        _ = writeln!(text, ".reqnctapercluster {x}, {y}, {z}");
    }
    // The assembler must know the size of a block that could run out of registers. If it is told that of a
    // smaller one, it spills a few values to fit one more block.
    let holds_much =
        variant.launch.workgroups.iter().product::<u32>() >= 16 && variant.launch.shared_bytes == 0;
    if x * y * z > 256 || holds_much {
        _ = writeln!(text, ".reqntid {x}, {y}, {z}");
    }
    // Such a thread hides its latency by itself, unless the assembler delays its loads to fit more threads.
    if holds_much {
        _ = writeln!(text, ".minnctapersm {}", (512 / (x * y * z)).clamp(1, 16));
    }
    text += "{\n";
    for (class, count) in Class::ALL.into_iter().zip(entry.registers).filter(|&(_, count)| count > 0) {
        _ = writeln!(text, "\t.reg .{} {}<{count}>;", class.bits(), class.prefix());
    }
    format!("{text}{declarations}{}}}\n", entry.text)
}

impl<'a> Entry<'a> {
    pub fn instruction(&mut self, text: fmt::Arguments) {
        self.text.push('\t');
        _ = self.text.write_fmt(text);
        self.text.push_str(";\n");
    }

    pub fn define(&mut self, class: Class, opcode: fmt::Arguments, operands: fmt::Arguments) -> Operand {
        let register = self.register(class);
        asm!(self, "{opcode} {register}, {operands}");
        register
    }

    pub fn register(&mut self, class: Class) -> Operand {
        self.registers[class as usize] += 1;
        Operand::Register(class, self.registers[class as usize] - 1)
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    pub fn place(&mut self, label: Label) {
        _ = writeln!(self.text, "{label}:");
    }

    /// Ends the thread, under a `guard` such as `@%p1 `.
    pub fn exit(&mut self, guard: fmt::Arguments) {
        if self.has_pending_product && self.product_way_out.is_none() {
            self.product_way_out = Some(self.label());
        }
        match self.product_way_out.filter(|_| self.has_pending_product).or(self.way_out) {
            Some(way_out) => asm!(self, "{guard}bra {way_out}"),
            None => asm!(self, "{guard}exit"),
        }
    }

    pub fn get(&self, value: Value) -> Operand {
        self.operands[value.index()]
    }

    pub fn set(&mut self, value: Value, operand: Operand) {
        self.operands[value.index()] = operand;
    }

    pub fn ty(&self, value: Value) -> Type {
        self.kernel.ty(value)
    }

    /// A new register that holds `operand`.
    pub fn copy(&mut self, operand: Operand) -> Operand {
        let bits = operand.class().bits();
        def!(self, operand.class(), "mov.{bits}", "{operand}")
    }

    /// `value` in a register, for the instructions that take no immediate.
    pub fn in_register(&mut self, value: Value) -> Operand {
        match self.get(value) {
            immediate @ Operand::Immediate(..) => self.copy(immediate),
            register => register,
        }
    }

    pub fn definition(&self, value: Value) -> Option<&'a Op> {
        self.definitions[value.index()]
    }

    /// The number that an integer constant stands for, with the top bit as a sign.
    pub fn signed_constant(&self, value: Value) -> Option<i64> {
        match self.get(value) {
            Operand::Immediate(ty, bits) if ty.is_integer() => Some(ty.signed().integer(bits) as i64),
            _ => None,
        }
    }

    pub fn range(&self, value: Value) -> Interval {
        match self.get(value) {
            Operand::Immediate(ty, bits) => Interval::point(ty.integer(bits)),
            _ => self.ranges.get_or_init(|| Ranges::of(self.kernel)).get(value),
        }
    }

    /// A `ty` from the argument block.
    pub fn argument(&mut self, ty: Type, offset: usize) -> Operand {
        let suffix = exact(ty);
        if ty != Type::Bool {
            return def!(self, Class::of(ty), "ld.param.{suffix}", "[arguments+{offset}]");
        }
        let byte = self.argument(Type::U8, offset);
        def!(self, Class::Predicate, "setp.ne.u32", "{byte}, 0")
    }

    /// A pointer to global memory from the argument block.
    pub fn pointer(&mut self, offset: usize) -> Operand {
        let generic = self.argument(Type::U64, offset);
        def!(self, Class::Long, "cvta.to.global.u64", "{generic}")
    }

    /// Tells profilers and debuggers where the next instructions come from.
    pub fn locate(&mut self, span: SpanId) {
        let source = &self.kernel.source;
        if let Some(place) = source.spans.get(span.index())
            && (place.file as usize) < source.files.len()
            && self.line.replace((place.file, place.line)) != self.line
        {
            _ = writeln!(self.text, "\t.loc {} {} {}", place.file + 1, place.line, place.column);
        }
    }

    pub fn block(&mut self, block: &'a Block) {
        let (visible, inherited) = (self.scaled.len(), self.untested_flag);
        let mut untested = inherited;
        for (position, inst) in block.insts.iter().enumerate() {
            self.untested_flag = self.heed_flag(&mut untested, &block.insts[position..]);
            if !matches!(inst.op, Op::Const(_)) {
                self.locate(inst.span);
            }
            if let Some(result) = self.inst(inst) {
                self.set(inst.result(), result);
                self.definitions[inst.result().index()] = Some(&inst.op);
            }
        }
        self.scaled.truncate(visible);
        self.untested_flag = inherited;
    }

    /// Writes an instruction. Gives its result, unless it has none or sets them itself.
    fn inst(&mut self, inst: &'a Inst) -> Option<Operand> {
        let ty = inst.results.first().map_or(Type::Bool, |&result| self.ty(result));
        Some(match inst.op {
            Op::Const(bits) if ty == Type::Bool => def!(self, Class::Predicate, "mov.pred", "{bits}"),
            Op::Const(bits) => Operand::Immediate(ty, bits),
            Op::KernargLoad { param, offset } => {
                self.argument(ty, self.kernel.param_offset(param) + offset as usize)
            }
            Op::Len(resource) => {
                let Backing::Buffer { param, .. } = self.kernel.resource(resource).backing else {
                    unreachable!("only a buffer has a length")
                };
                self.argument(ty, self.kernel.param_offset(param) + offset_of!(BufferArgument, len))
            }
            Op::WorkgroupCount(axis) => {
                self.argument(ty, offset_of!(Header, workgroup_count) + 8 * axis as usize)
            }
            Op::WorkgroupId(axis) => self.workgroup_id(axis, ty),
            Op::GlobalId(axis) => self.global_id(axis, ty),
            Op::LocalId(_) | Op::LocalIndex | Op::LaneId | Op::WaveId | Op::WaveSize => {
                let word = self.position(&inst.op);
                self.convert_integer(word, Type::U32, ty)
            }
            Op::If { .. } | Op::While { .. } | Op::For { .. } | Op::Ret(_) => return self.control(inst),
            Op::Check { condition, message, ref arguments } => {
                self.check(condition, inst.span, message, arguments);
                return None;
            }
            Op::Blame(x, y) => {
                self.blamed = Some([x, y].map(|id| self.get(id)));
                return None;
            }
            Op::Print { message, ref arguments } => {
                self.print(message, arguments);
                return None;
            }
            Op::Poll => {
                self.poll();
                return None;
            }
            Op::Bulk(_) => {
                self.native(inst);
                return None;
            }
            Op::Declare(_) => return None,
            Op::Fence(_) => return self.access(inst),
            _ if inst.op.address().is_some() => return self.access(inst),
            _ if inst.op.group_level().is_some() => return self.group(&inst.op, ty),
            _ => self.arithmetic(&inst.op, ty),
        })
    }

    /// One of the thread's positions within its block, as a word.
    pub fn position(&mut self, op: &Op) -> Operand {
        let size = self.kernel.workgroup;
        match *op {
            Op::LocalId(axis) if size[axis as usize] == 1 => Operand::word(0),
            Op::LocalId(axis) => def!(self, Class::Word, "mov.u32", "%tid.{}", letter(axis)),
            Op::LocalIndex => {
                let axes = Axis::ALL.into_iter().rev().filter(|&axis| size[axis as usize] > 1);
                let index =
                    axes.fold(None, |outer: Option<Operand>, axis| {
                        let (id, size) = (self.position(&Op::LocalId(axis)), size[axis as usize]);
                        Some(outer.map_or(id, |outer| {
                            def!(self, Class::Word, "mad.lo.u32", "{outer}, {size}, {id}")
                        }))
                    });
                index.unwrap_or(Operand::word(0))
            }
            Op::LaneId => {
                let index = self.position(&Op::LocalIndex);
                def!(self, Class::Word, "and.b32", "{index}, {}", WAVE_SIZE - 1)
            }
            Op::WaveId => {
                let index = self.position(&Op::LocalIndex);
                def!(self, Class::Word, "shr.u32", "{index}, {}", WAVE_SIZE.ilog2())
            }
            _ => Operand::word(WAVE_SIZE),
        }
    }

    pub fn workgroup_id(&mut self, axis: Axis, ty: Type) -> Operand {
        let block = def!(self, Class::Word, "mov.u32", "%ctaid.{}", letter(axis));
        let block = self.convert_integer(block, Type::U32, ty);
        if self.variant.is_fast {
            return block;
        }
        let (first, suffix) =
            (self.argument(ty, offset_of!(Header, first_workgroup) + 8 * axis as usize), exact(ty));
        def!(self, Class::of(ty), "add.{suffix}", "{block}, {first}")
    }

    fn global_id(&mut self, axis: Axis, ty: Type) -> Operand {
        let enough = if self.variant.is_fast { Type::U32 } else { ty };
        let (workgroup, local) = (self.workgroup_id(axis, enough), self.position(&Op::LocalId(axis)));
        let local = self.convert_integer(local, Type::U32, enough);
        let (size, suffix) = (self.kernel.workgroup[axis as usize], exact(enough));
        let id = def!(self, Class::of(enough), "mad.lo.{suffix}", "{workgroup}, {size}, {local}");
        self.convert_integer(id, enough, ty)
    }
}

fn letter(axis: Axis) -> char {
    ['x', 'y', 'z'][axis as usize]
}
