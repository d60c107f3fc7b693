//! The admin socket, by which a command finds and queries the processes that run in a state folder.
//!
//! Each process listens on a loopback port, and writes the port and a secret to a file in `running/`, which it keeps
//! locked. A request is one line of JSON with the secret, and the answer is the rest of the stream.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use framewire_protocol::{Problem, code, random_id, system_error};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::{accept::accept_tcp, output::ProblemJson, secret, state_files};

const FOLDER: &str = "running";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_CONNECTIONS: usize = 128;
const MAX_REQUEST_LENGTH: u64 = 4096;
/// Of the start of a request, which holds the secret.
const MAX_GREETING_LENGTH: u64 = 128;

#[derive(Serialize, Deserialize)]
struct Endpoint {
    port: u16,
    secret: String,
}

/// The server side. Dropping it removes its file in `running/`.
pub struct AdminListener {
    listener: TcpListener,
    secret: String,
    registration: Registration,
    /// With it, an answer may take any time, and is given up when its client leaves.
    long_request_length: Option<u64>,
}

struct Registration {
    path: PathBuf,
    _lock: File,
}

impl Drop for Registration {
    fn drop(&mut self) {
        // A file that is left behind is unlocked, so the next call of `running` removes it.
        _ = fs::remove_file(&self.path);
    }
}

impl AdminListener {
    /// `kind` tells the programs of one folder apart.
    pub fn bind(state_dir: &Path, kind: &str) -> Result<Self, Problem> {
        let failed = |error| system_error("listen for commands", error);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(failed)?;
        listener.set_nonblocking(true).map_err(failed)?;
        let endpoint = Endpoint { port: listener.local_addr().map_err(failed)?.port(), secret: secret::generate() };
        // Removes the files that killed processes have left.
        running(state_dir, kind)?;
        let path = state_dir.join(FOLDER).join(format!("{kind}-{}.json", random_id()));
        let register = || {
            let file = state_files::write_temporary(&path, &serde_json::to_string(&endpoint)?)?;
            // On Windows an exclusive lock would keep readers out.
            file.as_file().lock_shared()?;
            io::Result::Ok(file.persist(&path)?)
        };
        let lock = register().map_err(|error| state_files::unusable(&path, error))?;
        Ok(Self {
            listener,
            secret: endpoint.secret,
            registration: Registration { path, _lock: lock },
            long_request_length: None,
        })
    }

    /// For requests of up to `max_length` bytes, whose clients wait with [`AdminClient::ask_patiently`].
    pub fn with_long_requests(self, max_length: u64) -> Self {
        Self { long_request_length: Some(max_length), ..self }
    }

    /// Answers requests until it is dropped.
    pub async fn serve<Request, Answer>(self, handle: impl Fn(Request) -> Answer + Send + Sync + 'static)
    where
        Request: DeserializeOwned + Send + 'static,
        Answer: Future<Output = Result<Value, Problem>> + Send + 'static,
    {
        let Self { listener, secret, registration: _registration, long_request_length } = self;
        let listener = match tokio::net::TcpListener::from_std(listener) {
            Ok(listener) => listener,
            Err(error) => return tracing::warn!("commands cannot reach this process: {error}"),
        };
        let secret = Arc::new(secret);
        let handle = Arc::new(handle);
        accept_tcp(listener, MAX_CONNECTIONS, move |mut stream, _| {
            let secret = secret.clone();
            let handle = handle.clone();
            let exchange = async move {
                let reading = read_request(&mut stream, &secret, long_request_length.unwrap_or(MAX_REQUEST_LENGTH));
                let request = tokio::time::timeout(REQUEST_TIMEOUT, reading).await??;
                let answer = match long_request_length {
                    None => tokio::time::timeout(REQUEST_TIMEOUT, handle(request)).await?,
                    Some(_) => tokio::select! {
                        answer = handle(request) => answer,
                        _ = stream.read_u8() => return Ok(()),
                    },
                };
                let answer = serde_json::to_vec(&answer.map_err(ProblemJson::from))?;
                tokio::time::timeout(REQUEST_TIMEOUT, stream.write_all(&answer)).await?
            };
            async {
                if let Err(error) = exchange.await {
                    tracing::debug!("a command was not answered: {error}");
                }
            }
        })
        .await;
    }
}

/// The line is `[SECRET, REQUEST]`. Nothing more is read after a wrong secret.
async fn read_request<T: DeserializeOwned>(
    stream: &mut tokio::net::TcpStream,
    secret: &str,
    max_length: u64,
) -> io::Result<T> {
    let mut reader = BufReader::new(stream);
    let mut line = Vec::new();
    (&mut reader).take(MAX_GREETING_LENGTH).read_until(b',', &mut line).await?;
    if !secret::matches(String::from_utf8_lossy(&line).trim_matches(['[', '"', ',']), secret) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    reader.take(max_length).read_until(b'\n', &mut line).await?;
    Ok(serde_json::from_slice::<(String, T)>(&line)?.1)
}

/// A running process.
pub struct AdminClient(Endpoint);

/// The running processes of one `kind` in a state folder.
pub fn running(state_dir: &Path, kind: &str) -> Result<Vec<AdminClient>, Problem> {
    let folder = state_dir.join(FOLDER);
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(|error| state_files::unusable(&folder, error))?,
    };
    let mut found = Vec::new();
    for entry in entries.flatten() {
        if !entry.file_name().to_string_lossy().starts_with(&format!("{kind}-")) {
            continue;
        }
        let path = entry.path();
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            file => file.map_err(|error| state_files::unusable(&path, error))?,
        };
        if file.try_lock().is_ok() {
            // The file's process has ended. If removal fails, the next call tries again.
            _ = fs::remove_file(&path);
        } else {
            let endpoint = serde_json::from_reader(file).map_err(|error| state_files::unusable(&path, error))?;
            found.push(AdminClient(endpoint));
        }
    }
    Ok(found)
}

impl AdminClient {
    /// Sends a request, and blocks until the response arrives.
    pub fn ask<T: DeserializeOwned>(&self, request: &impl Serialize) -> Result<T, Problem> {
        self.exchange(request, Some(REQUEST_TIMEOUT))
    }

    /// Like [`Self::ask`], however long it takes.
    pub fn ask_patiently<T: DeserializeOwned>(&self, request: &impl Serialize) -> Result<T, Problem> {
        self.exchange(request, None)
    }

    fn exchange<T: DeserializeOwned>(&self, request: &impl Serialize, timeout: Option<Duration>) -> Result<T, Problem> {
        let exchange = || {
            let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.0.port))?;
            stream.set_read_timeout(timeout)?;
            stream.write_all((serde_json::to_string(&(&self.0.secret, request))? + "\n").as_bytes())?;
            let mut answer = String::new();
            stream.read_to_string(&mut answer)?;
            io::Result::Ok(serde_json::from_str::<Result<T, ProblemJson>>(&answer)?)
        };
        let answer = exchange().map_err(|error| {
            let hint = "Run this on its own machine, and in its container if it has one.";
            Problem::new(code::RELAY_UNREACHABLE, format!("The running framewire does not answer: {error}."), hint)
        })?;
        answer.map_err(Problem::from)
    }
}
