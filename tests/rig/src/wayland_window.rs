//! A Wayland window that fills a monitor with given pixels.

use std::{
    fs::File,
    os::{
        fd::AsFd,
        unix::{fs::FileExt, net::UnixStream},
    },
};

use framewire_codec::{Rect, Size, View};
use wayland_client::{
    Connection, Dispatch, EventQueue, QueueHandle, delegate_noop,
    globals::{GlobalListContents, registry_queue_init},
    protocol::{
        wl_buffer::WlBuffer,
        wl_compositor::WlCompositor,
        wl_output::{self, WlOutput},
        wl_registry::{self, WlRegistry},
        wl_shm::{Format, WlShm},
        wl_shm_pool::WlShmPool,
        wl_surface::WlSurface,
    },
};
use wayland_protocols::{
    wp::viewporter::client::{wp_viewport::WpViewport, wp_viewporter::WpViewporter},
    xdg::shell::client::{
        xdg_surface::{self, XdgSurface},
        xdg_toplevel::XdgToplevel,
        xdg_wm_base::{self, XdgWmBase},
    },
};

use crate::SessionDir;

/// The outputs that have announced their geometry, each with its x position.
#[derive(Default)]
struct Outputs(Vec<(i32, WlOutput)>);

pub struct WaylandWindow {
    queue: EventQueue<Outputs>,
    surface: WlSurface,
    buffer: WlBuffer,
    file: File,
    size: Size,
}

impl WaylandWindow {
    /// `monitor` is an index, counted from the left.
    pub fn open(home: &SessionDir, monitor: usize, size: Size) -> Self {
        Self::open_scaled(home, monitor, size, size)
    }

    /// For a monitor of `size` pixels that measures `points` in the compositor's layout.
    pub fn open_scaled(home: &SessionDir, monitor: usize, size: Size, points: Size) -> Self {
        let connection = Connection::from_socket(UnixStream::connect(home.path("wayland-0")).unwrap()).unwrap();
        let (globals, mut queue) = registry_queue_init::<Outputs>(&connection).unwrap();
        let mut outputs = Outputs::default();
        let handle = queue.handle();
        for global in globals.contents().clone_list().iter().filter(|global| global.interface == "wl_output") {
            globals.registry().bind::<WlOutput, _, _>(global.name, 1, &handle, ());
        }
        queue.roundtrip(&mut outputs).unwrap();
        outputs.0.sort_by_key(|&(x, _)| x);

        let surface = globals.bind::<WlCompositor, _, _>(&handle, 4..=4, ()).unwrap().create_surface(&handle, ());
        if points != size {
            let viewporter: WpViewporter = globals.bind(&handle, 1..=1, ()).unwrap();
            viewporter.get_viewport(&surface, &handle, ()).set_destination(points.width as i32, points.height as i32);
        }
        let window =
            globals.bind::<XdgWmBase, _, _>(&handle, 1..=1, ()).unwrap().get_xdg_surface(&surface, &handle, ());
        window.get_toplevel(&handle, ()).set_fullscreen(Some(&outputs.0[monitor].1));
        surface.commit();
        for _ in 0..2 {
            queue.roundtrip(&mut outputs).unwrap();
        }

        let file = tempfile::tempfile().unwrap();
        let width = size.width as i32;
        let height = size.height as i32;
        file.set_len(4 * size.area() as u64).unwrap();
        let pool = globals.bind::<WlShm, _, _>(&handle, 1..=1, ()).unwrap().create_pool(
            file.as_fd(),
            4 * width * height,
            &handle,
            (),
        );
        let buffer = pool.create_buffer(0, width, height, 4 * width, Format::Xrgb8888, &handle, ());
        Self { queue, surface, buffer, file, size }
    }

    /// Shows `damage` of `screen`. Mutter copies a buffer as it is committed, so one is enough.
    pub fn paint(&mut self, screen: View<'_>, damage: Rect) {
        let rows = damage.y as usize * self.size.width as usize..damage.bottom() as usize * self.size.width as usize;
        self.file.write_all_at(framewire_sys::as_bytes(&screen.raw().0[rows.clone()]), 4 * rows.start as u64).unwrap();
        self.surface.attach(Some(&self.buffer), 0, 0);
        self.surface.damage_buffer(damage.x as i32, damage.y as i32, damage.width as i32, damage.height as i32);
        self.surface.commit();
        self.queue.roundtrip(&mut Outputs::default()).unwrap();
    }
}

/// Implements `Dispatch` for an object type, handling one kind of event.
macro_rules! handle_event {
    ($object:ty, $data:ty, $kind:ty, |$outputs:pat_param, $proxy:pat_param, $event:pat_param| $body:expr) => {
        impl Dispatch<$object, $data> for Outputs {
            fn event(
                $outputs: &mut Self,
                $proxy: &$object,
                event: $kind,
                _: &$data,
                _: &Connection,
                _: &QueueHandle<Self>,
            ) {
                if let $event = event {
                    $body
                }
            }
        }
    };
}

handle_event!(WlOutput, (), wl_output::Event, |outputs, output, wl_output::Event::Geometry { x, .. }| outputs
    .0
    .push((x, output.clone())));
handle_event!(XdgSurface, (), xdg_surface::Event, |_, window, xdg_surface::Event::Configure { serial }| window
    .ack_configure(serial));
handle_event!(XdgWmBase, (), xdg_wm_base::Event, |_, base, xdg_wm_base::Event::Ping { serial }| base.pong(serial));
handle_event!(WlRegistry, GlobalListContents, wl_registry::Event, |_, _, wl_registry::Event::Global { .. }| ());
delegate_noop!(Outputs: ignore WlBuffer);
delegate_noop!(Outputs: ignore WlCompositor);
delegate_noop!(Outputs: ignore WlShm);
delegate_noop!(Outputs: ignore WlShmPool);
delegate_noop!(Outputs: ignore WlSurface);
delegate_noop!(Outputs: ignore WpViewport);
delegate_noop!(Outputs: ignore WpViewporter);
delegate_noop!(Outputs: ignore XdgToplevel);
