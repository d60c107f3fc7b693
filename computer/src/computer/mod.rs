//! One computer. A task of its own takes it through its states, one command at a time, so ten callers cause one wake.

mod awake;
mod command;
mod history;
mod lifecycle;
mod persistence;
mod requests;
mod skills;
mod state;

use std::{path::PathBuf, sync::Arc, time::Duration};

use framewire_engine::{Links, NodeOptions, Problem, Proxy, builtin};
use tokio::sync::{mpsc, oneshot};

pub(crate) use self::command::{Action, Caller};
use self::{command::Command, lifecycle::Lifecycle, state::State};
pub use self::{history::CommandRecord, state::ComputerInfo};
use crate::{host::Host, record::Record};

/// In a computer's folder.
pub(crate) const LINKS_FILE: &str = "links";
/// A computer that is falling asleep writes its history at once, but answers only when its home is saved.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The supervisor's handle.
#[derive(Clone)]
pub(crate) struct Computer {
    commands: mpsc::Sender<Command>,
    state: Arc<State>,
    proxy: Proxy,
    folder: PathBuf,
}

impl Computer {
    /// With `is_new`, it fails if the relay cannot be reached. Otherwise it keeps trying.
    pub(crate) async fn start(host: Arc<Host>, record: Record, is_new: bool) -> Result<Self, Problem> {
        let folder = record.folder(&host.root);
        let mut options = NodeOptions::default();
        options.allow = record.definition.settings.allow;
        let library = skills::open(&host, &record)?;
        options.channels = builtin::computer_channels().into();
        options.channels.extend(library.as_ref().map(|_| builtin::skills_channel()));
        options.links_file = Some(folder.join(LINKS_FILE));
        options.waits_for_relay = !is_new;
        // A recording of a deleted computer with this name is then not continued.
        options.label = Some(record.definition.key());
        let link = host.link_for(&record.definition.name, &mut options)?;
        let (proxy, events) = Proxy::start(link, options, state::asleep(&record.definition.name)).await?;
        let state = Arc::new(State::new(record, host.storage.is_some(), proxy.channels()[0].clone()));
        let (commands, inbox) = mpsc::channel(command::MAX_QUEUED);
        let computer = Self { commands, state: state.clone(), proxy: proxy.clone(), folder };
        tokio::spawn(requests::serve(computer.clone()));
        if let Some((library, channel)) = library.clone().zip(proxy.channels().last()) {
            tokio::spawn(library.serve(channel.clone()));
        }
        tokio::spawn(Lifecycle::new(host, state, proxy, events, inbox, library).run());
        Ok(computer)
    }

    pub(crate) fn info(&self) -> ComputerInfo {
        self.state.info()
    }

    pub(crate) fn record(&self) -> Record {
        self.state.record()
    }

    /// Whether it has been deleted, here or on another host.
    pub(crate) fn is_deleted(&self) -> bool {
        self.state.is_deleted()
    }

    /// Returns once it has been deleted or stopped, and has left the relay.
    pub(crate) async fn ended(&self) {
        self.commands.closed().await;
    }

    pub(crate) async fn history(&self) -> Vec<CommandRecord> {
        if self.info().state == builtin::ComputerState::Awake {
            _ = tokio::time::timeout(FLUSH_TIMEOUT, self.act(Action::FlushHistory)).await;
        }
        history::read(&self.folder)
    }

    pub(crate) fn audit(&self, action: &'static str) {
        self.proxy.audit(action, format!("by {}", Caller::operator().name));
    }

    pub(crate) async fn links(&self, lifetime: Duration) -> Result<Links, Problem> {
        self.proxy.links(lifetime).await
    }

    /// The action goes on if this is dropped.
    pub(crate) async fn act(&self, action: Action) -> Result<(), Problem> {
        let (reply, answer) = oneshot::channel();
        _ = self.commands.send(Command { action, caller: Caller::operator(), reply }).await;
        answer.await.unwrap_or_else(|_| Err(command::gone()))
    }
}
