//! One lane on the node: its encoder, its pace and its fences.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use framewire_codec::{Encoder, Error, OneThread, Quality, Rect, Shrinker, Size, Summary, Tools, View, Workers};
use framewire_transport::{Message, Preset, Update};

use super::{
    NodeEvent, Shared,
    pacer::{Credit, Pacer},
    uplink::Uplink,
};
use crate::video::LaneVideo;

/// How long a fence waits for the screen to rest before one moment is made exact regardless.
const FENCE_PATIENCE: Duration = Duration::from_millis(600);

/// What all the lanes of a monitor have in common.
#[derive(Clone)]
pub(super) struct Site {
    pub(super) monitor: u32,
    pub(super) shared: Arc<Shared>,
    pub(super) uplink: Arc<Uplink>,
    /// Times are counted from here.
    pub(super) start: Instant,
}

/// Fences are answered in order, and an answer covers the earlier ones, so only the latest of each stage is kept.
#[derive(Default)]
struct Fences {
    awaiting_current: Option<u32>,
    /// With the time to stop waiting for rest.
    awaiting_exact: Option<(u32, Duration)>,
}

pub(super) struct Lane {
    pub(super) id: u32,
    site: Site,
    preset: Preset,
    /// `None` until there is a picture.
    encoder: Option<Encoder>,
    shrinker: Option<Shrinker>,
    is_exact_at_rest: bool,
    video: LaneVideo,
    pacer: Pacer,
    fences: Fences,
    damaged_at: Option<Duration>,
    /// Or when it was opened.
    sent_at: Instant,
    /// Its viewers have not had a finished picture since their keyframe.
    is_settling: bool,
    /// The encoder that the viewers were last told of.
    announced: Option<String>,
    buffer: Vec<u8>,
}

impl Lane {
    pub(super) fn new(id: u32, preset: Preset, codecs: u32, site: Site) -> Self {
        Self {
            id,
            encoder: None,
            shrinker: None,
            is_exact_at_rest: false,
            video: LaneVideo::new(site.shared.encoders.clone(), codecs, preset.fps),
            pacer: Pacer::new(&preset),
            fences: Fences::default(),
            damaged_at: None,
            sent_at: Instant::now(),
            is_settling: false,
            announced: None,
            buffer: Vec::new(),
            site,
            preset,
        }
    }

    /// The next update is a keyframe of a monitor of this size.
    pub(super) fn restart(&mut self, size: Size) -> Result<(), Error> {
        self.is_exact_at_rest = self.preset.is_exact(size.width);
        self.shrinker = Shrinker::new(size, self.preset.widest)?;
        self.encoder = Some(Encoder::new(self.shrinker.as_ref().map_or(size, |shrinker| shrinker.picture().size()))?);
        Ok(())
    }

    pub(super) fn grant(&mut self, credit: Credit) {
        self.pacer.grant(credit);
    }

    pub(super) fn fence(&mut self, id: u32) {
        self.fences.awaiting_current = Some(id);
    }

    /// `since` is when the first of it was known.
    pub(super) fn damage(&mut self, damage: &[Rect], since: Duration) {
        self.damaged_at = self.damaged_at.or((!damage.is_empty()).then_some(since));
        match (&mut self.shrinker, &mut self.encoder) {
            (Some(shrinker), _) => damage.iter().for_each(|&rect| shrinker.damage(rect)),
            (None, Some(encoder)) => damage.iter().for_each(|&rect| encoder.damage(rect)),
            (None, None) => {}
        }
    }

    /// Whether it needs a look at the screen even without new damage.
    pub(super) fn is_behind(&self) -> bool {
        self.fences.awaiting_current.is_some()
            || self.encoder.as_ref().is_some_and(Encoder::has_damage)
            || self.shrinker.as_ref().is_some_and(Shrinker::has_damage)
    }

    /// Whether its frames are of the monitor's own size, and past the first.
    pub(super) fn is_in_full_flow(&self) -> bool {
        self.shrinker.is_none() && self.pacer.has_sent()
    }

    /// When it may next encode a change; `None` until there is more room.
    pub(super) fn frame_at(&self) -> Option<Duration> {
        self.pacer.frame_at().filter(|_| self.site.uplink.has_room(self.sent_at))
    }

    /// When it may next refine. The inner `None` is work that waits for room.
    pub(super) fn refine_at(&self) -> Option<Option<Duration>> {
        let due = self.encoder.as_ref()?.refine_at()?;
        let forced = self.fences.awaiting_exact.and_then(|(_, deadline)| self.pacer.frame_at().map(|_| deadline));
        let at = self.pacer.slice_at().map(|spare| spare.max(due)).into_iter().chain(forced).min();
        Some(at.filter(|_| self.site.uplink.has_room(self.sent_at)))
    }

    /// Sends what has changed on a screen that was captured at some time, or without one, refines. The pool of threads
    /// is for the monitor's leading lane alone.
    pub(super) fn work(&mut self, screen: Option<(View<'_>, Duration)>, is_leading: bool) -> Result<(), Error> {
        let shared = self.site.shared.clone();
        let workers: &dyn Workers = if is_leading { &shared.pool } else { &OneThread };
        self.pacer.narrow_to(self.site.uplink.rate());
        let Some((screen, captured)) = screen else { return self.refine(workers) };
        let mut shrinker = self.shrinker.take();
        if let Some((shrinker, encoder)) = shrinker.as_mut().zip(self.encoder.as_mut()) {
            shrinker.shrink(screen, |rect| encoder.damage(rect));
        }
        let outcome = self.send_changes(shrinker.as_ref().map_or(screen, Shrinker::picture), captured, workers);
        self.shrinker = shrinker;
        // Most other lanes end before they would use the memory.
        self.encoder.iter_mut().filter(|_| is_leading).for_each(Encoder::prepare);
        outcome
    }

    fn send_changes(&mut self, picture: View<'_>, captured: Duration, workers: &dyn Workers) -> Result<(), Error> {
        let Some(encoder) = &mut self.encoder else { return Ok(()) };
        let waited = self.damaged_at.take().map_or(Duration::ZERO, |since| captured.saturating_sub(since));
        let mut quality = self.pacer.quality(waited);
        if self.pacer.is_keyframe_due(captured) {
            // Those who are watching must not see it.
            (*encoder, quality.budget) = (Encoder::new(picture.size())?, usize::MAX);
        }
        self.pacer.count_frame(captured);
        self.video.steer(self.pacer.rate(), captured);
        // Lossy pixels sent now would be sent again at once.
        let is_forced = self.fences.awaiting_exact.is_some_and(|(_, deadline)| captured >= deadline);
        let (quality, video) = if is_forced { (Quality::EXACT, None) } else { (quality, Some(&mut self.video as _)) };
        let summary =
            encoder.encode(picture, Tools { now: captured, waited, quality, workers, video }, &mut self.buffer)?;
        let now = self.site.start.elapsed();
        self.send(summary, 0, now - captured, now);
        if let Some(id) = self.fences.awaiting_current.take() {
            self.site.uplink.send(Message::LaneFenceReached { lane: self.id, id, exact: false });
            let deadline = self.fences.awaiting_exact.map_or(now + FENCE_PATIENCE, |(_, deadline)| deadline);
            self.fences.awaiting_exact = Some((id, deadline)).filter(|_| self.is_exact_at_rest);
        }
        self.answer_if_exact();
        if is_forced { self.refine(workers) } else { Ok(()) }
    }

    /// Sends a slice of refinement, or all of it for a fence that has waited long enough.
    fn refine(&mut self, workers: &dyn Workers) -> Result<(), Error> {
        let (Some(encoder), now) = (&mut self.encoder, self.site.start.elapsed()) else { return Ok(()) };
        let (due_by, pixels) = match self.fences.awaiting_exact {
            Some((_, deadline)) if now >= deadline => (Duration::MAX, usize::MAX),
            Some(_) => (Duration::MAX, self.pacer.slice_pixels()),
            None => (now, self.pacer.slice_pixels()),
        };
        let summary =
            encoder.refine(due_by, pixels, self.pacer.quality(Duration::ZERO).at_rest, workers, &mut self.buffer)?;
        self.send(summary, if self.is_settling { Update::REFINES } else { 0 }, Duration::ZERO, now);
        self.answer_if_exact();
        Ok(())
    }

    /// Takes over the viewers of `other`, once it has been brought to the picture that this one has just sent.
    pub(super) fn absorb(&mut self, other: &mut Self, screen: View<'_>, captured: Duration) -> Result<(), Error> {
        // Two shrinkers may have slid their grids differently.
        let picture = self.shrinker.as_ref().map_or(screen, Shrinker::picture);
        if let Some(theirs) = &mut other.encoder
            && self.preset == other.preset
        {
            theirs.damage(picture.size().rect());
            other.send_changes(picture, captured, &OneThread)?;
            if let Some((ours, theirs)) = self.encoder.as_mut().zip(other.encoder.as_ref()) {
                ours.absorb(theirs)?;
                self.is_settling |= other.is_settling;
            }
        }
        tracing::debug!(lane = other.id, into = self.id, "merged");
        self.site.uplink.send(Message::Merged { lane: other.id, into: self.id });
        Ok(())
    }

    /// When the video encoder will have been idle long enough to be released.
    pub(super) fn release_at(&self) -> Option<Duration> {
        self.video.release_at()
    }

    pub(super) fn release_if_idle(&mut self, now: Duration) {
        self.video.release_if_idle(now);
    }

    fn is_at_rest(&self) -> bool {
        self.encoder.as_ref().is_some_and(|encoder| encoder.refine_at().is_none())
    }

    fn answer_if_exact(&mut self) {
        let is_exact = self.is_at_rest();
        if let Some((id, _)) = self.fences.awaiting_exact.take_if(|_| is_exact) {
            self.site.uplink.send(Message::LaneFenceReached { lane: self.id, id, exact: true });
        }
    }

    fn send(&mut self, summary: Option<Summary>, flags: u32, age: Duration, now: Duration) {
        if let Some(problem) = self.video.take_failure() {
            self.site.shared.report(NodeEvent::EncoderFailed(problem));
        }
        let (lane, monitor) = (self.id, self.site.monitor);
        if self.announced.as_deref() != Some(self.video.name()) {
            let encoder = self.announced.insert(self.video.name().into()).clone();
            self.site.uplink.send(Message::LaneInfo { lane, monitor, preset: self.preset.name.clone(), encoder });
        }
        self.is_settling = (self.is_settling || summary.is_some_and(|summary| summary.keyframe)) && !self.is_at_rest();
        let Some(summary) = summary else { return };
        self.sent_at = Instant::now();
        tracing::trace!(lane, bytes = self.buffer.len(), ?age, ?summary, rate = self.pacer.rate(), "update");
        self.pacer.count_update(self.buffer.len(), summary.keyframe, now);
        let (flags, age) = (if summary.keyframe { Update::KEY } else { flags }, (age.as_micros() / 100) as u32);
        // The copy is exactly as large as the update, which the relay may keep for long.
        self.site.uplink.send_update(Update { lane, monitor, flags, age, data: Bytes::copy_from_slice(&self.buffer) });
        self.buffer.clear();
    }
}
