//! Each release in `tests/releases.txt` beside today's binary. `scripts/build-releases` builds them.

mod commands;
mod flags;
mod grace;
mod http;
mod sharing;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rig::Value;

use crate::BINARY;

struct Release {
    version: &'static str,
    folder: PathBuf,
}

impl Release {
    fn all() -> Vec<Self> {
        let lines = include_str!("../../releases.txt").lines();
        let all: Vec<_> = lines.map(Self::find).collect();
        assert!(!all.is_empty(), "tests/releases.txt is empty");
        all
    }

    fn find(line: &'static str) -> Self {
        let (version, commit) = line.split_once(' ').expect("a version and a commit");
        let built = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/releases");
        let release = Self {
            version,
            folder: built.join(commit),
        };
        let Ok(output) = Command::new(release.binary()).arg("--version").output() else {
            panic!("release {version} is not built: run `scripts/build-releases`");
        };
        let printed = String::from_utf8_lossy(&output.stdout);
        assert_eq!(printed, format!("leasehold {version}\n"));
        release
    }

    fn binary(&self) -> PathBuf {
        self.folder.join("leasehold")
    }

    /// A file of the repository, as it was released.
    fn file(&self, path: &str) -> String {
        fs::read_to_string(self.folder.join(path)).expect(path)
    }

    /// Whatever `survey` finds in this release's binary, it finds in today's. Gives the former.
    #[track_caller]
    fn assert_kept(&self, survey: impl Fn(&Path) -> Facts) -> Facts {
        let (released, today) = (survey(&self.binary()), survey(Path::new(BINARY)));
        assert!(!released.is_empty(), "found nothing in {}", self.version);
        let lost: Vec<_> = released.difference(&today).collect();
        assert!(lost.is_empty(), "lost since {}: {lost:#?}", self.version);
        released
    }
}

/// What a binary offers, one line for each thing that a user can rely on.
type Facts = BTreeSet<String>;

/// Runs `test` with a release and today's binary, in both orders.
fn both_ways(test: impl Fn(&Path, &Path)) {
    for release in Release::all() {
        println!("from {} to today", release.version);
        test(&release.binary(), Path::new(BINARY));
        println!("from today to {}", release.version);
        test(Path::new(BINARY), &release.binary());
    }
}

/// The path of each field in `value`, and its type unless it is null.
fn fields(path: &str, value: &Value) -> Facts {
    let mut facts = Facts::from([path.to_owned()]);
    match value {
        Value::Null => {}
        Value::Bool(_) => facts.extend([format!("{path} is a boolean")]),
        Value::Number(_) => facts.extend([format!("{path} is a number")]),
        Value::String(_) => facts.extend([format!("{path} is a string")]),
        Value::Array(items) => {
            let path = format!("{path}[]");
            facts.extend(items.iter().flat_map(|item| fields(&path, item)));
        }
        Value::Object(object) => {
            for (name, field) in object {
                facts.extend(fields(&format!("{path}.{name}"), field));
            }
        }
    }
    facts
}
