//! Input through the compositor's virtual keyboard and pointer.

use std::time::{Duration, Instant};

use wayland_client::{
    EventQueue, delegate_noop,
    protocol::{
        wl_pointer::{Axis, AxisSource, ButtonState},
        wl_seat::WlSeat,
    },
};
use wayland_protocols_misc::zwp_virtual_keyboard_v1::client::{
    zwp_virtual_keyboard_manager_v1::ZwpVirtualKeyboardManagerV1, zwp_virtual_keyboard_v1::ZwpVirtualKeyboardV1,
};
use wayland_protocols_wlr::virtual_pointer::v1::client::{
    zwlr_virtual_pointer_manager_v1::ZwlrVirtualPointerManagerV1, zwlr_virtual_pointer_v1::ZwlrVirtualPointerV1,
};

use super::{
    clipboard::{self, Clipboard},
    copies,
    keyboard::VirtualKeyboard,
};
use crate::{
    Error, Monitor,
    input::{
        Button, ClipboardEntry, CopyListener, Injector, KeyAction, KeyStroke, KeySymbol, PasteAction, Wheel, mime,
    },
    support::sleeper::Stop,
    support::wayland::{
        ASSUMED_REPEAT_DELAY, BUTTONS, Display, KEY_PAUSE, NOTCH_DISTANCE, compositor_lost, layout_position,
    },
};

/// The steps of a pointer position on each axis, across the bounding box of all monitors.
const RESOLUTION: u32 = 1 << 20;
/// A larger number of notches overflows the protocol's fixed-point distance.
const MAX_NOTCHES: i32 = 1000;

/// The virtual devices send no events.
struct Devices;

pub(super) struct WlrootsInjector {
    display: Display,
    queue: EventQueue<Devices>,
    pointer: ZwlrVirtualPointerV1,
    keyboard: VirtualKeyboard,
    wheel: Wheel,
    /// Opened at its first use.
    clipboard: Option<Clipboard>,
    copies: Option<Stop>,
    opened_at: Instant,
}

fn no_devices(cause: impl std::fmt::Display) -> Error {
    Error::new(
        format!("This Wayland compositor offers no virtual keyboard and pointer: {cause}."),
        "Use `--source wayland`, or share it without `--allow control`.",
    )
}

impl WlrootsInjector {
    pub(super) fn new() -> Result<Self, Error> {
        let display = Display::connect()?;
        let queue = display.connection.new_event_queue();
        let handle = queue.handle();
        let seat: WlSeat = display.globals.bind(&handle, 1..=1, ()).map_err(no_devices)?;
        let pointers: ZwlrVirtualPointerManagerV1 = display.globals.bind(&handle, 1..=1, ()).map_err(no_devices)?;
        let keyboards: ZwpVirtualKeyboardManagerV1 = display.globals.bind(&handle, 1..=1, ()).map_err(no_devices)?;
        let mut injector = Self {
            pointer: pointers.create_virtual_pointer(Some(&seat), &handle, ()),
            keyboard: VirtualKeyboard::new(keyboards.create_virtual_keyboard(&seat, &handle, ()))?,
            display,
            queue,
            wheel: Wheel::default(),
            clipboard: None,
            copies: None,
            opened_at: Instant::now(),
        };
        injector.flush()?;
        Ok(injector)
    }

    /// Milliseconds, which wrap.
    fn time(&self) -> u32 {
        self.opened_at.elapsed().as_millis() as u32
    }

    fn end_pointer_frame(&mut self) -> Result<(), Error> {
        self.pointer.frame();
        self.flush()
    }

    fn end_key_stroke(&mut self) -> Result<(), Error> {
        self.flush()?;
        std::thread::sleep(KEY_PAUSE);
        Ok(())
    }

    fn clipboard(&mut self) -> Result<&Clipboard, Error> {
        let clipboard = match self.clipboard.take() {
            Some(clipboard) => clipboard,
            None => Clipboard::start()?,
        };
        Ok(self.clipboard.insert(clipboard))
    }
}

impl Injector for WlrootsInjector {
    fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        self.display.sync()?;
        let [x, y] =
            layout_position(&self.display.outputs(), monitor, x, y)?.map(|at| (at * f64::from(RESOLUTION)) as u32);
        self.pointer.motion_absolute(self.time(), x, y, RESOLUTION, RESOLUTION);
        self.end_pointer_frame()
    }

    fn has_relative_motion(&self) -> bool {
        true
    }

    fn move_by(&mut self, right: i32, down: i32) -> Result<(), Error> {
        self.pointer.motion(self.time(), right.into(), down.into());
        self.end_pointer_frame()
    }

    fn button(&mut self, button: Button, is_down: bool, _: u32) -> Result<(), Error> {
        let state = if is_down { ButtonState::Pressed } else { ButtonState::Released };
        self.pointer.button(self.time(), BUTTONS[button as usize].into(), state);
        self.end_pointer_frame()
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        let axes = [Axis::HorizontalScroll, Axis::VerticalScroll];
        for (axis, notches) in axes.into_iter().zip(self.wheel.notches(right, down)) {
            if notches != 0 {
                let notches = notches.clamp(-MAX_NOTCHES, MAX_NOTCHES);
                self.pointer.axis_discrete(self.time(), axis, (notches * NOTCH_DISTANCE).into(), notches);
                self.pointer.axis_source(AxisSource::Wheel);
                self.end_pointer_frame()?;
            }
        }
        Ok(())
    }

    fn locate(&mut self, symbol: KeySymbol) -> Result<Option<KeyStroke>, Error> {
        Ok(self.keyboard.locate(symbol))
    }

    fn key(&mut self, key: u32, action: KeyAction) -> Result<(), Error> {
        if action == KeyAction::Repeat {
            return Ok(());
        }
        self.keyboard.key(key, action == KeyAction::Down, self.time());
        if action == KeyAction::Down { self.flush() } else { self.end_key_stroke() }
    }

    fn repeat_delay(&mut self) -> Result<Option<Duration>, Error> {
        Ok(Some(ASSUMED_REPEAT_DELAY))
    }

    fn write(&mut self, character: char) -> Result<bool, Error> {
        if self.keyboard.locate(KeySymbol::Character(character)).is_some() {
            return Ok(false);
        }
        self.keyboard.write(character, self.time())?;
        self.end_key_stroke().map(|()| true)
    }

    fn paste(&mut self, entry: &ClipboardEntry) -> Result<PasteAction, Error> {
        if !self.shares_clipboard() {
            return Ok(PasteAction::Type);
        }
        self.clipboard()?.offer(entry)?;
        Ok(mime::paste_chord(entry))
    }

    fn await_paste(&mut self) -> Result<(), Error> {
        self.flush()?;
        self.clipboard()?.serial().map(drop)
    }

    fn shares_clipboard(&self) -> bool {
        clipboard::is_offered(&self.display)
    }

    fn follow_clipboard(&mut self, listener: CopyListener) -> Result<(), Error> {
        self.copies = Some(copies::follow(listener)?);
        Ok(())
    }

    fn detects_copies(&self) -> bool {
        clipboard::is_offered(&self.display)
    }

    fn clipboard_serial(&mut self) -> Result<u64, Error> {
        if self.detects_copies() { self.clipboard()?.serial() } else { Ok(0) }
    }

    fn end_turn(&mut self) -> Result<(), Error> {
        self.copies = None;
        self.clipboard = None;
        self.keyboard.forget_characters()?;
        self.flush()
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.queue.roundtrip(&mut Devices).map(drop).map_err(compositor_lost)
    }
}

delegate_noop!(Devices: ignore WlSeat);
delegate_noop!(Devices: ZwlrVirtualPointerManagerV1);
delegate_noop!(Devices: ZwlrVirtualPointerV1);
delegate_noop!(Devices: ZwpVirtualKeyboardManagerV1);
delegate_noop!(Devices: ZwpVirtualKeyboardV1);
