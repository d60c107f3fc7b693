//! PipeWire's formats and metadata, from a producer that behaves as the portals of desktops with a GPU do.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicI32, Ordering::SeqCst},
    },
};

use framewire_capture::{
    Capture, Change, Monitor, Source,
    frame::{Frame, PixelLayout},
    support::session::SessionSource,
    wayland::{self, Compositor, DmaBuf, DmaBufFormat, DmaBufImporter, StreamInfo, StreamOptions},
};
use framewire_engine::{Picture, Rect, Size};
use framewire_rig::{Process, SessionDir, wait_for, wait_until};
use framewire_scenes::differing_pixels;

const SIZE: Size = Size::new(333, 201);
const RGBX: &str = "RGBx 4 0 8 16";

struct Session {
    _processes: ([Process; 2], Process),
    home: SessionDir,
}

impl Session {
    fn start() -> Self {
        let (home, bus) = SessionDir::start();
        let pipewire = home.pipewire();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/rig/c/producer.c");
        let script = r#"cc -Wall -Wextra -Werror -o "$0" "$1" $(pkg-config --cflags --libs libpipewire-0.3 | sed 's/-I/-isystem /g')"#;
        let compiled = Command::new("sh").args(["-c", script]).arg(home.path("producer")).arg(source).status();
        assert!(compiled.unwrap().success());
        Self { _processes: (pipewire, bus), home }
    }

    fn produce(&self, format: &str, transform: u32, compositor: Compositor, origin: (i32, i32)) -> Stream {
        self.produce_with(format, transform, StreamOptions { compositor, open_importer: None }, origin)
    }

    fn produce_with(&self, format: &str, transform: u32, options: StreamOptions, origin: (i32, i32)) -> Stream {
        let settings = format!("{format} {transform} {}", u8::from(options.compositor == Compositor::Mutter));
        let producer = Process::start(self.home.command(self.home.path("producer")).args(settings.split(' ')));
        let node = producer.line().parse().unwrap();
        let offer = StreamInfo { node, name: "test".into(), origin: Some(origin), extent: None };
        let source = wayland::start_on_nodes(self.home.path("pipewire-0"), vec![offer], options).unwrap();
        Stream { source, producer, colour: 0x10_80F0 }
    }
}

struct Stream {
    source: SessionSource,
    producer: Process,
    colour: u32,
}

impl Stream {
    fn await_monitor(&self, size: Size) -> Monitor {
        wait_for("the monitor", || match self.source.observe().unwrap().next() {
            Ok(Some(Change::Monitors(mut monitors))) => monitors.pop().filter(|monitor| monitor.size == size),
            other => panic!("{other:?}"),
        })
    }

    fn capture(&self, size: Size) -> Box<dyn Capture> {
        let mut capture = self.source.capture(&self.await_monitor(size)).unwrap();
        capture.grab(&mut Vec::new()).unwrap();
        capture
    }

    fn fill(&mut self, Rect { x, y, width, height }: Rect, step: u32) -> u32 {
        self.colour += 1;
        self.producer.write_line(&format!("fill {x} {y} {width} {height} {} {step}", self.colour));
        self.colour
    }

    /// Fills `rect` of the buffer, waits until that shows at `upright` and nowhere else, and returns the damage.
    fn show(&mut self, capture: &mut dyn Capture, rect: Rect, upright: Rect, step: u32) -> Vec<Rect> {
        let mut expected = Picture::new(capture.picture().size());
        expected.fill(upright, self.fill(rect, step));
        let mut damage = Vec::new();
        wait_until("the frame", || {
            capture.grab(&mut damage).unwrap();
            differing_pixels(capture.picture(), expected.view()) == 0
        });
        damage
    }
}

const CORNER: Rect = Rect::new(300, 190, 33, 11);

#[test]
fn damage_is_handed_on_unless_a_frame_was_missed_or_the_compositor_may_have_it_wrong() {
    let session = Session::start();
    for compositor in [Compositor::Mutter, Compositor::Other] {
        let mut stream = session.produce(RGBX, 0, compositor, (0, 0));
        let capture = &mut *stream.capture(SIZE);
        // A frame that restarts the stream is damaged all over, and may come at any time.
        wait_until("the damage alone", || stream.show(capture, CORNER, CORNER, 1) == [CORNER]);
        assert_eq!(stream.show(capture, CORNER, CORNER, 2).last(), Some(&SIZE.rect()));
    }
    for (compositor, origin) in [(Compositor::Mutter, (0, 1080)), (Compositor::KWin, (0, 0))] {
        let mut stream = session.produce(RGBX, 0, compositor, origin);
        let capture = &mut *stream.capture(SIZE);
        for _ in 0..5 {
            assert_eq!(stream.show(capture, CORNER, CORNER, 1).last(), Some(&SIZE.rect()));
        }
    }
}

#[test]
fn every_format_of_the_wlroots_portal_has_its_true_colours() {
    let session = Session::start();
    for format in [
        "BGRA 4 16 8 0",
        "xRGB 4 8 16 24",
        "ABGR 4 24 16 8",
        "RGB 3 0 8 16",
        "BGR 3 16 8 0",
        "xRGB_210LE 4 22 12 2",
        "xBGR_210LE 4 2 12 22",
        "RGBA_102LE 4 24 14 4",
        "BGRx_102LE 4 4 14 24",
    ] {
        println!("{format}");
        let mut stream = session.produce(format, 0, Compositor::Other, (0, 0));
        let capture = &mut *stream.capture(SIZE);
        stream.show(capture, CORNER, CORNER, 1);
    }
}

#[test]
fn a_rotated_or_mirrored_monitor_is_upright() {
    let session = Session::start();
    let portrait = Size::new(SIZE.height, SIZE.width);
    for (transform, size, upright) in [
        (1, portrait, Rect::new(0, 300, 11, 33)),
        (2, SIZE, Rect::new(0, 0, 33, 11)),
        (7, portrait, Rect::new(0, 0, 11, 33)),
    ] {
        let mut stream = session.produce(RGBX, transform, Compositor::Other, (0, 0));
        let capture = &mut *stream.capture(size);
        wait_until("the damage alone", || stream.show(capture, CORNER, upright, 1) == [upright]);
    }
}

#[test]
fn a_portal_that_sends_only_changes_gives_each_later_viewing_its_picture_and_answers_fences() {
    let session = Session::start();
    let mut stream = session.produce(RGBX, 0, Compositor::Other, (0, 0));
    drop(stream.capture(SIZE));
    for _ in 0..3 {
        let mut expected = Picture::new(SIZE);
        expected.fill(CORNER, stream.fill(CORNER, 1));
        let mut capture = stream.capture(SIZE);
        wait_until("what changed while nobody watched", || {
            capture.catch_up().unwrap();
            capture.grab(&mut Vec::new()).unwrap();
            differing_pixels(capture.picture(), expected.view()) == 0
        });
    }
}

#[test]
fn an_empty_cursor_image_hides_the_cursor_until_the_next_image() {
    let session = Session::start();
    let mut stream = session.produce(RGBX, 0, Compositor::Other, (0, 0));
    let _capture = stream.capture(SIZE);
    let mut observer = stream.source.observe().unwrap();
    observer.follow_pointer(true).unwrap();
    for (x, side, is_visible) in [(1, 8, true), (2, -1, true), (3, 0, false), (4, -1, false), (5, 8, true)] {
        stream.producer.write_line(&format!("cursor {x} 9 {side}"));
        let mut changes = std::iter::repeat_with(|| observer.next().unwrap());
        let moved = changes.find(|change| matches!(change, Some(Change::PointerMoved { x: at, .. }) if *at == x));
        assert_eq!(moved.flatten(), Some(Change::PointerMoved { x, y: 9, visible: is_visible }));
    }
}

/// Reads the producer's false DMA-BUF as the file that it is, until it has no imports left.
struct FileImporter {
    formats: Vec<DmaBufFormat>,
    imports_left: Arc<AtomicI32>,
}

impl DmaBufImporter for FileImporter {
    fn formats(&self) -> &[DmaBufFormat] {
        &self.formats
    }

    fn import(&mut self, buffer: &DmaBuf, read: &mut dyn FnMut(Frame<'_>)) -> Result<(), String> {
        if self.imports_left.fetch_sub(1, SeqCst) <= 0 || (buffer.fourcc, buffer.modifier) != (*b"XR24", 0x42) {
            return Err("the GPU has been reset".into());
        }
        let bytes = std::fs::read(format!("/proc/self/fd/{}", buffer.planes[0].descriptor)).unwrap();
        read(Frame::new(&bytes, buffer.planes[0].stride as usize, PixelLayout::Bgrx, buffer.size.rect()).unwrap());
        Ok(())
    }
}

#[test]
fn dma_buf_is_used_where_a_modifier_is_shared_and_gives_way_to_memory_when_an_import_fails() {
    let session = Session::start();
    for (modifier, is_shared) in [(0x42, true), (0x43, false)] {
        let imports_left = Arc::new(AtomicI32::new(i32::MAX));
        let counter = imports_left.clone();
        let open = move || {
            let formats = vec![DmaBufFormat { fourcc: *b"XR24", modifiers: vec![7, modifier] }];
            Some(Box::new(FileImporter { formats, imports_left: counter.clone() }) as _)
        };
        let options = StreamOptions { compositor: Compositor::Mutter, open_importer: Some(Arc::new(open)) };
        let mut stream = session.produce_with("BGRx 4 16 8 0", 0, options, (0, 0));
        let capture = &mut *stream.capture(SIZE);
        stream.show(capture, CORNER, CORNER, 1);
        assert_eq!(imports_left.swap(0, SeqCst) < i32::MAX, is_shared);
        for _ in 0..3 {
            stream.show(capture, CORNER, CORNER, 1);
        }
        assert_eq!(imports_left.load(SeqCst), -i32::from(is_shared));
    }
}
