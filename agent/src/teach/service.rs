//! Starts and finishes demonstrations for the holder of control, and tells every viewer of them.

use std::sync::Arc;

use framewire_engine::{
    NodeChannel, Participant, Problem, code, system_error,
    teaching::{Hold, SecretEntry, TeachingNode},
};
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::{Value as Json, json};
use tokio::sync::{mpsc, watch};

use super::{
    demonstration::{MAX_TITLE_LENGTH, Origin, Package},
    draft::check_line,
    library::Library,
    recorder::{Command, Event, Recorder},
    rpc,
    survey::Survey,
};
use crate::skills::{Answer, DemonstrationInfo, Place, Step, TeachCall, Value, is_text_field};

type Deliver = dyn Fn(Vec<u8>) -> BoxFuture<'static, Result<(), Problem>> + Send + Sync;

pub(super) enum Destination {
    Library(Library),
    Remote(Arc<Deliver>),
}

/// What every viewer is told.
#[derive(Serialize)]
struct Progress {
    title: String,
    by: String,
    steps: usize,
    notice: String,
}

struct Service {
    node: TeachingNode,
    destination: Destination,
    status: NodeChannel,
    calls: NodeChannel,
    runs: NodeChannel,
    recorder: Recorder,
    events: mpsc::UnboundedReceiver<Event>,
    /// The demonstration that is being recorded, and whose it is.
    progress: Option<(Participant, Progress)>,
    /// The last one, which may have been finished by a limit.
    finished: Option<(Participant, Result<DemonstrationInfo, Problem>)>,
    discards: bool,
}

pub(super) async fn run(
    node: TeachingNode,
    channels: Vec<NodeChannel>,
    mut stop: watch::Receiver<()>,
    destination: Destination,
) {
    let mut channels = channels.into_iter();
    let (Some(status), Some(calls), Some(runs)) = (channels.next(), channels.next(), channels.next()) else { return };
    let (event_sender, events) = mpsc::unbounded_channel();
    let recorder = match Recorder::start(&node, event_sender) {
        Ok(recorder) => recorder,
        Err(error) => return tracing::warn!("demonstrations cannot be recorded: {error}"),
    };
    let mut tasks = tokio::task::JoinSet::new();
    if let (Destination::Library(library), Some(channel)) = (&destination, channels.next()) {
        tasks.spawn(library.clone().serve(channel));
    }
    let mut hold = node.hold();
    let mut service = Service {
        node,
        destination,
        status,
        calls,
        runs,
        recorder,
        events,
        progress: None,
        finished: None,
        discards: false,
    };
    loop {
        tokio::select! {
            biased;
            _ = stop.changed() => break,
            Some(event) = service.events.recv() => service.on_event(event).await,
            Ok(()) = hold.changed() => service.recorder.send(Command::Turn(hold.borrow().as_ref().map(|hold| hold.turn))),
            call = rpc::next_call(&service.calls) => {
                let Some((caller, call)) = call else { break };
                let outcome = async { service.on_call(&caller.who, call?).await }.await;
                rpc::answer(&service.calls, caller, outcome).await;
            }
        }
    }
    service.recorder.send(Command::Stop);
    while let Some(event) = service.events.recv().await {
        service.on_event(event).await;
    }
}

/// Whether a skill's step asks for this secret in this field, which is `None` where no controls are known.
fn asks_for(step: &Step, name: &str, key: Option<u64>, survey: &Survey) -> bool {
    let is_there = match &step.element {
        Some(target) => target.find(&survey.elements).iter().any(|element| Some(element.key) == key),
        None => key.is_none() && !survey.focused().is_some_and(is_text_field),
    };
    let is_same_site = step.place.site() == Place::from(survey.window.clone()).site();
    is_there && is_same_site && matches!(step.value(), Some(Value::Secret { name: wanted }) if wanted == name)
}

impl Service {
    async fn publish(&self) {
        let finished = self.finished.as_ref().map(|(_, outcome)| {
            Answer::from(
                outcome.as_ref().map(|info| json!({ "id": info.id, "ended": info.ended })).map_err(Problem::clone),
            )
        });
        let progress = self.progress.as_ref().map(|(_, progress)| progress);
        _ = self.status.send(json!({ "recording": progress, "finished": finished }).to_string()).await;
    }

    async fn store(&self, package: Package) -> Result<DemonstrationInfo, Problem> {
        let info = package.demonstration.info();
        if info.steps.is_empty() {
            return Ok(DemonstrationInfo { id: String::new(), ..info });
        }
        match &self.destination {
            Destination::Library(library) => library.add(package).await?,
            Destination::Remote(deliver) => deliver(json!(package).to_string().into()).await?,
        }
        Ok(info)
    }

    async fn on_event(&mut self, event: Event) {
        match event {
            Event::RunStarted(id) => _ = self.runs.send(id).await,
            Event::Progress { steps, notice } => {
                let has_changed =
                    |(_, progress): &&mut (_, Progress)| (progress.steps, &progress.notice) != (steps, &notice);
                if let Some((_, progress)) = self.progress.as_mut().filter(has_changed) {
                    (progress.steps, progress.notice) = (steps, notice);
                    self.publish().await;
                }
            }
            Event::Finished(Origin::Run, package) => {
                if let Err(problem) = self.store(*package).await {
                    tracing::warn!("an agent's run is not kept as a demonstration: {problem}");
                }
            }
            Event::Finished(_, mut package) => {
                self.recorder.set_teaching(false);
                if std::mem::take(&mut self.discards) {
                    package.demonstration.steps.clear();
                }
                let outcome = self.store(*package).await;
                if let Some((by, _)) = self.progress.take() {
                    _ = self.calls.audit(&by, "finish", outcome.as_ref().map_or("", |info| &info.id));
                    self.finished = Some((by, outcome));
                }
                self.publish().await;
            }
        }
    }

    fn hold_of(&self, who: &Participant) -> Result<Hold, Problem> {
        match self.node.hold().borrow().clone() {
            Some(hold) if hold.holder == *who => Ok(hold),
            Some(Hold { holder, .. }) => Err(Problem::new(
                code::CONTROL_HELD,
                format!("{} has control.", holder.name),
                "Only its holder can teach. Ask for it.",
            )),
            None => {
                Err(Problem::new(code::NOT_IN_CONTROL, "Only the holder of control can teach.", "Take control first."))
            }
        }
    }

    async fn on_call(&mut self, who: &Participant, call: TeachCall) -> Result<Json, Problem> {
        match call {
            TeachCall::Start { title } => self.start(who, &title).await.map(|()| Json::Null),
            TeachCall::Finish => Ok(json!(self.finish(who, false).await?)),
            TeachCall::Discard => Ok(json!(self.finish(who, true).await?)),
            TeachCall::Secrets => Ok(json!(self.node.secret_names())),
            TeachCall::TypeSecret { name, value, key, skill, step } => {
                let turn = self.hold_of(who)?.turn;
                let step = if value.is_none() { Some(self.approved_step(&skill, step).await?) } else { None };
                let entry = self.entry_for(name.clone(), key, step).await?;
                self.calls.audit(who, "secret", &name)?;
                self.node.type_secret(turn, &name, value, entry).await.map(|()| Json::Null)
            }
        }
    }

    async fn start(&mut self, who: &Participant, title: &str) -> Result<(), Problem> {
        let hold = self.hold_of(who)?;
        let title = check_line("title", &self.node.redact(title), MAX_TITLE_LENGTH)?;
        if self.progress.is_some() {
            return Err(Problem::invalid("A demonstration is being recorded already.", "Finish it first."));
        }
        self.node.flush(hold.turn).await?;
        self.calls.audit(who, "start", &title)?;
        self.progress = Some((
            who.clone(),
            Progress { title: title.clone(), by: who.name.clone(), steps: 0, notice: String::new() },
        ));
        self.finished = None;
        self.recorder.send(Command::Start(hold, title));
        self.recorder.set_teaching(true);
        self.publish().await;
        Ok(())
    }

    async fn finish(&mut self, who: &Participant, discards: bool) -> Result<DemonstrationInfo, Problem> {
        if self.progress.as_ref().is_some_and(|(by, _)| by == who) {
            if let Ok(hold) = self.hold_of(who) {
                _ = self.node.flush(hold.turn).await;
            }
            self.discards = discards;
            self.recorder.send(Command::Finish);
            while self.progress.is_some()
                && let Some(event) = self.events.recv().await
            {
                self.on_event(event).await;
            }
        }
        match &self.finished {
            Some((by, outcome)) if by == who => outcome.clone(),
            _ => Err(Problem::invalid(
                "You are recording no demonstration.",
                "Start one first, or list the demonstrations.",
            )),
        }
    }

    async fn approved_step(&self, skill: &str, index: usize) -> Result<Step, Problem> {
        let missing = || Problem::invalid("The node has no secret for this step.", "Give it with --secret.");
        let Destination::Library(library) = &self.destination else { return Err(missing()) };
        library.skill(skill).await?.steps.into_iter().nth(index).ok_or_else(missing)
    }

    /// With a `step`, fails unless that asks for the secret in this place.
    async fn entry_for(&self, name: String, key: Option<u64>, step: Option<Step>) -> Result<SecretEntry, Problem> {
        let node = self.node.clone();
        let check = move || {
            let survey = Survey::take(&node);
            if step.is_some_and(|step| !asks_for(&step, &name, key, &survey)) {
                return Err(Problem::new(
                    code::NOT_ALLOWED,
                    "The skill does not ask for this secret here.",
                    "Take a screenshot.",
                ));
            }
            let is_password =
                |key| survey.elements.iter().any(|element| element.key == key && element.role == "password");
            Ok(key.map_or(SecretEntry::Unchecked, |key| {
                if is_password(key) { SecretEntry::Password } else { SecretEntry::Field(key) }
            }))
        };
        tokio::task::spawn_blocking(check).await.map_err(|error| system_error("reach the desktop", error))?
    }
}
