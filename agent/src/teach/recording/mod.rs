//! Makes steps of gestures. Each gesture comes before the desktop gets it.

mod keyboard;
mod pointer;
mod toolbar;

use std::{
    thread,
    time::{Duration, Instant},
};

use framewire_engine::{
    builtin::{Bounds, Element},
    teaching::TeachingNode,
};

use crate::skills::{
    Action, Button, Outcome, Place, Reason, Step, Target, Value, centre, has_state, is_text_field, new_since,
};
use crate::teach::{
    demonstration::{Demonstration, MAX_SCREENSHOTS, MAX_STEPS, Package},
    entry::{Entry, Fields, POLL_PERIOD, REPORT_TIMEOUT, is_editing_key},
    gestures::{Gesture, Point},
    scanner::Scanner,
    screenshots::{Screenshots, shows_secret},
    survey::Survey,
};

/// How long the last step gets to have its effect.
const ENDING_DELAY: Duration = Duration::from_secs(1);
/// In bytes.
const MIN_UNPLACED_SECRET: usize = 6;

/// The last step, while further gestures belong to it.
enum Pending {
    Entry(Entry),
    /// In this list.
    Choice(Element),
    /// An option of this list was clicked. Chromium names the wrong one once the list has scrolled.
    Chosen(Element, String),
}

/// Where the last gesture is to put the keyboard focus.
#[derive(Clone, Copy)]
enum Focus {
    Anywhere,
    On(u64),
    AwayFrom(Option<u64>),
}

pub(super) struct Recording {
    node: TeachingNode,
    demonstration: Demonstration,
    /// The key of each step's element.
    keys: Vec<Option<u64>>,
    survey: Survey,
    pending: Option<Pending>,
    focus: Focus,
    fields: Fields,
    scanner: Scanner,
    /// `None` where a recording has the picture.
    screenshots: Option<Screenshots>,
    last_press: Option<(Point, Instant)>,
    last_input_at: Instant,
    focus_checked_at: Instant,
    /// Whether the last step's outcome has yet to be seen.
    awaits_outcome: bool,
    has_copied: bool,
    /// The programs and sites that were given text outside any known field, which cannot be blanked.
    unpicturable: Vec<String>,
    /// What was last left out, for the person to be told.
    pub(super) notice: String,
}

fn is_option(element: &Element) -> bool {
    element.role == "option" || element.role.starts_with("menuitem")
}

fn is_list(element: &Element) -> bool {
    element.role == "combobox" && !is_text_field(element)
}

fn text(text: String) -> Value {
    Value::Text { text, is_cut: false }
}

fn left_click() -> Action {
    Action::Click { button: Button::Left, count: 1, modifiers: String::new() }
}

/// What a plain click, or Space, does to a control.
fn activation(element: &Element) -> Action {
    match &*element.role {
        "checkbox" | "switch" => Action::Check { is_checked: !has_state(element, "checked") },
        "radio" => Action::Check { is_checked: true },
        _ => left_click(),
    }
}

impl Recording {
    pub(super) fn start(node: TeachingNode, demonstration: Demonstration, takes_screenshots: bool) -> Self {
        let now = Instant::now();
        let mut recording = Self {
            survey: Survey::take(&node),
            node,
            demonstration,
            keys: Vec::new(),
            pending: None,
            focus: Focus::Anywhere,
            fields: Fields::default(),
            scanner: Scanner::default(),
            screenshots: takes_screenshots.then(Screenshots::default),
            last_press: None,
            last_input_at: now,
            focus_checked_at: now,
            awaits_outcome: false,
            has_copied: false,
            unpicturable: Vec::new(),
            notice: String::new(),
        };
        recording.fields.note_passwords(&recording.survey);
        let page = recording.survey.window.page.clone();
        if recording.node.source().browser().is_some() && page.contains("://") {
            recording.push_plain(Action::Open { value: text(page), in_new_tab: false });
        }
        recording
    }

    pub(super) fn step_count(&self) -> usize {
        self.keys.len()
    }

    /// The limit that it has reached, once its last step is complete.
    pub(super) fn limit(&self) -> Option<&'static str> {
        self.pending.as_ref().map_or_else(|| self.exhausted(), |_| None)
    }

    fn exhausted(&self) -> Option<&'static str> {
        let has_all_screenshots = self.screenshots.as_ref().is_some_and(|all| all.count() >= MAX_SCREENSHOTS);
        (self.step_count() >= MAX_STEPS).then_some("step_limit").or(has_all_screenshots.then_some("screenshot_limit"))
    }

    fn last_step(&mut self) -> Option<&mut Step> {
        self.demonstration.steps.last_mut()
    }

    fn set_action(&mut self, action: Action) {
        if let Some(step) = self.last_step() {
            step.action = action;
        }
    }

    fn adopt(&mut self, survey: Survey) {
        let before = std::mem::replace(&mut self.survey, survey);
        self.fields.note_passwords(&self.survey);
        let (Some(Some(key)), true) = (self.keys.last().copied(), std::mem::take(&mut self.awaits_outcome)) else {
            return;
        };
        let new = || new_since(&before.elements, &self.survey.elements);
        let heading = new().find(|element| element.role == "heading").map(|heading| heading.name.clone());
        let outcome = Outcome { closes: !self.survey.has(key), changes: new().next().is_some(), heading };
        if let Some(step) = self.demonstration.steps.last_mut().filter(|_| self.survey.is_whole()) {
            step.outcome = outcome;
        }
    }

    /// Takes a survey in which the focus is where the last gesture has put it, and returns the focused control.
    fn await_focus(&mut self) -> Option<Element> {
        let deadline = self.last_input_at + REPORT_TIMEOUT;
        loop {
            let survey = Survey::take(&self.node);
            let focused = survey.focused().cloned();
            let key = focused.as_ref().map(|element| element.key);
            let has_arrived = match self.focus {
                Focus::Anywhere => true,
                Focus::On(wanted) => key == Some(wanted),
                Focus::AwayFrom(earlier) => key.is_some() && key != earlier,
            };
            if has_arrived || survey.elements.is_empty() || Instant::now() >= deadline {
                self.adopt(survey);
                self.focus = Focus::Anywhere;
                return focused;
            }
            thread::sleep(POLL_PERIOD);
        }
    }

    /// Chromium reports changes late. So soon after input, a secret that is in view could be blanked in the wrong place.
    fn is_safe_to_picture(&mut self) -> bool {
        if self.unpicturable.iter().any(|site| site == self.survey.place().site()) {
            return false;
        }
        if self.last_input_at.elapsed() > REPORT_TIMEOUT {
            return self.survey.is_whole();
        }
        let sensitive =
            self.survey.elements.iter().filter(|element| is_text_field(element) && self.fields.is_revealing(element));
        let keys: Vec<_> = sensitive.map(|field| field.key).collect();
        self.survey.is_whole()
            && self.scanner.is_empty()
            && !self.survey.elements.iter().any(|element| shows_secret(element, &self.scanner))
            && keys.into_iter().all(|key| self.survey.field(key).is_some_and(|field| field.length == 0))
    }

    /// Returns false at a limit.
    fn push(&mut self, action: Action, element: Option<&Element>, point: Option<Point>) -> bool {
        if self.exhausted().is_some() {
            return false;
        }
        let around = |(x, y): Point| Bounds { x: x.saturating_sub(8), y: y.saturating_sub(8), width: 16, height: 16 };
        let subject = element.map(|element| element.bounds).or(point.map(around));
        let is_safe = self.screenshots.is_some() && self.is_safe_to_picture();
        let screenshots = self.screenshots.as_mut().filter(|_| !matches!(action, Action::Scroll { .. }));
        let dialog = self.node.source().browser().and_then(|browser| browser.state().dialog);
        self.demonstration.steps.push(Step {
            screenshot: screenshots
                .zip(subject)
                .and_then(|(all, subject)| all.take(&self.node, &self.survey, &self.scanner, subject, is_safe)),
            action,
            element: element.map(|element| Target::new(element, &self.survey.elements)),
            place: self.survey.place(),
            position: point.or(element.map(|element| centre(element.bounds))).map(|point| self.survey.position(point)),
            dialog: dialog.map(|dialog| self.node.redact(&dialog.message)),
            outcome: Outcome::default(),
        });
        self.keys.push(element.map(|element| element.key));
        self.awaits_outcome = self.pending.is_none();
        true
    }

    /// For a step that can be done anywhere.
    fn push_plain(&mut self, action: Action) {
        if self.push(action, None, None)
            && let Some(step) = self.last_step()
        {
            step.place = Place::default();
        }
    }

    /// Removes the last steps that only led to `element`, which a run goes to directly.
    fn remove_approach(&mut self, element: &Element) {
        while let (Some(step), Some(&key)) = (self.demonstration.steps.last(), self.keys.last()) {
            let is_same = key == Some(element.key);
            let is_approach = match &step.action {
                Action::Click { button: Button::Left, .. } => {
                    is_same && (is_text_field(element) || element.role == "date")
                }
                Action::Press { keys } => {
                    ["Tab", "Shift+Tab"].contains(&keys.as_str()) || is_same && is_editing_key(keys)
                }
                _ => false,
            };
            if !is_approach {
                return;
            }
            self.demonstration.steps.pop();
            self.keys.pop();
        }
    }

    fn begin_choice(&mut self, list: Element) {
        self.remove_approach(&list);
        if self.push(left_click(), Some(&list), None) {
            self.pending = Some(Pending::Choice(list));
            self.awaits_outcome = false;
        }
    }

    fn choose(&mut self, option: String) {
        if let Some(Pending::Choice(list)) = self.pending.take() {
            self.pending = Some(Pending::Chosen(list, option));
        }
    }

    /// `clicked` is the name of the option that was clicked.
    fn complete_choice(&mut self, list: &Element, clicked: Option<String>) {
        let value = loop {
            let value = self.survey.value(list.key).filter(|option| !option.is_empty());
            if value.is_none() || value == clicked || self.last_input_at.elapsed() > REPORT_TIMEOUT {
                break value;
            }
            thread::sleep(POLL_PERIOD);
        };
        if let Some(option) = value.or(clicked) {
            self.set_action(Action::Choose { value: text(option) });
        }
    }

    /// Completes the pending step.
    fn complete(&mut self) {
        match self.pending.take() {
            Some(Pending::Entry(entry)) => {
                let (value, replaces) = entry.finish(&self.node, &mut self.survey, &mut self.fields);
                let is_unplaced = entry.field.is_none();
                self.unpicturable.extend(is_unplaced.then(|| self.survey.place().site().into()));
                // Other withheld text is often a word that the next control is named after.
                if matches!(value, Value::Secret { .. } | Value::Withheld { reason: Reason::NotInField })
                    || is_unplaced && entry.typed.len() >= MIN_UNPLACED_SECRET && !entry.typed.contains(' ')
                {
                    entry.runs().for_each(|run| self.scanner.learn(run));
                }
                self.announce(&value);
                self.set_action(Action::Type { value, replaces });
                self.join_lines();
            }
            Some(Pending::Choice(list)) => self.complete_choice(&list, None),
            Some(Pending::Chosen(list, option)) => self.complete_choice(&list, Some(option)),
            None => {}
        }
    }

    fn announce(&mut self, value: &Value) {
        match value {
            Value::Secret { name } => self.notice = format!("Skipped the secret {}.", self.scanner.scrub(name)),
            Value::Withheld { reason } => self.notice = format!("Withheld what was typed, since {reason}."),
            _ => {}
        }
    }

    pub(super) fn handle(&mut self, gesture: Gesture) {
        if matches!(self.pending, Some(Pending::Chosen(..))) {
            self.complete();
        }
        match gesture {
            Gesture::Press { at, button, modifiers } => self.on_press(at, button, modifiers),
            Gesture::Release { at } => self.on_release(at),
            Gesture::Scroll { at, right, down } => self.on_scroll(at, right, down),
            Gesture::Character(character) => {
                self.entry_for(Some(character));
                if let Some(Pending::Entry(entry)) = &mut self.pending {
                    entry.add(character, &mut self.fields);
                }
            }
            Gesture::Chord(chord) => self.on_chord(chord),
            Gesture::Paste(text) => self.on_paste(&text),
            Gesture::Secret { name, value } => {
                self.scanner.learn(&value);
                if let Some(entry) = self.entry_for(None) {
                    entry.substitute = Some(Value::Secret { name });
                }
            }
            Gesture::Browse(action, text) => self.on_browse(action, text),
            Gesture::CloseWindow(id) => self.on_close_window(id),
        }
        if let Some(Pending::Entry(Entry { substitute: Some(value), .. })) = &self.pending {
            self.announce(&value.clone());
        }
        self.last_input_at = Instant::now();
    }

    /// Nothing of a demonstration leaves this type but through the scan here.
    pub(super) fn finish(mut self, ended: &str) -> Package {
        self.complete();
        thread::sleep(ENDING_DELAY.saturating_sub(self.last_input_at.elapsed()));
        let is_loading = || {
            self.node
                .source()
                .browser()
                .is_some_and(|browser| browser.state().tabs.iter().any(|tab| tab.is_active && tab.is_loading))
        };
        while is_loading() && self.last_input_at.elapsed() < 5 * ENDING_DELAY {
            thread::sleep(POLL_PERIOD);
        }
        self.adopt(Survey::take(&self.node));
        let (mut demonstration, ending) = (self.demonstration, self.survey.place());
        // After a program has ended, any other may have the focus.
        let is_related =
            |last: &Step| !ending.page.is_empty() || last.place.program == ending.program && !ending.program.is_empty();
        demonstration.ending = demonstration.steps.last().is_some_and(is_related).then_some(ending);
        demonstration.ended = ended.into();
        demonstration.scan(&self.scanner);
        let screenshots = self.screenshots.unwrap_or_default().finish(&mut demonstration.steps, &self.scanner);
        Package { demonstration, screenshots }
    }
}
