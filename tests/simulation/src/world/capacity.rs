//! An API server that does one thing at a time, and the connections to it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use super::{Event, World};
use crate::election::{Call, Input, Request};
use crate::server::Caller;

/// These are about what kube-apiserver and etcd take on one core.
const FULL_HANDSHAKE: Duration = Duration::from_micros(4500);
const RESUMED_HANDSHAKE: Duration = Duration::from_millis(2);
const READ: Duration = Duration::from_micros(1500);
const WRITE: Duration = Duration::from_millis(4);
const MOST_IDLE: usize = 2;

/// Work is done even if its client has gone.
#[derive(Default)]
pub struct Capacity {
    pub busy_until: Duration,
    pub handshakes: usize,
}

pub type Shared = Rc<RefCell<Capacity>>;

/// Of one process.
#[derive(Default)]
pub struct Connections {
    idle: usize,
    has_session: bool,
}

impl Connections {
    pub fn keep(&mut self) {
        self.idle = MOST_IDLE.min(self.idle + 1);
    }

    /// Whether the request gets an idle one, and so needs no handshake.
    fn take_for(&mut self, request: &Request) -> bool {
        let has_one = self.idle > 0 && !request.new_connection;
        match request.call {
            _ if has_one => self.idle -= 1,
            Call::Watch(_) => {}
            _ => self.idle = 0,
        }
        has_one
    }
}

impl Capacity {
    /// Gives when it is done.
    fn queue(&mut self, now: Duration, cost: Duration) -> Duration {
        self.busy_until = self.busy_until.max(now) + cost;
        self.busy_until
    }
}

impl World {
    pub(super) fn connect(&mut self, caller: Caller, request: Request) {
        let Some(process) = &mut self.pods[caller.pod].process else {
            return;
        };
        if process.connections.take_for(&request) {
            return match self.capacity.clone() {
                Some(capacity) => self.queue_request(&capacity, caller, request.call),
                None => self.send(caller, request.call),
            };
        }
        let cost = match process.connections.has_session {
            true => RESUMED_HANDSHAKE,
            false => FULL_HANDSHAKE,
        };
        let began = Input::HandshakeBegan(caller.id);
        self.schedule(self.time, Event::Deliver(caller.clone(), began));
        let Some(capacity) = self.capacity.clone() else {
            return self.end_handshake_at_once_or_never(caller, request.call);
        };
        capacity.borrow_mut().handshakes += 1;
        let done = capacity.borrow_mut().queue(self.time, cost);
        self.schedule(done, Event::Connected(caller, request.call));
    }

    fn end_handshake_at_once_or_never(&mut self, caller: Caller, call: Call) {
        let stuck = self.pods[caller.pod].weather.stuck_handshakes;
        if stuck == 0.0 || self.random.f64() >= stuck {
            let ended = Input::HandshakeEnded(caller.id);
            self.schedule(self.time, Event::Deliver(caller.clone(), ended));
            self.send(caller, call);
        }
    }

    pub(super) fn connected(&mut self, caller: Caller, call: Call) {
        let process = self.pods[caller.pod].process.as_mut();
        let process =
            process.filter(|it| it.number == caller.process && it.open.contains(&caller.id));
        let (Some(process), Some(capacity)) = (process, self.capacity.clone()) else {
            return;
        };
        process.connections.has_session = true;
        self.queue_request(&capacity, caller.clone(), call);
        self.step(caller.pod, Some(Input::HandshakeEnded(caller.id)));
    }

    fn queue_request(&mut self, capacity: &Shared, caller: Caller, call: Call) {
        let cost = match call {
            Call::Read | Call::Ping | Call::Watch(_) => READ,
            Call::Write(_) | Call::DryRun(_) | Call::Roster { .. } => WRITE,
        };
        let done = capacity.borrow_mut().queue(self.time, cost);
        self.pods[caller.pod].disturb(done);
        self.schedule(done, Event::Arrive(caller, call));
    }
}
