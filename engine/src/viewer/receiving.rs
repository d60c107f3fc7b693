//! What a viewer makes of each message.

use framewire_transport::{Message, Update};
use tokio::time::Instant;

use super::{
    Viewer, ViewerEvent,
    pane::{Pane, area_of},
};
use crate::{Problem, Size, code};

impl Viewer {
    pub(super) fn on_message(&mut self, message: Message) -> Result<Option<ViewerEvent>, Problem> {
        Ok(match message {
            Message::Monitors { monitors, .. } => {
                self.monitors = monitors;
                Some(self.choose()?)
            }
            Message::Problem { problem, .. } => Some(ViewerEvent::Interrupted(problem)),
            Message::Refused { problem } => Some(ViewerEvent::Refused(problem)),
            Message::Outcome { id: 0, problem, .. } => problem.map(ViewerEvent::Refused),
            Message::Outcome { id, problem, is_partial, .. } => {
                Some(match self.transfer.take_if(|transfer| transfer.id == id).zip(problem.clone()) {
                    Some((transfer, problem)) => ViewerEvent::TaskDone {
                        id,
                        outcome: Err(problem),
                        is_partial: is_partial || transfer.has_run(),
                    },
                    None => ViewerEvent::Applied { id, problem, is_partial },
                })
            }
            Message::TaskReply { id, report, data, .. } => self.on_task_reply(id, report, &data)?,
            Message::Token { token } => {
                self.link = self.link.with_token(token);
                None
            }
            Message::Recording { is_on } => Some(ViewerEvent::Recording(is_on)),
            Message::Activity { activity } => Some(ViewerEvent::Activity(activity)),
            Message::Control { state } => {
                self.driving.set_state(state, self.id());
                Some(ViewerEvent::Control)
            }
            Message::Terminal { output } => {
                self.send(Message::TerminalAck { bytes: output.weight() });
                self.reads_terminal.then_some(ViewerEvent::Terminal(output))
            }
            Message::PresetInUse { preset, reason, .. } => {
                let reason = Some(reason).filter(|reason| !reason.code().is_empty());
                preset.parse().ok().map(|preset| ViewerEvent::Preset { preset, reason })
            }
            Message::Update { update } => self.on_update(&update)?,
            Message::FenceReached { monitor, id, exact: true } if id == self.last_fence => self.on_exact(monitor),
            Message::FenceReached { monitor, id, .. } if id == self.last_fence => {
                let reached = self.panes.iter_mut().filter(|pane| pane.monitor.id == monitor && !pane.awaits_keyframe);
                reached.for_each(|pane| pane.is_current = true);
                self.panes.iter().all(|pane| pane.is_current).then_some(ViewerEvent::Current)
            }
            Message::PointerMove { x, y, visible } => {
                self.pointer = visible.then_some((x, y));
                Some(ViewerEvent::Pointer)
            }
            Message::PointerShape { shape } => {
                self.shape = Some(shape);
                Some(ViewerEvent::Pointer)
            }
            _ => None,
        })
    }

    /// In a spread, a monitor that is exact is held still until the others are.
    fn on_exact(&mut self, monitor: u32) -> Option<ViewerEvent> {
        let pane = self.panes.iter_mut().find(|pane| pane.monitor.id == monitor && !pane.awaits_keyframe)?;
        pane.is_exact = self.awaits_exact;
        self.panes.iter().all(|pane| pane.is_exact).then(|| {
            self.awaits_exact = false;
            self.release_panes();
            ViewerEvent::Exact
        })
    }

    fn on_update(&mut self, update: &Update) -> Result<Option<ViewerEvent>, Problem> {
        if !update.is_last_part() || !self.parts.is_empty() {
            // News of a larger monitor may come after its first keyframe, so the limit is that of any monitor.
            if self.parts.len() + update.data.len() > framewire_codec::longest_update(Size::new(u32::MAX, 1)) {
                return Err(Problem::violation("an update is too long"));
            }
            self.parts.extend_from_slice(&update.data);
        }
        if !update.is_last_part() {
            self.acks.part_arrived(update.monitor, Instant::now()).into_iter().for_each(|ack| self.send(ack));
            return Ok(None);
        }
        let parts = std::mem::take(&mut self.parts);
        let data = if parts.is_empty() { &update.data[..] } else { &parts };
        self.acks.arrived(update.monitor, data.len(), Instant::now()).into_iter().for_each(|ack| self.send(ack));
        let held = area_of(&self.panes);
        let is_its = |pane: &&mut Pane| pane.monitor.id == update.monitor && (update.is_key() || !pane.awaits_keyframe);
        let Some(pane) = self.panes.iter_mut().find(is_its).filter(|_| self.monitor.is_some()) else { return Ok(None) };
        pane.awaits_keyframe = false;
        match pane.decode(data, held) {
            Ok(()) => {
                self.backoff.reset();
                if let Some(spread) = &mut self.spread {
                    spread.changed.clear();
                    pane.decoder.changed().iter().filter(|_| !pane.is_exact).for_each(|&rect| spread.paint(pane, rect));
                }
                Ok(Some(ViewerEvent::Picture))
            }
            Err(framewire_codec::Error::Video(codec, cause)) if self.codecs & codec as u32 != 0 => {
                tracing::warn!("giving up {codec:?}: {cause}");
                self.codecs &= !(codec as u32);
                self.watch();
                Ok(None)
            }
            Err(error) => {
                let hint = "Run the same version of framewire at both ends.";
                Err(Problem::new(code::DECODE_FAILED, format!("The picture could not be decoded: {error}."), hint))
            }
        }
    }
}
