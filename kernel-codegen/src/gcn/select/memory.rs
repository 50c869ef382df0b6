//! Plain loads and stores. Loads are issued in batches, ahead of their uses, and neighbours share an
//! instruction.

use kernel_gcn::Opcode::{self, *};
use kernel_ir::{Address, Inst, Op, ResourceId, Type, Value};

use super::Selector;
use super::address::{Memory, Place};
use super::inputs::scalar_load;
use crate::gcn::mir::{self, Arg, Bank, Reg};

/// How far ahead loads are looked for, in ops.
const WINDOW: usize = 160;
/// The most dwords that a batch loads.
const BATCH_DWORDS: u32 = 32;

/// A load or a store of one value, or of the neighbours that the plan has made one wide access of.
#[derive(Clone, Copy)]
pub struct Access<'k> {
    address: Address,
    place: Place,
    ty: Type,
    values: &'k [Value],
}

/// The instruction that loads `dwords` registers, or a `ty` that is smaller than one.
pub fn load_opcode(memory: Memory, ty: Type, dwords: u8) -> Opcode {
    let family = match memory {
        Memory::Scalar => return scalar_load(dwords),
        Memory::Shared => {
            [DsReadU8, DsReadI8, DsReadU16, DsReadI16, DsReadB32, DsReadB64, DsReadB96, DsReadB128]
        }
        Memory::Global => [
            GlobalLoadUbyte,
            GlobalLoadSbyte,
            GlobalLoadUshort,
            GlobalLoadSshort,
            GlobalLoadDword,
            GlobalLoadDwordx2,
            GlobalLoadDwordx3,
            GlobalLoadDwordx4,
        ],
        Memory::Scratch => [
            ScratchLoadUbyte,
            ScratchLoadSbyte,
            ScratchLoadUshort,
            ScratchLoadSshort,
            ScratchLoadDword,
            ScratchLoadDwordx2,
            ScratchLoadDwordx3,
            ScratchLoadDwordx4,
        ],
    };
    match ty.bytes() {
        bytes @ (1 | 2) => family[2 * (bytes as usize - 1) + usize::from(ty.is_signed())],
        _ => family[3 + usize::from(dwords)],
    }
}

/// Likewise for a store.
pub fn store_opcode(memory: Memory, ty: Type, dwords: u8) -> Opcode {
    let family = match memory {
        Memory::Scalar => unreachable!("the scalar unit only loads"),
        Memory::Shared => [DsWriteB8, DsWriteB16, DsWriteB32, DsWriteB64, DsWriteB96, DsWriteB128],
        Memory::Global => [
            GlobalStoreByte,
            GlobalStoreShort,
            GlobalStoreDword,
            GlobalStoreDwordx2,
            GlobalStoreDwordx3,
            GlobalStoreDwordx4,
        ],
        Memory::Scratch => [
            ScratchStoreByte,
            ScratchStoreShort,
            ScratchStoreDword,
            ScratchStoreDwordx2,
            ScratchStoreDwordx3,
            ScratchStoreDwordx4,
        ],
    };
    family[if ty.bytes() < 4 { ty.bytes() as usize - 1 } else { 1 + usize::from(dwords) }]
}

impl Place {
    /// The instruction that accesses this place, with `data` in vector registers.
    pub fn access(&self, opcode: Opcode, dst: Arg, data: &[Arg]) -> mir::Inst {
        let count = if self.memory == Memory::Shared { 1 } else { 2 };
        mir::Inst::new(opcode, dst, &[&self.registers[..count], data].concat()).with_immediate(self.offset)
    }
}

impl Access<'_> {
    fn bytes(&self) -> u32 {
        self.ty.bytes() * self.values.len() as u32
    }

    /// Whether the two differ only in their offsets and values, and are of whole registers.
    fn is_like(&self, other: &Access) -> bool {
        (self.place.memory, self.place.registers) == (other.place.memory, other.place.registers)
            && (self.ty.bytes(), self.values.len()) == (other.ty.bytes(), other.values.len())
            && self.ty.bytes() >= 4
    }
}

/// How many of `accesses` one instruction makes, and its two offsets if they are not neighbours.
fn leading_group(accesses: &[Access]) -> (usize, Option<(i32, bool)>) {
    let (first, size) = (&accesses[0], accesses[0].bytes() as i32);
    let Place { memory, offset, align, .. } = first.place;
    let follows = |at: &usize| {
        first.is_like(&accesses[*at]) && accesses[*at].place.offset == offset + *at as i32 * size
    };
    let mut count = 1 + (1..accesses.len().min(32 / size as usize)).take_while(follows).count() as i32;
    let fits = |bytes: i32| match memory {
        Memory::Shared => bytes.count_ones() == 1 && bytes <= align as i32 && offset % bytes == 0,
        Memory::Scalar => bytes.count_ones() == 1,
        Memory::Global | Memory::Scratch => bytes <= 16,
    };
    while count > 1 && !fits(count * size) {
        count -= 1;
    }
    if let [_, second, ..] = accesses
        && count == 1
        && size <= 8
        && memory == Memory::Shared
        && first.is_like(second)
        && second.place.offset != offset
    {
        for (unit, is_strided) in [(size, false), (64 * size, true)] {
            let [a, b] = [offset, second.place.offset];
            if a % unit == 0 && b % unit == 0 && a.max(b) / unit < 256 {
                return (2, Some(((a / unit) | ((b / unit) << 8), is_strided)));
            }
        }
    }
    (count as usize, None)
}

impl<'k> Selector<'k> {
    /// Issues the load that `rest` starts with, and those after it that can go now too.
    pub(super) fn loads(&mut self, rest: &'k [Inst]) {
        let (mut batch, mut dwords) = (Vec::new(), 0);
        let mut stored: Vec<ResourceId> = Vec::new();
        for inst in rest.iter().take(WINDOW) {
            match inst.op {
                Op::LoadGlobal(address)
                | Op::LoadGroup(address)
                | Op::LoadPrivate(address)
                | Op::LoadConstant(address)
                | Op::LoadWide(address) => {
                    if self.get(inst.results[0]).is_none()
                        && !stored.contains(&address.resource)
                        && self.hasten(address.index, 6)
                    {
                        let (ty, values) = (self.ty(inst.results[0]), &inst.results[..]);
                        let place = self
                            .beside(address, ty, &batch)
                            .unwrap_or_else(|| self.locate(address, ty, true));
                        let access = Access { address, place, ty, values };
                        batch.push(access);
                        dwords += access.bytes().div_ceil(4);
                    }
                }
                Op::StoreGlobal(address, _)
                | Op::StoreGroup(address, _)
                | Op::StorePrivate(address, _)
                | Op::StoreWide(address, _) => stored.push(address.resource),
                Op::Add(..) | Op::Mul(..) | Op::MulAdd(..) | Op::Sub(..) => {}
                ref op if op.is_pure() => {}
                _ => break,
            }
            if dwords >= BATCH_DWORDS {
                break;
            }
        }
        self.rebase(&mut batch);
        while let [first, ..] = batch[..] {
            let mut family: Vec<Access> = batch.drain(..1).collect();
            family.extend(batch.extract_if(.., |access| first.is_like(access)));
            family.sort_by_key(|access| access.place.offset);
            let mut rest = &family[..];
            while !rest.is_empty() {
                rest = &rest[self.load_group(rest)..];
            }
        }
    }

    fn beside(&self, address: Address, ty: Type, others: &[Access]) -> Option<Place> {
        let mut alike = others
            .iter()
            .filter(|other| other.place.memory != Memory::Shared && other.ty.bytes() == ty.bytes());
        alike.find_map(|other| self.locate_beside(address, ty, other.address, other.place))
    }

    /// Moves the register of shared loads that lie far from it, where that lets them pair up.
    fn rebase(&mut self, batch: &mut [Access]) {
        const REACH: i32 = 1024;
        let original = batch.to_vec();
        for access in batch.iter_mut().filter(|access| access.place.memory == Memory::Shared) {
            let far = access.place.offset / REACH * REACH;
            let is_near =
                |other: &&Access| access.is_like(other) && other.place.offset / REACH * REACH == far;
            if far > 0
                && access.place.align < 8
                && access.bytes() <= 8
                && original.iter().filter(is_near).count() >= 4
            {
                access.place.registers[0] =
                    self.e.shared(VAddU32, &[Arg::int(far), access.place.registers[0]]);
                access.place.offset -= far;
            }
        }
    }

    /// Selects `value` ahead of its turn, if it takes only arithmetic that is `depth` ops deep.
    fn hasten(&mut self, value: Value, depth: u32) -> bool {
        if !self.get(value).is_none() {
            return true;
        }
        let Some(inst) = self.definitions[value.index()].filter(|inst| depth > 0 && inst.op.is_pure()) else {
            return false;
        };
        let mut is_ready = true;
        inst.op.for_each_operand(|operand| is_ready = is_ready && self.hasten(operand, depth - 1));
        if is_ready {
            self.values[value.index()] = self.pure(inst).expect("the op is pure");
        }
        is_ready
    }

    /// Loads the first few of `accesses` with one instruction, and gives their number.
    fn load_group(&mut self, accesses: &[Access]) -> usize {
        let (Access { mut place, ty, values, .. }, (count, offsets)) = (accesses[0], leading_group(accesses));
        let (each, width) = (self.width(ty), self.width(ty) * values.len() as u8);
        let bank = if place.memory == Memory::Scalar { Bank::Scalar } else { Bank::Vector };
        let tuple: Reg = self.e.fresh(bank, count as u8 * width);
        let mut opcode = load_opcode(place.memory, ty, tuple.width);
        if let Some((offsets, is_strided)) = offsets {
            place.offset = offsets;
            opcode = [[DsRead2B32, DsRead2st64B32], [DsRead2B64, DsRead2st64B64]][usize::from(width) - 1]
                [usize::from(is_strided)];
        }
        self.e.push(place.access(opcode, tuple.into(), &[]));
        for (at, value) in accesses[..count].iter().flat_map(|access| access.values).enumerate() {
            self.values[value.index()] = tuple.part(at as u8 * each, each).into();
        }
        count
    }

    /// Holds a store back for as long as the next could join it.
    pub(super) fn store(&mut self, address: Address, mut values: &'k [Value]) {
        let ty = self.ty(values[0]);
        // The instruction drops the high bits by itself.
        while ty.bytes() < 4
            && let Some(Op::Cast(wider) | Op::Bitcast(wider)) = self.definition(values[0])
            && (ty.bytes()..=4).contains(&self.ty(*wider).bytes())
            && self.ty(*wider).is_integer()
            && (self.ty(values[0]).is_integer() || self.ty(*wider).bytes() == 2)
        {
            values = std::slice::from_ref(wider);
        }
        let place = self.beside(address, ty, &self.stores).unwrap_or_else(|| self.locate(address, ty, false));
        let access = Access { address, place, ty, values };
        if self.stores.len() == 4 || self.stores.last().is_some_and(|last| !last.is_like(&access)) {
            self.flush_stores();
        }
        self.stores.push(access);
    }

    /// Issues the stores that were held back, in their order.
    pub(super) fn flush_stores(&mut self) {
        let stores = std::mem::take(&mut self.stores);
        let mut rest = &stores[..];
        while let [Access { mut place, ty, values, .. }, ..] = *rest {
            let ((count, offsets), each) = (leading_group(rest), self.width(ty));
            let width = each * values.len() as u8;
            let cells: Vec<Arg> =
                rest[..count].iter().flat_map(|access| access.values).map(|&value| self.get(value)).collect();
            let (mut opcode, mut operands) = (store_opcode(place.memory, ty, count as u8 * width), 1);
            if let Some((offsets, is_strided)) = offsets {
                (place.offset, operands) = (offsets, 2);
                opcode = [[DsWrite2B32, DsWrite2st64B32], [DsWrite2B64, DsWrite2st64B64]]
                    [usize::from(width) - 1][usize::from(is_strided)];
            }
            let data: Vec<Arg> =
                cells.chunks(cells.len() / operands).map(|cells| self.e.gather(cells, each).into()).collect();
            self.e.push(place.access(opcode, Arg::None, &data));
            rest = &rest[count..];
        }
    }
}
