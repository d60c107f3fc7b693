//! The record of who watched, who held control, and who was refused. It never holds keys, text or pixels.

use std::{
    collections::VecDeque,
    net::IpAddr,
    path::Path,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use framewire_transport::{Claims, Role};
use parking_lot::Mutex;
use tokio::{sync::Notify, task::spawn_blocking};

use crate::{Problem, hub::Note, store::Store};

/// While the disk takes none. Those beyond are counted in one `lost` entry.
const MOST_UNSAVED: usize = 10_000;
const RETRY_PERIOD: Duration = Duration::from_secs(1);
const REPLAY_PERIOD: Duration = Duration::from_secs(3600);
const MOST_REPLAYS: usize = 1024;
const SWEEP_PERIOD: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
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
}

impl Event {
    pub(crate) fn as_str(self) -> &'static str {
        [
            "joined",
            "left",
            "control-taken",
            "control-ended",
            "task",
            "task-ended",
            "verdict",
            "refused",
            "replayed",
            "lost",
        ][self as usize]
    }
}

/// Whom an entry is about.
#[derive(Clone, Debug, Default)]
pub(crate) struct Subject {
    pub(crate) node: String,
    /// The relay's number for the connection, which starts again with the relay. 0 for one that was not let in.
    pub(crate) connection: u64,
    /// As the others saw it.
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

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    /// Milliseconds since 1970.
    pub(crate) at: u64,
    pub(crate) event: String,
    pub(crate) subject: Subject,
    pub(crate) reason: String,
    /// A task's command or path, or a recording's id.
    pub(crate) detail: String,
}

impl Entry {
    fn now(event: Event, subject: Subject, reason: String, detail: String) -> Self {
        let at = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        Self { at, event: event.as_str().into(), subject, reason, detail }
    }
}

#[derive(Default)]
struct Unsaved {
    entries: VecDeque<Entry>,
    lost: u64,
}

/// By default it keeps nothing.
#[derive(Default)]
pub(crate) struct Audit {
    store: Option<Mutex<Store>>,
    unsaved: Mutex<Unsaved>,
    /// Those lately put on record, the latest first.
    replays: Mutex<VecDeque<([String; 3], Instant)>>,
    grown: Notify,
}

impl Audit {
    /// A relay that `is_alone` in the folder also ends the entries that a crash left open.
    pub(crate) fn open(folder: &Path, is_alone: bool) -> Result<Self, Problem> {
        let store = Store::create(folder)?;
        if is_alone {
            store.close_open_entries()?;
        }
        Ok(Self { store: Some(store.into()), ..Self::default() })
    }

    pub(crate) fn add(&self, event: Event, subject: &Subject, reason: &str) {
        self.add_with(event, subject, reason, String::new());
    }

    /// Goes on record once an hour for each token, address and recording.
    pub(crate) fn add_replay(&self, subject: Subject, recording: String) {
        let (key, mut replays) =
            ([subject.token.clone(), subject.address.clone(), recording.clone()], self.replays.lock());
        replays.retain(|(_, at)| at.elapsed() < REPLAY_PERIOD);
        if replays.iter().all(|(known, _)| *known != key) {
            replays.truncate(MOST_REPLAYS - 1);
            replays.push_front((key, Instant::now()));
            self.add_with(Event::Replayed, &subject, "", recording);
        }
    }

    fn add_with(&self, event: Event, subject: &Subject, reason: &str, detail: String) {
        if self.store.is_none() {
            return;
        }
        let unsaved = &mut *self.unsaved.lock();
        if unsaved.entries.len() < MOST_UNSAVED {
            unsaved.entries.push_back(Entry::now(event, subject.clone(), reason.chars().take(64).collect(), detail));
        } else {
            unsaved.lost += 1;
        }
        self.grown.notify_one();
    }

    pub(crate) fn add_note(&self, subject: &Subject, note: Note) {
        match note {
            Note::TookControl => self.add(Event::ControlTaken, subject, ""),
            Note::LostControl(reason) => self.add(Event::ControlEnded, subject, &reason.to_string()),
            Note::Task(kind, detail) => self.add_with(Event::Task, subject, &kind.to_string(), detail),
            Note::TaskEnded(how) => self.add(Event::TaskEnded, subject, &how),
            Note::Verdict(approves, detail) => {
                self.add_with(Event::Verdict, subject, if approves { "approved" } else { "refused" }, detail)
            }
            Note::Refused(code) => self.add(Event::Refused, subject, code),
        }
    }

    /// Blocks until the disk has every entry so far.
    pub(crate) fn save(&self) -> Result<(), Problem> {
        let Some(mut store) = self.store.as_ref().map(Mutex::lock) else { return Ok(()) };
        let (mut entries, lost) = {
            let unsaved = self.unsaved.lock();
            (Vec::from(unsaved.entries.clone()), unsaved.lost)
        };
        let count = entries.len();
        entries
            .extend((lost > 0).then(|| Entry::now(Event::Lost, Subject::default(), lost.to_string(), String::new())));
        store.add_entries(&entries)?;
        let unsaved = &mut *self.unsaved.lock();
        unsaved.entries.drain(..count);
        unsaved.lost -= lost;
        Ok(())
    }

    /// Saves each entry as it comes.
    pub(crate) async fn keep(self: Arc<Self>) {
        let (mut swept_at, mut has_warned) = (None::<Instant>, false);
        loop {
            self.grown.notified().await;
            let (audit, must_sweep) = (self.clone(), swept_at.is_none_or(|at| at.elapsed() > SWEEP_PERIOD));
            swept_at = swept_at.filter(|_| !must_sweep).or(Some(Instant::now()));
            let saving = spawn_blocking(move || {
                audit.save()?;
                audit.store.iter().filter(|_| must_sweep).try_for_each(|store| store.lock().sweep_entries())
            });
            let Ok(Err(problem)) = saving.await else {
                has_warned = false;
                continue;
            };
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!("the audit waits in memory: {problem} {}", problem.hint());
            }
            tokio::time::sleep(RETRY_PERIOD).await;
            self.grown.notify_one();
        }
    }
}
