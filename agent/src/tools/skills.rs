//! Recording a demonstration, and reading the skills.

use framewire_engine::builtin::{SKILLS, TEACH};
use serde::Deserialize;

use crate::{
    computer::Computer,
    error::{Error, Result},
    session::Permission,
    skills::{DemonstrationInfo, LibraryCall, Listing, Skill, SkillInfo, TeachCall, Wording},
};

#[derive(Deserialize)]
struct Review {
    demonstration: DemonstrationInfo,
}

impl Computer {
    /// Takes control, and records what this agent does until [`Self::teach_finish`], a limit, or the end of its control.
    pub async fn teach_start(&self, title: &str) -> Result<(), Error> {
        let _call = self.session.begin_call(Permission::Teach, &self.cancellation).await?;
        let _action = self.session.lock_actions(&self.cancellation).await?;
        self.session.take_control(true).await?;
        self.session.call_json(TEACH, TeachCall::Start { title: title.into() }).await
    }

    /// Returns the demonstration, also one that has ended by itself. A person has to approve it as a skill.
    pub async fn teach_finish(&self) -> Result<DemonstrationInfo, Error> {
        let _call = self.session.begin_call(Permission::Teach, &self.cancellation).await?;
        let _action = self.session.lock_actions(&self.cancellation).await?;
        self.session.call_json(TEACH, TeachCall::Finish).await
    }

    /// These calls do not wake a computer.
    pub(crate) async fn call_library<T: serde::de::DeserializeOwned>(&self, call: LibraryCall) -> Result<T> {
        self.session.authorize(Permission::Teach)?;
        self.session.call_json(SKILLS, call).await
    }

    /// The skills, and the demonstrations that wait for review, without their steps.
    pub async fn skills(&self) -> Result<Listing, Error> {
        self.call_library(LibraryCall::List).await
    }

    /// One skill, with its steps.
    pub async fn skill(&self, name: &str) -> Result<SkillInfo, Error> {
        Ok((&self.call_library::<Skill>(LibraryCall::Skill { name: name.into() }).await?).into())
    }

    /// One demonstration, with its steps.
    pub async fn demonstration(&self, id: &str) -> Result<DemonstrationInfo, Error> {
        Ok(self.call_library::<Review>(LibraryCall::Demonstration { id: id.into() }).await?.demonstration)
    }

    /// Offers whoever reviews a demonstration a title of up to 80 characters and a description of up to 200.
    pub async fn propose_wording(&self, demonstration: &str, title: &str, description: &str) -> Result<(), Error> {
        let wording = Wording { title: title.into(), description: description.into() };
        self.call_library(LibraryCall::Propose { id: demonstration.into(), wording }).await
    }
}
