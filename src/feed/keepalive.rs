use crate::market::SECOND;

/// A venue with a ping message of its own wants it regularly, however busy the connection is.
const OWN_PING_EVERY: i64 = 15 * SECOND;

/// Tells a quiet connection from a dead one: after a third of the timeout in silence it pings, and anything at all
/// counts as the answer.
pub struct Keepalive {
    timeout: i64,
    own_ping: Option<&'static str>,
    last_heard: i64,
    last_ping: Option<i64>,
    unanswered: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Fine,
    /// With the venue's own message, or else with a WebSocket ping.
    Ping(Option<&'static str>),
    Dead,
}

impl Keepalive {
    /// Opening the connection must be [`Self::heard`].
    pub fn new(timeout: i64, own_ping: Option<&'static str>) -> Self {
        Self { timeout, own_ping, last_heard: 0, last_ping: None, unanswered: false }
    }

    #[inline]
    pub fn heard(&mut self, now: i64) {
        (self.last_heard, self.unanswered) = (now, false);
    }

    pub fn check(&mut self, now: i64) -> Verdict {
        let since_ping = now - *self.last_ping.get_or_insert(now);
        if self.unanswered {
            // Counted from the ping, so that a stall of our own is not taken for the venue's.
            return if since_ping >= self.timeout * 2 / 3 { Verdict::Dead } else { Verdict::Fine };
        }
        self.unanswered =
            now - self.last_heard >= self.timeout / 3 || (self.own_ping.is_some() && since_ping >= OWN_PING_EVERY);
        if !self.unanswered {
            return Verdict::Fine;
        }
        self.last_ping = Some(now);
        Verdict::Ping(self.own_ping)
    }
}
