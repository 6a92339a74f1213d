//! kube-scheduler, for the real client-go elector inside it.

use std::fs;
use std::net::Ipv4Addr;
use std::time::Instant;

use serde_json::json;

use crate::kubeconfig::Kubeconfig;
use crate::rig::{bare_command, unique};
use crate::{Process, Proxy, Request, Rig, Signal, tool, wait_for};

/// Its timings are 15 s, 10 s and 2 s. It releases on SIGTERM, and exits when it loses the lead.
pub struct Scheduler {
    process: Process,
    proxy: Proxy,
    _kubeconfig: Kubeconfig,
}

impl Scheduler {
    pub(crate) fn start(rig: &Rig, lease: &str) -> Self {
        let name = unique("client-go");
        let plane = rig.control_plane();
        let proxy = Proxy::start(
            &name,
            Ipv4Addr::LOCALHOST.into(),
            plane.admin(),
            &rig.journal,
        );
        proxy.journal_only(Request::is_for_lease);
        let kubeconfig = Kubeconfig::new(
            proxy.address(),
            &proxy.ca(),
            &plane.admin_token,
            rig.namespace(),
        );
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            // JSON, so that the proxy can read its writes.
            "clientConnection": {"kubeconfig": kubeconfig.path(), "contentType": "application/json"},
            "leaderElection": {"leaderElect": true, "resourceNamespace": rig.namespace(), "resourceName": lease},
            // It asks for nothing but the Lease until it leads, and no pod is its to schedule.
            "delayCacheUntilActive": true,
            "profiles": [{"schedulerName": name}],
        });
        let config_file = kubeconfig.folder().join("scheduler.json");
        fs::write(&config_file, config.to_string()).expect("write to a temporary folder");
        let mut command = bare_command(&tool("kube-scheduler"), kubeconfig.folder());
        command
            .arg("--secure-port=0")
            .arg("--config")
            .arg(config_file);
        Self {
            process: rig.spawn(&name, &mut command),
            proxy,
            _kubeconfig: kubeconfig,
        }
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    /// SIGTERM just after a renewal: one that is on its way would make the release fail.
    #[track_caller]
    pub fn make_it_release(&self) {
        self.proxy.wait_for_commits(1);
        self.process.signal(Signal::TERM);
    }

    /// It also carries the scheduler's other requests: see [`Request::is_for_lease`].
    pub fn proxy(&self) -> &Proxy {
        &self.proxy
    }

    /// When it said that it had the lead.
    pub fn led_since(&self) -> Option<Instant> {
        let acquired = |line: &str| line.to_lowercase().contains("successfully acquired lease");
        self.process
            .stderr_lines()
            .into_iter()
            .find_map(|(at, line)| acquired(&line).then_some(at))
    }

    /// Gives its `holderIdentity`.
    #[track_caller]
    pub fn wait_to_lead(&self) -> String {
        wait_for("client-go leads", || {
            assert!(self.process.is_running(), "kube-scheduler exited");
            self.led_since()?;
            self.proxy
                .requests()
                .iter()
                .find_map(|request| request.holder().map(str::to_owned))
        })
    }
}
