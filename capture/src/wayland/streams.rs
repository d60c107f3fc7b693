//! PipeWire's streams, one a monitor. Each runs only while it is watched, and once at first to learn its size.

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
    flow::Flow,
};
use crate::{
    Change, Error, Monitor,
    arrangement::{Placed, in_pixels},
    board::Board,
};

const NEGOTIATION: Duration = Duration::from_secs(10);

/// A monitor's node, and its place in points if that is known.
#[derive(Clone, Debug)]
pub struct Offer {
    pub node: u32,
    pub name: String,
    pub origin: Option<(i32, i32)>,
    pub extent: Option<(i32, i32)>,
}

pub(super) enum Order {
    /// At the board.
    Look,
    Stop,
}

pub(super) fn orders() -> (Sender<Order>, Receiver<Order>) {
    pipewire::channel::channel()
}

pub(super) fn lost(cause: impl Display) -> Error {
    Error::new(format!("PipeWire's stream has ended: {cause}."), "Check that PipeWire runs; sharing resumes by itself.")
}

pub(super) fn closed() -> Error {
    lost("the compositor closed it")
}

pub(super) fn daemon_gone() -> Error {
    lost("PipeWire has stopped")
}

struct Port {
    offer: Offer,
    stream: StreamRc,
    format: Cell<Option<Format>>,
    last_sequence: Cell<u64>,
    flow: Cell<Flow>,
}

struct Desk {
    board: Arc<Board>,
    ports: Vec<Port>,
    /// Empty until each port has a format.
    monitors: RefCell<Vec<Monitor>>,
    pointer_port: Cell<Option<usize>>,
    ending: Cell<Option<Error>>,
}

/// Returns why it ended.
pub(super) fn run(remote: OwnedFd, offers: Vec<Offer>, board: Arc<Board>, orders: Receiver<Order>) -> Error {
    serve(remote, offers, board, orders).unwrap_or_else(lost)
}

fn serve(
    remote: OwnedFd,
    offers: Vec<Offer>,
    board: Arc<Board>,
    orders: Receiver<Order>,
) -> Result<Error, pipewire::Error> {
    let main_loop = MainLoopRc::new(None)?;
    let core = ContextRc::new(&main_loop, None)?.connect_fd_rc(remote, None)?;
    let ports = offers.into_iter().map(|offer| Port::new(offer, &core)).collect::<Result<_, _>>()?;
    let (monitors, pointer_port, ending) = Default::default();
    let desk = Rc::new(Desk { board, ports, monitors, pointer_port, ending });

    let (on_error, on_order) = (desk.clone(), desk.clone());
    let errors = core.add_listener_local().error(move |id, _, result, _| {
        if id == PW_ID_CORE && result == -Errno::PIPE.raw_os_error() {
            on_error.end(daemon_gone());
        }
    });
    let _errors = errors.register();
    let _orders = orders.attach(main_loop.loop_(), move |order| {
        if matches!(order, Order::Stop) || on_order.board.is_stopped() {
            on_order.end(lost("it was stopped"));
        }
    });
    let _listeners = (0..desk.ports.len()).map(|index| connect(&desk, index)).collect::<Result<Vec<_>, _>>()?;
    let deadline = Instant::now() + NEGOTIATION;
    loop {
        let (deadline, now) = (desk.monitors.borrow().is_empty().then_some(deadline), Instant::now());
        if let Some(ending) = desk.ending.take() {
            return Ok(ending);
        } else if deadline.is_some_and(|deadline| deadline <= now) {
            return Ok(lost("the compositor offers no frames in ordinary memory"));
        }
        let due = desk.ports.iter().filter_map(|port| desk.tend(port, now)).chain(deadline).min();
        // It counts in whole milliseconds.
        let wait = due.map(|due| due.saturating_duration_since(now) + Duration::from_millis(1));
        main_loop.loop_().iterate(wait.map_or(Timeout::Infinite, Timeout::Finite));
    }
}

fn connect(desk: &Rc<Desk>, index: usize) -> Result<StreamListener<Rc<Desk>>, pipewire::Error> {
    let Port { stream, offer, .. } = &desk.ports[index];
    let listener = stream
        .add_local_listener_with_user_data(desk.clone())
        .state_changed(|_, desk, _, state| match state {
            StreamState::Error(message) => desk.end(lost(message)),
            StreamState::Unconnected => desk.end(closed()),
            _ => {}
        })
        .param_changed(move |stream, desk, id, param| {
            if let Some(format) = param.filter(|_| id == ParamType::Format.as_raw()).and_then(Format::parse) {
                if let Err(error) = buffers::with_requirements(|params| stream.update_params(params)) {
                    desk.end(lost(error));
                }
                desk.ports[index].format.set(Some(format));
                desk.list_monitors();
            }
        })
        .process(move |stream, desk| desk.take_buffers(index, stream))
        .register()?;
    // Were it reconnected, it might be to a camera.
    let flags = StreamFlags::AUTOCONNECT | StreamFlags::MAP_BUFFERS | StreamFlags::DONT_RECONNECT;
    buffers::with_formats(|params| stream.connect(Direction::Input, Some(offer.node), flags, params))?;
    Ok(listener)
}

impl Port {
    fn new(offer: Offer, core: &CoreRc) -> Result<Self, pipewire::Error> {
        let properties = properties! { *keys::MEDIA_TYPE => "Video", *keys::MEDIA_CATEGORY => "Capture", *keys::MEDIA_ROLE => "Screen" };
        let stream = StreamRc::new(core.clone(), "framewire", properties)?;
        Ok(Self {
            offer,
            stream,
            format: Cell::new(None),
            last_sequence: Cell::new(0),
            flow: Flow::new(Instant::now()).into(),
        })
    }

    fn update_flow<T>(&self, change: impl FnOnce(&mut Flow) -> T) -> T {
        let mut flow = self.flow.get();
        let outcome = change(&mut flow);
        self.flow.set(flow);
        outcome
    }
}

impl Desk {
    fn end(&self, error: Error) {
        self.ending.set(self.ending.take().or(Some(error)));
    }

    fn list_monitors(&self) {
        let mut right = 0;
        let place = |Port { offer, format, .. }: &Port| {
            let pixels = format.get()?.size;
            let extent = offer
                .extent
                .filter(|&(width, height)| width > 0 && height > 0)
                .unwrap_or((pixels.width as i32, pixels.height as i32));
            let origin = offer.origin.unwrap_or((right, 0));
            right = origin.0.saturating_add(extent.0);
            let [origin, extent] = [origin, extent].map(|(x, y)| [x.into(), y.into()]);
            Some(Placed { name: offer.name.clone(), origin, extent, pixels, primary: origin == [0.0; 2] })
        };
        if let Some(placed) = self.ports.iter().map(place).collect::<Option<Vec<_>>>() {
            self.monitors.replace(in_pixels(&placed));
            self.board.post_monitors(Ok(self.monitors.borrow().clone()));
        }
    }

    /// Starts or pauses a stream, and returns when that is next due.
    fn tend(&self, port: &Port, now: Instant) -> Option<Instant> {
        port.format.get()?;
        let feeds = self.board.feeds(&port.offer.name);
        let wants_frame = feeds.iter().filter(|feed| feed.take_wish_for_frame()).count() > 0;
        if port.update_flow(|flow| flow.advance(!feeds.is_empty(), wants_frame, now)) {
            feeds.iter().for_each(|feed| feed.distrust_damage());
            _ = port.stream.set_active(port.flow.get().is_running);
        }
        port.flow.get().due().filter(|_| !feeds.is_empty())
    }

    fn take_buffers(&self, index: usize, stream: &Stream) {
        let port = &self.ports[index];
        let feeds = self.board.feeds(&port.offer.name);
        while let Some(mut buffer) = stream.dequeue_buffer() {
            let Some(format) = port.format.get() else { continue };
            self.follow_pointer(index, buffers::pointer(&buffer));
            let sequence = buffers::sequence(&buffer);
            if sequence.wrapping_sub(port.last_sequence.replace(sequence)) > 1 {
                feeds.iter().for_each(|feed| feed.distrust_damage());
            }
            let damage = buffers::damage(&buffer);
            let frame = buffers::frame(&mut buffer, format);
            port.update_flow(|flow| flow.count_buffer(frame.is_some(), Instant::now()));
            match frame {
                Some(frame) => feeds.iter().for_each(|feed| feed.push(frame, damage.as_deref())),
                None if damage.is_some() => feeds.iter().for_each(|feed| feed.distrust_damage()),
                None => {}
            }
        }
    }

    fn follow_pointer(&self, index: usize, pointer: Option<Pointer>) {
        let monitors = self.monitors.borrow();
        match pointer.zip(monitors.get(index)) {
            Some((Pointer { x, y, shape }, monitor)) => {
                self.pointer_port.set(Some(index));
                shape.into_iter().for_each(|shape| self.board.post_pointer(shape));
                let (x, y) = (monitor.x.saturating_add(x), monitor.y.saturating_add(y));
                self.board.post_pointer(Change::PointerMoved { x, y, visible: true });
            }
            None if self.pointer_port.get() == Some(index) => {
                self.board.post_pointer(Change::PointerMoved { x: 0, y: 0, visible: false });
            }
            None => {}
        }
    }
}
