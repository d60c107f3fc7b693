//! A skill in the Agent Skills format.

use std::fmt::Write;

use super::info::SkillInfo;

impl SkillInfo {
    /// The text of its `SKILL.md`, which belongs in a folder of the skill's name.
    pub fn to_markdown(&self) -> String {
        let Self { name, title, description, parameters, secrets, steps } = self;
        // A string of JSON is one of YAML too.
        let [quoted_name, description] = [name, description].map(|text| serde_json::json!(text));
        let arguments: String = parameters.iter().map(|parameter| format!(" {parameter}=VALUE")).collect();
        let mut text = format!(
            "---\nname: {quoted_name}\ndescription: {description}\n---\n\n# {title}\n\n\
             Call the framewire tool `computer_skill_run` with the `name` `{name}`, or run:\n\n\
             ```sh\nframewire skill run {name}{arguments}\n```\n\n"
        );
        if !parameters.is_empty() {
            _ = writeln!(text, "Give a value for each of these `parameters`: `{}`.\n", parameters.join("`, `"));
        }
        if !secrets.is_empty() {
            _ = writeln!(
                text,
                "framewire types these secrets itself, so never ask for them: `{}`.\n",
                secrets.join("`, `")
            );
        }
        text += "If a step fails, the run returns that step, the reason and a screenshot. Do the step with the other tools, \
                 and call again with `from_step` set to the next.\n\n## Steps\n\n";
        for (number, step) in (1..).zip(steps) {
            _ = writeln!(text, "{number}. {}", step.text);
        }
        text
    }
}
