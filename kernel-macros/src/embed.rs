//! Turns a kernel's IR into the `static` that holds its code for every device.
//!
//! A macro cannot see the build's `cfg`. So [`compiled`] emits a call of [`compile`] for each list of CPU forms,
//! under conditions of which one holds, and only that call is expanded.

use kernel_codegen::passes::GpuPlanner;
use kernel_codegen::{cpu, gcn, passes, ptx};
use kernel_ir::plan::LaunchPlan;
use kernel_ir::{Form, Kernel, PtxTarget};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::parse::{ParseStream, Parser};
use syn::{LitByteStr, LitStr, Path};

/// An expression of type `&'static Compiled` for the unoptimised `kernel`.
pub fn compiled(kernel: &Kernel, runtime: &impl ToTokens) -> TokenStream {
    let ir = Literal::byte_string(&kernel.to_bytes());
    let vectors = if cfg!(feature = "simd-in-debug") { quote!(all()) } else { quote!(not(debug_assertions)) };
    let x86 = quote!(all(#vectors, target_arch = "x86_64"));
    let arm = quote!(all(#vectors, target_arch = "aarch64"));
    // An editor runs nothing, and would generate and analyse all this on every keystroke.
    let (x86, arm) = (quote!(all(#x86, not(rust_analyzer))), quote!(all(#arm, not(rust_analyzer))));
    let compile = |forms: &str| quote!(#runtime::__private::compile!(#runtime #forms #ir););
    let (conditions, items) = (
        [quote!(#x86), quote!(#arm), quote!(not(any(#x86, #arm, rust_analyzer))), quote!(rust_analyzer)],
        [compile("avx512 avx2 scalar"), compile("neon scalar"), compile("scalar"), without_code(runtime)],
    );
    // Each condition is on an item, since rust-analyzer expands a macro statement whatever its `cfg`.
    quote!({
        #[allow(unexpected_cfgs)]
        const __CODE: &#runtime::__private::Compiled = {
            #(#[cfg(#conditions)] const __CHOSEN: &#runtime::__private::Compiled = { #items &__COMPILED };)*
            __CHOSEN
        };
        __CODE
    })
}

/// Stands in for `__COMPILED` where nothing will run.
fn without_code(runtime: &impl ToTokens) -> TokenStream {
    quote! {
        static __COMPILED: #runtime::__private::Compiled =
            #runtime::__private::Compiled::new("", [[1; 3]; 2], &[], #runtime::cpu::CpuCode::NONE, &[], &[]);
    }
}

/// Expands one of the calls that [`compiled`] emits, to the items that define `__COMPILED`.
pub fn compile(input: TokenStream) -> TokenStream {
    let parse = |input: ParseStream| {
        Ok((input.parse::<Path>()?, input.parse::<LitStr>()?, input.parse::<LitByteStr>()?))
    };
    let (runtime, forms, ir) = match parse.parse2(input) {
        Ok(parts) => parts,
        Err(error) => return error.into_compile_error(),
    };
    let forms: Vec<Form> = forms.value().split(' ').filter_map(Form::named).collect();
    let generated = crate::without_panic(|| generate(&runtime, &forms, &ir)).flatten();
    generated.unwrap_or_else(|message| {
        let without_code = without_code(&runtime);
        quote!(::core::compile_error!(#message); #without_code)
    })
}

fn generate(runtime: &Path, forms: &[Form], ir: &LitByteStr) -> Result<TokenStream, String> {
    let kernel = Kernel::from_bytes(&ir.value()).map_err(|error| error.to_string())?;
    let mut kernel = kernel_front::expand_math(&kernel);
    passes::optimise(&mut kernel);
    let cpu = cpu::emit_optimised(kernel.clone(), forms).text;
    let cpu: TokenStream = cpu.parse().map_err(|error| format!("{error}"))?;
    // The vendors share most of their planning, unless each lowers bulk ops in its own way.
    let planner = (!kernel.needs_lowering()).then(|| GpuPlanner::new(&kernel));
    let ptx = nvidia(&kernel, planner.as_ref(), runtime);
    let gcn = amd(&kernel, planner.as_ref(), runtime).map_err(|error| error.to_string())?;
    let (name, shapes) =
        (&kernel.name, [kernel.workgroup, kernel.cluster()].map(|[x, y, z]| quote!([#x, #y, #z])));
    Ok(quote! {
        #[allow(warnings, clippy::all, clippy::pedantic, clippy::restriction)]
        mod __cpu {
            use #runtime::cpu::generated::*;
            #cpu
        }
        static __COMPILED: #runtime::__private::Compiled =
            #runtime::__private::Compiled::new(#name, [#(#shapes),*], #ir, __cpu::CODE, &[#(#ptx),*], &[#(#gcn),*]);
    })
}

fn nvidia(kernel: &Kernel, planner: Option<&GpuPlanner>, runtime: &Path) -> Vec<TokenStream> {
    let ptx::Ptx { texts } = match planner {
        Some(planner) => ptx::compile_plan(planner.plan(&ptx::TRAITS, None)),
        None => ptx::compile(kernel),
    };
    let code = |(target, text, plan): (PtxTarget, String, LaunchPlan)| {
        let target = format_ident!("{}", format!("{target:?}"));
        gpu_code(quote!(#runtime::PtxTarget::#target), quote!(#text), &plan, runtime)
    };
    texts.into_iter().map(code).collect()
}

fn amd(
    kernel: &Kernel,
    planner: Option<&GpuPlanner>,
    runtime: &Path,
) -> Result<Vec<TokenStream>, gcn::Error> {
    let enabled = [cfg!(feature = "gfx942"), cfg!(feature = "gfx1100"), cfg!(feature = "gfx1201")];
    if !enabled.contains(&true) {
        return Ok(Vec::new());
    }
    let program = match planner {
        Some(planner) => gcn::Program::from_plan(planner.plan(&gcn::TRAITS, None)),
        None => gcn::Program::new(kernel),
    };
    let plan = program.launch_plan();
    let code = |target: gcn::GcnTarget| {
        let image = Literal::byte_string(&program.compile(target)?);
        let target = format_ident!("{}", format!("{target:?}"));
        Ok(gpu_code(quote!(#runtime::GcnTarget::#target), quote!(#image), &plan, runtime))
    };
    gcn::GcnTarget::ALL.into_iter().filter(|&target| enabled[target as usize]).map(code).collect()
}

/// A target and its `GpuCode`, as a pair.
fn gpu_code(target: TokenStream, image: TokenStream, plan: &LaunchPlan, runtime: &Path) -> TokenStream {
    let plan = Literal::byte_string(&plan.to_bytes());
    quote!((#target, #runtime::__private::GpuCode { image: #image, plan: #plan }))
}
