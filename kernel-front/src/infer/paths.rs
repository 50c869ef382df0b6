//! What a path in an expression or a pattern names.

use kernel_ir::Type;
use syn::{Item, PathSegment};

use super::{Assumption, Checker};
use crate::numbers::{self, Kind};
use crate::syntax::name_of;
use crate::syntax::paths::{self, Root};
use crate::syntax::sites::path_site;
use crate::tree::*;
use crate::types::{Class, Head, Scalar, Ty};
use crate::{Site, library};

/// What a path names.
pub enum Named {
    Value(Expr),
    /// A function; several if traits overload it.
    Functions(Vec<Instance>),
    /// A function of a number type.
    Number(&'static numbers::Function, Ty),
    /// A function of `math::`, whose first argument gives the type.
    Math(String),
    /// A struct, as its own constructor.
    Struct(Ty),
    Some(Ty),
}

impl Checker<'_> {
    /// A path that is not called.
    pub(super) fn value_path(&mut self, node: Option<&syn::Expr>, path: &syn::ExprPath) -> Expr {
        let site = path_site(&path.path);
        match self.named(node, path.qself.as_ref(), &path.path) {
            Named::Value(value) => value,
            Named::Struct(ty) if self.program.fields(ty).is_empty() => {
                self.node(ExprKind::Aggregate(Vec::new(), None), ty, site)
            }
            _ => self.refuse(
                site,
                "a function can only be called in a kernel, not used as a value",
                "call it here, or pass a `#[device]` enum and `match` on it",
            ),
        }
    }

    pub(super) fn named(
        &mut self,
        node: Option<&syn::Expr>,
        qself: Option<&syn::QSelf>,
        path: &syn::Path,
    ) -> Named {
        let (site, env) = (path_site(path), self.env);
        let Some(last) = path.segments.last() else {
            return Named::Value(self.mistake(site, "an empty path"));
        };
        if let Some(qself) = qself {
            let ty = self.program.written_type(&qself.ty, env);
            return self.associated(ty, last, site);
        }
        if let Some((&variable, doubt)) = path.get_ident().and_then(|name| self.variables.find(name)) {
            self.program.doubts.extend(env.unit.zip(doubt));
            return Named::Value(self.read(variable, site));
        }
        let names = paths::names(path);
        let generic = env.generic(&names[0]);
        if let Some((ty, argument)) = generic.and_then(|generic| generic.const_ty.zip(Some(generic.argument)))
        {
            let kind = if let Head::Const(bits) = self.head(argument) {
                ExprKind::Bits(bits)
            } else {
                ExprKind::Error
            };
            return Named::Value(self.node(kind, ty, site));
        }
        if generic.is_none() && names[0] != "Self" {
            let (root, taken) = paths::root(&names);
            if taken == names.len() {
                return self.free(node, path, &root, &names);
            }
        }
        let (ty, taken) = self.program.type_prefix(path, env, false);
        self.track(&self.program.types.arguments(ty), site);
        match names.len() - taken {
            _ if ty == Ty::ERROR => Named::Value(self.node(ExprKind::Error, ty, site)),
            0 => Named::Struct(ty),
            1 => self.associated(ty, last, site),
            _ => Named::Value(self.refuse(site, "a kernel cannot follow this path", "name the type itself")),
        }
    }

    /// Notes generic arguments that have yet to be inferred.
    pub(super) fn track(&mut self, arguments: &[Ty], site: Site) {
        self.unknowns.extend(arguments.iter().map(|&ty| (ty, site)));
    }

    /// A path that does not go through a type.
    fn free(&mut self, node: Option<&syn::Expr>, path: &syn::Path, root: &Root, names: &[String]) -> Named {
        let (site, name) = (path_site(path), &names[names.len() - 1]);
        let assume = |checker: &mut Self, assumption| {
            node.into_iter().for_each(|node| checker.assume(node, Assumption::clone(&assumption)))
        };
        match root {
            Root::Some => return Named::Some(self.option_path(path)),
            Root::None => {
                let (ty, tag) = (self.option_path(path), self.node(ExprKind::Bits(0), Ty::BOOL, site));
                return Named::Value(self.node(ExprKind::Aggregate(vec![(0, tag)], None), ty, site));
            }
            Root::FloatConstant(ty) => {
                return Named::Value(match numbers::float_constant(*ty, name) {
                    Some(constant) => self.number_constant(constant, Scalar::from(*ty), site),
                    None => self.mistake(site, format!("there is no constant `{name}`")),
                });
            }
            Root::Math => {
                assume(self, Assumption::Runtime(format!("math::{name}")));
                return Named::Math(name.clone());
            }
            Root::Fast => {
                assume(self, Assumption::Runtime(format!("fast::{name}")));
                let function = numbers::fast(name).expect("the root is `Fast` only for these");
                return Named::Number(function, self.program.types.scalar(Type::F32));
            }
            Root::Library(name) if library::runtime(name).is_some() => {
                assume(self, Assumption::Runtime(name.clone()))
            }
            _ => {}
        }
        let Some(def) = self.program.resolve(path, root, names, self.env) else {
            return Named::Value(self.node(ExprKind::Error, Ty::ERROR, site));
        };
        let arguments = self.program.generic_arguments(def, &path.segments[names.len() - 1], self.env, false);
        self.track(&arguments, site);
        let instance = Instance { def, arguments };
        match self.program.def(def).item {
            Item::Fn(_) => {
                if *root == Root::Item {
                    assume(self, Assumption::Helper(def));
                }
                Named::Functions(vec![instance])
            }
            Item::Const(_) => Named::Value(self.constant(instance, site)),
            _ => Named::Struct(self.program.named_type(&instance)),
        }
    }

    /// The type of `Some` or `None`, which may be given as in `None::<u32>`.
    fn option_path(&mut self, path: &syn::Path) -> Ty {
        let option = self.program.builtin("Option").expect("the library has it");
        let segment = path.segments.iter().find(|s| !s.arguments.is_none()).unwrap_or(&path.segments[0]);
        let arguments = self.program.generic_arguments(option, segment, self.env, false);
        self.track(&arguments, path_site(path));
        self.program.types.make(Head::Named(option), &arguments)
    }

    fn constant(&mut self, instance: Instance, site: Site) -> Expr {
        let (_, ty) = self.program.signature(&instance);
        self.node(ExprKind::Constant(instance), ty, site)
    }

    fn number_constant(&mut self, (kind, bits): (Kind, u64), of: Scalar, site: Site) -> Expr {
        let of = self.program.types.scalar(of);
        let ty = self.kind_type(kind, of);
        self.node(ExprKind::Bits(bits), ty, site)
    }

    /// `Type::member`.
    fn associated(&mut self, ty: Ty, member: &PathSegment, site: Site) -> Named {
        let name = name_of(&member.ident);
        let variants = self.program.discriminants(ty);
        if let Some(&(_, tag)) =
            variants.iter().flat_map(|all| &all.variants).find(|(variant, _)| *variant == name)
        {
            return Named::Value(self.node(ExprKind::Bits(tag), ty, site));
        }
        if let Some(scalar) = self.program.types.as_scalar(ty) {
            if let Some(constant) = numbers::constant(scalar.ir, &name) {
                return Named::Value(self.number_constant(constant, scalar, site));
            }
            if let Some(function) = numbers::function(scalar.ir, &name) {
                return Named::Number(function, ty);
            }
        }
        let mut members = self.program.members(ty, &name);
        if let Some(def) = self.program.builtin(&format!("{}::{name}", self.program.builtin_name(ty))) {
            let instance = self.program.fresh_instance(def);
            for (&own, &outer) in instance.arguments.iter().zip(&*self.program.types.arguments(ty)) {
                self.program.types.unify(own, outer);
            }
            self.track(&instance.arguments, site);
            members.push(instance);
        }
        for instance in &mut members {
            self.program.adopt(instance, ty);
            if let syn::PathArguments::AngleBracketed(list) = &member.arguments {
                self.turbofish(instance, list);
            }
        }
        match members.first().map(|first| self.program.def(first.def)).as_deref().map(|def| &def.item) {
            Some(Item::Const(_)) => Named::Value(self.constant(members.swap_remove(0), site)),
            Some(Item::Fn(_)) => Named::Functions(members),
            _ if name == "default" => Named::Functions(vec![self.builtin("Default::default", vec![ty])]),
            _ => Named::Value(self.missing(ty, &name, member.ident.span().into())),
        }
    }

    pub(super) fn builtin(&mut self, name: &str, arguments: Vec<Ty>) -> Instance {
        Instance { def: self.program.builtin(name).expect("the library has it"), arguments }
    }

    /// Applies the generic arguments written after a member's name.
    pub(super) fn turbofish(&mut self, member: &Instance, list: &syn::AngleBracketedGenericArguments) {
        // The library has no `impl`s, so there a member's parameters follow its type's.
        let (def, blank) = (self.program.def(member.def), syn::parse_quote!(_));
        let outer =
            if def.unit.is_none() { member.arguments.len().saturating_sub(list.args.len()) } else { 0 };
        let listed = std::iter::repeat_n(&blank, outer).chain(&list.args);
        let written = self.program.listed_arguments(member.def, listed, self.env, false);
        for (&argument, written) in member.arguments.iter().rev().zip(written.into_iter().rev()) {
            self.program.types.unify(argument, written);
        }
    }

    /// Reports that `ty` has no method or associated item `name` that a kernel can use.
    pub(super) fn missing(&mut self, ty: Ty, name: &str, site: Site) -> Expr {
        let shown = self.program.show(ty);
        let is_number_method =
            [Type::F32, Type::I32, Type::U32].iter().any(|&ty| numbers::function(ty, name).is_some());
        let help = match self.head(ty) {
            Head::Error => return self.node(ExprKind::Error, Ty::ERROR, site),
            Head::Scalar(_) | Head::Unknown(Class::Integer | Class::Float) if is_number_method => {
                return self.mistake(site, format!("`{shown}` has no `{name}`"));
            }
            Head::Named(def) if self.program.def(def).unit.is_some() => {
                "define it in an `impl` inside the `#[device] mod` that holds the type"
            }
            _ if library::is_iterator(self.program.builtin_name(ty)) => "write a `for` loop",
            _ if self.program.builtin_name(ty) == "Option" => "write a `match` or an `if let`",
            Head::Array | Head::Slice => "write a `for` loop over the elements",
            _ => "write it as a `#[device] fn`; docs/language.md lists what is built in",
        };
        self.refuse(site, format!("`{name}` of `{shown}` cannot be used in a kernel"), help)
    }
}
