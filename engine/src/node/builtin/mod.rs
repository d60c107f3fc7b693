//! Sound, the clipboard, files, resizing, further terminals, and what agents use. Each is a task on a declared channel, as
//! an embedder's own feature would be, and is not started unless it is allowed. Without the cargo feature `desktop-tools`,
//! none is started, and the linker drops them.

mod browser;
mod clipboard;
mod desktop;
mod file_server;
mod files;
mod help;
mod journal;
mod resize;
mod sound;
mod teach;
mod terminals;

use std::{sync::Arc, time::Duration};

use framewire_protocol::builtin;
use tokio::{sync::watch, task::JoinSet};

pub use self::teach::{Teacher, TeachingNode};
use super::{channel::NodeChannel, control::ControlHandle, options::NodeOptions, shared::Shared};
use crate::{Channel, Grant, Problem, Source};

/// The rest of [`Channel::MAX_COUNT`] is for the built-in ones.
const MAX_EMBEDDER_CHANNELS: usize = 12;
/// For an unfinished demonstration to be stored.
const TEACHER_STOP_TIMEOUT: Duration = Duration::from_secs(10);

/// The embedder's channels, and after them the built-in ones that `options` call for.
pub(super) fn all_declarations(
    options: &NodeOptions,
    source: &Source,
    teacher: Option<&Teacher>,
) -> Result<Vec<Channel>, Problem> {
    if options.channels.len() > MAX_EMBEDDER_CHANNELS {
        let message = format!("A node has at most {MAX_EMBEDDER_CHANNELS} channels of its own.");
        return Err(Problem::invalid(message, "Put several kinds of message on one channel."));
    }
    if let Some(Channel { name, .. }) =
        options.channels.iter().find(|channel| channel.name.starts_with(builtin::PREFIX))
    {
        return Err(Problem::invalid(format!("The channel name {name} is reserved."), "Start it with another word."));
    }
    let allow = options.allow;
    let mut channels = options.channels.clone();
    if !cfg!(feature = "desktop-tools") {
        return check_no_tools(options).map(|()| channels);
    }
    channels.extend(options.sound.then(builtin::sound_channel));
    channels.extend(allow.clipboard.then(builtin::clipboard_channel));
    // Transfers have no step at which a person could be asked.
    channels.extend((allow.files == Grant::Always).then(builtin::files_channel));
    channels.extend(allow.resize.then(builtin::resize_channel));
    channels.extend(allow.any().then(builtin::help_channel));
    if allow.control || allow.terminal {
        channels.push(builtin::actions_channel());
    }
    if allow.control {
        channels.extend([builtin::inspect_channel(), builtin::operate_channel()]);
        channels.extend(source.backend.browser().map(|_| builtin::browser_channel()));
    }
    if allow.exec != Grant::Never {
        channels.extend([builtin::commands_channel(), builtin::output_channel()]);
    }
    if allow.teach {
        let hint = "Start the node with `framewire_agent::teach::start_node`.";
        let teacher = teacher.ok_or_else(|| Problem::invalid("The skills have no folder.", hint))?;
        channels.extend(builtin::recorder_channels());
        channels.extend(teacher.serves_skills.then(builtin::skills_channel));
    }
    // These come last, since their task takes all that follow.
    if allow.terminal {
        channels.push(builtin::terminals_channel());
        channels.extend((0..builtin::FURTHER_TERMINALS).map(builtin::terminal_channel));
    }
    Ok(channels)
}

fn check_no_tools(options: &NodeOptions) -> Result<(), Problem> {
    let wanted = [
        (options.sound, "sound", "sound"),
        (options.allow.clipboard, "allow.clipboard", "desktop-tools"),
        (options.allow.resize, "allow.resize", "desktop-tools"),
        (options.allow.teach, "allow.teach", "desktop-tools"),
        (!options.secrets.is_empty(), "secrets", "desktop-tools"),
    ];
    let Some((_, option, feature)) = wanted.into_iter().find(|&(is_set, ..)| is_set) else { return Ok(()) };
    Err(Problem::invalid(
        format!("This build lacks `{option}`."),
        format!("Build it with the cargo feature `{feature}`."),
    ))
}

/// Whether a message on this channel shows that its sender is at work. A viewer answers each copy on the desktop, and
/// follows its window's size, with nobody there.
pub(super) fn is_activity(channel: &Channel) -> bool {
    !matches!(channel.name.as_str(), builtin::CLIPBOARD | builtin::RESIZE)
}

/// Dropping this ends the tasks.
pub(super) struct Builtins {
    tasks: JoinSet<()>,
    teacher: JoinSet<()>,
    stop_teacher: watch::Sender<()>,
}

impl Builtins {
    /// Fails if the source cannot do what is allowed.
    pub(super) async fn start(
        channels: Vec<NodeChannel>,
        shared: &Arc<Shared>,
        control: ControlHandle,
        options: &NodeOptions,
        teacher: Option<Teacher>,
    ) -> Result<Self, Problem> {
        let mut builtins =
            Self { tasks: JoinSet::new(), teacher: JoinSet::new(), stop_teacher: watch::Sender::new(()) };
        #[cfg(feature = "desktop-tools")]
        if options.sound {
            sound::check(shared).await?;
        }
        if cfg!(feature = "desktop-tools") {
            builtins.spawn(channels, shared, control, options, teacher)?;
        }
        Ok(builtins)
    }

    fn spawn(
        &mut self,
        channels: Vec<NodeChannel>,
        shared: &Arc<Shared>,
        control: ControlHandle,
        options: &NodeOptions,
        teacher: Option<Teacher>,
    ) -> Result<(), Problem> {
        let Self { tasks, teacher: teaching, stop_teacher } = self;
        let mut teaching_channels = Vec::new();
        let mut channels = channels.into_iter();
        while let Some(channel) = channels.next() {
            let control = control.clone();
            match (channel.declaration().name.as_str(), &options.folder) {
                (builtin::SOUND, _) => _ = tasks.spawn(sound::run(channel, shared.clone())),
                (builtin::CLIPBOARD, _) => _ = tasks.spawn(clipboard::run(channel, control)),
                (builtin::FILES, Some(folder)) => _ = tasks.spawn(files::run(channel, control, files::open(folder)?)),
                (builtin::RESIZE, _) => {
                    let max_size = resize::max_size(&shared.source)?;
                    tasks.spawn(resize::run(channel, control, shared.source.clone(), max_size));
                }
                (builtin::TERMINALS, _) => {
                    let environment = shared.source.shell_environment(&options.environment);
                    terminals::spawn(tasks, channel, channels.by_ref().collect(), &control, &environment);
                }
                (builtin::HELP, _) => _ = tasks.spawn(help::run(channel, shared.clone())),
                (builtin::INSPECT | builtin::OPERATE, _) => {
                    _ = tasks.spawn(desktop::run(channel, control, shared.clone()))
                }
                (builtin::BROWSER, folder) => {
                    let uploads = folder.clone().filter(|_| options.allow.files == Grant::Always);
                    tasks.spawn(browser::run(channel, control, shared.clone(), uploads));
                }
                (builtin::ACTIONS | builtin::COMMANDS, _) => {
                    _ = tasks.spawn(journal::send_lines(channel, shared.clone()))
                }
                (builtin::OUTPUT, _) => _ = tasks.spawn(journal::send_outputs(channel, shared.clone())),
                (builtin::TEACHING | builtin::TEACH | builtin::RUNS | builtin::SKILLS, _) => {
                    teaching_channels.push(channel)
                }
                _ => {}
            }
        }
        if let Some(Teacher { run, .. }) = teacher.filter(|_| options.allow.teach) {
            teaching.spawn(run(
                TeachingNode { shared: shared.clone(), control },
                teaching_channels,
                stop_teacher.subscribe(),
            ));
        }
        Ok(())
    }

    pub(super) async fn stop(mut self) {
        drop(self.stop_teacher);
        _ = tokio::time::timeout(TEACHER_STOP_TIMEOUT, self.teacher.join_next()).await;
        self.teacher.shutdown().await;
        self.tasks.shutdown().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_without_the_tools_refuses_an_option_that_needs_them() {
        let mut options = NodeOptions::default();
        options.allow.control = true;
        assert_eq!(check_no_tools(&options), Ok(()));
        options.allow.resize = true;
        let problem = check_no_tools(&options).unwrap_err();
        assert_eq!(problem.message(), "This build lacks `allow.resize`.");
        assert_eq!(problem.hint(), "Build it with the cargo feature `desktop-tools`.");
    }
}
