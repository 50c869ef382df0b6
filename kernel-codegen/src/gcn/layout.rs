//! Turns allocated code into machine instructions in their final order: copies become moves, cold code goes
//! out of line, and loops get their tests at the bottom.

use kernel_gcn::{Format, GcnTarget, Opcode, Type, flag};

use super::allocate::{SCRATCH_LANES, Spills};
use super::mir::{Arg, Function, Inst, Kind, Label, PLAIN, Reg, SRC, mask_width, opposite, physical};

/// Cold code is put down once it waits for this many instructions, so that short branches reach it.
const COLD_REACH: usize = 1500;
/// A masked stretch of arithmetic up to this long costs less to run idly than to test for.
const UNSKIPPED: usize = 3;

/// Leaves machine instructions, labels and drains, and a [`Kind::LoopStart`] ahead of each loop.
pub fn lay_out(function: &mut Function, spills: &Spills) {
    let target = function.target;
    let mut input = std::mem::take(&mut function.code).into_iter();
    let (mut code, mut cold): (Vec<Inst>, Vec<Inst>) = (Vec::with_capacity(input.len()), Vec::new());
    let (mut loops, mut waiting): (Vec<(usize, Vec<Inst>)>, usize) = (Vec::new(), 0);
    while let Some(inst) = input.next() {
        match inst.kind {
            Kind::LoopStart => {
                code.push(inst);
                loops.push((code.len(), Vec::new()));
            }
            Kind::LoopTest => {
                let (start, header) = loops.last_mut().expect("a loop is open");
                let body = function.new_label();
                redirect(&mut code, body);
                *header = code.split_off(*start);
                code.extend([
                    Inst::bare(Opcode::SBranch, header[0].immediate),
                    Inst::mark(Kind::Label, body),
                ]);
            }
            Kind::LoopEnd => {
                let (_, header) = loops.pop().expect("a loop is open");
                if !header.is_empty() {
                    code.pop();
                    code.extend(header);
                }
            }
            Kind::Cold => {
                let label = function.new_label();
                redirect(&mut code, label);
                cold.push(Inst::mark(Kind::Label, label));
                for inst in input.by_ref().take_while(|inst| !matches!(inst.kind, Kind::Label)) {
                    lower(inst, target, spills, &mut cold);
                }
            }
            Kind::Label => {
                drop_short_skip(&mut code, inst.immediate);
                code.push(inst);
            }
            _ => lower(inst, target, spills, &mut code),
        }
        waiting += usize::from(!cold.is_empty());
        if matches!(inst.kind, Kind::Op(Opcode::SEndPgm)) {
            code.append(&mut cold);
        } else if matches!(inst.kind, Kind::Cold) && waiting + cold.len() > COLD_REACH {
            let after = function.new_label();
            code.push(Inst::bare(Opcode::SBranch, after));
            code.append(&mut cold);
            code.push(Inst::mark(Kind::Label, after));
            waiting = 0;
        }
    }
    function.code = code;
}

/// Makes the branch that ends `code` go to `label` when it would have fallen through.
fn redirect(code: &mut [Inst], label: Label) {
    let Some(branch @ &mut Inst { kind: Kind::Op(opcode), .. }) = code.last_mut() else {
        unreachable!("a branch comes first")
    };
    *branch = Inst::bare(opposite(opcode), label);
}

/// Removes the branch to `label` that skips the end of `code`, if that is short and harmless without lanes.
fn drop_short_skip(code: &mut Vec<Inst>, label: Label) {
    for at in (code.len().saturating_sub(UNSKIPPED + 1)..code.len()).rev() {
        let inst = &code[at];
        if matches!(inst.kind, Kind::Op(Opcode::SCbranchExecz)) && inst.immediate == label {
            code.remove(at);
            return;
        }
        let is_arithmetic = matches!(inst.format(), Some(Format::Valu | Format::Sop1 | Format::Sop2));
        if !is_arithmetic || inst.is(flag::LANES | flag::SETS_EXEC) {
            return;
        }
    }
}

fn lower(mut inst: Inst, target: GcnTarget, spills: &Spills, code: &mut Vec<Inst>) {
    match (inst.kind, inst.args[0], inst.args[SRC]) {
        (Kind::Join | Kind::Undefined, ..) => {}
        (Kind::Copy, Arg::Reg(dst), src) => copy(dst, src, target, code),
        (Kind::Spill, Arg::Reg(dst), Arg::Reg(src)) => spill(dst, src, target, spills, code),
        (Kind::Op(Opcode::VFmaF32), dst, _) if dst == inst.args[SRC + 2] && inst.modifiers == PLAIN => {
            (inst.kind, inst.args[SRC + 2]) = (Kind::Op(Opcode::VFmacF32), Arg::None);
            code.push(inst);
        }
        _ => code.push(inst),
    }
}

fn copy(dst: Reg, src: Arg, target: GcnTarget, code: &mut Vec<Inst>) {
    if src == Arg::Reg(dst) {
        return;
    }
    let (narrow, wide) = match dst.is_vector() {
        true => (Opcode::VMovB32, Opcode::VMovB64),
        false => (Opcode::SMovB32, Opcode::SMovB64),
    };
    let takes_pairs = dst.width.is_multiple_of(2)
        && wide.exists(target)
        && !matches!(src, Arg::Const(bits) if !Type::B64.is_inline(bits));
    let (opcode, step) = if takes_pairs { (wide, 2) } else { (narrow, 1) };
    // Long tuples may overlap, and no part must be overwritten before it has moved.
    let descends = matches!(src, Arg::Reg(reg) if reg.id < dst.id && reg.overlaps(dst));
    for done in (0..dst.width).step_by(step.into()) {
        let at = if descends { dst.width - step - done } else { done };
        let part = match src {
            Arg::Reg(reg) => reg.part(at, step).into(),
            Arg::Const(bits) if !takes_pairs => Arg::int((bits >> (32 * at)) as i32),
            _ => src,
        };
        code.push(Inst::new(opcode, dst.part(at, step).into(), &[part]));
    }
}

/// A vector slot is a dword of scratch memory. A scalar slot is a lane of a vector register, or of such a dword.
fn spill(dst: Reg, src: Reg, target: GcnTarget, spills: &Spills, code: &mut Vec<Inst>) {
    let stores = dst.id >= physical::SLOT;
    let (first, reg) = if stores { (dst.id, src) } else { (src.id, dst) };
    let lanes = target.wave_size();
    let through_lane = |part: Arg, home: Arg, lane: u32| match stores {
        true => Inst::new(Opcode::VWritelaneB32, home, &[part, Arg::Const(lane.into())]),
        false => Inst::new(Opcode::VReadlaneB32, part, &[home, Arg::Const(lane.into())]),
    };
    let home = |slot: u32| Arg::Reg(Reg::vector(spills.lane_registers + slot / lanes, 1));
    for at in 0..reg.width {
        let (slot, part) = (first - physical::SLOT + u32::from(at), Arg::Reg(reg.part(at, 1)));
        if reg.is_vector() {
            through_scratch(part, slot, stores, target, spills, code);
        } else if slot < spills.lane_slots {
            code.push(through_lane(part, home(slot), slot % lanes));
        } else {
            // The slot's lane is switched on for the access, since it need not be active.
            let (slot, staging, width) =
                (slot - spills.lane_slots, home(spills.lane_slots), mask_width(target));
            let (row, lane) = (spills.vector_slots + slot / SCRATCH_LANES, slot % SCRATCH_LANES);
            let [exec, saved] =
                [physical::EXEC, spills.spare + u32::from(width)].map(|id| Reg::scalar(id, width));
            code.extend(stores.then(|| through_lane(part, staging, lane)));
            copy(saved, exec.into(), target, code);
            let mov = if width == 1 { Opcode::SMovB32 } else { Opcode::SMovB64 };
            code.push(Inst::new(mov, exec.into(), &[Arg::Const(1 << lane)]));
            through_scratch(staging, row, stores, target, spills, code);
            copy(exec, saved.into(), target, code);
            code.extend((!stores).then(|| through_lane(part, staging, lane)));
        }
    }
}

fn through_scratch(
    reg: Arg,
    slot: u32,
    stores: bool,
    target: GcnTarget,
    spills: &Spills,
    code: &mut Vec<Inst>,
) {
    let (mut offset, mut base) = ((spills.scratch_offset + 4 * slot) as i32, Arg::None);
    if !Opcode::ScratchLoadDword.immediate_range(target).contains(&offset) {
        base = Reg::scalar(spills.spare, 1).into();
        code.push(Inst::new(Opcode::SMovB32, base, &[Arg::int(std::mem::take(&mut offset))]));
    }
    let access = match stores {
        true => Inst::new(Opcode::ScratchStoreDword, Arg::None, &[Arg::None, base, reg]),
        false => Inst::new(Opcode::ScratchLoadDword, reg, &[Arg::None, base]),
    };
    code.push(access.with_immediate(offset));
}
