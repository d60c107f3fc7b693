//! Homes in an object store, and the lease by which only one host runs a computer.
//!
//! Each computer has one object `NAME@ID/head`, which names its latest snapshot and the host that has the lease. It is
//! only ever replaced by a conditional write. A purge leaves only the tombstone `deleted/NAME@ID`, for hosts that
//! have not seen the deletion.

mod snapshot;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use framewire_engine::{Problem, code};
use futures_util::TryStreamExt;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, UpdateVersion, path::Path, prefix::PrefixStore};
use serde::{Deserialize, Serialize};

use crate::{
    error::storage_error,
    record::{Definition, Usage, unix_now},
};

/// A host renews its lease this often.
pub(crate) const RENEWAL_PERIOD: Duration = Duration::from_secs(10);
/// A computer is killed this long after its last renewal.
pub(crate) const LEASE_TIME: Duration = Duration::from_secs(35);
/// Another host may take it this long after. The rest is for a slow write, and for clocks that differ.
const TAKEOVER_SECONDS: u64 = 75;
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// For a check that is repeated later, and that a computer's commands wait for.
const READ_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_HEAD_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Lease {
    /// The host's name, and its state folder's id.
    host: String,
    /// In seconds since 1970.
    until: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Head {
    #[serde(flatten)]
    pub(crate) definition: Definition,
    /// `None` until the first has been made.
    pub(crate) snapshot: Option<String>,
    lease: Option<Lease>,
}

impl Head {
    fn new(definition: Definition) -> Self {
        Self { definition, snapshot: None, lease: None }
    }
}

pub(crate) struct Storage {
    store: Arc<dyn ObjectStore>,
    host: String,
}

fn head_path(key: &str) -> Path {
    Path::from_iter([key, "head"])
}

/// It is apart from the heads, which [`Storage::find`] lists.
fn tombstone_path(key: &str) -> Path {
    Path::from_iter(["deleted", key])
}

fn library_path(computer: &Definition) -> Path {
    Path::from_iter([&*computer.key(), "library"])
}

#[cfg(feature = "s3")]
fn open_bucket(bucket: &str) -> Result<impl ObjectStore + use<>, Problem> {
    use object_store::{RetryConfig, aws::AmazonS3Builder};

    let retry = RetryConfig { max_retries: 3, retry_timeout: HEAD_TIMEOUT, ..RetryConfig::default() };
    // An endpoint that is given with http:// is meant so.
    AmazonS3Builder::from_env()
        .with_bucket_name(bucket)
        .with_allow_http(true)
        .with_retry(retry)
        .build()
        .map_err(storage_error)
}

#[cfg(not(feature = "s3"))]
fn open_bucket(_: &str) -> Result<object_store::memory::InMemory, Problem> {
    Err(Problem::invalid("This build of framewire cannot use S3.", "Build it with the feature `s3`."))
}

impl Storage {
    pub(crate) async fn open(address: &str, host: String) -> Result<Self, Problem> {
        let invalid =
            || Problem::invalid("The storage is no address of S3.", "Give it as s3://BUCKET or s3://BUCKET/PREFIX.");
        let rest = address.trim().strip_prefix("s3://").ok_or_else(invalid)?;
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let prefix = Path::parse(prefix).ok().filter(|_| !bucket.is_empty()).ok_or_else(invalid)?;
        let storage = Self { store: Arc::new(PrefixStore::new(open_bucket(bucket)?, prefix.join("computers"))), host };
        storage.check_conditions().await?;
        Ok(storage)
    }

    pub(crate) fn for_skills(&self, computer: &Definition) -> Arc<dyn ObjectStore> {
        Arc::new(PrefixStore::new(self.store.clone(), library_path(computer)))
    }

    /// Some stores accept a write's conditions, and ignore them.
    async fn check_conditions(&self) -> Result<(), Problem> {
        let path = Path::from(format!("check-{}", framewire_command::secret::generate()));
        let put = |text: &'static str, mode: PutMode| self.store.put_opts(&path, text.into(), mode.into());
        let first: UpdateVersion = put("1", PutMode::Create).await.map_err(storage_error)?.into();
        put("2", PutMode::Update(first.clone())).await.map_err(storage_error)?;
        let is_enforced = put("3", PutMode::Update(first)).await.is_err() && put("4", PutMode::Create).await.is_err();
        self.store.delete(&path).await.map_err(storage_error)?;
        if is_enforced {
            Ok(())
        } else {
            Err(storage_error("it ignores If-Match or If-None-Match, so two hosts could run one computer"))
        }
    }

    /// The head or its tombstone, and the condition on which the head may be written.
    async fn read_head(&self, key: &str) -> Result<Option<(Head, PutMode)>, Problem> {
        if let Some((head, version)) = self.read_head_at(&head_path(key), key).await? {
            return Ok(Some((head, PutMode::Update(version))));
        }
        Ok(self.read_head_at(&tombstone_path(key), key).await?.map(|(head, _)| (head, PutMode::Create)))
    }

    async fn read_head_at(&self, path: &Path, key: &str) -> Result<Option<(Head, UpdateVersion)>, Problem> {
        let object = match self.store.get(path).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            object => object.map_err(storage_error)?,
        };
        let damaged = |cause: &dyn std::fmt::Display| storage_error(format_args!("{path} cannot be read: {cause}"));
        if object.meta.size > MAX_HEAD_BYTES {
            return Err(damaged(&"it is too long"));
        }
        let version = UpdateVersion { e_tag: object.meta.e_tag.clone(), version: object.meta.version.clone() };
        let head: Head =
            serde_json::from_slice(&object.bytes().await.map_err(storage_error)?).map_err(|error| damaged(&error))?;
        head.definition.check().map_err(|cause| damaged(&cause))?;
        if head.definition.key() != key {
            return Err(damaged(&"it is another computer's"));
        }
        Ok(Some((head, version)))
    }

    pub(crate) async fn definition_of(&self, computer: &Definition) -> Result<Option<Definition>, Problem> {
        let head = tokio::time::timeout(READ_TIMEOUT, self.read_head(&computer.key())).await;
        Ok(head.map_err(|_| storage_error("it did not answer in time"))??.map(|(head, _)| head.definition))
    }

    /// The computer of this name that is not deleted, if another host has made one.
    pub(crate) async fn find(&self, name: &str) -> Result<Option<Definition>, Problem> {
        for folder in self.store.list_with_delimiter(None).await.map_err(storage_error)?.common_prefixes {
            let key = folder.filename().unwrap_or_default();
            if key.split_once('@').is_some_and(|(known, _)| known == name)
                && let Some((head, _)) = self.read_head(key).await?
                && head.definition.deleted_at.is_none()
            {
                return Ok(Some(head.definition));
            }
        }
        Ok(None)
    }

    /// Changes the head in one step, unless another host has the lease. With `must_hold`, this host has to have it.
    async fn update(
        &self,
        computer: &Definition,
        must_hold: bool,
        mut change: impl FnMut(&mut Head),
    ) -> Result<Head, Problem> {
        let key = computer.key();
        let attempts = async {
            loop {
                let first = || (Head::new(computer.clone()), PutMode::Create);
                let (mut head, mode) = self.read_head(&key).await?.unwrap_or_else(first);
                let is_held = head.lease.as_ref().is_some_and(|lease| lease.host == self.host);
                let other = head.lease.as_ref().filter(|lease| !is_held && lease.until > unix_now());
                if other.is_some() || must_hold && !is_held {
                    let host = other.and_then(|lease| lease.host.split(' ').next()).unwrap_or("another host");
                    let message = format!("{} is in use on {:.64}.", computer.name, framewire_command::printable(host));
                    return Err(Problem::new(code::WAKE_REFUSED, message, "Put it to sleep there first."));
                }
                head.lease = Some(Lease { host: self.host.clone(), until: unix_now() + TAKEOVER_SECONDS });
                change(&mut head);
                let bytes = serde_json::to_vec(&head).map_err(storage_error)?;
                match self.store.put_opts(&head_path(&key), bytes.into(), mode.into()).await {
                    Ok(_) => return Ok(head),
                    Err(object_store::Error::Precondition { .. } | object_store::Error::AlreadyExists { .. }) => {}
                    Err(error) => return Err(storage_error(error)),
                }
            }
        };
        tokio::time::timeout(HEAD_TIMEOUT, attempts).await.map_err(|_| storage_error("it did not answer in time"))?
    }

    pub(crate) async fn acquire(&self, computer: &Definition) -> Result<Head, Problem> {
        self.update(computer, false, |_| {}).await
    }

    pub(crate) async fn renew(&self, computer: &Definition) -> Result<(), Problem> {
        self.update(computer, true, |_| {}).await.map(drop)
    }

    pub(crate) async fn release(&self, computer: &Definition) -> Result<(), Problem> {
        self.update(computer, true, |head| head.lease = None).await.map(drop)
    }

    /// Makes `snapshot` the computer's home.
    pub(crate) async fn commit(&self, computer: &Definition, snapshot: &str) -> Result<(), Problem> {
        let change = |head: &mut Head| {
            head.definition = computer.clone();
            head.snapshot = Some(snapshot.into());
        };
        self.update(computer, true, change).await.map(drop)
    }

    /// Stores a new computer, or undeletes one. Returns the store's definition.
    pub(crate) async fn publish(&self, computer: &Definition) -> Result<Definition, Problem> {
        let change = |head: &mut Head| (head.definition.deleted_at, head.lease) = (None, None);
        Ok(self.update(computer, false, change).await?.definition)
    }

    /// Returns the definition that the store had before.
    pub(crate) async fn delete(&self, computer: &Definition, at: u64) -> Result<Definition, Problem> {
        let mut before = computer.clone();
        let change = |head: &mut Head| {
            before = head.definition.clone();
            (head.definition.deleted_at, head.definition.links_ended_at, head.lease) = (Some(at), Some(at), None);
        };
        self.update(computer, false, change).await?;
        Ok(before)
    }

    /// Undoes [`Self::delete`], which returned `before`. Unlike an undeletion, it lets the hosts keep their links.
    pub(crate) async fn cancel_deletion(&self, before: &Definition) -> Result<(), Problem> {
        let change = |head: &mut Head| {
            head.definition.deleted_at = before.deleted_at;
            head.definition.links_ended_at = before.links_ended_at;
            head.lease = None;
        };
        self.update(before, false, change).await.map(drop)
    }

    /// A lease of this host's stays as it is.
    pub(crate) async fn set_max_awake(&self, computer: &Definition, time: Option<Duration>) -> Result<(), Problem> {
        let lease = self.read_head(&computer.key()).await?.and_then(|(head, _)| head.lease);
        let was_held = lease.is_some_and(|lease| lease.host == self.host);
        let change = |head: &mut Head| {
            head.definition.settings.max_awake = time;
            head.lease.take_if(|_| !was_held);
        };
        self.update(computer, false, change).await.map(drop)
    }

    /// Does `work` for as long as the lease can be renewed.
    pub(crate) async fn under_lease<T>(
        &self,
        computer: &Definition,
        work: impl Future<Output = Result<T, Problem>>,
    ) -> Result<T, Problem> {
        let renewing = async {
            loop {
                tokio::time::sleep(RENEWAL_PERIOD).await;
                self.renew(computer).await?;
            }
        };
        tokio::select! {
            outcome = work => outcome,
            outcome = renewing => outcome,
        }
    }

    /// Removes all of a computer's objects, the head last. It does not if another host has undeleted the computer or
    /// deleted it anew. Returns the time of deletion that the store has.
    pub(crate) async fn purge(&self, computer: &Definition) -> Result<Option<u64>, Problem> {
        let stored = self.acquire(computer).await?.definition;
        if stored.deleted_at != computer.deleted_at {
            return self.release(computer).await.map(|()| stored.deleted_at);
        }
        self.under_lease(computer, self.remove_all_but(computer, None)).await?;
        for path in self.list(&library_path(computer)).await? {
            self.store.delete(&path).await.map_err(storage_error)?;
        }
        let mut tombstone = Head::new(stored);
        // The usage names people.
        tombstone.definition.usage = Usage::default();
        let (key, bytes) = (computer.key(), serde_json::to_vec(&tombstone).map_err(storage_error)?);
        self.store.put(&tombstone_path(&key), bytes.into()).await.map_err(storage_error)?;
        self.store.delete(&head_path(&key)).await.map_err(storage_error)?;
        Ok(computer.deleted_at)
    }

    async fn list(&self, folder: &Path) -> Result<Vec<Path>, Problem> {
        self.store.list(Some(folder)).map_ok(|object| object.location).try_collect().await.map_err(storage_error)
    }
}
