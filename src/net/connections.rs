//! The open connections of one listener. When it is full, a newcomer is never turned away:
//! the connection that will be missed least is closed. So nobody can lock others out by sitting
//! on connections, and the API server's descriptors are never used up.

use std::cmp::Reverse;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

/// From connecting, or from an answer, to the end of the next request's head. Off the usual scrape
/// intervals, so that closing does not race a request.
const LONGEST_IDLE: Duration = Duration::from_secs(25);
/// Above the usual long poll. Only a write could tell a half-closed client from one that is gone.
const LONGEST_HALF_CLOSED: Duration = Duration::from_secs(65);
/// Time for a newcomer's request to arrive, however fast others connect.
const SHORTEST_LIFE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub struct Limits {
    pub capacity: usize,
    /// Connections from within the pod are the last to be closed.
    pub favours_local: bool,
}

/// A listener's part of the process's descriptors. Together they leave at least 5/16 alone.
#[derive(Clone, Copy)]
pub struct Share {
    one_in: u64,
    most: u64,
}

#[rustfmt::skip]
impl Share {
    pub const API: Self = Self { one_in: 2, most: 512 };
    pub const PROBES: Self = Self { one_in: 8, most: 128 };
    pub const PEERS: Self = Self { one_in: 16, most: 256 };
    pub const ALL: [Self; 3] = [Self::API, Self::PROBES, Self::PEERS];

    pub fn of(self, descriptors: u64) -> u64 {
        (descriptors / self.one_in).clamp(2, self.most)
    }
}

impl Limits {
    pub fn new(share: Share, favours_local: bool) -> Self {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        Self {
            capacity: share.of(descriptors) as usize,
            favours_local,
        }
    }
}

pub struct Connections {
    limits: Limits,
    /// Each with the number of connections that its peer has here.
    open: Mutex<Vec<(Arc<Connection>, usize)>>,
    /// Rings when a request has been answered.
    answered: Notify,
}

struct Connection {
    peer: IpAddr,
    opened: Instant,
    activity: Mutex<Activity>,
    evicted: Notify,
    /// Waits to tell hyper of the end of the client's input.
    reader: AtomicWaker,
}

/// Ordered by how much is lost if the connection is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    Idle(Instant),
    /// It waits, and its client will send no more or is gone.
    HalfClosed(Instant),
    /// A long poll or an event stream.
    Waiting,
    Answering,
    /// A wrapper's, whose loss would cost the lead.
    Attached,
    /// A candidate's, which carried a signed message then.
    Trusted(Instant),
}

/// A connection's place at the listener, until dropped.
pub struct Slot {
    all: Arc<Connections>,
    connection: Arc<Connection>,
}

/// One request, until it is answered or its client is gone.
pub struct OpenRequest(Arc<Slot>);

impl Connections {
    pub fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self {
            limits,
            open: Mutex::default(),
            answered: Notify::new(),
        })
    }

    pub async fn admit(self: &Arc<Self>, peer: IpAddr) -> Arc<Slot> {
        while let Some(victim) = self.victim() {
            let spared_until = victim.opened + SHORTEST_LIFE;
            if Instant::now() < spared_until {
                sleep_until(spared_until).await;
            } else {
                self.evict(&victim);
            }
        }
        let connection = Arc::new(Connection {
            peer: peer.to_canonical(),
            opened: Instant::now(),
            activity: Mutex::new(Activity::Idle(Instant::now())),
            evicted: Notify::new(),
            reader: AtomicWaker::new(),
        });
        self.open.lock().push((connection.clone(), 0));
        self.recount(connection.peer);
        let all = self.clone();
        Arc::new(Slot { all, connection })
    }

    /// `None` while there is room. Strangers go before the app, then those of the greediest peer.
    fn victim(&self) -> Option<Arc<Connection>> {
        let (open, now) = (self.open.lock(), Instant::now());
        if open.len() < self.limits.capacity {
            return None;
        }
        let least_missed = open.iter().min_by_key(|(connection, of_peer)| {
            let is_favoured = self.limits.favours_local && connection.is_local();
            let activity = *connection.activity.lock();
            let in_use = activity >= Activity::Waiting;
            let is_new = now < connection.opened + SHORTEST_LIFE;
            let rank = (is_favoured, Reverse(*of_peer), in_use, is_new, activity);
            (activity >= Activity::Attached, rank)
        });
        least_missed.map(|(connection, _)| connection.clone())
    }

    fn evict(&self, victim: &Arc<Connection>) {
        self.remove(victim);
        victim.evicted.notify_one();
    }

    fn remove(&self, gone: &Arc<Connection>) {
        self.open.lock().retain(|(it, _)| !Arc::ptr_eq(it, gone));
        self.recount(gone.peer);
    }

    fn recount(&self, peer: IpAddr) {
        let mut open = self.open.lock();
        let count = open.iter().filter(|(it, _)| it.peer == peer).count();
        for (_, of_peer) in open.iter_mut().filter(|(it, _)| it.peer == peer) {
            *of_peer = count;
        }
    }

    fn count(&self, test: fn(Activity) -> bool) -> usize {
        let open = self.open.lock();
        let activities = open.iter().map(|(it, _)| *it.activity.lock());
        activities.filter(|activity| test(*activity)).count()
    }

    /// hyper writes an answer out in the poll that completes it, and so before this task runs.
    pub async fn all_answered(&self) {
        while self.count(|activity| !matches!(activity, Activity::Idle(_))) > 0 {
            self.answered.notified().await;
        }
    }
}

impl Connection {
    /// Not all of 127/8: a service mesh hands on outside traffic from 127.0.0.6.
    fn is_local(&self) -> bool {
        self.peer == Ipv4Addr::LOCALHOST || self.peer == Ipv6Addr::LOCALHOST
    }

    fn enter(&self, activity: Activity) {
        *self.activity.lock() = activity;
        self.reader.wake();
    }

    /// A request costs no timer of its own.
    async fn idled_out(&self) {
        loop {
            let activity = *self.activity.lock();
            match activity {
                Activity::Idle(since) if since.elapsed() >= LONGEST_IDLE => {
                    // After a pause of the process, timers ring before sockets are looked at.
                    sleep(SHORTEST_LIFE).await;
                    if *self.activity.lock() == activity {
                        return;
                    }
                }
                Activity::Idle(since) => sleep_until(since + LONGEST_IDLE).await,
                Activity::HalfClosed(since) if since.elapsed() >= LONGEST_HALF_CLOSED => return,
                _ => sleep(LONGEST_IDLE).await,
            }
        }
    }
}

impl Slot {
    pub fn open_request(self: &Arc<Self>) -> OpenRequest {
        self.connection.enter(Activity::Answering);
        OpenRequest(self.clone())
    }

    /// Keeps it open, however idle. The trusted have half of the listener, and make room only for
    /// each other.
    pub fn trust(&self) {
        self.connection.enter(Activity::Trusted(Instant::now()));
        let open = self.all.open.lock();
        let trusted = open.iter().map(|(it, _)| (*it.activity.lock(), it));
        let trusted = trusted.filter(|(activity, _)| matches!(activity, Activity::Trusted(_)));
        let are_too_many = trusted.clone().count() > self.all.limits.capacity / 2;
        let stalest = trusted.min_by_key(|(activity, _)| *activity);
        let victim = stalest.filter(|_| are_too_many).map(|(_, it)| it.clone());
        drop(open);
        victim.inspect(|it| self.all.evict(it));
    }

    /// At the end of the client's input: whether it is still to be answered, as after `nc -N`.
    /// If not, hyper drops its request. `reader` is woken when that may have changed.
    pub fn is_owed_an_answer(&self, reader: &Waker) -> bool {
        self.connection.reader.register(reader);
        let mut activity = self.connection.activity.lock();
        if *activity == Activity::Waiting {
            *activity = Activity::HalfClosed(Instant::now());
        }
        matches!(*activity, Activity::Answering | Activity::HalfClosed(_))
    }

    /// Returns when the connection is to be closed.
    pub async fn lost(&self) {
        tokio::select! {
            () = self.connection.idled_out() => {}
            () = self.connection.evicted.notified() => {}
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.all.remove(&self.connection);
    }
}

impl OpenRequest {
    pub fn is_local(&self) -> bool {
        self.0.connection.is_local()
    }

    /// Wrappers have a quarter of the listener, and are never closed to make room.
    pub fn start_attachment(&self) -> bool {
        let Slot { all, connection } = &*self.0;
        let has_room = all.count(|it| it == Activity::Attached) < all.limits.capacity / 4;
        if has_room {
            connection.enter(Activity::Attached);
        }
        has_room
    }

    /// Those who wait may fill half of the listener, and strangers get in only up to a quarter.
    pub fn start_waiting(&self) -> bool {
        let Slot { all, connection } = &*self.0;
        let most = all.limits.capacity / if self.is_local() { 2 } else { 4 };
        let has_room = all.count(|activity| activity == Activity::Waiting) < most;
        if has_room {
            connection.enter(Activity::Waiting);
        }
        has_room
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.0.connection.enter(Activity::Idle(Instant::now()));
        self.0.all.answered.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const APP: [u8; 4] = [127, 0, 0, 1];
    const KUBELET: [u8; 4] = [192, 0, 2, 1];
    const STRANGER: [u8; 4] = [192, 0, 2, 2];

    fn listener(favours_local: bool) -> Arc<Connections> {
        Connections::new(Limits {
            capacity: 4,
            favours_local,
        })
    }

    fn is_open(slot: &Slot) -> bool {
        let open = slot.all.open.lock();
        open.iter().any(|(it, _)| Arc::ptr_eq(it, &slot.connection))
    }

    async fn crowd(all: &Arc<Connections>, peer: impl Fn(u8) -> [u8; 4]) {
        let mut crowd = Vec::new();
        for number in 0..10 {
            crowd.push(all.admit(peer(number).into()).await);
        }
        assert_eq!(all.open.lock().len(), all.limits.capacity);
    }

    #[tokio::test]
    async fn a_greedy_peer_pushes_out_only_itself() {
        let all = listener(false);
        let kubelet = all.admit(KUBELET.into()).await;
        crowd(&all, |_| STRANGER).await;
        assert!(is_open(&kubelet));
    }

    #[tokio::test]
    async fn many_strangers_do_not_push_out_the_app() {
        let all = listener(true);
        let app = [all.admit(APP.into()).await, all.admit(APP.into()).await];
        crowd(&all, |number| [192, 0, 2, number]).await;
        assert!(app.iter().all(|slot| is_open(slot)));
    }

    #[tokio::test]
    async fn idle_connections_go_before_one_that_waits() {
        let all = listener(true);
        let (waiting, idle) = (all.admit(APP.into()).await, all.admit(APP.into()).await);
        let request = waiting.open_request();
        assert!(request.start_waiting());
        crowd(&all, |_| APP).await;
        assert!(is_open(&waiting) && !is_open(&idle));
    }

    #[tokio::test]
    async fn an_attachment_outlasts_requests_that_are_being_answered() {
        let all = listener(true);
        let attachment = all.admit(APP.into()).await.open_request();
        assert!(attachment.start_attachment());
        let mut requests = Vec::new();
        for _ in 0..10 {
            requests.push(all.admit(APP.into()).await.open_request());
        }
        assert!(is_open(&attachment.0) && !is_open(&requests[0].0));
    }

    #[tokio::test]
    async fn the_trusted_make_room_only_for_each_other() {
        let all = listener(false);
        let mut trusted = Vec::new();
        for _ in 0..all.limits.capacity {
            trusted.push(all.admit(STRANGER.into()).await);
            trusted.last().unwrap().trust();
            trusted[0].trust();
        }
        crowd(&all, |number| [192, 0, 2, number]).await;
        let open = Vec::from_iter(trusted.iter().map(|slot| is_open(slot)));
        assert_eq!(open, [true, false, false, true]);
    }

    #[tokio::test]
    async fn strangers_leave_the_app_room_to_wait() {
        let all = listener(true);
        let mut requests = Vec::new();
        for (peer, may_wait) in [
            (STRANGER, true),
            (STRANGER, false),
            (APP, true),
            (APP, false),
        ] {
            let request = all.admit(peer.into()).await.open_request();
            assert_eq!(request.start_waiting(), may_wait);
            requests.push(request);
        }
    }
}
