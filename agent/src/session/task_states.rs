//! What the node has announced of this session's tasks.

use std::collections::VecDeque;

use framewire_engine::{Activity, TaskStage};
use tokio::time::Instant;

const MAX_ENDED: usize = 64;

#[derive(Default)]
pub(super) struct TaskStates {
    /// The number of the task that waits for approval.
    asking: Option<u64>,
    answered_at: Option<Instant>,
    /// The numbers of anyone's latest tasks that have ended.
    ended: VecDeque<u64>,
}

impl TaskStates {
    pub(super) fn update(&mut self, activity: &Activity, own_id: Option<u64>) {
        if activity.stage == TaskStage::Asking && Some(activity.by.id) == own_id {
            self.asking = Some(activity.number);
        } else if self.asking.take_if(|number| *number == activity.number).is_some() {
            self.answered_at = Some(Instant::now());
        }
        // A task that the relay took to be stopped runs on when its node is back.
        self.ended.retain(|&number| number != activity.number);
        if activity.stage.is_over() {
            self.ended.push_front(activity.number);
            self.ended.truncate(MAX_ENDED);
        }
    }

    pub(super) fn disconnected(&mut self) {
        self.asking = None;
    }

    pub(super) fn has_asked_since(&self, start: Instant) -> bool {
        self.asking.is_some() || self.answered_at > Some(start)
    }

    pub(super) fn has_ended(&self, number: u64) -> bool {
        self.ended.contains(&number)
    }
}
