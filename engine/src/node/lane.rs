//! One lane on the node: its encoder, its pacing and its fences.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use framewire_codec::{
    Downscaler, EncodeContext, Encoder, Error, OneThread, OptionalOps, Quality, Rect, Size, UpdateStats, View, Workers,
};
use framewire_protocol::{MAX_DEFERRABLE_LENGTH, Message, Preset, Update, codecs};

use super::{
    event::NodeEvent,
    pacer::{Credit, Pacer},
    shared::Shared,
    uplink::Uplink,
};
use crate::video::LaneVideo;

/// How long a fence waits for the screen to rest before one frame is made exact regardless.
const FENCE_REST_TIMEOUT: Duration = Duration::from_millis(600);
/// After this long without a step, a drag has paused, and a downscaled lane draws the window's edge.
const DRAG_PAUSE: Duration = Duration::from_millis(200);

/// What all the lanes of a monitor have in common.
#[derive(Clone)]
pub(super) struct LaneContext {
    pub(super) monitor: u32,
    pub(super) shared: Arc<Shared>,
    pub(super) uplink: Arc<Uplink>,
    /// Times are counted from here.
    pub(super) start: Instant,
}

/// A captured screen.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub(super) screen: View<'a>,
    pub(super) captured_at: Duration,
}

/// Fences are answered in order, and an answer covers the earlier ones, so only the latest of each stage is kept.
#[derive(Default)]
struct Fences {
    awaiting_current: Option<u32>,
    /// The fence's id, and the deadline for the screen to rest.
    awaiting_exact: Option<(u32, Duration)>,
}

pub(super) struct Lane {
    pub(super) id: u32,
    context: LaneContext,
    preset: Preset,
    ops: OptionalOps,
    /// `None` until there is a picture.
    encoder: Option<Encoder>,
    downscaler: Option<Downscaler>,
    /// When the downscaler's stale edge needs a frame.
    pub(super) edge_due_at: Option<Duration>,
    is_exact_at_rest: bool,
    video: LaneVideo,
    pacer: Pacer,
    fences: Fences,
    damaged_at: Option<Duration>,
    /// When the lane last sent an update, or else when it was opened.
    sent_at: Instant,
    /// The lane's viewers have not had a finished picture since their keyframe.
    is_settling: bool,
    /// The encoder that the viewers were last told of.
    announced_encoder: Option<String>,
    buffer: Vec<u8>,
}

impl Lane {
    pub(super) fn new(id: u32, preset: Preset, codecs: u32, context: LaneContext) -> Self {
        Self {
            id,
            ops: OptionalOps { columns: codecs & codecs::COLUMNS != 0, strip: codecs & codecs::STRIP != 0 },
            encoder: None,
            downscaler: None,
            edge_due_at: None,
            is_exact_at_rest: false,
            video: LaneVideo::new(context.shared.encoders.clone(), codecs, preset.fps),
            pacer: Pacer::new(&preset),
            fences: Fences::default(),
            damaged_at: None,
            sent_at: Instant::now(),
            is_settling: false,
            announced_encoder: None,
            buffer: Vec::new(),
            context,
            preset,
        }
    }

    /// Makes the next update a keyframe of a monitor of this size.
    pub(super) fn restart(&mut self, size: Size) -> Result<(), Error> {
        self.is_exact_at_rest = self.preset.is_exact(size.width);
        self.downscaler = Downscaler::new(size, self.preset.widest)?;
        let size = self.downscaler.as_ref().map_or(size, |downscaler| downscaler.picture().size());
        match self.encoder.as_mut().filter(|encoder| encoder.is_for(size, self.ops)) {
            Some(encoder) => encoder.reset()?,
            None => self.encoder = Some(Encoder::new(size, self.ops)?),
        }
        Ok(())
    }

    /// Takes a closed lane's encoder, for `restart` to reuse.
    pub(super) fn take_encoder(&mut self, closed: &mut Self) {
        self.encoder = closed.encoder.take();
    }

    pub(super) fn grant(&mut self, credit: Credit) {
        self.pacer.grant(credit);
    }

    pub(super) fn fence(&mut self, id: u32) {
        self.fences.awaiting_current = Some(id);
    }

    /// `since` is when the earliest of the damage was reported.
    pub(super) fn damage(&mut self, damage: &[Rect], since: Duration) {
        if !damage.is_empty() {
            self.damaged_at.get_or_insert(since);
        }
        if let Some(downscaler) = &mut self.downscaler {
            for &rect in damage {
                downscaler.damage(rect);
            }
        } else if let Some(encoder) = &mut self.encoder {
            for &rect in damage {
                encoder.damage(rect);
            }
        }
    }

    /// Whether the lane needs a frame even without new damage.
    pub(super) fn is_behind(&self) -> bool {
        self.fences.awaiting_current.is_some()
            || self.encoder.as_ref().is_some_and(Encoder::has_damage)
            || self.downscaler.as_ref().is_some_and(Downscaler::has_damage)
            || self.edge_due_at.is_some_and(|at| at <= self.context.start.elapsed())
    }

    /// Whether the lane is not downscaled, and has sent its first update.
    pub(super) fn is_streaming_full_size(&self) -> bool {
        self.downscaler.is_none() && self.pacer.has_sent()
    }

    /// When the lane may next encode a change; `None` until there is more room.
    pub(super) fn frame_at(&self) -> Option<Duration> {
        self.pacer.frame_at().filter(|_| self.context.uplink.has_room(self.sent_at))
    }

    /// When the lane may next refine. `None` if there is nothing to refine, and `Some(None)` until there is more room.
    pub(super) fn refine_at(&self) -> Option<Option<Duration>> {
        let due = self.encoder.as_ref()?.refine_at()?;
        let forced = self.fences.awaiting_exact.and_then(|(_, deadline)| self.pacer.frame_at().map(|_| deadline));
        let at = self.pacer.slice_at().map(|spare| spare.max(due)).into_iter().chain(forced).min();
        Some(at.filter(|_| self.context.uplink.has_room(self.sent_at)))
    }

    /// Sends a frame's changes, or without a frame, refines. Only the monitor's primary lane uses the worker pool.
    pub(super) fn encode(&mut self, frame: Option<Frame<'_>>, is_primary: bool) -> Result<(), Error> {
        let shared = self.context.shared.clone();
        let workers: &dyn Workers = if is_primary { &shared.pool } else { &OneThread };
        self.pacer.set_uplink_rate(self.context.uplink.rate());
        let Some(Frame { screen, captured_at }) = frame else { return self.refine(workers) };
        let mut downscaler = self.downscaler.take();
        if let Some((downscaler, encoder)) = downscaler.as_mut().zip(self.encoder.as_mut()) {
            downscaler.shrink(screen, |rect| encoder.damage(rect));
            if self.fences.awaiting_current.is_some() {
                downscaler.draw_edge(screen, |rect| encoder.damage(rect));
            }
        }
        self.edge_due_at =
            downscaler.as_ref().is_some_and(Downscaler::has_stale_edge).then(|| captured_at + DRAG_PAUSE);
        let result = self.send_changes(downscaler.as_ref().map_or(screen, Downscaler::picture), captured_at, workers);
        self.downscaler = downscaler;
        // Only the primary lane allocates ahead: most others close before they would use the memory.
        if is_primary && let Some(encoder) = &mut self.encoder {
            encoder.prepare();
        }
        result
    }

    fn send_changes(&mut self, picture: View<'_>, captured_at: Duration, workers: &dyn Workers) -> Result<(), Error> {
        let Some(encoder) = &mut self.encoder else { return Ok(()) };
        let waited = self.damaged_at.take().map_or(Duration::ZERO, |since| captured_at.saturating_sub(since));
        let mut quality = self.pacer.quality(waited);
        if self.pacer.is_keyframe_due(captured_at) {
            // A periodic keyframe must not lower the quality for current viewers, so it has no budget.
            encoder.reset()?;
            quality.budget = usize::MAX;
        }
        self.pacer.count_frame(captured_at);
        self.video.set_rate(self.pacer.rate(), captured_at);
        // Lossy pixels sent now would be sent again at once.
        let is_forced = self.fences.awaiting_exact.is_some_and(|(_, deadline)| captured_at >= deadline);
        let quality = if is_forced { Quality::EXACT } else { quality };
        let video = (!is_forced && !self.video.name().is_empty()).then_some(&mut self.video as _);
        let summary = encoder.encode(
            picture,
            EncodeContext { now: captured_at, waited, quality, workers, video },
            &mut self.buffer,
        )?;
        let now = self.context.start.elapsed();
        self.send(summary, 0, now - captured_at, now);
        if let Some(id) = self.fences.awaiting_current.take() {
            self.context.uplink.send(Message::LaneFenceReached { lane: self.id, id, exact: false });
            let deadline = self.fences.awaiting_exact.map_or(now + FENCE_REST_TIMEOUT, |(_, deadline)| deadline);
            self.fences.awaiting_exact = Some((id, deadline)).filter(|_| self.is_exact_at_rest);
        }
        self.answer_if_exact();
        if is_forced { self.refine(workers) } else { Ok(()) }
    }

    /// Sends a slice of refinement, or all of it for a fence that has waited long enough.
    fn refine(&mut self, workers: &dyn Workers) -> Result<(), Error> {
        let Some(encoder) = &mut self.encoder else { return Ok(()) };
        let now = self.context.start.elapsed();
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

    /// Takes over the viewers of `other`, after bringing them to the frame that this lane has just sent.
    pub(super) fn absorb(&mut self, other: &mut Self, frame: Frame<'_>) -> Result<(), Error> {
        let Frame { screen, captured_at } = frame;
        // Both lanes use this lane's downscaled picture, because two shrinkers may have shifted their grids
        // differently.
        let picture = self.downscaler.as_ref().map_or(screen, Downscaler::picture);
        if let Some(other_encoder) = &mut other.encoder
            && self.preset == other.preset
        {
            other_encoder.damage(picture.size().rect());
            other.send_changes(picture, captured_at, &OneThread)?;
            if let Some((encoder, other_encoder)) = self.encoder.as_mut().zip(other.encoder.as_ref()) {
                encoder.absorb(other_encoder)?;
                self.is_settling |= other.is_settling;
            }
        }
        tracing::debug!(lane = other.id, into = self.id, "merged");
        self.context.uplink.send(Message::Merged { lane: other.id, into: self.id });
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
        if self.is_at_rest()
            && let Some((id, _)) = self.fences.awaiting_exact.take()
        {
            self.context.uplink.send(Message::LaneFenceReached { lane: self.id, id, exact: true });
        }
    }

    fn send(&mut self, summary: Option<UpdateStats>, flags: u32, age: Duration, now: Duration) {
        if let Some(problem) = self.video.take_failure() {
            self.context.shared.report(NodeEvent::EncoderFailed(problem));
        }
        let lane = self.id;
        let monitor = self.context.monitor;
        if self.announced_encoder.as_deref() != Some(self.video.name()) {
            let encoder = self.announced_encoder.insert(self.video.name().into()).clone();
            self.context.uplink.send(Message::LaneInfo { lane, monitor, preset: self.preset.name.clone(), encoder });
        }
        self.is_settling = (self.is_settling || summary.is_some_and(|summary| summary.keyframe)) && !self.is_at_rest();
        let Some(summary) = summary else { return };
        self.sent_at = Instant::now();
        tracing::trace!(lane, bytes = self.buffer.len(), ?age, ?summary, rate = self.pacer.rate(), "update");
        self.pacer.count_update(self.buffer.len(), summary.keyframe, now);
        if self.buffer.len() <= MAX_DEFERRABLE_LENGTH && summary.moved + summary.video == 0 {
            self.pacer.count_small_update();
        }
        let flags = if summary.keyframe { Update::KEY } else { flags };
        let age = (age.as_micros() / 100) as u32;
        // The copy is exactly as large as the update, which the relay may keep for long.
        self.context.uplink.send_update(Update {
            lane,
            monitor,
            flags,
            age,
            data: Bytes::copy_from_slice(&self.buffer),
        });
        self.buffer.clear();
    }
}
