//! The series of a node's links. A link is valid only while the node declares its series, so new ids end all earlier links.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use cap_std::{ambient_authority, fs::Dir};
use framewire_protocol::{LinkSeries, Message, random_id};
use framewire_transport::read_text;

use super::options::NodeOptions;
use crate::{Problem, Role, Scope, code};

const MAX_FILE_LENGTH: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Control,
    Agent,
    Replay,
    Watch,
}

impl Purpose {
    const ALL: [Self; 4] = [Self::Control, Self::Agent, Self::Replay, Self::Watch];

    /// Whether its links are for guests.
    pub(super) fn is_for_guests(self) -> bool {
        matches!(self, Self::Control | Self::Watch)
    }

    /// Its key in the file. Links that need admission have their own, so that none from an earlier run gets around it. So
    /// have links with sound, so that none from an earlier run gains it.
    fn key(self, asks_to_join: bool, has_sound: bool) -> String {
        let ask = if asks_to_join && self.is_for_guests() { "+ask" } else { "" };
        let sound = if has_sound { "+sound" } else { "" };
        format!("{}{ask}{sound}", ["control", "agent", "replay", "watch"][self as usize])
    }

    pub(super) fn role(self) -> Role {
        [Role::Controller, Role::Agent, Role::Viewer, Role::Viewer][self as usize]
    }
}

pub(super) struct SeriesSet {
    /// Indexed by `Purpose`.
    ids: [String; 4],
    watch_scopes: Vec<Scope>,
    pub(super) has_replay: bool,
    pub(super) asks_to_join: bool,
    has_sound: bool,
    /// Whether the control link opens the recordings too, so that a run can be made a skill.
    has_control_replay: bool,
    file: Option<PathBuf>,
}

fn file_problem(path: &Path, error: &io::Error) -> Problem {
    let message = format!("The links cannot be kept in {}: {error}.", path.display());
    Problem::new(code::FILE_ERROR, message, "Check that its folder can be written to, and has room.")
}

impl SeriesSet {
    /// The file has a line for each purpose, with its id. A line that is missing or damaged only ends that link.
    pub(super) fn open(options: &NodeOptions) -> Result<Self, Problem> {
        for scope in &options.watch_scopes {
            scope.check_role(Role::Viewer)?;
        }
        if options.asks_to_join
            && options.watch_scopes.iter().any(|scope| [Scope::Replay, Scope::History].contains(scope))
        {
            let message = "A watch link that needs admission cannot open recordings, which nobody is asked about.";
            return Err(Problem::invalid(message, "Leave out the scopes replay and history."));
        }
        let saved = match &options.links_file {
            Some(path) if path.exists() => {
                read_text(path, MAX_FILE_LENGTH).map_err(|error| file_problem(path, &error))?
            }
            _ => String::new(),
        };
        let id_of = |purpose: Purpose| {
            let keys = [options.sound, true].map(|has_sound| purpose.key(options.asks_to_join, has_sound));
            let mut lines = saved.lines().filter_map(|line| line.trim().split_once(char::is_whitespace));
            let id = lines.find(|(key, _)| keys.iter().any(|known| known == key)).map(|(_, id)| id.trim());
            id.filter(|id| framewire_protocol::Claims::could_be_id(id)).map_or_else(random_id, Into::into)
        };
        let series = Self {
            ids: Purpose::ALL.map(id_of),
            watch_scopes: options.watch_scopes.clone(),
            has_replay: options.offers_replay,
            asks_to_join: options.asks_to_join,
            has_sound: options.sound,
            has_control_replay: options.offers_replay && options.allow.teach && !options.asks_to_join,
            file: options.links_file.clone(),
        };
        if series.text() != saved {
            series.save()?;
        }
        Ok(series)
    }

    fn text(&self) -> String {
        Purpose::ALL
            .map(|purpose| {
                format!("{} {}\n", purpose.key(self.asks_to_join, self.has_sound), self.ids[purpose as usize])
            })
            .concat()
    }

    fn save(&self) -> Result<(), Problem> {
        let Some(path) = &self.file else { return Ok(()) };
        let write = || {
            let path = std::path::absolute(path)?;
            let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
            let mut builder = std::fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            builder.recursive(true).create(folder)?;
            let folder = Dir::open_ambient_dir(folder, ambient_authority())?;
            let mut file = cap_tempfile::TempFile::new(&folder)?;
            file.write_all(self.text().as_bytes())?;
            file.as_file().sync_all()?;
            file.replace(name)
        };
        write().map_err(|error| file_problem(path, &error))
    }

    pub(super) fn declaration(&self) -> Message {
        let declare = |purpose: Purpose| {
            let mut scopes = if purpose.role() == Role::Viewer { self.watch_scopes.clone() } else { Vec::new() };
            let replays = purpose == Purpose::Replay || purpose == Purpose::Control && self.has_control_replay;
            if replays && !scopes.contains(&Scope::Replay) {
                scopes.push(Scope::Replay);
            }
            let scopes = scopes.iter().map(Scope::to_string).collect();
            let needs_admission = self.asks_to_join && purpose.is_for_guests();
            LinkSeries { id: self.ids[purpose as usize].clone(), role: purpose.role(), scopes, needs_admission }
        };
        let declared = Purpose::ALL.into_iter().filter(|&purpose| self.has_replay || purpose != Purpose::Replay);
        Message::DeclareLinks { series: declared.map(declare).collect(), are_kept: self.file.is_some() }
    }

    pub(super) fn purpose_of(&self, id: &str) -> Option<Purpose> {
        Purpose::ALL.into_iter().find(|&purpose| self.ids[purpose as usize] == id)
    }

    /// Returns the new id. If it cannot be saved, nothing changes: the old links would work again after a restart.
    pub(super) fn replace(&mut self, purpose: Purpose) -> Result<String, Problem> {
        let old = std::mem::replace(&mut self.ids[purpose as usize], random_id());
        if let Err(problem) = self.save() {
            self.ids[purpose as usize] = old;
            return Err(problem);
        }
        Ok(self.ids[purpose as usize].clone())
    }
}
