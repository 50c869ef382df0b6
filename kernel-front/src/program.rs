//! The items that one kernel is compiled from, and all that has been worked out about them.

use std::rc::Rc;

use proc_macro2::TokenStream;
use rustc_hash::FxHashMap;
use syn::{Attribute, Generics, Ident, ImplItem, Item, UseTree};

use crate::infer::{Assumption, Discriminants};
use crate::lower::Layout;
use crate::syntax::name_of;
use crate::syntax::scope::Doubt;
use crate::tree::{Function, Instance};
use crate::types::{Head, Ty, Types};
use crate::{Diagnostic, library};

/// One `#[device]` item or module, or a kernel.
#[derive(Clone)]
pub struct Unit {
    /// What other units call it.
    pub id: String,
    /// Its tokens, which are parsed only if they are needed.
    pub tokens: TokenStream,
    /// Whether it is a module. The `impl`s in one apply without being named.
    pub is_module: bool,
    /// What the paths in it lead to.
    pub links: Vec<Link>,
}

/// The item that a path leads to.
#[derive(Clone)]
pub struct Link {
    /// The path, as a [`Dependency`](crate::syntax::Dependency) spells it.
    pub key: String,
    /// The id of the item's unit.
    pub unit: String,
    /// The item's name there.
    pub member: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DefId(u32);

/// A named item, or a member of an `impl`.
pub struct Def {
    pub id: DefId,
    pub name: String,
    /// `None` in the library.
    pub unit: Option<usize>,
    pub owner: Option<Rc<Impl>>,
    pub item: Item,
}

/// The head of an `impl`.
pub struct Impl {
    pub generics: Generics,
    pub self_ty: syn::Type,
    pub trait_path: Option<syn::Path>,
    /// The associated types.
    pub types: Vec<(String, syn::Type)>,
}

/// The units of one compilation, and the caches of all its stages.
pub struct Program {
    pub(crate) types: Types,
    pub(crate) errors: Vec<Diagnostic>,
    /// Each instance that was checked; `None` if it was refused.
    pub(crate) functions: FxHashMap<Instance, Option<Rc<Function>>>,
    /// The bytes of each constant; `None` if it was refused or is being evaluated.
    pub(crate) constants: FxHashMap<Instance, Option<Rc<[u8]>>>,
    pub(crate) layouts: FxHashMap<Ty, Rc<Layout>>,
    pub(crate) fields: FxHashMap<Ty, Rc<[(String, Ty)]>>,
    pub(crate) discriminants: FxHashMap<DefId, Rc<Discriminants>>,
    /// What was inferred for nodes of the syntax tree, by their addresses, for rustc to confirm.
    pub(crate) assumptions: FxHashMap<usize, Assumption>,
    /// The variables that only hygiene tells apart, by unit, for rustc to confirm.
    pub(crate) doubts: Vec<(usize, Doubt)>,
    /// How many expressions, types and constants the compiler is in the middle of.
    pub(crate) depth: usize,
    units: Vec<Unit>,
    unit_ids: FxHashMap<String, usize>,
    /// The defs of each unit that is parsed.
    loaded: Vec<Option<Vec<DefId>>>,
    defs: Vec<Rc<Def>>,
    named: FxHashMap<(Option<usize>, String), DefId>,
    associated: FxHashMap<String, Vec<DefId>>,
}

impl Program {
    /// Parses the modules among `units`; the others wait until they are named.
    pub fn new(units: Vec<Unit>) -> Program {
        let mut program = Program {
            types: Types::new(),
            errors: Vec::new(),
            functions: FxHashMap::default(),
            constants: FxHashMap::default(),
            layouts: FxHashMap::default(),
            fields: FxHashMap::default(),
            discriminants: FxHashMap::default(),
            assumptions: FxHashMap::default(),
            doubts: Vec::new(),
            depth: 0,
            unit_ids: units.iter().enumerate().map(|(index, unit)| (unit.id.clone(), index)).collect(),
            loaded: vec![None; units.len()],
            units,
            defs: Vec::new(),
            named: FxHashMap::default(),
            associated: FxHashMap::default(),
        };
        for unit in 0..program.units.len() {
            if program.units[unit].is_module {
                program.defs_of(unit);
            }
        }
        program
    }

    pub(crate) fn def(&self, id: DefId) -> Rc<Def> {
        self.defs[id.0 as usize].clone()
    }

    /// All that a unit defines.
    pub(crate) fn defs_of(&mut self, unit: usize) -> Vec<DefId> {
        if self.loaded[unit].is_none() {
            let first = self.defs.len() as u32;
            match syn::parse2(self.units[unit].tokens.clone()) {
                Ok(Item::Mod(module)) => {
                    module
                        .content
                        .into_iter()
                        .flat_map(|(_, items)| items)
                        .for_each(|item| self.load(unit, item));
                }
                Ok(item) => self.load(unit, item),
                Err(error) => self.errors.push(Diagnostic::mistake(error.span(), error.to_string())),
            }
            self.loaded[unit] = Some((first..self.defs.len() as u32).map(DefId).collect());
        }
        self.loaded[unit].clone().unwrap_or_default()
    }

    fn load(&mut self, unit: usize, item: Item) {
        if let Some(name) = item_name(&item).map(name_of) {
            let id = self.define(name.clone(), Some(unit), None, item);
            self.named.insert((Some(unit), name), id);
        } else if let Item::Impl(block) = item
            && is_for_kernels(&block)
        {
            let types = block.items.iter().filter_map(|item| match item {
                ImplItem::Type(alias) => Some((name_of(&alias.ident), alias.ty.clone())),
                _ => None,
            });
            let (types, trait_path) = (types.collect(), block.trait_.map(|(path, _)| path));
            let owner =
                Rc::new(Impl { generics: block.generics, self_ty: *block.self_ty, trait_path, types });
            for item in block.items.into_iter().filter_map(free_item) {
                let name = item_name(&item).map(name_of).unwrap_or_default();
                let id = self.define(name.clone(), Some(unit), Some(owner.clone()), item);
                self.associated.entry(name).or_default().push(id);
            }
        }
    }

    fn define(&mut self, name: String, unit: Option<usize>, owner: Option<Rc<Impl>>, item: Item) -> DefId {
        let id = DefId(self.defs.len() as u32);
        self.defs.push(Rc::new(Def { id, name, unit, owner, item }));
        id
    }

    /// The entry `name` of the library.
    pub(crate) fn builtin(&mut self, name: &str) -> Option<DefId> {
        let key = (None, name.to_string());
        if let Some(&id) = self.named.get(&key) {
            return Some(id);
        }
        let item = syn::parse_str(library::entry(name)?).expect("the library is valid Rust");
        let id = self.define(name.into(), None, None, item);
        self.named.insert(key, id);
        Some(id)
    }

    /// The library's type `name`.
    pub(crate) fn builtin_type(&mut self, name: &str, arguments: &[Ty]) -> Ty {
        self.builtin(name).map_or(Ty::ERROR, |def| self.types.make(Head::Named(def), arguments))
    }

    /// The name of `ty` if it is one of the library's types, and else nothing.
    pub(crate) fn builtin_name(&self, ty: Ty) -> &str {
        match self.types.head(ty) {
            Head::Named(id) if self.defs[id.0 as usize].unit.is_none() => &self.defs[id.0 as usize].name,
            _ => "",
        }
    }

    /// Which of the two public names the library's `Tile` has with the arguments of `ty`.
    pub(crate) fn tile_name(&self, ty: Ty) -> &'static str {
        let is_wide = self.types.arguments(ty).last().and_then(|&wide| self.types.constant(wide));
        if is_wide == Some(1) { "workgroup::Tile" } else { "wave::Tile" }
    }

    /// What the path `key` means in a unit.
    pub(crate) fn lookup(&mut self, unit: Option<usize>, key: &str) -> Option<DefId> {
        let Some(unit) = unit else { return self.builtin(key) };
        let own = (Some(unit), key.strip_prefix("self::").unwrap_or(key).to_string());
        if let Some(&id) = self.named.get(&own) {
            return Some(id);
        }
        let link = self.units[unit].links.iter().find(|link| link.key == key)?;
        let (target, member) = (*self.unit_ids.get(&link.unit)?, link.member.clone());
        self.defs_of(target);
        let id = *self.named.get(&(Some(target), member))?;
        self.named.insert(own, id);
        Some(id)
    }

    /// The members called `name` of all `impl`s, whatever type they are for.
    pub(crate) fn associated(&self, name: &str) -> Vec<DefId> {
        self.associated.get(name).cloned().unwrap_or_default()
    }

    /// `ty` as Rust writes it.
    pub(crate) fn show(&self, ty: Ty) -> String {
        let arguments: Vec<String> = self.types.arguments(ty).iter().map(|&inner| self.show(inner)).collect();
        match self.types.head(ty) {
            Head::Error | Head::Unknown(_) => "_".into(),
            Head::Never => "!".into(),
            Head::Scalar(scalar) => scalar.name().into(),
            Head::Const(bits) => bits.to_string(),
            Head::Tuple if arguments.len() == 1 => format!("({},)", arguments[0]),
            Head::Tuple => format!("({})", arguments.join(", ")),
            Head::Array | Head::Slice => format!("[{}]", arguments.join("; ")),
            Head::Reference => format!("&{}", arguments[0]),
            Head::Named(_) if self.builtin_name(ty) == "Tile" => {
                format!("{}<{}>", self.tile_name(ty), arguments[..3].join(", "))
            }
            Head::Named(id) if arguments.is_empty() => self.def(id).name.clone(),
            Head::Named(id) => format!("{}<{}>", self.def(id).name, arguments.join(", ")),
        }
    }
}

impl Def {
    /// The item's own generic parameters.
    pub fn generics(&self) -> &Generics {
        match &self.item {
            Item::Fn(item) => &item.sig.generics,
            Item::Const(item) => &item.generics,
            Item::Struct(item) => &item.generics,
            Item::Enum(item) => &item.generics,
            Item::Type(item) => &item.generics,
            _ => unreachable!("only named items are defined"),
        }
    }

    /// The arguments of the attributes called `name` on a struct or an enum, such as `C` and `align(16)`.
    pub fn attribute_arguments(&self, name: &str) -> Vec<syn::Meta> {
        let attributes: &[Attribute] = match &self.item {
            Item::Struct(item) => &item.attrs,
            Item::Enum(item) => &item.attrs,
            _ => &[],
        };
        let list = syn::punctuated::Punctuated::<syn::Meta, syn::Token![,]>::parse_terminated;
        let named = attributes.iter().filter(|attribute| attribute.path().is_ident(name));
        named.flat_map(|attribute| attribute.parse_args_with(list).unwrap_or_default()).collect()
    }

    pub fn derives(&self, name: &str) -> bool {
        let is_it = |meta: &syn::Meta| meta.path().segments.last().is_some_and(|last| last.ident == name);
        self.attribute_arguments("derive").iter().any(is_it)
    }
}

/// The name of an item that kernels can use.
pub fn item_name(item: &Item) -> Option<&Ident> {
    match item {
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Const(item) if item.ident != "_" => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        _ => None,
    }
}

/// The names that an item brings into a block.
pub fn nested_names(item: &Item) -> Vec<&Ident> {
    match item {
        Item::Use(import) => imports(&import.tree).into_iter().map(|(_, name)| name).collect(),
        Item::Static(item) => vec![&item.ident],
        _ => item_name(item).into_iter().collect(),
    }
}

/// The last segment of each path that a `use` imports, and the name that it gets.
pub fn imports(tree: &UseTree) -> Vec<(&Ident, &Ident)> {
    match tree {
        UseTree::Path(path) => imports(&path.tree),
        UseTree::Name(name) => vec![(&name.ident, &name.ident)],
        UseTree::Rename(rename) => vec![(&rename.ident, &rename.rename)],
        UseTree::Glob(_) => Vec::new(),
        UseTree::Group(group) => group.items.iter().flat_map(imports).collect(),
    }
}

fn trait_name(block: &syn::ItemImpl) -> Option<String> {
    block.trait_.as_ref().and_then(|(path, _)| path.segments.last()).map(|last| name_of(&last.ident))
}

/// Whether kernels could call what an `impl` defines. Formatting, hashing and the like are for the host alone.
pub fn is_for_kernels(block: &syn::ItemImpl) -> bool {
    let host =
        ["Debug", "Display", "Hash", "FromStr", "Error", "Sum", "Product", "Ord", "PartialOrd", "TryFrom"];
    trait_name(block).is_none_or(|name| !host.contains(&&*name))
}

fn free_item(item: ImplItem) -> Option<Item> {
    match item {
        ImplItem::Fn(syn::ImplItemFn { attrs, vis, modifiers, sig, block }) => {
            Some(Item::Fn(syn::ItemFn { attrs, vis, modifiers, sig, block: Box::new(block) }))
        }
        ImplItem::Const(syn::ImplItemConst { ident, ty, expr, .. }) => {
            Some(syn::parse_quote!(const #ident: #ty = #expr;))
        }
        ImplItem::Type(syn::ImplItemType { ident, ty, .. }) => Some(syn::parse_quote!(type #ident = #ty;)),
        _ => None,
    }
}
