//! What a node shares.

use std::{fmt, sync::Arc};

use framewire_capture::{self as capture, Change};

use crate::{Monitor, Problem, code};

/// A desktop to share.
#[derive(Clone)]
pub struct Source {
    pub(crate) backend: Arc<dyn capture::Source>,
    environment: Vec<(&'static str, String)>,
    shortcomings: Vec<String>,
}

fn unavailable(error: capture::Error) -> Problem {
    Problem::new(code::SOURCE_UNAVAILABLE, error.message, error.hint)
}

#[cfg(all(target_os = "linux", feature = "x11"))]
impl Source {
    /// An X11 display, such as `:0`.
    pub fn x11(display: &str) -> Result<Self, Problem> {
        let x11 = capture::x11::X11::new(display).map_err(unavailable)?;
        let missing = x11.missing_extensions().map_err(unavailable)?;
        let shortcomings = missing.iter().map(|name| format!("The X server lacks the {name} extension.")).collect();
        Ok(Self { backend: Arc::new(x11), environment: Vec::new(), shortcomings })
    }

    /// A new desktop with a window manager and a terminal, which stops when the last clone of this is dropped.
    pub fn virtual_desktop(size: crate::Size) -> Result<Self, Problem> {
        let desktop = capture::x11::VirtualDesktop::start(size).map_err(unavailable)?;
        Ok(Self { environment: desktop.environment().into(), backend: Arc::new(desktop), shortcomings: Vec::new() })
    }
}

impl Source {
    /// What it is, for people: "X11 display :0".
    pub fn description(&self) -> String {
        self.backend.description()
    }

    /// The variables that a program needs to open a window on a virtual desktop. Empty for other sources.
    pub fn environment(&self) -> &[(&'static str, String)] {
        &self.environment
    }

    /// A sentence for each thing that makes capturing it slower or less complete than it could be.
    pub fn shortcomings(&self) -> &[String] {
        &self.shortcomings
    }

    /// Its monitors at this moment.
    pub fn monitors(&self) -> Result<Vec<Monitor>, Problem> {
        let mut observer = self.backend.observe().map_err(unavailable)?;
        loop {
            if let Some(Change::Monitors(monitors)) = observer.next().map_err(unavailable)? {
                return Ok(monitors.iter().zip(0..).map(|(monitor, id)| listed(id, monitor)).collect());
            }
        }
    }
}

pub(crate) fn listed(id: u32, monitor: &capture::Monitor) -> Monitor {
    let capture::Monitor { ref name, x, y, size, scale, primary } = *monitor;
    Monitor { id, name: name.clone(), x, y, width: size.width, height: size.height, scale, primary }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.description()).finish()
    }
}
