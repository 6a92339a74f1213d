//! The timing flags, and the relations between them that the election relies on.

use std::time::Duration;

use clap::Args;

use crate::election::Timings;
use crate::util::ConfigError;
use crate::util::duration::{self, show};

const LONGEST_LEASE: Duration = Duration::from_secs(24 * 60 * 60);
const SHORTEST_RETRY: Duration = Duration::from_millis(10);

#[derive(Args)]
#[command(next_help_heading = "Timings")]
pub struct TimingFlags {
    /// How long the others wait before they replace a silent leader, in whole seconds
    #[arg(long, visible_alias = "ttl", value_name = "DURATION")]
    #[arg(default_value = "15s", value_parser = lease_duration, allow_hyphen_values = true)]
    lease_duration: Duration,

    /// How long the leader goes on without a renewal; below the duration [default: 13/15 of it]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, allow_hyphen_values = true)]
    renew_deadline: Option<Duration>,

    /// The time between renewals; at most half the deadline [default: 2/15 of the duration]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, allow_hyphen_values = true)]
    retry_period: Option<Duration>,

    /// How long a handover waits for work that the app guards with PUT /holds; also the longest hold
    #[arg(long, value_name = "DURATION", default_value = "20s")]
    #[arg(value_parser = duration::parse, allow_hyphen_values = true)]
    drain_timeout: Duration,
}

pub fn lease_duration(text: &str) -> Result<Duration, String> {
    let duration = duration::parse(text)?;
    if duration.is_zero() || duration.subsec_nanos() != 0 {
        let next = duration.as_secs() + 1;
        return Err(format!(
            "a Lease stores whole seconds, 1 or more; use {next}s, for example"
        ));
    }
    if duration > LONGEST_LEASE {
        return Err(format!("use at most {}", show(LONGEST_LEASE)));
    }
    Ok(duration)
}

impl TimingFlags {
    pub fn check(&self) -> Result<Timings, ConfigError> {
        let usual = Timings::for_duration(self.lease_duration);
        let deadline = self.renew_deadline.unwrap_or(usual.renew_deadline);
        let period = self.retry_period.unwrap_or(usual.retry_period);
        let bad_deadline =
            |problem| Err(ConfigError::of("--renew-deadline", show(deadline), problem));
        let bad_period = |problem| Err(ConfigError::of("--retry-period", show(period), problem));

        if deadline >= self.lease_duration {
            return bad_deadline(format!(
                "it must be below the lease duration of {}, or two pods could lead; use {}, for example",
                show(self.lease_duration),
                show(usual.renew_deadline)
            ));
        }
        if deadline < SHORTEST_RETRY * 2 {
            return bad_deadline(format!("use at least {}", show(SHORTEST_RETRY * 2)));
        }
        if period < SHORTEST_RETRY {
            return bad_period(format!("use at least {}", show(SHORTEST_RETRY)));
        }
        if period > deadline / 2 {
            return bad_period(format!(
                "it must be at most half the '--renew-deadline' of {}; set it to {} or less",
                show(deadline),
                show(deadline / 2)
            ));
        }
        Ok(Timings {
            renew_deadline: deadline,
            retry_period: period,
            drain_timeout: self.drain_timeout,
            ..usual
        })
    }
}
