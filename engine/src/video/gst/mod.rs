//! Video through GStreamer.

mod decode;
mod detail;
mod encode;
mod lane;
#[cfg(feature = "export")]
mod movie;
mod pipeline;
mod table;
mod yuv;

use std::{
    sync::OnceLock,
    time::{Duration, Instant},
};

use framewire_codec::{Picture, Range};

#[cfg(feature = "export")]
pub(crate) use self::movie::Movie;
pub(crate) use self::{decode::decoder, lane::LaneVideo};
use self::{
    encode::{GstEncoder, Settings},
    table::EncoderSpec,
};
use super::{EncoderChoice, EncoderTrial, unavailable};
use crate::{Problem, Rect, Size};

const TEST_SIZE: Size = Size::new(640, 360);

fn init() -> Result<(), Problem> {
    gstreamer::init().map_err(|error| unavailable(format!("GStreamer does not start: {error}."), "Install it again."))
}

/// Returns the median time for a frame. A frame must come out for each that goes in, or the encoder would add delay.
fn test_encode(spec: &EncoderSpec, size: Size, frames: u32) -> Result<Duration, Problem> {
    if !spec.is_installed() {
        return Err(unavailable(format!("GStreamer has no element {:?}.", spec.element), spec.install_hint));
    }
    let mut picture = Picture::new(Size::new(size.width + 3 * frames, size.height + frames));
    for (y, row) in picture.rows_mut(picture.size().rect()).enumerate() {
        for (pixel, x) in row.iter_mut().zip(0..) {
            *pixel = ((x / 5 + y / 3) % 256 * 0x01_0100 + (x ^ y) / 2 % 256) as u32;
        }
    }
    let run = || {
        let settings = Settings {
            size,
            is_half_size: false,
            range: Range::Full,
            has_full_chroma: false,
            has_wide_search: false,
            link: u32::MAX,
            needs_rate_control: false,
        };
        let mut encoder = GstEncoder::start(spec, settings)?;
        let mut times = Vec::new();
        for frame in 0..frames {
            let start = Instant::now();
            encoder.update(picture.view().crop(Rect { x: 3 * frame, y: frame, ..size.rect() }), size.rect())?;
            encoder.encode(&mut Vec::new())?;
            times.push(start.elapsed());
        }
        times.sort();
        Ok(times[times.len() / 2])
    };
    run().map_err(|cause: String| spec.failure(&cause))
}

pub(super) fn try_encoders(size: Size) -> Result<Vec<EncoderTrial>, Problem> {
    init()?;
    let trial = |spec: &EncoderSpec| EncoderTrial {
        name: spec.element.to_string(),
        family: spec.family,
        installed: spec.is_installed(),
        outcome: test_encode(spec, size, 11),
    };
    Ok(table::KNOWN_ENCODERS.iter().map(trial).collect())
}

/// The encoders that a node may use, best first. Each is tested when it is first wanted.
pub(crate) struct Encoders {
    candidates: Vec<(EncoderSpec, OnceLock<bool>)>,
}

impl Encoders {
    /// Blocks until the best encoder has been tested.
    pub(crate) fn new(choice: &EncoderChoice) -> Result<Self, Problem> {
        let table = || table::KNOWN_ENCODERS.iter().map(|spec| (spec.clone(), OnceLock::new()));
        let candidates = match choice {
            EncoderChoice::None => Vec::new(),
            EncoderChoice::Best if init().is_err() => Vec::new(),
            EncoderChoice::Best => table().collect(),
            EncoderChoice::Named(name) => {
                init()?;
                let spec = EncoderSpec::named(name)?;
                test_encode(&spec, TEST_SIZE, 3)?;
                [(spec, true.into())].into_iter().chain(table().filter(|(other, _)| other.element != *name)).collect()
            }
        };
        let encoders = Self { candidates };
        encoders.best();
        Ok(encoders)
    }

    pub(crate) fn best(&self) -> Option<String> {
        self.first(|_| true).map(|spec| spec.element.to_string())
    }

    /// The best working encoder of those that `is_suitable` accepts.
    fn first(&self, is_suitable: impl Fn(&EncoderSpec) -> bool) -> Option<&EncoderSpec> {
        let test = |spec| test_encode(spec, TEST_SIZE, 3).inspect_err(|problem| tracing::debug!("{problem}")).is_ok();
        let mut suitable = self.candidates.iter().filter(|(spec, _)| is_suitable(spec));
        suitable.find(|(spec, works)| *works.get_or_init(|| test(spec))).map(|(spec, _)| spec)
    }
}
