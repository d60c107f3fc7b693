//! The results of commands by request id, so that a command which is sent again does not run again, and by handle.

use std::{
    collections::VecDeque,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use framewire_protocol::Step;

use super::result::TaskResult;
use crate::Problem;

const MAX_REQUESTS: usize = 1024;
/// Of the commands that are kept only in case their answer was lost with the connection.
const MAX_UNNAMED_RUNS: usize = 32;
/// The output that is kept, of the latest commands. Earlier ones keep only their report.
const MAX_OUTPUT_BYTES: usize = 8 << 20;
/// Counted from a command's end, on the wall clock, which also runs while the machine sleeps.
const LIFETIME: Duration = Duration::from_secs(3600);

struct CachedRun {
    /// Each client has ids of its own.
    client: String,
    step: Step,
    result: TaskResult,
    ended_at: SystemTime,
}

impl CachedRun {
    fn is_unnamed(&self) -> bool {
        request_id(&self.step).is_none() && self.result.report.handle.is_empty()
    }
}

#[derive(Default)]
pub(super) struct ResultCache(VecDeque<CachedRun>);

fn request_id(step: &Step) -> Option<&str> {
    match step {
        Step::Run { request_id, .. } | Step::Start { request_id, .. } if !request_id.is_empty() => Some(request_id),
        _ => None,
    }
}

/// `None` unless both have one request id, and an error if they are not the same command.
pub(super) fn check_repeat(step: &Step, earlier: &Step) -> Option<Result<(), Problem>> {
    let reused =
        || Problem::invalid("Another command has run under this request's id.", "Give each command an id of its own.");
    (request_id(step)? == request_id(earlier)?)
        .then(|| if step.subject() == earlier.subject() { Ok(()) } else { Err(reused()) })
}

impl ResultCache {
    pub(super) fn get(&mut self, client: &str, step: &Step, now: SystemTime) -> Option<Result<TaskResult, Problem>> {
        let repeat = |run: &CachedRun| Some(check_repeat(step, &run.step)?.map(|()| run.result.clone().repeated()));
        self.runs_of(client, now).find_map(repeat)
    }

    pub(super) fn by_handle(&mut self, client: &str, handle: &str, now: SystemTime) -> Option<TaskResult> {
        let is_meant = |run: &&CachedRun| run.result.report.handle == handle || run.step.resume_key() == Some(handle);
        let found = self.runs_of(client, now).find(|run| !handle.is_empty() && is_meant(run));
        found.map(|run| run.result.clone())
    }

    /// The command that has ended, and has this key to be resumed by.
    pub(super) fn subject_by_key(&mut self, client: &str, key: &str, now: SystemTime) -> Option<String> {
        let run = self.runs_of(client, now).find(|run| run.step.resume_key() == Some(key))?;
        run.step.subject().map(|(_, subject)| subject)
    }

    fn runs_of(&mut self, client: &str, now: SystemTime) -> impl Iterator<Item = &CachedRun> {
        self.0.retain(|run| now < run.ended_at + LIFETIME);
        self.0.iter().filter(move |run| run.client == client)
    }

    pub(super) fn insert(&mut self, client: &str, step: &Step, result: &TaskResult, now: SystemTime) {
        let run = CachedRun { client: client.into(), step: step.clone(), result: result.clone(), ended_at: now };
        if run.is_unnamed() && step.resume_key().is_none() {
            return;
        }
        self.0.push_front(run);
        let (mut named, mut unnamed) = (0..MAX_REQUESTS, 0..MAX_UNNAMED_RUNS);
        self.0.retain(|run| if run.is_unnamed() { unnamed.next() } else { named.next() }.is_some());
        let mut total = 0;
        for CachedRun { result, .. } in &mut self.0 {
            total += result.data.len();
            if total > MAX_OUTPUT_BYTES && !result.data.is_empty() {
                result.data = Bytes::new();
                result.report.errors_length = 0;
                result.report.is_cut = true;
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
        let mut cache = ResultCache::default();
        cache.insert("a", &step, &TaskResult::default(), start);
        assert!(cache.get("b", &step, start).is_none());
        assert!(cache.get("a", &step, start + LIFETIME / 2).unwrap().unwrap().report.is_repeat);
        assert!(cache.get("a", &step, start + LIFETIME).is_none());
    }
}
