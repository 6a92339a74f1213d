//! `leasehold completion`. Each shell's script asks the binary, in the protocol by which kubectl
//! asks its plugins: a word and its description on each line, and then a directive.

use std::ffi::OsString;

use clap::builder::StyledStr;
use clap::{Arg, Args, Command, ValueEnum, ValueHint};

use super::{Exit, print};

/// The first argument of a script's question. The words so far follow, the unfinished one last.
pub const ASK: &str = "__complete";
const OFFER_FILES: &str = ":0";
const NO_FILES: &str = ":4";

#[derive(Args)]
pub struct Flags {
    /// As in: source <(leasehold completion bash)
    shell: Shell,
}

#[derive(Clone, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn run(flags: Flags) -> Exit {
    let script = match flags.shell {
        Shell::Bash => include_str!("leasehold.bash"),
        Shell::Zsh => include_str!("leasehold.zsh"),
        Shell::Fish => include_str!("leasehold.fish"),
    };
    print(script.trim_end());
    Ok(0)
}

pub fn answer(mut root: Command, words: &[OsString]) -> Exit {
    root.build();
    let mut words = Vec::from_iter(words.iter().map(|word| word.to_string_lossy()));
    let unfinished = words.pop().unwrap_or_default();
    let subcommand = words.iter().find_map(|word| root.find_subcommand(&**word));
    let command = subcommand.unwrap_or(&root);
    let offer = |word: &str, help: Option<&StyledStr>| {
        if word.starts_with(&*unfinished) {
            print(&format!("{word}\t{}", help.cloned().unwrap_or_default()));
        }
    };

    let flag = words.last().and_then(|word| awaiting_value(command, word));
    let slot = flag.or(command.get_positionals().next());
    if words.iter().any(|word| word == "--") {
        print(OFFER_FILES);
        return Ok(0);
    } else if flag.is_none() && unfinished.starts_with('-') {
        for flag in command.get_arguments().filter(|it| !it.is_hide_set()) {
            if let Some(name) = flag.get_long() {
                offer(&format!("--{name}"), flag.get_help());
            }
        }
    } else if let Some(slot) = slot {
        for value in slot.get_possible_values() {
            offer(value.get_name(), None);
        }
    } else {
        for inner in command.get_subcommands().filter(|it| !it.is_hide_set()) {
            offer(inner.get_name(), inner.get_about());
        }
    }
    let is_path = slot.is_some_and(|it| it.get_value_hint() == ValueHint::AnyPath);
    print(if is_path { OFFER_FILES } else { NO_FILES });
    Ok(0)
}

fn awaiting_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    let is_named = |flag: &&Arg| {
        flag.get_long()
            .is_some_and(|name| word == format!("--{name}"))
            || flag
                .get_short()
                .is_some_and(|name| word == format!("-{name}"))
    };
    let flag = command.get_arguments().find(is_named);
    flag.filter(|it| it.get_action().takes_values() && !it.is_require_equals_set())
}
