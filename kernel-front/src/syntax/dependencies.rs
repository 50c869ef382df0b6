//! Finds the `#[device]` items that an item names.

use rustc_hash::FxHashSet;
use syn::visit::{self, Visit};
use syn::{Expr, Item, Pat, Path, Stmt};

use super::macros::{self, Call};
use super::paths::{self, Root};
use super::scope::Scope;
use super::{Options, name_of};

/// A path that must lead to a `#[device]` item.
pub struct Dependency {
    /// The segments' names joined by `::`, by which the item is looked up once it is linked.
    pub key: String,
    /// The path, without generic arguments or an associated item.
    pub path: Path,
}

/// What `item` and its attribute name outside themselves, each once.
pub fn dependencies(item: &Item, options: &Options) -> Vec<Dependency> {
    let mut finder = Finder::default();
    let members = match item {
        Item::Mod(module) => module.content.as_ref().map_or(&[][..], |(_, items)| items),
        _ => std::slice::from_ref(item),
    };
    for name in members.iter().filter_map(crate::program::item_name).map(name_of) {
        finder.seen.extend([format!("self::{name}"), name]);
    }
    options.shapes().for_each(|shape| finder.shape(shape, options));
    options
        .instances
        .iter()
        .flat_map(|(_, list)| list)
        .for_each(|entry| finder.visit_generic_argument(entry));
    members.iter().for_each(|member| finder.member(member));
    finder.found
}

#[derive(Default)]
struct Finder {
    found: Vec<Dependency>,
    seen: FxHashSet<String>,
    variables: Scope<()>,
    generics: Scope<()>,
    is_refutable: bool,
}

impl Finder {
    fn shape(&mut self, shape: &Expr, options: &Options) {
        self.scoped(|finder| {
            options.instances.iter().for_each(|(name, _)| finder.generics.bind(name, ()));
            finder.visit_expr(shape);
        });
    }

    fn member(&mut self, item: &Item) {
        self.scoped(|finder| match item {
            Item::Fn(_) | Item::Const(_) | Item::Struct(_) | Item::Enum(_) | Item::Type(_) => {
                visit::visit_item(finder, item);
            }
            Item::Impl(block) if crate::program::is_for_kernels(block) => {
                finder.visit_generics(&block.generics);
                finder.visit_type(&block.self_ty);
                block.items.iter().for_each(|item| finder.scoped(|finder| finder.visit_impl_item(item)));
            }
            _ => {}
        });
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let marks = (self.variables.mark(), self.generics.mark());
        visit(self);
        self.variables.leave(marks.0);
        self.generics.leave(marks.1);
    }

    fn pattern(&mut self, pattern: &Pat, is_refutable: bool) {
        let outer = std::mem::replace(&mut self.is_refutable, is_refutable);
        self.visit_pat(pattern);
        self.is_refutable = outer;
    }

    fn format(&mut self, format: &Option<macros::Format>) {
        format.iter().flat_map(|format| &format.arguments).for_each(|argument| self.visit_expr(argument));
    }
}

impl Visit<'_> for Finder {
    fn visit_path(&mut self, path: &Path) {
        path.segments.iter().for_each(|segment| self.visit_path_arguments(&segment.arguments));
        let names = paths::names(path);
        let Some(first) = path.segments.first() else { return };
        if names[0] == "Self" || names == ["self"] || self.generics.has(&first.ident) {
            return;
        }
        let (Root::Item, len) = paths::root(&names) else { return };
        let key = names[..len].join("::");
        if self.seen.insert(key.clone()) {
            let segments = path.segments.iter().take(len).map(|s| syn::PathSegment::from(s.ident.clone()));
            let path = Path { leading_colon: path.leading_colon, segments: segments.collect() };
            self.found.push(Dependency { key, path });
        }
    }

    fn visit_expr(&mut self, mut expr: &Expr) {
        // Long sums and `else if` chains are deep trees, so these two are walked in loops.
        let mut operands = Vec::new();
        while let Expr::Binary(binary) = expr {
            operands.push(&*binary.right);
            expr = &binary.left;
        }
        while let Expr::If(branch) = expr {
            self.scoped(|finder| {
                finder.visit_expr(&branch.cond);
                finder.visit_block(&branch.then_branch);
            });
            let Some((_, otherwise)) = &branch.else_branch else { break };
            expr = otherwise;
        }
        match expr {
            Expr::If(_) | Expr::Closure(_) | Expr::Async(_) | Expr::Unsafe(_) => {}
            Expr::Path(path) if path.qself.is_some() => {
                path.qself.iter().for_each(|qself| self.visit_qself(qself))
            }
            Expr::Path(path) if path.path.get_ident().is_some_and(|name| self.variables.has(name)) => {}
            Expr::Let(test) => {
                self.visit_expr(&test.expr);
                self.pattern(&test.pat, true);
            }
            Expr::ForLoop(each) => {
                self.visit_expr(&each.expr);
                self.scoped(|finder| {
                    finder.pattern(&each.pat, false);
                    finder.visit_block(&each.body);
                });
            }
            Expr::While(_) => self.scoped(|finder| visit::visit_expr(finder, expr)),
            _ => visit::visit_expr(self, expr),
        }
        operands.into_iter().rev().for_each(|operand| self.visit_expr(operand));
    }

    fn visit_block(&mut self, block: &syn::Block) {
        self.scoped(|finder| {
            // A nested item is refused later; its uses need no error of their own.
            for statement in &block.stmts {
                let Stmt::Item(item) = statement else { continue };
                crate::program::nested_names(item)
                    .into_iter()
                    .for_each(|name| finder.generics.bind(name, ()));
            }
            block.stmts.iter().for_each(|statement| finder.visit_stmt(statement));
        });
    }

    fn visit_local(&mut self, local: &syn::Local) {
        local.init.iter().for_each(|init| self.visit_local_init(init));
        self.pattern(&local.pat, local.init.as_ref().is_some_and(|init| init.diverge.is_some()));
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        self.scoped(|finder| {
            finder.pattern(&arm.pat, true);
            finder.visit_expr(&arm.body);
        });
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        if paths::names_constant(pattern, self.is_refutable) {
            return self.visit_path(&pattern.ident.clone().into());
        }
        self.variables.bind(&pattern.ident, ());
        pattern.subpat.iter().for_each(|(_, inner)| self.visit_pat(inner));
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        match macros::parse(call) {
            Some(Ok(Call::Assert { condition, message, .. })) => {
                self.visit_expr(&condition);
                self.format(&message);
            }
            Some(Ok(Call::Compare { operands, message, .. })) => {
                operands.iter().for_each(|operand| self.visit_expr(operand));
                self.format(&message);
            }
            Some(Ok(Call::Panic { message, .. } | Call::Print(message))) => self.format(&message),
            Some(Ok(Call::Matches { value, pattern, guard })) => self.scoped(|finder| {
                finder.visit_expr(&value);
                finder.pattern(&pattern, true);
                guard.iter().for_each(|guard| finder.visit_expr(guard));
            }),
            Some(Err(_)) | None => {}
        }
    }

    fn visit_generics(&mut self, generics: &syn::Generics) {
        generics.type_params().for_each(|param| self.generics.bind(&param.ident, ()));
        generics.const_params().for_each(|param| self.generics.bind(&param.ident, ()));
        generics.params.iter().for_each(|param| self.visit_generic_param(param));
    }

    fn visit_type_path(&mut self, path: &syn::TypePath) {
        match &path.qself {
            Some(qself) => self.visit_qself(qself),
            None => self.visit_path(&path.path),
        }
    }

    fn visit_item(&mut self, _: &Item) {}
    fn visit_attribute(&mut self, _: &syn::Attribute) {}
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
    fn visit_type_param_bound(&mut self, _: &syn::TypeParamBound) {}
}
