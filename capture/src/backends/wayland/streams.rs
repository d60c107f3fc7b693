//! One PipeWire stream for each monitor. A stream runs only while watched, and once at the start to learn its size.

use std::{
    cell::{Cell, RefCell},
    fmt::Display,
    os::fd::OwnedFd,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use pipewire::{
    channel::{Receiver, Sender},
    context::ContextRc,
    core::{CoreRc, PW_ID_CORE},
    keys,
    loop_::Timeout,
    main_loop::MainLoopRc,
    properties::properties,
    spa::{param::ParamType, utils::Direction},
    stream::{Stream, StreamFlags, StreamListener, StreamRc, StreamState},
};
use rustix::io::Errno;

use super::{
    buffers::{self, Format, Pointer},
    restart_policy::RestartPolicy,
};
use crate::{
    Change, Error, Monitor,
    support::{
        arrangement::{LogicalMonitor, to_pixel_layout},
        session::SessionState,
    },
};

const NEGOTIATION_TIMEOUT: Duration = Duration::from_secs(10);

/// A monitor's PipeWire node, with the monitor's position and size in points if known.
#[derive(Clone, Debug)]
pub struct StreamInfo {
    pub node: u32,
    pub name: String,
    pub origin: Option<(i32, i32)>,
    pub extent: Option<(i32, i32)>,
}

pub(super) enum Command {
    /// The session state has changed.
    Wake,
    Stop,
}

pub(super) fn command_channel() -> (Sender<Command>, Receiver<Command>) {
    pipewire::channel::channel()
}

pub(super) fn stream_lost(cause: impl Display) -> Error {
    Error::new(format!("PipeWire's stream has ended: {cause}."), "Check that PipeWire runs; sharing resumes by itself.")
}

pub(super) fn closed() -> Error {
    stream_lost("the compositor closed it")
}

pub(super) fn daemon_gone() -> Error {
    stream_lost("PipeWire has stopped")
}

struct MonitorStream {
    offer: StreamInfo,
    stream: StreamRc,
    format: Cell<Option<Format>>,
    last_sequence: Cell<u64>,
    restart_policy: Cell<RestartPolicy>,
}

struct StreamSet {
    session_state: Arc<SessionState>,
    streams: Vec<MonitorStream>,
    /// Empty until every stream has a format.
    monitors: RefCell<Vec<Monitor>>,
    pointer_stream: Cell<Option<usize>>,
    end_reason: Cell<Option<Error>>,
}

/// Runs the streams, and returns why they ended.
pub(super) fn run(
    remote: OwnedFd,
    offers: Vec<StreamInfo>,
    session_state: Arc<SessionState>,
    commands: Receiver<Command>,
) -> Error {
    serve(remote, offers, session_state, commands).unwrap_or_else(stream_lost)
}

fn serve(
    remote: OwnedFd,
    offers: Vec<StreamInfo>,
    session_state: Arc<SessionState>,
    commands: Receiver<Command>,
) -> Result<Error, pipewire::Error> {
    let main_loop = MainLoopRc::new(None)?;
    let core = ContextRc::new(&main_loop, None)?.connect_fd_rc(remote, None)?;
    let streams = offers.into_iter().map(|offer| MonitorStream::new(offer, &core)).collect::<Result<_, _>>()?;
    let stream_set = Rc::new(StreamSet {
        session_state,
        streams,
        monitors: RefCell::default(),
        pointer_stream: Cell::default(),
        end_reason: Cell::default(),
    });

    let on_error = stream_set.clone();
    let on_command = stream_set.clone();
    let errors = core.add_listener_local().error(move |id, _, result, _| {
        if id == PW_ID_CORE && result == -Errno::PIPE.raw_os_error() {
            on_error.end(daemon_gone());
        }
    });
    let _errors = errors.register();
    let _commands = commands.attach(main_loop.loop_(), move |command| {
        if matches!(command, Command::Stop) || on_command.session_state.is_stopped() {
            on_command.end(stream_lost("it was stopped"));
        }
    });
    let _listeners =
        (0..stream_set.streams.len()).map(|index| connect(&stream_set, index)).collect::<Result<Vec<_>, _>>()?;
    let deadline = Instant::now() + NEGOTIATION_TIMEOUT;
    loop {
        let deadline = stream_set.monitors.borrow().is_empty().then_some(deadline);
        let now = Instant::now();
        if let Some(end_reason) = stream_set.end_reason.take() {
            return Ok(end_reason);
        }
        if deadline.is_some_and(|deadline| deadline <= now) {
            return Ok(stream_lost("the compositor offers no frames in ordinary memory"));
        }
        let mut due = deadline;
        for monitor_stream in &stream_set.streams {
            if let Some(next) = stream_set.update_stream(monitor_stream, now) {
                due = Some(due.map_or(next, |due| due.min(next)));
            }
        }
        // The loop's timeout counts whole milliseconds, so round up.
        let wait = due.map(|due| due.saturating_duration_since(now) + Duration::from_millis(1));
        main_loop.loop_().iterate(wait.map_or(Timeout::Infinite, Timeout::Finite));
    }
}

fn connect(stream_set: &Rc<StreamSet>, index: usize) -> Result<StreamListener<Rc<StreamSet>>, pipewire::Error> {
    let MonitorStream { stream, offer, .. } = &stream_set.streams[index];
    let listener = stream
        .add_local_listener_with_user_data(stream_set.clone())
        .state_changed(|_, stream_set, _, state| match state {
            StreamState::Error(message) => stream_set.end(stream_lost(message)),
            StreamState::Unconnected => stream_set.end(closed()),
            _ => {}
        })
        .param_changed(move |stream, stream_set, id, param| {
            if let Some(format) = param.filter(|_| id == ParamType::Format.as_raw()).and_then(Format::parse) {
                if let Err(error) = buffers::with_requirements(|params| stream.update_params(params)) {
                    stream_set.end(stream_lost(error));
                }
                stream_set.streams[index].format.set(Some(format));
                stream_set.list_monitors();
            }
        })
        .process(move |stream, stream_set| stream_set.take_buffers(index, stream))
        .register()?;
    // PipeWire might reconnect the stream to another node, such as a camera.
    let flags = StreamFlags::AUTOCONNECT | StreamFlags::MAP_BUFFERS | StreamFlags::DONT_RECONNECT;
    buffers::with_formats(|params| stream.connect(Direction::Input, Some(offer.node), flags, params))?;
    Ok(listener)
}

impl MonitorStream {
    fn new(offer: StreamInfo, core: &CoreRc) -> Result<Self, pipewire::Error> {
        let properties = properties! { *keys::MEDIA_TYPE => "Video", *keys::MEDIA_CATEGORY => "Capture", *keys::MEDIA_ROLE => "Screen" };
        let stream = StreamRc::new(core.clone(), "framewire", properties)?;
        Ok(Self {
            offer,
            stream,
            format: Cell::new(None),
            last_sequence: Cell::new(0),
            restart_policy: RestartPolicy::new(Instant::now()).into(),
        })
    }

    fn update_policy<T>(&self, change: impl FnOnce(&mut RestartPolicy) -> T) -> T {
        let mut restart_policy = self.restart_policy.get();
        let outcome = change(&mut restart_policy);
        self.restart_policy.set(restart_policy);
        outcome
    }
}

impl StreamSet {
    fn end(&self, error: Error) {
        self.end_reason.set(self.end_reason.take().or(Some(error)));
    }

    fn list_monitors(&self) {
        let mut right = 0;
        let to_logical = |MonitorStream { offer, format, .. }: &MonitorStream| {
            let pixels = format.get()?.size;
            let extent = offer
                .extent
                .filter(|&(width, height)| width > 0 && height > 0)
                .unwrap_or((pixels.width as i32, pixels.height as i32));
            let origin = offer.origin.unwrap_or((right, 0));
            right = origin.0.saturating_add(extent.0);
            let [origin, extent] = [origin, extent].map(|(x, y)| [x.into(), y.into()]);
            Some(LogicalMonitor { name: offer.name.clone(), origin, extent, pixels, primary: origin == [0.0; 2] })
        };
        if let Some(logical_monitors) = self.streams.iter().map(to_logical).collect::<Option<Vec<_>>>() {
            self.monitors.replace(to_pixel_layout(&logical_monitors));
            self.session_state.publish_monitors(Ok(self.monitors.borrow().clone()));
        }
    }

    /// Starts or pauses a stream as needed, and returns when the next toggle is due.
    fn update_stream(&self, monitor_stream: &MonitorStream, now: Instant) -> Option<Instant> {
        monitor_stream.format.get()?;
        let sinks = self.session_state.sinks(&monitor_stream.offer.name);
        let mut wants_frame = false;
        for sink in &sinks {
            wants_frame |= sink.take_frame_request();
        }
        if monitor_stream.update_policy(|restart_policy| restart_policy.advance(!sinks.is_empty(), wants_frame, now)) {
            for sink in &sinks {
                sink.require_full_copy();
            }
            _ = monitor_stream.stream.set_active(monitor_stream.restart_policy.get().is_running);
        }
        monitor_stream.restart_policy.get().due().filter(|_| !sinks.is_empty())
    }

    fn take_buffers(&self, index: usize, stream: &Stream) {
        let monitor_stream = &self.streams[index];
        let sinks = self.session_state.sinks(&monitor_stream.offer.name);
        while let Some(mut buffer) = stream.dequeue_buffer() {
            let Some(format) = monitor_stream.format.get() else { continue };
            self.follow_pointer(index, buffers::pointer(&buffer));
            let sequence = buffers::sequence(&buffer);
            if sequence.wrapping_sub(monitor_stream.last_sequence.replace(sequence)) > 1 {
                for sink in &sinks {
                    sink.require_full_copy();
                }
            }
            let damage = buffers::damage(&buffer);
            let frame = buffers::frame(&mut buffer, format);
            monitor_stream.update_policy(|restart_policy| restart_policy.count_buffer(frame.is_some(), Instant::now()));
            for sink in &sinks {
                if let Some(frame) = frame {
                    sink.push(frame, damage.as_deref());
                } else if damage.is_some() {
                    sink.require_full_copy();
                }
            }
        }
    }

    fn follow_pointer(&self, index: usize, pointer: Option<Pointer>) {
        let monitors = self.monitors.borrow();
        match pointer.zip(monitors.get(index)) {
            Some((Pointer { x, y, shape }, monitor)) => {
                self.pointer_stream.set(Some(index));
                if let Some(shape) = shape {
                    self.session_state.publish_pointer(shape);
                }
                let x = monitor.x.saturating_add(x);
                let y = monitor.y.saturating_add(y);
                self.session_state.publish_pointer(Change::PointerMoved { x, y, visible: true });
            }
            None if self.pointer_stream.get() == Some(index) => {
                self.session_state.publish_pointer(Change::PointerMoved { x: 0, y: 0, visible: false });
            }
            None => {}
        }
    }
}
