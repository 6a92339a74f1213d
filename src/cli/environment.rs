//! What a command takes from its surroundings where no flag says otherwise.

use std::path::{Path, PathBuf};

use crate::cluster::{Credentials, Source};
use crate::util::{ConfigError, names};

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

/// A flag's value, else that of a variable from the downward API.
pub fn or_variable<T>(
    flag: Option<T>,
    name: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, ConfigError> {
    let (None, Some(value)) = (&flag, variable(name)) else {
        return Ok(flag);
    };
    (parse(&value).map(Some)).map_err(|problem| ConfigError::of(name, value, problem))
}

/// The first source that is there must work: falling back would hide a broken kubeconfig.
/// `prefers_home` is asked in a pod, where the service account would otherwise come first.
pub fn source(flag: Option<PathBuf>, prefers_home: impl FnOnce(&Path) -> bool) -> Source {
    let listed = std::env::var_os("KUBECONFIG");
    let listed = listed.filter(|list| list.as_encoded_bytes().iter().any(|byte| *byte != b':'));
    let home = std::env::home_dir().unwrap_or_else(|| "/".into());
    let is_pod = variable("KUBERNETES_SERVICE_HOST").is_some();
    match (flag, listed) {
        (Some(path), _) => Source::Flag(path),
        (None, Some(paths)) => Source::Variable(paths),
        (None, None) if is_pod && !prefers_home(&home) => Source::InCluster,
        (None, None) => Source::Home(home),
    }
}

/// Checks a namespace that came with the credentials.
pub fn namespace_from(credentials: &Credentials, name: &str) -> Result<String, ConfigError> {
    names::namespace(name.trim()).map_err(|problem| {
        let problem = format!("{problem}; it came from {credentials}");
        ConfigError::of("--namespace", name, problem)
    })
}

pub fn hostname() -> Result<String, ConfigError> {
    names::label_text(&rustix::system::uname().nodename().to_string_lossy())
        .map_err(|problem| ConfigError(format!("the hostname is no id: {problem}; set '--id'")))
}
