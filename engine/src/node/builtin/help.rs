//! Shows an agent's request for help to those who watch, and passes on a person's refusal.

use std::{sync::Arc, time::Duration};

use framewire_protocol::builtin::{self, HelpMessage, HelpRequest, MAX_HELP_LENGTH};

use crate::{ChannelEvent, NodeChannel, Participant, Role, node::shared::Shared};

/// How often it is checked that the agent who asks is still connected.
const PRESENCE_PERIOD: Duration = Duration::from_secs(1);

pub(super) async fn run(channel: NodeChannel, shared: Arc<Shared>) {
    let mut request = None::<HelpRequest>;
    loop {
        let before = request.clone();
        tokio::select! {
            event = channel.next_event() => match event {
                Ok(ChannelEvent::Message { from, data }) => apply(&mut request, from, builtin::decode(data)),
                Ok(_) => {}
                Err(_) => return,
            },
            () = tokio::time::sleep(PRESENCE_PERIOD), if request.is_some() => {}
        }
        request.take_if(|request| shared.roster.participant(request.by.id).as_ref() != Some(&request.by));
        if request == before {
            continue;
        }
        match &request {
            Some(HelpRequest { declined_by: Some(person), .. }) => {
                shared.journal.actions.push(format!("{} declined to help", person.name), None);
            }
            Some(HelpRequest { text, .. }) => shared.journal.actions.push(format!("Asked for help: {text}"), None),
            None => {}
        }
        _ = channel.send(builtin::encode(&request)).await;
    }
}

fn apply(request: &mut Option<HelpRequest>, from: Participant, message: Option<HelpMessage>) {
    match (message, from.role) {
        (Some(HelpMessage::Ask { number, text }), Role::Agent) => {
            let text = text[..text.floor_char_boundary(MAX_HELP_LENGTH)].into();
            *request = Some(HelpRequest { number, by: from, text, declined_by: None });
        }
        (Some(HelpMessage::Withdraw {}), _) => _ = request.take_if(|request| request.by == from),
        (Some(HelpMessage::Decline { number }), Role::Controller) => {
            if let Some(request) = request.as_mut().filter(|request| request.number == number) {
                request.declined_by.get_or_insert(from);
            }
        }
        _ => {}
    }
}
