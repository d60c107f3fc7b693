//! The node's side of declared channels. This module routes the relay's messages to each channel's queues.

mod handle;
mod state;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use framewire_protocol::{ChannelData, Message, capability};
use framewire_transport::Sender;

use self::state::{ChannelState, Status};
pub use self::{handle::NodeChannel, state::ChannelEvent};
use super::roster::Roster;
use crate::{Channel, Direction, Participant, Problem, Role, code};

/// All channels of a node. Dropping the set closes their handles.
pub(super) struct ChannelSet {
    channels: Vec<Arc<ChannelState>>,
    roster: Arc<Roster>,
    /// The current connection, until its relay is known to forward channels or not.
    negotiating: Option<Sender>,
}

impl ChannelSet {
    pub(super) fn new(declarations: &[Channel], roster: Arc<Roster>) -> Result<Self, Problem> {
        Channel::check_list(declarations)?;
        let indexed = declarations.iter().zip(0..);
        let channels = indexed.map(|(channel, index)| Arc::new(ChannelState::new(index, channel.clone()))).collect();
        Ok(Self { channels, roster, negotiating: None })
    }

    pub(super) fn handles(&self) -> Vec<NodeChannel> {
        self.channels.iter().map(|channel| NodeChannel::new(channel.clone(), self.roster.clone())).collect()
    }

    /// Declares the channels, if there are any. An older relay skips the unknown message.
    pub(super) fn connected(&mut self, sender: &Sender) {
        self.connected_with(sender, Vec::new());
    }

    /// Also declares `others` after them, which the caller serves.
    pub(super) fn connected_with(&mut self, sender: &Sender, others: Vec<Channel>) {
        if self.channels.is_empty() {
            return;
        }
        let channels = self.channels.iter().map(|channel| channel.declaration.clone()).chain(others).collect();
        sender.send(Message::Channels { channels });
        self.negotiating = Some(sender.clone());
        self.set_status(&Status::Negotiating);
    }

    pub(super) fn disconnected(&mut self) {
        self.negotiating = None;
        self.set_status(&Status::Disconnected);
    }

    pub(super) fn on_capabilities(&mut self, names: &[String]) {
        let Some(sender) = self.negotiating.take() else { return };
        if names.iter().any(|name| name == capability::CHANNELS) {
            self.set_status(&Status::Connected(sender));
        } else {
            tracing::warn!("the relay is too old to forward channels. Update it");
            self.set_status(&Status::Unsupported);
        }
    }

    /// A relay answers the declaration before the first heartbeat, so one that has sent none by now has none.
    pub(super) fn on_heartbeat(&mut self) {
        self.on_capabilities(&[]);
    }

    pub(super) fn on_ack(&self, index: u32, bytes: u64) {
        if let Some(channel) = self.get(index) {
            channel.acked(bytes);
        }
    }

    pub(super) fn on_subscribe(&self, index: u32, is_on: bool, history: u64) {
        if let Some(channel) = self.get(index) {
            channel.set_subscribed(is_on.then_some(history));
        }
    }

    /// Queues a viewer's message for the embedder, or returns the refusal for its sender. `check_control` is called only
    /// for a channel that needs control: the relay's view of who holds control lags behind the node's.
    pub(super) fn on_data(
        &self,
        message: ChannelData,
        check_control: impl FnOnce(&Channel) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let channel = self
            .get(message.channel)
            .filter(|channel| matches!(channel.declaration.direction, Direction::ToNode | Direction::Both));
        let Some(channel) = channel else {
            let hint = "Send on a channel that the node has declared for that.";
            return Err(Problem::new(code::NOT_ALLOWED, "The node takes no messages on this channel.", hint));
        };
        if channel.declaration.needs_control {
            check_control(&channel.declaration)?;
        }
        let from = self.roster.participant(message.viewer);
        let from = from.unwrap_or_else(|| Participant::new(message.viewer, String::new(), Role::Viewer));
        channel.push_incoming(from, message.data)
    }

    fn get(&self, index: u32) -> Option<&Arc<ChannelState>> {
        self.channels.get(index as usize)
    }

    fn set_status(&self, status: &Status) {
        for channel in &self.channels {
            channel.set_status(status.clone());
        }
    }
}

impl Drop for ChannelSet {
    fn drop(&mut self) {
        self.set_status(&Status::Stopped);
    }
}
