//! A connection to the compositor that keeps track of its monitors.

use std::fmt;

use wayland_client::{
    Connection, Dispatch, EventQueue, QueueHandle, delegate_noop,
    globals::{GlobalList, GlobalListContents, registry_queue_init},
    protocol::{
        wl_output::{self, WlOutput},
        wl_registry::{self, WlRegistry},
    },
};
use wayland_protocols::xdg::xdg_output::zv1::client::{
    zxdg_output_manager_v1::ZxdgOutputManagerV1,
    zxdg_output_v1::{self, ZxdgOutputV1},
};

use crate::{Error, Monitor, Transform};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub name: String,
    /// The position in points. `extent` is the size in points.
    pub origin: (i32, i32),
    pub extent: (i32, i32),
    /// The size in pixels, before `transform` turns it upright.
    pub mode: (i32, i32),
    pub transform: Transform,
}

pub fn compositor_lost(cause: impl fmt::Display) -> Error {
    Error::new(
        format!("The Wayland compositor cannot be reached: {cause}."),
        "Run framewire inside the Wayland session. If the compositor has stopped, sharing resumes when it is back.",
    )
}

/// Where a pixel of `monitor` is in the bounding box of all outputs, from 0 to 1 on each axis.
pub(crate) fn layout_position(outputs: &[Output], monitor: &Monitor, x: u32, y: u32) -> Result<[f64; 2], Error> {
    let Some(target) = outputs.iter().find(|output| output.name == monitor.name) else {
        let message = format!("The compositor does not say where {} is.", monitor.name);
        return Err(Error::new(message, "Share a whole monitor. On Hyprland, use `--source wlroots`."));
    };
    let along = |span: fn(&Output) -> (i32, i32), pixel: u32, pixels: u32| {
        let edges =
            |output: &Output| (f64::from(span(output).0), f64::from(span(output).0) + f64::from(span(output).1));
        let (first, last) =
            outputs.iter().map(edges).fold(edges(target), |all, each| (all.0.min(each.0), all.1.max(each.1)));
        let point = edges(target).0 + (f64::from(pixel) + 0.25) * f64::from(span(target).1) / f64::from(pixels);
        (point - first) / (last - first)
    };
    Ok([
        along(|output| (output.origin.0, output.extent.0), x, monitor.size.width),
        along(|output| (output.origin.1, output.extent.1), y, monitor.size.height),
    ])
}

struct BoundOutput {
    /// The output's number in the registry.
    global: u32,
    proxy: WlOutput,
    output: Output,
}

struct Outputs {
    manager: ZxdgOutputManagerV1,
    bound: Vec<BoundOutput>,
    /// An output has been bound since the last round trip began.
    has_new_output: bool,
}

impl Outputs {
    fn bind(&mut self, registry: &WlRegistry, global: u32, queue: &QueueHandle<Self>) {
        let proxy: WlOutput = registry.bind(global, 1, queue, global);
        self.manager.get_xdg_output(&proxy, queue, global);
        self.bound.push(BoundOutput { global, proxy, output: Output::default() });
        self.has_new_output = true;
    }

    fn get_mut(&mut self, global: u32) -> Option<&mut Output> {
        self.bound.iter_mut().find(|bound| bound.global == global).map(|bound| &mut bound.output)
    }
}

pub(crate) struct Display {
    pub(crate) connection: Connection,
    pub(crate) globals: GlobalList,
    queue: EventQueue<Outputs>,
    outputs: Outputs,
}

impl Display {
    pub(crate) fn connect() -> Result<Self, Error> {
        let connection = Connection::connect_to_env().map_err(compositor_lost)?;
        let (globals, queue) = registry_queue_init::<Outputs>(&connection).map_err(compositor_lost)?;
        let manager = globals.bind(&queue.handle(), 2..=3, ()).map_err(compositor_lost)?;
        let mut outputs = Outputs { manager, bound: Vec::new(), has_new_output: false };
        for global in globals.contents().clone_list().iter().filter(|global| global.interface == "wl_output") {
            outputs.bind(globals.registry(), global.name, &queue.handle());
        }
        let mut display = Self { connection, globals, queue, outputs };
        display.sync()?;
        Ok(display)
    }

    /// Waits until the compositor has handled all requests, and brings the outputs up to date.
    pub(crate) fn sync(&mut self) -> Result<(), Error> {
        loop {
            self.outputs.has_new_output = false;
            self.queue.roundtrip(&mut self.outputs).map_err(compositor_lost)?;
            if !self.outputs.has_new_output {
                return Ok(());
            }
        }
    }

    /// Handles the events that have already been read from the socket, and returns whether there were any.
    #[cfg(feature = "wlroots")]
    pub(crate) fn dispatch(&mut self) -> Result<bool, Error> {
        Ok(self.queue.dispatch_pending(&mut self.outputs).map_err(compositor_lost)? > 0)
    }

    pub(crate) fn has_interface(&self, interface: &str) -> bool {
        self.globals.contents().with_list(|globals| globals.iter().any(|global| global.interface == interface))
    }

    /// From left to right.
    pub(crate) fn outputs(&self) -> Vec<Output> {
        let mut outputs: Vec<_> = self.outputs.bound.iter().map(|bound| bound.output.clone()).collect();
        outputs.sort_by(|a, b| (a.origin, &a.name).cmp(&(b.origin, &b.name)));
        outputs
    }

    #[cfg_attr(not(feature = "wlroots"), expect(dead_code, reason = "the portal captures by itself"))]
    pub(crate) fn find(&self, name: &str) -> Option<(&WlOutput, &Output)> {
        self.outputs.bound.iter().find(|bound| bound.output.name == name).map(|bound| (&bound.proxy, &bound.output))
    }
}

impl Dispatch<WlRegistry, GlobalListContents> for Outputs {
    fn event(
        outputs: &mut Self,
        registry: &WlRegistry,
        event: wl_registry::Event,
        _: &GlobalListContents,
        _: &Connection,
        queue: &QueueHandle<Self>,
    ) {
        match event {
            wl_registry::Event::Global { name, interface, .. } if interface == "wl_output" => {
                outputs.bind(registry, name, queue);
            }
            wl_registry::Event::GlobalRemove { name } => outputs.bound.retain(|bound| bound.global != name),
            _ => {}
        }
    }
}

impl Dispatch<WlOutput, u32> for Outputs {
    fn event(
        outputs: &mut Self,
        _: &WlOutput,
        event: wl_output::Event,
        &global: &u32,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        let Some(output) = outputs.get_mut(global) else { return };
        match event {
            wl_output::Event::Mode { flags, width, height, .. }
                if flags.into_result().is_ok_and(|flags| flags.contains(wl_output::Mode::Current)) =>
            {
                output.mode = (width, height);
            }
            wl_output::Event::Geometry { transform, .. } => {
                output.transform = Transform::from_wayland(transform.into())
            }
            _ => {}
        }
    }
}

impl Dispatch<ZxdgOutputV1, u32> for Outputs {
    fn event(
        outputs: &mut Self,
        _: &ZxdgOutputV1,
        event: zxdg_output_v1::Event,
        &global: &u32,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        let Some(output) = outputs.get_mut(global) else { return };
        match event {
            zxdg_output_v1::Event::Name { name } => output.name = name,
            zxdg_output_v1::Event::LogicalPosition { x, y } => output.origin = (x, y),
            zxdg_output_v1::Event::LogicalSize { width, height } => output.extent = (width, height),
            _ => {}
        }
    }
}

delegate_noop!(Outputs: ZxdgOutputManagerV1);
