//! Input through the RemoteDesktop portal. The thread that holds the session makes the D-Bus calls.

use std::{sync::mpsc as blocking, time::Duration};

use ashpd::desktop::{
    Session,
    remote_desktop::{Axis, KeyState, RemoteDesktop},
};
use tokio::sync::mpsc;

use super::{keyboard::Keyboard, streams::StreamInfo};
use crate::{
    Error, Monitor,
    input::{Button, Injector, KeyAction, KeyStroke, KeySymbol, Modifier, Wheel, layout::keysym_of},
    support::wayland::{BUTTONS, Compositor, Display, KEY_PAUSE, NOTCH_DISTANCE, XKB_OFFSET},
};

/// Marks a key's number as a keysym, which the compositor looks up in the active layout.
const KEYSYM_FLAG: u32 = 1 << 31;
const REPLY_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) enum Call {
    /// Moves the pointer to a position in the stream of this PipeWire node.
    MoveAbsolute(u32, [f64; 2]),
    MoveRelative([f64; 2]),
    Button(i32, KeyState),
    Scroll(Axis, i32),
    Keycode(i32, KeyState),
    Keysym(i32, KeyState),
}

pub(super) struct Request {
    call: Call,
    reply: blocking::SyncSender<Result<(), ashpd::Error>>,
}

/// Makes the requested calls until all senders are dropped.
pub(super) async fn serve(
    portal: &RemoteDesktop,
    session: &Session<RemoteDesktop>,
    mut requests: mpsc::Receiver<Request>,
) {
    while let Some(Request { call, reply }) = requests.recv().await {
        _ = reply.send(match call {
            Call::MoveAbsolute(stream, [x, y]) => {
                portal.notify_pointer_motion_absolute(session, stream, x, y, Default::default()).await
            }
            Call::MoveRelative([x, y]) => portal.notify_pointer_motion(session, x, y, Default::default()).await,
            Call::Button(button, state) => {
                portal.notify_pointer_button(session, button, state, Default::default()).await
            }
            Call::Scroll(axis, steps) => {
                portal.notify_pointer_axis_discrete(session, axis, steps, Default::default()).await
            }
            Call::Keycode(key, state) => portal.notify_keyboard_keycode(session, key, state, Default::default()).await,
            Call::Keysym(keysym, state) => {
                portal.notify_keyboard_keysym(session, keysym, state, Default::default()).await
            }
        });
    }
}

/// A handle for sending input to one portal session.
#[derive(Clone)]
pub(super) struct RemoteHandle {
    pub(super) requests: mpsc::Sender<Request>,
    pub(super) streams: Vec<PortalStream>,
    pub(super) compositor: Compositor,
}

#[derive(Clone)]
pub(super) struct PortalStream {
    pub(super) offer: StreamInfo,
    /// The stream's size in points, as the portal reports it.
    pub(super) size: Option<(i32, i32)>,
}

pub(super) struct PortalInjector {
    remote: RemoteHandle,
    keyboard: Keyboard,
    wheel: Wheel,
    /// Otherwise relative motion could lead onto a monitor that is not shared.
    shares_every_monitor: bool,
}

fn key_state(is_down: bool) -> KeyState {
    if is_down { KeyState::Pressed } else { KeyState::Released }
}

impl PortalInjector {
    pub(super) fn new(remote: RemoteHandle) -> Result<Self, Error> {
        let shares_every_monitor =
            Display::connect().is_ok_and(|display| display.outputs().len() == remote.streams.len());
        let mut injector = Self { remote, keyboard: Keyboard::new(), wheel: Wheel::default(), shares_every_monitor };
        // The compositor creates its keyboard at the first key, and programs miss keys sent before they bind that
        // keyboard.
        if let Some(shift) = injector.locate(KeySymbol::Named(Modifier::Shift.key()))? {
            injector.key(shift.key, KeyAction::Down)?;
            injector.key(shift.key, KeyAction::Up)?;
        }
        Ok(injector)
    }

    fn call(&self, call: Call) -> Result<(), Error> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::new(
                format!("The desktop's RemoteDesktop portal takes no input: {cause}."),
                "It works again once sharing resumes.",
            )
        };
        let (reply, reply_receiver) = blocking::sync_channel(1);
        self.remote.requests.try_send(Request { call, reply }).map_err(|_| failed(&"its session has ended"))?;
        reply_receiver
            .recv_timeout(REPLY_TIMEOUT)
            .map_err(|_| failed(&"it does not answer"))?
            .map_err(|error| failed(&error))
    }
}

/// The calls that move the pointer to `pixel`, in a stream that measures `pixels` in pixels and `size` in points.
fn motions(node: u32, pixel: [f64; 2], pixels: [f64; 2], size: [f64; 2], takes_pixels: bool) -> Vec<Call> {
    let in_points = |length: [f64; 2]| [0, 1].map(|axis| length[axis] * size[axis] / pixels[axis]);
    if !takes_pixels {
        return vec![Call::MoveAbsolute(node, in_points(pixel))];
    }
    let clamped = [0, 1].map(|axis| pixel[axis].min(size[axis] - 1.0));
    let mut calls = vec![Call::MoveAbsolute(node, clamped)];
    if clamped != pixel {
        calls.push(Call::MoveRelative(in_points([pixel[0] - clamped[0], pixel[1] - clamped[1]])));
    }
    calls
}

impl Injector for PortalInjector {
    fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        let PortalStream { offer, size } =
            self.remote.streams.iter().find(|stream| stream.offer.name == monitor.name).ok_or_else(Error::resized)?;
        let pixels = [monitor.size.width, monitor.size.height].map(f64::from);
        let size = size.or(offer.extent).map_or(pixels, |(width, height)| [width.max(1).into(), height.max(1).into()]);
        // Mutter takes positions in pixels, although the portal documents and range-checks them as points.
        let takes_pixels = self.remote.compositor == Compositor::Mutter;
        for call in motions(offer.node, [x.into(), y.into()], pixels, size, takes_pixels) {
            self.call(call)?;
        }
        Ok(())
    }

    fn has_relative_motion(&self) -> bool {
        self.shares_every_monitor
    }

    fn move_by(&mut self, right: i32, down: i32) -> Result<(), Error> {
        if !self.shares_every_monitor {
            return Err(Error::no_relative_motion());
        }
        self.call(Call::MoveRelative([right.into(), down.into()]))
    }

    fn button(&mut self, button: Button, is_down: bool, _: u32) -> Result<(), Error> {
        self.call(Call::Button(BUTTONS[button as usize].into(), key_state(is_down)))
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        // KDE's portal passes the steps on as a distance.
        let steps_per_notch = if self.remote.compositor == Compositor::KWin { NOTCH_DISTANCE } else { 1 };
        for (axis, notches) in [Axis::Horizontal, Axis::Vertical].into_iter().zip(self.wheel.notches(right, down)) {
            if notches != 0 {
                self.call(Call::Scroll(axis, notches.saturating_mul(steps_per_notch)))?;
            }
        }
        Ok(())
    }

    fn locate(&mut self, symbol: KeySymbol) -> Result<Option<KeyStroke>, Error> {
        let strokes = self.keyboard.locate(symbol);
        let layouts_agree = strokes.windows(2).all(|pair| pair[0] == pair[1]);
        if !layouts_agree && matches!(symbol, KeySymbol::Shortcut(_)) && strokes.iter().all(Option::is_some) {
            return Ok(keysym_of(symbol).map(|keysym| KeyStroke::plain(KEYSYM_FLAG | keysym)));
        }
        Ok(strokes.into_iter().flatten().next().filter(|_| layouts_agree || !matches!(symbol, KeySymbol::Character(_))))
    }

    fn key(&mut self, key: u32, motion: KeyAction) -> Result<(), Error> {
        if motion == KeyAction::Repeat {
            return Ok(());
        }
        let state = key_state(motion == KeyAction::Down);
        if key & KEYSYM_FLAG != 0 {
            self.call(Call::Keysym((key ^ KEYSYM_FLAG) as i32, state))?;
        } else {
            self.call(Call::Keycode((key - XKB_OFFSET) as i32, state))?;
        }
        if motion == KeyAction::Up {
            std::thread::sleep(KEY_PAUSE);
        }
        Ok(())
    }

    fn repeat_delay(&mut self) -> Result<Option<Duration>, Error> {
        Ok(Some(self.keyboard.repeat_delay()))
    }

    /// If the layouts differ, sends a keysym. The compositor looks that up in the active layout, and drops it if
    /// absent.
    fn write(&mut self, character: char) -> Result<bool, Error> {
        let symbol = KeySymbol::Character(character);
        let is_reachable =
            |stroke: &Option<KeyStroke>| stroke.is_some_and(|stroke| !(stroke.shift && stroke.alt_graph));
        let strokes = self.keyboard.locate(symbol);
        let is_available =
            if character.is_ascii() { strokes.iter().any(is_reachable) } else { strokes.iter().all(is_reachable) };
        let layouts_differ = strokes.windows(2).any(|pair| pair[0] != pair[1]);
        if !is_available || !layouts_differ {
            return Ok(false);
        }
        let Some(keysym) = keysym_of(symbol) else { return Ok(false) };
        let pressed = self.key(KEYSYM_FLAG | keysym, KeyAction::Down);
        let released = self.key(KEYSYM_FLAG | keysym, KeyAction::Up);
        pressed.and(released).map(|()| true)
    }
}
