//! The completion scripts, each in its shell.
//!
//! Needs: fish zsh

use std::path::Path;
use std::process::Command;

use rig::tool;

use crate::{BINARY, rig};

/// `script` gets an unfinished command line as its argument, and prints what it becomes.
fn assert_completes(shell: &str, script: &str) {
    let rig = rig();
    let (folder, file) = (rig.folder(), rig.folder().join("script"));
    std::fs::write(&file, script).unwrap();
    let ours = Path::new(BINARY).parent().unwrap().display();
    let path = format!("{ours}:{}", std::env::var("PATH").unwrap());
    for (typed, expected) in [
        ("swi", "switchover"),
        ("--lease-d", "--lease-duration"),
        ("-n x list --all-e", "--all-electors"),
        ("describe web -o ", "json"),
        ("--kubeconfig scri", "script"),
    ] {
        let mut command = Command::new(tool(shell));
        command
            .env_clear()
            .env("PATH", &path)
            .env("HOME", folder)
            .current_dir(folder);
        let output = rig.run(command.arg(&file).arg(format!("leasehold {typed}")));
        let mut words = output.stdout.split_whitespace();
        assert!(words.any(|word| word == expected), "{typed}: {output:?}");
    }
}

#[test]
fn bash_completes() {
    let script = r#"source <(leasehold completion bash)
        compopt() { compgen -f -- "${COMP_WORDS[COMP_CWORD]}"; }
        read -ra COMP_WORDS <<<"$1"
        [[ $1 == *' ' ]] && COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        $(complete -p leasehold | cut -d ' ' -f 3)
        echo "${COMPREPLY[@]}""#;
    assert_completes("bash", script);
}

#[test]
fn fish_completes() {
    assert_completes(
        "fish",
        "leasehold completion fish | source; complete -C $argv[1]",
    );
}

#[test]
fn zsh_completes() {
    // zsh completes only on a terminal. The tab finishes the line, and ^A then has it echoed.
    let script = r#"zmodload zsh/zpty
        zpty inner PROGRAM -f -i
        zpty -w inner 'bindkey -e; autoload compinit; compinit -u; source <(leasehold completion zsh); echo re""ady'
        zpty -r inner seen '*ready*'
        zpty -w inner "$1"$'\t\C-aprint -r -- >line \C-e; echo do""ne'
        zpty -r inner seen '*done*'
        cat line"#;
    let zsh = format!("{:?}", tool("zsh"));
    assert_completes("zsh", &script.replace("PROGRAM", &zsh));
}
