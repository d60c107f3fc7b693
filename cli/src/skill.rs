//! `framewire skill`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use framewire_agent::{Computer, ComputerOptions, Listing, RunSkill, SkillInfo, Stop};
use framewire_command::{
    self as command, print, printable, problem_json,
    state_files::unusable,
    table::{format_time, table},
};
use framewire_engine::{Problem, code};
use serde_json::{Value, json};

use crate::{link, secrets};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The agent's link, in quotes [default: FRAMEWIRE_LINK]
    #[arg(long, global = true)]
    link: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the skills, and the demonstrations that wait for review
    List,
    /// Show a skill's steps
    Show { name: String },
    /// Do a skill's steps, and stop at the first that does not match
    Run(RunArguments),
    /// Save a skill as DIR/NAME/SKILL.md, in the Agent Skills format
    Export {
        name: String,
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
}

#[derive(clap::Args)]
struct RunArguments {
    name: String,
    /// A value for each of its parameters
    #[arg(value_name = "KEY=VALUE")]
    parameters: Vec<String>,
    /// A secret that it types, in place of the node's. The file holds it on one line. Repeat for more
    #[arg(long, value_name = "NAME=FILE")]
    secret: Vec<String>,
    /// The step to start with
    #[arg(long, value_name = "NUMBER", default_value_t = 1)]
    from_step: u32,
    /// How long a step waits for its element, and for its effect
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = command::parse_lifetime)]
    step_timeout: Duration,
    /// If a step fails, save the screen there
    #[arg(long, short, value_name = "FILE.png")]
    output: Option<PathBuf>,
}

/// What is printed with `--json` and without, and why the command has failed.
struct Output(Value, String, Option<Problem>);

fn list_text(Listing { skills, demonstrations, .. }: &Listing) -> String {
    let rows = skills.iter().map(|skill| {
        [&skill.name, &skill.parameters.join(", "), &skill.secrets.join(", "), &skill.title].map(|text| printable(text))
    });
    let mut text = match skills[..] {
        [] => "There is no skill yet. Teach one in the page.".into(),
        _ => table(["NAME", "PARAMETERS", "SECRETS", "TITLE"], rows.collect::<Vec<_>>()).trim_end().to_owned(),
    };
    for each in demonstrations {
        text.push('\n');
        text += &printable(&format!(
            "{:?}, shown by {} at {}, waits for review.",
            each.title,
            each.by,
            format_time(each.time)
        ));
    }
    text
}

fn skill_text(skill: &SkillInfo) -> String {
    let steps = (1..).zip(&skill.steps).map(|(number, step)| format!("{number:3}. {}", step.text));
    let lines: Vec<_> = [skill.title.clone(), skill.description.clone()]
        .into_iter()
        .chain(steps)
        .map(|line| printable(&line))
        .collect();
    lines.join("\n")
}

fn export(skill: &SkillInfo, dir: &Path) -> Result<PathBuf, Problem> {
    // The name comes from the node.
    if !skill.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(Problem::violation("a skill's name is no folder's"));
    }
    let (folder, text) = (dir.join(&skill.name), skill.to_markdown());
    let path = folder.join("SKILL.md");
    if std::fs::read(&path).is_ok_and(|old| old != text.as_bytes()) {
        return Err(Problem::new(
            code::FILE_EXISTS,
            format!("{} exists, and differs.", path.display()),
            "Remove it first.",
        ));
    }
    std::fs::create_dir_all(&folder)
        .and_then(|()| std::fs::write(&path, text))
        .map_err(|error| unusable(&path, error))?;
    Ok(path)
}

async fn run_skill(computer: &Computer, arguments: RunArguments) -> Result<Output, Problem> {
    let mut request = RunSkill::new(arguments.name);
    (request.from_step, request.step_timeout) = (arguments.from_step, arguments.step_timeout);
    for parameter in arguments.parameters {
        let (name, value) = parameter
            .split_once('=')
            .ok_or_else(|| Problem::invalid("A parameter is given as KEY=VALUE.", "Quote a value with spaces."))?;
        request.parameters.push((name.into(), value.into()));
    }
    let outcome = computer.run_skill(request).await?;
    let total = outcome.steps;
    let Some(Stop { number, step, error, screenshot, .. }) = outcome.stop else {
        return Ok(Output(json!({ "completed": total, "total": total }), format!("All {total} steps are done."), None));
    };
    let mut text = printable(&format!("Stopped at step {number} of {total}: {}.", step.text));
    if let Some((path, screenshot)) = arguments.output.zip(screenshot)
        && let Err(error) = std::fs::write(&path, screenshot.png)
    {
        text += &format!("\n{}", unusable(&path, error));
    }
    let result = json!({ "completed": number - 1, "total": total, "step_number": number, "step": step, "reason": error.to_string() });
    let hint = format!("Do that step yourself, and go on with --from-step {}.", number + 1);
    let hint =
        if error.problem().code() == code::STEP_FAILED && number < total { &hint } else { error.problem().hint() };
    Ok(Output(result, text, Some(Problem::new(error.problem().code(), error.to_string(), hint))))
}

async fn carry_out(computer: &Computer, command: Command) -> Result<Output, Problem> {
    Ok(match command {
        Command::List => computer.skills().await.map(|listing| Output(json!(listing), list_text(&listing), None))?,
        Command::Show { name } => {
            computer.skill(&name).await.map(|skill| Output(json!(skill), skill_text(&skill), None))?
        }
        Command::Run(arguments) => run_skill(computer, arguments).await?,
        Command::Export { name, dir } => {
            let path = export(&computer.skill(&name).await?, &dir)?;
            Output(json!({ "path": path.to_string_lossy() }), format!("Saved {}.", path.display()), None)
        }
    })
}

async fn connect_and_run(arguments: Arguments, ca_file: Option<PathBuf>) -> Result<Output, Problem> {
    let mut options = ComputerOptions::default();
    options.ca_file = ca_file;
    if let Command::Run(run) = &arguments.command {
        options.secrets = secrets::read(&run.secret)?;
    }
    let computer = Computer::connect(link::required(arguments.link.as_deref())?, options).await?;
    let output = carry_out(&computer.with_cancellation(command::stop_signal()?), arguments.command).await;
    computer.close().await;
    output
}

pub(crate) async fn run(arguments: Arguments, ca_file: Option<PathBuf>, json: bool) -> Result<(), Problem> {
    let Output(mut result, text, problem) = connect_and_run(arguments, ca_file)
        .await
        .unwrap_or_else(|problem| Output(json!({}), String::new(), Some(problem)));
    if let (Some(fields), Some(Value::Object(failure))) =
        (result.as_object_mut(), problem.as_ref().map(|problem| problem_json("error", problem)))
    {
        fields.extend(failure);
    }
    if json || !text.is_empty() {
        print(if json { result.to_string() } else { text });
    }
    problem.map_or(Ok(()), Err)
}
