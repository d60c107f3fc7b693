//! An agent's request for a person's help. It outlasts the call that made it, since hosts cancel long calls.

use framewire_engine::{
    ControlEnd, Role, Viewer, ViewerEvent,
    builtin::{self, HelpMessage, HelpRequest},
};

/// The output of [`Computer::ask_human`](crate::Computer::ask_human).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HelpOutcome {
    /// The person with this name took control, and gave it back.
    Helped(String),
    /// The person with this name declined.
    Declined(String),
    /// The time ran out. The request is still shown.
    Waiting,
}

struct Request {
    text: String,
    /// The person who has had control since it was made.
    helper: Option<String>,
    outcome: HelpOutcome,
}

#[derive(Default)]
pub(crate) struct Help {
    request: Option<Request>,
    /// That of the latest request.
    number: u32,
}

impl Help {
    /// Does nothing if this is being asked already.
    pub(crate) fn ask(&mut self, text: &str, viewer: &mut Viewer) {
        if self.request.as_ref().is_none_or(|request| request.text != text) {
            self.number = self.number.wrapping_add(1);
            self.request = Some(Request { text: text.into(), helper: None, outcome: HelpOutcome::Waiting });
            viewer.subscribe(builtin::HELP);
            self.handle_event(&ViewerEvent::Channels, viewer);
            self.handle_event(&ViewerEvent::Control, viewer);
        }
    }

    /// Ends the request if it has an outcome. `None` if there is no request with this text.
    pub(crate) fn take_outcome(&mut self, text: &str) -> Option<HelpOutcome> {
        let outcome = self.request.as_ref().filter(|request| request.text == text)?.outcome.clone();
        self.request.take_if(|_| outcome != HelpOutcome::Waiting);
        Some(outcome)
    }

    pub(crate) fn withdraw(&mut self, viewer: &mut Viewer) {
        if self.request.take().is_some() {
            hide(viewer);
        }
    }

    pub(super) fn handle_event(&mut self, event: &ViewerEvent, viewer: &mut Viewer) {
        let Some(request) = self.request.as_mut().filter(|request| request.outcome == HelpOutcome::Waiting) else {
            return;
        };
        match event {
            // After a reconnection, the node has forgotten it.
            ViewerEvent::Channels => {
                send(viewer, &HelpMessage::Ask { number: self.number, text: request.text.clone() })
            }
            ViewerEvent::Control => {
                let control = viewer.control();
                let is_given_back = |reason| [ControlEnd::GivenBack, ControlEnd::HandedOver].contains(&reason);
                if let Some(person) = control.holder.as_ref().filter(|holder| holder.role == Role::Controller) {
                    request.helper = Some(person.name.clone());
                } else if let Some(helper) = request.helper.take()
                    && control.last_release.as_ref().is_some_and(|release| is_given_back(release.reason))
                {
                    request.outcome = HelpOutcome::Helped(helper);
                }
            }
            ViewerEvent::ChannelMessage(message) if message.channel == builtin::HELP => {
                if let Some(Some(HelpRequest { number, by, declined_by: Some(person), .. })) =
                    builtin::decode(message.data.clone())
                    && (number, Some(by.id)) == (self.number, viewer.id())
                {
                    request.outcome = HelpOutcome::Declined(person.name);
                }
            }
            _ => {}
        }
        if request.outcome != HelpOutcome::Waiting {
            hide(viewer);
        }
    }
}

fn hide(viewer: &mut Viewer) {
    send(viewer, &HelpMessage::Withdraw {});
    viewer.unsubscribe(builtin::HELP);
}

/// Without a connection, the node has no request to change.
fn send(viewer: &mut Viewer, message: &HelpMessage) {
    _ = viewer.send_message(builtin::HELP, builtin::encode(message));
}
