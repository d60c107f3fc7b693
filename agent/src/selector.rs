//! Finds a control by what an agent calls it, and gives controls short ids.

use std::collections::HashMap;

use framewire_engine::{builtin::Element, code, quoted};

use crate::error::Error;

/// Beyond this many, the ids are forgotten, and never given again.
const MAX_IDS: usize = 50_000;
const MAX_SUGGESTIONS: usize = 8;
/// These are read, and not operated.
const PASSIVE_ROLES: [&str; 8] = ["alert", "dialog", "heading", "image", "listitem", "progressbar", "status", "text"];

/// A control with its id.
#[derive(Clone)]
pub(crate) struct Listed {
    pub(crate) id: String,
    pub(crate) element: Element,
}

#[derive(Default)]
pub(crate) struct ElementIds {
    by_key: HashMap<u64, u64>,
    last: u64,
}

impl ElementIds {
    pub(crate) fn assign(&mut self, elements: Vec<Element>) -> Vec<Listed> {
        if self.by_key.len() > MAX_IDS {
            self.by_key.clear();
        }
        let assign = |element: Element| {
            let number = self.by_key.entry(element.key).or_insert_with(|| {
                self.last += 1;
                self.last
            });
            Listed { id: format!("e{number}"), element }
        };
        elements.into_iter().map(assign).collect()
    }
}

/// In lower case, and without the marks that end a label.
pub(crate) fn normalize(name: &str) -> String {
    let words = name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    let trimmed = words.trim_end_matches([':', '*', '.', '…', ' ']);
    if trimmed.is_empty() { words } else { trimmed.into() }
}

impl Listed {
    pub(crate) fn contains(&self, normalized: &str) -> bool {
        [&self.element.name, &self.element.value].iter().any(|text| normalize(text).contains(normalized))
    }

    pub(crate) fn is_disabled(&self) -> bool {
        self.element.states.split(' ').any(|state| state == "disabled")
    }

    fn describe(&self) -> String {
        format!("{} {} {}", self.id, self.element.role, quoted(&self.element.name))
    }
}

/// An id, a name, or `ROLE:NAME`.
pub(crate) struct Selector<'a>(pub(crate) &'a str);

impl Selector<'_> {
    /// The controls of the role that it names, if it does, and its name.
    fn scope<'a>(&self, all: &'a [Listed]) -> (Vec<&'a Listed>, String) {
        let text = self.0.trim();
        let has_role = |listed: &&Listed, role: &str| listed.element.role.eq_ignore_ascii_case(role.trim());
        match text.split_once(':').filter(|(role, _)| all.iter().any(|listed| has_role(&listed, role))) {
            Some((role, name))
                if !all.iter().any(|listed| normalize(&listed.element.name) == normalize(text)) || name.is_empty() =>
            {
                (all.iter().filter(|listed| has_role(listed, role)).collect(), normalize(name))
            }
            _ => (all.iter().collect(), normalize(text)),
        }
    }

    /// Those with the whole name: controls before their labels, and names before values. An id comes first, though in
    /// lower case only, since a spreadsheet has a cell E1.
    fn exact<'a>(&self, all: &'a [Listed]) -> Vec<&'a Listed> {
        let (scope, name) = self.scope(all);
        let is_named = |listed: &Listed| name.is_empty() || normalize(&listed.element.name) == name;
        let rules: [&dyn Fn(&Listed) -> bool; 5] = [
            &|listed| listed.id == self.0.trim(),
            &|listed| is_named(listed) && !PASSIVE_ROLES.contains(&listed.element.role.as_str()),
            // Chromium adds a file input's value to its name.
            &|listed| {
                listed.element.role == "button" && normalize(&listed.element.name).starts_with(&format!("{name}: "))
            },
            &is_named,
            &|listed| normalize(&listed.element.value) == name,
        ];
        let usable = if self.is_id() { &rules[..1] } else { &rules[1..] };
        let mut found =
            usable.iter().map(|rule| scope.iter().copied().filter(|listed| rule(listed)).collect::<Vec<_>>());
        found.find(|found| !found.is_empty()).unwrap_or_default()
    }

    fn is_id(&self) -> bool {
        self.0.trim().strip_prefix('e').is_some_and(|number| number.parse::<u64>().is_ok())
    }

    fn partial<'a>(&self, all: &'a [Listed]) -> Vec<&'a Listed> {
        let (scope, name) = self.scope(all);
        scope.into_iter().filter(|listed| !self.is_id() && listed.contains(&name)).collect()
    }

    /// For a wait, for which a part of the name or the value will do.
    pub(crate) fn any<'a>(&self, all: &'a [Listed]) -> Option<&'a Listed> {
        self.exact(all).first().or(self.partial(all).first()).copied()
    }

    /// For an action, which must not guess.
    pub(crate) fn only<'a>(&self, all: &'a [Listed]) -> Result<&'a Listed, Error> {
        let list = |found: &[&Listed]| {
            found.iter().take(MAX_SUGGESTIONS).map(|listed| listed.describe()).collect::<Vec<_>>().join(", ")
        };
        let text = self.0;
        let (message, hint) = match self.exact(all)[..] {
            [only] if !only.is_disabled() => return Ok(only),
            [only] => (format!("The element {} is disabled.", only.describe()), "Take a screenshot.".into()),
            [] => {
                let hint = match &self.partial(all)[..] {
                    [] => "It may have to be scrolled into view. Call computer_elements.".into(),
                    similar => format!("Give the id or the whole name of one: {}.", list(similar)),
                };
                (format!("No visible element is called {}.", quoted(text)), hint)
            }
            ref several => (
                format!("{} elements are called {}.", several.len(), quoted(text)),
                format!("Give the id of one: {}.", list(several)),
            ),
        };
        Err(Error::new(code::ELEMENT_UNKNOWN, message, hint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_action_finds_one_control_or_says_why_not() {
        let rows = [
            ("text", "Name:", "", ""),
            ("textbox", "Name *", "A1", ""),
            ("button", "Save as…", "", ""),
            ("link", "Next", "", ""),
            ("button", "Next", "", ""),
            ("button", "Pay", "", "focused disabled"),
            ("cell", "E1", "", ""),
            ("link", "Link: more", "", ""),
        ];
        let element = |((role, name, value, states), key): ((&str, &str, &str, &str), u64)| {
            let [role, name, value, states] = [role, name, value, states].map(String::from);
            Element { key, role, name, value, states, ..Element::default() }
        };
        let all = ElementIds::default().assign(rows.into_iter().zip(0..).map(element).collect());
        let find = |text| Selector(text).only(&all).map_or_else(|error| error.to_string(), |listed| listed.id.clone());
        let found =
            ["name", " e1", "text:Name", "textbox:", "A1", "save as", "Button:next", "E1", "Link: more"].map(find);
        assert_eq!(found, ["e2", "e1", "e1", "e2", "e2", "e3", "e5", "e7", "e8"]);
        for (text, words) in
            [("Save", "No visible"), ("Next", "2 elements"), ("Pay", "disabled"), ("e99", "No visible")]
        {
            assert!(find(text).contains(words), "{text}");
        }
        assert_eq!(Selector("Save").any(&all).unwrap().id, "e3");
    }
}
