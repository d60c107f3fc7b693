//! A recording's timeline and seek points. They are built from block headers and notes, without reading updates.

use std::io::{Read, Seek};

use framewire_protocol::{Channel, Message, Monitor, Problem, Role, Scope};
use serde::Serialize;

use crate::{
    format::{Entries, flag},
    reader::{Reader, block_end},
};

/// Per list. Four hours produce fewer, and a recording with more still plays.
const MAX_ITEMS: usize = 8192;
const MAX_LAYOUTS: usize = 16;
const MAX_TEXT_LENGTH: usize = 256;
const MAX_MARK_LENGTH: usize = 1024;
/// In milliseconds. Activity with a shorter pause is merged into one span.
const MIN_PAUSE: u32 = 1500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct SeekPoint {
    /// From this time on, playing from `offset` gives the whole picture.
    pub at: u32,
    pub offset: u64,
}

/// A period in which one participant held control.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Turn {
    pub from: u32,
    pub to: u32,
    pub name: String,
    pub role: Role,
}

/// A period that was not recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Gap {
    pub from: u32,
    pub to: u32,
    pub code: String,
    pub message: String,
}

/// A message of a listed channel, such as an agent's action.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mark {
    pub at: u32,
    pub channel: String,
    pub text: String,
    /// What a link needs to read it.
    #[serde(skip)]
    pub scope: Scope,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Outline {
    pub duration: u32,
    /// The file was closed, rather than truncated or still being written.
    pub finished: bool,
    pub seek_points: Vec<SeekPoint>,
    /// The spans in which something changed.
    pub activity: Vec<[u32; 2]>,
    pub turns: Vec<Turn>,
    pub gaps: Vec<Gap>,
    pub marks: Vec<Mark>,
    /// The first few different lists of monitors.
    #[serde(skip)]
    pub layouts: Vec<Vec<Monitor>>,
}

fn push_bounded<T>(list: &mut Vec<T>, item: T) {
    if list.len() < MAX_ITEMS {
        list.push(item);
    }
}

fn truncated(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_LENGTH)].into()
}

/// An outline, with the turn and the gap that have not ended yet.
#[derive(Default)]
struct OutlineBuilder {
    outline: Outline,
    turn: Option<(u64, Turn)>,
    gap: Option<Gap>,
    /// As last declared.
    channels: Vec<Channel>,
}

impl OutlineBuilder {
    fn end_turn(&mut self, to: u32) {
        if let Some((_, turn)) = self.turn.take() {
            push_bounded(&mut self.outline.turns, Turn { to, ..turn });
        }
    }

    fn end_gap(&mut self, to: u32) {
        if let Some(gap) = self.gap.take() {
            push_bounded(&mut self.outline.gaps, Gap { to, ..gap });
        }
    }

    fn note(&mut self, at: u32, message: Message) {
        match message {
            Message::Monitors { monitors, .. } => {
                self.end_gap(at);
                let layouts = &mut self.outline.layouts;
                if layouts.len() < MAX_LAYOUTS && !layouts.contains(&monitors) {
                    layouts.push(monitors);
                }
            }
            Message::Problem { problem, .. } => {
                self.end_gap(at);
                // The restart that ends the gap repeats the control state.
                self.end_turn(at);
                self.gap = Some(Gap {
                    from: at,
                    to: at,
                    code: truncated(problem.code()),
                    message: truncated(problem.message()),
                });
            }
            Message::Channels { channels } => self.channels = channels,
            Message::ChannelData { message } => {
                if let Some(Channel { name, scope: Some(scope), is_listed: true, .. }) =
                    self.channels.get(message.channel as usize)
                {
                    let mut text = String::from_utf8_lossy(&message.data).into_owned();
                    if text.len() > MAX_MARK_LENGTH {
                        text = format!("{}…", &text[..text.floor_char_boundary(MAX_MARK_LENGTH)]);
                    }
                    push_bounded(&mut self.outline.marks, Mark { at, channel: truncated(name), text, scope: *scope });
                }
            }
            Message::Control { .. } if self.gap.is_some() => {}
            Message::Control { state } if !self.turn.as_ref().is_some_and(|(id, _)| state.is_held_by(*id)) => {
                self.end_turn(at);
                self.turn = state
                    .holder
                    .map(|who| (who.id, Turn { from: at, to: at, name: truncated(&who.name), role: who.role }));
            }
            _ => {}
        }
    }
}

impl<R: Read + Seek> Reader<R> {
    pub fn outline(&mut self) -> Result<Outline, Problem> {
        let mut builder = OutlineBuilder::default();
        let mut offset = Self::FIRST_BLOCK;
        let mut restart = None;
        while let Some((start, header)) = self.find_block(offset)? {
            // Damage may hide a declaration, which would give a later mark the wrong scope.
            if start != offset {
                builder.channels.clear();
            }
            let outline = &mut builder.outline;
            let from = outline.duration;
            let until = header.until.max(from);
            offset = block_end(start, header);
            outline.duration = until;
            outline.finished = header.is_ending();
            if header.has(flag::RESTART) {
                restart = Some(start);
            }
            if header.has(flag::READY)
                && let Some(offset) = restart.take()
            {
                push_bounded(&mut outline.seek_points, SeekPoint { at: until, offset });
            }
            if header.has(flag::ACTIVE) {
                match outline.activity.last_mut() {
                    Some([_, end]) if from - *end < MIN_PAUSE => *end = until,
                    _ => push_bounded(&mut outline.activity, [from, until]),
                }
            }
            let mut notes = Vec::new();
            if !header.has(flag::NOTES) {
                continue;
            }
            if !self.read_block(start, header, &mut notes)? {
                builder.channels.clear();
                continue;
            }
            for (at, message) in Entries(notes.into()) {
                builder.note(at.clamp(from, until), message);
            }
        }
        builder.end_turn(builder.outline.duration);
        builder.end_gap(builder.outline.duration);
        Ok(builder.outline)
    }
}
