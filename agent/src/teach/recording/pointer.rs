//! Steps from buttons and the wheel.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::{Focus, Pending, Recording, activation, is_list, is_option, left_click};
use crate::{
    skills::{Action, Button, Target, contains, is_text_field},
    teach::{entry::REPORT_TIMEOUT, gestures::Point, survey::Survey},
};

const DOUBLE_CLICK_TIME: Duration = Duration::from_millis(500);

impl Recording {
    pub(super) fn on_press(&mut self, at: Point, button: Button, modifiers: String) {
        let earlier = self.last_press.replace((at, Instant::now()));
        let is_repeat = earlier.is_some_and(|((x, y), time)| {
            time.elapsed() < DOUBLE_CLICK_TIME && x.abs_diff(at.0) + y.abs_diff(at.1) <= 4
        });
        let is_plain = button == Button::Left && modifiers.is_empty();
        match (&mut self.pending, self.demonstration.steps.last_mut().map(|step| &mut step.action)) {
            (Some(Pending::Entry(entry)), _)
                if is_plain
                    && entry.field.as_ref().is_some_and(|field| contains(field.bounds, at))
                    && !entry.is_date() =>
            {
                let key = entry.field.as_ref().map(|field| field.key);
                // A button in the field may reveal it.
                if Survey::take(&self.node).element_at(at).map(|element| element.key) == key {
                    return entry.edit("");
                }
            }
            (None, Some(Action::Click { button: last, count: count @ ..3, .. })) if is_repeat && *last == button => {
                return *count += 1;
            }
            _ => {}
        }
        // A list's options are looked at first, and a field's text is read before its window loses the focus.
        if matches!(self.pending, Some(Pending::Entry(_))) {
            self.complete();
        }
        if self.last_step().is_some_and(|step| matches!(step.action, Action::Scroll { .. })) || self.pending.is_some() {
            thread::sleep(REPORT_TIMEOUT.saturating_sub(self.last_input_at.elapsed()));
        }
        let mut survey = Survey::take_at(&self.node, at);
        let element = survey.element_at(at);
        if let Some(option) = element.as_ref().filter(|element| self.pending.is_some() && is_option(element)) {
            return self.choose(option.name.clone());
        }
        self.complete();
        self.adopt(survey);
        self.focus = element
            .as_ref()
            .filter(|element| is_text_field(element))
            .map_or(Focus::Anywhere, |field| Focus::On(field.key));
        match element {
            Some(list) if is_plain && is_list(&list) => self.begin_choice(list),
            Some(element) if is_plain => _ = self.push(activation(&element), Some(&element), Some(at)),
            element => _ = self.push(Action::Click { button, count: 1, modifiers }, element.as_ref(), Some(at)),
        }
        // The survey's own time must not make a double click two clicks.
        self.last_press = Some((at, Instant::now()));
    }

    pub(super) fn on_release(&mut self, at: Point) {
        if matches!(self.pending, Some(Pending::Entry(_))) {
            return;
        }
        let mut survey = Survey::take(&self.node);
        let (element, start) = (survey.element_at(at), self.keys.last().copied().flatten());
        let is_same = element.as_ref().is_some_and(|element| Some(element.key) == start);
        match element {
            Some(option) if is_option(&option) && self.pending.is_some() => self.choose(option.name),
            _ if self.pending.is_some() => {}
            // A menu is opened with the press, and its item chosen with the release.
            Some(item) if item.role.starts_with("menuitem") && !is_same => {
                self.adopt(survey);
                self.push(left_click(), Some(&item), Some(at));
            }
            Some(element) if is_same && element.role != "slider" => {}
            element => {
                let to = element.filter(|_| !is_same).map(|element| Target::new(&element, &survey.elements));
                if self
                    .last_step()
                    .is_some_and(|step| matches!(step.action, Action::Click { .. } | Action::Check { .. }))
                {
                    self.set_action(Action::Drag { to, end: self.survey.position(at) });
                }
            }
        }
    }

    pub(super) fn on_scroll(&mut self, at: Point, right: i32, down: i32) {
        match (&self.pending, self.demonstration.steps.last_mut().map(|step| &mut step.action)) {
            (Some(Pending::Choice(_)), _)
                if Survey::take(&self.node).element_at(at).as_ref().is_some_and(is_option) => {}
            (None, Some(Action::Scroll { right: all_right, down: all_down })) => {
                (*all_right, *all_down) = (all_right.saturating_add(right), all_down.saturating_add(down));
            }
            _ => {
                self.complete();
                self.adopt(Survey::take(&self.node));
                self.push(Action::Scroll { right, down }, None, Some(at));
            }
        }
    }
}
