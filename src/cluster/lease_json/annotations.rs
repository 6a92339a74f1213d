//! Our annotations. Other electors keep them as they find them, so each says what it is valid for.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::lists::{self, Lists};
use super::values::{parse_time, render_time, text};
use crate::election::{Entry, MOST_ELECTIONS, Notes, Spec};

/// The `holderIdentity` for which the next two are valid.
const FOR_HOLDER: &str = "leasehold/holder";
const ID: &str = "leasehold/id";
const ADDRESS: &str = "leasehold/address";
/// The `renewTime` of the release for which the next is valid.
const FOR_RELEASE: &str = "leasehold/release";
const SUCCESSOR: &str = "leasehold/successor";
/// The `renewTime` of the write for which the next four are valid, and in a release the id.
const FOR_WRITE: &str = "leasehold/written";
const INVITATION: &str = "leasehold/invitation";
const UNPROMOTED: &str = "leasehold/unpromoted";
const REASON: &str = "leasehold/reason";
const GRACE: &str = "leasehold/grace";

const ROSTER: &str = "leasehold/roster";
const HISTORY: &str = "leasehold/history";
pub const SWITCHOVER: &str = "leasehold/switchover";
const GROUP: &str = "leasehold/group";
const SLOTS: &str = "leasehold/slots";

/// The API server refuses an object whose annotations have more bytes.
const MOST_BYTES: usize = 256 << 10;

type Annotations = Map<String, Value>;

pub fn parse(all: &Value, spec: &Spec, lists: &mut Lists) -> Notes {
    let is_for = |key| all[key].as_str().and_then(parse_time) == spec.renewed;
    let of_holder = spec.holder.is_some() && text(&all[FOR_HOLDER]) == spec.holder;
    let of_write = spec.renewed.is_some() && is_for(FOR_WRITE);
    let (of_hold, of_release) = (of_write && of_holder, of_write && spec.is_release());
    let note = all[GRACE].as_str().filter(|_| of_hold).zip(spec.duration);
    Notes {
        id: text(&all[ID]).filter(|_| of_holder || of_release),
        address: text(&all[ADDRESS]).filter(|_| of_holder),
        successor: text(&all[SUCCESSOR]).filter(|_| spec.is_release() && is_for(FOR_RELEASE)),
        keeps_roster: of_hold || of_release,
        invitation: of_hold && all[INVITATION].is_string(),
        unpromoted: of_hold && all[UNPROMOTED].is_string(),
        reason: text(&all[REASON]).filter(|_| of_release),
        grace: note.and_then(|(json, grace)| lists::parse_note(json, grace)),
        roster: all[ROSTER].as_str().and_then(|json| lists.roster(json)),
        history: all[HISTORY].as_str().and_then(|json| lists.history(json)),
        switchover: all[SWITCHOVER].as_str().map(switchover_target),
        group: text(&all[GROUP]),
        slots: (all[SLOTS].as_str().and_then(|it| it.parse().ok()))
            .filter(|it| *it <= MOST_ELECTIONS),
    }
}

/// As people type it, or as `kubectl get -o name` prints it.
pub fn switchover_target(asked: &str) -> Arc<str> {
    let asked = asked.trim();
    let of_pod = asked.strip_prefix("pod/").or(asked.strip_prefix("pods/"));
    of_pod.unwrap_or(asked).into()
}

pub fn render(all: &mut Annotations, spec: &Spec, notes: &Notes) {
    let owned = |text: &Option<Arc<str>>| text.as_deref().map(str::to_owned);
    let time = |wanted: bool| spec.renewed.filter(|_| wanted).map(render_time);
    let note = notes.grace.as_deref().zip(spec.duration);
    let history = notes.history.as_deref().filter(|it| !it.is_empty());
    let needed = [
        (FOR_HOLDER, owned(&spec.holder)),
        (ID, owned(&notes.id)),
        (ADDRESS, owned(&notes.address)),
        (FOR_RELEASE, time(notes.successor.is_some())),
        (SUCCESSOR, owned(&notes.successor)),
        (SWITCHOVER, owned(&notes.switchover)),
    ];
    let optional = [
        (FOR_WRITE, time(notes.keeps_roster)),
        (INVITATION, notes.invitation.then(|| "open".into())),
        (UNPROMOTED, notes.unpromoted.then(|| "true".into())),
        (GROUP, owned(&notes.group)),
        (SLOTS, notes.slots.map(|count| count.to_string())),
        (REASON, owned(&notes.reason)),
        (GRACE, note.map(|(it, grace)| lists::render_note(it, grace))),
        (ROSTER, notes.roster.as_deref().map(lists::render_roster)),
        (HISTORY, history.map(lists::render_history)),
    ];
    let spare = optional.each_ref().map(|(key, _)| *key);
    for (key, value) in needed.into_iter().chain(optional) {
        match value {
            Some(value) => all.insert(key.to_owned(), value.into()),
            None => all.remove(key),
        };
    }
    // The roster must never cost the claim, however much others have stored here.
    let size = |(key, value): (&String, &Value)| key.len() + value.as_str().map_or(0, str::len);
    if all.iter().map(size).sum::<usize>() > MOST_BYTES {
        all.retain(|key, _| !spare.contains(&key.as_str()));
    }
}

pub fn answer_invitation(all: &mut Annotations, roster: &[Entry]) {
    all.insert(ROSTER.into(), lists::render_roster(roster).into());
    all.remove(INVITATION);
}
