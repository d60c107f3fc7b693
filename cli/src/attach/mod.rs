//! `framewire attach`: one of a node's terminals, in the user's own.

mod replies;
mod tty;

use std::path::PathBuf;

use framewire_command::{self as command, system_error};
use framewire_engine::{
    ChannelMessage, ControlRequest, Input, Problem, TerminalOutput, Viewer, ViewerEvent, ViewerOptions,
    builtin::{self, MAIN_TERMINAL, TERMINALS, TerminalRequest},
    code,
};
use tokio::signal::unix::{SignalKind, signal};

use self::tty::Tty;
use crate::link;

/// Ctrl-], as in telnet.
const DETACH_KEY: u8 = 0x1D;
const MAX_TYPE_AHEAD: usize = 4096;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The link, in quotes [default: FRAMEWIRE_LINK, which other users cannot see]
    link: Option<String>,
    /// Which terminal. It is opened if the node has none of this name, and stays open afterwards
    #[arg(long, value_name = "NAME", default_value = MAIN_TERMINAL)]
    name: String,
}

struct Session {
    viewer: Viewer,
    name: String,
    /// The terminal's channel, once the node has listed it. The main terminal has none.
    channel: Option<String>,
    has_control: bool,
    has_asked: bool,
    /// What was typed while control, which nobody else held, was on its way.
    type_ahead: Vec<u8>,
    last_notice: String,
}

pub(crate) async fn run(arguments: Arguments, ca_file: Option<PathBuf>) -> Result<(), Problem> {
    let link = link::required(arguments.link.as_deref())?;
    Tty::check()?;
    let mut stop_signal = std::pin::pin!(command::stop_signal()?);
    let mut resized = signal(SignalKind::window_change()).map_err(|error| system_error("follow the window", error))?;
    let mut options = ViewerOptions::default();
    options.video = false;
    options.ca_file = ca_file;
    let mut viewer = tokio::select! {
        viewer = Viewer::connect(link, options) => viewer?,
        () = &mut stop_signal => return Ok(()),
    };
    viewer.set_paused(true);
    let mut session = Session::new(viewer, arguments.name.trim());
    let (tty, mut typed) = Tty::enter()?;
    let result = loop {
        tokio::select! {
            keys = typed.recv() => {
                let Some(keys) = keys else { break Ok(()) };
                let end = keys.iter().position(|&key| key == DETACH_KEY);
                session.on_keys(&keys[..end.unwrap_or(keys.len())], &tty);
                if end.is_some() {
                    break Ok(());
                }
            }
            _ = resized.recv() => session.send_size(&tty),
            () = &mut stop_signal => break Ok(()),
            event = session.viewer.next_event() => {
                if let Err(problem) = event.and_then(|event| session.on_event(event, &tty)) {
                    break Err(problem);
                }
            }
        }
    };
    drop(tty);
    session.viewer.close().await;
    result
}

impl Session {
    fn new(mut viewer: Viewer, name: &str) -> Self {
        if name == MAIN_TERMINAL {
            viewer.read_terminal(true);
        } else {
            viewer.subscribe(TERMINALS);
        }
        Self {
            viewer,
            name: name.into(),
            channel: None,
            has_control: false,
            has_asked: false,
            type_ahead: Vec::new(),
            last_notice: String::new(),
        }
    }

    fn is_ready(&self) -> bool {
        self.has_control && (self.name == MAIN_TERMINAL || self.channel.is_some())
    }

    fn notify(&mut self, text: String, tty: &Tty) {
        if self.last_notice != text {
            tty.announce(&text);
            self.last_notice = text;
        }
    }

    fn send(&mut self, input: Input) {
        match &self.channel {
            // Without a connection, control has ended and the user has been told.
            Some(channel) => _ = self.viewer.send_message(channel, builtin::encode(&vec![input])),
            None => self.viewer.send_input(&[input]),
        }
    }

    fn send_size(&mut self, tty: &Tty) {
        if let Some((columns, rows)) = tty.size().filter(|_| self.is_ready()) {
            self.send(Input::TerminalSize { columns: columns.clamp(10, 500), rows: rows.clamp(2, 200) });
        }
    }

    fn on_keys(&mut self, keys: &[u8], tty: &Tty) {
        if keys.is_empty() {
            return;
        }
        if self.is_ready() {
            return self.send(Input::TerminalKeys { bytes: keys.to_vec().into() });
        }
        let control = self.viewer.control();
        if let Some(holder) = control.holder.as_ref().filter(|_| !self.has_control) {
            self.notify(format!("{} has control, so what you type is not sent.", holder.name), tty);
        } else if (self.has_control || !self.has_asked || control.allowed.terminal)
            && self.type_ahead.len() < MAX_TYPE_AHEAD
        {
            self.type_ahead.extend(keys);
        }
        self.ask_for_control();
    }

    fn ask_for_control(&mut self) {
        if !self.has_control && self.viewer.control().allowed.terminal {
            self.has_asked = true;
            self.viewer.request_control(ControlRequest::Ask);
        }
    }

    fn on_ready(&mut self, tty: &Tty) {
        self.send_size(tty);
        if self.is_ready() {
            let keys = std::mem::take(&mut self.type_ahead);
            self.on_keys(&keys, tty);
        }
    }

    fn on_event(&mut self, event: ViewerEvent, tty: &Tty) -> Result<(), Problem> {
        match event {
            ViewerEvent::Terminal(output) => self.show(&output, tty),
            ViewerEvent::ChannelMessage(ChannelMessage { channel, data, .. }) if channel == TERMINALS => {
                self.on_names(&builtin::decode::<Vec<String>>(data).unwrap_or_default(), tty)?;
            }
            ViewerEvent::ChannelMessage(message) => {
                for output in builtin::decode_terminal_output(message.data) {
                    self.show(&output, tty);
                }
            }
            ViewerEvent::Control => self.on_control(tty),
            ViewerEvent::Watching(_) => self.check_terminal()?,
            ViewerEvent::Interrupted(problem) if problem.code() == code::MONITOR_UNKNOWN => self.check_terminal()?,
            ViewerEvent::Interrupted(problem) => {
                self.type_ahead.clear();
                self.notify(format!("{} {}", problem.message(), problem.hint()), tty);
                self.on_control(tty);
            }
            // Such as a name that the node does not take.
            ViewerEvent::Refused(problem) if self.has_control && !self.is_ready() => return Err(problem),
            // The link lacks the scope.
            ViewerEvent::Refused(problem) if !self.has_asked && problem.code() == code::NOT_ALLOWED => {
                return Err(problem);
            }
            ViewerEvent::Refused(problem) => {
                self.type_ahead.clear();
                self.notify(format!("{} {}", problem.message(), problem.hint()), tty);
            }
            _ => {}
        }
        Ok(())
    }

    /// The node's permissions come before its monitors.
    fn check_terminal(&self) -> Result<(), Problem> {
        if self.viewer.control().allowed.terminal {
            return Ok(());
        }
        let hint = "Share with `--allow terminal`, and use the control link.";
        Err(Problem::new(code::NOT_ALLOWED, "This link opens no terminal.", hint))
    }

    fn show(&mut self, output: &TerminalOutput, tty: &Tty) {
        if output.is_fresh() {
            self.last_notice.clear();
            tty.clear();
        }
        tty.write(&output.data);
    }

    fn on_control(&mut self, tty: &Tty) {
        if !self.has_asked {
            self.ask_for_control();
        }
        let had_control = std::mem::replace(&mut self.has_control, self.viewer.has_control());
        let control = self.viewer.control();
        if !self.has_control {
            if control.holder.is_some() {
                self.type_ahead.clear();
            }
            if had_control {
                self.notify("Your control has ended. Type to ask for it again, or leave with Ctrl-].".into(), tty);
            }
        } else if !had_control {
            if self.name != MAIN_TERMINAL {
                let open = TerminalRequest::Open { name: self.name.clone() };
                _ = self.viewer.send_message(TERMINALS, builtin::encode(&open));
            }
            self.on_ready(tty);
        } else if let Some(asker) = control.askers.first() {
            self.notify(format!("{} asks for control. Ctrl-] leaves, and gives it to them.", asker.name), tty);
        }
    }

    fn on_names(&mut self, names: &[String], tty: &Tty) -> Result<(), Problem> {
        let channel =
            names.iter().position(|name| *name == self.name).map(|index| builtin::terminal_channel(index).name);
        if channel == self.channel {
            return Ok(());
        }
        if let Some(old) = self.channel.take() {
            self.viewer.unsubscribe(&old);
            if channel.is_none() {
                return Err(Problem::invalid("The terminal has been closed.", "Attach again for a new one."));
            }
        }
        self.viewer.subscribe(channel.as_deref().unwrap_or_default());
        self.channel = channel;
        self.on_ready(tty);
        Ok(())
    }
}
