//! Reading a recording: the stored sample, an MP4, and a window.

use std::{path::Path, time::Duration};

use framewire_engine::{Picture, Recording, Rect, Size, code};
use framewire_rig::{SceneWindow, XServer, binary, wait_until};
use framewire_scenes::{Scene, differing_pixels, psnr};
use gstreamer::{self as gst, prelude::*};
use serde_json::Value;
use tempfile::TempDir;

use super::{Checkpoint, RecordedShare, export};
use crate::support::{framewire, from_png, play};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/format-1.fwr");

fn sample_picture() -> Picture {
    from_png(&std::fs::read(Path::new(SAMPLE).with_extension("png")).unwrap())
}

#[test]
fn the_sample_of_format_1_opens_whole() {
    let mut recording = Recording::open(SAMPLE.as_ref(), None).unwrap();
    assert_eq!((recording.node(), recording.label()), ("desk", "format 1"));
    let mut holders = vec![recording.holder().map(|holder| holder.name.clone())];
    let mut pointers = Vec::new();
    while let Some(next) = recording.next_change() {
        recording.seek(next).unwrap();
        assert_eq!(recording.gap(), None);
        holders.push(recording.holder().map(|holder| holder.name.clone()));
        pointers.extend(recording.pointer());
    }
    holders.dedup();
    assert_eq!(holders, [None, Some("an agent (agent 2)".into()), None]);
    assert!(pointers.contains(&(300, 20)) && recording.pointer_shape().is_some());
    assert_eq!(differing_pixels(recording.picture(), sample_picture().view()), 0);
}

/// Decodes each frame, with the time at which the frame ends.
fn frames(movie: &Path, size: Size) -> Vec<(Duration, Picture)> {
    gst::init().unwrap();
    let line =
        "filesrc name=file ! qtdemux ! avdec_h264 ! videoconvert ! video/x-raw,format=BGRx ! appsink name=sink sync=0";
    let pipeline: gst::Pipeline = gst::parse::launch(line).unwrap().downcast().unwrap();
    pipeline.by_name("file").unwrap().set_property("location", movie.to_str().unwrap());
    pipeline.set_state(gst::State::Playing).unwrap();
    let sink = pipeline.by_name("sink").unwrap();
    let frames = std::iter::from_fn(|| sink.emit_by_name::<Option<gst::Sample>>("pull-sample", &[])).map(|sample| {
        let buffer = sample.buffer().unwrap();
        let mut picture = Picture::new(size);
        let bytes = buffer.map_readable().unwrap();
        assert_eq!(bytes.len(), 4 * size.area());
        for (pixel, bgr) in picture.rows_mut(size.rect()).flatten().zip(bytes.chunks(4)) {
            *pixel = u32::from_le_bytes([bgr[0], bgr[1], bgr[2], 0]);
        }
        ((buffer.pts().unwrap() + buffer.duration().unwrap()).into(), picture)
    });
    let frames = frames.collect();
    pipeline.set_state(gst::State::Null).unwrap();
    frames
}

#[test]
fn an_mp4_keeps_real_time_with_its_still_stretches_and_a_window_plays_the_file() {
    let size = Size::new(640, 480);
    let server = XServer::start(size);
    let scene = Scene::switch(size, 2);
    server.move_pointer(639, 479);
    let scene_window = SceneWindow::open(&server, &scene);
    let mut recorded = RecordedShare::start(&server, &[]);
    let first = Checkpoint::in_file(&recorded.file, &server);
    wait_until("a still stretch", || {
        Recording::open(&recorded.file, None).unwrap().duration() > first.at + Duration::from_secs(2)
    });
    play(&scene_window, &scene);
    let last = Checkpoint::in_file(&recorded.file, &server);
    assert!(recorded.share.process.interrupt().success());

    let movie = recorded.folder.path().join("ü 1.MP4");
    let length = Recording::open(&recorded.file, None).unwrap().duration();
    export(&recorded.file, &movie, &[]);
    let frames = frames(&movie, size);
    let ends: Vec<_> = frames.iter().map(|(end, _)| *end).collect();
    assert!(ends.last().unwrap().abs_diff(length) < Duration::from_millis(50), "{ends:?} for {length:?}");
    for (checkpoint, later) in [(&first, 0), (&first, 2), (&last, 0)] {
        let (_, frame) = frames.iter().find(|(end, _)| *end > checkpoint.at + Duration::from_secs(later)).unwrap();
        let quality = psnr(frame.view(), checkpoint.pixels.view());
        assert!(quality > 25.0, "{quality} dB");
    }
    assert!(psnr(first.pixels.view(), last.pixels.view()) < 20.0);

    let viewer_display = XServer::start(Size::new(800, 600));
    let mut watch = viewer_display.launch(binary("framewire"), &["watch", recorded.file.to_str().unwrap()]);
    let shows = |what: &str, checkpoint: &Checkpoint| {
        let area = Rect::new(0, 0, size.width, size.height - 40);
        wait_until(what, || {
            differing_pixels(viewer_display.pixels().view().crop(area), checkpoint.pixels.view().crop(area)) == 0
        });
    };
    let window = |action: &[&str]| {
        viewer_display.run("xdotool", &[&["search", "--sync", "--onlyvisible", "--name", "framewire"], action].concat())
    };
    shows("its end", &last);
    wait_until("it to stop", || window(&["getwindowname"]).contains("paused"));
    window(&["windowfocus", "--sync"]);
    viewer_display.run("xdotool", &["key", "Home"]);
    for _ in 0..=first.at.as_secs() {
        viewer_display.run("xdotool", &["key", "Right"]);
    }
    shows("its start", &first);
    assert!(watch.interrupt().success());
}

#[test]
fn a_bad_export_names_its_cause_and_leaves_an_older_file_alone() {
    let folder = TempDir::new().unwrap();
    let sample = std::fs::read(SAMPLE).unwrap();
    for (name, bytes) in
        [("old.png", &b"old"[..]), ("short.fwr", &sample[..60]), ("later.fwr", b"\x89FWR\r\n\x1a\n\x09")]
    {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let cases: [(&[&str], &str, &str); 8] = [
        (&["none.fwr", "old.png"], code::FILE_ERROR, "none.fwr cannot be read"),
        (&["old.png", "old.png"], code::RECORDING_DAMAGED, "not a framewire recording"),
        (&["short.fwr", "old.png"], code::RECORDING_DAMAGED, "holds no picture"),
        (&["later.fwr", "old.png"], code::VERSION_UNSUPPORTED, "format 9"),
        (&[SAMPLE, "old.png", "--at", "1h"], code::INVALID_ARGUMENT, "seconds long"),
        (&[SAMPLE, "old.png", "--monitor", "HDMI-9"], code::MONITOR_UNKNOWN, "HDMI-9"),
        (&[SAMPLE, "a.gif"], code::INVALID_ARGUMENT, "neither an MP4 nor a PNG"),
        (&[SAMPLE, "no/folder.mp4"], code::FILE_ERROR, "no/folder.mp4"),
    ];
    for (arguments, code, words) in cases {
        let output = framewire(&["export", "--json"], |command| command.args(arguments).current_dir(&folder));
        let error: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(error["code"] == code && error["message"].as_str().unwrap().contains(words), "{error}");
    }
    assert_eq!(std::fs::read(folder.path().join("old.png")).unwrap(), b"old");
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 3);
}
