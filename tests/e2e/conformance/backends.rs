//! The desktops that the suite runs on.

use base64::prelude::*;
use framewire_engine::{Picture, Rect, Size};
use framewire_rig::{Mutter, Share, WaylandWindow, XServer};

use crate::support::{Browser, SIZE, free_port, to_png};

/// A real desktop, captured by one backend. Monitors are indexed from the left.
pub(super) trait Backend {
    fn monitors(&self) -> Vec<(String, Rect)>;

    fn paint(&mut self, monitor: usize, screen: &Picture, damage: Rect);

    /// Returns `false` if the desktop has no pointer.
    fn move_pointer(&mut self, monitor: usize, x: u32, y: u32) -> bool;

    fn share(&mut self) -> Share;

    /// Stops the source of frames, calls `meanwhile`, and restarts the source.
    fn interrupt(&mut self, meanwhile: &mut dyn FnMut());
}

pub(super) struct X11 {
    server: Option<XServer>,
    /// Starts the server on the given display, or on any free display.
    start: fn(Option<&str>) -> XServer,
    monitors: Vec<(String, Rect)>,
}

impl X11 {
    const AREAS: [Rect; 2] = [SIZE.rect(), Rect::new(SIZE.width, 51, 803, 601)];

    fn with(start: fn(Option<&str>) -> XServer, names: [&str; 2]) -> Self {
        Self {
            server: Some(start(None)),
            start,
            monitors: names.map(String::from).into_iter().zip(Self::AREAS).collect(),
        }
    }

    pub(super) fn xvfb() -> Self {
        Self::with(|display| XServer::split(display, &Self::AREAS), ["part-1", "part-2"])
    }

    pub(super) fn dummy() -> Self {
        let start = |display: Option<&str>| {
            let server = XServer::dummy(display);
            for (area, output) in Self::AREAS.into_iter().zip(0..) {
                server.plug(output, area);
            }
            server
        };
        Self::with(start, ["DUMMY0", "DUMMY1"])
    }

    pub(super) fn server(&self) -> &XServer {
        self.server.as_ref().unwrap()
    }

    pub(super) fn rename(&mut self, name: impl Fn(usize) -> String) {
        for (number, monitor) in self.monitors.iter_mut().enumerate() {
            monitor.0 = name(number);
        }
    }
}

impl Backend for X11 {
    fn monitors(&self) -> Vec<(String, Rect)> {
        self.monitors.clone()
    }

    fn paint(&mut self, monitor: usize, screen: &Picture, damage: Rect) {
        self.server().paint(
            screen.view().crop(damage),
            Self::AREAS[monitor].x + damage.x,
            Self::AREAS[monitor].y + damage.y,
        );
    }

    fn move_pointer(&mut self, monitor: usize, x: u32, y: u32) -> bool {
        self.server().move_pointer((Self::AREAS[monitor].x + x - 1) as i16, (Self::AREAS[monitor].y + y) as i16);
        self.server().run("xdotool", &["mousemove_relative", "1", "0"]);
        true
    }

    fn share(&mut self) -> Share {
        Share::start(&self.server().display, &[])
    }

    fn interrupt(&mut self, meanwhile: &mut dyn FnMut()) {
        let display = self.server.take().unwrap().display;
        meanwhile();
        self.server = Some((self.start)(Some(&display)));
    }
}

pub(super) struct Wayland {
    windows: [Option<WaylandWindow>; 2],
    mutter: Mutter,
}

impl Wayland {
    const AREAS: [Rect; 2] = [SIZE.rect(), Rect::new(SIZE.width, 0, 803, 601)];

    pub(super) fn start() -> Self {
        Self { windows: [None, None], mutter: Mutter::start(&Self::AREAS.map(Rect::size)) }
    }
}

impl Backend for Wayland {
    fn monitors(&self) -> Vec<(String, Rect)> {
        ["Meta-0", "Meta-1"].map(String::from).into_iter().zip(Self::AREAS).collect()
    }

    fn paint(&mut self, monitor: usize, screen: &Picture, damage: Rect) {
        let open = || WaylandWindow::open(&self.mutter.home, monitor, screen.size());
        self.windows[monitor].get_or_insert_with(open).paint(screen.view(), damage);
    }

    fn move_pointer(&mut self, monitor: usize, x: u32, y: u32) -> bool {
        self.mutter.move_pointer(monitor, x, y);
        true
    }

    fn share(&mut self) -> Share {
        self.mutter.share(2)
    }

    fn interrupt(&mut self, meanwhile: &mut dyn FnMut()) {
        self.mutter.portals.remove(0);
        meanwhile();
        self.mutter.start_portal();
    }
}

/// An agent's browser, to which framewire attaches.
pub(super) struct Chromium {
    browser: Option<Browser>,
    port: u16,
}

impl Chromium {
    const SIZE: Size = Size::new(901, 601);

    pub(super) fn start() -> Self {
        let mut backend = Self { browser: None, port: free_port() };
        backend.open();
        backend
    }

    fn open(&mut self) {
        let Size { width, height } = Self::SIZE;
        let page = format!(
            "data:text/html,<body style='margin:0;overflow:hidden'><canvas id=easel width={width} height={height}>"
        );
        self.browser.insert(Browser::with_devtools(self.port)).open_sized(&page, Self::SIZE, 1.0);
    }
}

impl Backend for Chromium {
    fn monitors(&self) -> Vec<(String, Rect)> {
        vec![("tab".into(), Self::SIZE.rect())]
    }

    fn paint(&mut self, _: usize, screen: &Picture, damage: Rect) {
        let png = BASE64_STANDARD.encode(to_png(screen.view().crop(damage)));
        let Rect { x, y, .. } = damage;
        self.browser.as_ref().unwrap().first_tab().evaluate(&format!(
            "fetch('data:image/png;base64,{png}').then((answer) => answer.blob()).then(createImageBitmap)
               .then((image) => easel.getContext('2d').drawImage(image, {x}, {y}))"
        ));
    }

    fn move_pointer(&mut self, _: usize, _: u32, _: u32) -> bool {
        false
    }

    fn share(&mut self) -> Share {
        Share::start("", &["--source", "browser", "--devtools", &self.port.to_string()])
    }

    fn interrupt(&mut self, meanwhile: &mut dyn FnMut()) {
        self.browser = None;
        meanwhile();
        self.open();
    }
}
