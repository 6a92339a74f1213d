//! The annotations that are JSON themselves: the roster, the history and the grace note. One that
//! is damaged or oversized counts as none.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};

use super::last_list::LastList;
use super::values::{parse_time, render_time};
use crate::election::{Change, Entry, GraceNote, Key, Peer, Priority};
use crate::election::{HIGHEST_PRIORITY, MOST_CHANGES, MOST_ENTRIES};

/// Above any roster that [`Lists::roster`] accepts, so that we can read whatever we carry over.
const LARGEST: usize = 80 << 10;
/// Above the flags' limits. Another elector's identity is cut to this.
const LONGEST_TEXT: usize = 300;

/// Borrowed where JSON allows, which serde does not do for a `Cow` inside another type.
#[derive(Serialize, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(text.into())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct StoredEntry<'a> {
    id: Text<'a>,
    /// What follows the id in the identity.
    uid: Text<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<Text<'a>>,
    priority: Priority,
    eligible: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    peer: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    grace: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    doubt: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct StoredChange<'a> {
    at: Text<'a>,
    from: Option<Text<'a>>,
    to: Text<'a>,
    reason: Text<'a>,
}

#[derive(Serialize, Deserialize)]
struct StoredNote {
    /// The spec's duration, so that an edit of that voids the note.
    grace_s: u64,
    duration_s: u64,
    period_us: u64,
    members: Vec<String>,
}

/// Reads the two long lists, and is quicker at those that are like the last.
#[derive(Default)]
pub struct Lists {
    roster: LastList<Entry>,
    history: LastList<Change>,
}

impl Lists {
    pub fn roster(&mut self, json: &str) -> Option<Arc<[Entry]>> {
        let one_too_many = MOST_ENTRIES + 1;
        (self.roster).read(bounded(json)?, one_too_many, parse_entry, is_roster)
    }

    /// Changes before the last [`MOST_CHANGES`] are dropped unread.
    pub fn history(&mut self, json: &str) -> Option<Arc<[Change]>> {
        (self.history).read(bounded(json)?, MOST_CHANGES, parse_change, |_| true)
    }
}

fn is_roster(entries: &[Entry]) -> bool {
    let is_repeated = |(index, entry): (usize, &Entry)| {
        (entries[..index].iter()).any(|earlier| earlier.identity == entry.identity)
    };
    entries.len() <= MOST_ENTRIES && !entries.iter().enumerate().any(is_repeated)
}

fn parse_entry(json: &str) -> Option<Entry> {
    let stored: StoredEntry = serde_json::from_str(json).ok()?;
    let peer = match (stored.peer, stored.key) {
        (Some(address), Some(key)) => Some(Peer {
            address: plain(&address)?.into(),
            key: Key(BASE64.decode(key).ok()?.try_into().ok()?),
        }),
        (None, None) if !stored.grace => None,
        _ => return None,
    };
    let id = plain(&stored.id)?;
    Some(Entry {
        identity: [id, "_", plain(&stored.uid)?].concat().into(),
        id: id.into(),
        address: match &stored.address {
            Some(address) => Some(plain(address)?.into()),
            None => None,
        },
        priority: Some(stored.priority).filter(|it| *it <= HIGHEST_PRIORITY)?,
        eligible: stored.eligible,
        peer,
        grace: stored.grace,
        doubt: stored.doubt,
    })
}

pub fn render_roster(entries: &[Entry]) -> String {
    let stored = entries.iter().map(|entry| StoredEntry {
        id: (*entry.id).into(),
        uid: (entry.identity.get(entry.id.len() + 1..).unwrap_or_default()).into(),
        address: entry.address.as_deref().map(Text::from),
        priority: entry.priority,
        eligible: entry.eligible,
        peer: entry.peer.as_ref().map(|peer| (*peer.address).into()),
        key: entry.peer.as_ref().map(|peer| BASE64.encode(peer.key.0)),
        grace: entry.grace,
        doubt: entry.doubt,
    });
    render(&Vec::from_iter(stored))
}

fn parse_change(json: &str) -> Option<Change> {
    let stored: StoredChange = serde_json::from_str(json).ok()?;
    Some(Change {
        at: parse_time(&stored.at.0)?,
        from: stored.from.map(|from| cut(&from.0).into()),
        to: short(&stored.to)?.into(),
        reason: cut(&stored.reason.0).into(),
    })
}

pub fn render_history(changes: &[Change]) -> String {
    let stored = changes.iter().map(|change| StoredChange {
        at: Text(render_time(change.at).into()),
        from: change.from.as_deref().map(|from| cut(from).into()),
        to: (*change.to).into(),
        reason: cut(&change.reason).into(),
    });
    render(&Vec::from_iter(stored))
}

/// `grace` is the duration in the spec.
pub fn parse_note(json: &str, grace: Duration) -> Option<Arc<GraceNote>> {
    let stored: StoredNote = serde_json::from_str(bounded(json)?).ok()?;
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

fn bounded(json: &str) -> Option<&str> {
    (json.len() <= LARGEST).then_some(json)
}

fn render(stored: &impl Serialize) -> String {
    serde_json::to_string(stored).unwrap_or_default()
}

fn short<'a>(Text(text): &'a Text) -> Option<&'a str> {
    (1..=LONGEST_TEXT).contains(&text.len()).then_some(text)
}

/// No flag takes a control character, and its six bytes of JSON could exceed `LARGEST`.
fn plain<'a>(text: &'a Text) -> Option<&'a str> {
    short(text).filter(|it| !it.contains(char::is_control))
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_TEXT)]
}
