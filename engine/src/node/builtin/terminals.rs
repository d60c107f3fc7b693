//! The terminals besides the main one. Each has a channel of its own, and a shell only while it is open.

use framewire_capture::Environment;
use framewire_protocol::builtin::{self, FURTHER_TERMINALS, MAIN_TERMINAL, TerminalRequest};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
};

use crate::{
    Bytes, ChannelEvent, Input, NodeChannel, Participant, Permissions, Problem, TerminalOutput,
    node::{
        control::ControlHandle,
        reply::Reply,
        terminal::{Outlet, Terminal},
    },
};

/// In characters.
const MAX_NAME_LENGTH: usize = 32;
const MAX_HISTORY_BYTES: u64 = 256 << 10;

pub(super) fn spawn(
    tasks: &mut JoinSet<()>,
    list: NodeChannel,
    channels: Vec<NodeChannel>,
    control: &ControlHandle,
    environment: &Environment,
) {
    let mut names = Vec::new();
    for channel in channels {
        let (sender, name) = watch::channel(String::new());
        names.push(sender);
        let slot =
            Slot { channel, control: control.clone(), terminal: None, output: None, history: None, snapshot: None };
        tasks.spawn(slot.run(name, environment.clone()));
    }
    tasks.spawn(keep_list(list, names, control.clone()));
}

async fn keep_list(channel: NodeChannel, names: Vec<watch::Sender<String>>, control: ControlHandle) {
    let list = || builtin::encode(&names.iter().map(|name| name.borrow().clone()).collect::<Vec<_>>());
    _ = channel.send(list()).await;
    while let Ok(event) = channel.next_event().await {
        let ChannelEvent::Message { from, data } = event else { continue };
        let Some(request) = builtin::decode(data) else { continue };
        match apply(request, &names) {
            Ok(()) => _ = channel.send(list()).await,
            Err(problem) => control.refuse(&from, problem),
        }
    }
}

fn apply(request: TerminalRequest, names: &[watch::Sender<String>]) -> Result<(), Problem> {
    let find = |name: &str| names.iter().find(|known| *known.borrow() == name);
    match request {
        TerminalRequest::Open { name } => {
            let name = name.trim();
            if !(1..=MAX_NAME_LENGTH).contains(&name.chars().count()) || name.contains(char::is_control) {
                return Err(Problem::invalid(
                    "A terminal cannot have this name.",
                    format!("Give 1 to {MAX_NAME_LENGTH} characters."),
                ));
            }
            if name != MAIN_TERMINAL && find(name).is_none() {
                let full = || {
                    Problem::invalid(format!("A node has at most {} terminals.", FURTHER_TERMINALS + 1), "Close one.")
                };
                find("").ok_or_else(full)?.send_replace(name.into());
            }
        }
        TerminalRequest::Close { name } => {
            if let Some(open) = find(&name) {
                open.send_replace(String::new());
            }
        }
        TerminalRequest::Unknown => {}
    }
    Ok(())
}

/// Connects one terminal's thread to its channel.
struct Slot {
    channel: NodeChannel,
    control: ControlHandle,
    terminal: Option<Terminal>,
    /// `None` until the terminal is connected to the current subscribers.
    output: Option<mpsc::UnboundedReceiver<TerminalOutput>>,
    /// `None` while nobody is subscribed.
    history: Option<u64>,
    /// The parts so far, while the relay waits for a snapshot.
    snapshot: Option<Vec<Bytes>>,
}

impl Slot {
    async fn run(mut self, mut name: watch::Receiver<String>, environment: Environment) {
        loop {
            // A send fails only between connections, after which the relay asks for a snapshot again.
            _ = tokio::select! {
                biased;
                Ok(()) = name.changed() => {
                    let is_open = !name.borrow().is_empty();
                    let started = is_open.then(|| Terminal::start(environment.clone())).transpose();
                    self.terminal = started.inspect_err(|problem| tracing::warn!("{problem}")).ok().flatten();
                    self.output = None;
                    self.attach().await
                }
                event = self.channel.next_event() => match event {
                    Ok(event) => self.on_event(event).await,
                    Err(_) => return,
                },
                Some(output) = async { self.output.as_mut()?.recv().await } => self.forward(output).await,
            };
        }
    }

    async fn on_event(&mut self, event: ChannelEvent) -> Result<(), Problem> {
        match event {
            ChannelEvent::SnapshotRequested { history } => {
                self.history = Some(history.min(MAX_HISTORY_BYTES));
                self.snapshot = Some(Vec::new());
                return self.attach().await;
            }
            ChannelEvent::NoSubscribers => {
                self.history = None;
                self.output = None;
                if let Some(terminal) = &self.terminal {
                    terminal.connect(None);
                }
            }
            ChannelEvent::Message { from, data } => self.on_input(&from, data),
            _ => {}
        }
        Ok(())
    }

    /// Has the terminal draw itself anew, if anyone is subscribed.
    async fn attach(&mut self) -> Result<(), Problem> {
        let uplink = self.control.uplink.borrow().clone();
        let (Some(terminal), Some(uplink), Some(_)) = (&self.terminal, uplink, self.history) else {
            return match self.snapshot.take() {
                Some(_) => self.channel.send_snapshot(Bytes::new()).await,
                None => Ok(()),
            };
        };
        // The relay may have changed without an event between, and the snapshot covers what was queued.
        let (sender, output) = mpsc::unbounded_channel();
        if self.output.as_ref().is_none_or(|output| output.is_closed())
            || self.control.uplink.has_changed().unwrap_or(false)
        {
            self.control.uplink.mark_unchanged();
            self.output = Some(output);
            terminal.connect(Some(Outlet::Channel(uplink, sender)));
        }
        terminal.attach(self.history);
        Ok(())
    }

    async fn forward(&mut self, output: TerminalOutput) -> Result<(), Problem> {
        let encoded = builtin::encode(&output);
        let sent = match self.snapshot.as_mut().filter(|_| output.is_snapshot()) {
            None => self.channel.send(encoded).await,
            Some(parts) => {
                parts.push(encoded);
                if output.ends_snapshot() { self.send_snapshot().await } else { Ok(()) }
            }
        };
        if let Some(terminal) = &self.terminal {
            terminal.acked(output.weight());
        }
        sent
    }

    /// One that is too long for a channel's snapshot goes to all subscribers instead, whose screens it only redraws.
    async fn send_snapshot(&mut self) -> Result<(), Problem> {
        let parts = self.snapshot.take().unwrap_or_default();
        if self.channel.send_snapshot(Bytes::from(parts.concat())).await.is_err() {
            self.channel.send_snapshot(Bytes::new()).await?;
            for part in parts {
                self.channel.send(part).await?;
            }
        }
        Ok(())
    }

    fn on_input(&self, from: &Participant, data: Bytes) {
        let inputs = builtin::decode::<Vec<Input>>(data);
        let (Some(inputs), Some(terminal), Some(uplink)) =
            (inputs, &self.terminal, self.control.uplink.borrow().clone())
        else {
            return;
        };
        let reply = Reply { uplink, id: 0, to: from.id };
        let mut allowed = Permissions::default();
        allowed.terminal = true;
        match inputs.iter().try_for_each(|input| input.check(allowed)) {
            Ok(()) => terminal.apply(inputs, reply),
            Err(problem) => reply.refuse(problem),
        }
    }
}
