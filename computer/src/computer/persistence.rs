//! Keeps a computer's record, its home here and its home in the object store in step.
//!
//! The record is saved before each change of the home that it has to know of, so a kill at any point loses nothing.

use std::{sync::Arc, time::Duration};

use framewire_engine::{Problem, code};

use super::state::State;
use crate::{
    error::blocking,
    home::Home,
    host::Host,
    record::{Definition, Record, unix_now},
    storage::Storage,
};

#[derive(Clone)]
pub(super) struct Persistence {
    pub(super) host: Arc<Host>,
    pub(super) state: Arc<State>,
}

impl Persistence {
    pub(super) fn definition(&self) -> Definition {
        self.state.record().definition
    }

    /// Nothing changes unless it can be saved.
    pub(super) async fn update(&self, change: impl FnOnce(&mut Record)) -> Result<(), Problem> {
        let (mut record, root) = (self.state.record(), self.host.root.clone());
        change(&mut record);
        let record = blocking(move || record.save(&root).map(|()| record)).await?;
        self.state.change(|inner| inner.record = record);
        Ok(())
    }

    async fn on_disk(
        home: &Arc<Home>,
        work: impl FnOnce(&Home) -> Result<(), Problem> + Send + 'static,
    ) -> Result<(), Problem> {
        let home = home.clone();
        blocking(move || work(&home)).await
    }

    async fn lock(&self) -> Result<Arc<Home>, Problem> {
        let folder = self.state.record().folder(&self.host.root);
        blocking(move || Home::lock(&folder)).await.map(Arc::new)
    }

    async fn check(&self, home: &Arc<Home>) -> Result<(), Problem> {
        if !self.state.record().needs_check {
            return Ok(());
        }
        Self::on_disk(home, Home::check).await?;
        // On a full disk, a repair can fail unnoticed.
        self.update(|record| record.needs_check = home.check_room().is_err()).await
    }

    /// Takes the lease, and returns the store's snapshot.
    async fn acquire(&self, storage: &Storage) -> Result<Option<String>, Problem> {
        let computer = self.definition();
        let head = storage.acquire(&computer).await?;
        if let Err(problem) = self.follow_deletion(&head.definition).await {
            storage.release(&computer).await?;
            return Err(problem);
        }
        self.state.change(|inner| {
            let own = &mut inner.record.definition;
            own.settings = head.definition.settings.clone();
            if head.definition.usage.total_ms > own.usage.total_ms {
                *own = head.definition;
            }
        });
        Ok(head.snapshot)
    }

    /// If another host has deleted the computer, it is deleted here too, and this fails. That holds also after an
    /// undeletion, which must not bring this host's links back.
    async fn follow_deletion(&self, stored: &Definition) -> Result<(), Problem> {
        if stored.deleted_at.is_none() && stored.links_ended_at == self.definition().links_ended_at {
            return Ok(());
        }
        self.update(|record| record.definition.deleted_at = stored.deleted_at.or(Some(unix_now()))).await?;
        let message = format!("{} has been deleted on another host.", stored.name);
        Err(Problem::new(code::WAKE_REFUSED, message, "Once it is undeleted, ask for new links."))
    }

    /// [`Self::follow_deletion`], without the lease.
    pub(super) async fn check_deletion(&self) -> Result<(), Problem> {
        let Some(storage) = &self.host.storage else { return Ok(()) };
        let Some(stored) = storage.definition_of(&self.definition()).await? else { return Ok(()) };
        self.follow_deletion(&stored).await
    }

    /// Makes the home here the store's, if another host has changed that.
    async fn catch_up(&self, storage: &Storage, home: &Arc<Home>) -> Result<(), Problem> {
        let snapshot = self.acquire(storage).await?;
        let Record { definition, snapshot: own, is_unsaved, .. } = self.state.record();
        let Some(id) = snapshot.filter(|id| own.as_ref() != Some(id) || !home.image().exists()) else { return Ok(()) };
        if is_unsaved {
            Self::on_disk(home, Home::set_aside).await?;
        }
        storage.under_lease(&definition, storage.restore(&definition, &id, home)).await?;
        self.update(|record| (record.snapshot, record.is_unsaved, record.needs_check) = (Some(id), false, false)).await
    }

    /// Fails rather than have a computer start with an empty or outdated home.
    fn check_present(&self, home: &Home) -> Result<(), Problem> {
        let Record { definition: Definition { name, usage, .. }, snapshot, .. } = self.state.record();
        let (message, hint) = if snapshot.is_some() && self.host.storage.is_none() {
            (format!("The home of {name} is in an object store."), "Start the supervisor with its --storage.")
        } else if usage.wakes > 0 && !home.image().exists() {
            (format!("{} is missing.", home.image().display()), "Put it back, or reset the computer.")
        } else {
            return Ok(());
        };
        Err(Problem::new(code::WAKE_REFUSED, message, hint))
    }

    pub(super) async fn set_max_awake(&self, time: Option<Duration>) -> Result<(), Problem> {
        if let Some(storage) = &self.host.storage {
            storage.set_max_awake(&self.definition(), time).await?;
        }
        self.update(|record| record.definition.settings.max_awake = time).await
    }

    /// Returns the home, ready to be mounted. With storage, this host then has the lease until [`Self::close`].
    pub(super) async fn open(&self) -> Result<Arc<Home>, Problem> {
        let home = self.lock().await?;
        let prepare = async {
            home.check_room()?;
            if let Some(storage) = &self.host.storage {
                self.catch_up(storage, &home).await?;
            }
            self.check_present(&home)?;
            self.check(&home).await?;
            let quota = self.definition().settings.quota;
            Self::on_disk(&home, move |home| home.create_if_missing(quota)).await?;
            self.update(|record| (record.is_unsaved, record.needs_check) = (true, true)).await
        };
        if let Err(problem) = prepare.await {
            if let Some(storage) = self.host.storage.as_ref().filter(|_| !self.state.record().is_unsaved) {
                _ = storage.release(&self.definition()).await;
            }
            return Err(problem);
        }
        Ok(home)
    }

    /// Checks a home that has been unmounted, and with storage saves it and gives the lease up.
    pub(super) async fn close(&self, home: &Arc<Home>) -> Result<(), Problem> {
        let Some(storage) = &self.host.storage else { return self.check(home).await };
        let computer = self.definition();
        let saving = async {
            self.check(home).await?;
            let snapshot = storage.upload(&computer, home).await?;
            storage.commit(&computer, &snapshot).await?;
            self.update(|record| (record.snapshot, record.is_unsaved) = (Some(snapshot.clone()), false)).await?;
            storage.remove_all_but(&computer, Some(&snapshot)).await
        };
        storage.under_lease(&computer, saving).await?;
        storage.release(&computer).await
    }

    /// Whether the store lacks changes, after a kill or an outage.
    pub(super) fn is_behind(&self) -> bool {
        self.host.storage.is_some() && self.state.record().is_unsaved
    }

    /// Replaces the home with an empty one, here and in the store.
    pub(super) async fn wipe(&self) -> Result<(), Problem> {
        let home = self.lock().await?;
        let snapshot = match &self.host.storage {
            Some(storage) => self.acquire(storage).await?,
            None => None,
        };
        let quota = self.definition().settings.quota;
        Self::on_disk(&home, move |home| home.wipe().and_then(|()| home.create_if_missing(quota))).await?;
        let change = |record: &mut Record| {
            (record.snapshot, record.is_unsaved, record.needs_check) = (snapshot, true, false);
            record.definition.disk_used = 0;
        };
        self.update(change).await?;
        self.close(&home).await
    }
}
