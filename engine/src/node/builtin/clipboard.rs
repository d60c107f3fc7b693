//! Exchanges clipboard entries with the holder of control.

use std::sync::Arc;

use bytes::Bytes;
use framewire_capture::{
    self as capture,
    input::{ClipboardEntry, CopyListener},
};
use framewire_protocol::builtin::{self, ClipboardExchange, ClipboardMessage, MAX_CLIPBOARD_LENGTH};
use tokio::sync::watch;

use crate::{
    ChannelEvent, NodeChannel, Problem, code,
    node::control::{ControlHandle, Hold, Job},
};

type Copied = Option<Result<ClipboardEntry, capture::Error>>;

/// All that belongs to one turn of control, and is dropped with it.
struct Turn {
    hold: Hold,
    exchange: ClipboardExchange,
    /// The latest copy on the desktop.
    copies: watch::Sender<Copied>,
    copied: watch::Receiver<Copied>,
}

impl Turn {
    fn new(hold: Hold) -> Self {
        let (copies, copied) = watch::channel(None);
        Self { hold, exchange: ClipboardExchange::default(), copies, copied }
    }
}

/// For the audit, which never has the content.
fn describe(ClipboardEntry { text, html, png }: &ClipboardEntry) -> String {
    let formats = [("text", text.len()), ("HTML", html.len()), ("PNG", png.len())];
    let present = formats.into_iter().filter(|&(_, length)| length > 0);
    present.map(|(name, length)| format!("{length} bytes of {name}")).collect::<Vec<_>>().join(", ")
}

pub(super) async fn run(channel: NodeChannel, mut control: ControlHandle) {
    let mut turn = None::<Turn>;
    loop {
        // A send fails only if the holder has left, and the turn is about to end.
        tokio::select! {
            biased;
            Ok(()) = control.hold.changed() => turn = control.hold.borrow().clone().map(Turn::new),
            event = channel.next_event() => match (event, &mut turn) {
                (Ok(ChannelEvent::Message { from, data }), Some(turn)) if turn.hold.holder == from => {
                    _ = on_message(data, turn, &channel, &control).await;
                }
                (Ok(_), _) => {}
                (Err(_), _) => return,
            },
            Some(turn) = async { let turn = turn.as_mut()?; turn.copied.changed().await.ok().map(|()| turn) } => {
                _ = on_copy(turn, &channel).await;
            }
        }
        while let Some(turn) = &mut turn
            && let Some(message) = turn.exchange.next_outgoing()
        {
            _ = channel.send_to(&turn.hold.holder, builtin::encode(&message)).await;
        }
    }
}

async fn on_copy(turn: &mut Turn, channel: &NodeChannel) -> Result<(), Problem> {
    let copied = turn.copied.borrow().clone();
    match copied {
        Some(Ok(entry)) => {
            // An empty entry only tells the holder that the desktop's clipboard is now the newer one.
            if !entry.is_empty() {
                channel.audit(&turn.hold.holder, "copy", &describe(&entry))?;
            }
            turn.exchange.send([entry.text.into(), entry.html.into(), entry.png.into()]);
            Ok(())
        }
        Some(Err(error)) => {
            let problem = Problem::new(code::NOT_ALLOWED, error.message, error.hint);
            channel.send_to(&turn.hold.holder, builtin::encode(&ClipboardMessage::Withheld { problem })).await
        }
        None => Ok(()),
    }
}

async fn on_message(
    data: Bytes,
    turn: &mut Turn,
    channel: &NodeChannel,
    control: &ControlHandle,
) -> Result<(), Problem> {
    let (Some(message), Some(jobs)) = (builtin::decode(data), &control.jobs) else { return Ok(()) };
    turn.exchange.receive(&message);
    let answer = match message {
        ClipboardMessage::Follow {} => {
            let copies = turn.copies.clone();
            let report = Arc::new(move |copy| _ = copies.send(Some(copy)));
            let listener = CopyListener { max_length: MAX_CLIPBOARD_LENGTH, report };
            let Err(problem) = jobs.run(turn.hold.turn, Job::FollowClipboard(listener)).await else { return Ok(()) };
            ClipboardMessage::Withheld { problem }
        }
        ClipboardMessage::Part { .. } => ClipboardMessage::Received {},
        ClipboardMessage::End { .. } => {
            let pasted = async {
                let entry = to_entry(turn.exchange.take_incoming())?;
                channel.audit(&turn.hold.holder, "paste", &describe(&entry))?;
                jobs.run(turn.hold.turn, Job::Paste(entry)).await
            };
            ClipboardMessage::Pasted { problem: pasted.await.err() }
        }
        _ => return Ok(()),
    };
    channel.send_to(&turn.hold.holder, builtin::encode(&answer)).await
}

fn to_entry(formats: Option<[Vec<u8>; 3]>) -> Result<ClipboardEntry, Problem> {
    let Some([text, html, png]) = formats else {
        let hint = format!("Paste it again, or upload it as a file if it is over {} MiB.", MAX_CLIPBOARD_LENGTH >> 20);
        return Err(Problem::invalid("The clipboard's entry did not arrive whole.", hint));
    };
    let [text, html] = [text, html].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(ClipboardEntry { text, html, png })
}
