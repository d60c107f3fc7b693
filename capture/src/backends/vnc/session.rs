//! Runs one connection. Updates are requested only while the screen is watched.

use std::{
    convert::Infallible,
    io::{self, BufReader, ErrorKind},
    net::TcpStream,
    sync::Arc,
    time::Duration,
};

use framewire_codec::{Size, View};
use parking_lot::Mutex;
use socket2::{SockRef, TcpKeepalive};

use super::{
    address::Address,
    client::Client,
    handshake::{self, HandshakeError},
    messages::{Message, MessageReader, Update},
    wire::lost,
};
use crate::{Change, Error, Monitor, support::session::SessionState};

const MONITOR_NAME: &str = "vnc";
/// For the handshake, and for each write.
const IO_TIMEOUT: Duration = Duration::from_secs(10);
/// A still screen sends nothing, so only TCP's probes can tell that the server has gone.
const KEEPALIVE_PERIOD: Duration = Duration::from_secs(3);

/// The first update after a request may have been on its way already, so only the second is known to be current.
const REPLIES_TO_CATCH_UP: u8 = 2;

/// Which updates the server has been asked for.
struct Requests {
    client: Arc<Client>,
    size: Size,
    is_outstanding: bool,
    /// How many pixels are still to come before the whole screen is known.
    missing_area: usize,
    /// How many updates are still to come before a sink's request for a frame is answered.
    awaited_replies: u8,
}

impl Requests {
    fn renew(&mut self, session_state: &SessionState) -> io::Result<()> {
        let sinks = session_state.sinks(MONITOR_NAME);
        let mut has_new_request = false;
        for sink in &sinks {
            has_new_request |= sink.take_frame_request();
        }
        if has_new_request {
            self.awaited_replies = REPLIES_TO_CATCH_UP;
        }
        let needs_reply = has_new_request && self.missing_area == 0;
        if sinks.is_empty() || (self.is_outstanding && !needs_reply) {
            return Ok(());
        }
        self.is_outstanding = true;
        if self.missing_area == 0 && self.awaited_replies > 0 {
            return self.client.request_reply(self.size);
        }
        self.client.request_update(self.size, self.missing_area == 0)
    }

    fn count(&mut self, update: &Update, size: Size) {
        self.is_outstanding = false;
        if update.is_resized {
            self.size = size;
            self.missing_area = size.area();
        }
        self.missing_area = self.missing_area.saturating_sub(update.area);
        // An update of only the cursor leaves the request for pixels open.
        if update.area > 0 {
            self.awaited_replies = self.awaited_replies.saturating_sub(1);
        }
    }

    fn is_current(&self) -> bool {
        self.missing_area == 0 && self.awaited_replies == 0
    }
}

fn describe(error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::UnexpectedEof => lost("the server closed it"),
        ErrorKind::WouldBlock | ErrorKind::TimedOut => lost("the server does not answer"),
        _ => lost(error),
    }
}

fn configure(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(IO_TIMEOUT))?;
    stream.set_write_timeout(Some(IO_TIMEOUT))?;
    let keepalive = TcpKeepalive::new().with_time(KEEPALIVE_PERIOD).with_interval(KEEPALIVE_PERIOD);
    SockRef::from(stream).set_tcp_keepalive(&keepalive)
}

/// `shared_client` is set while input can be sent.
pub(super) fn run(
    address: &Address,
    password: Option<&str>,
    session_state: &Arc<SessionState>,
    shared_client: &Mutex<Option<Arc<Client>>>,
) -> Result<Infallible, Error> {
    let mut stream = address.connect().map_err(|error| {
        let hint = "Check the address, and that the server runs; sharing that had begun resumes by itself.";
        Error::new(format!("The VNC server at {address} cannot be reached: {error}."), hint)
    })?;
    configure(&stream).map_err(lost)?;
    let server = handshake::run(&mut stream, password).map_err(|error| match error {
        HandshakeError::Io(error) => describe(&error),
        HandshakeError::Refused(error) => error,
    })?;
    let client = stream.try_clone().and_then(|stream| Client::new(stream, &server.name)).map_err(lost)?;
    let client = Arc::new(client);
    *shared_client.lock() = Some(client.clone());
    let result = receive(stream, server.size, &client, session_state);
    client.close();
    result.map_err(|error| describe(&error))
}

fn receive(
    stream: TcpStream,
    size: Size,
    client: &Arc<Client>,
    session_state: &Arc<SessionState>,
) -> io::Result<Infallible> {
    stream.set_read_timeout(None)?;
    let mut input = BufReader::with_capacity(1 << 16, stream);
    let mut reader = MessageReader::new(size)?;
    let requests =
        Requests { client: client.clone(), size, is_outstanding: false, missing_area: size.area(), awaited_replies: 0 };
    let requests = Arc::new(Mutex::new(requests));
    let (notified_requests, weak_state) = (requests.clone(), Arc::downgrade(session_state));
    session_state.set_notifier(move || {
        let mut requests = notified_requests.lock();
        match weak_state.upgrade().filter(|session_state| !session_state.is_stopped()) {
            Some(session_state) => _ = requests.renew(&session_state),
            None => requests.client.close(),
        }
    });
    publish_monitor(session_state, size);
    loop {
        match reader.read(&mut input)? {
            Message::Update(update) => {
                let mut requests = requests.lock();
                deliver(update, reader.screen(), &mut requests, session_state);
                requests.renew(session_state)?;
            }
            Message::Clipboard(flags) => client.on_clipboard(flags)?,
            Message::Ignored => {}
        }
    }
}

fn publish_monitor(session_state: &SessionState, size: Size) {
    let monitor = Monitor { name: MONITOR_NAME.into(), x: 0, y: 0, size, scale: 100, primary: true };
    session_state.publish_monitors(Ok(vec![monitor]));
}

fn deliver(update: Update, screen: View<'_>, requests: &mut Requests, session_state: &SessionState) {
    let was_current = requests.is_current();
    requests.count(&update, screen.size());
    if update.is_resized {
        publish_monitor(session_state, screen.size());
    }
    if let Some(shape) = update.cursor {
        session_state.publish_pointer(shape);
    }
    if let Some((x, y)) = update.pointer {
        session_state.publish_pointer(Change::PointerMoved { x, y, visible: true });
    }
    if !requests.is_current() || update.damage.is_empty() {
        return;
    }
    for sink in session_state.sinks(MONITOR_NAME) {
        // The updates before this one were held back.
        sink.push_view(screen, was_current.then_some(&update.damage));
    }
}
