//! A recording's picture at any of its moments.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use framewire_transport::{
    Message, Update,
    recording::{Entries, Outline, Reader, Title},
};

use super::{
    choice::choose,
    pane::{Pane, area_of, place_pointer},
    spread::Spread,
};
use crate::{Monitor, Participant, Picture, PointerShape, Problem, Rect, Size, View, code};

/// More rectangles than this are reported as the one around them.
const MOST_CHANGED: usize = 64;
/// The wait for the first keyframe is skipped, unless it took more milliseconds than this.
const FIRST_PICTURE: u32 = 5000;
const MOST_FALLBACKS: usize = 4;

/// Plays a `.fwr` file, as far as it was written when it was opened. Its calls read and decode, and so block.
pub struct Recording {
    reader: Reader,
    title: Title,
    outline: Outline,
    /// The monitor's name.
    wanted: Option<String>,
    position: u32,
    /// The first entry after `position`, the rest of its piece, and the offset of the next piece.
    upcoming: Option<(u32, Message)>,
    entries: Entries,
    next_piece: u64,
    monitors: Vec<Monitor>,
    monitor: Option<Monitor>,
    panes: Vec<Pane>,
    spread: Option<Spread>,
    blank: Picture,
    changed: Vec<Rect>,
    pointer: Option<(i32, i32)>,
    shape: Option<PointerShape>,
    holder: Option<Participant>,
    gap: Option<Problem>,
}

fn time(milliseconds: u32) -> Duration {
    Duration::from_millis(milliseconds.into())
}

impl Recording {
    /// Opens it at its first picture. `monitor` is a name, or `all` for one picture of them all; by default the main one.
    /// While the one named is unplugged, the main one stands in.
    pub fn open(path: &Path, monitor: Option<&str>) -> Result<Self, Problem> {
        let mut reader = Reader::open(path, &path.display().to_string())?;
        let (title, outline) = (reader.title()?, reader.outline()?);
        if outline.layouts == [[]] {
            let (message, hint) =
                ("This recording has no desktop.", "Its terminal plays in the browser, with a replay link.");
            return Err(Problem::new(code::MONITOR_UNKNOWN, message, hint));
        }
        let choices = outline.layouts.iter().map(|monitors| choose(monitors, monitor).map(drop));
        choices.reduce(Result::or).unwrap_or_else(|| {
            let (message, hint) =
                (format!("{} holds no picture.", path.display()), "It was cut off at its very start.");
            Err(Problem::new(code::RECORDING_DAMAGED, message, hint))
        })?;
        let (position, upcoming, entries, next_piece, monitors, panes, spread, blank, changed) = Default::default();
        let mut recording = Self {
            reader,
            title,
            outline,
            wanted: monitor.map(Into::into),
            position,
            upcoming,
            entries,
            next_piece,
            monitors,
            monitor: None,
            panes,
            spread,
            blank,
            changed,
            pointer: None,
            shape: None,
            holder: None,
            gap: None,
        };
        recording.seek(Duration::ZERO).map(|()| recording)
    }

    /// The node's name.
    pub fn node(&self) -> &str {
        &self.title.node
    }

    /// Empty if it was given none.
    pub fn label(&self) -> &str {
        &self.title.label
    }

    /// When its time 0 was, by the relay's clock.
    pub fn started(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.title.started.min(1 << 47))
    }

    /// How long it plays.
    pub fn duration(&self) -> Duration {
        time(self.outline.duration)
    }

    /// The moment that it shows.
    pub fn position(&self) -> Duration {
        time(self.position)
    }

    /// When something next happens; `None` if it stays as it is until the end.
    pub fn next_change(&self) -> Option<Duration> {
        self.upcoming.as_ref().map(|&(at, _)| time(at)).filter(|&at| at <= self.duration())
    }

    /// Shows another moment, or the nearest that it has. A step forward decodes only what lies between.
    pub fn seek(&mut self, to: Duration) -> Result<(), Problem> {
        let (points, to) = (&self.outline.seek_points, to.min(self.duration()).as_millis() as u32);
        let to = to.max(points.first().map_or(0, |first| first.at).min(FIRST_PICTURE));
        let mut offsets = points.iter().rev().filter(|point| point.at <= to).map(|point| point.offset);
        let (offset, earlier) = (offsets.next().unwrap_or(0), offsets.take(MOST_FALLBACKS).collect::<Vec<_>>());
        self.changed.clear();
        if to >= self.position && offset < self.next_piece {
            return self.play_until(to);
        }
        // If a seek point is itself damaged, the last picture comes from the one before.
        for offset in [offset].into_iter().chain(earlier) {
            (self.upcoming, self.entries, self.next_piece) = (None, Entries::default(), offset);
            (self.pointer, self.shape) = (None, None);
            self.panes.iter_mut().for_each(|pane| pane.awaits_keyframe = true);
            self.play_until(to)?;
            let is_damaged = self.gap.as_ref().is_some_and(|gap| gap.code() == code::RECORDING_DAMAGED);
            if !is_damaged || self.panes.iter().any(|pane| !pane.awaits_keyframe) {
                break;
            }
        }
        Ok(())
    }

    fn play_until(&mut self, to: u32) -> Result<(), Problem> {
        self.position = to;
        loop {
            self.upcoming = self.upcoming.take().or_else(|| self.entries.next());
            if let Some((_, message)) = self.upcoming.take_if(|(at, _)| *at <= to) {
                self.apply(message)?;
                continue;
            } else if self.upcoming.is_some() {
                return Ok(());
            }
            let piece = self.reader.piece(self.next_piece)?;
            (self.entries, self.next_piece) = (Entries(piece.entries), piece.next);
            if self.entries.0.is_empty() {
                return Ok(());
            }
        }
    }

    /// Shows the same moment of another monitor, named as for [`Self::open`].
    pub fn set_monitor(&mut self, name: Option<&str>) -> Result<(), Problem> {
        (self.wanted, self.next_piece) = (name.map(Into::into), 0);
        self.seek(self.position())
    }

    /// All that the node had at this moment.
    pub fn monitors(&self) -> &[Monitor] {
        &self.monitors
    }

    /// The one that it shows, or for `all`, the rectangle around them.
    pub fn monitor(&self) -> Option<&Monitor> {
        self.monitor.as_ref()
    }

    /// A size that holds that monitor at any moment.
    pub fn largest_size(&self) -> Size {
        let chosen = self.outline.layouts.iter().filter_map(|monitors| choose(monitors, self.wanted.as_deref()).ok());
        chosen.fold(Size::default(), |size, (_, whole)| {
            Size::new(size.width.max(whole.width), size.height.max(whole.height))
        })
    }

    /// Without the pointer. In a gap it is the last before that, and before the first keyframe it is empty.
    pub fn picture(&self) -> View<'_> {
        match (&self.spread, self.panes.first()) {
            (Some(spread), _) => spread.picture.view(),
            (None, pane) => pane.map_or(self.blank.view(), |pane| pane.decoder.picture()),
        }
    }

    /// What the last [`Self::seek`] painted.
    pub fn changed(&self) -> &[Rect] {
        &self.changed
    }

    /// Where the pointer is, in the picture's pixels; `None` if it is hidden or on another monitor.
    pub fn pointer(&self) -> Option<(u32, u32)> {
        place_pointer(self.pointer?, self.monitor.as_ref()?, self.picture().size())
    }

    /// What the pointer looks like, if the node could tell.
    pub fn pointer_shape(&self) -> Option<&PointerShape> {
        self.shape.as_ref()
    }

    /// Who held control at this moment.
    pub fn holder(&self) -> Option<&Participant> {
        self.holder.as_ref()
    }

    /// Why the picture is not of this moment, if it is not.
    pub fn gap(&self) -> Option<&Problem> {
        self.gap.as_ref()
    }

    fn apply(&mut self, message: Message) -> Result<(), Problem> {
        match message {
            Message::Monitors { monitors, .. } => self.arrange(monitors)?,
            Message::Update { update } => self.paint(&update),
            Message::Problem { problem, .. } => self.gap = Some(problem),
            Message::PointerMove { x, y, visible } => self.pointer = visible.then_some((x, y)),
            Message::PointerShape { shape } => self.shape = Some(shape),
            Message::Control { state } => self.holder = state.holder,
            _ => {}
        }
        Ok(())
    }

    fn arrange(&mut self, monitors: Vec<Monitor>) -> Result<(), Problem> {
        let chosen = choose(&monitors, self.wanted.as_deref()).or_else(|_| choose(&monitors, None));
        (self.monitors, self.gap) = (monitors, chosen.as_ref().err().cloned());
        let Ok((shown, whole)) = chosen else { return Ok(()) };
        if !self.panes.iter().map(|pane| &pane.monitor).eq(&shown) {
            // One monitor's last picture stays until the next one's keyframe.
            let mut old = std::mem::take(&mut self.panes).into_iter();
            for monitor in shown {
                let pane = match old.next() {
                    Some(pane) => Pane { monitor, awaits_keyframe: true, ..pane },
                    None => Pane::new(monitor, true)?,
                };
                self.panes.push(pane);
            }
            self.spread = (self.panes.len() > 1).then(|| Spread::new(&whole));
        }
        self.monitor = Some(whole);
        Ok(())
    }

    fn paint(&mut self, update: &Update) {
        let held = area_of(&self.panes);
        let is_its = |pane: &&mut Pane| pane.monitor.id == update.monitor && (update.is_key() || !pane.awaits_keyframe);
        let Some(pane) = self.panes.iter_mut().find(is_its) else { return };
        let outcome = pane.decode(&update.data, held);
        pane.awaits_keyframe = outcome.is_err();
        match (outcome, &mut self.spread) {
            (Err(error), _) => {
                let hint = match error {
                    framewire_codec::Error::Video(..) => {
                        "Its video may need gstreamer1.0-libav and gstreamer1.0-plugins-good."
                    }
                    _ => "It goes on at the next seek point.",
                };
                self.gap =
                    Some(Problem::new(code::DECODE_FAILED, format!("The picture cannot be decoded: {error}."), hint));
            }
            (Ok(()), Some(spread)) => {
                pane.decoder.changed().iter().for_each(|&rect| spread.paint(pane, rect));
                self.changed.append(&mut spread.changed);
            }
            (Ok(()), None) => self.changed.extend(pane.decoder.changed()),
        }
        if self.changed.len() > MOST_CHANGED {
            let bounds = self.changed.drain(..).fold(Rect::default(), Rect::union);
            self.changed.push(bounds);
        }
    }
}
