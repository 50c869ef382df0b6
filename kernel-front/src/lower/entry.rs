//! A kernel as a whole: its shape, its parameters, its limits and the checks of its IR.

use kernel_ir::{BulkKind, Kernel, MAX_AXES, Op, Param, ParamKind, Type, abi};
use rustc_hash::FxHashSet;

use super::flow::Flow;
use super::memory::Place;
use super::storage::{Home, Storage};
use super::value::{Leaf, Leaves, Pointer};
use super::{Lowered, Lowerer};
use crate::program::Program;
use crate::syntax::{Options, sites};
use crate::tree::{Function, Instance, Pattern, PatternKind};
use crate::types::{Head, Ty};
use crate::{Diagnostic, Site, divergence, limits, races};

/// What an option gives the shape of.
struct Group {
    name: &'static str,
    members: &'static str,
    limit: u64,
    examples: &'static str,
}

const WORKGROUP: Group = Group {
    name: "workgroup",
    members: "work-items",
    limit: limits::WORK_ITEMS,
    examples: "`256`, `(16, 16)` or `(8, 8, 4)`",
};
const CLUSTER: Group = Group {
    name: "cluster",
    members: "workgroups",
    limit: limits::CLUSTER,
    examples: "`2`, `(2, 2)` or `(2, 2, 2)`",
};

impl Program {
    /// The IR of one instance of a kernel; `None` if it is refused.
    pub(crate) fn kernel(&mut self, instance: &Instance, options: &Options) -> Option<Kernel> {
        let def = self.def(instance.def);
        let syn::Item::Fn(item) = &def.item else { return None };
        let (site, before) = (Site::from(item.sig.ident.span()), self.errors.len());
        let workgroup = options
            .workgroup
            .as_ref()
            .map_or(Some([256, 1, 1]), |shape| self.shape(shape, WORKGROUP, instance));
        let cluster =
            options.cluster.as_ref().map_or(Some([1; 3]), |shape| self.shape(shape, CLUSTER, instance));
        self.check_signature(&item.sig, instance);
        let (function, (workgroup, cluster)) =
            self.function(instance).zip(workgroup.zip(cluster)).filter(|_| self.errors.len() == before)?;

        let arguments: Vec<String> = instance.arguments.iter().map(|&ty| self.show(ty)).collect();
        let name = if arguments.is_empty() {
            def.name.clone()
        } else {
            format!("{}<{}>", def.name, arguments.join(", "))
        };
        let (mut lowered, ()) = self.lower(&name, workgroup, site, |lowerer| {
            lowerer.kernel(instance, &function, &item.sig, cluster)
        })?;
        locate(&mut lowered);
        self.errors.extend(check(&lowered, site));
        (self.errors.len() == before).then_some(lowered.kernel)
    }

    fn shape(&mut self, mut shape: &syn::Expr, group: Group, instance: &Instance) -> Option<[u32; 3]> {
        while let syn::Expr::Group(group) = shape {
            shape = &group.expr;
        }
        let axes: Vec<&syn::Expr> =
            if let syn::Expr::Tuple(tuple) = shape { tuple.elems.iter().collect() } else { vec![shape] };
        if !(1..=3).contains(&axes.len()) {
            let message = format!("a {} has 1 to 3 axes, not {}", group.name, axes.len());
            self.errors.push(Diagnostic::new(
                sites::site(shape),
                message,
                format!("write {}", group.examples),
            ));
            return None;
        }
        let (env, mut sizes) = (self.env(instance), [1; 3]);
        for (axis, size) in axes.into_iter().zip(&mut sizes) {
            *size = self.any_integer(axis, &env)?;
        }
        let volume = sizes.iter().fold(1i128, |volume, &size| volume.saturating_mul(size.max(0)));
        if !(1..=group.limit.into()).contains(&volume) {
            let message = format!(
                "this {} has {volume} {}, and must have 1 to {}",
                group.name, group.members, group.limit
            );
            self.errors.push(Diagnostic::new(
                sites::site(shape),
                message,
                format!("the grid, not the {}, grows with the data", group.name),
            ));
            return None;
        }
        Some(sizes.map(|size| size as u32))
    }

    fn check_signature(&mut self, signature: &syn::Signature, instance: &Instance) {
        let ((params, result), site) = (self.signature(instance), signature.ident.span());
        if !matches!(self.types.resolve(result), Ty::UNIT | Ty::ERROR) {
            let help = "write the result to a `&mut [T]` parameter";
            self.errors.push(Diagnostic::new(
                Site::of(&signature.output),
                "a kernel cannot return a value",
                help,
            ));
        }
        let maps = params.iter().filter(|&&ty| self.map_parameter(ty).is_some()).count();
        if params.len() + maps > abi::MAX_PARAMS {
            let twice = if maps > 0 { ", counting each tensor map twice" } else { "" };
            let message = format!(
                "this kernel has {} parameters{twice}, and the limit is {}",
                params.len() + maps,
                abi::MAX_PARAMS
            );
            self.errors.push(Diagnostic::new(
                site,
                message,
                "group plain values in a `#[device] #[repr(C)]` struct",
            ));
        }
        let mut bytes = 0u64;
        for (input, ty) in signature.inputs.iter().zip(params) {
            let syn::FnArg::Typed(typed) = input else {
                self.errors.push(Diagnostic::new(
                    Site::of(input),
                    "a kernel cannot take `self`",
                    "make it a free function",
                ));
                continue;
            };
            match self.parameter_bytes(ty, Site::of(&typed.ty)) {
                Ok(size) => bytes = bytes.saturating_add(size),
                Err(error) => self.errors.push(error),
            }
        }
        if bytes > abi::MAX_VALUE_BYTES as u64 {
            let message = format!(
                "this kernel's plain values take {bytes} bytes, and the limit is {}",
                abi::MAX_VALUE_BYTES
            );
            self.errors.push(Diagnostic::new(site, message, "pass the large ones as `&[T]`"));
        }
    }

    /// The cell and the number of axes, if `ty` is a reference to a tensor map.
    fn map_parameter(&self, ty: Ty) -> Option<(Ty, u64)> {
        let map = Some(self.types.inner(ty)).filter(|_| self.types.head(ty) == Head::Reference)?;
        let arguments = Some(self.types.arguments(map)).filter(|_| self.builtin_name(map) == "TensorMap")?;
        Some((arguments[0], self.types.constant(arguments[1])?))
    }

    /// The size of a plain value or of a tensor map's shape and strides, or 0 for a slice.
    fn parameter_bytes(&mut self, ty: Ty, site: Site) -> Result<u64, Diagnostic> {
        if let Some((_, axes)) = self.map_parameter(ty) {
            let (message, help) =
                (format!("a tensor map cannot have {axes} axes"), format!("it has 1 to {MAX_AXES}"));
            return if (1..=MAX_AXES as u64).contains(&axes) {
                Ok(16 * axes)
            } else {
                Err(Diagnostic::new(site, message, help))
            };
        }
        if self.builtin_name(ty) == "TensorMap" {
            let help = "write `&TensorMap<..>` to read the tensor, or `&mut TensorMap<..>` to write it too";
            return Err(Diagnostic::new(site, "a kernel takes a tensor map by reference", help));
        }
        let inner = self.types.inner(ty);
        match (self.types.head(ty), self.types.head(inner)) {
            (Head::Reference, Head::Slice) => {
                return self.require_element(self.types.inner(inner), site).map(|()| 0);
            }
            (Head::Reference, Head::Error) => return Ok(0),
            (Head::Reference, _) => {
                let help = "take a slice, `&[T]` or `&mut [T]`, or take the value itself";
                return Err(Diagnostic::new(
                    site,
                    format!("a kernel cannot take a reference to `{}`", self.show(inner)),
                    help,
                ));
            }
            _ => {}
        }
        match self.discriminants(ty) {
            Some(discriminants) if discriminants.is_implied => return Ok(0),
            None if ty != Ty::BOOL => self.require_element(ty, site).map_err(|error| Diagnostic {
                message: error
                    .message
                    .replace("an element of a buffer or of shared memory", "in a kernel's parameter"),
                ..error
            })?,
            _ => {}
        }
        Ok(self.layout(ty).size)
    }
}

impl Lowerer<'_> {
    fn kernel(
        &mut self,
        instance: &Instance,
        function: &Function,
        signature: &syn::Signature,
        cluster: [u32; 3],
    ) -> Flow<()> {
        self.cluster = cluster;
        if cluster != [1; 3] {
            self.bulk(BulkKind::Cluster(cluster), &[], &[], &[]);
        }
        let is_writable = |input: &syn::FnArg| matches!(input, syn::FnArg::Typed(typed) if self.program.is_mutable(&typed.ty, instance));
        let writable: Vec<bool> = signature.inputs.iter().map(is_writable).collect();
        let arguments = function
            .params
            .iter()
            .zip(writable)
            .map(|(param, is_writable)| self.parameter(param, is_writable));
        let arguments = arguments.collect();
        self.stack.push(instance.clone());
        self.body(function, arguments)?;
        self.limit_memory("shared memory", limits::SHARED_BYTES, |home| {
            matches!(home, Home::Shared | Home::Stages)
        });
        self.limit_memory("local arrays", limits::LOCAL_BYTES, |home| matches!(home, Home::Local));
        Ok(())
    }

    fn parameter(&mut self, pattern: &Pattern, is_writable: bool) -> Leaves {
        self.at(pattern.site);
        let (param, ty, key) = (self.builder.kernel.params.len() as u32, pattern.ty, self.key());
        let name = match &pattern.kind {
            PatternKind::Bind(binding, _) => binding.name.clone(),
            _ => format!("argument_{}", param + 1),
        };
        let is_slice = self.program.types.head(ty) == Head::Reference;
        let bytes = self.program.parameter_bytes(ty, pattern.site).unwrap_or(0) as u32;
        let kind = if is_slice { ParamKind::Buffer } else { ParamKind::Value { bytes } };
        self.builder.kernel.params.push(Param { name: name.clone(), kind });
        if let Some(implied) = self.program.discriminants(ty).filter(|discriminants| discriminants.is_implied)
        {
            return vec![Leaf::Known(implied.tag, implied.variants.first().map_or(0, |variant| variant.1))];
        }
        let element = self.program.types.inner(self.program.types.inner(ty));
        let id = if is_slice {
            self.allocate(key, element, Ok(Home::Buffer(param)))
        } else {
            self.allocate(key, ty, Ok(Home::Argument(param)))
        };
        let storage = self.storage(id);
        (storage.name, storage.is_frozen) = (name.clone(), !is_writable);
        if !is_slice {
            return self.read(&Place::new(Pointer::to(id), ty));
        }
        let resource = self.resource(id);
        let mut leaves =
            vec![Leaf::Pointer(Pointer::to(id)), Leaf::Value(self.ir().emit(Op::Len(resource), Type::U64))];
        if self.program.map_parameter(ty).is_none() {
            return leaves;
        }
        // The shape and the strides are a parameter of their own.
        self.builder
            .kernel
            .params
            .push(Param { name: format!("{name}.layout"), kind: ParamKind::Value { bytes } });
        for offset in (0..bytes).step_by(8) {
            leaves.push(Leaf::Value(self.ir().emit(Op::KernargLoad { param: param + 1, offset }, Type::U64)));
        }
        self.define(leaves, self.program.types.inner(ty), &name, true).reference()
    }

    /// Refuses the storage that takes the sum of its kind past `limit`.
    fn limit_memory(&mut self, what: &str, limit: u64, is_of_kind: impl Fn(&Home) -> bool) {
        let mut seen = FxHashSet::default();
        let of_kind = self.plan.storages.iter().filter(|storage| is_of_kind(&storage.home));
        let counted: Vec<_> =
            of_kind.filter(|storage| storage.resource.is_some_and(|id| seen.insert(id))).collect();
        let size = |storage: &Storage| match storage.home {
            Home::Stages => storage.layout.size / self.program.types.array_len(storage.ty).unwrap_or(1),
            _ => storage.layout.size,
        };
        let total = counted.iter().fold(0u64, |total, storage| {
            total
                .checked_next_multiple_of(storage.layout.scalar_align)
                .map_or(u64::MAX, |start| start.saturating_add(size(storage)))
        });
        if let Some(largest) = counted.iter().max_by_key(|storage| size(storage)).filter(|_| total > limit) {
            let message = format!("this kernel needs {total} bytes of {what}, and the limit is {limit}");
            let help = format!(
                "this, the largest, takes {}; work on smaller pieces, or use a buffer",
                size(largest)
            );
            self.errors.push(Diagnostic::new(largest.site, message, help));
        }
    }
}

impl Program {
    /// Whether a parameter's type is a `&mut`, perhaps behind aliases.
    fn is_mutable(&mut self, ty: &syn::Type, scope: &Instance) -> bool {
        match ty {
            syn::Type::Reference(reference) => reference.mutability.is_some(),
            syn::Type::Group(syn::TypeGroup { elem, .. }) | syn::Type::Paren(syn::TypeParen { elem, .. }) => {
                self.is_mutable(elem, scope)
            }
            syn::Type::Path(path) => {
                let key = crate::syntax::paths::names(&path.path).join("::");
                let Some(def) = self.lookup(self.def(scope.def).unit, &key) else { return false };
                let syn::Item::Type(alias) = &self.def(def).item else { return false };
                self.is_mutable(&alias.ty, &Instance { def, arguments: Vec::new() })
            }
            _ => false,
        }
    }
}

pub fn too_large(site: Site, count: Option<usize>) -> Diagnostic {
    let count = count.map_or("too many".into(), |count| count.to_string());
    let message = format!(
        "this kernel has {count} operations once its calls are inlined, and the limit is {}",
        limits::OPERATIONS
    );
    Diagnostic::new(site, message, "turn repeated code into loops, or split the kernel in two")
}

/// Fills in the files, lines and columns of the spans.
fn locate(Lowered { kernel, sites }: &mut Lowered) {
    let source = &mut kernel.source;
    for (span, site) in source.spans.iter_mut().zip(sites) {
        // Text that was parsed outside rustc has a numbered stand-in for a file.
        let (file, start) =
            (Some(site.start.file()).filter(|file| !file.starts_with('<')), site.start.start());
        let file = file.unwrap_or_else(|| "<source>".into());
        let index = source.files.iter().position(|known| *known == file).unwrap_or_else(|| {
            source.files.push(file);
            source.files.len() - 1
        });
        (span.file, span.line, span.column) = (index as u32, start.line as u32, start.column as u32 + 1);
    }
}

fn check(Lowered { kernel, sites }: &Lowered, site: Site) -> Vec<Diagnostic> {
    let mut operations = 0;
    kernel.body.walk(&mut |inst| operations += usize::from(!matches!(inst.op, Op::Const(_) | Op::Ret(_))));
    if operations > limits::OPERATIONS {
        return vec![too_large(site, Some(operations))];
    }
    // Only code that rustc refuses lowers to invalid IR, such as the negation of a `bool`.
    if let Err(error) = kernel.verify() {
        return vec![Diagnostic::mistake(site, error.to_string())];
    }
    let mut findings = divergence::check(kernel);
    if findings.is_empty() {
        findings = races::check(kernel);
    }
    let diagnostics = findings.into_iter().map(|finding| Diagnostic {
        notes: finding.notes.into_iter().map(|note| (sites[note.span.index()], note.message)).collect(),
        ..Diagnostic::new(sites[finding.span.index()], finding.message, finding.help)
    });
    diagnostics.collect()
}
