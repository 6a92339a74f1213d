//! The open connections of one listener. When it is full, a newcomer is never turned away:
//! the connection that will be missed least is closed. So nobody can lock others out by sitting
//! on connections, and the API server's descriptors are never used up.

use std::cmp::Reverse;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::Audience;

const MOST_FOR_THE_APP: usize = 512;
const MOST_FOR_PROBES: usize = 128;
/// From connecting, or from an answer, to the end of the next request's head. Off the usual scrape
/// intervals, so that closing does not race a request.
const LONGEST_IDLE: Duration = Duration::from_secs(25);
/// Time for a newcomer's request to arrive, however fast others connect.
const SHORTEST_LIFE: Duration = Duration::from_millis(20);

pub struct Connections {
    audience: Audience,
    capacity: usize,
    seats: Mutex<Vec<Seat>>,
    /// Rings when a request has been answered.
    answered: Notify,
}

struct Seat {
    connection: Arc<Connection>,
    /// How many connections its peer has here.
    of_peer: usize,
}

pub struct Connection {
    peer: IpAddr,
    opened: Instant,
    activity: Mutex<Activity>,
    evicted: Notify,
}

/// Ordered by how much is lost if the connection is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    Idle {
        until: Instant,
    },
    /// A long poll or an event stream.
    Waiting,
    Answering,
}

/// A connection's place at the listener, until dropped.
pub struct Admission {
    all: Arc<Connections>,
    connection: Arc<Connection>,
}

/// One request, until it is answered or its client is gone.
pub struct Visit(Arc<Admission>);

impl Connections {
    /// Together the listeners leave at least 3/8 of the process's descriptors alone.
    pub fn new(audience: Audience) -> Self {
        let descriptors = getrlimit(Resource::Nofile).current;
        let descriptors = descriptors.and_then(|limit| usize::try_from(limit).ok());
        let descriptors = descriptors.unwrap_or(usize::MAX);
        let capacity = match audience {
            Audience::App => MOST_FOR_THE_APP.min(descriptors / 2),
            Audience::Probes => MOST_FOR_PROBES.min(descriptors / 8),
        };
        Self::with_capacity(audience, capacity.max(1))
    }

    fn with_capacity(audience: Audience, capacity: usize) -> Self {
        Self {
            audience,
            capacity,
            seats: Mutex::default(),
            answered: Notify::new(),
        }
    }

    pub async fn admit(self: &Arc<Self>, peer: IpAddr) -> Arc<Admission> {
        while let Some(victim) = self.victim() {
            let spared_until = victim.opened + SHORTEST_LIFE;
            if Instant::now() < spared_until {
                sleep_until(spared_until).await;
            } else {
                self.unseat(&victim);
                victim.evicted.notify_one();
            }
        }
        let opened = Instant::now();
        let connection = Arc::new(Connection {
            peer: peer.to_canonical(),
            opened,
            activity: Mutex::new(Activity::Idle {
                until: opened + LONGEST_IDLE,
            }),
            evicted: Notify::new(),
        });
        let mut seats = lock(&self.seats);
        seats.push(Seat {
            connection: connection.clone(),
            of_peer: 0,
        });
        recount(&mut seats, connection.peer);
        Arc::new(Admission {
            all: self.clone(),
            connection,
        })
    }

    /// `None` while there is room. Strangers go before the app, then those of the greediest peer.
    fn victim(&self) -> Option<Arc<Connection>> {
        let seats = lock(&self.seats);
        if seats.len() < self.capacity {
            return None;
        }
        let now = Instant::now();
        let seat = seats.iter().min_by_key(|seat| {
            let connection = &seat.connection;
            let is_the_app = self.audience == Audience::App && connection.is_local();
            let activity = connection.activity();
            let in_use = !matches!(activity, Activity::Idle { .. });
            let is_new = now < connection.opened + SHORTEST_LIFE;
            (is_the_app, Reverse(seat.of_peer), in_use, is_new, activity)
        });
        seat.map(|seat| seat.connection.clone())
    }

    fn unseat(&self, connection: &Arc<Connection>) {
        let mut seats = lock(&self.seats);
        seats.retain(|seat| !Arc::ptr_eq(&seat.connection, connection));
        recount(&mut seats, connection.peer);
    }

    fn count(&self, test: fn(Activity) -> bool) -> usize {
        let seats = lock(&self.seats);
        let activities = seats.iter().map(|seat| seat.connection.activity());
        activities.filter(|activity| test(*activity)).count()
    }

    /// hyper writes an answer out in the poll that completes it, and so before this task runs.
    pub async fn all_answered(&self) {
        while self.count(|activity| !matches!(activity, Activity::Idle { .. })) > 0 {
            self.answered.notified().await;
        }
    }
}

fn recount(seats: &mut [Seat], peer: IpAddr) {
    let same = |seat: &Seat| seat.connection.peer == peer;
    let count = seats.iter().filter(|seat| same(seat)).count();
    for seat in seats.iter_mut().filter(|seat| same(seat)) {
        seat.of_peer = count;
    }
}

impl Connection {
    /// Not all of 127/8: a service mesh hands on outside traffic from 127.0.0.6.
    fn is_local(&self) -> bool {
        self.peer == Ipv4Addr::LOCALHOST || self.peer == Ipv6Addr::LOCALHOST
    }

    fn activity(&self) -> Activity {
        *lock(&self.activity)
    }
}

impl Admission {
    pub fn visit(self: &Arc<Self>) -> Visit {
        *lock(&self.connection.activity) = Activity::Answering;
        Visit(self.clone())
    }

    /// Returns when the connection is to be closed. A request costs no timer of its own.
    pub async fn ended(&self) {
        let idle_too_long = async {
            loop {
                let activity = self.connection.activity();
                match activity {
                    Activity::Idle { until } if until <= Instant::now() => {
                        // After a pause of the process, timers ring before sockets are looked at.
                        tokio::time::sleep(SHORTEST_LIFE).await;
                        if self.connection.activity() == activity {
                            return;
                        }
                    }
                    Activity::Idle { until } => sleep_until(until).await,
                    _ => tokio::time::sleep(LONGEST_IDLE).await,
                }
            }
        };
        tokio::select! {
            () = idle_too_long => {}
            () = self.connection.evicted.notified() => {}
        }
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.all.unseat(&self.connection);
    }
}

impl Visit {
    pub fn audience(&self) -> Audience {
        self.0.all.audience
    }

    pub fn is_local(&self) -> bool {
        self.0.connection.is_local()
    }

    /// Those who wait may fill half of the listener, and strangers get in only up to a quarter.
    pub fn start_waiting(&self) -> bool {
        let all = &self.0.all;
        let most = all.capacity / if self.is_local() { 2 } else { 4 };
        let has_room = all.count(|activity| activity == Activity::Waiting) < most;
        if has_room {
            *lock(&self.0.connection.activity) = Activity::Waiting;
        }
        has_room
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let until = Instant::now() + LONGEST_IDLE;
        *lock(&self.0.connection.activity) = Activity::Idle { until };
        self.0.all.answered.notify_one();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    const APP: [u8; 4] = [127, 0, 0, 1];
    const KUBELET: [u8; 4] = [192, 0, 2, 1];
    const STRANGER: [u8; 4] = [192, 0, 2, 2];

    fn listener(audience: Audience) -> Arc<Connections> {
        Arc::new(Connections::with_capacity(audience, 4))
    }

    fn is_seated(admission: &Admission) -> bool {
        let seats = lock(&admission.all.seats);
        (seats.iter()).any(|seat| Arc::ptr_eq(&seat.connection, &admission.connection))
    }

    async fn crowd(all: &Arc<Connections>, peer: impl Fn(u8) -> [u8; 4]) {
        let mut crowd = Vec::new();
        for number in 0..10 {
            crowd.push(all.admit(peer(number).into()).await);
        }
        assert_eq!(lock(&all.seats).len(), all.capacity);
    }

    #[tokio::test]
    async fn a_greedy_peer_pushes_out_only_itself() {
        let all = listener(Audience::Probes);
        let kubelet = all.admit(KUBELET.into()).await;
        crowd(&all, |_| STRANGER).await;
        assert!(is_seated(&kubelet));
    }

    #[tokio::test]
    async fn many_strangers_do_not_push_out_the_app() {
        let all = listener(Audience::App);
        let app = [all.admit(APP.into()).await, all.admit(APP.into()).await];
        crowd(&all, |number| [192, 0, 2, number]).await;
        assert!(app.iter().all(|admission| is_seated(admission)));
    }

    #[tokio::test]
    async fn idle_connections_go_before_one_that_waits() {
        let all = listener(Audience::App);
        let (waiting, idle) = (all.admit(APP.into()).await, all.admit(APP.into()).await);
        let visit = waiting.visit();
        assert!(visit.start_waiting());
        crowd(&all, |_| APP).await;
        assert!(is_seated(&waiting) && !is_seated(&idle));
    }

    #[tokio::test]
    async fn strangers_leave_the_app_room_to_wait() {
        let all = listener(Audience::App);
        let mut visits = Vec::new();
        for (peer, may_wait) in [
            (STRANGER, true),
            (STRANGER, false),
            (APP, true),
            (APP, false),
        ] {
            let visit = all.admit(peer.into()).await.visit();
            assert_eq!(visit.start_waiting(), may_wait);
            visits.push(visit);
        }
    }
}
