//! The desktops that the suite runs on.

use base64::prelude::*;
use framewire_engine::{Picture, Rect, Size};
use framewire_rig::{ImageCopyCompositor, Mutter, Process, SessionDir, Share, Sway, WaylandWindow, XServer, binary};

use crate::support::{Browser, SIZE, free_port, to_png};

/// A real desktop, captured by one backend. Monitors are indexed from the left.
pub(super) trait Backend {
    fn monitors(&self) -> Vec<(String, Rect)>;

    fn paint(&mut self, monitor: usize, screen: &Picture, damage: Rect);

    /// Returns `false` if the backend reports no pointer.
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

/// sway with an ordinary monitor, a rotated one, and a fractionally scaled one.
pub(super) struct Wlroots {
    windows: [Option<WaylandWindow>; 3],
    sway: Sway,
}

impl Wlroots {
    const AREAS: [Rect; 3] =
        [SIZE.rect(), Rect::new(SIZE.width, 0, 601, 803), Rect::new(SIZE.width + 601, 0, 900, 600)];
    const POINTS: [Size; 3] = [SIZE, Size::new(601, 803), Size::new(600, 400)];

    pub(super) fn start() -> Self {
        let sway = Sway::start(&[
            (SIZE, "position 0 0"),
            (Size::new(803, 601), &format!("position {} 0 transform 90", Self::AREAS[1].x)),
            (Size::new(900, 600), &format!("position {} 0 scale 1.5", Self::AREAS[2].x)),
        ]);
        Self { windows: Default::default(), sway }
    }
}

impl Backend for Wlroots {
    fn monitors(&self) -> Vec<(String, Rect)> {
        (1..).map(|number| format!("HEADLESS-{number}")).zip(Self::AREAS).collect()
    }

    fn paint(&mut self, monitor: usize, screen: &Picture, damage: Rect) {
        let open = || WaylandWindow::open_scaled(&self.sway.home, monitor, screen.size(), Self::POINTS[monitor]);
        self.windows[monitor].get_or_insert_with(open).paint(screen.view(), damage);
    }

    fn move_pointer(&mut self, _: usize, _: u32, _: u32) -> bool {
        false
    }

    fn share(&mut self) -> Share {
        self.sway.share(&[])
    }

    fn interrupt(&mut self, meanwhile: &mut dyn FnMut()) {
        self.windows = Default::default();
        self.sway.compositor = None;
        meanwhile();
        self.sway.start_compositor();
    }
}

pub(super) struct ImageCopy {
    compositor: Option<ImageCopyCompositor>,
    session: (SessionDir, Process),
}

impl ImageCopy {
    const AREAS: [Rect; 2] = [SIZE.rect(), Rect::new(SIZE.width, 0, 601, 803)];

    pub(super) fn start() -> Self {
        let session = SessionDir::start();
        Self { compositor: Some(ImageCopyCompositor::start(&session.0, &Self::AREAS)), session }
    }
}

impl Backend for ImageCopy {
    fn monitors(&self) -> Vec<(String, Rect)> {
        (1..).map(|number| format!("EXT-{number}")).zip(Self::AREAS).collect()
    }

    fn paint(&mut self, monitor: usize, screen: &Picture, damage: Rect) {
        self.compositor.as_ref().unwrap().paint(monitor, screen.view(), damage);
    }

    fn move_pointer(&mut self, _: usize, _: u32, _: u32) -> bool {
        false
    }

    fn share(&mut self) -> Share {
        Share::with(self.session.0.command(binary("framewire")), tempfile::tempdir().unwrap(), "", &[])
    }

    fn interrupt(&mut self, meanwhile: &mut dyn FnMut()) {
        self.compositor = None;
        meanwhile();
        self.compositor = Some(ImageCopyCompositor::start(&self.session.0, &Self::AREAS));
    }
}

/// An X server behind TigerVNC, or behind x11vnc.
pub(super) struct Vnc {
    x11vnc: Option<Process>,
    server: Option<XServer>,
    port: u16,
}

impl Vnc {
    pub(super) fn tigervnc() -> Self {
        let port = free_port();
        Self { x11vnc: None, server: Some(XServer::tigervnc(SIZE, port, &["-SecurityTypes", "None"])), port }
    }

    pub(super) fn x11vnc() -> Self {
        let port = free_port();
        let server = XServer::start(SIZE);
        Self { x11vnc: Some(server.x11vnc(port, &[])), server: Some(server), port }
    }

    fn server(&self) -> &XServer {
        self.server.as_ref().unwrap()
    }
}

impl Backend for Vnc {
    fn monitors(&self) -> Vec<(String, Rect)> {
        vec![("vnc".into(), SIZE.rect())]
    }

    fn paint(&mut self, _: usize, screen: &Picture, damage: Rect) {
        self.server().paint(screen.view().crop(damage), damage.x, damage.y);
    }

    /// TigerVNC does not report where the pointer is.
    fn move_pointer(&mut self, _: usize, x: u32, y: u32) -> bool {
        self.server().move_pointer(x as i16, y as i16);
        self.x11vnc.is_some()
    }

    fn share(&mut self) -> Share {
        Share::start("", &["--source", "vnc", "--vnc", &format!("127.0.0.1:{}", self.port)])
    }

    fn interrupt(&mut self, meanwhile: &mut dyn FnMut()) {
        if self.x11vnc.take().is_some() {
            meanwhile();
            self.x11vnc = Some(self.server().x11vnc(self.port, &[]));
        } else {
            self.server = None;
            meanwhile();
            self.server = Some(XServer::tigervnc(SIZE, self.port, &["-SecurityTypes", "None"]));
        }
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
