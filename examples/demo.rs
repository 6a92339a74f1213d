//! Three sidecars on a real API server, and what happens when their leader or that server fails.
//! Run it with `scripts/demo`.

use std::env;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rig::{PATIENCE, Rig, Sidecar, Signal, millis, secs, stays, wait};

const LEASE_SECONDS: u64 = 5;
const OUTAGE: Duration = secs(3 * LEASE_SECONDS);

fn main() {
    println!("Starting etcd and kube-apiserver...");
    let rig = Rig::private(leasehold()).with_lease_duration(LEASE_SECONDS);

    println!(
        "Starting three sidecars, with a lease of {LEASE_SECONDS} s (the default is 15 s) and --outage-grace."
    );
    let pods = ["web-0", "web-1", "web-2"].map(|id| rig.sidecar(id).grace(secs(600)).start());
    let mut leader = next_leader(&pods, None);
    show(&pods, leader);
    let url = format!("http://{}/leader", leader.api().address());
    println!(
        "\n   $ curl {url}\n   {}",
        leader.api().get("/leader").body.trim()
    );

    println!(
        "\n1. Stopping {} with SIGTERM. It releases the Lease on its way out.",
        leader.id()
    );
    let stopped = leader;
    leader = depose(&pods, stopped, || stopped.signal(Signal::TERM));
    revive(stopped);
    show(&pods, leader);

    println!(
        "\n2. Killing {} with SIGKILL. The others must wait until its lease runs out.",
        leader.id()
    );
    let killed = leader;
    leader = depose(&pods, killed, || killed.kill());
    revive(killed);
    show(&pods, leader);

    println!(
        "\n3. Cutting {} off from the API server. It stops leading before another starts.",
        leader.id()
    );
    let cut_off = leader;
    leader = depose(&pods, cut_off, || {
        let start = Instant::now();
        cut_off.proxy().cut_off();
        cut_off.wait_for_state("unconfirmed");
        println!(
            "   {} stopped leading after {:.2?}",
            cut_off.id(),
            start.elapsed()
        );
    });
    show(&pods, leader);

    println!(
        "\n4. Reconnecting {}. It has been running all along.",
        cut_off.id()
    );
    let start = Instant::now();
    cut_off.proxy().heal();
    cut_off.wait_until("has recovered", |status| {
        status.name == leader.id() && status.cause().is_none()
    });
    println!("   {} follows after {:.2?}", cut_off.id(), start.elapsed());
    show(&pods, leader);

    println!(
        "\n5. Killing the API server for {OUTAGE:?}. {} leads on its peers' promises.",
        leader.id()
    );
    outlast_an_outage(&rig, &pods, leader);

    rig.assert_never_two_leaders();
    println!("\nNo two sidecars ever said at once that they led. Cleaning up.");
}

fn outlast_an_outage(rig: &Rig, pods: &[Sidecar], leader: &Sidecar) {
    let token = leader
        .wait_until("has grace in force", |it| {
            it.json["grace_remaining_ms"].is_u64()
        })
        .fencing_token;
    let leads = || leader.status().fencing_token == token;
    rig.control_plane().kill_api_server();
    stays(OUTAGE, "the lead goes on", leads);
    show(pods, leader);
    println!("   Starting the API server again");
    rig.control_plane().start_api_server();
    wait("all have recovered", || {
        assert!(leads(), "the lead has lapsed");
        pods.iter().all(|pod| pod.status().cause().is_none())
    });
    show(pods, leader);
}

/// Cargo puts examples in a folder beside the binary.
fn leasehold() -> PathBuf {
    let demo = env::current_exe().expect("the demo's own path");
    demo.ancestors()
        .nth(2)
        .expect("a folder above it")
        .join("leasehold")
}

/// Times the change of leader that `fault` brings about.
fn depose<'a>(pods: &'a [Sidecar], leader: &Sidecar, fault: impl FnOnce()) -> &'a Sidecar {
    let start = Instant::now();
    fault();
    let successor = next_leader(pods, Some(leader));
    println!("   {} leads after {:.2?}", successor.id(), start.elapsed());
    successor
}

/// Asks often, so that the time shown is the election's and not the asking's.
fn next_leader<'a>(pods: &'a [Sidecar], former: Option<&Sidecar>) -> &'a Sidecar {
    let start = Instant::now();
    loop {
        let mut others = pods
            .iter()
            .filter(|pod| Some(pod.id()) != former.map(Sidecar::id));
        if let Some(leader) = others.find(|pod| pod.leads()) {
            return leader;
        }
        assert!(start.elapsed() < PATIENCE, "nobody leads");
        sleep(millis(2));
    }
}

/// Starts it again, as the kubelet would.
fn revive(pod: &Sidecar) {
    pod.wait_for_exit();
    pod.start();
    println!("   {} is started again", pod.id());
}

fn show(pods: &[Sidecar], leader: &Sidecar) {
    for pod in pods {
        let status = pod.wait_until("has settled", |status| {
            status.name == leader.id() || status.state == "unconfirmed"
        });
        // Only then has the leader listed it, and can it succeed that one without waiting out the grace.
        wait("it is ready", || pod.probe("/readyz") == 200);
        let detail = match (status.fencing_token, status.cause()) {
            (Some(token), None) => format!("fencing token {token}"),
            (Some(token), Some(cause)) => format!("fencing token {token}, trouble: {cause}"),
            (None, Some(cause)) => format!("trouble: {cause}"),
            (None, None) => format!("of {}", status.name),
        };
        println!(
            "     {}  {:<11}  /readyz/leader {}  {detail}",
            pod.id(),
            status.state,
            pod.probe("/readyz/leader")
        );
    }
}
