//! `framewire-relay serve`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use framewire_command::{self as command, print};
use serde_json::json;

use super::{api, copy};
use crate::{
    Problem, Relay,
    admin_store::AdminStore,
    keys,
    secrets::Secrets,
    serve_info,
    settings::{PartialSettings, Settings},
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A TOML file with the settings below, as in `relay_bandwidth = "20 Mbit/s"`, and the presets
    #[arg(long, env = "FRAMEWIRE_RELAY_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Only check the settings, and print them
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    flags: PartialSettings,
}

pub(super) fn run(arguments: Arguments, folder: &Path, store: Arc<dyn AdminStore>, json: bool) -> Result<(), Problem> {
    let settings = Settings::load(arguments.flags, arguments.config.as_deref())?;
    if arguments.check {
        if let Some(files) = &settings.certificate {
            crate::certificates::read_signed(files)?;
        }
        if let Some(file) = &settings.trusted_keys {
            crate::keys::read_trusted(file)?;
        }
        print(if json { settings.to_json().to_string() } else { format!("{:#}", settings.to_json()) });
        return Ok(());
    }
    let is_clustered = store.open_cluster().is_some();
    if is_clustered && keys::has_token_key(folder) && serve_info::check_not_moved(folder).is_ok() {
        let message = format!("{} holds a relay's state, whose links would stop working.", folder.display());
        let hint = "Move it into the database with `framewire-relay migrate`, or give another --state-dir.";
        return Err(Problem::invalid(message, hint));
    }
    crate::descriptors::raise_limit();
    command::detach_output();
    command::runtime(tokio::runtime::Builder::new_multi_thread())?.block_on(async {
        let stop_signal = command::stop_signal()?;
        let is_pinned = settings.is_pinned();
        let routes = |admission| api::routes(admission, folder.into(), store.clone());
        let relay = Relay::launch(settings, folder, store.clone(), crate::Mode::Standalone, routes).await?;
        if is_clustered {
            copy::mark_moved(folder)?;
            // Whoever sets up Prometheus finds it where a single relay has it.
            folder.to_owned().replace(keys::METRICS_FILE, &keys::metrics_secret(store.secrets())?)?;
        }
        let url = relay.url();
        let fingerprint = is_pinned.then(|| relay.keys().fingerprint());
        if json {
            print(json!({ "event": "ready", "url": url, "listen": relay.address().to_string(), "fingerprint": fingerprint }));
        } else {
            let place = if is_clustered { "Postgres".into() } else { folder.display().to_string() };
            print(introduction(&relay, &place, fingerprint));
        }
        stop_signal.await;
        relay.stop().await;
        Ok(())
    })
}

fn introduction(relay: &Relay, place: &str, fingerprint: Option<String>) -> String {
    let url = relay.url();
    let address = relay.address();
    let advice = match fingerprint {
        None => String::new(),
        Some(_) if address.ip().is_loopback() => {
            format!("Only this machine can reach it. To let others in, add --listen 0.0.0.0:{}.\n", address.port())
        }
        Some(hash) => {
            format!("Browsers warn about its self-made certificate, whose SHA-256 fingerprint is\n  {hash}\n")
        }
    };
    format!(
        "The relay is at {url}, listening on {address} (TCP and UDP), with its state in {place}.\n{advice}\
         Make a link for `framewire share --relay` with\n  framewire-relay token --role node --node NAME"
    )
}
