//! Recording, and watching again: in the page, in a window and as files.

mod faults;
mod files;
mod page;
mod relays;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use framewire_engine::{Picture, Recording};
use framewire_rig::{Share, XServer, wait_for};
use framewire_scenes::differing_pixels;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{framewire, from_png};

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "fwr")).collect()
}

/// What the screen showed, at a time in its recording.
struct Checkpoint {
    at: Duration,
    pixels: Picture,
}

impl Checkpoint {
    /// Waits until the file has the screen at rest.
    #[track_caller]
    fn in_file(file: &Path, server: &XServer) -> Self {
        wait_for("the recording to have the screen", || {
            let mut recording = Recording::open(file, None).ok()?;
            let pixels = server.pixels();
            recording.seek(recording.duration().checked_sub(Duration::from_millis(200))?).unwrap();
            let is_equal = recording.picture().size() == pixels.size()
                && differing_pixels(recording.picture(), pixels.view()) == 0;
            let is_at_rest = recording.next_change().is_none() && recording.gap().is_none();
            (is_equal && is_at_rest).then(|| Self { at: recording.position(), pixels })
        })
    }

    #[track_caller]
    fn assert_exported_from(&self, file: &Path) {
        let folder = TempDir::new().unwrap();
        let out = folder.path().join("a moment.png");
        export(file, &out, &["--at", &self.at.as_secs_f64().to_string()]);
        assert_eq!(differing_pixels(from_png(&std::fs::read(out).unwrap()).view(), self.pixels.view()), 0);
    }
}

/// Runs `framewire export`, and returns its events.
#[track_caller]
fn export(file: &Path, out: &Path, arguments: &[&str]) -> Vec<Value> {
    let output = framewire(&["export", "--json"], |command| command.args([file, out]).args(arguments));
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{text}{}", String::from_utf8_lossy(&output.stderr));
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A share that records.
struct RecordedShare {
    share: Share,
    file: PathBuf,
    folder: TempDir,
}

impl RecordedShare {
    fn start(server: &XServer, arguments: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let share =
            Share::start(&server.display, &[&["--record", folder.path().to_str().unwrap()], arguments].concat());
        Self { share, file: wait_for("a file", || files_in(folder.path()).pop()), folder }
    }
}
