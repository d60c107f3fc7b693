//! One PipeWire stream for each monitor.
//!
//! On Mutter a stream runs only while watched, and once at the start to learn its size. Other compositors copy a frame
//! only on damage, and lose the one that is under way at a pause, so their streams always run.

use std::{
    cell::{Cell, RefCell},
    fmt::Display,
    ops::ControlFlow,
    os::fd::{AsRawFd, OwnedFd},
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use pipewire::{
    channel::{Receiver, Sender},
    context::ContextRc,
    core::{CoreRc, PW_ID_CORE},
    keys,
    main_loop::MainLoopRc,
    properties::properties,
    spa::{param::ParamType, support::system::IoFlags, utils::Direction},
    stream::{Stream, StreamFlags, StreamListener, StreamRc, StreamState},
};
use rustix::{
    io::Errno,
    time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime},
};

use super::{
    buffers::{self, Format, Pixels, Pointer},
    dma_buf::{DmaBufImporter, OpenImporter},
    restart_policy::RestartPolicy,
    retained::RetainedFrame,
};
use crate::{
    Change, Error, Monitor, Transform,
    frame::Frame,
    support::{
        arrangement::{LogicalMonitor, to_pixel_layout},
        session::SessionState,
        wayland::Compositor,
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

#[derive(Clone)]
pub struct StreamOptions {
    pub compositor: Compositor,
    pub open_importer: Option<OpenImporter>,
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
    transform: Cell<Transform>,
    trusts_damage: bool,
    last_sequence: Cell<u64>,
    /// A frame, and so its damage, has been lost since the last good one.
    has_missed_frame: Cell<bool>,
    frames: RefCell<FramesOnDemand>,
    /// `None` if only memory buffers are offered.
    importer: RefCell<Option<Box<dyn DmaBufImporter>>>,
}

/// How a frame is obtained while the monitor is still.
enum FramesOnDemand {
    Restart(RestartPolicy),
    Retain(RetainedFrame),
}

struct StreamSet {
    session_state: Arc<SessionState>,
    streams: Vec<MonitorStream>,
    /// Empty until every stream has a format.
    monitors: RefCell<Vec<Monitor>>,
    pointer_stream: Cell<Option<usize>>,
    is_pointer_hidden: Cell<bool>,
    /// Expires when `update` is due.
    timer: OwnedFd,
    negotiation_deadline: Instant,
    end_reason: RefCell<Option<Error>>,
}

/// Runs the streams, and returns why they ended.
pub(super) fn run(
    remote: OwnedFd,
    offers: Vec<StreamInfo>,
    options: &StreamOptions,
    session_state: Arc<SessionState>,
    commands: Receiver<Command>,
) -> Error {
    serve(remote, offers, options, session_state, commands).unwrap_or_else(stream_lost)
}

fn serve(
    remote: OwnedFd,
    offers: Vec<StreamInfo>,
    options: &StreamOptions,
    session_state: Arc<SessionState>,
    commands: Receiver<Command>,
) -> Result<Error, Box<dyn std::error::Error>> {
    let main_loop = MainLoopRc::new(None)?;
    let core = ContextRc::new(&main_loop, None)?.connect_fd_rc(remote, None)?;
    let streams =
        offers.into_iter().map(|offer| MonitorStream::new(offer, options, &core)).collect::<Result<_, _>>()?;
    let stream_set = Rc::new(StreamSet {
        session_state,
        streams,
        monitors: RefCell::default(),
        pointer_stream: Cell::default(),
        is_pointer_hidden: Cell::default(),
        timer: timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?,
        negotiation_deadline: Instant::now() + NEGOTIATION_TIMEOUT,
        end_reason: RefCell::default(),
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
        on_command.update_in(Some(Duration::ZERO));
    });
    let _listeners =
        (0..stream_set.streams.len()).map(|index| connect(&stream_set, index)).collect::<Result<Vec<_>, _>>()?;
    let on_timer = stream_set.clone();
    let running_loop = main_loop.clone();
    let _timer = main_loop.loop_().add_io(stream_set.timer.as_raw_fd(), IoFlags::IN, move |_| {
        if on_timer.update().is_break() {
            running_loop.quit();
        }
    });
    stream_set.update_in(Some(Duration::ZERO));
    // Whenever no thread is inside the loop, PipeWire runs the callbacks on its own thread. So the loop is never left
    // while a stream is connected.
    main_loop.run();
    Ok(stream_set.end_reason.take().unwrap_or_else(closed))
}

fn connect(stream_set: &Rc<StreamSet>, index: usize) -> Result<StreamListener<Rc<StreamSet>>, pipewire::Error> {
    let MonitorStream { stream, offer, importer, .. } = &stream_set.streams[index];
    let listener = stream
        .add_local_listener_with_user_data(stream_set.clone())
        .state_changed(|_, stream_set, _, state| match state {
            StreamState::Error(message) => stream_set.end(stream_lost(message)),
            StreamState::Unconnected => stream_set.end(closed()),
            _ => {}
        })
        .param_changed(move |stream, stream_set, id, param| {
            if let Some(format) = param.filter(|_| id == ParamType::Format.as_raw()).and_then(Format::parse) {
                if let Err(error) = buffers::with_requirements(format, |params| stream.update_params(params)) {
                    stream_set.end(stream_lost(error));
                }
                stream_set.streams[index].format.set(Some(format));
                stream_set.list_monitors();
                stream_set.update_in(Some(Duration::ZERO));
            }
        })
        .process(move |stream, stream_set| {
            stream_set.take_buffers(index, stream);
            stream_set.update_in(Some(Duration::ZERO));
        })
        .register()?;
    // PipeWire might reconnect the stream to another node, such as a camera.
    let flags = StreamFlags::AUTOCONNECT | StreamFlags::MAP_BUFFERS | StreamFlags::DONT_RECONNECT;
    let importable = importer.borrow().as_ref().map(|importer| importer.formats().to_vec()).unwrap_or_default();
    buffers::with_formats(&importable, |params| stream.connect(Direction::Input, Some(offer.node), flags, params))?;
    Ok(listener)
}

impl MonitorStream {
    fn new(offer: StreamInfo, options: &StreamOptions, core: &CoreRc) -> Result<Self, pipewire::Error> {
        let compositor = options.compositor;
        // Other compositors fill memory buffers whatever is on the screen, and a GPU context is not free.
        let open_importer = options.open_importer.as_ref().filter(|_| compositor == Compositor::Mutter);
        let properties = properties! { *keys::MEDIA_TYPE => "Video", *keys::MEDIA_CATEGORY => "Capture", *keys::MEDIA_ROLE => "Screen" };
        let stream = StreamRc::new(core.clone(), "framewire", properties)?;
        let frames = match compositor {
            Compositor::Mutter => FramesOnDemand::Restart(RestartPolicy::new(Instant::now())),
            _ => FramesOnDemand::Retain(RetainedFrame::default()),
        };
        let trusts_damage = match compositor {
            // Mutter 49.3 to 50.2 misplace the damage of a monitor that is not at the origin.
            Compositor::Mutter => offer.origin.is_none_or(|origin| origin == (0, 0)),
            // KWin drops the damage of a frame that it skips, and leaves no gap in the sequence numbers.
            Compositor::KWin => false,
            _ => true,
        };
        Ok(Self {
            trusts_damage,
            offer,
            stream,
            format: Cell::new(None),
            transform: Cell::default(),
            last_sequence: Cell::new(0),
            has_missed_frame: Cell::new(false),
            frames: frames.into(),
            importer: open_importer.and_then(|open| open()).into(),
        })
    }

    /// Passes the pixels to `read`. Returns `false` if they cannot be imported, and then asks for memory buffers.
    fn read(&self, pixels: Pixels<'_>, read: &mut dyn FnMut(Frame<'_>)) -> bool {
        let buffer = match pixels {
            Pixels::Memory(frame) => {
                read(frame);
                return true;
            }
            Pixels::Gpu(buffer) => buffer,
        };
        let Some(mut importer) = self.importer.take() else { return false };
        if let Err(cause) = importer.import(&buffer, read) {
            tracing::warn!(
                "{} is captured in memory buffers, since its DMA-BUF cannot be read: {cause}",
                self.offer.name
            );
            _ = buffers::with_formats(&[], |params| self.stream.update_params(params));
            return false;
        }
        self.importer.replace(Some(importer));
        true
    }
}

impl StreamSet {
    fn end(&self, error: Error) {
        self.end_reason.borrow_mut().get_or_insert(error);
        self.update_in(Some(Duration::ZERO));
    }

    /// Also clears an expiry that has not been read.
    fn update_in(&self, delay: Option<Duration>) {
        // A time of zero stops the timer.
        let delay = delay.map_or(Duration::ZERO, |delay| delay.max(Duration::from_nanos(1)));
        let setting = Itimerspec { it_interval: Timespec::default(), it_value: delay.try_into().unwrap_or_default() };
        _ = timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting);
    }

    /// Does what is due. Once the session has ended, disconnects the streams and breaks.
    fn update(&self) -> ControlFlow<()> {
        let now = Instant::now();
        let deadline = self.monitors.borrow().is_empty().then_some(self.negotiation_deadline);
        if deadline.is_some_and(|deadline| deadline <= now) {
            self.end(stream_lost("the compositor offers no frames that framewire can read"));
        }
        let due = self.streams.iter().filter_map(|stream| self.update_stream(stream, now)).chain(deadline).min();
        self.update_in(due.map(|due| due.saturating_duration_since(now)));
        if self.end_reason.borrow().is_none() {
            return ControlFlow::Continue(());
        }
        for monitor_stream in &self.streams {
            _ = monitor_stream.stream.disconnect();
        }
        ControlFlow::Break(())
    }

    fn list_monitors(&self) {
        let mut right = 0;
        let to_logical = |MonitorStream { offer, format, transform, .. }: &MonitorStream| {
            let pixels = transform.get().size(format.get()?.size);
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

    /// Sees to it that the sinks get the frames that they ask for, and returns when to call this again.
    fn update_stream(&self, monitor_stream: &MonitorStream, now: Instant) -> Option<Instant> {
        monitor_stream.format.get()?;
        let sinks = self.session_state.sinks(&monitor_stream.offer.name);
        let mut frames = monitor_stream.frames.borrow_mut();
        let policy = match &mut *frames {
            FramesOnDemand::Retain(retained) => return retained.answer(&sinks, now),
            FramesOnDemand::Restart(policy) => policy,
        };
        let mut wants_frame = false;
        for sink in &sinks {
            wants_frame |= sink.take_frame_request();
        }
        let has_toggled = policy.advance(!sinks.is_empty(), wants_frame, now);
        let policy = *policy;
        // Toggling the stream may run its callbacks.
        drop(frames);
        if has_toggled {
            monitor_stream.has_missed_frame.set(true);
            _ = monitor_stream.stream.set_active(policy.is_running);
        }
        policy.due().filter(|_| !sinks.is_empty())
    }

    fn take_buffers(&self, index: usize, stream: &Stream) {
        let MonitorStream { offer, format, transform, trusts_damage, last_sequence, has_missed_frame, frames, .. } =
            &self.streams[index];
        let sinks = self.session_state.sinks(&offer.name);
        while let Some(mut buffer) = stream.dequeue_buffer() {
            let Some(format) = format.get() else { continue };
            self.follow_pointer(index, buffers::pointer(&buffer));
            let sequence = buffers::sequence(&buffer);
            if sequence.wrapping_sub(last_sequence.replace(sequence)) > 1 {
                has_missed_frame.set(true);
            }
            let new_transform = buffers::transform(&buffer);
            let damage = buffers::damage(&buffer, format);
            let mut deliver = |frame: Frame<'_>| {
                if transform.replace(new_transform) != new_transform {
                    has_missed_frame.set(true);
                    self.list_monitors();
                }
                let frame = frame.with_transform(new_transform);
                let is_complete = !has_missed_frame.take() && *trusts_damage;
                let damage = damage.as_deref().filter(|_| is_complete);
                if let FramesOnDemand::Retain(retained) = &mut *frames.borrow_mut() {
                    retained.update(frame, damage);
                }
                for sink in &sinks {
                    sink.push(frame, damage);
                }
            };
            let has_frame = buffers::pixels(&mut buffer, format)
                .is_some_and(|pixels| self.streams[index].read(pixels, &mut deliver));
            if let FramesOnDemand::Restart(policy) = &mut *frames.borrow_mut() {
                policy.count_buffer(has_frame, Instant::now());
            }
            if !has_frame && damage.is_some() {
                has_missed_frame.set(true);
            }
        }
    }

    fn follow_pointer(&self, index: usize, pointer: Option<Pointer>) {
        let monitors = self.monitors.borrow();
        match pointer.zip(monitors.get(index)) {
            Some((Pointer { x, y, shape, has_empty_shape }, monitor)) => {
                self.pointer_stream.set(Some(index));
                if has_empty_shape || shape.is_some() {
                    self.is_pointer_hidden.set(has_empty_shape);
                }
                if let Some(shape) = shape {
                    self.session_state.publish_pointer(shape);
                }
                let x = monitor.x.saturating_add(x);
                let y = monitor.y.saturating_add(y);
                self.session_state.publish_pointer(Change::PointerMoved {
                    x,
                    y,
                    visible: !self.is_pointer_hidden.get(),
                });
            }
            None if self.pointer_stream.get() == Some(index) => {
                self.session_state.publish_pointer(Change::PointerMoved { x: 0, y: 0, visible: false });
            }
            None => {}
        }
    }
}
