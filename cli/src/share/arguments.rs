//! The flags of `share`, and their validation.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use framewire_command::{self as command, note};
use framewire_engine::{ControlTimes, EncoderChoice, Grant, Permissions, Problem, Scope};

use super::{
    folder::{self, PrivatePath},
    recording,
};
use crate::source::{self, Environment, SourceKind};
use crate::{
    destination::{self, Destination},
    secrets,
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(super) destination: destination::Arguments,
    /// Keep trying a relay that cannot be reached at first, as one that is lost later always is
    #[arg(long)]
    pub(super) wait: bool,
    /// The highest preset that viewers get: native, sharp, smooth or steady
    #[arg(long, value_name = "NAME", default_value = "auto")]
    pub(super) preset: String,
    /// The video encoder: auto, none, or a GStreamer element such as x264enc
    #[arg(long, value_name = "NAME", default_value = "auto")]
    encoder: String,
    /// What viewers see this desktop called [default: the host name]
    #[arg(long)]
    pub(super) name: Option<String>,
    /// How long a printed link and its connections last. A new one is printed before then
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = command::parse_lifetime)]
    pub(super) expires: Duration,
    /// Let the printed links work after a restart too. They never gain a right
    #[arg(long)]
    pub(super) keep_links: bool,
    /// Send the desktop's sound too. A virtual desktop or a new browser gets a sound server of its own
    #[arg(long)]
    pub(super) sound: bool,
    /// Whoever comes with the watch link or the control link sees nothing until `framewire viewers --admit` lets them in
    #[arg(long)]
    pub(super) ask_to_join: bool,
    /// framewire's viewers draw each viewer's name and the time over the picture. This deters copying, and cannot prevent it
    #[arg(long)]
    pub(super) watermark: bool,
    /// What the watch link and the replay link show besides the picture and the sound: any of terminal, exec, files, viewers,
    /// replay and history, joined by commas
    #[arg(long, value_name = "LIST", num_args = 1..)]
    watch_scope: Vec<String>,
    /// A variable for the programs that are started, which get only the locale, PATH, HOME, the display and the session.
    /// Without a value it is passed on. Repeat for more
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
    /// What whoever takes control may do: any of control (pointer and keyboard), paste, clipboard (paste, and copy out), resize,
    /// teach (demonstrations and skills), terminal, exec and files, joined by commas.
    /// With exec=ask or files=ask, a person approves each use
    #[arg(long, value_name = "LIST", num_args = 1..)]
    allow: Vec<String>,
    /// A password that an agent can have typed by its name, and cannot read. The file holds it on one line. Repeat for more
    #[arg(long, value_name = "NAME=FILE", requires = "allow")]
    pub(super) secret: Vec<String>,
    /// The folder that files are under, where commands start, and where a browser saves downloads [default: the current one]
    #[arg(long, value_name = "DIR", requires = "allow")]
    folder: Option<PathBuf>,
    /// Control ends after so long without input [default: 10m]
    #[arg(long, value_name = "TIME", requires = "allow", value_parser = command::parse_lifetime)]
    control_idle: Option<Duration>,
    /// Control ends after so long in all, which its holder can double [default: 60m]
    #[arg(long, value_name = "TIME", requires = "allow", value_parser = command::parse_lifetime)]
    control_ceiling: Option<Duration>,
    /// Silence declines a request for control, or refuses a command or a file, after so long [default: 60s]
    #[arg(long, value_name = "TIME", requires = "allow", value_parser = command::parse_lifetime)]
    control_answer: Option<Duration>,
    #[command(flatten)]
    pub(super) recording: recording::Arguments,
    #[command(flatten)]
    pub(super) desktop: source::Arguments,
}

impl Arguments {
    pub(super) fn permissions(&self) -> Result<Permissions, Problem> {
        let allow: Permissions = self.allow.join(",").parse()?;
        if self.desktop.kind() == SourceKind::None
            && (!allow.any() || allow.control || allow.paste || allow.resize || allow.teach)
        {
            let message = "`--source none` has no desktop, so it has only a terminal, commands and files to share.";
            return Err(Problem::invalid(message, "Give `--allow terminal`, exec or files, and leave out the rest."));
        }
        Ok(allow)
    }

    pub(super) fn folder(&self, allow: Permissions, ca_file: Option<&Path>) -> Result<Option<PathBuf>, Problem> {
        let folder = self.folder.clone().or((allow.files != Grant::Never).then(|| ".".into()));
        let folder = folder.as_deref().map(folder::canonicalize).transpose()?;
        // Checked even if `exec` is allowed, since a link can have `files` without it.
        if let Some(folder) = folder.as_ref().filter(|_| allow.files != Grant::Never) {
            folder::check_excludes(folder, &self.private_paths(ca_file))?;
        }
        Ok(folder)
    }

    fn private_paths(&self, ca_file: Option<&Path>) -> Vec<PrivatePath> {
        let has_temporary_files = [SourceKind::Virtual, SourceKind::Browser].contains(&self.desktop.kind());
        // Whoever reads the keys or the node's link can make any link, and approve their own requests with it.
        let paths = [
            (self.desktop.state_dir().ok(), "framewire's own keys"),
            (self.destination.relay_file.clone(), "the node's link"),
            (ca_file.map(Into::into), "the authorities that framewire trusts"),
            (self.recording.record.clone(), "the recordings"),
        ];
        let mut private = Vec::new();
        for (path, description) in paths {
            if let Some(path) = path {
                private.push(PrivatePath { path, description, includes_subfolders: false });
            }
        }
        for (_, path) in
            self.secret.iter().filter_map(|argument| secrets::split(argument).ok()).filter(|(_, path)| path.exists())
        {
            private.push(PrivatePath { path, description: "a secret", includes_subfolders: false });
        }
        if let Some(path) = self.desktop.profile.clone() {
            private.push(PrivatePath { path, description: "the browser's profile", includes_subfolders: true });
        }
        if has_temporary_files {
            let description = "the desktop's temporary files";
            private.push(PrivatePath { path: std::env::temp_dir(), description, includes_subfolders: false });
        }
        private
    }

    pub(super) fn watch_scopes(&self, destination: &Destination) -> Result<Vec<Scope>, Problem> {
        let scopes = Scope::parse_list(&self.watch_scope.join(","))?;
        let is_for_recordings = scopes.contains(&Scope::Replay) || scopes.contains(&Scope::History);
        if is_for_recordings && matches!(destination, Destination::RemoteRelay(_)) {
            let hint = "Ask its operator for a link from `framewire-relay token --scope replay`.";
            return Err(Problem::invalid("With --relay, the recordings are the relay's.", hint));
        }
        if is_for_recordings && self.recording.record.is_none() {
            return Err(Problem::invalid(
                "The scopes replay and history are for recordings, and none is made.",
                "Add `--record DIR`.",
            ));
        }
        Ok(scopes)
    }

    pub(super) fn environment(&self) -> Result<Environment, Problem> {
        let mut variables = Vec::new();
        for argument in &self.env {
            let text = argument.to_str().filter(|text| !text.is_empty() && !text.starts_with('='));
            let text =
                text.ok_or_else(|| Problem::invalid("--env takes NAME or NAME=VALUE, in UTF-8.", "Correct it."))?;
            let (name, value) = match text.split_once('=') {
                Some((name, value)) => (name, Some(value.into())),
                None => (text, std::env::var_os(text)),
            };
            match value {
                Some(value) => variables.push((name.into(), value)),
                None => note(format_args!("warning: --env {name} passes nothing on, since that variable is not set.")),
            }
        }
        Ok(variables)
    }

    pub(super) fn encoder(&self) -> EncoderChoice {
        match self.encoder.trim() {
            "auto" => EncoderChoice::Best,
            "none" => EncoderChoice::None,
            name => EncoderChoice::Named(name.into()),
        }
    }

    pub(super) fn control_times(&self) -> ControlTimes {
        let mut times = ControlTimes::default();
        times.idle = self.control_idle.unwrap_or(times.idle);
        times.ceiling = self.control_ceiling.unwrap_or(times.ceiling);
        times.answer = self.control_answer.unwrap_or(times.answer);
        times
    }
}
