use std::{
    fs::{self, File},
    os::unix::fs::{FileExt, MetadataExt},
};

use object_store::memory::InMemory;
use tempfile::TempDir;

use super::*;
use crate::{home::Home, settings::Settings};

fn two_hosts() -> ([Storage; 2], Definition) {
    let store: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
    (
        ["a 1", "b 2"].map(|host| Storage { store: store.clone(), host: host.into() }),
        Definition::new("ada", Settings::default()),
    )
}

fn empty_home() -> (TempDir, Arc<Home>) {
    let folder = TempDir::new().unwrap();
    let home = Home::lock(folder.path()).unwrap().into();
    (folder, home)
}

#[tokio::test]
async fn one_host_has_the_lease_until_it_gives_it_up_or_falls_silent() {
    let ([a, b], ada) = two_hosts();
    a.check_conditions().await.unwrap();
    a.acquire(&ada).await.unwrap();
    assert_eq!(b.find("ada").await.unwrap(), Some(ada.clone()));
    assert_eq!(b.acquire(&ada).await.unwrap_err().message(), "ada is in use on a.");
    a.release(&ada).await.unwrap();
    b.acquire(&ada).await.unwrap();

    b.update(&ada, true, |head| head.lease.as_mut().unwrap().until = unix_now() - 1).await.unwrap();
    a.acquire(&ada).await.unwrap();
    assert!(b.renew(&ada).await.is_err());
    a.release(&ada).await.unwrap();
    // Even with the lease free again, the host that lost it must not write over the other's home.
    assert!(b.commit(&ada, "stale").await.is_err());
}

#[tokio::test]
async fn a_snapshot_uploads_only_changes_and_the_last_one_outlasts_an_unfinished_one() {
    let ([a, b], ada) = two_hosts();
    let ((_first, here), (_second, there)) = (empty_home(), empty_home());
    let image = File::create(here.image()).unwrap();
    image.set_len(50_000_001).unwrap();
    for at in [0, 3_000_000, 49_999_996] {
        image.write_all_at(b"first", at).unwrap();
    }
    let count = async || a.list(&Path::from(ada.key()).join("objects")).await.unwrap().len();
    a.acquire(&ada).await.unwrap();
    let first = a.upload(&ada, &here).await.unwrap();
    a.commit(&ada, &first).await.unwrap();
    let saved = fs::read(here.image()).unwrap();
    image.write_all_at(b"later", 3_000_000).unwrap();
    let second = a.upload(&ada, &here).await.unwrap();
    assert_eq!(count().await, 4 + 2);

    a.release(&ada).await.unwrap();
    b.restore(&ada, &b.acquire(&ada).await.unwrap().snapshot.unwrap(), &there).await.unwrap();
    assert!(fs::read(there.image()).unwrap() == saved);
    assert!(fs::metadata(there.image()).unwrap().blocks() < 100);

    b.remove_all_but(&ada, Some(&second)).await.unwrap();
    assert_eq!(count().await, 4);
    let chunks = a.list(&Path::from(ada.key()).join("objects")).await.unwrap();
    let chunk = chunks.iter().find(|path| path.filename() != Some(&second)).unwrap();
    a.store.put(chunk, "damaged".into()).await.unwrap();
    assert!(b.restore(&ada, &second, &there).await.unwrap_err().message().contains("is damaged"));
    assert!(fs::read(there.image()).unwrap() == saved);

    b.delete(&ada, 1).await.unwrap();
    assert_eq!(a.find("ada").await.unwrap(), None);
    let mut deleted = ada.clone();
    deleted.deleted_at = Some(1);
    a.purge(&deleted).await.unwrap();
    assert_eq!(a.list(&Path::default()).await.unwrap(), [tombstone_path(&ada.key())]);
}

#[tokio::test]
async fn a_host_that_was_off_learns_of_a_deletion_after_the_purge() {
    let ([a, b], ada) = two_hosts();
    a.delete(&ada, 1).await.unwrap();
    let deleted = a.definition_of(&ada).await.unwrap().unwrap();
    a.purge(&deleted).await.unwrap();
    assert_eq!(b.find("ada").await.unwrap(), None);
    assert_eq!(b.definition_of(&ada).await.unwrap().as_ref(), Some(&deleted));
    assert_eq!(b.acquire(&ada).await.unwrap().definition, deleted);
    b.purge(&deleted).await.unwrap();
    assert_eq!(a.list(&Path::default()).await.unwrap(), [tombstone_path(&ada.key())]);
}

#[tokio::test]
async fn a_cancelled_deletion_ends_no_links_and_keeps_another_hosts_deletion() {
    let ([a, b], ada) = two_hosts();
    a.cancel_deletion(&a.delete(&ada, 1).await.unwrap()).await.unwrap();
    assert_eq!(b.delete(&ada, 2).await.unwrap(), ada);
    a.cancel_deletion(&a.delete(&ada, 3).await.unwrap()).await.unwrap();
    let stored = b.definition_of(&ada).await.unwrap().unwrap();
    assert_eq!((stored.deleted_at, stored.links_ended_at), (Some(2), Some(2)));
}
