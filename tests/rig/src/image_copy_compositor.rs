//! A stand-in for a compositor with ext-image-copy-capture, which Debian 12's sway lacks. It has monitors and no windows.
//!
//! It does the least that the protocol allows: it writes only the damaged pixels, and waits for damage after a session's
//! first frame.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use framewire_codec::{Picture, Rect, Size, View};
use wayland_protocols::{
    ext::{
        image_capture_source::v1::server::{
            ext_image_capture_source_v1::ExtImageCaptureSourceV1 as CaptureSource,
            ext_output_image_capture_source_manager_v1::{
                self as sources, ExtOutputImageCaptureSourceManagerV1 as Sources,
            },
        },
        image_copy_capture::v1::server::{
            ext_image_copy_capture_frame_v1::{self as frame, ExtImageCopyCaptureFrameV1 as Frame},
            ext_image_copy_capture_manager_v1::{self as manager, ExtImageCopyCaptureManagerV1 as Manager},
            ext_image_copy_capture_session_v1::{self as session, ExtImageCopyCaptureSessionV1 as Session},
        },
    },
    xdg::xdg_output::zv1::server::{
        zxdg_output_manager_v1::{self as xdg_outputs, ZxdgOutputManagerV1 as XdgOutputs},
        zxdg_output_v1::ZxdgOutputV1,
    },
};
use wayland_server::{
    Client, DataInit, Dispatch, Display, DisplayHandle, GlobalDispatch, ListeningSocket, New, Resource,
    backend::GlobalId,
    protocol::{
        wl_buffer::WlBuffer,
        wl_output::{Mode, Subpixel, Transform, WlOutput},
        wl_shm::{self, Format, WlShm},
        wl_shm_pool::{self, WlShmPool},
    },
};

use crate::SessionDir;

/// The first monitor is ordinary. The others are rotated, and have ten bits a channel.
struct Monitor {
    area: Rect,
    is_rotated: bool,
    screen: Picture,
}

impl Monitor {
    fn buffer_size(&self) -> Size {
        if self.is_rotated { Size::new(self.area.height, self.area.width) } else { self.area.size() }
    }

    fn transform(&self) -> Transform {
        if self.is_rotated { Transform::_90 } else { Transform::Normal }
    }

    fn format(&self) -> Format {
        if self.is_rotated { Format::Xbgr2101010 } else { Format::Xrgb8888 }
    }

    fn to_buffer(&self, rect: Rect) -> Rect {
        if self.is_rotated { Rect::new(rect.y, self.area.width - rect.right(), rect.height, rect.width) } else { rect }
    }

    fn buffer_pixel(&self, x: u32, y: u32) -> u32 {
        if !self.is_rotated {
            return self.screen.view().row(y)[x as usize];
        }
        let [blue, green, red, _] = self.screen.view().row(x)[(self.area.width - 1 - y) as usize].to_le_bytes();
        u32::from(blue) << 22 | u32::from(green) << 12 | u32::from(red) << 2
    }
}

struct ShmBuffer {
    file: Arc<File>,
    stride: u64,
    shape: (Size, Format),
}

#[derive(Default)]
struct SessionState {
    monitor: usize,
    /// In the buffer's coordinates, as is `stale`.
    damage: Vec<Rect>,
    frame: Option<Frame>,
    buffer: Option<WlBuffer>,
    stale: Vec<Rect>,
    is_capturing: bool,
}

struct State {
    monitors: Vec<Monitor>,
    sessions: Vec<SessionState>,
}

impl State {
    fn copy_frames(&mut self) {
        for session in self.sessions.iter_mut().filter(|session| session.is_capturing && !session.damage.is_empty()) {
            let monitor = &self.monitors[session.monitor];
            let frame = session.frame.as_ref().unwrap();
            let buffer = session.buffer.take().unwrap();
            let ShmBuffer { file, stride, shape } = buffer.data().unwrap();
            assert_eq!(*shape, (monitor.buffer_size(), monitor.format()));
            for rect in session.stale.drain(..).chain(session.damage.iter().copied()) {
                for y in rect.rows() {
                    let row: Vec<_> = (rect.x..rect.right()).map(|x| monitor.buffer_pixel(x, y)).collect();
                    let offset = u64::from(y) * stride + 4 * u64::from(rect.x);
                    file.write_all_at(framewire_sys::as_bytes(&row), offset).unwrap();
                }
            }
            frame.transform(monitor.transform());
            for rect in session.damage.drain(..) {
                frame.damage(rect.x as i32, rect.y as i32, rect.width as i32, rect.height as i32);
            }
            frame.presentation_time(0, 0, 0);
            frame.ready();
            session.is_capturing = false;
        }
    }
}

/// The monitors are `EXT-1`, `EXT-2` and so on. Dropping this disconnects every client.
pub struct ImageCopyCompositor {
    state: Arc<Mutex<State>>,
    handle: DisplayHandle,
    outputs: Vec<GlobalId>,
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl ImageCopyCompositor {
    pub fn start(home: &SessionDir, areas: &[Rect]) -> Self {
        let monitor =
            |(index, &area): (usize, &Rect)| Monitor { area, is_rotated: index > 0, screen: Picture::new(area.size()) };
        let monitors = areas.iter().enumerate().map(monitor).collect();
        let state = Arc::new(Mutex::new(State { monitors, sessions: Vec::new() }));
        let mut display = Display::<State>::new().unwrap();
        let mut handle = display.handle();
        handle.create_global::<State, WlShm, ()>(1, ());
        handle.create_global::<State, XdgOutputs, ()>(3, ());
        handle.create_global::<State, Sources, ()>(1, ());
        handle.create_global::<State, Manager, ()>(1, ());
        let outputs = (0..areas.len()).map(|index| handle.create_global::<State, WlOutput, usize>(2, index)).collect();
        let own_handle = handle.clone();
        let socket = ListeningSocket::bind_absolute(home.path("wayland-0")).unwrap();
        let is_stopped = Arc::new(AtomicBool::new(false));
        let (thread_state, stop) = (state.clone(), is_stopped.clone());
        let thread = thread::spawn(move || {
            while !stop.load(Relaxed) {
                if let Some(stream) = socket.accept().unwrap() {
                    handle.insert_client(stream, Arc::new(())).unwrap();
                }
                {
                    let state = &mut *thread_state.lock().unwrap();
                    display.dispatch_clients(state).unwrap();
                    state.copy_frames();
                }
                display.flush_clients().unwrap();
                thread::sleep(Duration::from_millis(2));
            }
        });
        Self { state, handle: own_handle, outputs, is_stopped, thread: Some(thread) }
    }

    pub fn unplug_last(&self) {
        self.handle.disable_global::<State>(self.outputs.last().unwrap().clone());
    }

    /// Takes all of `screen`, so a change outside `damage` goes unreported.
    pub fn paint(&self, index: usize, screen: View<'_>, damage: Rect) {
        let State { monitors, sessions } = &mut *self.state.lock().unwrap();
        monitors[index].screen.paste(screen, 0, 0);
        for session in sessions.iter_mut().filter(|session| session.monitor == index) {
            session.damage.push(monitors[index].to_buffer(damage));
        }
    }
}

impl Drop for ImageCopyCompositor {
    fn drop(&mut self) {
        self.is_stopped.store(true, Relaxed);
        let ended = self.thread.take().unwrap().join();
        assert!(ended.is_ok() || thread::panicking(), "a client broke the protocol");
    }
}

/// Implements `GlobalDispatch` for a global that sends nothing when it is bound.
macro_rules! silent_globals {
    ($($global:ty),*) => {$(
        impl GlobalDispatch<$global, ()> for State {
            fn bind(_: &mut Self, _: &DisplayHandle, _: &Client, new: New<$global>, _: &(), init: &mut DataInit<'_, Self>) {
                init.init(new, ());
            }
        }
    )*};
}

/// Implements `Dispatch` for an object type.
macro_rules! on_request {
    ($object:ty, $kind:ty) => {
        on_request!($object, $kind, |_, _, _, _| ());
    };
    ($object:ty, $kind:ty, |$state:pat_param, $request:pat_param, $data:pat_param, $init:pat_param| $body:expr) => {
        impl Dispatch<$object, $kind> for State {
            fn request(
                $state: &mut Self,
                _: &Client,
                _: &$object,
                $request: <$object as Resource>::Request,
                $data: &$kind,
                _: &DisplayHandle,
                $init: &mut DataInit<'_, Self>,
            ) {
                $body
            }
        }
    };
}

silent_globals!(WlShm, XdgOutputs, Sources, Manager);

impl GlobalDispatch<WlOutput, usize> for State {
    fn bind(
        state: &mut Self,
        _: &DisplayHandle,
        _: &Client,
        new: New<WlOutput>,
        &index: &usize,
        init: &mut DataInit<'_, Self>,
    ) {
        let monitor = &state.monitors[index];
        let output = init.init(new, index);
        output.geometry(0, 0, 0, 0, Subpixel::Unknown, String::new(), String::new(), monitor.transform());
        output.mode(Mode::Current, monitor.buffer_size().width as i32, monitor.buffer_size().height as i32, 60_000);
    }
}

on_request!(WlOutput, usize);
on_request!(ZxdgOutputV1, ());
on_request!(WlBuffer, ShmBuffer);
on_request!(CaptureSource, usize);

on_request!(XdgOutputs, (), |state, request, _, init| {
    if let xdg_outputs::Request::GetXdgOutput { id, output } = request {
        let index: usize = *output.data().unwrap();
        let Rect { x, y, width, height } = state.monitors[index].area;
        let output = init.init(id, ());
        output.name(format!("EXT-{}", index + 1));
        output.logical_position(x as i32, y as i32);
        output.logical_size(width as i32, height as i32);
    }
});

on_request!(WlShm, (), |_, request, _, init| {
    if let wl_shm::Request::CreatePool { id, fd, .. } = request {
        init.init(id, Arc::new(File::from(fd)));
    }
});

on_request!(WlShmPool, Arc<File>, |_, request, file, init| {
    if let wl_shm_pool::Request::CreateBuffer { id, offset: 0, width, height, stride, format } = request {
        let shape = (Size::new(width as u32, height as u32), format.into_result().unwrap());
        init.init(id, ShmBuffer { file: file.clone(), stride: stride as u64, shape });
    }
});

on_request!(Sources, (), |_, request, _, init| {
    if let sources::Request::CreateSource { source, output } = request {
        init.init(source, *output.data::<usize>().unwrap());
    }
});

on_request!(Manager, (), |state, request, _, init| {
    if let manager::Request::CreateSession { session, source, .. } = request {
        let index: usize = *source.data().unwrap();
        let size = state.monitors[index].buffer_size();
        let session = init.init(session, state.sessions.len());
        state.sessions.push(SessionState { monitor: index, damage: vec![size.rect()], ..SessionState::default() });
        session.shm_format(Format::Nv12);
        session.shm_format(state.monitors[index].format());
        session.buffer_size(size.width, size.height);
        session.done();
    }
});

on_request!(Session, usize, |state, request, &index, init| {
    if let session::Request::CreateFrame { frame } = request {
        assert!(state.sessions[index].frame.replace(init.init(frame, index)).is_none(), "duplicate_frame");
    }
});

on_request!(Frame, usize, |state, request, &index, _| {
    let session = &mut state.sessions[index];
    match request {
        frame::Request::AttachBuffer { buffer } => session.buffer = Some(buffer),
        frame::Request::DamageBuffer { x, y, width, height } => {
            session.stale.push(Rect::new(x as u32, y as u32, width as u32, height as u32));
        }
        frame::Request::Capture => session.is_capturing = true,
        _ => {
            session.frame = None;
            session.is_capturing = false;
        }
    }
});
