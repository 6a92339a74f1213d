//! What the pod's app sees: the routes, the health gate, the webhook and the leader file.

mod attachments;
mod eligibility;
mod health;
mod leader_file;
mod routes;
mod supervised;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use self::attachments::Attachments;
use self::eligibility::Eligibility;
pub use self::health::Gate;
pub use self::leader_file::LeaderFile;
use self::routes::Directory;
use crate::election::Fitness;
use crate::net::{Address, Limits, Listener, Share, Url};
use crate::sidecar::{Elections, Part};
use crate::util::ConfigError;

/// How long answers in flight, the last webhook and the leader file may delay the exit.
const LONGEST_WIND_UP: Duration = Duration::from_secs(2);

pub struct Settings {
    pub listen: Address,
    pub probe_listen: Address,
    pub health: Option<Gate>,
    /// `--app-health attached`.
    pub needs_wrapper: bool,
    /// `--app-health supervised`: the same, and the wrapper must be a supervisor.
    pub needs_supervisor: bool,
    pub webhook: Option<Url>,
    pub leader_file: Option<LeaderFile>,
}

pub struct App {
    settings: Settings,
    pub api: Listener,
    pub probes: Listener,
}

impl App {
    /// Does all that can fail, so that a bad start never touches the Lease.
    pub fn prepare(settings: Settings) -> Result<Self, ConfigError> {
        let api = Listener::bind_for("--listen", &settings.listen)?;
        let probes = Listener::bind_for("--probe-listen", &settings.probe_listen)?;
        (settings.leader_file.iter()).try_for_each(LeaderFile::prepare)?;
        Ok(Self {
            settings,
            api,
            probes,
        })
    }

    /// Each election has its own, as wrappers attach to one.
    fn eligibility(&self) -> Eligibility {
        let url = self.settings.health.as_ref().map(|_| Part::App);
        let wrapper = self.settings.needs_wrapper.then_some(Part::Wrapper);
        Eligibility::of(url.into_iter().chain(wrapper))
    }

    pub fn first_fitness(&self) -> Fitness {
        self.eligibility().fitness()
    }

    /// Gives what to wait for once the elections have ended.
    pub fn start(self, all: Elections) -> impl Future<Output = ()> {
        let gated = Vec::from_iter(all.iter().map(|it| (it.clone(), self.eligibility())));
        let attachments = gated.iter().cloned().map(|(handle, eligibility)| {
            Attachments::start(handle, eligibility, self.settings.needs_supervisor)
        });
        let directory = Directory::new(attachments.collect());
        let api = (self.api).serve(
            routes::for_app(directory.clone()),
            Limits::new(Share::API, true),
        );
        (self.probes).serve(
            routes::for_probes(directory),
            Limits::new(Share::PROBES, false),
        );
        if let Some(gate) = self.settings.health {
            tokio::spawn(gate.keep(gated));
        }
        // These end by themselves, once they have told of the election's end.
        let file = (self.settings.leader_file).map(|it| tokio::spawn(it.keep(all.clone())));
        let mut tellers = Vec::from_iter(file);
        if let Some(url) = self.settings.webhook.map(Arc::new) {
            let keep = |one| tokio::spawn(webhook::keep(url.clone(), one));
            tellers.extend(all.split().into_iter().map(keep));
        }
        let wind_up = async move {
            join_all(tellers).await;
            api.all_answered().await;
        };
        async { drop(tokio::time::timeout(LONGEST_WIND_UP, wind_up).await) }
    }
}
