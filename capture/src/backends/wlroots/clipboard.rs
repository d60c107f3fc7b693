//! A pasted entry, offered as the clipboard and as the primary selection through wlr-data-control.

use std::{
    fs::File,
    io::Write,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender, TryRecvError},
    },
    task::Waker,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use wayland_client::{
    Connection, Dispatch, EventQueue, Proxy, QueueHandle, delegate_noop, event_created_child, protocol::wl_seat::WlSeat,
};
use wayland_protocols_wlr::data_control::v1::client::{
    zwlr_data_control_device_v1::{self as device, ZwlrDataControlDeviceV1},
    zwlr_data_control_manager_v1::ZwlrDataControlManagerV1,
    zwlr_data_control_offer_v1::ZwlrDataControlOfferV1,
    zwlr_data_control_source_v1::{self as source, ZwlrDataControlSourceV1},
};

use super::socket::read_events;
use crate::{
    Error,
    input::{ClipboardEntry, FETCH_TIMEOUT, mime},
    support::{
        sleeper::Sleeper,
        wayland::{Display, compositor_lost},
    },
};

/// A program asks for a paste, reads it from a pipe later, and does not say when it has. Keys would overtake it.
const READ_TIME: Duration = Duration::from_millis(150);

pub(super) fn is_offered(display: &Display) -> bool {
    display.has_interface("zwlr_data_control_manager_v1")
}

/// A thread answers programs until this is dropped. The compositor then forgets the entry, and keeps anything that was
/// copied since.
pub(super) struct Clipboard {
    /// Each request may carry an entry to offer, and is answered with the serial number.
    requests: Option<Sender<Option<Arc<ClipboardEntry>>>>,
    replies: Receiver<u64>,
    waker: Waker,
    thread: Option<JoinHandle<()>>,
}

impl Clipboard {
    pub(super) fn start() -> Result<Self, Error> {
        let mut owner = Owner::new()?;
        let waker = owner.sleeper.waker();
        let (requests, inbox) = mpsc::channel();
        let (outbox, replies) = mpsc::channel();
        let thread = thread::Builder::new().name("fw-paste".into()).spawn(move || _ = owner.serve(&inbox, &outbox));
        Ok(Self { requests: Some(requests), replies, waker, thread: Some(thread.map_err(Error::no_thread)?) })
    }

    pub(super) fn offer(&self, entry: &ClipboardEntry) -> Result<(), Error> {
        self.request(Some(mime::with_unix_line_breaks(entry).into())).map(drop)
    }

    /// A number that changes whenever the clipboard does. It waits briefly until the last offer has been fetched.
    pub(super) fn serial(&self) -> Result<u64, Error> {
        self.request(None)
    }

    fn request(&self, entry: Option<Arc<ClipboardEntry>>) -> Result<u64, Error> {
        if let Some(requests) = &self.requests {
            _ = requests.send(entry);
        }
        self.waker.wake_by_ref();
        self.replies.recv().map_err(|_| compositor_lost("its clipboard does not answer"))
    }
}

impl Drop for Clipboard {
    fn drop(&mut self) {
        self.requests = None;
        self.waker.wake_by_ref();
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}

#[derive(Default)]
struct Selections {
    serial: u64,
    /// The entry is not replaced or withdrawn before this time, which is brought forward once a program asks for it.
    fetch_deadline: Option<Instant>,
}

struct Owner {
    display: Display,
    queue: EventQueue<Selections>,
    selections: Selections,
    manager: ZwlrDataControlManagerV1,
    device: ZwlrDataControlDeviceV1,
    sleeper: Sleeper,
}

impl Owner {
    fn new() -> Result<Self, Error> {
        let display = Display::connect()?;
        let queue = display.connection.new_event_queue();
        let seat: WlSeat = display.globals.bind(&queue.handle(), 1..=1, ()).map_err(compositor_lost)?;
        let manager: ZwlrDataControlManagerV1 =
            display.globals.bind(&queue.handle(), 1..=2, ()).map_err(compositor_lost)?;
        let device = manager.get_data_device(&seat, &queue.handle(), ());
        let sleeper = Sleeper::new().map_err(compositor_lost)?;
        Ok(Self { display, queue, selections: Selections::default(), manager, device, sleeper })
    }

    fn serve(&mut self, requests: &Receiver<Option<Arc<ClipboardEntry>>>, replies: &Sender<u64>) -> Result<(), Error> {
        loop {
            match requests.try_recv() {
                Ok(entry) => {
                    self.await_fetch()?;
                    if let Some(entry) = entry {
                        self.offer(&entry)?;
                    }
                    self.queue.roundtrip(&mut self.selections).map_err(compositor_lost)?;
                    _ = replies.send(self.selections.serial);
                }
                Err(TryRecvError::Empty) => self.handle_events(None)?,
                Err(TryRecvError::Disconnected) => return self.await_fetch(),
            }
        }
    }

    fn handle_events(&mut self, deadline: Option<Instant>) -> Result<(), Error> {
        let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        read_events(&self.display.connection, &self.sleeper, timeout)?;
        self.queue.dispatch_pending(&mut self.selections).map_err(compositor_lost)?;
        self.display.dispatch().map(drop)
    }

    fn await_fetch(&mut self) -> Result<(), Error> {
        while let Some(deadline) = self.selections.fetch_deadline.filter(|&deadline| Instant::now() < deadline) {
            self.handle_events(Some(deadline))?;
        }
        Ok(())
    }

    fn offer(&mut self, entry: &Arc<ClipboardEntry>) -> Result<(), Error> {
        self.selections.fetch_deadline = Some(Instant::now() + FETCH_TIMEOUT);
        let new_source = || {
            let source = self.manager.create_data_source(&self.queue.handle(), entry.clone());
            for (kind, _) in mime::offers(entry) {
                source.offer(kind.into());
            }
            source
        };
        self.device.set_selection(Some(&new_source()));
        if self.device.version() >= device::REQ_SET_PRIMARY_SELECTION_SINCE {
            self.device.set_primary_selection(Some(&new_source()));
        }
        Ok(())
    }
}

impl Dispatch<ZwlrDataControlSourceV1, Arc<ClipboardEntry>> for Selections {
    fn event(
        selections: &mut Self,
        proxy: &ZwlrDataControlSourceV1,
        event: source::Event,
        entry: &Arc<ClipboardEntry>,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        match event {
            source::Event::Send { mime_type, fd } => {
                if mime_type != mime::PASSWORD_HINT {
                    selections.fetch_deadline = selections.fetch_deadline.map(|at| at.min(Instant::now() + READ_TIME));
                }
                let entry = entry.clone();
                // A program that reads slowly must not hold up input.
                let write = move || {
                    _ = rustix::io::ioctl_fionbio(&fd, false);
                    if let Some((_, bytes)) = mime::offers(&entry).into_iter().find(|(kind, _)| *kind == mime_type) {
                        _ = File::from(fd).write_all(bytes);
                    }
                };
                _ = thread::Builder::new().name("fw-paste".into()).spawn(write);
            }
            source::Event::Cancelled => proxy.destroy(),
            _ => {}
        }
    }
}

impl Dispatch<ZwlrDataControlDeviceV1, ()> for Selections {
    fn event(
        selections: &mut Self,
        _: &ZwlrDataControlDeviceV1,
        event: device::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if matches!(event, device::Event::Selection { .. }) {
            selections.serial += 1;
        }
        if let device::Event::Selection { id: Some(offer) } | device::Event::PrimarySelection { id: Some(offer) } =
            event
        {
            offer.destroy();
        }
    }

    event_created_child!(Selections, ZwlrDataControlDeviceV1, [
        device::EVT_DATA_OFFER_OPCODE => (ZwlrDataControlOfferV1, ()),
    ]);
}

delegate_noop!(Selections: ignore WlSeat);
delegate_noop!(Selections: ignore ZwlrDataControlOfferV1);
delegate_noop!(Selections: ZwlrDataControlManagerV1);
