//! What a computer sees of its host.

use std::{
    fs, io,
    path::Path,
    process::{Command, Stdio},
};

use framewire_engine::Problem;

use super::spec::{HOME, RUNTIME_FOLDER, Role, Spec};

/// The keeper's private folder, and what it has there for the sandbox.
pub(super) const STAGING: &str = "/tmp";
pub(super) const STAGED_HOME: &str = "/tmp/home";
pub(super) const STAGED_PROGRAM: &str = "/tmp/framewire";
pub(super) const STAGED_PLUGIN_LIST: &str = "/tmp/gstreamer.bin";
const STAGED_ETC: &str = "/tmp/etc";
const STAGED_OPTIONS: &str = "/tmp/options";

const PROGRAM: &str = "/run/framewire/framewire";
const PLUGIN_LIST: &str = "/run/framewire/gstreamer.bin";
/// Of each folder that is held in memory.
const TMPFS_BYTES: &str = "1000000000";
/// Read-only, where the host has them.
const SYSTEM_FOLDERS: [&str; 10] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/opt/google",
    "/opt/microsoft",
    "/var/cache/fontconfig",
    "/sys/devices/system/cpu",
];
/// What programs need of `/etc`, by the start of its name. The rest can hold the host's credentials.
#[rustfmt::skip]
const ETC_PREFIXES: [&str; 34] = [
    "ImageMagick", "R", "X11", "alternatives", "at-spi2", "bash.bashrc", "bash_completion", "chromium", "crypto-policies",
    "dbus-1", "debian_version", "firefox", "fonts", "gimp", "gtk-", "inputrc", "java", "ld.so.cache", "libreoffice",
    "localtime", "magic", "mime.types", "os-release", "perl", "profile", "protocols", "python", "services", "shells",
    "terminfo", "texmf", "timezone", "vim", "xdg",
];
/// The trusted authorities, without the private keys that stand beside them.
const ETC_PATHS: [&str; 5] = ["ssl/certs", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs", "ca-certificates"];

/// Fails for a folder that every computer would see.
pub(crate) fn check_hidden(folder: &Path) -> Result<(), Problem> {
    let real = folder.canonicalize().unwrap_or(folder.into());
    let Some(shown) = SYSTEM_FOLDERS.into_iter().find(|shown| real.starts_with(shown)) else { return Ok(()) };
    Err(Problem::invalid(
        format!("Computers can read {shown}, which has the state folder."),
        "Give another --state-dir.",
    ))
}

fn own_etc(name: &str) -> [(&'static str, String); 7] {
    [
        ("passwd", format!("agent:x:1000:1000:agent:{HOME}:/bin/bash\nnobody:x:65534:65534:nobody:/:/bin/false\n")),
        ("group", "agent:x:1000:\nnogroup:x:65534:\n".into()),
        ("hostname", format!("{name}\n")),
        ("hosts", format!("127.0.0.1 localhost {name}\n::1 localhost\n")),
        // slirp4netns answers there.
        ("resolv.conf", "nameserver 10.0.2.3\n".into()),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".into()),
        (
            "machine-id",
            format!("{:032x}\n", name.bytes().fold(1_u128, |id, byte| id.wrapping_mul(257).wrapping_add(byte.into()))),
        ),
    ]
}

/// Writes the files that [`command`] needs.
pub(super) fn stage(spec: &Spec) -> io::Result<()> {
    // On the command line, the options would make `pkill -f chromium` match the sandbox itself.
    fs::write(STAGED_OPTIONS, options(spec)?)?;
    fs::create_dir(STAGED_ETC)?;
    own_etc(&spec.name).into_iter().try_for_each(|(file, text)| fs::write(Path::new(STAGED_ETC).join(file), text))
}

/// Shows a path of the host's, if that has it.
fn show(command: &mut Command, path: &Path) {
    match fs::read_link(path) {
        Ok(target) if path.canonicalize().is_ok_and(|real| real.starts_with("/usr")) => {
            command.arg("--symlink").arg(target).arg(path);
        }
        _ if path.exists() => _ = command.arg("--ro-bind").args([path, path]),
        _ => {}
    }
}

/// Bubblewrap's options, each followed by a null byte.
fn options(spec: &Spec) -> io::Result<Vec<u8>> {
    let mut command = Command::new("bwrap");
    command.args(["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]);
    command.args(spec.network.is_none().then_some("--unshare-net"));
    command.args(["--uid", "1000", "--gid", "1000", "--cap-drop", "ALL", "--new-session", "--die-with-parent"]);
    command.args(["--hostname", &spec.name, "--proc", "/proc", "--dev", "/dev"]);
    for (folder, mode) in [("/tmp", "1777"), ("/var/tmp", "1777"), ("/dev/shm", "1777"), (RUNTIME_FOLDER, "0700")] {
        command.args(["--size", TMPFS_BYTES, "--perms", mode, "--tmpfs", folder]);
    }
    command.args(["--perms", "1777", "--dir", "/tmp/.X11-unix"]);

    let is_needed = |name: &str| ETC_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && name != "profile.d";
    let etc = fs::read_dir("/etc")?.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_needed));
    let etc = etc.map(|entry| entry.path()).chain(ETC_PATHS.map(|path| Path::new("/etc").join(path)));
    for path in SYSTEM_FOLDERS.map(Into::into).into_iter().chain(etc) {
        show(&mut command, &path);
    }
    for (file, _) in own_etc(&spec.name) {
        command.arg("--ro-bind").args([STAGED_ETC, "/etc"].map(|folder| Path::new(folder).join(file)));
    }
    command.args(["--ro-bind", STAGED_PROGRAM, PROGRAM, "--ro-bind", STAGED_PLUGIN_LIST, PLUGIN_LIST]);
    command.args(["--bind", STAGED_HOME, HOME, "--chdir", HOME, "--remount-ro", "/dev", "--remount-ro", "/"]);

    // The guest must load no plugin from the home, which is the agent's.
    command.args(["--setenv", "HOME", "/nonexistent", "--setenv", "GST_REGISTRY", PLUGIN_LIST]);
    command.args(["--setenv", "PATH", "/usr/local/bin:/usr/bin:/bin"]);
    Ok(command.get_args().flat_map(|option| [option.as_encoded_bytes(), b"\0"].concat()).collect())
}

/// Its stdin is to be the guest's socket. That goes in as descriptor 3, which bubblewrap's own process in the sandbox
/// closes: the computer's programs could take it from there.
pub(super) fn command(spec: &Spec) -> io::Result<Command> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"exec bwrap --args 4 "$@" 3<&0 4<"$0" </dev/null"#, STAGED_OPTIONS]).stdout(Stdio::null());
    command
        .args(["/bin/sh", "-c", r#"exec "$@" <&3 3<&-"#, "sh", PROGRAM])
        .args(Role::Guest(spec.job.clone()).arguments()?);
    Ok(command)
}
