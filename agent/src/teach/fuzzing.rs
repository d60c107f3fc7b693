//! The way in for the fuzz target, whose parsers are private.

use framewire_engine::builtin::Element;

use super::{demonstration::Package, draft::draft, scanner::Scanner};
use crate::{
    keys::Chord,
    selector::{ElementIds, Selector},
    skills::{Skill, SkillInfo},
};

/// Reads the text as keys, as a secret and a page that may repeat it, as a selector and that page's controls, as a skill,
/// and as a demonstration with edits.
pub fn parse_all(text: &str) {
    _ = Chord::parse_sequence(text);
    let (secret, page) = text.split_once('\n').unwrap_or(("", text));
    let mut scanner = Scanner::default();
    scanner.learn(secret);
    scanner.scrub(page);

    let element = |(line, key): (&str, u64)| {
        let (role, name) = line.split_once(' ').unwrap_or(("button", line));
        Element { key, role: role.into(), name: name.into(), ..Element::default() }
    };
    let controls = ElementIds::default().assign(page.lines().zip(0..).map(element).collect());
    _ = (Selector(secret).any(&controls), Selector(secret).only(&controls));

    let mut skill = serde_json::from_str::<Skill>(text).ok();
    if let Ok(package) = serde_json::from_str::<Package>(text) {
        let edits = package.demonstration.edits.clone();
        let drafted = package.open().and_then(|(demonstration, _)| draft(&demonstration, &edits));
        skill = drafted.ok().map(|(skill, _)| skill);
    }
    if let Some(skill) = skill {
        SkillInfo::from(&skill).to_markdown();
        for pair in skill.steps.windows(2) {
            pair[0].place.matches(&pair[1].place, &[&skill.title]);
        }
    }
}
