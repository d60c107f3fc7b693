//! Exchanges this machine's clipboard with the desktop's, while the window has control.

use std::time::Duration;

use framewire_engine::{
    Bytes, Problem, Viewer,
    builtin::{self, CLIPBOARD, ClipboardExchange, ClipboardMessage, MAX_CLIPBOARD_LENGTH},
};
use tokio::time::Instant;

use super::local_clipboard::LocalClipboard;

/// After a chord that may copy, the node's report of the copy can be under way for this long.
const COPY_REPORT_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Clipboard {
    local: LocalClipboard,
    turn: Option<Turn>,
}

/// All that belongs to one turn of control.
#[derive(Default)]
struct Turn {
    exchange: ClipboardExchange,
    has_desktop_copied: bool,
    is_receiving: bool,
    is_pasting: bool,
    copy_chord_at: Option<Instant>,
}

fn send(viewer: &mut Viewer, message: &ClipboardMessage) {
    // Without a connection, the turn is over.
    _ = viewer.send_message(CLIPBOARD, builtin::encode(message));
}

impl Clipboard {
    /// Call when control or the channels have changed.
    pub(super) fn update(&mut self, viewer: &mut Viewer) {
        if !(viewer.has_control() && viewer.control().allowed.clipboard && viewer.offers(CLIPBOARD)) {
            viewer.unsubscribe(CLIPBOARD);
            self.turn = None;
        } else if self.turn.is_none() {
            viewer.subscribe(CLIPBOARD);
            send(viewer, &ClipboardMessage::Follow {});
            self.turn = Some(Turn::default());
        }
    }

    /// Input must wait meanwhile, or it would overtake the paste.
    pub(super) fn is_pasting(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.is_pasting)
    }

    pub(super) fn abandon_paste(&mut self) {
        if let Some(turn) = &mut self.turn {
            turn.is_pasting = false;
            turn.exchange.abandon_outgoing();
        }
    }

    pub(super) fn on_copy_chord(&mut self) {
        if let Some(turn) = &mut self.turn {
            turn.copy_chord_at = Some(Instant::now());
        }
    }

    /// Returns `false` if the chord is to be sent as it is, so that the desktop pastes its own clipboard.
    pub(super) fn on_paste_chord(&mut self, viewer: &mut Viewer) -> Result<bool, Problem> {
        let Some(turn) = &mut self.turn else { return Ok(false) };
        let is_copying = turn.copy_chord_at.is_some_and(|at| at.elapsed() < COPY_REPORT_TIME);
        if is_copying || turn.is_receiving || self.local.is_storing() {
            return Ok(false);
        }
        let entry = self.local.read()?;
        let length: usize = entry.iter().map(Bytes::len).sum();
        if length == 0 || turn.has_desktop_copied && self.local.held_after_storing(&entry) {
            return Ok(false);
        }
        if length > MAX_CLIPBOARD_LENGTH {
            let message = format!("At most {} MiB are pasted at once.", MAX_CLIPBOARD_LENGTH >> 20);
            return Err(Problem::invalid(message, "Drop it on the window as a file."));
        }
        turn.has_desktop_copied = false;
        turn.is_pasting = true;
        turn.exchange.send(entry);
        turn.flush(viewer);
        Ok(true)
    }

    pub(super) fn on_message(&mut self, data: Bytes, viewer: &mut Viewer) -> Result<(), Problem> {
        let (Some(turn), Some(message)) = (&mut self.turn, builtin::decode(data)) else { return Ok(()) };
        turn.exchange.receive(&message);
        turn.flush(viewer);
        let (entry, outcome) = match message {
            ClipboardMessage::Begin {} => {
                turn.is_receiving = true;
                return Ok(());
            }
            ClipboardMessage::Part { .. } => {
                send(viewer, &ClipboardMessage::Received {});
                return Ok(());
            }
            ClipboardMessage::Pasted { problem } => {
                turn.is_pasting = false;
                return problem.map_or(Ok(()), Err);
            }
            ClipboardMessage::End { .. } => (turn.exchange.take_incoming(), Ok(())),
            ClipboardMessage::Withheld { problem } => (None, Err(problem)),
            _ => return Ok(()),
        };
        turn.is_receiving = false;
        turn.copy_chord_at = None;
        turn.has_desktop_copied = true;
        self.local.store(entry.unwrap_or_default());
        outcome
    }

    /// Ends when this machine's clipboard has taken a copy from the desktop. It is cancel safe.
    pub(super) async fn stored(&mut self) -> Result<(), Problem> {
        self.local.stored().await
    }
}

impl Turn {
    fn flush(&mut self, viewer: &mut Viewer) {
        while let Some(message) = self.exchange.next_outgoing() {
            send(viewer, &message);
        }
    }
}
