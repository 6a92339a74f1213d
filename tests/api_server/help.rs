//! Reading what a binary prints for `-h`.

use std::path::Path;
use std::process::Command;

pub struct Help(String);

pub struct Flag {
    /// With their dashes. The first is its own, and the others are aliases.
    pub names: Vec<String>,
    pub default: Option<String>,
    /// Empty unless the help lists them.
    pub values: Vec<String>,
}

impl Help {
    pub fn of(binary: impl AsRef<Path>, subcommand: Option<&str>) -> Self {
        let mut command = Command::new(binary.as_ref());
        let output = command.args(subcommand).arg("-h").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        Self(String::from_utf8(output.stdout).unwrap())
    }

    /// Without `help`.
    pub fn commands(&self) -> Vec<String> {
        (self.0.lines())
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .take_while(|line| !line.is_empty())
            .filter(|line| !line.starts_with("   "))
            .filter_map(|line| line.split_whitespace().next())
            .filter(|name| *name != "help")
            .map(str::to_owned)
            .collect()
    }

    /// Without `--help` and `--version`.
    pub fn flags(&self) -> Vec<Flag> {
        // A flag's long name stands in the seventh column, and its text further right.
        let is_own = |long: &str| !["help", "version"].iter().any(|it| long.starts_with(it));
        let without_letter = |line: &str| match line.split_once(", --") {
            Some((letter, long)) if letter.len() == 4 && is_own(long) => {
                format!("      --{long}\n")
            }
            _ => format!("{line}\n"),
        };
        let text: String = self.0.lines().map(without_letter).collect();
        let entries = text.split("\n      --").skip(1);
        entries.map(Flag::parse).collect()
    }
}

impl Flag {
    fn parse(entry: &str) -> Self {
        let text = entry.split_whitespace().collect::<Vec<_>>().join(" ");
        let bracketed = |key| Some(text.split_once(key)?.1.split_once(']')?.0);
        let list = |key| bracketed(key).into_iter().flat_map(|it| it.split(", "));
        let name = format!("--{}", text.split([' ', '[']).next().unwrap());
        let aliases = list("[aliases: ").chain(list("[alias: "));
        Self {
            names: [&*name]
                .into_iter()
                .chain(aliases)
                .map(str::to_owned)
                .collect(),
            default: bracketed("[default: ").map(str::to_owned),
            values: list("[possible values: ").map(str::to_owned).collect(),
        }
    }
}
