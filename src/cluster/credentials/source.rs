//! Where the credentials come from, and whom to blame if they cannot be used.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use super::kubeconfig;
use super::session::Session;
use crate::util::ConfigError;
use crate::util::text::explain;

pub enum Source {
    Flag(PathBuf),
    Variable(OsString),
    InCluster,
    Home(PathBuf),
    /// A kubeconfig, with this context in place of its current one.
    Context(Box<Self>, String),
}

impl Source {
    pub(super) fn open(&self) -> Result<Session, String> {
        Session::new(self.read(None)?)
    }

    fn read(&self, context: Option<&str>) -> Result<kube::Config, String> {
        match self {
            Self::InCluster => kube::Config::incluster().map_err(|error| explain(&error)),
            Self::Flag(path) => kubeconfig::read(path, context),
            Self::Variable(paths) => kubeconfig::read_list(paths, context),
            Self::Home(home) => kubeconfig::read(&home.join(".kube/config"), context),
            Self::Context(source, name) => source.read(Some(name)),
        }
    }

    pub(super) fn refuse(&self, problem: &str) -> ConfigError {
        match self {
            Self::Flag(_) => ConfigError::of("--kubeconfig", self, problem),
            Self::Variable(_) => ConfigError::of("KUBECONFIG", self, problem),
            Self::InCluster => ConfigError(format!(
                "cannot use the pod's service account: {problem}; \
                 set automountServiceAccountToken: true, or give '--kubeconfig'"
            )),
            Self::Home(_) => ConfigError(format!(
                "this is no pod, and ~/.kube/config cannot be used: {problem}; give '--kubeconfig'"
            )),
            Self::Context(source, name) => {
                ConfigError::of("--context", name, format!("in {source}: {problem}"))
            }
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(path) => write!(formatter, "{}", path.display()),
            Self::Variable(paths) => write!(formatter, "{}", paths.display()),
            Self::InCluster => write!(formatter, "the pod's service account"),
            Self::Home(_) => write!(formatter, "~/.kube/config"),
            Self::Context(source, _) => source.fmt(formatter),
        }
    }
}
