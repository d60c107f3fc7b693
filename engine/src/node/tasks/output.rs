//! Gathers a command's stdout and stderr.
//!
//! A program that the command leaves running keeps the pipes open, so their end does not show when the output is complete.
//! The node writes a marker into each pipe once the command has ended, and waits until it has read that back.

use std::{
    hash::{BuildHasher, RandomState},
    io::{self, PipeWriter, Read, Write},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use framewire_protocol::{MAX_OUTPUT_LENGTH, TaskReport, TaskStage};
use parking_lot::{Condvar, Mutex};

use super::result::TaskResult;
use crate::node::{journal::Journal, secrets::Secrets};

const POLL_PERIOD: Duration = Duration::from_millis(10);
/// A background program could read the marker itself, or keep the pipe full.
const MARKER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to wait for what background programs write after the command's end, such as `tee` in `>(tee log)`.
const LATE_OUTPUT_TIMEOUT: Duration = Duration::from_millis(150);
const MARKER_LENGTH: usize = 8;

#[derive(Default)]
struct Output {
    /// Stdout and stderr, redacted.
    streams: [Vec<u8>; 2],
    /// The end of each stream, while it may be the start of a secret.
    pending: [Vec<u8>; 2],
    is_cut: bool,
    /// For each stream, whether its marker is on its way.
    awaits_marker: [bool; 2],
    closed: usize,
    is_taken: bool,
}

impl Output {
    fn result(&self, stage: TaskStage, exit_code: Option<i32>) -> TaskResult {
        let [mut out, mut errors] = self.streams.clone();
        let is_cut = self.is_cut || out.len() + errors.len() > MAX_OUTPUT_LENGTH;
        // Each stream is guaranteed half of the limit, so that a flood on one does not hide the other.
        errors.truncate(MAX_OUTPUT_LENGTH.saturating_sub(out.len()).max(MAX_OUTPUT_LENGTH / 2));
        out.truncate(MAX_OUTPUT_LENGTH - errors.len());
        let report =
            TaskReport { stage, exit_code, is_cut, errors_length: errors.len() as u64, ..TaskReport::default() };
        TaskResult { report, data: [out, errors].concat().into() }
    }
}

pub(super) struct Collector {
    /// The number of the command's task.
    number: u64,
    journal: Arc<Journal>,
    secrets: Arc<Secrets>,
    marker: [u8; MARKER_LENGTH],
    output: Mutex<Output>,
    changed: Condvar,
}

impl Collector {
    pub(super) fn new(number: u64, journal: Arc<Journal>, secrets: Arc<Secrets>) -> Self {
        let marker = RandomState::new().hash_one(()).to_ne_bytes();
        Self { number, journal, secrets, marker, output: Mutex::default(), changed: Condvar::new() }
    }

    /// The result of a command that still runs.
    pub(super) fn so_far(&self) -> TaskResult {
        let output = self.output.lock();
        output.result(TaskStage::Running, None)
    }

    /// Frees the output. A program that the command left running keeps the collector.
    pub(super) fn release(&self) {
        self.output.lock().streams = Default::default();
    }

    /// The command's stdout and stderr.
    pub(super) fn open_pipes(self: &Arc<Self>) -> io::Result<[PipeWriter; 2]> {
        let open = |stream| {
            let (reader, writer) = io::pipe()?;
            let collector = self.clone();
            thread::Builder::new().name("fw-task-out".into()).spawn(move || collector.collect(stream, reader))?;
            io::Result::Ok(writer)
        };
        Ok([open(0)?, open(1)?])
    }

    /// Keeps reading after the command has ended, so that programs which it left running do not die on a write.
    fn collect(&self, stream: usize, mut pipe: impl Read) {
        let mut buffer = vec![0; 64 << 10];
        // The bytes at the buffer's start that may be the start of the marker.
        let mut held = 0;
        while let Ok(length @ 1..) = pipe.read(&mut buffer[held..]) {
            let mut output = self.output.lock();
            if output.is_taken {
                drop(output);
                thread::sleep(POLL_PERIOD);
                continue;
            }
            let end = std::mem::take(&mut held) + length;
            if !output.awaits_marker[stream] {
                self.append(&mut output, stream, &buffer[..end]);
            } else if let Some(at) = buffer[..end].windows(MARKER_LENGTH).position(|bytes| bytes == self.marker) {
                self.append(&mut output, stream, &buffer[..at]);
                self.append(&mut output, stream, &buffer[at + MARKER_LENGTH..end]);
                output.awaits_marker[stream] = false;
                self.changed.notify_all();
            } else {
                held = end.min(MARKER_LENGTH - 1);
                self.append(&mut output, stream, &buffer[..end - held]);
                buffer.copy_within(end - held..end, 0);
            }
        }
        self.output.lock().closed += 1;
        self.changed.notify_all();
    }

    /// Redacts before anything is cut, since a part of a secret would not be recognised.
    fn append(&self, output: &mut Output, stream: usize, bytes: &[u8]) {
        output.pending[stream].extend_from_slice(bytes);
        let bytes = self.secrets.redact_stream(&mut output.pending[stream], output.is_taken);
        let kept = bytes.len().min(MAX_OUTPUT_LENGTH - output.streams[stream].len());
        output.streams[stream].extend_from_slice(&bytes[..kept]);
        output.is_cut |= kept < bytes.len();
        if !bytes.is_empty() {
            self.journal.outputs.append(self.number, &bytes);
        }
    }

    /// The result of a command that has ended.
    pub(super) fn finish(&self, pipes: [PipeWriter; 2], stage: TaskStage, exit_code: Option<i32>) -> TaskResult {
        let deadline = Instant::now() + MARKER_TIMEOUT;
        self.output.lock().awaits_marker = [true; 2];
        for mut pipe in pipes {
            // The command may have made the pipe non-blocking.
            while pipe.write_all(&self.marker).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
                && Instant::now() < deadline
            {
                thread::sleep(POLL_PERIOD);
            }
        }
        let mut output = self.output.lock();
        let waited =
            self.changed.wait_while_until(&mut output, |output| output.awaits_marker.contains(&true), deadline);
        output.is_cut |= waited.timed_out();
        self.changed.wait_while_for(&mut output, |output| output.closed < 2, LATE_OUTPUT_TIMEOUT);
        output.is_taken = true;
        for stream in [0, 1] {
            self.append(&mut output, stream, &[]);
        }
        // Not taken out, since a poll may come before the task's end is handled.
        output.result(stage, exit_code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A reader whose thread hardly gets a turn, and which splits the marker.
    struct Starved(io::PipeReader);

    impl Read for Starved {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            thread::sleep(LATE_OUTPUT_TIMEOUT);
            self.0.read(&mut buffer[..11])
        }
    }

    #[test]
    fn no_part_of_a_secret_is_left_where_the_output_pauses_or_is_cut() {
        let secrets = Secrets::new(vec![("a".into(), "0123456789".into())]).unwrap();
        let collector = Collector::new(1, Arc::default(), Arc::new(secrets));
        collector.collect(0, &b"is 01234"[..]);
        assert_eq!(collector.so_far().data, "is ");
        collector.collect(1, &b"!"[..]);
        let flood = "0123456789".repeat(MAX_OUTPUT_LENGTH / 10 + 1);
        collector.collect(0, format!("56789{flood}").as_bytes());
        for shown in [collector.so_far().data.into(), collector.journal.outputs.tail(1)] {
            assert!(shown.len() > 8000 && !shown.iter().any(u8::is_ascii_digit));
        }
    }

    #[test]
    fn output_is_whole_however_late_it_is_read_and_while_a_background_program_keeps_the_pipes() {
        let collector = Collector::new(1, Arc::default(), Arc::new(Secrets::new(Vec::new()).unwrap()));
        thread::scope(|scope| {
            let pipes = [(0, "all of the output, "), (1, "and an error")].map(|(stream, text)| {
                let ((reader, mut writer), collector) = (io::pipe().unwrap(), &collector);
                scope.spawn(move || collector.collect(stream, Starved(reader)));
                writer.write_all(text.as_bytes()).unwrap();
                writer
            });
            let _background = pipes[0].try_clone().unwrap();
            let result = collector.finish(pipes, TaskStage::Finished, Some(0));
            assert_eq!((&result.data[..], result.report.is_cut), (&b"all of the output, and an error"[..], false));
        });
    }
}
