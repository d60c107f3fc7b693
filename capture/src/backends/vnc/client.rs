//! Writes a client's messages, from any thread.

use std::{
    io::{self, Write},
    net::{Shutdown, TcpStream},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use flate2::{Compression, write::ZlibEncoder};
use framewire_codec::Size;
use parking_lot::Mutex;

use super::messages::ENCODINGS;

/// 32 bits of which 24 count, little-endian, true colour, 255 levels a channel, and the shifts of red, green and blue.
const PIXEL_FORMAT: [u8; 16] = [32, 24, 0, 1, 0, 255, 0, 255, 0, 255, 16, 8, 0, 0, 0, 0];

/// The flags of the Extended Clipboard extension.
const TEXT: u32 = 1;
const CAPABILITIES: u32 = 1 << 24;
const REQUEST: u32 = 1 << 25;
const NOTIFY: u32 = 1 << 27;
const PROVIDE: u32 = 1 << 28;

fn update_request(size: Size, is_incremental: bool) -> Vec<u8> {
    let [width, height] = [size.width, size.height].map(|side| (side as u16).to_be_bytes());
    [&[3, is_incremental.into(), 0, 0, 0, 0][..], &width, &height].concat()
}

pub(super) struct Client {
    stream: TcpStream,
    /// Held while a message is written.
    writing: Mutex<()>,
    /// QEMU announces a clipboard even if its guest has no agent to take the text.
    trusts_clipboard: bool,
    has_clipboard: AtomicBool,
    /// The pasted text, until it is withdrawn.
    offer: Mutex<Option<String>>,
    is_offer_fetched: AtomicBool,
    /// Something was copied on the desktop, which withdrawing the offer would erase.
    is_offer_replaced: AtomicBool,
}

impl Client {
    pub(super) fn new(stream: TcpStream, server_name: &str) -> io::Result<Self> {
        let client = Self {
            stream,
            writing: Mutex::new(()),
            trusts_clipboard: !server_name.starts_with("QEMU"),
            has_clipboard: AtomicBool::new(false),
            offer: Mutex::new(None),
            is_offer_fetched: AtomicBool::new(false),
            is_offer_replaced: AtomicBool::new(false),
        };
        client.send(&[&[0, 0, 0, 0], &PIXEL_FORMAT])?;
        client.send(&[&[2, 0, 0, ENCODINGS.len() as u8], ENCODINGS.map(i32::to_be_bytes).as_flattened()])?;
        Ok(client)
    }

    /// A failure ends the connection, since half a message may have been written.
    fn send(&self, fields: &[&[u8]]) -> io::Result<()> {
        let _writing = self.writing.lock();
        (&self.stream).write_all(&fields.concat()).inspect_err(|_| self.close())
    }

    pub(super) fn close(&self) {
        _ = self.stream.shutdown(Shutdown::Both);
    }

    pub(super) fn request_update(&self, size: Size, is_incremental: bool) -> io::Result<()> {
        self.send(&[&update_request(size, is_incremental)])
    }

    /// Asks for the changes, and for one pixel so that the server answers even if there are none.
    pub(super) fn request_reply(&self, size: Size) -> io::Result<()> {
        self.send(&[&update_request(size, true), &update_request(Size::new(1, 1), false)])
    }

    pub(super) fn key(&self, keysym: u32, is_down: bool) -> io::Result<()> {
        self.send(&[&[4, is_down.into(), 0, 0], &keysym.to_be_bytes()])
    }

    pub(super) fn pointer(&self, buttons: u8, [x, y]: [u16; 2]) -> io::Result<()> {
        self.send(&[&[5, buttons], &x.to_be_bytes(), &y.to_be_bytes()])
    }

    fn clipboard(&self, flags: u32, data: &[u8]) -> io::Result<()> {
        self.send(&[&[6, 0, 0, 0], &(-4 - data.len() as i32).to_be_bytes(), &flags.to_be_bytes(), data])
    }

    pub(super) fn has_clipboard(&self) -> bool {
        self.has_clipboard.load(Relaxed)
    }

    /// Offers text, or with `None`, withdraws an offer that still stands.
    pub(super) fn offer(&self, text: Option<&str>) -> io::Result<()> {
        self.is_offer_fetched.store(false, Relaxed);
        let earlier = std::mem::replace(&mut *self.offer.lock(), text.map(Into::into));
        let is_replaced = self.is_offer_replaced.swap(false, Relaxed);
        match (text, earlier.filter(|_| !is_replaced)) {
            (Some(_), _) => self.clipboard(NOTIFY | TEXT, &[]),
            (None, Some(_)) => self.clipboard(NOTIFY, &[]),
            (None, None) => Ok(()),
        }
    }

    pub(super) fn is_offer_fetched(&self) -> bool {
        self.is_offer_fetched.load(Relaxed)
    }

    pub(super) fn on_clipboard(&self, flags: u32) -> io::Result<()> {
        if flags & CAPABILITIES != 0 {
            self.has_clipboard.store(self.trusts_clipboard && flags & (TEXT | NOTIFY) == TEXT | NOTIFY, Relaxed);
            // A size of zero asks the server never to send its clipboard unasked.
            return self.clipboard(CAPABILITIES | REQUEST | NOTIFY | PROVIDE | TEXT, &[0; 4]);
        }
        if flags & (NOTIFY | TEXT) == NOTIFY | TEXT {
            // The text is kept, since this may have crossed the offer.
            self.is_offer_replaced.store(true, Relaxed);
        } else if flags & (REQUEST | TEXT) == REQUEST | TEXT {
            let text = self.offer.lock().clone().unwrap_or_default().replace("\r\n", "\n").replace('\n', "\r\n") + "\0";
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&[&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat())?;
            self.clipboard(PROVIDE | TEXT, &encoder.finish()?)?;
            self.is_offer_fetched.store(true, Relaxed);
        }
        Ok(())
    }
}
