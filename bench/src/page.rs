//! The page in a Chromium window, so that its pixels can be timed as any other viewer's.

use framewire_engine::Size;
use framewire_rig::{BrowserDriver, Host, LinkConditions, Relay, Shaper, wait_until};
use serde_json::{Value, json};

use crate::latency_probe::ViewerDisplay;

pub(crate) const SIZE: Size = Size::new(1280, 720);
/// 5 Mbit/s, a round trip of 60 ms, and 1% loss each way.
pub(crate) const LOSSY: LinkConditions = LinkConditions { loss: 0.01, ..LinkConditions::at(5_000_000) };

/// A relay that browsers reach over `link`, if that is given.
pub(crate) fn relay_behind(link: Option<LinkConditions>) -> (Relay, Option<Shaper>) {
    let mut relay = Relay::start(&[]);
    let shaper = link.map(|conditions| Shaper::for_browsers(&mut relay, conditions));
    (relay, shaper)
}

pub(crate) struct Page(pub(crate) BrowserDriver);

impl Page {
    /// Shows the picture alone, from the display's origin.
    pub(crate) fn open(link: &str, display: &ViewerDisplay, environment: &[(String, String)]) -> Self {
        let environment = [environment, &[("DISPLAY".into(), display.server.display.clone())]].concat();
        let page = Self(BrowserDriver::with_environment(&Host::default(), &["windowed-chromium"], &environment));
        page.0.ask(json!(["open", format!("{link}&ui=none"), { "width": SIZE.width, "height": SIZE.height }]));
        page.await_true("view.state.phase === 'live'");
        assert_eq!(page.evaluate("view.state.transport"), "WebTransport");
        page
    }

    pub(crate) fn evaluate(&self, script: &str) -> Value {
        self.0.ask(json!(["evaluate", 0, script]))
    }

    pub(crate) fn await_true(&self, condition: &str) {
        wait_until(condition, || self.evaluate(condition) == true);
    }

    pub(crate) fn take_control(&self) {
        self.evaluate("view.requestControl('take')");
        self.await_true("view.state.control.isMine");
    }

    pub(crate) fn devtools(&self, method: &str, params: Value) {
        self.0.ask(json!(["devtools", 0, method, [params]]));
    }
}
