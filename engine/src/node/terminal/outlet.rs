//! Where a terminal's output goes.

#![cfg_attr(not(feature = "terminal"), allow(dead_code))]

use std::sync::Arc;

use framewire_protocol::{Message, TerminalOutput};
use tokio::sync::mpsc::UnboundedSender;

use crate::node::uplink::Uplink;

pub(in crate::node) enum Outlet {
    /// The main terminal has messages of its own.
    Relay(Arc<Uplink>),
    /// The task of a further terminal's channel. Its acks bound the queue.
    Channel(Arc<Uplink>, UnboundedSender<TerminalOutput>),
}

impl Outlet {
    /// Bytes a second.
    pub(super) fn rate(&self) -> u64 {
        let (Self::Relay(uplink) | Self::Channel(uplink, _)) = self;
        uplink.rate()
    }

    pub(super) fn send(&self, output: TerminalOutput) {
        match self {
            Self::Relay(uplink) => uplink.send(Message::Terminal { output }),
            Self::Channel(_, task) => _ = task.send(output),
        }
    }
}
