//! A GStreamer pipeline that gives one buffer out for each buffer in, and that cannot hang its caller.

use std::{
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use gstreamer::{self as gst, glib, prelude::*};
use gstreamer_app::{AppSink, AppSrc};

/// The frame rate that elements are told. Frames really come when the screen changes.
pub(super) const NOMINAL_FPS: u32 = 30;
/// A driver may take this long to set up a session.
const FIRST_FRAME_TIMEOUT: Duration = Duration::from_secs(3);
const FRAME_TIMEOUT: Duration = Duration::from_secs(1);
/// An error does not end a wait for output, so the bus is polled.
const BUS_POLL_PERIOD: gst::ClockTime = gst::ClockTime::from_mseconds(25);

/// Makes an element, with those of `settings` that it has and accepts.
pub(crate) fn element(name: &str, settings: &str) -> Result<gst::Element, String> {
    let element = gst::ElementFactory::make(name).build().map_err(|error| error.to_string())?;
    for (property, value) in settings.split_whitespace().filter_map(|setting| setting.split_once('=')) {
        set(&element, property, value);
    }
    Ok(element)
}

/// Returns whether the element has the property and accepts the value. Setting it blindly would panic.
pub(crate) fn set(element: &gst::Element, property: &str, value: &str) -> bool {
    let is_settable = |spec: &glib::ParamSpec| {
        spec.flags().contains(glib::ParamFlags::WRITABLE) && !spec.flags().contains(glib::ParamFlags::CONSTRUCT_ONLY)
    };
    let Some(spec) = element.find_property(property).filter(is_settable) else { return false };
    let Ok(value) = glib::Value::deserialize_with_pspec(value, &spec) else { return false };
    let in_range = match (spec.downcast_ref::<glib::ParamSpecUInt>(), spec.downcast_ref::<glib::ParamSpecInt>()) {
        (Some(spec), _) => value.get().is_ok_and(|value: u32| (spec.minimum()..=spec.maximum()).contains(&value)),
        (_, Some(spec)) => value.get().is_ok_and(|value: i32| (spec.minimum()..=spec.maximum()).contains(&value)),
        _ => true,
    };
    if in_range {
        element.set_property_from_value(property, &value);
    }
    in_range
}

/// Runs `task` on a thread of its own, which is abandoned if it takes too long.
fn run_with_timeout<T: Send + 'static>(timeout: Duration, task: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (done, result) = mpsc::channel();
    thread::Builder::new().name("fw-video".into()).spawn(move || done.send(task())).ok()?;
    result.recv_timeout(timeout).ok()
}

pub(super) struct Pipeline {
    pipeline: gst::Pipeline,
    source: AppSrc,
    sink: AppSink,
    frames: u64,
    has_failed: bool,
    has_dropped_frame: bool,
}

impl Pipeline {
    /// Without `input`, the elements can only be queried.
    pub(super) fn start(
        input: Option<&gst::Caps>,
        elements: &[gst::Element],
        output: &gst::Caps,
    ) -> Result<Self, String> {
        let source = AppSrc::builder().is_live(true).format(gst::Format::Time).build();
        source.set_caps(input);
        let sink = AppSink::builder().caps(output).sync(false).async_(false).enable_last_sample(false).build();
        let chain = || [source.upcast_ref()].into_iter().chain(elements).chain([sink.upcast_ref()]);
        let pipeline = gst::Pipeline::new();
        pipeline
            .add_many(chain())
            .and_then(|()| gst::Element::link_many(chain()))
            .map_err(|error| error.to_string())?;
        let mut this =
            Self { pipeline: pipeline.clone(), source, sink, frames: 0, has_failed: true, has_dropped_frame: false };
        match run_with_timeout(FIRST_FRAME_TIMEOUT, move || pipeline.set_state(gst::State::Playing)) {
            Some(Ok(_)) => this.has_failed = false,
            Some(Err(error)) => return Err(this.error().unwrap_or_else(|| error.to_string())),
            None => return Err("it hung while starting".into()),
        }
        Ok(this)
    }

    /// Gives `element` the input's caps, which is when an encoder sets up its session. The source would do so too, but
    /// reports a refusal only with the first frame.
    pub(super) fn configure(&mut self, element: &gst::Element, input: &gst::Caps) -> Result<(), String> {
        let pad = element.static_pad("sink").ok_or("it has no input")?;
        let events = [gst::event::StreamStart::new("framewire"), gst::event::Caps::new(input)];
        let is_accepted =
            run_with_timeout(FIRST_FRAME_TIMEOUT, move || events.into_iter().all(|event| pad.send_event(event)));
        self.has_failed = is_accepted != Some(true);
        match is_accepted {
            Some(true) => Ok(()),
            Some(false) => Err(self.error().unwrap_or_else(|| "it refused the video's size or format".into())),
            None => Err("it hung while starting".into()),
        }
    }

    /// The devices that the elements have opened and offer to share, such as a CUDA context.
    pub(super) fn contexts(&self) -> Vec<gst::Context> {
        self.pipeline.contexts().into_iter().collect()
    }

    /// `None` if the element dropped the frame, as an encoder may when it is short of bits.
    pub(super) fn process(&mut self, mut buffer: gst::Buffer) -> Result<Option<gst::Sample>, String> {
        let timeout = if self.frames == 0 { FIRST_FRAME_TIMEOUT } else { FRAME_TIMEOUT };
        let period = gst::ClockTime::SECOND / u64::from(NOMINAL_FPS);
        let start = Instant::now();
        buffer.make_mut().set_pts(period * self.frames);
        buffer.make_mut().set_duration(period);
        self.frames += 1;
        self.has_failed = true;
        if let Err(error) = self.source.push_buffer(buffer) {
            return Err(self.error().unwrap_or_else(|| error.to_string()));
        }
        while start.elapsed() < timeout {
            let sample = self.sink.try_pull_sample(BUS_POLL_PERIOD);
            if let Some(error) = self.error() {
                return Err(error);
            }
            if std::mem::take(&mut self.has_dropped_frame) || sample.is_some() {
                self.has_failed = false;
                return Ok(sample);
            }
            if self.sink.is_eos() {
                return Err("it ended the stream".into());
            }
        }
        Err(format!("it gave no frame in {} s", timeout.as_secs()))
    }

    /// Also empties the bus, which would otherwise grow for as long as the pipeline runs.
    fn error(&mut self) -> Option<String> {
        for message in self.pipeline.bus()?.iter() {
            match message.view() {
                gst::MessageView::Error(error) => return Some(error.error().to_string()),
                gst::MessageView::Qos(_) => self.has_dropped_frame = true,
                _ => {}
            }
        }
        None
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // Stopping waits for the element's thread, which may be the very thing that hung.
        let pipeline = self.pipeline.clone();
        run_with_timeout(if self.has_failed { Duration::ZERO } else { FRAME_TIMEOUT }, move || {
            pipeline.set_state(gst::State::Null)
        });
    }
}
