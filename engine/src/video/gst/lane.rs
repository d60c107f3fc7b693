//! One lane's video: the best encoder that its viewers decode, replaced by the next if it fails.

use std::{sync::Arc, time::Duration};

use framewire_codec::{Range, Size, VideoEncoder, VideoFrame, View};

use super::{Encoders, encode::Encoding, pipeline::NOMINAL_FPS, table::Recipe};
use crate::Problem;

/// In a viewer's `codecs`: its decoder mistakes full range, and guesses the colours of a stream that does not state them.
const LIMITED_RANGE: u32 = 8;
/// Video leaves the rest of the link to text, headers and error in the estimate.
const SHARE_OF_LINK: f64 = 0.7;
/// With fewer bits a pixel a frame is mush, so the frame rate gives way instead, down to a frame in this many seconds.
const LEAST_BITS: f64 = 0.025;
const LONGEST_PERIOD: f64 = 0.125;
/// An idle encoder holds memory, threads, and perhaps one of a card's few sessions.
const IDLE_LIFE: Duration = Duration::from_secs(5);

pub(crate) struct LaneVideo {
    encoders: Arc<Encoders>,
    codecs: u32,
    recipe: Option<Recipe>,
    /// A card that caps its sessions fails for one lane and works for another, so each lane keeps its own list.
    failed: Vec<Recipe>,
    failure: Option<Problem>,
    encoding: Option<Encoding>,
    /// This film has outrun the link before.
    must_control: bool,
    /// Bytes a second.
    rate: u64,
    now: Duration,
    last_frame_at: Duration,
    /// Seconds between frames, smoothed.
    period: f64,
    /// The least that the preset allows.
    shortest_period: f64,
}

impl LaneVideo {
    pub(crate) fn new(encoders: Arc<Encoders>, codecs: u32, fps: u32) -> Self {
        let (now, period) = (Duration::ZERO, 1.0 / f64::from(NOMINAL_FPS));
        let mut video = Self {
            encoders,
            codecs,
            recipe: None,
            failed: Vec::new(),
            failure: None,
            encoding: None,
            must_control: false,
            rate: 0,
            now,
            last_frame_at: now,
            period,
            shortest_period: 1.0 / f64::from(fps.max(1)),
        };
        video.choose();
        video
    }

    /// Empty if motion goes as still pictures.
    pub(crate) fn name(&self) -> &str {
        self.recipe.as_ref().map_or("", |recipe| &recipe.element)
    }

    /// Gives the link's rate in bytes a second, and the time, for the next frame.
    pub(crate) fn steer(&mut self, rate: u64, now: Duration) {
        (self.rate, self.now) = (rate, now);
    }

    pub(crate) fn take_failure(&mut self) -> Option<Problem> {
        self.failure.take()
    }

    pub(crate) fn release_at(&self) -> Option<Duration> {
        self.encoding.as_ref().map(|_| self.last_frame_at + IDLE_LIFE)
    }

    pub(crate) fn release_if_idle(&mut self, now: Duration) {
        self.must_control &= self.encoding.take_if(|_| now >= self.last_frame_at + IDLE_LIFE).is_none();
    }

    fn choose(&mut self) {
        let is_understood = |recipe: &Recipe| self.codecs & LIMITED_RANGE == 0 || recipe.states_its_colours();
        let has_failed = |recipe: &Recipe| self.failed.iter().any(|failed| failed.element == recipe.element);
        self.recipe = self
            .encoders
            .first(|recipe| self.codecs & recipe.codec as u32 != 0 && is_understood(recipe) && !has_failed(recipe))
            .cloned();
    }

    /// The encoder believes that frames come at the nominal rate. Faster ones must each be smaller; slower ones are
    /// not made larger, since they may be slow only because the link is full.
    fn bitrate(&self, size: Size) -> u32 {
        let (link, fps) = (self.rate as f64 * 8.0 * SHARE_OF_LINK, f64::from(NOMINAL_FPS));
        let frame = link * self.period.min(1.2 / fps).max(self.shortest_period);
        (frame.max((size.area() as f64 * LEAST_BITS).min(link * LONGEST_PERIOD)) * fps) as u32
    }

    fn try_encode(
        &mut self,
        recipe: &Recipe,
        picture: View<'_>,
        key: bool,
        out: &mut Vec<u8>,
    ) -> Result<VideoFrame, String> {
        let bitrate = self.bitrate(picture.size());
        self.must_control |= self.encoding.take_if(|encoding| !encoding.follow_bitrate(bitrate)).is_some();
        self.encoding.take_if(|encoding| key || encoding.size != picture.size());
        let range = if self.codecs & LIMITED_RANGE == 0 { Range::Full } else { Range::Limited };
        let mut encoding = self
            .encoding
            .take()
            .map_or_else(|| Encoding::start(recipe, picture.size(), range, bitrate, self.must_control), Ok)?;
        let frame = encoding.encode(picture, out)?;
        self.encoding = Some(encoding);
        Ok(frame)
    }
}

impl VideoEncoder for LaneVideo {
    fn encode(&mut self, picture: View<'_>, key: bool, out: &mut Vec<u8>) -> Option<VideoFrame> {
        let gap = self.now.saturating_sub(std::mem::replace(&mut self.last_frame_at, self.now));
        self.period += (gap.as_secs_f64().min(0.1) - self.period) / 8.0;
        let recipe = self.recipe.clone()?;
        match self.try_encode(&recipe, picture, key, out) {
            Ok(frame) => Some(frame),
            Err(cause) => {
                self.failure = Some(recipe.failure(&cause));
                self.failed.push(recipe);
                self.choose();
                None
            }
        }
    }
}
