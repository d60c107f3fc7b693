//! How a viewer handles each message from the relay.

use framewire_protocol::{Message, Update};
use tokio::time::Instant;

use super::{Viewer, ViewerEvent, monitor_stream::total_area};
use crate::{Problem, Size, code};

impl Viewer {
    pub(super) fn on_message(&mut self, message: Message) -> Result<Option<ViewerEvent>, Problem> {
        Ok(match message {
            Message::Monitors { monitors, .. } => {
                self.monitors = monitors;
                Some(self.select()?)
            }
            Message::Problem { problem, .. } => Some(ViewerEvent::Interrupted(problem)),
            Message::Refused { problem } => Some(ViewerEvent::Refused(problem)),
            Message::Outcome { id: 0, problem, .. } => problem.map(ViewerEvent::Refused),
            Message::Outcome { id, problem, is_partial, .. } => Some(self.on_outcome(id, problem, is_partial)),
            Message::TaskReply { id, report, data, .. } => self.on_task_reply(id, report, &data)?,
            Message::Token { token } => {
                self.link = self.link.with_token(token);
                None
            }
            Message::OwnName { name } => {
                self.own_name = name;
                None
            }
            Message::Capabilities { names } => {
                self.capabilities = names;
                None
            }
            Message::Recording { is_on } => Some(ViewerEvent::Recording(is_on)),
            Message::Activity { activity } => Some(ViewerEvent::Activity(activity)),
            Message::Control { state } => {
                self.control.set_state(state, self.id());
                Some(ViewerEvent::Control)
            }
            Message::Terminal { output } => {
                self.send(Message::TerminalAck { bytes: output.weight() });
                self.reads_terminal.then_some(ViewerEvent::Terminal(output))
            }
            Message::Channels { channels } => self.on_channels(channels),
            Message::ChannelData { message } => self.on_channel_data(message),
            Message::PresetInUse { preset, reason, .. } => {
                let reason = Some(reason).filter(|reason| !reason.code().is_empty());
                preset.parse().ok().map(|preset| ViewerEvent::Preset { preset, reason })
            }
            Message::Update { update } => self.on_update(&update)?,
            Message::FenceReached { monitor, id, exact: true } if id == self.last_fence => self.on_exact(monitor),
            Message::FenceReached { monitor, id, .. } if id == self.last_fence => {
                let reached =
                    self.streams.iter_mut().filter(|stream| stream.monitor.id == monitor && !stream.awaits_keyframe);
                for stream in reached {
                    stream.is_current = true;
                }
                self.streams.iter().all(|stream| stream.is_current).then_some(ViewerEvent::Current)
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

    fn on_outcome(&mut self, id: u32, problem: Option<Problem>, is_partial: bool) -> ViewerEvent {
        let transfer = self.transfer.take_if(|transfer| transfer.id == id);
        match (transfer, problem) {
            (Some(transfer), Some(problem)) => {
                ViewerEvent::TaskDone { id, outcome: Err(problem), is_partial: is_partial || transfer.has_run() }
            }
            (_, problem) => ViewerEvent::Applied { id, problem, is_partial },
        }
    }

    /// In a composite, a monitor that is exact is frozen until the others are exact too.
    fn on_exact(&mut self, monitor: u32) -> Option<ViewerEvent> {
        let stream = self.streams.iter_mut().find(|stream| stream.monitor.id == monitor && !stream.awaits_keyframe)?;
        stream.is_exact = self.awaits_exact;
        if !self.streams.iter().all(|stream| stream.is_exact) {
            return None;
        }
        self.awaits_exact = false;
        self.unfreeze_streams();
        Some(ViewerEvent::Exact)
    }

    fn on_update(&mut self, update: &Update) -> Result<Option<ViewerEvent>, Problem> {
        if update.is_discard() {
            self.parts = Vec::new();
            return Ok(None);
        }
        if !update.is_last_part() || !self.parts.is_empty() {
            // A larger monitor may be announced after its first keyframe, so the limit is that of the largest possible
            // monitor.
            if self.parts.len() + update.data.len() > framewire_codec::max_update_length(Size::new(u32::MAX, 1)) {
                return Err(Problem::violation("an update is too long"));
            }
            self.parts.extend_from_slice(&update.data);
        }
        if !update.is_last_part() {
            if let Some(ack) = self.acks.part_arrived(update.monitor, Instant::now()) {
                self.send(ack);
            }
            return Ok(None);
        }
        let parts = std::mem::take(&mut self.parts);
        let data = if parts.is_empty() { &update.data[..] } else { &parts };
        if let Some(ack) = self.acks.arrived(update.monitor, data.len(), Instant::now()) {
            self.send(ack);
        }
        if self.monitor.is_none() {
            return Ok(None);
        }
        let area_in_use = total_area(&self.streams);
        let Some(stream) = self.streams.iter_mut().find(|stream| stream.accepts(update)) else { return Ok(None) };
        stream.awaits_keyframe = false;
        match stream.decode(data, area_in_use) {
            Ok(()) => {
                self.backoff.reset();
                if let Some(composite) = &mut self.composite {
                    composite.changed.clear();
                    if !stream.is_exact {
                        for &rect in stream.decoder.changed() {
                            composite.paint(stream, rect);
                        }
                    }
                }
                if self.codecs.expire(Instant::now()) {
                    self.watch();
                }
                Ok(Some(ViewerEvent::Picture))
            }
            Err(framewire_codec::Error::Video(codec, cause)) if self.codecs.allowed() & codec as u32 != 0 => {
                tracing::warn!("giving up {codec:?} for now: {cause}");
                self.codecs.ban(codec, Instant::now());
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
