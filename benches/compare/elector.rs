//! leasehold and client-go behind one face, each at its default timings and behind a fault proxy.

use std::sync::Mutex;
use std::thread::sleep;
use std::time::Instant;

use rig::{LEASE, Proxy, Request, Rig, Scheduler, Sidecar, Signal, millis, wait};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Leasehold,
    ClientGo,
}

impl Kind {
    pub const BOTH: [Self; 2] = [Self::Leasehold, Self::ClientGo];

    /// The name of its figure.
    pub fn key(self, figure: &str) -> String {
        match self {
            Self::Leasehold => format!("{figure}.leasehold"),
            Self::ClientGo => format!("{figure}.client-go"),
        }
    }
}

pub enum Elector {
    Leasehold(Box<Sidecar>),
    ClientGo(Box<Scheduler>),
}

impl Elector {
    /// Returns once it has looked at the Lease.
    pub fn start(rig: &Rig, kind: Kind) -> Self {
        // One at a time, as dozens of starting schedulers would starve what is being measured.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock();
        let elector = match kind {
            Kind::Leasehold => {
                let id = format!("pod-{:08x}", fastrand::u32(..));
                Self::Leasehold(Box::new(rig.sidecar(&id).start()))
            }
            Kind::ClientGo => Self::ClientGo(Box::new(rig.scheduler(LEASE))),
        };
        wait("it has read the Lease", || {
            let answered = |request: &Request| request.is_read() && request.status.is_some();
            elector.proxy().requests().iter().any(answered)
        });
        if kind == Kind::ClientGo {
            sleep(millis(200));
        }
        elector
    }

    pub fn leader(rig: &Rig, kind: Kind) -> Self {
        let elector = Self::start(rig, kind);
        wait("it leads", || elector.believes());
        elector
    }

    pub fn proxy(&self) -> &Proxy {
        match self {
            Self::Leasehold(sidecar) => sidecar.proxy(),
            Self::ClientGo(scheduler) => scheduler.proxy(),
        }
    }

    pub fn signal(&self, signal: Signal) {
        match self {
            Self::Leasehold(sidecar) => sidecar.signal(signal),
            Self::ClientGo(scheduler) => scheduler.process().signal(signal),
        }
    }

    pub fn is_running(&self) -> bool {
        match self {
            Self::Leasehold(sidecar) => sidecar.is_running(),
            Self::ClientGo(scheduler) => scheduler.process().is_running(),
        }
    }

    /// Whether its app would do a leader's work now. kube-scheduler does until it exits.
    pub fn believes(&self) -> bool {
        match self {
            Self::Leasehold(sidecar) => sidecar.is_running() && sidecar.leads(),
            Self::ClientGo(scheduler) => self.is_running() && scheduler.led_since().is_some(),
        }
    }

    pub fn has_lost_the_lead(&self) -> bool {
        !self.is_running()
            || matches!(self, Self::Leasehold(it) if !it.logged("lost the lead").is_empty())
    }

    /// Whether the election has logged a warning or an error.
    pub fn has_complained(&self, since: Instant) -> bool {
        match self {
            Self::Leasehold(sidecar) => sidecar.complaints().iter().any(|line| line.at >= since),
            Self::ClientGo(scheduler) => {
                let lines = scheduler.process().stderr_lines();
                lines.iter().any(|(at, line)| {
                    *at >= since && line.starts_with(['W', 'E']) && line.contains("leaderelection")
                })
            }
        }
    }
}
