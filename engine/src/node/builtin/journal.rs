//! Sends the node's journal.

use std::{sync::Arc, time::Duration};

use framewire_protocol::builtin;

use crate::{Channel, ChannelEvent, NodeChannel, node::shared::Shared};

/// Between two reports of a command's output.
const OUTPUT_PERIOD: Duration = Duration::from_millis(250);

pub(super) async fn send_lines(channel: NodeChannel, shared: Arc<Shared>) {
    let journal = &shared.journal;
    let lines = if channel.declaration().name == builtin::ACTIONS { &journal.actions } else { &journal.commands };
    loop {
        let line = lines.next().await;
        let mut text = shared.secrets.redact(&line.text);
        text.truncate(text.floor_char_boundary(Channel::MAX_MESSAGE_LENGTH));
        // Without a connection, the recording has a gap anyway.
        if let Some(viewer) = &line.audited_for {
            _ = channel.audit(viewer, "ended", &text);
        }
        _ = channel.send(text).await;
    }
}

pub(super) async fn send_outputs(channel: NodeChannel, shared: Arc<Shared>) {
    let outputs = &shared.journal.outputs;
    let mut has_subscribers = false;
    loop {
        tokio::select! {
            event = channel.next_event() => match event {
                Ok(ChannelEvent::SnapshotRequested { .. }) => {
                    // Those who are already subscribed do not get the snapshot.
                    for output in outputs.take(false).into_iter().filter(|_| has_subscribers) {
                        _ = channel.send(builtin::encode(&output)).await;
                    }
                    has_subscribers = true;
                    _ = channel.send_snapshot(outputs.take(true).iter().map(builtin::encode).collect::<Vec<_>>().concat()).await;
                }
                Ok(ChannelEvent::NoSubscribers) => has_subscribers = false,
                Ok(_) => {}
                Err(_) => return,
            },
            () = outputs.changed.notified(), if has_subscribers => {
                for output in outputs.take(false) {
                    _ = channel.send(builtin::encode(&output)).await;
                }
                tokio::time::sleep(OUTPUT_PERIOD).await;
            }
        }
    }
}
