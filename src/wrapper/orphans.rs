//! Descendants that have left the command's process group, as `timeout` and daemons do. On Linux
//! they stay below the wrapper, which adopts orphans. `init` sees to it that nothing else is there.

use procfs_core::FromRead;
use procfs_core::process::Stat;
use rustix::process::Pid;

/// The living descendants of `root` outside `group`. Empty where there is no `/proc`.
pub fn find(root: Pid, group: Pid, watchdog: Option<Pid>) -> Vec<Pid> {
    let mut others = living();
    let (mut parents, mut orphans) = (vec![root.as_raw_pid()], Vec::new());
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |process| process.ppid == parent) {
            parents.push(child.pid);
            let pid = Pid::from_raw(child.pid);
            orphans.extend(pid.filter(|_| child.pgrp != group.as_raw_pid() && pid != watchdog));
        }
    }
    orphans
}

/// They are found even if their parent has ended.
pub fn in_session(leader: Pid) -> Vec<Pid> {
    let members = living()
        .into_iter()
        .filter(|it| it.session == leader.as_raw_pid());
    members.filter_map(|it| Pid::from_raw(it.pid)).collect()
}

fn living() -> Vec<Stat> {
    // The ids in another PID namespace's /proc are not ours to use.
    let ours = std::process::id().to_string();
    if !std::fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == &*ours) {
        return Vec::new();
    }
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let stats = entries.filter_map(|entry| Stat::from_file(entry.path().join("stat")).ok());
    // A process whose first thread has ended looks like a zombie while the others run.
    let is_alive = |stat: &Stat| stat.state != 'Z' || stat.num_threads > 1;
    stats.filter(is_alive).collect()
}
