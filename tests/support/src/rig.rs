//! One test's world: a namespace and the candidates in it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::journal::Journal;
use crate::observer::Observers;
use crate::proxy::RequestLog;
use crate::{
    Account, Client, ControlPlane, Fsync, Output, Process, Scheduler, SidecarBuilder, lock, reaper,
};

/// The Lease that candidates contend for, unless told otherwise.
pub const LEASE: &str = "web";

/// Keep it alive for the whole test: it gives its verdict and its logs when it is dropped.
pub struct Rig {
    pub(crate) binary: PathBuf,
    pub(crate) journal: Journal,
    pub(crate) lease_duration: Option<u64>,
    pub(crate) observer: Option<Arc<Mutex<Observers>>>,
    /// What each sidecar has sent, if it is behind a proxy.
    pub(crate) candidates: Mutex<Vec<Option<RequestLog>>>,
    plane: Arc<ControlPlane>,
    namespace: String,
    folder: TempDir,
}

impl Rig {
    /// A new namespace on the control plane that this process shares. `binary` is `leasehold`.
    pub fn shared(binary: impl AsRef<Path>) -> Self {
        Self::on(ControlPlane::shared(), binary)
    }

    /// With a control plane of its own, to freeze or restart. It costs seconds of CPU.
    pub fn private(binary: impl AsRef<Path>) -> Self {
        Self::on(ControlPlane::start(Fsync::Off), binary)
    }

    pub fn on(plane: Arc<ControlPlane>, binary: impl AsRef<Path>) -> Self {
        plane.wait_for_room();
        let namespace = unique("test");
        let object = json!({"metadata": {"name": namespace}});
        plane.admin().post("/api/v1/namespaces", &object).ok();
        Self {
            binary: std::path::absolute(binary).expect("a path to leasehold"),
            journal: Journal::new(),
            lease_duration: None,
            observer: Some(Arc::default()),
            candidates: Mutex::default(),
            plane,
            namespace,
            folder: reaper::temporary_folder(),
        }
    }

    /// Gives every sidecar this `--lease-duration`, unless its own arguments name another.
    pub fn with_lease_duration(mut self, seconds: u64) -> Self {
        self.lease_duration = Some(seconds);
        self
    }

    /// Stops asking every sidecar for its status in the background, and so stops checking for a
    /// second leader. For benchmarks, and for tests that count connections.
    pub fn unobserved(mut self) -> Self {
        self.observer = None;
        self
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn control_plane(&self) -> &Arc<ControlPlane> {
        &self.plane
    }

    pub fn admin(&self) -> &Client {
        self.plane.admin()
    }

    /// A temporary folder for the test's own files.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Describes a sidecar in the pod `id`.
    pub fn sidecar(&self, id: &str) -> SidecarBuilder<'_> {
        SidecarBuilder::new(self, id)
    }

    /// Starts kube-scheduler as a client-go elector for `lease`, at client-go's default timings.
    pub fn scheduler(&self, lease: &str) -> Scheduler {
        Scheduler::start(self, lease)
    }

    /// A new service account whose Role has these rules.
    pub fn account(&self, rules: &[Value]) -> Account {
        Account::create(self.admin(), &self.namespace, &unique("account"), rules)
    }

    /// `leasehold` with no arguments, and no environment but PATH and an empty HOME.
    pub fn command(&self) -> Command {
        bare_command(&self.binary, self.folder())
    }

    /// Starts any program, with its output on the test's timeline.
    #[track_caller]
    pub fn spawn(&self, name: &str, command: &mut Command) -> Process {
        Process::spawn(name, command, &self.journal)
    }

    /// Runs any program to its end.
    #[track_caller]
    pub fn run(&self, command: &mut Command) -> Output {
        self.spawn("command", command).finish()
    }

    /// Adds a line to the test's timeline.
    pub fn note(&self, text: &str) {
        self.journal.note("test", text);
    }

    pub fn lease_path(&self, name: &str) -> String {
        format!(
            "/apis/coordination.k8s.io/v1/namespaces/{}/leases/{name}",
            self.namespace
        )
    }

    /// [`LEASE`] as stored, or `Value::Null` if there is none.
    #[track_caller]
    pub fn lease(&self) -> Value {
        let answer = self.admin().get(&self.lease_path(LEASE));
        if answer.status == 404 {
            Value::Null
        } else {
            answer.ok()
        }
    }

    /// Its `holderIdentity`, or `""`.
    #[track_caller]
    pub fn holder(&self) -> String {
        self.lease()["spec"]["holderIdentity"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    /// Creates or changes [`LEASE`], as another elector or a person would. Gives what was stored.
    #[track_caller]
    pub fn edit_lease(&self, edit: impl Fn(&mut Value)) -> Value {
        loop {
            let mut lease = self.lease();
            if lease.is_null() {
                lease = json!({"metadata": {"name": LEASE}});
            }
            edit(&mut lease);
            let answer = self.admin().put(&self.lease_path(LEASE), &lease);
            if answer.status != 409 {
                self.note(&format!("wrote the Lease: {}", lease["spec"]));
                return answer.ok();
            }
        }
    }

    #[track_caller]
    pub fn delete_lease(&self) {
        self.admin().delete(&self.lease_path(LEASE)).ok();
        self.note("deleted the Lease");
    }

    /// Takes a private control plane's etcd back to [`ControlPlane::snapshot_etcd`].
    pub fn restore_etcd(&self) {
        if let Some(observer) = &self.observer {
            lock(observer).of("").expect_lower_tokens();
        }
        self.plane.restore_etcd();
        self.note("restored etcd");
    }

    /// How many different tenures have been seen, by candidate and fencing token.
    pub fn tenures(&self) -> usize {
        self.observer
            .as_ref()
            .map_or(0, |observer| lock(observer).tenures())
    }

    /// Fails if two sidecars have led at once. Dropping the rig does this too.
    #[track_caller]
    pub fn assert_never_two_leaders(&self) {
        assert!(self.tenures() > 0, "no leader was observed at all");
        if let Some(violation) = self.violation() {
            panic!("{violation}");
        }
    }

    fn violation(&self) -> Option<String> {
        let candidates = lock(&self.candidates);
        let may_have_released = |candidate: usize, since: Instant| {
            candidates[candidate].as_ref().is_none_or(|requests| {
                lock(requests)
                    .iter()
                    .any(|request| request.at >= since && request.is_release())
            })
        };
        lock(self.observer.as_ref()?).violation(may_have_released)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let violation = self.violation();
        if std::thread::panicking() || violation.is_some() {
            eprintln!("--- timeline of {} ---\n{}", self.namespace, self.journal);
        }
        match violation {
            Some(violation) if std::thread::panicking() => eprintln!("{violation}"),
            Some(violation) => panic!("{violation}"),
            None => {}
        }
    }
}

pub fn bare_command(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("HOME", home)
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}
