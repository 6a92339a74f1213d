//! kube reads a kubeconfig. This mends where it differs from kubectl.

use std::ffi::OsStr;
use std::path::Path;

use kube::config::{Kubeconfig, KubeconfigError};
use secrecy::{ExposeSecret, SecretString};

use crate::util::text::{clip, explain};

/// kube also refuses a few empty values that kubectl takes, such as `context: {}`.
const FIX: &str = "correct what is there, or remove it if it is empty or incomplete";

pub fn read(path: &Path, context: Option<&str>) -> Result<kube::Config, String> {
    choose(read_file(path)?, context)
}

/// Merges the files in a list such as `KUBECONFIG` that exist.
pub fn read_list(paths: &OsStr, context: Option<&str>) -> Result<kube::Config, String> {
    let mut merged = None::<Kubeconfig>;
    for path in std::env::split_paths(paths).filter(|path| path.try_exists().unwrap_or(true)) {
        let both = merged.unwrap_or_default().merge(read_file(&path)?);
        merged = Some(both.map_err(|error| explain(&error))?);
    }
    choose(merged.ok_or("no such file exists")?, context)
}

fn choose(mut file: Kubeconfig, context: Option<&str>) -> Result<kube::Config, String> {
    if let Some(name) = context {
        if !file.contexts.iter().any(|it| it.name == name) {
            return Err(clip(&format!("it has no context '{name}'")));
        }
        file.current_context = Some(name.to_owned());
    }
    file.try_into().map_err(|error| explain(&error))
}

fn read_file(path: &Path) -> Result<Kubeconfig, String> {
    let invalid = clip(&format!(
        "{} cannot be read as a kubeconfig",
        path.display()
    ));
    // kube panics on it. A pipe can be read only once, and is left to kube.
    let is_torn = |text: Vec<u8>| {
        matches!(text[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) && text.len() % 2 == 1
    };
    if path.is_file() && std::fs::read(path).is_ok_and(is_torn) {
        return Err(format!("{invalid}: its UTF-16 is broken; save it as UTF-8"));
    }
    let mut file = Kubeconfig::read_from(path).map_err(|error| match error {
        KubeconfigError::Parse(error) => match error.location() {
            Some(at) => format!(
                "{invalid} at line {}, column {}; {FIX}",
                at.line(),
                at.column()
            ),
            None => invalid,
        },
        error => explain(&error),
    })?;
    tidy(&mut file, &path.with_file_name("").to_string_lossy());
    Ok(file)
}

/// To kubectl an empty field is unset, and base64 may be wrapped.
fn tidy(file: &mut Kubeconfig, folder: &str) {
    let text = |field: &mut Option<String>| drop(field.take_if(|it| it.is_empty()));
    // kube has put the kubeconfig's folder before each relative path.
    let path = |field: &mut Option<String>| drop(field.take_if(|it| it == folder));
    let unwrapped = |data: &str| Some(String::from_iter(data.split_whitespace()));
    let base64 = |field: &mut Option<String>| {
        *field = field.as_deref().and_then(unwrapped);
        text(field);
    };
    text(&mut file.current_context);
    text(&mut file.kind);
    text(&mut file.api_version);
    for context in file.contexts.iter_mut().flat_map(|it| &mut it.context) {
        text(&mut context.namespace);
    }
    for cluster in file.clusters.iter_mut().flat_map(|it| &mut it.cluster) {
        text(&mut cluster.server);
        text(&mut cluster.tls_server_name);
        path(&mut cluster.certificate_authority);
        base64(&mut cluster.certificate_authority_data);
    }
    for user in file.auth_infos.iter_mut().flat_map(|it| &mut it.auth_info) {
        text(&mut user.username);
        text(&mut user.impersonate);
        text(&mut user.impersonate_uid);
        path(&mut user.token_file);
        path(&mut user.client_certificate);
        path(&mut user.client_key);
        base64(&mut user.client_certificate_data);
        user.token.take_if(|it| it.expose_secret().is_empty());
        let mut key = (user.client_key_data.take()).map(|it| it.expose_secret().to_owned());
        base64(&mut key);
        user.client_key_data = key.map(SecretString::from);
    }
}
