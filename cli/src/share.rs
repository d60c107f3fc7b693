//! `framewire share`: a node, and unless it is given one, a relay in the same process.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use framewire_engine::{EncoderChoice, Link, Node, NodeEvent, NodeOptions, PresetName, Problem, Source, code};
use framewire_relay::{
    DEFAULT_PORT, Relay, RelayOptions, Role,
    command::{self, note, print, printable, problem_json, problem_text},
    lan_addresses, parse_listen,
};
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use serde_json::json;

use crate::{
    joined::Joined,
    source::{self, Kind},
};

/// The node's own token never leaves this process.
const FOR_GOOD: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Serve on this address and port, TCP and UDP; port 0 is any free one [default: 127.0.0.1:7420]
    #[arg(long, value_name = "ADDR:PORT", group = "where")]
    listen: Option<String>,
    /// Let other machines watch: serve HTTPS on every address, and print a QR code
    #[arg(long, group = "where")]
    lan: bool,
    /// Share through a relay, with the link from `framewire-relay token --role node`
    #[arg(long, value_name = "URL", group = "where")]
    relay: Option<String>,
    /// The highest preset that viewers get: native, sharp, smooth or steady
    #[arg(long, value_name = "NAME", default_value = "auto")]
    preset: String,
    /// The video encoder: auto, none, or a GStreamer element such as x264enc
    #[arg(long, value_name = "NAME", default_value = "auto")]
    encoder: String,
    /// What viewers see this desktop called [default: the host name]
    #[arg(long, conflicts_with = "relay")]
    name: Option<String>,
    /// How long a printed link lets viewers in. A new one is printed before then
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = command::parse_lifetime)]
    expires: Duration,
    #[command(flatten)]
    desktop: source::Arguments,
}

/// The host name, as far as a link can hold it. A virtual desktop or a browser has its own, so that its links open no other.
fn default_name(kind: Kind) -> String {
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    let plain: String =
        host.chars().take_while(|&c| c != '.').filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(50).collect();
    let name = Some(plain.trim_start_matches('-')).filter(|name| !name.is_empty()).unwrap_or("desktop");
    match kind {
        Kind::Virtual => format!("{name}-virtual"),
        Kind::Browser => format!("{name}-browser"),
        _ => name.into(),
    }
}

async fn embedded_relay(arguments: &Arguments) -> Result<(Relay, Link), Problem> {
    let ip = if arguments.lan { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
    let listen = arguments.listen.as_deref().map_or(Ok(SocketAddr::from((ip, DEFAULT_PORT))), parse_listen)?;
    let relay = Relay::start(&RelayOptions::new(listen, arguments.desktop.state_dir()?)).await?;
    let name = arguments.name.clone().unwrap_or_else(|| default_name(arguments.desktop.kind()));
    let link = relay.keys().link(&relay.url(), &name, Role::Node, "", FOR_GOOD)?;
    Ok((relay, link))
}

pub(crate) async fn run(arguments: Arguments, ca_file: Option<PathBuf>, json: bool) -> Result<(), Problem> {
    let mut stop_signal = std::pin::pin!(command::stop_signal()?);
    let highest_preset = PresetName::pinned(&arguments.preset)?.unwrap_or_default();
    let (relay, link) = match &arguments.relay {
        Some(link) => (None, link.parse()?),
        None => embedded_relay(&arguments).await.map(|(relay, link)| (Some(relay), link))?,
    };
    let source = tokio::select! {
        source = arguments.desktop.open() => source?,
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
    node.stop().await;
    if let Some(relay) = relay {
        relay.stop().await;
    }
    outcome
}

struct Reporter<'a> {
    json: bool,
    source: &'a Source,
    relay: Option<&'a Relay>,
    encoder: Option<String>,
    is_ready: bool,
}

impl Reporter<'_> {
    fn report(&mut self, event: NodeEvent) {
        let (json, text) = match event {
            NodeEvent::WatchLink { link, expires } => {
                let is_first = !std::mem::replace(&mut self.is_ready, true);
                let environment: serde_json::Map<_, _> =
                    self.source.environment().iter().map(|(name, value)| ((*name).into(), json!(value))).collect();
                let json = json!({
                    "event": if is_first { "ready" } else { "link" },
                    "watch_url": link.to_string(),
                    "expires": humantime::format_rfc3339_seconds(expires.min(SystemTime::now() + FOR_GOOD)).to_string(),
                    "source": self.source.description(),
                    "encoder": self.encoder,
                    "environment": environment,
                });
                let until = json["expires"].as_str().unwrap_or_default().replace('T', " ").replace('Z', " UTC");
                let text = if is_first {
                    self.introduction(&link, &until)
                } else {
                    format!("A new link, good until {until}:\n\n  {link}\n")
                };
                (json, text)
            }
            NodeEvent::Viewers(count) => {
                let text = match count {
                    0 => "Nobody is watching.".into(),
                    1 => "1 viewer is watching.".into(),
                    _ => format!("{count} viewers are watching."),
                };
                (json!({ "event": "viewers", "count": count }), text)
            }
            NodeEvent::Interrupted(problem) => {
                (problem_json("interrupted", &problem), problem_text("interrupted, and trying again", &problem))
            }
            NodeEvent::Resumed => (json!({ "event": "resumed" }), "Sharing again.".into()),
            NodeEvent::EncoderFailed(problem) => (problem_json("warning", &problem), problem_text("warning", &problem)),
            _ => return,
        };
        // The first line on stdout is the ready one.
        match (self.is_ready, self.json) {
            (true, true) => print(json),
            (true, false) => print(text),
            (false, _) => note(text),
        }
    }

    fn introduction(&self, link: &Link, until: &str) -> String {
        let motion =
            self.encoder.as_ref().map_or("goes as still pictures".into(), |name| format!("is encoded with {name}"));
        let mut text =
            format!("Sharing {} as {}. Motion {motion}.\n", self.source.description(), printable(link.node()));
        self.source.shortcomings().iter().for_each(|sentence| text += &format!("{sentence}\n"));
        text += &format!("\n  {link}\n\n");
        match self.relay {
            Some(relay) if relay.address().ip().is_loopback() => {
                text += "Only this machine can open it. Add --lan for others.\n"
            }
            Some(relay) => text += &lan_advice(relay, link),
            None => {}
        }
        text + &format!("Whoever opens the link before {until} can watch, but not control. Ctrl-C stops sharing.")
    }
}

fn lan_advice(relay: &Relay, link: &Link) -> String {
    let mut text = String::new();
    if let Ok(code) = QrCode::with_error_correction_level(link.to_string(), EcLevel::L) {
        let picture = code.render::<Dense1x2>().build();
        // Scanners want dark on light, whatever the terminal's theme.
        let is_terminal = std::io::IsTerminal::is_terminal(&std::io::stdout());
        let (on, off) = if is_terminal { ("\x1b[30;107m", "\x1b[0m") } else { ("", "") };
        picture.lines().for_each(|line| text += &format!("  {on}{line}{off}\n"));
    }
    let others: Vec<_> =
        lan_addresses().into_iter().filter(|ip| ip.is_ipv4()).skip(1).map(|ip| ip.to_string()).collect();
    if relay.address().ip().is_unspecified() && !others.is_empty() {
        text +=
            &format!("\nIf that address cannot be reached, put one of these in its place: {}.\n", others.join(", "));
    }
    text + &format!(
        "\nThe browser will warn that the connection is not private. It is encrypted, but with a certificate that this\n\
         machine made for itself, which no authority vouches for. Go on if the certificate's SHA-256 fingerprint is\n\n  {}\n\n",
        relay.keys().fingerprint()
    )
}
