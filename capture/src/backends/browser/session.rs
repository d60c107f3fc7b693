//! One connection to a browser, from its first reply until it closes.

use std::{
    sync::{Arc, mpsc},
    time::{Duration, Instant, SystemTime},
};

use serde_json::{Value, json};

use super::{
    client::has_closed,
    event::Event,
    screencast::Screencast,
    tabs::{Mode, Tabs},
};
use crate::{Error, support::session::SessionState};

/// The capacity of the event queue, which fills while a frame is decoded. The browser sends at most three frames
/// unacked.
pub(super) const MAX_QUEUED_EVENTS: usize = 64;
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
/// The time from the browser's first reply until it must have a tab.
const OPEN_TIMEOUT: Duration = Duration::from_secs(5);
/// The time from a navigation until the cookies are saved.
const SAVE_DELAY: Duration = Duration::from_millis(300);
/// Chromium writes its cookies every 30 s, or once 512 changes wait. Replacing a cookie is two changes.
const COOKIES_TO_FORCE_A_SAVE: usize = 260;

pub(super) struct Session {
    tabs: Tabs,
    screencast: Screencast,
    /// When the browser must have answered, or have a tab. `None` once it has started.
    deadline: Option<Instant>,
    saves_cookies: bool,
    save_at: Option<Instant>,
}

impl Session {
    /// With `saves_cookies`, a login outlasts a browser that is killed right after it.
    pub(super) fn new(tabs: Tabs, saves_cookies: bool) -> Self {
        let deadline = Some(Instant::now() + REPLY_TIMEOUT);
        Self { tabs, screencast: Screencast::default(), deadline, saves_cookies, save_at: None }
    }

    pub(super) fn has_started(&self) -> bool {
        self.deadline.is_none()
    }

    /// Returns why it ended. A browser that framewire launched is closed with the source.
    pub(super) fn run(
        &mut self,
        state: &Arc<SessionState>,
        sender: mpsc::SyncSender<Event>,
        events: mpsc::Receiver<Event>,
    ) -> Error {
        // A full queue wakes the session anyway.
        state.set_notifier(move || _ = sender.try_send(Event::Wake));
        while !state.is_stopped() {
            let first =
                match [self.tabs.due(), self.screencast.due(), self.deadline, self.save_at].into_iter().flatten().min()
                {
                    Some(due) => events.recv_timeout(due.saturating_duration_since(Instant::now())).ok(),
                    None => events.recv().ok(),
                };
            for event in first.into_iter().chain(events.try_iter().take(MAX_QUEUED_EVENTS)) {
                match event {
                    Event::Message(message) => self.handle_message(message),
                    Event::Input(request) => self.tabs.send_input(request),
                    Event::Call(call) => self.tabs.send_call(call),
                    Event::Wake => {}
                    Event::Closed => return has_closed(),
                }
            }
            if let Err(error) = self.update(state) {
                return error;
            }
        }
        if self.tabs.mode != Mode::Attached {
            self.tabs.devtools.call("", "Browser.close", json!({}));
        }
        Error::new("Sharing has ended.", "")
    }

    fn handle_message(&mut self, mut message: Value) {
        let has_navigated =
            ["Page.frameStoppedLoading", "Page.navigatedWithinDocument"].iter().any(|name| message["method"] == *name);
        if has_navigated && self.saves_cookies {
            self.save_at.get_or_insert(Instant::now() + SAVE_DELAY);
        }
        self.screencast.handle_message(&mut message, &mut self.tabs.devtools);
        let had_answered = self.tabs.has_answered();
        self.tabs.handle_message(message);
        if self.tabs.has_answered() && !had_answered {
            self.deadline = Some(Instant::now() + OPEN_TIMEOUT);
        }
    }

    fn update(&mut self, state: &SessionState) -> Result<(), Error> {
        if let Some((size, scale)) = state.requested_size() {
            self.tabs.resize(size, scale);
        }
        if self.save_at.take_if(|at| Instant::now() >= *at).is_some() {
            self.save_cookies();
        }
        let is_starting = self.deadline.is_some_and(|deadline| Instant::now() < deadline);
        if is_starting && !(self.tabs.has_answered() && self.tabs.is_settled()) {
            return Ok(());
        }
        if !self.tabs.has_answered() {
            return Err(Error::new("The browser does not answer.", "Restart it; sharing then resumes by itself."));
        }
        self.deadline = None;
        self.tabs.publish();
        if self.tabs.mode == Mode::Windowed {
            // Its desktop has the monitor. This only says that the browser runs.
            state.publish_monitors(Ok(Vec::new()));
        } else {
            self.screencast.update(&mut self.tabs, state);
        }
        Ok(())
    }

    /// DevTools has no call for this, so one cookie of no site is replaced until the browser writes them all.
    fn save_cookies(&mut self) {
        let expires = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() + 60;
        let cookie = |value: usize| json!({ "name": "save", "value": value.to_string(), "url": "http://framewire.invalid", "expires": expires });
        let cookies: Vec<_> = (0..COOKIES_TO_FORCE_A_SAVE).map(cookie).collect();
        self.tabs.devtools.call("", "Storage.setCookies", json!({ "cookies": cookies }));
    }
}
