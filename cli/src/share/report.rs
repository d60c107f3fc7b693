//! What `share` prints of its node's events, for people or as JSON.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use framewire_command::{note, print, printable, problem_json, problem_text};
use framewire_engine::{
    Activity, ControlEnd, Grant, Link, Links, NodeEvent, Participant, Permissions, Release, Scope, Source, ViewerInfo,
};
use framewire_relay::{RecordingOptions, Relay, lan_addresses};
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use serde_json::{Value, json};

use super::admin::LinkListing;

/// A later expiry is printed as this far away.
const MAX_PRINTED_LIFETIME: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
const RECORDING_NOTICE: &str = "The relay records this desktop.";

pub(super) struct Reporter<'a> {
    pub(super) json: bool,
    pub(super) source: &'a Source,
    pub(super) relay: Option<&'a Relay>,
    pub(super) encoder: Option<String>,
    pub(super) allow: Permissions,
    pub(super) folder: Option<&'a Path>,
    pub(super) watch_scopes: &'a [Scope],
    pub(super) keeps_links: bool,
    pub(super) has_sound: bool,
    pub(super) asks_to_join: bool,
    pub(super) recording: Option<RecordingOptions>,
    /// As the relay last reported it.
    pub(super) is_recorded: bool,
    pub(super) has_label: bool,
    /// Whether the first links have been printed.
    pub(super) is_ready: bool,
}

fn describe_viewers(count: u32, names: &[String]) -> String {
    let mut who = printable(&names.join(", "));
    if count as usize > names.len() {
        who += &format!(" and {} more", count as usize - names.len());
    }
    match count {
        0 => "Nobody is watching.".into(),
        1 => format!("1 viewer is watching: {who}."),
        _ => format!("{count} viewers are watching: {who}."),
    }
}

/// One event in both output formats.
struct Line {
    json: Value,
    text: String,
}

impl Line {
    fn about_participant(event: &str, who: &Participant, predicate: &str) -> Self {
        Self {
            json: json!({ "event": event, "id": who.id, "name": who.name, "role": who.role.as_str() }),
            text: format!("{} {predicate}", printable(&who.name)),
        }
    }

    fn control_ended(Release { holder, reason, .. }: Release) -> Self {
        let predicate = match reason {
            ControlEnd::GivenBack => "gave control back.".into(),
            _ => format!("no longer has control ({reason})."),
        };
        let mut line = Self::about_participant("control_ended", &holder, &predicate);
        line.json["reason"] = reason.to_string().into();
        line
    }

    fn task(Activity { number, by, kind, subject, stage, exit_code, .. }: Activity) -> Self {
        let exit = exit_code.map(|code| format!(", exit {code}")).unwrap_or_default();
        let mut line = Self::about_participant("task", &by, &printable(&format!("[{kind}, {stage}{exit}] {subject}")));
        line.json["number"] = number.into();
        line.json["kind"] = kind.to_string().into();
        line.json["subject"] = subject.into();
        line.json["stage"] = stage.to_string().into();
        line.json["exit_code"] = json!(exit_code);
        line
    }
}

impl Reporter<'_> {
    pub(super) fn report(&mut self, event: NodeEvent) {
        let line = match event {
            NodeEvent::Links(links) => self.links(&links),
            NodeEvent::Viewers { count, names, .. } => Line {
                json: json!({ "event": "viewers", "count": count, "names": names }),
                text: describe_viewers(count, &names),
            },
            NodeEvent::JoinAsked(ViewerInfo { who, address, .. }) => {
                let from = address.map(|address| format!(" from {address}")).unwrap_or_default();
                let predicate = format!("asks to join{from}. To let them in: framewire viewers --admit '#{}'", who.id);
                let mut line = Line::about_participant("join_asked", &who, &predicate);
                line.json["address"] = json!(address);
                line
            }
            NodeEvent::ControlTaken(holder) => Line::about_participant("control_taken", &holder, "has control."),
            NodeEvent::ControlAsked(asker) => Line::about_participant("control_asked", &asker, "asks for control."),
            NodeEvent::ControlEnded(release) => Line::control_ended(release),
            NodeEvent::Activity(activity) => Line::task(activity),
            NodeEvent::Interrupted(problem) => Line {
                json: problem_json("interrupted", &problem),
                text: problem_text("interrupted, and trying again", &problem),
            },
            NodeEvent::Recording(is_on) => {
                let has_changed = self.is_recorded != is_on;
                self.is_recorded = is_on;
                // The first links report the initial state.
                if !has_changed || !self.is_ready {
                    return;
                }
                let text = if is_on { RECORDING_NOTICE } else { "The relay no longer records this desktop." };
                Line { json: json!({ "event": "recording", "recorded": is_on }), text: text.into() }
            }
            NodeEvent::Resumed => Line { json: json!({ "event": "resumed" }), text: "Sharing again.".into() },
            NodeEvent::EncoderFailed(problem) | NodeEvent::SoundFailed(problem) => {
                Line { json: problem_json("warning", &problem), text: problem_text("warning", &problem) }
            }
            _ => return,
        };
        if !self.is_ready {
            // The first line on stdout must be the `ready` event.
            note(line.text);
        } else if self.json {
            print(line.json);
        } else {
            print(line.text);
        }
    }

    fn links(&mut self, links: &Links) -> Line {
        let is_first = !self.is_ready;
        self.is_ready = true;
        if is_first && self.has_label && !self.is_recorded {
            note("warning: --label has no effect, since the relay does not record this node.");
        }
        let environment: serde_json::Map<_, _> =
            self.source.environment().iter().map(|(name, value)| ((*name).into(), json!(value))).collect();
        let expires =
            humantime::format_rfc3339_seconds(links.expires.min(SystemTime::now() + MAX_PRINTED_LIFETIME)).to_string();
        let until = expires.replace('T', " ").replace('Z', " UTC");
        let LinkListing { urls, text: listed } = LinkListing::new(links);

        let mut json = json!({ "event": if is_first { "ready" } else { "link" } });
        for (key, url) in urls {
            json[key] = url;
        }
        json["recorded"] = self.is_recorded.into();
        json["expires"] = expires.into();
        json["allow"] = self.allow.names().into();
        json["source"] = self.source.description().into();
        json["encoder"] = json!(self.encoder);
        json["environment"] = environment.into();
        let text = if is_first {
            self.introduction(&links.watch, &listed, &until)
        } else {
            format!("New links, good until {until}:\n\n{listed}")
        };
        Line { json, text }
    }

    fn introduction(&self, watch: &Link, listed: &str, until: &str) -> String {
        let mut text = format!("Sharing {} as {}.", self.source.description(), printable(watch.node()));
        if self.source.has_desktop() {
            text += &self
                .encoder
                .as_ref()
                .map_or(" Motion goes as still pictures.".into(), |name| format!(" Motion is encoded with {name}."));
        }
        for sentence in self.source.shortcomings() {
            text += &format!("\n{sentence}");
        }
        text += &format!("\n\n{listed}\n");
        match self.relay {
            Some(relay) if relay.address().ip().is_loopback() => {
                text += "Only this machine can connect. Add --lan for others.\n"
            }
            Some(relay) => text += &lan_advice(relay, watch),
            None => {}
        }
        let ending = if self.keeps_links { ", also after a restart" } else { ", or until sharing stops" };
        if self.allow.any() {
            let allowed = self.allow.names().join(", ");
            text += &format!("The links work until {until}{ending}. Whoever takes control is allowed: {allowed}.");
        } else {
            text += &format!("Whoever has the link can watch, but not control, until {until}{ending}.");
        }
        if self.asks_to_join {
            text +=
                "\nEach guest waits until you admit them. The agent's link and the replay link let anyone in at once.";
        }
        if self.has_sound {
            text += "\nViewers hear what the desktop plays.";
        }
        if !self.watch_scopes.is_empty() {
            let scopes: Vec<_> = self.watch_scopes.iter().map(Scope::to_string).collect();
            text += &format!("\nThe links for watching also have the scopes: {}.", scopes.join(", "));
        }
        if let Some(folder) = self.folder.filter(|_| self.allow.files != Grant::Never) {
            text += &format!("\nThe files are those under {}.", folder.display());
        }
        if let Some(RecordingOptions { folder, retention, .. }) = &self.recording {
            let days = retention.as_secs_f64() / 86_400.0;
            let unit = if days == 1.0 { "day" } else { "days" };
            text += &format!("\nIt is recorded in {}, and kept for {days} {unit}.", folder.display());
        } else if self.is_recorded {
            text += &format!("\n{RECORDING_NOTICE}");
        }
        if self.allow.terminal {
            text += "\nThe terminal is a shell with your rights.";
        }
        text + "\n`framewire viewers` lists who is watching. Ctrl-C stops sharing."
    }
}

fn lan_advice(relay: &Relay, link: &Link) -> String {
    let mut text = String::new();
    if let Ok(code) = QrCode::with_error_correction_level(link.to_string(), EcLevel::L) {
        let picture = code.render::<Dense1x2>().build();
        // Scanners want dark on light, whatever the terminal's theme.
        let is_terminal = std::io::IsTerminal::is_terminal(&std::io::stdout());
        let on = if is_terminal { "\x1b[30;107m" } else { "" };
        let off = if is_terminal { "\x1b[0m" } else { "" };
        text += "The link for watching:\n";
        for line in picture.lines() {
            text += &format!("  {on}{line}{off}\n");
        }
    }
    let mut others = Vec::new();
    for ip in lan_addresses() {
        let host = if ip.is_ipv4() { ip.to_string() } else { format!("[{ip}]") };
        if (ip.is_ipv4() || relay.address().is_ipv6()) && !relay.url().contains(&format!("//{host}:")) {
            others.push(host);
        }
    }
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
