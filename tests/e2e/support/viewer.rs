//! A blocking wrapper around the engine's viewer.

use std::time::{Duration, Instant};

use framewire_engine::{ControlRequest, Input, Picture, PresetName, Problem, Rect, Viewer, ViewerEvent, ViewerOptions};
use framewire_protocol::Role;
use framewire_rig::{TEST_TIMEOUT, XServer, load};
use framewire_scenes::differing_pixels;
use tokio::runtime::Runtime;

use super::picture::owned;

pub(crate) fn runtime() -> Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

/// The code that a relay refuses a link with.
#[track_caller]
pub(crate) fn refusal(link: &str, role: Role) -> String {
    runtime().block_on(load::join(link, role)).expect_err("a refusal").code().into()
}

/// The engine's own viewer, for tests that are not async.
pub(crate) struct TestViewer {
    pub(crate) viewer: Viewer,
    runtime: Runtime,
}

impl TestViewer {
    pub(crate) fn connect(link: &str) -> Self {
        let runtime = runtime();
        Self {
            viewer: runtime.block_on(Viewer::connect(link.parse().unwrap(), ViewerOptions::default())).unwrap(),
            runtime,
        }
    }

    /// Reads events until `wanted` accepts one, and returns that event.
    #[track_caller]
    pub(crate) fn until(&mut self, mut wanted: impl FnMut(&Viewer, &ViewerEvent) -> bool) -> ViewerEvent {
        let deadline = Instant::now() + TEST_TIMEOUT;
        loop {
            let next = async { tokio::time::timeout_at(deadline.into(), self.viewer.next_event()).await };
            let event = self.runtime.block_on(next).expect("the awaited event").unwrap();
            if wanted(&self.viewer, &event) {
                return event;
            }
        }
    }

    #[track_caller]
    pub(crate) fn until_interrupted(&mut self, code: &str) {
        self.until(|_, event| matches!(event, ViewerEvent::Interrupted(problem) if problem.code() == code));
    }

    /// Waits for a preset, and for its first picture. Returns the code of its reason.
    #[track_caller]
    pub(crate) fn until_preset(&mut self, wanted: PresetName, width: u32) -> String {
        let event = self.until(|_, event| matches!(event, ViewerEvent::Preset { preset, .. } if *preset == wanted));
        self.until(|viewer, event| *event == ViewerEvent::Picture && viewer.picture().size().width == width);
        if let ViewerEvent::Preset { reason: Some(reason), .. } = event { reason.code().into() } else { String::new() }
    }

    /// Reads events until none arrives for 150 ms.
    pub(crate) fn until_quiet(&mut self) {
        let mut next = || {
            self.runtime
                .block_on(async { tokio::time::timeout(Duration::from_millis(150), self.viewer.next_event()).await })
        };
        while next().is_ok() {}
    }

    /// Reads events for `time`, to show that something does not happen.
    pub(crate) fn idle_for(&mut self, time: Duration) {
        let events = async { while self.viewer.next_event().await.is_ok() {} };
        self.runtime.block_on(async { tokio::time::timeout(time, events).await }).unwrap_err();
    }

    pub(crate) fn close(self) {
        self.runtime.block_on(self.viewer.close());
    }

    /// The node's monitors, from the left.
    pub(crate) fn listed(&self) -> Vec<(String, Rect)> {
        let area = |each: &framewire_engine::Monitor| Rect::new(each.x as u32, each.y as u32, each.width, each.height);
        self.viewer.monitors().iter().map(|each| (each.name.clone(), area(each))).collect()
    }

    /// Waits for the viewer to end, and returns the error code.
    #[track_caller]
    pub(crate) fn end_code(&mut self) -> String {
        let ended = async {
            loop {
                if let Err(problem) = self.viewer.next_event().await {
                    return problem.code().into();
                }
            }
        };
        self.runtime.block_on(async { tokio::time::timeout(TEST_TIMEOUT, ended).await }).expect("an ending")
    }

    /// Waits, without requesting anything, until the viewer's picture equals the server's.
    #[track_caller]
    pub(crate) fn until_matches_server(&mut self, server: &XServer) {
        self.until_showing(&server.pixels());
    }

    #[track_caller]
    pub(crate) fn until_showing(&mut self, reference: &Picture) {
        let is_equal = |viewer: &Viewer| {
            viewer.picture().size() == reference.size() && differing_pixels(viewer.picture(), reference.view()) == 0
        };
        if !is_equal(&self.viewer) {
            self.until(|viewer, _| is_equal(viewer));
        }
    }

    #[track_caller]
    pub(crate) fn exact(&mut self) -> Picture {
        self.viewer.request_exact();
        self.until(|_, event| *event == ViewerEvent::Exact);
        owned(self.viewer.picture())
    }

    /// Connects, and waits until the viewer knows the node's state.
    pub(crate) fn ready(link: &str) -> Self {
        let mut client = Self::connect(link);
        client.until(|_, event| matches!(event, ViewerEvent::Watching(_) | ViewerEvent::Interrupted(_)));
        client
    }

    /// Connects, and takes control.
    pub(crate) fn holding(link: &str) -> Self {
        let mut client = Self::ready(link);
        client.take().unwrap();
        client
    }

    #[track_caller]
    pub(crate) fn take(&mut self) -> Result<(), Problem> {
        self.viewer.request_control(ControlRequest::Take);
        self.await_answer()
    }

    #[track_caller]
    pub(crate) fn await_answer(&mut self) -> Result<(), Problem> {
        match self.until(|viewer, event| viewer.has_control() || matches!(event, ViewerEvent::Refused(_))) {
            ViewerEvent::Refused(problem) => Err(problem),
            _ => Ok(()),
        }
    }

    /// Waits for control to end, and returns the reason.
    #[track_caller]
    pub(crate) fn await_release(&mut self) -> String {
        self.until(|viewer, _| !viewer.has_control());
        self.viewer.control().last_release.as_ref().unwrap().reason.to_string()
    }

    /// Sends the inputs, and returns the error code, or an empty string if they were applied.
    #[track_caller]
    pub(crate) fn apply(&mut self, inputs: &[Input]) -> String {
        let sent = self.viewer.apply_input(inputs.into()).unwrap();
        match self.until(|_, event| matches!(event, ViewerEvent::Applied { id, .. } if *id == sent)) {
            ViewerEvent::Applied { problem: Some(problem), .. } => problem.code().into(),
            _ => String::new(),
        }
    }
}
