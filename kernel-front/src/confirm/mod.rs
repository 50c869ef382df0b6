//! Makes rustc confirm what the front end assumed, so that a disagreement is a compile error and never a wrong
//! result.
//!
//! The front end goes by spelling and infers types itself. So each function gets a [`copy`] that is never
//! called, which asks for the types and callees that were assumed, and the [`items`] that a unit names are
//! compared with those that were linked.

mod copy;
mod items;

use kernel_ir::Type;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{GenericParam, Item, ItemFn, Path, parse_quote};

use crate::program::{Def, Program};
use crate::syntax::scope::Doubt;
use crate::tree::Instance;
use crate::types::{Head, Ty};

/// A `#[device]` function as the host gets it.
///
/// A plain function can shadow it and leave its macro visible. So it gets a lifetime parameter, which callers
/// never notice but the copy of a caller can ask for.
pub fn marked(function: &ItemFn) -> TokenStream {
    let mut function = function.clone();
    if is_marked(&function) {
        function.sig.generics.params.insert(0, parse_quote!(#[cfg(not(doc))] 'device: 'device));
    }
    function.into_token_stream()
}

/// Whether the mark is the only lifetime that a caller can give: any others occur in parameters alone.
fn is_marked(function: &ItemFn) -> bool {
    let generics = &function.sig.generics;
    let count = |tokens: TokenStream| tokens.to_string().matches('\'').count();
    generics.lifetimes().next().is_none() || {
        let (inputs, where_clause) =
            (function.sig.inputs.to_token_stream().to_string(), &generics.where_clause);
        count(quote!(#generics #where_clause)) == generics.lifetimes().count()
            && generics.lifetimes().all(|param| {
                inputs.split([' ', ',', '>']).any(|word| word.ends_with(&param.lifetime.to_string()))
            })
    }
}

impl Program {
    /// Infers the functions of a unit, the generic ones for one likely instance. Their errors are left for the
    /// kernels that call them, since a module may also hold functions for the host alone.
    pub fn check_helpers(&mut self, unit: usize) {
        for id in self.defs_of(unit) {
            let def = self.def(id);
            if matches!(def.item, Item::Fn(_)) {
                let arguments = self.example_arguments(&def);
                self.function(&Instance { def: id, arguments });
            }
        }
    }

    fn example_arguments(&mut self, def: &Def) -> Vec<Ty> {
        let all = def.owner.iter().map(|owner| &owner.generics).chain([def.generics()]);
        let params = all.flat_map(|generics| generics.params.iter().map(move |param| (param, generics)));
        let example = |(param, generics): (&GenericParam, &syn::Generics)| match param {
            GenericParam::Lifetime(_) => None,
            GenericParam::Const(_) => Some(self.types.make(Head::Const(1), &[])),
            GenericParam::Type(param) => {
                let clauses = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
                let own = clauses
                    .map(|clause| clause.to_token_stream().to_string())
                    .filter(|clause| clause.starts_with(&format!("{} ", param.ident)));
                let is_float = own
                    .chain([param.bounds.to_token_stream().to_string()])
                    .any(|bounds| bounds.contains("Float"));
                Some(self.types.scalar(if is_float { Type::F32 } else { Type::U32 }))
            }
        };
        params.filter_map(example).collect()
    }

    /// An item that compiles only if rustc agrees about `unit`, whose dependencies have these keys and `paths`.
    pub fn confirmation(&mut self, unit: usize, paths: &[(String, Path)], runtime: &Path) -> TokenStream {
        let private = quote!(#runtime::__private);
        let mut checks = TokenStream::new();
        let sound = self
            .functions
            .iter()
            .filter(|(_, function)| function.is_some())
            .map(|(instance, _)| instance.def);
        let sound: rustc_hash::FxHashSet<_> = sound.collect();
        for id in self.defs_of(unit).into_iter().filter(|id| sound.contains(id)) {
            checks.extend(self.copy(&self.def(id), runtime));
        }
        for (_, Doubt { bindings, chosen, usage }) in self.doubts.iter().filter(|doubt| doubt.0 == unit) {
            let numbers = 0..bindings.len();
            checks.extend(quote!({ #(let #bindings = #private::Binding::<#numbers>;)* let #private::Binding::<#chosen> = #usage; }));
        }
        for (key, path) in paths {
            checks.extend(self.item_check(unit, key, path, &private));
        }
        if checks.is_empty() {
            return checks;
        }
        // An editor leaves this to rustc: its time to infer the copies grows faster than their size.
        quote! {
            #[allow(warnings, unused, late_bound_lifetime_arguments, overflowing_literals)]
            #[allow(unused_qualifications, elided_lifetimes_in_paths, trivial_numeric_casts, let_underscore_drop)]
            #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
            #[allow(unexpected_cfgs)]
            const _: () = {
                #[cfg(not(rust_analyzer))]
                const _: () = { #checks };
            };
        }
    }
}
