//! A demonstration as it is stored, its limits, and the scan of all its text.

use base64::prelude::*;
use framewire_engine::Problem;
use serde::{Deserialize, Serialize};

use super::{
    credentials::slug,
    scanner::{Scanner, strip_address, strip_addresses},
};
use crate::skills::{Action, DemonstrationInfo, Edits, FORMAT, Place, Step, Target, Value, Wording};

pub(super) const MAX_STEPS: usize = 200;
pub(super) const MAX_SCREENSHOTS: usize = 60;
pub(super) const MAX_SCREENSHOT_BYTES: usize = 200_000;
/// Of a demonstration with its screenshots, in bytes.
pub const MAX_PACKAGE_LENGTH: u64 = 20 << 20;
/// In characters.
pub(super) const MAX_TITLE_LENGTH: usize = 80;
const MAX_VALUE_LENGTH: usize = 200;
const MAX_NAME_LENGTH: usize = 300;
const MAX_ADDRESS_LENGTH: usize = 1000;

/// Where a demonstration comes from. Its id starts with this letter.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Origin {
    Person = b'p',
    Agent = b'a',
    /// An agent's turn of control, while the relay records.
    Run = b'r',
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Demonstration {
    pub(super) format: u32,
    pub(super) id: String,
    pub(super) title: String,
    pub(super) by: String,
    pub(super) ended: String,
    pub(super) steps: Vec<Step>,
    pub(super) ending: Option<Place>,
    pub(super) edits: Edits,
    pub(super) proposal: Option<Wording>,
}

/// What a recorder gives a library.
#[derive(Serialize, Deserialize)]
pub(super) struct Package {
    pub(super) demonstration: Demonstration,
    /// PNGs in base64.
    pub(super) screenshots: Vec<String>,
}

pub(super) fn unix_now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

pub(super) fn new_id(origin: Origin) -> String {
    let random: String =
        framewire_command::secret::generate().chars().filter(char::is_ascii_alphabetic).take(6).collect();
    format!("{}{}-{}", origin as u8 as char, unix_now(), random.to_lowercase())
}

/// Also gives the time of its start. `None` for what is no id, and so no safe file name.
pub(super) fn parse_id(id: &str) -> Option<(Origin, u64)> {
    let origin = [Origin::Person, Origin::Agent, Origin::Run]
        .into_iter()
        .find(|&origin| id.starts_with(origin as u8 as char))?;
    let (time, random) = id[1..].split_once('-')?;
    let is_plain = id.len() <= 32 && time.bytes().chain(random.bytes()).all(|byte| byte.is_ascii_alphanumeric());
    Some((origin, time.parse().ok().filter(|_| is_plain)?))
}

fn cut(text: &str, length: usize) -> String {
    text.chars().take(length).collect()
}

pub(super) fn secret_for(element: Option<&Target>) -> Value {
    let fallback = if element.is_some_and(|element| element.role == "password") { "password" } else { "secret" };
    Value::Secret { name: slug(element.map_or("", Target::caption), 40, fallback) }
}

fn scan_place(place: &mut Place, scanner: &Scanner) {
    place.page = cut(&scanner.remove_secrets(&strip_address(&place.page)), MAX_ADDRESS_LENGTH);
    for text in [&mut place.title, &mut place.program] {
        *text = cut(&scanner.scrub(text), MAX_NAME_LENGTH);
    }
}

fn scan_step(step: &mut Step, scanner: &Scanner) {
    let scrub = |text: &mut String| *text = cut(&scanner.scrub(text), MAX_NAME_LENGTH);
    scan_place(&mut step.place, scanner);
    step.dialog.iter_mut().chain(&mut step.outcome.heading).for_each(scrub);
    let mut destination = None;
    match &mut step.action {
        Action::Drag { to, .. } => destination = to.as_mut(),
        Action::Click { modifiers: keys, .. } | Action::Press { keys } => scrub(keys),
        _ => {}
    }
    for Target { role, name, label, row } in step.element.as_mut().into_iter().chain(destination) {
        [role, name, label, row].into_iter().for_each(scrub);
    }
    let (is_address, is_typed) =
        (matches!(step.action, Action::Open { .. }), matches!(step.action, Action::Type { .. }));
    let as_secret = secret_for(step.element.as_ref());
    let is_password = step.element.as_ref().is_some_and(|element| element.role == "password");
    let Some(value) = step.value_mut() else { return };
    match value {
        Value::Text { text, is_cut } => {
            let stripped = if is_address { strip_address(text) } else { strip_addresses(text) };
            let scrubbed = scanner.remove_secrets(&stripped);
            if is_typed && (is_password || scrubbed != stripped) {
                *value = as_secret;
            } else {
                let kept = cut(&scrubbed, MAX_VALUE_LENGTH);
                *is_cut |= kept != *text;
                *text = kept;
            }
        }
        Value::Parameter { name, example } => [name, example].into_iter().for_each(scrub),
        Value::Secret { name } => scrub(name),
        Value::Withheld { .. } => {}
    }
}

impl Demonstration {
    /// Removes what looks like a secret from every text, and then cuts each to its limit.
    pub(super) fn scan(&mut self, scanner: &Scanner) {
        for text in [&mut self.title, &mut self.by, &mut self.ended] {
            *text = cut(&scanner.scrub(text), MAX_TITLE_LENGTH);
        }
        for step in &mut self.steps {
            scan_step(step, scanner);
        }
        if let Some(ending) = &mut self.ending {
            scan_place(ending, scanner);
        }
    }

    pub(super) fn info(&self) -> DemonstrationInfo {
        DemonstrationInfo {
            id: self.id.clone(),
            title: self.title.clone(),
            by: self.by.clone(),
            time: parse_id(&self.id).map_or(0, |(_, time)| time),
            ended: self.ended.clone(),
            steps: self.steps.iter().map(Into::into).collect(),
        }
    }
}

impl Package {
    /// Checks and scans what a recorder has sent, which may run in a sandbox.
    pub(super) fn open(self) -> Result<(Demonstration, Vec<Vec<u8>>), Problem> {
        let Self { mut demonstration, screenshots } = self;
        let decode = |text: String| BASE64_STANDARD.decode(text).ok().filter(|png| png.len() <= MAX_SCREENSHOT_BYTES);
        let screenshots: Option<Vec<_>> = screenshots.into_iter().map(decode).collect();
        let is_valid = demonstration.format == FORMAT
            && parse_id(&demonstration.id).is_some_and(|(_, time)| time <= unix_now() + 60)
            && demonstration.steps.len() <= MAX_STEPS;
        let screenshots = screenshots.filter(|all| is_valid && all.len() <= MAX_SCREENSHOTS);
        let screenshots = screenshots.ok_or_else(|| Problem::violation("a demonstration is beyond the limits"))?;
        (demonstration.edits, demonstration.proposal) = Default::default();
        demonstration.scan(&Scanner::default());
        Ok((demonstration, screenshots))
    }
}
