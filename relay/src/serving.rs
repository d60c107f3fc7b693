//! How the operator's commands find the relay that runs in a state folder, and talk to it.
//!
//! It takes requests on a loopback port, from whoever can read the secret in that folder: one line each way.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    net::{Ipv4Addr, TcpStream},
    path::Path,
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Problem, code, state_files, status::Words};

pub(crate) const PACKAGE_STATE_DIR: &str = "/var/lib/framewire-relay";
const FILE: &str = "serving.json";
const LOCK_FILE: &str = "serving.lock";
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

/// What the relay that last ran there wrote down.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Serving {
    pub(crate) url: String,
    /// Whether its links need a pin.
    pub(crate) is_pinned: bool,
    pub(crate) monthly_budget: Option<u64>,
    pub(crate) port: u16,
    pub(crate) secret: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Answered with a `Status`.
    Status,
    /// Save what was counted and read the rules again. Answered with the number of connections that this cut.
    Synchronise,
}

pub(crate) fn never_ran(folder: &Path) -> Problem {
    let message = format!("No relay has run with its state in {}.", folder.display());
    let hint = match Path::new(PACKAGE_STATE_DIR).exists() {
        true => "For the packaged service, start that, and put `sudo -u framewire-relay` before this command.",
        false => "Start `framewire-relay serve` first, or give its --state-dir.",
    };
    Problem::invalid(message, hint)
}

fn failed(path: &Path, error: impl std::fmt::Display) -> Problem {
    let hint = "Only the user who runs the relay can operate it. Check that, and --state-dir.";
    Problem::new(code::FILE_ERROR, format!("{} cannot be used: {error}.", path.display()), hint)
}

/// Keeps a second relay out of the folder, until the file is dropped or the process ends.
pub(crate) fn lock(folder: &Path) -> Result<File, Problem> {
    let path = folder.join(LOCK_FILE);
    let file = state_files::private_file().write(true).open(&path).map_err(|error| failed(&path, error))?;
    // A command that looks whether a relay runs holds it for a moment.
    for _ in 0..20 {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            Err(TryLockError::Error(error)) => return Err(failed(&path, error)),
        }
    }
    let message = format!("Another relay is running with its state in {}.", folder.display());
    Err(Problem::new(code::FILE_ERROR, message, "Stop it, or give this one another --state-dir."))
}

impl Serving {
    pub(crate) fn write(&self, folder: &Path) -> Result<(), Problem> {
        let path = folder.join(FILE);
        state_files::replace(&path, &serde_json::to_string(self).unwrap_or_default())
            .map_err(|error| failed(&path, error))
    }

    /// `None` if no relay has run there.
    pub(crate) fn read(folder: &Path) -> Result<Option<Self>, Problem> {
        let path = folder.join(FILE);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            contents => serde_json::from_slice(&contents.map_err(|error| failed(&path, error))?)
                .map_err(|error| failed(&path, error)),
        }
    }
}

/// `None` if the relay is not running.
pub(crate) fn ask<T: DeserializeOwned>(folder: &Path, request: Request) -> Result<Option<T>, Problem> {
    let serving = Serving::read(folder)?.ok_or_else(|| never_ran(folder))?;
    if !File::open(folder.join(LOCK_FILE)).is_ok_and(|file| file.try_lock_shared().is_err()) {
        return Ok(None);
    }
    let exchange = || {
        let (mut stream, mut answer) = (TcpStream::connect((Ipv4Addr::LOCALHOST, serving.port))?, String::new());
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all((serde_json::to_string(&(&serving.secret, request))? + "\n").as_bytes())?;
        stream.read_to_string(&mut answer)?;
        io::Result::Ok(serde_json::from_str::<Result<T, Words>>(&answer)?)
    };
    let answer = exchange().map_err(|error| {
        let hint = "Run this on the relay's own machine, and in its container if it has one.";
        Problem::new(code::RELAY_UNREACHABLE, format!("The running relay does not answer: {error}."), hint)
    })?;
    answer.map(Some).map_err(|words| Problem::new(&words.code, words.message, words.hint))
}
