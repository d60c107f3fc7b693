//! Where recordings are kept, for how long, and within how many bytes.

use std::{path::PathBuf, time::Duration};

use crate::Problem;
use framewire_command::units::Volume;

const DAY: u64 = 24 * 3600;
/// Enough for a few lossless keyframes.
const MIN_QUOTA: u64 = 20_000_000;

#[derive(Clone, Debug)]
pub(crate) struct Retention {
    /// `None` for `recordings` in the state folder.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) max_age: Duration,
    pub(crate) quota: Option<u64>,
}

impl Default for Retention {
    fn default() -> Self {
        Self { folder: None, max_age: Duration::from_secs(14 * DAY), quota: Some(10_000_000_000) }
    }
}

impl Retention {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        let Self { max_age, quota, .. } = *self;
        if !(DAY..=90 * DAY).contains(&max_age.as_secs()) {
            return Err(Problem::invalid("The retention is not from 1 to 90 days.", "Give a time such as 14d."));
        }
        if quota.is_some_and(|quota| quota < MIN_QUOTA) {
            let hint = format!("Give at least {}, or none.", Volume(Some(MIN_QUOTA)));
            return Err(Problem::invalid(
                format!("A quota of {} holds too little of a recording.", Volume(quota)),
                &hint,
            ));
        }
        Ok(())
    }
}
