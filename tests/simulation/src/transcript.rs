//! Messages in words, for the replay of a run.

use crate::election::{Answer, Call, Draft, Input, Lease, Spec, WatchEvent};

pub fn call(call: &Call) -> String {
    let draft = |Draft { base, spec, .. }: &Draft| match base {
        Some(base) => format!("{} over v{}", self::spec(spec), base.version),
        None => format!("{} as a new Lease", self::spec(spec)),
    };
    match call {
        Call::Read => "read".into(),
        Call::Write(write) => format!("write {}", draft(write)),
        Call::DryRun(write) => format!("dry run {}", draft(write)),
        Call::List { base, .. } => format!("list over v{}", base.version),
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
        other => format!("{other:?}"),
    }
}

pub fn lease(lease: &Lease) -> String {
    format!(
        "Lease {} v{} {}",
        lease.uid,
        lease.version,
        spec(&lease.spec)
    )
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
