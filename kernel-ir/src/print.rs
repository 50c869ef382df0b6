//! The text form of the IR, for people to read.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;

use crate::*;

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let [x, y, z] = self.workgroup;
        let params: Vec<&str> = self.params.iter().map(|param| param.name.as_str()).collect();
        writeln!(f, "kernel {}({}) workgroup({x}, {y}, {z}) {{", self.name, params.join(", "))?;
        for (index, resource) in self.resources.iter().enumerate() {
            let backing = match &resource.backing {
                Backing::Buffer { writable: true, .. } => "writable buffer".into(),
                Backing::Buffer { .. } => "buffer".into(),
                Backing::Shared { bytes, zeroed: true } => format!("shared, {bytes} bytes, zeroed"),
                Backing::Shared { bytes, .. } => format!("shared, {bytes} bytes"),
                Backing::Local { bytes } => format!("local, {bytes} bytes"),
                Backing::Argument { .. } => "argument".into(),
                Backing::Table(bytes) => format!("table, {} bytes", bytes.len()),
            };
            writeln!(f, "  @{index}.{}: {backing}", resource.name)?;
        }
        let names = self.source.names.iter().rev().map(|(value, name)| (*value, name.as_str())).collect();
        Printer { kernel: self, names, f, location: ("", 0) }.block(&self.body, 1)?;
        writeln!(f, "}}")
    }
}

struct Printer<'a, 'f> {
    kernel: &'a Kernel,
    names: FxHashMap<Value, &'a str>,
    f: &'a mut Formatter<'f>,
    /// The last line noted; a note stands only where it changes.
    location: (&'a str, u32),
}

fn list(values: &[Value]) -> String {
    values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}

/// The name of an enum's variant, in snake case.
fn mnemonic(variant: &impl fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars().take_while(char::is_ascii_alphanumeric) {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

impl Printer<'_, '_> {
    fn block(&mut self, block: &Block, depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for inst in &block.insts {
            let results =
                if inst.results.is_empty() { String::new() } else { self.typed(&inst.results) + " = " };
            let line = format!("{indent}{results}{}", self.head(inst));
            match self.note(inst) {
                note if note.is_empty() => writeln!(self.f, "{line}")?,
                note => writeln!(self.f, "{line:64} //{note}")?,
            }
            let separator = if matches!(inst.op, Op::If { .. }) { "else" } else { "do" };
            for (position, nested) in inst.op.blocks().enumerate() {
                if position > 0 && *nested != Block::default() {
                    writeln!(self.f, "{indent}}} {separator} {{")?;
                }
                self.block(nested, depth + 1)?;
            }
            if inst.op.blocks().next().is_some() {
                writeln!(self.f, "{indent}}}")?;
            }
        }
        if block.yields.is_empty() {
            Ok(())
        } else {
            writeln!(self.f, "{indent}yield {}", list(&block.yields))
        }
    }

    fn note(&mut self, inst: &Inst) -> String {
        let names = inst.results.iter().filter_map(|result| self.names.get(result));
        let mut note: String = names.map(|name| format!(" {name}")).collect();
        let (file, line) = self.kernel.source.location(inst.span);
        if line != 0 && std::mem::replace(&mut self.location, (file, line)) != (file, line) {
            note += &format!(" ({}:{line})", file.escape_debug());
        }
        note
    }

    fn typed(&self, values: &[Value]) -> String {
        values
            .iter()
            .map(|&value| format!("{value}: {}", self.kernel.ty(value)))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn carried(&self, params: &[Value], init: &[Value]) -> String {
        let pair = |(&param, first)| format!("{} = {first}", self.typed(&[param]));
        params.iter().zip(init).map(pair).collect::<Vec<_>>().join(", ")
    }

    fn resource(&self, id: ResourceId) -> String {
        format!("@{}.{}", id.0, self.kernel.resource(id).name)
    }

    fn message(&self, id: MessageId) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => text.escape_debug().to_string(),
            Piece::Argument { .. } => "{}".into(),
        };
        format!("\"{}\"", self.kernel.messages[id.index()].pieces.iter().map(piece).collect::<String>())
    }

    /// The instruction's line, without its results and nested blocks.
    fn head(&self, inst: &Inst) -> String {
        let mut operands = Vec::new();
        inst.op.for_each_operand(|value| operands.push(value.to_string()));
        for (operand, place) in operands.iter_mut().zip(inst.op.addresses()) {
            *operand = format!("{}[{}]", self.resource(place.resource), place.index);
        }
        let mut words = Vec::new();
        match &inst.op {
            Op::Const(bits) => return eval::show(self.kernel.ty(inst.result()), *bits),
            Op::If { condition, .. } => return format!("if {condition} {{"),
            Op::While { init, header, .. } => {
                return format!("while ({}) {{", self.carried(&header.params, init));
            }
            Op::For { start, end, step, init, body } => {
                let (counter, carried) =
                    (self.typed(&body.params[..1]), self.carried(&body.params[1..], init));
                return format!("for {counter} in {start}..{end} step {step} ({carried}) {{");
            }
            Op::Bulk(bulk) => return format!("{:?} {}", bulk.kind, operands.join(", ")).trim_end().into(),
            Op::KernargLoad { param, offset } => {
                operands.push(format!("{}+{offset}", self.kernel.params[*param as usize].name));
            }
            Op::Len(resource) | Op::Declare(resource) => operands.push(self.resource(*resource)),
            Op::Check { message, .. } => operands.insert(1, self.message(*message)),
            Op::Print { message, .. } => operands.insert(0, self.message(*message)),
            Op::GlobalId(axis) | Op::LocalId(axis) | Op::WorkgroupId(axis) | Op::WorkgroupCount(axis) => {
                words.push(mnemonic(axis));
            }
            Op::Math(function, _) => words.push(mnemonic(function)),
            Op::Fast(function, _) => words.push(mnemonic(function)),
            Op::Fence(scope) => words.push(mnemonic(scope)),
            Op::Barrier(level) | Op::Broadcast { level, .. } => words.push(mnemonic(level)),
            Op::Collective { level, operation, combine, .. } => {
                words.extend([mnemonic(level), mnemonic(operation), mnemonic(combine)]);
                if let GroupOperation::ClusteredReduce(size) = operation {
                    operands.push(size.to_string());
                }
            }
            op => {
                words.extend(op.as_atomic().iter().flat_map(|at| [mnemonic(&at.order), mnemonic(&at.scope)]))
            }
        }
        words.insert(0, mnemonic(&inst.op));
        format!("{} {}", words.join("."), operands.join(", ")).trim_end().into()
    }
}
