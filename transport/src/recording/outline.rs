//! What a timeline shows, and where playing can begin. It comes from the blocks' heads and notes, and reads no picture.

use std::io::{Read, Seek};

use serde::Serialize;

use super::{Entries, Reader, flag, reader::after};
use crate::{Message, Monitor, Problem, Role};

/// In each list. Four hours bring fewer, and what is beyond still plays.
const MOST_ITEMS: usize = 8192;
const MOST_LAYOUTS: usize = 16;
const LONGEST_WORDS: usize = 256;
/// Activity with a shorter pause is one span.
const PAUSE: u32 = 1500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct SeekPoint {
    /// From this time on, playing from `offset` gives the whole picture.
    pub at: u32,
    pub offset: u64,
}

/// A stretch in which someone held control.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Turn {
    pub from: u32,
    pub to: u32,
    pub name: String,
    pub role: Role,
}

/// A stretch that was not recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Gap {
    pub from: u32,
    pub to: u32,
    pub code: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Outline {
    pub duration: u32,
    /// It was closed, rather than cut off or still being written.
    pub finished: bool,
    pub seek_points: Vec<SeekPoint>,
    /// The spans in which something changed.
    pub activity: Vec<[u32; 2]>,
    pub turns: Vec<Turn>,
    pub gaps: Vec<Gap>,
    /// The first few different lists of monitors.
    #[serde(skip)]
    pub layouts: Vec<Vec<Monitor>>,
}

fn add<T>(list: &mut Vec<T>, item: Option<T>) {
    list.extend(item.filter(|_| list.len() < MOST_ITEMS));
}

fn short(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_WORDS)].into()
}

/// An outline, with the turn and the gap that have not ended yet.
#[derive(Default)]
struct Draft {
    outline: Outline,
    turn: Option<(u64, Turn)>,
    gap: Option<Gap>,
}

impl Draft {
    fn end_turn(&mut self, to: u32) {
        add(&mut self.outline.turns, self.turn.take().map(|(_, turn)| Turn { to, ..turn }));
    }

    fn end_gap(&mut self, to: u32) {
        add(&mut self.outline.gaps, self.gap.take().map(|gap| Gap { to, ..gap }));
    }

    fn note(&mut self, at: u32, message: Message) {
        match message {
            Message::Monitors { monitors, .. } => {
                self.end_gap(at);
                let layouts = &mut self.outline.layouts;
                layouts.extend((layouts.len() < MOST_LAYOUTS && !layouts.contains(&monitors)).then_some(monitors));
            }
            Message::Problem { problem, .. } => {
                self.end_gap(at);
                self.gap =
                    Some(Gap { from: at, to: at, code: short(problem.code()), message: short(problem.message()) });
            }
            Message::Control { state } if !self.turn.as_ref().is_some_and(|(id, _)| state.is_held_by(*id)) => {
                self.end_turn(at);
                self.turn =
                    state.holder.map(|who| (who.id, Turn { from: at, to: at, name: short(&who.name), role: who.role }));
            }
            _ => {}
        }
    }
}

impl<R: Read + Seek> Reader<R> {
    pub fn outline(&mut self) -> Result<Outline, Problem> {
        let (mut draft, mut offset, mut restart) = (Draft::default(), Self::FIRST_BLOCK, None);
        while let Some((start, head)) = self.find(offset)? {
            let outline = &mut draft.outline;
            let (from, until) = (outline.duration, head.until.max(outline.duration));
            (offset, outline.duration, outline.finished) = (after(start, head), until, head.is_ending());
            if head.has(flag::RESTART) {
                restart = Some(start);
            }
            let ready = restart.take_if(|_| head.has(flag::READY));
            add(&mut outline.seek_points, ready.map(|offset| SeekPoint { at: until, offset }));
            match outline.activity.last_mut() {
                _ if !head.has(flag::ACTIVE) => {}
                Some([_, end]) if from - *end < PAUSE => *end = until,
                _ => add(&mut outline.activity, Some([from, until])),
            }
            let mut notes = Vec::new();
            if head.has(flag::NOTES) && self.append(start, head, &mut notes)? {
                Entries(notes.into()).for_each(|(at, message)| draft.note(at.clamp(from, until), message));
            }
        }
        draft.end_turn(draft.outline.duration);
        draft.end_gap(draft.outline.duration);
        Ok(draft.outline)
    }
}
