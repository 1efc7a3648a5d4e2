//! Every function and operator. To add one, add a line to its family's `FUNCTIONS`.

mod array;
mod calendar;
mod call;
mod rolling;
mod row;
mod series;

use std::ops::Range;

use self::call::Call;
use super::graph::Graph;
use super::lexer::is_name;
use super::lower::{Operand, Value, lower};
use super::nearest::unknown;
use super::parser::parse;
use super::{Checked, Fault};

const FAMILIES: [&[Function]; 5] =
    [row::FUNCTIONS, series::FUNCTIONS, rolling::FUNCTIONS, array::FUNCTIONS, calendar::FUNCTIONS];

/// Functions may share a name if their numbers of parameters differ.
struct Function {
    /// As errors show it: `lag(x, n)`. A last parameter of `...` stands for any number more.
    signature: &'static str,
    body: Body,
}

enum Body {
    Native(fn(&mut Call) -> Checked<Value>),
    /// A formula over the parameters, whose parts are shared like those of any other.
    Derived(&'static str),
}

const fn native(signature: &'static str, build: fn(&mut Call) -> Checked<Value>) -> Function {
    Function { signature, body: Body::Native(build) }
}

const fn derived(signature: &'static str, formula: &'static str) -> Function {
    Function { signature, body: Body::Derived(formula) }
}

impl Function {
    fn all() -> impl Iterator<Item = &'static Self> {
        FAMILIES.into_iter().flatten()
    }

    fn name(&self) -> &'static str {
        self.signature.split('(').next().unwrap_or(self.signature)
    }

    fn parameters(&self) -> impl Iterator<Item = &'static str> {
        self.signature[self.name().len()..].trim_matches(['(', ')']).split(", ")
    }

    fn takes(&self, arguments: usize) -> bool {
        let parameters = self.parameters().count();
        if self.signature.ends_with("...)") { arguments >= parameters - 1 } else { arguments == parameters }
    }
}

/// Adds the call of `name` at `span` to the graph.
pub fn apply(name: &str, arguments: &[Operand], span: &Range<usize>, graph: &mut Graph) -> Checked<Value> {
    let function = find(name, arguments.len(), span)?;
    if arguments.iter().any(|argument| matches!(argument.value, Value::Failed)) {
        return Ok(Value::Failed);
    }
    match function.body {
        Body::Native(build) => build(&mut Call { name, arguments, graph }),
        Body::Derived(formula) => {
            // Arguments keep their spans, so that errors point into the user's formula.
            let result = lower(&parse(formula)?, graph, &|name, _, _| {
                let index = function.parameters().position(|parameter| parameter == name);
                Ok(arguments[index.expect("a derived function names only its parameters")].clone())
            });
            Ok(result?.value)
        }
    }
}

fn find(name: &str, arguments: usize, span: &Range<usize>) -> Checked<&'static Function> {
    let named = || Function::all().filter(|function| function.name() == name);
    if let Some(function) = named().find(|function| function.takes(arguments)) {
        return Ok(function);
    }
    let signatures: Vec<_> = named().map(|function| format!("`{}`", function.signature)).collect();
    if signatures.is_empty() {
        let known = Function::all().map(Function::name).filter(|name| is_name(name));
        return Err(Fault::new(&(span.start..span.start + name.len()), unknown("function", name, known)));
    }
    let plural = if arguments == 1 { "" } else { "s" };
    Err(Fault::new(span, format!("expected {}, found {arguments} argument{plural}", signatures.join(" or "))))
}
