//! What a session knows of a computer that sleeps and wakes.

use framewire_engine::{
    Viewer, ViewerEvent,
    builtin::{self, ComputerCall, ComputerRequest, ComputerStatus},
    code,
};

#[derive(Default)]
pub(super) struct PowerState {
    pub(super) is_computer: bool,
    /// `None` until it has come on the node's present connection.
    pub(super) status: Option<ComputerStatus>,
    /// Whether the supervisor has been told of a call, and not yet of the last one's end.
    pub(super) has_begun: bool,
    /// Whether it has also answered that the computer is awake.
    pub(super) is_kept_awake: bool,
}

impl PowerState {
    pub(super) fn handle_event(&mut self, event: &ViewerEvent, viewer: &mut Viewer) {
        match event {
            ViewerEvent::Channels => {
                (self.status, self.is_kept_awake) = (None, false);
                if !viewer.channels().is_empty() {
                    self.is_computer = viewer.offers(builtin::COMPUTER);
                    viewer.subscribe(builtin::COMPUTER);
                }
            }
            ViewerEvent::Watching(_) => self.is_computer = viewer.offers(builtin::COMPUTER),
            ViewerEvent::Interrupted(problem) => {
                self.is_computer |= [code::ASLEEP, code::WAKING].contains(&problem.code())
            }
            ViewerEvent::ChannelMessage(message) if message.channel == builtin::COMPUTER => {
                self.status = builtin::decode(message.data.clone());
            }
            _ => {}
        }
    }

    /// Lets the computer become idle.
    pub(super) fn end_use(&mut self, viewer: &mut Viewer) {
        self.is_kept_awake = false;
        if std::mem::take(&mut self.has_begun) {
            // Without a connection, the supervisor has forgotten the call anyway.
            _ = viewer.send_message(
                builtin::COMPUTER_USE,
                builtin::encode(&ComputerRequest { id: 0, call: ComputerCall::End {} }),
            );
        }
    }
}
