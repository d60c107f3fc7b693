//! `framewire share`: a node, and unless it is given one, a relay in the same process.

pub(crate) mod admin;
mod destination;
mod folder;
mod joined;
mod record;
mod report;

use std::{
    ffi::OsString,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use framewire_engine::{
    ControlTimes, EncoderChoice, Grant, Link, Node, NodeEvent, NodeOptions, Permissions, PresetName, Problem, Scope,
    code,
};
use framewire_relay::{
    Relay, RelayOptions,
    command::{self, note, problem_text},
};

use self::{destination::Destination, folder::Private, joined::Joined, report::Reporter};
use crate::source::{self, Kind, Variables};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    destination: destination::Arguments,
    /// Keep trying a relay that cannot be reached at first, as one that is lost later always is
    #[arg(long)]
    wait: bool,
    /// The highest preset that viewers get: native, sharp, smooth or steady
    #[arg(long, value_name = "NAME", default_value = "auto")]
    preset: String,
    /// The video encoder: auto, none, or a GStreamer element such as x264enc
    #[arg(long, value_name = "NAME", default_value = "auto")]
    encoder: String,
    /// What viewers see this desktop called [default: the host name]
    #[arg(long)]
    name: Option<String>,
    /// How long a printed link and its connections last. A new one is printed before then
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = command::parse_lifetime)]
    expires: Duration,
    /// Let the printed links work after a restart too. They never gain a right
    #[arg(long)]
    keep_links: bool,
    /// What the watch link and the replay link show besides the picture: any of terminal, exec, files, replay and history, joined by commas
    #[arg(long, value_name = "LIST", num_args = 1..)]
    watch_scope: Vec<String>,
    /// A variable for the programs that are started, which get only the locale, PATH, HOME, the display and the session.
    /// Without a value it is passed on. Repeat for more
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
    /// What whoever takes control may do: any of control (pointer and keyboard), paste, terminal, exec and files, joined by commas.
    /// With exec=ask or files=ask, a person approves each use
    #[arg(long, value_name = "LIST", num_args = 1..)]
    allow: Vec<String>,
    /// The folder that files are under, and where commands start [default: the current one]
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
    recording: record::Arguments,
    #[command(flatten)]
    desktop: source::Arguments,
}

impl Arguments {
    fn permissions(&self) -> Result<Permissions, Problem> {
        let allow: Permissions = self.allow.join(",").parse()?;
        if self.desktop.kind() == Kind::None && (!allow.any() || allow.control || allow.paste) {
            let message = "`--source none` has no desktop, so it has only a terminal, commands and files to share.";
            return Err(Problem::invalid(
                message,
                "Give `--allow terminal`, exec or files, and leave out control and paste.",
            ));
        }
        Ok(allow)
    }

    fn folder(&self, allow: Permissions, ca_file: Option<&Path>) -> Result<Option<PathBuf>, Problem> {
        let folder = self.folder.clone().or((allow.files != Grant::Never).then(|| ".".into()));
        let folder = folder.as_deref().map(folder::find).transpose()?;
        // Also under `exec`, since a link can have `files` without it.
        if let Some(folder) = folder.as_ref().filter(|_| allow.files != Grant::Never) {
            folder::check_apart(folder, &self.private_paths(ca_file))?;
        }
        Ok(folder)
    }

    fn private_paths(&self, ca_file: Option<&Path>) -> Vec<Private> {
        let has_temporary_files = [Kind::Virtual, Kind::Browser].contains(&self.desktop.kind());
        // Whoever reads the keys or the node's link can make any link, and approve their own requests with it.
        let paths = [
            (self.desktop.state_dir().ok(), "framewire's own keys", false),
            (self.destination.relay_file.clone(), "the node's link", false),
            (ca_file.map(Into::into), "the authorities that framewire trusts", false),
            (self.recording.record.clone(), "the recordings", false),
            (self.desktop.profile.clone(), "the browser's profile", true),
            (has_temporary_files.then(std::env::temp_dir), "the desktop's temporary files", false),
        ];
        paths.into_iter().filter_map(|(path, what, is_whole)| Some(Private { path: path?, what, is_whole })).collect()
    }

    fn watch_scopes(&self, destination: &Destination) -> Result<Vec<Scope>, Problem> {
        let scopes = Scope::parse_list(&self.watch_scope.join(","))?;
        let is_for_recordings = scopes.contains(&Scope::Replay) || scopes.contains(&Scope::History);
        if is_for_recordings && matches!(destination, Destination::Relay(_)) {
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

    fn environment(&self) -> Result<Variables, Problem> {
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

    fn control_times(&self) -> ControlTimes {
        let mut times = ControlTimes::default();
        times.idle = self.control_idle.unwrap_or(times.idle);
        times.ceiling = self.control_ceiling.unwrap_or(times.ceiling);
        times.answer = self.control_answer.unwrap_or(times.answer);
        times
    }
}

/// The host name, as far as a link can hold it. A virtual desktop, a browser or a terminal has its own, so that its links open no other.
fn default_name(kind: Kind) -> String {
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    let plain: String =
        host.chars().take_while(|&c| c != '.').filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(50).collect();
    let name = Some(plain.trim_start_matches('-')).filter(|name| !name.is_empty()).unwrap_or("desktop");
    match kind {
        Kind::Virtual => format!("{name}-virtual"),
        Kind::Browser => format!("{name}-browser"),
        Kind::None => format!("{name}-terminal"),
        _ => name.into(),
    }
}

async fn embedded_relay(
    arguments: &Arguments,
    listen: SocketAddr,
    allow: Permissions,
) -> Result<(Relay, Link), Problem> {
    let mut options = RelayOptions::new(listen, arguments.desktop.state_dir()?);
    (options.audit, options.recording) = (allow.any(), arguments.recording.options());
    let relay = Relay::start(&options).await?;
    let name = arguments.name.clone().unwrap_or_else(|| default_name(arguments.desktop.kind()));
    let link = relay.local_node_link(&name)?;
    Ok((relay, link))
}

pub(crate) async fn run(arguments: Arguments, ca_file: Option<PathBuf>, json: bool) -> Result<(), Problem> {
    let mut stop_signal = std::pin::pin!(command::stop_signal()?);
    let highest_preset = PresetName::pinned(&arguments.preset)?.unwrap_or_default();
    let allow = arguments.permissions()?;
    let folder = arguments.folder(allow, ca_file.as_deref())?;
    let environment = arguments.environment()?;
    let destination = arguments.destination.resolve()?;
    let watch_scopes = arguments.watch_scopes(&destination)?;
    let label = arguments.recording.check(matches!(destination, Destination::Relay(_)))?;
    let (relay, link) = match destination {
        Destination::Relay(_) if arguments.name.is_some() => {
            return Err(Problem::invalid("At a relay, the node's name is the one in its link.", "Leave out --name."));
        }
        Destination::Relay(link) => (None, link),
        Destination::OwnRelay(listen) => {
            embedded_relay(&arguments, listen, allow).await.map(|(relay, link)| (Some(relay), link))?
        }
    };
    let node_name = link.node().to_owned();
    let links_file = match arguments.keep_links {
        true => Some(arguments.desktop.state_dir()?.join("links").join(&node_name)),
        false => None,
    };
    let source = tokio::select! {
        source = arguments.desktop.open(allow.control, environment.clone()) => source?,
        () = &mut stop_signal => return Ok(()),
    };
    if arguments.desktop.kind() == Kind::Virtual {
        let why = if arguments.desktop.is_auto() { "There is no display, so framewire" } else { "framewire" };
        let environment: Vec<_> = source.environment().iter().map(|(name, value)| format!("{name}={value}")).collect();
        note(format_args!("{why} started a virtual desktop, and stops it on exit. To open a program there:"));
        note(format_args!("  {} PROGRAM", environment.join(" ")));
    }

    let start = |link: Link| {
        let mut options = NodeOptions::default();
        (options.link_lifetime, options.highest_preset, options.ca_file) =
            (arguments.expires, highest_preset, ca_file.clone());
        (options.allow, options.control_times) = (allow, arguments.control_times());
        (options.folder, options.label, options.waits_for_relay) = (folder.clone(), label.clone(), arguments.wait);
        options.links_file = links_file.clone();
        options.watch_scopes = watch_scopes.clone();
        options.environment = environment.clone();
        options.offers_replay = arguments.recording.record.is_some();
        options.local_relay = relay.as_ref().map(|relay| Box::new(relay.local()) as _);
        options.encoder = match arguments.encoder.trim() {
            "auto" => EncoderChoice::Best,
            "none" => EncoderChoice::None,
            name => EncoderChoice::Named(name.into()),
        };
        Node::start(source.clone(), link, options)
    };
    let joined =
        arguments.desktop.state_dir().ok().filter(|_| relay.is_none()).map(|folder| Joined::new(&folder, &link));
    let starting = async {
        let Some(renewed) = joined.as_ref().and_then(|joined| joined.renewed(&link)) else { return start(link).await };
        match start(renewed).await {
            // The saved one is damaged.
            Err(problem) if problem.code() == code::TOKEN_INVALID => start(link).await,
            started => started,
        }
    };
    let mut node = tokio::select! {
        node = starting => node?,
        () = &mut stop_signal => return Ok(()),
    };
    let mut reporter = Reporter {
        json,
        source: &source,
        relay: relay.as_ref(),
        encoder: node.encoder().map(Into::into),
        allow,
        folder: folder.as_deref(),
        watch_scopes: &watch_scopes,
        keeps_links: arguments.keep_links,
        recording: arguments.recording.options(),
        is_recorded: false,
        has_label: label.is_some(),
        is_ready: false,
    };
    // A node that only dials a relay may have no state folder that it can write to.
    let listening = arguments.desktop.state_dir().and_then(|folder| admin::listen(&folder));
    let mut calls = listening
        .inspect_err(|problem| note(problem_text("warning: `framewire viewers` cannot reach this share", problem)))
        .ok();
    let outcome = loop {
        tokio::select! {
            event = node.next_event() => match event {
                Ok(NodeEvent::Renewed(link)) => {
                    let failure = joined.iter().find_map(|joined| joined.keep(&link).err());
                    failure.into_iter().for_each(|problem| note(problem_text("warning", &problem)));
                }
                Ok(event) => reporter.report(event),
                Err(problem) => break Err(problem),
            },
            Some(call) = async { calls.as_mut()?.recv().await } => admin::answer(call, &node, &node_name).await,
            () = &mut stop_signal => break Ok(()),
        }
    };
    drop(calls);
    node.stop().await.into_iter().for_each(|event| reporter.report(event));
    if let Some(relay) = relay {
        relay.stop().await;
    }
    outcome
}
