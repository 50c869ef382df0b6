//! The arguments of `#[kernel(..)]` and `#[device(..)]`.

use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Expr, GenericArgument, Ident, Path, Token, bracketed};

/// An attribute's arguments.
#[derive(Default)]
pub struct Options {
    /// The workgroup's shape.
    pub workgroup: Option<Expr>,
    /// The cluster's shape.
    pub cluster: Option<Expr>,
    /// The path of `kernel_runtime`, where it was renamed.
    pub runtime: Option<Path>,
    /// Each `for T in [..]`.
    pub instances: Vec<(Ident, Vec<GenericArgument>)>,
}

impl Options {
    /// The expressions for the workgroup and the cluster.
    pub fn shapes(&self) -> impl Iterator<Item = &Expr> {
        self.workgroup.iter().chain(&self.cluster)
    }
}

impl Parse for Options {
    fn parse(input: ParseStream) -> syn::Result<Options> {
        let mut options = Options::default();
        while !input.is_empty() {
            let span = input.span();
            let is_repeated = if input.parse::<Option<Token![for]>>()?.is_some() {
                let (name, list): (Ident, _);
                name = input.parse()?;
                input.parse::<Token![in]>()?;
                bracketed!(list in input);
                let arguments = Punctuated::<GenericArgument, Token![,]>::parse_terminated(&list)?;
                if arguments.is_empty() {
                    return Err(syn::Error::new(
                        name.span(),
                        format!("list at least one instance of `{name}`"),
                    ));
                }
                let is_repeated = options.instances.iter().any(|(other, _)| *other == name);
                options.instances.push((name, arguments.into_iter().collect()));
                is_repeated
            } else if input.parse::<Option<Token![crate]>>()?.is_some() {
                input.parse::<Token![=]>()?;
                options.runtime.replace(input.call(Path::parse_mod_style)?).is_some()
            } else if let Ok(name) = input.parse::<Ident>()
                && (name == "workgroup" || name == "cluster")
            {
                input.parse::<Token![=]>()?;
                let shape = if name == "workgroup" { &mut options.workgroup } else { &mut options.cluster };
                shape.replace(input.parse()?).is_some()
            } else {
                let message = "unknown option; write `workgroup = 256`, `cluster = 2`, `for T in [f32, u32]` or `crate = path`";
                return Err(syn::Error::new(span, message));
            };
            if is_repeated {
                return Err(syn::Error::new(span, "this option is given twice; keep one"));
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}
