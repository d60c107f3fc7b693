//! Taking over: the lock, input into real programs, the page, the window, the terminal and the audit.

mod audit;
mod desktops;
mod lock;
mod page;
mod prompts;
mod reservation;
mod settings;
mod shortcuts;
mod terminal;
mod typing;
mod window;

use framewire_engine::{ControlRequest, Input, Problem, Rect, Size, ViewerEvent};
use framewire_rig::{Form, Process, XServer};

use crate::support::Watcher;

const SIZE: Size = Size::new(800, 500);

fn key(name: &str, is_down: bool) -> Input {
    Input::Key { key: name.into(), code: String::new(), is_down }
}

fn text(text: &str) -> Input {
    Input::Text { text: text.into() }
}

/// A form that has the keyboard, under a window manager.
pub(crate) struct Office {
    pub(crate) form: Form,
    _manager: Process,
    pub(crate) server: XServer,
}

impl Office {
    pub(crate) fn start() -> Self {
        Self::on(XServer::start(SIZE), SIZE.rect())
    }

    fn on(server: XServer, monitor: Rect) -> Self {
        let (_manager, form) = (server.manage_windows(), Form::open(server.command(Form::PYTHON), monitor));
        form.await_value("active", true);
        Self { form, _manager, server }
    }
}

impl Watcher {
    /// Once it knows the node.
    pub(crate) fn ready(link: &str) -> Self {
        let mut watcher = Self::connect(link);
        watcher.until(|_, event| matches!(event, ViewerEvent::Watching(_) | ViewerEvent::Interrupted(_)));
        watcher
    }

    pub(crate) fn holding(link: &str) -> Self {
        let mut watcher = Self::ready(link);
        watcher.take().unwrap();
        watcher
    }

    #[track_caller]
    pub(crate) fn take(&mut self) -> Result<(), Problem> {
        self.viewer.request_control(ControlRequest::Take);
        self.await_answer()
    }

    #[track_caller]
    fn await_answer(&mut self) -> Result<(), Problem> {
        match self.until(|viewer, event| viewer.has_control() || matches!(event, ViewerEvent::Refused(_))) {
            ViewerEvent::Refused(problem) => Err(problem),
            _ => Ok(()),
        }
    }

    /// Returns the reason.
    #[track_caller]
    fn await_release(&mut self) -> String {
        self.until(|viewer, _| !viewer.has_control());
        self.viewer.control().last_release.as_ref().unwrap().reason.to_string()
    }

    /// The code that it is refused with, or nothing.
    #[track_caller]
    pub(crate) fn apply(&mut self, inputs: &[Input]) -> String {
        let sent = self.viewer.apply_input(inputs.into()).unwrap();
        match self.until(|_, event| matches!(event, ViewerEvent::Applied { id, .. } if *id == sent)) {
            ViewerEvent::Applied { problem: Some(problem), .. } => problem.code().into(),
            _ => String::new(),
        }
    }
}
