//! The reference pages, checked against the binary in both directions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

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

fn help(command: &str) -> String {
    let output = Command::new(BINARY)
        .args(command.split(' ').skip(1))
        .arg("-h")
        .output()
        .unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

/// Each flag's names, with its default if the help gives one.
fn flags_in(help: &str) -> BTreeMap<String, Option<String>> {
    let entry = |text: &str| {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let bracketed = |key| Some(text.split_once(key)?.1.split_once(']')?.0.to_owned());
        let name = format!("--{}", text.split([' ', '[']).next().unwrap());
        let aliases = bracketed("[aliases: ").or(bracketed("[alias: "));
        (
            [name]
                .into_iter()
                .chain(aliases)
                .collect::<Vec<_>>()
                .join(", "),
            bracketed("[default: "),
        )
    };
    // A flag's own line is indented by six spaces, and its text by more.
    help.split("\n      --").skip(1).map(entry).collect()
}

#[test]
fn every_flag_is_in_the_reference_with_its_default() {
    for command in [
        "leasehold",
        "leasehold status",
        "leasehold step-down",
        "leasehold exec",
    ] {
        let actual = flags_in(&help(command));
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
    let help = help("leasehold");
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    let rows = table("Commands");
    let documented: BTreeSet<_> = rows
        .iter()
        .filter_map(|row| row[0].split(' ').nth(1))
        .collect();
    assert_eq!(
        names
            .filter(|name| *name != "help")
            .collect::<BTreeSet<_>>(),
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
    let here = table("Metrics")
        .into_iter()
        .filter(|row| cfg!(target_os = "linux") || row[3] != "Linux only");
    assert_eq!(actual, here.map(|row| row[..3].to_vec()).collect());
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
