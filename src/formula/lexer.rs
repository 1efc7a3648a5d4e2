//! Cuts a formula into tokens.

use std::ops::Range;

use super::{Checked, Fault};

const KEYWORDS: [&str; 3] = ["and", "or", "not"];
/// A symbol comes before those that it starts with.
const SYMBOLS: [&str; 17] = ["**", "<=", ">=", "==", "!=", "+", "-", "*", "/", "<", ">", "(", ")", "[", "]", ",", "."];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Number(f64),
    Name(&'a str),
    /// Text in quotes, which is how a duration or an instrument is written.
    Quoted(&'a str),
    /// An operator, a keyword or punctuation.
    Symbol(&'a str),
    End,
}

/// The tokens of `formula` with their bytes. The last is [`Token::End`].
pub fn tokens(formula: &str) -> Checked<Vec<(Token<'_>, Range<usize>)>> {
    let mut tokens = Vec::new();
    let mut rest = formula.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = formula.len() - rest.len();
        let (token, len) = first_token(rest, first);
        let span = start..start + len;
        tokens.push((token.map_err(|message| Fault::new(&span, message))?, span));
        rest = rest[len..].trim_start();
    }
    tokens.push((Token::End, formula.len()..formula.len()));
    Ok(tokens)
}

/// Whether a formula could refer to something called `text`.
pub fn is_name(text: &str) -> bool {
    text.starts_with(starts_word) && text.chars().all(continues_word) && !KEYWORDS.contains(&text)
}

fn starts_word(letter: char) -> bool {
    letter.is_ascii_alphabetic() || letter == '_'
}

fn continues_word(letter: char) -> bool {
    starts_word(letter) || letter.is_ascii_digit()
}

/// The token that `text` starts with, or what is wrong there, and its length.
fn first_token(text: &str, first: char) -> (Result<Token<'_>, String>, usize) {
    if starts_word(first) {
        let word = text.split(|letter| !continues_word(letter)).next().unwrap_or(text);
        (Ok(if is_name(word) { Token::Name(word) } else { Token::Symbol(word) }), word.len())
    } else if first.is_ascii_digit() || (first == '.' && !text[1..].starts_with(starts_word)) {
        number(text)
    } else if first == '"' || first == '\'' {
        match text[1..].find(first) {
            Some(inner) => (Ok(Token::Quoted(&text[1..inner + 1])), inner + 2),
            None => (Err("this quote is never closed".to_owned()), text.len()),
        }
    } else if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)) {
        (Ok(Token::Symbol(symbol)), symbol.len())
    } else {
        (Err(stray(first)), first.len_utf8())
    }
}

/// Takes trailing letters too, so that `5s` is reported whole.
fn number(text: &str) -> (Result<Token<'_>, String>, usize) {
    let belongs = |at: usize, letter: char| {
        continues_word(letter) || letter == '.' || (matches!(letter, '+' | '-') && text[..at].ends_with(['e', 'E']))
    };
    let len = text.char_indices().find(|&(at, letter)| !belongs(at, letter)).map_or(text.len(), |(at, _)| at);
    let token = match text[..len].replace('_', "").parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(Token::Number(number)),
        Ok(_) => Err("this number is too large".to_owned()),
        Err(_) => Err(format!("`{}` is not a number", &text[..len])),
    };
    (token, len)
}

fn stray(letter: char) -> String {
    let meant = match letter {
        '^' => "**",
        '=' => "==",
        '&' => "and",
        '|' => "or",
        '!' => "not",
        _ => return format!("unexpected `{}`", letter.escape_debug()),
    };
    format!("unexpected `{letter}`; did you mean `{meant}`?")
}
