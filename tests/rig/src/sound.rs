//! A real sound server's output: what is played into it, and what comes out.

use std::{
    f64::consts::TAU,
    io::{Read, Write},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use framewire_capture::sound_server::SoundServer;
use tempfile::NamedTempFile;

use crate::{Process, Share, TEST_TIMEOUT, wait_until};

pub const SAMPLE_RATE: usize = 48_000;

/// Mono, at half of full scale.
pub fn tone(frequency: f64, length: Duration) -> Vec<i16> {
    let sample = |index| (16_384.0 * (TAU * frequency * index as f64 / SAMPLE_RATE as f64).sin()) as i16;
    (0..(length.as_secs_f64() * SAMPLE_RATE as f64) as usize).map(sample).collect()
}

/// The amplitude of one frequency, where a [`tone`] has 1. It is averaged over blocks, so that a gap only lowers it.
pub fn level_of(samples: &[i16], frequency: f64) -> f64 {
    let block_level = |block: &[i16]| {
        let phase = |index| TAU * frequency * index as f64 / SAMPLE_RATE as f64;
        let sum = |wave: fn(f64) -> f64| -> f64 {
            block.iter().enumerate().map(|(index, &sample)| f64::from(sample) * wave(phase(index))).sum()
        };
        sum(f64::sin).hypot(sum(f64::cos)) / block.len() as f64 / 8192.0
    };
    let blocks = samples.chunks_exact(SAMPLE_RATE / 100);
    let count = blocks.len().max(1);
    blocks.map(block_level).sum::<f64>() / count as f64
}

pub struct SoundDevice {
    /// The variables that make a program use it.
    pub environment: Vec<(String, String)>,
    _server: Option<SoundServer>,
}

impl SoundDevice {
    pub fn start() -> Self {
        let server = SoundServer::start().unwrap();
        let environment = server.environment().map(|(name, value)| (name.into(), value)).into();
        Self { environment, _server: Some(server) }
    }

    /// That of a share's virtual desktop.
    pub fn of(share: &Share) -> Self {
        let variables = share.ready["environment"].as_object().unwrap().iter();
        let environment = variables.map(|(name, value)| (name.clone(), value.as_str().unwrap().into())).collect();
        Self { environment, _server: None }
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.envs(self.environment.iter().cloned());
        command
    }

    /// Plays mono samples, until they end or the result is dropped.
    pub fn play(&self, samples: &[i16]) -> (Process, NamedTempFile) {
        let mut file = NamedTempFile::with_suffix(".au").unwrap();
        // Sun's format: the offset and the length of the data, 16-bit PCM, the rate and the channels.
        let header = [u32::from_be_bytes(*b".snd"), 24, 2 * samples.len() as u32, 3, SAMPLE_RATE as u32, 1];
        let data = samples.iter().flat_map(|sample| sample.to_be_bytes());
        file.write_all(&header.into_iter().flat_map(u32::to_be_bytes).chain(data).collect::<Vec<_>>()).unwrap();
        (Process::start(self.command("pw-play").arg(file.path())), file)
    }

    pub fn listen(&self) -> Listener {
        let mut command = self.command("stdbuf");
        command.args(["-o0", "pw-record", "--latency=5ms", "-P", "{ stream.capture.sink = true }", "-"]);
        let mut child = framewire_sys::terminate_on_thread_exit(command.stdout(Stdio::piped())).spawn().unwrap();
        let mut stdout = child.stdout.take().unwrap();
        let listener = Listener { child, heard: Arc::default() };
        let heard = listener.heard.clone();
        std::thread::spawn(move || {
            let mut block = [0; 4 * Listener::BLOCK_LENGTH];
            while stdout.read_exact(&mut block).is_ok() {
                let heard = &mut *heard.lock().unwrap();
                heard.samples.extend(block.as_chunks().0.iter().step_by(2).map(|&bytes| i16::from_le_bytes(bytes)));
                heard.block_times.push(Instant::now());
            }
        });
        wait_until("the recording to start", || listener.length() > 0);
        listener
    }
}

#[derive(Default)]
struct Heard {
    samples: Vec<i16>,
    /// When each block's last sample came.
    block_times: Vec<Instant>,
}

/// Records the left channel of a device's output.
pub struct Listener {
    child: Child,
    heard: Arc<Mutex<Heard>>,
}

impl Listener {
    const BLOCK_LENGTH: usize = SAMPLE_RATE / 200;

    /// In samples.
    pub fn length(&self) -> usize {
        self.heard.lock().unwrap().samples.len()
    }

    pub fn samples_from(&self, start: usize) -> Vec<i16> {
        self.heard.lock().unwrap().samples[start..].into()
    }

    pub fn time_of(&self, sample: usize) -> Instant {
        let later = Self::BLOCK_LENGTH - 1 - sample % Self::BLOCK_LENGTH;
        let block_time = self.heard.lock().unwrap().block_times[sample / Self::BLOCK_LENGTH];
        block_time - Duration::from_secs(later as u64) / SAMPLE_RATE as u32
    }

    /// [`level_of`] the last fifth of a second.
    pub fn level(&self, frequency: f64) -> f64 {
        level_of(&self.samples_from(self.length().saturating_sub(SAMPLE_RATE / 5)), frequency)
    }

    #[track_caller]
    pub fn await_level(&self, frequency: f64, wanted: std::ops::Range<f64>) {
        let start = Instant::now();
        wait_until("a level", || {
            let level = self.level(frequency);
            assert!(start.elapsed() < TEST_TIMEOUT, "{frequency} Hz stays at {level}, outside {wanted:?}");
            wanted.contains(&level)
        });
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
