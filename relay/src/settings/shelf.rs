//! Where recordings are kept, for how long, and within how many bytes.

use std::{path::PathBuf, time::Duration};

use super::Volume;
use crate::Problem;

const DAY: u64 = 24 * 3600;
/// A few exact pictures.
const LEAST_QUOTA: u64 = 20_000_000;

#[derive(Clone, Debug)]
pub(crate) struct Shelf {
    /// `None` for `recordings` in the state folder.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) retention: Duration,
    pub(crate) quota: Option<u64>,
}

impl Default for Shelf {
    fn default() -> Self {
        Self { folder: None, retention: Duration::from_secs(14 * DAY), quota: Some(10_000_000_000) }
    }
}

impl Shelf {
    pub(crate) fn checked(folder: Option<PathBuf>, retention: Duration, quota: Option<u64>) -> Result<Self, Problem> {
        if !(DAY..=90 * DAY).contains(&retention.as_secs()) {
            return Err(Problem::invalid("The retention is not from 1 to 90 days.", "Give a time such as 14d."));
        }
        if quota.is_some_and(|quota| quota < LEAST_QUOTA) {
            let hint = format!("Give at least {}, or none.", Volume(Some(LEAST_QUOTA)));
            return Err(Problem::invalid(
                format!("A quota of {} holds too little of a recording.", Volume(quota)),
                &hint,
            ));
        }
        Ok(Self { folder, retention, quota })
    }
}
