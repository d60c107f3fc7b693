//! Makes a skill of a demonstration and a person's edits. The same edits always give the same skill.

use framewire_engine::Problem;

use super::{
    credentials::slug,
    demonstration::{Demonstration, MAX_TITLE_LENGTH},
    scanner::Scanner,
};
use crate::skills::{Action, Change, Edits, FORMAT, Skill, Step, Value, Wording};

/// In characters.
const MAX_DESCRIPTION_LENGTH: usize = 200;
const MAX_TEXT_LENGTH: usize = 2000;
/// With room for a suffix, within the 64 of the Agent Skills format.
const MAX_NAME_LENGTH: usize = 58;

fn check_no_secret(what: &str, text: &str) -> Result<(), Problem> {
    if Scanner::default().remove_secrets(text) == text {
        return Ok(());
    }
    Err(Problem::invalid(
        format!("The {what} has something that looks like a secret."),
        "Leave that out, or make it a secret.",
    ))
}

/// Returns it without the spaces around it.
pub(super) fn check_line(what: &str, text: &str, max_length: usize) -> Result<String, Problem> {
    let text = text.trim();
    let is_hidden = |character: char| {
        character.is_control()
            || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{E0000}'..='\u{E007F}')
    };
    if !(1..=max_length).contains(&text.chars().count()) || text.contains(is_hidden) {
        return Err(Problem::invalid(format!("A {what} is one line of 1 to {max_length} characters."), "Reword it."));
    }
    check_no_secret(what, text).map(|()| text.into())
}

pub(super) fn check_wording(Wording { title, description }: &Wording) -> Result<Wording, Problem> {
    Ok(Wording {
        title: check_line("title", title, MAX_TITLE_LENGTH)?,
        description: check_line("description", description, MAX_DESCRIPTION_LENGTH)?,
    })
}

fn check_name(name: &str, number: usize) -> Result<String, Problem> {
    let name = name.trim();
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if !is_word || name.len() > 64 || !name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        let hint = "Use up to 64 letters, digits, '-', '_' and '.', starting with a letter or digit.";
        return Err(Problem::invalid(format!("The name in step {number} cannot be used."), hint));
    }
    check_no_secret(&format!("name in step {number}"), name).map(|()| name.into())
}

fn apply(step: &mut Step, change: &Change, number: usize) -> Result<(), Problem> {
    let is_typed = matches!(step.action, Action::Type { .. });
    let is_password = step.element.as_ref().is_some_and(|element| element.role == "password");
    let Some(value) = step.value_mut() else {
        return Err(Problem::invalid(format!("Step {number} has no value."), "Keep it, or remove it."));
    };
    *value = match (change, &*value) {
        (Change::Secret(name), _) if is_typed => Value::Secret { name: check_name(name, number)? },
        (Change::Secret(_), _) => {
            return Err(Problem::invalid(format!("Step {number} types nothing."), "Only typed text can be a secret."));
        }
        (_, Value::Secret { .. }) if is_password => {
            return Err(Problem::invalid(
                format!("Step {number} is for a secret."),
                "Rename the secret, or remove the step.",
            ));
        }
        (Change::Parameter(name), taught) => {
            let example = if let Value::Text { text, .. } = taught { text.clone() } else { String::new() };
            Value::Parameter { name: check_name(name, number)?, example }
        }
        (Change::Text(text), _) if text.chars().count() <= MAX_TEXT_LENGTH => {
            check_no_secret(&format!("text of step {number}"), text)?;
            Value::Text { text: text.clone(), is_cut: false }
        }
        _ => {
            return Err(Problem::invalid(
                format!("A text has at most {MAX_TEXT_LENGTH} characters."),
                "Make it a parameter.",
            ));
        }
    };
    Ok(())
}

fn describe(skill: &Skill) -> String {
    let mut sites: Vec<_> = skill.steps.iter().map(|step| step.place.site()).filter(|site| !site.is_empty()).collect();
    sites.sort_unstable();
    sites.dedup();
    let count = skill.steps.len();
    let mut text =
        format!("{}, in {count} step{}", skill.title.trim_end_matches('.'), if count == 1 { "" } else { "s" });
    for (start, items) in [(" on ", sites.join(", ")), (". Takes ", skill.parameters().join(", "))] {
        if !items.is_empty() && text.chars().count() + start.len() + items.chars().count() < MAX_DESCRIPTION_LENGTH {
            text = text + start + &items;
        }
    }
    text + "."
}

/// Also returns the numbers of the steps whose value the person has yet to give. Steps count from 1.
pub(super) fn draft(demonstration: &Demonstration, edits: &Edits) -> Result<(Skill, Vec<usize>), Problem> {
    let (mut steps, mut undecided) = (Vec::new(), Vec::new());
    let mut has_last = false;
    for (index, step) in demonstration.steps.iter().enumerate() {
        let mut step = Step { screenshot: None, ..step.clone() };
        let change = edits.changes.iter().find(|(changed, _)| *changed == index).map(|(_, change)| change);
        has_last = change != Some(&Change::Remove);
        match change {
            Some(Change::Remove) => continue,
            Some(change) => apply(&mut step, change, index + 1)?,
            None => {}
        }
        // A later edit of a field would put back what a parameter was taught with.
        let undoes = |earlier: &Step| match (earlier.value(), step.value()) {
            (Some(Value::Parameter { example, .. }), Some(Value::Text { text, .. })) => {
                change.is_none()
                    && step.element.is_some()
                    && earlier.element == step.element
                    && !example.is_empty()
                    && text.contains(example)
            }
            _ => false,
        };
        if matches!(step.value(), Some(Value::Withheld { .. } | Value::Text { is_cut: true, .. }))
            || steps.iter().any(undoes)
        {
            undecided.push(index + 1);
        }
        steps.push(step);
    }
    let Wording { title, description } = &edits.wording;
    let title =
        check_line("title", if title.trim().is_empty() { &demonstration.title } else { title }, MAX_TITLE_LENGTH)?;
    let mut skill = Skill {
        format: FORMAT,
        name: slug(&title, MAX_NAME_LENGTH, "skill"),
        title,
        description: String::new(),
        approved_by: String::new(),
        steps,
        ending: demonstration.ending.clone().filter(|_| has_last),
    };
    skill.description = if description.trim().is_empty() {
        describe(&skill)
    } else {
        check_line("description", description, MAX_DESCRIPTION_LENGTH)?
    };
    Ok((skill, undecided))
}
