//! What a node gives the recorder of demonstrations, which is in `framewire-agent`.

use std::{
    pin::Pin,
    sync::{Arc, atomic::AtomicBool},
};

use framewire_capture::{Change, Source, automation::Tree};
use framewire_protocol::builtin::{Element, Place};
use tokio::sync::watch;

use super::desktop::{describe_element, place_of};
use crate::{
    NodeChannel, Picture, Problem, Rect,
    node::{
        control::{ControlHandle, Hold, Job, SecretEntry},
        input_tap::Observed,
        shared::Shared,
    },
};

type Run = dyn FnOnce(TeachingNode, Vec<NodeChannel>, watch::Receiver<()>) -> Pin<Box<dyn Future<Output = ()> + Send>>
    + Send
    + Sync;

/// What serves `Permissions::teach`.
pub struct Teacher {
    /// It gets the recorder's channels and then that of the skills, and a value whose sender is dropped when it is to end.
    pub run: Box<Run>,
    /// False if a proxy has the channel of the skills.
    pub serves_skills: bool,
}

/// The node cannot stop while one of these exists.
#[derive(Clone)]
pub struct TeachingNode {
    pub(super) shared: Arc<Shared>,
    pub(super) control: ControlHandle,
}

impl TeachingNode {
    /// `observer` must not own this value.
    pub fn observe(&self, observer: impl Fn(u64, Observed<'_>) + Send + Sync + 'static) {
        _ = self.shared.tap.0.set(Box::new(observer));
    }

    /// Who has control.
    pub fn hold(&self) -> watch::Receiver<Option<Hold>> {
        self.control.hold.clone()
    }

    /// Whether the relay records the node.
    pub fn recording_flag(&self) -> Arc<AtomicBool> {
        self.shared.is_recorded.clone()
    }

    /// Its calls block.
    pub fn source(&self) -> &dyn Source {
        &*self.shared.source.backend
    }

    /// Those of the node's secrets.
    pub fn secret_names(&self) -> Vec<String> {
        self.shared.secrets.names().into_iter().map(Into::into).collect()
    }

    /// Replaces the values of the node's secrets.
    pub fn redact(&self, text: &str) -> String {
        self.shared.secrets.redact(text)
    }

    /// As viewers get them.
    pub fn describe(&self, tree: Tree) -> (Place, Vec<Element>) {
        let place = place_of(&self.shared, &tree);
        (place, tree.into_elements().into_iter().map(|element| describe_element(element, &self.shared)).collect())
    }

    /// The part of `area` that is on its centre's monitor, and that part's corner.
    pub fn capture(&self, area: framewire_protocol::builtin::Bounds) -> Option<(Picture, (i32, i32))> {
        let Ok(Some(Change::Monitors(monitors))) = self.source().observe().ok()?.next() else { return None };
        let (x, y) = (area.x.saturating_add_unsigned(area.width / 2), area.y.saturating_add_unsigned(area.height / 2));
        let monitor = monitors.iter().find(|monitor| monitor.contains(x, y))?;
        let mut capture = self.source().capture(monitor).ok()?;
        capture.catch_up().and_then(|()| capture.grab(&mut Vec::new())).ok()?;
        let (left, top) = (area.x.max(monitor.x), area.y.max(monitor.y));
        let width = area.width.saturating_sub(left.abs_diff(area.x));
        let height = area.height.saturating_sub(top.abs_diff(area.y));
        let part = Rect::new(left.abs_diff(monitor.x), top.abs_diff(monitor.y), width, height);
        let part = Some(part.intersection(capture.picture().size().rect())).filter(|part| !part.is_empty())?;
        let mut picture = Picture::new(part.size());
        picture.paste(capture.picture().crop(part), 0, 0);
        Some((picture, (left, top)))
    }

    async fn run(&self, turn: u64, job: Job) -> Result<(), Problem> {
        let Some(jobs) = &self.control.jobs else { return Err(framewire_protocol::not_allowed("control")) };
        jobs.run(turn, job).await
    }

    /// Returns once the input that came before has been applied.
    pub async fn flush(&self, turn: u64) -> Result<(), Problem> {
        self.run(turn, Job::Flush).await
    }

    /// Without a `value`, that of the node's secret of this name.
    pub async fn type_secret(
        &self,
        turn: u64,
        name: &str,
        value: Option<String>,
        entry: SecretEntry,
    ) -> Result<(), Problem> {
        let value = value.map_or_else(|| self.shared.secrets.get(name), Ok)?;
        self.run(turn, Job::TypeSecret { name: name.into(), value, entry }).await
    }
}
