//! Compiles a kernel from the units that linking has gathered.

use kernel_ir::Kernel;
use rustc_hash::FxHashSet;
use syn::{GenericArgument, GenericParam};

use crate::infer::Env;
use crate::program::{DefId, Program};
use crate::syntax::Options;
use crate::tree::Instance;
use crate::{Diagnostic, Diagnostics, Site};

/// The most instances of one generic kernel, each of which is compiled for every device.
const MOST_INSTANCES: usize = 256;

impl Program {
    /// The instances of the kernel in `unit` and their IR, with the last generic parameter varying fastest.
    pub fn kernels(&mut self, unit: usize, options: &Options) -> Vec<Kernel> {
        let Some(&def) = self.defs_of(unit).first() else { return Vec::new() };
        let mut kernels = Vec::new();
        for instance in self.instances(def, options) {
            // Further instances would repeat the errors of this one.
            let Some(kernel) = self.kernel(&instance, options) else { break };
            kernels.push(kernel);
        }
        kernels
    }

    fn instances(&mut self, def: DefId, options: &Options) -> Vec<Instance> {
        let definition = self.def(def);
        let lists = match options.lists(definition.generics()) {
            Ok(lists) => lists,
            Err(errors) => {
                self.errors.extend(errors.0);
                return Vec::new();
            }
        };
        let env = Env { unit: definition.unit, ..Env::default() };
        let instances = combinations(&lists).into_iter();
        instances
            .map(|written| Instance { def, arguments: self.listed_arguments(def, written, &env, false) })
            .collect()
    }

    /// The errors so far, each once.
    pub fn verdict(&mut self) -> Result<(), Diagnostics> {
        let mut seen = FxHashSet::default();
        let mut errors = std::mem::take(&mut self.errors);
        errors.retain(|error| {
            seen.insert((error.message.clone(), error.site.start.start(), error.site.start.file()))
        });
        if errors.is_empty() { Ok(()) } else { Err(Diagnostics(errors)) }
    }
}

impl Options {
    /// The listed arguments of each type and `const` parameter of a kernel.
    pub fn lists(&self, generics: &syn::Generics) -> Result<Vec<&[GenericArgument]>, Diagnostics> {
        let (mut lists, mut errors, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for param in &generics.params {
            let (name, example) = match param {
                GenericParam::Type(param) => (&param.ident, "f32, u32"),
                GenericParam::Const(param) => (&param.ident, "8, 16"),
                GenericParam::Lifetime(_) => continue,
            };
            names.push(name);
            match self.instances.iter().find(|(listed, _)| listed == name) {
                Some((_, list)) => lists.push(&list[..]),
                None => errors.push(Diagnostic::new(
                    name.span(),
                    format!("the instances of `{name}` are not listed"),
                    format!("write `#[kernel(for {name} in [{example}])]`"),
                )),
            }
        }
        for (name, _) in self.instances.iter().filter(|(name, _)| !names.contains(&name)) {
            errors.push(Diagnostic::new(
                name.span(),
                format!("the kernel has no generic parameter `{name}`"),
                "add it, or remove this list",
            ));
        }
        let count = lists.iter().fold(1usize, |count, list| count.saturating_mul(list.len()));
        if count > MOST_INSTANCES {
            let message = format!("this kernel has {count} instances, and the limit is {MOST_INSTANCES}");
            errors.push(Diagnostic::new(Site::of(generics), message, "make a parameter a plain value"));
        }
        if errors.is_empty() { Ok(lists) } else { Err(Diagnostics(errors)) }
    }
}

/// Each way to pick one entry of every list, the last list varying fastest.
pub fn combinations<'a, T>(lists: &[&'a [T]]) -> Vec<Vec<&'a T>> {
    lists.iter().fold(vec![Vec::new()], |prefixes, list| {
        prefixes
            .iter()
            .flat_map(|prefix| list.iter().map(move |entry| [&prefix[..], &[entry]].concat()))
            .collect()
    })
}
