//! Gathers the `#[device]` items that an item names.
//!
//! A macro sees one item. So each `#[device]` item also defines a `macro_rules!` under its own name, which
//! appends a *parcel* to a call of the next macro in a chain: the item's tokens, and those of all that it
//! needs. An item calls the macros of its dependencies in turn, and the chain ends in [`resume`].

use std::hash::{DefaultHasher, Hash, Hasher};

use kernel_front::syntax::{Dependency, name_of};
use kernel_front::{Link, Unit};
use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use rustc_hash::FxHashSet;
use syn::parse::{Parse, ParseStream};
use syn::{LitBool, LitStr, Path, Visibility, bracketed};

/// Each macro of a chain counts against rustc's recursion limit, so longer lists are gathered as a tree.
const LONGEST_CHAIN: usize = 24;

/// A helper with one of these names must not hide std's macro, so its own goes into a module of that name.
const TAKEN_BY_STD: &str = "assert assert_eq assert_ne bench cfg cfg_select column compile_error concat dbg \
    debug_assert debug_assert_eq debug_assert_ne derive env eprint eprintln file format format_args \
    global_allocator include include_bytes include_str kernel device line matches module_path option_env panic \
    print println stringify test thread_local todo try unimplemented unreachable vec write writeln \
    allow warn deny forbid expect cold inline link path used ignore doc repr feature deprecated";

fn is_taken(name: &Ident) -> bool {
    TAKEN_BY_STD.split_whitespace().any(|taken| taken == name_of(name))
}

/// A name that no other expansion gets, in any crate. The position alone would not do under rust-analyzer.
pub fn unique_id(tokens: &TokenStream) -> String {
    let mut hasher = DefaultHasher::new();
    let package = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION", "CARGO_CRATE_NAME"].map(std::env::var_os);
    (package, format!("{:?}", Span::call_site()), tokens.to_string()).hash(&mut hasher);
    format!("{:012x}", hasher.finish() >> 16)
}

/// Items and statements that end in a call of [`resume`] with `request` and the dependencies' parcels.
///
/// The name of the `owner` keeps the imports apart from those of other items in the same scope. A kernel has a
/// scope to itself.
pub fn gather(
    dependencies: &[Dependency],
    request: TokenStream,
    runtime: &Path,
    owner: Option<&str>,
) -> TokenStream {
    // A macro that waits for an import is tried again later, and rustc takes those from the last to the first. So
    // errors come out in the order of the source if a kernel waits for no import, or for two in turn.
    if dependencies.is_empty() && owner.is_none() {
        return quote!(#runtime::__private::resume! { [] { #request } });
    }
    let suffix = owner.map_or(String::new(), |owner| format!("_for_{owner}"));
    let end = format_ident!("__resume{suffix}");
    let mut output = quote!(#[allow(unused_imports)] use #runtime::__private::resume as #end;);
    let mut aliases = FxHashSet::default();
    let mut macros = Vec::new();
    for Dependency { path, .. } in dependencies {
        let last = &path.segments[path.segments.len() - 1].ident;
        // rustc's "cannot find macro" then says what to do. Helpers that call each other wait for each other's.
        let name = name_of(last);
        let mut alias = match owner
            .filter(|owner| [owner, &*name].iter().all(|name| name.starts_with(char::is_lowercase)))
        {
            Some(owner) => format!("add_the_device_attribute_to_{name}_or_end_its_recursion_with_{owner}"),
            None => format!("add_the_device_attribute_to_{name}{suffix}"),
        };
        while !aliases.insert(alias.clone()) {
            alias.push('_');
        }
        let (alias, inner) = (Ident::new(&alias, last.span()), is_taken(last).then(|| quote!(::__parcel)));
        output.extend(quote!(#[allow(unused_imports, clippy::all)] use #path #inner as #alias;));
        macros.push(alias);
    }
    for level in 0.. {
        if macros.len() <= LONGEST_CHAIN {
            break;
        }
        let batch = |(number, batch): (usize, &[Ident])| {
            let name = format_ident!("__batch_{level}_{number}{suffix}");
            output.extend(chain(batch, &end, quote!(batch #name)));
            name
        };
        macros = macros.chunks(LONGEST_CHAIN).enumerate().map(batch).collect();
    }
    output.extend(chain(&macros, &end, request));
    output
}

fn chain(macros: &[Ident], end: &Ident, request: TokenStream) -> TokenStream {
    let mut all = macros.iter().chain([end]);
    let first = all.next();
    quote!(#first! { [#(#all)*] { #request } })
}

/// The macro that passes `parcel` along a chain.
fn carrier(name: &Ident, parcel: &Parcel) -> TokenStream {
    quote! {
        macro_rules! #name {
            ([$next:ident $($rest:ident)*] $($so_far:tt)*) => { $next! { [$($rest)*] $($so_far)* #parcel } };
        }
    }
}

/// Makes `parcel` reachable by every path that reaches the item `name`.
pub fn publish(name: &Ident, visibility: &Visibility, id: &str, parcel: &Parcel) -> TokenStream {
    let hidden = format_ident!("__device_{id}_{}", name_of(name));
    let export = matches!(visibility, Visibility::Public(_)).then(|| quote!(#[macro_export]));
    let carrier = carrier(&hidden, parcel);
    let quiet = quote!(#[doc(hidden)] #[allow(unused, non_local_definitions, unreachable_pub, clippy::all, clippy::pedantic)]);
    // The name is the user's, but renaming or hovering over the item should not find this.
    let mut name = name.clone();
    name.set_span(name.span().resolved_at(Span::call_site()));
    if is_taken(&name) {
        let inner = if export.is_some() { quote!(pub) } else { quote!(pub(crate)) };
        return quote!(#quiet #visibility mod #name { #export #carrier #inner use #hidden as __parcel; });
    }
    quote!(#quiet #export #carrier #quiet #visibility use #hidden as #name;)
}

/// Some items, and everything that they need.
#[derive(Default)]
pub struct Parcel {
    /// The unit and the name of each item, in the order of the chain.
    pub items: Vec<(String, String)>,
    /// Each unit once, however many ways lead to it.
    pub units: Vec<Unit>,
}

impl Parcel {
    /// Adds the unit whose `dependencies` were gathered, as the last.
    pub fn add(&mut self, id: String, tokens: TokenStream, is_module: bool, dependencies: Vec<Dependency>) {
        let link = |(dependency, (unit, member)): (Dependency, _)| Link { key: dependency.key, unit, member };
        let links = dependencies.into_iter().zip(self.items.drain(..)).map(link).collect();
        self.units.push(Unit { id, tokens, is_module, links });
    }
}

impl ToTokens for Parcel {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let items = self.items.iter().map(|(unit, member)| quote!(#unit #member));
        let units = self.units.iter().map(|Unit { id, tokens, is_module, links }| {
            let links = links.iter().map(|Link { key, unit, member }| quote!(#key #unit #member));
            quote!(#id #is_module [#(#links)*] { #tokens })
        });
        tokens.extend(quote!([#(#items)*] [#(#units)*]));
    }
}

/// Reads any number of parcels as one.
impl Parse for Parcel {
    fn parse(input: ParseStream) -> syn::Result<Parcel> {
        let text = |input: ParseStream| input.parse::<LitStr>().map(|text| text.value());
        let (mut parcel, mut seen) = (Parcel::default(), FxHashSet::default());
        while !input.is_empty() {
            let (items, units);
            bracketed!(items in input);
            bracketed!(units in input);
            while !items.is_empty() {
                parcel.items.push((text(&items)?, text(&items)?));
            }
            while !units.is_empty() {
                let (id, is_module, list);
                (id, is_module) = (text(&units)?, units.parse::<LitBool>()?.value);
                bracketed!(list in units);
                let (mut links, tokens) = (Vec::new(), units.parse::<Group>()?.stream());
                while !list.is_empty() {
                    links.push(Link { key: text(&list)?, unit: text(&list)?, member: text(&list)? });
                }
                if seen.insert(id.clone()) {
                    parcel.units.push(Unit { id, tokens, is_module, links });
                }
            }
        }
        Ok(parcel)
    }
}

/// The end of a chain: `[] { request } parcels`.
pub fn resume(input: TokenStream) -> syn::Result<TokenStream> {
    let malformed =
        || syn::Error::new(Span::call_site(), "this macro is only for `#[kernel]` and `#[device]`");
    let mut input = input.into_iter().skip(1);
    let Some(TokenTree::Group(request)) = input.next() else { return Err(malformed()) };
    let parcel: Parcel = syn::parse2(input.collect())?;
    let request: Vec<TokenTree> = request.stream().into_iter().collect();
    match &request[..] {
        [TokenTree::Ident(kind), TokenTree::Ident(name)] if kind == "batch" => Ok(carrier(name, &parcel)),
        [TokenTree::Ident(kind), TokenTree::Group(options), TokenTree::Group(item)] if kind == "kernel" => {
            crate::kernel::finish(options.stream(), item.stream(), parcel)
        }
        [TokenTree::Literal(id), TokenTree::Group(options), TokenTree::Group(item)] => {
            crate::device::finish(id.to_string().trim_matches('"'), options.stream(), item.stream(), parcel)
        }
        _ => Err(malformed()),
    }
}

/// The arguments of an attribute and its item, as [`resume`] takes them.
pub fn request(head: impl ToTokens, options: TokenStream, item: TokenStream) -> TokenStream {
    let [options, item] = [options, item].map(|tokens| Group::new(Delimiter::Brace, tokens));
    quote!(#head #options #item)
}
