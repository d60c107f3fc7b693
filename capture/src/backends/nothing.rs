//! The source of a node that has only a terminal.

use crate::{
    Capture, Error, Monitor, Observer, Source,
    support::session::{SessionObserver, SessionState},
};

pub struct Nothing;

impl Source for Nothing {
    fn description(&self) -> String {
        "a terminal".into()
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        let session_state = SessionState::default();
        session_state.publish_monitors(Ok(Vec::new()));
        Ok(Box::new(SessionObserver::new(session_state.into())))
    }

    fn capture(&self, _: &Monitor) -> Result<Box<dyn Capture>, Error> {
        Err(Error::new("This node shares no desktop.", "Start it with another `--source`."))
    }
}
