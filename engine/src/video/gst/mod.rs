//! Video through GStreamer.

mod decode;
mod encode;
mod lane;
mod movie;
mod pipeline;
mod table;
mod yuv;

use std::{
    sync::OnceLock,
    time::{Duration, Instant},
};

use framewire_codec::{Picture, Range};

pub use self::movie::Movie;
pub(crate) use self::{decode::decoder, lane::LaneVideo};
use self::{encode::Encoding, table::Recipe};
use super::{EncoderChoice, EncoderTrial, unavailable};
use crate::{Problem, Rect, Size};

const TEST_SIZE: Size = Size::new(640, 360);

fn init() -> Result<(), Problem> {
    gstreamer::init().map_err(|error| unavailable(format!("GStreamer does not start: {error}."), "Install it again."))
}

/// Returns the median time for a frame. A frame must come out for each that goes in, or the encoder would add delay.
fn test_encode(recipe: &Recipe, size: Size, frames: u32) -> Result<Duration, Problem> {
    if !recipe.is_installed() {
        return Err(unavailable(format!("GStreamer has no element {:?}.", recipe.element), recipe.needs));
    }
    let mut picture = Picture::new(Size::new(size.width + 3 * frames, size.height + frames));
    for (y, row) in picture.rows_mut(picture.size().rect()).enumerate() {
        row.iter_mut()
            .zip(0..)
            .for_each(|(pixel, x)| *pixel = ((x / 5 + y / 3) % 256 * 0x01_0100 + (x ^ y) / 2 % 256) as u32);
    }
    let run = || {
        let (mut encoding, mut times) = (Encoding::start(recipe, size, Range::Full, u32::MAX, false)?, Vec::new());
        for frame in 0..frames {
            let start = Instant::now();
            encoding.encode(picture.view().crop(Rect { x: 3 * frame, y: frame, ..size.rect() }), &mut Vec::new())?;
            times.push(start.elapsed());
        }
        times.sort();
        Ok(times[times.len() / 2])
    };
    run().map_err(|cause: String| recipe.failure(&cause))
}

pub(super) fn try_encoders(size: Size) -> Result<Vec<EncoderTrial>, Problem> {
    init()?;
    let trial = |recipe: &Recipe| EncoderTrial {
        name: recipe.element.to_string(),
        family: recipe.family,
        installed: recipe.is_installed(),
        outcome: test_encode(recipe, size, 11),
    };
    Ok(table::TABLE.iter().map(trial).collect())
}

/// The encoders that a node may use, best first. Each is tested when it is first wanted.
pub(crate) struct Encoders {
    candidates: Vec<(Recipe, OnceLock<bool>)>,
}

impl Encoders {
    /// Blocks until the best one is known.
    pub(crate) fn new(choice: &EncoderChoice) -> Result<Self, Problem> {
        let table = || table::TABLE.iter().map(|recipe| (recipe.clone(), OnceLock::new()));
        let candidates = match choice {
            EncoderChoice::None => Vec::new(),
            EncoderChoice::Best if init().is_err() => Vec::new(),
            EncoderChoice::Best => table().collect(),
            EncoderChoice::Named(name) => {
                init()?;
                let recipe = Recipe::named(name)?;
                test_encode(&recipe, TEST_SIZE, 3)?;
                [(recipe, true.into())].into_iter().chain(table().filter(|(other, _)| other.element != *name)).collect()
            }
        };
        let encoders = Self { candidates };
        encoders.best();
        Ok(encoders)
    }

    pub(crate) fn best(&self) -> Option<String> {
        self.first(|_| true).map(|recipe| recipe.element.to_string())
    }

    /// The best working encoder of those that `suits` admits.
    fn first(&self, suits: impl Fn(&Recipe) -> bool) -> Option<&Recipe> {
        let test =
            |recipe| test_encode(recipe, TEST_SIZE, 3).inspect_err(|problem| tracing::debug!("{problem}")).is_ok();
        let mut suitable = self.candidates.iter().filter(|(recipe, _)| suits(recipe));
        suitable.find(|(recipe, works)| *works.get_or_init(|| test(recipe))).map(|(recipe, _)| recipe)
    }
}
