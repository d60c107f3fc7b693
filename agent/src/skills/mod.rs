//! Demonstrations and skills, as the node stores them and as its channels carry them. Both sides use these types.

// Without the node's side, some are only ever received.
#![cfg_attr(not(feature = "teach"), allow(dead_code, unused_imports))]

mod calls;
mod export;
mod info;
mod place;
mod step;
mod target;

pub use self::info::{DemonstrationInfo, Listing, SkillInfo, StepInfo};
pub(crate) use self::{
    calls::{Answer, Change, Edits, LibraryCall, TeachCall, Wording},
    place::{Place, REMOVED, reads_alike},
    step::{Action, BrowserCommand, Button, FORMAT, Highlight, Outcome, Position, Reason, Skill, Step, Value},
    target::{Target, centre, contains, essence, has_state, is_text_field, label_of, new_since},
};
