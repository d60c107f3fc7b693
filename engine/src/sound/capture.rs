//! Records what a desktop plays, and encodes all but its silence.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
};

use bytes::Bytes;
use framewire_protocol::builtin::SoundPacket;
use gstreamer::{self as gst, prelude::*};
use gstreamer_app::{AppSink, AppSinkCallbacks};

use super::{
    elements::{Running, element, error_text},
    origin::{SoundOrigin, unavailable},
};
use crate::Problem;

const RAW_CAPS: &str = "caps=audio/x-raw,format=S16LE,rate=48000,channels=2,layout=interleaved";
/// The tolerance keeps the encoder from flushing itself at each pause.
const ENCODER_SETTINGS: &str =
    "frame-size=10 bitrate=64000 complexity=5 audio-type=restricted-lowdelay tolerance=9000000000000000000";
/// A sample up to this level is dither.
const SILENCE_LEVEL: u16 = 2;
/// 100 ms, after which the encoder has given out the end of the last sound.
const SILENT_BYTES_BEFORE_PAUSE: u32 = 4 * 4800;

/// Frees the buffer. With `Drop`, the bindings and GStreamer 1.22 both would, and that logs a critical warning.
const DISCARD: gst::PadProbeReturn = gst::PadProbeReturn::Handled;

/// The capture stops when this is dropped, which blocks briefly.
pub(crate) struct SoundCapture {
    #[cfg(all(target_os = "macos", feature = "macos"))]
    _stream: Option<framewire_capture::macos::SoundStream>,
    _pipeline: Running,
}

fn failed(cause: impl std::fmt::Display) -> Problem {
    let hint = if cfg!(windows) {
        "Check that Windows has an output device."
    } else if cfg!(target_os = "macos") {
        "Check that Screen & System Audio Recording is allowed."
    } else {
        "Check that PipeWire or PulseAudio runs."
    };
    unavailable(format!("The desktop's sound cannot be captured: {cause}."), hint)
}

impl SoundCapture {
    /// Both callbacks are called on other threads. After an error, nothing more is captured.
    pub(crate) fn start(
        origin: &SoundOrigin,
        mut on_packet: impl FnMut(SoundPacket) + Send + 'static,
        on_error: impl Fn(Problem) + Send + Sync + 'static,
    ) -> Result<Self, Problem> {
        let encoder = element("opusenc", "base", ENCODER_SETTINGS)?;
        let has_paused = drop_silence(&encoder);
        // A new capture must not look like the continuation of the last one.
        let mut sequence = std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u32);
        let on_sample = move |sink: &AppSink| {
            let sample = sink.pull_sample().map_err(|_| gst::FlowError::Eos)?;
            let opus = sample.buffer().and_then(|buffer| buffer.map_readable().ok()).ok_or(gst::FlowError::Error)?;
            sequence =
                sequence.wrapping_add(if has_paused.swap(false, Relaxed) { 2 * SoundPacket::MAX_LOSS } else { 1 });
            on_packet(SoundPacket { sequence, opus: Bytes::copy_from_slice(&opus) });
            Ok(gst::FlowSuccess::Ok)
        };
        let callbacks = AppSinkCallbacks::builder().new_sample(on_sample).build();
        let sink = AppSink::builder().sync(false).async_(false).enable_last_sample(false).callbacks(callbacks).build();
        let chain = [
            open_source(origin)?,
            element("audioconvert", "base", "")?,
            element("audioresample", "base", "")?,
            element("capsfilter", "base", RAW_CAPS)?,
            encoder,
            sink.upcast(),
        ];
        let pipeline = Running::start(gst::Pipeline::new(), &chain).map_err(failed)?;
        if let Some(bus) = pipeline.0.bus() {
            bus.set_sync_handler(move |_, message| {
                if let Some(cause) = error_text(message) {
                    on_error(failed(cause));
                }
                gst::BusSyncReply::Drop
            });
        }
        if let Some(cause) = pipeline.take_error() {
            return Err(failed(cause));
        }
        Ok(Self {
            #[cfg(all(target_os = "macos", feature = "macos"))]
            _stream: match origin {
                SoundOrigin::ScreenCaptureKit(sound) => Some(super::screen_capture_kit::feed(sound, &chain[0])?),
                _ => None,
            },
            _pipeline: pipeline,
        })
    }
}

/// Keeps long silence from the encoder. The returned flag is set whenever some was dropped.
fn drop_silence(encoder: &gst::Element) -> Arc<AtomicBool> {
    let has_paused = Arc::<AtomicBool>::default();
    let flag = has_paused.clone();
    let silent_bytes = AtomicU32::new(SILENT_BYTES_BEFORE_PAUSE);
    let probe = move |_: &gst::Pad, info: &mut gst::PadProbeInfo<'_>| {
        let Some(samples) = info.buffer().and_then(|buffer| buffer.map_readable().ok()) else {
            return DISCARD;
        };
        if samples.as_chunks().0.iter().any(|&sample| i16::from_le_bytes(sample).unsigned_abs() > SILENCE_LEVEL) {
            silent_bytes.store(0, Relaxed);
        } else if silent_bytes.load(Relaxed) < SILENT_BYTES_BEFORE_PAUSE {
            silent_bytes.fetch_add(samples.len() as u32, Relaxed);
        } else {
            flag.store(true, Relaxed);
            return DISCARD;
        }
        gst::PadProbeReturn::Ok
    };
    if let Some(pad) = encoder.static_pad("sink") {
        pad.add_probe(gst::PadProbeType::BUFFER, probe);
    }
    has_paused
}

fn open_source(origin: &SoundOrigin) -> Result<gst::Element, Problem> {
    match origin {
        SoundOrigin::Host if cfg!(windows) => element("wasapi2src", "bad", "loopback=true low-latency=true"),
        #[cfg(all(target_os = "macos", feature = "macos"))]
        SoundOrigin::ScreenCaptureKit(_) => super::screen_capture_kit::open(),
        SoundOrigin::Host => open_monitor("@DEFAULT_MONITOR@"),
        #[cfg(target_os = "linux")]
        SoundOrigin::Private(server) => {
            server.ensure_running().map_err(|error| unavailable(error.message, error.hint))?;
            let source = open_monitor("framewire.monitor")?;
            source.set_property("server", server.address());
            Ok(source)
        }
        SoundOrigin::None => {
            let hint = "A desktop has sound, and so has a virtual desktop or a browser that is started with it.";
            Err(unavailable("This source has no sound.", hint))
        }
    }
}

/// When an output is unplugged, PulseAudio moves the streams that record it to any input, such as a microphone. So
/// nothing passes unless the device is known to be an output's monitor.
fn open_monitor(device: &str) -> Result<gst::Element, Problem> {
    let source = element(
        "pulsesrc",
        "good",
        &format!("device={device} client-name=framewire latency-time=5000 buffer-time=200000"),
    )?;
    let properties = gst::Structure::builder("properties").field("stream.capture.sink", "true").build();
    source.set_property("stream-properties", properties);
    let is_checked = Arc::<AtomicBool>::default();
    let flag = is_checked.clone();
    source.connect_notify(Some("current-device"), move |_, _| flag.store(false, Relaxed));
    let probe = move |pad: &gst::Pad, _: &mut gst::PadProbeInfo<'_>| {
        let Some(source) = pad.parent_element().filter(|_| !is_checked.swap(true, Relaxed)) else {
            return gst::PadProbeReturn::Ok;
        };
        if source.property::<Option<String>>("current-device").is_some_and(|name| name.ends_with(".monitor")) {
            return gst::PadProbeReturn::Ok;
        }
        is_checked.store(false, Relaxed);
        gst::element_error!(source, gst::ResourceError::NotFound, ("the sound server has no output"));
        DISCARD
    };
    source
        .static_pad("src")
        .ok_or_else(|| failed("its element has no output"))?
        .add_probe(gst::PadProbeType::BUFFER, probe);
    Ok(source)
}
