//! Writes Rust statements, and gives equal expressions one name.

use std::fmt::{Arguments, Write};
use std::rc::Rc;

use rustc_hash::FxHashMap;

/// An expression that mentions only variables which never change.
pub type Text = Rc<str>;

/// Appends a formatted statement.
macro_rules! emit {
    ($emitter:expr, $($format:tt)*) => {{
        let statement = format!($($format)*);
        $emitter.out.push(&statement)
    }};
}
pub(super) use emit;

#[derive(Default)]
pub struct Writer {
    scope: Scope,
    enclosing: Vec<Scope>,
    known: FxHashMap<Text, Text>,
    names: u32,
}

#[derive(Default)]
struct Scope {
    /// One `let` declares them all: each `let` nests a scope, and thousands overflow rustc's stack.
    variables: String,
    statements: String,
    expressions: Vec<Text>,
}

impl Writer {
    pub fn push(&mut self, statement: &str) {
        self.scope.statements += statement;
        self.scope.statements.push('\n');
    }

    /// A name that nothing has declared.
    pub fn name(&mut self) -> Text {
        self.names += 1;
        format!("v{}", self.names).into()
    }

    /// The number in the next name.
    pub fn next_number(&self) -> u32 {
        self.names + 1
    }

    /// A variable that the caller assigns once.
    pub fn declare(&mut self) -> Text {
        let name = self.name();
        self.scope.variables += &name;
        self.scope.variables.push(',');
        name
    }

    /// Evaluates an expression here.
    pub fn evaluate(&mut self, expression: Arguments) -> Text {
        let name = self.declare();
        _ = writeln!(self.scope.statements, "{name}={expression};");
        name
    }

    /// Names a pure expression, unless it is a name or has one.
    pub fn bind(&mut self, expression: impl Into<Text>) -> Text {
        let expression = expression.into();
        if !expression.contains(['(', ' ', '!', '+', '-', '*', '/', '&', '|', '^', '<', '>', '=']) {
            return expression;
        }
        if let Some(name) = self.known.get(&expression) {
            return name.clone();
        }
        let name = self.evaluate(format_args!("{expression}"));
        self.scope.expressions.push(expression.clone());
        self.known.insert(expression, name.clone());
        name
    }

    /// Leaves an expression to be computed where it is used, which is often a path that never runs.
    pub fn defer(&mut self, expression: String) -> Text {
        const LONGEST: usize = 320;
        if expression.len() > LONGEST { self.bind(expression) } else { expression.into() }
    }

    pub fn open(&mut self) {
        self.enclosing.push(std::mem::take(&mut self.scope));
    }

    /// The statements since [`open`](Self::open), for the caller to put in braces.
    pub fn close(&mut self) -> String {
        let scope = std::mem::replace(&mut self.scope, self.enclosing.pop().unwrap_or_default());
        for expression in &scope.expressions {
            self.known.remove(expression);
        }
        if scope.variables.is_empty() {
            scope.statements
        } else {
            format!("let({});\n{}", scope.variables, scope.statements)
        }
    }
}

/// The items, each followed by a comma, in parentheses.
pub fn tuple<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().fold(String::from("("), |text, item| text + item.as_ref() + ",") + ")"
}

/// The variables in an expression whose numbers are at least `first`.
pub fn names_from(first: u32, expression: &str) -> impl Iterator<Item = String> {
    let is_recent =
        move |word: &&str| word.strip_prefix('v').and_then(|number| number.parse().ok()) >= Some(first);
    expression
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(is_recent)
        .map(String::from)
}
