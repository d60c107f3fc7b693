//! The background process that keeps a link's connection between calls, with its frames, its control and its element ids.

use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use base64::prelude::*;
use framewire_agent::{Computer, ComputerOptions, mcp};
use framewire_command::{
    self as command, ProblemJson,
    admin::{self, AdminClient, AdminListener},
    state_files, system_error,
};
use framewire_engine::{LINK_VARIABLE, Link, Problem};
use framewire_protocol::Fingerprint;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

/// The process ends after this long without a call.
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);
/// The time for the answer to `Close` to leave.
const CLOSE_DELAY: Duration = Duration::from_millis(20);
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Answered with an [`Answer`].
    Call { tool: String, arguments: Value },
    /// Answered with the tools' definitions.
    List,
    /// Answered with nothing, once the connection is closed.
    Close,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) result: Value,
    /// In base64.
    pub(super) png: Option<String>,
    pub(super) problem: Option<ProblemJson>,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[arg(env = LINK_VARIABLE)]
    link: String,
    #[arg(long)]
    state_dir: PathBuf,
}

pub(super) struct Server {
    pub(super) link: Link,
    pub(super) state_dir: PathBuf,
    pub(super) ca_file: Option<PathBuf>,
}

impl Server {
    /// Each link has a process of its own.
    fn socket_kind(&self) -> String {
        let key = format!("{} {}", env!("CARGO_PKG_VERSION"), self.link);
        let hash: String =
            Fingerprint::of(key.as_bytes()).to_string().chars().filter(char::is_ascii_alphanumeric).take(24).collect();
        format!("call{hash}")
    }

    fn find(&self) -> Result<Option<AdminClient>, Problem> {
        Ok(admin::running(&self.state_dir, &self.socket_kind())?.pop())
    }

    /// Waits until the process is gone, so that a script's next call does not reach it.
    pub(super) fn close(&self) -> Result<(), Problem> {
        let Some(running) = self.find()? else { return Ok(()) };
        running.ask::<()>(&Request::Close)?;
        let deadline = Instant::now() + EXIT_TIMEOUT;
        while self.find()?.is_some() && Instant::now() < deadline {
            std::thread::sleep(CLOSE_DELAY);
        }
        Ok(())
    }

    pub(super) fn find_or_start(&self) -> Result<AdminClient, Problem> {
        if let Some(running) = self.find()? {
            return Ok(running);
        }
        // Two first calls must not start two.
        let lock_path = self.state_dir.join("call.lock");
        let lock = state_files::open_lock_file(&lock_path)?;
        lock.lock().map_err(|error| state_files::unusable(&lock_path, error))?;
        if self.find()?.is_none() {
            self.start()?;
        }
        self.find()?.ok_or_else(|| system_error("keep the connection", "its process has ended"))
    }

    /// Returns once the process has connected, which it says in one line.
    fn start(&self) -> Result<(), Problem> {
        let failed = |error| system_error("start the process that keeps the connection", error);
        let mut process = Command::new(std::env::current_exe().map_err(failed)?);
        process.args(["call-server", "--json", "--state-dir"]).arg(&self.state_dir);
        if let Some(ca_file) = &self.ca_file {
            process.arg("--ca-file").arg(ca_file);
        }
        // Ctrl-C in a script ends the call, and not the connection.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut process, 0);
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut process, 0x0800_0200);
        let mut child =
            process.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(failed)?;
        let line =
            child.stdout.take().and_then(|output| BufReader::new(output).lines().next()).transpose().map_err(failed)?;
        serde_json::from_str::<ProblemJson>(&line.unwrap_or_default()).map_or(Ok(()), |problem| Err(problem.into()))
    }
}

pub(crate) async fn run(arguments: Arguments, ca_file: Option<PathBuf>) -> Result<(), Problem> {
    let server = Server { link: arguments.link.parse()?, state_dir: arguments.state_dir, ca_file };
    let stop_signal = command::stop_signal()?;
    let mut options = ComputerOptions::default();
    options.ca_file.clone_from(&server.ca_file);
    let computer = Computer::connect(server.link.clone(), options).await?;
    let listener = AdminListener::bind(&server.state_dir, &server.socket_kind())?
        .with_long_requests(mcp::MAX_REQUEST_BYTES as u64);
    command::print(json!({ "event": "ready" }));

    // Each call in progress holds a receiver.
    let calls = watch::Sender::new(());
    let closing = Arc::new(Notify::new());
    let handle = {
        let (computer, calls, closing) = (computer.clone(), calls.clone(), closing.clone());
        move |request| {
            let (computer, in_progress, closing) = (computer.clone(), calls.subscribe(), closing.clone());
            calls.send_replace(());
            async move {
                let _in_progress = in_progress;
                Ok(answer(request, computer, &closing).await)
            }
        }
    };
    tokio::select! {
        () = listener.serve(handle) => {}
        () = until_idle(&calls) => {}
        () = async { closing.notified().await; tokio::time::sleep(CLOSE_DELAY).await } => {}
        () = stop_signal => {}
    }
    computer.close().await;
    Ok(())
}

async fn until_idle(calls: &watch::Sender<()>) {
    loop {
        calls.closed().await;
        if tokio::time::timeout(IDLE_TIMEOUT, calls.subscribe().changed()).await.is_err() {
            return;
        }
    }
}

async fn answer(request: Request, computer: Computer, closing: &Notify) -> Value {
    match request {
        Request::List => mcp::definitions(&computer),
        Request::Close => {
            computer.close().await;
            closing.notify_one();
            Value::Null
        }
        Request::Call { tool, arguments } => {
            let mcp::ToolResult { result, png, is_error, .. } = mcp::call(&computer, &tool, arguments).await;
            let problem = is_error.then(|| serde_json::from_value(result.clone()).ok()).flatten();
            json!(Answer { result, png: png.map(|png| BASE64_STANDARD.encode(png)), problem })
        }
    }
}
