//! Loads, stores and atomics. Every access is checked against the bounds of its resource.

use std::slice;

use super::arithmetic::combine;
use super::schedule::Machine;
use super::{Access, Error, Lanes, POISON, Wave};
use crate::abi::BufferArgument;
use crate::{Backing, Inst, Kernel, Op, ResourceId, Type, Value};

/// Where each resource of a launch lives.
pub(super) struct Memory<'k> {
    regions: Vec<Region>,
    /// The bytes of each parameter in the argument block.
    params: Vec<&'k [u8]>,
    /// What a workgroup's shared memory starts as.
    pub fresh_shared: Vec<u8>,
    /// The size of one work-item's local arrays.
    pub local_bytes: usize,
}

#[derive(Clone, Copy)]
struct Region {
    start: Start,
    bytes: u64,
    /// In elements.
    len: u64,
}

#[derive(Clone, Copy)]
enum Start {
    /// A buffer, a table or an argument.
    Host(*mut u8),
    /// An offset in the workgroup's shared memory.
    Shared(usize),
    /// An offset in the work-item's local arrays.
    Local(usize),
}

impl<'k> Memory<'k> {
    pub fn new(kernel: &'k Kernel, block: &'k [u8]) -> Self {
        let params: Vec<&[u8]> = (0..)
            .zip(&kernel.params)
            .map(|(index, param)| &block[kernel.param_offset(index)..][..param.kind.bytes() as usize])
            .collect();
        let (mut regions, mut fresh_shared, mut local_bytes) = (Vec::new(), Vec::new(), 0);
        for resource in &kernel.resources {
            let constant = |bytes: &[u8]| (Start::Host(bytes.as_ptr().cast_mut()), bytes.len() as u64);
            let mut len = 0;
            let (start, bytes) = match resource.backing {
                Backing::Buffer { param, .. } => {
                    let argument = &params[param as usize][..size_of::<BufferArgument>()];
                    // SAFETY: `argument` has the size of the struct, which any bits make.
                    let buffer = unsafe { argument.as_ptr().cast::<BufferArgument>().read_unaligned() };
                    len = buffer.len;
                    (Start::Host(buffer.address as *mut u8), len * u64::from(resource.element_bytes))
                }
                Backing::Shared { bytes, zeroed } => {
                    let offset = fresh_shared.len();
                    fresh_shared.resize(offset + bytes as usize, if zeroed { 0 } else { POISON });
                    (Start::Shared(offset), bytes.into())
                }
                Backing::Local { bytes } => {
                    let offset = local_bytes;
                    local_bytes += bytes as usize;
                    (Start::Local(offset), bytes.into())
                }
                Backing::Argument { param } => constant(params[param as usize]),
                Backing::Table(ref bytes) => constant(bytes),
            };
            regions.push(Region { start, bytes, len });
        }
        Memory { regions, params, fresh_shared, local_bytes }
    }

    pub fn len(&self, buffer: ResourceId) -> u64 {
        self.regions[buffer.index()].len
    }

    pub fn argument(&self, param: u32, offset: u32, ty: Type) -> u64 {
        let bytes = &self.params[param as usize][offset as usize..][..ty.bytes() as usize];
        // SAFETY: `bytes` has the size that is read.
        unsafe { read(bytes.as_ptr(), bytes.len()) & ty.mask() }
    }

    pub fn declare(&self, wave: &mut Wave, array: ResourceId) {
        if let Region { start: Start::Local(offset), bytes, .. } = self.regions[array.index()] {
            for_lanes!(lane in wave.active => {
                wave.locals[lane * self.local_bytes + offset..][..bytes as usize].fill(POISON)
            });
        }
    }
}

/// A cell for each lane, and what to store there or combine it with.
pub(super) struct Request<'a> {
    pub resource: ResourceId,
    pub ty: Type,
    pub indices: &'a Lanes,
    pub operand: Option<&'a Lanes>,
}

impl Machine<'_> {
    /// Runs a load, store or atomic op.
    pub(super) fn access(&mut self, wave: &mut Wave, shared: &mut [u8], inst: &Inst) -> Result<(), Error> {
        let single = inst.op.as_store().map(|(_, value)| value).or_else(|| Some(inst.op.atomic_parts()?.1.1));
        let operands = match &inst.op {
            Op::StoreWide(_, values) => values,
            Op::AtomicStore(_, value) | Op::AtomicCompareExchange { new: value, .. } => {
                slice::from_ref(value)
            }
            _ => single.as_slice(),
        };
        let width = operands.len().max(inst.results.len());
        for part in 0..width {
            let found = self.access_scalar(wave, shared, inst, operands.get(part).copied(), part, width)?;
            if let Some(result) = inst.results.get(part) {
                wave.values[result.index()] = found;
            }
        }
        self.report_values(wave, inst, &inst.results);
        Ok(())
    }

    /// Accesses one of the op's `width` scalars, lane by lane, and gives what each lane found.
    fn access_scalar(
        &mut self,
        wave: &mut Wave,
        shared: &mut [u8],
        inst: &Inst,
        operand: Option<Value>,
        part: usize,
        width: usize,
    ) -> Result<Lanes, Error> {
        let address = inst.op.address().expect("every other op accesses memory");
        let ty = self.kernel.ty(operand.unwrap_or_else(|| inst.result()));
        let mut indices = *wave.lanes(address.index);
        if width > 1 {
            for_lanes!(lane in wave.active => {
                if !indices[lane].is_multiple_of(width as u64) {
                    return Err(self.invalid(wave.work_item(lane), inst, "a wide access is not aligned"));
                }
                indices[lane] += part as u64;
            });
        }
        let operand = operand.map(|value| *wave.lanes(value));
        let request =
            Request { resource: address.resource, ty, indices: &indices, operand: operand.as_ref() };
        self.access_cells(wave, shared, inst, request)
    }

    /// Accesses a cell for each active lane, and gives what each found.
    pub(super) fn access_cells(
        &mut self,
        wave: &mut Wave,
        shared: &mut [u8],
        inst: &Inst,
        Request { resource, ty, indices, operand }: Request,
    ) -> Result<Lanes, Error> {
        let region = self.memory.regions[resource.index()];
        let (start, lane_stride) = match region.start {
            Start::Host(start) => (start, 0),
            Start::Shared(offset) => (shared[offset..].as_mut_ptr(), 0),
            Start::Local(offset) => (wave.locals[offset..].as_mut_ptr(), self.memory.local_bytes),
        };
        let (size, scalars) = (ty.bytes() as usize, region.bytes / u64::from(ty.bytes()));
        let expected = if let Op::AtomicCompareExchange { expected, .. } = inst.op {
            Some(wave.lanes(expected))
        } else {
            None
        };
        let operator = inst.op.atomic_parts().and_then(|(op, _)| op.combine());

        let (mut before, mut after, mut wrote) = ([0; _], [0; _], 0);
        for_lanes!(lane in wave.active => {
            let index = indices[lane];
            if index >= scalars {
                let name = &self.kernel.resource(resource).name;
                let rule = format!("no check guards the access to `{name}`: it has {scalars} scalars, the index is {index}");
                return Err(self.invalid(wave.work_item(lane), inst, &rule));
            }
            let cell = start.wrapping_add(lane * lane_stride + index as usize * size);
            // SAFETY: the cell is inside its region, and whoever made the machine vouched for the buffers.
            let old = unsafe { read(cell, size) };
            before[lane] = old;
            let Some(operand) = operand else { continue };
            if matches!(expected, Some(expected) if expected[lane] != old) {
                continue;
            }
            after[lane] = match operator {
                Some(operator) => combine(operator, ty, old, operand[lane]),
                None => operand[lane],
            };
            // SAFETY: as above, and a verified kernel writes only to writable resources.
            unsafe { write(cell, size, after[lane]) };
            wrote |= 1 << lane;
            self.changes += (after[lane] != old) as u64;
        });

        if let Some(observer) = &mut self.settings.observer {
            let access = Access {
                inst,
                resource,
                resource_bytes: region.bytes,
                ty,
                atomic: inst.op.as_atomic(),
                wrote,
                indices,
                before: &before,
                after: &after,
            };
            if observer.accessed(wave, &access).is_break() {
                return Err(Error::Stopped);
            }
        }
        Ok(before)
    }
}

/// # Safety
/// `cell` is valid for reading `size` bytes, which is the size of a scalar.
#[inline(always)]
unsafe fn read(cell: *const u8, size: usize) -> u64 {
    // SAFETY: the caller's promise; byte arrays need no alignment.
    unsafe {
        match size {
            1 => *cell as u64,
            2 => u16::from_le_bytes(*cell.cast()) as u64,
            4 => u32::from_le_bytes(*cell.cast()) as u64,
            _ => u64::from_le_bytes(*cell.cast()),
        }
    }
}

/// # Safety
/// `cell` is valid for writing `size` bytes, which is the size of a scalar.
#[inline(always)]
unsafe fn write(cell: *mut u8, size: usize, bits: u64) {
    // SAFETY: the caller's promise; byte arrays need no alignment.
    unsafe {
        match size {
            1 => *cell = bits as u8,
            2 => *cell.cast() = (bits as u16).to_le_bytes(),
            4 => *cell.cast() = (bits as u32).to_le_bytes(),
            _ => *cell.cast() = bits.to_le_bytes(),
        }
    }
}
