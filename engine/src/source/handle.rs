//! What a custom source reports to the node: its monitors, their damage, and its pointer.

use std::{
    fmt,
    sync::{Arc, Weak},
    task::{Wake, Waker},
    time::Duration,
};

use framewire_capture::{self as capture, Change, Observer};
use parking_lot::{Condvar, Mutex};

use crate::{Monitor, PointerShape, Problem, Rect, Size};

/// As many as a relay lets one viewer watch.
const MAX_MONITORS: usize = 64;
/// More damaged rectangles than this are replaced by their bounding box.
const MAX_DAMAGE_RECTS: usize = 64;

/// Tells the node what has changed on a [`CustomSource`](crate::CustomSource). Clones refer to the same source, any thread
/// may call them, and no call waits for the encoder or the network.
#[derive(Clone, Default)]
pub struct SourceHandle(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    monitors: Vec<Monitor>,
    pointer_position: Option<Change>,
    pointer_shape: Option<Change>,
    observers: Vec<Weak<Signal>>,
    /// Each running capture, with its monitor's name.
    captures: Vec<(String, Weak<Signal>)>,
}

impl State {
    fn wake_observers(&self) {
        for observer in self.observers.iter().filter_map(Weak::upgrade) {
            observer.wake();
        }
    }
}

impl SourceHandle {
    /// A desktop without monitors.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the list of at most 64 monitors. Viewers follow without a reconnection.
    ///
    /// Each needs a `name` and an `id` of its own, sides of 1 to 16,384 pixels, and an area of at most 2^26. A `scale` of 0
    /// means 100. The `id` is used only between the source and the node: viewers see ids that the node assigns by name.
    pub fn set_monitors(&self, mut monitors: Vec<Monitor>) -> Result<(), Problem> {
        check_monitors(&monitors)?;
        for monitor in monitors.iter_mut().filter(|monitor| monitor.scale == 0) {
            monitor.scale = 100;
        }
        let mut state = self.0.lock();
        state.monitors = monitors;
        state.wake_observers();
        Ok(())
    }

    /// Reports that an area of a monitor may have changed, in that monitor's pixels. Call it after the change. Reporting
    /// too much costs only a comparison, and reporting for a monitor that nobody watches costs nothing.
    pub fn damage(&self, monitor: u32, area: Rect) {
        let state = self.0.lock();
        let Some(monitor) = state.monitors.iter().find(|known| known.id == monitor) else { return };
        let width = area.width.min(monitor.width.saturating_sub(area.x));
        let height = area.height.min(monitor.height.saturating_sub(area.y));
        if width == 0 || height == 0 {
            return;
        }
        let captures = state.captures.iter().filter(|(name, _)| *name == monitor.name);
        for signal in captures.filter_map(|(_, signal)| signal.upgrade()) {
            signal.add_damage(Rect::new(area.x, area.y, width, height));
        }
    }

    /// Has viewers draw the pointer at this point of the desktop, or with `None` hides it.
    pub fn set_pointer(&self, position: Option<(i32, i32)>) {
        let (x, y) = position.unwrap_or_default();
        let mut state = self.0.lock();
        state.pointer_position = Some(Change::PointerMoved { x, y, visible: position.is_some() });
        state.wake_observers();
    }

    /// Until this is called, the pointer is an arrow.
    pub fn set_pointer_shape(&self, shape: &PointerShape) -> Result<(), Problem> {
        let change = pointer_shape_change(shape)?;
        let mut state = self.0.lock();
        state.pointer_shape = Some(change);
        state.wake_observers();
        Ok(())
    }

    pub(super) fn monitor_named(&self, name: &str) -> Option<Monitor> {
        self.0.lock().monitors.iter().find(|monitor| monitor.name == name).cloned()
    }

    /// The returned signal collects the monitor's damage until it is dropped.
    pub(super) fn track_damage(&self, name: &str) -> Arc<Signal> {
        let signal = Arc::<Signal>::default();
        let mut state = self.0.lock();
        state.captures.retain(|(_, signal)| signal.strong_count() > 0);
        state.captures.push((name.into(), Arc::downgrade(&signal)));
        signal
    }

    pub(super) fn observe(&self) -> Box<dyn Observer> {
        let signal = Arc::<Signal>::default();
        let mut state = self.0.lock();
        state.observers.retain(|signal| signal.strong_count() > 0);
        state.observers.push(Arc::downgrade(&signal));
        Box::new(HandleObserver {
            handle: self.clone(),
            signal,
            follows_pointer: false,
            monitors: None,
            pointer_position: None,
            pointer_shape: None,
        })
    }
}

impl fmt::Debug for SourceHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SourceHandle").field(&self.0.lock().monitors).finish()
    }
}

fn check_monitors(monitors: &[Monitor]) -> Result<(), Problem> {
    if monitors.len() > MAX_MONITORS {
        return Err(Problem::invalid(format!("A source has at most {MAX_MONITORS} monitors."), "Share fewer."));
    }
    for (index, monitor) in monitors.iter().enumerate() {
        let name = &monitor.name;
        if let Err(error) = framewire_codec::check_size(Size::new(monitor.width, monitor.height)) {
            let message = format!("The monitor {name:?} cannot be shared: {error}.");
            return Err(Problem::invalid(message, "Try another resolution."));
        }
        if monitors[..index].iter().any(|earlier| earlier.id == monitor.id || earlier.name == *name) {
            let message = format!("The monitor {name:?} has the name or the id of another.");
            return Err(Problem::invalid(message, "Give each its own."));
        }
    }
    Ok(())
}

pub(super) fn pointer_shape_change(shape: &PointerShape) -> Result<Change, Problem> {
    if !shape.is_valid() {
        let message = format!("{} bytes are no pointer of {}x{}.", shape.pixels.len(), shape.width, shape.height);
        return Err(Problem::invalid(message, "Give 4 bytes a pixel, and at most 256x256."));
    }
    let size = Size::new(shape.width, shape.height);
    Ok(Change::PointerShape { size, hot_x: shape.hot_x, hot_y: shape.hot_y, rgba: shape.pixels.to_vec() })
}

/// Blocks one of the node's threads until there is damage or the thread is woken.
#[derive(Default)]
pub(super) struct Signal {
    pending: Mutex<Pending>,
    changed: Condvar,
}

#[derive(Default)]
struct Pending {
    damage: Vec<Rect>,
    is_woken: bool,
}

impl Signal {
    pub(super) fn add_damage(&self, area: Rect) {
        let damage = &mut self.pending.lock().damage;
        if damage.iter().any(|known| known.contains(area)) {
            return;
        }
        damage.push(area);
        if damage.len() > MAX_DAMAGE_RECTS {
            let bounds = damage.drain(..).fold(Rect::default(), Rect::union);
            damage.push(bounds);
        }
        self.changed.notify_all();
    }

    /// Appends the pending damage that lies within `bounds` to `out`.
    pub(super) fn take_damage(&self, bounds: Rect, out: &mut Vec<Rect>) {
        let mut pending = self.pending.lock();
        out.extend(pending.damage.drain(..).map(|area| area.intersection(bounds)).filter(|area| !area.is_empty()));
    }

    /// Returns whether there is damage.
    pub(super) fn wait(&self, timeout: Option<Duration>) -> bool {
        let mut pending = self.pending.lock();
        let is_idle = |pending: &mut Pending| !pending.is_woken && pending.damage.is_empty();
        match timeout {
            Some(timeout) => _ = self.changed.wait_while_for(&mut pending, is_idle, timeout),
            None => self.changed.wait_while(&mut pending, is_idle),
        }
        pending.is_woken = false;
        !pending.damage.is_empty()
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.pending.lock().is_woken = true;
        self.changed.notify_all();
    }
}

/// Reports each difference between the handle's state and what it has reported before.
struct HandleObserver {
    handle: SourceHandle,
    signal: Arc<Signal>,
    follows_pointer: bool,
    monitors: Option<Vec<Monitor>>,
    pointer_position: Option<Change>,
    pointer_shape: Option<Change>,
}

impl HandleObserver {
    fn take_change(&mut self) -> Option<Change> {
        let state = self.handle.0.lock();
        if self.monitors.as_ref() != Some(&state.monitors) {
            self.monitors = Some(state.monitors.clone());
            return Some(Change::Monitors(state.monitors.iter().map(to_capture_monitor).collect()));
        }
        if self.follows_pointer && self.pointer_shape != state.pointer_shape {
            self.pointer_shape.clone_from(&state.pointer_shape);
            return state.pointer_shape.clone();
        }
        if self.follows_pointer && self.pointer_position != state.pointer_position {
            self.pointer_position.clone_from(&state.pointer_position);
            return state.pointer_position.clone();
        }
        None
    }
}

impl Observer for HandleObserver {
    fn waker(&self) -> Waker {
        self.signal.clone().into()
    }

    fn follow_pointer(&mut self, on: bool) -> Result<(), capture::Error> {
        self.follows_pointer = on;
        self.pointer_position = None;
        self.pointer_shape = None;
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Change>, capture::Error> {
        if let Some(change) = self.take_change() {
            return Ok(Some(change));
        }
        self.signal.wait(None);
        Ok(self.take_change())
    }
}

fn to_capture_monitor(monitor: &Monitor) -> capture::Monitor {
    let Monitor { ref name, x, y, width, height, scale, primary, .. } = *monitor;
    capture::Monitor { name: name.clone(), x, y, size: Size::new(width, height), scale, primary }
}
