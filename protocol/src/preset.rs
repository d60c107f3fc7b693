//! The ladder of presets: their names, and what each asks of a lane.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Problem, quoted};

/// A step of the ladder. A higher one compares as greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[non_exhaustive]
pub enum PresetName {
    /// The lowest, for a link with very little bandwidth.
    Steady,
    /// A small picture at a moderate frame rate.
    Smooth,
    /// A readable picture at a low frame rate.
    Sharp,
    /// The monitor's own size, and exact at rest.
    #[default]
    Native,
}

impl PresetName {
    /// In ascending order, so that a preset's index is its discriminant.
    #[doc(hidden)]
    pub const ALL: [Self; 4] = [Self::Steady, Self::Smooth, Self::Sharp, Self::Native];

    /// As it is typed.
    pub fn as_str(self) -> &'static str {
        ["steady", "smooth", "sharp", "native"][self as usize]
    }

    /// Reads a viewer's choice, in which `auto` or nothing is `None`.
    #[doc(hidden)]
    pub fn pinned(text: &str) -> Result<Option<Self>, Problem> {
        if text.trim().is_empty() || text.trim().eq_ignore_ascii_case("auto") {
            Ok(None)
        } else {
            text.parse().map(Some)
        }
    }

    #[doc(hidden)]
    pub fn lower(self) -> Option<Self> {
        (self as usize).checked_sub(1).map(|place| Self::ALL[place])
    }

    #[doc(hidden)]
    pub fn higher(self) -> Option<Self> {
        Self::ALL.get(self as usize + 1).copied()
    }
}

impl fmt::Display for PresetName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for PresetName {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        Self::ALL.into_iter().find(|name| name.as_str().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
            let message = format!("{} is not one of the presets native, sharp, smooth and steady.", quoted(text));
            Problem::invalid(message, "A viewer that pins none of them gets the best that fits.")
        })
    }
}

impl TryFrom<String> for PresetName {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preset {
    pub name: String,
    /// 0 for the monitor's own width.
    pub widest: u32,
    pub fps: u32,
    /// 100 for exact at rest.
    pub quality: u32,
    /// The maximum bytes per second; 0 for no limit.
    pub rate: u64,
    /// Milliseconds between keyframes; 0 for on demand.
    pub keyframes: u32,
}

impl Preset {
    /// The default settings, which an operator may change.
    pub fn standard(name: PresetName) -> Self {
        let (widest, fps, quality, kilobits, keyframes) = match name {
            PresetName::Native => (0, 60, 100, 0, 0),
            PresetName::Sharp => (1280, 8, 70, 1200, 5000),
            PresetName::Smooth => (960, 15, 55, 500, 5000),
            PresetName::Steady => (800, 2, 45, 150, 2000),
        };
        Self { name: name.to_string(), widest, fps, quality, rate: kilobits * 125, keyframes }
    }

    /// Whether a monitor of this width is shown losslessly at rest.
    pub fn is_exact(&self, width: u32) -> bool {
        (self.widest == 0 || width <= self.widest) && self.quality >= 100
    }
}
