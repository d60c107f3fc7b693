//! A whole recording as an MP4 with a variable frame rate.

use std::{ops::ControlFlow, path::Path, time::Duration};

use super::{
    atomic_file::{AtomicFile, write_failed},
    gap::gap_warning,
    render::{Compositor, Layout, fit_within, gap_notice},
    sound_track::SoundTrack,
};
use crate::{Problem, Recording, Rect, Size, View, code, video::Movie};

/// Changes that are closer together than this become one frame.
const MIN_FRAME_DURATION: Duration = Duration::from_micros(33_333);
/// A still picture is repeated, since players seek by frames.
const MAX_FRAME_DURATION: Duration = Duration::from_secs(1);
/// The limit of H.264's highest level.
const MAX_SIZE: Size = Size::new(8192, 4320);
const MIN_SIDE: u32 = 16;
/// More than the sound's encoder holds back.
const SOUND_LEAD: Duration = Duration::from_secs(2);

/// What [`Recording::export_mp4`] reports while it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportEvent {
    /// A frame has been encoded.
    #[non_exhaustive]
    Progress {
        /// How much of the recording is done.
        position: Duration,
        /// The length of the whole MP4, which is never zero.
        duration: Duration,
    },
    /// A gap begins. The MP4 shows the last picture before it, dimmed and with a notice.
    Gap(Problem),
}

impl Recording {
    /// Saves the whole recording as an MP4 of H.264 and AAC, with the pointer drawn in. Returns the size of the video.
    ///
    /// The call blocks, and needs the feature `gstreamer`. To cancel it, return `Break` from `on_event`, which is called at
    /// least once for each frame. A cancelled or failed export returns an error, and leaves `path` as it was.
    ///
    /// ```no_run
    /// use std::ops::ControlFlow;
    ///
    /// let mut recording = framewire_engine::Recording::open("run.fwr".as_ref(), None)?;
    /// recording.export_mp4("run.mp4".as_ref(), |_| ControlFlow::Continue(()))?;
    /// # Ok::<(), framewire_engine::Problem>(())
    /// ```
    pub fn export_mp4(
        &mut self,
        path: &Path,
        mut on_event: impl FnMut(ExportEvent) -> ControlFlow<()>,
    ) -> Result<Size, Problem> {
        let mut report = |event| match on_event(event) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => {
                Err(Problem::new(code::FILE_ERROR, "The export was stopped, and nothing is saved.", "Run it again."))
            }
        };
        let file = AtomicFile::create(path).map_err(|error| write_failed(path, &error))?;
        let size = video_size(self.largest_size());
        let mut sound = SoundTrack::open(&mut self.reader)?;
        let mut movie = Movie::create(file.temporary.path(), size, sound.is_some())?;
        let mut renderer = FrameRenderer::new(size);
        let end = self.duration().max(MIN_FRAME_DURATION);
        let mut now = Duration::ZERO;
        let mut has_picture = false;
        loop {
            // A frame lasts until the next, and the last one only briefly. So there is a frame just before the end.
            let is_last = now + MIN_FRAME_DURATION >= end;
            self.seek(if is_last { end } else { now })?;
            has_picture |= self.picture().size().area() > 0;
            if renderer.set_notice(self.gap().map(gap_notice))
                && let Some(warning) = gap_warning(self)
            {
                report(ExportEvent::Gap(warning))?;
            }
            let next = self.next_change().unwrap_or(end).min(end - MIN_FRAME_DURATION);
            let next = next.clamp(now + MIN_FRAME_DURATION, now + MAX_FRAME_DURATION);
            while let Some(track) = sound.as_mut().filter(|track| track.position < next + SOUND_LEAD) {
                movie.add_sound(track.next_packet(&mut self.reader)?);
                if track.position >= end {
                    movie.end_sound();
                    sound = None;
                }
            }
            movie.add(renderer.render(self), now..next)?;
            report(ExportEvent::Progress { position: next.min(end), duration: end })?;
            if is_last {
                break;
            }
            now = next;
        }
        movie.finish()?;
        if !has_picture {
            let hint = "It was cut off or damaged before its first picture.";
            return Err(Problem::new(code::RECORDING_DAMAGED, "The recording holds no picture.", hint));
        }
        file.commit().map_err(|error| write_failed(path, &error))?;
        Ok(size)
    }
}

/// H.264 needs even sides.
fn video_size(picture: Size) -> Size {
    let size = fit_within(picture, MAX_SIZE);
    Size::new(size.width.next_multiple_of(2).max(MIN_SIDE), size.height.next_multiple_of(2).max(MIN_SIDE))
}

/// Keeps one video frame, and redraws only its damage.
struct FrameRenderer {
    compositor: Compositor,
    size: Size,
    pixels: Vec<u32>,
    damage: Vec<Rect>,
}

impl FrameRenderer {
    fn new(size: Size) -> Self {
        Self { compositor: Compositor::default(), size, pixels: vec![0; size.area()], damage: vec![size.rect()] }
    }

    /// Returns whether the notice has changed.
    fn set_notice(&mut self, notice: Option<String>) -> bool {
        let has_changed = self.compositor.notice != notice;
        if has_changed {
            self.compositor.notice = notice;
            self.damage = vec![self.size.rect()];
        }
        has_changed
    }

    /// `None` if the frame is the same as the last.
    fn render(&mut self, recording: &Recording) -> Option<View<'_>> {
        let layout = Layout::fit(recording.picture().size(), self.size);
        if self.compositor.layout != layout {
            self.compositor.layout = layout;
            self.damage = vec![self.size.rect()];
        }
        self.damage.extend(self.compositor.update_pointer(recording));
        self.damage.extend(recording.changed().iter().map(|&rect| layout.affected_by(rect)));
        self.damage.retain(|rect| !rect.is_empty());
        if self.damage.is_empty() {
            return None;
        }
        for rect in self.damage.drain(..) {
            self.compositor.draw(recording.picture(), &mut self.pixels, rect);
        }
        Some(View::new(&self.pixels, self.size, self.size.width as usize))
    }
}
