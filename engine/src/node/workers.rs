//! The threads that encode a large update in parallel. They belong to the node, and end with it.

use std::num::NonZero;

use framewire_codec::Workers;

use crate::{Problem, system_error};

/// Beyond this, memory bandwidth is the limit.
const MAX_THREADS: usize = 8;

pub(super) struct WorkerPool(Option<rayon::ThreadPool>);

impl WorkerPool {
    pub(super) fn new() -> Result<Self, Problem> {
        // The calling thread does its share.
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS) - 1;
        let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "fw-encode".into());
        if threads == 0 {
            return Ok(Self(None));
        }
        let pool = builder.build().map_err(|error| system_error("start a thread", error))?;
        Ok(Self(Some(pool)))
    }
}

impl Workers for WorkerPool {
    fn count(&self) -> usize {
        1 + self.0.as_ref().map_or(0, rayon::ThreadPool::current_num_threads)
    }

    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        match &self.0 {
            Some(pool) if count > 1 => pool.in_place_scope(|scope| {
                for index in 1..count {
                    scope.spawn(move |_| task(index));
                }
                task(0);
            }),
            _ => {
                for index in 0..count {
                    task(index);
                }
            }
        }
    }
}
