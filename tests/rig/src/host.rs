//! Test hosts: network namespaces joined to each other and to nothing else. They need no root.

use std::{ffi::OsStr, process::Command, sync::Arc};

use crate::Process;

/// Holds the namespace open, and prints a line once it has been entered.
const HOLD: [&str; 3] = ["sh", "-c", "echo; exec cat"];

#[derive(Clone, Default)]
pub struct Host {
    /// `None` for this machine itself.
    holder: Option<Arc<Process>>,
}

impl Host {
    pub const ADDRESSES: [&str; 2] = ["10.213.0.1", "10.213.0.2"];

    /// Two hosts at [`Self::ADDRESSES`], on one cable.
    pub fn pair() -> [Self; 2] {
        let first = Self::alone();
        let second = first.plug_in("cable", 0);
        [first, second]
    }

    /// A hub at the first of [`Self::ADDRESSES`], and hosts that reach only that. Its cables are `cable-0` and so on.
    pub fn star(count: usize) -> (Self, Vec<Self>) {
        let hub = Self::alone();
        let spokes = (0..count).map(|number| {
            let spoke = hub.plug_in(&format!("cable-{number}"), number);
            spoke.run(&format!("ip route add default via 10.213.{number}.1"));
            spoke
        });
        let spokes = spokes.collect();
        (hub, spokes)
    }

    fn alone() -> Self {
        Self::held_by(Command::new("unshare").args(["--user", "--map-root-user", "--net"]).args(HOLD))
    }

    /// A new host, whose `cable` ends here as `name`.
    fn plug_in(&self, name: &str, subnet: usize) -> Self {
        let other = Self::held_by(self.command("unshare").arg("--net").args(HOLD));
        self.run(&format!("ip link add {name} type veth peer name cable netns {}", other.pid()));
        for (host, cable, end) in [(self, name, 1), (&other, "cable", 2)] {
            host.run("ip link set lo up");
            host.run(&format!("ip link set {cable} addrgenmode none"));
            host.run(&format!("ip address add 10.213.{subnet}.{end}/24 dev {cable}"));
            host.run(&format!("ip link set {cable} up"));
        }
        other
    }

    fn held_by(command: &mut Command) -> Self {
        let holder = Process::start(command);
        holder.line();
        Self { holder: Some(holder.into()) }
    }

    /// Keeps firewall changes away from the machine itself.
    fn assert_is_namespace(&self) {
        assert!(self.holder.is_some(), "a test host, not this machine");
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

    /// Runs a command that must succeed. `line` is split at spaces.
    pub fn run(&self, line: &str) {
        let mut words = line.split(' ');
        let output = self.command(words.next().unwrap()).args(words).output().unwrap();
        assert!(output.status.success(), "{line} on host {}: {}", self.pid(), String::from_utf8_lossy(&output.stderr));
    }

    pub fn block_udp(&self) {
        self.block("meta l4proto udp");
    }

    /// Silently drops the incoming packets that match an nftables expression, as a firewall does.
    pub fn block(&self, packets: &str) {
        self.assert_is_namespace();
        self.run("nft add table inet rig");
        self.run("nft add chain inet rig arriving { type filter hook input priority 0 ; }");
        self.run(&format!("nft add rule inet rig arriving {packets} drop"));
    }

    pub fn unblock(&self) {
        self.assert_is_namespace();
        self.run("nft flush ruleset");
    }

    /// The bytes sent on the host's cable, packet headers included.
    pub fn bytes_sent(&self) -> u64 {
        let table = std::fs::read_to_string(format!("/proc/{}/net/dev", self.pid())).unwrap();
        let counters = table.lines().find_map(|line| line.trim().strip_prefix("cable:")).unwrap();
        counters.split_whitespace().nth(8).unwrap().parse().unwrap()
    }
}
