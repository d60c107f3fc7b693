//! Which preset each watch gets, and what its viewer is told about that.

use std::time::Duration;

use framewire_transport::{Message, Preset, PresetName};

use super::{Hub, Peer, ViewerId, ladder::Trouble};
use crate::{Problem, code};

/// Each preset's settings, in the order of [`PresetName::ALL`].
pub(crate) type Presets = [Preset; 4];

/// What the relay allows a viewer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Terms {
    pub(crate) highest: PresetName,
    /// It is the budget that holds `highest` down.
    pub(crate) is_budget: bool,
    /// Bytes a second; `None` for any.
    pub(crate) rate: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reason {
    Link(Trouble),
    Cap,
    Limit,
    Budget,
}

/// A watch's preset, and why it is lower than was asked for if it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Choice {
    pub(super) preset: PresetName,
    highest: PresetName,
    reason: Option<Reason>,
}

impl Terms {
    pub(super) fn limit(self) -> Problem {
        let reason = if self.is_budget { Reason::Budget } else { Reason::Limit };
        Choice { preset: self.highest, highest: self.highest, reason: Some(reason) }.explanation()
    }
}

impl Choice {
    fn explanation(self) -> Problem {
        let fell = |cause: &str| format!("Quality fell to {}, because {cause}.", self.preset);
        let rises = "It rises again by itself. Pin a preset to keep it as it is.";
        let limited = format!("Quality is limited to {}", self.preset);
        match self.reason {
            None => Problem::new("", "", ""),
            Some(Reason::Link(Trouble::Behind)) => {
                Problem::new(code::LINK_SLOW, fell("this viewer kept falling behind"), rises)
            }
            Some(Reason::Link(_)) => {
                Problem::new(code::LINK_SLOW, fell("pictures took more than 1.5 s to arrive"), rises)
            }
            Some(Reason::Cap) => Problem::new(code::LINK_SLOW, fell("the relay caps the bandwidth"), rises),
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

impl Hub {
    pub(crate) fn set_terms(&mut self, id: ViewerId, terms: Terms, now: Duration) {
        if let Some(viewer) = self.viewers.get_mut(&id).filter(|viewer| viewer.terms != terms) {
            viewer.terms = terms;
            viewer.allowance.set_rate(terms.rate, now);
            self.serve(id, now);
        }
    }

    /// Takes a watch off its lane if its preset has changed, and tells the viewer.
    pub(super) fn choose_preset(&mut self, id: ViewerId, monitor: u32, now: Duration) {
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        let Some(watch) = viewer.watches.get_mut(&monitor) else { return };
        let Terms { highest, is_budget, rate } = viewer.terms;
        let (preset, trouble) = watch.pinned.map_or(viewer.ladder.step(highest), |pinned| (pinned.min(highest), None));
        let reason = match trouble {
            Some(_) if rate.is_some_and(|rate| rate < viewer.window.rate()) => Some(Reason::Cap),
            Some(trouble) => Some(Reason::Link(trouble)),
            None if preset == watch.pinned.unwrap_or_default() => None,
            None => Some(if is_budget { Reason::Budget } else { Reason::Limit }),
        };
        let choice = Choice { preset, highest, reason };
        // While the preset stays, so does the cause that it fell for.
        let key = |choice: Choice| (choice.preset, choice.highest, choice.reason.is_some());
        if watch.told.map(key) == Some(key(choice)) {
            return;
        }
        let has_changed = watch.told.replace(choice).is_some_and(|told| told.preset != preset);
        let (preset, highest, reason) = (preset.to_string(), highest.to_string(), choice.explanation());
        self.mail.push((Peer::Viewer(id), Message::PresetInUse { monitor, preset, highest, reason }));
        if has_changed {
            watch.has_fallen_behind = false;
            self.leave_lane(id, monitor, now);
        }
    }
}
