//! What an operator can set, from flags, the environment and a TOML file, in that order.

mod partial;
mod retention;

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

use framewire_command::units::{Rate, Volume};
use framewire_protocol::{Preset, PresetName};
use framewire_router::Presets;
use framewire_transport::read_text;
use serde_json::{Map, Value, json};

#[cfg(feature = "cli")]
pub(crate) use self::partial::{BaseUrl, Name};
pub(crate) use self::{
    partial::{NodeTable, PartialSettings},
    retention::Retention,
};
use crate::{
    Problem,
    address::{DEFAULT_PORT, ProxyRange},
    code,
    origin::Origin,
};

const MAX_FILE_BYTES: u64 = 4 << 20;

const LETS_ENCRYPT: &str = "https://acme-v02.api.letsencrypt.org/directory";
const DEFAULT_SPOOL_BYTES: u64 = 2_000_000_000;

#[derive(Clone, Debug)]
pub(crate) struct AcmeSettings {
    pub(crate) email: String,
    pub(crate) directory: String,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) listen: SocketAddr,
}

/// The limits of a token, a node or the relay. `None` leaves a part to a less specific source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Limit {
    pub(crate) preset: Option<PresetName>,
    pub(crate) bandwidth: Option<Rate>,
}

impl Limit {
    pub(crate) fn or(self, other: Self) -> Self {
        Self { preset: self.preset.or(other.preset), bandwidth: self.bandwidth.or(other.bandwidth) }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) listen: SocketAddr,
    pub(crate) url: Option<String>,
    pub(crate) peer_url: Option<String>,
    pub(crate) acme: Option<AcmeSettings>,
    pub(crate) behind_proxy: bool,
    /// Behind a proxy, the addresses whose X-Forwarded-For is trusted.
    pub(crate) trusted_proxies: Vec<ProxyRange>,
    /// The UDP port that browsers are told of, if the operator has set it. 0 is none.
    pub(crate) udp_port: Option<u16>,
    /// The files of a CA-signed certificate and of its key.
    pub(crate) certificate: Option<[PathBuf; 2]>,
    pub(crate) trusted_keys: Option<PathBuf>,
    pub(crate) origins: Vec<Origin>,
    pub(crate) public_metrics: bool,
    pub(crate) max_nodes: usize,
    pub(crate) max_viewers: usize,
    pub(crate) connections_per_minute: u32,
    pub(crate) viewing_time: Option<Duration>,
    pub(crate) each_token: Limit,
    pub(crate) each_node: Limit,
    pub(crate) named_nodes: BTreeMap<String, NodeTable>,
    pub(crate) relay: Limit,
    pub(crate) monthly_budget: Option<u64>,
    pub(crate) presets: Presets,
    /// The default for nodes whose table does not set it.
    pub(crate) record: bool,
    pub(crate) record_preset: PresetName,
    pub(crate) retention: Retention,
    /// The `s3://` address that recordings are moved to.
    pub(crate) storage: Option<String>,
    /// The most bytes of recordings that may wait for that.
    pub(crate) spool: Option<u64>,
    /// The operator has set the retention or the quota.
    pub(crate) is_retention_set: bool,
}

pub(crate) fn missing_feature(setting: &str, feature: &str) -> Problem {
    let message = format!("This build of framewire-relay does not have {setting}.");
    Problem::invalid(message, format!("Build it with the cargo feature `{feature}`."))
}

fn read(path: &Path) -> Result<PartialSettings, Problem> {
    let failed = |cause: &dyn std::fmt::Display| {
        let message = format!("{} cannot be read: {cause}.", path.display());
        Problem::new(code::FILE_ERROR, message, "Give a TOML file that is saved as UTF-8.")
    };
    let text = read_text(path, MAX_FILE_BYTES).map_err(|error| failed(&error))?;
    if let Some(at) = text.lines().position(|line| line.contains([char::REPLACEMENT_CHARACTER, '\0'])) {
        return Err(failed(&format_args!("line {} is not UTF-8", at + 1)));
    }
    parse(&text, path)
}

fn parse(text: &str, path: &Path) -> Result<PartialSettings, Problem> {
    let mut partial: PartialSettings = toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let number = before.matches('\n').count();
        let line = text.lines().nth(number).unwrap_or_default().trim();
        let cause = error.message().trim().trim_end_matches('.').replace("unknown field", "unknown key");
        let message = format!("{}, line {}: {cause}.", path.display(), number + 1);
        Problem::invalid(
            message,
            format!(
                "The line is `{line:.120}`. Text goes in straight quotes, and general keys above the first [table]."
            ),
        )
    })?;
    // Paths are relative to the settings file, since a service's working folder is rarely the file's.
    for file in [
        &mut partial.certificate,
        &mut partial.certificate_key,
        &mut partial.trusted_keys,
        &mut partial.acme_ca_file,
        &mut partial.recordings_dir,
    ]
    .into_iter()
    .flatten()
    {
        let at_home = file.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        *file = at_home.unwrap_or_else(|| path.parent().unwrap_or(path).join(&file));
    }
    Ok(partial)
}

impl Settings {
    pub(crate) fn load(flags: PartialSettings, file: Option<&Path>) -> Result<Self, Problem> {
        Self::checked(flags.over(file.map(read).transpose()?.unwrap_or_default()))
    }

    #[cfg(any(test, feature = "fuzzing"))]
    pub(crate) fn from_text(text: &str) -> Result<Self, Problem> {
        Self::checked(parse(text, Path::new("relay.toml"))?)
    }

    fn checked(partial: PartialSettings) -> Result<Self, Problem> {
        if partial.certificate.is_none() && partial.certificate_key.is_some() {
            return Err(Problem::invalid("certificate_key is set, but certificate is not.", "Set both, or neither."));
        }
        if partial.behind_proxy == Some(true) && partial.url.is_none() {
            return Err(Problem::invalid(
                "behind_proxy is set, but url is not.",
                "Set url to the proxy's address, such as https://relay.example.",
            ));
        }
        if partial.acme.is_some() && (partial.certificate.is_some() || partial.behind_proxy == Some(true)) {
            let hint = "The certificate comes from one of acme, certificate and a proxy. Choose one.";
            return Err(Problem::invalid("acme is set, and so is certificate or behind_proxy.", hint));
        }
        if partial.acme.is_some() && !partial.url.as_ref().is_some_and(|url| url.0.starts_with("https://")) {
            let hint = "Set url to the address that the certificate is for, such as https://relay.example:7420.";
            return Err(Problem::invalid("acme is set, but url is not, or is not https.", hint));
        }
        if partial.acme.is_some() && !cfg!(feature = "acme") {
            return Err(missing_feature("acme", "acme"));
        }
        if partial.storage.is_some() && !cfg!(feature = "s3") {
            return Err(missing_feature("storage", "s3"));
        }
        let settings = Self::from(partial);
        settings.retention.validate()?;
        Ok(settings)
    }

    /// `None` if the node is not recorded.
    pub(crate) fn recorded_preset(&self, node: &str) -> Option<PresetName> {
        let of_parent = || self.named_nodes.get(framewire_protocol::parent_of(node)?);
        let table = self.named_nodes.get(node).or_else(of_parent).copied().unwrap_or_default();
        table.record.unwrap_or(self.record).then(|| table.record_preset.unwrap_or(self.record_preset))
    }

    pub(crate) fn records_any(&self) -> bool {
        self.record || self.named_nodes.values().any(|table| table.record == Some(true))
    }

    /// The effective settings under the file's keys, with every default filled in.
    pub(crate) fn to_json(&self) -> Value {
        let time =
            |time: Option<Duration>| time.map_or("none".into(), |time| humantime::format_duration(time).to_string());
        let preset = |limit: &Limit| limit.preset.unwrap_or_default();
        let rate = |limit: &Limit| limit.bandwidth.unwrap_or(Rate(None)).to_string();
        let presets = self.presets.iter().rev().map(|each| {
            let interval = time((each.keyframes > 0).then(|| Duration::from_millis(each.keyframes.into())));
            let bandwidth = Rate((each.rate > 0).then_some(each.rate)).to_string();
            let table = json!({
                "widest": each.widest, "fps": each.fps, "quality": each.quality, "bandwidth": bandwidth, "keyframe_interval": interval,
            });
            (each.name.clone(), table)
        });
        let nodes = self.named_nodes.iter().map(|(name, &NodeTable { preset, bandwidth, record, record_preset })| {
            let bandwidth = bandwidth.map(|rate| rate.to_string());
            (
                name.clone(),
                json!({ "preset": preset, "bandwidth": bandwidth, "record": record, "record_preset": record_preset }),
            )
        });
        let files = self.certificate.as_ref().map(|files| files.each_ref().map(|file| file.display().to_string()));
        json!({
            "listen": self.listen.to_string(),
            "url": self.url,
            "peer_url": self.peer_url,
            "acme": self.acme.as_ref().map(|acme| &acme.email),
            "acme_directory": self.acme.as_ref().map(|acme| &acme.directory),
            "acme_ca_file": self.acme.as_ref().and_then(|acme| acme.ca_file.as_ref()).map(|file| file.display().to_string()),
            "acme_listen": self.acme.as_ref().map(|acme| acme.listen.to_string()),
            "behind_proxy": self.behind_proxy,
            "trusted_proxies": self.trusted_proxies.iter().map(ToString::to_string).collect::<Vec<_>>(),
            "udp_port": self.udp_port,
            "certificate": files.as_ref().map(|files| &files[0]),
            "certificate_key": files.as_ref().map(|files| &files[1]),
            "trusted_keys": self.trusted_keys.as_ref().map(|file| file.display().to_string()),
            "origins": self.origins,
            "public_metrics": self.public_metrics,
            "max_nodes": self.max_nodes,
            "max_viewers": self.max_viewers,
            "connections_per_minute": self.connections_per_minute,
            "viewing_time": time(self.viewing_time),
            "token_preset": preset(&self.each_token),
            "token_bandwidth": rate(&self.each_token),
            "node_preset": preset(&self.each_node),
            "node_bandwidth": rate(&self.each_node),
            "relay_preset": preset(&self.relay),
            "relay_bandwidth": rate(&self.relay),
            "monthly_budget": Volume(self.monthly_budget).to_string(),
            "record": self.record,
            "record_preset": self.record_preset,
            "recordings_dir": self.retention.folder.as_ref().map(|folder| folder.display().to_string()),
            "storage": self.storage,
            "spool": Volume(self.spool).to_string(),
            "retention": format!("{}d", self.retention.max_age.as_secs_f64() / 86_400.0),
            "quota": Volume(self.retention.quota).to_string(),
            "presets": presets.collect::<Map<_, _>>(),
            "nodes": nodes.collect::<Map<_, _>>(),
        })
    }

    /// Whether this address is a trusted reverse proxy.
    pub(crate) fn is_proxy(&self, address: std::net::IpAddr) -> bool {
        self.behind_proxy && self.trusted_proxies.iter().any(|range| range.contains(address))
    }

    /// Whether links must pin the hash of the relay's self-signed certificate.
    pub(crate) fn is_pinned(&self) -> bool {
        self.certificate.is_none() && self.acme.is_none() && !self.behind_proxy
    }
}

impl From<PartialSettings> for Settings {
    fn from(partial: PartialSettings) -> Self {
        let count = |count: Option<std::num::NonZeroU32>, default: u32| count.map_or(default, u32::from);
        let presets = PresetName::ALL.map(|name| {
            let default = Preset::standard(name);
            let change = partial.presets.get(&name).cloned().unwrap_or_default();
            let interval =
                change.keyframe_interval.map(|time| time.0.unwrap_or_default().as_millis().min(1 << 30) as u32);
            Preset {
                widest: change.widest.unwrap_or(default.widest),
                fps: change.fps.unwrap_or(default.fps),
                quality: change.quality.unwrap_or(default.quality),
                rate: change.bandwidth.map_or(default.rate, |rate| rate.0.unwrap_or(0)),
                keyframes: interval.unwrap_or(default.keyframes),
                ..default
            }
        });
        let listen: SocketAddr = partial.listen.map_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into(), |listen| listen.0);
        Self {
            listen,
            peer_url: partial.peer_url.map(|url| url.0),
            acme: partial.acme.map(|email| AcmeSettings {
                email: email.0,
                directory: partial.acme_directory.as_deref().unwrap_or(LETS_ENCRYPT).trim().into(),
                ca_file: partial.acme_ca_file,
                listen: partial.acme_listen.map_or((listen.ip(), 80).into(), |listen| listen.0),
            }),
            storage: partial.storage.map(|url| url.0),
            spool: partial.spool.map_or(Some(DEFAULT_SPOOL_BYTES), |spool| spool.0),
            url: partial.url.map(|url| url.0),
            behind_proxy: partial.behind_proxy.unwrap_or(false),
            trusted_proxies: partial.trusted_proxies.unwrap_or_else(ProxyRange::private),
            udp_port: partial.udp_port,
            certificate: partial.certificate.map(|chain| [chain.clone(), partial.certificate_key.unwrap_or(chain)]),
            trusted_keys: partial.trusted_keys,
            origins: partial.origins.unwrap_or_default(),
            public_metrics: partial.public_metrics.unwrap_or(false),
            max_nodes: count(partial.max_nodes, 1000) as usize,
            max_viewers: count(partial.max_viewers, 256) as usize,
            connections_per_minute: count(partial.connections_per_minute, 600),
            viewing_time: partial.viewing_time.map_or(Some(Duration::from_secs(4 * 3600)), |time| time.0),
            each_token: Limit { preset: partial.token_preset, bandwidth: partial.token_bandwidth },
            each_node: Limit { preset: partial.node_preset, bandwidth: partial.node_bandwidth },
            named_nodes: partial.nodes.into_iter().map(|(name, limit)| (name.0, limit)).collect(),
            relay: Limit { preset: partial.relay_preset, bandwidth: partial.relay_bandwidth },
            monthly_budget: partial.monthly_budget.and_then(|budget| budget.0),
            presets,
            record: partial.record.unwrap_or(false),
            record_preset: partial.record_preset.unwrap_or_default(),
            is_retention_set: partial.retention.is_some() || partial.quota.is_some(),
            retention: Retention {
                folder: partial.recordings_dir,
                max_age: partial.retention.map_or(Retention::default().max_age, |time| time.0.unwrap_or(Duration::MAX)),
                quota: partial.quota.map_or(Retention::default().quota, |quota| quota.0),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_from_windows_is_read_whole() {
        let text = "\u{FEFF}relay_bandwidth = '5 Mbit/s'\r\nviewing_time = \"none\"\r\norigins = '*'\r\n\r\n[presets.sharp]\r\nfps = 12\r\n\
            [nodes.desk]\r\npreset = \"Smooth\"\r\n";
        let settings = Settings::from_text(text).unwrap();
        assert_eq!((settings.relay.bandwidth, settings.viewing_time), (Some(Rate(Some(625_000))), None));
        assert_eq!(
            settings.presets[PresetName::Sharp as usize],
            Preset { fps: 12, ..Preset::standard(PresetName::Sharp) }
        );
        assert_eq!(settings.named_nodes["desk"].preset, Some(PresetName::Smooth));
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        let mistakes = [
            ("max_node = 5", "unknown key `max_node`"),
            ("relay_bandwidth = \"5mb\"", "\"5mb\" is ambiguous"),
            ("relay_bandwidth = 5000", "\"5000\" is ambiguous"),
            ("relay_bandwidth = 5mbit", ""),
            ("presets.shrap.fps = 5", "\"shrap\" is not one of the presets"),
            ("presets.sharp.fps = 0", "not from 1 to 240"),
            ("nodes.desk.bandwith = \"5mbit\"", "unknown key `bandwith`"),
            ("origins = [\"ftp://app\"]", "not an origin"),
            ("relay_bandwidth = 0", "\"none\" for no limit"),
            ("viewing_time = \"4\"", "unit"),
        ];
        for (line, cause) in mistakes {
            let problem = Settings::from_text(&format!("\u{FEFF}# é\r\n\r\n{line}\r\n")).unwrap_err();
            assert!(problem.message().contains("line 3: ") && problem.message().contains(cause), "{problem}");
            assert!(problem.hint().contains(line));
        }
    }
}
