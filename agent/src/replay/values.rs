//! A run's parameters and secrets, checked before its first step.

use framewire_engine::quoted;

use crate::{
    error::{Error, Result},
    selector::normalize,
    skills::{Skill, Step, Target, Value},
};

/// In characters.
const MAX_LENGTH: usize = 20_000;

struct Parameter {
    name: String,
    value: String,
    /// What it was taught with, and in which step.
    examples: Vec<(usize, String)>,
}

pub(super) struct Values(Vec<Parameter>);

impl Values {
    /// `first` is the index of the first step that is to run.
    pub(super) fn new(
        skill: &Skill,
        first: usize,
        given: Vec<(String, String)>,
        own_secrets: &[(String, String)],
        node_secrets: &[String],
    ) -> Result<Self> {
        let names = skill.parameters();
        let hint = if names.is_empty() { "It takes none.".into() } else { format!("It takes: {}.", names.join(", ")) };
        let mut parameters = Vec::<Parameter>::new();
        for (name, value) in given {
            let Some(name) = names.iter().find(|known| known.eq_ignore_ascii_case(name.trim())) else {
                return Err(Error::invalid(format!("{} has no parameter {}.", skill.name, quoted(&name)), hint));
            };
            if parameters.iter().any(|earlier| earlier.name == *name) {
                return Err(Error::invalid(format!("The parameter {name} is given twice."), hint));
            }
            parameters.push(Parameter { name: name.clone(), value: value.replace("\r\n", "\n"), examples: Vec::new() });
        }
        for (index, value) in skill.steps.iter().map(Step::value).enumerate() {
            match value {
                Some(Value::Parameter { name, example }) => {
                    match parameters.iter_mut().find(|given| given.name.eq_ignore_ascii_case(name)) {
                        Some(parameter) => {
                            // Enter would send a form, and Tab would go to another field.
                            let is_key = |character: char| {
                                character.is_control() && !(character == '\n' && example.contains('\n'))
                            };
                            if parameter.value.contains(is_key) || parameter.value.chars().count() > MAX_LENGTH {
                                let hint = format!("Give one line of at most {MAX_LENGTH} characters, without tabs.");
                                return Err(Error::invalid(format!("The parameter {name} cannot be typed."), hint));
                            }
                            parameter.examples.extend((!example.is_empty()).then(|| (index, example.clone())));
                        }
                        None if index >= first => {
                            return Err(Error::invalid(format!("The parameter {name} is missing."), hint));
                        }
                        None => {}
                    }
                }
                Some(Value::Secret { name }) if index >= first => {
                    let mut known = own_secrets.iter().map(|(name, _)| name).chain(node_secrets);
                    if !known.any(|known| known.eq_ignore_ascii_case(name)) {
                        let hint = format!("Give `--secret {name}=FILE` to `framewire share`, `mcp` or `skill run`.");
                        return Err(Error::invalid(format!("The secret {name} is missing."), hint));
                    }
                }
                _ => {}
            }
        }
        Ok(Self(parameters))
    }

    /// Fails for a secret.
    pub(super) fn text_of<'a>(&'a self, value: &'a Value) -> Result<&'a str> {
        let text = match value {
            Value::Text { text, .. } => Some(text),
            Value::Parameter { name, .. } => {
                self.0.iter().find(|given| given.name.eq_ignore_ascii_case(name)).map(|given| &given.value)
            }
            _ => None,
        };
        text.map(String::as_str).ok_or_else(|| Error::invalid("The step has no value.", "Teach the skill again."))
    }

    /// Of the steps before this index.
    fn used_before(&self, index: usize) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self
            .0
            .iter()
            .flat_map(|parameter| parameter.examples.iter().map(|(step, example)| (step, example, &parameter.value)));
        pairs.filter(move |(step, ..)| **step < index).map(|(_, example, value)| (example.as_str(), value.as_str()))
    }

    pub(super) fn examples_before(&self, index: usize) -> Vec<&str> {
        self.used_before(index).map(|(example, _)| example).collect()
    }

    /// A control that was named after a parameter's value, such as a search's result, is now named after the new one.
    pub(super) fn adapt(&self, target: &Target, index: usize) -> Target {
        let adapt = |text: &String| {
            let pair = self.used_before(index).find(|(example, _)| normalize(example) == normalize(text));
            pair.map_or(text.as_str(), |(_, value)| value).to_owned()
        };
        Target {
            role: target.role.clone(),
            name: adapt(&target.name),
            label: adapt(&target.label),
            row: adapt(&target.row),
        }
    }
}
