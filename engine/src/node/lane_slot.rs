//! A lane's place on its monitor's thread, from which its encoding can be offloaded to a thread of its own.
//!
//! The monitor's primary lane is encoded straight from the capture. Each other lane gets a copy of what changed and is
//! encoded in parallel, so a joiner's keyframe or a slow viewer's downscaling delays nobody.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use crossbeam_channel::Sender;
use framewire_codec::{Error, Picture, Rect, Size};

use super::{
    lane::{Frame, Lane},
    pacer::Credit,
};

/// With more stale rectangles than this, their bounding box is copied.
const MAX_STALE_RECTS: usize = 64;

#[derive(Clone, Copy)]
enum JobKind {
    Encode { captured_at: Duration },
    Refine,
    Close,
}

/// A lane on its way to or from its thread, with its copy of the screen.
pub(super) struct EncodeJob {
    lane: Box<Lane>,
    copy: Picture,
    kind: JobKind,
    result: Result<(), Error>,
}

impl EncodeJob {
    pub(super) fn lane_id(&self) -> u32 {
        self.lane.id
    }
}

/// Returns a finished job to the monitor's thread.
pub(super) type OnComplete = Arc<dyn Fn(EncodeJob) + Send + Sync>;

struct LaneThread {
    jobs: Sender<EncodeJob>,
    handle: JoinHandle<()>,
}

/// What arrived for a lane while it was offloaded.
#[derive(Default)]
struct Pending {
    credit: Option<Credit>,
    fence: Option<u32>,
    restart: Option<Size>,
    damaged_at: Option<Duration>,
}

pub(super) struct LaneSlot {
    pub(super) id: u32,
    /// `None` while the lane is offloaded.
    lane: Option<Box<Lane>>,
    /// Bytes a second, from the latest credit.
    pub(super) rate: u64,
    /// Only a recorder is on the lane.
    pub(super) is_unwatched: bool,
    pending: Pending,
    copy: Picture,
    /// Where the screen differs from the copy.
    stale: Vec<Rect>,
    thread: Option<LaneThread>,
}

impl LaneSlot {
    pub(super) fn new(lane: Lane) -> Self {
        Self {
            id: lane.id,
            lane: Some(Box::new(lane)),
            rate: 0,
            is_unwatched: false,
            pending: Pending::default(),
            copy: Picture::default(),
            stale: Vec::new(),
            thread: None,
        }
    }

    /// Closes the lane's video encoder, and keeps the rest for `reopen`.
    pub(super) fn into_spare(mut self) -> Self {
        if let Some(lane) = &mut self.lane {
            lane.release_if_idle(Duration::MAX);
        }
        self
    }

    /// Gives the thread and the memory of a spare slot to a new lane. Call `restart` next.
    pub(super) fn reopen(mut self, mut lane: Lane) -> Self {
        if let Some(closed) = &mut self.lane {
            lane.take_encoder(closed);
        }
        Self { copy: self.copy, thread: self.thread, ..Self::new(lane) }
    }

    pub(super) fn lane(&self) -> Option<&Lane> {
        self.lane.as_deref()
    }

    pub(super) fn lane_mut(&mut self) -> Option<&mut Lane> {
        self.lane.as_deref_mut()
    }

    pub(super) fn grant(&mut self, credit: Credit) -> Result<(), Error> {
        self.pending.credit = Some(credit);
        self.rate = credit.rate;
        self.is_unwatched = credit.is_unwatched;
        self.apply_pending()
    }

    pub(super) fn fence(&mut self, id: u32) -> Result<(), Error> {
        self.pending.fence = Some(id);
        self.apply_pending()
    }

    /// Makes the next update a keyframe of this size.
    pub(super) fn restart(&mut self, size: Size) -> Result<(), Error> {
        self.pending.restart = Some(size);
        self.apply_pending()
    }

    fn apply_pending(&mut self) -> Result<(), Error> {
        let Some(lane) = &mut self.lane else { return Ok(()) };
        let pending = std::mem::take(&mut self.pending);
        if let Some(credit) = pending.credit {
            lane.grant(credit);
        }
        if let Some(since) = pending.damaged_at {
            lane.damage(&self.stale, since);
        }
        if let Some(id) = pending.fence {
            lane.fence(id);
        }
        if let Some(size) = pending.restart {
            self.stale = vec![size.rect()];
            lane.restart(size)?;
        }
        Ok(())
    }

    pub(super) fn damage(&mut self, damage: &[Rect], since: Duration) {
        if let Some(lane) = &mut self.lane {
            lane.damage(damage, since);
        } else if !damage.is_empty() {
            self.pending.damaged_at.get_or_insert(since);
        }
        self.stale.extend(damage);
        if self.stale.len() > MAX_STALE_RECTS {
            let bounds = self.stale.drain(..).fold(Rect::default(), Rect::union);
            self.stale.push(bounds);
        }
    }

    /// Encodes a frame's changes on this thread, or without a frame, refines.
    pub(super) fn encode_inline(&mut self, frame: Option<Frame<'_>>) -> Result<(), Error> {
        if frame.is_some() {
            self.copy = Picture::default();
            self.stale.clear();
        }
        if let Some(lane) = &mut self.lane {
            lane.encode(frame, true)?;
        }
        Ok(())
    }

    /// Like `encode_inline`, but on the lane's own thread if that can be started.
    pub(super) fn offload(&mut self, frame: Option<Frame<'_>>, on_complete: &OnComplete) -> Result<(), Error> {
        if self.thread.is_none() {
            self.thread = LaneThread::spawn(on_complete.clone());
        }
        let Some(thread) = &self.thread else { return self.encode_inline(frame) };
        let Some(lane) = self.lane.take() else { return Ok(()) };
        let mut kind = JobKind::Refine;
        if let Some(Frame { screen, captured_at }) = frame {
            if self.copy.size() != screen.size() {
                self.copy = Picture::new(screen.size());
                self.stale = vec![screen.size().rect()];
            }
            let bounds = self.stale.iter().copied().fold(Rect::default(), Rect::union);
            // The same area is often damaged many times between a slow lane's frames.
            if self.stale.iter().map(|rect| rect.area()).sum::<usize>() > bounds.area() {
                self.stale.clear();
                self.stale.push(bounds);
            }
            for rect in self.stale.drain(..).map(|rect| rect.intersection(screen.size().rect())) {
                self.copy.paste(screen.crop(rect), rect.x, rect.y);
            }
            kind = JobKind::Encode { captured_at };
        }
        _ = thread.jobs.send(EncodeJob { lane, copy: std::mem::take(&mut self.copy), kind, result: Ok(()) });
        Ok(())
    }

    /// Takes the lane back from its thread.
    pub(super) fn complete(&mut self, job: EncodeJob) -> Result<(), Error> {
        self.lane = Some(job.lane);
        self.copy = job.copy;
        self.apply_pending()?;
        job.result
    }

    /// Returns the lane's thread, which ends after its current job.
    pub(super) fn close(self) -> Option<JoinHandle<()>> {
        let thread = self.thread?;
        // Freeing a lane takes some milliseconds, so that is offloaded too.
        if let Some(lane) = self.lane {
            _ = thread.jobs.send(EncodeJob { lane, copy: self.copy, kind: JobKind::Close, result: Ok(()) });
        }
        Some(thread.handle)
    }
}

impl LaneThread {
    fn spawn(on_complete: OnComplete) -> Option<Self> {
        let (jobs, inbox) = crossbeam_channel::bounded::<EncodeJob>(1);
        let handle = thread::Builder::new().name("fw-lane".into()).spawn(move || {
            framewire_sys::lower_thread_priority();
            for mut job in inbox {
                let frame = match job.kind {
                    JobKind::Encode { captured_at } => Some(Frame { screen: job.copy.view(), captured_at }),
                    JobKind::Refine => None,
                    JobKind::Close => break,
                };
                job.result = job.lane.encode(frame, false);
                on_complete(job);
            }
            framewire_sys::trim_heaps();
        });
        Some(Self { jobs, handle: handle.ok()? })
    }
}
