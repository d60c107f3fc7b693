//! A sound server for the programs of one source: PipeWire with its PulseAudio socket, one sink and no hardware.

use std::{
    fmt::Display,
    fs, io,
    os::unix::{fs::PermissionsExt, net::UnixStream},
    path::Path,
    process::Stdio,
    sync::mpsc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::{Environment, Error, support::processes::ProcessSet};

const START_TIMEOUT: Duration = Duration::from_secs(10);
const PULSE_SOCKET: &str = "pulse/native";
const SERVER_CONFIG_FILE: &str = "framewire.conf";

/// A quantum of 5 ms keeps the delay low.
const SERVER_CONFIG: &str = r#"
context.properties = {
    core.daemon = true
    core.name = pipewire-0
    support.dbus = false
    default.clock.rate = 48000
    default.clock.quantum = 240
    default.clock.min-quantum = 240
    default.clock.max-quantum = 480
}
context.spa-libs = { audio.convert.* = audioconvert/libspa-audioconvert support.* = support/libspa-support }
context.modules = [
    { name = libpipewire-module-protocol-native }
    { name = libpipewire-module-metadata }
    { name = libpipewire-module-spa-node-factory }
    { name = libpipewire-module-client-node }
    { name = libpipewire-module-access }
    { name = libpipewire-module-adapter }
    { name = libpipewire-module-link-factory }
    { name = libpipewire-module-session-manager }
    { name = libpipewire-module-protocol-pulse args = { server.address = [ "unix:native" ] } }
]
context.objects = [
    { factory = adapter args = {
        factory.name = support.null-audio-sink
        node.name = framewire
        media.class = Audio/Sink
        audio.position = [ FL FR ]
        monitor.channel-volumes = true
    } }
]
"#;

const NO_HARDWARE_LUA: &str = r#"
for _, monitor in pairs({ alsa_monitor, v4l2_monitor, libcamera_monitor }) do
  monitor.enable = function() end
end
default_access.properties["enable-flatpak-portal"] = false
"#;

const NO_HARDWARE_PROFILE: &str = "
wireplumber.profiles = {
    main = { hardware.audio = disabled, hardware.bluetooth = disabled, hardware.video-capture = disabled }
}
";

/// WirePlumber 0.4 reads the Lua files, and later releases read the profile.
const FILES: [(&str, &str); 4] = [
    (SERVER_CONFIG_FILE, SERVER_CONFIG),
    ("wireplumber/main.lua.d/89-no-hardware.lua", NO_HARDWARE_LUA),
    ("wireplumber/bluetooth.lua.d/90-enable-all.lua", ""),
    ("wireplumber/wireplumber.conf.d/no-hardware.conf", NO_HARDWARE_PROFILE),
];

/// Asks the supervisor thread to make sure that the server runs, and carries the reply channel.
type Request = mpsc::Sender<Result<(), Error>>;

/// Dropping this value stops the server.
pub struct SoundServer {
    folder: TempDir,
    supervisor: Option<(mpsc::Sender<Request>, JoinHandle<()>)>,
}

fn failed(part: &str, cause: impl Display) -> Error {
    Error::new(
        format!("The sound server could not start {part}: {cause}."),
        "It needs PipeWire and WirePlumber. On Debian or Ubuntu: apt install pipewire wireplumber",
    )
}

impl SoundServer {
    pub fn start() -> Result<Self, Error> {
        let folder = write_configuration().map_err(|error| failed("its folder", error))?;
        let path = folder.path().to_owned();
        let (requests, inbox) = mpsc::channel::<Request>();
        // The kernel ends the programs when the thread that started them ends, so that thread has no other job.
        let supervisor = thread::Builder::new().name("fw-sound".into()).spawn(move || {
            let mut processes = ProcessSet::default();
            for request in inbox {
                _ = request.send(if processes.is_first_running() { Ok(()) } else { restart(&mut processes, &path) });
            }
        });
        let server = Self { folder, supervisor: Some((requests, supervisor.map_err(Error::no_thread)?)) };
        server.ensure_running()?;
        Ok(server)
    }

    /// Starts the server again if it has died.
    pub fn ensure_running(&self) -> Result<(), Error> {
        let (request, reply) = mpsc::channel();
        if let Some((requests, _)) = &self.supervisor {
            _ = requests.send(request);
        }
        reply.recv().map_err(Error::no_thread)?
    }

    /// As PulseAudio's clients spell it.
    pub fn address(&self) -> String {
        format!("unix:{}", self.folder.path().join(PULSE_SOCKET).display())
    }

    /// The variables that make a program play its sound here.
    pub fn environment(&self) -> [(&'static str, String); 2] {
        let socket = self.folder.path().join("pipewire-0");
        [("PULSE_SERVER", self.address()), ("PIPEWIRE_REMOTE", socket.display().to_string())]
    }
}

impl Drop for SoundServer {
    fn drop(&mut self) {
        if let Some((requests, supervisor)) = self.supervisor.take() {
            drop(requests);
            _ = supervisor.join();
        }
    }
}

fn write_configuration() -> io::Result<TempDir> {
    let private = fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("framewire-sound-").permissions(private).tempdir()?;
    for (name, text) in FILES {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
        fs::write(path, text)?;
    }
    Ok(folder)
}

fn restart(processes: &mut ProcessSet, folder: &Path) -> Result<(), Error> {
    *processes = ProcessSet::default();
    let mut environment = Environment::inherited();
    for name in ["XDG_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME"] {
        environment.set(name, folder);
    }
    // On the user's own bus, this server would claim the names of the desktop's.
    environment.set("DBUS_SESSION_BUS_ADDRESS", "disabled:");
    let quiet = |program: &str| {
        let mut command = environment.command(program);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    let mut server = quiet("pipewire");
    processes
        .spawn(server.arg("-c").arg(folder.join(SERVER_CONFIG_FILE)))
        .map_err(|error| failed("pipewire", error))?;
    let deadline = Instant::now() + START_TIMEOUT;
    while [PULSE_SOCKET, "pipewire-0"].iter().any(|socket| UnixStream::connect(folder.join(socket)).is_err()) {
        if !processes.is_first_running() || Instant::now() > deadline {
            return Err(failed("pipewire", "it did not open its sockets"));
        }
        thread::sleep(Duration::from_millis(5));
    }
    processes.spawn(&mut quiet("wireplumber")).map_err(|error| failed("wireplumber", error))?;
    // A program that starts before the sink is the default finds no output.
    let mut inspect = quiet("wpctl");
    inspect.args(["inspect", "@DEFAULT_AUDIO_SINK@"]);
    while !inspect.status().map_err(|error| failed("wpctl", error))?.success() {
        if Instant::now() > deadline {
            return Err(failed("wireplumber", "it did not choose an output"));
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
