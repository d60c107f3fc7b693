//! The settings from one source, each optional. A setting has the same name as a key, a flag and a variable.

use std::{collections::BTreeMap, num::NonZeroU32, ops::RangeInclusive, path::PathBuf, str::FromStr};

use framewire_command::units::{Rate, Time, Volume};
use framewire_protocol::{PresetName, check_name};
use serde::{Deserialize, Deserializer, de::Error};

use crate::{
    Problem,
    address::{ProxyRange, base_url, parse_listen},
    origin::Origin,
};

/// Joins a problem's message and hint, since clap would show only the message.
pub(crate) fn with_hint(problem: Problem) -> String {
    format!("{} {}", problem.message(), problem.hint())
}

/// Defines newtypes that are validated during parsing, so that an error has a line number.
macro_rules! checked {
    ($($(#[$doc:meta])* $name:ident($type:ty) = $parse:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
        #[serde(try_from = "String")]
        pub(crate) struct $name(pub(crate) $type);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                $parse(text).map(Self).map_err(with_hint)
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    )*};
}

checked! {
    Listen(std::net::SocketAddr) = parse_listen;
    BaseUrl(String) = base_url;
    Email(String) = parse_email;
    BucketUrl(String) = parse_bucket_url;
    /// A node's or a group's.
    Name(String) = |name: &str| check_name(name.trim()).map(|()| name.trim().to_owned());
}

fn parse_email(text: &str) -> Result<String, Problem> {
    let email = text.trim().trim_start_matches("mailto:");
    match email.split_once('@') {
        Some((user, host)) if !user.is_empty() && host.contains('.') && !email.contains([' ', ',']) => Ok(email.into()),
        _ => Err(Problem::invalid(format!("{text:?} is not an email address."), "Give one such as ops@example.com.")),
    }
}

fn parse_bucket_url(text: &str) -> Result<String, Problem> {
    let url = text.trim().trim_end_matches('/');
    if url.strip_prefix("s3://").is_some_and(|rest| rest.split('/').all(|part| !["", ".", ".."].contains(&part))) {
        return Ok(url.into());
    }
    Err(Problem::invalid(format!("{text:?} is no address of S3."), "Give it as s3://BUCKET or s3://BUCKET/PREFIX."))
}

macro_rules! partial {
    ($($(#[doc = $doc:literal])* $key:ident: $type:ty, $variable:literal, ($($flag:tt)*);)*) => {
        #[derive(Debug, Default, Deserialize)]
        #[cfg_attr(feature = "cli", derive(clap::Args))]
        #[serde(deny_unknown_fields)]
        pub(crate) struct PartialSettings {
            $(
                $(#[doc = $doc])*
                #[cfg_attr(feature = "cli", arg(long, env = concat!("FRAMEWIRE_RELAY_", $variable), hide_env_values = true, $($flag)*))]
                pub(super) $key: Option<$type>,
            )*
            /// Other sites whose pages may connect, such as https://app.example, or * for all
            #[cfg_attr(feature = "cli", arg(long, env = "FRAMEWIRE_RELAY_ORIGINS", hide_env_values = true, value_name = "LIST", value_delimiter = ','))]
            #[serde(default, deserialize_with = "list")]
            pub(super) origins: Option<Vec<Origin>>,
            /// With behind_proxy: the proxies' addresses or CIDR ranges [default: loopback and the private ranges]
            #[cfg_attr(feature = "cli", arg(long, env = "FRAMEWIRE_RELAY_TRUSTED_PROXIES", hide_env_values = true, value_name = "LIST", value_delimiter = ','))]
            #[serde(default, deserialize_with = "list")]
            pub(super) trusted_proxies: Option<Vec<ProxyRange>>,
            #[cfg_attr(feature = "cli", arg(skip))]
            #[serde(default)]
            pub(super) presets: BTreeMap<PresetName, PresetChange>,
            #[cfg_attr(feature = "cli", arg(skip))]
            #[serde(default)]
            pub(super) nodes: BTreeMap<Name, NodeTable>,
        }

        impl PartialSettings {
            /// Fills in from the file whatever the flags and the environment do not set.
            pub(super) fn over(self, file: Self) -> Self {
                Self {
                    $($key: self.$key.or(file.$key),)*
                    origins: self.origins.or(file.origins),
                    trusted_proxies: self.trusted_proxies.or(file.trusted_proxies),
                    ..file
                }
            }
        }
    };
}

partial! {
    /// The address and port, TCP and UDP. Use 0.0.0.0 to let other machines in [default: 127.0.0.1:7420]
    listen: Listen, "LISTEN", (value_name = "ADDR:PORT");
    /// Where nodes and viewers reach the relay, such as https://relay.example [default: where it listens]
    url: BaseUrl, "URL", (value_name = "URL");
    /// With --database: where the other relays and the commands reach this one directly [default: where it listens]
    peer_url: BaseUrl, "PEER_URL", (value_name = "URL");
    /// Obtain and renew a certificate for url's host, and accept the authority's terms. It needs port 80
    acme: Email, "ACME", (value_name = "EMAIL");
    /// The authority's directory [default: Let's Encrypt's]
    acme_directory: String, "ACME_DIRECTORY", (value_name = "URL");
    /// For a private authority: the certificate, in PEM, that verifies its directory
    acme_ca_file: PathBuf, "ACME_CA_FILE", (value_name = "FILE");
    /// Where the authority's requests to port 80 arrive [default: port 80 of listen's address]
    acme_listen: Listen, "ACME_LISTEN", (value_name = "ADDR:PORT");
    /// A reverse proxy has the certificate, and names each client in X-Forwarded-For
    behind_proxy: bool, "BEHIND_PROXY", (num_args = 0..=1, default_missing_value = "true", value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new());
    /// The UDP port at which browsers reach the relay, or 0 for none [default: its own; behind a proxy, only if url leads to it]
    udp_port: u16, "UDP_PORT", (value_name = "PORT");
    /// An authority's certificate, with its chain, in PEM. It is read again when it changes
    certificate: PathBuf, "CERTIFICATE", (value_name = "FILE");
    /// Its private key, in PEM [default: in the certificate's file]
    certificate_key: PathBuf, "CERTIFICATE_KEY", (value_name = "FILE");
    /// The public keys, in PEM, of backends whose own tokens are admitted
    trusted_keys: PathBuf, "TRUSTED_KEYS", (value_name = "FILE");
    /// Serve /metrics to anyone, without the secret in the state folder
    public_metrics: bool, "PUBLIC_METRICS", (num_args = 0..=1, default_missing_value = "true", value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new());
    /// The most nodes at once [default: 1000]
    max_nodes: NonZeroU32, "MAX_NODES", (value_name = "COUNT");
    /// The most viewers of one node [default: 256]
    max_viewers: NonZeroU32, "MAX_VIEWERS", (value_name = "COUNT");
    /// The most connections a minute from one address [default: 600]
    connections_per_minute: NonZeroU32, "CONNECTIONS_PER_MINUTE", (value_name = "COUNT");
    /// How long one viewing may last, or none [default: 4h]
    viewing_time: Time, "VIEWING_TIME", (value_name = "TIME");
    /// The highest preset for each token
    token_preset: PresetName, "TOKEN_PRESET", (value_name = "PRESET");
    /// The bandwidth for each token's viewers together, such as 5mbit or 600kB/s
    token_bandwidth: Rate, "TOKEN_BANDWIDTH", (value_name = "RATE");
    /// The highest preset for each node
    node_preset: PresetName, "NODE_PRESET", (value_name = "PRESET");
    /// The bandwidth for each node's viewers together
    node_bandwidth: Rate, "NODE_BANDWIDTH", (value_name = "RATE");
    /// The highest preset for everyone
    relay_preset: PresetName, "RELAY_PRESET", (value_name = "PRESET");
    /// The bandwidth for all viewers together
    relay_bandwidth: Rate, "RELAY_BANDWIDTH", (value_name = "RATE");
    /// What the relay may send in a month, such as 500GB. It warns at 80%, and lowers the presets from 90%
    monthly_budget: Volume, "MONTHLY_BUDGET", (value_name = "BYTES");
    /// Record every node. For some only, put `record = true` in their [nodes.NAME] tables
    record: bool, "RECORD", (num_args = 0..=1, default_missing_value = "true", value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new());
    /// The preset that recordings are made at [default: native]
    record_preset: PresetName, "RECORD_PRESET", (value_name = "PRESET");
    /// The folder of the recordings [default: recordings in the state folder]
    recordings_dir: PathBuf, "RECORDINGS_DIR", (value_name = "DIR");
    /// Move recordings to an object store, such as s3://BUCKET/PREFIX. The AWS_ variables say how to reach it
    storage: BucketUrl, "STORAGE", (value_name = "URL");
    /// What may wait on this disk for the object store. Beyond it, recordings have a gap [default: 2GB]
    spool: Volume, "SPOOL", (value_name = "BYTES");
    /// How long a recording is kept, from 1d to 90d [default: 14d]
    retention: Time, "RETENTION", (value_name = "TIME");
    /// What all recordings may take together. Beyond it, the earliest are deleted [default: 10GB]
    quota: Volume, "QUOTA", (value_name = "BYTES");
}

/// A `[nodes.NAME]` table.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NodeTable {
    pub(crate) preset: Option<PresetName>,
    pub(crate) bandwidth: Option<Rate>,
    pub(super) record: Option<bool>,
    pub(super) record_preset: Option<PresetName>,
}

/// A `[presets.NAME]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct PresetChange {
    #[serde(deserialize_with = "widest")]
    pub(super) widest: Option<u32>,
    #[serde(deserialize_with = "fps")]
    pub(super) fps: Option<u32>,
    #[serde(deserialize_with = "quality")]
    pub(super) quality: Option<u32>,
    pub(super) bandwidth: Option<Rate>,
    pub(super) keyframe_interval: Option<Time>,
}

/// A TOML array, or one comma-separated string as the flag takes it.
fn list<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(value: D) -> Result<Option<Vec<T>>, D::Error> {
    let items: Vec<String> = match toml::Value::deserialize(value)? {
        toml::Value::String(list) => list.split(',').map(Into::into).collect(),
        list => list.try_into().map_err(|error: toml::de::Error| D::Error::custom(error.message()))?,
    };
    items.iter().map(|item| item.parse()).collect::<Result<_, _>>().map(Some).map_err(D::Error::custom)
}

fn within<E: Error>(value: u32, range: RangeInclusive<u32>) -> Result<Option<u32>, E> {
    if !range.contains(&value) {
        return Err(E::custom(format!("{value} is not from {} to {}", range.start(), range.end())));
    }
    Ok(Some(value))
}

fn widest<'de, D: Deserializer<'de>>(value: D) -> Result<Option<u32>, D::Error> {
    u32::deserialize(value).and_then(|width| if width == 0 { Ok(Some(0)) } else { within(width, 160..=16384) })
}

fn fps<'de, D: Deserializer<'de>>(value: D) -> Result<Option<u32>, D::Error> {
    within(u32::deserialize(value)?, 1..=240)
}

fn quality<'de, D: Deserializer<'de>>(value: D) -> Result<Option<u32>, D::Error> {
    within(u32::deserialize(value)?, 1..=100)
}
