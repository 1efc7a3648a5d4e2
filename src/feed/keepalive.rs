/// Tells a quiet connection from a dead one: after a third of the timeout in silence it pings, and anything at all
/// counts as the answer.
pub struct Keepalive {
    timeout: i64,
    last_heard: i64,
    pinged: Option<i64>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Fine,
    Ping,
    Dead,
}

impl Keepalive {
    pub fn new(timeout: i64, now: i64) -> Self {
        Self { timeout, last_heard: now, pinged: None }
    }

    #[inline]
    pub fn heard(&mut self, now: i64) {
        (self.last_heard, self.pinged) = (now, None);
    }

    pub fn check(&mut self, now: i64) -> Verdict {
        match self.pinged {
            // Counted from the ping, so that a stall of our own is not taken for the venue's.
            Some(pinged) if now - pinged >= self.timeout * 2 / 3 => Verdict::Dead,
            None if now - self.last_heard >= self.timeout / 3 => {
                self.pinged = Some(now);
                Verdict::Ping
            }
            _ => Verdict::Fine,
        }
    }
}
