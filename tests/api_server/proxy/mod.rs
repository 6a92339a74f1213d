//! `--proxy`.

mod app;
mod endings;
mod flags;
mod hops;
mod limits;
mod streams;
mod waiting;

use std::ops::Deref;

use rig::{Port, Rig, Sidecar, SidecarBuilder, Value, json, wait};

use self::app::{App, Client};
use crate::{quick_rig, slow_rig};

const TURNED_AWAY: &str = "the proxy turned a connection away";

/// A sidecar with a proxy, and an app that has the pod's id as its name.
struct Pod {
    sidecar: Sidecar,
    app: App,
    port: Port,
}

impl Deref for Pod {
    type Target = Sidecar;

    fn deref(&self) -> &Sidecar {
        &self.sidecar
    }
}

impl Pod {
    /// Neither the sidecar nor the app is started.
    fn build(builder: SidecarBuilder, id: &str) -> Self {
        let (app, port) = (App::new(id), Port::reserve());
        let mapping = format!("--proxy={}={}", port.address(), app.address());
        let sidecar = builder.peer_port().args([mapping]).build();
        Self { sidecar, app, port }
    }

    #[track_caller]
    fn started(self) -> Self {
        self.app.start();
        self.sidecar.start();
        self
    }

    #[track_caller]
    fn connect(&self) -> Client {
        Client::of(self.port.address())
    }

    /// A connection that has been greeted by the app of `leader`.
    #[track_caller]
    fn reach(&self, leader: &str) -> Client {
        let mut client = self.connect();
        assert_eq!(client.line(), leader);
        client
    }

    #[track_caller]
    fn count(&self, what: &str) -> usize {
        self.metrics().total(&format!("leasehold_proxy_{what}")) as usize
    }

    #[track_caller]
    fn wait_for_count(&self, what: &str, count: usize) {
        wait(&format!("{} has {count} {what}", self.id()), || {
            self.count(what) == count
        });
    }

    #[track_caller]
    fn assert_turns_away(&self, why: &str) {
        self.connect().assert_reset();
        let warning = self.wait_for_log(TURNED_AWAY).text;
        assert!(warning.contains(why), "{warning}");
    }

    #[track_caller]
    fn step_down(&self) {
        let answer = self.api().call("POST", "/step-down?for=forever");
        assert_eq!(answer.status, 200, "{answer:?}");
    }
}

#[track_caller]
fn pod(rig: &Rig, id: &str, args: &[&str]) -> Pod {
    Pod::build(rig.sidecar(id).args(args), id).started()
}

/// Lists copies of the first entry, with each of these ids and the uid 1.
fn add_to_roster(rig: &Rig, ids: &[String], key: Option<String>) {
    rig.edit_lease(|lease| {
        let roster = &mut lease["metadata"]["annotations"]["leasehold/roster"];
        let mut entries: Vec<Value> = serde_json::from_str(roster.as_str().unwrap()).unwrap();
        for id in ids {
            let mut entry = entries[0].clone();
            (entry["id"], entry["uid"]) = (json!(id), json!("1"));
            key.iter().for_each(|key| entry["key"] = json!(key));
            entries.push(entry);
        }
        *roster = json!(json!(entries).to_string());
    });
}

/// For a roster that has only the leader.
fn fill_roster(rig: &Rig) {
    add_to_roster(
        rig,
        &Vec::from_iter((1..32).map(|it| format!("pod-{it}"))),
        None,
    );
}

/// The first leads, and a connection has got through from each.
#[track_caller]
fn pods<const N: usize>(rig: &Rig, ids: [&str; N], args: &[&str]) -> [Pod; N] {
    let pods = ids.map(|id| {
        let pod = pod(rig, id, args);
        pod.reach(ids[0]);
        pod
    });
    (pods.iter()).for_each(|pod| pod.wait_for_count("open_connections", 0));
    pods
}
