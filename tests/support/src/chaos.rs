//! A seeded schedule of random faults.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::{Fault, Relay, Request, Rig, Sidecar, WatchFault, fraction, wait, wait_for};

/// One kind of bad luck. All are within what the one-leader promise covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strike {
    CutOff,
    Refuse,
    SilenceConnections,
    HangSome,
    DelayAnswers,
    LateWrites,
    ReplayWrites,
    CloseAfterCommits,
    WithholdAnswers,
    FailWrites,
    Throttle,
    GatewayErrors,
    MuteWatch,
    ExpireWatch,
    /// Every sidecar is cut off.
    Outage,
    ResetSpec,
    DeleteLease,
    /// For the length of the strike, and half the time to a named successor.
    StepDown,
    Freeze,
    /// SIGKILL, and a restart after a while.
    Crash,
    /// SIGKILL, and a restart at once.
    Restart,
    /// SIGTERM, and a restart after a while.
    Terminate,
    // For sidecars with grace.
    /// No peer port can be reached.
    CutOffPeers,
    /// From the API server and, if it leads, from its peers.
    Isolate,
    /// An outage of over a lease duration.
    LongOutage,
    /// The same, and half way one peer port goes silent.
    OutageAndSilentPeer,
    /// The same, and half way all connections between pods close or go silent.
    OutageAndBrokenPeers,
    /// The same, and half way the server is back for one sidecar.
    UnevenOutage,
}

impl Strike {
    const ALL: [Self; 22] = [
        Self::CutOff,
        Self::Refuse,
        Self::SilenceConnections,
        Self::HangSome,
        Self::DelayAnswers,
        Self::LateWrites,
        Self::ReplayWrites,
        Self::CloseAfterCommits,
        Self::WithholdAnswers,
        Self::FailWrites,
        Self::Throttle,
        Self::GatewayErrors,
        Self::MuteWatch,
        Self::ExpireWatch,
        Self::Outage,
        Self::ResetSpec,
        Self::DeleteLease,
        Self::StepDown,
        Self::Freeze,
        Self::Crash,
        Self::Restart,
        Self::Terminate,
    ];

    const WITH_GRACE: [Self; 6] = [
        Self::CutOffPeers,
        Self::Isolate,
        Self::LongOutage,
        Self::OutageAndSilentPeer,
        Self::OutageAndBrokenPeers,
        Self::UnevenOutage,
    ];

    /// All that can hit these sidecars.
    pub fn kinds(sidecars: &[&Sidecar]) -> Vec<Self> {
        let with_grace = Self::WITH_GRACE
            .into_iter()
            .filter(|_| relays(sidecars).next().is_some());
        Self::ALL.into_iter().chain(with_grace).collect()
    }

    fn ends_the_process(self) -> bool {
        matches!(self, Self::Crash | Self::Restart | Self::Terminate)
    }
}

/// The seed fixes the faults and their lengths. Whom they hit also depends on who leads.
///
/// ```ignore
/// let mut chaos = Chaos::new(Chaos::seed(), secs(lease_duration));
/// while start.elapsed() < secs(60) {
///     chaos.strike(&rig, &[&a, &b]);
/// }
/// ```
pub struct Chaos {
    random: fastrand::Rng,
    lease_duration: Duration,
    /// Dealt without replacement, so that a short run meets many kinds.
    deck: Vec<Strike>,
    long_lived: Vec<String>,
    /// When the Lease was last seen to be back from a deletion.
    recreated: Option<Instant>,
}

impl Chaos {
    /// `SOAK_SEED`, or else a random seed. It is printed.
    pub fn seed() -> u64 {
        let given = std::env::var("SOAK_SEED")
            .ok()
            .filter(|seed| !seed.is_empty());
        let seed = given.map_or_else(
            || fastrand::u64(..),
            |seed| seed.parse().expect("SOAK_SEED is a number"),
        );
        println!("SOAK_SEED={seed}");
        seed
    }

    pub fn new(seed: u64, lease_duration: Duration) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            lease_duration,
            deck: Vec::new(),
            long_lived: Vec::new(),
            recreated: None,
        }
    }

    /// Never ends this sidecar's process, so that its memory can be watched.
    pub fn keep_alive(&mut self, sidecar: &Sidecar) {
        self.long_lived.push(sidecar.id().to_owned());
    }

    /// Applies the next fault, mostly to the leader, for up to one and a half lease durations, and
    /// then undoes it: on return every sidecar runs and every proxy and relay is healed.
    pub fn strike(&mut self, rig: &Rig, sidecars: &[&Sidecar]) -> Strike {
        if self.deck.is_empty() {
            self.deck = Strike::kinds(sidecars);
            self.random.shuffle(&mut self.deck);
        }
        let strike = self.deck.pop().expect("just dealt");
        let length = self.lease_duration.mul_f64(0.1 + 1.4 * self.random.f64());
        let victim = self.choose_victim(strike, sidecars);
        rig.note(&format!("{strike:?} hits {} for {length:.1?}", victim.id()));

        self.inflict(strike, length, rig, victim, sidecars);
        sleep(length);
        for sidecar in sidecars {
            sidecar.proxy().heal();
        }
        relays(sidecars).for_each(Relay::heal);
        match strike {
            Strike::Freeze => victim.thaw(),
            Strike::Crash | Strike::Terminate => victim.start(),
            _ => {}
        }
        strike
    }

    fn choose_victim<'a>(&mut self, strike: Strike, sidecars: &[&'a Sidecar]) -> &'a Sidecar {
        let spared = |sidecar: &Sidecar| {
            strike.ends_the_process() && self.long_lived.iter().any(|id| id == sidecar.id())
        };
        let eligible: Vec<_> = sidecars
            .iter()
            .copied()
            .filter(|sidecar| !spared(sidecar))
            .collect();
        let anyone = eligible[self.random.u32(..) as usize % eligible.len()];
        let aim_at_leader = self.random.f64() < 0.7;
        eligible
            .into_iter()
            .find(|sidecar| aim_at_leader && sidecar.leads())
            .unwrap_or(anyone)
    }

    fn inflict(
        &mut self,
        strike: Strike,
        length: Duration,
        rig: &Rig,
        victim: &Sidecar,
        sidecars: &[&Sidecar],
    ) {
        let proxy = victim.proxy();
        let delay = self.lease_duration.mul_f64(self.random.f64());
        let writes = |fault| drop(proxy.always(|request| request.method != "GET", fault));
        let everything = |fault| drop(proxy.always(Request::any, fault));
        let outage = || sidecars.iter().for_each(|it| it.proxy().cut_off());
        let long_outage = || {
            outage();
            sleep(self.lease_duration);
        };
        match strike {
            Strike::CutOff => proxy.cut_off(),
            Strike::Refuse => proxy.refuse(),
            Strike::SilenceConnections => proxy.silence_connections(),
            Strike::HangSome => drop(proxy.always(fraction(0.5, self.random.u64(..)), Fault::Hang)),
            Strike::DelayAnswers => proxy.delay_answers(delay),
            Strike::LateWrites => writes(Fault::Late(delay * 2)),
            Strike::ReplayWrites => writes(Fault::Replay),
            Strike::CloseAfterCommits => writes(Fault::CloseAfterCommit),
            Strike::WithholdAnswers => writes(Fault::WithholdAnswer),
            Strike::FailWrites => writes(Fault::refusal(
                500,
                "InternalError",
                "etcdserver: request timed out",
            )),
            Strike::Throttle => everything(Fault::throttle(1)),
            Strike::GatewayErrors => everything(Fault::html(502)),
            Strike::MuteWatch => proxy.break_watches(WatchFault::Mute),
            Strike::ExpireWatch => proxy.break_watches(WatchFault::Error(410)),
            Strike::Outage => outage(),
            Strike::ResetSpec => {
                drop(rig.edit_lease(|lease| lease["spec"] = serde_json::json!({})))
            }
            Strike::DeleteLease => self.delete_lease(rig, sidecars),
            Strike::StepDown => {
                let mut target = format!("/step-down?for={}ms", length.as_millis());
                let successor = self.random.u32(..) as usize % (2 * sidecars.len());
                if let Some(successor) = sidecars.get(successor) {
                    target += &format!("&to={}", successor.id());
                }
                victim.api().call("POST", &target).ok();
            }
            Strike::Freeze => victim.freeze(),
            Strike::Crash => victim.kill(),
            Strike::Restart => victim.restart(),
            Strike::Terminate => {
                assert_eq!(victim.terminate(), Some(0), "{}'s exit code", victim.id())
            }
            Strike::CutOffPeers => relays(sidecars).for_each(Relay::cut_off),
            Strike::Isolate => {
                proxy.cut_off();
                relays(sidecars).for_each(Relay::cut_off);
            }
            Strike::LongOutage => long_outage(),
            Strike::OutageAndSilentPeer => {
                long_outage();
                let relays = Vec::from_iter(relays(sidecars));
                self.random
                    .choice(relays)
                    .into_iter()
                    .for_each(Relay::cut_off);
            }
            Strike::OutageAndBrokenPeers => {
                long_outage();
                relays(sidecars).for_each(match self.random.bool() {
                    true => Relay::close_connections,
                    false => Relay::silence_connections,
                });
            }
            Strike::UnevenOutage => {
                long_outage();
                self.random.choice(sidecars).inspect(|it| it.proxy().heal());
            }
        }
    }

    /// The promise does not cover a sidecar that starts while the Lease is missing, or that misses
    /// a whole life of it. So all have seen this life first, and nothing follows before the next.
    fn delete_lease(&mut self, rig: &Rig, sidecars: &[&Sidecar]) {
        // By then, no late news of the last life can make a sidecar name a leader.
        if let Some(recreated) = self.recreated {
            sleep((self.lease_duration * 3).saturating_sub(recreated.elapsed()));
        }
        wait_for("all agree on a leader", || agreed_leader(sidecars));
        rig.delete_lease();
        wait("the Lease is back", || !rig.lease().is_null());
        self.recreated = Some(Instant::now());
    }
}

fn relays<'a>(sidecars: &[&'a Sidecar]) -> impl Iterator<Item = &'a Relay> {
    sidecars.iter().filter_map(|it| it.relay.as_ref())
}

/// The one that leads and its token, if all name it.
pub fn agreed_leader<'a>(sidecars: &[&'a Sidecar]) -> Option<(&'a Sidecar, u64)> {
    let statuses: Vec<_> = sidecars.iter().map(|sidecar| sidecar.status()).collect();
    let (leader, token) = (sidecars.iter().zip(&statuses))
        .find_map(|(sidecar, status)| Some((*sidecar, status.fencing_token?)))?;
    let all_name_it = statuses.iter().all(|status| status.name == leader.id());
    all_name_it.then_some((leader, token))
}
