//! Runs a skill, without a model.

mod act;
mod find;
mod values;

use std::time::Duration;

use framewire_engine::builtin::TEACH;

use self::{find::Finder, values::Values};
use crate::{
    computer::Computer,
    error::{Applied, Error},
    limits::{check_millis, check_range},
    session::{Activity, Permission, Screenshot},
    skills::{LibraryCall, Skill, StepInfo, TeachCall},
};

/// The request of [`Computer::run_skill`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunSkill {
    /// The skill's.
    pub name: String,
    /// A name and a value for each of its parameters.
    pub parameters: Vec<(String, String)>,
    /// The step to start with. Steps count from 1.
    pub from_step: u32,
    /// How long a step waits for its element, and for its effect: 10 s by default, and at most 10 minutes.
    pub step_timeout: Duration,
}

impl RunSkill {
    /// Runs it from the start.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), parameters: Vec::new(), from_step: 1, step_timeout: Duration::from_secs(10) }
    }
}

/// The output of [`Computer::run_skill`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct SkillOutcome {
    /// How many steps the skill has.
    pub steps: u32,
    /// `None` if every step was done.
    pub stop: Option<Stop>,
}

/// Where a run has stopped. All earlier steps were done.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stop {
    /// The step's number.
    pub number: u32,
    /// The step.
    pub step: StepInfo,
    /// Why. Its `applied` is about this step.
    pub error: Error,
    /// The screen as it is now.
    pub screenshot: Option<Screenshot>,
}

impl Computer {
    /// Does a skill's steps, and stops at the first that does not match or has no effect. An error means that none was done.
    pub async fn run_skill(&self, request: RunSkill) -> Result<SkillOutcome, Error> {
        let session = &self.session;
        let _call = session.begin_call(Permission::Teach, &self.cancellation).await?;
        check_millis("step_timeout_ms", request.step_timeout, 100..=600_000)?;
        let skill: Skill = self.call_library(LibraryCall::Skill { name: request.name }).await?;
        let steps = skill.steps.len() as u32;
        check_range("from_step", request.from_step, 1..=steps)?;
        let first = request.from_step as usize - 1;
        let node_secrets: Vec<String> = session.call_json(TEACH, TeachCall::Secrets).await?;
        let values = Values::new(&skill, first, request.parameters, &session.secrets, &node_secrets)?;

        let _capturing = session.begin(Activity::Capture);
        let finder = Finder::new(self, &values, request.step_timeout).await?;
        for index in first..skill.steps.len() {
            let outcome = tokio::select! {
                outcome = act::perform(&finder, &skill, index) => outcome,
                () = self.cancellation.cancelled() => return Err(Error::cancelled().with_applied(Applied::Unknown)),
            };
            if let Err(error) = outcome {
                let screenshot = session.screenshot_again(None).await.ok();
                let stop = Stop { number: index as u32 + 1, step: (&skill.steps[index]).into(), error, screenshot };
                return Ok(SkillOutcome { steps, stop: Some(stop) });
            }
        }
        Ok(SkillOutcome { steps, stop: None })
    }
}
