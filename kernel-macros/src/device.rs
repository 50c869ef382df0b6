//! `#[device]`: keeps the item for the host, and publishes its tokens for kernels.

use kernel_front::syntax::{self, Options, name_of};
use kernel_front::{Diagnostic, Diagnostics, Program, Site, confirm};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Ident, ImplItem, Item, Path, Visibility};

use crate::host;
use crate::link::{self, Parcel};

/// The name and visibility of an item that kernels can use.
fn head(item: &Item) -> Option<(&Ident, &Visibility)> {
    match item {
        Item::Fn(item) => Some((&item.sig.ident, &item.vis)),
        Item::Const(item) if item.ident != "_" => Some((&item.ident, &item.vis)),
        Item::Struct(item) => Some((&item.ident, &item.vis)),
        Item::Enum(item) => Some((&item.ident, &item.vis)),
        Item::Type(item) => Some((&item.ident, &item.vis)),
        _ => None,
    }
}

fn members(item: &Item) -> &[Item] {
    match item {
        Item::Mod(module) => module.content.as_ref().map_or(&[], |(_, items)| items),
        _ => std::slice::from_ref(item),
    }
}

fn validate(item: &Item, options: &Options) -> Result<(), Diagnostics> {
    let mut errors = Vec::new();
    let misplaced = options
        .workgroup
        .iter()
        .map(Site::of)
        .chain(options.instances.iter().map(|(name, _)| name.span().into()));
    errors.extend(
        misplaced.map(|site| Diagnostic::new(site, "only `#[kernel]` takes this option", "remove it")),
    );
    if head(item).is_none() && !matches!(item, Item::Mod(module) if module.content.is_some()) {
        let message = "`#[device]` goes on a `fn`, `const`, `type`, `struct`, `enum` or inline `mod`";
        let help = "for an `impl`, put it and its type in a `#[device] mod name { .. }`";
        errors.push(Diagnostic::new(proc_macro2::Span::call_site(), message, help));
    }
    for (name, _) in
        members(item).iter().filter_map(head).filter(|(name, _)| syntax::is_builtin(&name_of(name)))
    {
        let message = format!("in a kernel, `{name}` always means the built-in of that name");
        errors.push(Diagnostic::new(name.span(), message, "rename this item"));
    }
    if let Item::Mod(_) = item {
        members(item).iter().for_each(|member| validate_member(member, &mut errors));
    }
    if errors.is_empty() { Ok(()) } else { Err(Diagnostics(errors)) }
}

/// Refuses what would make a module mean something else to rustc than to a kernel.
fn validate_member(member: &Item, errors: &mut Vec<Diagnostic>) {
    let mut attributes: Vec<&Attribute> = match member {
        Item::Fn(item) => &item.attrs,
        Item::Const(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::Type(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        _ => return,
    }
    .iter()
    .collect();
    if let Item::Impl(block) = member {
        attributes.extend(block.items.iter().flat_map(|item| match item {
            ImplItem::Fn(item) => &item.attrs[..],
            ImplItem::Const(item) => &item.attrs,
            ImplItem::Type(item) => &item.attrs,
            _ => &[],
        }));
        let name = block.trait_.as_ref().and_then(|(path, _)| path.segments.last());
        if let Some(name) = name.filter(|name| name.ident == "Drop") {
            errors.push(Diagnostic::new(
                name.ident.span(),
                "a kernel never drops a value",
                "make it a method, and call it",
            ));
        }
    }
    for attribute in attributes.into_iter().filter(|attribute| attribute.path().is_ident("cfg")) {
        let help = "put it on the whole module, or move this item out of it";
        errors.push(Diagnostic::new(
            Site::of(attribute),
            "`#[cfg]` cannot be used inside a `#[device] mod`",
            help,
        ));
    }
}

/// The item as the host sees it.
fn for_host(item: &Item, runtime: &Path) -> TokenStream {
    let (name, generics, impls) = match item {
        Item::Fn(function) => return [crate::unfit_lints(), confirm::marked(function)].into_iter().collect(),
        Item::Impl(block) => return [crate::unfit_lints(), block.to_token_stream()].into_iter().collect(),
        Item::Struct(item) => (&item.ident, &item.generics, host::struct_impls(item, runtime)),
        Item::Enum(item) => (&item.ident, &item.generics, host::enum_impls(item, runtime)),
        _ => return item.to_token_stream(),
    };
    let (parameters, arguments, where_clause) = generics.split_for_impl();
    quote!(#item #impls impl #parameters #runtime::__private::DeviceType for #name #arguments #where_clause {})
}

pub fn expand(arguments: TokenStream, tokens: TokenStream) -> Result<TokenStream, Diagnostics> {
    let tokens = syntax::normalise(tokens)?;
    let (options, mut item): (Options, Item) =
        (syn::parse2(arguments.clone())?, syn::parse2(tokens.clone())?);
    validate(&item, &options)?;
    let (runtime, id) = (crate::runtime(&options), link::unique_id(&tokens));
    let owner = match &item {
        Item::Mod(module) => name_of(&module.ident),
        item => head(item).map(|(name, _)| name_of(name)).unwrap_or_default(),
    };
    let dependencies = syntax::dependencies(&item, &options);
    let mut output: TokenStream = members(&item).iter().map(|member| for_host(member, &runtime)).collect();
    output.extend(link::gather(&dependencies, link::request(&id, arguments, tokens), &runtime, Some(&owner)));
    // A module's paths resolve inside it, so that is where it is linked.
    let Item::Mod(syn::ItemMod { content: Some((_, content)), .. }) = &mut item else { return Ok(output) };
    *content = vec![Item::Verbatim(output)];
    Ok(item.into_token_stream())
}

/// Publishes the item, now that its dependencies are here.
pub fn finish(
    id: &str,
    arguments: TokenStream,
    tokens: TokenStream,
    mut parcel: Parcel,
) -> syn::Result<TokenStream> {
    let (options, item): (Options, Item) = (syn::parse2(arguments)?, syn::parse2(tokens.clone())?);
    let dependencies = syntax::dependencies(&item, &options);
    let paths: Vec<_> =
        dependencies.iter().map(|dependency| (dependency.key.clone(), dependency.path.clone())).collect();
    parcel.add(id.into(), tokens, matches!(item, Item::Mod(_)), dependencies);

    let (mut program, unit) = (Program::new(parcel.units.clone()), parcel.units.len() - 1);
    program.check_helpers(unit);
    let mut output = program.confirmation(unit, &paths, &crate::runtime(&options));
    for (name, visibility) in members(&item).iter().filter_map(head) {
        parcel.items = vec![(id.into(), name_of(name))];
        output.extend(link::publish(name, visibility, id, &parcel));
    }
    Ok(output)
}
