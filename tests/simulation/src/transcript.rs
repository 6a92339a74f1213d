//! Messages in words, for the replay of a run.

use crate::election::{Answer, Call, Draft, Input, Lease, Notes, Spec, WatchEvent};

pub fn call(call: &Call) -> String {
    let draft = |Draft { base, spec, .. }: &Draft| match base {
        Some(base) => format!("{} over v{}", self::spec(spec), base.version),
        None => format!("{} as a new Lease", self::spec(spec)),
    };
    match call {
        Call::Read => "read".into(),
        Call::Write(write) => format!("write {}", draft(write)),
        Call::DryRun(write) => format!("dry run {}", draft(write)),
        Call::Roster { base, .. } => format!("list over v{}", base.version),
        Call::Watch(from) => format!("watch from v{from}"),
        Call::Ping => "ping".into(),
    }
}

pub fn input(input: &Input) -> String {
    match input {
        Input::Answer(id, Answer::Found(found)) => format!("answer #{}: {}", id.0, lease(found)),
        Input::Answer(id, answer) => format!("answer #{}: {answer:?}", id.0),
        Input::Watch(id, WatchEvent::Stored(stored)) => {
            format!("watch #{}: {}", id.0, lease(stored))
        }
        Input::Watch(id, event) => format!("watch #{}: {event:?}", id.0),
        Input::Reply(reply) => format!("reply of {}: {}", reply.from.identity, reply.yes),
        other => format!("{other:?}"),
    }
}

pub fn lease(lease: &Lease) -> String {
    format!(
        "Lease {} v{} {}{}",
        lease.uid,
        lease.version,
        spec(&lease.spec),
        notes(&lease.notes),
    )
}

/// Each entry with its priority, `-` if it is not eligible, `*` if it is a member, and its doubt.
fn notes(notes: &Notes) -> String {
    let mut words = String::new();
    for entry in notes.roster.as_deref().unwrap_or_default() {
        let is_member = (notes.grace.iter()).any(|note| note.members.contains(&entry.identity));
        words += &format!(" {}={}", entry.identity, entry.priority);
        words.extend((!entry.eligible).then_some('-'));
        words.extend(is_member.then_some('*'));
        words.extend(entry.doubt.map(|count| format!("?{count}")));
    }
    words.extend(notes.invitation.then_some(" invites"));
    words.extend(notes.successor.iter().map(|id| format!(" to {id}")));
    words.extend(
        notes
            .switchover
            .iter()
            .map(|id| format!(" switchover={id}")),
    );
    words
}

fn spec(spec: &Spec) -> String {
    let stamp = spec
        .renewed
        .map_or("no stamp".into(), |stamp| format!("stamp {}", stamp.0));
    if spec.is_release() {
        return format!("[released, {stamp}]");
    }
    format!(
        "[{}, {:?}, {stamp}]",
        spec.holder.as_deref().unwrap_or("no holder"),
        spec.duration.unwrap_or_default()
    )
}
