//! The body of a watch: one JSON event a line.

use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::Value;

use super::client::LARGEST_ANSWER;
use super::connection::Connection;
use super::{Client, Failure, Phase, Refusal};

#[derive(Debug, PartialEq)]
pub enum Change {
    Stored(Value),
    Deleted(Value),
}

pub struct WatchStream {
    body: Incoming,
    lines: Lines,
    connection: Option<Connection>,
    client: Client,
}

impl WatchStream {
    pub(super) fn new(body: Incoming, connection: Connection, client: Client) -> Self {
        Self {
            body,
            lines: Lines::default(),
            connection: Some(connection),
            client,
        }
    }

    /// `None` when the server ends the watch in order. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Change>, Failure> {
        loop {
            while let Some(line) = self.lines.next() {
                if let Some(change) = parse_event(&line)? {
                    return Ok(Some(change));
                }
            }
            let Some(frame) = self.body.frame().await else {
                if let Some(connection) = self.connection.take() {
                    self.client.keep(connection);
                }
                return Ok(None);
            };
            let frame = frame.map_err(|error| Failure::from_transport(Phase::Receiving, &error))?;
            self.lines.push(&frame.into_data().unwrap_or_default())?;
        }
    }
}

#[derive(Default)]
struct Lines {
    buffer: Vec<u8>,
    /// How much of the buffer is known to hold no line end.
    searched: usize,
}

impl Lines {
    fn push(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        if self.buffer.len() + bytes.len() > LARGEST_ANSWER {
            return Err(Failure::Garbled(format!(
                "a watch event of over {LARGEST_ANSWER} bytes"
            )));
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn next(&mut self) -> Option<Vec<u8>> {
        let searched = std::mem::replace(&mut self.searched, self.buffer.len());
        let end = searched
            + self.buffer[searched..]
                .iter()
                .position(|byte| *byte == b'\n')?;
        self.searched = 0;
        Some(self.buffer.drain(..=end).collect())
    }
}

fn parse_event(line: &[u8]) -> Result<Option<Change>, Failure> {
    if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    let mut event: Value = serde_json::from_slice(line)
        .map_err(|_| Failure::Garbled("a watch event that is not JSON".into()))?;
    let object = event.get_mut("object").map(Value::take).unwrap_or_default();
    match event["type"].as_str() {
        Some("ADDED" | "MODIFIED") => Ok(Some(Change::Stored(object))),
        Some("DELETED") => Ok(Some(Change::Deleted(object))),
        Some("ERROR") => Err(Failure::Refused(Refusal::from_status(&object))),
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_error_event_is_a_refusal_with_its_code() {
        let line = br#"{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old"}}"#;
        assert_eq!(parse_event(line).unwrap_err().code(), Some(410));
    }

    #[test]
    fn an_endless_line_is_refused() {
        let mut lines = Lines::default();
        lines.push(&vec![b'x'; LARGEST_ANSWER]).unwrap();
        assert!(lines.push(b"x").is_err());
    }

    proptest! {
        #[test]
        fn lines_do_not_depend_on_how_the_bytes_arrive(text in "([a-c]{0,9}\n){0,9}", size in 1..12usize) {
            let (mut lines, mut read) = (Lines::default(), Vec::new());
            for chunk in text.as_bytes().chunks(size) {
                lines.push(chunk).unwrap();
                read.extend(std::iter::from_fn(|| lines.next()));
            }
            prop_assert_eq!(read, text.split_inclusive('\n').map(str::as_bytes).collect::<Vec<_>>());
        }
    }
}
