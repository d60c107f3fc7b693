//! The threads that share a large update. They are the node's own, and end with it.

use std::num::NonZero;

use framewire_codec::Workers;

use crate::{Problem, system_error};

/// Beyond this, memory bandwidth is the limit.
const MOST_THREADS: usize = 8;

pub(super) struct Pool(Option<rayon::ThreadPool>);

impl Pool {
    pub(super) fn new() -> Result<Self, Problem> {
        // The calling thread does its share.
        let helpers = std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS) - 1;
        let builder = rayon::ThreadPoolBuilder::new().num_threads(helpers).thread_name(|_| "fw-encode".into());
        (helpers > 0)
            .then(|| builder.build())
            .transpose()
            .map(Self)
            .map_err(|error| system_error("start a thread", error))
    }
}

impl Workers for Pool {
    fn count(&self) -> usize {
        1 + self.0.as_ref().map_or(0, rayon::ThreadPool::current_num_threads)
    }

    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        match &self.0 {
            Some(pool) if count > 1 => pool.in_place_scope(|scope| {
                (1..count).for_each(|index| scope.spawn(move |_| task(index)));
                task(0);
            }),
            _ => (0..count).for_each(task),
        }
    }
}
