//! `framewire share`: a node, and unless it is given a relay, one in the same process.

pub(crate) mod admin;
mod arguments;
mod folder;
mod recording;
mod report;

use std::{net::SocketAddr, path::PathBuf};

use framewire_command::{self as command, note, problem_text};
use framewire_engine::{Link, NodeEvent, NodeOptions, Permissions, PresetName, Problem, Source, code};
use framewire_relay::{Relay, RelayOptions};

use self::report::Reporter;
use crate::source::{self, Needs, SourceKind};
use crate::{destination::Destination, secrets, token_store::TokenStore};

pub(crate) use self::arguments::Arguments;
pub(crate) async fn run(arguments: Arguments, ca_file: Option<PathBuf>, json: bool) -> Result<(), Problem> {
    let mut stop_signal = std::pin::pin!(command::stop_signal()?);
    let highest_preset = PresetName::pinned(&arguments.preset)?.unwrap_or_default();
    let allow = arguments.permissions()?;
    let folder = arguments.folder(allow, ca_file.as_deref())?;
    let environment = arguments.environment()?;
    let secrets = secrets::read(&arguments.secret)?;
    let destination = arguments.destination.resolve(framewire_relay::DEFAULT_PORT)?;
    let watch_scopes = arguments.watch_scopes(&destination)?;
    let label = arguments.recording.validated_label(matches!(destination, Destination::RemoteRelay(_)))?;
    let (relay, link) = match destination {
        Destination::RemoteRelay(_) if arguments.name.is_some() => {
            return Err(Problem::invalid("At a relay, the node's name is the one in its link.", "Leave out --name."));
        }
        Destination::RemoteRelay(link) => (None, link),
        Destination::EmbeddedRelay(listen) => {
            let relay = start_embedded_relay(&arguments, listen, allow).await?;
            let name = arguments.name.clone().unwrap_or_else(|| default_name(&arguments.desktop));
            let link = relay.local_node_link(&name)?;
            (Some(relay), link)
        }
    };
    let node_name = link.node().to_owned();
    let links_file =
        if arguments.keep_links { Some(arguments.desktop.state_dir()?.join("links").join(&node_name)) } else { None };
    let skills =
        if allow.teach { arguments.desktop.state_dir()?.join("skills").join(&node_name) } else { PathBuf::new() };
    let needs = Needs {
        input: allow.control,
        sound: arguments.sound,
        resizing: allow.resize,
        downloads: folder.clone(),
        environment: environment.clone(),
    };
    let source = tokio::select! {
        source = arguments.desktop.open(needs) => source?,
        () = &mut stop_signal => return Ok(()),
    };
    if arguments.desktop.kind() == SourceKind::Virtual {
        announce_virtual_desktop(&source, arguments.desktop.is_auto());
    }

    let start_node = |link: Link| {
        let mut options = NodeOptions::default();
        options.link_lifetime = arguments.expires;
        options.highest_preset = highest_preset;
        options.ca_file = ca_file.clone();
        options.allow = allow;
        options.sound = arguments.sound;
        options.asks_to_join = arguments.ask_to_join;
        options.watermark = arguments.watermark;
        options.control_times = arguments.control_times();
        options.folder = folder.clone();
        options.label = label.clone();
        options.waits_for_relay = arguments.wait;
        options.links_file = links_file.clone();
        options.watch_scopes = watch_scopes.clone();
        options.environment = environment.clone();
        options.secrets = secrets.clone();
        options.offers_replay = arguments.recording.record.is_some();
        options.local_relay = relay.as_ref().map(|relay| Box::new(relay.local()) as _);
        options.encoder = arguments.encoder();
        framewire_agent::teach::start_node(source.clone(), link, options, &skills)
    };
    let token_store = match arguments.desktop.state_dir() {
        Ok(state_dir) if relay.is_none() => Some(TokenStore::new(&state_dir, &link)),
        _ => None,
    };
    let starting = async {
        if let Some(renewed) = token_store.as_ref().and_then(|store| store.load(&link)) {
            match start_node(renewed).await {
                // The saved token is damaged, so the original is tried.
                Err(problem) if problem.code() == code::TOKEN_INVALID => {}
                started => return started,
            }
        }
        start_node(link).await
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
        has_sound: arguments.sound,
        asks_to_join: arguments.ask_to_join,
        recording: arguments.recording.options(),
        is_recorded: false,
        has_label: label.is_some(),
        is_ready: false,
    };
    // A node that only dials a relay may have no state folder that it can write to.
    let mut admin_calls = match arguments.desktop.state_dir().and_then(|state_dir| admin::listen(&state_dir)) {
        Ok(calls) => Some(calls),
        Err(problem) => {
            note(problem_text("warning: `framewire viewers` cannot reach this share", &problem));
            None
        }
    };
    let result = loop {
        tokio::select! {
            event = node.next_event() => match event {
                Ok(NodeEvent::Renewed(link)) => {
                    if let Some(store) = &token_store
                        && let Err(problem) = store.save(&link)
                    {
                        note(problem_text("warning", &problem));
                    }
                }
                Ok(event) => reporter.report(event),
                Err(problem) => break Err(problem),
            },
            Some(call) = async { admin_calls.as_mut()?.recv().await } => admin::handle(call, &node, &node_name).await,
            () = &mut stop_signal => break Ok(()),
        }
    };
    drop(admin_calls);
    // First, since a node that stops kills the programs that its commands have started.
    source.close_browsers();
    for event in node.stop().await {
        reporter.report(event);
    }
    if let Some(relay) = relay {
        relay.stop().await;
    }
    result
}

async fn start_embedded_relay(arguments: &Arguments, listen: SocketAddr, allow: Permissions) -> Result<Relay, Problem> {
    let mut options = RelayOptions::new(listen, arguments.desktop.state_dir()?);
    options.audit = allow.any();
    options.recording = arguments.recording.options();
    Relay::start(&options).await
}

/// The host name, reduced to what a link can hold. Anything but this machine's desktop gets a suffix, so that its links
/// cannot open that desktop.
fn default_name(desktop: &source::Arguments) -> String {
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    let sanitized: String =
        host.chars().take_while(|&c| c != '.').filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(50).collect();
    let name = Some(sanitized.trim_start_matches('-')).filter(|name| !name.is_empty()).unwrap_or("desktop");
    let part = if desktop.is_partial() { "-part" } else { "" };
    let name = format!("{name}{part}");
    match desktop.kind() {
        SourceKind::Virtual => format!("{name}-virtual"),
        SourceKind::Browser => format!("{name}-browser"),
        SourceKind::Vnc => format!("{name}-vnc"),
        SourceKind::None => format!("{name}-terminal"),
        _ => name,
    }
}

fn announce_virtual_desktop(source: &Source, is_fallback: bool) {
    let subject = if is_fallback { "There is no display, so framewire" } else { "framewire" };
    let environment: Vec<_> = source.environment().iter().map(|(name, value)| format!("{name}={value}")).collect();
    note(format_args!("{subject} started a virtual desktop, and stops it on exit. To open a program there:"));
    note(format_args!("  {} PROGRAM", environment.join(" ")));
}
