//! Publishes a browser's tabs, and tells the browser whether the holder of control may upload files.

use std::{path::PathBuf, sync::Arc, time::Duration};

use framewire_capture::automation::{self, Browser, Operator};
use framewire_protocol::builtin::{self, BrowserState, Dialog, MAX_URL_LENGTH, MAX_VALUE_LENGTH, Tab};
use tokio::sync::Notify;

use crate::{
    NodeChannel,
    node::{control::ControlHandle, secrets::Secrets, shared::Shared},
};

/// A page can change its title many times a second.
const MIN_PERIOD: Duration = Duration::from_millis(100);
/// With these limits, in bytes, as many tabs as a list holds fit into a message.
const MAX_TABS: usize = 64;
const MAX_TITLE_LENGTH: usize = 120;
const MAX_OTHER_URL_LENGTH: usize = 250;

pub(super) fn state_of(browser: &dyn Browser, secrets: &Secrets) -> BrowserState {
    let automation::BrowserState { mut tabs, dialog } = browser.state();
    let mut excess = tabs.len().saturating_sub(MAX_TABS);
    tabs.retain(|tab| {
        let is_dropped = excess > 0 && !tab.is_active;
        excess -= usize::from(is_dropped);
        !is_dropped
    });
    let tab = |automation::Tab { id, title, url, is_active, is_loading }| Tab {
        id,
        title: secrets.shorten(&title, MAX_TITLE_LENGTH),
        url: secrets.shorten(&url, if is_active { MAX_URL_LENGTH } else { MAX_OTHER_URL_LENGTH }),
        is_active,
        is_loading,
    };
    let dialog = dialog.map(|automation::Dialog { kind, message, is_visible, .. }| Dialog {
        kind,
        message: secrets.shorten(&message, MAX_VALUE_LENGTH),
        is_visible,
    });
    BrowserState { tabs: tabs.into_iter().map(tab).collect(), dialog }
}

/// The source may outlast the node.
struct OperatorGuard(Arc<dyn Browser>);

impl Drop for OperatorGuard {
    fn drop(&mut self) {
        self.0.set_operator(None);
    }
}

pub(super) async fn run(
    channel: NodeChannel,
    mut control: ControlHandle,
    shared: Arc<Shared>,
    uploads: Option<PathBuf>,
) {
    let Some(browser) = shared.source.backend.browser() else { return };
    let _guard = OperatorGuard(browser.clone());
    let changed = Arc::new(Notify::new());
    let notifier = changed.clone();
    let listener: Arc<dyn Fn() + Send + Sync> = Arc::new(move || notifier.notify_one());
    browser.watch(Arc::downgrade(&listener));

    let publish = async {
        let mut published = None;
        loop {
            let state = Some(state_of(&*browser, &shared.secrets));
            if let Some(state) = state.as_ref().filter(|_| state != published) {
                _ = channel.send(builtin::encode(state)).await;
            }
            published = state;
            tokio::time::sleep(MIN_PERIOD).await;
            changed.notified().await;
        }
    };
    let follow_holder = async {
        while control.hold.changed().await.is_ok() {
            let holder = control.hold.borrow().as_ref().map(|hold| hold.holder.id);
            browser.set_operator(
                holder.map(|id| Operator { uploads: uploads.clone().filter(|_| shared.roster.covers_files(id)) }),
            );
        }
    };
    tokio::select! {
        () = publish => {}
        () = follow_holder => {}
    }
}
