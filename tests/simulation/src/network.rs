//! What happens to messages between one pod and the API server.

use std::time::Duration;

use fastrand::Rng;

/// One way, with no fault.
pub const LONGEST_USUAL_DELAY: Duration = Duration::from_millis(3);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Weather {
    /// Shares of all messages, from 0 to 1.
    pub requests_lost: f64,
    pub answers_lost: f64,
    pub duplicated: f64,
    /// The share that takes up to `worst_delay` more, which also reorders them.
    pub delayed: f64,
    pub worst_delay: Duration,
    /// Added to every answer and watch event.
    pub lateness: Duration,
    /// Added to watch events only.
    pub watch_lag: Duration,
    /// The share of new connections whose handshake the sidecar sees begin, and never end.
    pub stuck_handshakes: f64,
    /// Every new watch is refused, as under a Role that lacks the verb.
    pub watch_forbidden: bool,
}

impl Weather {
    pub fn cut_off() -> Self {
        Self {
            requests_lost: 1.0,
            answers_lost: 1.0,
            ..Self::default()
        }
    }

    /// The delay of each copy of a request that arrives.
    pub fn request_delays(&self, random: &mut Rng) -> [Option<Duration>; 2] {
        let arrives = random.f64() >= self.requests_lost;
        let replayed = arrives && random.f64() < self.duplicated;
        [
            arrives.then(|| self.delay(random)),
            replayed.then(|| self.worst_delay.mul_f64(random.f64())),
        ]
    }

    pub fn answer_delay(&self, random: &mut Rng) -> Option<Duration> {
        (random.f64() >= self.answers_lost).then(|| self.lateness + self.delay(random))
    }

    fn delay(&self, random: &mut Rng) -> Duration {
        let usual = Duration::from_micros(random.u64(500..LONGEST_USUAL_DELAY.as_micros() as u64));
        if random.f64() < self.delayed {
            usual + self.worst_delay.mul_f64(random.f64())
        } else {
            usual
        }
    }
}
