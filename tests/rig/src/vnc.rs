//! Real VNC servers, on loopback.

use std::{net::TcpStream, process::Command};

use framewire_codec::Size;

use crate::{Host, Process, XServer, wait_until};

fn await_port(port: u16) {
    wait_until("the VNC server", || TcpStream::connect(("127.0.0.1", port)).is_ok());
}

impl XServer {
    /// TigerVNC's X server. `security` has its flags for authentication.
    pub fn tigervnc(size: Size, port: u16, security: &[&str]) -> Self {
        let fixed = format!("-geometry {size} -depth 24 -interface 127.0.0.1 -rfbport {port} -UseBlacklist=0");
        let arguments: Vec<_> = fixed.split(' ').chain(security.iter().copied()).collect();
        let server = Self::with(&Host::default(), "Xtigervnc", &arguments);
        await_port(port);
        server
    }

    /// Serves this display through x11vnc, without a password.
    pub fn x11vnc(&self, port: u16, arguments: &[&str]) -> Process {
        let mut command: Command = self.command("x11vnc");
        command.args(["-quiet", "-nopw", "-forever", "-shared", "-localhost", "-no6", "-rfbportv6", "-1", "-rfbport"]);
        // Its guesses at scrolls and moved windows are briefly wrong.
        command.arg(port.to_string()).args(["-noscr", "-nowf"]).env("XDG_SESSION_TYPE", "x11");
        let server = Process::start(command.args(arguments));
        while !server.line().starts_with("PORT=") {}
        server
    }
}
