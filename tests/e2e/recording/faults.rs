//! A crash, and a full disk.

use std::{
    fs,
    path::Path,
    process::Command,
    time::{Duration, SystemTime},
};

use framewire_engine::{Recording, ViewerEvent, code};
use framewire_rig::{SceneWindow, Share, XServer, binary, wait_for};
use framewire_scenes::{Scene, differing_pixels};
use tempfile::TempDir;

use super::{Checkpoint, RecordedShare, export, files_in};
use crate::support::{Desktop, SIZE, TestViewer, assert_exact, play};

#[test]
fn after_a_kill_all_but_the_last_seconds_play_and_export_exactly_though_nobody_watched() {
    let desktop = Desktop::start();
    let mut recorded = RecordedShare::start(&desktop.server, &["--label", "run 7/ü"]);
    let checkpoints = ["ls -l /usr/bin", "clear; seq 300"].map(|line| {
        desktop.type_command(line);
        Checkpoint::in_file(&recorded.file, &desktop.server)
    });
    desktop.server.run("xdotool", &["type", "yes\n"]);
    let killed = SystemTime::now();
    recorded.share.process.kill();

    let recording = Recording::open(&recorded.file, None).unwrap();
    assert!(recording.started() + recording.duration() + Duration::from_secs(2) > killed);
    assert_eq!(recording.label(), "run 7/ü");
    // As after a power cut, in the middle of a block.
    let mut bytes = fs::read(&recorded.file).unwrap();
    bytes.extend_from_within(9..40);
    fs::write(&recorded.file, bytes).unwrap();
    for checkpoint in &checkpoints {
        checkpoint.assert_exported_from(&recorded.file);
    }
    let events = export(&recorded.file, &recorded.folder.path().join("all.mp4"), &[]);
    assert_eq!(events[events.len() - 2]["percent"], 100);
}

#[test]
fn a_full_disk_leaves_a_viewer_alone_and_a_gap_that_says_why() {
    let server = XServer::start(SIZE);
    let mount = TempDir::new().unwrap();
    let scene = Scene::switch(SIZE, 3);
    let scene_window = SceneWindow::open(&server, &scene);
    let folder = mount.path().to_str().unwrap();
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
    let file = wait_for("a file", || files_in(disk.as_ref()).pop());
    let filler = Path::new(&disk).join("filler");
    let mut client = TestViewer::connect(&share.link);
    let before = Checkpoint::in_file(&file, &server);
    client.until(|_, event| *event == ViewerEvent::Recording(true));

    assert_eq!(fs::write(&filler, vec![1; 20 << 20]).unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    let gap_at = wait_for("a gap", || {
        for step in &scene.steps {
            scene_window.paint(step, false);
            let reference = server.pixels();
            client.until(|viewer, event| {
                assert!(!matches!(event, ViewerEvent::Interrupted(_)), "{event:?}");
                viewer.picture().size() == SIZE && differing_pixels(viewer.picture(), reference.view()) == 0
            });
        }
        let mut recording = Recording::open(&file, None).unwrap();
        recording.seek(recording.duration()).unwrap();
        recording.gap().map(|_| recording.position())
    });
    play(&scene_window, &Scene { steps: scene.steps[..1].into(), ..scene });
    assert_exact(&server, || client.exact());

    fs::remove_file(filler).unwrap();
    let after = Checkpoint::in_file(&file, &server);
    for checkpoint in [before, after] {
        checkpoint.assert_exported_from(&file);
    }
    let events = export(&file, &share.state.path().join("gap.png"), &["--at", &gap_at.as_secs_f64().to_string()]);
    assert_eq!(events[0]["code"], code::DISK_FULL);
    assert!(share.process.stderr().contains("The disk was full"), "{}", share.process.stderr());
}
