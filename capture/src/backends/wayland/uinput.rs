//! Input through the kernel's uinput, for compositors whose portal takes none.

use std::io;

use evdev::{
    AbsInfo, AbsoluteAxisCode, AttributeSet, EventType, InputEvent, KeyCode, RelativeAxisCode, UinputAbsSetup,
    uinput::VirtualDevice,
};

use super::keyboard::Keyboard;
use crate::{
    Error, Monitor,
    input::{Button, Injector, KeyAction, KeyStroke, KeySymbol, Wheel},
    support::wayland::{BUTTONS, KEY_PAUSE, Output, XKB_OFFSET, layout_position},
};

/// The tablet's resolution on each axis, across the bounding box of all monitors.
const TABLET_RESOLUTION: i32 = 1 << 20;
const AXES: [AbsoluteAxisCode; 2] = [AbsoluteAxisCode::ABS_X, AbsoluteAxisCode::ABS_Y];
const WHEELS: [RelativeAxisCode; 2] = [RelativeAxisCode::REL_HWHEEL, RelativeAxisCode::REL_WHEEL];

/// A virtual keyboard and tablet. The kernel releases their keys and removes them however this process ends.
pub struct Uinput {
    keys: VirtualDevice,
    pointer: VirtualDevice,
    keyboard: Keyboard,
    wheel: Wheel,
    outputs: Box<dyn Fn() -> Vec<Output>>,
    /// Alternates between 0 and 1. The kernel drops a repeated position, although another mouse may have moved since.
    jitter: i32,
    /// The last move succeeded. Otherwise the pointer may be on a monitor that is not shared.
    is_pointer_placed: bool,
}

fn failed(error: io::Error) -> Error {
    let hint =
        "Load it with `modprobe uinput`, and let this user write to it, as by a udev rule with TAG+=\"uaccess\".";
    Error::new(format!("This desktop's portal takes no input, and /dev/uinput cannot be used: {error}."), hint)
}

fn create_devices() -> io::Result<[VirtualDevice; 2]> {
    let keys: AttributeSet<_> = (1..=u16::from(u8::MAX) - XKB_OFFSET as u16).map(KeyCode::new).collect();
    let buttons: AttributeSet<_> = BUTTONS.into_iter().map(KeyCode::new).collect();
    let mut pointer = VirtualDevice::builder()?.name("framewire pointer").with_keys(&buttons)?;
    for axis in AXES {
        pointer = pointer
            .with_absolute_axis(&UinputAbsSetup::new(axis, AbsInfo::new(0, 0, TABLET_RESOLUTION - 1, 0, 0, 0)))?;
    }
    let pointer = pointer.with_relative_axes(&WHEELS.into_iter().collect::<AttributeSet<_>>())?.build()?;
    Ok([VirtualDevice::builder()?.name("framewire keyboard").with_keys(&keys)?.build()?, pointer])
}

impl Uinput {
    /// `outputs` lists all the compositor's monitors, shared or not.
    pub fn open(outputs: impl Fn() -> Vec<Output> + 'static) -> Result<Self, Error> {
        let [keys, pointer] = create_devices().map_err(failed)?;
        Ok(Self {
            keys,
            pointer,
            keyboard: Keyboard::new(),
            wheel: Wheel::default(),
            outputs: Box::new(outputs),
            jitter: 0,
            is_pointer_placed: false,
        })
    }

    fn check_pointer_placed(&self) -> Result<(), Error> {
        if self.is_pointer_placed {
            return Ok(());
        }
        Err(Error::new("The pointer may be on a monitor that is not shared.", "Move it onto a shared monitor first."))
    }
}

impl Injector for Uinput {
    fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        self.is_pointer_placed = false;
        self.jitter ^= 1;
        let position = layout_position(&(self.outputs)(), monitor, x, y)?
            .map(|fraction| (fraction * f64::from(TABLET_RESOLUTION)) as i32 + self.jitter);
        self.pointer
            .emit(&[0, 1].map(|axis| InputEvent::new(EventType::ABSOLUTE.0, AXES[axis].0, position[axis])))
            .map_err(failed)?;
        self.is_pointer_placed = true;
        Ok(())
    }

    fn button(&mut self, button: Button, is_down: bool, _: u32) -> Result<(), Error> {
        if is_down {
            self.check_pointer_placed()?;
        }
        self.pointer
            .emit(&[InputEvent::new(EventType::KEY.0, BUTTONS[button as usize], is_down.into())])
            .map_err(failed)
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        self.check_pointer_placed()?;
        let [right, down] = self.wheel.notches(right, down);
        let turn = |axis: usize, notches| InputEvent::new(EventType::RELATIVE.0, WHEELS[axis].0, notches);
        self.pointer.emit(&[turn(0, right), turn(1, -down)]).map_err(failed)
    }

    /// The first layout is taken to be the active one.
    fn locate(&mut self, symbol: KeySymbol) -> Result<Option<KeyStroke>, Error> {
        Ok(self.keyboard.locate(symbol).first().copied().flatten())
    }

    fn repeat_delay(&mut self) -> Result<Option<std::time::Duration>, Error> {
        Ok(Some(self.keyboard.repeat_delay()))
    }

    fn key(&mut self, key: u32, motion: KeyAction) -> Result<(), Error> {
        if motion != KeyAction::Repeat {
            let event =
                InputEvent::new(EventType::KEY.0, (key - XKB_OFFSET) as u16, (motion == KeyAction::Down).into());
            self.keys.emit(&[event]).map_err(failed)?;
        }
        if motion == KeyAction::Up {
            std::thread::sleep(KEY_PAUSE);
        }
        Ok(())
    }
}
