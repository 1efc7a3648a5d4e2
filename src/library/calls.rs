//! Writes out a formula's calls of library entries. The compiler then computes once what they have in common.

use std::collections::BTreeMap;

use super::Parameter;
use super::scan::{Mistake, Piece, is_called, is_word, one_line, pieces};
use crate::formula::{function_names, is_function, nearest};

/// What the compiler takes.
const MAX_BYTES: usize = 8192;

/// The entries that formulas can call.
#[derive(Clone, Default)]
pub struct Callables(BTreeMap<String, Callable>);

#[derive(Clone)]
struct Callable {
    arguments: Vec<String>,
    /// Of a feature's arguments, where they are numbers.
    bounds: Vec<(String, (f64, f64))>,
    /// Calls no other entry.
    body: String,
}

/// A bracket that is not yet closed.
struct Open<'a> {
    call: Option<(Piece<'a>, &'a Callable)>,
    /// The places, in the output, of the bracket and of each comma directly within it.
    separators: Vec<usize>,
    /// Where the call starts in the output.
    start: usize,
}

impl Callables {
    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// `body` is already written out.
    pub fn add(&mut self, name: &str, arguments: &[&str], body: &str) {
        let arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
        self.0.insert(name.to_owned(), Callable { arguments, bounds: Vec::new(), body: one_line(body) });
    }

    /// From now on, a number in a call of `name` must suit its parameter.
    pub fn bound(&mut self, name: &str, params: &[Parameter]) {
        if let Some(callable) = self.0.get_mut(name) {
            callable.bounds = params.iter().filter_map(|it| Some((it.name.clone(), it.kind.bounds()?))).collect();
        }
    }

    /// Refuses a misspelt entry, which the compiler would not know of.
    fn find(&self, name: Piece) -> Result<Option<&Callable>, Mistake> {
        if self.contains(name.text) || is_function(name.text) {
            return Ok(self.0.get(name.text));
        }
        let near = nearest(name.text, function_names().chain(self.0.keys().map(String::as_str)));
        near.filter(|near| self.contains(near)).map_or(Ok(None), |near| {
            let message = format!("unknown function `{}`; did you mean `{near}`?", name.text);
            Err(Mistake { span: name.start..name.end(), message })
        })
    }

    /// A formula that calls no entry comes back as it is. `params` are its own names.
    pub fn write_out(&self, formula: &str, params: &[&str]) -> Result<String, Mistake> {
        let pieces = pieces(formula);
        let (mut out, mut copied, mut opens, mut name_start) = (String::new(), 0, Vec::<Open>::new(), 0);
        for (index, piece) in pieces.iter().enumerate() {
            out.push_str(&formula[copied..piece.end()]);
            copied = piece.end();
            let at = out.len() - piece.text.len();
            match piece.text {
                "(" | "[" => {
                    let name = index.checked_sub(1).filter(|&name| is_called(&pieces, name)).map(|name| pieces[name]);
                    let call =
                        name.zip(name.filter(|name| is_word(name.text)).map_or(Ok(None), |name| self.find(name))?);
                    opens.push(Open { call, separators: vec![at], start: name_start });
                }
                "," => opens.last_mut().into_iter().for_each(|open| open.separators.push(at)),
                ")" | "]" => {
                    if let Some(Open { call: Some((name, callable)), mut separators, start }) = opens.pop()
                        && piece.text == ")"
                    {
                        separators.push(at);
                        let given: Vec<_> =
                            separators.windows(2).map(|ends| out[ends[0] + 1..ends[1]].trim()).collect();
                        let body = callable.apply(name.text, if given == [""] { &[] } else { &given }, params, start);
                        let body = body.map_err(|message| Mistake { span: name.start..piece.end(), message })?;
                        out.replace_range(start.., &body);
                    }
                }
                _ => name_start = at,
            }
        }
        Ok(out + &formula[copied..])
    }
}

impl Callable {
    /// The body in brackets, with `given` for its arguments, to follow `used` bytes of formula.
    fn apply(&self, name: &str, given: &[&str], params: &[&str], used: usize) -> Result<String, String> {
        if given.len() != self.arguments.len() {
            let plural = if given.len() == 1 { "" } else { "s" };
            let arguments = self.arguments.join(", ");
            return Err(format!("expected `{name}({arguments})`, found {} argument{plural}", given.len()));
        }
        for (argument, value) in self.arguments.iter().zip(given) {
            if let Some((_, (min, max))) = self.bounds.iter().find(|bounds| bounds.0 == *argument)
                && value.replace('_', "").parse().is_ok_and(|x: f64| x.is_finite() && (x < *min || x > *max))
            {
                return Err(format!("`{argument}` of `{name}` must be from {min} to {max}, not {value}"));
            }
        }
        let body = pieces(&self.body);
        let (mut out, mut copied) = (String::from("("), 0);
        for (index, piece) in body.iter().enumerate() {
            out.push_str(&self.body[copied..piece.start]);
            copied = piece.end();
            match self.arguments.iter().position(|argument| argument == piece.text).map(|place| given[place]) {
                _ if is_called(&body, index) => out.push_str(piece.text),
                Some(value) if pieces(value).len() == 1 => out.push_str(value),
                Some(value) => out.extend(["(", value, ")"]),
                None if params.contains(&piece.text) => {
                    return Err(format!("`{name}` reads `{}`, which a parameter of that name hides", piece.text));
                }
                None => out.push_str(piece.text),
            }
            if used + out.len() > MAX_BYTES {
                return Err(format!("written out, this is over {MAX_BYTES} bytes; split it into several features"));
            }
        }
        Ok(out + ")")
    }
}

/// The names that `formula` calls, with their places.
pub fn called(formula: &str) -> Vec<Piece<'_>> {
    let pieces = pieces(formula);
    (0..pieces.len()).filter(|&index| is_called(&pieces, index)).map(|index| pieces[index]).collect()
}
