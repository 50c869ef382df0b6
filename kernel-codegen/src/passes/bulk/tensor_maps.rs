//! Boxes that Hopper's copy engine moves, and what that asks of the host.

use kernel_ir::BinaryOp::{Add, CmpEq, CmpLe, Max, Min, Mul};
use kernel_ir::plan::{Precondition, TensorAxis, TensorMap, Term};
use kernel_ir::{
    Address, Backing, Builder, Bulk, BulkKind, Kernel, Level, Native, Op, PtxTarget, Type, Value,
};

use super::copies::{Transfer, parity};
use super::window::{Window, all};
use super::{Lowering, barrier, native};

/// What addresses, strides and a box's rows are multiples of, in bytes; and a box's place in shared memory.
const GRAIN: u32 = 16;
const SHARED_GRAIN: u32 = 128;
const LONGEST_BOX: u32 = 256;
/// An origin is an `i32`. It is clamped to this, which is then past the end of any axis.
const LONGEST_AXIS: i32 = 1 << 30;
const LONGEST_STRIDE_BYTES: i64 = (1 << 40) - 1;
/// The descriptors of one launch share the 4 KiB of parameters with the argument block.
const MOST_MAPS: usize = 10;

impl Lowering {
    /// The map that could move the box of a load, a store or a push.
    pub(super) fn tensor_map(&self, kernel: &Kernel, bulk: &Bulk) -> Option<TensorMap> {
        let (shape, window) = match &bulk.kind {
            _ if !self.device.has(PtxTarget::Sm90a) => return None,
            BulkKind::LoadBox(shape) | BulkKind::StoreBox(shape) => (shape, &bulk.operands[..]),
            BulkKind::PushStage { shape, .. } if shape.bytes().is_multiple_of(SHARED_GRAIN) => {
                (shape, &bulk.operands[2..])
            }
            _ => return None,
        };
        let (&[dense, tensor], cell_bytes) = (bulk.places.first_chunk()?, shape.ty.bytes());
        let Backing::Buffer { param, .. } = kernel.resource(tensor.resource).backing else { return None };
        let term = |value: Value| match *self.fixed.get(&value)? {
            Op::KernargLoad { param, offset } => {
                Some(Term::Argument { offset: kernel.param_offset(param) as u32 + offset, ty: Type::U64 })
            }
            _ => self.bits(value).map(|bits| Term::Const(bits.into())),
        };
        let axis = |(&box_size, operands): (&u32, &[Value])| {
            Some(TensorAxis { extent: term(operands[1])?, stride: term(operands[2])?, box_size })
        };
        let mut axes: Vec<TensorAxis> =
            shape.sizes.iter().zip(window.chunks(3)).rev().map(axis).collect::<Option<_>>()?;
        let (swizzle_bytes, grain) = match self.swizzles[dense.resource.index()] {
            None => (0, SHARED_GRAIN / cell_bytes),
            Some(swizzle)
                if (cell_bytes, axes[0].box_size, shape.cells())
                    == (2, swizzle.columns, swizzle.rows * swizzle.columns) =>
            {
                axes[0].box_size = swizzle.width() / cell_bytes;
                (swizzle.width(), shape.cells())
            }
            Some(_) => return None,
        };
        let fits = self.bits(tensor.index) == Some(0)
            && self.defs.has_factor(dense.index, grain)
            && (axes[0].box_size * cell_bytes).is_multiple_of(GRAIN)
            && axes.iter().all(|axis| axis.box_size <= LONGEST_BOX);
        fits.then(|| TensorMap {
            address_offset: kernel.param_offset(param) as u32,
            cell_bytes,
            axes,
            swizzle_bytes,
        })
    }

    /// Asks the host for the map of `bulk`, and gives its number unless there are too many.
    pub(super) fn demand(&mut self, kernel: &mut Kernel, bulk: &Bulk, map: TensorMap) -> Option<u32> {
        let (maps, dense) =
            (&mut self.demands.tensor_maps, &mut kernel.resources[bulk.places[0].resource.index()]);
        dense.align = dense.align.max(SHARED_GRAIN);
        if !maps.contains(&map) && maps.len() < MOST_MAPS {
            maps.push(map.clone());
        }
        maps.iter().position(|known| *known == map).map(|number| number as u32)
    }

    pub(super) fn demanded_map(&self, kernel: &Kernel, bulk: &Bulk) -> Option<u32> {
        let map = self.tensor_map(kernel, bulk)?;
        self.demands.tensor_maps.iter().position(|known| *known == map).map(|number| number as u32)
    }

    /// Starts to load a box, and arrives at `gate`, for which one arrival completes the phase.
    pub(super) fn load_tensor(
        &self,
        b: &mut Builder,
        map: u32,
        dense: Address,
        window: &Window,
        gate: Address,
        phase: Value,
    ) {
        let parity = parity(b, phase);
        let by_engine = |b: &mut Builder| {
            as_leader(b, |b| {
                native(b, Native::ExpectBytes(window.shape().bytes()), &[gate], &[parity], &[]);
                for (place, origin) in self.panels(b, map, dense, window) {
                    native(b, Native::LoadTensor(map), &[place, gate, window.place], &origin, &[]);
                }
            })
        };
        let by_cells = |b: &mut Builder| {
            self.copy_by(b, dense, window, Transfer::Load, 1);
            barrier(b, Level::Workgroup);
            as_leader(b, |b| _ = native(b, Native::ExpectBytes(0), &[gate], &[parity], &[]))
        };
        let is_aligned = self.starts_on_grain(b, window);
        b.if_else(is_aligned, by_engine, by_cells);
    }

    pub(super) fn store_tensor(&self, b: &mut Builder, map: u32, dense: Address, window: &Window) {
        let by_engine = |b: &mut Builder| {
            as_leader(b, |b| {
                for (place, origin) in self.panels(b, map, dense, window) {
                    native(b, Native::StoreTensor(map), &[place, window.place], &origin, &[]);
                }
            })
        };
        let by_cells = |b: &mut Builder| {
            self.copy_by(b, dense, window, Transfer::Store, 1);
            Vec::new()
        };
        // The engine stores from no negative origin, and clips rows only to whole grains.
        let line = window.axes[window.axes.len() - 1];
        let mut conditions = vec![
            self.starts_on_grain(b, window),
            self.is_multiple(b, line.extent, GRAIN / window.ty.bytes()),
        ];
        conditions.extend(window.axes.iter().map(|axis| b.binary_int(CmpLe, axis.origin, i64::MAX)));
        let suits = all(b, &conditions);
        b.if_else(suits, by_engine, by_cells);
    }

    fn starts_on_grain(&self, b: &mut Builder, window: &Window) -> Value {
        self.is_multiple(b, window.axes[window.axes.len() - 1].origin, GRAIN / window.ty.bytes())
    }

    /// The place in bytes, and the origin from the innermost axis out, of each part that the engine moves at once.
    fn panels(
        &self,
        b: &mut Builder,
        map: u32,
        dense: Address,
        window: &Window,
    ) -> Vec<(Address, Vec<Value>)> {
        let clamped = |axis: &super::window::Axis| {
            let origin = b.cast(axis.origin, Type::I64);
            let origin = b.binary_int(Max, origin, -LONGEST_AXIS);
            let origin = b.binary_int(Min, origin, LONGEST_AXIS);
            b.cast(origin, Type::I32)
        };
        let origin: Vec<Value> = window.axes.iter().rev().map(clamped).collect();
        let width = self.demands.tensor_maps[map as usize].axes[0].box_size;
        let count = window.axes[window.axes.len() - 1].size / width;
        let start = b.binary_int(Mul, dense.index, window.ty.bytes());
        let panel = |number: u32| {
            let index = b.binary_int(Add, start, number * (window.shape().bytes() / count));
            let first = b.binary_int(Add, origin[0], number * width);
            (Address { index, ..dense }, [&[first], &origin[1..]].concat())
        };
        (0..count).map(panel).collect()
    }
}

/// Has the workgroup's first work-item do `work`.
pub(super) fn as_leader(b: &mut Builder, work: impl FnOnce(&mut Builder)) -> Vec<Value> {
    let index = b.emit(Op::LocalIndex, Type::U64);
    let leads = b.binary_int(CmpEq, index, 0);
    b.when(leads, work);
    Vec::new()
}

/// Adds the limits of `cuTensorMapEncodeTiled`.
pub(super) fn require(precondition: &mut Precondition, map: &TensorMap) {
    precondition.require_multiple(Term::Argument { offset: map.address_offset, ty: Type::U64 }, GRAIN);
    let (grain, longest) = (GRAIN / map.cell_bytes, LONGEST_STRIDE_BYTES / i64::from(map.cell_bytes));
    for (number, axis) in map.axes.iter().enumerate() {
        precondition.require_within(axis.extent, 1, LONGEST_AXIS.into());
        if number == 0 {
            precondition.require_within(axis.stride, 1, 1);
        } else {
            precondition.require_within(axis.stride, grain.into(), longest.into());
            precondition.require_multiple(axis.stride, grain);
        }
    }
}
