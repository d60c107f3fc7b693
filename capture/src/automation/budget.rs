//! The limits on reading one accessibility tree.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

const MAX_NODES: usize = 20_000;
const MAX_DEPTH: usize = 100;
const TIMEOUT: Duration = Duration::from_secs(5);

pub struct Budget {
    deadline: Instant,
    nodes: Cell<usize>,
    is_exceeded: Cell<bool>,
}

impl Budget {
    pub fn start() -> Self {
        Self { deadline: Instant::now() + TIMEOUT, nodes: Cell::new(0), is_exceeded: Cell::new(false) }
    }

    /// Counts a node, and returns whether it may be read.
    pub fn admit(&self, depth: usize) -> bool {
        let count = self.nodes.replace(self.nodes.get() + 1);
        let is_admitted = count < MAX_NODES && depth < MAX_DEPTH && Instant::now() < self.deadline;
        self.is_exceeded.set(self.is_exceeded.get() || !is_admitted);
        is_admitted
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    pub fn is_exceeded(&self) -> bool {
        self.is_exceeded.get() || Instant::now() >= self.deadline
    }
}
