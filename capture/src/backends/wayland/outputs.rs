//! Lists the compositor's monitors. The portal gives a stream's position, but neither its name nor why it closed.

use std::{io, os::fd::AsFd, time::Duration};

use tokio::net::UnixStream;
use wayland_client::{
    Connection, Dispatch, QueueHandle, delegate_noop,
    globals::registry_queue_init,
    protocol::wl_output::{self, WlOutput},
};
use wayland_protocols::xdg::xdg_output::zv1::client::{
    zxdg_output_manager_v1::ZxdgOutputManagerV1,
    zxdg_output_v1::{self, ZxdgOutputV1},
};

/// One change arrives as several events, within this time.
const SETTLE_DELAY: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Output {
    pub name: String,
    /// The position in points. `extent` is the size in points.
    pub origin: (i32, i32),
    pub extent: (i32, i32),
    /// The size in pixels.
    pub mode: (i32, i32),
}

struct Outputs(Vec<Output>);

/// The monitors at one moment.
pub(super) struct Listing {
    pub(super) outputs: Vec<Output>,
    connection: Connection,
}

impl Listing {
    fn socket(&self) -> io::Result<UnixStream> {
        let socket = std::os::unix::net::UnixStream::from(self.connection.as_fd().try_clone_to_owned()?);
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket)
    }

    /// Waits until the monitors differ from this listing, or the compositor has gone.
    pub(super) async fn changed(&mut self) {
        // The compositor says nothing more on this connection unless a monitor or another global changes.
        loop {
            let Ok(socket) = self.socket() else { return std::future::pending().await };
            _ = socket.readable().await;
            tokio::time::sleep(SETTLE_DELAY).await;
            match list() {
                Some(current) if current.outputs == self.outputs => *self = current,
                _ => return,
            }
        }
    }
}

/// `None` if the compositor cannot be asked.
pub(super) fn list() -> Option<Listing> {
    let connection = Connection::connect_to_env().ok()?;
    let (globals, mut queue) = registry_queue_init::<Outputs>(&connection).ok()?;
    let handle = queue.handle();
    let mut outputs = Outputs(Vec::new());
    let manager: ZxdgOutputManagerV1 = globals.bind(&handle, 2..=3, ()).ok()?;
    for global in globals.contents().clone_list().iter().filter(|global| global.interface == "wl_output") {
        let output: WlOutput = globals.registry().bind(global.name, 1, &handle, outputs.0.len());
        manager.get_xdg_output(&output, &handle, outputs.0.len());
        outputs.0.push(Output::default());
    }
    queue.roundtrip(&mut outputs).ok()?;
    outputs.0.sort();
    Some(Listing { outputs: outputs.0, connection })
}

impl Dispatch<WlOutput, usize> for Outputs {
    fn event(
        outputs: &mut Self,
        _: &WlOutput,
        event: wl_output::Event,
        &index: &usize,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let wl_output::Event::Mode { flags, width, height, .. } = event
            && flags.into_result().is_ok_and(|flags| flags.contains(wl_output::Mode::Current))
        {
            outputs.0[index].mode = (width, height);
        }
    }
}

impl Dispatch<ZxdgOutputV1, usize> for Outputs {
    fn event(
        outputs: &mut Self,
        _: &ZxdgOutputV1,
        event: zxdg_output_v1::Event,
        &index: &usize,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        match event {
            zxdg_output_v1::Event::Name { name } => outputs.0[index].name = name,
            zxdg_output_v1::Event::LogicalPosition { x, y } => outputs.0[index].origin = (x, y),
            zxdg_output_v1::Event::LogicalSize { width, height } => outputs.0[index].extent = (width, height),
            _ => {}
        }
    }
}

ignore_registry!(Outputs);
delegate_noop!(Outputs: ZxdgOutputManagerV1);
