//! The typing into one field, up to the next other action.
//!
//! Keys are never recorded as such, since the focus may have moved to a secret's field before a program reports that. A
//! text is recorded only if the field, which is for no secret, turns out to hold it.

use std::{
    collections::HashMap,
    thread,
    time::{Duration, Instant},
};

use framewire_engine::{builtin::Element, teaching::TeachingNode};

use super::{credentials::suggests_credential, demonstration::secret_for, survey::Survey};
use crate::skills::{Reason, Target, Value, essence, label_of};

/// How long a program may take to report what was typed.
pub(super) const REPORT_TIMEOUT: Duration = Duration::from_millis(700);
pub(super) const POLL_PERIOD: Duration = Duration::from_millis(15);
/// In characters. Anything longer is withheld.
const MAX_TYPED: usize = 20_000;
const DATE_DIGITS: usize = 8;

/// What is known of the fields, for the whole demonstration.
#[derive(Default)]
pub(super) struct Fields {
    /// As they were when they held a password, which a button may reveal.
    passwords: Vec<Element>,
    /// By key: all the letters and digits that were typed into it, or what stands for its text.
    contents: HashMap<u64, Result<Vec<char>, Value>>,
}

pub(super) struct Entry {
    /// `None` if no known field has the focus.
    pub(super) field: Option<Element>,
    /// As far as the keys tell.
    pub(super) typed: String,
    /// Whether the caret was moved, or text removed in another way than with Backspace.
    is_edited: bool,
    /// In characters.
    old_length: usize,
    /// Where in `typed` the caret was moved.
    breaks: Vec<usize>,
    /// Set for a secret, and for what is withheld.
    pub(super) substitute: Option<Value>,
}

/// Whether each character of `text` has its own among `typed`.
fn is_made_of(text: &str, typed: &[char]) -> bool {
    let mut left = typed.to_vec();
    text.chars()
        .all(|character| left.iter().position(|&each| each == character).map(|at| left.swap_remove(at)).is_some())
}

/// Whether a key changes a field's text or its caret, and does nothing else.
pub(super) fn is_editing_key(chord: &str) -> bool {
    let key = chord.rsplit('+').next().unwrap_or_default();
    let is_shortcut = ["Control+", "Meta+"].iter().any(|modifier| chord.strip_prefix(modifier) == Some(key));
    !chord.contains("Alt+") && ["ArrowLeft", "ArrowRight", "Backspace", "Delete", "End", "Home"].contains(&key)
        || is_shortcut && ["a", "y", "z"].contains(&key)
}

impl Fields {
    pub(super) fn note_passwords(&mut self, survey: &Survey) {
        for field in survey.elements.iter().filter(|element| element.role == "password") {
            self.passwords.retain(|known| known.key != field.key);
            self.passwords.push(field.clone());
        }
        self.passwords.drain(..self.passwords.len().saturating_sub(100));
    }

    fn was_password(&self, field: &Element) -> bool {
        self.passwords.iter().any(|known| {
            known.key == field.key
                || known.name == field.name && (!field.name.is_empty() || known.bounds == field.bounds)
        })
    }

    /// Whether it shows, in plain letters, what is not recorded.
    pub(super) fn is_revealing(&self, field: &Element) -> bool {
        let is_secret = self.was_password(field) || matches!(self.contents.get(&field.key), Some(Err(_)));
        field.role != "password" && (is_secret || suggests_credential(&field.name))
    }
}

/// What stands for the focused field's text, if its page says that it is for a secret or cannot be asked.
fn substitute_by_autocomplete(node: &TeachingNode, survey: &Survey, field: &Element) -> Option<Value> {
    if !survey.is_in_page(field.key) || field.role == "date" {
        return None;
    }
    match node.source().browser().and_then(|browser| browser.autocomplete()) {
        Some(purpose) => suggests_credential(&purpose).then(|| secret_for(Some(&Target::new(field, &survey.elements)))),
        None => Some(Value::Withheld { reason: Reason::UnknownAutocomplete }),
    }
}

impl Entry {
    pub(super) fn begin(node: &TeachingNode, survey: &mut Survey, field: Option<Element>, fields: &Fields) -> Self {
        let mut entry =
            Self { field, typed: String::new(), is_edited: false, old_length: 0, breaks: Vec::new(), substitute: None };
        let Some(field) = &entry.field else {
            return Self { substitute: Some(Value::Withheld { reason: Reason::UnknownField }), ..entry };
        };
        let state = survey.field(field.key).unwrap_or_default();
        let texts = [&*field.name, label_of(field, &survey.elements), &state.hints];
        entry.old_length = state.length as usize;
        entry.substitute = match fields.contents.get(&field.key) {
            Some(Err(substitute)) => Some(substitute.clone()),
            _ if state.is_password || fields.was_password(field) || texts.into_iter().any(suggests_credential) => {
                Some(secret_for(Some(&Target::new(field, &survey.elements))))
            }
            _ => substitute_by_autocomplete(node, survey, field),
        };
        entry
    }

    pub(super) fn is_date(&self) -> bool {
        self.field.as_ref().is_some_and(|field| field.role == "date")
    }

    /// Tab moves on within a date until that is complete.
    pub(super) fn takes_tab(&self) -> bool {
        self.is_date() && essence(&self.typed).len() < DATE_DIGITS
    }

    pub(super) fn add(&mut self, character: char, fields: &mut Fields) {
        if self.typed.len() >= MAX_TYPED {
            return self.withhold(Reason::NotInField);
        }
        self.typed.push(character);
        if let Some(field) = self.field.as_ref().filter(|_| self.substitute.is_none())
            && let Ok(all) = fields.contents.entry(field.key).or_insert(Ok(Vec::new()))
            && all.len() < MAX_TYPED
        {
            all.extend(essence(&character.to_string()).chars());
        }
    }

    /// `chord` is an editing key, or empty for a click in the field.
    pub(super) fn edit(&mut self, chord: &str) {
        match chord {
            "Backspace" if !self.typed.is_empty() && !self.is_edited => _ = self.typed.pop(),
            _ => {
                self.is_edited = true;
                self.breaks.extend((self.breaks.last() != Some(&self.typed.len())).then_some(self.typed.len()));
            }
        }
    }

    /// All that was typed, and each run of it between two moves of the caret.
    pub(super) fn runs(&self) -> impl Iterator<Item = &str> {
        let edges = [&[0], &self.breaks[..], &[self.typed.len()]].concat();
        (1..edges.len()).filter_map(move |index| self.typed.get(edges[index - 1]..edges[index])).chain([&*self.typed])
    }

    pub(super) fn withhold(&mut self, reason: Reason) {
        self.substitute.get_or_insert(Value::Withheld { reason });
    }

    /// Waits until the field has taken all that was typed, and returns what it holds.
    fn await_value(&self, survey: &mut Survey, key: u64) -> Option<String> {
        let (deadline, typed) = (Instant::now() + REPORT_TIMEOUT, essence(&self.typed));
        loop {
            let value = survey.value(key)?;
            let is_complete = !self.is_edited && !typed.is_empty() && essence(&value).contains(&typed);
            if is_complete || Instant::now() >= deadline {
                return Some(value);
            }
            thread::sleep(POLL_PERIOD);
        }
    }

    /// The text, and whether it is all that the field holds.
    fn read(
        &self,
        node: &TeachingNode,
        survey: &mut Survey,
        field: &Element,
        fields: &Fields,
    ) -> Result<(String, bool), Value> {
        let missing = Value::Withheld { reason: Reason::NotInField };
        if self.is_date() {
            let is_date = !self.is_edited
                && essence(&self.typed).len() == DATE_DIGITS
                && !self.typed.contains(char::is_alphabetic);
            return if is_date { Ok((self.typed.clone(), true)) } else { Err(missing) };
        }
        // The page is asked again, since it may have been ahead of the list of its controls.
        let state = survey.field(field.key).ok_or(missing.clone())?;
        if state.is_password {
            return Err(secret_for(Some(&Target::new(field, &survey.elements))));
        }
        if let Some(substitute) = state.is_focused.then(|| substitute_by_autocomplete(node, survey, field)).flatten() {
            return Err(substitute);
        }
        let value = self.await_value(survey, field.key).ok_or(missing.clone())?;
        let all_typed =
            fields.contents.get(&field.key).and_then(|contents| contents.as_deref().ok()).unwrap_or_default();
        let has_all = self.is_edited || essence(&value).contains(&essence(&self.typed));
        if has_all && is_made_of(&essence(&value), all_typed) {
            Ok((value, true))
        } else if self.old_length == 0 && !self.is_edited && value.starts_with(&self.typed) {
            // The program has completed it.
            Ok((self.typed.clone(), true))
        } else if value.ends_with(&self.typed) && value.chars().count() == self.old_length + self.typed.chars().count()
        {
            Ok((self.typed.clone(), false))
        } else if self.old_length > 0
            && self.runs().all(|run| run == self.typed && self.is_edited || value.contains(run))
        {
            Err(Value::Withheld { reason: Reason::Mixed })
        } else {
            Err(missing)
        }
    }

    /// The step's value, and whether that replaces the field's text.
    pub(super) fn finish(&self, node: &TeachingNode, survey: &mut Survey, fields: &mut Fields) -> (Value, bool) {
        let unknown = Value::Withheld { reason: Reason::UnknownField };
        let Some(field) = &self.field else { return (self.substitute.clone().unwrap_or(unknown), false) };
        let text = self.substitute.clone().map_or_else(|| self.read(node, survey, field, fields), Err);
        let substitute = match text {
            Ok((text, replaces)) if node.redact(&text) == text => {
                return (Value::Text { text, is_cut: false }, replaces);
            }
            Ok(_) => secret_for(Some(&Target::new(field, &survey.elements))),
            Err(substitute) => substitute,
        };
        fields.contents.insert(field.key, Err(substitute.clone()));
        (substitute, true)
    }
}
