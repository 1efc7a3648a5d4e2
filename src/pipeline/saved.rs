//! The core's state as bytes: a line with the version, MessagePack, and a CRC-32 of both. Fields go by name, so that
//! a later release can add some.

use super::Core;

const MAGIC: &[u8] = b"tickwell-state ";
const FIRST_LINE: &[u8] = b"tickwell-state 1\n";

#[derive(Debug, thiserror::Error)]
pub enum BadState {
    #[error("the saved state is of a later release")]
    Newer,
    #[error("the saved state is damaged")]
    Damaged,
    #[error("the saved state cannot be read: {0}")]
    Unreadable(#[from] rmp_serde::decode::Error),
}

impl Core {
    /// Everything that [`Core::restore`] needs to carry on as if it had never stopped.
    pub fn save(&self) -> Result<Vec<u8>, rmp_serde::encode::Error> {
        let mut saved = FIRST_LINE.to_vec();
        rmp_serde::encode::write_named(&mut saved, self)?;
        saved.extend(crc32fast::hash(&saved).to_le_bytes());
        Ok(saved)
    }

    /// Unless this release saved it under the very plan that it is to run, [`Core::adopt`] must follow.
    pub fn restore(saved: &[u8]) -> Result<Self, BadState> {
        let whole = saved.split_last_chunk().filter(|(rest, sum)| crc32fast::hash(rest).to_le_bytes() == **sum);
        let (content, _) = whole.filter(|_| saved.starts_with(MAGIC)).ok_or(BadState::Damaged)?;
        Ok(rmp_serde::from_slice(content.strip_prefix(FIRST_LINE).ok_or(BadState::Newer)?)?)
    }
}
