//! Photographs are independent of the zstd stream and of each other, so they are coded on several threads.

use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicUsize, Ordering},
};

use framewire_sys::Simd;

use super::regions::{Coding, Patch};
use crate::{
    Error,
    format::{Script, op},
    photo::PhotoEncoder,
    picture::View,
};

/// Waking another thread costs about as much as coding this many pixels.
const LEAST_SHARED_AREA: usize = 1 << 16;
/// The bytes before a JPEG's pixels. Nearly all are the same each time, so in the script they cost about ten.
const JPEG_HEAD: usize = 623;

/// Threads lent to the encoder.
pub trait Workers {
    /// How many can run at once, the caller's included.
    fn count(&self) -> usize;

    /// Calls `task` once with each number below `count`, at the same time where it can, and waits for all.
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync));
}

/// Does all the work on the calling thread.
pub struct OneThread;

impl Workers for OneThread {
    fn count(&self) -> usize {
        1
    }

    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        (0..count).for_each(task);
    }
}

/// One thread's coder, and what it has coded for this update.
struct Desk {
    encoder: PhotoEncoder,
    bytes: Vec<u8>,
    /// Each job's patch, and its place in `bytes`.
    done: Vec<(usize, std::ops::Range<usize>)>,
    failure: Option<Error>,
}

#[derive(Default)]
pub(super) struct Jobs {
    desks: Vec<Mutex<Desk>>,
}

pub(super) struct Batch<'a> {
    pub(super) simd: Simd,
    pub(super) picture: View<'a>,
    pub(super) patches: &'a [Patch],
    pub(super) jpeg_quality: u8,
    /// 100 for exact.
    pub(super) text_quality: u8,
}

impl Jobs {
    /// Codes the `Jpeg` patches and then the `Photo` ones, and writes their operations and attachments.
    pub(super) fn run(
        &mut self,
        batch: &Batch<'_>,
        workers: &dyn Workers,
        script: &mut Script,
        attachments: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let jobs = || batch.patches.iter().filter(|patch| matches!(patch.coding, Coding::Jpeg | Coding::Photo));
        let area: usize = jobs().map(|patch| patch.rect.area()).sum();
        let threads = workers.count().min(jobs().count()).min(1 + area / LEAST_SHARED_AREA);
        if threads == 0 {
            return Ok(());
        }
        while self.desks.len() < threads {
            let desk = Desk { encoder: PhotoEncoder::new()?, bytes: Vec::new(), done: Vec::new(), failure: None };
            self.desks.push(Mutex::new(desk));
        }
        let (desks, next) = (&mut self.desks[..threads], AtomicUsize::new(0));
        workers.run(threads, &|thread| desks[thread].lock().unwrap_or_else(PoisonError::into_inner).work(batch, &next));

        for (coding, op) in [(Coding::Jpeg, op::JPEG), (Coding::Photo, op::PHOTO)] {
            for desk in desks.iter_mut().map(|desk| desk.get_mut().unwrap_or_else(PoisonError::into_inner)) {
                desk.failure.take().map_or(Ok(()), Err)?;
                for (index, place) in desk.done.iter().filter(|(index, _)| batch.patches[*index].coding == coding) {
                    let mut data = &desk.bytes[place.clone()];
                    script.byte(op).rect(batch.patches[*index].rect);
                    if coding == Coding::Jpeg {
                        let head = data.split_off(..JPEG_HEAD).unwrap_or_default();
                        script.uint(head.len()).bytes.extend_from_slice(head);
                    }
                    script.uint(data.len());
                    attachments.extend_from_slice(data);
                }
            }
        }
        Ok(())
    }
}

impl Desk {
    fn work(&mut self, batch: &Batch<'_>, next: &AtomicUsize) {
        self.bytes.clear();
        self.done.clear();
        loop {
            let (index, start) = (next.fetch_add(1, Ordering::Relaxed), self.bytes.len());
            let Some(patch) = batch.patches.get(index) else { return };
            let view = batch.picture.crop(patch.rect);
            let result = match patch.coding {
                Coding::Jpeg => self.encoder.lossy(view, batch.jpeg_quality, &mut self.bytes),
                Coding::Photo => self.encoder.exact(batch.simd, view, &mut self.bytes),
                _ => continue,
            };
            self.failure = self.failure.take().or(result.err());
            self.done.push((index, start..self.bytes.len()));
        }
    }
}
