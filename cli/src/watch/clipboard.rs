//! Exchanges this machine's clipboard with the desktop's, while the window has control.

use std::{io::Cursor, time::Duration};

use arboard::ImageData;
use framewire_command::system_error;
use framewire_engine::{
    Bytes, Problem, Viewer,
    builtin::{self, CLIPBOARD, ClipboardExchange, ClipboardMessage, MAX_CLIPBOARD_LENGTH},
};
use framewire_protocol::Monitor;
use image::{DynamicImage, ImageDecoder, ImageFormat, Limits, RgbaImage, codecs::png::PngDecoder};
use tokio::time::Instant;

/// After a chord that may copy, the node's report of the copy can be under way for this long.
const COPY_REPORT_TIME: Duration = Duration::from_secs(1);
const MAX_READ_ATTEMPTS: usize = 8;
/// Each attempt waits for seconds on an owner that hangs.
const READ_RETRY_TIME: Duration = Duration::from_secs(3);

/// Text, HTML and PNG.
type Entry = [Bytes; 3];

#[derive(Default)]
pub(super) struct Clipboard {
    /// On X11, what was copied is lost when this is dropped.
    local: Option<arboard::Clipboard>,
    turn: Option<Turn>,
}

/// All that belongs to one turn of control.
#[derive(Default)]
struct Turn {
    exchange: ClipboardExchange,
    /// What this machine's clipboard held when the desktop last copied. While it still does, the desktop's is newer.
    superseded: Option<Entry>,
    is_receiving: bool,
    is_pasting: bool,
    copy_chord_at: Option<Instant>,
}

fn send(viewer: &mut Viewer, message: &ClipboardMessage) {
    // Without a connection, the turn is over.
    _ = viewer.send_message(CLIPBOARD, builtin::encode(message));
}

impl Clipboard {
    /// Call when control or the channels have changed.
    pub(super) fn update(&mut self, viewer: &mut Viewer) {
        if !(viewer.has_control() && viewer.control().allowed.clipboard && viewer.offers(CLIPBOARD)) {
            viewer.unsubscribe(CLIPBOARD);
            self.turn = None;
        } else if self.turn.is_none() {
            viewer.subscribe(CLIPBOARD);
            send(viewer, &ClipboardMessage::Follow {});
            self.turn = Some(Turn::default());
        }
    }

    /// Input must wait meanwhile, or it would overtake the paste.
    pub(super) fn is_pasting(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.is_pasting)
    }

    pub(super) fn abandon_paste(&mut self) {
        if let Some(turn) = &mut self.turn {
            turn.is_pasting = false;
            turn.exchange.abandon_outgoing();
        }
    }

    pub(super) fn on_copy_chord(&mut self) {
        if let Some(turn) = &mut self.turn {
            turn.copy_chord_at = Some(Instant::now());
        }
    }

    /// Returns `false` if the chord is to be sent as it is, so that the desktop pastes its own clipboard.
    pub(super) fn on_paste_chord(&mut self, viewer: &mut Viewer) -> Result<bool, Problem> {
        let Some(turn) = &mut self.turn else { return Ok(false) };
        if turn.is_receiving || turn.copy_chord_at.is_some_and(|at| at.elapsed() < COPY_REPORT_TIME) {
            return Ok(false);
        }
        let entry = read(open(&mut self.local)?);
        let length: usize = entry.iter().map(Bytes::len).sum();
        if length == 0 || turn.superseded.as_ref() == Some(&entry) {
            return Ok(false);
        }
        if length > MAX_CLIPBOARD_LENGTH {
            let message = format!("At most {} MiB are pasted at once.", MAX_CLIPBOARD_LENGTH >> 20);
            return Err(Problem::invalid(message, "Drop it on the window as a file."));
        }
        turn.superseded = None;
        turn.is_pasting = true;
        turn.exchange.send(entry);
        turn.flush(viewer);
        Ok(true)
    }

    pub(super) fn on_message(&mut self, data: Bytes, viewer: &mut Viewer) -> Result<(), Problem> {
        let (Some(turn), Some(message)) = (&mut self.turn, builtin::decode(data)) else { return Ok(()) };
        turn.exchange.receive(&message);
        turn.flush(viewer);
        let outcome = match message {
            ClipboardMessage::Begin {} => {
                turn.is_receiving = true;
                return Ok(());
            }
            ClipboardMessage::Part { .. } => {
                send(viewer, &ClipboardMessage::Received {});
                return Ok(());
            }
            ClipboardMessage::Pasted { problem } => {
                turn.is_pasting = false;
                return problem.map_or(Ok(()), Err);
            }
            ClipboardMessage::End { .. } => {
                let entry =
                    turn.exchange.take_incoming().filter(|formats| formats.iter().any(|bytes| !bytes.is_empty()));
                open(&mut self.local).and_then(|local| entry.map_or(Ok(()), |entry| write(local, &entry)))
            }
            ClipboardMessage::Withheld { problem } => Err(problem),
            _ => return Ok(()),
        };
        turn.is_receiving = false;
        turn.copy_chord_at = None;
        turn.superseded = open(&mut self.local).ok().map(read);
        outcome
    }
}

impl Turn {
    fn flush(&mut self, viewer: &mut Viewer) {
        while let Some(message) = self.exchange.next_outgoing() {
            send(viewer, &message);
        }
    }
}

fn failed(cause: impl std::fmt::Display) -> Problem {
    system_error("use this machine's clipboard", cause)
}

fn open(local: &mut Option<arboard::Clipboard>) -> Result<&mut arboard::Clipboard, Problem> {
    let opened = local.take().map_or_else(arboard::Clipboard::new, Ok).map_err(failed)?;
    Ok(local.insert(opened))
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
fn write(local: &mut arboard::Clipboard, [text, html, png]: &[Vec<u8>; 3]) -> Result<(), Problem> {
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
