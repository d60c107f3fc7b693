//! Photographs are independent of the zstd stream and of each other, so they are coded on several threads.

use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicUsize, Ordering},
};

use framewire_sys::Simd;

use super::regions::{Coding, Patch};
use crate::{
    error::Error,
    format::{Script, op},
    photo::PhotoEncoder,
    picture::View,
};

/// Waking another thread costs about as much as coding this many pixels.
const MIN_AREA_PER_THREAD: usize = 1 << 16;
/// The length of a JPEG's header. The header barely varies, so in the zstd stream it costs about ten bytes.
const JPEG_HEADER_LENGTH: usize = 623;

/// Threads lent to the encoder.
pub trait Workers {
    /// How many tasks can run at once, counting the calling thread.
    fn count(&self) -> usize;

    /// Calls `task` once with each number below `count`, in parallel where possible, and waits for all calls.
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync));
}

/// Does all the work on the calling thread.
pub struct OneThread;

impl Workers for OneThread {
    fn count(&self) -> usize {
        1
    }

    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        for index in 0..count {
            task(index);
        }
    }
}

/// One thread's encoder, and its output for the current update.
struct Worker {
    encoder: PhotoEncoder,
    bytes: Vec<u8>,
    /// Each finished job's patch index, and the job's range in `bytes`.
    done: Vec<(usize, std::ops::Range<usize>)>,
    failure: Option<Error>,
}

#[derive(Default)]
pub(super) struct PhotoJobs {
    worker_states: Vec<Mutex<Worker>>,
}

pub(super) struct Batch<'a> {
    pub(super) simd: Simd,
    pub(super) picture: View<'a>,
    pub(super) patches: &'a [Patch],
    pub(super) jpeg_quality: u8,
    /// 100 for exact.
    pub(super) text_quality: u8,
}

impl PhotoJobs {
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
        let threads = workers.count().min(jobs().count()).min(1 + area / MIN_AREA_PER_THREAD);
        if threads == 0 {
            return Ok(());
        }
        while self.worker_states.len() < threads {
            let worker = Worker { encoder: PhotoEncoder::new()?, bytes: Vec::new(), done: Vec::new(), failure: None };
            self.worker_states.push(Mutex::new(worker));
        }
        let worker_states = &mut self.worker_states[..threads];
        let next = AtomicUsize::new(0);
        workers.run(threads, &|thread| {
            worker_states[thread].lock().unwrap_or_else(PoisonError::into_inner).work(batch, &next)
        });

        for (coding, op) in [(Coding::Jpeg, op::JPEG), (Coding::Photo, op::PHOTO)] {
            for worker in
                worker_states.iter_mut().map(|worker| worker.get_mut().unwrap_or_else(PoisonError::into_inner))
            {
                if let Some(error) = worker.failure.take() {
                    return Err(error);
                }
                for (index, range) in worker.done.iter().filter(|(index, _)| batch.patches[*index].coding == coding) {
                    let mut data = &worker.bytes[range.clone()];
                    script.byte(op).rect(batch.patches[*index].rect);
                    if coding == Coding::Jpeg {
                        let header = data.split_off(..JPEG_HEADER_LENGTH).unwrap_or_default();
                        script.uint(header.len()).bytes.extend_from_slice(header);
                    }
                    script.uint(data.len());
                    attachments.extend_from_slice(data);
                }
            }
        }
        Ok(())
    }
}

impl Worker {
    fn work(&mut self, batch: &Batch<'_>, next: &AtomicUsize) {
        self.bytes.clear();
        self.done.clear();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let start = self.bytes.len();
            let Some(patch) = batch.patches.get(index) else { return };
            let view = batch.picture.crop(patch.rect);
            let result = match patch.coding {
                Coding::Jpeg => self.encoder.lossy(view, batch.jpeg_quality, &mut self.bytes),
                Coding::Photo => self.encoder.exact(batch.simd, view, &mut self.bytes),
                _ => continue,
            };
            if let Err(error) = result {
                self.failure.get_or_insert(error);
            }
            self.done.push((index, start..self.bytes.len()));
        }
    }
}
