//! The audit log: who watched, who held control, and who was refused. It never holds keystrokes, text or pixels.

use std::{
    collections::VecDeque,
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use framewire_protocol::{Claims, Role};
use framewire_router::AuditEvent;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{sync::Notify, task::spawn_blocking};

use crate::Problem;

pub(crate) const DAYS_KEPT: u64 = 400;
/// Refusals have their own cap, so that the holder of an old link cannot push out the record of its use.
pub(crate) const MAX_REFUSALS: u64 = 200_000;
/// What a crash can leave open: the event that begins it, the one that ends it, and the reason that it is given then.
pub(crate) const OPEN_ENDED: [[&str; 3]; 3] = [
    ["task", "task-ended", "stopped"],
    ["control-taken", "control-ended", "session-ended"],
    ["joined", "left", "relay_restarted"],
];
/// Entries kept in memory while saving fails. Any more are counted in one `lost` entry.
const MAX_UNSAVED_ENTRIES: usize = 10_000;
const RETRY_PERIOD: Duration = Duration::from_secs(1);
const REPLAY_PERIOD: Duration = Duration::from_secs(3600);
const MAX_REPLAYS: usize = 1024;
const SWEEP_PERIOD: Duration = Duration::from_secs(3600);

// The variants' doc comments are the help of `framewire-relay audit --event`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Event {
    /// A viewer was let in
    Joined,
    /// Its connection ended
    Left,
    /// It was given control
    ControlTaken,
    /// Its control ended
    ControlEnded,
    /// It asked for a command to be run, or for a file to be read or written
    Task,
    /// That ended
    TaskEnded,
    /// A person approved or refused it
    Verdict,
    /// A token of this relay's was refused, or something that its bearer asked for
    Refused,
    /// A recording was opened in the player
    Replayed,
    /// Entries could not be saved
    Lost,
    /// A node's own channel put something on record
    Channel,
    /// An operator changed something through the HTTP API
    Operator,
}

impl Event {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Joined => "joined",
            Self::Left => "left",
            Self::ControlTaken => "control-taken",
            Self::ControlEnded => "control-ended",
            Self::Task => "task",
            Self::TaskEnded => "task-ended",
            Self::Verdict => "verdict",
            Self::Refused => "refused",
            Self::Replayed => "replayed",
            Self::Lost => "lost",
            Self::Channel => "channel",
            Self::Operator => "operator",
        }
    }
}

/// Whom an entry is about.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub(crate) node: String,
    /// The connection's id, which restarts with the relay. 0 for a connection that was refused.
    pub(crate) connection: u64,
    /// The name that other viewers saw.
    pub(crate) name: String,
    pub(crate) role: String,
    pub(crate) holder: String,
    pub(crate) token: String,
    pub(crate) address: String,
}

impl Subject {
    pub(crate) fn new(node: &str, claims: &Claims, role: Role, address: Option<IpAddr>) -> Self {
        Self {
            node: node.chars().take(64).collect(),
            role: role.as_str().into(),
            holder: claims.holder.clone(),
            token: claims.id.clone(),
            address: address.map(|address| address.to_string()).unwrap_or_default(),
            ..Self::default()
        }
    }
}

/// As JSON, it has the table's columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AuditRecord {
    /// Milliseconds since 1970.
    pub(crate) at: u64,
    pub(crate) event: String,
    #[serde(flatten)]
    pub(crate) subject: Subject,
    pub(crate) reason: String,
    /// A task's command or path, or a recording's id.
    pub(crate) detail: String,
}

impl AuditRecord {
    fn now(event: Event, subject: Subject, reason: String, detail: String) -> Self {
        let at = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        Self { at, event: event.as_str().into(), subject, reason, detail }
    }
}

/// Where the audit log is persisted. Every method may block.
pub(crate) trait AuditStore: Send {
    /// Appends all of the entries durably, or none. After a failure, the next call starts with the same entries.
    fn add_entries(&mut self, entries: &[AuditRecord]) -> Result<(), Problem>;

    /// Deletes the entries that are too old, and surplus refusals.
    fn sweep_entries(&self) -> Result<(), Problem>;
}

#[derive(PartialEq, Eq)]
struct ReplayKey {
    token: String,
    address: String,
    recording: String,
}

#[derive(Default)]
struct Unsaved {
    entries: VecDeque<AuditRecord>,
    lost: u64,
}

/// Buffers entries, and saves them in the background. The default has no store, and discards them.
#[derive(Default)]
pub(crate) struct AuditLog {
    store: Option<Mutex<Box<dyn AuditStore>>>,
    unsaved: Mutex<Unsaved>,
    /// The replays that were logged recently, newest first.
    replays: Mutex<VecDeque<(ReplayKey, Instant)>>,
    entry_added: Notify,
}

impl AuditLog {
    pub(crate) fn new(store: Box<dyn AuditStore>) -> Self {
        Self { store: Some(Mutex::new(store)), ..Self::default() }
    }

    pub(crate) fn add(&self, event: Event, subject: &Subject, reason: &str) {
        self.add_with(event, subject, reason, String::new());
    }

    /// Logs a replay, at most once an hour for each token, address and recording.
    pub(crate) fn add_replay(&self, subject: Subject, recording: String) {
        let key =
            ReplayKey { token: subject.token.clone(), address: subject.address.clone(), recording: recording.clone() };
        let mut replays = self.replays.lock();
        replays.retain(|(_, at)| at.elapsed() < REPLAY_PERIOD);
        if replays.iter().all(|(known, _)| *known != key) {
            replays.truncate(MAX_REPLAYS - 1);
            replays.push_front((key, Instant::now()));
            self.add_with(Event::Replayed, &subject, "", recording);
        }
    }

    pub(crate) fn add_with(&self, event: Event, subject: &Subject, reason: &str, detail: String) {
        if self.store.is_none() {
            return;
        }
        let unsaved = &mut *self.unsaved.lock();
        if unsaved.entries.len() < MAX_UNSAVED_ENTRIES {
            unsaved.entries.push_back(AuditRecord::now(
                event,
                subject.clone(),
                reason.chars().take(64).collect(),
                detail,
            ));
        } else {
            unsaved.lost += 1;
        }
        self.entry_added.notify_one();
    }

    pub(crate) fn add_router_event(&self, subject: &Subject, event: AuditEvent) {
        match event {
            AuditEvent::TookControl => self.add(Event::ControlTaken, subject, ""),
            AuditEvent::LostControl(reason) => self.add(Event::ControlEnded, subject, &reason.to_string()),
            AuditEvent::Channel(entry) => {
                let event = [Event::Task, Event::TaskEnded].into_iter().find(|event| event.as_str() == entry.event);
                self.add_with(event.unwrap_or(Event::Channel), subject, &entry.reason, entry.detail)
            }
            AuditEvent::Verdict(approves, detail) => {
                self.add_with(Event::Verdict, subject, if approves { "approved" } else { "refused" }, detail)
            }
            AuditEvent::Refused(code) => self.add(Event::Refused, subject, code),
        }
    }

    /// Blocks until every entry so far is saved.
    pub(crate) fn save(&self) -> Result<(), Problem> {
        let Some(mut store) = self.store.as_ref().map(Mutex::lock) else { return Ok(()) };
        let unsaved = self.unsaved.lock();
        let mut entries = Vec::from(unsaved.entries.clone());
        let lost = unsaved.lost;
        drop(unsaved);
        let count = entries.len();
        if lost > 0 {
            entries.push(AuditRecord::now(Event::Lost, Subject::default(), lost.to_string(), String::new()));
        }
        store.add_entries(&entries)?;
        let unsaved = &mut *self.unsaved.lock();
        unsaved.entries.drain(..count);
        unsaved.lost -= lost;
        Ok(())
    }

    fn sweep(&self) -> Result<(), Problem> {
        let Some(store) = &self.store else { return Ok(()) };
        store.lock().sweep_entries()
    }

    /// Saves entries as they are added, and retries after a failure.
    pub(crate) async fn run(self: Arc<Self>) {
        let mut swept_at: Option<Instant> = None;
        let mut has_warned = false;
        loop {
            self.entry_added.notified().await;
            let must_sweep = swept_at.is_none_or(|at| at.elapsed() > SWEEP_PERIOD);
            if must_sweep {
                swept_at = Some(Instant::now());
            }
            let audit = self.clone();
            let saving = spawn_blocking(move || {
                audit.save()?;
                if must_sweep { audit.sweep() } else { Ok(()) }
            });
            let Ok(Err(problem)) = saving.await else {
                has_warned = false;
                continue;
            };
            if !has_warned {
                has_warned = true;
                tracing::warn!("the audit waits in memory: {problem} {}", problem.hint());
            }
            tokio::time::sleep(RETRY_PERIOD).await;
            self.entry_added.notify_one();
        }
    }
}
