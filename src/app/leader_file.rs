//! `--leader-file`: a file that exists while this pod leads.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tracing::{info, warn};

use crate::election::Role;
use crate::sidecar::Elections;
use crate::util::{ConfigError, clock};

#[derive(Clone)]
pub struct LeaderFile {
    path: PathBuf,
    /// Beside it, so that renaming is atomic.
    draft: PathBuf,
}

impl LeaderFile {
    pub fn new(path: PathBuf) -> Self {
        let name = path.file_name().unwrap_or_default().display();
        let draft = path.with_file_name(format!(".{name}.new"));
        Self { path, draft }
    }

    /// Removes what a killed sidecar left, and shows that the folder can be written.
    pub fn prepare(&self) -> Result<(), ConfigError> {
        let refuse = |problem| ConfigError::of("--leader-file", self.path.display(), problem);
        if fs::metadata(&self.path).is_ok_and(|found| !found.is_file()) {
            return Err(refuse(
                "that is no regular file; name one, as in /run/leasehold/leader".into(),
            ));
        }
        remove(&self.path)
            .and_then(|()| self.write_draft(b""))
            .and_then(|()| remove(&self.draft))
            .map_err(|error| {
                refuse(format!(
                    "{error}; name a file in a writable volume, such as an emptyDir"
                ))
            })
    }

    /// Ends after the election does, with the file removed.
    pub async fn keep(self, elections: Elections) {
        let mut steps = elections.steps();
        // The claim that the file tells of. The outer `None`: unknown, after a failure.
        let mut written = Some(None);
        loop {
            let has_ended = steps.next().await.is_none();
            if written != Some(claim(&elections)) {
                let (file, elections) = (self.clone(), elections.clone());
                let outcome = tokio::task::spawn_blocking(move || file.update(&elections)).await;
                let outcome = outcome.unwrap_or_else(|error| Err(error.into()));
                match (&outcome, written) {
                    (Ok(_), None) => info!("the leader file works again"),
                    (Err(error), Some(_)) => {
                        warn!(detail = error.to_string(), "cannot update the leader file");
                    }
                    _ => {}
                }
                written = outcome.ok();
            }
            if has_ended {
                return;
            }
        }
    }

    /// Gives the claim that the file now tells of.
    fn update(&self, elections: &Elections) -> io::Result<Option<(Role, bool)>> {
        // The wall clock is read first, so a pause can only make the expiry early.
        let wall_ms = clock::wall().0 / 1000;
        let snapshot = elections
            .own()
            .unwrap_or(elections.first())
            .snapshot()
            .clone();
        let status = snapshot.status(clock::now());
        let Some(left_ms) = status.expires_in_ms else {
            return remove(&self.path).map(|()| None);
        };
        let expiry_ms = wall_ms.saturating_add_unsigned(left_ms);
        let expiry = Timestamp::from_millisecond(expiry_ms).map_err(io::Error::other)?;
        let mut content = json!(status);
        content["expires_at"] = format!("{expiry:.3}").into();
        content["expires_at_unix_ms"] = expiry_ms.into();
        self.write_draft(format!("{content}\n").as_bytes())
            .and_then(|()| fs::rename(&self.draft, &self.path))
            .map(|()| Some((snapshot.report.role, status.serving)))
    }

    /// Never through a link that another container has put in the draft's place.
    fn write_draft(&self, content: &[u8]) -> io::Result<()> {
        remove(&self.draft)?;
        File::create_new(&self.draft)?.write_all(content)
    }
}

/// With whether the pod serves.
fn claim(elections: &Elections) -> Option<(Role, bool)> {
    let snapshot = elections.own()?.snapshot();
    let (role, now) = (snapshot.report.role, clock::now());
    (role.leading(now)).map(|_| (role, snapshot.serving(now).is_some()))
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
