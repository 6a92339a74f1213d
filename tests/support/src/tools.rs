//! Finding the programs that tests need.

use std::env;
use std::path::{Path, PathBuf};

/// Finds a program on PATH, in `KUBEBUILDER_ASSETS` or in `.tools/bin`, or fails with the remedy.
#[track_caller]
pub fn tool(name: &str) -> PathBuf {
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools/bin");
    let found = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain(env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from))
        .chain([installed])
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    let Some(path) = found else {
        panic!(
            "{name} is not on PATH, in KUBEBUILDER_ASSETS or in .tools/bin: \
             run `scripts/install-tools {name}`"
        );
    };
    std::path::absolute(path).expect("the working directory exists")
}
