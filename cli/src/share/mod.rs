//! `framewire share`: a node, and unless it is given one, a relay in the same process.

mod destination;
mod joined;
mod record;
mod report;

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use framewire_engine::{
    ControlTimes, EncoderChoice, Grant, Link, Node, NodeEvent, NodeOptions, Permissions, PresetName, Problem, code,
};
use framewire_relay::{
    Relay, RelayOptions, Role,
    command::{self, note, problem_text},
};

use self::{destination::Destination, joined::Joined, report::Reporter};
use crate::source::{self, Kind};

/// The node's own token never leaves this process.
const FOR_GOOD: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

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
    /// How long a printed link lets viewers in. A new one is printed before then
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = command::parse_lifetime)]
    expires: Duration,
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

    fn folder(&self, allow: Permissions) -> Result<Option<PathBuf>, Problem> {
        let folder = self.folder.clone().or((allow.files != Grant::Never).then(|| ".".into()));
        let found = |folder: PathBuf| {
            let lacking = |error| {
                Problem::invalid(
                    format!("The folder {} cannot be shared: {error}.", folder.display()),
                    "Give one that is there.",
                )
            };
            folder.canonicalize().map_err(lacking)
        };
        let folder = folder.map(found).transpose()?;
        // Whoever reads the keys or the node's link can make any link, and approve their own requests with it.
        let secrets = self.desktop.state_dir().into_iter().chain(self.destination.relay_file.clone());
        let mut secrets = secrets.flat_map(|path| path.canonicalize().or_else(|_| std::path::absolute(path)));
        if allow.files != Grant::Never
            && allow.exec != Grant::Always
            && folder.as_ref().is_some_and(|folder| secrets.any(|path| path.starts_with(folder)))
        {
            return Err(Problem::invalid(
                "The shared folder holds framewire's own keys, or the node's link.",
                "Give --folder a folder of its own.",
            ));
        }
        Ok(folder)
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
    let link = relay.keys().link(&relay.url(), &name, Role::Node, "", FOR_GOOD)?;
    Ok((relay, link))
}

pub(crate) async fn run(arguments: Arguments, ca_file: Option<PathBuf>, json: bool) -> Result<(), Problem> {
    let mut stop_signal = std::pin::pin!(command::stop_signal()?);
    let highest_preset = PresetName::pinned(&arguments.preset)?.unwrap_or_default();
    let allow = arguments.permissions()?;
    let folder = arguments.folder(allow)?;
    let destination = arguments.destination.resolve()?;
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
    let source = tokio::select! {
        source = arguments.desktop.open(allow.control) => source?,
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
        recording: arguments.recording.options().map(|options| (options, arguments.expires)),
        is_recorded: false,
        has_label: label.is_some(),
        is_ready: false,
    };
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
            () = &mut stop_signal => break Ok(()),
        }
    };
    node.stop().await.into_iter().for_each(|event| reporter.report(event));
    if let Some(relay) = relay {
        relay.stop().await;
    }
    outcome
}
