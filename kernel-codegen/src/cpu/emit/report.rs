//! Checks and prints.

use kernel_ir::BinaryOp::And;
use kernel_ir::{Inst, Op, Type, Value};

use super::shape::Shape;
use super::writer::emit;
use super::{Emitter, scalar};

impl Emitter<'_> {
    pub(super) fn print(&mut self, message: u32, arguments: &[Value], copy: usize) {
        let mask = self.masks[copy].clone();
        let any = self.any(std::slice::from_ref(&mask)).unwrap_or("true".into());
        let action = self.scoped(|this| {
            let call = format!("launch.print({message},&[{}])", this.shown(arguments, copy));
            if this.width == 1 { call } else { format!("Mask::for_each({},|l|{call})", this.mask(&mask)) }
        });
        emit!(self, "if {any}{action}");
    }

    pub(super) fn check(&mut self, inst: &Inst, copy: usize) {
        let Op::Check { condition, message, ref arguments } = inst.op else { return };
        let (holds, mask) = (self.shape(condition, copy), self.masks[copy].clone());
        if holds.is_true() {
            return;
        }
        let test = self.scoped(|this| {
            let (any, lane) = this.first_failure(condition, &holds, &mask, copy);
            let fault = this.rarely(|this| {
                let (arguments, (group, item)) = (this.shown(arguments, copy), this.position_of_lane(copy));
                let (span, message) = (inst.span.0, message.0);
                format!(
                    "{lane}launch.fault({span},{message},{group},{item} as u32,&[{arguments}]);return None"
                )
            });
            any.map_or(fault.clone(), |any| format!("if {any}{fault}"))
        });
        match holds.always(true) {
            Some(all) => emit!(self, "if !{all}{{cold();{test}}}"),
            None => emit!(self, "{test}"),
        }
    }

    /// Given that any scalar shortcut of a check has failed: the condition for a fault, unless that is sure, and
    /// a statement that sets `l` to its lane.
    fn first_failure(
        &mut self,
        condition: Value,
        holds: &Shape,
        mask: &Shape,
        copy: usize,
    ) -> (Option<String>, String) {
        if holds.scalar().is_some() {
            let lane = if self.width == 1 {
                String::new()
            } else {
                format!("let l=Mask::first({});", self.mask(mask))
            };
            return (self.any(std::slice::from_ref(mask)), lane);
        }
        // The shortcut of a bounds check on a fixed pattern is exact, and most checks are such.
        if let Some(Op::CmpLt(index, len)) = self.definitions[condition.index()]
            && let (Shape::Affine(lanes), Shape::Scalar(limit)) =
                (self.shape(index, copy), self.shape(len, copy))
            && mask.is_true()
            && holds.always(true).is_some()
            && lanes.is_fixed()
            && self.kernel.ty(index) == Type::U64
            && self.facts.range(len).hi <= i64::MAX.into()
        {
            let offsets = self.constants.array(Type::U64, lanes.offsets.iter().copied());
            return (None, format!("let l=first_outside({},&{offsets},{});", lanes.base.text, limit.text));
        }
        let failed = self.not(holds);
        let lanes = self.logic(And, mask, &failed);
        let text = self.mask(&lanes);
        let lanes = self.out.bind(text);
        (Some(format!("Mask::any({lanes})")), format!("let l=Mask::first({lanes});"))
    }

    /// The bits of each argument in lane `l`.
    fn shown(&mut self, arguments: &[Value], copy: usize) -> String {
        let bits = |&value: &Value| {
            let ty = self.kernel.ty(value);
            let lane = self.lane(&self.shape(value, copy), ty);
            format!("{} as u64", scalar::bitcast(ty, ty.unsigned(), &lane))
        };
        arguments.iter().map(bits).collect::<Vec<_>>().join(",")
    }
}
