//! The schedule of the polls, and their loads on the way to the source and back.

use fastrand::Rng;
use tickwell::poll::{Fault, Input, Load, Outcome, Schedule};

use crate::network::Network;
use crate::source::{Mishap, RETRY_AFTER};
use crate::support::{MS, SECOND};

pub struct Polls {
    pub schedule: Schedule,
    rng: Rng,
    calls: Vec<Call>,
    /// The end of the last `Retry-After`.
    banned_until: i64,
}

/// It is on its way out until it has a result, and then on its way back.
struct Call {
    load: Load,
    result: Option<Result<Outcome, Fault>>,
    is_throttled: bool,
    arrives: i64,
}

impl Polls {
    pub fn new(schedule: Schedule, rng: Rng) -> Self {
        Self { schedule, rng, calls: Vec::new(), banned_until: 0 }
    }

    /// Their part of a round of the cold thread. `time` is by the local clock.
    pub fn round(&mut self, now: i64, time: i64, network: &mut Network) -> Vec<Input> {
        let mut inputs = Vec::new();
        for call in self.calls.extract_if(.., |call| call.result.is_some() && call.arrives <= now) {
            if call.is_throttled {
                self.banned_until = now + RETRY_AFTER * SECOND;
            }
            inputs.extend(self.schedule.finished(&call.load.poll, call.result.unwrap(), now, &|_, _| None));
        }
        for call in self.calls.iter_mut().filter(|call| call.arrives <= now) {
            let visit = network.visit_source();
            let longest = match visit.mishap {
                Some(Mishap::Slow) => 3 * SECOND,
                Some(Mishap::Hang) => 14 * SECOND,
                _ => 40 * MS,
            };
            (call.result, call.arrives) = (Some(call.load.run(Some(&visit))), now + self.rng.i64(MS..longest));
            call.is_throttled = visit.mishap == Some(Mishap::Status(429));
        }
        let has_room = self.rng.u8(..4) > 0;
        inputs.extend(self.schedule.inputs(now, time, |_| has_room));
        for load in self.schedule.loads(now, time, &|_, _| None) {
            assert!(now >= self.banned_until, "the poll {} ignores Retry-After", load.poll.name);
            assert!(self.calls.iter().all(|call| call.load.poll.name != load.poll.name), "two loads at once");
            self.calls.push(Call { load, result: None, is_throttled: false, arrives: now + self.rng.i64(MS..40 * MS) });
        }
        inputs
    }
}
