//! The flags that kubectl has too.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::api::Api;
use crate::cli::{environment, remark};
use crate::cluster::{Credentials, Source};
use crate::util::{ConfigError, names};

#[derive(Args)]
pub struct KubectlFlags {
    /// The namespace [default: the context's]
    #[arg(long, short, value_name = "NAME", value_parser = names::namespace)]
    namespace: Option<String>,

    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// The credentials to use [default: KUBECONFIG, ~/.kube/config, the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// Print this format in place of text
    #[arg(long, short, value_name = "FORMAT")]
    pub output: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Json,
}

impl KubectlFlags {
    pub async fn connect(&self) -> Result<Api, ConfigError> {
        let credentials = Credentials::load(self.source())?;
        let namespace = (self.namespace.clone()).unwrap_or_else(|| credentials.namespace());
        let namespace = environment::namespace_from(&credentials, &namespace)?;
        let on_wait = |plugin: &str| remark(&format!("Waiting for {plugin}."));
        credentials.start(on_wait).await?;
        Ok(Api::new(credentials, namespace))
    }

    /// In kubectl's order, which unlike the sidecar's has the pod's service account last.
    fn source(&self) -> Source {
        let context = self.context.clone().filter(|name| !name.is_empty());
        let wants_file = |home: &Path| context.is_some() || home.join(".kube/config").exists();
        let source = environment::source(self.kubeconfig.clone(), wants_file);
        match context {
            Some(name) => Source::Context(source.into(), name),
            None => source,
        }
    }
}

/// As people type it, or as `kubectl get -o name` prints it.
pub fn lease_name(text: &str) -> Result<String, String> {
    let is_lease = |kind: &str| {
        let kind = kind.trim_end_matches(".coordination.k8s.io");
        matches!(kind, "lease" | "leases")
    };
    match text.split_once('/') {
        Some((kind, name)) if is_lease(kind) => names::object(name),
        _ => names::object(text),
    }
}

/// How many arguments a flag of kubectl's that begins with this one takes up.
pub fn length(word: &str) -> Option<usize> {
    let (name, has_value) = match word.split_once('=') {
        Some((name, _)) if word.starts_with("--") => (name, true),
        // The first is the sidecar's `--namespace`, as Go spells it.
        _ if word == "-namespace" || word.starts_with("--") => (word, false),
        _ => (word.get(..2)?, word.len() > 2),
    };
    match name {
        "-A" | "--all-namespaces" => Some(1),
        "-n" | "--namespace" | "--context" | "--kubeconfig" | "-o" | "--output" => {
            Some(if has_value { 1 } else { 2 })
        }
        _ => None,
    }
}
