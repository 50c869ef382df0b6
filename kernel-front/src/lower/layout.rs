//! How a type is laid out: as bytes in memory, which follow `repr(C)`, and as a list of scalars outside it.

use std::rc::Rc;

use kernel_ir::Type;

use crate::program::Program;
use crate::types::{Head, Ty};
use crate::{Diagnostic, Site, limits};

/// A type with more scalars than this always lives in memory, and is copied by loops.
const MOST_SCALARS: u64 = 64;

/// Where the index of a reference lies in memory, after the number of what it points into.
pub const INDEX_OFFSET: u64 = 8;

#[derive(Default)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
    /// The size of the largest scalar in it.
    pub scalar_align: u64,
    /// The number of scalars and references in it.
    pub count: u64,
    /// Those, in order; none if the type is large.
    pub slots: Vec<Slot>,
    /// The offset and type of each field of a tuple or a struct.
    pub fields: Vec<(u64, Ty)>,
    pub has_references: bool,
    /// A tile always lives in memory, where bulk ops can name it.
    pub has_tiles: bool,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub offset: u64,
    pub content: Content,
}

#[derive(Clone, Copy)]
pub enum Content {
    Scalar(Type),
    /// A reference of this type; the length of a slice is the next slot.
    Pointer(Ty),
}

impl Layout {
    pub fn is_large(&self) -> bool {
        self.count > MOST_SCALARS || self.has_tiles
    }

    /// The number of leaves in a value. A large value is one pointer to memory of its own.
    pub fn width(&self) -> usize {
        if self.is_large() { 1 } else { self.slots.len() }
    }

    fn single(content: Content, size: u64, align: u64) -> Layout {
        let (slots, has_references) =
            (vec![Slot { offset: 0, content }], matches!(content, Content::Pointer(_)));
        Layout { size, align, scalar_align: align, count: 1, slots, has_references, ..Layout::default() }
    }

    fn scalar(ty: Type) -> Layout {
        Layout::single(Content::Scalar(ty), ty.bytes().into(), ty.bytes().into())
    }

    fn empty() -> Layout {
        Layout { align: 1, scalar_align: 1, ..Layout::default() }
    }

    /// Appends `repeat` of `part`, and gives the offset of the first.
    fn append(&mut self, part: &Layout, repeat: u64) -> u64 {
        let start = self.size.checked_next_multiple_of(part.align).unwrap_or(u64::MAX);
        self.size = start.saturating_add(part.size.saturating_mul(repeat));
        self.count = self.count.saturating_add(part.count.saturating_mul(repeat));
        self.align = self.align.max(part.align);
        self.scalar_align = self.scalar_align.max(part.scalar_align);
        self.has_references |= part.has_references;
        self.has_tiles |= part.has_tiles;
        if self.is_large() {
            self.slots.clear();
        } else if part.count > 0 {
            for base in (0..repeat).map(|index| start + index * part.size) {
                self.slots.extend(part.slots.iter().map(|slot| Slot { offset: base + slot.offset, ..*slot }));
            }
        }
        start
    }
}

impl Program {
    pub(crate) fn layout(&mut self, ty: Ty) -> Rc<Layout> {
        let ty = self.types.resolve(ty);
        if let Some(layout) = self.layouts.get(&ty) {
            return layout.clone();
        }
        // A type that holds itself finds this. rustc refuses it.
        self.layouts.insert(ty, Rc::new(Layout::empty()));
        if self.depth >= limits::RECURSION {
            self.errors.push(limits::too_deep(proc_macro2::Span::call_site()));
            return Rc::new(Layout::empty());
        }
        self.depth += 1;
        let layout = Rc::new(self.new_layout(ty));
        self.depth -= 1;
        self.layouts.insert(ty, layout.clone());
        layout
    }

    fn new_layout(&mut self, ty: Ty) -> Layout {
        if let Some(discriminants) = self.discriminants(ty) {
            return Layout::scalar(discriminants.tag);
        }
        let (inner, mut layout) = (self.types.inner(ty), Layout::empty());
        match self.types.head(ty) {
            Head::Scalar(scalar) => return Layout::scalar(scalar.ir),
            Head::Reference => {
                layout = Layout::single(Content::Pointer(ty), 2 * INDEX_OFFSET, 8);
                if self.types.head(inner) == Head::Slice {
                    layout.append(&Layout::scalar(Type::U64), 1);
                }
            }
            Head::Array => {
                layout.append(&self.layout(inner), self.types.array_len(ty).unwrap_or(0));
            }
            _ => {
                layout.has_tiles = self.builtin_name(ty) == "Tile";
                for &(_, field) in self.fields(ty).iter() {
                    let offset = layout.append(&self.layout(field), 1);
                    layout.fields.push((offset, field));
                }
                layout.align = layout.align.max(self.declared_align(ty));
                layout.size = layout.size.checked_next_multiple_of(layout.align).unwrap_or(u64::MAX);
            }
        }
        layout
    }

    fn declared_align(&self, ty: Ty) -> u64 {
        let Head::Named(def) = self.types.head(ty) else { return 1 };
        let reprs = self.def(def).attribute_arguments("repr");
        let aligns = reprs.iter().filter(|repr| repr.path().is_ident("align"));
        let bytes = |repr: &syn::Meta| {
            repr.require_list().ok()?.parse_args::<syn::LitInt>().ok()?.base10_parse().ok()
        };
        aligns.filter_map(bytes).max().unwrap_or(1)
    }

    /// Refuses a type that is no element: a number, or an array or an unpadded `#[repr(C)]` struct of elements.
    pub(crate) fn require_element(&mut self, ty: Ty, site: Site) -> Result<(), Diagnostic> {
        let shown = self.show(ty);
        let refusal = |help: &str| {
            Err(Diagnostic::new(
                site,
                format!("`{shown}` cannot be an element of a buffer or of shared memory"),
                help,
            ))
        };
        let def = match self.types.head(ty) {
            Head::Scalar(scalar) if scalar.ir == Type::Bool => return refusal("use `u8` or `u32`"),
            Head::Scalar(_) | Head::Error => return Ok(()),
            Head::Array => return self.require_element(self.types.inner(ty), site),
            Head::Named(def) if self.def(def).unit.is_some() => self.def(def),
            _ => return refusal("use a number, an array, or a `#[device] #[repr(C)]` struct"),
        };
        let syn::Item::Struct(item) = &def.item else {
            return refusal("store its discriminant as an integer");
        };
        let reprs = def.attribute_arguments("repr");
        let has = |name| reprs.iter().any(|repr| repr.path().is_ident(name));
        if has("packed") || !has("C") && !has("transparent") {
            return refusal("put `#[repr(C)]`, and no `packed`, below its `#[device]`");
        }
        let (layout, fields) = (self.layout(ty), self.fields(ty));
        for (index, &(offset, field)) in layout.fields.iter().enumerate() {
            self.require_element(field, site)?;
            let next = layout.fields.get(index + 1).map_or(layout.size, |next| next.0);
            let padding = next.saturating_sub(offset).saturating_sub(self.layout(field).size);
            if padding > 0 {
                let name = &fields[index].0;
                let message = format!(
                    "`{shown}` has {padding} byte{} of padding after `{name}`",
                    if padding == 1 { "" } else { "s" }
                );
                let mut error = Diagnostic::new(
                    site,
                    message,
                    format!("add a field `_padding: [u8; {padding}]` after `{name}`"),
                );
                error.notes.push((item.ident.span().into(), format!("`{}` is defined here", def.name)));
                return Err(error);
            }
        }
        Ok(())
    }
}
