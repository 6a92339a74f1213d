//! Descendants that have left the command's process group, as `timeout` and daemons do. On Linux
//! they stay below `exec`, which adopts orphans.

use rustix::process::Pid;

struct Process {
    pid: i32,
    parent: i32,
    group: i32,
}

/// The living descendants of `root` outside `group`. Empty where there is no `/proc`.
pub fn find(root: Pid, group: Pid, watchdog: Option<Pid>) -> Vec<Pid> {
    // The ids in another PID namespace's /proc are not ours to use.
    let ours = std::process::id().to_string();
    if !std::fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == &*ours) {
        return Vec::new();
    }
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let stats = entries.filter_map(|entry| std::fs::read(entry.path().join("stat")).ok());
    let mut others: Vec<_> = stats
        .filter_map(|stat| parse(&String::from_utf8_lossy(&stat)))
        .collect();
    let (mut parents, mut strays) = (vec![root.as_raw_pid()], Vec::new());
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |process| process.parent == parent) {
            parents.push(child.pid);
            let pid = Pid::from_raw(child.pid);
            strays.extend(pid.filter(|_| child.group != group.as_raw_pid() && pid != watchdog));
        }
    }
    strays
}

/// `pid (name) state parent group …`, where the name can hold anything. `None` for a zombie.
fn parse(stat: &str) -> Option<Process> {
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    Some(Process {
        pid: stat.split(' ').next()?.parse().ok()?,
        parent: fields.next()?.parse().ok()?,
        group: fields.next()?.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_cannot_pose_as_the_other_fields() {
        let process = super::parse("7 (a) Z 1 1 (b) S 5 6 0").unwrap();
        assert_eq!((process.pid, process.parent, process.group), (7, 5, 6));
    }
}
