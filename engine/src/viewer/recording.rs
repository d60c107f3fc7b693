//! A recording's picture at any of its moments.

use std::{
    collections::VecDeque,
    path::Path,
    time::{Duration, SystemTime},
};

use framewire_protocol::{Message, Update};
use framewire_recording::{Entries, Outline, Reader, Title};

use super::{
    composite::Composite,
    monitor_stream::{MonitorStream, pointer_in_picture, total_area},
    selection::{Selection, select_monitors},
};
use crate::{
    Channel, ChannelMessage, Monitor, Participant, Picture, PointerShape, Problem, Rect, Size, View,
    channel::ChannelReader, code,
};

/// More rectangles than this are reported as their bounding box.
const MAX_CHANGED_RECTS: usize = 64;
/// The wait for the first keyframe is skipped, unless it took more milliseconds than this.
const MAX_SKIPPED_START_MILLIS: u32 = 5000;
/// How many earlier seek points are tried after a damaged one.
const MAX_FALLBACKS: usize = 4;
/// What one seek keeps of the channel messages that it passes.
const MAX_CHANNEL_MESSAGES: usize = 4096;
const MAX_CHANNEL_BYTES: usize = 16 << 20;

/// Plays a `.fwr` file, as far as it was written when it was opened. Its calls read and decode, and so block.
pub struct Recording {
    pub(crate) reader: Reader,
    title: Title,
    outline: Outline,

    monitor_name: Option<String>,
    position: u32,
    /// The first entry after `position`, the rest of its piece, and the offset of the next piece.
    upcoming: Option<(u32, Message)>,
    entries: Entries,
    next_piece: u64,
    monitors: Vec<Monitor>,
    monitor: Option<Monitor>,
    streams: Vec<MonitorStream>,
    composite: Option<Composite>,
    blank: Picture,
    changed: Vec<Rect>,
    pointer: Option<(i32, i32)>,
    shape: Option<PointerShape>,
    holder: Option<Participant>,
    gap: Option<Problem>,
    channel_reader: ChannelReader,
    channel_messages: VecDeque<ChannelMessage>,
    channel_bytes: usize,
}

fn from_millis(milliseconds: u32) -> Duration {
    Duration::from_millis(milliseconds.into())
}

impl Recording {
    /// Opens it at its first picture. `monitor` is a name, or `all` for one picture of them all; by default the main one.
    /// While the one named is unplugged, the main one stands in.
    pub fn open(path: &Path, monitor: Option<&str>) -> Result<Self, Problem> {
        let mut reader = Reader::open(path, &path.display().to_string())?;
        let title = reader.title()?;
        let outline = reader.outline()?;
        if outline.layouts == [[]] {
            let hint = "Its terminal plays in the browser, with a replay link.";
            return Err(Problem::new(code::MONITOR_UNKNOWN, "This recording has no desktop.", hint));
        }
        // The monitor must exist at some moment of the recording.
        let selections = outline.layouts.iter().map(|monitors| select_monitors(monitors, monitor).map(drop));
        let Some(found) = selections.reduce(Result::or) else {
            let message = format!("{} holds no picture.", path.display());
            return Err(Problem::new(code::RECORDING_DAMAGED, message, "It was cut off at its very start."));
        };
        found?;
        let mut recording = Self {
            reader,
            title,
            outline,
            monitor_name: monitor.map(Into::into),
            position: 0,
            upcoming: None,
            entries: Entries::default(),
            next_piece: 0,
            monitors: Vec::new(),
            monitor: None,
            streams: Vec::new(),
            composite: None,
            blank: Picture::default(),
            changed: Vec::new(),
            pointer: None,
            shape: None,
            holder: None,
            gap: None,
            channel_reader: ChannelReader::default(),
            channel_messages: VecDeque::new(),
            channel_bytes: 0,
        };
        recording.seek(Duration::ZERO)?;
        Ok(recording)
    }

    /// The node's name.
    pub fn node(&self) -> &str {
        &self.title.node
    }

    /// The node's label for the recording. Empty if it gave none.
    pub fn label(&self) -> &str {
        &self.title.label
    }

    /// When its time 0 was, by the relay's clock.
    pub fn started(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.title.started.min(1 << 47))
    }

    /// How long it plays.
    pub fn duration(&self) -> Duration {
        from_millis(self.outline.duration)
    }

    /// The moment that it shows.
    pub fn position(&self) -> Duration {
        from_millis(self.position)
    }

    /// When something next happens; `None` if it stays as it is until the end.
    pub fn next_change(&self) -> Option<Duration> {
        self.upcoming.as_ref().map(|&(at, _)| from_millis(at)).filter(|&at| at <= self.duration())
    }

    /// Shows another moment, or the nearest that it has. A step forward decodes only what lies between.
    pub fn seek(&mut self, to: Duration) -> Result<(), Problem> {
        let points = &self.outline.seek_points;
        let to = to.min(self.duration()).as_millis() as u32;
        let to = to.max(points.first().map_or(0, |first| first.at).min(MAX_SKIPPED_START_MILLIS));
        let mut offsets = points.iter().rev().filter(|point| point.at <= to).map(|point| point.offset);
        let offset = offsets.next().unwrap_or(0);
        let earlier: Vec<_> = offsets.take(MAX_FALLBACKS).collect();
        self.changed.clear();
        self.clear_channel_messages();
        if to >= self.position && offset < self.next_piece {
            return self.play_until(to);
        }
        // If a seek point is itself damaged, the last picture comes from the one before.
        for offset in [offset].into_iter().chain(earlier) {
            self.upcoming = None;
            self.entries = Entries::default();
            self.next_piece = offset;
            self.pointer = None;
            self.shape = None;
            self.channel_reader = ChannelReader::default();
            self.clear_channel_messages();
            for stream in &mut self.streams {
                stream.awaits_keyframe = true;
            }
            self.play_until(to)?;
            let is_damaged = self.gap.as_ref().is_some_and(|gap| gap.code() == code::RECORDING_DAMAGED);
            if !is_damaged || self.streams.iter().any(|stream| !stream.awaits_keyframe) {
                break;
            }
        }
        Ok(())
    }

    fn play_until(&mut self, to: u32) -> Result<(), Problem> {
        self.position = to;
        loop {
            if self.upcoming.is_none() {
                self.upcoming = self.entries.next();
            }
            if let Some((_, message)) = self.upcoming.take_if(|(at, _)| *at <= to) {
                self.apply(message)?;
                continue;
            } else if self.upcoming.is_some() {
                return Ok(());
            }
            let piece = self.reader.piece(self.next_piece)?;
            self.entries = Entries(piece.entries);
            self.next_piece = piece.next;
            if self.entries.0.is_empty() {
                return Ok(());
            }
        }
    }

    /// Shows the same moment of another monitor, named as for [`Self::open`].
    pub fn set_monitor(&mut self, name: Option<&str>) -> Result<(), Problem> {
        self.monitor_name = name.map(Into::into);
        self.next_piece = 0;
        self.seek(self.position())
    }

    /// All that the node had at this moment.
    pub fn monitors(&self) -> &[Monitor] {
        &self.monitors
    }

    /// The monitor that is shown, or for `all`, the rectangle around them.
    pub fn monitor(&self) -> Option<&Monitor> {
        self.monitor.as_ref()
    }

    /// A size that holds that monitor at any moment.
    pub fn largest_size(&self) -> Size {
        let selection = self
            .outline
            .layouts
            .iter()
            .filter_map(|monitors| select_monitors(monitors, self.monitor_name.as_deref()).ok());
        selection.fold(Size::default(), |size, Selection { bounds, .. }| {
            Size::new(size.width.max(bounds.width), size.height.max(bounds.height))
        })
    }

    /// The pixels, without the pointer. A gap keeps the last picture before it. Empty before the first keyframe.
    pub fn picture(&self) -> View<'_> {
        match (&self.composite, self.streams.first()) {
            (Some(composite), _) => composite.picture.view(),
            (None, stream) => stream.map_or(self.blank.view(), |stream| stream.decoder.picture()),
        }
    }

    /// What the last [`Self::seek`] painted.
    pub fn changed(&self) -> &[Rect] {
        &self.changed
    }

    /// Where the pointer is, in the picture's pixels; `None` if it is hidden or on another monitor.
    pub fn pointer(&self) -> Option<(u32, u32)> {
        pointer_in_picture(self.pointer?, self.monitor.as_ref()?, self.picture().size())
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

    /// The channels that the node had declared at this moment.
    pub fn channels(&self) -> &[Channel] {
        self.channel_reader.channels()
    }

    /// The recorded channel messages that the last [`Self::seek`] passed, oldest first, up to the last 4,096 or 16 MiB.
    /// A jump starts at the nearest seek point: to get every message, seek to each [`Self::next_change`] in turn.
    pub fn channel_messages(&self) -> impl Iterator<Item = &ChannelMessage> {
        self.channel_messages.iter()
    }

    fn clear_channel_messages(&mut self) {
        self.channel_messages.clear();
        self.channel_bytes = 0;
    }

    fn push_channel_message(&mut self, message: ChannelMessage) {
        self.channel_bytes += message.data.len();
        self.channel_messages.push_back(message);
        while (self.channel_messages.len() > MAX_CHANNEL_MESSAGES || self.channel_bytes > MAX_CHANNEL_BYTES)
            && let Some(oldest) = self.channel_messages.pop_front()
        {
            self.channel_bytes -= oldest.data.len();
        }
    }

    fn apply(&mut self, message: Message) -> Result<(), Problem> {
        match message {
            Message::Monitors { monitors, .. } => self.arrange(monitors)?,
            Message::Update { update } => self.paint(&update),
            Message::Problem { problem, .. } => self.gap = Some(problem),
            Message::PointerMove { x, y, visible } => self.pointer = visible.then_some((x, y)),
            Message::PointerShape { shape } => self.shape = Some(shape),
            Message::Control { state } => self.holder = state.holder,
            Message::Channels { channels } => self.channel_reader = ChannelReader::new(channels),
            Message::ChannelData { message } => {
                if let Some(message) = self.channel_reader.read(message) {
                    self.push_channel_message(message);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn arrange(&mut self, monitors: Vec<Monitor>) -> Result<(), Problem> {
        let selection =
            select_monitors(&monitors, self.monitor_name.as_deref()).or_else(|_| select_monitors(&monitors, None));
        self.monitors = monitors;
        self.gap = selection.as_ref().err().cloned();
        let Ok(Selection { monitors: shown, bounds }) = selection else { return Ok(()) };
        if !self.streams.iter().map(|stream| &stream.monitor).eq(&shown) {
            // One monitor's last picture stays until the next one's keyframe.
            let mut old = std::mem::take(&mut self.streams).into_iter();
            for monitor in shown {
                let stream = match old.next() {
                    Some(stream) => MonitorStream { monitor, awaits_keyframe: true, ..stream },
                    None => MonitorStream::new(monitor, true)?,
                };
                self.streams.push(stream);
            }
            self.composite = (self.streams.len() > 1).then(|| Composite::new(&bounds));
        }
        self.monitor = Some(bounds);
        Ok(())
    }

    fn paint(&mut self, update: &Update) {
        let area_in_use = total_area(&self.streams);
        let Some(stream) = self.streams.iter_mut().find(|stream| stream.accepts(update)) else { return };
        let outcome = stream.decode(&update.data, area_in_use);
        stream.awaits_keyframe = outcome.is_err();
        match (outcome, &mut self.composite) {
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
            (Ok(()), Some(composite)) => {
                for &rect in stream.decoder.changed() {
                    composite.paint(stream, rect);
                }
                self.changed.append(&mut composite.changed);
            }
            (Ok(()), None) => self.changed.extend(stream.decoder.changed()),
        }
        if self.changed.len() > MAX_CHANGED_RECTS {
            let bounds = self.changed.drain(..).fold(Rect::default(), Rect::union);
            self.changed.push(bounds);
        }
    }
}
