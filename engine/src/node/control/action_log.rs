//! Puts an agent's input into words, for a recording. Text is given only by its length.

use framewire_protocol::{Button, Input};

/// While one of these is down, a letter is a shortcut and not text.
const SHORTCUT_MODIFIERS: [&str; 3] = ["Control", "Alt", "Meta"];

#[derive(Default)]
pub(super) struct ActionLog {
    position: (u32, u32),
    /// The modifier keys that are down, in the order of their presses.
    modifiers: Vec<String>,
}

#[derive(PartialEq, Eq)]
enum Action {
    Click(String),
    Character,
    Other(String),
}

impl ActionLog {
    /// One line for each action, or run of equal actions, in a batch of input.
    pub(super) fn describe(&mut self, inputs: &[Input]) -> Vec<String> {
        let mut runs: Vec<(Action, usize)> = Vec::new();
        let mut inputs = inputs.iter().peekable();
        while let Some(input) = inputs.next() {
            let (action, count) = match input {
                &Input::Move { x, y, .. } => {
                    self.position = (x, y);
                    continue;
                }
                &Input::Button { button, is_down } => {
                    let is_click = is_down && inputs.next_if_eq(&&Input::Button { button, is_down: false }).is_some();
                    let place = self.button_place(button);
                    let verb = if is_down { "Pressed" } else { "Released" };
                    (
                        if is_click {
                            Action::Click(place)
                        } else {
                            Action::Other(format!("{verb} the button{place}"))
                        },
                        1,
                    )
                }
                &Input::Scroll { right, down } => {
                    let directions = [(down > 0, "down"), (down < 0, "up"), (right > 0, "right"), (true, "left")];
                    let direction = directions.into_iter().find(|(applies, _)| *applies).map_or("", |(_, name)| name);
                    (Action::Other(format!("Scrolled {direction}")), 1)
                }
                Input::Key { key, is_down, .. } => match self.key(key, *is_down) {
                    Some(action) => (action, 1),
                    None => continue,
                },
                Input::Text { text } => {
                    self.modifiers.clear();
                    (Action::Character, text.chars().count())
                }
                Input::Paste { text } | Input::PasteUnlessCopied { text } => {
                    (Action::Other(format!("Pasted {} bytes", text.len())), 1)
                }
                Input::TerminalKeys { .. } => (Action::Other("Typed into the terminal".into()), 1),
                Input::ReleaseAll {} => {
                    self.modifiers.clear();
                    continue;
                }
                _ => continue,
            };
            match runs.last_mut() {
                Some((last, total)) if *last == action => *total += count,
                _ => runs.push((action, count)),
            }
        }
        runs.into_iter().map(line).collect()
    }

    fn button_place(&self, button: Button) -> String {
        let (x, y) = self.position;
        let others = self
            .modifiers
            .iter()
            .cloned()
            .chain((button != Button::Left).then(|| format!("{button:?}").to_lowercase()));
        match others.collect::<Vec<_>>().join("+") {
            others if others.is_empty() => format!(" at {x}, {y}"),
            others => format!(" at {x}, {y} ({others})"),
        }
    }

    fn key(&mut self, key: &str, is_down: bool) -> Option<Action> {
        if key == "Shift" || SHORTCUT_MODIFIERS.contains(&key) {
            self.modifiers.retain(|held| held != key);
            self.modifiers.extend(is_down.then(|| key.to_owned()));
            return None;
        }
        let is_shortcut = self.modifiers.iter().any(|held| SHORTCUT_MODIFIERS.contains(&held.as_str()));
        if !is_down {
            None
        } else if key.chars().count() <= 1 && !is_shortcut {
            Some(Action::Character)
        } else {
            let chord: Vec<_> = self.modifiers.iter().map(String::as_str).chain([key]).collect();
            Some(Action::Other(format!("Pressed {}", chord.join("+"))))
        }
    }
}

fn line(run: (Action, usize)) -> String {
    match run {
        (Action::Character, 1) => "Typed 1 character".into(),
        (Action::Character, count) => format!("Typed {count} characters"),
        (Action::Click(place), 1) => format!("Clicked{place}"),
        (Action::Click(place), count) => format!("Clicked {count} times{place}"),
        (Action::Other(text), 1) => text,
        (Action::Other(text), count) => format!("{text}, {count} times"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_only_counted_however_it_is_typed() {
        let key = |key: &str, is_down| Input::Key { key: key.into(), code: String::new(), is_down };
        let tap = |name| [key(name, true), key(name, false)];
        let mut log = ActionLog::default();
        assert_eq!(log.describe(&[Input::Text { text: "geheim ü".into() }]), ["Typed 8 characters"]);
        assert_eq!(log.describe(&[key("Shift", true)]), [""; 0]);
        assert_eq!(
            log.describe(&[tap("P"), tap("w"), tap("Tab")].concat()),
            ["Typed 2 characters", "Pressed Shift+Tab"]
        );
        let save = [&[key("Shift", false), key("Control", true)][..], &tap("s"), &[key("Control", false)], &tap("s")];
        assert_eq!(log.describe(&save.concat()), ["Pressed Control+s", "Typed 1 character"]);
    }
}
