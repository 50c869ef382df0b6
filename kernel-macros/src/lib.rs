//! The `#[kernel]` and `#[device]` attributes. Use them through `kernel-runtime`.

mod device;
mod embed;
mod errors;
mod host;
mod kernel;
mod link;

use std::panic::{AssertUnwindSafe, catch_unwind};

use kernel_front::syntax::Options;
use kernel_front::{Diagnostic, Diagnostics};
use proc_macro::TokenStream;
use proc_macro2::{Span, TokenStream as Tokens};

/// Compiles a function for every device. It becomes a kernel, which has `launch`.
///
/// | Option | Meaning |
/// |---|---|
/// | `workgroup = 64`, `workgroup = (16, 16)` | The workgroup's shape: 1 to 1,024 work-items, 256 by default. |
/// | `for T in [f32, u32]`, `for N in [8, 16]` | The instances of a generic kernel. |
/// | `crate = path` | Where `kernel_runtime` is, if it was renamed. |
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let (arguments, item) = (Tokens::from(arguments), Tokens::from(item));
    guarded(
        || kernel::expand(arguments.clone(), item.clone()),
        || kernel::stand_in(arguments.clone(), item.clone()),
    )
}

/// Lets kernels use a `fn`, `const`, `type`, `struct` or `enum`, or everything in an inline `mod`, from any
/// module or crate. On the host the item stays ordinary Rust.
#[proc_macro_attribute]
pub fn device(arguments: TokenStream, item: TokenStream) -> TokenStream {
    guarded(|| device::expand(arguments.into(), item.clone().into()), || item.clone().into())
}

/// The step of both attributes that follows linking.
#[doc(hidden)]
#[proc_macro]
pub fn resume(input: TokenStream) -> TokenStream {
    guarded(|| Ok(link::resume(input.into())?), Tokens::new)
}

/// The last step of `#[kernel]`, which generates the code for every device.
#[doc(hidden)]
#[proc_macro]
pub fn compile(input: TokenStream) -> TokenStream {
    embed::compile(input.into()).into()
}

/// Turns a panic into a message.
fn without_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        format!("the kernel compiler has a bug, and failed on this: {}", text.unwrap_or("no message"))
    })
}

/// What `expand` gives, or else its errors and a stand-in that keeps them from cascading.
fn guarded(
    expand: impl FnOnce() -> Result<Tokens, Diagnostics>,
    stand_in: impl FnOnce() -> Tokens,
) -> TokenStream {
    let result =
        without_panic(expand).unwrap_or_else(|bug| Err(Diagnostic::new(Span::call_site(), bug, "").into()));
    result
        .unwrap_or_else(|Diagnostics(all)| all.iter().map(errors::error).chain([stand_in()]).collect())
        .into()
}

/// Quiets the lints whose advice a kernel should not take: indices show which cells of a shared array a work-item
/// touches, and the language has no closures and no `?`.
fn unfit_lints() -> Tokens {
    quote::quote! {
        #[allow(clippy::needless_range_loop, clippy::question_mark)]
        #[allow(clippy::manual_filter, clippy::manual_find, clippy::manual_flatten, clippy::manual_map)]
    }
}

fn runtime(options: &Options) -> syn::Path {
    options.runtime.clone().unwrap_or_else(|| syn::parse_quote!(::kernel_runtime))
}
