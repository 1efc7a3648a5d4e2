use std::cell::RefCell;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::ConfigError;
use crate::market::redact;

/// Each one shown costs a pass over the file.
const MAX_SHOWN: usize = 100;

/// The errors and warnings of one file, gathered so that all are reported at once.
pub struct Problems<'a> {
    pub text: &'a str,
    path: &'a Path,
    found: RefCell<Vec<Problem>>,
}

struct Problem {
    span: Range<usize>,
    message: String,
    is_error: bool,
}

impl<'a> Problems<'a> {
    pub fn new(text: &'a str, path: &'a Path) -> Self {
        Self { text, path, found: RefCell::default() }
    }

    pub fn error(&self, span: Range<usize>, message: impl Into<String>) {
        self.found.borrow_mut().push(Problem { span, message: message.into(), is_error: true });
    }

    /// The parser's own words would not show that text was pasted from a page or a word processor.
    pub fn syntax_error(&self, error: &toml::de::Error) {
        let span = error.span().unwrap_or(0..0);
        let message = match self.text.get(span.start..).and_then(|rest| rest.chars().next()) {
            Some(quote @ ('“' | '”' | '„' | '‘' | '’')) => {
                format!("`{quote}` is no quote in TOML; write `\"` or `'`")
            }
            Some(space) if (space.is_whitespace() && !space.is_ascii()) || space == '\u{200b}' => {
                format!("this is U+{:04X}, and not a plain space", u32::from(space))
            }
            _ => error.message().to_owned(),
        };
        self.error(span, message);
    }

    pub fn warning(&self, span: Range<usize>, message: impl Into<String>) {
        self.found.borrow_mut().push(Problem { span, message: message.into(), is_error: false });
    }

    /// Everything found, rendered: as an error if any of it is one.
    pub fn check(&self) -> Result<String, ConfigError> {
        let mut found = self.found.borrow_mut();
        found.sort_by_key(|problem| problem.span.start);
        found.dedup_by(|a, b| a.span == b.span && a.message == b.message);
        let quoted: String = self.text.split_inclusive('\n').map(without_credentials).collect();
        let mut shown: Vec<_> = found.iter().take(MAX_SHOWN).map(|problem| self.render(&quoted, problem)).collect();
        if found.len() > MAX_SHOWN {
            shown.push(format!("... and {} more", found.len() - MAX_SHOWN));
        }
        let text = shown.join("\n\n");
        if found.iter().any(|problem| problem.is_error) { Err(ConfigError(text)) } else { Ok(text) }
    }

    fn render(&self, quoted: &str, problem: &Problem) -> String {
        let level = if problem.is_error { Level::ERROR } else { Level::WARNING };
        let span = self.text.floor_char_boundary(problem.span.start)..self.text.ceil_char_boundary(problem.span.end);
        let place =
            Snippet::source(quoted).path(self.path.to_string_lossy()).annotation(AnnotationKind::Primary.span(span));
        Renderer::plain().render(&[level.primary_title(problem.message.replace(char::is_control, " ")).element(place)])
    }
}

/// Hides them before a long line is cut short, and keeps its length, so that places in the file stay true.
fn without_credentials(line: &str) -> String {
    let clean = redact(line);
    let Some(((start, _), _)) = line.char_indices().zip(clean.chars()).find(|((_, was), is)| was != is) else {
        return line.to_owned();
    };
    let alike = line[start..].chars().rev().zip(clean.chars().rev()).take_while(|(was, is)| was == is);
    let end = line.len() - alike.map(|(was, _)| was.len_utf8()).sum::<usize>();
    format!("{}{}{}", &line[..start], "*".repeat(end - start), &line[end..])
}
