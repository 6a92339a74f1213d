//! The end of a storm: the faults stop, and the election must then be as quick as the docs say.

use std::time::Duration;

use fastrand::Rng;

use crate::election::{Fitness, Role, Timings};
use crate::{Act, Health, PodSpec, Weather, World};

/// A few round trips.
const AT_ONCE: Duration = Duration::from_millis(30);
/// The most that chance adds to a gap between attempts.
const JITTER: f64 = 1.1;

/// What the faults have left behind that rightly makes a candidate wait.
#[derive(Clone, Copy, Default)]
pub struct Aftermath {
    pub longest_pause: Duration,
    pub restored: bool,
    pub new_servers: bool,
}

type Verdict = Result<(), String>;

struct Calm<'a> {
    world: &'a mut World,
    specs: &'a [PodSpec],
    aftermath: Aftermath,
}

pub fn run(
    world: &mut World,
    specs: &[PodSpec],
    aftermath: Aftermath,
    random: &mut Rng,
) -> Verdict {
    let mut calm = Calm {
        world,
        specs,
        aftermath,
    };
    calm.end_the_faults()?;
    calm.require_a_leader()?;
    calm.require_the_roster()?;
    let leader = calm.require_quiet()?;
    if random.bool() {
        calm.require_grace(leader, [Health::Down, Health::Frozen][random.usize(..2)])?;
    }
    match random.u8(..3) {
        0 => calm.require_a_handover(leader, false),
        1 => calm.require_a_handover(leader, true),
        _ => calm.require_a_takeover(leader),
    }
}

impl Calm<'_> {
    fn longest(&self, span: impl Fn(&Timings) -> Duration) -> Duration {
        let spans = self.specs.iter().map(|spec| span(&spec.timings));
        spans.max().unwrap_or_default()
    }

    /// That of the quickest pod but the leader, with its wait in line.
    fn shortest(&self, leader: usize, span: impl Fn(usize, &Timings) -> Duration) -> Duration {
        let others = (0..self.specs.len()).filter(|pod| *pod != leader);
        let spans =
            others.map(|pod| span(pod, &self.specs[pod].timings) + self.world.turn_of(pod, leader));
        spans.min().unwrap_or_default()
    }

    fn within(&mut self, limit: Duration, what: &str, done: impl Fn(&World) -> bool) -> Verdict {
        let start = self.world.time;
        let met = self.world.run_until(limit + AT_ONCE, done);
        (met.then_some(())).ok_or_else(|| format!("{what} within {limit:.3?} of {start:.4?}"))
    }

    /// Watches that were silenced stay silent.
    fn end_the_faults(&mut self) -> Verdict {
        let pods = 0..self.specs.len();
        self.world.set_health(Health::Well);
        for pod in pods.clone() {
            self.world.act(pod, Act::Weather(Weather::default()));
            self.world.act(pod, Act::PeerWeather(Weather::default()));
            self.world.act(pod, Act::Resume);
            self.world.act(pod, Act::Priority(None));
            self.world.act(pod, Act::Fitness(Fitness::Fit));
        }
        while self.world.time < self.world.disturbed_until() && self.is_sound() {
            let rest = self.world.disturbed_until() - self.world.time;
            self.world.run_for(rest);
        }
        let limit = self.longest(|it| it.drain_timeout + it.two_periods() + it.beat() * 2);
        self.within(limit, "a handover did not end", |world| {
            let mut reports = pods.clone().filter_map(|pod| world.report(pod));
            !reports.any(|report| matches!(report.role, Role::GivingUp(_)))
        })?;
        // A start is no fault, unless the Lease is missing under a leader.
        let lease = self.longest(|it| it.lease_duration);
        (self.world).run_until(lease, |it| it.lease().is_some() || it.leader().is_none());
        pods.for_each(|pod| self.world.act(pod, Act::Start));
        Ok(())
    }

    fn is_sound(&self) -> bool {
        self.world.referee.violation.is_none()
    }

    /// Rule 5.
    fn wait(&self) -> Duration {
        (self.longest(|it| it.lease_duration)).max(self.world.asked_wait())
    }

    fn require_a_leader(&mut self) -> Verdict {
        let (start, pods) = (self.world.time, 0..self.specs.len());
        // Rules 8 and 10: the longest that a candidate goes without asking.
        let silence = self.longest(|it| it.renew_deadline.max(it.beat() * 3));
        let silence = silence.max(self.wait() / 4).max(Duration::from_secs(1));
        // A claim from before the calm may yet run out, or be ended by news.
        let renewed = |world: &World| world.leader_renewed_since(start - Duration::from_micros(1));
        let asked = |world: &World| {
            renewed(world) || pods.clone().all(|pod| world.answered_since(pod, start))
        };
        // A roster write on the watch breaks the silence, once.
        let before = self.world.roster().to_vec();
        (self.world).run_until(silence, |world| asked(world) || world.roster() != before);
        let left = match self.world.roster() == before {
            true => silence.mul_f64(JITTER) - (self.world.time - start),
            false => silence.mul_f64(JITTER),
        };
        self.within(left, "a pod asked nothing", asked)?;
        if self.aftermath.restored {
            return self.require_a_leader_after_a_restore();
        }
        let wait = match self.world.lease() {
            Some(lease) if lease.spec.is_release() && lease.notes.successor.is_some() => {
                self.longest(Timings::two_periods)
            }
            Some(lease) if lease.spec.is_release() => Duration::ZERO,
            _ => self.wait(),
        };
        let limit = wait.max(self.aftermath.longest_pause) + self.longest_turn();
        self.within(limit, "no leader", renewed)
    }

    /// Rules 14 and 24.
    fn longest_turn(&self) -> Duration {
        let for_better_servers =
            |it: &Timings| it.lease_duration * self.aftermath.new_servers.into();
        self.longest(|it| (it.beat() * 2).max(for_better_servers(it)) + it.beat() / 20)
    }

    fn require_the_roster(&mut self) -> Verdict {
        // To the others, a doubt that a restore has undone looks answered.
        let may_keep_the_dead = self.aftermath.restored;
        let is_settled = |world: &World| {
            world.leader().is_some_and(|(leader, _)| {
                let is_pruned = may_keep_the_dead || !world.lists_the_dead(leader);
                !world.spec(leader).keeps_roster || world.is_at_rest(leader) && is_pruned
            })
        };
        let each = self.wait().max(self.longest(|it| it.lease_duration * 3));
        let steps = self.world.roster().len() + self.specs.len() * 2;
        self.within(each * steps as u32, "the roster did not settle", is_settled)
    }

    /// With every member in reach, an outage costs nothing for as long as the grace lasts.
    fn require_grace(&mut self, leader: usize, outage: Health) -> Verdict {
        let PodSpec {
            timings,
            grace,
            clock_rate,
            ..
        } = self.specs[leader];
        let Some(grace) = grace else {
            return Ok(());
        };
        let margin = (timings.renew_deadline).div_duration_f64(timings.lease_duration);
        let lost = timings.retry_period + timings.beat() * 2;
        let length = grace.mul_f64(margin).saturating_sub(lost);
        let before = self.world.leader();
        for (health, span) in [
            (
                outage,
                length.div_f64(clock_rate).min(timings.lease_duration * 4),
            ),
            (Health::Well, self.longest(|it| it.lease_duration) * 2),
        ] {
            self.world.set_health(health);
            if self.world.run_until(span, |world| world.leader() != before) {
                return Err(format!(
                    "a needless loss under grace, with the server {health:?}"
                ));
            }
        }
        Ok(())
    }

    /// A lead before the time is up proves nothing, as a replay may yet end it.
    fn require_a_leader_after_a_restore(&mut self) -> Verdict {
        let (start, wait) = (self.world.time, self.wait());
        // The replay can bring a record that was edited to ask for longer.
        (self.world).run_until(wait * 3, |world| world.asked_wait() > wait);
        let end = start + wait.max(self.wait()) * 3 + self.longest_turn();
        self.world.run_for(end - self.world.time);
        let led = |world: &World| world.leader().is_some();
        // A leader may have just given way, to one that has only now seen the rewind.
        let is_released = self
            .world
            .lease()
            .is_some_and(|it| it.notes.successor.is_some());
        let more = if is_released { wait } else { Duration::ZERO };
        self.within(more, "no leader after a restore", led)
    }

    /// Gives the leader, once all that was learnt in the storm has had the time to fade.
    fn require_quiet(&mut self) -> Result<usize, String> {
        let lease = self.longest(|it| it.lease_duration);
        // The referee sees to it that only a stranded claim can be a second one.
        (self.world).run_until(lease, |world| world.leaders().count() < 2);
        let leader = self.world.leader();
        // A dead watch takes longer to show where the record asks for G.
        let length = lease * 2 + (self.wait() - lease) / 4;
        // Rule 8: one that replaced a dead one gets up to four silences, and a read must follow.
        let silence = (self.wait() / 4).max(self.longest(|it| it.retry_period * 3 / 2));
        let longest_silence = silence.max(self.longest(|it| it.beat() * 30));
        let length = length.max((silence * 4).min(longest_silence) + silence + lease);
        // A stranded claim can also begin only now, if the news of its write is late.
        let has_lost = |world: &World| world.leaders().all(|it| Some(it) != leader);
        let lost = self.world.run_until(length, has_lost);
        let Some((leader, _)) = leader.filter(|_| !lost) else {
            return Err("a needless loss: the faults had stopped".into());
        };
        for (pod, spec) in self.specs.iter().enumerate() {
            let sent = self.world.sent(pod).iter().rev();
            let recent = sent.take_while(|at| **at + lease > self.world.time).count();
            let times = |period| 1.0 + spec.clock_rate * lease.div_duration_f64(period);
            let watches = match self.aftermath.restored {
                true => times(spec.timings.beat() * 2),
                false => 1.0,
            };
            // Rule 16: after ten minutes, the holder asks each entry whether it is still there.
            let is_late = self.world.time.mul_f64(spec.clock_rate) >= Duration::from_secs(600);
            let invitations = if is_late { self.specs.len() } else { 0 };
            if recent as f64 > times(spec.timings.retry_period) + watches + invitations as f64 {
                return Err("a pod asks more than once a period with no fault".into());
            }
            let report = self.world.report(pod).unwrap_or_default();
            let false_rewind = report.rewind.is_some() && !self.aftermath.restored;
            if false_rewind || report.leaderless_since.is_some() {
                return Err(format!("a false alarm: {report:?}"));
            }
        }
        Ok(leader)
    }

    /// After a restore, the watch may be blind.
    fn time_to_notice(&self, timings: &Timings) -> Duration {
        match self.aftermath.restored {
            true => (self.longest(|it| it.lease_duration) / 4).max(timings.retry_period * 3 / 2),
            false => Duration::ZERO,
        }
    }

    fn require_a_handover(&mut self, leader: usize, first_write_hangs: bool) -> Verdict {
        let mut gaps = 0.0;
        if first_write_hangs {
            gaps = JITTER;
            for pod in (0..self.specs.len()).filter(|pod| *pod != leader) {
                self.world.hold_up_next_write(pod, Duration::from_secs(60));
            }
        }
        let limit = self.shortest(leader, |_, it| {
            self.time_to_notice(it) + it.beat().mul_f64(0.4 * gaps)
        });
        self.world.act(leader, Act::Stop);
        let drain = self.specs[leader].timings.longest_hold();
        self.within(drain, "no release", |world| world.report(leader).is_none())?;
        self.within(limit, "no successor", |world| world.leader().is_some())
    }

    fn require_a_takeover(&mut self, leader: usize) -> Verdict {
        let timings = self.specs[leader].timings;
        let before = self.world.lease().cloned();
        let renewed = |world: &World| world.lease() != before.as_ref();
        self.within(timings.retry_period, "no renewal", renewed)?;
        self.world.act(leader, Act::Crash);
        let limit = self.shortest(leader, |pod, it| {
            self.time_to_notice(it) + self.world.expiry_for(pod)
        });
        self.within(limit, "no takeover", |world| world.leader().is_some())
    }
}
