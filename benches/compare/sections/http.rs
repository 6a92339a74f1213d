//! `GET /leader` under wrk, beside nginx.

use rig::Port;

use super::succession::candidates;
use crate::figures::Figures;
use crate::lease_watch::LeaseWatch;
use crate::stage::{Stage, ms};
use crate::web::{nginx, wrk};

const RETRY_PERIOD_MS: f64 = 2000.0;

pub fn under_load(stage: &Stage) -> Figures {
    let mut figures = Figures::default();
    let (rig, port) = (stage.rig(), Port::reserve());
    let pod = candidates(&rig, 1).remove(0);
    let body = pod.api().get("/leader").body;
    let _nginx = nginx(&rig, port.address(), &body);
    let watch = LeaseWatch::of(&rig);
    watch.next();

    let (rounds, seconds) = stage.pick((3, 10), (1, 5));
    let rate = |at| wrk(&rig, &format!("http://{at}/leader"), seconds, &["-c32"]).requests;
    for round in 1..=rounds {
        stage.say(&format!("round {round} of {rounds}"));
        figures.add("http.nginx", rate(port.address()));
        figures.add("http.leasehold", rate(pod.api().address()));
    }
    // One more, so that a renewal which the load held back to the end counts too.
    let mut renewals = watch.so_far();
    renewals.push(watch.next());
    let late = renewals.windows(2).map(|pair| pair[1].at - pair[0].at);
    figures.add_all("http.late", late.map(|gap| ms(gap) - RETRY_PERIOD_MS));
    let memory = pod.process().memory().expect("the sidecar is running");
    figures.add("http.memory", memory.peak as f64 / 1024.0);
    figures
}
