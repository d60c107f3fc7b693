//! The clock for deleting old data. A wall clock that jumps far ahead is not trusted at once.

use super::database::Database;
use crate::Problem;

/// In seconds. A step up to this long is trusted at once, and a longer one after the clock has run on for this long.
const MAX_STEP_SECONDS: u64 = 3 * 24 * 3600;

/// In seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct RetentionClock {
    trusted: u64,
    /// The time that the clock jumped to, while that is not yet trusted.
    jumped_to: Option<u64>,
}

impl RetentionClock {
    fn advance(mut self, now: u64) -> Self {
        if let Some(time) = self.jumped_to.filter(|&time| now >= time + MAX_STEP_SECONDS) {
            self = Self { trusted: time + MAX_STEP_SECONDS, jumped_to: None };
        }
        if now <= self.trusted + MAX_STEP_SECONDS {
            return Self { trusted: now, jumped_to: None };
        }
        Self { jumped_to: Some(self.jumped_to.map_or(now, |time| time.min(now))), ..self }
    }
}

impl Database {
    /// The time to delete by, given the wall clock's `now`. Both are in seconds since 1970.
    pub(crate) fn retention_clock(&self, now: u64) -> Result<u64, Problem> {
        let trusted = match self.fact("clock_believed")? {
            Some(time) => time,
            None => self.latest_activity()?,
        };
        let before = RetentionClock { trusted, jumped_to: self.fact("clock_jumped_to")?.filter(|&time| time > 0) };
        let clock = before.advance(now);
        if clock.jumped_to.is_some() && before.jumped_to.is_none() {
            tracing::warn!(
                "The clock is {} days ahead of where it last stood. In case it is wrong, nothing is deleted by age for {} days.",
                (now - clock.trusted) / 86_400,
                MAX_STEP_SECONDS / 86_400
            );
        }
        let statement = "REPLACE INTO facts VALUES ('clock_believed', ?1), ('clock_jumped_to', ?2)";
        // On a full disk, deleting must go on.
        if let Err(problem) = self.write(statement, [clock.trusted, clock.jumped_to.unwrap_or(0)]) {
            tracing::debug!("the clock's state was not saved: {problem}");
        }
        Ok(clock.trusted)
    }

    /// For a database that has no clock yet.
    fn latest_activity(&self) -> Result<u64, Problem> {
        let query = "SELECT coalesce(max(time), 0) FROM (
            SELECT value AS time FROM facts WHERE name = 'counting_since' UNION ALL SELECT max(at) / 1000 FROM audit
            UNION ALL SELECT max(seen) FROM nodes UNION ALL SELECT max(started) / 1000 FROM recordings
        )";
        let times: Vec<u64> = self.read(query, [], |row| row.get(0))?;
        Ok(times.first().copied().unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: u64 = 24 * 3600;

    /// The trusted day at each of these days of the wall clock, starting from day 100.
    fn trusted<const N: usize>(days: [u64; N]) -> [u64; N] {
        let mut clock = RetentionClock { trusted: 100 * DAY, jumped_to: None };
        days.map(|day| {
            clock = clock.advance(day * DAY);
            clock.trusted / DAY
        })
    }

    #[test]
    fn a_jump_that_is_taken_back_is_never_believed() {
        assert_eq!(trusted([101, 4000, 4002, 102, 4002, 103]), [101, 101, 101, 102, 102, 103]);
    }

    #[test]
    fn a_jump_that_lasts_is_believed_after_three_days() {
        assert_eq!(trusted([130, 132, 133, 134]), [100, 100, 133, 134]);
    }

    #[test]
    fn a_relay_that_runs_once_a_month_still_deletes() {
        assert_eq!(trusted([130, 160, 190]), [100, 133, 163]);
    }
}
