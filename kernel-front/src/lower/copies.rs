//! The intrinsics of tensor maps, pipelines and barrier objects, and what all bulk ops have in common.

use kernel_ir::{AddrSpace, Address, BoxShape, Bulk, BulkKind, MAX_AXES, Type, Value};

use super::Lowerer;
use super::storage::Home;
use super::value::{Leaf, Leaves, Pointer};
use crate::limits::STAGES;
use crate::types::{Head, Ty};

/// A tensor, and a position in it.
pub(super) struct Window {
    pub data: Leaf,
    /// The origin, extent and stride of each axis.
    pub axes: Vec<[Leaf; 3]>,
}

impl Window {
    /// From the leaves of a `TensorMap` and of an origin.
    pub fn new(map: &[Leaf], origin: &[Leaf]) -> Window {
        let leaf = |index: usize| map.get(index).cloned().unwrap_or(Leaf::Undefined);
        let axis = |axis: usize| [origin[axis].clone(), leaf(2 + axis), leaf(2 + origin.len() + axis)];
        Window { data: leaf(0), axes: (0..origin.len()).map(axis).collect() }
    }
}

impl Lowerer<'_> {
    /// Lowers the intrinsic `copy_name`, whose first generic argument is a box or a stage.
    pub(super) fn copy_intrinsic(&mut self, name: &str, types: &[Ty], arguments: &[Leaves]) -> Leaves {
        let depth = types.last().and_then(|&depth| self.program.types.constant(depth)).unwrap_or(1) as u32;
        let sizes = |this: &mut Self, leaves: &[Leaf]| -> Vec<Value> {
            leaves.iter().map(|leaf| this.value(leaf, Type::U64)).collect()
        };
        let kind = match name {
            "stages" => return self.stages(types[0], types[1]),
            "stage" => {
                let (stages, released) = (&arguments[0][0], sizes(self, &arguments[1]));
                let mut slot = self.bulk(BulkKind::StageSlot { depth }, &[stages], &released, &[Type::U64]);
                let stride = self.program.layout(types[0]).size;
                return vec![Leaf::Pointer(self.advanced(
                    &stages.pointer(),
                    &slot.pop().unwrap_or(Leaf::Undefined),
                    stride,
                ))];
            }
            "await_stage" => BulkKind::AwaitStage { depth },
            "release" => BulkKind::ReleaseStage,
            "arrive" => BulkKind::Arrive,
            "await" => BulkKind::Await,
            _ => return self.copy_box(name, depth, types, arguments),
        };
        let operands = sizes(self, arguments.get(1).map_or(&[], Vec::as_slice));
        self.bulk(kind, &[&arguments[0][0]], &operands, &[])
    }

    /// Shared memory for `depth` stages, of which one counts against the limit.
    fn stages(&mut self, stage: Ty, depth: Ty) -> Leaves {
        if self.loop_depth > 0 {
            let help = "make it once before the loop, and pass a reference to the helpers that need it";
            self.refuse("a pipeline or a barrier cannot be made inside a loop", help);
        }
        let depth = self.program.types.constant(depth).unwrap_or(1);
        if !(1..=STAGES).contains(&depth) {
            self.refuse(&format!("a pipeline cannot have {depth} stages"), &format!("it has 1 to {STAGES}"));
        }
        let (key, ty) = (self.key(), self.program.types.array(stage, depth.clamp(1, STAGES)));
        vec![Leaf::Pointer(Pointer::to(self.allocate(key, ty, Ok(Home::Stages))))]
    }

    fn copy_box(&mut self, name: &str, depth: u32, types: &[Ty], arguments: &[Leaves]) -> Leaves {
        let (dense, window) = (&arguments[0][0], Window::new(&arguments[1], &arguments[2]));
        let Some(shape) = self.box_shape(types[0], types[1], &window) else { return Vec::new() };
        let is_read_only = |this: &mut Self, id| {
            matches!(this.storage(id).home, Home::Buffer(_)) && this.storage(id).is_frozen
        };
        if matches!(name, "start" | "push")
            && !window.data.pointer().targets.iter().all(|&id| is_read_only(self, id))
        {
            self.refuse(
                "an asynchronous copy needs a source that the kernel cannot write",
                "copy from a `&[T]` or `&TensorMap` parameter; `map.load(..)` also reads a `&mut TensorMap`",
            );
            return Vec::new();
        }
        if !self.require_space(dense, "a box cannot be in", |space| space == AddrSpace::Group) {
            return Vec::new();
        }
        let (mut places, mut operands) = (vec![dense, &window.data], self.window_operands(&window));
        let kind = match name {
            "load" => BulkKind::LoadBox(shape),
            "store" => BulkKind::StoreBox(shape),
            "start" => {
                places.push(&arguments[3][0]);
                BulkKind::StartBox(shape)
            }
            _ => {
                let counts: Vec<Value> =
                    arguments[3].iter().map(|count| self.value(count, Type::U64)).collect();
                operands.splice(..0, counts);
                BulkKind::PushStage { depth, shape }
            }
        };
        self.bulk(kind, &places, &operands, &[])
    }

    /// The shape of the nested array `dense` as a box of `window`'s tensor, whose cells are `cell`s.
    fn box_shape(&mut self, dense: Ty, cell: Ty, window: &Window) -> Option<BoxShape> {
        let (types, axes) = (&self.program.types, window.axes.len());
        let (mut sizes, mut inner) = (Vec::new(), dense);
        while types.head(inner) == Head::Array {
            sizes.push(types.array_len(inner)?.min(u32::MAX.into()) as u32);
            inner = types.inner(inner);
        }
        let ty = types.as_scalar(cell)?.ir;
        // A slice is one line, which fills all the rows of a box. Only a map's stride is not a constant.
        if matches!(&window.axes[..], [[.., stride]] if stride.known().is_some()) {
            sizes = vec![sizes.iter().fold(1, |cells, &size| size.saturating_mul(cells))];
        }
        if sizes.contains(&0) || !(1..=axes.min(MAX_AXES)).contains(&sizes.len()) {
            let message = format!("`{}` is not a box of a tensor with {axes} axes", self.program.show(dense));
            self.refuse(
                &message,
                "a box is an array that is not empty, nested at most as deep as the tensor has axes",
            );
            return None;
        }
        sizes.splice(..0, std::iter::repeat_n(1, axes - sizes.len()));
        Some(BoxShape { ty, sizes })
    }

    pub(super) fn window_operands(&mut self, window: &Window) -> Vec<Value> {
        window.axes.iter().flatten().map(|leaf| self.value(leaf, Type::U64)).collect()
    }

    /// Whether all that `reference` may point into is in memory that passes `test`. If not, says `what` and why.
    pub(super) fn require_space(
        &mut self,
        reference: &Leaf,
        what: &str,
        test: fn(AddrSpace) -> bool,
    ) -> bool {
        let kind = |home: &Home| match home {
            Home::Cells(_) | Home::Local => {
                (AddrSpace::Private, "a local array, of which each work-item has its own")
            }
            Home::Shared | Home::Stages => (AddrSpace::Group, "shared memory"),
            Home::Buffer(_) => (AddrSpace::Global, "a buffer"),
            Home::Argument(_) | Home::Table(_) => (AddrSpace::Constant, "a constant or a plain value"),
        };
        let targets = reference.pointer().targets;
        let wrong = targets.iter().map(|&id| kind(&self.storage(id).home)).find(|&(space, _)| !test(space));
        if let Some((_, name)) = wrong {
            self.refuse(&format!("{what} {name}"), "use an array from `shared()`");
        }
        wrong.is_none()
    }

    /// Emits a bulk op on whatever the references in `places` point into.
    pub(super) fn bulk(
        &mut self,
        kind: BulkKind,
        places: &[&Leaf],
        operands: &[Value],
        results: &[Type],
    ) -> Leaves {
        let pointers: Vec<Pointer> = places.iter().map(|place| place.pointer()).collect();
        self.locate_all(&kind, &pointers, &[], &|this, places| {
            let results: Vec<Value> = results.iter().map(|&ty| this.builder.kernel.new_value(ty)).collect();
            this.ir().define(Bulk::op(kind.clone(), places, operands), results.clone());
            results.into_iter().map(Leaf::Value).collect()
        })
    }

    /// Runs `emit` on the addresses of `pointers`, of which the first have been `found`.
    fn locate_all(
        &mut self,
        kind: &BulkKind,
        pointers: &[Pointer],
        found: &[Address],
        emit: &dyn Fn(&mut Self, &[Address]) -> Leaves,
    ) -> Leaves {
        let Some(pointer) = pointers.get(found.len()) else { return emit(self, found) };
        self.dispatch(pointer, &|this, id| {
            this.move_to_memory(id);
            let address = this.address(id, pointer, kind.unit(found.len()));
            this.locate_all(kind, pointers, &[found, &[address]].concat(), emit)
        })
    }
}
