//! The terminal of a build without the feature, which fails to start.

use std::thread::JoinHandle;

use super::outlet::Outlet;
use crate::{Input, Problem, code, node::reply::Reply};

pub(in crate::node) enum Terminal {}

impl Terminal {
    pub(in crate::node) fn start(_: framewire_capture::Environment) -> Result<Self, Problem> {
        let hint = "Build it with the cargo feature `terminal`.";
        Err(Problem::new(code::DEVICE_UNAVAILABLE, "This framewire has no terminal.", hint))
    }

    pub(in crate::node) fn connect(&self, _: Option<Outlet>) {}

    pub(in crate::node) fn attach(&self, _: Option<u64>) {}

    pub(in crate::node) fn acked(&self, _: u64) {}

    pub(in crate::node) fn apply(&self, _: Vec<Input>, _: Reply) {}

    pub(in crate::node) fn stop(self) -> JoinHandle<()> {
        match self {}
    }
}
