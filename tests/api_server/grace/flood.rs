//! Strangers at the peer port. Like the holder, they come from 127.0.0.1.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use rig::{LEASE, PATIENCE, millis};

use super::*;
use crate::checks::keeps_the_lead;

/// With 1024 descriptors.
const MOST_CONNECTIONS: usize = 64;

/// A question for a promise of a day, right in all but its signature.
fn forged_question(rig: &Rig, from: &Sidecar, to: &Sidecar) -> Vec<u8> {
    let roster = annotation(rig, "leasehold/roster");
    let mut entries = roster.as_array().unwrap().iter();
    let key = &entries.find(|it| it["id"] == from.id()).unwrap()["key"];
    let sized = |bytes: &[u8]| [&(bytes.len() as u16).to_be_bytes(), bytes].concat();
    let texts = [
        format!("{}/{LEASE}", rig.namespace()),
        from.identity(),
        to.identity(),
    ];
    let mut rest = texts.map(|text| sized(text.as_bytes())).concat();
    rest.extend(STANDARD_NO_PAD.decode(key.as_str().unwrap()).unwrap());
    rest.extend(7_u64.to_be_bytes());
    rest.push(2);
    rest.extend(
        [86_400_000_000_000, 1_000_000_000, u64::MAX]
            .map(u64::to_be_bytes)
            .concat(),
    );
    rest.extend([1; 64]);
    [b"LHP\x01".to_vec(), sized(&rest)].concat()
}

/// Opens connections until `stop`, sends `bytes` on each, and keeps the last `kept` of them.
fn flood(port: SocketAddr, bytes: &[u8], kept: usize, stop: &AtomicBool) -> usize {
    let (mut open, mut count) = (VecDeque::new(), 0);
    while !stop.load(Relaxed) {
        if let Ok(mut stream) = TcpStream::connect_timeout(&port, secs(1)) {
            let _ = stream.write_all(bytes);
            open.push_back(stream);
            open.drain(..open.len().saturating_sub(kept));
            count += 1;
        }
        // Other tests share this machine and its ports.
        thread::sleep(millis(if is_full() { 1 } else { 40 }));
    }
    count
}

/// Ends the flood even if the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn flood_costs_no_renewal_no_round_and_no_warm_connection() {
    let rig = rig();
    let limited =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/api_server/app/with-1024-descriptors");
    let pods = ["a", "b"].map(|id| pod(&rig, id).binary(&limited).env("BINARY", crate::BINARY));
    let (pods, token) = start_members(&rig, pods);
    let [a, b] = &pods;
    wait("a has pinged b", || b.relay().connections() > 0);
    let forged = [forged_question(&rig, b, a), forged_question(&rig, a, b)];
    let (stop, descriptors) = (AtomicBool::new(false), b.process().descriptors());

    thread::scope(|scope| {
        let (ends, stop, mut floods) = (Stop(&stop), &stop, Vec::new());
        for (pod, forged) in pods.iter().zip(&forged) {
            let (port, garbage) = (pod.relay().target(), b"GET / HTTP/1.1\r\n\r\n");
            let (idle, stalled) = ((&[][..], 60), (&forged[..20], 60));
            for (bytes, kept) in [idle, stalled, (&[], 0), (garbage, 1), (forged, 1)] {
                floods.push(scope.spawn(move || flood(port, bytes, kept, stop)));
            }
        }
        keeps_the_lead(a, token, lease() * 3 / 4);
        let began = cut_off(&pods);
        keeps_the_lead(a, token, lease());
        assert_eq!(b.relay().connections(), 1);
        if let Some((before, now)) = descriptors.zip(b.process().descriptors()) {
            // The outage's own requests hang, and count too.
            assert!(
                now <= before + MOST_CONNECTIONS + 20,
                "{before}, then {now}"
            );
        }

        b.relay().close_connections();
        keeps_the_lead(a, token, lease());
        drop(ends);
        let counts = Vec::from_iter(floods.into_iter().map(|it| it.join().unwrap()));
        println!("connections in each flood: {counts:?}");
        assert!(counts.iter().all(|count| *count > MOST_CONNECTIONS));
        assert_eq!(
            [a, b].map(|pod| warnings(pod, began)),
            [vec![RESTS], vec![]]
        );
    });

    assert!(b.log().len() < 10, "{:#?}", b.log());
}

#[test]
fn forged_question_gets_no_reply_and_no_promise() {
    let rig = rig();
    let (pods, _) = start_members(
        &rig,
        ["a", "b"].map(|id| pod(&rig, id).args(["--log-level=debug"])),
    );
    let [a, b] = &pods;
    let mut stream = TcpStream::connect(b.relay().target()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();

    stream.write_all(&forged_question(&rig, a, b)).unwrap();

    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    wait("it was refused for its signature", || {
        (b.log().iter()).any(|line| line.text.contains("no listed candidate has signed"))
    });
    a.kill();
    b.wait_to_lead();
}
