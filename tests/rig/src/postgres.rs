//! A Postgres server on loopback, in a folder of its own.

use std::{
    fs,
    net::TcpListener,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::PathBuf,
    process::Command,
};

use tempfile::TempDir;

use crate::{Process, is_running, wait_until};

/// Postgres does not run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    /// As `HOST:PORT`.
    pub address: String,
    process: Process,
    folder: TempDir,
}

/// Debian keeps the programs off the PATH.
fn program(name: &str, folder: &TempDir) -> Command {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists()).max();
    let mut command = Command::new(path.map_or(PathBuf::from(name), |bin| bin.join(name)));
    if folder.path().metadata().unwrap().uid() == NOBODY {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder);
    command
}

fn launch(folder: &TempDir, address: &str) -> Process {
    let mut command = program("postgres", folder);
    command.args(["-D", "data", "-h", "127.0.0.1", "-p", address.rsplit(':').next().unwrap(), "-k", ""]);
    // Only processes are killed here, never the machine.
    command.args(["-c", "fsync=off", "-c", "shared_buffers=16MB", "-c", "dynamic_shared_memory_type=mmap"]);
    let process = Process::start(command.args(["-c", "log_min_messages=panic"]));
    let url = Postgres::url_at(address, "postgres");
    wait_until("Postgres", || program("pg_isready", folder).args(["-q", "-d", &url]).status().unwrap().success());
    process
}

impl Postgres {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        if folder.path().metadata().unwrap().uid() == 0 {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let flags = ["-D", "data", "-U", "framewire", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
        let output = program("initdb", &folder).args(flags).output().expect("initdb, from the package postgresql");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        Self { process: launch(&folder, &address), address, folder }
    }

    pub fn url_at(address: &str, database: &str) -> String {
        format!("postgres://framewire@{address}/{database}")
    }

    /// Of the database that is there from the start.
    pub fn url(&self) -> String {
        Self::url_at(&self.address, "postgres")
    }

    /// Returns the rows, a line each.
    pub fn query(&self, statement: &str) -> String {
        let output =
            program("psql", &self.folder).args(["-XAtq", "-d", &self.url(), "-c", statement]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// Returns its URL.
    pub fn create_database(&self, name: &str) -> String {
        self.query(&format!("CREATE DATABASE {name}"));
        Self::url_at(&self.address, name)
    }

    pub fn kill(&mut self) {
        let backends = self.process.descendants();
        self.process.kill();
        wait_until("the backends to notice", || !backends.iter().any(|&backend| is_running(backend)));
    }

    pub fn restart(&mut self) {
        self.process = launch(&self.folder, &self.address);
    }
}

impl Drop for Postgres {
    /// A server that is killed leaves its shared memory behind.
    fn drop(&mut self) {
        if !self.process.has_ended() {
            self.process.interrupt();
        }
    }
}
