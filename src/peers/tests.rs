use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::message::{Body, Message, Unverified, read};
use super::*;
use crate::election::{Ask, Moment, Peer, Question, Signer, Timings};
use crate::util::fuzz::fuzz;

const LEASE: &str = "default/web";
/// No question is given up within a test.
const DURATION: Duration = Duration::from_secs(600);
const PROMISE: Question = Question::Promise {
    duration: Duration::from_secs(15),
    period: Duration::from_secs(2),
    version: 7,
};

fn keys(seed: u8) -> KeyPair {
    KeyPair::from_seed([seed; 32]).unwrap()
}

/// From `a`, whose keys are number 1, to `b`, whose keys are number 2.
fn question(question: Question) -> Message<'static> {
    Message {
        lease: LEASE,
        from: "a",
        to: "b",
        key: keys(1).public,
        number: 5,
        body: Body::Question(question),
    }
}

/// Sidecars of different releases ask each other, so this form never changes.
#[test]
fn the_form_on_the_wire_is_fixed() {
    let (key, promise) = (keys(1).public, question(PROMISE));
    let fields = [15_000_000_000, 2_000_000_000, 7].map(u64::to_be_bytes);
    for (body, bytes) in [
        (Body::Question(Question::Ping), vec![1]),
        (promise.body, [&[2], fields.as_flattened()].concat()),
        (Body::PingReply(true), vec![3, 1]),
        (Body::PromiseReply(false), vec![4, 0]),
    ] {
        let head = [b'L', b'H', b'P', 1, 0, 123 + bytes.len() as u8];
        let texts = b"\0\x0bdefault/web\0\x01a\0\x01b";
        let expected = [&head[..], texts, &key.0, &5_u64.to_be_bytes(), &bytes].concat();
        let signed = Message { body, ..promise }.sign(&keys(1));
        assert_eq!(
            signed,
            [&expected, keys(1).sign(&expected).as_ref()].concat()
        );
    }
}

#[test]
fn fuzz_no_altered_message_verifies() {
    let (keys, longest) = (keys(1), "é".repeat(301));
    let questions = [Question::Ping, PROMISE].map(question);
    let long = Message {
        lease: &longest,
        from: &longest,
        to: &longest,
        ..questions[1]
    };
    let replies = questions.map(|it| it.reply(keys.public, true));
    let (challenge, wanted) = (9, Wanted::new(&[80, 81], 1));
    let hop = [
        Body::Hop { challenge, wanted },
        Body::HopReply(Verdict::Full),
    ];
    let hop = hop.map(|body| Message {
        body,
        ..questions[0]
    });
    let messages = [&questions[..], &replies, &hop, &[long]].concat();
    let samples = Vec::from_iter(messages.iter().map(|it| it.sign(&keys)));
    let check = |mut stream: &[u8]| {
        let whole = Unverified::parse(stream).is_some();
        let bytes = read(&mut stream)
            .now_or_never()
            .unwrap()
            .unwrap_or_default();
        let message = Unverified::parse(&bytes);
        assert_eq!(whole, message.is_some() && stream.is_empty());
        message.is_some_and(|message| {
            let original = samples.iter().position(|sample| *sample == bytes);
            let verified = Some(message.claims).filter(|_| message.verifies());
            assert_eq!(verified, original.map(|index| messages[index]));
            true
        })
    };
    assert!(samples.iter().all(|sample| check(sample)));
    fuzz(&samples, check);
}

/// `a`'s asker, and a socket at which the test plays `b`.
struct Asking {
    asker: Asker,
    b: TcpListener,
}

impl Asking {
    async fn new() -> Self {
        let timings = Timings::for_duration(DURATION);
        Self {
            asker: Asker::new(LEASE.into(), "a".into(), keys(1), timings),
            b: TcpListener::bind("127.0.0.1:0").await.unwrap(),
        }
    }

    fn ask(&mut self) {
        let ask = Ask {
            to: "b".into(),
            peer: Peer {
                address: self.b.local_addr().unwrap().to_string().into(),
                key: keys(2).public,
            },
            number: question(PROMISE).number,
            question: PROMISE,
        };
        self.asker.send(Moment::AT_ONCE, vec![ask]);
    }

    async fn accept(&self) -> TcpStream {
        let mut stream = soon(self.b.accept()).await.unwrap().0;
        read(&mut stream).await.unwrap();
        stream
    }

    async fn say_yes(&mut self, stream: &mut TcpStream) {
        stream.write_all(&yes().sign(&keys(2))).await.unwrap();
        assert!(self.asker.next_reply().await.unwrap().yes);
    }
}

fn yes() -> Message<'static> {
    question(PROMISE).reply(keys(2).public, true)
}

/// Long before a question would be given up for its age.
async fn soon<T>(event: impl Future<Output = T>) -> T {
    tokio::time::timeout(DURATION / 20, event).await.unwrap()
}

async fn is_closed(stream: &mut TcpStream) -> bool {
    matches!(soon(stream.read(&mut [0])).await, Ok(0) | Err(_))
}

#[tokio::test]
#[rustfmt::skip]
async fn only_the_members_reply_to_this_very_question_counts() {
    let mut a = Asking::new().await;
    for (reply, signer) in [
        (yes(), 3),
        (Message { key: keys(3).public, ..yes() }, 3),
        (Message { number: 6, ..yes() }, 2),
        (Message { body: Body::PingReply(true), ..yes() }, 2),
        (Message { lease: "default/other", ..yes() }, 2),
        (Message { from: "c", ..yes() }, 2),
        (Message { to: "c", ..yes() }, 2),
        (question(PROMISE), 1),
    ] {
        a.ask();
        a.accept().await.write_all(&reply.sign(&keys(signer))).await.unwrap();
        assert!(a.asker.next_reply().await.is_none(), "{reply:?}");
    }
}

#[tokio::test]
async fn a_connection_is_used_again_replaced_at_once_if_broken_and_closed_if_unused() {
    let mut a = Asking::new().await;
    a.ask();
    let mut first = a.accept().await;
    a.say_yes(&mut first).await;

    a.ask();
    soon(read(&mut first)).await.unwrap();
    drop(first);
    let mut second = a.accept().await;
    a.say_yes(&mut second).await;

    a.asker.send(Moment::AT_ONCE + DURATION, Vec::new());
    assert!(is_closed(&mut second).await);
}

#[tokio::test]
async fn no_question_waits_behind_another_and_the_oldest_is_given_up() {
    let (mut a, mut streams) = (Asking::new().await, Vec::new());
    for _ in 0..4 {
        a.ask();
        streams.push(a.accept().await);
    }
    assert!(is_closed(&mut streams[0]).await);
    a.say_yes(&mut streams[1]).await;
}

/// `b` in the election for this Lease. It lists `a`, and gives this answer.
struct Election(&'static str, bool, Arc<parking_lot::Mutex<usize>>);

impl Recipient for Election {
    fn is(&self, lease: &str, identity: &str) -> bool {
        (lease, identity) == (self.0, "b")
    }

    fn lists(&self, signer: &Signer) -> bool {
        *signer == question(PROMISE).signer()
    }

    async fn answer(&self, _: Signer, _: Question) -> Option<bool> {
        *self.2.lock() += 1;
        Some(self.1)
    }
}

#[test]
#[rustfmt::skip]
fn only_a_listed_candidates_question_reaches_its_election() {
    let anywhere = || "127.0.0.1:0".parse().unwrap();
    let port = PeerPort::open(Settings { listen: anywhere(), advertise: anywhere() }).unwrap();
    let (b, asked) = (port.peer(), Arc::default());
    let elections = [(LEASE, true), ("default/second", false)];
    let elections = elections.map(|(lease, yes)| Election(lease, yes, Arc::clone(&asked)));
    port.start(elections.into()).unwrap();
    let put = |message: Message, signer| crate::util::runtime().unwrap().block_on(async {
        let mut stream = TcpStream::connect(&*b.address).await.unwrap();
        stream.write_all(&message.sign(&keys(signer))).await.unwrap();
        let bytes = read(&mut stream).await.ok()?;
        let reply = Unverified::parse(&bytes).filter(Unverified::verifies).unwrap();
        [true, false].into_iter().find(|yes| reply.claims == message.reply(b.key, *yes))
    });

    let good = question(PROMISE);
    for (message, signer) in [
        (good, 3),
        (Message { key: keys(3).public, ..good }, 3),
        (Message { lease: "default/other", ..good }, 1),
        (Message { from: "c", ..good }, 1),
        (Message { to: "c", ..good }, 1),
        (Message { body: Body::PromiseReply(true), ..good }, 1),
    ] {
        assert_eq!((put(message, signer), *asked.lock()), (None, 0), "{message:?}");
    }
    assert_eq!(put(good, 1), Some(true));
    assert_eq!(put(Message { lease: "default/second", ..good }, 1), Some(false));
}
