//! The secrets of one load. They are read anew for each, and go nowhere but into its request.

use std::io::ErrorKind;
use std::path::Path;

use percent_encoding::percent_decode_str;

use super::template::{Template, encoded};
use super::{Fault, Source};
use crate::market::redact;
use crate::os::read_text;

/// Names and values. It has no `Debug`, so that it cannot be printed.
#[derive(Default)]
pub struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn of(source: &Source) -> Result<Self, Fault> {
        let names = source.templates().into_iter().flat_map(Template::secrets);
        let read = |name: &str| match look_up(name) {
            Ok(value) => Ok((name.to_owned(), value)),
            Err(why) => Err(Fault::failed(format!("the secret {name} {why}"))),
        };
        names.map(read).collect::<Result<_, _>>().map(Self)
    }

    pub fn value(&self, name: &str) -> &str {
        self.0.iter().find(|secret| secret.0 == name).map_or("", |secret| &secret.1)
    }

    /// Refuses a value from the source that has a secret in it. A short one can be part of a number by chance, so only
    /// text is searched.
    pub fn check(&self, value: &str, is_text: bool) -> Result<(), Fault> {
        let is_in = |secret: &str| match is_text {
            true => value.contains(secret) || percent_decode_str(value).decode_utf8_lossy().contains(secret),
            false => value.trim() == secret,
        };
        let echoed = self.0.iter().find(|secret| is_in(&secret.1));
        echoed.map_or(Ok(()), |(name, _)| Err(Fault::refused(format!("it repeats the secret {name}"))))
    }

    /// Makes the fault's `reason` all that is to be shown. A server can echo a secret in any encoding, so one that
    /// knows any is never quoted.
    pub fn conceal(&self, mut fault: Fault) -> Fault {
        let quoted = std::mem::take(&mut fault.quoted);
        if self.0.is_empty() && !quoted.trim().is_empty() {
            fault.reason = format!("{}: {:.120}", fault.reason, redact(quoted.trim()));
        }
        for (_, value) in &self.0 {
            fault.reason = fault.reason.replace(value, "***").replace(&*encoded(value), "***");
        }
        Fault { reason: fault.reason.replace(char::is_control, " "), ..fault }
    }
}

/// A systemd credential, or else a variable of the environment.
pub fn look_up(name: &str) -> Result<String, String> {
    let credential = std::env::var_os("CREDENTIALS_DIRECTORY").map(|folder| read_text(&Path::new(&folder).join(name)));
    let value = match credential {
        Some(Ok(value)) => value,
        Some(Err(cause)) if cause.kind() != ErrorKind::NotFound => return Err(format!("cannot be read: {cause}")),
        _ => std::env::var(name).map_err(|_| "is neither a systemd credential nor in the environment")?,
    };
    // A file usually ends with a line break.
    match value.trim() {
        "" => Err("is empty".into()),
        value if value.contains(char::is_control) => Err("has a control character".into()),
        value => Ok(value.to_owned()),
    }
}
