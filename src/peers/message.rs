//! Rule 22: a message as bytes. Numbers are big-endian, and a text has a length of two bytes.
//!
//! | Bytes | |
//! |---|---|
//! | 4 | `LHP`, and the version, 1 |
//! | 2 | The length of the rest |
//! | 3 texts | The Lease as `namespace/name`, the sender's identity, and the recipient's |
//! | 32 | The sender's key |
//! | 8 | The number |
//! | 1 | The kind, and then its fields |
//! | 64 | The signature of all that comes before it |

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};

use super::keys::{KeyPair, SIGNATURE_LENGTH, verifies};
use super::wanted::{MOST_MAPPINGS, Verdict, Wanted};
use crate::election::{Key, Question, Signer};

const MAGIC: [u8; 4] = *b"LHP\x01";
const HEAD_LENGTH: usize = MAGIC.len() + 2;
/// Above a message whose every text is as long as the roster allows.
const LONGEST_REST: usize = 2048;

/// A head with no rest, which asks for a hop's challenge.
pub const KNOCK: [u8; HEAD_LENGTH] = *b"LHP\x01\0\0";

const PING: u8 = 1;
const PROMISE: u8 = 2;
const PING_REPLY: u8 = 3;
const PROMISE_REPLY: u8 = 4;
const HOP: u8 = 5;
const HOP_REPLY: u8 = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message<'a> {
    pub lease: &'a str,
    pub from: &'a str,
    pub to: &'a str,
    pub key: Key,
    pub number: u64,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Body {
    Question(Question),
    PingReply(bool),
    PromiseReply(bool),
    Hop { challenge: u64, wanted: Wanted },
    HopReply(Verdict),
}

/// Well formed, but anyone may have sent it. Checking the signature is the dear part, so look at
/// what it claims first.
pub struct Unverified<'a> {
    pub claims: Message<'a>,
    signed: &'a [u8],
    signature: &'a [u8],
}

impl Message<'_> {
    pub fn signer(&self) -> Signer {
        Signer {
            identity: self.from.into(),
            key: self.key,
        }
    }

    /// The only reply that counts for this question, from the one who has `key`.
    pub fn reply(&self, key: Key, yes: bool) -> Self {
        let body = match self.body {
            Body::Question(Question::Promise { .. }) => Body::PromiseReply(yes),
            _ => Body::PingReply(yes),
        };
        self.reply_with(key, body)
    }

    pub fn reply_with(&self, key: Key, body: Body) -> Self {
        Self {
            from: self.to,
            to: self.from,
            key,
            body,
            ..*self
        }
    }

    pub fn sign(&self, keys: &KeyPair) -> Vec<u8> {
        let length = |count: usize| u16::try_from(count).unwrap_or(u16::MAX).to_be_bytes();
        let nanos = |span: Duration| u64::try_from(span.as_nanos()).unwrap_or(u64::MAX);
        let mut rest = Vec::new();
        for text in [self.lease, self.from, self.to] {
            rest.extend(length(text.len()));
            rest.extend(text.as_bytes());
        }
        rest.extend(self.key.0);
        rest.extend(self.number.to_be_bytes());
        match self.body {
            Body::Question(Question::Ping) => rest.push(PING),
            Body::Question(Question::Promise {
                duration,
                period,
                version,
            }) => {
                rest.push(PROMISE);
                let fields = [nanos(duration), nanos(period), version];
                rest.extend(fields.map(u64::to_be_bytes).as_flattened());
            }
            Body::PingReply(yes) => rest.extend([PING_REPLY, yes.into()]),
            Body::PromiseReply(yes) => rest.extend([PROMISE_REPLY, yes.into()]),
            Body::Hop { challenge, wanted } => {
                rest.push(HOP);
                rest.extend(challenge.to_be_bytes());
                rest.extend(wanted.ports.map(u16::to_be_bytes).as_flattened());
                rest.push(wanted.index);
            }
            Body::HopReply(verdict) => rest.extend([HOP_REPLY, verdict as u8]),
        }
        let mut bytes = [&MAGIC[..], &length(rest.len() + SIGNATURE_LENGTH), &rest].concat();
        bytes.extend(keys.sign(&bytes).as_ref());
        bytes
    }
}

/// The bytes of one message, and none beyond it.
pub async fn read(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; HEAD_LENGTH];
    stream.read_exact(&mut bytes).await?;
    let length = Fields(&bytes).head().ok_or(io::ErrorKind::InvalidData)?;
    bytes.resize(HEAD_LENGTH + length, 0);
    stream.read_exact(&mut bytes[HEAD_LENGTH..]).await?;
    Ok(bytes)
}

impl<'a> Unverified<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (signed, signature) = bytes.split_last_chunk::<SIGNATURE_LENGTH>()?;
        let mut fields = Fields(signed);
        let is_whole = HEAD_LENGTH + fields.head()? == bytes.len();
        let claims = Message {
            lease: fields.text()?,
            from: fields.text()?,
            to: fields.text()?,
            key: Key(fields.take()?),
            number: fields.number()?,
            body: fields.body()?,
        };
        (is_whole && fields.0.is_empty()).then_some(Self {
            claims,
            signed,
            signature,
        })
    }

    pub fn verifies(&self) -> bool {
        verifies(self.claims.key, self.signed, self.signature)
    }
}

/// What is left to parse.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn length(&mut self) -> Option<usize> {
        Some(u16::from_be_bytes(self.take()?).into())
    }

    fn number(&mut self) -> Option<u64> {
        self.take().map(u64::from_be_bytes)
    }

    fn text(&mut self) -> Option<&'a str> {
        let length = self.length()?;
        str::from_utf8(self.0.split_off(..length)?).ok()
    }

    fn yes(&mut self) -> Option<bool> {
        let [byte] = self.take()?;
        (byte <= 1).then_some(byte == 1)
    }

    fn wanted(&mut self) -> Option<Wanted> {
        let mut ports = [0; MOST_MAPPINGS];
        for port in &mut ports {
            *port = u16::from_be_bytes(self.take()?);
        }
        let [index] = self.take()?;
        Some(Wanted { ports, index })
    }

    /// Gives the length of the rest.
    fn head(&mut self) -> Option<usize> {
        self.take().filter(|magic| *magic == MAGIC)?;
        self.length().filter(|length| *length <= LONGEST_REST)
    }

    fn body(&mut self) -> Option<Body> {
        Some(match self.take()? {
            [PING] => Body::Question(Question::Ping),
            [PROMISE] => {
                let duration = Duration::from_nanos(self.number()?);
                let period = Duration::from_nanos(self.number()?);
                (!period.is_zero() && period < duration).then_some(())?;
                Body::Question(Question::Promise {
                    duration,
                    period,
                    version: self.number()?,
                })
            }
            [PING_REPLY] => Body::PingReply(self.yes()?),
            [PROMISE_REPLY] => Body::PromiseReply(self.yes()?),
            [HOP] => Body::Hop {
                challenge: self.number()?,
                wanted: self.wanted()?,
            },
            [HOP_REPLY] => Body::HopReply(Verdict::from_byte(u8::from_be_bytes(self.take()?))?),
            _ => return None,
        })
    }
}
