//! Test hosts: network namespaces joined to each other and to nothing else. They need no root.

use std::{ffi::OsStr, process::Command};

use crate::Process;

/// Holds the namespace open, and says when it has been entered.
const HOLD: [&str; 3] = ["sh", "-c", "echo; exec cat"];

#[derive(Default)]
pub struct Host {
    /// `None` for this machine itself.
    holder: Option<Process>,
}

impl Host {
    pub const ADDRESSES: [&str; 2] = ["10.213.0.1", "10.213.0.2"];

    /// Two hosts at [`Self::ADDRESSES`], on one cable.
    pub fn pair() -> [Self; 2] {
        let first = Self::held_by(Command::new("unshare").args(["--user", "--map-root-user", "--net"]).args(HOLD));
        let second = Self::held_by(first.command("unshare").arg("--net").args(HOLD));
        first.run(&format!("ip link add cable type veth peer name cable netns {}", second.pid()));
        let hosts = [first, second];
        for (host, address) in hosts.iter().zip(Self::ADDRESSES) {
            host.run("ip link set lo up");
            host.run("ip link set cable addrgenmode none");
            host.run(&format!("ip address add {address}/24 dev cable"));
            host.run("ip link set cable up");
        }
        hosts
    }

    fn held_by(command: &mut Command) -> Self {
        let holder = Process::start(command);
        holder.line();
        Self { holder: Some(holder) }
    }

    fn pid(&self) -> u32 {
        self.holder.as_ref().expect("a test host, not this machine").id()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let Some(holder) = &self.holder else { return Command::new(program) };
        let mut command = Command::new("nsenter");
        command.args(["--target", &holder.id().to_string(), "--user", "--net", "--preserve-credentials"]).arg(program);
        // `ip` and `nft` are outside an ordinary user's path.
        command.env("PATH", format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap()));
        command
    }

    /// Its words are split at spaces.
    pub fn run(&self, line: &str) {
        let mut words = line.split(' ');
        let output = self.command(words.next().unwrap()).args(words).output().unwrap();
        assert!(output.status.success(), "{line} on host {}: {}", self.pid(), String::from_utf8_lossy(&output.stderr));
    }

    /// Drops arriving UDP without a word, as a firewall does.
    pub fn block_udp(&self) {
        self.pid();
        self.run("nft add table inet rig");
        self.run("nft add chain inet rig arriving { type filter hook input priority 0 ; }");
        self.run("nft add rule inet rig arriving meta l4proto udp drop");
    }

    /// On its cable, packet headers included.
    pub fn bytes_sent(&self) -> u64 {
        let table = std::fs::read_to_string(format!("/proc/{}/net/dev", self.pid())).unwrap();
        let counters = table.lines().find_map(|line| line.trim().strip_prefix("cable:")).unwrap();
        counters.split_whitespace().nth(8).unwrap().parse().unwrap()
    }
}
