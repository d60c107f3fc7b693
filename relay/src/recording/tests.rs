//! The sweep, on a real folder and index.

use std::{fs, io::Write, path::PathBuf, time::Duration};

use framewire_recording::{Block, Destination, Title, flag};
use tempfile::TempDir;

use crate::{
    recording::{RecordingIndex, RecordingStore},
    settings::{PartialSettings, Retention, Settings},
    sqlite::Database,
};

const DAY: u64 = 24 * 3600;
const NOW: u64 = 1000 * DAY;

fn store(state: &TempDir, folder: &str, quota: Option<u64>) -> RecordingStore {
    let retention =
        Retention { folder: Some(state.path().join(folder)), max_age: Duration::from_secs(14 * DAY), quota };
    RecordingStore::new(Box::new(Database::create(state.path()).unwrap()), state.path(), &retention, true).unwrap()
}

/// An hour long, of about 10 kB. `flags` are its last block's.
fn record(store: &RecordingStore, label: &str, seconds_ago: u64, flags: u8) -> PathBuf {
    record_node(store, "desk", label, seconds_ago, flags)
}

fn record_node(store: &RecordingStore, node: &str, label: &str, seconds_ago: u64, flags: u8) -> PathBuf {
    let title =
        Title { node: node.into(), label: label.into(), started: 1000 * (NOW - seconds_ago), ..Title::default() };
    let (mut file, path) = store.create(&title).unwrap();
    let last = Block::new(flags, 3_600_000);
    file.write_all(&[vec![0; 10_000], last.to_bytes()].concat()).unwrap();
    path
}

fn labels(store: &RecordingStore) -> Vec<String> {
    store.list(None).unwrap().into_iter().map(|recording| recording.label).collect()
}

#[test]
fn retention_counts_from_a_recordings_end_and_spares_what_is_not_its_own() {
    let state = TempDir::new().unwrap();
    let ours = store(&state, "ours", None);
    let theirs = store(&state, "theirs", None);
    let old = record(&ours, "old", 14 * DAY + 3601, flag::END);
    let copy = old.with_file_name("desk-19700101-000000-copied.fwr");
    fs::copy(&old, &copy).unwrap();
    record(&ours, "ended in time", 14 * DAY + 3599, flag::END);
    record(&theirs, "another folder's", 30 * DAY, flag::END);
    ours.sweep(NOW).unwrap();
    assert_eq!([labels(&ours), labels(&theirs)], [["ended in time"], ["another folder's"]]);
    assert_eq!((old.exists(), copy.exists()), (false, true));
}

#[test]
fn beyond_the_quota_the_earliest_go_but_not_one_that_is_being_written() {
    let state = TempDir::new().unwrap();
    let store = store(&state, "ours", Some(35_000));
    record(&store, "growing", 3600, 0);
    for (label, seconds_ago) in [("a", 3000), ("b", 2000), ("c", 1000), ("d", 0)] {
        record(&store, label, seconds_ago, flag::END);
    }
    store.sweep(NOW).unwrap();
    assert_eq!(labels(&store), ["growing", "c", "d"]);
}

#[test]
fn a_busy_node_evicts_its_own_recordings_and_not_the_others() {
    let state = TempDir::new().unwrap();
    let store = store(&state, "ours", Some(35_000));
    record_node(&store, "quiet", "earliest", 9000, flag::END);
    for (label, seconds_ago) in [("a", 3000), ("b", 2000), ("c", 1000), ("d", 0)] {
        record(&store, label, seconds_ago, flag::END);
    }
    store.sweep(NOW).unwrap();
    assert_eq!(labels(&store), ["earliest", "c", "d"]);
}

#[test]
fn a_file_that_cannot_be_deleted_keeps_its_entry_and_is_tried_again() {
    let state = TempDir::new().unwrap();
    let store = store(&state, "ours", None);
    let [stuck, next] = ["stuck", "next"].map(|label| record(&store, label, 20 * DAY, flag::END));
    // Not even root unlinks a folder.
    fs::remove_file(&stuck).and_then(|()| fs::create_dir(&stuck)).unwrap();
    assert!(store.sweep(NOW).unwrap_err().message().contains("cannot be deleted"));
    assert_eq!((labels(&store), next.exists()), (vec!["stuck".into()], false));
    fs::remove_dir(&stuck).and_then(|()| fs::write(&stuck, "")).unwrap();
    store.sweep(NOW).unwrap();
    assert!(!stuck.exists() && Database::open(state.path()).unwrap().recordings(None).unwrap().is_empty());
}

#[test]
fn a_relay_without_its_settings_keeps_what_they_kept_and_one_with_a_moved_folder_finds_it() {
    let state = TempDir::new().unwrap();
    let open = |folder: Option<&str>| {
        let mut settings = Settings { record: folder.is_some(), ..PartialSettings::default().into() };
        if let Some(folder) = folder {
            settings.retention.folder = Some(state.path().join(folder));
            settings.retention.max_age = Duration::from_secs(30 * DAY);
        }
        RecordingStore::open(Box::new(Database::create(state.path()).unwrap()), state.path(), &settings, false).unwrap()
    };
    for (label, days) in [("old", 31), ("kept", 20)] {
        record(&open(Some("first")), label, days * DAY, flag::END);
    }
    open(None).sweep(NOW).unwrap();
    fs::rename(state.path().join("first"), state.path().join("second")).unwrap();
    assert_eq!(labels(&open(Some("second"))), ["kept"]);
}
