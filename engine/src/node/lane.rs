//! One lane on the node: its encoder, its pace and its fences.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use framewire_codec::{Encoder, Error, Quality, Rect, Size, Summary, Tools, View};
use framewire_transport::{Message, Preset, Sender, Update};

use super::{
    NodeEvent, Shared,
    pacer::{Credit, Pacer},
};
use crate::video::LaneVideo;

/// How long a fence waits for the screen to rest before one moment is made exact regardless.
const FENCE_PATIENCE: Duration = Duration::from_millis(600);

/// Fences are answered in order, and an answer covers the earlier ones, so only the latest of each stage is kept.
#[derive(Default)]
struct Fences {
    awaiting_current: Option<u32>,
    /// With the time to stop waiting for rest.
    awaiting_exact: Option<(u32, Duration)>,
}

pub(super) struct Lane {
    pub(super) id: u32,
    monitor: u32,
    preset: Preset,
    shared: Arc<Shared>,
    out: Sender,
    /// `None` until there is a picture.
    encoder: Option<Encoder>,
    video: LaneVideo,
    pacer: Pacer,
    fences: Fences,
    /// The encoder that the viewers were last told of.
    announced: Option<String>,
    buffer: Vec<u8>,
}

impl Lane {
    pub(super) fn new(id: u32, monitor: u32, preset: Preset, codecs: u32, shared: Arc<Shared>, out: Sender) -> Self {
        let (video, pacer) = (LaneVideo::new(shared.encoders.clone(), codecs), Pacer::new(preset.fps));
        let fences = Fences::default();
        Self {
            id,
            monitor,
            preset,
            shared,
            out,
            encoder: None,
            video,
            pacer,
            fences,
            announced: None,
            buffer: Vec::new(),
        }
    }

    /// The next update is a keyframe of this size.
    pub(super) fn restart(&mut self, size: Size) -> Result<(), Error> {
        self.encoder = Some(Encoder::new(size)?);
        Ok(())
    }

    pub(super) fn grant(&mut self, credit: Credit) {
        self.pacer.grant(credit);
    }

    pub(super) fn fence(&mut self, id: u32) {
        self.fences.awaiting_current = Some(id);
    }

    pub(super) fn damage(&mut self, damage: &[Rect]) {
        self.encoder.iter_mut().for_each(|encoder| damage.iter().for_each(|&rect| encoder.damage(rect)));
    }

    /// Whether it needs a look at the screen even without new damage.
    pub(super) fn is_behind(&self) -> bool {
        self.fences.awaiting_current.is_some() || self.encoder.as_ref().is_some_and(Encoder::has_damage)
    }

    /// When it may next encode a change; `None` until more credit comes.
    pub(super) fn frame_at(&self) -> Option<Duration> {
        self.pacer.frame_at()
    }

    /// When it may next refine. The inner `None` is work that waits for credit.
    pub(super) fn refine_at(&self) -> Option<Option<Duration>> {
        let due = self.encoder.as_ref()?.refine_at()?;
        let forced = self.fences.awaiting_exact.and_then(|(_, deadline)| self.pacer.frame_at().map(|_| deadline));
        Some(self.pacer.slice_at().map(|spare| spare.max(due)).into_iter().chain(forced).min())
    }

    /// Sends what has changed on `screen`, which was captured at `captured`.
    pub(super) fn send_changes(
        &mut self,
        screen: View<'_>,
        captured: Duration,
        clock: impl Fn() -> Duration,
    ) -> Result<(), Error> {
        let Some(encoder) = &mut self.encoder else { return Ok(()) };
        self.pacer.count_frame(captured);
        self.video.steer(self.pacer.rate(), captured);
        // Lossy pixels sent now would be sent again at once.
        let is_forced = self.fences.awaiting_exact.is_some_and(|(_, deadline)| captured >= deadline);
        let (quality, video) =
            if is_forced { (Quality::EXACT, None) } else { (self.pacer.quality(), Some(&mut self.video as _)) };
        let tools = Tools { now: captured, quality, workers: &self.shared.pool, video };
        let summary = encoder.encode(screen, tools, &mut self.buffer)?;
        let now = clock();
        self.send(summary, now - captured, now);
        if let Some(id) = self.fences.awaiting_current.take() {
            self.out.send(Message::LaneFenceReached { lane: self.id, id, exact: false });
            let deadline = self.fences.awaiting_exact.map_or(now + FENCE_PATIENCE, |(_, deadline)| deadline);
            self.fences.awaiting_exact = Some((id, deadline));
        }
        self.answer_if_exact();
        if is_forced { self.refine(now) } else { Ok(()) }
    }

    /// Sends a slice of refinement, or all of it for a fence that has waited long enough.
    pub(super) fn refine(&mut self, now: Duration) -> Result<(), Error> {
        let Some(encoder) = &mut self.encoder else { return Ok(()) };
        let (due_by, pixels) = match self.fences.awaiting_exact {
            Some((_, deadline)) if now >= deadline => (Duration::MAX, usize::MAX),
            Some(_) => (Duration::MAX, self.pacer.slice_pixels()),
            None => (now, self.pacer.slice_pixels()),
        };
        let summary = encoder.refine(due_by, pixels, &self.shared.pool, &mut self.buffer)?;
        self.send(summary, Duration::ZERO, now);
        self.answer_if_exact();
        Ok(())
    }

    /// Takes over the viewers of `other`. Both have just sent the same screen.
    pub(super) fn absorb(&mut self, other: &Self) -> Result<(), Error> {
        if let (Some(ours), Some(theirs)) = (&mut self.encoder, &other.encoder) {
            ours.absorb(theirs)?;
        }
        tracing::debug!(lane = other.id, into = self.id, "merged");
        self.out.send(Message::Merged { lane: other.id, into: self.id });
        Ok(())
    }

    /// When the video encoder will have been idle long enough to be released.
    pub(super) fn release_at(&self) -> Option<Duration> {
        self.video.release_at()
    }

    pub(super) fn release_if_idle(&mut self, now: Duration) {
        self.video.release_if_idle(now);
    }

    fn answer_if_exact(&mut self) {
        let is_exact = self.encoder.as_ref().is_some_and(|encoder| encoder.refine_at().is_none());
        if let Some((id, _)) = self.fences.awaiting_exact.take_if(|_| is_exact) {
            self.out.send(Message::LaneFenceReached { lane: self.id, id, exact: true });
        }
    }

    fn send(&mut self, summary: Option<Summary>, age: Duration, now: Duration) {
        if let Some(problem) = self.video.take_failure() {
            self.shared.report(NodeEvent::EncoderFailed(problem));
        }
        let (lane, monitor) = (self.id, self.monitor);
        if self.announced.as_deref() != Some(self.video.name()) {
            let encoder = self.announced.insert(self.video.name().into()).clone();
            self.out.send(Message::LaneInfo { lane, monitor, preset: self.preset.name.clone(), encoder });
        }
        let Some(summary) = summary else { return };
        tracing::trace!(lane, bytes = self.buffer.len(), ?age, ?summary, rate = self.pacer.rate(), "update");
        self.pacer.count_update(self.buffer.len(), now);
        let (flags, age) = (if summary.keyframe { Update::KEY } else { 0 }, (age.as_micros() / 100) as u32);
        // The copy is exactly as large as the update, which the relay may keep for long.
        let update = Update { lane, monitor, flags, age, data: Bytes::copy_from_slice(&self.buffer) };
        update.into_parts().for_each(|part| self.out.send(part));
        self.buffer.clear();
        self.encoder.iter_mut().for_each(Encoder::prepare);
    }
}
