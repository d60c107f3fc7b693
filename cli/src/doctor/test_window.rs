//! The self-test's window, which runs as a process of its own so that it can be on another display.
//!
//! It fills a monitor with a pattern, and changes a patch of that for each line on stdin. It prints the input that it
//! gets, and ends with stdin.

use std::{io::stdin, num::NonZeroU32, rc::Rc};

use framewire_command::print;
use framewire_engine::{Problem, Rect};
use softbuffer::{Context, Surface};
use winit::{
    application::ApplicationHandler,
    event::{ElementState, WindowEvent},
    event_loop::{ActiveEventLoop, EventLoop},
    keyboard::{Key, NamedKey},
    window::{Fullscreen, Window, WindowId},
};

use crate::watch::window_error;

pub(super) const PATCH: Rect = Rect::new(100, 100, 40, 20);

/// Every level of each channel, in squares that show a shift by one pixel.
pub(super) fn pattern(x: u32, y: u32, changes: u32) -> u32 {
    let pixel =
        u32::from_be_bytes([0, (x / 4) as u8, (y / 2) as u8, if (x / 8 + y / 8).is_multiple_of(2) { 40 } else { 220 }]);
    if changes % 2 == 1 && PATCH.contains(Rect::new(x, y, 1, 1)) { pixel ^ 0xFF_FFFF } else { pixel }
}

enum Command {
    Change,
    Exit,
}

struct App {
    surface: Option<Surface<Rc<Window>, Rc<Window>>>,
    changes: u32,
    result: Result<(), Problem>,
}

pub(crate) fn run() -> Result<(), Problem> {
    let event_loop = EventLoop::with_user_event().build().map_err(window_error)?;
    let proxy = event_loop.create_proxy();
    let read = move || {
        for _ in stdin().lines().map_while(Result::ok) {
            _ = proxy.send_event(Command::Change);
        }
        _ = proxy.send_event(Command::Exit);
    };
    std::thread::Builder::new().spawn(read).map_err(window_error)?;
    let mut app = App { surface: None, changes: 0, result: Ok(()) };
    event_loop.run_app(&mut app).map_err(window_error)?;
    app.result
}

impl App {
    fn open(&mut self, event_loop: &ActiveEventLoop) -> Result<(), Problem> {
        let attributes = Window::default_attributes()
            .with_title("framewire self-test")
            .with_fullscreen(Some(Fullscreen::Borderless(None)));
        let window = Rc::new(event_loop.create_window(attributes).map_err(window_error)?);
        let context = Context::new(window.clone()).map_err(window_error)?;
        self.surface = Some(Surface::new(&context, window).map_err(window_error)?);
        Ok(())
    }

    /// With `damage`, the system is told that only that has changed.
    fn paint(&mut self, damage: Option<Rect>) -> Result<(), Problem> {
        let Some(surface) = &mut self.surface else { return Ok(()) };
        let size = surface.window().inner_size();
        let Some((width, height)) = NonZeroU32::new(size.width).zip(NonZeroU32::new(size.height)) else {
            return Ok(());
        };
        surface.resize(width, height).map_err(window_error)?;
        let mut buffer = surface.buffer_mut().map_err(window_error)?;
        for (row, y) in buffer.chunks_mut(size.width as usize).zip(0..) {
            for (pixel, x) in row.iter_mut().zip(0..) {
                *pixel = pattern(x, y, self.changes);
            }
        }
        let damage = damage.and_then(|Rect { x, y, width, height }| {
            Some(softbuffer::Rect { x, y, width: NonZeroU32::new(width)?, height: NonZeroU32::new(height)? })
        });
        match damage {
            Some(damage) => buffer.present_with_damage(&[damage]),
            None => buffer.present(),
        }
        .map_err(window_error)
    }

    fn check(&mut self, result: Result<(), Problem>, event_loop: &ActiveEventLoop) {
        if result.is_err() {
            self.result = result;
            event_loop.exit();
        }
    }
}

impl ApplicationHandler<Command> for App {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        let result = self.open(event_loop);
        self.check(result, event_loop);
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, command: Command) {
        let Command::Change = command else { return event_loop.exit() };
        self.changes += 1;
        let result = self.paint(Some(PATCH));
        self.check(result, event_loop);
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::RedrawRequested => {
                let result = self.paint(None);
                self.check(result, event_loop);
            }
            WindowEvent::Focused(is_focused) => print(format_args!("focused {is_focused}")),
            WindowEvent::CursorMoved { position, .. } => {
                print(format_args!("pointer {:.0} {:.0}", position.x, position.y))
            }
            WindowEvent::MouseInput { state: ElementState::Released, .. } => print("click"),
            WindowEvent::MouseWheel { .. } => print("wheel"),
            WindowEvent::KeyboardInput { event, .. } if event.state.is_pressed() => match event.logical_key {
                Key::Named(NamedKey::Escape) => event_loop.exit(),
                Key::Character(text) => print(format_args!("key {text}")),
                _ => {}
            },
            WindowEvent::CloseRequested => event_loop.exit(),
            _ => {}
        }
    }
}
