//! `framewire computer serve`: the supervisor, and unless it is given a relay, one in the same process.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use framewire_command::{
    self as command, admin::AdminListener, note, print, problem_text, read_text, secret, state_files,
};
use framewire_computer::{RelayAccess, Supervisor, SupervisorEvent, SupervisorOptions, api};
use framewire_engine::{NodeOptions, Problem, code, system_error};
use framewire_relay::{RecordingOptions, Relay, RelayOptions};
use ipnet::Ipv4Net;
use rustix::process::{Resource, Rlimit};
use serde_json::json;
use tokio::net::TcpListener;

use crate::{
    destination::{self, Destination},
    token_store::TokenStore,
};

pub(super) const ADMIN_KIND: &str = "computers";
/// Not that of `share`, so that both can run.
const DEFAULT_PORT: u16 = 7422;
const MAX_REQUEST_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
#[command(mut_arg("listen", |listen| listen.help("Serve on this address and port, TCP and UDP [default: 127.0.0.1:7422]")))]
#[command(mut_arg("lan", |lan| lan.help("Let other machines connect: serve HTTPS on every address")))]
pub(super) struct Arguments {
    #[command(flatten)]
    destination: destination::Arguments,
    /// How long a computer stays awake without a call, a command or a person watching
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = command::parse_lifetime)]
    idle: Duration,
    /// Save each home there when it sleeps, so that any host can wake it. The AWS_ variables give the credentials
    #[arg(long, value_name = "s3://BUCKET/PREFIX", env = "FRAMEWIRE_COMPUTER_STORAGE")]
    storage: Option<String>,
    /// Give no computer a network
    #[arg(long)]
    no_network: bool,
    /// Let computers connect to these private networks or addresses of this host, such as 10.1.0.0/16,192.168.1.5
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_network, conflicts_with = "no_network")]
    reach: Vec<Ipv4Net>,
    /// How long the computers that one person or agent wakes may be awake in a calendar month
    #[arg(long, value_name = "TIME", value_parser = command::parse_lifetime)]
    max_awake_per_waker: Option<Duration>,
    /// Serve the HTTP API and the metrics there; a port alone is on loopback
    #[arg(long, value_name = "ADDR:PORT", default_value = "127.0.0.1:0")]
    api: String,
    /// Record each computer while it is awake, into this folder
    #[arg(long, value_name = "DIR", conflicts_with_all = ["relay", "relay_file"])]
    record: Option<PathBuf>,
}

fn parse_network(text: &str) -> Result<Ipv4Net, &'static str> {
    let network = text.trim().parse().or_else(|_| text.trim().parse::<Ipv4Addr>().map(Ipv4Net::from));
    network.map_err(|_| "give an IPv4 address or network, such as 192.168.1.5 or 10.1.0.0/16")
}

async fn start_relay(listen: SocketAddr, state_dir: &Path, record: Option<PathBuf>) -> Result<Arc<Relay>, Problem> {
    let mut options = RelayOptions::new(listen, state_dir.into());
    options.audit = true;
    options.max_nodes = Some(usize::MAX);
    options.recording = record.map(RecordingOptions::new);
    Relay::start(&options).await.map(Arc::new)
}

fn local_access(relay: &Arc<Relay>, is_recording: bool) -> RelayAccess {
    let relay = Arc::downgrade(relay);
    RelayAccess::Local(Arc::new(move |name: &str, options: &mut NodeOptions| {
        let relay = relay.upgrade().ok_or_else(|| Problem::lost("the relay has stopped"))?;
        options.local_relay = Some(Box::new(relay.local()));
        options.offers_replay = is_recording;
        relay.local_node_link(name)
    }))
}

/// Made at the first start. Returns its file too.
fn api_token(state_dir: &Path) -> Result<(String, PathBuf), Problem> {
    let path = state_dir.join("computers/api-token");
    let text = state_files::create(&path, &secret::generate()).and_then(|()| read_text(&path, 1000));
    match text.map_err(|error| state_files::unusable(&path, error))?.trim() {
        token if token.len() >= secret::MIN_LENGTH => Ok((token.into(), path)),
        _ => Err(state_files::unusable(&path, format_args!("a token has at least {} characters", secret::MIN_LENGTH))),
    }
}

fn announce(
    supervisor: &Supervisor,
    relay_url: &str,
    api: &TcpListener,
    token_file: &Path,
    json: bool,
) -> Result<(), Problem> {
    let api_url = format!("http://{}", api.local_addr().map_err(|error| system_error("listen for the API", error))?);
    if json {
        let limits_memory = supervisor.limits_memory();
        print(json!({
            "event": "ready", "url": relay_url, "api_url": api_url, "api_token_file": token_file, "limits_memory": limits_memory,
        }));
        return Ok(());
    }
    if !supervisor.limits_memory() {
        note("Memory is not limited, since this process has no cgroup of its own. The systemd unit gives it one.");
    }
    print(format_args!(
        "Serving computers at {relay_url}, and their API at {api_url}. Make one: framewire computer create NAME"
    ));
    Ok(())
}

pub(super) async fn run(
    arguments: Arguments,
    state_dir: PathBuf,
    ca_file: Option<PathBuf>,
    json: bool,
) -> Result<(), Problem> {
    let mut stop_signal = std::pin::pin!(command::stop_signal()?);
    // At a remote relay, each computer has a socket.
    let most = rustix::process::getrlimit(Resource::Nofile).maximum;
    _ = rustix::process::setrlimit(
        Resource::Nofile,
        Rlimit { current: most.map(|most| most.min(1 << 16)), maximum: most },
    );

    let (mut relay, mut token_store) = (None, None);
    let (access, relay_url) = match arguments.destination.resolve(DEFAULT_PORT)? {
        Destination::RemoteRelay(link) if link.role() != framewire_engine::Role::Node => {
            let hint = "Make one with `framewire-relay token --role node --node HOST`.";
            return Err(Problem::new(code::TOKEN_INVALID, "The relay's link is not a node's.", hint));
        }
        Destination::RemoteRelay(link) => {
            let renewed = token_store.insert(TokenStore::new(&state_dir, &link)).load(&link);
            let url = format!("https://{}", link.authority());
            (RelayAccess::Remote(renewed.unwrap_or(link)), url)
        }
        Destination::EmbeddedRelay(listen) => {
            let is_recording = arguments.record.is_some();
            let relay = relay.insert(start_relay(listen, &state_dir, arguments.record).await?);
            (local_access(relay, is_recording), relay.url())
        }
    };
    let mut options = SupervisorOptions::new(state_dir.clone(), access);
    options.program = std::env::current_exe().map_err(|error| system_error("find this program", error))?;
    options.idle = arguments.idle;
    options.storage = arguments.storage;
    options.has_network = !arguments.no_network;
    options.reachable_networks.clone_from(&arguments.reach);
    options.max_awake_per_waker = arguments.max_awake_per_waker;
    options.ca_file = ca_file;
    let supervisor = Supervisor::start(options).await?;

    let (token, token_file) = api_token(&state_dir)?;
    let listener = crate::listen::bind(&arguments.api, "--api").await?;
    let admin = AdminListener::bind(&state_dir, ADMIN_KIND)?.with_long_requests(MAX_REQUEST_BYTES);
    announce(&supervisor, &relay_url, &listener, &token_file, json)?;
    let handler = supervisor.clone();
    let following = async {
        loop {
            if let (SupervisorEvent::Renewed(link), Some(store)) = (supervisor.next_event().await?, &token_store)
                && let Err(problem) = store.save(&link)
            {
                note(problem_text("warning", &problem));
            }
        }
    };
    let outcome = tokio::select! {
        () = admin.serve(move |request| api::handle(handler.clone(), request)) => Ok(()),
        () = api::serve_http(supervisor.clone(), listener, token) => Ok(()),
        outcome = following => outcome,
        () = &mut stop_signal => Ok(()),
    };
    supervisor.stop().await;
    if let Some(relay) = relay.and_then(Arc::into_inner) {
        relay.stop().await;
    }
    outcome
}
