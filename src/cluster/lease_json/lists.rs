//! The annotations that are JSON themselves: the roster, the history and the grace note. One that
//! is damaged or oversized counts as none.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::values::{parse_time, render_time};
use crate::election::{Change, Entry, GraceNote, Key, Peer, Priority};
use crate::election::{HIGHEST_PRIORITY, MOST_CHANGES, MOST_ENTRIES};

/// Above any roster that [`parse_roster`] accepts, so that we can read whatever we carry over.
const LARGEST: usize = 80 << 10;
/// Above the flags' limits. Another elector's identity is cut to this.
const LONGEST_TEXT: usize = 300;

#[derive(Serialize, Deserialize)]
struct StoredEntry {
    id: String,
    /// What follows the id in the identity.
    uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<String>,
    priority: Priority,
    eligible: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    peer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    grace: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    doubt: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct StoredChange {
    at: String,
    from: Option<String>,
    to: String,
    reason: String,
}

#[derive(Serialize, Deserialize)]
struct StoredNote {
    /// The spec's duration, so that an edit of that voids the note.
    grace_s: u64,
    duration_s: u64,
    period_us: u64,
    members: Vec<String>,
}

pub fn parse_roster(json: &str) -> Option<Arc<[Entry]>> {
    let stored = parse::<Vec<StoredEntry>>(json).filter(|all| all.len() <= MOST_ENTRIES)?;
    let entries: Vec<Entry> = stored.into_iter().map(entry).collect::<Option<_>>()?;
    let is_repeated = |(index, entry): (usize, &Entry)| {
        (entries[..index].iter()).any(|earlier| earlier.identity == entry.identity)
    };
    (!entries.iter().enumerate().any(is_repeated)).then(|| entries.into())
}

fn entry(stored: StoredEntry) -> Option<Entry> {
    // No flag takes a control character, and its six bytes of JSON could exceed `LARGEST`.
    let plain = |text| short(text).filter(|it| !it.contains(char::is_control));
    let peer = match (stored.peer, stored.key) {
        (Some(address), Some(key)) => Some(Peer {
            address: plain(address)?,
            key: Key(BASE64.decode(key).ok()?.try_into().ok()?),
        }),
        (None, None) if !stored.grace => None,
        _ => return None,
    };
    let id = plain(stored.id)?;
    Some(Entry {
        identity: format!("{id}_{}", plain(stored.uid)?).into(),
        id,
        address: stored
            .address
            .map_or(Some(None), |it| plain(it).map(Some))?,
        priority: Some(stored.priority).filter(|it| *it <= HIGHEST_PRIORITY)?,
        eligible: stored.eligible,
        peer,
        grace: stored.grace,
        doubt: stored.doubt,
    })
}

pub fn render_roster(entries: &[Entry]) -> String {
    let stored = |entry: &Entry| StoredEntry {
        id: entry.id.to_string(),
        uid: (entry.identity.get(entry.id.len() + 1..).unwrap_or_default()).to_owned(),
        address: entry.address.as_deref().map(str::to_owned),
        priority: entry.priority,
        eligible: entry.eligible,
        peer: entry.peer.as_ref().map(|peer| peer.address.to_string()),
        key: entry.peer.as_ref().map(|peer| BASE64.encode(peer.key.0)),
        grace: entry.grace,
        doubt: entry.doubt,
    };
    render(&Vec::from_iter(entries.iter().map(stored)))
}

pub fn parse_history(json: &str) -> Option<Arc<[Change]>> {
    let stored = parse::<Vec<StoredChange>>(json)?;
    let change = |stored: StoredChange| {
        Some(Change {
            at: parse_time(&stored.at)?,
            from: stored.from.map(|from| cut(&from).into()),
            to: short(stored.to)?,
            reason: cut(&stored.reason).into(),
        })
    };
    let too_old = stored.len().saturating_sub(MOST_CHANGES);
    stored.into_iter().skip(too_old).map(change).collect()
}

pub fn render_history(changes: &[Change]) -> String {
    let stored = |change: &Change| StoredChange {
        at: render_time(change.at),
        from: change.from.as_deref().map(|from| cut(from).to_owned()),
        to: change.to.to_string(),
        reason: cut(&change.reason).to_owned(),
    };
    render(&Vec::from_iter(changes.iter().map(stored)))
}

/// `grace` is the duration in the spec.
pub fn parse_note(json: &str, grace: Duration) -> Option<Arc<GraceNote>> {
    let stored = parse::<StoredNote>(json)?;
    let note = GraceNote {
        duration: Duration::from_secs(stored.duration_s),
        period: Duration::from_micros(stored.period_us),
        members: stored.members.into_iter().map(Into::into).collect(),
    };
    let is_ordered = !note.period.is_zero() && note.period < note.duration && note.duration < grace;
    let fits = stored.grace_s == grace.as_secs() && note.members.len() <= MOST_ENTRIES;
    (is_ordered && fits).then(|| note.into())
}

pub fn render_note(note: &GraceNote, grace: Duration) -> String {
    render(&StoredNote {
        grace_s: grace.as_secs(),
        duration_s: note.duration.as_secs(),
        period_us: note.period.as_micros().try_into().unwrap_or(u64::MAX),
        members: note.members.iter().map(|it| it.to_string()).collect(),
    })
}

fn parse<T: DeserializeOwned>(json: &str) -> Option<T> {
    serde_json::from_str(Some(json).filter(|json| json.len() <= LARGEST)?).ok()
}

fn render(stored: &impl Serialize) -> String {
    serde_json::to_string(stored).unwrap_or_default()
}

fn short(text: String) -> Option<Arc<str>> {
    (1..=LONGEST_TEXT)
        .contains(&text.len())
        .then(|| text.into())
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_TEXT)]
}
