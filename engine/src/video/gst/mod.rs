//! Video through GStreamer.

mod decode;
mod detail;
#[cfg(all(target_os = "linux", feature = "wayland"))]
pub(crate) mod dma_buf;
mod encode;
mod lane;
#[cfg(feature = "export")]
mod movie;
#[cfg(any(feature = "export", feature = "sound"))]
pub(crate) mod opus;
pub(crate) mod pipeline;
mod self_test;
mod sps;
mod table;
mod trial;
mod yuv;

use std::sync::OnceLock;

#[cfg(feature = "export")]
pub(crate) use self::movie::Movie;
use self::table::EncoderSpec;
pub(crate) use self::{decode::decoder, lane::LaneVideo};
use super::{EncoderCheck, EncoderChoice, EncoderTrial, unavailable};
use crate::{Problem, Size};

pub(crate) fn init() -> Result<(), Problem> {
    gstreamer::init().map_err(|error| unavailable(format!("GStreamer does not start: {error}."), "Install it again."))
}

pub(super) fn check_encoders() -> Result<Vec<EncoderCheck>, Problem> {
    init()?;
    Ok(table::KNOWN_ENCODERS.iter().filter(|spec| spec.is_installed()).flat_map(self_test::check).collect())
}

pub(super) fn try_encoders(size: Size) -> Result<Vec<EncoderTrial>, Problem> {
    init()?;
    let trial = |spec: &EncoderSpec| EncoderTrial {
        name: spec.element.to_string(),
        family: spec.family,
        installed: spec.is_installed(),
        outcome: trial::time_frames(spec, size, 11),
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
        let table = || Self::deferred().candidates.into_iter();
        let candidates = match choice {
            EncoderChoice::None => Vec::new(),
            EncoderChoice::Best => table().collect(),
            EncoderChoice::Named(name) => {
                init()?;
                let spec = EncoderSpec::named(name)?;
                trial::check_at_startup(&spec)?;
                [(spec, true.into())].into_iter().chain(table().filter(|(other, _)| other.element != *name)).collect()
            }
        };
        let encoders = Self { candidates };
        encoders.best();
        Ok(encoders)
    }

    /// Loads nothing until an encoder is asked for.
    pub(crate) fn deferred() -> Self {
        Self { candidates: table::KNOWN_ENCODERS.iter().map(|spec| (spec.clone(), OnceLock::new())).collect() }
    }

    pub(crate) fn best(&self) -> Option<String> {
        self.first(|_| true).map(|spec| spec.element.to_string())
    }

    /// The best working encoder of those that `is_suitable` accepts.
    fn first(&self, is_suitable: impl Fn(&EncoderSpec) -> bool) -> Option<&EncoderSpec> {
        let test = |spec: &EncoderSpec| match trial::check_at_startup(spec) {
            Ok(()) => true,
            Err(problem) => {
                if spec.is_installed() {
                    tracing::info!("{problem}");
                }
                false
            }
        };
        let mut suitable = self.candidates.iter().filter(|(spec, _)| is_suitable(spec));
        suitable.find(|(spec, works)| *works.get_or_init(|| init().is_ok() && test(spec))).map(|(spec, _)| spec)
    }
}
