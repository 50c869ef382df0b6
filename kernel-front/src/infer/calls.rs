//! Calls of functions and methods.

use kernel_ir::Type;
use syn::punctuated::Punctuated;
use syn::{FnArg, Item, ReceiverKind, Token};

use super::Checker;
use super::paths::Named;
use crate::numbers::{self, Kind};
use crate::syntax::name_of;
use crate::tree::*;
use crate::types::{Class, Head, Scalar, Ty};
use crate::{Site, library};

type Arguments = Punctuated<syn::Expr, Token![,]>;

impl Checker<'_> {
    pub(super) fn call(&mut self, call: &syn::ExprCall, expected: Option<Ty>, site: Site) -> Expr {
        let mut callee = &*call.func;
        while let syn::Expr::Group(syn::ExprGroup { expr, .. })
        | syn::Expr::Paren(syn::ExprParen { expr, .. }) = callee
        {
            callee = expr;
        }
        let named = match callee {
            syn::Expr::Path(path) => self.named(Some(callee), path.qself.as_ref(), &path.path),
            _ => Named::Value(self.expr(callee, None)),
        };
        match named {
            Named::Functions(candidates) => self.call_one_of(candidates, None, &call.args, site),
            Named::Number(function, ty) => self.call_number(function, ty, None, &call.args, site),
            Named::Math(name) => {
                let ty = self.unknown(Class::Any, site);
                let function =
                    numbers::function(Type::F32, &name).expect("floats have each function of `math`");
                self.call_number(function, ty, None, &call.args, site)
            }
            Named::Struct(ty) => {
                self.anticipate(ty, expected);
                let params: Vec<Ty> = self.program.fields(ty).iter().map(|field| field.1).collect();
                let fields =
                    self.arguments(&params, None, &call.args, site).into_iter().enumerate().collect();
                self.node(ExprKind::Aggregate(fields, None), ty, site)
            }
            Named::Some(ty) => {
                self.anticipate(ty, expected);
                let tag = self.node(ExprKind::Bits(1), Ty::BOOL, site);
                let fields =
                    self.arguments(&[Ty::BOOL, self.program.types.inner(ty)], Some(tag), &call.args, site);
                self.node(ExprKind::Aggregate(fields.into_iter().enumerate().collect(), None), ty, site)
            }
            Named::Value(value) if self.head(value.ty) == Head::Error => self.skip_call(value, &call.args),
            Named::Value(value) => self.mistake(value.site, "this is not a function"),
        }
    }

    /// Lets a constructor's arguments be converted to what its context wants.
    pub(super) fn anticipate(&mut self, ty: Ty, expected: Option<Ty>) {
        if let Some(expected) = expected.filter(|&expected| self.program.types.could_unify(&[(ty, expected)]))
        {
            self.program.types.unify(ty, expected);
        }
    }

    /// Finds the errors in the arguments of a call that was refused. A closure is part of the same error.
    fn skip_call(&mut self, error: Expr, arguments: &Arguments) -> Expr {
        for argument in
            arguments.iter().filter(|argument| !matches!(argument, syn::Expr::Closure(_) | syn::Expr::Lit(_)))
        {
            self.expr(argument, None);
        }
        error
    }

    fn arguments(
        &mut self,
        params: &[Ty],
        receiver: Option<Expr>,
        written: &Arguments,
        site: Site,
    ) -> Vec<Expr> {
        let given = written.len() + receiver.is_some() as usize;
        if given != params.len() {
            self.mistake(site, format!("this takes {} arguments, but has {given}", params.len()));
            return Vec::new();
        }
        let mut arguments: Vec<Expr> =
            receiver.map(|receiver| self.coerce(receiver, params[0])).into_iter().collect();
        for (argument, &param) in written.iter().zip(&params[arguments.len()..]) {
            arguments.push(self.coerced(argument, param));
        }
        arguments
    }

    fn call_one_of(
        &mut self,
        mut candidates: Vec<Instance>,
        receiver: Option<Expr>,
        written: &Arguments,
        site: Site,
    ) -> Expr {
        if candidates.len() == 1 {
            let instance = candidates.remove(0);
            let (params, result) = self.program.signature(&instance);
            let arguments = self.arguments(&params, receiver, written, site);
            return self.node(ExprKind::Call(instance, arguments), result, site);
        }
        let arguments: Vec<Expr> =
            receiver.into_iter().chain(written.iter().map(|a| self.expr(a, None))).collect();
        let types: Vec<Ty> = arguments.iter().map(|argument| argument.ty).collect();
        let mut candidates = self.program.overloads(candidates, &types);
        if candidates.len() != 1 {
            return self.mistake(site, "cannot tell which `impl` this calls; write out the arguments' types");
        }
        let result = self.program.apply(&candidates[0], &types);
        self.node(ExprKind::Call(candidates.remove(0), arguments), result, site)
    }

    fn call_number(
        &mut self,
        function: &'static numbers::Function,
        ty: Ty,
        receiver: Option<Expr>,
        written: &Arguments,
        site: Site,
    ) -> Expr {
        let params: Vec<Ty> = function.params.iter().map(|&kind| self.kind_type(kind, ty)).collect();
        let arguments = self.arguments(&params, receiver, written, site);
        let result = self.kind_type(function.result, ty);
        self.node(ExprKind::Number(function, ty, arguments), result, site)
    }

    /// The type that `kind` stands for in a signature of the number type `of`.
    pub(super) fn kind_type(&mut self, kind: Kind, of: Ty) -> Ty {
        if matches!(kind, Kind::Unsigned | Kind::Signed | Kind::Bytes) {
            self.fall_back(of);
        }
        let own = self.program.types.as_scalar(of).unwrap_or(Type::I32.into());
        let (element, len) = match kind {
            Kind::Same => return of,
            Kind::Any => return self.program.types.unknown(Class::Any),
            Kind::Unsigned => return self.program.types.scalar(Scalar { ir: own.ir.unsigned(), ..own }),
            Kind::Signed => return self.program.types.scalar(Scalar { ir: own.ir.signed(), ..own }),
            Kind::Is(ty) => return self.program.types.scalar(ty),
            Kind::Option(&content) => {
                let content = self.kind_type(content, of);
                return self.program.builtin_type("Option", &[content]);
            }
            Kind::Tuple(kinds) => {
                let fields: Vec<Ty> = kinds.iter().map(|&kind| self.kind_type(kind, of)).collect();
                return self.program.types.make(Head::Tuple, &fields);
            }
            Kind::Array(element, len) => (element, len as u64),
            Kind::Bytes => (Type::U8, own.ir.bytes().into()),
        };
        let element = self.program.types.scalar(element);
        self.program.types.array(element, len)
    }

    /// Tries the receiver's type and then what it refers to, as Rust does.
    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall, site: Site) -> Expr {
        let name = name_of(&call.method);
        let mut receiver = self.expr(&call.receiver, None);
        loop {
            let (ty, head) = (receiver.ty, self.known(receiver.ty, receiver.site));
            let number = match head {
                Head::Scalar(scalar) => Some(scalar.ir),
                Head::Unknown(Class::Integer) => Some(Type::I32),
                Head::Unknown(Class::Float) => Some(Type::F64),
                _ => None,
            };
            if let Some(function) = number.and_then(|number| numbers::function(number, &name)) {
                return self.call_number(function, ty, Some(receiver), &call.args, site);
            }
            if name == "clone"
                && head == Head::Reference
                && self.head(self.program.types.inner(ty)) == Head::Reference
            {
                return self.deref(receiver);
            }
            if name == "expect" && self.program.builtin_name(ty) == "Option" {
                return self.expect(receiver, call, site);
            }
            let candidates = self.methods(ty, &name, site);
            if let Some(first) = candidates.first() {
                call.turbofish.iter().for_each(|list| self.turbofish(first, list));
                if let ("any.into", &[_, to]) = (&*self.program.def(first.def).name, &first.arguments[..]) {
                    self.conversion(ty, to, site);
                }
                if let Some(is_mutable) = self.takes_reference(first) {
                    receiver = self.borrow(receiver, is_mutable);
                }
                return self.call_one_of(candidates, Some(receiver), &call.args, site);
            }
            if head != Head::Reference {
                let error = self.missing(ty, &name, call.method.span().into());
                return self.skip_call(error, &call.args);
            }
            receiver = self.deref(receiver);
        }
    }

    fn methods(&mut self, ty: Ty, name: &str, site: Site) -> Vec<Instance> {
        let mut members = self.program.members(ty, name);
        members.retain(
            |member| matches!(&self.program.def(member.def).item, Item::Fn(f) if f.sig.receiver().is_some()),
        );
        if !members.is_empty() {
            members.iter().for_each(|member| self.program.adopt(member, ty));
            return members;
        }
        let own = self.program.builtin_name(ty).to_string();
        let owners: &[&str] = match self.head(ty) {
            Head::Error => &[],
            Head::Reference if name == "into_iter" => &["any"],
            Head::Reference => &[],
            Head::Array | Head::Slice => &["slice", "any"],
            _ if self.program.types.resolve(ty) == Ty::BOOL => &["bool", "any"],
            _ if own == "Tile" => &[self.program.tile_name(ty), "Tile", "any"],
            _ if library::is_iterator(&own) => &[&own, "iterator", "any"],
            Head::Named(def)
                if name == "clone" && own.is_empty() && !self.program.def(def).derives("Clone") =>
            {
                &[]
            }
            _ => &[&own, "any"],
        };
        let def = owners.iter().find_map(|owner| self.program.builtin(&format!("{owner}.{name}")));
        let instance = def.map(|def| self.program.fresh_instance(def));
        instance.iter().for_each(|instance| self.track(&instance.arguments, site));
        instance.into_iter().collect()
    }

    /// Whether a method borrows its receiver, and if so whether mutably.
    fn takes_reference(&self, method: &Instance) -> Option<bool> {
        let def = self.program.def(method.def);
        let Item::Fn(item) = &def.item else { return None };
        let ty = match item.sig.inputs.first()? {
            FnArg::Typed(typed) => &typed.ty,
            FnArg::Receiver(receiver) => match &receiver.kind {
                ReceiverKind::Reference(_, _, mutability) => return Some(mutability.is_some()),
                ReceiverKind::Typed(_, ty) => ty,
                _ => return None,
            },
        };
        let syn::Type::Reference(reference) = &**ty else { return None };
        Some(reference.mutability.is_some() || def.unit.is_none() && def.name.ends_with("_mut"))
    }

    /// `base[range]`, which the library's `index` of that kind of range does.
    pub(super) fn slice(&mut self, base: Expr, range: Expr, site: Site) -> Expr {
        let element = self.program.types.inner(base.ty);
        let instance = self.builtin(&format!("{}.index", self.program.builtin_name(range.ty)), vec![element]);
        let (params, result) = self.program.signature(&instance);
        let is_mutable = !matches!(base.root().kind, ExprKind::Constant(_));
        let base = self.borrow(base, is_mutable);
        let arguments = vec![self.coerce(base, params[0]), self.coerce(range, params[1])];
        let call = self.node(ExprKind::Call(instance, arguments), result, site);
        self.deref(call)
    }
}
