//! What can be read of a computer at any time, without waking it or waiting for its task.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant, SystemTime},
};

use framewire_engine::{
    NodeChannel, Problem,
    builtin::{self, ComputerState, ComputerStatus, HomeStorage},
    code,
};
use futures_util::FutureExt;
use parking_lot::Mutex;

use crate::{
    record::{Record, this_month},
    settings::Settings,
};

/// How long a deleted computer's home is kept.
const RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);

pub(super) fn asleep(name: &str) -> Problem {
    Problem::new(
        code::ASLEEP,
        format!("{name} is asleep."),
        "An agent's call wakes it, and so does Wake with a control link.",
    )
}

/// A computer, as it is now.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ComputerInfo {
    /// Its name.
    pub name: String,
    /// Whether its programs run.
    pub state: ComputerState,
    /// What it was created with.
    pub settings: Settings,
    /// The bytes that its home holds.
    pub disk_used: u64,
    /// Where that is kept.
    pub home: HomeStorage,
    /// How often it has woken.
    pub wakes: u64,
    /// How long it has been awake since it was created.
    pub awake_total: Duration,
    /// How long in this calendar month, in UTC, by whoever woke it.
    pub awake_by: BTreeMap<String, Duration>,
    /// For a deleted computer, when its home is removed.
    pub kept_until: Option<SystemTime>,
}

impl ComputerInfo {
    pub(crate) fn new(record: &Record, state: ComputerState, has_storage: bool) -> Self {
        let Record { definition, is_unsaved, .. } = record;
        Self {
            name: definition.name.clone(),
            state,
            settings: definition.settings.clone(),
            disk_used: definition.disk_used,
            home: match (has_storage, is_unsaved) {
                (false, _) => HomeStorage::Local,
                (true, true) => HomeStorage::Unsaved,
                (true, false) => HomeStorage::Saved,
            },
            wakes: definition.usage.wakes,
            awake_total: Duration::from_millis(definition.usage.total_ms),
            awake_by: definition.usage.by_waker(&this_month()).map(|(waker, time)| (waker.clone(), time)).collect(),
            kept_until: definition
                .deleted_at
                .map(|at| SystemTime::UNIX_EPOCH + Duration::from_secs(at.min(1 << 37)) + RETENTION),
        }
    }

    /// How long it has been awake in this calendar month.
    pub fn awake(&self) -> Duration {
        self.awake_by.values().sum()
    }
}

pub(super) struct Inner {
    pub(super) record: Record,
    pub(super) state: ComputerState,
    /// Who woke it, and since when its time has not been added to the record.
    pub(super) uncounted: Option<(String, Instant)>,
}

pub(super) struct State {
    inner: Mutex<Inner>,
    has_storage: bool,
    channel: NodeChannel,
}

impl State {
    pub(super) fn new(record: Record, has_storage: bool, channel: NodeChannel) -> Self {
        let state = Self {
            inner: Mutex::new(Inner { record, state: ComputerState::Asleep, uncounted: None }),
            has_storage,
            channel,
        };
        state.publish();
        state
    }

    pub(super) fn record(&self) -> Record {
        self.inner.lock().record.clone()
    }

    pub(super) fn is_deleted(&self) -> bool {
        self.inner.lock().record.definition.deleted_at.is_some()
    }

    pub(super) fn info(&self) -> ComputerInfo {
        let inner = self.inner.lock();
        let mut record = inner.record.clone();
        if let Some((waker, since)) = &inner.uncounted {
            record.definition.usage.add(&this_month(), waker, since.elapsed());
        }
        ComputerInfo::new(&record, inner.state, self.has_storage)
    }

    /// Also tells the viewers.
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut Inner) -> T) -> T {
        let outcome = change(&mut self.inner.lock());
        self.publish();
        outcome
    }

    fn publish(&self) {
        let info = self.info();
        let status = ComputerStatus {
            awake_seconds: info.awake().as_secs(),
            max_awake_seconds: info.settings.max_awake.map(|time| time.as_secs()),
            name: info.name,
            state: info.state,
            disk_used: info.disk_used,
            disk_quota: info.settings.quota,
            home: info.home,
        };
        // A channel of the latest message never waits, and sends it again after a reconnection.
        self.channel.send(builtin::encode(&status)).now_or_never();
    }
}
