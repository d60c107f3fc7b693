//! A browser as a [`Source`], and as a [`Browser`].

use std::{
    sync::{Arc, Weak},
    task::Waker,
};

use framewire_codec::Size;

use super::{
    accessibility::PageAccessibility,
    address,
    client::{Client, has_closed},
    navigation::LOAD_TIMEOUT,
    screencast::MONITOR_NAME,
    shortcuts,
};
use crate::{
    Capture, Change, Error, Monitor, Observer, Source,
    automation::{Accessibility, Browser, BrowserAction, BrowserState, Operator},
    input::Injector,
    support::session::SessionSource,
};

/// Null for a field in a closed shadow root, or in a frame of another origin.
const AUTOCOMPLETE: &str = r#"{
  let field = document.activeElement, inner;
  while ((inner = (field?.shadowRoot ?? field?.contentDocument)?.activeElement)) field = inner;
  field?.matches("input, textarea") || field?.isContentEditable ? field.getAttribute("autocomplete") ?? "" : null;
}"#;

/// Dropping it closes a browser that framewire launched.
pub struct BrowserSource {
    pub(super) session: SessionSource,
    /// The desktop that its window is on. Without one, the picture and the input go through DevTools.
    pub(super) desktop: Option<Arc<dyn Source>>,
    pub(super) client: Arc<Client>,
    pub(super) shortcoming: Option<String>,
}

impl BrowserSource {
    /// Why the browser has no window, where it could have one.
    pub fn shortcoming(&self) -> Option<&str> {
        self.shortcoming.as_deref()
    }

    fn screen(&self) -> &dyn Source {
        self.desktop.as_deref().unwrap_or(&self.session)
    }
}

impl Source for BrowserSource {
    fn description(&self) -> String {
        self.session.description()
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        let mut session = self.session.observe()?;
        let Some(desktop) = &self.desktop else { return Ok(session) };
        // This fails, with the cause, while the browser is not running.
        session.next()?;
        Ok(Box::new(WindowObserver::new(desktop.observe()?, self.client.clone())))
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        self.screen().capture(monitor)
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        self.screen().injector()
    }

    fn max_size(&self) -> Option<Size> {
        self.screen().max_size()
    }

    fn resize(&self, size: Size, scale: u32) -> Result<(), Error> {
        self.screen().resize(size, scale)
    }

    fn accessibility(&self) -> Result<Box<dyn Accessibility>, Error> {
        // Only the desktop's tree has the browser's own dialogs and menus.
        self.screen().accessibility().or_else(|_| Ok(Box::new(PageAccessibility::new(self.client.clone()))))
    }

    fn browser(&self) -> Option<Arc<dyn Browser>> {
        Some(Arc::new(BrowserHandle(self.client.clone())))
    }
}

/// Observes the desktop of a browser's window for as long as the browser runs, under a browser's name for the monitor.
struct WindowObserver {
    desktop: Box<dyn Observer>,
    client: Arc<Client>,
    _listener: Arc<dyn Fn() + Send + Sync>,
}

impl WindowObserver {
    fn new(desktop: Box<dyn Observer>, client: Arc<Client>) -> Self {
        let (waker, browser) = (desktop.waker(), client.clone());
        let listener: Arc<dyn Fn() + Send + Sync> = Arc::new(move || {
            if !browser.has_tabs() {
                waker.wake_by_ref();
            }
        });
        client.add_listener(Arc::downgrade(&listener));
        Self { desktop, client, _listener: listener }
    }
}

impl Observer for WindowObserver {
    fn waker(&self) -> Waker {
        self.desktop.waker()
    }

    fn follow_pointer(&mut self, on: bool) -> Result<(), Error> {
        self.desktop.follow_pointer(on)
    }

    fn next(&mut self) -> Result<Option<Change>, Error> {
        if !self.client.has_tabs() {
            return Err(has_closed());
        }
        let mut change = self.desktop.next()?;
        if let Some(Change::Monitors(monitors)) = &mut change {
            for monitor in monitors {
                monitor.name = MONITOR_NAME.into();
            }
        }
        Ok(change)
    }
}

struct BrowserHandle(Arc<Client>);

impl Browser for BrowserHandle {
    fn state(&self) -> BrowserState {
        self.0.state()
    }

    fn watch(&self, listener: Weak<dyn Fn() + Send + Sync>) {
        self.0.add_listener(listener);
    }

    fn act(&self, tab: Option<u32>, action: BrowserAction) -> Result<(), Error> {
        self.0.act(tab, action, LOAD_TIMEOUT)
    }

    fn host_of(&self, address: &str) -> Option<String> {
        address::host_of(address)
    }

    fn press(&self, chord: &str) -> Result<bool, Error> {
        shortcuts::press(&self.0, chord)
    }

    fn autocomplete(&self) -> Option<String> {
        let tab = self.0.tab(None).ok().filter(|tab| tab.dialog.is_none())?;
        let script = serde_json::json!({ "expression": AUTOCOMPLETE, "silent": true });
        self.0.call(&tab.session, "Runtime.evaluate", script).ok()?["result"]["value"].as_str().map(Into::into)
    }

    fn set_operator(&self, operator: Option<Operator>) {
        *self.0.operator.lock() = operator;
    }
}
