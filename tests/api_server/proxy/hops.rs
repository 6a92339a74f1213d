//! Who gets in at the peer port. The tests speak the handshake themselves.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use rig::{LEASE, PATIENCE};
use ring::signature::{Ed25519KeyPair, KeyPair};

use super::*;

const ACCEPTED: u8 = 0;
const NOT_SERVING: u8 = 1;
const VISITOR: &str = "visitor_1";

fn keys(seed: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
}

/// Puts [`VISITOR`] in the roster, with `keys(1)`.
fn list_visitor(rig: &Rig, pods: &[&Pod]) {
    let key = STANDARD_NO_PAD.encode(keys(1).public_key());
    add_to_roster(rig, &["visitor".into()], Some(key));
    for pod in pods {
        wait("the visitor is known", || {
            pod.api().get("/candidates").body.contains("visitor")
        });
    }
}

/// Gives the challenge too.
fn knock(pod: &Pod) -> (TcpStream, [u8; 8]) {
    let (mut stream, mut challenge) = (TcpStream::connect(pod.relay().target()).unwrap(), [0; 8]);
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(b"LHP\x01\0\0").unwrap();
    stream.read_exact(&mut challenge).unwrap();
    (stream, challenge)
}

/// `names` are the Lease, the sender and the recipient.
fn request(names: [&str; 3], keys: &Ed25519KeyPair, challenge: [u8; 8]) -> Vec<u8> {
    let length = |count: usize| (count as u16).to_be_bytes();
    let texts = names.map(|text| [&length(text.len()), text.as_bytes()].concat());
    let (number, kind, mut first_of_one_mapping) = ([7; 8], [5], [0; 33]);
    first_of_one_mapping[1] = 80;
    let key = keys.public_key().as_ref();
    let rest = [
        &texts.concat(),
        key,
        &number,
        &kind,
        &challenge,
        &first_of_one_mapping,
    ]
    .concat();
    let signed = [&b"LHP\x01"[..], &length(rest.len() + 64), &rest].concat();
    [&signed, keys.sign(&signed).as_ref()].concat()
}

/// `None` if it hangs up.
fn verdict(mut stream: &TcpStream, request: &[u8]) -> Option<u8> {
    stream.write_all(request).unwrap();
    let mut head = [0; 6];
    if stream.read(&mut head).unwrap() == 0 {
        return None;
    }
    let mut rest = vec![0; u16::from_be_bytes([head[4], head[5]]).into()];
    stream.read_exact(&mut rest).unwrap();
    Some(rest[rest.len() - 65])
}

#[test]
fn only_a_listed_candidates_fresh_request_gets_in() {
    let rig = slow_rig();
    let [a] = pods(&rig, ["a"], &[]);
    list_visitor(&rig, &[&a]);
    let (lease, leader) = (format!("{}/{LEASE}", rig.namespace()), a.identity());
    let right = [&*lease, VISITOR, &leader];
    let (stream, challenge) = knock(&a);
    let recorded = request(right, &keys(1), challenge);
    assert_eq!(verdict(&stream, &recorded), Some(ACCEPTED));
    let mut greeting = [0; 2];
    (&stream).read_exact(&mut greeting).unwrap();
    assert_eq!(&greeting, b"a\n");
    let accepted = a.app.accepted();

    assert_eq!(verdict(&knock(&a).0, &recorded), None, "a replay");
    let unasked = TcpStream::connect(a.relay().target()).unwrap();
    assert_eq!(verdict(&unasked, &recorded), None, "with no knock");
    for (what, names, seed, damage) in [
        ("a stranger", [&*lease, "stranger_1", &leader], 2, 0),
        ("another key", right, 2, 0),
        ("a bad signature", right, 1, 1),
        ("another Lease", ["other/web", VISITOR, &leader], 1, 0),
        ("another recipient", [&*lease, VISITOR, "b_1"], 1, 0),
    ] {
        let (stream, challenge) = knock(&a);
        let mut request = request(names, &keys(seed), challenge);
        *request.last_mut().unwrap() ^= damage;
        assert_eq!(verdict(&stream, &request), None, "{what}");
    }

    assert_eq!(a.app.accepted(), accepted);
    a.assert_quiet();
}

#[test]
fn follower_never_passes_a_hop_on() {
    let rig = slow_rig();
    let [a, b] = pods(&rig, ["a", "b"], &[]);
    list_visitor(&rig, &[&a, &b]);
    let (lease, accepted) = (format!("{}/{LEASE}", rig.namespace()), a.app.accepted());
    let (stream, challenge) = knock(&b);

    let request = request([&lease, VISITOR, &b.identity()], &keys(1), challenge);

    assert_eq!(verdict(&stream, &request), Some(NOT_SERVING));
    assert_eq!((&stream).read(&mut [0]).unwrap(), 0);
    assert_eq!([a.app.accepted(), b.app.accepted()], [accepted, 0]);
}

#[test]
fn follower_sends_nothing_to_one_who_repeats_the_leaders_old_reply() {
    let rig = slow_rig();
    let (advertised, real) = (Port::reserve(), Port::reserve());
    let between = std::net::TcpListener::bind(advertised.address()).unwrap();
    let listen = format!("--peer-listen={}", real.address());
    let advertise = format!("--peer-advertise={}", advertised.address());
    let a = pod(&rig, "a", &[&listen, &advertise]);
    a.wait_to_lead();
    let b = pod(&rig, "b", &[]);
    b.connect().send("secret");
    let read = |mut from: &TcpStream| {
        let mut bytes = vec![0; 1024];
        let count = from.read(&mut bytes).unwrap();
        bytes[..count].to_vec()
    };
    let mut follower = between.accept().unwrap().0;
    let mut leader = TcpStream::connect(real.address()).unwrap();
    leader.write_all(&read(&follower)).unwrap();
    let challenge = read(&leader);
    follower.write_all(&challenge).unwrap();
    leader.write_all(&read(&follower)).unwrap();
    let reply = read(&leader);
    drop(follower);

    let mut follower = between.accept().unwrap().0;
    for recorded in [challenge, reply] {
        read(&follower);
        follower.write_all(&recorded).unwrap();
    }

    assert_eq!(follower.read(&mut [0; 8]).unwrap_or(0), 0);
    assert_eq!(b.count("waiting_connections"), 1);
}

#[test]
fn pod_that_is_not_listed_yet_lets_its_connections_wait() {
    let rig = quick_rig();
    let [a] = pods(&rig, ["a"], &[]);
    let b = Pod::build(rig.sidecar("b").args(["--proxy-wait=80s"]), "b");
    b.proxy().cut_off();
    let b = b.started();
    let mut client = b.connect();
    b.wait_for_count("waiting_connections", 1);

    b.proxy().heal();

    assert_eq!(client.line(), a.id());
}

#[test]
fn pod_beyond_a_full_roster_says_why_it_gets_nowhere() {
    let rig = slow_rig();
    let [a] = pods(&rig, ["a"], &[]);
    fill_roster(&rig);
    let b = pod(&rig, "b", &["--proxy-wait=300ms"]);
    b.wait_to_follow(a.id());

    b.assert_turns_away("this pod is not in the roster");
}
