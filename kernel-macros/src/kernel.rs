//! `#[kernel]`: a function item for the host, whose body links, compiles and embeds the kernel.

use kernel_front::syntax::{self, Options};
use kernel_front::{Diagnostic, Diagnostics, Program, combinations};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{ConstParam, GenericArgument, GenericParam, Ident, Item, ItemFn, Path, TypeParam};

use crate::link::{self, Parcel};
use crate::{embed, errors, host};

pub fn expand(arguments: TokenStream, tokens: TokenStream) -> Result<TokenStream, Diagnostics> {
    let tokens = syntax::normalise(tokens)?;
    let item: Item = syn::parse2(tokens.clone())?;
    let Item::Fn(function) = &item else {
        let help = "use `#[device]` for the other items that kernels need";
        return Err(Diagnostic::new(Span::call_site(), "`#[kernel]` goes on a function", help).into());
    };
    let options: Options = syn::parse2(arguments.clone())?;
    let runtime = crate::runtime(&options);
    let request = link::request(quote!(kernel), arguments, tokens);
    let compiled = link::gather(&syntax::dependencies(&item, &options), request, &runtime, None);

    // rustc checks the body as the Rust that it is, and editors work inside it.
    let mut signature = function.sig.clone();
    signature.ident = Ident::new("__body", Span::call_site());
    let (block, shape, unfit_lints) = (&function.block, options.shapes(), crate::unfit_lints());
    let checked = quote! {
        #[allow(dead_code, clippy::too_many_arguments)]
        #unfit_lints
        #signature #block
        #(let _ = || #shape;)*
    };
    Ok(host::kernel_fn(
        &function.attrs,
        &function.vis,
        &function.sig,
        &runtime,
        Some(quote!({ #checked #compiled })),
    ))
}

/// What stands in for a kernel that was refused, so that its launches add no errors.
pub fn stand_in(arguments: TokenStream, tokens: TokenStream) -> TokenStream {
    // The body may be what is wrong, or too deep to parse.
    let mut head: Vec<_> = tokens.clone().into_iter().collect();
    head.pop();
    let Ok(function) = syn::parse2::<ItemFn>(quote!(#(#head)* {})) else { return tokens };
    let runtime = crate::runtime(&syn::parse2(arguments).unwrap_or_default());
    let mut output = host::kernel_fn(&function.attrs, &function.vis, &function.sig, &runtime, None);
    // An editor completes names in a half-written body only if it is in the expansion.
    if syntax::normalise(tokens.clone()).is_ok_and(|tokens| syn::parse2::<ItemFn>(tokens).is_err()) {
        output.extend(quote!(#[allow(dead_code)] const _: () = { #tokens };));
    }
    output
}

/// The expression for the compiled kernel, now that its dependencies are here.
pub fn finish(arguments: TokenStream, tokens: TokenStream, mut parcel: Parcel) -> syn::Result<TokenStream> {
    let (options, function): (Options, ItemFn) = (syn::parse2(arguments)?, syn::parse2(tokens.clone())?);
    let item = Item::Fn(function.clone());
    let (dependencies, runtime) = (syntax::dependencies(&item, &options), crate::runtime(&options));
    let paths: Vec<_> =
        dependencies.iter().map(|dependency| (dependency.key.clone(), dependency.path.clone())).collect();
    parcel.add(String::new(), tokens, false, dependencies);

    let unit = parcel.units.len() - 1;
    let mut program = Program::new(parcel.units);
    let kernels = program.kernels(unit, &options);
    let lists = match program.verdict().and_then(|()| options.lists(&function.sig.generics)) {
        Ok(lists) => lists,
        Err(Diagnostics(all)) => {
            let own = |error| errors::error(&errors::in_context(error, function.sig.ident.span()));
            let refusals: Vec<_> = all.iter().filter(|error| !error.is_mistake).map(own).collect();
            let fallback = refusals.is_empty().then(|| errors::last_resort(&all[0]));
            return Ok(quote!({ #(#refusals)* #fallback; #runtime::__private::refused() }));
        }
    };
    let confirmation = program.confirmation(unit, &paths, &runtime);
    let parameters =
        || function.sig.generics.params.iter().filter(|param| !matches!(param, GenericParam::Lifetime(_)));
    let arms = combinations(&lists).into_iter().zip(&kernels).map(|(arguments, kernel)| {
        let tests = parameters()
            .zip(arguments)
            .map(|(parameter, argument)| is_instance(parameter, argument, &runtime));
        let compiled = embed::compiled(kernel, &runtime);
        quote!(if true #(&& #tests)* #compiled else)
    });
    let list =
        |(name, list): &(Ident, Vec<GenericArgument>)| format!("`for {name} in [{}]`", quote!(#(#list),*));
    let lists: Vec<String> = options.instances.iter().map(list).collect();
    let unlisted = format!("this instance of the kernel is not compiled; add it to {}", lists.join(" or "));
    Ok(quote!({ #confirmation const { #(#arms)* { ::core::panic!("{}", #unlisted) } } }))
}

/// A constant expression that tells whether a generic parameter is `argument`.
fn is_instance(parameter: &GenericParam, argument: &GenericArgument, runtime: &Path) -> TokenStream {
    match parameter {
        GenericParam::Const(ConstParam { ident, .. }) => quote!(#ident == (#argument)),
        GenericParam::Type(TypeParam { ident, .. }) => {
            quote!(#runtime::__private::is_same_type::<#ident, #argument>())
        }
        GenericParam::Lifetime(_) => quote!(true),
    }
}
