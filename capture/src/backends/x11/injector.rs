//! Input through XTEST.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use x11rb::{
    CURRENT_TIME,
    protocol::{
        xfixes,
        xproto::{
            BUTTON_PRESS_EVENT, BUTTON_RELEASE_EVENT, ConnectionExt as _, KEY_PRESS_EVENT, KEY_RELEASE_EVENT,
            MOTION_NOTIFY_EVENT,
        },
        xtest::{self, ConnectionExt as _},
    },
    wrapper::ConnectionExt as _,
};

use super::{
    controls::Controls,
    copies,
    keyboard::Keyboard,
    selection::Selection,
    server::{Endpoint, Server},
    spare_keys::SpareKeys,
    window::SharedWindow,
    window_guard::WindowGuard,
};
use crate::{
    Error, Monitor,
    input::{
        Button, ClipboardEntry, CopyListener, Injector, KeyAction, KeyStroke, KeySymbol, PasteAction, Wheel, mime,
    },
    support::sleeper::Stop,
};

/// The X11 button numbers, in the order of `Button`.
const BUTTONS: [u8; 5] = [1, 2, 3, 8, 9];
/// For each axis, the buttons that turn the wheel backwards and forwards.
const WHEEL_BUTTONS: [[u8; 2]; 2] = [[6, 7], [4, 5]];
/// How long the pointer may stay frozen after a click. Openbox is busy for seconds after a long text on spare keys.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);
const RELEASE_POLL_PERIOD: Duration = Duration::from_micros(500);

pub(super) struct X11Injector {
    endpoint: Endpoint,
    server: Server,
    keyboard: Keyboard,
    controls: Controls,
    spare_keys: SpareKeys,
    wheel: Wheel,
    selection: Option<Selection>,
    copies: Option<Stop>,
    guard: Option<WindowGuard>,
}

impl X11Injector {
    pub(super) fn new(endpoint: &Endpoint, window: Option<Arc<SharedWindow>>) -> Result<Self, Error> {
        let server = Server::connect(endpoint)?;
        if !server.has_extension(xtest::X11_EXTENSION_NAME) {
            let hint = "Enable it in the server's settings, or share without `--allow control`.";
            return Err(Error::new("The X server lacks the XTEST extension, so it takes no input.", hint));
        }
        let keyboard = Keyboard::new(&server)?;
        let spare_keys = SpareKeys::new(&server)?;
        let controls = Controls::new(keyboard.device);
        let guard = window.map(|window| WindowGuard::new(&server, window)).transpose()?;
        let injector = Self {
            endpoint: endpoint.clone(),
            server,
            keyboard,
            controls,
            spare_keys,
            wheel: Wheel::default(),
            selection: None,
            copies: None,
            guard,
        };
        injector.release_stuck_input()?;
        Ok(injector)
    }

    /// Releases whatever a killed node left pressed. Keys that a person holds are on another device, and stay down.
    fn release_stuck_input(&self) -> Result<(), Error> {
        let down = self.server.connection.query_keymap()?.reply()?.keys;
        for key in 8..=u8::MAX {
            if down[usize::from(key / 8)] >> (key % 8) & 1 != 0 {
                self.fake_input(KEY_RELEASE_EVENT, key)?;
            }
        }
        for button in BUTTONS {
            self.fake_input(BUTTON_RELEASE_EVENT, button)?;
        }
        Ok(self.server.connection.sync()?)
    }

    fn fake_input(&self, event: u8, detail: u8) -> Result<(), Error> {
        match &self.guard {
            Some(guard) if event == KEY_PRESS_EVENT => guard.check_key(&self.server, detail)?,
            Some(guard) if event == BUTTON_PRESS_EVENT => guard.check_button(&self.server)?,
            _ => {}
        }
        self.server.connection.xtest_fake_input(event, detail, CURRENT_TIME, x11rb::NONE, 0, 0, 0)?;
        Ok(())
    }

    /// The button that programs see as `logical`. Left-handed and natural-scrolling settings swap buttons.
    fn physical_button(&self, logical: u8) -> Result<u8, Error> {
        let map = self.server.connection.get_pointer_mapping()?.reply()?.map;
        Ok(map.iter().position(|&mapped| mapped == logical).map_or(logical, |index| index as u8 + 1))
    }

    fn selection(&mut self) -> Result<&Selection, Error> {
        let selection = match self.selection.take() {
            Some(selection) => selection,
            None => Selection::start(&self.endpoint)?,
        };
        Ok(self.selection.insert(selection))
    }

    /// Waits until the server has processed the release. A window manager freezes the pointer at a press until it has
    /// moved the focus. Meanwhile keys would overtake the click, and queued clicks would all replay at the last
    /// position.
    fn await_release(&self, button: u8) -> Result<(), Error> {
        // The pointer's state mask has bits only for the first five buttons.
        if button > 5 {
            return Ok(());
        }
        let connection = &self.server.connection;
        let start = Instant::now();
        let bit = 0x80 << button;
        while u16::from(connection.query_pointer(self.server.root())?.reply()?.mask) & bit != 0
            && start.elapsed() < RELEASE_TIMEOUT
        {
            std::thread::sleep(RELEASE_POLL_PERIOD);
        }
        Ok(())
    }
}

impl Injector for X11Injector {
    fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        let (root_x, root_y) = match &self.guard {
            Some(guard) => guard.uncover(&self.server, x, y)?,
            None => (monitor.x.saturating_add_unsigned(x) as i16, monitor.y.saturating_add_unsigned(y) as i16),
        };
        self.server.connection.xtest_fake_input(
            MOTION_NOTIFY_EVENT,
            0,
            CURRENT_TIME,
            self.server.root(),
            root_x,
            root_y,
            0,
        )?;
        Ok(())
    }

    fn has_relative_motion(&self) -> bool {
        true
    }

    fn move_by(&mut self, right: i32, down: i32) -> Result<(), Error> {
        let is_relative = 1;
        let (x, y) = (right as i16, down as i16);
        self.server.connection.xtest_fake_input(
            MOTION_NOTIFY_EVENT,
            is_relative,
            CURRENT_TIME,
            x11rb::NONE,
            x,
            y,
            0,
        )?;
        Ok(())
    }

    fn button(&mut self, button: Button, is_down: bool, _: u32) -> Result<(), Error> {
        let button = BUTTONS[button as usize];
        let physical = self.physical_button(button)?;
        if is_down {
            return self.fake_input(BUTTON_PRESS_EVENT, physical);
        }
        self.fake_input(BUTTON_RELEASE_EVENT, physical)?;
        self.await_release(button)
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        for (notches, buttons) in self.wheel.notches(right, down).into_iter().zip(WHEEL_BUTTONS) {
            if notches == 0 {
                continue;
            }
            let button = buttons[usize::from(notches > 0)];
            let physical = self.physical_button(button)?;
            for _ in 0..notches.abs() {
                self.fake_input(BUTTON_PRESS_EVENT, physical)?;
                self.fake_input(BUTTON_RELEASE_EVENT, physical)?;
            }
            self.await_release(button)?;
        }
        Ok(())
    }

    fn locate(&mut self, symbol: KeySymbol) -> Result<Option<KeyStroke>, Error> {
        self.controls.suspend_filters(&self.server)?;
        let found = self.keyboard.layout(&self.server)?.locate(symbol);
        let may_use_spare_key = match symbol {
            KeySymbol::Character(_) => true,
            // A spare key cannot act as a modifier.
            KeySymbol::Named(named) => named.modifier().is_none(),
            // Programs match a non-Latin shortcut by the Latin letter on the same key, which a spare key lacks.
            KeySymbol::Shortcut(character) => {
                return Ok(found.filter(|stroke| character.is_ascii() || !self.spare_keys.is_bound(stroke.key as u8)));
            }
            KeySymbol::Keypad(_) if found.is_none() => return self.keyboard.switch_num_lock_for(&self.server, symbol),
            KeySymbol::Keypad(_) | KeySymbol::Physical(_) => false,
        };
        if found.is_some() || !may_use_spare_key {
            return Ok(found);
        }
        let key = self.spare_keys.bind(&self.server, &self.keyboard, symbol)?;
        self.keyboard.invalidate();
        Ok(self.keyboard.layout(&self.server)?.locate(symbol).or(Some(KeyStroke::plain(key))))
    }

    fn key(&mut self, key: u32, motion: KeyAction) -> Result<(), Error> {
        self.spare_keys.record_use(key as u8);
        match motion {
            KeyAction::Down => self.fake_input(KEY_PRESS_EVENT, key as u8),
            KeyAction::Repeat if self.repeat_delay()?.is_some() => Ok(()),
            KeyAction::Repeat => {
                self.fake_input(KEY_RELEASE_EVENT, key as u8).and(self.fake_input(KEY_PRESS_EVENT, key as u8))
            }
            KeyAction::Up => self.fake_input(KEY_RELEASE_EVENT, key as u8),
        }
    }

    fn repeat_delay(&mut self) -> Result<Option<Duration>, Error> {
        self.controls.repeat_delay(&self.server)
    }

    fn paste(&mut self, entry: &ClipboardEntry) -> Result<PasteAction, Error> {
        self.selection()?.offer(entry)?;
        Ok(mime::paste_chord(entry))
    }

    fn await_paste(&mut self) -> Result<(), Error> {
        self.flush()?;
        self.selection()?.await_paste();
        Ok(())
    }

    fn shares_clipboard(&self) -> bool {
        self.detects_copies()
    }

    fn follow_clipboard(&mut self, listener: CopyListener) -> Result<(), Error> {
        self.copies = Some(copies::follow(&self.endpoint, self.guard.as_ref().map(|guard| guard.window.id), listener)?);
        Ok(())
    }

    fn detects_copies(&self) -> bool {
        self.server.has_extension(xfixes::X11_EXTENSION_NAME)
    }

    fn clipboard_serial(&mut self) -> Result<u64, Error> {
        Ok(self.selection()?.copies())
    }

    fn end_turn(&mut self) -> Result<(), Error> {
        self.copies = None;
        if let Some(selection) = &self.selection {
            selection.clear()?;
        }
        self.keyboard.restore_num_lock(&self.server)?;
        self.controls.restore(&self.server)?;
        self.flush()
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.server.connection.sync()?;
        self.keyboard.handle_events(&self.server)
    }
}

impl Drop for X11Injector {
    fn drop(&mut self) {
        _ = self.spare_keys.unbind_all(&self.server);
    }
}
