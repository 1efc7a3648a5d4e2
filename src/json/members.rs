use super::{Json, Parsed, Scope};

/// The members of an object, of which one can be put off to the end. Venues send what a body means before the body,
/// and this serves when they do not.
pub struct Members<'a, J> {
    scope: Scope,
    /// The key that was put off, and a reader at its value.
    deferred: Option<(&'a [u8], J)>,
    /// A reader after the object, while that value is being read.
    end: Option<J>,
}

impl<'a, J: Json<'a>> Members<'a, J> {
    #[inline(always)]
    pub fn of(json: &mut J) -> Parsed<Self> {
        Ok(Self { scope: json.object()?, deferred: None, end: None })
    }

    #[inline(always)]
    pub fn next(&mut self, json: &mut J) -> Parsed<Option<&'a [u8]>> {
        if let Some(end) = self.end {
            *json = end;
            return Ok(None);
        }
        if let Some(key) = json.key(&mut self.scope)? {
            return Ok(Some(key));
        }
        let Some((key, value)) = self.deferred else { return Ok(None) };
        self.end = Some(std::mem::replace(json, value));
        Ok(Some(key))
    }

    /// Passes over the value, to give its key again after the last. `false` if that time has come.
    #[inline(always)]
    pub fn defer(&mut self, key: &'a [u8], json: &mut J) -> Parsed<bool> {
        if self.end.is_some() {
            return Ok(false);
        }
        self.deferred = Some((key, *json));
        json.skip().map(|()| true)
    }
}
