//! The EndpointSlices that we write. No I/O. What others have added to their metadata is kept.

use serde_json::{Value, json};

use super::{Family, Target};
use crate::announce::api::version;
use crate::config::Pod;
use crate::election::Version;

const HOLDER: &str = "leasehold/holder";
/// New with each tenure, so that a new leader's first write is always a change.
const TOKEN: &str = "leasehold/fencing-token";
/// The version that a withdrawal replaced, so that it too is always a change.
const WITHDRAWN: &str = "leasehold/withdrawn-at";

/// Creating cannot be fenced, so a new slice points at nobody. Its version is one that no stored
/// object has, so it cannot replace a slice that somebody has created since.
pub fn empty(name: &str, family: Family, target: &Target) -> Value {
    let mut slice = json!({
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": name, "resourceVersion": "1"},
        "addressType": family.name(),
    });
    // With no label, kube-proxy overlooks it until it has an endpoint.
    set_owner(&mut slice, target);
    slice
}

/// `found`, pointed at this pod, or at nobody if the pod cannot serve the family.
pub fn pointed(
    found: &Value,
    family: Family,
    target: &Target,
    pod: &Pod,
    (holder, token): (&str, Version),
) -> Value {
    let mut slice = found.clone();
    set_owner(&mut slice, target);
    let mut label = |key, value| set(&mut slice, "labels", key, value);
    label("kubernetes.io/service-name", Some(&target.service));
    label("endpointslice.kubernetes.io/managed-by", Some("leasehold"));
    label(
        "service.kubernetes.io/headless",
        target.headless.then_some(""),
    );
    set(&mut slice, "annotations", HOLDER, Some(holder));
    set(&mut slice, "annotations", TOKEN, Some(&token.to_string()));
    set(&mut slice, "annotations", WITHDRAWN, None);

    let endpoint = target.address(family).map(|ip| {
        let mut endpoint = json!({
            "addresses": [ip.to_string()],
            "conditions": {"ready": true, "serving": true, "terminating": false},
            "targetRef": {"kind": "Pod", "namespace": pod.namespace, "name": pod.name},
        });
        if let Some(uid) = &pod.uid {
            endpoint["targetRef"]["uid"] = json!(uid);
        }
        if let Some(node) = &pod.node {
            endpoint["nodeName"] = json!(node);
        }
        endpoint
    });
    slice["endpoints"] = as_stored(endpoint.into_iter().collect());
    slice["ports"] = as_stored(target.ports.clone());
    slice
}

pub fn withdrawn(mut slice: Value) -> Value {
    let replaced = version(&slice).to_string();
    set(&mut slice, "annotations", WITHDRAWN, Some(&replaced));
    slice["endpoints"] = Value::Null;
    slice
}

pub fn points_at(slice: &Value, holder: &str) -> bool {
    slice["metadata"]["annotations"][HOLDER] == holder && !slice["endpoints"][0].is_null()
}

pub fn keep_owners(slice: &mut Value, found: &Value) {
    if let Some(metadata) = slice["metadata"].as_object_mut() {
        match found["metadata"].get("ownerReferences") {
            Some(owners) => metadata.insert("ownerReferences".into(), owners.clone()),
            None => metadata.remove("ownerReferences"),
        };
    }
}

/// Without `blockOwnerDeletion`, which would take a permission on the Service's finalizers.
fn set_owner(slice: &mut Value, target: &Target) {
    if let Some(uid) = &target.uid {
        slice["metadata"]["ownerReferences"] = json!([
            {"apiVersion": "v1", "kind": "Service", "name": target.service, "uid": uid, "controller": true}
        ]);
    }
}

fn set(slice: &mut Value, map: &str, key: &str, value: Option<&str>) {
    let map = &mut slice["metadata"][map];
    let mut entries = map.as_object().cloned().unwrap_or_default();
    match value {
        Some(value) => entries.insert(key.into(), value.into()),
        None => entries.remove(key),
    };
    *map = entries.into();
}

/// The API server gives an empty list back as null, and we compare with what it gives.
fn as_stored(items: Vec<Value>) -> Value {
    if items.is_empty() {
        Value::Null
    } else {
        items.into()
    }
}
