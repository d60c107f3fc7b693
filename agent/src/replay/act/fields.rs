//! The steps that fill in a field or choose from a list.

use framewire_engine::{
    builtin::{self, Element},
    code, quoted,
};
use tokio::time::Instant;

use super::Actor;
use crate::{
    error::{Applied, Result},
    replay::find::{Look, Search, failed},
    selector::normalize,
    skills::{Target, TeachCall, Value, centre, contains, essence, has_state},
    tools::{
        keyboard::{PressKeys, TypeText},
        pointer::Click,
    },
};

/// A page's list of more is typed into.
const MAX_CLICKED_OPTIONS: usize = 12;

/// A field may add separators to a text, and a list or an address bar may complete it. None may drop a character.
fn holds(field: &Element, text: &str, is_all: bool) -> bool {
    let (typed, value) = (essence(text), essence(&field.value));
    if field.value.ends_with('…') {
        return !is_all || typed.starts_with(&value);
    }
    let lowered = field.value.to_lowercase();
    let mut rest = lowered.chars();
    let has_each = text
        .to_lowercase()
        .chars()
        .filter(|character| !character.is_whitespace())
        .all(|character| rest.any(|each| each == character));
    let may_complete = !typed.is_empty() && (field.role == "combobox" || text.contains("://"));
    has_each && (value == typed || !is_all && value.ends_with(&typed) || may_complete && value.starts_with(&typed))
}

impl Actor<'_> {
    /// Puts the keyboard focus into the step's field, or without one, into its window.
    pub(super) async fn focus(&self) -> Result<Option<Element>> {
        let Some(target) = &self.step.element else { return self.reach().await.map(|_| None) };
        let field = self.click_if(target, |field| !has_state(field, "focused")).await?;
        let has_focus = |look: &Look| {
            let is_inside = |element: &Element| {
                element.key == field.key || field.role == "date" && contains(field.bounds, centre(element.bounds))
            };
            let is_focused = look.elements.iter().any(|element| has_state(element, "focused") && is_inside(element));
            if is_focused { Ok(()) } else { Err(format!("A click did not give {target} the focus.")) }
        };
        self.finder.until(has_focus).await.map(|()| Some(field))
    }

    pub(super) async fn type_value(&self, value: &Value, replaces: bool) -> Result<()> {
        let computer = self.finder.computer;
        let field = self.focus().await?;
        if let Value::Secret { name } = value {
            let value = computer
                .session
                .secrets
                .iter()
                .find(|(known, _)| known.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.clone());
            let call = TeachCall::TypeSecret {
                name: name.clone(),
                value,
                key: field.map(|field| field.key),
                skill: self.skill.name.clone(),
                step: self.index,
            };
            let _action = computer.session.lock_actions(&computer.cancellation).await?;
            computer.session.take_control(false).await?;
            return computer
                .session
                .call_json(builtin::TEACH, call)
                .await
                .map_err(|error| error.with_applied(Applied::Unknown));
        }
        let text = self.finder.values.text_of(value)?;
        if field.as_ref().is_some_and(|field| !field.value.is_empty() && field.role != "date") {
            computer.key(PressKeys::new(if replaces { "Control+a Backspace" } else { "Control+End" })).await?;
        }
        if !text.is_empty() {
            computer.type_text(TypeText::new(text)).await?;
        }
        let Some(field) = field.filter(|field| field.role != "date") else { return Ok(()) };
        let holds_it = |field: &Element| holds(field, text, replaces);
        self.verify(field.key, holds_it, |field| format!("The field holds {} after the typing.", quoted(&field.value)))
            .await
    }

    pub(super) async fn choose(&self, target: &Target, option: &str) -> Result<()> {
        let (finder, wanted) = (self.finder, normalize(option));
        let is_chosen = |list: &Element| normalize(&list.value) == wanted;
        let (_, before) = finder.element(self.skill, self.index, target).await?;
        let list = self.click_if(target, |list| !is_chosen(list)).await?;
        if is_chosen(&list) {
            return Ok(());
        }
        finder.settle().await?;
        let is_option = |element: &&Element| {
            (element.role == "option" || element.role.starts_with("menuitem")) && before.by_key(element.key).is_none()
        };
        let shown = finder.look().await?.map_err(failed)?.elements.iter().filter(is_option).count();
        // Chromium does not tell which options of a long list are in view, and without a window it lists none.
        if !before.window.page.is_empty() && !list.value.is_empty() && !(1..=MAX_CLICKED_OPTIONS).contains(&shown) {
            finder.computer.type_text(TypeText::new(format!("{option}\n"))).await?;
            return self
                .verify(list.key, is_chosen, |list| format!("The list has {} chosen.", quoted(&list.value)))
                .await;
        }
        let mut deadline = Instant::now() + finder.timeout;
        let mut search = None;
        loop {
            let look = finder.look().await?.map_err(failed)?;
            let options: Vec<_> = look.elements.iter().filter(is_option).collect();
            let reason = match options.iter().filter(|element| normalize(&element.name) == wanted).collect::<Vec<_>>()[..]
            {
                [only] => match finder
                    .computer
                    .click(Click::new(look.listed(only).map_or(String::new(), |listed| listed.id).as_str()))
                    .await
                {
                    Err(error) if error.problem().code() == code::ELEMENT_UNKNOWN => error.to_string(),
                    outcome => break outcome.map(drop)?,
                },
                [] => format!("The option {} was not found in {target}.", quoted(option)),
                ref several => format!("{} options are called {}.", several.len(), quoted(option)),
            };
            if Instant::now() >= deadline {
                return Err(failed(reason).with_applied(Applied::Unknown));
            }
            match options.get(options.len() / 2) {
                Some(middle)
                    if finder
                        .search(search.get_or_insert_with(|| Search::new(Some(centre(middle.bounds)))), &look)
                        .await? =>
                {
                    deadline = deadline.max(Instant::now() + finder.timeout / 2);
                }
                Some(_) => {}
                None => finder.await_damage().await?,
            }
        }
        // Some lists do not report what is chosen.
        self.verify(
            list.key,
            |list| is_chosen(list) || list.value.is_empty(),
            |list| format!("The list has {} chosen.", quoted(&list.value)),
        )
        .await
    }
}
