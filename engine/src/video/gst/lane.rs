//! One lane's video: the best encoder that its viewers decode, replaced by the next if it fails.

use std::{sync::Arc, time::Duration};

use framewire_codec::{Range, Size, VideoEncoder, VideoFrame, View};

use super::{Encoders, encode::GstEncoder, pipeline::NOMINAL_FPS, table::EncoderSpec};
use crate::Problem;

/// In a viewer's `codecs`: its decoder mistakes full range, and guesses the colours of a stream that does not state them.
const LIMITED_RANGE: u32 = 8;
/// Video leaves the rest of the link to text, headers and error in the estimate.
const SHARE_OF_LINK: f64 = 0.7;
/// With fewer bits a pixel a frame is unreadable, so the frame rate drops instead, down to one frame in
/// `MAX_FRAME_PERIOD` seconds.
const MIN_BITS_PER_PIXEL: f64 = 0.025;
const MAX_FRAME_PERIOD: f64 = 0.125;
/// An idle encoder holds memory, threads, and perhaps one of a card's few sessions.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct LaneVideo {
    encoders: Arc<Encoders>,
    codecs: u32,
    spec: Option<EncoderSpec>,
    /// A card that caps its sessions fails for one lane and works for another, so each lane keeps its own list.
    failed: Vec<EncoderSpec>,
    failure: Option<Problem>,
    encoder: Option<GstEncoder>,
    /// This stretch of video has exceeded the link's bandwidth before.
    needs_rate_control: bool,
    /// Bytes a second.
    rate: u64,
    now: Duration,
    last_frame_at: Duration,
    /// Seconds between frames, smoothed.
    period: f64,
    /// The shortest period that the preset allows.
    min_period: f64,
}

impl LaneVideo {
    pub(crate) fn new(encoders: Arc<Encoders>, codecs: u32, fps: u32) -> Self {
        let now = Duration::ZERO;
        let period = 1.0 / f64::from(NOMINAL_FPS);
        let mut video = Self {
            encoders,
            codecs,
            spec: None,
            failed: Vec::new(),
            failure: None,
            encoder: None,
            needs_rate_control: false,
            rate: 0,
            now,
            last_frame_at: now,
            period,
            min_period: 1.0 / f64::from(fps.max(1)),
        };
        video.choose();
        video
    }

    /// Empty if motion goes as still pictures.
    pub(crate) fn name(&self) -> &str {
        self.spec.as_ref().map_or("", |spec| &spec.element)
    }

    /// Sets the link's rate in bytes a second, and the time, for the next frame.
    pub(crate) fn set_rate(&mut self, rate: u64, now: Duration) {
        self.rate = rate;
        self.now = now;
    }

    pub(crate) fn take_failure(&mut self) -> Option<Problem> {
        self.failure.take()
    }

    pub(crate) fn release_at(&self) -> Option<Duration> {
        self.encoder.as_ref().map(|_| self.last_frame_at + IDLE_TIMEOUT)
    }

    pub(crate) fn release_if_idle(&mut self, now: Duration) {
        if self.encoder.is_some() && now >= self.last_frame_at + IDLE_TIMEOUT {
            self.encoder = None;
            self.needs_rate_control = false;
        }
    }

    fn choose(&mut self) {
        let is_understood = |spec: &EncoderSpec| self.codecs & LIMITED_RANGE == 0 || spec.signals_colorimetry();
        let has_failed = |spec: &EncoderSpec| self.failed.iter().any(|failed| failed.element == spec.element);
        self.spec = self
            .encoders
            .first(|spec| self.codecs & spec.codec as u32 != 0 && is_understood(spec) && !has_failed(spec))
            .cloned();
    }

    /// The encoder assumes that frames come at the nominal rate. Faster frames must each be smaller. Slower frames are
    /// not made larger, since they may be slow only because the link is full.
    fn bitrate(&self, size: Size) -> u32 {
        let link = self.rate as f64 * 8.0 * SHARE_OF_LINK;
        let fps = f64::from(NOMINAL_FPS);
        let frame = link * self.period.min(1.2 / fps).max(self.min_period);
        (frame.max((size.area() as f64 * MIN_BITS_PER_PIXEL).min(link * MAX_FRAME_PERIOD)) * fps) as u32
    }

    fn try_encode(
        &mut self,
        spec: &EncoderSpec,
        picture: View<'_>,
        key: bool,
        out: &mut Vec<u8>,
    ) -> Result<VideoFrame, String> {
        let bitrate = self.bitrate(picture.size());
        if let Some(encoder) = &mut self.encoder {
            let needs_restart = !encoder.update_bitrate(bitrate);
            self.needs_rate_control |= needs_restart;
            if needs_restart || key || encoder.size != picture.size() {
                self.encoder = None;
            }
        }
        let range = if self.codecs & LIMITED_RANGE == 0 { Range::Full } else { Range::Limited };
        let mut encoder = match self.encoder.take() {
            Some(encoder) => encoder,
            None => GstEncoder::start(spec, picture.size(), range, bitrate, self.needs_rate_control)?,
        };
        let frame = encoder.encode(picture, out)?;
        self.encoder = Some(encoder);
        Ok(frame)
    }
}

impl VideoEncoder for LaneVideo {
    fn encode(&mut self, picture: View<'_>, key: bool, out: &mut Vec<u8>) -> Option<VideoFrame> {
        let gap = self.now.saturating_sub(self.last_frame_at);
        self.last_frame_at = self.now;
        self.period += (gap.as_secs_f64().min(0.1) - self.period) / 8.0;
        let spec = self.spec.clone()?;
        match self.try_encode(&spec, picture, key, out) {
            Ok(frame) => Some(frame),
            Err(cause) => {
                self.failure = Some(spec.failure(&cause));
                self.failed.push(spec);
                self.choose();
                None
            }
        }
    }
}
