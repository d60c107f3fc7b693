//! Keeps demonstrations and skills, and answers the calls on them.
//!
//! A store has `skills/NAME.json`, `demonstrations/ID.json`, and each screenshot as `demonstrations/ID.NUMBER.png`.

use std::{cmp::Reverse, fmt::Display, sync::Arc, time::Duration};

use base64::prelude::*;
use framewire_command::state_files::{make_folder, unusable};
use framewire_engine::{Bytes, NodeChannel, Participant, Problem, Role, code, quoted};
use futures_util::TryStreamExt;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, local::LocalFileSystem, path::Path};
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::{
    demonstration::{Demonstration, Origin, Package, parse_id, unix_now},
    draft::{check_wording, draft},
    rpc,
};
use crate::skills::{DemonstrationInfo, Edits, FORMAT, LibraryCall, Listing, Skill, SkillInfo};

const SKILLS: &str = "skills";
const DEMONSTRATIONS: &str = "demonstrations";
const RETENTION_SECONDS: u64 = 30 * 24 * 3600;
const EXPIRY_PERIOD: Duration = Duration::from_secs(6 * 3600);
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_SKILLS: usize = 1000;

/// Clones share one store.
#[derive(Clone)]
pub struct Library(Arc<dyn ObjectStore>);

/// Beyond this many, a person's is refused, and of the others the oldest is removed.
fn max_count(origin: Origin) -> usize {
    if origin == Origin::Agent { 50 } else { 200 }
}

fn failed(cause: impl Display) -> Problem {
    let message = format!("The skills' storage failed: {:.300}.", cause.to_string());
    Problem::new(code::STORAGE_ERROR, message, "Check that it can be written to, and has room.")
}

fn path(folder: &str, file: &str) -> Path {
    Path::from_iter([folder, file])
}

fn stem(file: &str) -> &str {
    file.split('.').next().unwrap_or_default()
}

fn no_skill(name: &str) -> Problem {
    Problem::invalid(
        format!("There is no skill {}.", quoted(name)),
        "List the skills. A demonstration becomes one when a person approves it.",
    )
}

fn no_demonstration(id: &str) -> Problem {
    let hint = "It is kept from its end until it is approved or discarded, and for at most 30 days.";
    Problem::invalid(format!("There is no demonstration {}.", quoted(id)), hint)
}

impl Library {
    #[allow(missing_docs)]
    pub fn new(store: Arc<dyn ObjectStore>) -> Self {
        Self(store)
    }

    /// Makes the folder, which only its owner can read.
    pub fn in_folder(folder: &std::path::Path) -> Result<Self, Problem> {
        make_folder(folder).map_err(|error| unusable(folder, error))?;
        let store = LocalFileSystem::new_with_prefix(folder).map_err(|error| unusable(folder, error))?;
        Ok(Self(Arc::new(store.with_fsync(true))))
    }

    async fn files(&self, folder: &str) -> Result<Vec<String>, Problem> {
        let names = self
            .0
            .list(Some(&folder.into()))
            .map_ok(|object| object.location.filename().unwrap_or_default().to_owned());
        names.try_collect().await.map_err(failed)
    }

    async fn read(&self, path: &Path) -> Result<Option<Bytes>, Problem> {
        match self.0.get(path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Ok(object) if object.meta.size > MAX_FILE_BYTES => Err(failed(format_args!("{path} is too long"))),
            object => object.map_err(failed)?.bytes().await.map(Some).map_err(failed),
        }
    }

    async fn load<T: DeserializeOwned>(&self, folder: &str, name: &str) -> Result<Option<T>, Problem> {
        let path = path(folder, &format!("{name}.json"));
        let is_plain =
            (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let Some(bytes) = (if is_plain { self.read(&path).await? } else { None }) else { return Ok(None) };
        let damaged = |cause: &dyn Display| {
            Problem::new(
                code::FILE_ERROR,
                format!("{path} cannot be read: {:.200}.", cause.to_string()),
                "Repair or remove it.",
            )
        };
        let value: Json =
            serde_json::from_str(&framewire_command::decode_text(&bytes)).map_err(|error| damaged(&error))?;
        if value["format"] != FORMAT {
            return Err(damaged(&"its format is of a later release"));
        }
        serde_json::from_value(value).map_err(|error| damaged(&error))
    }

    /// Returns false if `mode` is to create it, and it exists.
    async fn write(&self, path: &Path, bytes: Vec<u8>, mode: PutMode) -> Result<bool, Problem> {
        match self.0.put_opts(path, bytes.into(), mode.into()).await {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            outcome => outcome.map(|_| true).map_err(failed),
        }
    }

    async fn save(&self, demonstration: &Demonstration) -> Result<(), Problem> {
        let path = path(DEMONSTRATIONS, &format!("{}.json", demonstration.id));
        self.write(&path, json!(demonstration).to_string().into(), PutMode::Overwrite).await.map(drop)
    }

    pub(super) async fn skill(&self, name: &str) -> Result<Skill, Problem> {
        let name = name.trim().to_lowercase();
        let skill: Skill = self.load(SKILLS, &name).await?.ok_or_else(|| no_skill(&name))?;
        Ok(Skill { name, ..skill })
    }

    async fn demonstration(&self, id: &str) -> Result<Demonstration, Problem> {
        let id = id.trim();
        let is_kept = parse_id(id).is_some_and(|(_, time)| time.saturating_add(RETENTION_SECONDS) > unix_now());
        let demonstration: Demonstration =
            self.load(DEMONSTRATIONS, id).await?.filter(|_| is_kept).ok_or_else(|| no_demonstration(id))?;
        Ok(Demonstration { id: id.into(), ..demonstration })
    }

    /// The latest first, each with its origin.
    async fn ids(&self) -> Result<Vec<(String, Origin)>, Problem> {
        let files = self.files(DEMONSTRATIONS).await?;
        let mut ids: Vec<_> = files
            .iter()
            .filter_map(|file| file.strip_suffix(".json"))
            .filter_map(|id| Some((id, parse_id(id)?)))
            .collect();
        ids.sort_by_key(|&(id, (_, time))| (Reverse(time), id));
        Ok(ids.into_iter().map(|(id, (origin, _))| (id.into(), origin)).collect())
    }

    async fn remove_demonstrations(&self, is_removed: impl Fn(&str) -> bool) -> Result<(), Problem> {
        for file in self.files(DEMONSTRATIONS).await? {
            if is_removed(stem(&file)) {
                self.0.delete(&path(DEMONSTRATIONS, &file)).await.map_err(failed)?;
            }
        }
        Ok(())
    }

    async fn expire(&self) -> Result<(), Problem> {
        let now = unix_now();
        self.remove_demonstrations(|id| {
            parse_id(id).is_some_and(|(_, time)| time.saturating_add(RETENTION_SECONDS) <= now)
        })
        .await
    }

    /// Stores a demonstration from a recorder in another process.
    pub async fn accept(&self, package: &[u8]) -> Result<(), Problem> {
        self.add(serde_json::from_slice(package).map_err(|_| Problem::violation("a demonstration is malformed"))?).await
    }

    pub(super) async fn add(&self, package: Package) -> Result<(), Problem> {
        let (demonstration, screenshots) = package.open()?;
        let (mut ids, id) = (self.ids().await?, &demonstration.id);
        // What a person is reviewing must not change.
        let origin = parse_id(id).filter(|_| ids.iter().all(|(other, _)| other != id));
        let (origin, _) = origin.ok_or_else(|| Problem::violation("a demonstration's id is taken"))?;
        ids.retain(|&(_, other)| other == origin);
        let excess = ids.split_off(ids.len().min(max_count(origin) - 1));
        if origin == Origin::Person && !excess.is_empty() {
            return Err(Problem::invalid(
                format!("{} demonstrations wait for review.", max_count(origin)),
                "Approve or discard some.",
            ));
        }
        for (number, png) in screenshots.into_iter().enumerate().filter(|(_, png)| !png.is_empty()) {
            self.write(&path(DEMONSTRATIONS, &format!("{id}.{number}.png")), png, PutMode::Overwrite).await?;
        }
        self.save(&demonstration).await?;
        self.remove_demonstrations(|id| excess.iter().any(|(old, _)| old == id)).await
    }

    /// A damaged file is left out, and its cause is given when it is asked for.
    async fn list(&self) -> Result<Listing, Problem> {
        self.expire().await?;
        let mut listing = Listing::default();
        let mut files = self.files(SKILLS).await?;
        files.sort_by(|a, b| stem(a).cmp(stem(b)));
        for name in files.iter().filter_map(|file| file.strip_suffix(".json")).take(MAX_SKILLS) {
            listing
                .skills
                .extend(self.skill(name).await.map(|skill| SkillInfo { steps: Vec::new(), ..(&skill).into() }));
        }
        for (id, origin) in self.ids().await? {
            if origin != Origin::Run {
                listing.demonstrations.extend(
                    self.demonstration(&id).await.map(|each| DemonstrationInfo { steps: Vec::new(), ..each.info() }),
                );
            }
        }
        Ok(listing)
    }

    async fn approve(&self, id: &str, edits: &Edits, by: &Participant) -> Result<Json, Problem> {
        let demonstration = self.demonstration(id).await?;
        let (mut skill, undecided) = draft(&demonstration, edits)?;
        if let Some(number) = undecided.first() {
            let hint = "Give its text, make it a parameter or a secret, or remove the step.";
            return Err(Problem::invalid(format!("The value of step {number} cannot stay as it was recorded."), hint));
        }
        if skill.steps.is_empty() {
            return Err(Problem::invalid("A skill needs a step.", "Keep one, or discard the demonstration."));
        }
        if self.files(SKILLS).await?.len() >= MAX_SKILLS {
            return Err(Problem::invalid(format!("A node has at most {MAX_SKILLS} skills."), "Remove some."));
        }
        skill.approved_by = by.name.clone();
        let wanted = skill.name.clone();
        for suffix in 2.. {
            let text = serde_json::to_string_pretty(&skill).map_err(failed)?;
            if self.write(&path(SKILLS, &format!("{}.json", skill.name)), text.into(), PutMode::Create).await? {
                break;
            }
            skill.name = format!("{wanted}-{suffix}");
        }
        if let Err(problem) = self.remove_demonstrations(|id| id == demonstration.id).await {
            tracing::warn!("{problem}");
        }
        Ok(json!({ "name": skill.name, "taken": Some(&wanted).filter(|&wanted| *wanted != skill.name) }))
    }

    async fn on_call(&self, call: LibraryCall, who: &Participant, channel: &NodeChannel) -> Result<Json, Problem> {
        let is_for_people = matches!(
            call,
            LibraryCall::Draft { .. }
                | LibraryCall::Approve { .. }
                | LibraryCall::Discard { .. }
                | LibraryCall::Remove { .. }
        );
        if is_for_people && who.role != Role::Controller {
            return Err(Problem::new(
                code::NOT_ALLOWED,
                "Only a person can review, approve or remove a skill.",
                "Ask someone with the control link.",
            ));
        }
        match call {
            LibraryCall::List => Ok(json!(self.list().await?)),
            LibraryCall::Skill { name } => Ok(json!(self.skill(&name).await?)),
            LibraryCall::Demonstration { id } => {
                let demonstration = self.demonstration(&id).await?;
                let screenshots: Vec<_> = demonstration.steps.iter().map(|step| step.screenshot).collect();
                let Demonstration { edits, proposal, .. } = &demonstration;
                Ok(
                    json!({ "demonstration": demonstration.info(), "screenshots": screenshots, "edits": edits, "proposal": proposal }),
                )
            }
            LibraryCall::Screenshot { id, number } => {
                let file = format!("{}.{number}.png", self.demonstration(&id).await?.id);
                Ok(json!(self.read(&path(DEMONSTRATIONS, &file)).await?.map(|png| BASE64_STANDARD.encode(png))))
            }
            LibraryCall::Propose { id, wording } => {
                let proposal = Some(check_wording(&wording)?);
                self.save(&Demonstration { proposal, ..self.demonstration(&id).await? }).await.map(|()| Json::Null)
            }
            LibraryCall::Draft { id, mut edits } => {
                let demonstration = self.demonstration(&id).await?;
                let (skill, undecided) = draft(&demonstration, &edits)?;
                // Supplied text is stored only once it is approved.
                edits.changes.retain(|(_, change)| !matches!(change, crate::skills::Change::Text(_)));
                self.save(&Demonstration { edits, ..demonstration }).await?;
                Ok(json!({ "skill": SkillInfo::from(&skill), "undecided": undecided }))
            }
            LibraryCall::Approve { id, edits } => {
                let approved = self.approve(&id, &edits, who).await?;
                _ = channel.audit(who, "approve", approved["name"].as_str().unwrap_or_default());
                Ok(approved)
            }
            LibraryCall::Discard { id } => self.remove_demonstrations(|other| other == id).await.map(|()| Json::Null),
            LibraryCall::Remove { name } => {
                let name = self.skill(&name).await?.name;
                self.0.delete(&path(SKILLS, &format!("{name}.json"))).await.map_err(failed)?;
                _ = channel.audit(who, "remove", &name);
                Ok(Json::Null)
            }
        }
    }

    /// Answers the channel of the skills, one call at a time, until its node has stopped.
    pub async fn serve(self, channel: NodeChannel) {
        let mut expiries = tokio::time::interval(EXPIRY_PERIOD);
        loop {
            tokio::select! {
                call = rpc::next_call(&channel) => {
                    let Some((caller, call)) = call else { return };
                    // Boxed, so that a sleeping computer does not keep the memory of this.
                    let outcome = Box::pin(async { self.on_call(call?, &caller.who, &channel).await }).await;
                    rpc::answer(&channel, caller, outcome).await;
                }
                _ = expiries.tick() => if let Err(problem) = self.expire().await {
                    tracing::warn!("old demonstrations are not removed: {problem}");
                },
            }
        }
    }
}
