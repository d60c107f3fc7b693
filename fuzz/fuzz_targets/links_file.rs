//! Any links file gives usable ids or an error; and the ids are the same at the next start.

#![no_main]

#[allow(dead_code)]
#[path = "../../engine/src/node/series.rs"]
mod series;
/// For `series`, in place of the engine's private module.
mod options {
    pub(crate) use framewire_engine::NodeOptions;
}

use framewire_engine::{Problem, Role, Scope, code};
use framewire_protocol::{Claims, Message};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let mut options = options::NodeOptions::default();
    (options.sound, options.asks_to_join) = (bytes.len() & 1 != 0, bytes.len() & 2 != 0);
    std::fs::write(options.links_file.insert(folder.path().join("links")), bytes).unwrap();
    let ids = || match series::SeriesSet::open(&options).ok()?.declaration() {
        Message::DeclareLinks { series, .. } => Some(series.into_iter().map(|series| series.id).collect::<Vec<_>>()),
        _ => unreachable!(),
    };
    let first = ids();
    assert!(first.iter().flatten().all(|id| Claims::could_be_id(id)));
    assert_eq!(ids(), first);
});
