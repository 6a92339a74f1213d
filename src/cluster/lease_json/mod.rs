//! The Lease as JSON. The typed `Lease` would drop unknown fields, and fail on one odd time.

mod annotations;
#[cfg(test)]
mod fuzz;
mod last_list;
mod lists;
#[cfg(test)]
mod tests;
mod values;

use std::fmt;
use std::time::Duration;

use k8s_openapi::Resource;
use k8s_openapi::api::coordination::v1::Lease as Typed;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::annotations::{SWITCHOVER, switchover_target};
pub use self::lists::Lists;
use self::values::text;
pub use self::values::{parse_time, render_time};
use super::failure::Failure;
use super::rule::Rule;
use crate::election::{Draft, Entry, Lease, Spec, Version};

/// The label, with the value `true`, by which our elections are listed.
pub const ELECTION_LABEL: &str = "leasehold/election";

/// Both parts are checked names, safe in a URL.
#[derive(Clone, Debug)]
pub struct LeaseName {
    pub namespace: String,
    pub name: String,
}

impl LeaseName {
    /// All that the election needs.
    pub fn rule(&self) -> Rule {
        Rule::of::<Typed>(&[&self.name], &["get", "watch", "update", "create"])
    }
}

impl fmt::Display for LeaseName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}

/// The parts that we read. Every candidate reads every write, so the rest is only skipped.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    kind: Value,
    metadata: Metadata,
    spec: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    uid: Value,
    resource_version: Value,
    annotations: Value,
}

impl Stored {
    fn read(json: &str) -> Self {
        // serde would also fill the fields from an array, in order.
        let object = json.starts_with('{').then(|| serde_json::from_str(json));
        object.and_then(Result::ok).unwrap_or_default()
    }

    fn version(&self) -> Result<Version, Failure> {
        let version = self.metadata.resource_version.as_str();
        (version.and_then(|text| text.parse().ok()))
            .ok_or_else(|| Failure::Garbled("an object whose resourceVersion is no number".into()))
    }
}

pub fn parse(json: &str) -> Result<Lease, Failure> {
    parse_next(json, &mut Lists::default())
}

/// One of a series of versions, of which `lists` has read the earlier ones.
pub fn parse_next(json: &str, lists: &mut Lists) -> Result<Lease, Failure> {
    let object = Stored::read(json);
    let uid = text(&object.metadata.uid).filter(|_| object.kind == Typed::KIND);
    let uid = uid.ok_or_else(|| Failure::Garbled("not a Lease".into()))?;
    let fields = &object.spec;
    let spec = Spec {
        holder: text(&fields["holderIdentity"]),
        duration: fields["leaseDurationSeconds"]
            .as_u64()
            .map(Duration::from_secs),
        acquired: fields["acquireTime"].as_str().and_then(parse_time),
        renewed: fields["renewTime"].as_str().and_then(parse_time),
        transitions: fields["leaseTransitions"]
            .as_u64()
            .map(|count| count.try_into().unwrap_or(i32::MAX)),
    };
    let notes = annotations::parse(&object.metadata.annotations, &spec, lists);
    Ok(Lease {
        uid,
        version: object.version()?,
        spec,
        notes: notes.into(),
        as_found: json.into(),
    })
}

/// A dry run of a create has no version, so its answer gets only this check.
pub fn is_lease(json: &str) -> bool {
    Stored::read(json).kind == Typed::KIND
}

pub fn version(json: &str) -> Result<Version, Failure> {
    Stored::read(json).version()
}

pub fn render(name: &LeaseName, draft: &Draft) -> Vec<u8> {
    let mut object = draft.base.as_ref().and_then(as_found).unwrap_or_else(|| {
        let mut metadata = json!({"name": name.name, "namespace": name.namespace});
        // A part that was only skipped may be beyond reading. The write must still have its base.
        if let Some(base) = &draft.base {
            metadata["uid"] = (*base.uid).into();
            metadata["resourceVersion"] = base.version.to_string().into();
        }
        json!({"apiVersion": Typed::API_VERSION, "kind": Typed::KIND, "metadata": metadata})
    });

    let Draft { spec, notes, .. } = draft;
    let fields = object_at(&mut object, "spec");
    fields["holderIdentity"] = spec.holder.as_deref().unwrap_or_default().into();
    fields["leaseDurationSeconds"] = spec.duration.map(|duration| duration.as_secs()).into();
    fields["acquireTime"] = spec.acquired.map(render_time).into();
    fields["renewTime"] = spec.renewed.map(render_time).into();
    fields["leaseTransitions"] = spec.transitions.into();

    let metadata = object_at(&mut object, "metadata");
    object_at(metadata, "labels")[ELECTION_LABEL] = "true".into();
    if let Value::Object(all) = object_at(metadata, "annotations") {
        annotations::render(all, spec, notes);
    }
    object.to_string().into_bytes()
}

pub fn render_listing(base: &Lease, roster: &[Entry]) -> Vec<u8> {
    // The server refuses a write with no name. One with no spec would empty the holder's record.
    let mut object = as_found(base).unwrap_or_else(|| json!({}));
    if let Value::Object(all) = object_at(object_at(&mut object, "metadata"), "annotations") {
        annotations::answer_invitation(all, roster);
    }
    object.to_string().into_bytes()
}

fn as_found(lease: &Lease) -> Option<Value> {
    serde_json::from_str(&lease.as_found)
        .ok()
        .map(Value::Object)
}

/// `parent` is an object. Assigning into anything else would panic.
fn object_at<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    let child = &mut parent[key];
    if !child.is_object() {
        *child = json!({});
    }
    child
}
