//! Input through the kernel's uinput, for compositors whose portal takes none.

use std::io;

use evdev::{
    AbsInfo, AbsoluteAxisCode, AttributeSet, EventType, InputEvent, KeyCode, RelativeAxisCode, UinputAbsSetup,
    uinput::VirtualDevice,
};

use super::{
    BUTTONS, KEY_PAUSE, Output,
    keyboard::{Keyboard, XKB_OFFSET},
};
use crate::{
    Error, Monitor,
    input::{Button, Injector, KeyAction, KeyStroke, KeySymbol, Wheel},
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
        })
    }
}

impl Injector for Uinput {
    fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        let outputs = (self.outputs)();
        let target =
            outputs.iter().find(|output| outputs.len() == 1 || output.name == monitor.name).ok_or_else(|| {
                Error::new(
                    format!("The compositor does not say where {} is.", monitor.name),
                    "Share all its monitors, or have only one.",
                )
            })?;
        self.jitter ^= 1;
        let along = |span: fn(&Output) -> (i32, i32), pixel: u32, pixels: u32| {
            let edges =
                |output: &Output| (f64::from(span(output).0), f64::from(span(output).0) + f64::from(span(output).1));
            let (first, last) =
                outputs.iter().map(edges).fold(edges(target), |all, each| (all.0.min(each.0), all.1.max(each.1)));
            let point = edges(target).0 + (f64::from(pixel) + 0.25) * f64::from(span(target).1) / f64::from(pixels);
            ((point - first) / (last - first) * f64::from(TABLET_RESOLUTION)) as i32 + self.jitter
        };
        let position = [
            along(|output| (output.origin.0, output.extent.0), x, monitor.size.width),
            along(|output| (output.origin.1, output.extent.1), y, monitor.size.height),
        ];
        self.pointer
            .emit(&[0, 1].map(|axis| InputEvent::new(EventType::ABSOLUTE.0, AXES[axis].0, position[axis])))
            .map_err(failed)
    }

    fn button(&mut self, button: Button, is_down: bool, _: u32) -> Result<(), Error> {
        self.pointer
            .emit(&[InputEvent::new(EventType::KEY.0, BUTTONS[button as usize], is_down.into())])
            .map_err(failed)
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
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
