//! A viewer's side of declared channels.

use bytes::Bytes;
use framewire_protocol::{ChannelData, Claims, Message, Rights};

use super::{Viewer, ViewerEvent};
use crate::{
    Channel, Direction, Priority, Problem,
    channel::{ChannelReader, check_message_length},
    code,
};

impl Viewer {
    /// The node's channels, as of the last [`ViewerEvent::Channels`]. Empty while the node or the relay is not connected,
    /// and with a relay that is too old to forward channels.
    pub fn channels(&self) -> &[Channel] {
        self.channel_reader.channels()
    }

    /// Whether the node has declared a channel of this name, and the link has its scope.
    pub fn offers(&self, channel: &str) -> bool {
        let scope =
            self.channels().iter().find(|declared| declared.name == channel).and_then(|declared| declared.scope);
        scope.is_some_and(|scope| self.rights.is_some_and(|rights| rights.has(scope)))
    }

    /// Starts [`ViewerEvent::ChannelMessage`] for a channel, now or once the node declares it. The subscription survives
    /// reconnections. If the link lacks the channel's scope, [`ViewerEvent::Refused`] says so.
    pub fn subscribe(&mut self, channel: &str) {
        if self.subscriptions.insert(channel.into()) {
            self.send_subscribe(channel, true);
        }
    }

    /// Ends a subscription.
    pub fn unsubscribe(&mut self, channel: &str) {
        if self.subscriptions.remove(channel) {
            self.send_subscribe(channel, false);
        }
    }

    /// Sends up to [`Channel::MAX_MESSAGE_LENGTH`] bytes to the node, on one of [`Viewer::channels`]. No subscription is
    /// needed. If the relay or the node rejects the message, [`ViewerEvent::Refused`] says why.
    pub fn send_message(&mut self, channel: &str, data: impl Into<Bytes>) -> Result<(), Problem> {
        let data = data.into();
        check_message_length(&data)?;
        self.check_connected()?;
        let Some(index) = self.channel_reader.index_of(channel) else {
            let hint = "Wait until it has declared its channels. That needs a current relay.";
            return Err(Problem::invalid(format!("The node has no channel {channel:?}."), hint));
        };
        if !matches!(self.channels()[index as usize].direction, Direction::ToNode | Direction::Both) {
            let message = format!("Only the node sends on the channel {channel:?}.");
            return Err(Problem::new(code::NOT_ALLOWED, message, "Subscribe to it instead."));
        }
        let is_bulk = self.channels()[index as usize].priority == Priority::Bulk;
        let flags = if is_bulk { ChannelData::LOW_PRIORITY } else { 0 };
        self.send(Message::ChannelData { message: ChannelData { channel: index, flags, data, viewer: 0 } });
        Ok(())
    }

    /// A declaration ends all subscriptions at the relay, so they are renewed.
    pub(super) fn on_channels(&mut self, channels: Vec<Channel>) -> Option<ViewerEvent> {
        let has_changed = self.channels() != channels;
        self.rights = Claims::unverified(self.link.token()).as_ref().map(Rights::of);
        self.channel_reader = ChannelReader::new(channels);
        for name in &self.subscriptions {
            self.send_subscribe(name, true);
        }
        has_changed.then_some(ViewerEvent::Channels)
    }

    pub(super) fn on_channel_data(&mut self, data: ChannelData) -> Option<ViewerEvent> {
        if !data.is_datagram() {
            self.send(Message::ChannelAck { channel: data.channel, bytes: data.weight() });
        }
        let message = self.channel_reader.read(data)?;
        // Messages that were in flight may follow an unsubscription.
        self.subscriptions.contains(&message.channel).then_some(ViewerEvent::ChannelMessage(message))
    }

    fn send_subscribe(&self, name: &str, is_on: bool) {
        if let Some(channel) = self.channel_reader.index_of(name) {
            // The relay limits the history.
            self.send(Message::Subscribe { channel, is_on, history: u64::MAX });
        }
    }
}
