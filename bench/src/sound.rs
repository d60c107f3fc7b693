//! A click and a flash: from the desktop's output to the viewer's, and from its screen to the viewer's.
//!
//! A hum plays throughout, so that the jitter buffer never starts afresh and a dropout can be seen.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread::{scope, sleep},
    time::{Duration, Instant},
};

use framewire_engine::{Picture, Size};
use framewire_rig::{
    Host, LinkConditions, Listener, Process, SAMPLE_RATE, SceneWindow, Share, SoundDevice, TEST_TIMEOUT, XServer,
    binary, level_of, tone,
};
use framewire_scenes::{Blit, Scene};
use tempfile::TempDir;

use crate::{
    client::play,
    gate::Gate,
    growth::median,
    latency_probe::ViewerDisplay,
    page::{LOSSY, Page, SIZE, relay_behind},
};

const HUM: f64 = 500.0;
/// Of a [`tone`].
const HUM_DIVISOR: i16 = 8;
const CLICK_THRESHOLD: u16 = 8000;
/// Whole cycles of the hum, and no whole number of packets.
const CLICK_PERIOD: Duration = Duration::from_millis(1002);
const WARM_UP_CLICKS: usize = 5;
const FLASH: Size = Size::new(64, 64);

const MAX_LATENCY_MS: f64 = 60.0;
const MAX_OFFSET_MS: f64 = 40.0;
/// The jitter buffer moves in steps of up to one packet.
const MAX_DRIFT_MS: f64 = 10.0;
/// Speech stays intelligible well beyond this share of short dropouts.
const MAX_DROPOUT_PERCENT: f64 = 3.0;

#[derive(Default)]
struct Measurement {
    /// In milliseconds, for each click that was heard.
    sound: Vec<f64>,
    picture: Vec<f64>,
    dropout_percent: f64,
    /// The same on the desktop's own output, before framewire has the sound.
    source_dropout_percent: f64,
    node_cpu_percent: f64,
}

fn clicks_over_hum(count: usize) -> Vec<i16> {
    let mut period: Vec<_> = tone(HUM, CLICK_PERIOD).iter().map(|sample| sample / HUM_DIVISOR).collect();
    for (sample, click) in period[SAMPLE_RATE / 2..].iter_mut().zip(tone(3000.0, Duration::from_millis(20))) {
        *sample += click;
    }
    period.repeat(count)
}

/// The share of 10 ms blocks from `start` on in which the hum is more than 6 dB down.
fn dropout_percent(listener: &Listener, start: usize) -> f64 {
    let samples = listener.samples_from(start);
    let blocks = samples.chunks_exact(SAMPLE_RATE / 100);
    let dropouts = blocks.clone().filter(|block| level_of(block, HUM) < 0.5 / f64::from(HUM_DIVISOR)).count();
    100.0 * dropouts as f64 / blocks.len() as f64
}

/// The first sample of a click from `start` on.
fn find_click(listener: &Listener, start: usize) -> Option<usize> {
    let samples = listener.samples_from(start.min(listener.length()));
    Some(start + samples.iter().position(|sample| sample.unsigned_abs() > CLICK_THRESHOLD)?)
}

fn await_click(listener: &Listener, mut start: usize) -> usize {
    let deadline = Instant::now() + TEST_TIMEOUT;
    loop {
        let searched = listener.length().max(start);
        if let Some(click) = find_click(listener, start) {
            return click;
        }
        assert!(Instant::now() < deadline, "the desktop played no click");
        start = searched;
        sleep(Duration::from_millis(1));
    }
}

fn measure(is_browser: bool, link: Option<LinkConditions>, count: usize) -> Measurement {
    let desktop = XServer::start(SIZE);
    let scroll = Scene::named("back", SIZE).unwrap();
    let mut white = Picture::new(FLASH);
    white.fill(FLASH.rect(), 0xFF_FFFF);
    let flash = Scene { pictures: vec![Picture::new(FLASH), white], steps: Vec::new(), rate: 1 };
    let [scroll_window, flash_window] = [&scroll, &flash].map(|scene| SceneWindow::open(&desktop, scene));
    let show = |picture| flash_window.paint(&[Blit { picture, from: FLASH.rect(), to: FLASH.rect() }], false);

    let [output, speakers] = [(); 2].map(|()| SoundDevice::start());
    let (relay, shaper) = relay_behind(link);
    let flags = ["--sound", "--relay", &relay.node_link("desk")];
    let share = Share::with(output.command(binary("framewire")), TempDir::new().unwrap(), &desktop.display, &flags);
    let display = ViewerDisplay::start(&Host::default(), SIZE);
    let page = is_browser.then(|| Page::open(&share.link, &display, &speakers.environment));
    let _window = match &page {
        Some(page) => {
            page.evaluate("view.toggleAttribute('sound', true)");
            None
        }
        None => {
            let address = shaper.as_ref().map_or(relay.address.clone(), |shaper| shaper.address.to_string());
            let link = format!("{}&ui=none", share.link.replacen(&relay.address, &address, 1));
            let mut watch = speakers.command(binary("framewire"));
            Some(Process::start(watch.args(["watch", &link]).env("DISPLAY", &display.server.display)))
        }
    };

    let [played, heard] = [&output, &speakers].map(SoundDevice::listen);
    let _playing = output.play(&clicks_over_hum(WARM_UP_CLICKS + count + 5));
    let is_measuring = AtomicBool::new(true);
    let mut result = Measurement::default();
    scope(|scope| {
        scope.spawn(|| {
            while link.is_some() && is_measuring.load(Relaxed) {
                play(&scroll, |step| scroll_window.paint(step, false));
            }
        });
        let mut click = 0;
        for _ in 0..WARM_UP_CLICKS {
            click = await_click(&played, click + SAMPLE_RATE / 2);
        }
        sleep(CLICK_PERIOD / 2);
        let [first_played, first_heard] = [&played, &heard].map(Listener::length);
        let (started_at, cpu_before) = (Instant::now(), share.process.cpu_time());
        for _ in 0..count {
            let heard_before = heard.length();
            click = await_click(&played, played.length().max(click + SAMPLE_RATE / 2));
            let painted_at = Instant::now();
            show(1);
            let shown_at = display.await_pixel(FLASH.width / 2, FLASH.height / 2, true);
            result.picture.push((shown_at - painted_at).as_secs_f64() * 1000.0);
            show(0);
            sleep((CLICK_PERIOD * 2 / 3).saturating_sub(painted_at.elapsed()));
            let latency = find_click(&heard, heard_before).map(|found| heard.time_of(found) - played.time_of(click));
            result.sound.extend(latency.map(|latency| latency.as_secs_f64() * 1000.0));
        }
        is_measuring.store(false, Relaxed);
        result.node_cpu_percent =
            100.0 * (share.process.cpu_time() - cpu_before).div_duration_f64(started_at.elapsed());
        result.dropout_percent = dropout_percent(&heard, first_heard);
        result.source_dropout_percent = dropout_percent(&played, first_played);
    });
    result
}

/// With `drift_minutes`, only the browser on loopback is measured, for that long.
pub(crate) fn run(drift_minutes: Option<usize>) -> bool {
    let mut gate = Gate::default();
    let all = [(true, None), (false, None), (true, Some(LOSSY)), (false, Some(LOSSY))];
    let (cases, count) = drift_minutes.map_or((&all[..], 30), |minutes| (&all[..1], 60 * minutes));
    println!("viewer    link              sound_ms  picture_ms  drift_ms  dropouts_%  at_source_%  node_cpu_%");
    for &(is_browser, link) in cases {
        let Measurement { sound, picture, dropout_percent, source_dropout_percent, node_cpu_percent } =
            measure(is_browser, link, count);
        let name = format!(
            "{:10}{:16}",
            if is_browser { "Chromium" } else { "window" },
            link.map_or("loopback", |_| "lossy, scrolling")
        );
        let (latency, picture) = (median(sound.clone()), median(picture));
        let tenth = sound.len().div_ceil(10);
        let drift = median(sound[sound.len() - tenth..].to_vec()) - median(sound[..tenth].to_vec());
        print!("{name}{latency:10.1}{picture:12.1}{drift:10.1}");
        println!("{dropout_percent:12.2}{source_dropout_percent:13.2}{node_cpu_percent:12.1}");
        gate.check(dropout_percent <= MAX_DROPOUT_PERCENT, format!("at most {MAX_DROPOUT_PERCENT}% of dropouts"));
        if link.is_none() {
            gate.check(latency < MAX_LATENCY_MS, format!("sound in under {MAX_LATENCY_MS} ms"));
            gate.check(
                (latency - picture).abs() <= MAX_OFFSET_MS,
                format!("sound within {MAX_OFFSET_MS} ms of the picture"),
            );
            gate.check(drift.abs() <= MAX_DRIFT_MS, format!("a drift of at most {MAX_DRIFT_MS} ms"));
        }
    }
    gate.passed()
}
