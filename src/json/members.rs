/// A reader's place within an object: at a key, or past the end.
#[derive(Clone, Copy)]
pub struct Members {
    /// 0 past the end.
    pub(super) left: usize,
    /// The cursor's next eight bytes, so that trying a key takes one comparison.
    pub(super) ahead: u64,
}

impl Members {
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.left > 0
    }
}

/// Reads an object, like a `match` on each of its keys, whose arms read the values.
///
/// Any order of keys will do. The order of the arms is tried first, so they are listed as the venue sends them.
macro_rules! each_member {
    ($json:ident, { $($arms:tt)* }) => {{
        let mut members = $json.members()?;
        $crate::json::each_member!($json, members, { $($arms)* })
    }};
    ($json:ident, $members:ident, { $($($key:literal)|+ => $read:expr,)* else $other:pat => $read_other:expr $(,)? }) => {
        while $members.is_open() {
            #[allow(unused_mut, reason = "an object may have no known keys")]
            let mut known = false;
            $(if $($json.take_key(&$members, $key))||+ {
                $read;
                $json.next_member(&mut $members)?;
                if !$members.is_open() {
                    break;
                }
                known = true;
            })*
            if !known {
                let $other = $json.any_key()?;
                $read_other;
                $json.next_member(&mut $members)?;
            }
        }
    };
}

pub(crate) use each_member;
