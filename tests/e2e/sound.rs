//! Sound, from a program on the desktop to the output of a viewer's sound server.

use std::{path::Path, time::Duration};

use framewire_engine::{SoundPlayer, ViewerEvent, code};
use framewire_protocol::{
    ChannelData, Message, Monitor, Role,
    builtin::{self, SoundPacket},
};
use framewire_rig::{Cluster, Relay, Share, SoundDevice, XServer, binary, level_of, load, tone, wait_for, wait_until};
use gstreamer::{self as gst, prelude::*};
use tempfile::TempDir;

use crate::support::{Browser, NativeWindow, SIZE, TestViewer, framewire, runtime};

const LOW: f64 = 500.0;
const HIGH: f64 = 3000.0;
const LONG: Duration = Duration::from_secs(120);
const FULL: std::ops::Range<f64> = 0.8..1.2;
const SILENT: std::ops::Range<f64> = 0.0..0.02;
const VIRTUAL: [&str; 5] = ["--source", "virtual", "--monitors", "320x240", "--sound"];

#[test]
fn the_page_waits_for_a_gesture_and_hears_only_its_own_node() {
    let speakers = SoundDevice::start();
    let heard = speakers.listen();
    let [own, other] = [(); 2].map(|()| Share::start("", &VIRTUAL));
    let _playing = [(&own, LOW), (&other, HIGH)].map(|(share, pitch)| SoundDevice::of(share).play(&tone(pitch, LONG)));
    let browser = Browser::with_sound("chromium", &speakers);
    let tab = browser.open(&own.link);
    wait_until("the offer", || tab.evaluate_without_gesture("window.mute?.title") == "Turn on the sound");
    assert!(SILENT.contains(&heard.level(LOW)));
    tab.press("Enter");
    heard.await_level(LOW, FULL);
    assert!(SILENT.contains(&heard.level(HIGH)));
    tab.assert_passes_axe();

    tab.evaluate("volume.focus()");
    for _ in 0..10 {
        tab.press("ArrowLeft");
    }
    heard.await_level(LOW, 0.2..0.3);
    tab.chord(&["Shift", "Tab"]);
    tab.press("Enter");
    heard.await_level(LOW, SILENT);
    tab.reload();
    tab.await_true("mute.title === 'Unmute' && volume.value === '50'");

    // Firefox, and over a transport without datagrams.
    let browser = Browser::with_sound("firefox", &speakers);
    let tab = browser.open(&format!("{}&transport=websocket", other.link));
    tab.await_phase("live");
    tab.click_on("view");
    heard.await_level(HIGH, FULL);
}

#[test]
fn a_page_keeps_its_sound_when_the_relay_that_served_it_has_gone() {
    let speakers = SoundDevice::start();
    let heard = speakers.listen();
    let mut cluster = Cluster::start(2, &[]);
    let share = Share::start("", &[&VIRTUAL[..], &["--relay", &cluster.node_link(1, "desk")]].concat());
    let playing = SoundDevice::of(&share).play(&tone(LOW, LONG));
    let browser = Browser::with_sound("chromium", &speakers);
    let tab = browser.open(&cluster.token(0, &["--node", "desk"]));
    tab.await_phase("live");
    tab.click_on("view");
    heard.await_level(LOW, FULL);
    cluster.relays[0].process.terminate();
    drop(playing);
    let _playing = SoundDevice::of(&share).play(&tone(HIGH, LONG));
    heard.await_level(HIGH, FULL);
}

#[test]
fn a_desktops_own_output_is_sent_only_while_it_sounds_and_only_with_the_scope() {
    let desktop = XServer::start(SIZE);
    let output = SoundDevice::start();
    let relay = Relay::start(&[]);
    let flags = ["--sound", "--relay", &relay.node_link("desk")];
    let share = Share::with(output.command(binary("framewire")), TempDir::new().unwrap(), &desktop.display, &flags);
    let mut client = TestViewer::ready(&share.link);
    client.viewer.subscribe(SoundPlayer::CHANNEL);
    let is_sound = |_: &_, event: &ViewerEvent| matches!(event, ViewerEvent::ChannelMessage(_));
    let playing = output.play(&tone(LOW, LONG));
    client.until(is_sound);

    let mut deaf = TestViewer::ready(&relay.token(&["--node", "desk", "--without", "sound"]));
    deaf.viewer.subscribe(SoundPlayer::CHANNEL);
    let answer = deaf.until(|viewer, event| is_sound(viewer, event) || matches!(event, ViewerEvent::Refused(_)));
    assert!(matches!(answer, ViewerEvent::Refused(problem) if problem.code() == code::NOT_ALLOWED));

    let speakers = SoundDevice::start();
    let heard = speakers.listen();
    let window = NativeWindow::open(&share.link, &speakers.environment);
    heard.await_level(LOW, FULL);
    window.xdotool("key minus minus minus minus minus");
    heard.await_level(LOW, 0.2..0.3);
    window.xdotool("key a");
    heard.await_level(LOW, SILENT);

    drop(playing);
    // This ends only once no packet has come for fifteen packets' time.
    client.until_quiet();
}

#[test]
fn a_flood_of_noise_in_place_of_opus_leaves_the_sound_working() {
    let share = Share::start("", &VIRTUAL);
    let mut original = TestViewer::ready(&share.link);
    original.viewer.subscribe(SoundPlayer::CHANNEL);
    let playing = SoundDevice::of(&share).play(&tone(LOW, LONG));

    // A node that repeats the share's packets, or in their place what `noise` sends.
    let relay = Relay::start(&[]);
    let runtime = runtime();
    let mut node = runtime.block_on(load::join(&relay.node_link("desk"), Role::Node)).unwrap();
    let sender = node.sender().clone();
    runtime.spawn(async move { while node.receive().await.is_ok() {} });
    sender.send(Message::Monitors { source: String::new(), monitors: vec![Monitor::new("", (0, 0), (320, 240))] });
    sender.send(Message::Channels { channels: vec![builtin::sound_channel()] });
    let (noise, unsent) = std::sync::mpsc::sync_channel(0);
    runtime.spawn(async move {
        let mut sequence = 0;
        while let Ok(event) = original.viewer.next_event().await {
            let ViewerEvent::ChannelMessage(message) = event else { continue };
            let real = builtin::decode::<SoundPacket>(message.data).unwrap().opus;
            for opus in unsent.try_recv().unwrap_or_else(|_| vec![real]) {
                sequence += 1;
                let data = builtin::encode(&SoundPacket { sequence, opus });
                sender.send(Message::ChannelData { message: ChannelData { channel: 0, viewer: 0, flags: 0, data } });
            }
            sender.send(Message::Heartbeat { round_trip: 0 });
        }
    });

    let link = relay.token(&["--node", "desk"]);
    let speakers = [(); 2].map(|()| SoundDevice::start());
    let [in_window, in_page] = speakers.each_ref().map(SoundDevice::listen);
    let window = NativeWindow::open(&link, &speakers[0].environment);
    let browser = Browser::with_sound("chromium", &speakers[1]);
    let tab = browser.open(&format!("{link}&transport=websocket"));
    tab.await_true("!!window.mute");
    tab.click_on("view");
    in_window.await_level(LOW, FULL);
    in_page.await_level(LOW, FULL);

    let mut rng = fastrand::Rng::with_seed(1);
    let mut packet = |_| (0..[0, 1, 3, 120, 1000, 32_000][rng.usize(..6)]).map(|_| rng.u8(..)).collect();
    for _ in 0..100 {
        noise.send((0..10).map(&mut packet).collect()).unwrap();
    }
    drop(playing);
    let _playing = SoundDevice::of(&share).play(&tone(HIGH, LONG));
    in_page.await_level(HIGH, FULL);
    in_window.await_level(HIGH, FULL);
    assert!(window.process.peak_memory() < 200 << 20);
}

#[test]
fn a_browser_source_has_sound_of_its_own() {
    let script = "const c = new AudioContext(), g = new GainNode(c, { gain: 0.5 }), o = new OscillatorNode(c, { frequency: 500 });
                  o.connect(g).connect(c.destination); o.start()";
    let page = format!("data:text/html,<script>{script}</script>");
    let share = Share::start(
        "",
        &[
            "--source",
            "browser",
            "--sound",
            "--listen",
            "127.0.0.1:0",
            "--",
            "--autoplay-policy=no-user-gesture-required",
            &page,
        ],
    );
    let speakers = SoundDevice::start();
    let heard = speakers.listen();
    let _window = NativeWindow::open(&share.link, &speakers.environment);
    heard.await_level(LOW, FULL);
}

/// The sound track, as mono.
fn sound_of(movie: &Path) -> Vec<i16> {
    gst::init().unwrap();
    let raw = movie.with_extension("raw");
    let description = format!(
        "filesrc location={movie:?} ! qtdemux ! audio/mpeg ! decodebin ! audioconvert ! audioresample \
         ! audio/x-raw,format=S16LE,rate=48000,channels=1 ! filesink location={raw:?}"
    );
    let pipeline = gst::parse::launch(&description).unwrap();
    pipeline.set_state(gst::State::Playing).unwrap();
    let ends = [gst::MessageType::Eos, gst::MessageType::Error];
    let end = pipeline.bus().unwrap().timed_pop_filtered(gst::ClockTime::from_seconds(60), &ends).unwrap();
    assert_eq!(end.type_(), gst::MessageType::Eos, "{end:?}");
    pipeline.set_state(gst::State::Null).unwrap();
    std::fs::read(raw).unwrap().as_chunks().0.iter().map(|&bytes| i16::from_le_bytes(bytes)).collect()
}

/// The samples at which the low tone starts and ends, and then the high one.
fn edges(samples: &[i16]) -> [usize; 4] {
    let [low, high] = [LOW, HIGH].map(|pitch| {
        let blocks = || samples.chunks(480).map(|block| level_of(block, pitch) > 0.5);
        [blocks().position(|is_heard| is_heard), blocks().rposition(|is_heard| is_heard)]
    });
    [low[0], low[1], high[0], high[1]].map(|block| 480 * block.unwrap())
}

#[test]
fn sound_is_recorded_played_back_and_exported_with_its_pauses() {
    let folder = TempDir::new().unwrap();
    let mut share = Share::start("", &[&VIRTUAL[..], &["--record", folder.path().to_str().unwrap()]].concat());
    let second = Duration::from_secs(1);
    let mut client = TestViewer::ready(&share.link);
    client.exact();
    let melody = [tone(LOW, second), tone(0.0, second), tone(HIGH, second)].concat();
    let device = SoundDevice::of(&share);
    let played = device.listen();
    device.play(&melody).0.wait();
    played.await_level(HIGH, 0.0..0.1);
    // A busy host stretches the melody, so the export is compared with what the desktop really played.
    let played = edges(&played.samples_from(0)).map(|sample| played.time_of(sample));

    let speakers = SoundDevice::start();
    let heard = speakers.listen();
    let browser = Browser::with_sound("chromium", &speakers);
    let tab = browser.open(share.link_for("replay"));
    tab.await_true("view.duration > 3000 && !sound.hidden");
    tab.assert_passes_axe();
    // A tone lasts a second, and may be over by the time that the test looks. A busy host leaves gaps in it.
    let await_tone = |start, pitch| {
        let is_tone = |samples: &[i16]| (0.5..1.2).contains(&level_of(samples, pitch));
        wait_until(&format!("{pitch} Hz"), || heard.samples_from(start).chunks_exact(48_000 / 20).any(is_tone));
    };
    tab.click_on("play");
    await_tone(0, HIGH);
    drop(browser);

    share.process.terminate();
    let is_recording = |path: &std::path::PathBuf| path.extension().is_some_and(|extension| extension == "fwr");
    let file =
        wait_for("a file", || folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).find(is_recording));
    let start = heard.length();
    let _window = NativeWindow::open(file.to_str().unwrap(), &speakers.environment);
    await_tone(start, LOW);

    let movie = folder.path().join("movie.mp4");
    let output = framewire(&["export"], |command| command.args([&file, &movie]));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let exported = edges(&sound_of(&movie));
    let exported = exported.map(|sample| (sample - exported[0]) as f64 / 48_000.0);
    let played = played.map(|time| (time - played[0]).as_secs_f64());
    assert!(exported.iter().zip(played).all(|(a, b)| (a - b).abs() < 0.2), "{exported:?} against {played:?}");
}

#[test]
fn a_source_without_sound_is_refused_with_the_reason() {
    let desktop = XServer::start(SIZE);
    for (source, words) in [("x11", "PipeWire or PulseAudio"), ("none", "has no sound")] {
        let flags = ["share", "--sound", "--allow", "terminal", "--listen", "127.0.0.1:0", "--source", source];
        let output =
            framewire(&flags, |command| command.env("DISPLAY", &desktop.display).env("PULSE_SERVER", "unix:/dev/null"));
        let printed = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && printed.contains(words), "{printed}");
    }
}
