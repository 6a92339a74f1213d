//! The body of a watch: one JSON event a line.

use bytes::BytesMut;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_util::codec::{Decoder, LinesCodec};

use super::failure::{Failure, Refusal, typed};
use super::pool::Pool;
use crate::net::{Phase, Sender};

/// etcd stores no object above 1.5 MiB.
pub const LARGEST_ANSWER: usize = 8 << 20;

#[derive(Debug)]
pub enum Change {
    Stored(Box<RawValue>),
    Deleted(Box<RawValue>),
}

/// kube's type cannot leave the object unread.
#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    object: Box<RawValue>,
}

pub struct WatchStream {
    body: Incoming,
    buffer: BytesMut,
    lines: LinesCodec,
    sender: Option<Sender>,
    pool: Pool,
}

impl WatchStream {
    pub(super) fn new(body: Incoming, sender: Sender, pool: Pool) -> Self {
        Self {
            body,
            buffer: BytesMut::new(),
            lines: LinesCodec::new_with_max_length(LARGEST_ANSWER),
            sender: Some(sender),
            pool,
        }
    }

    /// `None` when the server ends the watch in order. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Change>, Failure> {
        loop {
            if let Some(change) = next_change(&mut self.lines, &mut self.buffer)? {
                return Ok(Some(change));
            }
            let Some(frame) = self.body.frame().await else {
                if let Some(sender) = self.sender.take() {
                    self.pool.keep(sender);
                }
                return Ok(None);
            };
            let frame = frame.map_err(|error| Failure::from_transport(Phase::Receiving, &error))?;
            self.buffer.extend(frame.into_data());
        }
    }
}

/// `None` until the buffer has a whole one.
fn next_change(lines: &mut LinesCodec, buffer: &mut BytesMut) -> Result<Option<Change>, Failure> {
    let garbled = || Failure::Garbled(format!("no watch event of up to {LARGEST_ANSWER} bytes"));
    while let Some(line) = lines.decode(buffer).map_err(|_| garbled())? {
        if line.trim().is_empty() {
            continue;
        }
        let Event { r#type, object } = serde_json::from_str(&line).map_err(|_| garbled())?;
        return match r#type {
            "ADDED" | "MODIFIED" => Ok(Some(Change::Stored(object))),
            "DELETED" => Ok(Some(Change::Deleted(object))),
            "BOOKMARK" => continue,
            "ERROR" => Err(Failure::Refused(Refusal::from_status(typed(&object)?))),
            _ => Err(garbled()),
        };
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(chunks: std::slice::Chunks<'_, u8>) -> Result<Vec<String>, Failure> {
        let mut lines = LinesCodec::new_with_max_length(LARGEST_ANSWER);
        let (mut buffer, mut changes) = (BytesMut::new(), Vec::new());
        for chunk in chunks {
            buffer.extend_from_slice(chunk);
            while let Some(Change::Stored(object)) = next_change(&mut lines, &mut buffer)? {
                changes.push(object.to_string());
            }
        }
        Ok(changes)
    }

    #[test]
    fn an_error_event_is_a_refusal_with_its_code() {
        let line = r#"{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old"}}"#;
        let failure = read(format!("{line}\n").as_bytes().chunks(9)).unwrap_err();
        assert_eq!(failure.code(), Some(410));
    }

    #[test]
    fn an_endless_line_is_refused() {
        let line = vec![b'x'; LARGEST_ANSWER + 1];
        assert_eq!(read(line[1..].chunks(1 << 20)), Ok(Vec::new()));
        assert!(read(line.chunks(1 << 20)).is_err());
    }

    proptest! {
        #[test]
        fn events_do_not_depend_on_how_the_bytes_arrive(count in 1..5u8, gap in "\n{1,2}", size in 1..80usize) {
            let event = |number| format!(r#"{{"type":"MODIFIED","object":{number}}}{gap}"#);
            let text: String = (0..count).map(event).collect();
            let expected = (0..count).map(|number| number.to_string()).collect();
            prop_assert_eq!(read(text.as_bytes().chunks(size)), Ok(expected));
        }
    }
}
