//! Drives an injector where the rest of the engine cannot run: SendInput under Wine, and uinput in a bare virtual
//! machine.
//!
//! Each line on stdin is a step: `move X Y` on the last monitor, `button down`, `button up`, `scroll RIGHT DOWN`,
//! `key NAME`, `hold NAME`, `release`, `type TEXT` or `paste TEXT`.

use std::error::Error;

use framewire_capture::{
    Monitor,
    input::{Button, Injector, InputState},
};

type OpenResult = Result<(Box<dyn Injector>, Monitor), Box<dyn Error>>;

#[cfg(all(windows, feature = "windows"))]
fn open() -> OpenResult {
    use framewire_capture::{Change, Source, windows::Windows};

    let Some(Change::Monitors(mut monitors)) = Windows.observe()?.next()? else {
        return Err("no monitors are listed".into());
    };
    Ok((Windows.injector()?, monitors.pop().ok_or("there is no monitor")?))
}

/// Assumes a desktop of two monitors, the second at twice the scale.
#[cfg(all(target_os = "linux", feature = "wayland"))]
fn open() -> OpenResult {
    use framewire_capture::wayland::{Output, Uinput};

    let output =
        |name: &str, origin, extent, mode| Output { name: name.into(), origin, extent, mode, ..Output::default() };
    let outputs =
        [output("left", (-1024, 0), (1024, 1024), (1024, 1024)), output("right", (0, 512), (1024, 512), (2048, 1024))];
    let size = framewire_codec::Size::new(2048, 1024);
    Ok((
        Box::new(Uinput::open(move || outputs.to_vec())?),
        Monitor { name: "right".into(), x: 0, y: 0, size, scale: 200, primary: true },
    ))
}

#[cfg(not(any(all(windows, feature = "windows"), all(target_os = "linux", feature = "wayland"))))]
fn open() -> OpenResult {
    Err("build it with the feature `windows` or `wayland`, for that system".into())
}

fn main() -> Result<(), Box<dyn Error>> {
    let (injector, monitor) = open()?;
    let mut state = InputState::new(injector);
    for line in std::io::stdin().lines() {
        let line = line?;
        let (step, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let (first, second) = rest.split_once(' ').unwrap_or_default();
        match step {
            "move" => state.move_pointer(&monitor, first.parse()?, second.parse()?),
            "button" => state.button(Button::Left, rest == "down"),
            "scroll" => state.scroll(first.parse()?, second.parse()?),
            "key" => state.key(rest, "", true).and_then(|()| state.key(rest, "", false)),
            "hold" => state.key(rest, "", true),
            "release" => state.release_all(),
            "type" => rest.chars().try_for_each(|character| state.type_character(character)),
            "paste" => state.paste(&framewire_capture::input::ClipboardEntry::from_text(rest)).map(drop),
            _ => return Err(format!("there is no step {step:?}").into()),
        }?;
    }
    Ok(())
}
