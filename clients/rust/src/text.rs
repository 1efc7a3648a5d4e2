use std::fmt;

use bytemuck::{Pod, Zeroable};

/// UTF-8 text of at most `N` bytes, padded with zeros.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Text<const N: usize>([u8; N]);

impl<const N: usize> Text<N> {
    /// Keeps as many whole characters of `text` as fit.
    pub fn new(text: &str) -> Self {
        let kept = text.floor_char_boundary(N);
        let mut bytes = [0; N];
        bytes[..kept].copy_from_slice(&text.as_bytes()[..kept]);
        Self(bytes)
    }

    pub fn as_str(&self) -> &str {
        unpad(&self.0)
    }
}

/// The text before the first zero or invalid byte.
pub(crate) fn unpad(bytes: &[u8]) -> &str {
    let end = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
    bytes[..end].utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

impl<const N: usize> fmt::Display for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl<const N: usize> fmt::Debug for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
