//! A capture backend that the embedder implements.

use std::{sync::Arc, task::Waker, time::Duration};

use framewire_capture as capture;

use super::{
    handle::{Signal, SourceHandle},
    injector::{Injector, InjectorAdapter, capture_error, monitor_removed},
};
use crate::{Monitor, Picture, Problem, Rect, Size, View, code};

/// A capture backend of the embedder's own. Share it as a [`Source::custom`](crate::Source::custom).
///
/// The backend reports its monitors, damage and pointer through a [`SourceHandle`]. The node fetches the damaged pixels
/// when it has room to send them, and only from monitors that are watched. It calls these methods on its own threads, so
/// they may block. For a single screen whose pixels are in memory, a [`Framebuffer`](crate::Framebuffer) is simpler.
///
/// ```
/// use framewire_engine::{Capture, CustomSource, Monitor, Picture, Problem, Rect, Source, SourceHandle};
///
/// struct Colours;
/// struct Fill(u32);
///
/// impl CustomSource for Colours {
///     fn description(&self) -> String {
///         "plain colours".into()
///     }
///
///     fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Problem> {
///         Ok(Box::new(Fill(if monitor.id == 0 { 0xFF_0000 } else { 0x00_00FF })))
///     }
/// }
///
/// impl Capture for Fill {
///     fn grab(&mut self, damage: &[Rect], picture: &mut Picture) -> Result<(), Problem> {
///         for &area in damage {
///             picture.fill(area, self.0);
///         }
///         Ok(())
///     }
/// }
///
/// let monitor = |id: u32| {
///     let mut monitor = Monitor::default();
///     monitor.id = id;
///     monitor.name = format!("screen-{id}");
///     monitor.x = 800 * id as i32;
///     monitor.width = 800;
///     monitor.height = 600;
///     monitor
/// };
/// let handle = SourceHandle::new();
/// handle.set_monitors(vec![monitor(0), monitor(1)])?;
/// let source = Source::custom(Colours, &handle);
/// assert_eq!(source.monitors()?.len(), 2);
///
/// // Later, from any thread:
/// handle.damage(1, Rect::new(0, 0, 100, 20));
/// # Ok::<(), Problem>(())
/// ```
pub trait CustomSource: Send + Sync {
    /// What it is, for people: "the console of VM 3".
    fn description(&self) -> String;

    /// Starts capturing a monitor, when it gets its first viewer or has changed. After an error, from this or from the
    /// capture, the node calls it again every half second. Viewers are shown the error if it persists.
    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Problem>;

    /// Opens the source for input. A node that allows `control` calls this as it starts, and fails if this does, which is
    /// the default.
    fn injector(&self) -> Result<Box<dyn Injector>, Problem> {
        let hint = "Implement `CustomSource::injector`, or do not allow `control`.";
        Err(Problem::new(code::DEVICE_UNAVAILABLE, "This source takes no input.", hint))
    }
}

/// Reads the pixels of one monitor of a [`CustomSource`]. It stays on that monitor's thread, and is dropped when nobody
/// watches the monitor any more.
pub trait Capture {
    /// Copies the monitor's current pixels in `damage` to `picture`, without the pointer.
    ///
    /// `picture` has the monitor's size, and keeps its contents between calls. `damage` lies within it, and covers what was
    /// reported to [`SourceHandle::damage`] since the last call, or at first the whole monitor.
    fn grab(&mut self, damage: &[Rect], picture: &mut Picture) -> Result<(), Problem>;
}

/// Presents a [`CustomSource`] as a capture backend.
pub(super) struct SourceAdapter<S> {
    pub(super) source: S,
    pub(super) handle: SourceHandle,
}

impl<S: CustomSource> capture::Source for SourceAdapter<S> {
    fn description(&self) -> String {
        self.source.description()
    }

    fn observe(&self) -> Result<Box<dyn capture::Observer>, capture::Error> {
        Ok(self.handle.observe())
    }

    fn capture(&self, monitor: &capture::Monitor) -> Result<Box<dyn capture::Capture>, capture::Error> {
        let current = self.handle.monitor_named(&monitor.name).ok_or_else(monitor_removed)?;
        if Size::new(current.width, current.height) != monitor.size {
            return Err(capture::Error::new("The monitor is changing its size.", "Sharing resumes by itself."));
        }
        let signal = self.handle.track_damage(&monitor.name);
        signal.add_damage(monitor.size.rect());
        let capture = self.source.capture(&current).map_err(capture_error)?;
        Ok(Box::new(CaptureAdapter { capture, signal, picture: Picture::new(monitor.size) }))
    }

    fn injector(&self) -> Result<Box<dyn capture::input::Injector>, capture::Error> {
        let injector = self.source.injector().map_err(capture_error)?;
        let handle = self.handle.clone();
        let monitor_id = move |monitor: &capture::Monitor| Some(handle.monitor_named(&monitor.name)?.id);
        Ok(Box::new(InjectorAdapter::new(injector, monitor_id)))
    }
}

struct CaptureAdapter {
    capture: Box<dyn Capture>,
    signal: Arc<Signal>,
    picture: Picture,
}

impl capture::Capture for CaptureAdapter {
    fn waker(&self) -> Waker {
        self.signal.clone().into()
    }

    fn wait(&mut self, timeout: Option<Duration>) -> Result<bool, capture::Error> {
        Ok(self.signal.wait(timeout))
    }

    fn catch_up(&mut self) -> Result<(), capture::Error> {
        Ok(())
    }

    fn refresh(&mut self) {
        self.signal.add_damage(self.picture.size().rect());
    }

    fn grab(&mut self, damage: &mut Vec<Rect>) -> Result<(), capture::Error> {
        let size = self.picture.size();
        let first = damage.len();
        self.signal.take_damage(size.rect(), damage);
        if damage.len() > first {
            self.capture.grab(&damage[first..], &mut self.picture).map_err(capture_error)?;
        }
        if self.picture.size() != size {
            let hint = "Report a new size with `SourceHandle::set_monitors`.";
            return Err(capture::Error::new("The source changed the size of its picture.", hint));
        }
        Ok(())
    }

    fn picture(&self) -> View<'_> {
        self.picture.view()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use framewire_capture::{Change, Source as _};

    use super::*;
    use crate::Input;

    struct TestSource(mpsc::Sender<Input>);

    /// Paints each grab in the next colour.
    struct Counter(u32);

    impl CustomSource for TestSource {
        fn description(&self) -> String {
            "a test".into()
        }

        fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Problem> {
            Ok(Box::new(Counter(monitor.id)))
        }

        fn injector(&self) -> Result<Box<dyn Injector>, Problem> {
            Ok(Box::new(Self(self.0.clone())))
        }
    }

    impl Injector for TestSource {
        fn inject(&mut self, input: Input) -> Result<(), Problem> {
            self.0.send(input).map_err(Problem::lost)
        }
    }

    impl Capture for Counter {
        fn grab(&mut self, damage: &[Rect], picture: &mut Picture) -> Result<(), Problem> {
            self.0 += 1;
            for &area in damage {
                picture.fill(area, self.0);
            }
            Ok(())
        }
    }

    fn monitor(id: u32, name: &str) -> Monitor {
        let mut monitor = Monitor::new(name, (0, 0), (8, 8));
        monitor.id = id;
        monitor
    }

    #[test]
    fn a_custom_source_gives_monitors_damage_and_pointer_and_takes_input() {
        let (sender, inputs) = mpsc::channel();
        let handle = SourceHandle::new();
        handle.set_monitors(vec![monitor(10, "left"), monitor(20, "right")]).unwrap();
        let source = SourceAdapter { source: TestSource(sender), handle: handle.clone() };
        let mut observer = source.observe().unwrap();
        let Ok(Some(Change::Monitors(monitors))) = observer.next() else { panic!("no monitors") };

        let mut capture = source.capture(&monitors[1]).unwrap();
        let mut damage = Vec::new();
        capture.grab(&mut damage).unwrap();
        handle.damage(10, Rect::new(0, 0, 1, 1));
        assert!(!capture.wait(Some(Duration::ZERO)).unwrap());
        handle.damage(20, Rect::new(6, 0, u32::MAX, 1));
        assert!(capture.wait(None).unwrap());
        capture.grab(&mut damage).unwrap();
        assert_eq!(damage, [Rect::new(0, 0, 8, 8), Rect::new(6, 0, 2, 1)]);
        assert_eq!(capture.picture().row(0)[5..], [21, 22, 22]);

        handle.set_pointer(Some((3, 4)));
        observer.follow_pointer(true).unwrap();
        assert_eq!(observer.next().unwrap(), Some(Change::PointerMoved { x: 3, y: 4, visible: true }));

        source.injector().unwrap().move_pointer(&monitors[1], 1, 2).unwrap();
        assert_eq!(inputs.try_recv().unwrap(), Input::Move { monitor: 20, x: 1, y: 2 });

        handle.set_monitors(vec![monitor(10, "left")]).unwrap();
        assert!(matches!(observer.next(), Ok(Some(Change::Monitors(left))) if left == monitors[..1]));
        assert!(source.capture(&monitors[1]).is_err());
    }

    #[test]
    fn monitors_need_a_size_and_a_name_and_id_of_their_own() {
        let lists =
            [vec![Monitor::default()], vec![monitor(1, "a"), monitor(1, "b")], vec![monitor(1, "a"), monitor(2, "a")]];
        for monitors in lists {
            assert!(SourceHandle::new().set_monitors(monitors).is_err());
        }
    }
}
