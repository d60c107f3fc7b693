//! From `--source` and the environment to a desktop.

use clap::ValueEnum;
use framewire_engine::{Problem, Source, code};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Kind {
    /// The display in the environment, or a virtual desktop if there is none
    Auto,
    /// The X11 display that DISPLAY names
    X11,
    /// A new desktop with a window manager and a terminal, stopped on exit
    Virtual,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

impl Kind {
    pub(crate) fn is_virtual(self) -> bool {
        self == Self::Virtual
            || self == Self::Auto && variable("DISPLAY").or_else(|| variable("WAYLAND_DISPLAY")).is_none()
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn open(self) -> Result<Source, Problem> {
        if self.is_virtual() {
            return Source::virtual_desktop(framewire_engine::Size::new(1920, 1080));
        }
        let display = variable("DISPLAY").ok_or_else(|| {
            let hint = "Run framewire in an X11 session, or share a desktop of its own with `--source virtual`.";
            Problem::new(code::SOURCE_UNAVAILABLE, "There is no X11 display: DISPLAY is not set.", hint)
        })?;
        Source::x11(display.trim())
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn open(self) -> Result<Source, Problem> {
        Err(Problem::new(
            code::SOURCE_UNAVAILABLE,
            "framewire captures X11 on Linux only.",
            "Here it can watch and relay.",
        ))
    }
}
