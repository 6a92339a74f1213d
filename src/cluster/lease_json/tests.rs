use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::election::{Candidate, Change, GraceNote, Key, MOST_ENTRIES, Notes, Peer, Stamp};

fn stored(spec: Value, annotations: Value) -> Value {
    let metadata =
        json!({"name": "web", "uid": "u1", "resourceVersion": "7", "annotations": annotations});
    json!({"kind": "Lease", "metadata": metadata, "spec": spec})
}

fn written(base: Option<Lease>, spec: Spec, notes: Notes) -> Value {
    let name = LeaseName {
        namespace: "default".into(),
        name: "web".into(),
    };
    serde_json::from_slice(&render(&name, &Draft { base, spec, notes })).unwrap()
}

fn parse(object: &Value) -> Result<Lease, Failure> {
    super::parse(&object.to_string())
}

#[test]
fn a_lease_with_a_part_that_cannot_be_read_is_still_written_on_its_version() {
    let json = r#"{"kind":"Lease","odd":1e999,"metadata":{"uid":"u1","resourceVersion":"7"}}"#;
    let lease = super::parse(json).unwrap();
    let listing: Value = serde_json::from_slice(&render_listing(&lease, &[])).unwrap();
    assert!(listing["metadata"]["name"].is_null());
    let metadata = &written(Some(lease), held(1), Notes::default())["metadata"];
    assert_eq!(
        [&metadata["uid"], &metadata["resourceVersion"]],
        ["u1", "7"]
    );
}

#[test]
fn an_array_is_no_lease() {
    let json = r#"["Lease",{"uid":"u1","resourceVersion":"7"},{}]"#;
    assert!(super::parse(json).is_err() && version(json).is_err() && !is_lease(json));
}

fn held(stamp: i64) -> Spec {
    Spec::held("a_1".into(), Duration::from_secs(15), None, Stamp(stamp), 3)
}

/// Sidecars of different releases share one Lease, so this form never changes.
#[test]
fn the_stored_form_is_fixed() {
    let notes = Notes {
        id: Some("a".into()),
        address: Some("10.0.0.1".into()),
        ..Notes::default()
    };
    assert_eq!(
        written(None, held(1_000_000), notes),
        json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "metadata": {"name": "web", "namespace": "default", "labels": {"leasehold/election": "true"}, "annotations": {
                "leasehold/holder": "a_1", "leasehold/id": "a", "leasehold/address": "10.0.0.1"}},
            "spec": {"holderIdentity": "a_1", "leaseDurationSeconds": 15, "leaseTransitions": 3,
                "acquireTime": "1970-01-01T00:00:00.999999Z", "renewTime": "1970-01-01T00:00:01.000000Z"},
        })
    );
    let notes = Notes {
        successor: Some("b".into()),
        ..Notes::default()
    };
    assert_eq!(
        written(None, Spec::released(Stamp(0), 3), notes)["metadata"]["annotations"],
        json!({"leasehold/release": "1970-01-01T00:00:00.000000Z", "leasehold/successor": "b"})
    );
}

fn notes_with_everything() -> Notes {
    let (mut a, b) = (Candidate::new("a", "1"), Candidate::new("b_c", "2"));
    a.outage_grace = Some(Duration::from_secs(15));
    a.peer = Some(Peer {
        address: "10.0.0.1:4042".into(),
        key: Key([0; 32]),
    });
    let doubted = Entry {
        doubt: Some(2),
        ..b.entry(0, false)
    };
    let change = Change {
        at: Stamp(0),
        from: None,
        to: "a".into(),
        reason: "of_a_later_release".into(),
    };
    let note = GraceNote {
        duration: Duration::from_secs(3),
        period: Duration::from_millis(400),
        members: vec!["a_1".into()],
    };
    Notes {
        id: Some("a".into()),
        keeps_roster: true,
        invitation: true,
        grace: Some(note.into()),
        roster: Some([a.entry(100, true), doubted].into()),
        history: Some([change].into()),
        switchover: Some("any".into()),
        ..Notes::default()
    }
}

fn stored_with_everything() -> Value {
    let object = written(None, held(1_000_000), notes_with_everything());
    stored(
        object["spec"].clone(),
        object["metadata"]["annotations"].clone(),
    )
}

#[test]
fn the_stored_form_of_the_roster_the_history_and_the_note_is_fixed() {
    let object = stored_with_everything();
    assert_eq!(
        object["metadata"]["annotations"],
        json!({
            "leasehold/holder": "a_1", "leasehold/id": "a", "leasehold/switchover": "any",
            "leasehold/written": "1970-01-01T00:00:01.000000Z", "leasehold/invitation": "open",
            "leasehold/grace": r#"{"grace_s":15,"duration_s":3,"period_us":400000,"members":["a_1"]}"#,
            "leasehold/history": r#"[{"at":"1970-01-01T00:00:00.000000Z","from":null,"to":"a","reason":"of_a_later_release"}]"#,
            "leasehold/roster": concat!(
                r#"[{"id":"a","uid":"1","priority":100,"eligible":true,"peer":"10.0.0.1:4042","#,
                r#""key":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA","grace":true},"#,
                r#"{"id":"b_c","uid":"2","priority":0,"eligible":false,"doubt":2}]"#),
        })
    );
    assert_eq!(*parse(&object).unwrap().notes, notes_with_everything());
}

#[test]
fn an_invitation_and_a_note_are_void_once_the_spec_has_changed() {
    for (field, value, invites) in [
        ("renewTime", json!("1970-01-01T00:00:02.000000Z"), false),
        ("holderIdentity", json!("b_c_2"), false),
        ("leaseDurationSeconds", json!(14), true),
    ] {
        let mut object = stored_with_everything();
        object["spec"][field] = value;
        let notes = parse(&object).unwrap().notes;
        assert_eq!(
            (notes.invitation, &notes.grace),
            (invites, &None),
            "{field}"
        );
        assert_eq!(notes.roster, notes_with_everything().roster);
    }
}

#[test]
fn a_roster_write_changes_the_roster_and_the_invitation_only() {
    let mut object = stored_with_everything();
    let listed: Value =
        serde_json::from_slice(&render_listing(&parse(&object).unwrap(), &[])).unwrap();
    let annotations = object["metadata"]["annotations"].as_object_mut().unwrap();
    annotations.remove("leasehold/invitation");
    annotations["leasehold/roster"] = "[]".into();
    assert_eq!(listed, object);
}

/// A holder that cannot read its own roster back would go on renewing early to put it right.
#[test]
fn a_roster_that_was_accepted_can_grow_to_the_full_and_be_read_back() {
    let accepted = ["x", "\"", "\u{1}"].map(|letter| {
        let entry = |index: usize| {
            let text = letter.repeat(300);
            let uid = format!("{index:02}{}", letter.repeat(298));
            let peer = Some(Peer {
                address: text.as_str().into(),
                key: Key([0; 32]),
            });
            Entry {
                address: Some(text.as_str().into()),
                peer,
                grace: true,
                doubt: Some(u32::MAX),
                ..Candidate::new(&text, &uid).entry(1000, false)
            }
        };
        [1, MOST_ENTRIES].map(|count| {
            let json = lists::render_roster(&Vec::from_iter((0..count).map(entry)));
            Lists::default().roster(&json).is_some()
        })
    });
    assert_eq!(accepted, [[true; 2], [true; 2], [false; 2]]);
}

#[test]
fn only_the_entries_that_changed_are_parsed_again() {
    let mut lists = Lists::default();
    let entry = |id, eligible| Candidate::new(id, "1").entry(100, eligible);
    let mut read = |entries: &[Entry]| lists.roster(&lists::render_roster(entries));
    let before = read(&[entry("a", true), entry("b", true), entry("c", true)]).unwrap();
    assert_eq!(read(&[entry("c", true), entry("c", true)]), None);

    let entries = [entry("b", false), entry("c", true)];
    let after = read(&entries).unwrap();
    assert_eq!(*after, entries);
    assert!(Arc::ptr_eq(&after[1].id, &before[2].id));
    assert!(Arc::ptr_eq(&read(&entries).unwrap(), &after));
}

#[test]
fn a_roster_that_is_too_long_counts_as_none() {
    let entry = |number: usize| Candidate::new(&number.to_string(), "1").entry(100, true);
    for count in [MOST_ENTRIES + 1, MOST_ENTRIES + 2] {
        let json = lists::render_roster(&Vec::from_iter((0..count).map(entry)));
        assert_eq!(Lists::default().roster(&json), None);
    }
}

#[test]
fn a_write_keeps_what_it_does_not_understand() {
    let base = parse(&stored(json!({"strategy": "Future"}), json!({"team": "x"}))).unwrap();
    let object = written(Some(base), held(5), Notes::default());
    assert_eq!(object["spec"]["strategy"], "Future");
    assert_eq!(object["metadata"]["annotations"]["team"], "x");
    assert_eq!(object["metadata"]["uid"], "u1");
    assert_eq!(object["metadata"]["resourceVersion"], "7");
}

#[test]
fn notes_left_behind_by_an_earlier_holder_are_ignored() {
    let annotations =
        json!({"leasehold/holder": "a_1", "leasehold/id": "a", "leasehold/successor": "b"});
    let lease = parse(&stored(json!({"holderIdentity": "scheduler"}), annotations)).unwrap();
    assert_eq!(*lease.notes, Notes::default());
}

#[test]
fn the_last_day_of_9999_is_a_time_like_any_other() {
    let lease = parse(&stored(
        json!({"renewTime": "9999-12-31T23:59:59.999999Z"}),
        Value::Null,
    ))
    .unwrap();
    assert_eq!(
        render_time(lease.spec.renewed.unwrap()),
        "9999-12-31T23:59:59.999999Z"
    );
}

#[test]
fn another_kind_of_object_is_no_lease() {
    let mut object = stored(json!({}), Value::Null);
    assert!(parse(&object).is_ok());
    object["kind"] = "Status".into();
    assert!(parse(&object).is_err());
}

fn any_json() -> impl Strategy<Value = Value> {
    let key = "holderIdentity|leaseDurationSeconds|renewTime|acquireTime|leaseTransitions|leasehold/(id|holder)";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "\\PC{0,9}|-?[0-9]{4,6}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:00:60Z".prop_map(Value::from),
    ];
    leaf.prop_recursive(2, 16, 6, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #[test]
    fn whatever_was_stored_our_write_reads_back(spec in any_json(), notes in any_json(), stamp in 0..1i64 << 57) {
        let base = parse(&stored(spec, notes)).unwrap();
        let notes = Notes { id: Some("a".into()), ..Notes::default() };
        let lease = parse(&written(Some(base), held(stamp), notes.clone())).unwrap();
        prop_assert_eq!((lease.spec, lease.notes), (held(stamp), notes.into()));
    }
}
