//! This machine's clipboard.

use std::{
    hash::{BuildHasher, RandomState},
    io::Cursor,
    time::{Duration, Instant},
};

use arboard::ImageData;
use framewire_command::system_error;
use framewire_engine::{Bytes, Problem};
use framewire_protocol::Monitor;
use image::{DynamicImage, ImageDecoder, ImageFormat, Limits, RgbaImage, codecs::png::PngDecoder};
use tokio::task::{JoinHandle, spawn_blocking};

const MAX_READ_ATTEMPTS: usize = 8;
/// Each attempt waits for seconds on an owner that hangs.
const READ_RETRY_TIME: Duration = Duration::from_secs(3);

/// Text, HTML and PNG.
type Entry = [Bytes; 3];
type Incoming = [Vec<u8>; 3];

#[derive(Default)]
pub(super) struct LocalClipboard {
    /// `storing` has this while it runs.
    state: State,
    storing: Option<JoinHandle<(State, Result<(), Problem>)>>,
    /// The latest entry that waits for `storing`.
    queued: Option<Incoming>,
}

#[derive(Default)]
struct State {
    /// On X11, what was copied is lost when this is dropped.
    clipboard: Option<arboard::Clipboard>,
    hasher: RandomState,
    /// The hash of what it held when it had last stored an entry.
    stored: Option<u64>,
}

impl LocalClipboard {
    pub(super) fn read(&mut self) -> Result<Entry, Problem> {
        self.state.open().map(read)
    }

    pub(super) fn held_after_storing(&self, entry: &Entry) -> bool {
        self.state.stored == Some(self.state.hasher.hash_one(entry))
    }

    pub(super) fn is_storing(&self) -> bool {
        self.storing.is_some()
    }

    /// An empty entry leaves the content as it is. A long one takes up to seconds, so another thread stores it: a key
    /// whose release waited for it would repeat on the desktop.
    pub(super) fn store(&mut self, entry: Incoming) {
        if self.is_storing() {
            if self.queued.is_none() || !entry.iter().all(Vec::is_empty) {
                self.queued = Some(entry);
            }
            return;
        }
        let mut state = std::mem::take(&mut self.state);
        self.storing = Some(spawn_blocking(move || {
            let outcome = state.store(&entry);
            (state, outcome)
        }));
    }

    /// Never ends while nothing is being stored.
    pub(super) async fn stored(&mut self) -> Result<(), Problem> {
        let Some(storing) = &mut self.storing else { return std::future::pending().await };
        let (state, outcome) = storing.await.unwrap_or_else(|error| (State::default(), Err(failed(error))));
        (self.state, self.storing) = (state, None);
        if let Some(entry) = self.queued.take() {
            self.store(entry);
        }
        outcome
    }
}

impl State {
    fn open(&mut self) -> Result<&mut arboard::Clipboard, Problem> {
        let opened = self.clipboard.take().map_or_else(arboard::Clipboard::new, Ok).map_err(failed)?;
        Ok(self.clipboard.insert(opened))
    }

    fn store(&mut self, entry: &Incoming) -> Result<(), Problem> {
        let clipboard = self.open()?;
        let outcome = if entry.iter().all(Vec::is_empty) { Ok(()) } else { write(clipboard, entry) };
        let held = read(clipboard);
        self.stored = Some(self.hasher.hash_one(held));
        outcome
    }
}

fn failed(cause: impl std::fmt::Display) -> Problem {
    system_error("use this machine's clipboard", cause)
}

/// On X11, arboard gives up on a long entry after a pause of 10 ms between its parts, and then reports no content.
fn read(local: &mut arboard::Clipboard) -> Entry {
    let deadline = Instant::now() + READ_RETRY_TIME;
    (0..MAX_READ_ATTEMPTS)
        .take_while(|_| Instant::now() < deadline)
        .map(|_| read_once(local))
        .find(|entry| entry.iter().any(|format| !format.is_empty()))
        .unwrap_or_default()
}

/// A format that the clipboard lacks is empty.
fn read_once(local: &mut arboard::Clipboard) -> Entry {
    let mut png = Cursor::new(Vec::new());
    if let Ok(ImageData { width, height, bytes }) = local.get_image()
        && let Some(image) = RgbaImage::from_raw(width as u32, height as u32, bytes.into_owned())
    {
        _ = image.write_to(&mut png, ImageFormat::Png);
    }
    let text = local.get_text().unwrap_or_default();
    [text.into(), local.get().html().unwrap_or_default().into(), png.into_inner().into()]
}

/// A short PNG can stand for gigabytes of pixels, so its size is checked first.
fn decode_png(png: &[u8]) -> Result<RgbaImage, Problem> {
    let decoder = PngDecoder::with_limits(Cursor::new(png), Limits::default()).map_err(failed)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > Monitor::MAX_AREA {
        let message = format!("The copied image of {width}x{height} has more than 67 million pixels.");
        return Err(Problem::invalid(message, "It stays on the desktop. Save it as a file, and download that."));
    }
    Ok(DynamicImage::from_decoder(decoder).map_err(failed)?.into_rgba8())
}

/// arboard writes either an image or texts. An entry with plain text is taken for text.
fn write(local: &mut arboard::Clipboard, [text, html, png]: &Incoming) -> Result<(), Problem> {
    let [text, html] = [text, html].map(|bytes| String::from_utf8_lossy(bytes));
    let written = if text.is_empty() && !png.is_empty() {
        let image = decode_png(png)?;
        let (width, height) = (image.width() as usize, image.height() as usize);
        local.set_image(ImageData { width, height, bytes: image.into_raw().into() })
    } else if html.is_empty() {
        local.set_text(text)
    } else {
        local.set_html(html, Some(text))
    };
    written.map_err(failed)
}
