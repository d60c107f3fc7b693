//! What the live view and the player share.

use std::{fmt::Display, sync::Arc, time::Duration};

use framewire_command::printable;
use framewire_engine::{Monitor, Problem, code};
use tokio::time::{Instant, sleep_until};
use winit::{
    event::WindowEvent,
    window::{Fullscreen, Window},
};

/// What the main thread forwards to the paint thread.
pub(super) enum UiEvent {
    Window(WindowEvent),
    /// To the right and down, whether or not the cursor can follow.
    MouseMotion([f64; 2]),
}

/// How long a message or the list of shortcuts stays in the banner.
pub(super) const MESSAGE_DURATION: Duration = Duration::from_secs(8);

pub(crate) fn window_error(cause: impl Display) -> Problem {
    let hint = "Run it on a desktop, or open the link in a browser, or use `framewire snapshot`.";
    Problem::new(code::SYSTEM_ERROR, format!("No window can be opened: {cause}."), hint)
}

/// Cycles through each monitor, and then `all`.
pub(super) fn next_monitor(monitors: &[Monitor], current: &str) -> Option<String> {
    let names = || monitors.iter().map(|monitor| &*monitor.name).chain((monitors.len() > 1).then_some("all"));
    names().skip_while(|&name| name != current).nth(1).or(names().next()).map(Into::into)
}

pub(super) fn toggle_full_screen(window: &Window) {
    window.set_fullscreen(window.fullscreen().is_none().then_some(Fullscreen::Borderless(None)));
}

/// Sleeps until the earliest deadline, or for ever if there is none.
pub(super) async fn sleep_until_first<const N: usize>(deadlines: [Option<Instant>; N]) {
    match deadlines.into_iter().flatten().min() {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

/// Sends a title to the window system only when it changes.
pub(super) struct TitleBar {
    window: Arc<Window>,
    title: String,
}

impl TitleBar {
    pub(super) fn new(window: Arc<Window>) -> Self {
        Self { window, title: String::new() }
    }

    pub(super) fn set(&mut self, text: &str) {
        let title = printable(&format!("{text} - framewire"));
        if self.title != title {
            self.window.set_title(&title);
            self.title = title;
        }
    }
}
