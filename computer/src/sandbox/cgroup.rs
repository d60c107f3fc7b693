//! Limits on a computer's memory and processes, where this process may make cgroups below its own.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::spec::MAX_PROCESSES;

const MOUNT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "framewire-computer-";

/// The folders under which computers get theirs: one in version 2, and in version 1 one for each controller.
pub(super) struct Cgroups(Vec<PathBuf>);

/// Dropping it removes the folders.
pub(super) struct Cgroup(Vec<PathBuf>);

/// A cgroup of version 2 cannot both have processes and limit its children's. So this takes one that the process has to
/// itself, as systemd gives with `Delegate=yes`, and moves the process into a child.
fn take_over(own: &Path) -> io::Result<()> {
    let pid = std::process::id().to_string();
    if fs::read_to_string(own.join("cgroup.procs"))?.trim() != pid {
        return Err(io::ErrorKind::ResourceBusy.into());
    }
    fs::create_dir_all(own.join("supervisor"))?;
    fs::write(own.join("supervisor/cgroup.procs"), pid)?;
    fs::write(own.join("cgroup.subtree_control"), "+memory +pids")
}

impl Cgroups {
    /// Empty where none can be made.
    pub(super) fn find() -> Self {
        let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let own = |controller: &str| {
            let path = memberships
                .lines()
                .find_map(|line| line.split_once(':')?.1.strip_prefix(controller)?.strip_prefix(":/"))?;
            Some(Path::new(MOUNT).join(controller).join(path))
        };
        let parents = match ["memory", "pids"].map(own) {
            [Some(memory), Some(pids)] => vec![memory, pids],
            _ => Vec::from_iter(own("").filter(|own| take_over(own).is_ok())),
        };
        let can_write = |parent: &PathBuf| rustix::fs::access(parent, rustix::fs::Access::WRITE_OK).is_ok();
        Self(if parents.iter().all(can_write) { parents } else { Vec::new() })
    }

    pub(super) fn are_available(&self) -> bool {
        !self.0.is_empty()
    }

    /// One that a killed supervisor has left is used again.
    pub(super) fn confine(&self, key: &str, pid: u32, memory: u64) -> io::Result<Cgroup> {
        let cgroup = Cgroup(self.0.iter().map(|parent| parent.join(format!("{PREFIX}{key}"))).collect());
        for folder in &cgroup.0 {
            fs::create_dir_all(folder)?;
            let limits = [("memory.max", memory), ("memory.limit_in_bytes", memory), ("pids.max", MAX_PROCESSES)];
            for (file, limit) in limits.into_iter().filter(|(file, _)| folder.join(file).exists()) {
                fs::write(folder.join(file), limit.to_string())?;
            }
            fs::write(folder.join("cgroup.procs"), pid.to_string())?;
        }
        Ok(cgroup)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for folder in &self.0 {
            _ = fs::remove_dir(folder);
        }
    }
}
