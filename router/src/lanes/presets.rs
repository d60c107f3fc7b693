//! Which preset a watch gets, and how that is explained to its viewer.

use framewire_protocol::{Preset, PresetName, Problem, code};

use super::ladder::{Congestion, Ladder};

/// Each preset's settings, in the order of [`PresetName::ALL`].
pub type Presets = [Preset; 4];

/// What the relay allows a viewer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ViewerLimits {
    pub highest: PresetName,
    /// Whether the monthly budget is what holds `highest` down.
    pub is_budget: bool,
    /// Bytes per second. `None` for no cap.
    pub rate: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reason {
    Link(Congestion),
    Cap,
    Limit,
    Budget,
}

/// A watch's preset, and why it is lower than was asked for if it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PresetChoice {
    pub(crate) preset: PresetName,
    pub(crate) highest: PresetName,
    reason: Option<Reason>,
}

impl ViewerLimits {
    fn reason(self) -> Reason {
        if self.is_budget { Reason::Budget } else { Reason::Limit }
    }

    /// Why the viewer gets no higher preset than `highest`.
    pub(crate) fn explanation(self) -> Problem {
        PresetChoice { preset: self.highest, highest: self.highest, reason: Some(self.reason()) }.explanation()
    }
}

impl PresetChoice {
    /// `link_rate` is the estimate of the viewer's link, in bytes per second.
    pub(crate) fn new(pinned: Option<PresetName>, ladder: &Ladder, limits: ViewerLimits, link_rate: u64) -> Self {
        let highest = limits.highest;
        let (preset, congestion) = match pinned {
            Some(pinned) => (pinned.min(highest), None),
            None => ladder.step(highest),
        };
        let reason = match congestion {
            Some(_) if limits.rate.is_some_and(|cap| cap < link_rate) => Some(Reason::Cap),
            Some(congestion) => Some(Reason::Link(congestion)),
            None if preset == pinned.unwrap_or_default() => None,
            None => Some(limits.reason()),
        };
        Self { preset, highest, reason }
    }

    /// While the preset stays, so does the cause that the viewer was told.
    pub(crate) fn is_equivalent_to(self, other: Self) -> bool {
        self.preset == other.preset && self.highest == other.highest && self.reason.is_some() == other.reason.is_some()
    }

    /// Without a code if the viewer has what it asked for.
    pub(crate) fn explanation(self) -> Problem {
        let fell = |cause: &str| {
            let message = format!("Quality fell to {}, because {cause}.", self.preset);
            Problem::new(code::LINK_SLOW, message, "It rises again by itself. Pin a preset to keep it as it is.")
        };
        let limited = format!("Quality is limited to {}", self.preset);
        match self.reason {
            None => Problem::new("", "", ""),
            Some(Reason::Link(Congestion::Behind)) => fell("this viewer kept falling behind"),
            Some(Reason::Link(_)) => fell("pictures took more than 1.5 s to arrive"),
            Some(Reason::Cap) => fell("the relay caps the bandwidth"),
            Some(Reason::Limit) => {
                let hint = "Ask whoever shares this desktop, or the relay's operator, for more.";
                Problem::new(code::PRESET_LIMITED, format!("{limited}."), hint)
            }
            Some(Reason::Budget) => {
                let message = format!("{limited}, because the relay's monthly budget is running out.");
                Problem::new(
                    code::BUDGET_SPENT,
                    message,
                    "It rises next month, or when the operator raises the budget.",
                )
            }
        }
    }
}
