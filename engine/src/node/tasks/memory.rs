//! The commands that have run under a request's id, so that one which is sent again does not.

use std::collections::VecDeque;

use framewire_transport::{Step, TaskReport};

use super::Done;
use crate::Problem;

const MOST_REQUESTS: usize = 1024;
/// Of the latest. The earlier ones keep only how they ended.
const MOST_BYTES: usize = 8 << 20;

struct Run {
    request_id: String,
    command: String,
    done: Done,
}

#[derive(Default)]
pub(super) struct Memory(VecDeque<Run>);

impl Memory {
    pub(super) fn recall(&self, step: &Step) -> Option<Result<Done, Problem>> {
        let Step::Run { command, request_id, .. } = step else { return None };
        let Run { command: earlier, done: (report, bytes), .. } =
            self.0.iter().find(|run| run.request_id == *request_id)?;
        Some(match earlier == command {
            true => Ok((TaskReport { is_repeat: true, ..report.clone() }, bytes.clone())),
            false => Err(Problem::invalid(
                "Another command has run under this request's id.",
                "Give each command an id of its own.",
            )),
        })
    }

    pub(super) fn keep(&mut self, step: &Step, done: &Done) {
        let Step::Run { command, request_id, .. } = step else { return };
        if request_id.is_empty() {
            return;
        }
        self.0.push_front(Run { request_id: request_id.clone(), command: command.clone(), done: done.clone() });
        self.0.truncate(MOST_REQUESTS);
        let mut total = 0;
        for Run { done: (report, bytes), .. } in &mut self.0 {
            total += bytes.len();
            if total > MOST_BYTES && !bytes.is_empty() {
                (*bytes, report.errors_length, report.is_cut) = (Default::default(), 0, true);
            }
        }
    }
}
