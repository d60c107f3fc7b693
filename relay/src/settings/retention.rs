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
    /// The maximum age in seconds, and the quota in bytes or 0, as a database holds them.
    pub(crate) fn to_saved(&self) -> [u64; 2] {
        [self.max_age.as_secs(), self.quota.unwrap_or(0).min(i64::MAX as u64)]
    }

    pub(crate) fn from_saved([seconds, bytes]: [Option<u64>; 2]) -> Self {
        let usual = Self::default();
        Self {
            max_age: seconds.map_or(usual.max_age, Duration::from_secs),
            quota: bytes.map_or(usual.quota, |bytes| (bytes > 0).then_some(bytes)),
            ..usual
        }
    }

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
