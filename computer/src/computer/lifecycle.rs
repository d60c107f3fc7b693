//! A computer's task while it sleeps.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use framewire_agent::teach::Library;
use framewire_engine::{Problem, Proxy, ProxyEvent, code};
use tokio::{sync::mpsc, time::sleep_until};

use super::{
    awake::{self, Activity, Outcome},
    command::{Action, Caller, Command},
    history,
    persistence::Persistence,
    state::{State, asleep},
};
use crate::{error::wake_failed, host::Host, record::unix_now, sandbox::Job, storage::LEASE_TIME};

/// Callers that come this soon after a wake has failed get the same answer.
const FAILURE_MEMORY: Duration = Duration::from_secs(1);
/// After a request to the object store has failed.
const RETRY_PERIOD: Duration = Duration::from_secs(30);
/// Each check is a request to the object store, for each sleeping computer.
const DELETION_CHECK_PERIOD: Duration = Duration::from_secs(300);

pub(super) struct Lifecycle {
    context: awake::Context,
    failure: Option<(Problem, Instant)>,
    /// When to try again to save the home to the object store.
    save_at: Instant,
    /// When to look whether another host has deleted it.
    check_at: Instant,
}

impl Lifecycle {
    pub(super) fn new(
        host: Arc<Host>,
        state: Arc<State>,
        proxy: Proxy,
        events: mpsc::UnboundedReceiver<ProxyEvent>,
        inbox: mpsc::Receiver<Command>,
        library: Option<Library>,
    ) -> Self {
        let persistence = Persistence { host, state };
        let context = awake::Context { persistence, proxy, events, inbox, library, activity: Activity::default() };
        Self { context, failure: None, save_at: Instant::now(), check_at: Instant::now() }
    }

    pub(super) async fn run(mut self) {
        let mut next = None;
        loop {
            let context = &mut self.context;
            if context.persistence.state.is_deleted() {
                return Box::pin(self.end_links()).await;
            }
            let (host, check_at) = (context.persistence.host.clone(), self.check_at);
            let check_turn = async {
                sleep_until(check_at.into()).await;
                host.deletion_checks.acquire().await
            };
            let command = match next.take() {
                Some(command) => command,
                None => tokio::select! {
                    biased;
                    Some(event) = context.events.recv() => {
                        context.on_proxy_event(event);
                        continue;
                    }
                    command = context.inbox.recv() => match command {
                        Some(command) => command,
                        None => return,
                    },
                    () = sleep_until(self.save_at.into()), if context.persistence.is_behind() => {
                        if let Err(problem) = Box::pin(self.save()).await {
                            tracing::warn!("the home of {} is not saved: {problem}", self.context.persistence.definition().name);
                        }
                        continue;
                    }
                    _turn = check_turn, if host.storage.is_some() => {
                        let is_done = Box::pin(context.persistence.check_deletion()).await.is_ok();
                        self.check_at = Instant::now() + if is_done { DELETION_CHECK_PERIOD } else { RETRY_PERIOD };
                        continue;
                    }
                },
            };
            // Boxed, so that a sleeping computer does not keep the memory of all this.
            match Box::pin(self.on_command(command)).await {
                Next::Wait => {}
                Next::Handle(command) => next = Some(command),
                Next::End => return,
            }
        }
    }

    async fn save(&mut self) -> Result<(), Problem> {
        let persistence = &self.context.persistence;
        let saved = async { persistence.close(&persistence.open().await?).await }.await;
        self.save_at = Instant::now() + RETRY_PERIOD;
        saved
    }

    async fn on_command(&mut self, command: Command) -> Next {
        let Command { action, caller, .. } = &command;
        let (outcome, next) = match action {
            Action::Begin | Action::Wake => return self.wake(command).await,
            Action::Sleep if self.context.persistence.is_behind() => (self.save().await, Next::Wait),
            Action::End | Action::Sleep | Action::FlushHistory => (Ok(()), Next::Wait),
            Action::Reset { confirm, is_browser_only } => {
                (self.reset(confirm, *is_browser_only, caller).await, Next::Wait)
            }
            Action::SetMaxAwake(time) => {
                self.failure = None;
                (self.context.persistence.set_max_awake(*time).await, Next::Wait)
            }
            Action::CheckDeletion => (self.context.persistence.check_deletion().await, Next::Wait),
            Action::Delete => (self.delete(caller).await, Next::Wait),
            Action::Stop => {
                let hint = "It is back when `framewire computer serve` runs again.";
                self.context
                    .proxy
                    .stop(Problem::new(code::SHARE_ENDED, "Its supervisor has stopped.", hint), false)
                    .await;
                (Ok(()), Next::End)
            }
        };
        _ = command.reply.send(outcome);
        next
    }

    async fn wake(&mut self, command: Command) -> Next {
        if let Some((problem, _)) = self.failure.as_ref().filter(|(_, at)| at.elapsed() < FAILURE_MEMORY) {
            _ = command.reply.send(Err(problem.clone()));
            return Next::Wait;
        }
        let outcome = awake::run(&mut self.context, command).await;
        self.save_at = Instant::now() + RETRY_PERIOD;
        match outcome {
            Outcome::Failed(problem) => self.failure = Some((problem, Instant::now())),
            Outcome::Slept(Some(command)) => return Next::Handle(command),
            Outcome::Slept(None) => {}
        }
        Next::Wait
    }

    async fn reset(&mut self, confirm: &str, is_browser_only: bool, caller: &Caller) -> Result<(), Problem> {
        let awake::Context { persistence, proxy, .. } = &self.context;
        let computer = persistence.definition();
        awake::check_confirmation(&computer.name, confirm)?;
        if is_browser_only {
            let home = persistence.open().await?;
            let lease = persistence.host.storage.as_ref().map(|_| LEASE_TIME);
            let removed = match persistence.host.launcher.launch(&computer, &home, Job::ResetBrowser, lease).await {
                Ok(sandbox) => sandbox.stop(|_| {}).await.map_err(|cause| {
                    Problem::new(
                        code::FILE_ERROR,
                        format!("The profile was not reset: {cause}"),
                        "Reset the whole home.",
                    )
                }),
                Err(error) => Err(wake_failed(error)),
            };
            removed.and(persistence.close(&home).await)?;
        } else {
            persistence.wipe().await?;
            history::clear(&persistence.state.record().folder(&persistence.host.root));
        }
        proxy.detach(asleep(&computer.name));
        proxy.audit(if is_browser_only { "reset-browser" } else { "reset" }, format!("by {}", caller.name));
        Ok(())
    }

    async fn delete(&mut self, caller: &Caller) -> Result<(), Problem> {
        let awake::Context { persistence, proxy, .. } = &self.context;
        let (computer, now) = (persistence.definition(), unix_now());
        // The relay has to end the links, and to write the audit.
        proxy.await_relay().await?;
        let stored = match &persistence.host.storage {
            Some(storage) => Some((storage, storage.delete(&computer, now).await?)),
            None => None,
        };
        if let Err(problem) = persistence.update(|record| record.definition.deleted_at = Some(now)).await {
            if let Some((storage, before)) = stored {
                storage.cancel_deletion(&before).await?;
            }
            return Err(problem);
        }
        proxy.audit("delete", format!("by {}", caller.name));
        Ok(())
    }

    async fn end_links(&self) {
        let message = format!("{} has been deleted.", self.context.persistence.definition().name);
        let reason = Problem::new(code::SHARE_ENDED, message, "Its owner can bring it back for 30 days.");
        self.context.proxy.stop(reason, true).await;
    }
}

enum Next {
    Wait,
    /// A command for which the computer was put to sleep.
    Handle(Command),
    End,
}
