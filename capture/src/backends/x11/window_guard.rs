//! Keeps input within the shared window. XTEST's events go to whatever is under the pointer or has the focus.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use x11rb::{
    CURRENT_TIME, NONE,
    protocol::{
        xinput::{self, ConnectionExt as _, GrabMode22, GrabOwner, GrabType},
        xproto::{
            ClientMessageEvent, ConfigureWindowAux, ConnectionExt as _, EventMask, GrabMode, GrabStatus, InputFocus,
            KeyButMask, ModMask, StackMode, Window,
        },
    },
};

use super::{
    server::Server,
    window::{MAX_DEPTH, SharedWindow},
};
use crate::Error;

/// How long the window manager may take to bring the window forward.
const ACTIVATION_TIMEOUT: Duration = Duration::from_millis(400);
const POLL_PERIOD: Duration = Duration::from_millis(5);
/// In `_NET_ACTIVE_WINDOW`: the request is the user's own, as from a task bar.
const PAGER_SOURCE: u32 = 2;
/// Super, in every common keyboard map.
const SUPER_MODIFIER: usize = 6;

const ESCAPE_KEY: u8 = 9;
/// The bits of the pointer's state mask that stand for buttons.
const BUTTON_BITS: u16 = 0x1F00;

pub(super) struct WindowGuard {
    pub(super) window: Arc<SharedWindow>,
    /// It is never mapped, so a grab on it always fails, and the reason tells whether another program has one.
    probe: Window,
}

fn taken_by_another(device: &str) -> Error {
    let hint = "Close the menu with Esc, or ask the host to.";
    Error::refused(format!("A menu or another program has taken the {device}."), hint)
}

fn for_desktop(what: &str) -> Error {
    Error::refused(format!("{what} would act on the desktop, and only one window is shared."), "Use another.")
}

impl WindowGuard {
    pub(super) fn new(server: &Server, window: Arc<SharedWindow>) -> Result<Self, Error> {
        Ok(Self { window, probe: server.create_hidden_window(EventMask::NO_EVENT)? })
    }

    /// Makes sure that the window is on top at this pixel of it, and returns the pixel's place on the screen.
    pub(super) fn uncover(&self, server: &Server, x: u32, y: u32) -> Result<(i16, i16), Error> {
        let on_screen = || {
            let point =
                server.connection.translate_coordinates(self.window.id, server.root(), x as i16, y as i16)?.reply()?;
            Ok::<_, Error>((point.dst_x, point.dst_y))
        };
        if !self.activate_until(server, || self.window.is_on_top_at(server, on_screen()?))? {
            let hint = "Close the menu or dialog with Esc, or ask the host to bring the window forward.";
            return Err(Error::refused("That part of the shared window is covered, or off the screen.", hint));
        }
        on_screen()
    }

    /// Window managers move and resize a window on a click with Alt or Super.
    pub(super) fn check_button(&self, server: &Server) -> Result<(), Error> {
        let held = modifiers(server)?;
        if held.intersects(KeyButMask::MOD1 | KeyButMask::MOD4) {
            return Err(for_desktop("A click with Alt or Super"));
        }
        // A held button has grabbed the pointer for the window that it was pressed on.
        if u16::from(held) & BUTTON_BITS == 0 && !self.activate_until(server, || self.is_pointer_free(server))? {
            return Err(taken_by_another("pointer"));
        }
        Ok(())
    }

    /// Makes sure that the window has the focus, and that no other program would take this key.
    pub(super) fn check_key(&self, server: &Server, key: u8) -> Result<(), Error> {
        if !self.activate_until(server, || self.has_focus(server))? {
            let hint = "It may be showing a dialog, which is not shared. Ask the host to close it.";
            return Err(Error::refused("The shared window does not take the keyboard's focus.", hint));
        }
        if key != ESCAPE_KEY && !self.activate_until(server, || self.is_keyboard_free(server))? {
            return Err(taken_by_another("keyboard"));
        }
        let held = modifiers(server)?;
        let map = server.connection.get_modifier_mapping()?.reply()?;
        let is_super = map
            .keycodes
            .chunks((map.keycodes.len() / 8).max(1))
            .nth(SUPER_MODIFIER)
            .is_some_and(|keys| keys.contains(&key));
        // The server itself switches consoles on Ctrl+Alt with a function key.
        let is_reserved = held.contains(KeyButMask::CONTROL | KeyButMask::MOD1) || held.contains(KeyButMask::MOD4);
        if is_super || is_reserved || is_grabbed(server, key, u16::from(held) & 0xFF)? {
            return Err(for_desktop("This shortcut"));
        }
        Ok(())
    }

    /// Returns whether `is_ready`, after bringing the window forward if it was not.
    fn activate_until(&self, server: &Server, is_ready: impl Fn() -> Result<bool, Error>) -> Result<bool, Error> {
        self.window.with_surface(|_| Ok(())).map_err(|error| Error::refused(error.message, error.hint))?;
        if is_ready()? {
            return Ok(true);
        }
        let (connection, window) = (&server.connection, self.window.id);
        let request =
            ClientMessageEvent::new(32, window, server.atom("_NET_ACTIVE_WINDOW")?, [PAGER_SOURCE, 0, 0, 0, 0]);
        connection.send_event(false, server.root(), EventMask::SUBSTRUCTURE_REDIRECT, request)?;
        // These two serve where there is no window manager.
        connection.configure_window(window, &ConfigureWindowAux::new().stack_mode(StackMode::ABOVE))?.ignore_error();
        connection.set_input_focus(InputFocus::PARENT, window, CURRENT_TIME)?.ignore_error();
        let deadline = Instant::now() + ACTIVATION_TIMEOUT;
        while !is_ready()? {
            if Instant::now() > deadline {
                return Ok(false);
            }
            thread::sleep(POLL_PERIOD);
        }
        Ok(true)
    }

    fn is_keyboard_free(&self, server: &Server) -> Result<bool, Error> {
        let grab =
            server.connection.grab_keyboard(false, self.probe, CURRENT_TIME, GrabMode::ASYNC, GrabMode::ASYNC)?;
        Ok(grab.reply()?.status != GrabStatus::ALREADY_GRABBED)
    }

    fn is_pointer_free(&self, server: &Server) -> Result<bool, Error> {
        let (events, mode) = (EventMask::NO_EVENT, GrabMode::ASYNC);
        let grab = server.connection.grab_pointer(false, self.probe, events, mode, mode, NONE, NONE, CURRENT_TIME)?;
        Ok(grab.reply()?.status != GrabStatus::ALREADY_GRABBED)
    }

    fn has_focus(&self, server: &Server) -> Result<bool, Error> {
        let mut window: Window = server.connection.get_input_focus()?.reply()?.focus;
        for _ in 0..MAX_DEPTH {
            if window == NONE || window == self.window.id {
                break;
            }
            window = server.connection.query_tree(window)?.reply().map_or(NONE, |tree| tree.parent);
        }
        Ok(window == self.window.id)
    }
}

fn modifiers(server: &Server) -> Result<KeyButMask, Error> {
    Ok(server.connection.query_pointer(server.root())?.reply()?.mask)
}

/// Whether another program has this chord as a global shortcut. The server tells only by refusing a second grab, and
/// compares the core protocol's grabs and XInput's separately.
fn is_grabbed(server: &Server, key: u8, modifiers: u16) -> Result<bool, Error> {
    let (connection, root) = (&server.connection, server.root());
    let mask = ModMask::from(modifiers);
    if connection.grab_key(false, root, mask, key, GrabMode::ASYNC, GrabMode::ASYNC)?.check().is_err() {
        return Ok(true);
    }
    connection.ungrab_key(key, root, mask)?;
    if !server.has_extension(xinput::X11_EXTENSION_NAME) {
        return Ok(false);
    }
    let (device, kind, modifiers) = (xinput::Device::ALL_MASTER, GrabType::KEYCODE, [u32::from(modifiers)]);
    let grab = connection.xinput_xi_passive_grab_device(
        CURRENT_TIME,
        root,
        NONE,
        key.into(),
        device,
        kind,
        GrabMode22::ASYNC,
        GrabMode::ASYNC,
        GrabOwner::NO_OWNER,
        &[0],
        &modifiers,
    )?;
    let is_refused = grab.reply().is_ok_and(|reply| !reply.modifiers.is_empty());
    connection.xinput_xi_passive_ungrab_device(root, key.into(), device, kind, &modifiers)?.ignore_error();
    Ok(is_refused)
}
