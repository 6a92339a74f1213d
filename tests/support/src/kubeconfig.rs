//! A kubeconfig with its token and CA in files beside it, as a pod has them.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde_json::json;
use tempfile::TempDir;

use crate::reaper;

pub struct Kubeconfig(TempDir);

impl Kubeconfig {
    pub fn new(server: SocketAddr, ca: &str, token: &str, namespace: &str) -> Self {
        let files = Self(reaper::temporary_folder());
        let folder = files.folder();
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {
                "server": format!("https://{server}"),
                "certificate-authority": folder.join("ca.crt"),
            }}],
            "users": [{"name": "test", "user": {"tokenFile": folder.join("token")}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        });
        files.replace("kubeconfig", &config.to_string());
        files.replace_ca(ca);
        files.replace_token(token);
        files
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self) -> PathBuf {
        self.folder().join("kubeconfig")
    }

    pub fn replace_token(&self, token: &str) {
        self.replace("token", token);
    }

    pub fn replace_ca(&self, pem: &str) {
        self.replace("ca.crt", pem);
    }

    /// Atomically, as the kubelet does.
    fn replace(&self, name: &str, content: &str) {
        let staged = self.folder().join("staged");
        fs::write(&staged, content)
            .and_then(|()| fs::rename(&staged, self.folder().join(name)))
            .expect("write to a temporary folder");
    }
}
