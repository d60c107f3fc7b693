//! The commands that have run under a request's id, so that one which is sent again does not.

use std::{
    collections::VecDeque,
    time::{Duration, SystemTime},
};

use framewire_transport::{Step, TaskReport};

use super::Done;
use crate::Problem;

const MAX_REQUESTS: usize = 1024;
/// Of the latest. The earlier ones keep only how they ended.
const MAX_BYTES: usize = 8 << 20;
/// From a command's end. It is counted on the wall clock, which also runs while the machine sleeps.
const LIFETIME: Duration = Duration::from_secs(3600);

struct Run {
    /// Each client has ids of its own.
    client: String,
    request_id: String,
    command: String,
    done: Done,
    ended_at: SystemTime,
}

#[derive(Default)]
pub(super) struct Memory(VecDeque<Run>);

impl Memory {
    pub(super) fn recall(&mut self, client: &str, step: &Step, now: SystemTime) -> Option<Result<Done, Problem>> {
        self.0.retain(|run| now < run.ended_at + LIFETIME);
        let Step::Run { command, request_id, .. } = step else { return None };
        let run = self.0.iter().find(|run| run.client == client && run.request_id == *request_id)?;
        if run.command != *command {
            let message = "Another command has run under this request's id.";
            return Some(Err(Problem::invalid(message, "Give each command an id of its own.")));
        }
        let (report, bytes) = run.done.clone();
        Some(Ok((TaskReport { is_repeat: true, ..report }, bytes)))
    }

    pub(super) fn keep(&mut self, client: &str, step: &Step, done: &Done, now: SystemTime) {
        let Step::Run { command, request_id, .. } = step.clone() else { return };
        if request_id.is_empty() {
            return;
        }
        self.0.push_front(Run { client: client.into(), request_id, command, done: done.clone(), ended_at: now });
        self.0.truncate(MAX_REQUESTS);
        let mut total = 0;
        for Run { done: (report, bytes), .. } in &mut self.0 {
            total += bytes.len();
            if total > MAX_BYTES && !bytes.is_empty() {
                (*bytes, report.errors_length, report.is_cut) = (Default::default(), 0, true);
            }
        }
    }

    pub(super) fn rename_client(&mut self, old: &str, new: &str) {
        for run in self.0.iter_mut().filter(|run| run.client == old) {
            run.client = new.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_id_is_one_clients_for_an_hour() {
        let step = Step::Run { command: "date".into(), limit: Duration::from_secs(1), request_id: "1".into() };
        let start = SystemTime::now();
        let mut memory = Memory::default();
        memory.keep("a", &step, &Done::default(), start);
        assert!(memory.recall("b", &step, start).is_none());
        assert!(memory.recall("a", &step, start + LIFETIME / 2).unwrap().unwrap().0.is_repeat);
        assert!(memory.recall("a", &step, start + LIFETIME).is_none());
    }
}
