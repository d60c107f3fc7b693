//! One lane's video: the best encoder that its viewers decode, replaced by the next if it fails.

use std::{
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use framewire_codec::{Range, Rect, Size, VideoEncoder, VideoFrame, View};
use framewire_protocol::codecs::{FULL_CHROMA, HALF_SIZE, LIMITED_RANGE};
use gstreamer as gst;

use super::{
    Encoders,
    detail::{halving_error, subsampling_error},
    encode::{GstEncoder, Settings},
    pipeline::NOMINAL_FPS,
    table::EncoderSpec,
};
use crate::Problem;

/// Video leaves the rest of the link to text, headers and error in the estimate, and to catching up after a lost packet.
const SHARE_OF_LINK: f64 = 0.6;
/// With fewer bits a pixel a frame is unreadable, so the frame rate drops instead, down to one frame in
/// `MAX_FRAME_PERIOD` seconds.
const MIN_BITS_PER_PIXEL: f64 = 0.025;
const MAX_FRAME_PERIOD: f64 = 0.125;
/// An idle encoder holds memory, threads, and perhaps one of a card's few sessions.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a frame waits for an encoder to start, for each million pixels or part of it: about what sending it as still
/// pictures would take.
const START_WAIT: Duration = Duration::from_millis(20);
const MAX_START_WAIT: Duration = Duration::from_millis(60);
/// 4:4:4 nearly doubles the CPU at both ends, so it is used only where 4:2:0 alone would cause this mean square error,
/// which is 38 dB. Coloured and sub-pixel text reach it, and films do not.
const MAX_SUBSAMPLING_ERROR: f32 = 10.0;
/// Half size takes a quarter of the encoder's CPU, and suits a film that has been scaled up to fill a large area. These
/// are the mean square errors below which it starts, 40 dB, and above which it stops, 37 dB.
const HALVING_ERROR_TO_START: f32 = 6.5;
const HALVING_ERROR_TO_STOP: f32 = 13.0;
const MIN_HALVED_AREA: usize = 1 << 19;
/// A wide motion search takes a fifth more CPU. It pays for sharp content such as text, whose `halving_error` is above
/// this, in an area small enough to leave the time.
const MIN_SHARP_ERROR: f32 = 40.0;
const MAX_WIDE_SEARCH_AREA: usize = 1_400_000;
const DETAIL_CHECK_PERIOD: Duration = Duration::from_millis(100);
/// Each change of size costs a key frame, so a video keeps its full size for this long after it has shown detail.
const FULL_SIZE_HOLD: Duration = Duration::from_secs(10);
/// After a pause this long, what moves is taken for another video.
const MAX_PAUSE: Duration = Duration::from_secs(1);

/// An encoder that has failed is left out for this long, and four times as long after each further failure.
const FIRST_BAN: Duration = Duration::from_secs(10);

/// A card that caps its sessions fails for one lane and works for another, or works again later.
struct Ban {
    element: String,
    length: Duration,
    /// `None` once it has expired.
    ends_at: Option<Duration>,
}

enum State {
    Stopped,
    /// The encoder starts on a thread of its own, so that a slow driver delays no update.
    Starting {
        settings: Settings,
        result: mpsc::Receiver<Result<GstEncoder, String>>,
        /// The thread gives up if this has been dropped before its turn comes.
        wanted: Arc<()>,
    },
    Running(Box<GstEncoder>),
}

pub(crate) struct LaneVideo {
    encoders: Arc<Encoders>,
    codecs: u32,
    spec: Option<EncoderSpec>,
    /// The size that `spec` was chosen for.
    size: Option<Size>,
    bans: Vec<Ban>,
    /// Kept from one encoder to the next.
    contexts: Vec<gst::Context>,
    failure: Option<Problem>,
    state: State,
    /// This stretch of video has exceeded the link's bandwidth before.
    needs_rate_control: bool,
    is_half_size: bool,
    check_detail_at: Duration,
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
            size: None,
            bans: Vec::new(),
            contexts: Vec::new(),
            failure: None,
            state: State::Stopped,
            needs_rate_control: false,
            is_half_size: false,
            check_detail_at: now,
            rate: 0,
            now,
            last_frame_at: now,
            period,
            min_period: 1.0 / f64::from(fps.max(1)),
        };
        video.spec = video.best(None);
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
        // A video that is playing keeps its encoder.
        if matches!(self.state, State::Stopped)
            && self.bans.iter_mut().any(|ban| ban.ends_at.take_if(|ends_at| *ends_at <= now).is_some())
        {
            self.size = None;
            self.spec = self.best(None);
        }
    }

    pub(crate) fn take_failure(&mut self) -> Option<Problem> {
        self.failure.take()
    }

    pub(crate) fn release_at(&self) -> Option<Duration> {
        (!matches!(self.state, State::Stopped)).then_some(self.last_frame_at + IDLE_TIMEOUT)
    }

    pub(crate) fn release_if_idle(&mut self, now: Duration) {
        if self.release_at().is_some_and(|at| at <= now) {
            // Stopping takes as long as starting.
            let state = std::mem::replace(&mut self.state, State::Stopped);
            _ = thread::Builder::new().name("fw-video".into()).spawn(move || drop(state));
            self.needs_rate_control = false;
        }
    }

    fn best(&self, size: Option<Size>) -> Option<EncoderSpec> {
        let is_suitable = |spec: &EncoderSpec| {
            self.codecs & spec.codec as u32 != 0
                && (self.codecs & LIMITED_RANGE == 0 || spec.signals_colorimetry())
                && !self.bans.iter().any(|ban| ban.element == spec.element && ban.ends_at.is_some())
                && size.is_none_or(|size| spec.takes_size(size))
        };
        self.encoders.first(is_suitable).cloned()
    }

    /// Returns the encoder for frames of this size, if any takes them.
    fn choose_encoder(&mut self, size: Size) -> Option<EncoderSpec> {
        if self.size != Some(size) {
            self.spec = Some(self.best(Some(size))?);
            self.size = Some(size);
        }
        self.spec.clone()
    }

    fn ban(&mut self, spec: &EncoderSpec) {
        let earlier = self.bans.extract_if(.., |ban| ban.element == spec.element).next();
        let length = earlier.map_or(FIRST_BAN, |ban| ban.length.saturating_mul(4));
        self.bans.push(Ban {
            element: spec.element.to_string(),
            length,
            ends_at: Some(self.now.saturating_add(length)),
        });
    }

    /// The encoder assumes that frames come at the nominal rate. Faster frames must each be smaller. Slower frames are
    /// not made larger, since they may be slow only because the link is full.
    fn bitrate(&self, size: Size) -> u32 {
        let link = self.rate as f64 * 8.0 * SHARE_OF_LINK;
        let fps = f64::from(NOMINAL_FPS);
        let frame = link * self.period.min(1.2 / fps).max(self.min_period);
        (frame.max((size.area() as f64 * MIN_BITS_PER_PIXEL).min(link * MAX_FRAME_PERIOD)) * fps) as u32
    }

    /// Decides between full and half size.
    fn choose_size(&mut self, picture: View<'_>) {
        if self.codecs & HALF_SIZE == 0 || picture.size().area() < MIN_HALVED_AREA {
            self.is_half_size = false;
            return;
        }
        if self.now >= self.check_detail_at {
            let limit = if self.is_half_size { HALVING_ERROR_TO_STOP } else { HALVING_ERROR_TO_START };
            self.is_half_size = halving_error(picture) <= limit;
            self.check_detail_at = self.now + if self.is_half_size { DETAIL_CHECK_PERIOD } else { FULL_SIZE_HOLD };
        }
    }

    /// Whether the encoder, running or starting, can take the next frame.
    fn suits(&mut self, size: Size, key: bool) -> bool {
        let bitrate = self.bitrate(size);
        let has_shape = |settings: &Settings| (settings.size, settings.is_half_size) == (size, self.is_half_size);
        match &mut self.state {
            State::Stopped => false,
            State::Starting { settings, .. } => has_shape(settings),
            State::Running(encoder) => {
                let needs_restart = !encoder.update_bitrate(bitrate);
                self.needs_rate_control |= needs_restart && !encoder.has_rate_control();
                !needs_restart && !encoder.is_broken && has_shape(&encoder.settings) && (!key || encoder.request_key())
            }
        }
    }

    fn start(&mut self, spec: EncoderSpec, picture: View<'_>) -> Result<(), String> {
        let settings = Settings {
            size: picture.size(),
            is_half_size: self.is_half_size,
            range: if self.codecs & LIMITED_RANGE == 0 { Range::Full } else { Range::Limited },
            has_full_chroma: self.codecs & FULL_CHROMA != 0
                && spec.has_full_chroma()
                && subsampling_error(picture) > MAX_SUBSAMPLING_ERROR,
            has_wide_search: picture.size().area() <= MAX_WIDE_SEARCH_AREA && halving_error(picture) > MIN_SHARP_ERROR,
            link: self.bitrate(picture.size()),
            needs_rate_control: self.needs_rate_control,
        };
        tracing::debug!(element = &*spec.element, ?settings, "starting a video encoder");
        let (started, result) = mpsc::channel();
        let wanted = Arc::new(());
        let still_wanted = Arc::downgrade(&wanted);
        let previous = std::mem::replace(&mut self.state, State::Starting { settings, result, wanted });
        let contexts = self.contexts.clone();
        let start = move || {
            // A card may have no session to spare until the previous encoder has stopped.
            match previous {
                State::Starting { result, wanted, .. } => {
                    drop(wanted);
                    drop(result.recv());
                }
                previous => drop(previous),
            }
            if still_wanted.strong_count() > 0 {
                _ = started.send(GstEncoder::start(&spec, settings, &contexts));
            }
        };
        thread::Builder::new().name("fw-video".into()).spawn(start).map(drop).map_err(|error| error.to_string())
    }

    fn try_begin(&mut self, spec: EncoderSpec, picture: View<'_>, key: bool) -> Result<bool, String> {
        let mut wait = Duration::ZERO;
        if !self.suits(picture.size(), key) {
            self.start(spec, picture)?;
            wait = MAX_START_WAIT.min(START_WAIT * picture.size().area().div_ceil(1_000_000) as u32);
        }
        if let State::Starting { result, .. } = &self.state {
            let mut encoder = match result.recv_timeout(wait) {
                Ok(encoder) => encoder?,
                Err(RecvTimeoutError::Timeout) => return Ok(false),
                Err(RecvTimeoutError::Disconnected) => return Err("it crashed while starting".into()),
            };
            encoder.update(picture, picture.size().rect())?;
            let opened = encoder.contexts();
            self.contexts.retain(|kept| opened.iter().all(|new| new.context_type() != kept.context_type()));
            self.contexts.extend(opened);
            self.state = State::Running(Box::new(encoder));
        }
        Ok(true)
    }

    /// Moves on to the next encoder if `result` is an error.
    fn check<T>(&mut self, result: Result<T, String>) -> Option<T> {
        if let Err(cause) = &result
            && let Some(spec) = self.spec.take()
        {
            self.state = State::Stopped;
            self.failure = Some(spec.failure(cause));
            self.ban(&spec);
            self.contexts.clear();
            self.size = None;
            self.spec = self.best(None);
        }
        result.ok()
    }
}

impl VideoEncoder for LaneVideo {
    fn begin(&mut self, picture: View<'_>, key: bool) -> bool {
        let gap = self.now.saturating_sub(self.last_frame_at);
        self.last_frame_at = self.now;
        self.period += (gap.as_secs_f64().min(0.1) - self.period) / 8.0;
        if gap > MAX_PAUSE {
            self.is_half_size = false;
            self.check_detail_at = self.now;
        }
        self.choose_size(picture);
        let size = if self.is_half_size { picture.size().halved() } else { picture.size() };
        let Some(spec) = self.choose_encoder(size) else { return false };
        let result = self.try_begin(spec, picture, key);
        self.check(result).unwrap_or(false)
    }

    fn update(&mut self, picture: View<'_>, part: Rect) {
        if let State::Running(encoder) = &mut self.state
            && encoder.has_encoded
        {
            let result = encoder.update(picture, part);
            self.check(result);
        }
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Option<VideoFrame> {
        let State::Running(encoder) = &mut self.state else { return None };
        let result = encoder.encode(out);
        self.check(result).flatten()
    }
}
