//! Steps from keys, text and pastes.

use std::time::{Duration, Instant};

use framewire_engine::builtin::Element;

use super::{Focus, Pending, Recording, activation, is_list};
use crate::{
    skills::{Action, Reason, Step, Value, is_text_field},
    teach::{
        entry::{Entry, is_editing_key},
        survey::Survey,
    },
};

/// While text comes faster, the focus is checked only this often.
const FOCUS_CHECK_PERIOD: Duration = Duration::from_millis(30);
const PASTE_CHORDS: [&str; 4] = ["Control+v", "Control+Shift+v", "Meta+v", "Shift+Insert"];
const COPY_CHORDS: [&str; 5] = ["Control+c", "Control+x", "Control+Shift+c", "Meta+c", "Meta+x"];
const CHOICE_KEYS: [&str; 9] =
    ["Alt+ArrowDown", "ArrowDown", "ArrowUp", "End", "Enter", "Escape", "Home", "PageDown", "PageUp"];

impl Recording {
    pub(super) fn begin_entry(&mut self, focused: Option<Element>) {
        let field = focused.filter(|element| is_text_field(element) || element.role == "date");
        if let Some(field) = &field {
            self.remove_approach(field);
        }
        let entry = Entry::begin(&self.node, &mut self.survey, field.clone(), &self.fields);
        let placeholder = Action::Type { value: Value::Withheld { reason: Reason::NotInField }, replaces: true };
        if self.push(placeholder, field.as_ref(), None) {
            self.pending = Some(Pending::Entry(entry));
            self.awaits_outcome = false;
        }
    }

    /// Removes the earlier lines of a text, and their Enter keys, if the last step has them all.
    pub(super) fn join_lines(&mut self) {
        let steps = &mut self.demonstration.steps;
        let Some((Step { action: Action::Type { value: Value::Text { text, .. }, replaces: true }, .. }, earlier)) =
            steps.split_last()
        else {
            return;
        };
        let key = self.keys[earlier.len()];
        let is_enter = |index: &usize| {
            self.keys[*index] == key
                && matches!(&earlier[*index].action, Action::Press { keys } if keys.ends_with("Enter"))
        };
        let Some(first) = (0..earlier.len()).rev().find(|index| !is_enter(index)) else { return };
        if matches!(&earlier[first].action, Action::Type { value: Value::Text { text: start, .. }, .. } if self.keys[first] == key && text.starts_with(&format!("{start}\n")))
        {
            let joined = first..earlier.len();
            steps.drain(joined.clone());
            self.keys.drain(joined);
        }
    }

    /// The entry that text goes to. It is `None` in a list, on a button that takes `character`, and at a limit.
    pub(super) fn entry_for(&mut self, character: Option<char>) -> Option<&mut Entry> {
        if let Some(Pending::Entry(entry)) = &self.pending
            && self.focus_checked_at.elapsed() > FOCUS_CHECK_PERIOD
        {
            let has_moved = match &entry.field {
                Some(_) if entry.is_date() => false,
                Some(field) => self.survey.field(field.key).is_none_or(|state| !state.is_focused),
                None => Survey::take(&self.node).focused().is_some_and(is_text_field),
            };
            if has_moved {
                self.complete();
            }
            self.focus_checked_at = Instant::now();
        }
        if self.pending.is_none() {
            let focused = self.await_focus();
            let is_pressed = |element: &Element| {
                character == Some(' ') && ["button", "checkbox", "radio", "switch"].contains(&&*element.role)
            };
            match focused {
                Some(list) if is_list(&list) => self.begin_choice(list),
                Some(button) if is_pressed(&button) => self.activate(&button),
                focused => self.begin_entry(focused),
            }
            self.focus_checked_at = Instant::now();
        }
        if let Some(Pending::Entry(entry)) = &mut self.pending { Some(entry) } else { None }
    }

    pub(super) fn activate(&mut self, element: &Element) {
        self.remove_approach(element);
        self.push(activation(element), Some(element), None);
    }

    pub(super) fn on_paste(&mut self, text: &str) {
        self.scanner.learn(text);
        if let Some(entry) = self.entry_for(None) {
            entry.withhold(Reason::Pasted);
        }
    }

    pub(super) fn on_chord(&mut self, chord: String) {
        match &mut self.pending {
            Some(Pending::Entry(entry)) if chord == "Tab" && entry.takes_tab() => return,
            Some(Pending::Entry(entry)) if chord == "Backspace" || entry.field.is_some() && is_editing_key(&chord) => {
                return entry.edit(&chord);
            }
            Some(Pending::Choice(_)) if CHOICE_KEYS.contains(&&*chord) => return,
            _ => {}
        }
        self.has_copied |= COPY_CHORDS.contains(&&*chord);
        // What the demonstration has copied itself, a run copies again.
        if PASTE_CHORDS.contains(&&*chord) && !self.has_copied {
            return self.on_paste("");
        }
        self.complete();
        let focused = self.await_focus();
        match focused.clone() {
            Some(list) if is_list(&list) && CHOICE_KEYS.contains(&&*chord) && chord != "Escape" => {
                self.begin_choice(list)
            }
            Some(button) if chord == "Enter" && ["button", "link"].contains(&&*button.role) => self.activate(&button),
            Some(field) if is_text_field(&field) && (chord.ends_with("Backspace") || chord == "Delete") => {
                self.begin_entry(Some(field));
                if let Some(Pending::Entry(entry)) = &mut self.pending {
                    entry.edit("");
                }
            }
            focused => {
                _ = self.push(
                    Action::Press { keys: chord.clone() },
                    focused.as_ref().filter(|element| is_text_field(element)),
                    None,
                )
            }
        }
        if chord.ends_with("Tab") {
            self.focus = Focus::AwayFrom(focused.map(|element| element.key));
        }
    }
}
