//! A computer's task from a wake until it sleeps again.

use std::{
    collections::HashSet,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use framewire_agent::teach::Library;
use framewire_engine::{Problem, Proxy, ProxyEvent, builtin::ComputerState, code};
use futures_util::future::BoxFuture;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{sleep_until, timeout, timeout_at},
};

use super::{
    command::{Action, Command},
    history::{CommandRecord, History},
    persistence::Persistence,
    skills,
    state::asleep,
};
use crate::{
    error::wake_failed,
    home::Home,
    record::this_month,
    sandbox::{Job, Report, ReportWithStream, Request, SAVE_TIME, Sandbox},
    storage::{LEASE_TIME, RENEWAL_PERIOD},
};

const START_TIMEOUT: Duration = Duration::from_secs(45);
/// A kill of the supervisor loses at most this much of the awake time.
const ACCOUNTING_PERIOD: Duration = Duration::from_secs(30);
/// While a person watches, the disk's use is read this often.
const DISK_PERIOD: Duration = Duration::from_secs(5);
const ROOM_CHECK_PERIOD: Duration = Duration::from_millis(500);
/// A computer's programs can suspend its node.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// What the relay reports that keeps a computer awake.
#[derive(Default)]
pub(super) struct Activity {
    /// The agents that are in a call.
    callers: HashSet<u64>,
    people: u32,
}

/// What a computer's task has in every state.
pub(super) struct Context {
    pub(super) persistence: Persistence,
    pub(super) proxy: Proxy,
    pub(super) events: mpsc::UnboundedReceiver<ProxyEvent>,
    pub(super) inbox: mpsc::Receiver<Command>,
    pub(super) library: Option<Library>,
    pub(super) activity: Activity,
}

pub(super) enum Outcome {
    Failed(Problem),
    /// With a command that has yet to be carried out.
    Slept(Option<Command>),
}

impl Context {
    pub(super) fn on_proxy_event(&mut self, event: ProxyEvent) {
        match event {
            ProxyEvent::Disconnected => self.activity = Activity::default(),
            ProxyEvent::People(count) => self.activity.people = count,
            ProxyEvent::ViewerLeft(id) => _ = self.activity.callers.remove(&id),
            ProxyEvent::Renewed(link) => self.persistence.host.on_link(Ok(*link)),
            ProxyEvent::Ended(problem) => self.persistence.host.on_link(Err(problem)),
            ProxyEvent::Live => {}
        }
    }

    fn set_state(&self, state: ComputerState) {
        self.persistence.state.change(|inner| inner.state = state);
    }

    /// How much longer it may be awake for this waker. `None` without a cap.
    fn time_left(&self, waker: &str) -> Result<Option<Duration>, Problem> {
        let (computer, month) = (self.persistence.definition(), this_month());
        let own = computer.settings.max_awake.map(|most| most.saturating_sub(computer.usage.in_month(&month)));
        let wakers = self.persistence.host.time_left_for(&month, waker);
        let (message, flag) = match (own, wakers) {
            (Some(Duration::ZERO), _) => {
                (format!("{} has used its awake time for this month.", computer.name), "--max-awake")
            }
            (_, Some(Duration::ZERO)) => {
                (format!("The awake time of {waker:?} for this month is used."), "--max-awake-per-waker")
            }
            _ => return Ok(own.into_iter().chain(wakers).min()),
        };
        Err(Problem::new(code::WAKE_REFUSED, message, format!("It wakes again next month, or with a higher {flag}.")))
    }
}

pub(super) fn check_confirmation(name: &str, confirm: &str) -> Result<(), Problem> {
    if confirm.trim() == name {
        return Ok(());
    }
    Err(Problem::invalid(
        "A reset cannot be undone, so it has to be confirmed.",
        format!("Confirm it with the name {name}."),
    ))
}

/// `first` is the command that wakes it.
pub(super) async fn run(context: &mut Context, first: Command) -> Outcome {
    let (name, waker) = (context.persistence.definition().name, first.caller.name.clone());
    let mut computer = match Awake::start(context, &name, &waker).await {
        Ok(computer) => computer,
        Err(problem) => {
            context.proxy.detach(asleep(&name));
            context.set_state(ComputerState::Asleep);
            _ = first.reply.send(Err(problem.clone()));
            return Outcome::Failed(problem);
        }
    };
    // Its caller is known to the new connection only once it has asked again.
    _ = first.reply.send(Ok(()));
    let (reason, command) = computer.serve().await;
    let saved = computer.stop(&reason).await;
    if let Err(problem) = &saved {
        tracing::warn!("the home of {name} is not saved: {problem}");
    }
    match command {
        Some(Command { action: Action::Sleep, reply, .. }) => {
            _ = reply.send(saved);
            Outcome::Slept(None)
        }
        other => Outcome::Slept(other),
    }
}

struct Awake<'a> {
    context: &'a mut Context,
    name: String,
    waker: String,
    folder: PathBuf,
    home: Arc<Home>,
    sandbox: Sandbox,
    /// When the sandbox's lease was last renewed.
    renewed_at: Instant,
    history: History,
    /// The id of whoever has control.
    holder: Option<u64>,
    /// Of demonstrations.
    transfers: JoinSet<()>,
}

impl<'a> Awake<'a> {
    async fn start(context: &'a mut Context, name: &str, waker: &str) -> Result<Self, Problem> {
        let persistence = context.persistence.clone();
        context.time_left(waker)?;
        context.set_state(ComputerState::Waking);
        context.proxy.detach(Problem::new(
            code::WAKING,
            format!("{name} is waking."),
            "The picture appears in a moment.",
        ));
        let home = persistence.open().await?;
        let (host, computer) = (&persistence.host, persistence.definition());
        let launch = async {
            // Another host may have used the time up.
            context.time_left(waker)?;
            let turn = host.starts.acquire().await;
            if let Some(storage) = &host.storage {
                storage.renew(&computer).await?;
            }
            let (job, lease) = (Job::Desktop(computer.settings.clone()), host.storage.as_ref().map(|_| LEASE_TIME));
            Ok((turn, host.launcher.launch(&computer, &home, job, lease).await.map_err(wake_failed)?))
        };
        let (_turn, sandbox) = match launch.await {
            Ok(started) => started,
            Err(problem) => return persistence.close(&home).await.and(Err(problem)),
        };
        let folder = persistence.state.record().folder(&host.root);
        let history = History::open(&folder);
        let mut awake = Self {
            context,
            name: name.into(),
            waker: waker.into(),
            folder,
            home,
            sandbox,
            renewed_at: Instant::now(),
            history,
            holder: None,
            transfers: JoinSet::new(),
        };
        if timeout(START_TIMEOUT, awake.await_picture()).await != Ok(true) {
            awake.context.proxy.detach(asleep(name));
            let cause = awake.sandbox.stop(|_| {}).await.err().unwrap_or("it did not reach the relay in time".into());
            _ = persistence.close(&awake.home).await;
            return Err(wake_failed(cause));
        }
        persistence.state.change(|inner| {
            inner.state = ComputerState::Awake;
            inner.uncounted = Some((waker.into(), Instant::now()));
            inner.record.definition.usage.wakes += 1;
        });
        awake.context.proxy.audit("wake", format!("by {waker}"));
        Ok(awake)
    }

    async fn await_picture(&mut self) -> bool {
        loop {
            tokio::select! {
                report = self.sandbox.next_report() => match report {
                    Some(report) => self.on_report(report).await,
                    None => return false,
                },
                Some(event) = self.context.events.recv() => match event {
                    ProxyEvent::Live => return true,
                    other => self.context.on_proxy_event(other),
                },
            }
        }
    }

    async fn on_report(&mut self, (report, stream): ReportWithStream) {
        match (report, stream) {
            // A node whose stream is dropped connects again.
            (Report::Connect, Some(stream)) => _ = self.context.proxy.attach(stream).await,
            (Report::Demonstration, Some(stream)) => {
                // One at a time, which bounds the memory.
                self.transfers.join_next().await;
                self.transfers.extend(self.context.library.clone().map(|library| skills::receive(library, stream)));
            }
            (Report::Connect | Report::Demonstration, None) | (Report::Flushed, _) => {}
            (Report::Holder(holder), _) => self.holder = holder,
            (Report::Disk(used), _) if used == self.context.persistence.definition().disk_used => {}
            (Report::Disk(used), _) => {
                self.context.persistence.state.change(|inner| inner.record.definition.disk_used = used)
            }
            (Report::Command { number, by, command, stage, exit_code, output }, _) => {
                self.history.add(CommandRecord::new(number, &by, &command, &stage, exit_code, &output));
                self.history.save(&self.folder);
                self.sandbox.request(Request::Disk);
            }
        }
    }

    /// Takes in what the guest has yet to report. Its answers to viewers go another way, and can overtake its reports.
    async fn flush_reports(&mut self) {
        self.sandbox.request(Request::Flush);
        let deadline = Instant::now() + FLUSH_TIMEOUT;
        while Instant::now() < deadline {
            match timeout_at(deadline.into(), self.sandbox.next_report()).await {
                Ok(Some((Report::Flushed, _)) | None) | Err(_) => return,
                Ok(Some(report)) => self.on_report(report).await,
            }
        }
    }

    fn is_in_use(&self) -> bool {
        let Activity { callers, people } = &self.context.activity;
        !callers.is_empty() || *people > 0 || self.history.has_running()
    }

    /// Adds the time since the last call to the record, and returns when to call again.
    async fn account(&self, stays_awake: bool) -> Result<Instant, Problem> {
        let (persistence, month, now) = (&self.context.persistence, this_month(), Instant::now());
        let time = persistence.state.change(|inner| {
            let since = std::mem::replace(&mut inner.uncounted, stays_awake.then(|| (self.waker.clone(), now)));
            let time = since.map_or(Duration::ZERO, |(_, since)| now - since);
            inner.record.definition.usage.add(&month, &self.waker, time);
            time
        });
        persistence.host.add_awake_time(&month, &self.waker, time);
        if let Err(problem) = persistence.update(|_| {}).await {
            tracing::warn!("{problem}");
        }
        let left = self.context.time_left(&self.waker)?.unwrap_or(ACCOUNTING_PERIOD);
        Ok(now + left.clamp(Duration::from_millis(10), ACCOUNTING_PERIOD))
    }

    /// Makes the renewal that follows an attempt at `last`. Without storage it never ends.
    fn next_renewal(&self, last: Instant) -> BoxFuture<'static, Result<(), Problem>> {
        let persistence = self.context.persistence.clone();
        Box::pin(async move {
            let Some(storage) = &persistence.host.storage else { return std::future::pending().await };
            sleep_until((last + RENEWAL_PERIOD).into()).await;
            storage.renew(&persistence.definition()).await
        })
    }

    /// Returns why the computer is to sleep, and the command that asks for it.
    async fn serve(&mut self) -> (String, Option<Command>) {
        let mut used_at = Instant::now();
        let (mut account_at, mut disk_at) = (used_at, used_at);
        let mut renewal = self.next_renewal(self.renewed_at);
        let mut room_checks = tokio::time::interval(ROOM_CHECK_PERIOD);
        loop {
            let was_in_use = self.is_in_use();
            let idle_at = used_at + self.context.persistence.host.options.idle;
            tokio::select! {
                biased;
                Some(event) = self.context.events.recv() => self.context.on_proxy_event(event),
                outcome = &mut renewal => {
                    match outcome {
                        Ok(()) => {
                            self.sandbox.renew_lease().await;
                            self.renewed_at = Instant::now();
                        }
                        // After another attempt, its programs would have no time to save before the keeper kills them.
                        Err(problem) if problem.code() == code::WAKE_REFUSED
                            || self.renewed_at.elapsed() + RENEWAL_PERIOD + SAVE_TIME > LEASE_TIME => {
                            return (format!("its lease ended: {problem}"), None);
                        }
                        Err(_) => {}
                    }
                    renewal = self.next_renewal(Instant::now());
                }
                () = sleep_until(account_at.into()) => match self.account(true).await {
                    Ok(next) => account_at = next,
                    Err(_) => return ("its awake time is used".into(), None),
                },
                _ = room_checks.tick() => if self.home.check_room().is_err() {
                    return ("its host's disk is full".into(), None);
                },
                command = self.context.inbox.recv() => {
                    let Some(command) = command else { return ("the supervisor stopped".into(), None) };
                    if !matches!(command.action, Action::FlushHistory) {
                        used_at = Instant::now();
                    }
                    if matches!(command.action, Action::SetMaxAwake(_)) {
                        account_at = used_at;
                    }
                    if let Some(command) = self.on_command(command).await {
                        return (format!("by {}", command.caller.name), Some(command));
                    }
                }
                report = self.sandbox.next_report() => match report {
                    Some(report) => self.on_report(report).await,
                    None => return ("its node ended".into(), None),
                },
                () = sleep_until(idle_at.into()), if !was_in_use => return ("idle".into(), None),
                () = sleep_until(disk_at.into()), if self.context.activity.people > 0 => {
                    self.sandbox.request(Request::Disk);
                    disk_at = Instant::now() + DISK_PERIOD;
                }
            }
            if was_in_use {
                used_at = Instant::now();
            }
        }
    }

    /// Returns a command for which the computer has to sleep.
    async fn on_command(&mut self, command: Command) -> Option<Command> {
        if matches!(command.action, Action::FlushHistory | Action::Reset { .. } | Action::Sleep | Action::Stop) {
            self.flush_reports().await;
        }
        let viewer = command.caller.viewer;
        let callers = &mut self.context.activity.callers;
        let outcome = match &command.action {
            Action::Begin => {
                // It may have left while its request waited.
                callers.extend(viewer.filter(|&id| self.context.proxy.has_viewer(id)));
                Ok(())
            }
            Action::End => {
                callers.retain(|&id| Some(id) != viewer);
                self.sandbox.request(Request::Disk);
                Ok(())
            }
            Action::Wake | Action::FlushHistory | Action::CheckDeletion => Ok(()),
            Action::SetMaxAwake(time) => self.context.persistence.set_max_awake(*time).await,
            Action::Reset { confirm, .. } => {
                match check_confirmation(&self.name, confirm).and_then(|()| self.check_unused(viewer)) {
                    Ok(()) => return Some(command),
                    refusal => refusal,
                }
            }
            Action::Sleep | Action::Delete | Action::Stop => return Some(command),
        };
        _ = command.reply.send(outcome);
        None
    }

    fn check_unused(&self, asker: Option<u64>) -> Result<(), Problem> {
        let cause = if self.history.has_running() {
            "A command is running"
        } else if self.holder.is_some() && self.holder != asker {
            "Someone has control"
        } else {
            return Ok(());
        };
        Err(Problem::new(code::COMPUTER_BUSY, format!("{cause} on {}.", self.name), "Wait, or put it to sleep first."))
    }

    /// Fails if the home could not be checked or saved.
    async fn stop(mut self, reason: &str) -> Result<(), Problem> {
        self.context.proxy.detach(asleep(&self.name));
        _ = self.account(false).await;
        self.history.end_all();
        self.history.save(&self.folder);
        let persistence = &self.context.persistence;
        let mut used = None;
        let mut library = self.context.library.clone();
        let stopped = self.sandbox.stop(|report| match report {
            (Report::Disk(bytes), _) => used = Some(bytes),
            (Report::Demonstration, Some(stream)) => {
                self.transfers.extend(library.take().map(|library| skills::receive(library, stream)))
            }
            _ => {}
        });
        if let Err(cause) = stopped.await {
            tracing::warn!("{} did not end by itself: {cause}", self.name);
        }
        self.transfers.join_all().await;
        persistence.state.change(|inner| {
            inner.state = ComputerState::Asleep;
            inner.record.definition.disk_used = used.unwrap_or(inner.record.definition.disk_used);
        });
        self.context.proxy.audit("sleep", reason.into());
        persistence.close(&self.home).await
    }
}
