//! Where a lane stays on its monitor's thread, and from where it is lent to a thread of its own.
//!
//! One lane of a monitor is encoded straight from the capture. Each other gets a copy of what changed and works beside
//! it, so a joiner's keyframe or a slow viewer's shrinking holds up nobody.

use std::{
    thread::{self, JoinHandle},
    time::Duration,
};

use crossbeam_channel::Sender;
use framewire_codec::{Error, Picture, Rect, Size, View};

use super::{lane::Lane, pacer::Credit};

/// With more rectangles than this, the one around them is copied.
const MOST_RECTS: usize = 64;

#[derive(Clone, Copy)]
enum Job {
    /// With when the copy was captured.
    Send(Duration),
    Refine,
    End,
}

/// A lane on its way out or back, with its copy of the screen.
pub(super) struct Loan {
    lane: Box<Lane>,
    copy: Picture,
    job: Job,
    outcome: Result<(), Error>,
}

impl Loan {
    pub(super) fn id(&self) -> u32 {
        self.lane.id
    }
}

/// Brings a loan back to the monitor's thread.
pub(super) type WayBack = std::sync::Arc<dyn Fn(Loan) + Send + Sync>;

struct Helper {
    loans: Sender<Loan>,
    thread: JoinHandle<()>,
}

/// What came for a lane while it was away.
#[derive(Default)]
struct Mail {
    credit: Option<Credit>,
    fence: Option<u32>,
    restart: Option<Size>,
    damaged_at: Option<Duration>,
}

pub(super) struct Berth {
    pub(super) id: u32,
    /// `None` while it is away.
    lane: Option<Box<Lane>>,
    /// As of when it was last here.
    pub(super) rate: u64,
    /// Only a recorder is on it.
    pub(super) is_unwatched: bool,
    mail: Mail,
    copy: Picture,
    /// Where the screen differs from the copy.
    stale: Vec<Rect>,
    helper: Option<Helper>,
}

impl Berth {
    pub(super) fn new(lane: Lane) -> Self {
        let (mail, copy) = (Mail::default(), Picture::default());
        Self {
            id: lane.id,
            lane: Some(Box::new(lane)),
            rate: 0,
            is_unwatched: false,
            mail,
            copy,
            stale: Vec::new(),
            helper: None,
        }
    }

    pub(super) fn lane(&self) -> Option<&Lane> {
        self.lane.as_deref()
    }

    pub(super) fn lane_mut(&mut self) -> Option<&mut Lane> {
        self.lane.as_deref_mut()
    }

    pub(super) fn grant(&mut self, credit: Credit) -> Result<(), Error> {
        (self.mail.credit, self.rate, self.is_unwatched) = (Some(credit), credit.rate, credit.is_unwatched);
        self.deliver()
    }

    pub(super) fn fence(&mut self, id: u32) -> Result<(), Error> {
        self.mail.fence = Some(id);
        self.deliver()
    }

    /// The next update is a keyframe of this size.
    pub(super) fn restart(&mut self, size: Size) -> Result<(), Error> {
        self.mail.restart = Some(size);
        self.deliver()
    }

    fn deliver(&mut self) -> Result<(), Error> {
        let Some(lane) = &mut self.lane else { return Ok(()) };
        let Mail { credit, fence, restart, damaged_at } = std::mem::take(&mut self.mail);
        credit.into_iter().for_each(|credit| lane.grant(credit));
        damaged_at.into_iter().for_each(|since| lane.damage(&self.stale, since));
        fence.into_iter().for_each(|id| lane.fence(id));
        restart.map_or(Ok(()), |size| {
            self.copy = Picture::default();
            lane.restart(size)
        })
    }

    pub(super) fn damage(&mut self, damage: &[Rect], since: Duration) {
        match &mut self.lane {
            Some(lane) => lane.damage(damage, since),
            None => self.mail.damaged_at = self.mail.damaged_at.or((!damage.is_empty()).then_some(since)),
        }
        self.stale.extend(damage);
        if self.stale.len() > MOST_RECTS {
            let bounds = self.stale.drain(..).fold(Rect::default(), Rect::union);
            self.stale.push(bounds);
        }
    }

    /// Has the lane send the changes of a screen, or without one refine, on this thread.
    pub(super) fn work_here(&mut self, screen: Option<(View<'_>, Duration)>) -> Result<(), Error> {
        if screen.is_some() {
            self.copy = Picture::default();
            self.stale.clear();
        }
        self.lane.as_mut().map_or(Ok(()), |lane| lane.work(screen, true))
    }

    /// The same on its own thread, or if none can be had, here.
    pub(super) fn lend(&mut self, screen: Option<(View<'_>, Duration)>, way_back: &WayBack) -> Result<(), Error> {
        self.helper = self.helper.take().or_else(|| Helper::spawn(way_back.clone()));
        let Some(helper) = &self.helper else { return self.work_here(screen) };
        let Some(lane) = self.lane.take() else { return Ok(()) };
        if let Some((screen, _)) = screen {
            if self.copy.size() != screen.size() {
                self.copy = Picture::new(screen.size());
                self.stale = vec![screen.size().rect()];
            }
            let bounds = self.stale.iter().copied().fold(Rect::default(), Rect::union);
            // The same pane is damaged again and again between a slow lane's frames.
            if self.stale.iter().map(|rect| rect.area()).sum::<usize>() > bounds.area() {
                self.stale.splice(.., [bounds]);
            }
            for rect in self.stale.drain(..).map(|rect| rect.intersection(screen.size().rect())) {
                self.copy.paste(screen.crop(rect), rect.x, rect.y);
            }
        }
        let (copy, job) =
            (std::mem::take(&mut self.copy), screen.map_or(Job::Refine, |(_, captured)| Job::Send(captured)));
        _ = helper.loans.send(Loan { lane, copy, job, outcome: Ok(()) });
        Ok(())
    }

    pub(super) fn take_back(&mut self, Loan { lane, copy, outcome, .. }: Loan) -> Result<(), Error> {
        (self.lane, self.copy) = (Some(lane), copy);
        self.deliver().and(outcome)
    }

    /// Returns its thread, which ends once it has finished what it is doing.
    pub(super) fn close(self) -> Option<JoinHandle<()>> {
        let Helper { loans, thread } = self.helper?;
        // Freeing a lane takes some milliseconds too.
        self.lane
            .into_iter()
            .zip([self.copy])
            .for_each(|(lane, copy)| _ = loans.send(Loan { lane, copy, job: Job::End, outcome: Ok(()) }));
        Some(thread)
    }
}

impl Helper {
    fn spawn(way_back: WayBack) -> Option<Self> {
        let (loans, inbox) = crossbeam_channel::bounded::<Loan>(1);
        let thread = thread::Builder::new().name("fw-lane".into()).spawn(move || {
            framewire_sys::give_way();
            for mut loan in inbox {
                loan.outcome = match loan.job {
                    Job::Send(captured) => loan.lane.work(Some((loan.copy.view(), captured)), false),
                    Job::Refine => loan.lane.work(None, false),
                    Job::End => break,
                };
                way_back(loan);
            }
            framewire_sys::trim_heaps();
        });
        Some(Self { loans, thread: thread.ok()? })
    }
}
