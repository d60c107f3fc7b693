//! A node's side of its connection to the relay: it hands each message to the thread that it concerns.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    thread::JoinHandle,
    time::{Duration, Instant},
};

use framewire_capture::Monitor;
use framewire_transport::{Connection, HEARTBEAT, Message};
use tokio::{
    sync::{mpsc, oneshot},
    time::{MissedTickBehavior, interval, sleep_until},
};

use super::{
    Links, NodeEvent, Shared,
    control::Control,
    desktop::DesktopThread,
    lane::Site,
    links::Renewals,
    monitor::{Command, MonitorThread},
    pacer::Credit,
    uplink::Uplink,
};
use crate::{Problem, source::listed};

/// Each lane holds a copy of its monitor and a cache, so a relay may not open them without end.
const MOST_LANES: usize = 400;
/// With this many heartbeats unanswered, the relay is taken to be gone.
const MOST_UNANSWERED: u32 = 4;

/// From the node's threads.
pub(super) enum Report {
    Monitors(Vec<Monitor>),
    /// A monitor, or without one the whole desktop.
    Lost(Option<u32>, Problem),
    /// A monitor that could not be captured now can.
    Recovered(u32),
}

/// The host's request to remove a viewer.
pub(super) struct Removal {
    pub(super) viewer: u64,
    /// The viewer's, in case another relay has given its id to someone else meanwhile.
    pub(super) link: String,
    pub(super) reply: oneshot::Sender<Result<Links, Problem>>,
}

pub(super) fn no_such_viewer() -> Problem {
    Problem::invalid("That viewer is not connected.", "List the viewers again.")
}

pub(super) struct Session {
    shared: Arc<Shared>,
    pub(super) links: Renewals,
    control: Control,
    removals: mpsc::Receiver<Removal>,
    /// Those that are answered with the next links.
    pending_removals: Vec<oneshot::Sender<Result<Links, Problem>>>,
    /// When the last heartbeat left, and how many have since the relay was last heard.
    unanswered: (Instant, u32),
    /// Every monitor's name so far. Its place here is its id.
    names: Vec<String>,
    monitors: Vec<(u32, Monitor)>,
    /// As they were reported, and the one that the viewers were told of.
    losses: BTreeMap<Option<u32>, Problem>,
    interruption: Option<Problem>,
    /// How many watch, and the names of the first.
    viewers: (u32, Vec<String>),
    desktop: Option<DesktopThread>,
    threads: HashMap<u32, MonitorThread>,
    /// Each open lane's monitor.
    lanes: HashMap<u32, u32>,
    ending: Vec<JoinHandle<()>>,
}

impl Session {
    pub(super) fn new(
        shared: Arc<Shared>,
        links: Renewals,
        control: Control,
        removals: mpsc::Receiver<Removal>,
    ) -> Self {
        Self {
            shared,
            links,
            control,
            removals,
            pending_removals: Vec::new(),
            unanswered: (Instant::now(), 0),
            names: Vec::new(),
            monitors: Vec::new(),
            losses: BTreeMap::new(),
            interruption: None,
            viewers: Default::default(),
            desktop: None,
            threads: HashMap::new(),
            lanes: HashMap::new(),
            ending: Vec::new(),
        }
    }

    /// Serves one connection until it is lost.
    pub(super) async fn serve(&mut self, connection: &mut Connection) -> Problem {
        let ((reports, mut inbox), out) = (mpsc::channel(16), connection.sender().clone());
        out.send(self.links.series.declaration());
        match DesktopThread::spawn(self.shared.source.backend.clone(), out.clone(), reports.clone()) {
            Ok(desktop) => self.desktop = Some(desktop),
            Err(problem) => return problem,
        }
        let (out, mut heartbeats) = (Arc::new(Uplink::new(out, connection.transport())), interval(HEARTBEAT));
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.unanswered.1 = 0;
        self.links.connected();
        self.control.connected(&out);
        // A link is handed out only once the relay can tell its first viewer about the desktop.
        let mut has_reported = false;
        loop {
            let request_at = self.links.next_request_at().filter(|_| has_reported);
            let outcome = tokio::select! {
                message = connection.receive() => message.and_then(|message| {
                    if std::mem::take(&mut self.unanswered.1) == 1 && matches!(message, Message::Heartbeat { .. }) {
                        out.observe_round_trip(self.unanswered.0.elapsed());
                    }
                    self.on_message(message, &out, &reports)
                }),
                Some(report) = inbox.recv() => {
                    has_reported = true;
                    self.on_report(report, &out)
                }
                _ = heartbeats.tick() => self.beat(&out),
                Some(()) = async { sleep_until(request_at?).await; Some(()) } => {
                    self.links.take_requests().into_iter().for_each(|request| out.send(request));
                    Ok(())
                }
                Some(removal) = self.removals.recv() => {
                    match self.remove_viewer(&removal, &out) {
                        Ok(()) => self.pending_removals.push(removal.reply),
                        Err(problem) => _ = removal.reply.send(Err(problem)),
                    }
                    Ok(())
                }
                () = self.control.follow() => Ok(()),
            };
            if let Err(problem) = outcome {
                return problem;
            }
        }
    }

    fn remove_viewer(&mut self, removal: &Removal, out: &Uplink) -> Result<(), Problem> {
        let roster = &self.shared.roster;
        let series = roster.link_of(removal.viewer).filter(|link| *link == removal.link).ok_or_else(no_such_viewer)?;
        let replacement = self.links.replace(&series)?;
        roster.remove(removal.viewer);
        roster.replace_link(&series, &replacement);
        self.control.rename_client(&series, &replacement);
        out.send(Message::RemoveViewer { viewer: removal.viewer, series, replacement });
        Ok(())
    }

    fn on_renewal(&mut self, event: NodeEvent) {
        if let NodeEvent::Links(links) = &event {
            for reply in self.pending_removals.drain(..) {
                // Its caller may have stopped waiting.
                _ = reply.send(Ok(Links::clone(links)));
            }
        }
        self.shared.report(event);
    }

    /// A node whose capture hangs stays silent, so that its viewers are told.
    fn beat(&mut self, out: &Uplink) -> Result<(), Problem> {
        if self.unanswered.1 >= MOST_UNANSWERED {
            return Err(Problem::lost("the relay has stopped answering"));
        }
        if !self.threads.values().any(MonitorThread::is_stuck) {
            self.unanswered = (Instant::now(), self.unanswered.1 + 1);
            out.send(Message::Heartbeat { round_trip: out.round_trip().as_micros() as u64 });
        }
        Ok(())
    }

    /// Ends the threads of the last connection, and waits for them.
    pub(super) async fn disconnect(&mut self) {
        self.lanes.clear();
        (self.losses, self.interruption) = Default::default();
        self.control.disconnected();
        self.shared.roster.clear();
        self.count_viewers(0, Vec::new());
        self.stop_unused_threads();
        self.ending.extend(self.desktop.take().map(DesktopThread::stop));
        self.await_threads().await;
    }

    /// Ends the threads that outlive a connection, and waits for them.
    pub(super) async fn close(&mut self) {
        self.ending.extend(self.control.stop());
        self.await_threads().await;
    }

    async fn await_threads(&mut self) {
        let threads = std::mem::take(&mut self.ending);
        // One that hangs in a frozen display is left to end when that thaws.
        let start = Instant::now();
        while !threads.iter().all(JoinHandle::is_finished) && start.elapsed() < HEARTBEAT {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        threads.into_iter().filter(JoinHandle::is_finished).for_each(|thread| _ = thread.join());
    }

    fn on_message(
        &mut self,
        message: Message,
        out: &Arc<Uplink>,
        reports: &mpsc::Sender<Report>,
    ) -> Result<(), Problem> {
        match message {
            Message::OpenLane { lane, monitor: id, preset, codecs } => {
                if self.lanes.len() >= MOST_LANES || self.lanes.contains_key(&lane) {
                    return Err(Problem::violation("the relay opened too many lanes, or one twice"));
                }
                // A monitor that has just gone is closed by the relay once it hears.
                let Some((_, monitor)) = self.monitors.iter().find(|(known, _)| *known == id) else { return Ok(()) };
                if !self.threads.contains_key(&id) {
                    let site =
                        Site { monitor: id, shared: self.shared.clone(), uplink: out.clone(), start: Instant::now() };
                    self.threads.insert(id, MonitorThread::spawn(site, monitor.clone(), reports.clone())?);
                }
                self.lanes.insert(lane, id);
                self.desktop.iter().for_each(|desktop| desktop.follow_pointer(true));
                self.command(lane, Command::Open { lane, preset, codecs })
            }
            Message::CloseLane { lane } => {
                self.command(lane, Command::Close { lane })?;
                self.lanes.remove(&lane);
                self.stop_unused_threads();
                self.publish(false, out);
                Ok(())
            }
            Message::Credit { lane, updates, bytes, rate, ceiling, is_unwatched } => self.command(
                lane,
                Command::Credit { lane, credit: Credit { updates, bytes, rate, ceiling, is_unwatched } },
            ),
            Message::LaneFence { lane, id } => self.command(lane, Command::Fence { lane, id }),
            Message::Merge { lane, into } => self.command(lane, Command::Merge { lane, into }),
            Message::Ack { monitor, count, .. } if count > 0 && out.acked(monitor, count) => {
                self.threads.values().try_for_each(|thread| thread.send(Command::Room))
            }
            Message::Refresh { monitor } => {
                self.threads.get(&monitor).map_or(Ok(()), |thread| thread.send(Command::Refresh))
            }
            other => {
                self.on_audience_message(other, out);
                Ok(())
            }
        }
    }

    /// Those that concern people, and not pictures.
    fn on_audience_message(&mut self, message: Message, out: &Arc<Uplink>) {
        let terminal = self.control.terminal.iter();
        match message {
            Message::Audience { viewers, names } => self.count_viewers(viewers, names),
            Message::Recording { is_on } => self.shared.report(NodeEvent::Recording(is_on)),
            Message::LinkGrant { role, token, expires, seconds } => {
                if let Some(event) = self.links.granted(role, token, expires, seconds) {
                    self.on_renewal(event);
                }
            }
            Message::ViewerJoined { viewer, details } => self.shared.roster.add(viewer, details),
            Message::ViewerLeft { viewer } => self.shared.roster.remove(viewer),
            Message::ControlRequest { request, from: Some(from) } => self.control.on_request(from, request),
            Message::Dismiss { viewer, reason } => self.control.on_dismiss(viewer, reason),
            Message::Input { id, inputs, from } => self.control.on_input(from, id, inputs, out),
            Message::Task { id, step, from } => self.control.on_task(from, id, step, out),
            Message::AttachTerminal { is_on, history } => {
                terminal.for_each(|terminal| terminal.attach(is_on.then_some(history)))
            }
            Message::TerminalAck { bytes } => terminal.for_each(|terminal| terminal.acked(bytes)),
            _ => {}
        }
    }

    fn on_report(&mut self, report: Report, out: &Uplink) -> Result<(), Problem> {
        let has_list = matches!(report, Report::Monitors(_));
        match report {
            Report::Lost(monitor, problem) => {
                if self.losses.insert(monitor, problem).is_none() && monitor.is_none() {
                    self.control.lose_desktop();
                }
            }
            Report::Monitors(monitors) => {
                let monitors: Vec<_> =
                    monitors.into_iter().map(|monitor| (self.id_of(&monitor.name), monitor)).collect();
                for entry @ (id, monitor) in &monitors {
                    if let Some(thread) = self.threads.get(id).filter(|_| !self.monitors.contains(entry)) {
                        thread.send(Command::Recapture(monitor.clone()))?;
                    }
                }
                self.control.set_monitors(&monitors);
                self.monitors = monitors;
                self.losses.remove(&None);
            }
            Report::Recovered(monitor) => _ = self.losses.remove(&Some(monitor)),
        }
        self.publish(has_list, out);
        Ok(())
    }

    /// A problem stands at the relay until the next list. A monitor's is over once that has gone or is not watched.
    fn publish(&mut self, has_list: bool, out: &Uplink) {
        let is_captured =
            |id: &u32| self.threads.contains_key(id) && self.monitors.iter().any(|(known, _)| known == id);
        self.losses.retain(|monitor, _| monitor.as_ref().is_none_or(is_captured));
        let problem = self.losses.values().next().cloned();
        let is_news = std::mem::replace(&mut self.interruption, problem.clone()) != problem;
        if is_news {
            self.shared.report(problem.clone().map_or(NodeEvent::Resumed, NodeEvent::Interrupted));
        }
        if has_list || is_news && problem.is_none() {
            let monitors = self.monitors.iter().map(|(id, monitor)| listed(*id, monitor)).collect();
            out.send(Message::Monitors { source: self.shared.source.description(), monitors });
        }
        if let Some(problem) = problem.filter(|_| has_list || is_news) {
            out.send(Message::Problem { problem, fatal: false });
        }
    }

    fn id_of(&mut self, name: &str) -> u32 {
        let known = self.names.iter().position(|known| known == name);
        known.unwrap_or_else(|| {
            self.names.push(name.into());
            self.names.len() - 1
        }) as u32
    }

    fn count_viewers(&mut self, count: u32, names: Vec<String>) {
        if std::mem::replace(&mut self.viewers, (count, names.clone())) != self.viewers {
            self.shared.report(NodeEvent::Viewers { count, names });
        }
    }

    fn command(&self, lane: u32, command: Command) -> Result<(), Problem> {
        self.lanes
            .get(&lane)
            .and_then(|monitor| self.threads.get(monitor))
            .map_or(Ok(()), |thread| thread.send(command))
    }

    fn stop_unused_threads(&mut self) {
        self.ending.retain(|thread| !thread.is_finished());
        let unused = self.threads.extract_if(|id, _| !self.lanes.values().any(|monitor| monitor == id));
        self.ending.extend(unused.map(|(_, thread)| thread.stop()));
        self.desktop.iter().for_each(|desktop| desktop.follow_pointer(!self.lanes.is_empty()));
    }
}

impl Drop for Session {
    /// For a runtime that shuts down under a running node.
    fn drop(&mut self) {
        self.lanes.clear();
        self.stop_unused_threads();
        self.desktop.take().map(DesktopThread::stop);
        self.control.stop().for_each(drop);
    }
}
