//! A node's side of its connection to the relay. It routes each message to the thread that handles it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    thread::JoinHandle,
    time::{Duration, Instant},
};

use framewire_capture::Monitor;
use framewire_protocol::{HEARTBEAT_PERIOD, Message, Participant};
use framewire_transport::Connection;
use tokio::{
    sync::{mpsc, oneshot},
    time::{MissedTickBehavior, interval, sleep_until},
};

use super::{
    builtin,
    capture_event::CaptureEvent,
    channel::ChannelSet,
    control::Control,
    desktop_thread::DesktopThread,
    event::NodeEvent,
    lane::LaneContext,
    links::{LinkRenewer, Links, Renewed},
    monitor_command::Command,
    monitor_thread::MonitorThread,
    pacer::Credit,
    roster::{ViewerInfo, no_such_viewer},
    shared::Shared,
    uplink::Uplink,
};
use crate::{Channel, Problem, source::to_protocol_monitor};

/// Each lane holds a copy of its monitor and a cache, so the number that a relay may open is limited.
const MAX_LANES: usize = 400;
/// With this many heartbeats unanswered, the relay is taken to be gone.
const MAX_UNANSWERED_HEARTBEATS: u32 = 4;

/// What the embedder asks of the relay.
pub(super) enum HostRequest {
    Admit(Participant),
    Remove(Removal),
}

pub(super) struct Removal {
    pub(super) viewer: u64,
    /// The viewer's link, in case another relay has given its id to someone else meanwhile.
    pub(super) link: String,
    pub(super) reply: oneshot::Sender<Result<Links, Problem>>,
}

pub(super) struct Session {
    shared: Arc<Shared>,
    pub(super) links: LinkRenewer,
    control: Control,
    channels: ChannelSet,
    host_requests: mpsc::Receiver<HostRequest>,
    /// Removals that are answered with the next links.
    pending_removals: Vec<oneshot::Sender<Result<Links, Problem>>>,
    heartbeat_sent_at: Instant,
    /// Heartbeats sent since the relay's last message.
    unanswered_heartbeats: u32,
    /// The name of every monitor seen so far. The index is the monitor's id.
    monitor_names: Vec<String>,
    monitors: Vec<(u32, Monitor)>,
    /// Why each lost monitor cannot be captured. `None` stands for the whole desktop.
    losses: BTreeMap<Option<u32>, Problem>,
    /// The loss that viewers were last told of.
    interruption: Option<Problem>,
    viewer_count: u32,
    /// The names of the first viewers.
    viewer_names: Vec<String>,
    desktop: Option<DesktopThread>,
    threads: HashMap<u32, MonitorThread>,
    /// Each open lane's monitor.
    lanes: HashMap<u32, u32>,
    stopping_threads: Vec<JoinHandle<()>>,
}

impl Session {
    pub(super) fn new(
        shared: Arc<Shared>,
        links: LinkRenewer,
        control: Control,
        channels: ChannelSet,
        host_requests: mpsc::Receiver<HostRequest>,
    ) -> Self {
        Self {
            shared,
            links,
            control,
            channels,
            host_requests,
            pending_removals: Vec::new(),
            heartbeat_sent_at: Instant::now(),
            unanswered_heartbeats: 0,
            monitor_names: Vec::new(),
            monitors: Vec::new(),
            losses: BTreeMap::new(),
            interruption: None,
            viewer_count: 0,
            viewer_names: Vec::new(),
            desktop: None,
            threads: HashMap::new(),
            lanes: HashMap::new(),
            stopping_threads: Vec::new(),
        }
    }

    /// Serves one connection until it is lost.
    pub(super) async fn serve(&mut self, connection: &mut Connection) -> Problem {
        let (capture_events, mut inbox) = mpsc::channel(16);
        let sender = connection.sender().clone();
        sender.send(self.links.series.declaration());
        match DesktopThread::spawn(self.shared.source.backend.clone(), sender.clone(), capture_events.clone()) {
            Ok(desktop) => self.desktop = Some(desktop),
            Err(problem) => return problem,
        }
        let uplink = Arc::new(Uplink::new(sender.clone(), connection.transport()));
        let mut heartbeats = interval(HEARTBEAT_PERIOD);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.unanswered_heartbeats = 0;
        self.links.connected();
        self.control.connected(&uplink);
        // After the permissions, against which the relay checks a subscription.
        self.channels.connected(&sender);
        // A link is handed out only once the relay can tell its first viewer about the desktop.
        let mut has_desktop_event = false;
        loop {
            let request_at = self.links.next_request_at().filter(|_| has_desktop_event);
            let outcome = tokio::select! {
                message = connection.receive() => match message {
                    Ok(message) => self.on_message(message, &uplink, &capture_events),
                    Err(problem) => Err(problem),
                },
                Some(event) = inbox.recv() => {
                    has_desktop_event = true;
                    self.on_capture_event(event, &uplink)
                }
                _ = heartbeats.tick() => self.send_heartbeat(&uplink),
                Some(()) = async { sleep_until(request_at?).await; Some(()) } => {
                    for request in self.links.take_requests() {
                        uplink.send(request);
                    }
                    Ok(())
                }
                Some(request) = self.host_requests.recv() => {
                    self.on_host_request(request, &uplink);
                    Ok(())
                }
                () = self.control.poll_events() => Ok(()),
            };
            if let Err(problem) = outcome {
                return problem;
            }
        }
    }

    /// Between connections, commands still end and the host can still revoke control.
    pub(super) async fn serve_offline(&mut self) -> std::convert::Infallible {
        loop {
            self.control.poll_events().await;
        }
    }

    fn on_host_request(&mut self, request: HostRequest, uplink: &Uplink) {
        match request {
            // After a reconnection, the id may be another viewer's.
            HostRequest::Admit(viewer) if self.shared.roster.participant(viewer.id).as_ref() != Some(&viewer) => {}
            HostRequest::Admit(viewer) => uplink.send(Message::Admit { viewer: viewer.id }),
            HostRequest::Remove(removal) => match self.remove_viewer(&removal, uplink) {
                Ok(()) => self.pending_removals.push(removal.reply),
                Err(problem) => _ = removal.reply.send(Err(problem)),
            },
        }
    }

    fn remove_viewer(&mut self, removal: &Removal, uplink: &Uplink) -> Result<(), Problem> {
        let roster = &self.shared.roster;
        let series = roster.link_of(removal.viewer).filter(|link| *link == removal.link).ok_or_else(no_such_viewer)?;
        let replacement = self.links.replace(&series)?;
        roster.remove(removal.viewer);
        roster.replace_link(&series, &replacement);
        self.control.rename_client(&series, &replacement);
        uplink.send(Message::RemoveViewer { viewer: removal.viewer, series, replacement });
        Ok(())
    }

    fn on_renewal(&mut self, renewed: Renewed) {
        match renewed {
            Renewed::Own(link) => self.shared.report(NodeEvent::Renewed(link)),
            Renewed::Links(links) => {
                for reply in self.pending_removals.drain(..) {
                    // The caller may have stopped waiting.
                    _ = reply.send(Ok(Links::clone(&links)));
                }
                self.shared.report(NodeEvent::Links(links));
            }
        }
    }

    /// A node whose capture hangs stays silent, so that its viewers are told.
    fn send_heartbeat(&mut self, uplink: &Uplink) -> Result<(), Problem> {
        if self.unanswered_heartbeats >= MAX_UNANSWERED_HEARTBEATS {
            return Err(Problem::lost("the relay has stopped answering"));
        }
        if !self.threads.values().any(MonitorThread::is_stuck) {
            self.heartbeat_sent_at = Instant::now();
            self.unanswered_heartbeats += 1;
            uplink.send(Message::Heartbeat { round_trip: uplink.round_trip().as_micros() as u64 });
        }
        Ok(())
    }

    /// Ends the threads of the last connection, and waits for them.
    pub(super) async fn disconnect(&mut self) {
        self.lanes.clear();
        self.losses.clear();
        self.interruption = None;
        self.control.disconnected();
        self.channels.disconnected();
        self.shared.roster.clear();
        self.set_audience(0, Vec::new());
        self.stop_unused_threads();
        if let Some(desktop) = self.desktop.take() {
            self.stopping_threads.push(desktop.stop());
        }
        self.await_threads().await;
    }

    /// Ends the threads that outlive a connection, and waits for them.
    pub(super) async fn close(&mut self) {
        self.stopping_threads.extend(self.control.stop());
        self.await_threads().await;
    }

    async fn await_threads(&mut self) {
        let threads = std::mem::take(&mut self.stopping_threads);
        // A thread that hangs on a frozen display is detached, and ends when the display recovers.
        let start = Instant::now();
        while !threads.iter().all(JoinHandle::is_finished) && start.elapsed() < HEARTBEAT_PERIOD {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        for thread in threads.into_iter().filter(JoinHandle::is_finished) {
            _ = thread.join();
        }
    }

    fn on_message(
        &mut self,
        message: Message,
        uplink: &Arc<Uplink>,
        capture_events: &mpsc::Sender<CaptureEvent>,
    ) -> Result<(), Problem> {
        let unanswered = std::mem::take(&mut self.unanswered_heartbeats);
        match message {
            Message::Heartbeat { .. } => {
                if unanswered == 1 {
                    uplink.observe_round_trip(self.heartbeat_sent_at.elapsed());
                }
                self.channels.on_heartbeat();
            }
            Message::OpenLane { lane, monitor: id, preset, codecs } => {
                if self.lanes.len() >= MAX_LANES || self.lanes.contains_key(&lane) {
                    return Err(Problem::violation("the relay opened too many lanes, or one twice"));
                }
                // The relay closes the lane of a monitor that has just gone once it gets the new list.
                let Some((_, monitor)) = self.monitors.iter().find(|(known, _)| *known == id) else { return Ok(()) };
                if !self.threads.contains_key(&id) {
                    let context = LaneContext {
                        monitor: id,
                        shared: self.shared.clone(),
                        uplink: uplink.clone(),
                        start: Instant::now(),
                    };
                    self.threads.insert(id, MonitorThread::spawn(context, monitor.clone(), capture_events.clone())?);
                }
                self.lanes.insert(lane, id);
                self.update_pointer_tracking();
                self.send_to_lane(lane, Command::Open { lane, preset, codecs })?;
            }
            Message::CloseLane { lane } => {
                self.send_to_lane(lane, Command::Close { lane })?;
                self.lanes.remove(&lane);
                self.stop_unused_threads();
                self.publish(false, uplink);
            }
            Message::Credit { lane, updates, bytes, rate, ceiling, is_unwatched } => {
                let credit = Credit { updates, bytes, rate, ceiling, is_unwatched };
                self.send_to_lane(lane, Command::Credit { lane, credit })?;
            }
            Message::LaneFence { lane, id } => self.send_to_lane(lane, Command::Fence { lane, id })?,
            Message::Merge { lane, into } => self.send_to_lane(lane, Command::Merge { lane, into })?,
            Message::Ack { monitor, count, .. } if count > 0 => {
                let was_full = uplink.acked(monitor, count);
                if was_full {
                    for thread in self.threads.values() {
                        thread.send(Command::UplinkReady)?;
                    }
                }
            }
            Message::Refresh { monitor } => {
                if let Some(thread) = self.threads.get(&monitor) {
                    thread.send(Command::Refresh)?;
                }
            }
            Message::LinkGrant { role, token, expires, seconds } => {
                self.links.check_grant(role, &token)?;
                if let Some(renewed) = self.links.granted(role, token, expires, seconds) {
                    self.on_renewal(renewed);
                }
            }
            other => self.on_audience_message(other, uplink),
        }
        Ok(())
    }

    /// Handles the messages about viewers, control and channels.
    fn on_audience_message(&mut self, message: Message, uplink: &Arc<Uplink>) {
        match message {
            Message::Audience { viewers, names, .. } => self.set_audience(viewers, names),
            Message::Recording { is_on } => {
                self.shared.is_recorded.store(is_on, std::sync::atomic::Ordering::Relaxed);
                self.shared.report(NodeEvent::Recording(is_on));
            }
            Message::ViewerJoined { viewer, details } => {
                let info = ViewerInfo::new(&viewer, &details);
                self.shared.roster.add(viewer, details);
                if info.is_waiting {
                    self.shared.report(NodeEvent::JoinAsked(info));
                }
            }
            Message::ViewerLeft { viewer } => {
                self.shared.roster.remove(viewer);
                self.control.on_viewer_left(viewer);
            }
            Message::ControlRequest { request, from: Some(from) } => self.control.on_request(from, request),
            Message::Reservation { ref holder, .. } => self.control.on_reservation(holder.id, message),
            Message::Dismiss { viewer, reason } => self.control.on_dismiss(viewer, reason),
            Message::Input { id, inputs, from } => self.control.on_input(from, id, inputs, uplink),
            Message::Task { id, step, from } => self.control.on_task(from, id, step, uplink),
            Message::Capabilities { names } => self.channels.on_capabilities(&names),
            Message::ChannelAck { channel, bytes } => self.channels.on_ack(channel, bytes),
            Message::Subscribe { channel, is_on, history } => self.channels.on_subscribe(channel, is_on, history),
            Message::ChannelData { message } => {
                let to = message.viewer;
                uplink.send(Message::ChannelAck { channel: message.channel, bytes: message.weight() });
                let authorize = |channel: &Channel| self.control.authorize(to, builtin::is_activity(channel));
                if let Err(problem) = self.channels.on_data(message, authorize) {
                    uplink.send(Message::Outcome { id: 0, problem: Some(problem), is_partial: false, to });
                }
            }
            Message::AttachTerminal { is_on, history } => {
                if let Some(terminal) = &self.control.terminal {
                    terminal.attach(is_on.then_some(history));
                }
            }
            Message::TerminalAck { bytes } => {
                if let Some(terminal) = &self.control.terminal {
                    terminal.acked(bytes);
                }
            }
            _ => {}
        }
    }

    fn on_capture_event(&mut self, event: CaptureEvent, uplink: &Uplink) -> Result<(), Problem> {
        let has_list = matches!(event, CaptureEvent::Monitors(_));
        match event {
            CaptureEvent::Lost(monitor, problem) => {
                let is_new = self.losses.insert(monitor, problem).is_none();
                if is_new && monitor.is_none() {
                    self.control.on_desktop_lost();
                }
            }
            CaptureEvent::Monitors(monitors) => {
                let monitors: Vec<_> =
                    monitors.into_iter().map(|monitor| (self.monitor_id(&monitor.name), monitor)).collect();
                for entry @ (id, monitor) in &monitors {
                    if let Some(thread) = self.threads.get(id)
                        && !self.monitors.contains(entry)
                    {
                        thread.send(Command::Recapture(monitor.clone()))?;
                    }
                }
                self.control.set_monitors(&monitors);
                self.monitors = monitors;
                self.losses.remove(&None);
            }
            CaptureEvent::Recovered(monitor) => _ = self.losses.remove(&Some(monitor)),
        }
        self.publish(has_list, uplink);
        Ok(())
    }

    /// Tells the relay and the embedder of a changed monitor list or loss. The relay keeps a problem until the next
    /// list. A monitor's loss ends once the monitor is gone or not watched.
    fn publish(&mut self, has_list: bool, uplink: &Uplink) {
        let is_captured =
            |id: &u32| self.threads.contains_key(id) && self.monitors.iter().any(|(known, _)| known == id);
        self.losses.retain(|monitor, _| monitor.as_ref().is_none_or(is_captured));
        let problem = self.losses.values().next().cloned();
        let has_changed = self.interruption != problem;
        if has_changed {
            self.interruption.clone_from(&problem);
            self.shared.report(problem.clone().map_or(NodeEvent::Resumed, NodeEvent::Interrupted));
        }
        if has_list || has_changed && problem.is_none() {
            let monitors = self.monitors.iter().map(|(id, monitor)| to_protocol_monitor(*id, monitor)).collect();
            uplink.send(Message::Monitors { source: self.shared.source.description(), monitors });
        }
        if let Some(problem) = problem
            && (has_list || has_changed)
        {
            uplink.send(Message::Problem { problem, fatal: false });
        }
    }

    fn monitor_id(&mut self, name: &str) -> u32 {
        if let Some(index) = self.monitor_names.iter().position(|known| known == name) {
            return index as u32;
        }
        self.monitor_names.push(name.into());
        self.monitor_names.len() as u32 - 1
    }

    fn set_audience(&mut self, count: u32, names: Vec<String>) {
        if self.viewer_count != count || self.viewer_names != names {
            self.viewer_count = count;
            self.viewer_names.clone_from(&names);
            self.shared.report(NodeEvent::Viewers { count, names });
        }
    }

    fn send_to_lane(&self, lane: u32, command: Command) -> Result<(), Problem> {
        if let Some(thread) = self.lanes.get(&lane).and_then(|monitor| self.threads.get(monitor)) {
            thread.send(command)?;
        }
        Ok(())
    }

    fn update_pointer_tracking(&self) {
        if let Some(desktop) = &self.desktop {
            desktop.follow_pointer(!self.lanes.is_empty());
        }
    }

    fn stop_unused_threads(&mut self) {
        self.stopping_threads.retain(|thread| !thread.is_finished());
        let unused = self.threads.extract_if(|id, _| !self.lanes.values().any(|monitor| monitor == id));
        for (_, thread) in unused {
            self.stopping_threads.push(thread.stop());
        }
        self.update_pointer_tracking();
    }
}

impl Drop for Session {
    /// Stops the threads if the runtime shuts down under a running node.
    fn drop(&mut self) {
        self.lanes.clear();
        self.stop_unused_threads();
        if let Some(desktop) = self.desktop.take() {
            desktop.stop();
        }
        self.control.stop();
    }
}
