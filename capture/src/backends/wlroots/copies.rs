//! Reads what programs copy to the clipboard, through wlr-data-control.

use std::{
    io::{self, Read},
    os::fd::AsFd,
    thread,
    time::Instant,
};

use parking_lot::Mutex;
use wayland_client::{
    Connection, Dispatch, EventQueue, Proxy, QueueHandle, delegate_noop, event_created_child, protocol::wl_seat::WlSeat,
};
use wayland_protocols_wlr::data_control::v1::client::{
    zwlr_data_control_device_v1::{self as device, ZwlrDataControlDeviceV1},
    zwlr_data_control_manager_v1::ZwlrDataControlManagerV1,
    zwlr_data_control_offer_v1::{self as offer, ZwlrDataControlOfferV1},
};

use super::socket::read_events;
use crate::{
    Error,
    input::{
        CopyListener,
        mime::{self, Fetched, READ_TIMEOUT, RESTORE_TIME},
    },
    support::{
        sleeper::{Sleeper, Stop},
        wayland::{Display, compositor_lost},
    },
};

/// The known types among those of an offer.
type Types = Mutex<Vec<&'static str>>;

#[derive(Default)]
struct Pending {
    /// The latest selection that has not been read.
    offer: Option<ZwlrDataControlOfferV1>,
    emptied_at: Option<Instant>,
}

impl Pending {
    fn replace(&mut self, offer: Option<ZwlrDataControlOfferV1>) {
        if let Some(old) = std::mem::replace(&mut self.offer, offer) {
            old.destroy();
        }
    }
}

struct Reader {
    display: Display,
    queue: EventQueue<Pending>,
    sleeper: Sleeper,
}

/// Reports each copy until the returned value is dropped.
pub(super) fn follow(listener: CopyListener) -> Result<Stop, Error> {
    let display = Display::connect()?;
    let mut queue = display.connection.new_event_queue();
    let seat: WlSeat = display.globals.bind(&queue.handle(), 1..=1, ()).map_err(compositor_lost)?;
    let manager: ZwlrDataControlManagerV1 =
        display.globals.bind(&queue.handle(), 1..=1, ()).map_err(compositor_lost)?;
    manager.get_data_device(&seat, &queue.handle(), ());
    // The first selection is what was copied before.
    let mut earlier = Pending::default();
    queue.roundtrip(&mut earlier).map_err(compositor_lost)?;
    earlier.replace(None);

    let sleeper = Sleeper::new().map_err(compositor_lost)?;
    let stop = Stop(sleeper.waker());
    let mut reader = Reader { display, queue, sleeper };
    let listen = move || reader.run(&listener);
    thread::Builder::new().name("fw-clipboard".into()).spawn(listen).map_err(Error::no_thread)?;
    Ok(stop)
}

impl Reader {
    fn run(&mut self, listener: &CopyListener) -> Result<(), Error> {
        let mut pending = Pending::default();
        while !read_events(&self.display.connection, &self.sleeper, None)? {
            self.queue.dispatch_pending(&mut pending).map_err(compositor_lost)?;
            self.display.dispatch()?;
            if pending.emptied_at.is_some_and(|at| at.elapsed() < RESTORE_TIME) {
                pending.replace(None);
            }
            let Some(offer) = pending.offer.take() else { continue };
            let types = offer.data::<Types>().map(|types| types.lock().clone()).unwrap_or_default();
            let entry = mime::read_entry(&types, listener, |kind, limit| self.fetch(&offer, kind, limit));
            offer.destroy();
            match entry {
                Some(Err(error)) if error == Stop::error() => break,
                Some(entry) => (listener.report)(entry),
                None => {}
            }
        }
        Ok(())
    }

    fn fetch(&self, offer: &ZwlrDataControlOfferV1, kind: &str, limit: usize) -> Result<Fetched, Error> {
        let (mut reader, writer) = io::pipe().map_err(compositor_lost)?;
        offer.receive(kind.into(), writer.as_fd());
        self.display.connection.flush().map_err(compositor_lost)?;
        drop(writer);
        rustix::io::ioctl_fionbio(&reader, true).map_err(compositor_lost)?;
        let mut bytes = Vec::new();
        let mut deadline = Instant::now() + READ_TIMEOUT;
        while let Some(timeout) = deadline.checked_duration_since(Instant::now()) {
            if self.sleeper.sleep(reader.as_fd(), Some(timeout)).map_err(compositor_lost)? {
                return Err(Stop::error());
            }
            let before = bytes.len();
            let is_complete = reader.by_ref().take((limit + 1 - before) as u64).read_to_end(&mut bytes).is_ok();
            if bytes.len() > limit {
                return Ok(Fetched::TooLong);
            }
            if is_complete {
                return Ok(Fetched::Bytes(bytes));
            }
            if bytes.len() > before {
                deadline = Instant::now() + READ_TIMEOUT;
            }
        }
        Ok(Fetched::Nothing)
    }
}

impl Dispatch<ZwlrDataControlDeviceV1, ()> for Pending {
    fn event(
        pending: &mut Self,
        _: &ZwlrDataControlDeviceV1,
        event: device::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let device::Event::Selection { id } = event {
            if id.is_none() {
                pending.emptied_at = Some(Instant::now());
            }
            pending.replace(id);
        }
    }

    event_created_child!(Pending, ZwlrDataControlDeviceV1, [
        device::EVT_DATA_OFFER_OPCODE => (ZwlrDataControlOfferV1, Types::default()),
    ]);
}

impl Dispatch<ZwlrDataControlOfferV1, Types> for Pending {
    fn event(
        _: &mut Self,
        _: &ZwlrDataControlOfferV1,
        event: offer::Event,
        types: &Types,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let offer::Event::Offer { mime_type } = event {
            types.lock().extend(mime::all_types().find(|known| *known == mime_type));
        }
    }
}

delegate_noop!(Pending: ignore WlSeat);
delegate_noop!(Pending: ZwlrDataControlManagerV1);
