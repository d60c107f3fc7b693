//! Input through the RemoteDesktop portal. Its calls are made by the thread that holds the session.

use std::{sync::mpsc as blocking, time::Duration};

use ashpd::desktop::{
    Session,
    remote_desktop::{Axis, KeyState, RemoteDesktop},
};
use tokio::sync::mpsc;

use super::{
    BUTTONS, KEY_PAUSE, Offer,
    keyboard::{Keyboard, XKB_OFFSET},
};
use crate::{
    Error, Monitor,
    input::{Button, Injector, Modifier, Motion, Stroke, Symbol, Wheel, layout::keysym_of},
};

/// Marks a key's number as a keysym, which the compositor looks up in the active layout.
const BY_KEYSYM: u32 = 1 << 31;
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

pub(super) enum Call {
    /// To a place in a stream.
    Move(u32, [f64; 2]),
    Nudge([f64; 2]),
    Button(i32, KeyState),
    Scroll(Axis, i32),
    Keycode(i32, KeyState),
    Keysym(i32, KeyState),
}

pub(super) type Errand = (Call, blocking::SyncSender<Result<(), ashpd::Error>>);

/// Makes calls for as long as anyone could send one.
pub(super) async fn serve(
    portal: &RemoteDesktop,
    session: &Session<RemoteDesktop>,
    mut errands: mpsc::Receiver<Errand>,
) {
    while let Some((call, answer)) = errands.recv().await {
        _ = answer.send(match call {
            Call::Move(stream, [x, y]) => {
                portal.notify_pointer_motion_absolute(session, stream, x, y, Default::default()).await
            }
            Call::Nudge([x, y]) => portal.notify_pointer_motion(session, x, y, Default::default()).await,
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

/// One session's way in.
#[derive(Clone)]
pub(super) struct Remote {
    pub(super) errands: mpsc::Sender<Errand>,
    /// Each stream, with its size as the portal has it.
    pub(super) streams: Vec<(Offer, Option<(i32, i32)>)>,
}

pub(super) struct PortalInjector {
    remote: Remote,
    keyboard: Keyboard,
    wheel: Wheel,
    /// Mutter takes a place in pixels, where the portal's documentation and its own check have points.
    takes_pixels: bool,
}

fn state(is_down: bool) -> KeyState {
    if is_down { KeyState::Pressed } else { KeyState::Released }
}

impl PortalInjector {
    pub(super) fn new(remote: Remote) -> Result<Self, Error> {
        let takes_pixels = std::env::var("XDG_CURRENT_DESKTOP").is_ok_and(|desktop| desktop.contains("GNOME"));
        let mut injector = Self { remote, keyboard: Keyboard::new(), wheel: Wheel::default(), takes_pixels };
        // The compositor makes its keyboard at the first key, and programs miss what comes before they have bound it.
        if let Some(shift) = injector.locate(Symbol::Named(Modifier::Shift.key()))? {
            [Motion::Down, Motion::Up].into_iter().try_for_each(|motion| injector.key(shift.key, motion))?;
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
        let (answer, answered) = blocking::sync_channel(1);
        self.remote.errands.try_send((call, answer)).map_err(|_| failed(&"its session has ended"))?;
        answered
            .recv_timeout(TIME_TO_ANSWER)
            .map_err(|_| failed(&"it does not answer"))?
            .map_err(|error| failed(&error))
    }
}

/// The calls that take the pointer to a pixel of a stream that has this `size` in points.
fn motions(node: u32, pixel: [f64; 2], pixels: [f64; 2], size: [f64; 2], takes_pixels: bool) -> Vec<Call> {
    let in_points = |length: [f64; 2]| [0, 1].map(|axis| length[axis] * size[axis] / pixels[axis]);
    if !takes_pixels {
        return vec![Call::Move(node, in_points(pixel))];
    }
    let reached = [0, 1].map(|axis| pixel[axis].min(size[axis] - 1.0));
    let rest = (reached != pixel).then(|| Call::Nudge(in_points([pixel[0] - reached[0], pixel[1] - reached[1]])));
    [Call::Move(node, reached)].into_iter().chain(rest).collect()
}

impl Injector for PortalInjector {
    fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        let (offer, size) =
            self.remote.streams.iter().find(|(offer, _)| offer.name == monitor.name).ok_or_else(Error::resized)?;
        let pixels = [monitor.size.width, monitor.size.height].map(f64::from);
        let size = size.or(offer.extent).map_or(pixels, |(width, height)| [width.max(1).into(), height.max(1).into()]);
        motions(offer.node, [x.into(), y.into()], pixels, size, self.takes_pixels)
            .into_iter()
            .try_for_each(|call| self.call(call))
    }

    fn button(&mut self, button: Button, is_down: bool, _: u32) -> Result<(), Error> {
        self.call(Call::Button(BUTTONS[button as usize].into(), state(is_down)))
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        let turns = [Axis::Horizontal, Axis::Vertical].into_iter().zip(self.wheel.notches(right, down));
        turns.filter(|&(_, steps)| steps != 0).try_for_each(|(axis, steps)| self.call(Call::Scroll(axis, steps)))
    }

    fn locate(&mut self, symbol: Symbol) -> Result<Option<Stroke>, Error> {
        let strokes = self.keyboard.locate(symbol);
        let is_certain = strokes.windows(2).all(|pair| pair[0] == pair[1]);
        if !is_certain && matches!(symbol, Symbol::Shortcut(_)) && strokes.iter().all(Option::is_some) {
            return Ok(keysym_of(symbol).map(|keysym| Stroke::plain(BY_KEYSYM | keysym)));
        }
        Ok(strokes.into_iter().flatten().next().filter(|_| is_certain || !matches!(symbol, Symbol::Character(_))))
    }

    fn key(&mut self, key: u32, motion: Motion) -> Result<(), Error> {
        match (motion, state(motion == Motion::Down)) {
            (Motion::Repeat, _) => {}
            (_, state) if key & BY_KEYSYM != 0 => self.call(Call::Keysym((key ^ BY_KEYSYM) as i32, state))?,
            (_, state) => self.call(Call::Keycode((key - XKB_OFFSET) as i32, state))?,
        }
        if motion == Motion::Up {
            std::thread::sleep(KEY_PAUSE);
        }
        Ok(())
    }

    fn repeat_delay(&mut self) -> Result<Option<Duration>, Error> {
        Ok(Some(self.keyboard.repeat_delay()))
    }

    /// Where the layouts differ, the compositor looks the key up in the active one. It drops what that lacks.
    fn write(&mut self, character: char) -> Result<bool, Error> {
        let (symbol, is_reached) = (Symbol::Character(character), |stroke: &Option<Stroke>| {
            stroke.is_some_and(|stroke| !(stroke.shift && stroke.alt_graph))
        });
        let strokes = self.keyboard.locate(symbol);
        let is_there =
            if character.is_ascii() { strokes.iter().any(is_reached) } else { strokes.iter().all(is_reached) };
        let Some(keysym) = keysym_of(symbol).filter(|_| is_there && strokes.windows(2).any(|pair| pair[0] != pair[1]))
        else {
            return Ok(false);
        };
        self.key(BY_KEYSYM | keysym, Motion::Down).and(self.key(BY_KEYSYM | keysym, Motion::Up)).map(|()| true)
    }
}
