//! A crash, and a full disk.

use std::{
    fs,
    path::Path,
    process::Command,
    time::{Duration, SystemTime},
};

use framewire_engine::{Recording, ViewerEvent, code};
use framewire_rig::{Share, Stage, XServer, binary, wait_for};
use framewire_scenes::{Scene, differing_pixels};
use tempfile::TempDir;

use super::{Moment, Studio, export, files_in};
use crate::support::{Desktop, SIZE, Watcher, assert_exact, play};

#[test]
fn after_a_kill_all_but_the_last_seconds_play_and_export_exactly_though_nobody_watched() {
    let desktop = Desktop::start();
    let mut studio = Studio::start(&desktop.server, &["--label", "run 7/ü"]);
    let moments = ["ls -l /usr/bin", "clear; seq 300"].map(|line| {
        desktop.type_command(line);
        Moment::in_file(&studio.file, &desktop.server)
    });
    desktop.server.run("xdotool", &["type", "yes\n"]);
    let killed = SystemTime::now();
    studio.share.process.kill();

    let recording = Recording::open(&studio.file, None).unwrap();
    assert!(recording.started() + recording.duration() + Duration::from_secs(2) > killed);
    assert_eq!(recording.label(), "run 7/ü");
    // As after a power cut, in the middle of a block.
    let mut bytes = fs::read(&studio.file).unwrap();
    bytes.extend_from_within(9..40);
    fs::write(&studio.file, bytes).unwrap();
    moments.iter().for_each(|moment| moment.is_exported_from(&studio.file));
    let events = export(&studio.file, &studio.folder.path().join("all.mp4"), &[]);
    assert_eq!(events[events.len() - 2]["percent"], 100);
}

#[test]
fn a_full_disk_leaves_a_viewer_alone_and_a_gap_that_says_why() {
    let (server, mount, scene) = (XServer::start(SIZE), TempDir::new().unwrap(), Scene::switch(SIZE, 3));
    let (stage, folder) = (Stage::open(&server, &scene), mount.path().to_str().unwrap());
    let mut command = Command::new("unshare");
    command.args([
        "--user",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        r#"mount -t tmpfs -o size=20m small "$0" && exec "$@""#,
    ]);
    command.arg(folder).arg(binary("framewire"));
    let share = Share::with(command, TempDir::new().unwrap(), &server.display, &["--record", folder]);
    let disk = format!("/proc/{}/root{folder}", share.process.id());
    let (file, filler) = (wait_for("a file", || files_in(disk.as_ref()).pop()), Path::new(&disk).join("filler"));
    let (mut watcher, before) = (Watcher::connect(&share.link), Moment::in_file(&file, &server));
    watcher.until(|_, event| *event == ViewerEvent::Recording(true));

    assert_eq!(fs::write(&filler, vec![1; 20 << 20]).unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    let gap_at = wait_for("a gap", || {
        for step in &scene.steps {
            stage.paint(step, false);
            let truth = server.pixels();
            watcher.until(|viewer, event| {
                assert!(!matches!(event, ViewerEvent::Interrupted(_)), "{event:?}");
                viewer.picture().size() == SIZE && differing_pixels(viewer.picture(), truth.view()) == 0
            });
        }
        let mut recording = Recording::open(&file, None).unwrap();
        recording.seek(recording.duration()).unwrap();
        recording.gap().map(|_| recording.position())
    });
    play(&stage, &Scene { steps: scene.steps[..1].into(), ..scene });
    assert_exact(&server, || watcher.exact());

    fs::remove_file(filler).unwrap();
    let after = Moment::in_file(&file, &server);
    [before, after].iter().for_each(|moment| moment.is_exported_from(&file));
    let events = export(&file, &share.state.path().join("gap.png"), &["--at", &gap_at.as_secs_f64().to_string()]);
    assert_eq!(events[0]["code"], code::DISK_FULL);
    assert!(share.process.stderr().contains("The disk was full"), "{}", share.process.stderr());
}
