use crate::market::MILLISECOND;
use crate::os::system_time;

/// Small enough that an hour of catching up does not look like a lagging feed.
const MAX_SLEW: f64 = 200e-6;

/// A small error is worked off in about this long.
const SETTLING_TIME: f64 = 100.0 * MILLISECOND as f64;

/// Turns the processor's counter into times of day. It follows the system clock by changing speed, never by a step.
#[derive(Clone)]
pub struct WallClock {
    pub counter: quanta::Clock,
    anchor_ticks: u64,
    anchor_time: i64,
    /// How much faster than the counter it runs, as a fraction.
    slew: f64,
}

impl Default for WallClock {
    fn default() -> Self {
        let counter = quanta::Clock::new();
        Self { anchor_time: system_time(), anchor_ticks: counter.raw(), counter, slew: 0.0 }
    }
}

impl WallClock {
    #[inline]
    pub fn time_at(&self, ticks: u64) -> i64 {
        let elapsed = self.counter.delta_as_nanos(self.anchor_ticks, ticks) as i64;
        self.anchor_time + elapsed + (elapsed as f64 * self.slew) as i64
    }

    /// Call this every few milliseconds.
    pub fn follow_system_clock(&mut self) {
        self.steer(self.counter.raw(), system_time());
    }

    fn steer(&mut self, ticks: u64, system_time: i64) {
        (self.anchor_time, self.anchor_ticks) = (self.time_at(ticks), ticks.max(self.anchor_ticks));
        self.slew = ((system_time - self.anchor_time) as f64 / SETTLING_TIME).clamp(-MAX_SLEW, MAX_SLEW);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::market::SECOND;

    #[test]
    fn a_step_of_the_system_clock_is_followed_without_a_step() {
        let start = 1_000 * SECOND;
        let mut clock = WallClock { counter: quanta::Clock::mock().0, anchor_ticks: 0, anchor_time: start, slew: 0.0 };
        let mut last = start;
        for elapsed in (1..=10_000).map(|step| step * 10 * MILLISECOND) {
            clock.steer(elapsed as u64, start + elapsed - 10 * MILLISECOND);
            let now = clock.time_at(elapsed as u64);
            assert!((9_998_000..=10_002_000).contains(&(now - last)), "{} ns in 10 ms", now - last);
            last = now;
        }
        assert!((last - (start + 100 * SECOND - 10 * MILLISECOND)).abs() < 100);
    }
}
