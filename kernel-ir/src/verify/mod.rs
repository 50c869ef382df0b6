//! Checks that a kernel keeps the IR's rules of scope, shape and type.

mod bulk;

use std::fmt;

use crate::*;

/// A broken rule of the IR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyError(String);

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "invalid IR: {}", self.0)
    }
}

impl std::error::Error for VerifyError {}

type Verdict = Result<(), String>;

fn require(holds: bool, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(rule.into()) }
}

impl Kernel {
    /// Checks the rules that can be checked without running the kernel or analysing its divergence.
    pub fn verify(&self) -> Result<(), VerifyError> {
        let mut verifier = Verifier { kernel: self, states: vec![State::Undefined; self.types.len()] };
        verifier.tables().and_then(|()| verifier.body()).map_err(VerifyError)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undefined,
    Visible,
    OutOfScope,
}

struct Verifier<'k> {
    kernel: &'k Kernel,
    states: Vec<State>,
}

impl Verifier<'_> {
    fn param(&self, param: u32) -> Option<ParamKind> {
        self.kernel.params.get(param as usize).map(|param| param.kind)
    }

    fn tables(&self) -> Verdict {
        let volume = self.kernel.workgroup.iter().fold(1u32, |volume, &size| volume.saturating_mul(size));
        require((1..=1024).contains(&volume), "a workgroup has 1 to 1024 work-items")?;
        self.kernel.resources.iter().try_for_each(|resource| {
            let fits = match resource.backing {
                Backing::Buffer { param, .. } => self.param(param) == Some(ParamKind::Buffer),
                Backing::Argument { param } => matches!(self.param(param), Some(ParamKind::Value { .. })),
                _ => true,
            };
            require(fits, "a resource names a parameter of its kind")
        })
    }

    fn body(&mut self) -> Verdict {
        let body = &self.kernel.body;
        let mut returns = 0;
        body.walk(&mut |inst| returns += matches!(inst.op, Op::Ret(_)) as u32);
        let ends = matches!(body.insts.last(), Some(Inst { op: Op::Ret(_), .. }));
        require(returns == 1 && ends, "`ret` stands last in the body, and nowhere else")?;
        require(body.params.is_empty() && body.yields.is_empty(), "the body has no parameters or yields")?;
        self.enter(body)
    }

    fn define(&mut self, values: &[Value]) -> Verdict {
        values.iter().try_for_each(|value| match self.states.get_mut(value.index()) {
            Some(state @ State::Undefined) => {
                *state = State::Visible;
                Ok(())
            }
            _ => Err(format!("{value} is defined twice or has no type")),
        })
    }

    fn visible(&self, value: Value) -> Verdict {
        match self.states.get(value.index()) {
            Some(State::Visible) => Ok(()),
            _ => Err(format!("{value} is used outside its scope")),
        }
    }

    fn enter(&mut self, block: &Block) -> Verdict {
        self.define(&block.params)?;
        block.insts.iter().try_for_each(|inst| self.inst(inst))?;
        block.yields.iter().try_for_each(|&value| self.visible(value))
    }

    fn leave(&mut self, block: &Block) {
        for value in block.params.iter().chain(block.insts.iter().flat_map(|inst| &inst.results)) {
            self.states[value.index()] = State::OutOfScope;
        }
    }

    fn inst(&mut self, inst: &Inst) -> Verdict {
        let mut operands = Vec::new();
        inst.op.for_each_operand(|value| operands.push(value));
        operands.iter().try_for_each(|&value| self.visible(value))?;
        for block in inst.op.blocks() {
            self.enter(block)?;
            if matches!(inst.op, Op::If { .. }) {
                self.leave(block);
            }
        }
        inst.op.blocks().for_each(|block| self.leave(block));
        self.define(&inst.results)?;

        let (operands, results) = (self.types(&operands), self.types(&inst.results));
        if self.is_well_typed(&inst.op, &operands, &results) {
            return Ok(());
        }
        let op: String = format!("{:?}", inst.op).chars().take(120).collect();
        Err(format!("{op} cannot take {operands:?} and give {results:?} as {:?}", inst.results))
    }

    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.kernel.ty(value)).collect()
    }

    fn has_shape(&self, block: &Block, params: &[Type], yields: &[Type]) -> bool {
        self.types(&block.params) == params && self.types(&block.yields) == yields
    }

    fn is_well_typed(&self, op: &Op, operands: &[Type], results: &[Type]) -> bool {
        use Type::{Bool, F16, F32, U32};
        if let Some(address) = op.address() {
            return is_index(operands[0]) && self.is_valid_access(op, address, &operands[1..], results);
        }
        match (op, operands, results) {
            (Op::Bulk(op), ..) => bulk::is_valid(self.kernel, op, operands, results),
            (Op::If { then, otherwise, .. }, [Bool], _) => {
                self.has_shape(then, &[], results) && self.has_shape(otherwise, &[], results)
            }
            (Op::While { header, body, .. }, ..) => {
                self.has_shape(header, operands, &[&[Bool], results].concat())
                    && self.has_shape(body, &[], operands)
            }
            (Op::For { body, .. }, [start, end, step, carried @ ..], _) => {
                let counts = start.is_integer() && start == end && start == step;
                counts && carried == results && self.has_shape(body, &operands[2..], carried)
            }
            (Op::Check { message, .. }, [Bool, arguments @ ..], []) => {
                arguments.len() <= abi::MAX_FAULT_ARGUMENTS && self.is_filled(*message, arguments)
            }
            (Op::Print { message, .. }, _, []) => self.is_filled(*message, operands),
            (Op::Ret(_) | Op::Barrier(_) | Op::Fence(_) | Op::Poll, _, []) | (Op::Checking, _, [Bool]) => {
                true
            }
            (Op::Blame(..), [U32, U32], []) => true,
            (Op::Declare(id), _, []) => self.space(*id) == Some(AddrSpace::Private),
            (Op::Len(id), _, &[ty]) => is_index(ty) && self.space(*id) == Some(AddrSpace::Global),
            (Op::Const(bits), _, [ty]) => bits & !ty.mask() == 0,
            (&Op::KernargLoad { param, offset }, _, [ty]) => {
                let fits = |bytes| offset.saturating_add(ty.bytes()) <= bytes && offset % ty.bytes() == 0;
                self.param(param).is_some_and(|kind| fits(kind.bytes()))
            }
            (Op::GlobalId(_) | Op::LocalId(_) | Op::WorkgroupId(_) | Op::WorkgroupCount(_), _, &[ty])
            | (Op::LocalIndex | Op::LaneId | Op::WaveId | Op::WaveSize, _, &[ty]) => is_index(ty),
            (Op::MulAdd(..), _, &[ty]) => ty.is_float() && operands == [ty; 3],
            (Op::Math(function, _), _, &[ty]) => ty.is_float() && operands == vec![ty; function.arity()],
            (Op::Select(..), _, &[ty]) => operands == [Bool, ty, ty],
            (Op::Cast(_), &[from], &[to]) => match (from, to) {
                (_, Bool) => false,
                (Bool, _) => to.is_integer(),
                _ => (from == F32 || !to.is_half()) && (to == F32 || !from.is_half()),
            },
            (Op::Bitcast(_), &[from], &[to]) => from.bits() == to.bits() && from != Bool,
            (Op::Fast(..), [F32], [F32]) | (Op::Dot2 { .. }, [F16, F16, F16, F16, F32], [F32]) => true,
            (Op::Ballot(_), [Bool], [U32]) => true,
            (Op::MatchAny(_), [key], [U32]) => key.is_integer(),
            (Op::Broadcast { .. } | Op::Shuffle { .. }, &[value, lane], &[ty]) => {
                value == ty && ty != Bool && is_index(lane)
            }
            (&Op::Collective { level, operation, combine, .. }, &[value, ref key @ ..], &[ty]) => {
                let sized = match operation {
                    GroupOperation::Reduce
                    | GroupOperation::InclusiveScan
                    | GroupOperation::ExclusiveScan => true,
                    GroupOperation::ClusteredReduce(size) => {
                        level == Level::Wave && WAVE_SIZE.is_multiple_of(size)
                    }
                    _ => level == Level::Wave && key[0].is_integer(),
                };
                sized && value == ty && combines(combine, ty)
            }
            (_, &[a], &[ty]) => op.as_unary().is_some_and(|(op, _)| op.result(a) == ty && takes_one(op, a)),
            (_, &[a, b], &[ty]) => op.as_binary().is_some_and(|(op, ..)| {
                op.result(a) == ty && takes(op, a) && b == if op.is_shift() { U32 } else { a }
            }),
            _ => false,
        }
    }

    fn space(&self, id: ResourceId) -> Option<AddrSpace> {
        self.kernel.resources.get(id.index()).map(Resource::space)
    }

    fn is_filled(&self, message: MessageId, arguments: &[Type]) -> bool {
        let filled = |piece: &Piece| !matches!(piece, Piece::Argument { index, .. } if *index as usize >= arguments.len());
        self.kernel.messages.get(message.index()).is_some_and(|message| message.pieces.iter().all(filled))
    }

    fn is_valid_access(&self, op: &Op, address: Address, values: &[Type], results: &[Type]) -> bool {
        let (Some(space), Some(&ty)) = (self.space(address.resource), results.first().or(values.first()))
        else {
            return false;
        };
        let resource = self.kernel.resource(address.resource);
        if let Op::LoadWide(_) | Op::StoreWide(..) = op {
            let (cells, none) = if op.written().is_some() { (values, results) } else { (results, values) };
            return matches!((cells.len(), ty.bytes()), (2, 4 | 8) | (4, 4))
                && cells.iter().all(|&cell| cell == ty)
                && none.is_empty()
                && matches!(space, AddrSpace::Global | AddrSpace::Group)
                && (op.written().is_none() || resource.is_writable());
        }
        let is_store = op.as_store().is_some() || matches!(op, Op::AtomicStore(..));
        if ty == Type::Bool
            || ty.bytes() > resource.align
            || values.iter().any(|&value| value != ty)
            || results.len() != usize::from(!is_store)
            || op.written().is_some() && !resource.is_writable()
        {
            return false;
        }
        match (op.as_atomic(), op.as_store()) {
            (Some(atomic), _) => {
                let combine = op.atomic_parts().and_then(|(op, _)| op.combine());
                let shared = matches!(space, AddrSpace::Global | AddrSpace::Group);
                shared && atomic.space == space && ty.bytes() >= 4 && combine.is_none_or(|op| takes(op, ty))
            }
            (None, Some((_, value))) => *op == Op::store(space, address, value),
            (None, None) => *op == Op::load(space, address),
        }
    }
}

fn is_index(ty: Type) -> bool {
    matches!(ty, Type::U32 | Type::U64)
}

fn combines(op: BinaryOp, ty: Type) -> bool {
    use BinaryOp::*;
    matches!(op, Add | Mul | Min | Max | And | Or | Xor) && takes(op, ty)
}

fn takes_one(op: UnaryOp, ty: Type) -> bool {
    use UnaryOp::*;
    match op {
        Neg => ty.is_integer() || ty.is_float(),
        Abs => ty.is_signed() || ty.is_float(),
        Not => ty.is_integer() || ty == Type::Bool,
        Sqrt | Floor | Ceil | Trunc | RoundEven => ty.is_float(),
        CountOnes | LeadingZeros | TrailingZeros | ReverseBits => ty.is_integer(),
    }
}

fn takes(op: BinaryOp, ty: Type) -> bool {
    use BinaryOp::*;
    match op {
        Add | Sub | Mul | Div | Min | Max | CmpEq | CmpNe | CmpLt | CmpLe => ty.is_integer() || ty.is_float(),
        MulHi | Rem | Shl | Shr | RotateLeft => ty.is_integer(),
        And | Or | Xor => ty.is_integer() || ty == Type::Bool,
    }
}
