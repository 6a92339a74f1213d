//! One pod's `leasehold`, across restarts.

mod builder;
mod status;
mod witness;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use rustix::process::Signal;

pub use self::builder::SidecarBuilder;
pub use self::status::Status;
use self::witness::{Polling, Witness};
use crate::client::BoxError;
use crate::journal::Journal;
use crate::kubeconfig::Kubeconfig;
use crate::rig::bare_command;
use crate::{
    Account, Client, LogLine, Metrics, PATIENCE, Port, Process, Proxy, RUNTIME, Relay, lock, wait,
    wait_for,
};

/// Its pod uid, ports, proxy and log last through restarts. Dropping it kills the process.
pub struct Sidecar {
    id: String,
    binary: Mutex<PathBuf>,
    args: Vec<OsString>,
    env: BTreeMap<OsString, OsString>,
    runs: Mutex<Vec<Arc<Process>>>,
    /// The app's API, then the probes.
    listeners: Mutex<[Client; 2]>,
    polling: Mutex<Option<Polling>>,
    witness: Witness,
    proxy: Option<Proxy>,
    pub(crate) relay: Option<Relay>,
    account: Account,
    kubeconfig: Kubeconfig,
    journal: Journal,
    _ports: [Port; 2],
}

/// Its pod.
impl Sidecar {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The `holderIdentity` that it writes, given a pod uid.
    pub fn identity(&self) -> String {
        format!(
            "{}_{}",
            self.id,
            self.env[&OsString::from("POD_UID")].display()
        )
    }

    #[track_caller]
    pub fn proxy(&self) -> &Proxy {
        self.proxy
            .as_ref()
            .expect("this sidecar was built without a proxy")
    }

    /// The way to its peer port.
    #[track_caller]
    pub fn relay(&self) -> &Relay {
        self.relay.as_ref().expect("this sidecar has no grace")
    }

    pub fn account(&self) -> &Account {
        &self.account
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig.path()
    }

    pub fn replace_token_file(&self, content: &str) {
        self.journal.note(&self.id, "** token file replaced");
        self.kubeconfig.replace_token(content);
    }

    pub fn replace_ca_file(&self, pem: &str) {
        self.journal.note(&self.id, "** CA file replaced");
        self.kubeconfig.replace_ca(pem);
    }

    /// For its next process, and for [`Sidecar::command`].
    pub fn replace_binary(&self, path: &Path) {
        path.clone_into(&mut lock(&self.binary));
    }

    /// `leasehold` with this pod's variables and no arguments, such as for `doctor`.
    pub fn command(&self) -> Command {
        let mut command = bare_command(&lock(&self.binary), self.kubeconfig.folder());
        command.envs(image_variables()).envs(&self.env);
        command
    }
}

/// So that the soak and the benchmarks measure the sidecar as the image runs it.
fn image_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = include_str!("../../../../Dockerfile").lines();
    lines.filter_map(|line| line.strip_prefix("ENV ")?.split_once('='))
}

/// Its process.
impl Sidecar {
    /// Starts a process, and waits until it listens.
    #[track_caller]
    pub fn start(&self) {
        let process = self.spawn();
        wait(&format!("{} listens", self.id), || {
            assert!(
                process.is_running(),
                "{} exited: {:?}",
                self.id,
                process.finish()
            );
            self.adopt_logged_addresses(&process);
            lock(&self.listeners)
                .iter()
                .all(|listener| TcpStream::connect(listener.address()).is_ok())
        });
        *lock(&self.polling) = self.witness.keep_asking(self.probes());
    }

    /// Starts a process, and neither waits for it nor polls it.
    #[track_caller]
    pub fn spawn(&self) -> Arc<Process> {
        assert!(!self.is_running(), "{} is already running", self.id);
        lock(&self.listeners)
            .iter()
            .for_each(Client::forget_connections);
        let process = Arc::new(Process::spawn_with_reader(
            &self.id,
            self.command().args(&self.args),
            &self.journal,
            self.witness.log_reader(),
        ));
        lock(&self.runs).push(process.clone());
        process
    }

    /// Arguments may have moved the listeners, and then only the log tells where to.
    fn adopt_logged_addresses(&self, process: &Process) {
        let mut log = process.stderr_lines().into_iter().map(LogLine::parse);
        let Some(line) = log.find(|line| line.message == "listening") else {
            return;
        };
        for (listener, field) in lock(&self.listeners).iter_mut().zip(["api", "probes"]) {
            let first = line.fields[field]
                .as_str()
                .and_then(|list| list.split(',').next());
            if let Some(address) = first.and_then(|first| first.trim().parse::<SocketAddr>().ok()) {
                *listener = Client::new(address);
            }
        }
    }

    /// The latest process.
    #[track_caller]
    pub fn process(&self) -> Arc<Process> {
        lock(&self.runs)
            .last()
            .expect("this sidecar was never started")
            .clone()
    }

    pub fn is_running(&self) -> bool {
        lock(&self.runs)
            .last()
            .is_some_and(|process| process.is_running())
    }

    pub fn signal(&self, signal: Signal) {
        self.process().signal(signal);
    }

    /// Sends SIGTERM, and gives the exit code.
    #[track_caller]
    pub fn terminate(&self) -> Option<i32> {
        self.signal(Signal::TERM);
        self.wait_for_exit()
    }

    /// Gives the exit code once the log is complete: `None` if a signal ended it.
    #[track_caller]
    pub fn wait_for_exit(&self) -> Option<i32> {
        self.process().finish().code
    }

    pub fn kill(&self) {
        self.process().kill();
    }

    /// SIGKILL, then a new process in the same pod.
    #[track_caller]
    pub fn restart(&self) {
        self.kill();
        self.start();
    }

    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }
}

/// Its listeners.
impl Sidecar {
    /// `--listen`.
    pub fn api(&self) -> Client {
        lock(&self.listeners)[0].clone()
    }

    /// `--probe-listen`.
    pub fn probes(&self) -> Client {
        lock(&self.listeners)[1].clone()
    }

    /// The status code that the kubelet would get.
    #[track_caller]
    pub fn probe(&self, path: &str) -> u16 {
        self.probes().get(path).status
    }

    #[track_caller]
    pub fn status(&self) -> Status {
        match self.try_status() {
            Ok(status) => status,
            Err(error) => panic!("GET /leader on {}: {error}", self.id),
        }
    }

    pub fn try_status(&self) -> Result<Status, BoxError> {
        Ok(self.ask("/leader")?.remove(0))
    }

    /// Of each of its Leases.
    #[track_caller]
    pub fn statuses(&self) -> Vec<Status> {
        self.ask("/leases").expect("GET /leases")
    }

    fn ask(&self, route: &str) -> Result<Vec<Status>, BoxError> {
        let api = self.api();
        let answer = self.witness.ask(&api, route);
        RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, answer).await? })
    }

    #[track_caller]
    pub fn leads(&self) -> bool {
        self.status().is_leader
    }

    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        let answer = self.probes().get("/metrics");
        assert_eq!(answer.status, 200, "{answer:?}");
        Metrics { text: answer.body }
    }

    /// Waits for a status that passes `test`. `what` completes "waited until ID …".
    #[track_caller]
    pub fn wait_until(&self, what: &str, test: impl Fn(&Status) -> bool) -> Status {
        let mut last = String::new();
        wait_for(&format!("{} {what}", self.id), || {
            let status = self.status();
            let summary = format!(
                "** answers {} {:?} {}",
                status.state, status.name, status.json["trouble"]
            );
            if summary != last {
                self.journal.note(&self.id, &summary);
                last = summary;
            }
            test(&status).then_some(status)
        })
    }

    /// Gives the fencing token.
    #[track_caller]
    pub fn wait_to_lead(&self) -> u64 {
        let status = self.wait_until("leads", |status| status.is_leader);
        status.fencing_token.expect("a leader has a token")
    }

    #[track_caller]
    pub fn wait_to_follow(&self, name: &str) -> Status {
        self.wait_until(&format!("follows {name}"), |status| {
            status.state == "follower" && status.name == name
        })
    }

    #[track_caller]
    pub fn wait_for_state(&self, state: &str) -> Status {
        self.wait_until(&format!("is {state}"), |status| status.state == state)
    }

    #[track_caller]
    pub fn wait_for_trouble(&self, cause: &str) -> Status {
        self.wait_until(&format!("reports {cause}"), |status| {
            status.cause() == Some(cause)
        })
    }
}

/// Its log.
impl Sidecar {
    pub fn log(&self) -> Vec<LogLine> {
        let runs = lock(&self.runs);
        runs.iter()
            .flat_map(|run| run.stderr_lines())
            .map(LogLine::parse)
            .collect()
    }

    /// The lines with this message.
    pub fn logged(&self, message: &str) -> Vec<LogLine> {
        self.log()
            .into_iter()
            .filter(|line| line.message == message)
            .collect()
    }

    /// The latest line with this message, once there is one.
    #[track_caller]
    pub fn wait_for_log(&self, message: &str) -> LogLine {
        wait_for(&format!("{} logs {message:?}", self.id), || {
            self.logged(message).pop()
        })
    }

    /// The lines above info.
    pub fn complaints(&self) -> Vec<LogLine> {
        self.log()
            .into_iter()
            .filter(LogLine::is_above_info)
            .collect()
    }

    #[track_caller]
    pub fn assert_quiet(&self) {
        let complaints = self.complaints();
        assert!(
            complaints.is_empty(),
            "{} logged above info: {complaints:#?}",
            self.id
        );
    }
}
