//! Appends machine instructions, with their operands made legal.

use kernel_gcn::{Format, GcnTarget, Modifiers, Opcode, Type, flag};
use rustc_hash::FxHashMap;

use crate::gcn::mir::*;

/// A shared result is made afresh after this many registers, rather than be kept alive for so long.
const SHARING_REACH: usize = 200;
/// The most dwords of each bank that are hoisted out of one loop.
const MOST_HOISTED: [u8; 2] = [24, 12];

/// A nested stretch of code. What is computed in it serves until it closes.
#[derive(Default)]
struct Scope {
    code: Vec<Inst>,
    serial: u32,
    is_loop: bool,
    /// The depth of the innermost scope that changed EXEC.
    mask_depth: usize,
    hoisted: [u8; 2],
}

#[derive(PartialEq, Eq, Hash)]
struct Computation {
    /// `None` for a copy into `shape`.
    opcode: Option<Opcode>,
    sources: [Arg; 3],
    /// What else tells it apart: an immediate, the shape of a copy, or the scope whose EXEC it reads.
    detail: u32,
}

/// Names a scope, even one that has closed.
#[derive(Clone, Copy)]
pub struct ScopeId {
    depth: usize,
    serial: u32,
}

struct Shared {
    result: Reg,
    scope: ScopeId,
    is_hoisted: bool,
}

/// Builds a [`Function`].
pub struct Emitter {
    pub function: Function,
    pub target: GcnTarget,
    scopes: Vec<Scope>,
    serials: u32,
    /// For each virtual register, the depth of the scope that defines it.
    depths: Vec<u16>,
    /// For each virtual register that was put together from halves, those halves.
    halves: Vec<Option<[Arg; 2]>>,
    shared: FxHashMap<Computation, Shared>,
}

impl Emitter {
    pub fn new(target: GcnTarget) -> Emitter {
        let function = Function::new(target);
        let (depths, halves, shared) = Default::default();
        Emitter { function, target, scopes: vec![Scope::default()], serials: 0, depths, halves, shared }
    }

    pub fn finish(mut self) -> Function {
        self.function.code = self.scopes.swap_remove(0).code;
        self.function
    }

    /// Starts a scope. A loop's must lie directly in one that holds nothing after the loop.
    pub fn open(&mut self, is_loop: bool, changes_exec: bool) {
        let depth = self.scopes.len();
        let mask_depth = if changes_exec { depth } else { self.scopes[depth - 1].mask_depth };
        self.serials += 1;
        self.scopes.push(Scope { serial: self.serials, is_loop, mask_depth, ..Scope::default() });
    }

    pub fn close(&mut self) {
        let mut scope = self.scopes.pop().expect("a scope is open");
        self.code().append(&mut scope.code);
    }

    /// The innermost scope.
    pub fn scope(&self) -> ScopeId {
        let depth = self.scopes.len() - 1;
        ScopeId { depth, serial: self.scopes[depth].serial }
    }

    pub fn is_open(&self, id: ScopeId) -> bool {
        self.scopes.get(id.depth).is_some_and(|scope| scope.serial == id.serial)
    }

    /// Whether some lanes may be switched off.
    pub fn is_masked(&self) -> bool {
        self.scopes[self.scopes.len() - 1].mask_depth > 0
    }

    fn code(&mut self) -> &mut Vec<Inst> {
        &mut self.scopes.last_mut().expect("the outermost scope stays open").code
    }

    pub fn push(&mut self, inst: Inst) {
        self.code().push(inst);
    }

    pub fn mark(&mut self, kind: Kind, immediate: i32) {
        self.push(Inst::mark(kind, immediate));
    }

    pub fn branch(&mut self, opcode: Opcode, label: Label) {
        self.push(Inst::bare(opcode, label));
    }

    pub fn copy(&mut self, dst: Reg, src: Arg) {
        self.push(Inst::define(Kind::Copy, dst, src));
    }

    /// A register to be defined once.
    pub fn fresh(&mut self, bank: Bank, width: u8) -> Reg {
        self.function.virtuals.push(Virtual { bank, width, mutable: false });
        self.depths.push(self.scopes.len() as u16 - 1);
        self.halves.push(None);
        Reg { id: FIRST_VIRTUAL + self.depths.len() as u32 - 1, bank, offset: 0, width }
    }

    /// A register to be defined several times.
    pub fn variable(&mut self, bank: Bank, width: u8) -> Reg {
        let reg = self.fresh(bank, width);
        self.function.virtuals[reg.index()].mutable = true;
        reg
    }

    /// Gives a variable the value that the paths to here have left in it.
    pub fn join(&mut self, variable: Reg) {
        self.redefine(variable);
        self.push(Inst::define(Kind::Join, variable, Arg::None));
    }

    /// Notes that a variable changes in this scope, so that nothing which reads it is hoisted out.
    pub fn redefine(&mut self, variable: Reg) {
        self.depths[variable.index()] = self.scopes.len() as u16 - 1;
    }

    pub fn exec(&self) -> Reg {
        Reg::scalar(physical::EXEC, mask_width(self.target))
    }

    pub fn vcc(&self) -> Reg {
        Reg::scalar(physical::VCC, mask_width(self.target))
    }

    /// The low (0) or high (1) word of a 64-bit value.
    pub fn half(&self, value: Arg, which: u8) -> Arg {
        match value {
            Arg::Reg(reg) => match reg.is_virtual().then(|| self.halves[reg.index()]) {
                Some(Some(halves)) => halves[usize::from(which)],
                _ => reg.part(which, 1).into(),
            },
            Arg::Const(bits) => Arg::int((bits >> (32 * which)) as i32),
            _ => unreachable!("only registers and constants have halves"),
        }
    }

    pub fn halves(&self, value: Arg) -> [Arg; 2] {
        [self.half(value, 0), self.half(value, 1)]
    }

    /// The 64-bit value of two words.
    pub fn pair(&mut self, low: Arg, high: Arg) -> Arg {
        if let (Arg::Const(low), Arg::Const(high)) = (low, high) {
            return Arg::Const(high << 32 | low);
        }
        let bank = if low.is_vector() || high.is_vector() { Bank::Vector } else { Bank::Scalar };
        let pair = self.tuple(bank, &[low, high], 1);
        self.halves[pair.index()] = Some([low, high]);
        pair.into()
    }

    /// Neighbouring registers that hold `parts`, each of `width` dwords.
    pub fn tuple(&mut self, bank: Bank, parts: &[Arg], width: u8) -> Reg {
        let tuple = self.fresh(bank, parts.len() as u8 * width);
        for (at, &part) in parts.iter().enumerate() {
            self.copy(tuple.part(at as u8 * width, width), part);
        }
        tuple
    }

    /// Like [`tuple`](Self::tuple) in the vector bank, but parts that are neighbours already stay where they are.
    pub fn gather(&mut self, parts: &[Arg], width: u8) -> Reg {
        match *parts {
            [Arg::Reg(first), ..]
                if first.is_vector()
                    && (parts.len() == 1 || first.is_virtual() && first.offset % 2 == 0)
                    && parts
                        .iter()
                        .zip(0..)
                        .all(|(&part, at)| part == first.part(at * width, width).into()) =>
            {
                first.part(0, parts.len() as u8 * width)
            }
            [part] => match self.vector(part, width) {
                Arg::Reg(reg) => reg,
                _ => unreachable!("it is in registers"),
            },
            _ => self.tuple(Bank::Vector, parts, width),
        }
    }

    /// `value` in vector registers.
    pub fn vector(&mut self, value: Arg, width: u8) -> Arg {
        if value.is_vector() { value } else { self.shared_copy(value, Bank::Vector, width) }
    }

    /// `value`, which all active lanes agree on, as a constant or in scalar registers.
    pub fn scalar(&mut self, value: Arg) -> Arg {
        match value {
            Arg::Reg(Reg { bank: Bank::Vector, width: 1, .. }) => {
                self.op(Opcode::VReadfirstlaneB32, &[value])
            }
            Arg::Reg(Reg { bank: Bank::Vector, .. }) => {
                let [low, high] = self.halves(value).map(|half| self.scalar(half));
                self.pair(low, high)
            }
            _ => value,
        }
    }

    /// A scalar `value` in registers, even if it is a constant.
    pub fn scalar_register(&mut self, value: Arg, width: u8) -> Arg {
        if let Arg::Const(_) = value { self.shared_copy(value, Bank::Scalar, width) } else { value }
    }

    fn shared_copy(&mut self, value: Arg, bank: Bank, width: u8) -> Arg {
        let detail = u32::from(width) << 1 | bank as u32;
        let key = Computation { opcode: None, sources: [value, Arg::None, Arg::None], detail };
        self.share(key, |e| Inst::define(Kind::Copy, e.fresh(bank, width), value))
    }

    /// The result of an arithmetic instruction.
    pub fn op(&mut self, opcode: Opcode, sources: &[Arg]) -> Arg {
        self.op_with(opcode, sources, PLAIN)[0]
    }

    /// Both results of an arithmetic instruction with modifiers.
    pub fn op_with(&mut self, opcode: Opcode, sources: &[Arg], modifiers: Modifiers) -> [Arg; 2] {
        let mut inst = Inst { modifiers, ..Inst::new(opcode, Arg::None, sources) };
        self.complete(&mut inst);
        self.push(inst);
        [inst.args[0], inst.args[1]]
    }

    /// Appends an arithmetic instruction whose first destination is given, or that has none.
    pub fn put(&mut self, mut inst: Inst) {
        self.complete(&mut inst);
        self.push(inst);
    }

    /// Like [`op`](Self::op), for what the IR's passes cannot see: it is computed once, and outside of loops.
    pub fn shared(&mut self, opcode: Opcode, sources: &[Arg]) -> Arg {
        self.shared_inst(Inst::new(opcode, Arg::None, sources))
    }

    /// Shares an instruction that has no destination yet.
    pub fn shared_inst(&mut self, mut inst: Inst) -> Arg {
        let ([_, _, sources @ ..], Kind::Op(opcode)) = (inst.args, inst.kind) else {
            unreachable!("only machine instructions are shared")
        };
        self.share(Computation { opcode: Some(opcode), sources, detail: inst.immediate as u32 }, |e| {
            e.complete(&mut inst);
            inst
        })
    }

    /// A copy of EXEC as it is now.
    pub fn saved_exec(&mut self) -> Arg {
        let (exec, scope) = (self.exec(), &self.scopes[self.scopes[self.scopes.len() - 1].mask_depth]);
        let key =
            Computation { opcode: None, sources: [exec.into(), Arg::None, Arg::None], detail: scope.serial };
        self.share(key, |e| Inst::define(Kind::Copy, e.fresh(Bank::Scalar, exec.width), exec.into()))
    }

    pub fn forget_shared(&mut self) {
        self.shared.clear();
    }

    fn share(&mut self, key: Computation, make: impl FnOnce(&mut Self) -> Inst) -> Arg {
        if let Some(known) = self.shared.get(&key)
            && self.is_open(known.scope)
            && (known.is_hoisted || known.result.index() + SHARING_REACH > self.depths.len())
        {
            return known.result.into();
        }
        let inst = make(self);
        let Arg::Reg(result) = inst.args[0] else { unreachable!("what is shared has a result") };
        let innermost = self.scopes.len() - 1;
        let mut depth = 0;
        for arg in &inst.args[SRC..] {
            match *arg {
                Arg::Reg(reg) if reg.is_virtual() => depth = depth.max(self.depths[reg.index()].into()),
                Arg::Reg(Reg { id: physical::EXEC, .. }) => depth = self.scopes[innermost].mask_depth,
                _ => {}
            }
        }
        let bank = result.bank as usize;
        let leaves_loop =
            |at: usize| self.scopes[at + 1].is_loop && self.scopes[at].hoisted[bank] < MOST_HOISTED[bank];
        let depth = (depth..innermost).find(|&at| leaves_loop(at)).unwrap_or(innermost);
        let (scope, is_hoisted) = (&mut self.scopes[depth], depth < innermost);
        scope.code.push(inst);
        scope.hoisted[bank] += if is_hoisted { result.width } else { 0 };
        self.depths[result.index()] = depth as u16;
        self.shared
            .insert(key, Shared { result, scope: ScopeId { depth, serial: scope.serial }, is_hoisted });
        result.into()
    }

    /// Makes the sources legal, and gives fresh registers to the destinations that have none.
    fn complete(&mut self, inst: &mut Inst) {
        let Kind::Op(opcode) = inst.kind else { unreachable!("only machine instructions have rules") };
        let info = opcode.info();
        let is_vector = matches!(info.format, Format::Valu | Format::Packed);
        if is_vector {
            self.fit_constant_bus(inst, opcode);
        } else {
            self.fit_one_literal(inst, opcode);
        }
        for at in 0..info.dst.len() {
            if inst.args[at].is_none() {
                let is_scalar = !is_vector || matches!(info.dst[at], Type::Mask | Type::Scalar);
                let bank = if is_scalar { Bank::Scalar } else { Bank::Vector };
                inst.args[at] = self.fresh(bank, info.dst[at].registers(self.target)).into();
            }
        }
    }

    fn fit_one_literal(&mut self, inst: &mut Inst, opcode: Opcode) {
        let mut has_literal = false;
        for (at, &ty) in opcode.info().src.iter().enumerate() {
            let arg = inst.args[SRC + at];
            if let Arg::Const(bits) = arg
                && !ty.is_inline(bits)
                && (!fits_literal(ty, bits) || std::mem::replace(&mut has_literal, true))
            {
                inst.args[SRC + at] = self.scalar_register(arg, ty.registers(self.target));
            }
        }
    }

    /// A vector instruction reads only one or two scalar registers and literals. On gfx942 only the short
    /// forms have a literal, and their second source is a vector register.
    fn fit_constant_bus(&mut self, inst: &mut Inst, opcode: Opcode) {
        if opcode.is(flag::COMMUTES) && inst.args[SRC].is_vector() && !inst.args[SRC + 1].is_vector() {
            swap_sources(inst);
        }
        let types = opcode.info().src;
        if inst.modifiers.neg | inst.modifiers.abs != 0 {
            sign_constants(inst, types);
        }
        let mut room = match opcode {
            Opcode::VLshlrevB64 | Opcode::VLshrrevB64 | Opcode::VAshrrevI64 => 1,
            _ => self.target.constant_bus_limit() - usize::from(opcode.is(flag::USES_VCC)),
        };
        let (mut has_literal, mut last) = (false, Arg::None);
        // A mask comes last and has no choice, so it is served first.
        let mut at = types.len();
        while at > 0 {
            at -= 1;
            let (arg, ty) = (inst.args[SRC + at], types[at]);
            let width = ty.registers(self.target);
            let needs_vector = opcode.is(flag::LANES) && at == 0 || inst.modifiers.dpp.is_some();
            inst.args[SRC + at] = match arg {
                _ if arg.is_vector() => continue,
                _ if needs_vector => self.vector(arg, width),
                _ if arg == last && matches!(arg, Arg::Reg(_)) => continue,
                Arg::Const(bits) if opcode.is([0, flag::LITERAL_1, flag::LITERAL_2][at]) => {
                    (has_literal, room) = (true, room - 1);
                    Arg::Const(bits)
                }
                Arg::Const(bits) if ty.is_inline(bits) && !matches!(ty, Type::Mask) => continue,
                _ if room == 0 => self.vector(arg, width),
                Arg::Const(bits)
                    if !has_literal && fits_literal(ty, bits) && self.takes_literal(inst, at) =>
                {
                    (has_literal, room) = (true, room - 1);
                    continue;
                }
                _ => {
                    (last, room) = (arg, room - 1);
                    self.scalar_register(arg, width)
                }
            };
        }
    }

    fn takes_literal(&self, inst: &Inst, at: usize) -> bool {
        let Kind::Op(opcode) = inst.kind else { return false };
        if self.target.is_rdna() {
            return !matches!(opcode.info().format, Format::Packed);
        }
        let (info, names_vcc) = (opcode.info(), inst.args[0] == self.vcc().into());
        at == 0
            && opcode.has_short_form(self.target)
            && inst.modifiers.neg | inst.modifiers.abs == 0
            && (info.src.len() == 1 || inst.args[SRC + 1].is_vector())
            && (names_vcc || !info.dst.contains(&Type::Mask))
    }
}

/// Whether a word is a constant that takes a literal.
pub fn is_literal(word: Arg) -> bool {
    matches!(word, Arg::Const(bits) if !Type::B32.is_inline(bits))
}

/// Whether a constant can be a literal, however the hardware extends that to 64 bits.
fn fits_literal(ty: Type, bits: u64) -> bool {
    match ty {
        Type::Mask => false,
        Type::B64 | Type::I64 => bits < 1 << 31,
        _ => ty.literal(bits).is_some(),
    }
}

/// Applies the modifiers of constants now: a 64-bit literal takes none, and the short forms take none at all.
fn sign_constants(inst: &mut Inst, types: &[Type]) {
    for (at, ty) in types.iter().enumerate() {
        if let Arg::Const(bits) = &mut inst.args[SRC + at] {
            let take = |mask: &mut u8| u64::from(std::mem::replace(mask, *mask & !(1 << at)) >> at & 1);
            let sign = if *ty == Type::F64 { 63 } else { 31 };
            *bits = *bits & !(take(&mut inst.modifiers.abs) << sign) ^ take(&mut inst.modifiers.neg) << sign;
        }
    }
}

/// Exchanges the first two sources, with their modifiers.
pub fn swap_sources(inst: &mut Inst) {
    let swap = |bits: u8| bits & !3 | (bits & 1) << 1 | bits >> 1 & 1;
    inst.args.swap(SRC, SRC + 1);
    (inst.modifiers.neg, inst.modifiers.abs) = (swap(inst.modifiers.neg), swap(inst.modifiers.abs));
}
