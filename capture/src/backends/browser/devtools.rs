//! A DevTools connection, over a WebSocket or the browser's pipes. A reader thread queues the browser's messages.

use std::{
    fmt::Display,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpStream, ToSocketAddrs},
    sync::mpsc::SyncSender,
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tungstenite::{
    Message, WebSocket,
    protocol::{Role, WebSocketConfig},
};

use super::{address::Address, event::Event};
use crate::Error;

/// Enough for an 8K frame of noise, in base64.
const MAX_MESSAGE_LENGTH: usize = 256 << 20;
const MAX_HTTP_RESPONSE_BYTES: u64 = 64 << 10;
const SOCKET_TIMEOUT: Duration = Duration::from_secs(5);

impl Address {
    fn connect_tcp(&self) -> io::Result<TcpStream> {
        let mut attempts =
            self.authority.to_socket_addrs()?.map(|address| TcpStream::connect_timeout(&address, SOCKET_TIMEOUT));
        let first = attempts.next().ok_or(io::ErrorKind::NotFound)?;
        let stream = first.or_else(|error| attempts.find_map(Result::ok).ok_or(error))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(SOCKET_TIMEOUT))?;
        stream.set_write_timeout(Some(SOCKET_TIMEOUT))?;
        Ok(stream)
    }

    /// Asks the browser for its WebSocket path, which changes at each start.
    fn query_path(&self) -> io::Result<String> {
        let mut stream = self.connect_tcp()?;
        // The browser refuses a host name other than `localhost`, and keeps the connection open.
        stream.write_all(format!("GET /json/version HTTP/1.1\r\nHost: {}\r\n\r\n", stream.peer_addr()?).as_bytes())?;
        Self::read_path(BufReader::new(stream.take(MAX_HTTP_RESPONSE_BYTES)))
    }

    fn open(&self, path: &str) -> io::Result<WebSocket<TcpStream>> {
        let stream = self.connect_tcp()?;
        let url = format!("ws://{}{path}", stream.peer_addr()?);
        let config = WebSocketConfig::default()
            .max_message_size(Some(MAX_MESSAGE_LENGTH))
            .max_frame_size(Some(MAX_MESSAGE_LENGTH));
        let (socket, _) = tungstenite::client::client_with_config(url, stream, Some(config))
            .map_err(|error| io::Error::other(error.to_string()))?;
        socket.get_ref().set_read_timeout(None)?;
        Ok(socket)
    }
}

enum Writer {
    Socket(Box<WebSocket<TcpStream>>),
    Pipe(io::PipeWriter),
}

pub(super) struct DevTools {
    writer: Writer,
    last_id: u64,
}

fn spawn_reader(sender: SyncSender<Event>, mut next: impl FnMut() -> Option<Value> + Send + 'static) -> io::Result<()> {
    let run = move || {
        while let Some(message) = next() {
            if sender.send(Event::Message(message)).is_err() {
                return;
            }
        }
        _ = sender.send(Event::Closed);
    };
    thread::Builder::new().name("fw-devtools".into()).spawn(run).map(drop)
}

fn unreachable(address: &Address, cause: impl Display) -> Error {
    let hint = "Start the browser with --remote-debugging-port and a --user-data-dir of its own, and give that port.";
    Error::new(format!("No browser can be reached at {}: {cause}.", address.authority), hint)
}

impl DevTools {
    pub(super) fn connect(address: &Address, sender: SyncSender<Event>) -> Result<Self, Error> {
        let connect = || {
            let given = address.path.as_deref().and_then(|path| address.open(path).ok());
            let mut socket = match given {
                Some(socket) => socket,
                None => address.open(&address.query_path()?)?,
            };
            let writer = WebSocket::from_raw_socket(socket.get_ref().try_clone()?, Role::Client, None);
            spawn_reader(sender, move || {
                Some(serde_json::from_slice(&socket.read().ok()?.into_data()).unwrap_or_default())
            })?;
            Ok::<_, io::Error>(Self { writer: Writer::Socket(writer.into()), last_id: 0 })
        };
        connect().map_err(|error| unreachable(address, error))
    }

    /// Messages on the pipes are NUL-terminated.
    pub(super) fn over_pipes(from: io::PipeReader, to: io::PipeWriter, sender: SyncSender<Event>) -> io::Result<Self> {
        let mut from = BufReader::with_capacity(1 << 16, from);
        let mut message = Vec::new();
        spawn_reader(sender, move || {
            message.clear();
            from.by_ref().take(MAX_MESSAGE_LENGTH as u64).read_until(0, &mut message).ok()?;
            Some(serde_json::from_slice(message.strip_suffix(&[0])?).unwrap_or_default())
        })?;
        Ok(Self { writer: Writer::Pipe(to), last_id: 0 })
    }

    /// Calls `method` on a tab's `session`, or on the browser if `session` is empty. Returns the id of the reply.
    pub(super) fn call(&mut self, session: &str, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let mut call = json!({ "id": self.last_id, "method": method, "params": params });
        if !session.is_empty() {
            call["sessionId"] = session.into();
        }
        // The reader thread reports a broken connection.
        match &mut self.writer {
            Writer::Socket(socket) => _ = socket.send(Message::text(call.to_string())),
            Writer::Pipe(pipe) => _ = pipe.write_all(format!("{call}\0").as_bytes()),
        }
        self.last_id
    }
}

impl Drop for DevTools {
    fn drop(&mut self) {
        if let Writer::Socket(socket) = &self.writer {
            _ = socket.get_ref().shutdown(Shutdown::Both);
        }
    }
}
