//! The reference pages, checked against the binary in both directions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::help::Help;
use crate::{BINARY, leader, rig};

const REFERENCE: &str = include_str!("../../docs/reference.md");
const TROUBLESHOOTING: &str = include_str!("../../docs/troubleshooting.md");

/// The cells of the first table under a heading, without backquotes.
fn table(heading: &str) -> Vec<Vec<String>> {
    let lines = REFERENCE
        .lines()
        .skip_while(|line| line.trim_start_matches('#').trim() != heading);
    let rows = lines
        .skip_while(|line| !line.starts_with('|'))
        .take_while(|line| line.starts_with('|'));
    let cells = |row: &str| {
        row.split('|')
            .skip(1)
            .map(|cell| cell.trim().replace('`', ""))
            .collect()
    };
    rows.skip(2).map(cells).collect()
}

#[test]
fn every_flag_is_in_the_reference_with_its_default() {
    for command in [
        "leasehold",
        "leasehold status",
        "leasehold step-down",
        "leasehold exec",
        "leasehold supervise",
        "leasehold list",
        "leasehold describe",
        "leasehold switchover",
        "leasehold release",
    ] {
        let flags = Help::of(BINARY, command.split(' ').nth(1)).flags();
        let actual: BTreeMap<_, _> = (flags.into_iter())
            .map(|flag| (flag.names.join(", "), flag.default))
            .collect();
        assert!(!actual.is_empty(), "{command}");
        let documented: BTreeMap<_, _> = (table(&format!("`{command}`")).into_iter())
            .map(|row| (row[0].clone(), row[1].clone()))
            .collect();
        assert_eq!(
            actual.keys().collect::<Vec<_>>(),
            documented.keys().collect::<Vec<_>>(),
            "{command}"
        );
        for (flag, default) in actual {
            let default = default.map(|text| text.replace("of it", "of the duration"));
            match default {
                Some(default) => assert_eq!(documented[&flag], default, "{flag}"),
                None => assert!(
                    ["required", "none", "off", ""].contains(&&*documented[&flag]),
                    "{flag}"
                ),
            }
        }
    }
}

#[test]
fn every_command_is_in_the_reference() {
    let names = Help::of(BINARY, None).commands();
    assert!(!names.is_empty());
    let rows = table("Commands");
    let documented: BTreeSet<_> = rows
        .iter()
        .filter_map(|row| row[0].split(' ').nth(1))
        .collect();
    assert_eq!(
        names.iter().map(String::as_str).collect::<BTreeSet<_>>(),
        documented
    );
}

#[test]
fn every_metric_is_in_the_reference_with_its_type_and_labels() {
    let rig = rig();
    let text = leader(&rig, "a").metrics().text;
    let mut actual = BTreeSet::new();
    for family in text.split("# TYPE ").skip(1) {
        let mut lines = family.lines();
        let (name, kind) = lines.next().unwrap().split_once(' ').unwrap();
        let labels = lines
            .next()
            .unwrap()
            .split(['{', ','])
            .filter_map(|pair| Some(pair.split_once('=')?.0));
        let labels: Vec<_> = labels.filter(|label| *label != "le").collect();
        actual.insert(vec![name.to_owned(), kind.to_owned(), labels.join(", ")]);
    }
    assert!(!actual.is_empty());
    let documented = table("Metrics").into_iter();
    assert_eq!(actual, documented.map(|row| row[..3].to_vec()).collect());
}

#[test]
fn every_cause_has_a_troubleshooting_entry() {
    let rig = rig();
    let text = leader(&rig, "a").metrics().text;
    let actual: BTreeSet<_> = text
        .split("cause=\"")
        .skip(1)
        .filter_map(|rest| rest.split('"').next())
        .collect();
    let entries = TROUBLESHOOTING
        .lines()
        .filter_map(|line| line.strip_prefix("### `")?.strip_suffix('`'));
    assert!(!actual.is_empty());
    assert_eq!(actual, entries.collect());
}

#[test]
fn every_link_between_the_pages_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = std::fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs
        .chain([root.join("README.md")])
        .filter(|path| path.extension().is_some_and(|kind| kind == "md"));
    let mut checked = 0;
    for page in pages {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            checked += 1;
            assert!(target.exists(), "{} links to {link}", page.display());
            let has_anchor = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| slug(line).as_deref() == Some(anchor))
            };
            assert!(
                anchor.is_empty() || has_anchor(),
                "{} links to {link}",
                page.display()
            );
        }
    }
    assert!(checked > 0, "no link was found");
}

fn slug(line: &str) -> Option<String> {
    let heading = line
        .strip_prefix('#')?
        .trim_start_matches('#')
        .trim()
        .to_lowercase()
        .replace(' ', "-");
    Some(heading.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
}
