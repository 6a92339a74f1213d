//! Whatever is stored in the roster, the history or the note, reading it gives nothing, or
//! something within the limits that reads back the same once we have written it.

use std::fmt::Debug;
use std::time::Duration;

use super::lists::*;
use crate::election::{HIGHEST_PRIORITY, MOST_CHANGES, MOST_ENTRIES};
use crate::util::fuzz::fuzz;

/// Having read a list with these `items` before must make no difference.
fn read<T: PartialEq + Debug>(
    list: fn(&mut Lists, &str) -> T,
    items: [String; 2],
    json: &str,
) -> T {
    let (first, mut lists) = (list(&mut Lists::default(), json), Lists::default());
    list(&mut lists, &format!("[{}]", items.join(",")));
    assert_eq!(list(&mut lists, json), first);
    first
}

/// The samples are one item, and as many as a list may have.
fn fuzz_list(
    most: usize,
    item: impl Fn(usize) -> String,
    list: &str,
    check: impl Fn(&str) -> bool,
) {
    let sample = |count| list.replace("ITEMS", &Vec::from_iter((0..count).map(&item)).join(","));
    let samples = [1, 2, 2, most].map(sample);
    assert!(samples.iter().all(|sample| check(sample)));
    fuzz(&samples.map(String::into_bytes), |bytes| {
        check(&String::from_utf8_lossy(bytes))
    });
}

#[test]
fn roster() {
    let entry = |n| {
        let peer = format!(
            r#","peer":"[::1]:4042","key":"{}","grace":true"#,
            "A".repeat(43)
        );
        let rest = if n % 2 == 0 {
            &peer
        } else {
            r#","address":"é","doubt":3"#
        };
        format!(r#"{{"id":"web-{n}","uid":"u","priority":1000,"eligible":true{rest}}}"#)
    };
    let parse_roster = |json: &str| read(Lists::roster, [0, 1].map(entry), json);
    fuzz_list(MOST_ENTRIES, entry, "[ITEMS]", |json| {
        let Some(roster) = parse_roster(json) else {
            return false;
        };
        assert!(roster.len() <= MOST_ENTRIES);
        for entry in roster.iter() {
            assert!(entry.priority <= HIGHEST_PRIORITY && (entry.peer.is_some() || !entry.grace));
            assert_eq!(
                roster
                    .iter()
                    .filter(|it| it.identity == entry.identity)
                    .count(),
                1
            );
        }
        assert_eq!(parse_roster(&render_roster(&roster)), Some(roster));
        true
    });
}

#[test]
fn history() {
    let change = |n| {
        let (at, from) = ("2026-02-28T23:59:59.999999Z", "é".repeat(n % 2 * 150));
        format!(r#"{{"at":"{at}","from":"{from}","to":"web-{n}","reason":"expired"}}"#)
    };
    let parse_history = |json: &str| read(Lists::history, [0, 1].map(change), json);
    fuzz_list(MOST_CHANGES + 1, change, "[ITEMS]", |json| {
        let Some(history) = parse_history(json) else {
            return false;
        };
        assert!(history.len() <= MOST_CHANGES);
        assert_eq!(parse_history(&render_history(&history)), Some(history));
        true
    });
}

#[test]
fn note() {
    let grace = Duration::from_secs(600);
    let note = r#"{"grace_s":600,"duration_s":15,"period_us":2000000,"members":[ITEMS]}"#;
    fuzz_list(
        MOST_ENTRIES,
        |n| format!(r#""web-{n}_u""#),
        note,
        |json| {
            let Some(note) = parse_note(json, grace) else {
                return false;
            };
            assert!(
                Duration::ZERO < note.period
                    && note.period < note.duration
                    && note.duration < grace
            );
            assert!(note.members.len() <= MOST_ENTRIES);
            assert_eq!(parse_note(&render_note(&note, grace), grace), Some(note));
            true
        },
    );
}
