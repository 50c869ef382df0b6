//! Where each resource lives in generated code, and the constants that the forms share.

use std::fmt::Write;

use kernel_ir::{Backing, ResourceId, Type};
use rustc_hash::FxHashMap;

use super::Emitter;
use super::writer::Text;

/// Arrays go on the stack up to this total, since LLVM can then keep them in registers.
const STACK_BYTES: u64 = 16 << 10;

/// The items that stand beside a kernel's functions.
#[derive(Default)]
pub struct Constants {
    pub text: String,
    arrays: FxHashMap<(Type, Vec<i64>), Text>,
    tables: Vec<ResourceId>,
}

impl Constants {
    /// The name of a constant array of integers, wrapped into `ty`.
    pub fn array(&mut self, ty: Type, numbers: impl IntoIterator<Item = i64>) -> Text {
        let name = format!("K{}", self.arrays.len());
        let entry =
            self.arrays.entry((ty, numbers.into_iter().collect())).or_insert_with_key(|(_, numbers)| {
                let numbers: Vec<i128> =
                    numbers.iter().map(|&number| ty.integer(ty.wrap(number.into()))).collect();
                _ = writeln!(self.text, "const {name}:[{ty};{}]={numbers:?};", numbers.len());
                name.into()
            });
        entry.clone()
    }

    fn table(&mut self, id: ResourceId, bytes: &[u8]) -> String {
        if !self.tables.contains(&id) {
            self.tables.push(id);
            _ = writeln!(
                self.text,
                "static T{}:Cells<{}>=Cells(*b\"{}\");",
                id.0,
                bytes.len(),
                bytes.escape_ascii()
            );
        }
        format!("&raw const T{} as *mut u8", id.0)
    }
}

/// Memory that generated code can address.
#[derive(Clone)]
pub struct Place {
    /// A `*mut u8`.
    pub pointer: Text,
    /// The size of an array that only this thread uses. It has a vector of padding at each end, so it can be
    /// read and blended without masks.
    pub own_bytes: Option<u64>,
    /// The size of such an array or of a constant table.
    pub fixed_bytes: Option<u64>,
    /// Whether other threads may write it meanwhile.
    pub racy: bool,
    /// The size of a buffer. Every other place is so small that its indices fit in 32 bits.
    pub buffer_bytes: Option<Text>,
}

/// What a function sets up before its first workgroup.
#[derive(Default)]
pub struct Frame {
    pub prologue: String,
    pub scratch_bytes: u64,
    /// Whether it may store past the cache.
    pub streams: bool,
    stack_bytes: u64,
    hoisted: FxHashMap<String, Text>,
    /// By resource, and for a local array by the number of work-items that it is laid out for.
    places: FxHashMap<(ResourceId, u32), Place>,
}

impl Emitter<'_> {
    /// Evaluates an expression once for all workgroups.
    pub(super) fn hoist(&mut self, expression: String) -> Text {
        let entry = self.frame.hoisted.entry(expression).or_insert_with_key(|expression| {
            let name = self.out.name();
            _ = writeln!(self.frame.prologue, "let {name}={expression};");
            name
        });
        entry.clone()
    }

    /// The scalar of Rust type `ty` at `offset` in a parameter.
    pub(super) fn argument(&mut self, param: u32, offset: usize, ty: &str) -> Text {
        self.hoist(format!("launch.argument::<{ty}>({})", self.kernel.param_offset(param) + offset))
    }

    pub(super) fn allocate(&mut self, bytes: u64, largest_cell: u32) -> Place {
        let padding = u64::from(largest_cell * self.form.width()).next_multiple_of(64);
        let total = bytes.next_multiple_of(64) + 2 * padding;
        let start = if self.frame.stack_bytes + total <= STACK_BYTES {
            self.frame.stack_bytes += total;
            let name = self.out.name();
            _ = writeln!(self.frame.prologue, "let mut {name}=Cells([0u8;{total}]);");
            format!("(&raw mut {name} as *mut u8)")
        } else {
            self.frame.scratch_bytes += total;
            format!("scratch.add({})", self.frame.scratch_bytes - total)
        };
        Place {
            pointer: self.hoist(format!("{start}.add({padding})")),
            own_bytes: Some(bytes),
            fixed_bytes: Some(bytes),
            racy: false,
            buffer_bytes: None,
        }
    }

    /// The memory of a resource; of a local array, that of `items` work-items.
    pub(super) fn place(&mut self, id: ResourceId, items: u32) -> Place {
        if let Some(place) = self.frame.places.get(&(id, items)) {
            return place.clone();
        }
        let constant =
            |pointer| Place { pointer, own_bytes: None, fixed_bytes: None, racy: false, buffer_bytes: None };
        let place = match &self.kernel.resource(id).backing {
            &Backing::Buffer { param, writable } => {
                let (address, len) = (self.argument(param, 0, "u64"), self.len(id));
                let bytes = self
                    .hoist(format!("u64::wrapping_mul({len},{})", self.kernel.resource(id).element_bytes));
                Place {
                    racy: writable,
                    buffer_bytes: Some(bytes),
                    ..constant(self.hoist(format!("{address} as usize as *mut u8")))
                }
            }
            &Backing::Shared { bytes, .. } | &Backing::Local { bytes } => {
                self.allocate(u64::from(bytes * items), self.kernel.resource(id).align)
            }
            &Backing::Argument { param } => {
                constant(self.hoist(format!("launch.argument_address({})", self.kernel.param_offset(param))))
            }
            Backing::Table(bytes) => {
                let pointer = self.constants.table(id, bytes);
                Place { fixed_bytes: Some(bytes.len() as u64), ..constant(self.hoist(pointer)) }
            }
        };
        self.frame.places.insert((id, items), place.clone());
        place
    }
}
