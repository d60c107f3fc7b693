//! A cluster of two relays, a desktop with sound and a shared folder, a tab that uses both, and an agent's computer.

use std::{
    fs,
    process::Command,
    time::{Duration, Instant},
};

use framewire_rig::{
    Agent, BrowserDriver, Cluster, Computers, Host, Listener, Process, Share, SoundDevice, TEST_TIMEOUT, binary, tone,
    wait_until,
};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

const PITCH: f64 = 500.0;
const TONE_LENGTH: Duration = Duration::from_secs(120);
const FILE: &str = "round.bin";
const FILE_BYTES: u64 = 12 << 20;
/// Fewer than a node keeps of an agent's.
const CHECKED_DEMONSTRATIONS: usize = 10;

/// Uploads noise, downloads it again, and leaves the outcome in `transfer`.
const TRANSFER_SCRIPT: &str = "async (name, length) => {
    const transfer = window.transfer = { bytes: 0, outcome: null };
    const sent = new Uint8Array(length);
    for (let at = 0; at < length; at += 65536) crypto.getRandomValues(sent.subarray(at, at + 65536));
    let offset = 0;
    const write = (chunk) => {
        if (chunk.some((byte, at) => byte !== sent[offset + at])) throw new Error('the download differs');
        offset += chunk.length;
    };
    try {
        await view.files.upload(name, new Blob([sent]), { replaces: true, onProgress: (bytes) => { transfer.bytes = bytes; } });
        await view.files.download(name, new WritableStream({ write }), { onProgress: (bytes) => { transfer.bytes = length + bytes; } });
        transfer.outcome = offset === length ? 'equal' : 'the download is short';
    } catch (error) {
        transfer.outcome = error.problem?.code ?? error.message;
    }
}";

pub(super) struct Site {
    agent: Agent,
    pub(super) browser: BrowserDriver,
    heard: Listener,
    _speakers: SoundDevice,
    player: Option<(Process, NamedTempFile)>,
    pub(super) computers: Computers,
    pub(super) share: Share,
    pub(super) cluster: Cluster,
    folder: TempDir,
    rounds: usize,
    /// The titles of the demonstrations that must have been stored.
    demonstrated: Vec<String>,
}

fn start_share(cluster: &Cluster, folder: &TempDir, state: TempDir) -> Share {
    let link = cluster.node_link(0, "desk");
    let desktop = ["--source", "virtual", "--monitors", "640x480", "--sound", "--relay", &link];
    let files = ["--allow", "control,files", "--folder", folder.path().to_str().unwrap()];
    Share::with(Command::new(binary("framewire")), state, "", &[&desktop[..], &files].concat())
}

fn start_computers(cluster: &Cluster, state: TempDir) -> Computers {
    Computers::with(Command::new(binary("framewire")), state, &["--relay", &cluster.node_link(1, "rack")])
}

fn take(state: &mut TempDir) -> TempDir {
    std::mem::replace(state, TempDir::new().unwrap())
}

impl Site {
    /// The tab and the agent each start at the other relay than their node.
    pub(super) fn start() -> Self {
        let cluster = Cluster::start(2, &["--record"]);
        let folder = TempDir::new().unwrap();
        let share = start_share(&cluster, &folder, TempDir::new().unwrap());
        let computers = start_computers(&cluster, TempDir::new().unwrap());
        let [_, _, agent_link] = computers.create("ada --allow control,exec,teach --quota 100MB");
        let agent = Agent::start(&agent_link.replace(&cluster.relays[1].address, &cluster.relays[0].address));
        let speakers = SoundDevice::start();
        let browser = BrowserDriver::with_environment(&Host::default(), &["chromium"], &speakers.environment);
        let link = cluster.token(1, &["--node", "desk", "--role", "controller", "--scope", "sound,files"]);
        browser.ask(json!(["open", format!("{link}&ui=none"), { "width": 640, "height": 480 }]));
        let heard = speakers.listen();
        let site = Self {
            agent,
            browser,
            heard,
            _speakers: speakers,
            player: None,
            computers,
            share,
            cluster,
            folder,
            rounds: 0,
            demonstrated: Vec::new(),
        };
        wait_until("the picture", || site.evaluate("view.state.phase") == "live");
        site.evaluate("view.toggleAttribute('sound', true)");
        site
    }

    /// Starts again whatever has ended.
    pub(super) fn start_missing(&mut self) {
        for index in 0..self.cluster.relays.len() {
            if self.cluster.relays[index].process.has_ended() {
                self.cluster.restart(index);
            }
        }
        self.cluster.await_whole();
        if self.share.process.has_ended() {
            self.player = None;
            self.share = start_share(&self.cluster, &self.folder, take(&mut self.share.state));
        }
        if self.computers.process.has_ended() {
            self.computers = start_computers(&self.cluster, take(&mut self.computers.state));
        }
    }

    fn evaluate(&self, script: &str) -> Value {
        self.browser.ask(json!(["evaluate", 0, script]))
    }

    /// Asks only for control that is free, since requests are rate-limited.
    fn keep_control(&self) {
        self.evaluate("if (view.state.phase === 'live' && !view.state.control.holder) view.requestControl('take')");
    }

    /// Repeats a call until it succeeds. Each error must say that it may be repeated.
    #[track_caller]
    fn persist(&mut self, tool: &str, arguments: Value) -> Value {
        framewire_rig::wait_for(tool, || {
            let answer = self.agent.attempt(tool, arguments.clone());
            assert!(answer["code"].is_null() || answer["retryable"] == true, "{tool}: {answer}");
            answer["code"].is_null().then_some(answer)
        })
    }

    /// Shows on which side the sound is lost.
    fn describe_sound(&self) -> String {
        let (played, heard_before) = (SoundDevice::of(&self.share).listen(), self.heard.length());
        std::thread::sleep(Duration::from_secs(1));
        let page = self.evaluate("[view.soundStatus, view.state.phase, view.state.transport, view.state.problem]");
        let heard = self.heard.length() - heard_before;
        format!(
            "The desktop plays {}, the speakers took {heard} samples in a second, and the page is {page}.",
            played.level(PITCH)
        )
    }

    fn await_sound(&mut self) {
        let start = Instant::now();
        wait_until("the sound", || {
            let level = self.heard.level(PITCH);
            assert!(start.elapsed() < TEST_TIMEOUT / 2, "the level stays at {level}. {}", self.describe_sound());
            if self.player.as_mut().is_none_or(|(player, _)| player.has_ended()) {
                self.player = Some(SoundDevice::of(&self.share).play(&tone(PITCH, TONE_LENGTH)));
            }
            level > 0.7
        });
    }

    fn title(&self) -> String {
        format!("Round {}", self.rounds)
    }

    /// Returns while a tone plays, a demonstration is being recorded, and this share of a transfer is done.
    pub(super) fn begin_round(&mut self, transferred: f64) {
        self.rounds += 1;
        self.await_sound();
        self.persist("exec", json!({ "command": format!("mkdir -p rounds && touch rounds/{}", self.rounds) }));
        self.persist("teach_start", json!({ "title": self.title() }));
        wait_until("a window", || self.agent.call("windows", json!({}))["windows"][0]["focused"] == true);
        self.agent.call("key", json!({ "keys": "F6" }));
        self.evaluate(&format!("void ({TRANSFER_SCRIPT})('{FILE}', {FILE_BYTES})"));
        wait_until("the transfer to progress", || {
            self.keep_control();
            let bytes = transferred * 2.0 * FILE_BYTES as f64;
            self.evaluate(&format!("transfer.bytes >= {bytes} || transfer.outcome !== null")) == true
        });
    }

    /// Waits until the sound is back and the transfer has ended, and checks that nothing was lost.
    pub(super) fn end_round(&mut self, keeps_demonstration: bool) {
        wait_until("the transfer to end", || {
            self.keep_control();
            !self.evaluate("transfer.outcome").is_null()
        });
        assert_eq!(self.evaluate("transfer.outcome"), "equal");
        let files = fs::read_dir(&self.folder).unwrap().flatten();
        let files: Vec<_> = files.map(|file| (file.file_name(), file.metadata().unwrap().len())).collect();
        assert_eq!(files, [(FILE.into(), FILE_BYTES)]);
        self.await_sound();

        let kept = self.persist("exec", json!({ "command": "ls rounds | wc -l" }));
        assert_eq!(kept["stdout"], format!("{}\n", self.rounds), "the computer has lost a file");
        // The fault may have ended the demonstration already.
        self.agent.attempt("teach_finish", json!({}));
        if keeps_demonstration {
            self.demonstrated.push(self.title());
        }
        wait_until("the last demonstrations to be listed", || {
            let listed = self.persist("skills", json!({}))["demonstrations"].take();
            let is_listed = |title: &String| listed.as_array().unwrap().iter().any(|each| each["title"] == *title);
            self.demonstrated.iter().rev().take(CHECKED_DEMONSTRATIONS).all(is_listed)
        });
    }
}
