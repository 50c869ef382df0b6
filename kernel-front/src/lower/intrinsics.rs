//! The library's functions that have no body.

use kernel_ir::{Axis, BinaryOp, Factor, Level, Op, Type, WAVE_SIZE};

use super::Lowerer;
use super::storage::Home;
use super::value::{Leaf, Leaves, Pointer};
use crate::Diagnostic;
use crate::types::{Head, Ty};

impl Lowerer<'_> {
    /// Lowers a call of the intrinsic `name`, whose generic arguments are `types`.
    pub(super) fn intrinsic(&mut self, name: &str, types: &[Ty], arguments: &[Leaves]) -> Leaves {
        if let Some(name) = name.strip_prefix("atomic_") {
            return self.atomic(name, types[0], arguments);
        }
        if let Some(name) = name.strip_prefix("tile_") {
            return self.tile(name, types, arguments);
        }
        if let Some(name) = name.strip_prefix("copy_") {
            return self.copy_intrinsic(name, types, arguments);
        }
        match name {
            "Tile.reduce_rows" => return self.reduce_rows(types, arguments),
            "wave::Tile.mma" => return self.multiply(Factor::Tile, types, arguments),
            "workgroup::Tile.mma" => return self.multiply(Factor::Rows, types, arguments),
            "workgroup::Tile.mma_transposed" => return self.multiply(Factor::Columns, types, arguments),
            _ => {}
        }
        if let Some(name) = name.strip_prefix("wave::") {
            return self.collective(Level::Wave, name, types, arguments);
        }
        if let Some(name) = name.strip_prefix("workgroup::") {
            return self.collective(Level::Workgroup, name, types, arguments);
        }
        let first = arguments.first().and_then(|first| first.first()).unwrap_or(&Leaf::Undefined);
        match name {
            "barrier" => self.collective(Level::Workgroup, name, types, arguments),
            "cast" => vec![self.cast_value(first, types[1], types[0])],
            "any.into" if types[0] == types[1] => arguments[0].clone(),
            "any.into" => match self.program.conversion(types[0], types[1]) {
                Some(from) => self.call(&from, arguments.to_vec(), types[1]).unwrap_or_default(),
                None => vec![self.cast_value(first, types[0], types[1])],
            },
            "shared" => self.shared(types[0]),
            "checking" => vec![Leaf::Value(self.ir().emit(Op::Checking, Type::Bool))],
            "slice.len" => vec![arguments[0][1].clone()],
            "slice.as_flattened" | "slice.as_flattened_mut" => {
                let width = Leaf::size(self.program.types.constant(types[1]).unwrap_or(0));
                vec![first.clone(), self.size_op(BinaryOp::Mul, &arguments[0][1], &width)]
            }
            "cluster::size" => self.cluster.map(|size| Leaf::size(size.into())).to_vec(),
            "subslice" => {
                let stride = self.program.layout(types[0]).size;
                vec![
                    Leaf::Pointer(self.advanced(&first.pointer(), &arguments[1][0], stride)),
                    arguments[2][0].clone(),
                ]
            }
            "mem::size_of" => {
                if types[0] != Ty::BOOL {
                    self.errors.extend(self.program.require_element(types[0], self.site).err().map(
                        |error| Diagnostic {
                            message:
                                "in a kernel, `size_of` takes only the types that a buffer can hold".into(),
                            ..error
                        },
                    ));
                }
                vec![Leaf::size(self.program.layout(types[0]).size)]
            }
            "Default::default" => self.default(types[0]),
            "fence" => {
                let scope = self.scope(first);
                self.ir().effect(Op::Fence(scope));
                Vec::new()
            }
            _ => self.position(name),
        }
    }

    fn default(&mut self, ty: Ty) -> Leaves {
        let is_of_trait = |this: &Self, def| {
            this.program.def(def).owner.as_ref().is_some_and(|owner| owner.trait_path.is_some())
        };
        if let Some(own) = self.program.members(ty, "default").pop().filter(|own| is_of_trait(self, own.def))
        {
            self.program.adopt(&own, ty);
            return self.call(&own, Vec::new(), ty).unwrap_or_default();
        }
        self.require_derive(ty, "Default");
        let types = &self.program.types;
        let parts: Vec<Ty> = match types.head(ty) {
            Head::Scalar(scalar) => return vec![Leaf::Known(scalar.ir, 0)],
            Head::Reference => return vec![Leaf::Undefined, Leaf::size(0)],
            // Rust has no `Default` for longer arrays.
            Head::Array => vec![types.inner(ty); types.array_len(ty).unwrap_or(0).min(32) as usize],
            _ if self.program.builtin_name(ty) == "Option" => {
                return self.assemble(ty, vec![Some(vec![Leaf::FALSE]), None]);
            }
            _ => self.program.fields(ty).iter().map(|field| field.1).collect(),
        };
        if let Some(discriminants) = self.program.discriminants(ty) {
            return vec![Leaf::Known(discriminants.tag, discriminants.default)];
        }
        let parts = parts.into_iter().map(|part| Some(self.default(part))).collect();
        self.assemble(ty, parts)
    }

    pub(super) fn position(&mut self, name: &str) -> Leaves {
        let [width, height, depth] = self.builder.kernel.workgroup.map(u64::from);
        let mut read = |op| Leaf::Value(self.ir().emit(op, Type::U64));
        let mut axes = |op: fn(Axis) -> Op| Axis::ALL.map(|axis| read(op(axis))).to_vec();
        match name {
            "global_id" => axes(Op::GlobalId),
            "local_id" => axes(Op::LocalId),
            "workgroup_id" => axes(Op::WorkgroupId),
            "workgroup_count" => axes(Op::WorkgroupCount),
            "workgroup_size" => [width, height, depth].map(Leaf::size).to_vec(),
            "local_index" => vec![read(Op::LocalIndex)],
            "lane_id" => vec![read(Op::LaneId)],
            "wave_id" => vec![read(Op::WaveId)],
            "wave_size" => vec![Leaf::size(WAVE_SIZE.into())],
            "global_size" => {
                let counts = axes(Op::WorkgroupCount).into_iter().zip([width, height, depth]);
                counts.map(|(count, size)| self.size_op(BinaryOp::Mul, &count, &Leaf::size(size))).collect()
            }
            "workgroup_index" => {
                let (id, count) = (axes(Op::WorkgroupId), axes(Op::WorkgroupCount));
                let row = self.multiply_add(&id[2], &count[1], &id[1]);
                vec![self.multiply_add(&row, &count[0], &id[0])]
            }
            "global_index" => {
                let (local, group) = (read(Op::LocalIndex), self.position("workgroup_index"));
                vec![self.multiply_add(&group[0], &Leaf::size(width * height * depth), &local)]
            }
            _ => unreachable!("the library has no intrinsic `{name}`"),
        }
    }

    pub(super) fn multiply_add(&mut self, a: &Leaf, b: &Leaf, c: &Leaf) -> Leaf {
        let product = self.size_op(BinaryOp::Mul, a, b);
        self.size_op(BinaryOp::Add, &product, c)
    }

    fn shared(&mut self, ty: Ty) -> Leaves {
        if self.loop_depth > 0 {
            let help = "call it once before the loop, and pass the reference to the helpers that need it";
            self.refuse("`shared()` cannot be called inside a loop", help);
        }
        if let Err(error) = self.program.require_element(ty, self.site) {
            // rustc's check of the `Element` bound finds all but padding.
            self.errors.push(Diagnostic { is_mistake: error.notes.is_empty(), ..error });
        }
        let key = self.key();
        let id = self.allocate(key, ty, Ok(Home::Shared));
        vec![Leaf::Pointer(Pointer::to(id))]
    }

    /// An argument that has to be known at compile time.
    pub(super) fn fixed(&mut self, leaf: &Leaf, what: &str) -> Option<u64> {
        if leaf.known().is_none() {
            self.refuse(&format!("{what} must be a constant"), "write it out, or name a `#[device] const`");
        }
        leaf.known()
    }
}
