//! Every write of a Lease as one watch sees it, so that both ends of a span have the same delay.

use std::time::{Duration, Instant};

use rig::{Client, LEASE, Rig, Stream, Value};

pub struct LeaseWatch(Stream);

#[derive(Clone)]
pub struct Write {
    pub at: Instant,
    pub namespace: String,
    /// Empty for a release.
    pub holder: String,
}

impl LeaseWatch {
    /// The first write that it tells of is the Lease as it stands.
    pub fn of(rig: &Rig) -> Self {
        Self::by(rig.admin(), rig)
    }

    pub fn by(client: &Client, rig: &Rig) -> Self {
        Self::open(client, &format!("namespaces/{}/", rig.namespace()))
    }

    pub fn of_all(admin: &Client) -> Self {
        Self::open(admin, "")
    }

    fn open(client: &Client, scope: &str) -> Self {
        let query = format!("watch=true&resourceVersion=0&fieldSelector=metadata.name%3D{LEASE}");
        let stream = client.stream(&format!(
            "/apis/coordination.k8s.io/v1/{scope}leases?{query}"
        ));
        assert_eq!(stream.status, 200, "the watch was refused");
        Self(stream)
    }

    pub fn next(&self) -> Write {
        parse(self.0.next_line().expect("the watch goes on"))
    }

    /// Waits for a write, and spends no CPU on it.
    pub fn skip(&self) {
        self.0.next_line().expect("the watch goes on");
    }

    /// The writes that have not been told yet.
    pub fn so_far(&self) -> Vec<Write> {
        self.0.arrived().into_iter().map(parse).collect()
    }

    /// Waits for a holder other than `last`'s. Gives the write before its first, and that first.
    pub fn succession(&self, mut last: Write) -> (Write, Write) {
        let old = last.holder.clone();
        loop {
            let write = self.next();
            if !write.holder.is_empty() && (write.holder != old || last.holder.is_empty()) {
                return (last, write);
            }
            last = write;
        }
    }

    /// From the release by `last`'s holder to the next holder's first write, and that write.
    pub fn handover(&self, last: Write) -> (Duration, Write) {
        let (release, first) = self.succession(last);
        assert!(release.holder.is_empty(), "the Lease was not released");
        (first.at - release.at, first)
    }

    /// Has `crash` follow a renewal. From the last renewal to the next holder's first write.
    pub fn failover(&self, crash: impl FnOnce()) -> Duration {
        self.next();
        self.so_far();
        let renewal = self.next();
        crash();
        let (last, first) = self.succession(renewal);
        first.at - last.at
    }
}

fn parse((at, line): (Instant, String)) -> Write {
    let event: Value = serde_json::from_str(&line).expect("a watch event is JSON");
    assert_ne!(event["type"], "ERROR", "the watch failed: {line}");
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Write {
        at,
        namespace: text(&event["object"]["metadata"]["namespace"]),
        holder: text(&event["object"]["spec"]["holderIdentity"]),
    }
}
