//! Rust's types as a kernel has them, and their unification.
//!
//! References carry no lifetime and no mutability: rustc checks both, and neither changes the code.

use std::rc::Rc;

use kernel_ir::Type;
use rustc_hash::FxHashMap;

use crate::program::DefId;

/// A number type or `bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub ir: Type,
    /// Tells `usize` from `u64`, and `isize` from `i64`.
    pub is_size: bool,
}

impl Scalar {
    pub fn named(name: &str) -> Option<Scalar> {
        use Type::*;
        let plain = [Bool, U8, U16, U32, U64, I8, I16, I32, I64, F16, BF16, F32, F64];
        match name {
            "usize" => Some(Scalar { ir: U64, is_size: true }),
            "isize" => Some(Scalar { ir: I64, is_size: true }),
            _ => plain.into_iter().find(|ir| ir.name() == name).map(Scalar::from),
        }
    }

    pub fn name(self) -> &'static str {
        match self.ir {
            Type::U64 if self.is_size => "usize",
            Type::I64 if self.is_size => "isize",
            ir => ir.name(),
        }
    }
}

impl From<Type> for Scalar {
    fn from(ir: Type) -> Scalar {
        Scalar { ir, is_size: false }
    }
}

/// A handle into [`Types`]. A constant generic argument is one too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(u32);

impl Ty {
    /// The type of what was refused. It fits everywhere, so that errors do not cascade.
    pub const ERROR: Ty = Ty(0);
    pub const NEVER: Ty = Ty(1);
    pub const UNIT: Ty = Ty(2);
    pub const BOOL: Ty = Ty(3);
    pub const USIZE: Ty = Ty(4);
}

/// What a type is, apart from its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Error,
    Never,
    Scalar(Scalar),
    Tuple,
    /// Its arguments are the element and the length.
    Array,
    Slice,
    Reference,
    /// A struct or an enum.
    Named(DefId),
    /// The bits of a constant argument.
    Const(u64),
    /// Not inferred yet.
    Unknown(Class),
}

/// What an unknown type may turn out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Any,
    Integer,
    Float,
}

struct Node {
    head: Head,
    arguments: Rc<[Ty]>,
    /// What an unknown type was found to be.
    link: Option<Ty>,
    /// Whether it was made without an unknown type in it.
    is_closed: bool,
    /// Whether it stands for a generic parameter, and links to the argument.
    is_parameter: bool,
}

/// Every type of a compilation. Equal types without unknowns have equal handles.
pub struct Types {
    nodes: Vec<Node>,
    interned: FxHashMap<(Head, Rc<[Ty]>), Ty>,
    /// The unknowns that were linked, in order, so that a trial can be undone.
    trail: Vec<Ty>,
}

impl Types {
    pub fn new() -> Types {
        let mut types = Types { nodes: Vec::new(), interned: FxHashMap::default(), trail: Vec::new() };
        let usize = Scalar { ir: Type::U64, is_size: true };
        for head in
            [Head::Error, Head::Never, Head::Tuple, Head::Scalar(Type::Bool.into()), Head::Scalar(usize)]
        {
            types.make(head, &[]);
        }
        types
    }

    pub fn make(&mut self, head: Head, arguments: &[Ty]) -> Ty {
        let is_closed = arguments.iter().all(|argument| self.node(*argument).is_closed);
        let arguments: Rc<[Ty]> = arguments.into();
        *self.interned.entry((head, arguments.clone())).or_insert_with(|| {
            self.nodes.push(Node { head, arguments, link: None, is_closed, is_parameter: false });
            Ty(self.nodes.len() as u32 - 1)
        })
    }

    pub fn unknown(&mut self, class: Class) -> Ty {
        let arguments = self.nodes[0].arguments.clone();
        self.nodes.push(Node {
            head: Head::Unknown(class),
            arguments,
            link: None,
            is_closed: false,
            is_parameter: false,
        });
        Ty(self.nodes.len() as u32 - 1)
    }

    /// `argument`, as the function that is generic over it sees it.
    pub fn parameter(&mut self, argument: Ty) -> Ty {
        let ty = self.unknown(Class::Any);
        let node = &mut self.nodes[ty.0 as usize];
        (node.link, node.is_parameter) = (Some(argument), true);
        ty
    }

    /// The generic parameter that `ty` was inferred from. rustc knows such a type only by its bounds.
    pub fn as_parameter(&self, mut ty: Ty) -> Option<Ty> {
        while !self.node(ty).is_parameter {
            ty = self.node(ty).link?;
        }
        Some(ty)
    }

    pub fn scalar(&mut self, scalar: impl Into<Scalar>) -> Ty {
        self.make(Head::Scalar(scalar.into()), &[])
    }

    pub fn reference(&mut self, to: Ty) -> Ty {
        self.make(Head::Reference, &[to])
    }

    pub fn array(&mut self, element: Ty, len: u64) -> Ty {
        let len = self.make(Head::Const(len), &[]);
        self.make(Head::Array, &[element, len])
    }

    fn node(&self, ty: Ty) -> &Node {
        &self.nodes[ty.0 as usize]
    }

    fn follow(&self, mut ty: Ty) -> Ty {
        while let Some(link) = self.node(ty).link {
            ty = link;
        }
        ty
    }

    pub fn head(&self, ty: Ty) -> Head {
        self.node(self.follow(ty)).head
    }

    pub fn arguments(&self, ty: Ty) -> Rc<[Ty]> {
        self.node(self.follow(ty)).arguments.clone()
    }

    /// An array's or a slice's element, a reference's target, or an `Option`'s content.
    pub fn inner(&self, ty: Ty) -> Ty {
        self.node(self.follow(ty)).arguments.first().copied().unwrap_or(Ty::ERROR)
    }

    /// `ty` behind all its references.
    pub fn peeled(&self, mut ty: Ty) -> Ty {
        while self.head(ty) == Head::Reference {
            ty = self.inner(ty);
        }
        ty
    }

    pub fn as_scalar(&self, ty: Ty) -> Option<Scalar> {
        if let Head::Scalar(scalar) = self.head(ty) { Some(scalar) } else { None }
    }

    pub fn array_len(&self, array: Ty) -> Option<u64> {
        self.constant(*self.arguments(array).get(1)?)
    }

    /// The bits of a constant argument.
    pub fn constant(&self, argument: Ty) -> Option<u64> {
        if let Head::Const(bits) = self.head(argument) { Some(bits) } else { None }
    }

    /// Whether `ty` is a number or a `bool`, or the type of a literal.
    pub fn is_primitive(&self, ty: Ty) -> bool {
        matches!(self.head(ty), Head::Scalar(_) | Head::Unknown(Class::Integer | Class::Float))
    }

    /// The one handle of `ty`, with all that is inferred filled in.
    pub fn resolve(&mut self, ty: Ty) -> Ty {
        let ty = self.follow(ty);
        let node = self.node(ty);
        if node.is_closed || node.arguments.is_empty() {
            return ty;
        }
        let (head, arguments) = (node.head, node.arguments.clone());
        let arguments: Vec<Ty> = arguments.iter().map(|&argument| self.resolve(argument)).collect();
        self.make(head, &arguments)
    }

    /// Makes two types equal if they can be; if not, some of their unknowns may still have been decided.
    pub fn unify(&mut self, a: Ty, b: Ty) -> bool {
        let (named_a, named_b) = (self.as_parameter(a), self.as_parameter(b));
        let (a, b) = (self.follow(a), self.follow(b));
        match (self.node(a).head, self.node(b).head) {
            _ if a == b => true,
            // The newer unknown links to the older, which keeps chains of links short.
            (Head::Unknown(x), Head::Unknown(y)) if x == y && a.0 < b.0 => self.link(b, a),
            (Head::Unknown(Class::Any), _) => self.link(a, named_b.unwrap_or(b)),
            (_, Head::Unknown(Class::Any)) => self.link(b, named_a.unwrap_or(a)),
            (Head::Unknown(class), head) => admits(class, head) && self.link(a, b),
            (head, Head::Unknown(class)) => admits(class, head) && self.link(b, a),
            (Head::Error, _) | (_, Head::Error) => true,
            (x, y) => {
                let (left, right) = (self.arguments(a), self.arguments(b));
                x == y
                    && left.len() == right.len()
                    && left.iter().zip(&*right).all(|(&a, &b)| self.unify(a, b))
            }
        }
    }

    fn link(&mut self, unknown: Ty, to: Ty) -> bool {
        if self.contains(to, unknown) {
            return false;
        }
        self.nodes[unknown.0 as usize].link = Some(to);
        self.trail.push(unknown);
        true
    }

    fn contains(&self, ty: Ty, unknown: Ty) -> bool {
        let ty = self.follow(ty);
        let node = self.node(ty);
        ty == unknown || !node.is_closed && node.arguments.iter().any(|&inner| self.contains(inner, unknown))
    }

    /// Whether each pair could be unified. Nothing is decided.
    pub fn could_unify(&mut self, pairs: &[(Ty, Ty)]) -> bool {
        let mark = self.trail.len();
        let fits = pairs.iter().all(|&(a, b)| self.unify(a, b));
        for unknown in self.trail.drain(mark..) {
            self.nodes[unknown.0 as usize].link = None;
        }
        fits
    }
}

fn admits(class: Class, head: Head) -> bool {
    match head {
        Head::Error => true,
        Head::Unknown(other) => other == class,
        Head::Scalar(scalar) if class == Class::Integer => scalar.ir.is_integer(),
        Head::Scalar(scalar) => scalar.ir.is_float(),
        _ => false,
    }
}
