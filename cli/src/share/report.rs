//! What `share` prints of its node's events, for people or as JSON.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use framewire_engine::{
    Activity, ControlEnd, Grant, Link, Links, NodeEvent, Participant, Permissions, Release, Scope, Source,
};
use framewire_relay::{
    RecordingOptions, Relay,
    command::{note, print, printable, problem_json, problem_text},
    lan_addresses,
};
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use serde_json::{Value, json};

use super::admin::NewLinks;

/// The latest that an expiry is printed as.
const MAX_LIFETIME: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
const RECORDED: &str = "The relay records this desktop.";

pub(super) struct Reporter<'a> {
    pub(super) json: bool,
    pub(super) source: &'a Source,
    pub(super) relay: Option<&'a Relay>,
    pub(super) encoder: Option<String>,
    pub(super) allow: Permissions,
    pub(super) folder: Option<&'a Path>,
    pub(super) watch_scopes: &'a [Scope],
    pub(super) keeps_links: bool,
    pub(super) recording: Option<RecordingOptions>,
    /// As the relay last said.
    pub(super) is_recorded: bool,
    pub(super) has_label: bool,
    pub(super) is_ready: bool,
}

fn audience(count: u32, names: &[String]) -> String {
    let more =
        (count as usize).checked_sub(names.len()).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
    let who = printable(&(names.join(", ") + &more.unwrap_or_default()));
    match count {
        0 => "Nobody is watching.".into(),
        1 => format!("1 viewer is watching: {who}."),
        _ => format!("{count} viewers are watching: {who}."),
    }
}

fn control_event(event: &str, who: &Participant, words: &str) -> (Value, String) {
    let json = json!({ "event": event, "id": who.id, "name": who.name, "role": who.role.as_str() });
    (json, format!("{} {words}.", printable(&who.name)))
}

impl Reporter<'_> {
    pub(super) fn report(&mut self, event: NodeEvent) {
        let (json, text) = match event {
            NodeEvent::Links(links) => self.links(&links),
            NodeEvent::Viewers { count, names, .. } => {
                (json!({ "event": "viewers", "count": count, "names": names }), audience(count, &names))
            }
            NodeEvent::ControlTaken(holder) => control_event("control_taken", &holder, "has control"),
            NodeEvent::ControlAsked(asker) => control_event("control_asked", &asker, "asks for control"),
            NodeEvent::ControlEnded(Release { holder, reason, .. }) => {
                let words = if reason == ControlEnd::GivenBack {
                    "gave control back".into()
                } else {
                    format!("no longer has control ({reason})")
                };
                let (mut json, text) = control_event("control_ended", &holder, &words);
                json["reason"] = reason.to_string().into();
                (json, text)
            }
            NodeEvent::Activity(Activity { number, by, kind, subject, stage, exit_code, .. }) => {
                let exit = exit_code.map(|code| format!(", exit {code}")).unwrap_or_default();
                let (mut json, text) =
                    control_event("task", &by, &printable(&format!("[{kind}, {stage}{exit}] {subject}")));
                (json["number"], json["kind"], json["subject"]) =
                    (number.into(), kind.to_string().into(), subject.into());
                (json["stage"], json["exit_code"]) = (stage.to_string().into(), json!(exit_code));
                (json, text.strip_suffix('.').unwrap_or(&text).into())
            }
            NodeEvent::Interrupted(problem) => {
                (problem_json("interrupted", &problem), problem_text("interrupted, and trying again", &problem))
            }
            NodeEvent::Recording(is_on) => {
                // The first links say it too.
                if std::mem::replace(&mut self.is_recorded, is_on) == is_on || !self.is_ready {
                    return;
                }
                let words = if is_on { RECORDED } else { "The relay no longer records this desktop." };
                (json!({ "event": "recording", "recorded": is_on }), words.into())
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

    fn links(&mut self, links: &Links) -> (Value, String) {
        let is_first = !std::mem::replace(&mut self.is_ready, true);
        let environment: serde_json::Map<_, _> =
            self.source.environment().iter().map(|(name, value)| ((*name).into(), json!(value))).collect();
        let expires =
            humantime::format_rfc3339_seconds(links.expires.min(SystemTime::now() + MAX_LIFETIME)).to_string();
        let NewLinks { urls, text: listed } = NewLinks::new(links);
        let mut json = json!({ "event": if is_first { "ready" } else { "link" } });
        for (key, url) in urls {
            json[key] = url;
        }
        if is_first && self.has_label && !self.is_recorded {
            note("warning: --label has no effect, since the relay does not record this node.");
        }
        json["recorded"] = self.is_recorded.into();
        let until = expires.replace('T', " ").replace('Z', " UTC");
        (json["expires"], json["allow"]) = (expires.into(), self.allow.names().into());
        (json["source"], json["encoder"], json["environment"]) =
            (self.source.description().into(), json!(self.encoder), environment.into());
        let text = match is_first {
            true => self.introduction(&links.watch, &listed, &until),
            false => format!("New links, good until {until}:\n\n{listed}"),
        };
        (json, text)
    }

    fn introduction(&self, watch: &Link, listed: &str, until: &str) -> String {
        let mut text = format!("Sharing {} as {}.", self.source.description(), printable(watch.node()));
        if self.source.has_desktop() {
            text += &self
                .encoder
                .as_ref()
                .map_or(" Motion goes as still pictures.".into(), |name| format!(" Motion is encoded with {name}."));
        }
        self.source.shortcomings().iter().for_each(|sentence| text += &format!("\n{sentence}"));
        text += &format!("\n\n{listed}\n");
        match self.relay {
            Some(relay) if relay.address().ip().is_loopback() => {
                text += "Only this machine can connect. Add --lan for others.\n"
            }
            Some(relay) => text += &lan_advice(relay, watch),
            None => {}
        }
        let ending = if self.keeps_links { ", also after a restart" } else { ", or until sharing stops" };
        text += &match self.allow.any() {
            true => format!(
                "The links work until {until}{ending}. Whoever takes control is allowed: {}.",
                self.allow.names().join(", ")
            ),
            false => format!("Whoever has the link can watch, but not control, until {until}{ending}."),
        };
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
            text += &format!("\n{RECORDED}");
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
        let (on, off) = if is_terminal { ("\x1b[30;107m", "\x1b[0m") } else { ("", "") };
        text += "The link for watching:\n";
        picture.lines().for_each(|line| text += &format!("  {on}{line}{off}\n"));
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
