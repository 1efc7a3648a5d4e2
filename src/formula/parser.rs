//! Parses a formula to postfix order, so that nothing after this needs to recurse over it.

use std::ops::Range;

use super::lexer::{Token, tokens};
use super::{Checked, Fault};

const MAX_FORMULA_BYTES: usize = 8192;
const MAX_NESTING: usize = 64;

#[derive(Debug)]
pub struct Term<'a> {
    pub kind: TermKind<'a>,
    /// The whole subexpression that ends with this term.
    pub span: Range<usize>,
}

#[derive(Debug)]
pub enum TermKind<'a> {
    Number(f64),
    Name(Path<'a>),
    Quoted(&'a str),
    /// A function or an operator, applied to the last `arguments` values.
    Call {
        name: &'a str,
        arguments: usize,
    },
}

/// A name, with the table and the instrument that it is said to be of.
#[derive(Debug)]
pub struct Path<'a> {
    pub of: Option<(Whose<'a>, Range<usize>)>,
    pub table: Option<&'a str>,
    pub name: &'a str,
}

#[derive(Debug)]
pub enum Whose<'a> {
    Quoted(&'a str),
    Param(&'a str),
}

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Any,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
}

fn infix_binding(symbol: &str) -> Option<Binding> {
    Some(match symbol {
        "or" => Binding::Or,
        "and" => Binding::And,
        "<" | "<=" | ">" | ">=" | "==" | "!=" => Binding::Comparison,
        "+" | "-" => Binding::Sum,
        "*" | "/" => Binding::Product,
        "**" => Binding::Power,
        _ => return None,
    })
}

pub fn parse(formula: &str) -> Checked<Vec<Term<'_>>> {
    if formula.len() > MAX_FORMULA_BYTES {
        let message = format!("a formula may have {MAX_FORMULA_BYTES} bytes; split this one into several features");
        return Err(Fault::new(&(0..formula.len()), message));
    }
    let mut parser = Parser { formula, tokens: tokens(formula)?, next: 0, nesting: 0, terms: Vec::new() };
    parser.expression(Binding::Any)?;
    if parser.peek() == Token::End { Ok(parser.terms) } else { Err(parser.expected("an operator")) }
}

struct Parser<'a> {
    formula: &'a str,
    tokens: Vec<(Token<'a>, Range<usize>)>,
    /// Never passes [`Token::End`].
    next: usize,
    nesting: usize,
    terms: Vec<Term<'a>>,
}

impl<'a> Parser<'a> {
    /// An operand and every following operator that binds tighter than `outer`.
    fn expression(&mut self, outer: Binding) -> Checked<()> {
        if self.nesting > MAX_NESTING {
            return Err(Fault::new(self.span(), format!("this is nested more than {MAX_NESTING} deep")));
        }
        self.nesting += 1;
        let start = self.span().start;
        self.operand()?;
        let mut previous = Binding::Any;
        while let Token::Symbol(symbol) = self.peek()
            && let Some(binding) = infix_binding(symbol).filter(|&binding| binding > outer)
        {
            if binding == Binding::Comparison && previous == binding {
                return Err(Fault::new(self.span(), "comparisons do not chain; join them with `and`"));
            }
            self.next += 1;
            // Powers group from the right.
            self.expression(if binding == Binding::Power { Binding::Sign } else { binding })?;
            self.push(TermKind::Call { name: symbol, arguments: 2 }, start);
            previous = binding;
        }
        self.nesting -= 1;
        Ok(())
    }

    fn operand(&mut self) -> Checked<()> {
        let start = self.span().start;
        match self.peek() {
            Token::Number(number) => self.leaf(TermKind::Number(number)),
            Token::Quoted(text) => self.leaf(TermKind::Quoted(text)),
            Token::Name(name) if self.tokens[self.next + 1].0 == Token::Symbol("(") => {
                if name == "of" {
                    self.of()?
                } else {
                    self.call(name)?
                }
            }
            Token::Name(_) => self.path(None)?,
            Token::Symbol("(") => {
                self.next += 1;
                self.expression(Binding::Any)?;
                self.expect(")", "`)`")?;
            }
            Token::Symbol(sign @ ("-" | "+")) => {
                self.leaf(TermKind::Number(0.0));
                self.expression(Binding::Sign)?;
                self.push(TermKind::Call { name: sign, arguments: 2 }, start);
            }
            Token::Symbol(name @ "not") => {
                self.next += 1;
                self.expression(Binding::Not)?;
                self.push(TermKind::Call { name, arguments: 1 }, start);
            }
            Token::Symbol(_) | Token::End => return Err(self.expected("a value")),
        }
        self.index(start)
    }

    /// `of(instrument, name)`
    fn of(&mut self) -> Checked<()> {
        self.next += 2;
        let whose = match self.peek() {
            Token::Quoted(name) => Whose::Quoted(name),
            Token::Name(name) => Whose::Param(name),
            _ => return Err(self.expected("an instrument in quotes, or a parameter")),
        };
        let span = self.span().clone();
        self.next += 1;
        self.expect(",", "`,`")?;
        let start = self.span().start;
        self.path(Some((whose, span)))?;
        self.index(start)?;
        self.expect(")", "`)`, as `of` takes the name of a column or a feature and no formula")
    }

    fn path(&mut self, of: Option<(Whose<'a>, Range<usize>)>) -> Checked<()> {
        let (start, first) = (self.span().start, self.name()?);
        let (table, name) = if self.take(".") { (Some(first), self.name()?) } else { (None, first) };
        self.push(TermKind::Name(Path { of, table, name }), start);
        Ok(())
    }

    fn name(&mut self) -> Checked<&'a str> {
        let Token::Name(name) = self.peek() else { return Err(self.expected("a name")) };
        self.next += 1;
        Ok(name)
    }

    /// Takes an index, if one follows the value that began at `start`.
    fn index(&mut self, start: usize) -> Checked<()> {
        if self.take("[") {
            self.expression(Binding::Any)?;
            self.expect("]", "`]`")?;
            self.push(TermKind::Call { name: "array_extract", arguments: 2 }, start);
        }
        Ok(())
    }

    fn call(&mut self, name: &'a str) -> Checked<()> {
        let start = self.span().start;
        self.next += 2;
        let mut arguments = 0;
        while !self.take(")") {
            if arguments > 0 {
                self.expect(",", "`,` or `)`")?;
            }
            self.expression(Binding::Any)?;
            arguments += 1;
        }
        self.push(TermKind::Call { name, arguments }, start);
        Ok(())
    }

    fn leaf(&mut self, kind: TermKind<'a>) {
        let start = self.span().start;
        self.next += 1;
        self.push(kind, start);
    }

    /// Adds a term that reaches from `start` to the last token taken.
    fn push(&mut self, kind: TermKind<'a>, start: usize) {
        self.terms.push(Term { kind, span: start..self.tokens[self.next - 1].1.end });
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[self.next].0
    }

    fn span(&self) -> &Range<usize> {
        &self.tokens[self.next].1
    }

    fn take(&mut self, symbol: &str) -> bool {
        let found = self.peek() == Token::Symbol(symbol);
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &str, wanted: &str) -> Checked<()> {
        if self.take(symbol) { Ok(()) } else { Err(self.expected(wanted)) }
    }

    fn expected(&self, wanted: &str) -> Fault {
        let message = match self.peek() {
            Token::End => format!("expected {wanted}, but the formula ends here"),
            _ => format!("expected {wanted}, found `{}`", &self.formula[self.span().clone()]),
        };
        Fault::new(self.span(), message)
    }
}
