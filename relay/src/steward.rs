//! The chores of a relay that an operator runs: counting, sharing caps, saving, renewed certificates, and commands.

use std::{
    fs::File,
    net::Ipv4Addr,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use framewire_transport::{system_error, unix_now};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::{JoinSet, spawn_blocking},
};

use crate::{
    Problem,
    admission::Admission,
    audit::Audit,
    certificates::Certificates,
    directory::{self, Directory},
    keys,
    ledger::{self, Ledger},
    registry::Registry,
    serving::{self, Request, Serving},
    settings::Settings,
    status::Words,
    store::Store,
};

/// A crash loses the count of at most this long.
const SAVE_PERIOD: Duration = Duration::from_secs(5);
const MOST_REQUESTS: usize = 64;

pub(crate) struct Steward {
    store: Mutex<Store>,
    secret: String,
    _lock: File,
}

impl Steward {
    /// Takes over a state folder, and returns what it holds.
    pub(crate) fn open(folder: &Path, settings: Arc<Settings>) -> Result<(Arc<Self>, Registry), Problem> {
        let (lock, store, today) = (serving::lock(folder)?, Store::create(folder)?, ledger::date_of(unix_now()));
        let sent = store.usage(&ledger::month_of(today))?.values().map(|traffic| traffic.sent).sum();
        let directory = Directory::new(store.nodes(unix_now().saturating_sub(directory::MEMORY))?);
        let registry =
            Registry::new(settings, store.rules()?, Ledger::new(today, sent), directory, Audit::open(folder, true)?);
        Ok((Arc::new(Self { store: Mutex::new(store), secret: keys::new_secret(), _lock: lock }), registry))
    }

    pub(crate) async fn start(
        self: &Arc<Self>,
        folder: &Path,
        url: String,
        (admission, certificates): (&Arc<Admission>, &Arc<Certificates>),
        tasks: &mut JoinSet<()>,
    ) -> Result<(), Problem> {
        let failed = |error| system_error("listen for the operator's commands", error);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
        let (port, settings) = (listener.local_addr().map_err(failed)?.port(), &admission.settings);
        let (is_pinned, monthly_budget) = (settings.is_pinned(), settings.monthly_budget);
        Serving { url, is_pinned, monthly_budget, port, secret: self.secret.clone() }.write(folder)?;

        let (steward, theirs) = (self.clone(), admission.clone());
        tasks.spawn(crate::listen::accept_tcp(listener, MOST_REQUESTS, move |stream, _| {
            let answer = steward.clone().answer(theirs.clone(), stream);
            async { _ = tokio::time::timeout(serving::PATIENCE, answer).await }
        }));
        let theirs = admission.clone();
        tasks.spawn(async move {
            loop {
                let pause = theirs.registry.lock().survey();
                tokio::time::sleep(pause).await;
            }
        });
        tasks.spawn(self.clone().keep_files(admission.clone(), certificates.clone()));
        Ok(())
    }

    async fn keep_files(self: Arc<Self>, admission: Arc<Admission>, certificates: Arc<Certificates>) {
        let mut warned_at = None::<Instant>;
        loop {
            tokio::time::sleep(SAVE_PERIOD).await;
            let (steward, admission, certificates) = (self.clone(), admission.clone(), certificates.clone());
            let chores = spawn_blocking(move || [certificates.reload(), steward.synchronise(&admission).map(drop)]);
            let problems: Vec<_> = chores.await.into_iter().flatten().filter_map(Result::err).collect();
            if !problems.is_empty() && warned_at.is_none_or(|at| at.elapsed() > Duration::from_secs(600)) {
                problems.iter().for_each(|problem| tracing::warn!("{problem} {}", problem.hint()));
                warned_at = Some(Instant::now());
            }
        }
    }

    /// Reads the rules, and saves what was counted. Returns how many connections the rules cut. It blocks.
    pub(crate) fn synchronise(&self, admission: &Admission) -> Result<usize, Problem> {
        let mut store = self.store.lock();
        let rules = store.rules()?;
        let (cut, usage, nodes) = {
            let registry = &mut *admission.registry.lock();
            (registry.obey(rules), std::mem::take(&mut registry.ledger.unsaved), registry.directory.take_unsaved())
        };
        let saved = if usage.is_empty() && nodes.is_empty() { Ok(()) } else { store.save(&usage, &nodes) };
        saved.inspect_err(|_| {
            // They are saved once the disk takes them again.
            let registry = &mut *admission.registry.lock();
            nodes.into_iter().for_each(|(node, _)| registry.directory.mark_unsaved(node));
            usage.into_iter().for_each(|(account, traffic)| {
                ledger::add(registry.ledger.unsaved.entry(account).or_default(), traffic)
            });
        })?;
        admission.audit.save().map(|()| cut)
    }

    async fn answer(self: Arc<Self>, admission: Arc<Admission>, mut stream: TcpStream) -> Option<()> {
        let mut line = String::new();
        BufReader::new((&mut stream).take(1024)).read_line(&mut line).await.ok()?;
        let (_, request) =
            serde_json::from_str(&line).ok().filter(|(secret, _): &(String, _)| keys::is_same(secret, &self.secret))?;
        let answer = match request {
            Request::Status => Ok(json!(admission.registry.lock().status(|_| true))),
            Request::Synchronise => spawn_blocking(move || self.synchronise(&admission)).await.ok()?.map(Into::into),
        };
        stream.write_all(&serde_json::to_vec(&answer.map_err(Words::from)).ok()?).await.ok()
    }
}
