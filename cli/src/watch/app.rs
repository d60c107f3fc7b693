//! The main thread: it opens the window, and forwards the window's events to the paint thread.

use std::{sync::Arc, thread::JoinHandle};

use framewire_engine::{PointerShape, Problem, Recording, Size, ViewerEvent};
use tokio::{runtime::Runtime, sync::mpsc};
use winit::{
    application::ApplicationHandler,
    dpi::{PhysicalPosition, PhysicalSize},
    event::{DeviceEvent, DeviceId, WindowEvent},
    event_loop::{ActiveEventLoop, EventLoop, EventLoopProxy},
    window::{Cursor, CustomCursor, Window, WindowAttributes, WindowId},
};

use super::{
    live::{LiveSource, LiveView, UiRequest},
    player::Player,
    surface::WindowSurface,
    window::{UiEvent, window_error},
};

/// For a window whose node is offline.
const DEFAULT_SIZE: Size = Size::new(1280, 720);
/// The largest fraction of the screen's width and height that a new window takes.
const MAX_SCREEN_FRACTION: f64 = 0.9;
const MAX_SIDE: u32 = 16384;

/// What the window shows.
pub(super) enum Content {
    Live(Box<LiveSource>),
    Recording(Box<Recording>),
}

pub(super) fn event_loop() -> Result<EventLoop<UiRequest>, Problem> {
    EventLoop::with_user_event().build().map_err(|error| {
        // winit's own message starts with a path in its sources.
        window_error(error.to_string().rsplit(": ").next().unwrap_or_default().trim_end_matches('.'))
    })
}

/// Runs until the window closes.
pub(super) fn run(event_loop: EventLoop<UiRequest>, runtime: Runtime, content: Content) -> Result<(), Problem> {
    let proxy = event_loop.create_proxy();
    let mut app = App { pending: Some((runtime, content)), proxy, open: None, result: Ok(()) };
    event_loop.run_app(&mut app).map_err(window_error)?;
    if let Some(OpenWindow { events, paint_thread, .. }) = app.open {
        // Closing the channel ends the paint thread.
        drop(events);
        return paint_thread.join().unwrap_or_else(|_| Err(window_error("painting failed")));
    }
    app.result
}

struct OpenWindow {
    window: Arc<Window>,
    /// Unbounded, since only the local user's input fills it.
    events: mpsc::UnboundedSender<UiEvent>,
    paint_thread: JoinHandle<Result<(), Problem>>,
}

struct App {
    /// Moves to the paint thread once the window is open.
    pending: Option<(Runtime, Content)>,
    proxy: EventLoopProxy<UiRequest>,
    open: Option<OpenWindow>,
    result: Result<(), Problem>,
}

impl App {
    fn open(&self, event_loop: &ActiveEventLoop, runtime: Runtime, content: Content) -> Result<OpenWindow, Problem> {
        let window = Arc::new(event_loop.create_window(attributes(event_loop, &content)).map_err(window_error)?);
        let surface = WindowSurface::new(window.clone()).map_err(window_error)?;
        let (events, receiver) = mpsc::unbounded_channel();
        let proxy = self.proxy.clone();
        let painted = window.clone();
        let paint = move || {
            let result = match content {
                Content::Live(source) => {
                    runtime.block_on(LiveView::new(*source, painted, surface, proxy.clone()).run(receiver))
                }
                Content::Recording(recording) => {
                    runtime.block_on(Player::new(*recording, painted, surface).run(receiver))
                }
            };
            _ = proxy.send_event(UiRequest::Exit);
            result
        };
        let paint_thread = std::thread::Builder::new().name("fw-paint".into()).spawn(paint).map_err(window_error)?;
        Ok(OpenWindow { window, events, paint_thread })
    }
}

fn attributes(event_loop: &ActiveEventLoop, content: &Content) -> WindowAttributes {
    let is_bare = matches!(content, Content::Live(source) if source.is_bare);
    let monitor = match content {
        Content::Live(source) => match &source.first_event {
            ViewerEvent::Watching(monitor) => Some(monitor),
            _ => None,
        },
        Content::Recording(recording) => recording.monitor(),
    };
    let size = monitor.map_or(DEFAULT_SIZE, |monitor| Size::new(monitor.width, monitor.height));
    let screen = event_loop.primary_monitor().or_else(|| event_loop.available_monitors().next());
    let scale = match screen.map(|screen| screen.size()) {
        Some(screen) if !is_bare && screen.width > 0 => {
            let fit = |screen: u32, picture: u32| MAX_SCREEN_FRACTION * f64::from(screen) / f64::from(picture);
            fit(screen.width, size.width).min(fit(screen.height, size.height)).min(1.0)
        }
        _ => 1.0,
    };
    let side = |length: u32| ((f64::from(length) * scale) as u32).clamp(1, MAX_SIDE);
    let attributes = Window::default_attributes()
        .with_title("framewire")
        .with_inner_size(PhysicalSize::new(side(size.width), side(size.height)));
    if is_bare { attributes.with_decorations(false).with_position(PhysicalPosition::new(0, 0)) } else { attributes }
}

fn custom_cursor(event_loop: &ActiveEventLoop, shape: PointerShape) -> Option<Cursor> {
    let PointerShape { width, height, hot_x, hot_y, pixels } = shape;
    let source = CustomCursor::from_rgba(pixels, width as u16, height as u16, hot_x as u16, hot_y as u16).ok()?;
    Some(event_loop.create_custom_cursor(source).into())
}

impl ApplicationHandler<UiRequest> for App {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        let Some((runtime, content)) = self.pending.take() else { return };
        match self.open(event_loop, runtime, content) {
            Ok(open) => self.open = Some(open),
            Err(problem) => {
                self.result = Err(problem);
                event_loop.exit();
            }
        }
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, request: UiRequest) {
        match (request, &self.open) {
            (UiRequest::SetCursor(shape), Some(open)) => {
                open.window.set_cursor(shape.and_then(|shape| custom_cursor(event_loop, shape)).unwrap_or_default());
            }
            _ => event_loop.exit(),
        }
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match (event, &self.open) {
            (WindowEvent::CloseRequested | WindowEvent::Destroyed, _) => event_loop.exit(),
            (WindowEvent::AxisMotion { .. }, _) | (_, None) => {}
            // A resize makes the paint thread redraw everything.
            (WindowEvent::RedrawRequested, Some(open)) => {
                _ = open.events.send(UiEvent::Window(WindowEvent::Resized(open.window.inner_size())));
            }
            (event, Some(open)) => _ = open.events.send(UiEvent::Window(event)),
        }
    }

    fn device_event(&mut self, _: &ActiveEventLoop, _: DeviceId, event: DeviceEvent) {
        if let (DeviceEvent::MouseMotion { delta: (right, down) }, Some(open)) = (event, &self.open) {
            _ = open.events.send(UiEvent::MouseMotion([right, down]));
        }
    }
}
