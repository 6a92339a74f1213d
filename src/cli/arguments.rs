//! Parsing the arguments, and the variables that stand in for flags.

use std::ffi::{OsStr, OsString};

use clap::ArgAction::Append;
use clap::error::ContextKind::InvalidValue;
use clap::error::ContextValue;
use clap::{Arg, ArgMatches, Command, Parser};

use super::environment::variable;
use crate::util::text::reveal;

/// Flags that a user may expect to add up, and whether their values are safe to show.
const SINGLE_FLAGS: [(&str, bool); 9] = [
    ("lease", true),
    ("leases", true),
    ("namespace", true),
    ("priority", true),
    ("service", true),
    ("label", true),
    ("leader_file", true),
    ("webhook", false),
    ("app_health", false),
];

/// Exits with 2 on a usage error, and with 0 after `--help` or `--version`.
pub fn parse<T: Parser>(arguments: Vec<OsString>) -> T {
    T::from_arg_matches(&matches(T::command(), arguments)).unwrap_or_else(|error| error.exit())
}

/// For each of the sidecar's flags that was given with several values, what is ignored. It
/// parses again, as clap forgets a value that it overrides.
pub fn overridden<T: Parser>() -> impl Iterator<Item = String> {
    let keep_all = |command: Command, (id, _)| command.mut_arg(id, |it| it.action(Append));
    let command = SINGLE_FLAGS.into_iter().fold(T::command(), keep_all);
    let matches = matches(command, std::env::args_os().collect());
    SINGLE_FLAGS.into_iter().filter_map(move |(id, is_safe)| {
        let adds_up =
            |value: &OsStr| id == "app_health" && (value == "attached" || value == "supervised");
        let mut values = matches.get_raw(id)?.filter(|value| !adds_up(value));
        let last = values.next_back()?;
        let ignored = values.find(|value| *value != last)?.to_string_lossy();
        let ignored = if is_safe { &*ignored } else { "an earlier URL" };
        Some(format!("--{}: {ignored} is ignored", id.replace('_', "-")))
    })
}

fn matches(command: Command, mut arguments: Vec<OsString>) -> ArgMatches {
    let subcommand = command.find_subcommand(arguments.get(1).cloned().unwrap_or_default());
    let name = subcommand.map(|found| found.get_name().to_owned());
    // These two take the sidecar's flags.
    if matches!(name.as_deref(), None | Some("doctor")) {
        arguments = arguments.into_iter().map(with_two_dashes).collect();
    }
    // Only for the command in use: a sidecar's variables are no concern of `status`.
    let command = match name {
        Some(name) => command.mut_subcommand(name, |it| it.mut_args(with_variable)),
        None => command.mut_args(with_variable),
    };
    command
        .try_get_matches_from(arguments)
        .unwrap_or_else(|mut error| {
            if let Some(ContextValue::String(value)) = error.get(InvalidValue) {
                error.insert(InvalidValue, ContextValue::String(reveal(value)));
            }
            error.exit()
        })
}

/// Older electors, written in Go, take `-election=x` for `--election=x`. An unknown word gets its
/// dashes too, or clap would read it as letters: `-host` as `-h`.
fn with_two_dashes(argument: OsString) -> OsString {
    match argument.to_str().and_then(|text| text.strip_prefix('-')) {
        Some(flag) if flag.len() > 1 && flag.starts_with(char::is_alphabetic) => {
            format!("--{flag}").into()
        }
        _ => argument,
    }
}

fn with_variable(flag: Arg) -> Arg {
    let aliases = flag.get_all_aliases().unwrap_or_default();
    let set = (flag.get_long().into_iter().chain(aliases))
        .map(|name| format!("LEASEHOLD_{}", name.to_uppercase().replace('-', "_")))
        .find(|name| variable(name).is_some());
    match set {
        // clap wants a name that lives for ever, and this runs once.
        Some(name) => {
            let name: &'static str = name.leak();
            flag.env(name).hide_env(true)
        }
        None => flag,
    }
}
