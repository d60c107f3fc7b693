//! The state of the node and of control.

use framewire_engine::{Monitor, Permissions, Problem, Role, builtin};
use tokio::time::Instant;

use crate::{
    computer::Computer,
    error::{Error, Result},
    geometry::Point,
    session::Activity,
};

/// Who has control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ControlHolder {
    /// This [`Computer`].
    You,
    /// Nobody. The next input takes control.
    Nobody,
    /// A person.
    Person,
    /// An agent on another connection.
    AnotherAgent,
}

/// The output of [`Computer::status`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// The node's name.
    pub node: String,
    /// Why there is no picture; `None` if the node is live.
    pub problem: Option<Problem>,
    /// The node's monitors.
    pub monitors: Vec<Monitor>,
    /// Who has control.
    pub control: ControlHolder,
    /// The name of whoever has control.
    pub holder: Option<String>,
    /// What this link may do besides watching.
    pub allowed: Permissions,
    /// For a computer of `framewire computer`, which asking does not wake.
    pub computer: Option<builtin::ComputerStatus>,
    /// The id of the latest screenshot.
    pub latest_frame: Option<u64>,
    /// Where the pointer was last seen, in the pixels of the latest screenshot.
    pub pointer: Option<Point>,
}

impl Computer {
    /// Reports the monitors, who has control, what is allowed, and why there is no picture if there is none.
    pub async fn status(&self) -> Result<Status, Error> {
        let _call = self.session.begin(Activity::Call);
        let computer = self.session.computer_status().await;
        let node = self.session.node.clone();
        let may_control = self.session.may_control;
        let status = self.session.with_state(move |state| {
            let control = state.viewer.control();
            Ok(Status {
                node,
                problem: state.check_live().err().map(Problem::from),
                monitors: state.viewer.monitors().into(),
                control: match &control.holder {
                    _ if state.viewer.has_control() => ControlHolder::You,
                    None => ControlHolder::Nobody,
                    Some(holder) if holder.role == Role::Agent => ControlHolder::AnotherAgent,
                    Some(_) => ControlHolder::Person,
                },
                holder: control.holder.as_ref().map(|holder| holder.name.clone()),
                allowed: if may_control { control.allowed } else { Permissions::default() },
                computer,
                latest_frame: state.frames.latest_id(),
                pointer: state
                    .frames
                    .get(None)
                    .ok()
                    .flatten()
                    .zip(state.pointer.position(state.viewer.pointer_on_desktop(), Instant::now()))
                    .map(|(frame, (x, y))| {
                        let bounds = frame.desktop_to_image(builtin::Bounds { x, y, width: 1, height: 1 });
                        Point::new(bounds.x, bounds.y)
                    }),
            })
        });
        status.await
    }
}
