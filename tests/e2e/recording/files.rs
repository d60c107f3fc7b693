//! What becomes of a file: the stored sample, an MP4, and a window.

use std::{path::Path, time::Duration};

use framewire_engine::{Picture, Recording, Rect, Size, code};
use framewire_rig::{Stage, XServer, binary, wait_until};
use framewire_scenes::{Scene, differing_pixels, psnr};
use gstreamer::{self as gst, prelude::*};
use serde_json::Value;
use tempfile::TempDir;

use super::{Moment, Studio, export};
use crate::support::{framewire, from_png, play};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/format-1.fwr");

fn sample_picture() -> Picture {
    from_png(&std::fs::read(Path::new(SAMPLE).with_extension("png")).unwrap())
}

#[test]
fn the_sample_of_format_1_opens_whole() {
    let mut recording = Recording::open(SAMPLE.as_ref(), None).unwrap();
    assert_eq!((recording.node(), recording.label()), ("desk", "format 1"));
    let (mut holders, mut pointers) = (vec![recording.holder().map(|holder| holder.name.clone())], Vec::new());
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

/// Each frame, with its end.
fn frames(movie: &Path, size: Size) -> Vec<(Duration, Picture)> {
    gst::init().unwrap();
    let line =
        "filesrc name=file ! qtdemux ! avdec_h264 ! videoconvert ! video/x-raw,format=BGRx ! appsink name=sink sync=0";
    let pipeline: gst::Pipeline = gst::parse::launch(line).unwrap().downcast().unwrap();
    pipeline.by_name("file").unwrap().set_property("location", movie.to_str().unwrap());
    pipeline.set_state(gst::State::Playing).unwrap();
    let sink = pipeline.by_name("sink").unwrap();
    let frames = std::iter::from_fn(|| sink.emit_by_name::<Option<gst::Sample>>("pull-sample", &[])).map(|sample| {
        let (buffer, mut picture) = (sample.buffer().unwrap(), Picture::new(size));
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
    let (server, scene) = (XServer::start(size), Scene::switch(size, 2));
    server.move_pointer(639, 479);
    let (stage, mut studio) = (Stage::open(&server, &scene), Studio::start(&server, &[]));
    let first = Moment::in_file(&studio.file, &server);
    wait_until("a still stretch", || {
        Recording::open(&studio.file, None).unwrap().duration() > first.at + Duration::from_secs(2)
    });
    play(&stage, &scene);
    let last = Moment::in_file(&studio.file, &server);
    assert!(studio.share.process.interrupt().success());

    let (movie, length) =
        (studio.folder.path().join("ü 1.MP4"), Recording::open(&studio.file, None).unwrap().duration());
    export(&studio.file, &movie, &[]);
    let frames = frames(&movie, size);
    let ends: Vec<_> = frames.iter().map(|(end, _)| *end).collect();
    assert!(ends.last().unwrap().abs_diff(length) < Duration::from_millis(50), "{ends:?} for {length:?}");
    for (moment, later) in [(&first, 0), (&first, 2), (&last, 0)] {
        let (_, frame) = frames.iter().find(|(end, _)| *end > moment.at + Duration::from_secs(later)).unwrap();
        let likeness = psnr(frame.view(), moment.pixels.view());
        assert!(likeness > 25.0, "{likeness} dB");
    }
    assert!(psnr(first.pixels.view(), last.pixels.view()) < 20.0);

    let glass = XServer::start(Size::new(800, 600));
    let mut watch = glass.launch(binary("framewire"), &["watch", studio.file.to_str().unwrap()]);
    let shows = |what: &str, moment: &Moment| {
        let area = Rect::new(0, 0, size.width, size.height - 40);
        wait_until(what, || differing_pixels(glass.pixels().view().crop(area), moment.pixels.view().crop(area)) == 0);
    };
    let window = |action: &[&str]| {
        glass.run("xdotool", &[&["search", "--sync", "--onlyvisible", "--name", "framewire"], action].concat())
    };
    shows("its end", &last);
    wait_until("it to stop", || window(&["getwindowname"]).contains("paused"));
    window(&["windowfocus", "--sync"]);
    glass.run("xdotool", &["key", "Home"]);
    (0..=first.at.as_secs()).for_each(|_| _ = glass.run("xdotool", &["key", "Right"]));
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
